"""Writing bone tracks as keyframes, in a layer over the artist's animation.

A track has world transforms, whereas Blender keys each bone's location, rotation and scale relative
to its parent, before constraints. So those channels are solved for, and only the ones that the
simulation changed are keyed. A moved bone's constraints are keyed off, since their effect is in the
track already. A bone that keys cannot pose gets a follower (followers.py).
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import BakeError
from ...core.geometry.armature import Channels, solve_channels
from ...core.geometry.transforms import compose, invert
from ...core.model.tracks import BoneTrack
from ..blender import arrays
from ..blender.animation import animated_paths, driven_channels, drivers_of
from ..blender.curves import Curves
from ..blender.evaluator import Evaluator
from ..blender.placing import WIDTHS, rotation_property, rotation_values
from ..blender.transaction import Transaction
from ..blender.types import Struct
from ..read.bones import AnimatedPose, Poses
from ..read.chains import ik_chains
from ..read.context import BakeContext
from .base import Writer
from .channels import joints_of
from .followers import PoseBake, add_follower
from .generated import collection_beside
from .key_tolerance import bone_tolerances, max_key_error
from .posing import ChannelValues, Posing

# Ten keyframes of 72 bytes, Blender's evaluated copy of them, and the writer's own arrays.
BYTES_PER_BONE_FRAME = 2 * 10 * 72 + 1200
# A smaller change is only rounding. In radians, or as a fraction of a bone's length or scale.
_ROUNDING = 2e-5
# How far channels may miss a pose, relative to its size, and still count as showing it.
_SHEAR_TOLERANCE = 1e-4


class _NeededChannels(NamedTuple):
    """For each bone, whether the bake has to key each of its channels."""

    location: Array
    rotation: Array
    scale: Array
    unconstrained: Array  # Its constraints are switched off.


class BoneWriter(Writer):
    def __init__(self, reader: Poses, context: BakeContext) -> None:
        self._reader, self._context = reader, context
        self._rig, self._bones = reader.obj, reader.bones
        self._joints = joints_of(self._bones, reader.parents)
        modes = np.array([bone.rotation_mode for bone in self._bones])
        self._by_mode = {mode: np.flatnonzero(modes == mode) for mode in sorted(set(modes))}
        self._paths = [bone.path_from_id() for bone in self._bones]
        self._transforms: list[Array] = []
        self._fade = context.fade_frames if reader.fades else 0
        self._margins: list[AnimatedPose] = []  # The animation during the fade in and the fade out.

    def peak_bytes(self) -> int:
        return len(self._bones) * len(self._context.frames) * BYTES_PER_BONE_FRAME

    def add(self, track: BoneTrack) -> None:
        self._transforms.append(track.transforms)

    def posings(self, frame: int, track: BoneTrack) -> list[Posing]:
        animated = _stacked(self._reader.history[: frame + 1][-1:])
        solved = self._solve(_in_rig_space(track.transforms[None], animated), animated)
        bones, rows = self._rig.pose.bones, self._reader.rows
        channels = [
            ChannelValues("location", rows, solved.locations[0]),
            ChannelValues("scale", rows, solved.scales[0]),
        ]
        for mode, members in self._by_mode.items():
            name = rotation_property(mode)
            near = arrays.read(bones, name, WIDTHS[name])[rows[members]]
            (values,) = rotation_values(mode, solved.rotations[:, members], near)
            channels.append(ChannelValues(name, rows[members], values))
        return [Posing(self._rig, channels, self._overruling)]

    @cached_property
    def _overruling(self) -> list[Struct]:
        """The constraints and drivers that would overrule the values of the channels."""
        channels = {f"{path}.{name}" for path in self._paths for name in WIDTHS}
        drivers = [curve for curve in drivers_of(self._rig) if curve.data_path in channels]
        return [*drivers, *(constraint for bone in self._bones for constraint in bone.constraints)]

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        """Read the animation just outside the range, if the fade has to be keyed.

        A strip's blending fades into the bones' own channels, which lack the effect of the
        constraints that the bake switches off. So with constraints the fade is keyed, toward the
        evaluated poses.
        """
        if not (self._fade and any(bone.constraints for bone in self._rig.pose.bones)):
            return
        frames, poses = self._context.frames, Poses(self._rig, self._context, self._bones)
        # Outside the range, the rig may have a scale of zero.
        with suppress(BakeError):
            for index in (*range(-self._fade, 0), *range(len(frames), len(frames) + self._fade)):
                yield index
                poses.read_pose(evaluator, frames.start + index)
            self._margins = poses.history

    def write(self, transaction: Transaction) -> Iterator[float]:
        animated = _stacked(self._reader.history)
        known = np.minimum(np.arange(len(self._transforms)), len(animated.poses) - 1)
        throughout = AnimatedPose(*(each[known] for each in animated))
        goals = _in_rig_space(np.array(self._transforms), throughout)
        plain, baked = self._solve(animated.poses, animated), self._solve(goals, throughout)
        needs = self._needs(plain, baked)
        followed = self._needs_follower(needs, plain, animated)
        # Followers give exact poses, which changes their children's channels.
        if followed.any():
            self._joints["exact"] = followed
            plain, baked = self._solve(animated.poses, animated), self._solve(goals, throughout)
            needs = self._needs(plain, baked)
        if not np.any(needs):
            return

        self._warn_of_torn_joints(plain, animated, needs)
        frames, scene = self._context.frames, self._context.scene
        bake = PoseBake.to_write_on(self._rig, self._context, transaction)
        curves, keyed = Curves(bake.action), self._channels(needs, baked)
        if self._fade:
            bake.fade(self._fade, is_keyed=bool(self._margins))
        else:
            bake.hold_ends(is_held_before=not self._reader.release)
        if self._margins:
            keyed, goals = self._with_margins(needs, keyed, goals)
            frames = range(frames.start - self._fade, frames.stop + self._fade)
        numbers = np.array(frames)
        max_error = max_key_error(self._context.output_of(self._rig))
        tolerances = bone_tolerances(self._rig, keyed, max_error, scene)
        for index, (bone, path) in enumerate(zip(self._bones, self._paths, strict=True)):
            for name, rows in keyed[bone.name].items():
                tolerance = tolerances[bone.name][name] or None
                curves.add_vector(f"{path}.{name}", numbers, rows, tolerance)
            for constraint in bone.constraints if needs.unconstrained[index] else ():
                # `enabled` is keyed, since a driver on `influence` would win over keys.
                curves.add((constraint.path_from_id("enabled"), 0), frames[:1], [0.0])
            if followed[index]:
                home, own = collection_beside(self._rig, scene), goals[:, index]
                follower = add_follower(bone, frames, curves.stretch, own, home, transaction)
                curves.add((follower.path_from_id("influence"), 0), frames[:1], [1.0])
            yield index / len(self._bones)
        bake.unmute()

    def _with_margins(
        self, needs: _NeededChannels, keyed: dict[str, dict[str, Array]], goals: Array
    ) -> tuple[dict[str, dict[str, Array]], Array]:
        """The channels and the goals, each extended by the frames of the fade at both ends."""
        before, after = self._margins[: self._fade], self._margins[self._fade :]
        animated = _stacked([*before, *self._reader.history, *after])
        plain = self._channels(needs, self._solve(animated.poses, animated))
        faded = {
            bone: {name: _faded_into(plain[bone][name], rows) for name, rows in own.items()}
            for bone, own in keyed.items()
        }
        return faded, _faded_into(animated.poses, goals)

    def _solve(self, goals: Array, animated: AnimatedPose) -> Channels:
        return solve_channels(self._joints, goals, animated.parent_poses, animated.scales)

    def _channels(self, needs: _NeededChannels, baked: Channels) -> dict[str, dict[str, Array]]:
        """The values to key, by the bone's name and the property's, with a row for each frame."""
        rotations, keyed = self._rotation_curves(baked), {}
        for index, bone in enumerate(self._bones):
            names = ("location", rotation_property(bone.rotation_mode), "scale")
            rows = (baked.locations[:, index], rotations[index], baked.scales[:, index])
            keyed[bone.name] = {names[at]: rows[at] for at in range(3) if needs[at][index]}
        return keyed

    def _rotation_curves(self, baked: Channels) -> dict[int, Array]:
        curves: dict[int, Array] = {}
        for mode, members in self._by_mode.items():
            # Start from the artist's values, so that blending never goes the long way round.
            first = self._reader.first_rotations[rotation_property(mode)][members]
            values = rotation_values(mode, baked.rotations[:, members], first)
            curves |= dict(zip(members, values.swapaxes(0, 1), strict=True))
        return curves

    def _needs(self, plain: Channels, baked: Channels) -> _NeededChannels:
        """Choose the channels that the simulation changed, and all those of constrained bones.

        plain, baked: the channels that show the animation, and those that show the simulation.
        """
        lengths = np.array([bone.bone.length for bone in self._bones])
        # Poses are single precision, so rounding grows with the distance from the origin.
        rounding = 1e-6 * abs(plain.poses[:, :, 3]).max()
        distances = _max_difference(plain.locations, baked.locations)
        location = distances > _ROUNDING * lengths + rounding
        rotation = _max_difference(plain.rotations, baked.rotations) > _ROUNDING
        scale = _max_difference(plain.scales, baked.scales) > _ROUNDING * _max_difference(
            plain.scales, 0.0
        )
        is_cut_short = len(plain.poses) < len(baked.poses)
        # The animation was not read to the end, so any animated channel may differ.
        if is_cut_short:
            paths = animated_paths(self._rig)
            for index, (bone, path) in enumerate(zip(self._bones, self._paths, strict=True)):
                location[index] |= f"{path}.location" in paths
                rotation[index] |= f"{path}.{rotation_property(bone.rotation_mode)}" in paths
                scale[index] |= f"{path}.scale" in paths

        chain = np.cumsum(self._reader.parents < 0)
        moved = np.isin(chain, chain[location | rotation | scale]) | is_cut_short
        in_ik = set().union(*ik_chains(self._rig))
        whole = moved & [b in in_ik or bool(b.constraints) for b in self._bones]
        return _NeededChannels(location | whole, rotation | whole, scale | whole, whole)

    def _warn_of_torn_joints(
        self, plain: Channels, animated: AnimatedPose, needs: _NeededChannels
    ) -> None:
        """Warn if Spline IK pulls a connected bone off its parent, which no key can reproduce."""
        heads = animated.poses[:, :, 3]
        torn = _max_difference(plain.poses[:, :, 3], heads) > _SHEAR_TOLERANCE * abs(heads).max()
        for index in np.flatnonzero(torn & needs.unconstrained & self._joints["connected"])[:1]:
            cause = f'the bake keeps the bone "{self._bones[index].name}" on its parent\'s tail'
            self._context.warn(self._rig, f"{cause}, which its IK does not. Untick its Connected")

    def _needs_follower(
        self, needs: _NeededChannels, plain: Channels, animated: AnimatedPose
    ) -> Array:
        """For each bone, whether its pose is sheared or a driver would overrule its keys."""
        driven = {path for path, _ in driven_channels(self._rig)}
        size = _max_difference(animated.poses[:, :, :3], 0.0)
        shear = _max_difference(plain.poses[:, :, :3], animated.poses[:, :, :3])
        followed = (shear > _SHEAR_TOLERANCE * size) & needs.unconstrained
        for index, (bone, path) in enumerate(zip(self._bones, self._paths, strict=True)):
            names = ("location", rotation_property(bone.rotation_mode), "scale")
            keyed = {f"{path}.{names[at]}" for at in range(3) if needs[at][index]}
            for constraint in bone.constraints if needs.unconstrained[index] else ():
                keyed |= {constraint.path_from_id("enabled"), constraint.path_from_id("mute")}
            followed[index] |= bool(keyed & driven)
        return followed


def _faded_into(plain: Array, baked: Array) -> Array:
    """Extend `baked` to the frames of `plain`, which has a margin at each end, fading into it."""
    margin = (len(plain) - len(baked)) // 2
    widths = [(margin, margin), *[(0, 0)] * (baked.ndim - 1)]
    return plain + np.pad(baked - plain[margin:-margin], widths, "linear_ramp")


def _stacked(history: Sequence[AnimatedPose]) -> AnimatedPose:
    return AnimatedPose(*map(np.array, zip(*history, strict=True)))


def _in_rig_space(transforms: Array, animated: AnimatedPose) -> Array:
    return compose(invert(animated.placement)[:, None], transforms)


def _max_difference(a: Array, b: Array | float) -> Array:
    """The largest difference for each bone, over arrays of (frames, bones, ...).

    If `a` has fewer frames than `b`, its last frame stands for the rest.
    """
    b = np.broadcast_to(b, a.shape) if isinstance(b, float) else b
    gaps = abs(a - b[: len(a)]).max(axis=0)
    if len(rest := b[len(a) :]):
        gaps = np.max([gaps, rest.max(axis=0) - a[-1], a[-1] - rest.min(axis=0)], axis=0)
    return gaps.reshape(len(gaps), -1).max(axis=1)
