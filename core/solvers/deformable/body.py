"""What the system asks of a body, and how a body follows its animation."""

import copy
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from ...arrays import Array, Flags, Floats, Indices, Points
from ...collision.contact.meshes import CollisionMesh, Embedding
from ...collision.shapes import ShapeMesh
from ...model.source import Sample, Span, are_equal, moved
from ...model.tracks import Track
from ...numerics.cubic import extrapolated_value, value_at
from ...numerics.graphs import Lists
from ...numerics.rigid_modes import PointMasses
from .constants import (
    KINEMATIC_PIN_WEIGHT,
    MAX_SETTLING_MOVE,
    PIN_CATCH_TIME,
    VELOCITY_DIFFERENCE_STEP,
)

if TYPE_CHECKING:  # A scene without FEM bodies need not compile their kernels.
    from ...collision.contact.separation import Surface
    from ...elasticity.solid import ElasticSolid


class DeformableModel(Protocol):
    """What the models of all deformable kinds have in common."""

    @property
    def name(self) -> str: ...
    @property
    def settings(self) -> Any: ...
    @property
    def meets(self) -> frozenset[str]: ...
    @property
    def release(self) -> int: ...
    @property
    def paints(self) -> Mapping[str, Floats]: ...
    def at(self, sample: Sample) -> Self: ...


class Deformable(ABC):
    """A body follows its animation up to its release, and afterwards only its pins do.

    Its settings and its nodes never change. For new ones, a successor takes its place.
    """

    size: float  # The diagonal of its AABB, in metres.
    element_size: float  # In metres.
    neighbours: Lists  # Of each node.
    point_masses: PointMasses  # Its nodes at rest.
    pins: Floats  # The weight of each node's pin.
    is_kinematic: Flags  # (nodes,).
    # For each node that its predecessor lacked, the one that it was split from. They come last.
    parents: Indices = np.empty(0, np.int32)
    is_pinned: bool  # Whether any node follows the animation after the release, even softly.
    min_step_rate: float  # In steps a second.
    max_approach: float  # How much nearer to something it may come in a step, in elements.
    max_initial_move = 0.0  # How far it may be moved as a whole to start clear, in metres.
    starts_at_rest = False
    volume = 0.0  # In m³.
    _driving_vertices: Array  # The indices of the vertices, in its channel, that move its nodes.

    def __init__(self, model: DeformableModel) -> None:
        self.name, self.release_frame, self.is_released = model.name, model.release, False
        self._channel = (model.name, "cage")
        self._take_settings(model)
        self._pin_limits: Floats | float = 1.0  # The greatest weight that each pin may have yet.
        self.is_catching = False  # Whether that holds any pin back, so that it needs a successor.
        # The driving vertices on the last frames before the release, the latest first.
        self._poses: deque[Points] = deque(maxlen=4)

    def _take_settings(self, model: DeformableModel) -> None:
        self._settings, self._paints = model.settings, model.paints
        others, itself = model.meets - {model.name}, {model.name}
        self.collides_with = others | itself if model.settings.self_collision else others

    def tuned(self, model: DeformableModel, duration: float) -> Self:
        """Itself, or a successor with a frame's settings and weights. duration: of that frame."""
        is_same = model.settings == self._settings and are_equal(model.paints, self._paints)
        if is_same and not self.is_catching:
            return self
        body = copy.copy(self)
        body._take_settings(model)
        # A pin that takes hold tightens over a moment, or its node would jump to the animation.
        body._pin_limits = 1.0 - (1.0 - self.pins) * math.exp(-duration / PIN_CATCH_TIME)
        body.parents = self.parents[:0]
        body._tune()
        return body

    @abstractmethod
    def _tune(self) -> None:
        """Make all that follows from its settings and weights anew, and change nothing in place."""

    def _take_pins(self, weights: Floats) -> None:
        """Set `pins` and `is_kinematic`, from the weights that the artist asks for."""
        limits = np.where(self._pin_limits >= KINEMATIC_PIN_WEIGHT, 1.0, self._pin_limits)
        self.pins = np.minimum(weights, limits) if self.is_released else weights
        self.is_catching = bool((self.pins < weights).any())
        self.is_kinematic = self.pins >= KINEMATIC_PIN_WEIGHT

    def _rest_scales(self, weights: Floats) -> Floats:
        return 1.0 + (self._settings.rest_scale - 1.0) * weights

    def torn(self, positions: Points, dt: float) -> tuple[Self, Points] | None:
        """After a step: its successor if it has torn, and where the nodes of that are."""
        return None

    def carry(self, motion: Array) -> None:
        """Move what it remembers of its animation by a (4, 3) transform, at a cut."""
        self._poses = deque((moved(self._channel, e, motion) for e in self._poses), maxlen=4)

    @property
    def carrier_name(self) -> str:
        return self._channel[0]

    @abstractmethod
    def collision_mesh(self, first_node: int) -> CollisionMesh:
        """first_node: the index of its first node in the assembly."""

    @abstractmethod
    def shape_mesh(self) -> ShapeMesh:
        """Its surface as other systems see it."""

    @abstractmethod
    def embed(self, embedding: Embedding, own: slice) -> None:
        """At its release, write how its points, which are the range `own`, depend on its nodes."""

    @abstractmethod
    def track(self, points: Points, sample: Sample) -> Track:
        """Its result for a frame, from the points of its collision mesh, or its shown ones."""

    def _nodes_from(self, vertices: Points) -> Points:
        """Where its nodes are when its driving vertices are at `vertices`."""
        return vertices

    def _initial_velocities(self) -> Array:
        """What its settings add to the animation's velocity at the release, in m/s."""
        return np.zeros(3)

    @property
    def initial_reach(self) -> float:
        """How far from its points it may touch something before its first step, in metres."""
        settling = (1.0 if self.is_pinned else MAX_SETTLING_MOVE) * self.starts_at_rest * self.size
        return self.max_initial_move + settling + self.element_size

    @property
    def is_animated(self) -> bool:
        return self.is_pinned or not self.is_released

    def read(self, span: Span) -> None:
        """Take its animation for a frame, if it still needs that."""
        if self.is_animated or span.time <= 0.0:
            self._curves = span.curve(self._channel)[:, self._driving_vertices]
            self._node_curves: Array | None = None

    def follow(self, before: Points, after: Points, fractions: tuple[float, float]) -> None:
        """Replace its animation by an even motion of its vertices, between two fractions."""
        start, end = before[self._driving_vertices], after[self._driving_vertices]
        times = (np.linspace(0.0, 1.0, 4) - fractions[0]) / (fractions[1] - fractions[0])
        self._curves, self._node_curves = start + times[:, None, None] * (end - start), None

    def on_nodes(self, values: Array) -> Array:
        """Of some values for all its vertices, those of the ones that drive its nodes."""
        return values[self._driving_vertices]

    def record_pose(self) -> None:
        self._poses.appendleft(self._curves[0])

    def nodes_at(self, fraction: float) -> Points:
        """Where the animation has its nodes, a fraction of the way through the span."""
        if self._node_curves is None:
            self._node_curves = np.stack([self._nodes_from(points) for points in self._curves])
        return value_at(self._node_curves, fraction)

    def points_at(self, fraction: float) -> Points:
        """The same, for the points of its collision mesh."""
        return self.nodes_at(fraction)

    def release_velocities(self, frame_time: float) -> Points:
        """The velocity of each node at the release, in m/s.

        A late release extrapolates from the frames before it, and ignores the animation after it.
        """
        if len(self._poses) > 1:
            poses = [self._nodes_from(points) for points in self._poses]
            moves = (extrapolated_value(poses) - poses[1]) / 2.0
        else:
            start = self._curves[0]
            offset = 3.0 * VELOCITY_DIFFERENCE_STEP * (self._curves[1] - start)
            after, before = self._nodes_from(start + offset), self._nodes_from(start - offset)
            moves = (after - before) / (2.0 * VELOCITY_DIFFERENCE_STEP)
        return moves / frame_time + self._initial_velocities()


class ImplicitBody(Deformable):
    """An FEM body, which `implicit_step.py` moves. Its points are embedded in its elements."""

    solid: "ElasticSolid"
    lowest_frequency: float  # Of its elastic modes, in rad/s. It is infinite if nothing needs it.
    wind: float  # The factor on the force fields.

    @property
    @abstractmethod
    def animation_weights(self) -> Array:
        """(points, 1): the fraction of each point's position that comes from the animation."""

    @property
    @abstractmethod
    def shown_animation_weights(self) -> Array:
        """The same, for the points of `shown_surface`."""

    @abstractmethod
    def first_nodes(self) -> Points:
        """Where its nodes start. It is called at the release."""

    @abstractmethod
    def shown_surface(self, gap: float) -> "Surface":
        """The artist's mesh, of which the collision mesh may be a coarser or a finer copy."""

    @abstractmethod
    def shown_points(self, nodes: Points, fraction: float) -> Points:
        """Where the points of that are, a fraction of the way through the span."""
