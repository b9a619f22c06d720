"""The jiggle-bone solver."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ...collision.capsule import MAX_MESH_CONTACTS, MESH_CONTACT
from ...geometry.aabbs import merged
from ...geometry.transforms import transform_points, transform_vectors
from ...model.jiggle import Rig
from ...model.source import Sample, Span
from ...model.tracks import BoneTrack
from ...settings.jiggle import BoneSettings
from ..base import StepContext
from . import constants as const
from .bone import BONE, SETTINGS
from .constraints import CONSTRAINT
from .contacts import CONTACT
from .integrate import advance, place
from .islands import find_islands
from .lattice import Pose, build_lattice
from .lead_in import lead_in
from .segments import KINEMATIC
from .state import JiggleState

_NO_ENDS, _NO_RADII = np.empty((4, 0, 3)), np.empty((0, 2))


class JiggleSolver:
    """Simulates all the chains of one rig. Nothing else feels them.

    Its kernels take each bone to lie along y, and the bones to be sorted into islands. So
    transforms are turned to the limbs' axes and reordered for them.
    """

    def __init__(self, rig: Rig, context: StepContext) -> None:
        self._rig, self._name, self._met = rig, rig.name, frozenset().union(*rig.colliders)
        self._context = context
        self._gravity = context.gravity.now
        self._is_built = False

    def launch(self, span: Span) -> None:
        if not self._is_built:
            self._is_built, start = True, self._pose_in(span.start)
            rig = self._rig
            rest = start if rig.rests is None else Pose(rig.rests, rig.capsules)
            self._build(rest, start)
            if len(rig.capsules) and rig.flags("linked").any():
                self._lead_in(rest, start)
        self._load(span)
        self._take_velocities(span)
        self._instant, self._sample = 0.0, span.start

    def tune(self, sample: Sample) -> None:
        settings = [self._rig.bones[row].at(sample) for row in self._order]
        _copy_settings(self._state.bones, settings)
        self._inertias = np.array([each.inertia for each in settings])

    def step(self, span: Span) -> None:
        context, bones = self._context, self._state.bones
        self._load(span)
        if (motion := span.cuts.get(self._name)) is not None:
            for name in ("position", "last_head"):
                bones[name] = transform_points(motion, bones[name])
            for name in ("position_change", "velocity", "velocity_change"):
                bones[name] = transform_vectors(motion, bones[name])
        if context.colliders.tracked:
            context.colliders.load_near(self._swept_aabbs(span), self._met)
        if context.fields:
            self._update_fields(span.duration)
        else:
            bones["field_push"] = 0.0
        if (self._inertias < 1.0).any():
            bones["field_push"] += (1.0 - self._inertias[:, None]) * self._tail_accelerations(span)
        self._advance(self._state, span.duration)
        self._instant, self._sample = 1.0, span.end

    def _build(self, rest: Pose, start: Pose) -> None:
        rig, colliders = self._rig, self._context.colliders
        order, places, starts, lattice = find_islands(rig.parents, build_lattice(rig, rest, start))
        self._order, self._inverse_order = order, np.argsort(order)
        self._inertias = np.array([each.inertia for each in rig.bones])[order]
        self._limbs = np.flatnonzero(lattice.segments["bones"][:, 0] == KINEMATIC)
        is_met = np.array(
            [[name in met for name in colliders.names] for met in rig.colliders], bool
        )
        self._state: JiggleState = JiggleState(
            _records_of(rig, places)[order],
            lattice.segments,
            lattice.pairs,
            starts,
            is_met[order],
            colliders.liquid_densities(),
            np.zeros((len(order), const.MAX_CONTACTS), CONTACT),
            np.zeros(const.CONSTRAINTS_PER_SEGMENT * np.diff(starts[:, 1]).max(), CONSTRAINT),
            np.zeros_like(is_met),
            np.zeros(MAX_MESH_CONTACTS, MESH_CONTACT),
        )

    def _lead_in(self, rest: Pose, start: Pose) -> None:
        """Bend the linked chains as the body's way from its rest pose would, without colliders."""
        state, is_linked = self._state, self._rig.flags("linked")
        untouched = state.bones.copy()
        state.bones["field_drag"] = const.LEAD_IN_DRAG
        alone = state._replace(collider_filter=np.zeros_like(state.collider_filter))
        for step, (bones, capsules) in enumerate(lead_in(rest, start, int(is_linked.argmax()))):
            self._set_curves(bones, capsules[..., :3], capsules[-1, ..., 3])
            if step == 0:
                self._start_at(0.0, bones[0])
            self._advance(alone, const.LEAD_IN_DT)
        is_led = np.isin(self._rig.chains, self._rig.chains[is_linked])[self._order]
        for name in "joint", "last_joint":
            untouched[name][is_led] = state.bones[name][is_led]
        state.bones[:], state.pairs["force"] = untouched, 0.0

    def _take_velocities(self, span: Span) -> None:
        """The tails take the animation's velocity, from their places a moment apart."""
        bones, animated = self._state.bones, span.start[self._name, "bones"]
        self._start_at(const.VELOCITY_PROBE, animated)
        soon = bones["tail"].copy()
        self._start_at(0.0, animated)
        bones["velocity"] += (soon - bones["tail"]) / (const.VELOCITY_PROBE * span.duration)

    def _start_at(self, instant: float, animated: Array) -> None:
        """Put the bones where their joints have them at an instant, without a history."""
        bones = self._state.bones
        self._place(instant, np.ones(len(bones)), animated)
        bones["position"], bones["last_head"] = bones["tail"], bones["head"]
        bones["last_dt"] = 0.0

    def _advance(self, state: JiggleState, duration: float) -> None:
        frame = (self._curves, self._limb_curves, duration, self._context.effort)
        advance(state, *frame, self._gravity, self._context.colliders.surfaces)

    def _tail_accelerations(self, span: Span) -> Array:
        """Those of the animation, as a mean over the frame."""
        curves = self._curves.reshape(4, -1, 4, 3)
        tails = curves[:, :, 3] + curves[:, :, 1] * self._state.bones["rest_length"][:, None]
        return 3.0 * (tails[3] - tails[2] - tails[1] + tails[0]) / span.duration**2

    def _update_fields(self, dt: float) -> None:
        """Sample the force fields once a frame, where each tail will be half way through it."""
        bones = self._state.bones
        points = bones["position"] + 0.5 * dt * bones["velocity"]
        bones["field_push"], bones["field_drag"] = self._context.fields.pushes_and_drags(
            points, bones["velocity"], 0.5, dt, bones["wind"], bones["gusts"]
        )

    def track(self) -> BoneTrack:
        blend, animated = self._sample[self._name, "blend"], self._sample[self._name, "bones"]
        return BoneTrack(self._place(self._instant, blend, animated))

    def snapshot(self) -> tuple[Array, Array]:
        return self._state.bones.copy(), self._state.pairs["force"].copy()

    def restore(self, state: tuple[Array, Array]) -> None:
        self._state.bones[:], self._state.pairs["force"] = state

    def _swept_aabbs(self, span: Span) -> Array:
        """For each chain, all that it could reach in this frame."""
        aabbs = merged(*(self._rig.aabbs(None, each) for each in (span.start, span.end)))
        roots = self._inverse_order[self._rig.parents < 0]
        legs = np.diff(self._curves[:, 4 * roots + 3], axis=0)
        travels = np.linalg.norm(legs, axis=2).sum(axis=0)
        return aabbs + travels[:, None, None] * [[-1.0], [1.0]]

    def _pose_in(self, sample: Sample) -> Pose:
        capsules = self._rig.capsules.copy()
        if len(capsules):
            capsules[..., :3] = sample[self._name, "capsules"].reshape(-1, 2, 3)
            capsules[..., 3] = sample[self._name, "radii"]
        return Pose(sample[self._name, "bones"], capsules)

    def _load(self, span: Span) -> None:
        ends, radii = _NO_ENDS, _NO_RADII
        if len(self._limbs):
            ends, radii = span.curve((self._name, "capsules")), span.end[self._name, "radii"]
        self._set_curves(span.curve((self._name, "bones")), ends, radii)

    def _set_curves(self, bones: Array, ends: Array, radii: Array) -> None:
        """Take a frame's Bezier controls of the bones and the capsules, and the capsules' radii."""
        turned = _with_axes(bones, self._rig.limb_axes).take(self._order, axis=1)
        self._curves = turned.reshape(4, -1, 3)
        self._limb_curves = np.ascontiguousarray(ends).reshape(4, 2 * len(radii), 3)
        segments = self._state.segments
        segments["radii"][self._limbs] = radii[segments["limb"][self._limbs]]

    def _place(self, instant: float, blend: Array, animated: Array) -> Array:
        """(bones, 4, 3): the posed transforms at a fraction of the loaded frame."""
        state, order, axes = self._state, self._order, self._rig.limb_axes
        transforms = _with_axes(animated, axes)[order]
        place(state, self._curves, self._limb_curves, instant, blend[order], transforms)
        return _with_axes(transforms[self._inverse_order], axes.swapaxes(-1, -2))


def _records_of(rig: Rig, places: Array) -> Array:
    """The bones' records, in the rig's order. places: each bone's index within its island."""
    count, is_root, chains = len(rig.parents), rig.parents < 0, rig.chains
    bones = np.zeros(count, BONE)
    _copy_settings(bones, rig.bones)
    bones["parent"] = np.where(is_root, -1, places[rig.parents])
    bones["root"] = places[is_root][chains]
    bones["stop"] = places[is_root][chains] + np.bincount(chains)[chains]
    bones["rest_length"] = rig.lengths
    # Half of each bone's mass sits at its tail, and half at its head, on its parent's tail.
    halves = rig.lengths / rig.lengths.max()
    bones["mass"] = halves + np.bincount(rig.parents[~is_root], halves[~is_root], count)
    bones["chain_mass"] = np.bincount(chains, bones["mass"])[chains]
    return bones


def _copy_settings(bones: Array, settings: Sequence[BoneSettings]) -> None:
    for name in (*SETTINGS, "enabled"):
        bones[name] = [getattr(each, name) for each in settings]
    bones["gather"] = [max(each.gather, each.stretch) for each in settings]


def _with_axes(transforms: Array, axes: Array) -> Array:
    """A copy of (..., bones, 4, 3) transforms, with other axes that are given in their own."""
    turned = transforms.copy()
    turned[..., :3, :] = axes @ transforms[..., :3, :]
    return turned
