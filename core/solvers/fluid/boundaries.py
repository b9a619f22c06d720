"""The colliders and shapes that a fluid meets, from which each step's `Walls` are built."""

from itertools import pairwise

import numpy as np

from ...arrays import Array, Points
from ...geometry.aabbs import aabbs_widened, overlaps
from ...geometry.bvh import bounds_of, order_for_bvh
from ...numerics.cubic import value_at
from ..base import StepContext
from .constants import INSTANCE_MARGIN
from .obstacles import Obstacles
from .walls import Walls, walls_of


class Boundaries:
    """It joins all their meshes into one. A `fraction` says how much of the frame has passed."""

    def __init__(
        self,
        context: StepContext,
        meets: frozenset[str],
        region: Array,
        obstacles: Obstacles | None = None,
    ) -> None:
        """meets: the names of the colliders. obstacles: the shapes of other systems.

        region: (n, 2, 3), AABBs round the fluid. Only the instances near those become walls.
        """
        self._colliders, self.obstacles = context.colliders, obstacles
        # The indices of its colliders among those of the stage.
        self.indices = [n for n, name in enumerate(context.colliders.names) if name in meets]
        self._chosen, instanced = self._near(region), context.colliders.instanced
        self._realised = {
            index: instanced[index].layout.realised(np.frombuffer(rows, np.intp))
            for index, (_, rows) in self._chosen.items()
        }
        triangles, frictions, firsts = [], [], [0]
        for index in self.indices:
            collider, mesh = context.colliders.all[index], self._realised.get(index)
            triangles.append((mesh or collider).triangles + firsts[-1])
            frictions.append(
                np.full(len(triangles[-1]), context.colliders.settings[index].friction)
            )
            firsts.append(firsts[-1] + len(mesh.vertices if mesh else collider.rest))
        self._firsts = firsts
        count = sum(map(len, triangles))
        if obstacles:
            triangles.append(obstacles.mesh.triangles + firsts[-1])
            frictions.append(obstacles.frictions)
        self._triangles = np.concatenate([np.empty((0, 3), int), *triangles]).astype(np.int32)
        self._frictions = np.concatenate([np.empty(0), *frictions])
        self._owners = np.maximum(np.arange(len(self._triangles), dtype=np.int32) - count, -1)
        self.obstacle_points = np.empty((0, 3))  # Where the last step has left them.
        self._static: tuple[Array, Walls] | None = None  # The vertices and walls, if nothing moves.

    def _near(self, region: Array) -> dict[int, tuple[int, bytes]]:
        """For each collider of instances, its layout's first frame and the near instances."""
        region = region[np.isfinite(region).all(axis=(1, 2))]
        region = aabbs_widened(region, INSTANCE_MARGIN * np.ptp(region, axis=1).max(axis=1))
        return {
            index: (own.since, np.flatnonzero(overlaps(own.aabbs, region)).tobytes())
            for index in self.indices
            if (own := self._colliders.instanced.get(index))
        }

    def covers(self, region: Array) -> bool:
        """Whether it has the instances that a new one would choose for a region."""
        return self._chosen == self._near(region)

    def _curves_of(self, index: int) -> Array:
        if mesh := self._realised.get(index):
            return self._colliders.instanced[index].curves_of(mesh)
        return self._colliders.curves_of(index)

    def begin_frame(self) -> None:
        """Take the colliders' motion in the new frame, and sort the triangles for a BVH."""
        curves = map(self._curves_of, self.indices)
        self._curves = np.concatenate([np.empty((4, 0, 3)), *curves], axis=1)
        if self.obstacles:
            self.obstacle_points = self.obstacles.points()
        is_static = not (self.obstacles or (self._curves != self._curves[0]).any())
        points = self.points_at(0.0)
        if is_static and self._static and np.array_equal(self._static[0], points):
            return
        order = order_for_bvh(points, self._triangles) if len(self._triangles) else slice(0)
        self._sorted = (self._triangles[order], self._frictions[order], self._owners[order])
        self._static = (points, walls_of(points, points, *self._sorted)) if is_static else None

    def points_at(self, fraction: float) -> Points:
        """All the vertices. Those of obstacles are where they last were, whatever the fraction."""
        return np.concatenate([value_at(self._curves, fraction), self.obstacle_points])

    def step(self, start: float, end: float, dt: float) -> Walls:
        """The walls' motion from one fraction to another. Obstacles go to where they are now."""
        if self._static:
            return self._static[1]._replace(seconds=dt)
        before = self.points_at(start)
        if self.obstacles:
            self.obstacle_points = self.obstacles.points()
        return walls_of(before, self.points_at(end), *self._sorted)._replace(seconds=dt)

    def displace(self, moves: Points) -> Points:
        """Move the obstacles' nodes between two steps. Returns those moves times their masses."""
        assert self.obstacles
        self.obstacle_points = self.obstacle_points + self.obstacles.mesh.points(moves)
        return moves * self.obstacles.masses()[:, None]

    def frozen_at(self, fraction: float) -> Walls:
        """Walls that do not move from where they are at that moment."""
        if self._static:
            return self._static[1]
        return walls_of(points := self.points_at(fraction), points, *self._sorted)

    def velocities_near(
        self, points: Points, reach: float, frame_time: float, rest_speed: float
    ) -> Points:
        """The velocities, (n, 3), that limit a step.

        They are those of the obstacles, and of the fastest vertices along each axis of every
        collider that comes within `reach` of the points' AABB during the frame.

        rest_speed: what is taken off an obstacle's speed. That part depends on the length of the
            last step, and would make long and short steps alternate.
        """
        (low, high), found = bounds_of(points[:: len(points) // 2048 + 1]), [np.empty((0, 3))]
        for index, (first, stop) in zip(self.indices, pairwise(self._firsts), strict=True):
            part, curves = self._colliders.surfaces.parts[index], self._curves[:, first:stop]
            is_near = (low - reach <= part["high"]).all() and (part["low"] <= high + reach).all()
            if is_near and first < stop:
                velocities = (curves[3] - curves[0]) / frame_time
                found.append(velocities[[*velocities.argmin(axis=0), *velocities.argmax(axis=0)]])
        if self.obstacles:
            velocities = self.obstacles.velocities()
            speeds = np.linalg.norm(velocities, axis=1, keepdims=True) + 1e-300
            found.append(velocities * np.maximum(1.0 - rest_speed / speeds, 0.0))
        return np.concatenate(found)
