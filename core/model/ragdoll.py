"""The model of a ragdoll, and of the hits that it takes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, Indices, Table, Transforms
from ..geometry.aabbs import aabbs_around
from ..geometry.capsules import moved_capsules
from ..settings.ragdoll import PartSettings, RagdollSettings
from .quality import BonesProbe, QualityProbe
from .scene import Body
from .source import Sample
from .tracks import BoneTrack


@dataclass(frozen=True, eq=False)
class Part:
    """One bone of a ragdoll, with the capsules that are its collision shape."""

    settings: PartSettings
    capsules: Table  # (n, 7) in the bone's own space: both ends, then the radius.


@dataclass(frozen=True)
class Hit:
    """An impulse on one bone, on one frame."""

    frame: int  # It is counted from the first frame, which is 0.
    bone: int  # An index into the ragdoll's `parts`.
    impulse: tuple[float, float, float]  # In N·s, along the world's axes.


@dataclass(frozen=True, eq=False)
class Ragdoll(Body):
    """A rig whose n bones fall as jointed rigid bodies.

    It reads these channels:
        "bones": (n, 4, 3), the animated world transforms.
        "placement": (4, 3), the armature's world transform.
        "strength": (n,), the strength of the muscle at each bone's joint.
        "blend": (1,), how far the result is blended back to the animation.
        "balance": (1,), how far strong muscles also hold the hips up.
        "grip": (n,), how firmly each bone is pinned, which is 0 for a free one.
        "pins": (n, 3), the world positions that the bones are pinned to.

    The last two are needed only if a bone is pinned.
    """

    kind = "RAGDOLL"
    # (n,): each bone's parent, which may come before or after it. It is -1 for the hips, and for a
    # root bone that follows them.
    parents: Indices
    hips: int  # The index of the bone that is the root of the simulated body.
    rests: Transforms  # (n, 4, 3): the rest pose, in the armature's space.
    parts: tuple[Part, ...]  # One for each bone.
    settings: RagdollSettings
    meets: frozenset[str]  # The names of the colliders and the bodies that it meets.
    release: int = 0  # It follows its animation for this many frames after the first.
    hits: tuple[Hit, ...] = ()
    is_limp: bool = False  # A promise that its strength and blend stay 0, so they are not read.
    start: Array | None = (
        None  # (bones, 4, 3): its pose up to the release, if not the animated one.
    )

    lead_channel = "bones"

    def at(self, sample: Sample) -> "Ragdoll":
        parts = [part.settings.at(sample) for part in self.parts]
        return self.with_settings(self.settings.at(sample), parts)

    def with_settings(self, settings: RagdollSettings, parts: Sequence[PartSettings]) -> "Ragdoll":
        tuned = (replace(part, settings=own) for part, own in zip(self.parts, parts, strict=True))
        return replace(self, settings=settings, parts=tuple(tuned))

    def built_from(self) -> list[RagdollSettings | PartSettings]:
        """Its settings, without those that are read anew on every frame."""
        parts = (replace(part.settings, strength=1.0, pin=1.0) for part in self.parts)
        return [replace(self.settings, strength=0.0, blend=0.0, balance=1.0, wind=1.0), *parts]

    def has_event_within(self, frames: int) -> bool:
        return super().has_event_within(frames) or bool(self.hits)

    def aabbs(self, track: BoneTrack, sample: Sample) -> Array:
        """One round each bone's head, for as far as its capsules reach."""
        scale = math.sqrt(3.0) * abs(track.transforms[:, :3]).max()  # No axis is longer.
        return track.transforms[:, 3:] + scale * self._cubes

    def handles(self, track: BoneTrack, sample: Sample) -> Array:
        """They lie along its capsules."""
        pairs = zip(track.transforms, self.parts, strict=True)
        capsules = np.vstack([moved_capsules(pose, part.capsules) for pose, part in pairs])
        return np.linspace(capsules[:, :3], capsules[:, 3:6], 5).reshape(-1, 3)

    @cached_property
    def _cubes(self) -> Array:
        """(n, 2, 3): a cube about each bone's head that holds its capsules, however it turns."""
        capsules = [part.capsules for part in self.parts]
        ends = (np.linalg.norm(each[:, :6].reshape(-1, 2, 3), axis=2) for each in capsules)
        pairs = zip(ends, capsules, strict=True)
        reaches = np.array([(far + each[:, 6:]).max(initial=0.0) for far, each in pairs])
        return aabbs_around(np.zeros((len(reaches), 3)), reaches[:, None])

    def probes(self) -> Iterator[QualityProbe]:
        counts = [2 * len(part.capsules) for part in self.parts]
        ends = np.concatenate([part.capsules[:, :6].reshape(-1, 3) for part in self.parts])
        yield BonesProbe(self.name, self.meets, np.repeat(np.arange(len(counts)), counts), ends)
