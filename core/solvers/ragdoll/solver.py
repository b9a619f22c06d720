"""The ragdoll solver: it directs one ragdoll, and leaves the stepping to the crowd."""

from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import BakeError
from ...geometry.capsules import depths_in
from ...geometry.normals import unit_rows
from ...geometry.transforms import invert, transform_points, turned
from ...scene import Ragdoll
from ...source import Sample, Span
from ...tracks import BoneTrack
from ..base import Surroundings
from ..wind import blow
from .build import build
from .crowd import Crowd
from .records import ASLEEP, AWAKE, HELD
from .returning import Mixer, Rebase, hips_of
from .shape import mixed, rigid

_STANDING = 0.35  # Muscles that are weaker than this give the hips no support.
_STRONGEST_PIN = 200.0  # In weights of the body.
_WITHIN_GRASP = 0.05  # In sizes: a pin this near to a bone's flesh holds it where it is.
_RIDER_RATE = 24.0  # Times a second that riders close their strength's share of the way.


class RagdollSolver:
    def __init__(self, ragdoll: Ragdoll, surroundings: Surroundings) -> None:
        self._ragdoll, self._name, self._surroundings = ragdoll, ragdoll.name, surroundings
        self._shape, self._records = surroundings.shared(Crowd).share_of(ragdoll)
        self._links, self._doll = self._records.links, self._records.doll[0]
        gravity = np.array(surroundings.gravity)
        self._up = unit_rows(-gravity) if gravity.any() else np.array([0.0, 0.0, 1.0])
        self._pinned = np.flatnonzero([bool(part.settings.pin_target) for part in ragdoll.parts])
        self._frame = 0

    def launch(self, span: Span) -> None:
        self._sample, self._shown = span.start, None
        self._before: Array | None = None
        if self._frame < 0 and self._doll["state"] != HELD:  # It has settled in the pre-roll.
            self._add_motion(self._slope(span))
        else:
            self._rebase = Rebase(self._up, max(round(1.0 / span.duration), 1))
            self._mixer = Mixer(self._shape)
            self._take_pose(span.start)
            self._doll["state"] = HELD
        self._frame = round(span.time / span.duration)

    def step(self, span: Span) -> None:
        frame = self._frame = round(span.time / span.duration)
        self.track()  # The rebase follows each frame, whether or not anyone asks for it.
        ragdoll, doll = self._ragdoll, self._doll
        if ragdoll.release > max(frame, 0) or self._blend(span.start) == 1.0 == self._blend(
            span.end
        ):
            doll["state"] = HELD
        elif doll["state"] == HELD:
            if frame > 0:
                self._take_pose(span.start)
            doll["state"] = AWAKE
            self._add_motion(self._slope(span))

        if doll["state"] != HELD:
            self._strike(frame)
            self._pin(span)
            self._blow(span)
            if not ragdoll.is_limp:
                self._flex(span)
        if doll["state"] == HELD or self._links["strength"].any():
            curves = self._rebase.of(span.curve((self._name, "bones"))[:, self._shape.links])
            # A mirror is in the z axis alone, which the solver does not read.
            self._records.animation[:] = curves.reshape(4, -1, 3)
        self._before = span.start[self._name, "bones"]
        self._sample, self._shown = span.end, None

    def track(self) -> BoneTrack:
        if self._shown is None:
            self._shown = self._show()
            if not np.isfinite(self._shown).all():
                name, remedy = self._name.partition("\0")[0], "Check its masses, hits and pins"
                raise BakeError(name, "its ragdoll flew apart", remedy)
        return BoneTrack(self._shown)

    def snapshot(self) -> Any:
        self.track()
        return deepcopy([getattr(self, name) for name in _STATE]), self._sample

    def restore(self, state: Any) -> None:
        for name, value in zip(_STATE, deepcopy(state[0]), strict=True):
            setattr(self, name, value)
        self._sample = state[1]

    def _blend(self, sample: Sample) -> float:
        return (
            0.0 if self._ragdoll.is_limp else float(np.clip(sample[self._name, "blend"][0], 0, 1))
        )

    def _take_pose(self, sample: Sample) -> None:
        links, shape = self._links, self._shape
        bones = self._rebase.of(sample[self._name, "bones"])
        shape.hold(shape.split(bones))
        build(self._ragdoll, shape, sample[self._name, "placement"], self._records)
        frames = rigid(bones[shape.links])
        links["axes"], links["pivot"] = frames[:, :3], frames[:, 3]
        links["centre"] = frames[:, 3] + turned(frames, links["local_centre"])
        links["is_tangled"] = links["is_clear"] = True
        self._start = (frames[0, 3], self._lowest(frames))

    def _slope(self, span: Span) -> Array:
        """How fast the links' frames change at the start of the span."""
        channel, links = (self._name, "bones"), self._shape.links
        if self._before is not None:  # Not the frames after, where an animation may stop short.
            slope = rigid(span.start[channel][links]) - rigid(self._before[links])
        else:
            first, second = span.curve(channel)[:2, links]
            slope = (rigid(first + 1e-4 * (second - first)) - rigid(first)) * 3e4
        return slope @ self._rebase.transform[:3] / span.duration

    def _add_motion(self, slope: Array) -> None:
        links, axes = self._links, self._links["axes"]
        links["momentum"] += links["mass"][:, None] * (
            slope[:, 3] + turned(slope, links["local_centre"])
        )
        links["angular_momentum"] += np.cross(links["moments"] @ axes, slope[:, :3]).sum(axis=1)
        self._jolt()

    def _jolt(self) -> None:
        self._doll["is_jolted"] = True
        self._wake()

    def _wake(self) -> None:
        self._doll["state"] = AWAKE
        self._doll["stillness"] = self._doll["calm"] = self._doll["settling"] = 0.0

    def _strike(self, frame: int) -> None:
        links = self._links
        for hit in self._ragdoll.hits:
            if hit.frame == frame >= 0:
                links["momentum"][self._shape.link_of[hit.bone]] += hit.impulse
                self._jolt()
        for explosion in self._ragdoll.explosions:
            if explosion.frame == frame >= 0:
                arms = links["centre"] - explosion.centre
                distances = np.maximum(np.linalg.norm(arms, axis=1), max(explosion.radius, 1e-30))
                speeds = explosion.speed * (explosion.radius / distances) ** 2
                links["momentum"] += unit_rows(arms) * (links["mass"] * speeds)[:, None]
                self._jolt()

    def _pin(self, span: Span) -> None:
        if not len(self._pinned):
            return
        links, doll = self._links, self._doll
        was_held = links["pin_force_limit"].copy()
        links["pin_force_limit"] = 0.0
        curves = span.curve((self._name, "pins"))
        for bone in self._pinned:
            grip, index = (
                np.clip(span.start[self._name, "grip"][bone], 0, 1),
                self._shape.link_of[bone],
            )
            if grip == 0.0:
                continue
            link = links[index]
            weight = doll["mass"] * doll["size"] / doll["beat"] ** 2
            link["pin_force_limit"] = _STRONGEST_PIN * weight * grip**6
            link["pin_curve"][:, 0] = curves[:, bone]
            if not was_held[index]:
                link["pin_point"] = self._grasp(index, curves[0, bone])
            if doll["state"] == ASLEEP and (curves[:, bone] != curves[0, bone]).any():
                self._wake()
        if (was_held != links["pin_force_limit"]).any():
            self._wake()

    def _grasp(self, index: int, place: Array) -> Array:
        """Where a pin takes hold of a link."""
        link = self._links[index]
        local = transform_points(invert(np.vstack([link["axes"], link["pivot"]])), place[None])
        capsules = self._records.capsules_of(index)
        is_near = (depths_in(capsules, local) > -_WITHIN_GRASP * self._doll["size"]).any()
        return local[0] if is_near else link["local_centre"]

    def _blow(self, span: Span) -> None:
        fields, links = self._surroundings.fields.records, self._links
        if len(fields):
            wind = np.zeros((len(links), 3))
            blow(fields, links["centre"].copy(), span.time, 0.5, self._ragdoll.settings.wind, wind)
            if (wind != links["wind"]).any():
                self._wake()
            links["wind"] = wind

    def _flex(self, span: Span) -> None:
        links, shape = self._links, self._shape
        strengths = np.clip(span.end[self._name, "strength"], 0.0, 1.0)
        if strengths.any() or links["strength"].any():
            self._wake()
        links["strength"] = strengths[shape.links]
        holding = strengths[shape.hips] * np.clip(span.end[self._name, "balance"][0], 0.0, 1.0)
        self._doll["support"] = holding if holding > _STANDING else 0.0
        if strengths.any():
            shares = 1.0 - (1.0 - strengths) ** (_RIDER_RATE * span.duration)
            shares[shape.roots] = 0.0
            shape.hold(mixed(shape.pose, shape.split(span.end[self._name, "bones"]), shares))
            links["anchor"][1:] = shape.anchors

    def _frames(self) -> Array:
        return np.concatenate([self._links["axes"], self._links["pivot"][:, None]], axis=1)

    def _lowest(self, frames: Array) -> float:
        return self._records.lowest(frames, self._up)

    def _show(self) -> Array:
        shape, rebase, up = self._shape, self._rebase, self._up
        animated = self._sample[self._name, "bones"]
        if self._doll["state"] == HELD:
            self._mixer.turns = None
            return rebase.of(animated)
        frames = self._frames()
        body = shape.on(frames)
        if len(shape.roots):
            travel = frames[0, 3] - self._start[0]
            body[shape.roots, 3] += travel + up * (
                min(self._lowest(frames) - self._start[1], 0.0) - travel @ up
            )
        if self._ragdoll.is_limp:
            return body

        blend, placement = self._blend(self._sample), self._sample[self._name, "placement"]
        rebase.note_heights(
            self._lowest(frames), self._lowest(rigid(animated[shape.links])), placement[3] @ up
        )
        if self._doll["support"] == 0.0:
            rest = hips_of(self._ragdoll.rests @ placement[:3], shape)
            rebase.follow(frames[0], hips_of(animated, shape), rest, 1.0 - blend)
        if blend == 0.0:
            self._mixer.turns = None
            return body
        shown = self._mixer.mix(body, rebase.of(animated), blend)
        # Half way up from the ground, limbs would swing through it.
        sunk = rebase.ground - self._lowest(rigid(shown[shape.links]))
        shown[shape.carriers >= 0, 3] += up * max(sunk, 0.0) * min(10.0 * (1.0 - blend), 1.0)
        return shown


_STATE = ("_frame", "_shown", "_before", "_rebase", "_mixer", "_shape", "_start")
