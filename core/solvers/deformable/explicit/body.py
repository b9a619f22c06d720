"""What the explicit integrator asks of a shell or a set of rods."""

from abc import abstractmethod
from typing import NamedTuple, Self

import numpy as np

from ....arrays import Array, Floats, IndexTable, Points, Triangles
from ....collision.contact.meshes import Codim, CollisionMesh, Embedding
from ....collision.contact.proximity_pairs import ProximityPairs
from ....collision.shapes import ShapeMesh, node_mesh
from ....geometry.transforms import transform_vectors
from ....geometry.weld import diagonal
from ....model.source import Sample
from ....numerics.graphs import neighbours_in
from ....numerics.rigid_modes import PIECE, PointMasses
from ...force_fields import Air
from ...gravity import Gravity
from ..body import Deformable
from ..carrier import carrier_velocities
from .constants import MAX_APPROACH
from .strain_limit import STRAIN_LIMIT, StrainLimits
from .substeps import ExplicitElements


class StableSubsteps(NamedTuple):
    """The longest stable substeps, in seconds: of all forces, and of bending alone."""

    dt: float
    bending_dt: float = np.inf


class BodyStep(NamedTuple):
    """One time step, as one body sees it."""

    dt: float
    fractions: tuple[float, float]  # Its start and its end, as fractions of the span.
    positions: Points  # Of the body's nodes at its start. The substeps measure from the first one.
    velocities: Points  # As predicted for its middle.
    air: Air | None  # None during relaxation, when time stands still.


def critical_damping(lengths: Array | float, rigidity: float, gravity: Array) -> Array:
    """The drag rate, in 1/s, that critically damps the lowest mode of a body of some length.

    That mode combines a hanging chain's and a cantilever's. rigidity: over the density, in m^4/s^2.
    """
    chain = 1.2 * np.sqrt(np.linalg.norm(gravity) / lengths)
    return 2.0 * np.hypot(chain, 3.516 * np.sqrt(rigidity) / lengths**2)


def stable_drag(rates: Array, dt: float) -> Array:
    """Drag rates, limited so that a drag that is held through a step cannot reverse the motion."""
    return rates / np.hypot(1.0, 1.2 * rates * dt)


class ExplicitBody(Deformable):
    """A body whose points are its nodes."""

    max_approach = MAX_APPROACH
    # For a garment: its channel and its wearers', with their rig at rest. See `relaxation.dress`.
    unposed: Sample = {}
    # The nodes that are stitched to the meshes of some names, and the seconds in which they close.
    stitched_nodes: Array = np.empty(0, int)
    stitched_to: frozenset[str] = frozenset()
    sewing_time = 0.0
    # The stitches of its seams, if they close before the first frame, and while they are doing so,
    # the contacts that guide them.
    first_stitches: IndexTable | None = None
    stitch_guides: list[ProximityPairs] | None = None
    is_garment = False  # Whether it is on the rig of a collider, or is sewn round one.
    layer = 0  # Of two garments, the one with the higher layer is worn on the outside.
    # Its nodes chatter against the strain limits, so the air must see only their mean velocities.
    is_inflated = False
    max_step = np.inf  # In seconds: the longest through which it can hold the forces of the air.

    _carried: Points | None = None  # The carrier's velocity at each node, in the last step.

    def _set_nodes(self, rest: Points, masses: Floats, edges: Array) -> None:
        self.size, self.neighbours = diagonal(rest), neighbours_in(len(rest), edges)
        self.element_size = float(np.median(np.linalg.norm(np.subtract(*rest[edges.T]), axis=1)))
        piece_of = np.zeros(len(rest), np.int32)
        self.point_masses = PointMasses(rest, masses, piece_of, np.zeros(1, PIECE))

    @abstractmethod
    def build_elements(self, gravity: Gravity) -> tuple[ExplicitElements, StableSubsteps]:
        """Its elements, with its nodes numbered from zero."""

    @abstractmethod
    def begin_step(self, elements: ExplicitElements, step: BodyStep) -> Points:
        """Set its elements' goals for a step. Returns each node's acceleration, gravity apart."""

    @abstractmethod
    def inherit(self, elements: ExplicitElements, old: Self, theirs: ExplicitElements) -> None:
        """Give its new elements the state of its predecessor's."""

    def carried_accelerations(self, step: BodyStep) -> Points | float:
        """What it is given of its carrier's acceleration, so that it feels only the rest."""
        before, self._carried = self._carried, None
        if self._settings.inertia == 1.0 or not (step.air and self.pins.any()):
            return 0.0
        start, end = map(self.nodes_at, step.fractions)
        is_held = self.pins >= 0.5 * self.pins.max()
        self._carried = carrier_velocities(start, end, is_held, step.positions, step.dt)
        if before is None:
            return 0.0
        before = np.vstack([before, before[self.parents]])[: len(start)]
        return (1.0 - self._settings.inertia) * (self._carried - before) / step.dt

    def carry(self, motion: Array) -> None:
        super().carry(motion)
        if self._carried is not None:
            self._carried = transform_vectors(motion, self._carried)

    @abstractmethod
    def describe_node(self, node: int) -> str:
        """Words by which the artist can find a node."""

    def shortcuts(self) -> StrainLimits:
        """Straight ways over its faces, for the paths of tethers. They are not constraints."""
        return np.empty(0, STRAIN_LIMIT)

    def read_back(self, elements: ExplicitElements) -> None:
        """Take from its elements whatever `track` needs."""

    def shape_mesh(self) -> ShapeMesh:
        return node_mesh(len(self.is_kinematic), self.collision_mesh(0).triangles)

    def embed(self, embedding: Embedding, own: slice) -> None:
        embedding.dynamic_weights[own] = ~self.is_kinematic

    def _codim_mesh(self, first_node: int, triangles: Triangles, codim: Codim) -> CollisionMesh:
        rest, others = self.point_masses.positions, self.collides_with
        nodes = np.repeat(np.arange(len(rest), dtype=np.int32)[:, None] + first_node, 4, axis=1)
        surface = (self._settings.thickness, self._settings.friction)
        return CollisionMesh(self.name, rest, triangles, *surface, others, nodes, codim=codim)
