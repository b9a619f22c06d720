"""The solver of one ragdoll. It releases and directs it, and `RagdollSystem` takes the steps."""

from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import Array, Transforms
from ...errors import BakeError
from ...geometry.transforms import transform_vectors
from ...model.ragdoll import Ragdoll
from ...model.scene import object_name
from ...model.source import Sample, Span
from ...model.tracks import BoneTrack
from ...numerics.cubic import value_at
from ..base import StepContext
from .build import build, tune
from .constants import MAX_SPEED, MIN_SUPPORT, RIDER_RATE, VELOCITY_PROBE
from .external import ExternalForces
from .mapping import interpolate, rigid_frames, rotations_between
from .output import RagdollOutput
from .records import KINEMATIC
from .system import RagdollSystem


class RagdollSolver:
    """A ragdoll is kinematic before its release, and while only its animation is shown."""

    def __init__(self, model: Ragdoll, context: StepContext) -> None:
        self._first, self._name, self._gravity = model, model.name, context.gravity.strongest
        self._model = model  # With the settings that its links have.
        self._mapping, self._own = context.shared(RagdollSystem).slice_of(model)
        self._links, self._ragdoll = self._own.links, self._own.ragdoll[0]
        self._forces = ExternalForces(model, self._mapping.link_of, self._own, context)
        self._frame, self._context, context.rigs[model.name] = 0, context, self

    def _started(self, span: Span) -> Span:
        """With a start state, it holds that pose up to its release, and sets off from rest."""
        if (start := self._model.start) is None or span.frame > self._model.release:
            return span
        return span.converted(lambda each: {**each, (self._name, "bones"): start})

    def launch(self, span: Span) -> None:
        span = self._started(span)
        self._sample = span.start
        self._shown: Array | None = None  # This frame's result, once it has been made.
        self._before: Array | None = None  # The animated bones, a frame ago.
        if self._frame < 0 and self._ragdoll["state"] != KINEMATIC:  # It fell in the pre-roll.
            self._inherit_velocity(span)
        else:
            self._output = RagdollOutput(self._model, self._gravity, span.duration)
            self._reset(span.start)

    def tune(self, sample: Sample) -> None:
        model = self._first.at(sample)
        if model.built_from() != self._model.built_from():
            tune(model, self._mapping, sample[self._name, "placement"], self._own)
        self._model = model

    def step(self, span: Span) -> None:
        frame, span = span.frame, self._started(span)
        self._frame = frame
        self.track()  # The output must see each frame, whether or not anyone asks for it.
        is_blended_out = self._output.blend(span.start) == 1.0 == self._output.blend(span.end)
        is_kinematic = self._model.release > max(frame, 0) or is_blended_out
        if is_kinematic:
            self._ragdoll["state"] = KINEMATIC
        else:
            if self._ragdoll["state"] == KINEMATIC:
                if frame > 0:
                    self._reset(span.start)
                self._inherit_velocity(span)
            self._forces.apply(span, frame)
            if not self._model.is_limp:
                self._update_muscles(span)
        if is_kinematic or self._links["strength"].any():
            # A mirror shows only in the z axis, which the steps do not read.
            curves = self._mapping.links_in(span.curve((self._name, "bones")))
            self._own.animation[:] = self._output.rebased(curves).reshape(4, -1, 3)
        self._before, self._sample = span.start[self._name, "bones"], span.end
        self._shown = None

    def track(self) -> BoneTrack:
        if self._shown is None:
            ragdoll = self._ragdoll
            self._shown = self._output.bones(self._mapping, self._own, self._sample)
            is_slow = ragdoll["speed"] * ragdoll["time_scale"] < MAX_SPEED * ragdoll["size"]
            if not (np.isfinite(self._shown).all() and (is_slow or ragdoll["state"] == KINEMATIC)):
                remedy = "Check its speed at the release, its hits and its pins"
                raise BakeError(object_name(self._name), "its ragdoll flew apart", remedy)
        return BoneTrack(self._shown)

    def bones(self, fraction: float) -> Transforms:
        """As in its track, but without the blend to its animation, and without root motion."""
        if self._ragdoll["state"] == KINEMATIC:
            return value_at(self._context.span.curve((self._name, "bones")), fraction)
        return self._mapping.bones_on(self._links)

    def shapes_of_bones(self) -> Array:
        """A link without a capsule counts as the nearest ancestor with one, or else the first."""
        has_shape = self._links["stop"] > self._links["first"]
        links, parents = self._mapping.link_of.copy(), self._mapping.link_parents
        while (is_bare := ~has_shape[links] & (links > 0)).any():
            links[is_bare] = parents[links[is_bare]]
        return np.maximum(np.cumsum(has_shape)[links] - 1, 0)

    def snapshot(self) -> Any:
        self.track()
        pose, output = self._mapping.pose, deepcopy(self._output)
        settings = self._model.settings, [part.settings for part in self._model.parts]
        return self._frame, self._sample, self._shown, self._before, pose, output, settings

    def restore(self, state: Any) -> None:
        self._frame, self._sample, self._shown, self._before, pose, output, settings = state
        self._model = self._first.with_settings(*settings)
        self._mapping.set_pose(pose)
        self._output = deepcopy(output)

    def _reset(self, sample: Sample) -> None:
        """Build the links anew in the animated pose. They are kinematic until they get momentum."""
        links, mapping = self._links, self._mapping
        bones = self._output.rebased(sample[self._name, "bones"])
        mapping.set_pose(mapping.to_local(bones))
        build(self._model, mapping, sample[self._name, "placement"], self._own)
        frames = rigid_frames(mapping.links_in(bones))
        links["orientation"], links["pivot"] = frames[:, :3], frames[:, 3]
        links["centre"] = frames[:, 3] + transform_vectors(frames, links["local_centre"])
        links["may_be_inside"] = links["is_clear"] = True
        self._ragdoll["state"] = KINEMATIC
        self._output.begin_fall(self._own)

    def _inherit_velocity(self, span: Span) -> None:
        """Add the velocity with which the animation arrives, since it may stop short afterwards."""
        channel, links = (self._name, "bones"), self._links
        if self._before is None:
            first, second = span.curve(channel)[:2]
            start, end = first, first + 3.0 * VELOCITY_PROBE * (second - first)
            dt = VELOCITY_PROBE * span.duration
        else:
            start, end, dt = self._before, span.start[channel], span.duration
        poses = self._mapping.links_in(np.array([start, end]))
        start, end = rigid_frames(self._output.rebased(poses))
        slope = (end - start) / dt
        velocities = slope[:, 3] + transform_vectors(slope, links["local_centre"])
        self._own.add_momentum(links["mass"][:, None] * velocities)
        moments = links["moments"] @ links["orientation"]
        links["angular_momentum"] += np.cross(moments, slope[:, :3]).sum(axis=1)

    def _update_muscles(self, span: Span) -> None:
        """Read the strengths, and move the riders, which have no dynamics, toward the animation."""
        links, mapping = self._links, self._mapping
        strengths = np.clip(span.end[self._name, "strength"], 0.0, 1.0)
        if strengths.any() or links["strength"].any():
            self._own.wake()
        links["strength"] = strengths[mapping.links]
        support = strengths[mapping.hips] * np.clip(span.end[self._name, "balance"][0], 0.0, 1.0)
        self._ragdoll["support"] = support if support > MIN_SUPPORT else 0.0
        if strengths.any():
            weights = 1.0 - (1.0 - strengths) ** (RIDER_RATE * span.duration)
            weights[mapping.roots] = 0.0
            start, end = mapping.pose, mapping.to_local(span.end[self._name, "bones"])
            mapping.set_pose(interpolate(start, end, weights, rotations_between(start, end)))
            links["anchor"][1:] = mapping.anchors
