"""Shapes, which are all that one system of the world knows of another.

A shape is a set of point masses, its nodes, and a mesh whose points are weighted sums of four of
them. A soft body, a cloth or a rope shows its own nodes. A rigid body or a ragdoll's link shows a
tetrahedron of four nodes that has the same mass, centre and inertia. So positions, velocities and
impulses pass between all systems in one form, with a row for each node.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, Floats, IndexTable, Points, Table, Triangles
from ..geometry.transforms import invert, transform_points

# The nodes of a rigid shape, in its inertial frame. Their mean of r r^T is the identity.
TETRAHEDRON = np.array([(1.0, 1.0, 1.0), (1.0, -1.0, -1.0), (-1.0, 1.0, -1.0), (-1.0, -1.0, 1.0)])
# The least second moment of a rigid shape, over its greatest. A flat one would have no tetrahedron.
_MIN_MOMENT_RATIO = 0.01


class ShapeMesh(NamedTuple):
    """Point i is at the sum over k of  weights[i, k] x[corners[i, k]],  for the nodes x."""

    corners: IndexTable  # (points, 4)
    weights: Table
    triangles: Triangles  # A segment of a line is a triangle that repeats its last corner.

    @property
    def has_faces(self) -> bool:
        return bool(self.triangles[0, 1] != self.triangles[0, 2])

    def points(self, nodes: Points) -> Points:
        """The points' positions, or their velocities, from those of the nodes."""
        return np.einsum("pk,pki->pi", self.weights, nodes[self.corners])

    def on_nodes(self, vectors: Points, node_count: int) -> Points:
        """The forces on the nodes that amount to these forces on the points."""
        parts = self.weights[:, :, None] * vectors[:, None]
        return sum_rows(self.corners.ravel(), parts.reshape(-1, 3), node_count)


@dataclass(eq=False)
class Shape:
    """A shape without its motion. Its meshes number its own nodes from 0.

    Its system updates its friction, thickness and volume when it is tuned.
    """

    name: str  # Of its object. The links of a ragdoll have the same one.
    meets: frozenset[str] | None  # The names of what it meets, or None for everything.
    node_count: int
    mesh: ShapeMesh  # What solids and cloth collide with.
    surface: ShapeMesh  # What a fluid flows round. It may be finer, or hollow.
    friction: float
    thickness: float  # How far contact reaches beyond the mesh, in metres.
    volume: float  # In m³. It is 0 for a sheet.
    reach: float  # How far its meshes may lie outside the AABB of its nodes, in metres.
    is_rigid: bool = False
    # A rigid body's moments about the axes of its frame, for a mass of 1. The nodes of a thin one
    # overstate the least of them.
    inertia: Floats | None = None
    # The lengths of the axes of a rigid shape's `inertial_frame`. Measured from its nodes, they
    # would depend on where it is, in their last bits.
    extents: Floats | None = None
    # How far a step may count on a rigid shape giving way, in metres, if it is a light part of a
    # heavy body.
    max_give: float = np.inf

    @property
    def takes_ballast(self) -> bool:
        """Whether it is a line or a sheet."""
        return not (self.is_rigid or (self.mesh.has_faces and self.volume > 0.0))


class Nodes(NamedTuple):
    """The state of some shapes' nodes, shape after shape."""

    positions: Points
    velocities: Points
    masses: Floats
    is_kinematic: Flags  # It follows an animation, and cannot be pushed.


# What puts steady forces on rigid shapes: two hosts, and the gradual impulses of any host.
ROPE_LOAD, RAGDOLL_LOAD, GRADUAL_LOAD = LOAD_SOURCES = range(3)


class Impulses(NamedTuple):
    """What one step of a system has given to the nodes of others."""

    values: Points  # (nodes, 3), in N s.
    dt: float  # The length of that step.
    # How far the step counted on the nodes giving way, times their masses. It is None if the step
    # took them for a wall.
    shifts: Points | None = None
    # Steady forces on rigid shapes, in N. Their systems apply these in every step, until the next
    # ones come from the same source.
    forces: Points | None = None
    source: int = ROPE_LOAD
    # Inertia without weight, in kg, that the step has counted on for each node of a line or a
    # sheet. Its system keeps that until the next comes from the same host.
    ballast: Floats | None = None
    # The part of `values` that a rigid body takes as a force, over the next dt. As a kick, the
    # weight of a cup's water would bounce the cup off the table.
    gradual: Points | None = None
    # The part of `values` that is a liquid's pressure. It must not gain a torque as a body turns.
    pressures: Points | None = None


def sum_impulses(first: Impulses, second: Impulses) -> Impulses:
    """Those of two parts of one step."""

    def add(one: Array | None, other: Array | None) -> Array | None:
        return other if one is None else one if other is None else one + other

    shifts, forces = add(first.shifts, second.shifts), add(first.forces, second.forces)
    ballast, gradual = add(first.ballast, second.ballast), add(first.gradual, second.gradual)
    values, pressures = first.values + second.values, add(first.pressures, second.pressures)
    return Impulses(values, first.dt, shifts, forces, first.source, ballast, gradual, pressures)


class Pivots(NamedTuple):
    """Points at which rigid shapes bear on each other, or on what cannot be pushed."""

    shapes: Array  # (n, 2): their indices, or -1.
    points: Points
    normals: Points  # Of a contact, toward the first shape. It is zero for a joint.


class PivotFriction(NamedTuple):
    """The friction at each of some `Pivots`. It is zero for a joint."""

    coefficients: Floats
    slips: Points  # The velocity of the first shape's point, as the second sees it.


NO_PIVOTS = Pivots(np.empty((0, 2), int), np.empty((0, 3)), np.empty((0, 3)))
NO_FRICTION = PivotFriction(np.empty(0), np.empty((0, 3)))


class Cloud(NamedTuple):
    """Point masses without a surface: the particles of a fluid, or the nodes of lines."""

    points: Points
    velocities: Points  # Whoever pushes the points changes these in place.
    # (n, 4), or (1, 4) if all are alike: the mass, the room that each takes up, the volume of
    # liquid that it displaces, and the area that it turns to a flow.
    amounts: Table
    phase: int
    # For a liquid, the fraction of the room round each point that other clouds displace. Whoever
    # finds more raises it in place.
    crowding: Floats | None = None


LINES, GRAINS, LIQUID = range(3)  # The phases of a cloud. A later one flows round an earlier one.


class Shapes:
    """A list of shapes, whose nodes are numbered one shape after another."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.all = shapes
        counts = np.array([each.node_count for each in shapes], int)
        self.starts = np.append(0, np.cumsum(counts))
        self.owners = np.repeat(np.arange(len(shapes), dtype=np.int32), counts)  # Of each node.
        self.is_rigid = np.array([each.is_rigid for each in shapes], bool)
        self._reaches = np.array([each.reach + each.thickness for each in shapes])

    def __len__(self) -> int:
        return len(self.all)

    def nodes_of(self, shape: int) -> slice:
        return slice(*self.starts[shape : shape + 2])

    def sums(self, values: Array) -> Array:
        """For each shape, the sum of its nodes' values."""
        return np.add.reduceat(values, self.starts[:-1])

    def max_speeds(self, velocities: Points) -> Floats:
        """For each shape, that of its fastest node."""
        squares = np.einsum("ni,ni->n", velocities, velocities)
        return np.sqrt(np.maximum.reduceat(squares, self.starts[:-1]))

    def aabbs(self, positions: Points, margin: float) -> Array:
        """(shapes, 2, 3): the low and the high corner of each shape, widened by a margin."""
        starts, margins = self.starts[:-1], self._reaches[:, None] + margin
        low, high = np.minimum.reduceat(positions, starts), np.maximum.reduceat(positions, starts)
        return np.stack([low - margins, high + margins], axis=1)

    def joined(self, shapes: Sequence[int], meshes: Sequence[ShapeMesh]) -> ShapeMesh:
        """One mesh over all the nodes, from a mesh for each of some shapes."""
        firsts = np.cumsum([0, *(len(mesh.weights) for mesh in meshes)])
        corners = [mesh.corners + self.starts[at] for at, mesh in zip(shapes, meshes, strict=True)]
        triangles = [mesh.triangles + first for mesh, first in zip(meshes, firsts, strict=False)]
        return ShapeMesh(
            np.concatenate([np.empty((0, 4), int), *corners], dtype=np.int32),
            np.concatenate([np.empty((0, 4)), *(mesh.weights for mesh in meshes)]),
            np.concatenate([np.empty((0, 3), int), *triangles], dtype=np.int32),
        )


class Others(Shapes):
    """The shapes of other systems that one system meets. The world keeps them up to date.

    rest: the nodes' positions at the launch.
    nodes: their state now. Only the rows of shapes that are near are sure to be current.
    swept: (shapes, 2, 3), an AABB that holds each shape throughout this frame.
    is_near: for each shape, whether the system could touch it during this frame.
    islands: for each shape, its island in this frame.
    is_active: for each shape, whether it is in an island that takes this step. Only those are given
        the step's impulses. The system may clear flags, to leave more shapes as they are.
    mass_ratios: for each shape, its keyed mass over that at the launch.
    is_cut: for each node of a line, whether no segment leads on from it, as after a break.
    clouds: for each near system of particles, a function that gives their present state.
    pivots, friction: those of the near systems now, if this one asks for them.
    """

    def __init__(self, shapes: Sequence[Shape]) -> None:
        super().__init__(shapes)
        count = len(self.owners)
        self.nodes = Nodes(
            np.zeros((count, 3)), np.zeros((count, 3)), np.ones(count), np.ones(count, bool)
        )
        self.rest, self.is_near = np.zeros((count, 3)), np.zeros(len(shapes), bool)
        self.swept = np.zeros((len(shapes), 2, 3))
        self.islands, self.is_active = np.zeros(len(shapes), np.int32), np.ones(len(shapes), bool)
        self.pivots, self.friction = NO_PIVOTS, NO_FRICTION
        self.mass_ratios = np.ones(len(shapes))
        self.is_cut = np.zeros(count, bool)
        self.clouds: list[Callable[[], Cloud]] = []


def inertial_frame(moments: Floats, axes: Array, centre: Array) -> Array:
    """The (4, 3) transform that takes `TETRAHEDRON` to the nodes of a rigid shape.

    moments: the mean of r r^T over its mass, along each of its principal axes, which are rows.
    """
    extents = np.sqrt(np.maximum(moments, _MIN_MOMENT_RATIO * moments.max()))
    return np.vstack([extents[:, None] * axes, centre])


def rigid_weights(frame: Array, points: Points) -> Table:
    """(n, 4): the weights of a rigid shape's nodes, for points in the same space as its frame."""
    local = transform_points(invert(frame), points)
    return (1.0 + np.einsum("pi,ki->pk", local, TETRAHEDRON)) / 4.0


def rigid_mesh(frame: Array, points: Points, triangles: Triangles) -> ShapeMesh:
    corners = np.tile(np.arange(4, dtype=np.int32), (len(points), 1))
    return ShapeMesh(corners, rigid_weights(frame, points), triangles)


def node_mesh(node_count: int, triangles: Triangles) -> ShapeMesh:
    """A mesh whose points are its nodes."""
    corners = np.repeat(np.arange(node_count, dtype=np.int32)[:, None], 4, axis=1)
    return ShapeMesh(corners, np.tile((1.0, 0.0, 0.0, 0.0), (node_count, 1)), triangles)


def sum_rows(indices: Array, rows: Array, count: int) -> Array:
    """(count, columns): each row added at its index."""
    return np.column_stack([np.bincount(indices, column, count) for column in rows.T])
