"""The model of rigid bodies and their joints, and their result."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Points, Transforms, Triangles
from ..geometry.aabbs import aabb_of_points, aabbs_around
from ..geometry.hull import Hull
from ..settings.joint import JointSettings
from ..settings.rigid import RigidSettings
from .quality import Quality, QualityProbe
from .scene import Body
from .source import Sample


@dataclass(frozen=True, eq=False)
class Form:
    """A rigid body's mesh. Bodies that have the same form use one collision shape."""

    name: str
    points: Points  # (n, 3), in the body's own space, with the object's scale applied.
    triangles: Triangles
    # Other forms that make it up, each under a (4, 3) transform. Their convex pieces are its own.
    parts: tuple[tuple["Form", Array], ...] = ()


# A function that splits a form into at most the given number of convex pieces.
Decompose = Callable[[Form, int], list[Hull]]


class GluePaint(NamedTuple):
    """A mesh in the world on the first frame, with the factor on the glue at each vertex."""

    points: Points
    triangles: Triangles
    weights: Floats


@dataclass(frozen=True, eq=False)
class Rigid:
    """One rigid body. Without a form it is only an anchor for joints, and is never released.

    The parts of a divided object all have that object's name.
    """

    name: str
    form: Form | None
    frame: Array  # (4, 3): its world transform on the first frame, without scale.
    settings: RigidSettings
    meets: frozenset[str] | None = None  # The names of what it meets, or None for everything.
    release: int = 0  # It follows its animation for this many frames after the first.
    is_animated: bool = False  # Whether it has a row in the channel "frames".
    is_scaled: bool = False  # Whether it has one in "stretches". Its form must be its own.
    glue_paint: GluePaint | None = None  # The parts of a divided object share one.


@dataclass(frozen=True, eq=False)
class Joint:
    """A constraint between two rigid bodies, such as a hinge."""

    name: str
    bodies: tuple[int, int]  # Indices into `Rigids.members`.
    frames: Array  # (2, 4, 3): its world transform on each side, at the start. Its axis is z.
    settings: JointSettings


@dataclass(frozen=True, eq=False)
class Rigids(Body):
    """All the rigid bodies of a stage.

    It reads these channels:
        "frames": (n, 4, 3), the world transforms of the members that are animated, without scale.
        "stretches": (n, 3, 3), the linear maps of the forms of those that are scaled, if any.
        "controls": (joints, 4), with the same columns as an `Attachment`'s.
    """

    kind = "RIGID"
    members: tuple[Rigid, ...]
    decompose: Decompose
    joints: tuple[Joint, ...] = ()

    lead_channel = "frames"

    def has_event_within(self, frames: int) -> bool:
        return any(0 < each.release <= frames for each in self.members)

    def aabbs(self, track: "RigidTrack", sample: Sample) -> Array:
        centres, half_sides = self._local_boxes
        axes, origins = track.frames[:, :3], track.frames[:, 3]
        if len(scaled := self._scaled_rows):
            axes = axes.copy()
            axes[scaled] = sample[self.name, "stretches"] @ axes[scaled]
        half_sides = np.einsum("ni,nij->nj", half_sides, abs(axes))
        return aabbs_around(origins + np.einsum("ni,nij->nj", centres, axes), half_sides)

    @cached_property
    def _scaled_rows(self) -> Array:
        return np.flatnonzero([each.is_scaled for each in self.members if each.form])

    @cached_property
    def _local_boxes(self) -> tuple[Points, Points]:
        """The centre and the half sides of each form's AABB, in its member's own space."""
        forms = [each.form for each in self.members if each.form]
        aabbs = {form: aabb_of_points(form.points)[0] for form in set(forms)}
        low, high = np.swapaxes([aabbs[form] for form in forms], 0, 1)
        return (low + high) / 2.0, (high - low) / 2.0

    def solid_names(self) -> list[str]:
        return [each.name for each in self.members if each.form]

    def probes(self) -> Iterator[QualityProbe]:
        solids, alike = [each for each in self.members if each.form], defaultdict(list)
        for row, member in enumerate(solids):
            alike[member.form, member.meets].append(row)
        for (form, meets), rows in alike.items():
            assert form
            yield _RigidProbe([solids[row].name for row in rows], meets, form.points, rows)


class RigidTrack(NamedTuple):
    """The world transform of each rigid body that has a form, in the order of the members."""

    frames: Transforms  # (n, 4, 3), without scale.


class _RigidProbe(QualityProbe):
    """It measures the vertices of all the bodies that have one form and meet the same colliders."""

    def __init__(
        self, names: list[str], meets: frozenset[str] | None, points: Points, rows: list[int]
    ) -> None:
        """points: the form's vertices. rows: where the bodies are in the track."""
        super().__init__(names, meets)
        self._points, self._rows = points, rows

    def measure(self, track: RigidTrack, sample: Sample, quality: Quality) -> Array:
        frames = track.frames[self._rows]
        return self._points @ frames[:, :3] + frames[:, 3:]
