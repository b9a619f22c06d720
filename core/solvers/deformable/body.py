"""What the system asks of a body, and how a body follows its animation."""

import copy
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from ...arrays import Array, Flags, Floats, Indices, Points
from ...collision.contact.meshes import CollisionMesh, Embedding
from ...collision.shapes import ShapeMesh
from ...model.source import Sample, Span, are_equal, moved
from ...model.tracks import Track, VertexTrack
from ...numerics.cubic import extrapolated_value, value_at
from ...numerics.graphs import Lists
from ...numerics.rigid_modes import PointMasses
from .constants import (
    KINEMATIC_PIN_WEIGHT,
    MAX_SETTLING_MOVE,
    VELOCITY_DIFFERENCE_STEP,
)
from .pins import Glide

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
    start: Points | None = None  # How far from its animation each vertex is, up to the release.
    _driving_vertices: Array  # The indices of the vertices, in its channel, that move its nodes.

    def __init__(self, model: DeformableModel) -> None:
        self.name, self.release_frame, self.is_released = model.name, model.release, False
        self._channel = (model.name, "cage")
        self._take_settings(model)
        self._glide: Glide | None = None
        self.is_catching = False  # Whether it has one, or is about to. A successor ends it.
        # The driving vertices on the last frames before the release, the latest first.
        self._poses: deque[Points] = deque(maxlen=4)

    def _take_settings(self, model: DeformableModel) -> None:
        self._settings, self._paints = model.settings, model.paints
        others, itself = model.meets - {model.name}, {model.name}
        self.collides_with = others | itself if model.settings.self_collision else others

    def tuned(self, model: DeformableModel, time: float) -> Self:
        """Itself, or a successor with the settings and weights of the frame at a time."""
        has_caught = bool(self._glide and self._glide.has_ended(time))
        is_same = model.settings == self._settings and are_equal(model.paints, self._paints)
        if is_same and not has_caught:
            return self
        body = copy.copy(self)
        body._take_settings(model)
        body._glide, body.parents = None if has_caught else self._glide, self.parents[:0]
        body._tune()
        return body

    @abstractmethod
    def _tune(self) -> None:
        """Make all that follows from its settings and weights anew, and change nothing in place."""

    def _take_pins(self, weights: Floats) -> None:
        """Set `pins` and `is_kinematic`, from the weights that the artist asks for."""
        is_kinematic = weights >= KINEMATIC_PIN_WEIGHT
        is_retuned = self.is_released and len(weights) == len(self.is_kinematic)
        catches = is_retuned and bool((is_kinematic & ~self.is_kinematic).any())
        self.pins, self.is_kinematic = weights, is_kinematic
        self.is_catching = catches or self._glide is not None

    def catch(self, is_new: Flags, positions: Points, velocities: Points) -> None:
        """At the start of a frame, let some nodes glide from where they are to their pins."""
        (time, duration), step = self._timing, VELOCITY_DIFFERENCE_STEP
        goals, later = self.nodes_at(0.0), self.nodes_at(step)
        offsets = is_new[:, None] * (positions - goals)
        drifts = is_new[:, None] * (velocities - (later - goals) / (step * duration))
        if self._glide:
            now = self._glide.offsets_at(time)
            offsets += now
            drifts += (self._glide.offsets_at(time + step * duration) - now) / (step * duration)
        self._glide = Glide.of(offsets, drifts, time)

    def _rest_scales(self, weights: Floats) -> Floats:
        return 1.0 + (self._settings.rest_scale - 1.0) * weights

    def torn(self, positions: Points, dt: float) -> tuple[Self, Points] | None:
        """After a step: its successor if it has torn, and where the nodes of that are."""
        return None

    def carry(self, motion: Array) -> None:
        """Move what it remembers of its animation by a (4, 3) transform, at a cut."""
        self._poses = deque((moved(self._channel, e, motion) for e in self._poses), maxlen=4)
        if glide := self._glide:
            self._glide = glide._replace(controls=glide.controls @ motion[:3])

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

    def waiting_track(self, sample: Sample) -> VertexTrack:
        """Its result for a frame on which it is shown as it starts."""
        start = np.zeros(sample[self._channel].shape) if self.start is None else self.start
        return VertexTrack(start.astype(np.float32))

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
        self._timing = span.time, span.duration
        if self.is_animated or span.time <= 0.0:
            self._curves = span.curve(self._channel)[:, self._driving_vertices]
            self._node_curves: Array | None = None
            if self.start is not None and not self.is_released:
                self._curves = self._curves + self.on_nodes(self.start)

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
        nodes, (time, duration) = value_at(self._node_curves, fraction), self._timing
        return nodes + self._glide.offsets_at(time + fraction * duration) if self._glide else nodes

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
