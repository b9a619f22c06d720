"""What is simulated: rest geometry and settings, as arrays, with no trace of Blender.

A `Scene` is a sequence of stages, and a `Stage` holds bodies, colliders and force fields.
Everything that changes with time comes from a `Source`, a frame at a time, in named channels.
Each class lists the channels that it reads, which are found under its own `name`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..arrays import Array, Points, Triangles
from ..geometry.aabbs import aabb_of_points
from ..geometry.normals import unit_rows
from ..settings.collider import ColliderSettings
from ..settings.timing import EARTH_GRAVITY
from .attachment import Attachment
from .force_field import ForceField
from .quality import QualityProbe
from .source import Channel, Sample, Span
from .tracks import Tracks


def object_name(body: str) -> str:
    """A body's name is its object's, optionally followed by a null and a suffix."""
    return body.partition("\0")[0]


@dataclass(frozen=True, eq=False)
class Collider:
    """An animated mesh that bodies collide with, and cannot push.

    It reads the channel "surface": the (n, 3) world positions of its vertices. From any frame on,
    it may have the channels of instances instead (instances.py).
    """

    name: str
    rest: Points  # (n, 3): its vertices on the first frame.
    triangles: Triangles
    settings: ColliderSettings

    can_loop: ClassVar[bool] = True  # Whether its motion could repeat.

    @property
    def listed_name(self) -> str:
        """The name by which bodies list it. Several colliders may come from one object."""
        return object_name(self.name)


@dataclass(frozen=True, eq=False)
class TrackCollider(Collider, ABC):
    """The result of a body of an earlier stage that has no fixed mesh, such as a rope or a liquid.

    It has that body's name. Its mesh is made anew for each frame in which a solver comes near it,
    and so only the solvers that call `MovingColliders.load_near` meet that mesh.
    """

    rest: Points = field(init=False, default_factory=lambda: np.empty((0, 3)))
    triangles: Triangles = field(init=False, default_factory=lambda: np.empty((0, 3), np.int32))
    liquid_density: float = field(kw_only=True, default=0.0)  # In kg/m³, if it is a liquid.

    is_closed: ClassVar[bool]  # Whether its mesh has an inside.

    @property
    def listed_name(self) -> str:
        return self.name

    @abstractmethod
    def channels(self, track: Any) -> dict[str, Array]:
        """What it reads on one frame. "surface" has the (n, 3) points that its mesh lies round."""

    @abstractmethod
    def padding(self, span: Span) -> float:
        """How far its mesh can be from the AABB of those points during a span, in metres."""

    @abstractmethod
    def mesh(self, span: Span) -> tuple[Points, Points, Triangles]:
        """Its vertices at the start and at the end of a span, and its triangles."""


@dataclass(frozen=True, eq=False)
class Body:
    """The base class of everything that a solver moves."""

    kind: ClassVar[str]  # Its key in the table of kinds, which names its solver.
    # The channel that holds its main animation. A "cage" is a mesh's animated vertices.
    lead_channel: ClassVar[str] = "cage"
    can_loop: ClassVar[bool] = True  # Whether its result can be blended into a loop.
    is_carried: ClassVar[bool] = False  # Whether a cut in its lead channel takes it along.
    name: str  # It is unique in the scene, and is the key of the body's channels and its track.

    @property
    def lead(self) -> Channel:
        """The channel whose root motion carries the body along in a loop."""
        return self.name, self.lead_channel

    def has_event_within(self, frames: int) -> bool:
        """Whether a one-off event, such as a late release, keeps so many frames from looping."""
        return 0 < getattr(self, "release", 0) <= frames

    def animation(self, sample: Sample, tracks: Tracks) -> Sample:
        """The sample that its track is relative to, given its stage's tracks on that frame."""
        return sample

    def aabbs(self, track: Any, sample: Sample) -> Array:
        """(n, 2, 3): AABBs that hold all that it could touch on one frame. n never changes."""
        return aabb_of_points(sample[self.lead] + track.offsets)

    def handles(self, track: Any, sample: Sample) -> Array:
        """(n, 3): the places at which a hand can take hold of it, on one frame."""
        return sample[self.lead] + track.offsets

    def solid_names(self) -> list[str]:
        """The names of its rigid parts, which other bodies of its stage can push."""
        return []

    def object_names(self) -> list[str]:
        """The names of its objects. Its own may have a null and a suffix after its object's."""
        return [object_name(name) for name in self.solid_names() or [self.name]]

    def probes(self) -> Iterator[QualityProbe]:
        """The probes that measure the quality of its result."""
        return iter(())

    def remark(self) -> str:
        """What the bake's report should say of how it was simulated, to follow the word "with"."""
        return ""


@dataclass(frozen=True)
class Explosion:
    """A blast that throws bodies away from its centre, on one frame."""

    frame: int  # It is counted from the first frame, which is 0.
    centre: tuple[float, float, float]
    speed: float  # The speed, in m/s, that it adds within its radius.
    radius: float  # In metres. Beyond it, that speed falls with the square of the distance.
    spares: frozenset[str] = frozenset()  # The names of the bodies that do not feel it.

    def kicks(self, points: Points) -> Points:
        """The (n, 3) velocities, in m/s, that it adds at these (n, 3) positions."""
        arms = points - self.centre
        distances = np.maximum(np.linalg.norm(arms, axis=1, keepdims=True), max(self.radius, 1e-30))
        return unit_rows(arms) * self.speed * (self.radius / distances) ** 2


@dataclass(frozen=True)
class Stage:
    """Bodies that advance side by side, with the colliders, fields and explosions round them."""

    bodies: tuple[Body, ...]
    colliders: tuple[Collider, ...] = ()
    fields: tuple[ForceField, ...] = ()
    explosions: tuple[Explosion, ...] = ()
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class Scene:
    """The whole input of a simulation, apart from its animation."""

    stages: tuple[Stage, ...]  # Each stage sees the results of those before it.
    frame_count: int
    frame_time: float  # Simulated seconds from one frame to the next.
    preroll: float = 0.0  # Simulated seconds for settling on the first pose, before frame 0.
    gravity: tuple[float, float, float] = EARTH_GRAVITY  # In m/s², on the first frame.
    quality: str = "NORMAL"  # Or "DRAFT" or "FINAL". It scales the number of substeps.
    loop: bool = False  # Whether the last frame must show the same state as the first.
    # The whole scene's velocity through the air, in m/s, for an animation that runs on the spot.
    travel: tuple[float, float, float] = (0.0, 0.0, 0.0)
    is_partial: bool = False  # Whether bodies have been left out, as Update does.
    # (frames - 1, 3): the gravity from each frame to the next, or None if it never changes.
    changing_gravity: Points | None = field(default=None, compare=False)

    def strongest_gravity(self) -> Array:
        rows = np.vstack(
            [self.gravity, *([] if self.changing_gravity is None else [self.changing_gravity])]
        )
        return rows[np.linalg.norm(rows, axis=1).argmax()].astype(np.float64)
