"""Putting one frame of a result into the channels of objects and bones, for a moment.

This is how later stages and the preview see a result before it has any keyframes. Constraints would
be tidier, but even an idle one rounds a pose, which would change the motion.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ..blender import arrays
from ..blender.types import Object, Struct


class ChannelValues(NamedTuple):
    """Values for one transform property, of an object or of some of its bones."""

    name: str  # The property's name.
    bones: Array | None  # Rows among the pose bones, or None for the object itself.
    values: Array  # A row for each bone, or one for the object.


class Posing(NamedTuple):
    """All that has to be set to pose one object."""

    obj: Object
    channels: Sequence[ChannelValues]
    overruling: Sequence[Struct]  # The constraints and drivers to mute, which would overrule it.


def current(obj: Object, channel: ChannelValues) -> ChannelValues:
    """The values that the same property has now, on the same bones."""
    name, rows, values = channel
    if rows is None:
        return ChannelValues(name, rows, np.array([getattr(obj, name)[:]], np.float32))
    return ChannelValues(name, rows, arrays.read(obj.pose.bones, name, values.shape[1])[rows])


def put(obj: Object, channel: ChannelValues) -> None:
    name, rows, values = channel
    if rows is None:
        setattr(obj, name, values[0].tolist())
        return
    whole = arrays.read(obj.pose.bones, name, values.shape[1])
    whole[rows] = values
    obj.pose.bones.foreach_set(name, whole.ravel())
    obj.update_tag(refresh={"DATA"})


@contextmanager
def posed(posings: Iterable[Posing]) -> Iterator[None]:
    """Apply the posings for the length of the block."""
    with ExitStack() as undo:
        for obj, channels, overruling in posings:
            for channel in channels:
                undo.callback(put, obj, current(obj, channel))
                put(obj, channel)
            for struct in overruling:
                undo.callback(setattr, struct, "mute", struct.mute)
                struct.mute = True
        yield
