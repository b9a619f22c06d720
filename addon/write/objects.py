"""Writing the motion of whole objects as keyframes, in a layer over the artist's animation.

World transforms are converted to each object's own channels. Its delta transforms and constraints
are keyed off, since their effect is in the motion already.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.geometry.transforms import compose, invert, split_scale
from ..blender import tags
from ..blender.animation import animated_paths, driven_channels, drivers_of
from ..blender.curves import Curves
from ..blender.placing import (
    DELTAS,
    TRANSFORM_PROPERTIES,
    WIDTHS,
    rotation_property,
    rotation_values,
)
from ..blender.transaction import Transaction
from ..blender.types import Object
from ..read.context import BakeContext
from ..read.mover import Mover
from .followers import PoseBake, add_follower
from .generated import collection_beside
from .key_tolerance import object_tolerances
from .posing import ChannelValues, Posing

_ROUNDING = 1e-6  # A smaller change, relative to a transform's largest entry, is no motion.
_SHEAR_TOLERANCE = 2e-5  # A smaller shear or change of scale, relative to the scale, is ignored.


class Motion(NamedTuple):
    """The motion of one object."""

    obj: Object
    worlds: Array  # (frames, 4, 3), in metres.
    channels: dict[str, Array]  # By the property's name, with a row for each frame.
    is_sheared: bool  # The channels cannot show the motion, so it needs a follower.


def has_moved(worlds: Array, animated: Array) -> Array:
    """For each object, whether it leaves its animation. Both are (frames, objects, 4, 3)."""
    sizes = abs(animated).max(axis=(0, 2, 3))
    return abs(worlds - animated).max(axis=(0, 2, 3)) > _ROUNDING * sizes


def motions_of(movers: Sequence[Mover], worlds: Array, spaces: Array) -> list[Motion]:
    """Convert world transforms to each object's channels.

    worlds, spaces: (frames, objects, 4, 3). The spaces are those that the channels are relative to.
    """
    objects, local = [mover.obj for mover in movers], compose(invert(spaces), worlds)
    own_scales = np.array([obj.scale[:] for obj in objects])
    axes, scales = split_scale(local, np.where(own_scales < 0.0, -1.0, 1.0)[:, :, None])
    sizes = abs(scales).max(axis=(0, 2))
    shears = abs(local[..., :3, :] - scales[..., None] * axes).max(axis=(0, 2, 3))
    is_sheared = shears > _SHEAR_TOLERANCE * sizes
    is_scaled = abs(scales - own_scales).max(axis=(0, 2)) > _SHEAR_TOLERANCE * sizes

    modes = np.array([obj.rotation_mode for obj in objects])
    rotations: dict[int, Array] = {}
    for mode in set(modes):
        members = np.flatnonzero(modes == mode)
        first = np.array([movers[each].first_rotation for each in members])
        values = rotation_values(mode, axes[:, members], first).swapaxes(0, 1)
        rotations.update(zip(members, values, strict=True))

    motions = []
    for index, obj in enumerate(objects):
        rotation = rotation_property(modes[index])
        channels = {"location": local[:, index, 3], rotation: rotations[index]}
        animated = animated_paths(obj)
        if is_scaled[index] or "scale" in animated:
            channels["scale"] = scales[:, index]
        for name, neutral in DELTAS.items():
            if name in animated or getattr(obj, name)[:] != neutral:
                channels[name] = np.tile(neutral, (len(local), 1))
        motions.append(Motion(obj, worlds[:, index], channels, bool(is_sheared[index])))
    return motions


def posing_of(motion: Motion) -> Posing:
    """The posing that shows a motion's first frame."""
    obj = motion.obj
    channels = [ChannelValues(name, None, rows[:1]) for name, rows in motion.channels.items()]
    drivers = [each for each in drivers_of(obj) if each.data_path in WIDTHS]
    return Posing(obj, channels, [*obj.constraints, *drivers])


def write_motion(
    motion: Motion,
    context: BakeContext,
    transaction: Transaction,
    is_followed: bool = False,
    is_exact: bool = False,
    release: int = 0,
) -> PoseBake:
    """Key a motion in the object's layer, and return that layer.

    is_followed: use a follower even if the object's own keys seem enough.
    is_exact: do not reduce its keys, since those of other objects are relative to them.
    release: the number of frames for which it follows its animation at the start. If there are any,
        the animation also plays before the range.
    """
    obj, frames = motion.obj, context.frames
    bake = PoseBake.to_write_on(obj, context, transaction)
    curves = Curves(bake.action)
    reduces = not is_exact and tags.has_settings(obj) and obj.physbake.reduce_keys
    tolerances = object_tolerances(obj, motion.channels, obj.physbake.max_error if reduces else 0.0)
    for name, rows in motion.channels.items():
        curves.add_vector(name, np.arange(frames.start, frames.stop), rows, tolerances[name])
    for constraint in obj.constraints:
        curves.add((constraint.path_from_id("enabled"), 0), frames[:1], [0.0])
    is_driven = any(path in TRANSFORM_PROPERTIES for path, _ in driven_channels(obj))
    if is_followed or motion.is_sheared or is_driven:
        home = collection_beside(obj, context.scene)
        poses = motion.worlds / context.metres
        follower = add_follower(obj, frames, curves.stretch, poses, home, transaction)
        curves.add((follower.path_from_id("influence"), 0), frames[:1], [1.0])
    bake.hold_ends(is_held_before=not release)
    bake.unmute()
    return bake
