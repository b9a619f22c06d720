"""The shapes of other systems, as nodes and meshes of the contact step.

In each step those systems move first. The contact step then takes their nodes from where it left
them to where they have come, and lets them give way as their masses allow. What it moved them by
becomes the impulses for their systems.

A node of a taut rope is light, but hardly gives way. It acts as a spring, whose stiffness must not
jump when a step is halved (numerics/stiffening.py).

A foot that bears a whole ragdoll is such a spring too, of stiffness m / dt². The steps are
shortened until it gives way by no more than its `max_give`. That stiffens it, so it too gets an
offset which keeps its force the same.
"""

import math
from collections.abc import Sequence

import numpy as np

from ...arrays import Flags, Points
from ...collision.clusters import nodes_near
from ...collision.contact.meshes import CollisionMesh
from ...collision.shapes import Impulses, Others, Shape
from ...model.attachment import Side
from ...numerics.graphs import Lists, neighbours_in
from ...numerics.rigid_modes import PIECE, PointMasses, rigid_response, update_inertia
from ...numerics.stiffening import StepLimit, Stiffening
from .body import DeformableModel
from .constants import (
    GIVE_STEP_RANGE,
    KINEMATIC_MASS_RATIO,
    LINE_FADE_TIME,
    LINE_STEP_RANGE,
    LINE_TOLERANCE,
    LINK_FADE_TIME,
)


def names_met(shape: Shape, models: Sequence[DeformableModel]) -> frozenset[str]:
    """The names of the bodies that a shape collides with. Both must list each other."""
    wanted = (each.name for each in models if shape.name in each.meets)
    return frozenset(name for name in wanted if shape.meets is None or name in shape.meets)


class Springs(Stiffening):
    """Those of all the nodes. A rigid shape's get no ballast, and have `rigid_steps`."""

    def __init__(self, is_loose: Flags) -> None:
        super().__init__(is_loose, *LINE_STEP_RANGE, LINE_FADE_TIME)
        self.rigid_steps = StepLimit(*GIVE_STEP_RANGE, len(is_loose))
        # How far a ragdoll's links gave way in the last step, and its length.
        self.gives, self.last_dt = np.zeros((len(is_loose), 3)), 0.0
        self.link_offsets = np.zeros_like(self.gives)

    def copy_from(self, other: Stiffening, where: Flags) -> None:
        assert isinstance(other, Springs)
        super().copy_from(other, where)
        self.rigid_steps.copy_from(other.rigid_steps, where)
        self.gives[where], self.link_offsets[where] = other.gives[where], other.link_offsets[where]
        self.last_dt = max(self.last_dt, other.last_dt)

    def offsets_for(self, dt: float) -> Points:
        """Those of all the nodes, in the next step."""
        if dt < self.last_dt:
            self.link_offsets += self.gives * (1.0 - (dt / self.last_dt) ** 2)
        self.link_offsets *= math.exp(-dt / LINK_FADE_TIME)
        return self.offsets + self.link_offsets


class Proxies:
    """`cloud` has their nodes, with a piece for each shape. Its masses are m / dt²."""

    def __init__(
        self, others: Others, models: Sequence[DeformableModel], grips: Sequence[tuple[Side, Side]]
    ) -> None:
        """grips: a bone, and the body that it holds. Their contact would fight the pin."""
        self.others, self._met = others, [names_met(shape, models) for shape in others.all]
        for bone, held in grips:
            if any(shape.name == bone.body for shape in others.all):
                self._met[others.owners[nodes_near(others, *bone)[0]]] -= {held.body}
        pieces = np.zeros(len(others), PIECE)
        pieces["is_free"] = others.is_rigid
        masses = others.nodes.masses * KINEMATIC_MASS_RATIO
        self.cloud = PointMasses(others.rest.copy(), masses, others.owners, pieces)
        self._is_loose = ~others.is_rigid[others.owners, None]
        self._shoves = np.zeros_like(others.rest)  # How far shells and rods have pushed the nodes.
        radii = np.array([np.inf if each.is_rigid else each.thickness for each in others.all])
        self._tolerances = LINE_TOLERANCE * radii[others.owners]
        self.springs = Springs(self._is_loose[:, 0])
        self.max_gives = np.array([each.max_give for each in others.all])[others.owners]
        update_inertia(self.cloud)

    def max_step(self) -> float:
        step = self.springs.rigid_steps.dts[self._is_near_link].min(initial=np.inf)
        return self.springs.dts[self._is_near_line].min(initial=step)

    def watch(self, others: Others, is_near: Flags) -> None:
        """is_near: the shapes that this island could touch in this frame."""
        self.others, self.is_near = others, is_near
        self._is_near_line = (is_near & ~others.is_rigid)[others.owners]
        self._is_near_link = is_near[others.owners] & np.isfinite(self.max_gives)

    def collision_meshes(self, first_node: int) -> list[CollisionMesh]:
        meshes, others = [], self.others
        for index, shape in enumerate(others.all):
            own = others.nodes_of(index)
            rest, corners = shape.mesh.points(others.rest[own]), shape.mesh.corners
            nodes = corners + np.int32(first_node + own.start)
            surface = (shape.mesh.triangles, shape.thickness, shape.friction)
            met = self._met[index]
            meshes.append(CollisionMesh(shape.name, rest, *surface, met, nodes))
        return meshes

    def neighbours(self) -> Lists:
        """The nodes of a rigid shape are all neighbours. Any other's are joined by its mesh."""
        others = self.others
        cells = [
            (np.arange(4)[None] if shape.is_rigid else shape.mesh.triangles[:, [0, 1, 2, 2]])
            + first
            for shape, first in zip(others.all, others.starts, strict=False)
        ]
        return neighbours_in(len(others.owners), np.concatenate(cells))

    def begin_step(self, dt: float) -> None:
        """Aim at where their systems have taken them."""
        positions, _, masses, is_kinematic = self.others.nodes
        self.cloud.positions[:] = positions + self.springs.offsets_for(dt)
        squares = np.where(self._is_loose[:, 0], np.maximum(self.springs.dts, dt), dt) ** 2
        gains = np.where(is_kinematic, KINEMATIC_MASS_RATIO, self.springs.gains)
        self.cloud.masses[:] = masses * gains / squares
        update_inertia(self.cloud)

    def shove(self, moves: Points) -> None:
        """As if each node had been pushed that far by itself."""
        self._shoves = self._response(moves * self.cloud.masses[:, None])

    def under(self, forces: Points) -> Points:
        """Where the nodes end the step under these contact forces."""
        return self.cloud.positions + self._shoves + self._response(forces)

    def impulses(self, positions: Points, nudges: Points, dt: float) -> Impulses:
        """For nodes that the contact step has put at `positions`. `nudges` add no velocity."""
        masses = self.cloud.masses[:, None] * dt**2 * self.is_near[self.others.owners, None]
        shifts = masses * (moves := positions - self.cloud.positions)
        stretches = moves * self._is_near_line[:, None]
        excess = np.linalg.norm(stretches, axis=1) / self._tolerances
        ballast = self.others.nodes.masses * (self.springs.gains - 1.0) * self._is_near_line
        if self._is_near_line.any():
            self.springs.update(stretches, excess, dt, np.zeros(len(moves), np.int32))
        self.springs.gives, self.springs.last_dt = moves * self._is_near_link[:, None], dt
        if self._is_near_link.any():  # Under a steady force, it gives with the square of the step.
            steps = self.springs.rigid_steps
            gives = np.linalg.norm(moves, axis=1) * (steps.dts / dt) ** 2
            steps.update(gives / self.max_gives, dt, self._is_near_link)
        return Impulses((shifts - masses * nudges) / dt, dt, shifts, ballast=ballast)

    def _response(self, forces: Points) -> Points:
        loose = self._is_loose * forces / self.cloud.masses[:, None]
        return rigid_response(self.cloud, forces) + loose
