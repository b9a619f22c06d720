"""Passing rigid shapes between the world and the ropes' proxies (proxies.py)."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import Array, Counts, Flags, FlagTable, Floats, Indices, Points, Record, Triangles
from ...collision.colliders import MovingColliders, still_colliders
from ...collision.interior import inside_of
from ...collision.shapes import TETRAHEDRON, Impulses, Others, Shape
from ...geometry.barycentric import nearest_points
from ...geometry.normals import outward_sign
from ...jit import inline, kernel
from ...model.rope import Rope
from ...numerics.chain import spd_inverse
from ...numerics.graphs import components, max_by_label
from ...numerics.stiffening import StepLimit
from ...numerics.vectors import (
    ZERO,
    Vec,
    add,
    add_scaled,
    apply,
    cross,
    load,
    load_mat,
    rotation_vector_between,
    scale,
    scale_columns,
    store,
    sub,
)
from . import constants as const
from .islands import NO_PROXIES, ProxyGraph
from .proxies import inertia_of, travel_of
from .records import PIVOT, PROXY, Proxies, RopePivots


def collide(rope: Rope, shape: Shape) -> bool:
    """Whether a rope and a rigid shape each list the other."""
    is_listed = shape.meets is None or rope.name in shape.meets
    return shape.is_rigid and is_listed and rope.settings.holds_bodies and shape.name in rope.meets


class RigidShapes:
    """It makes a proxy for each rigid shape. Those come first among the shapes that ropes meet.

    `strands`, `ends` and `holders` say which ends are held, and by which proxies. `anchors` has
    the points that hold them. `filter` and `surfaces` are for the `RopeBroadPhase`.
    """

    def __init__(self, ropes: Sequence[Rope], places: Array, others: Others, effort: float) -> None:
        """places: (strands, 2, 3), where the ends are at the launch."""
        shapes = [each for each in others.all if each.is_rigid]
        count = len(shapes)
        self.others, self.names = others, [each.name for each in shapes]
        self.proxies = proxies = _proxies_of(others, count)
        self._first_masses = self.proxies["mass"].copy()
        self._meshes, proxies["part"] = _local_meshes(shapes, proxies["extents"])
        self.surfaces = self._meshes.surfaces
        reaches = np.array([np.linalg.norm(each.rest, axis=1).max() for each in self._meshes.all])
        proxies["reach"] = reaches[proxies["part"]]
        self._is_used = np.zeros(count, bool)  # Whether each is in an island.
        self._use(np.arange(count))
        proxies["is_kinematic"] = True  # While the ropes settle.

        self.filter: FlagTable = np.array(
            [[collide(rope, shape) for shape in shapes] for rope in ropes], bool
        )
        self._rope_of = np.repeat(np.arange(len(ropes)), [len(rope.strands) for rope in ropes])
        held = [
            (strand, end, self._nearest(name, places[strand, end]))
            for strand, number in enumerate(self._rope_of)
            for end, name in enumerate(ropes[number].holders)
            if name in self.names
        ]
        self.strands, self.ends, self.holders = np.array(held, int).reshape(-1, 3).T
        self.anchors = self._to_local(self.holders, places[self.strands, self.ends])
        for strand, holder, anchor in zip(self.strands, self.holders, self.anchors, strict=True):
            # A rope that starts deep inside a body, as at its origin, cannot collide with it.
            radius = ropes[self._rope_of[strand]].settings.radius
            depth = const.MAX_KNOT_DEPTH * abs(proxies["extents"][holder]).min()
            if self._depth(holder, anchor) > max(depth, 2.0 * radius):
                self.filter[self._rope_of[strand], np.isin(self.names, self.names[holder])] = False
        low, high = const.PROXY_STEP_RANGE
        self._steps = StepLimit(low / effort, high / effort, len(ropes))

    @property
    def points(self) -> Points:
        """Where the held ends are held now."""
        poses = self.proxies["pose"][self.holders]
        return np.einsum("ni,nij->nj", self.anchors, poses[:, :3]) + poses[:, 3]

    def find_pairs(self, lows: Array, highs: Array, aabbs: Array, is_near: Flags) -> None:
        """Find the proxies that each strand holds or could touch, from their AABBs.

        lows, highs: for each strand. aabbs, is_near: for each shape.
        """
        near = np.flatnonzero(is_near[: len(self.proxies)])
        overlaps = (lows[:, None] <= aabbs[near, 1]) & (aabbs[near, 0] <= highs[:, None])
        strands, columns = np.nonzero(overlaps.all(axis=2) & self.filter[:, near][self._rope_of])
        proxies = np.append(near[columns], self.holders)
        self._pairs = np.column_stack([np.append(strands, self.strands), proxies])
        self._touched = np.unique(proxies)
        self._is_paired = np.bincount(self._rope_of[self._pairs[:, 0]], None, len(self.filter)) > 0
        self._use(self._touched)
        self.proxies["joined_mass"] = self.proxies["mass"]

    def paired_strands(self) -> Array:
        return self._pairs[:, 0]

    def bare_graph(self) -> ProxyGraph:
        """Without any pivots."""
        return ProxyGraph(len(self.proxies), self._pairs, NO_PROXIES.pivots)

    def graph(self) -> ProxyGraph:
        """With the present pivots within a few hops of the ropes."""
        (shapes, points, normals), proxies = self.others.pivots, self.proxies
        is_reached, count = np.zeros(len(proxies) + 1, bool), 0
        is_reached[self._touched] = True
        for _ in range(const.MAX_PIVOT_HOPS):
            if count == (count := len(reached := shapes[is_reached[shapes].any(axis=1)])):
                break
            is_reached[reached], is_reached[-1] = True, False
        self._use(np.flatnonzero(is_reached), self.others.is_active[: len(proxies)])

        is_kept = (is_reached[shapes] | (shapes < 0)).all(axis=1) & (shapes >= 0).any(axis=1)
        shapes, is_swapped = shapes[is_kept], shapes[is_kept, :1] < 0
        pivots: RopePivots = np.zeros(len(shapes), PIVOT)
        pivots["proxies"] = ends = np.where(is_swapped, shapes[:, ::-1], shapes)
        pivots["arms"] = points[is_kept, None] - proxies["shown_pose"][ends, 3]
        pivots["normal"] = np.where(is_swapped, -1.0, 1.0) * normals[is_kept]
        speeds = np.einsum("ni,ni->n", normals, self.others.friction.slips)[is_kept]
        pivots["parting_speed"] = speeds * (speeds > const.MIN_PARTING_SPEED)
        groups = components(len(proxies), *ends[ends[:, 1] >= 0].T)
        proxies["joined_mass"] = np.bincount(groups, proxies["mass"])[groups]
        return ProxyGraph(len(proxies), self._pairs, pivots)

    def follow_shapes(self) -> None:
        count = len(self.proxies)
        self.proxies["friction"] = [each.friction for each in self.others.all[:count]]
        self.proxies["mass"] = self._first_masses * self.others.mass_ratios[:count]

    def max_steps(self) -> Floats:
        """For each rope."""
        return np.where(self._is_paired, self._steps.dts, np.inf)

    def follow(self, dt: float) -> None:
        """Aim the proxies at where their systems have taken the shapes, in a step of dt."""
        positions, _, _, is_kinematic = self.others.nodes
        _follow(self.proxies, self._active(), positions, is_kinematic, dt)

    def impulses(self, dt: float, islands: Indices, is_active: Flags) -> Impulses:
        """End the world's step. islands, is_active: for each rope."""
        values, shifts, forces = np.zeros((3, len(self.others.owners), 3))
        excesses = np.zeros(len(self.others))
        _hand_over(self.proxies, self._active(), values, shifts, forces, excesses)
        labels, own = np.append(islands, self.others.islands), np.zeros(len(islands))
        excesses = max_by_label(labels, np.append(own, excesses))[: len(islands)]
        self._steps.update(excesses, dt, is_active)
        return Impulses(values, dt, shifts, forces)

    def snapshot(self) -> Any:
        return deepcopy((self._is_used, self._steps))

    def restore(self, state: Any) -> None:
        self._is_used, self._steps = deepcopy(state)

    def _active(self) -> Counts:
        return np.flatnonzero(self._is_used & self.others.is_active[: len(self.proxies)])

    def _use(self, indices: Array, where: Flags | bool = True) -> None:
        """Follow these proxies from now on. Those that are new start where their shapes are.

        where: for each proxy, whether it may be taken up or dropped now.
        """
        was_used, is_wanted = self._is_used, np.bincount(indices, None, len(self.proxies)) > 0
        self._is_used = np.where(where, is_wanted, was_used)
        if len(new := np.flatnonzero(self._is_used & ~was_used)):
            positions, _, _, is_kinematic = self.others.nodes
            _follow(self.proxies, new, positions, is_kinematic, 1.0)
            self.proxies["pose"][new] = self.proxies["shown_pose"][new]
            self.proxies["base_velocity"][new] = 0.0

    def _depth(self, proxy: int, local: Points) -> float:
        """How far a point lies inside a proxy's surface, or 0."""
        mesh = self._meshes.all[part := self.proxies["part"][proxy]]
        corners, weights = nearest_points(mesh.rest, mesh.triangles, local[None])
        distance = np.linalg.norm(weights[0] @ mesh.rest[corners[0]] - local)
        return float(distance * inside_of(self._meshes, part, local[None])[0])

    def _nearest(self, name: str, place: Points) -> int:
        """Among a body's proxies, the one whose surface is nearest to a place."""

        def distance(index: int) -> float:
            points = self._meshes.all[self.proxies["part"][index]].rest
            local = self._to_local(np.array([index]), place[None])
            return float(np.linalg.norm(points - local, axis=1).min())

        return min((at for at, each in enumerate(self.names) if each == name), key=distance)

    def _to_local(self, indices: Array, points: Points) -> Points:
        poses = self.proxies["pose"][indices]
        return np.einsum("nij,nj->ni", poses[:, :3], points - poses[:, 3])


def _proxies_of(others: Others, count: int) -> Proxies:
    proxies: Array = np.zeros(count, PROXY)
    shapes = others.all[:count]
    axes = np.einsum("ki,nkj->nij", TETRAHEDRON, others.rest[: 4 * count].reshape(-1, 4, 3)) / 4.0
    proxies["extents"] = np.reshape([each.extents for each in shapes], (-1, 3))
    proxies["extents"][:, 2] *= np.sign(np.linalg.det(axes))  # So that its pose is no reflection.
    proxies["mass"] = proxies["joined_mass"] = 4.0 * others.nodes.masses[: 4 * count : 4]
    proxies["friction"] = [each.friction for each in shapes]
    proxies["thickness"] = [each.thickness for each in shapes]
    return proxies


def _local_meshes(shapes: Sequence[Shape], extents: Points) -> tuple[MovingColliders, list[int]]:
    """Their surfaces, facing outward, and the one of each shape. Copies of a body share theirs."""
    parts: dict[int, int] = {}
    meshes: list[tuple[Points, Triangles]] = []
    for shape, own in zip(shapes, extents, strict=True):
        if parts.setdefault(id(shape.surface), len(parts)) == len(meshes):
            points, triangles = shape.surface.points(TETRAHEDRON * own), shape.surface.triangles
            meshes.append((points, triangles[:, :: int(outward_sign(points, triangles))]))
    return still_colliders(meshes), [parts[id(each.surface)] for each in shapes]


@kernel
def _follow(
    proxies: Proxies, used: Counts, positions: Points, is_kinematic: Flags, dt: float
) -> None:
    for index in used:
        proxy, shown = proxies[index], proxies[index].shown_pose
        proxy.has_moved, proxy.is_kinematic = False, is_kinematic[4 * index]
        for row in range(4):  # Its three axes, and its centre.
            vector = ZERO
            for corner in range(4):
                weight = TETRAHEDRON[corner, row] / proxy.extents[row] if row < 3 else 1.0
                vector = add_scaled(vector, load(positions[4 * index + corner]), 0.25 * weight)
            proxy.has_moved |= vector != load(shown[row])
            store(shown[row], vector)
        turn = rotation_vector_between(load_mat(proxy.pose), load_mat(shown))
        store(proxy.base_velocity[0], scale(sub(load(shown[3]), load(proxy.pose[3])), 1.0 / dt))
        store(proxy.base_velocity[1], scale(turn, 1.0 / dt))


@kernel
def _hand_over(
    proxies: Proxies,
    used: Counts,
    impulses: Points,
    shifts: Points,
    forces: Points,
    excesses: Floats,
) -> None:
    """Fill the arrays of `Impulses`. excesses: each one's shift, over the one that is tolerated."""
    for index in used:
        proxy, own = proxies[index], slice(4 * index, 4 * index + 4)
        _spread(proxy, load(proxy.velocity[0]), load(proxy.velocity[1]), impulses[own])
        _spread(proxy, load(proxy.shift[0]), load(proxy.shift[1]), shifts[own])
        turning = apply(spd_inverse(inertia_of(proxy)), load(proxy.load[1]))
        _spread(proxy, scale(load(proxy.load[0]), 1.0 / proxy.mass), turning, forces[own])
        extent = min(proxy.extents[0], proxy.extents[1], abs(proxy.extents[2]))
        excesses[index] = travel_of(proxy, proxy.shift) / (const.PROXY_TOLERANCE * extent)
        for part in range(2):
            store(proxy.given_load[part], load(proxy.load[part]))
        proxy.velocity[:] = proxy.shift[:] = 0.0


@inline
def _spread(proxy: Record, linear: Vec, angular: Vec, out: Points) -> None:
    """The motion of each of a proxy's nodes in a rigid motion, times its mass."""
    axes = scale_columns(load_mat(proxy.shown_pose), load(proxy.extents))
    for corner in range(4):
        arm = apply(axes, load(TETRAHEDRON[corner]))
        store(out[corner], scale(add(linear, cross(angular, arm)), 0.25 * proxy.mass))
