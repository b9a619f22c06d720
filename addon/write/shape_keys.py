"""One relative shape key a frame, on top of the artist's own."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager

import numpy as np

from ...core.arrays import Points32
from ...core.errors import BakeError
from .. import arrays, tags
from ..bpy_types import Object, Struct
from ..transaction import Transaction
from .bake import Bake
from .curves import Curves, new_action
from .layer import BAKE, Layer, layers_of

# Blender looks each key up by name on every frame, so playback slows with the square of this.
MAX_FRAMES = 10_000
# The keys, Blender's evaluated copy of them, and some room.
_BYTES_A_VERTEX_AND_FRAME = 12 * 2.5


def check_frame_count(obj: Object, frames: range) -> None:
    if len(frames) > MAX_FRAMES:
        cause = f"{len(frames)} frames are too many for a shape key each"
        raise BakeError(obj.name, cause, f"Bake at most {MAX_FRAMES} frames")


def shape_key_bytes(vertex_count: int, frames: range) -> int:
    return int(vertex_count * len(frames) * _BYTES_A_VERTEX_AND_FRAME)


class ShapeBake(Bake):
    """A key is ours if our action animates it: that stays true when it is renamed."""

    def __init__(self, obj: Object, layer: Layer) -> None:
        self._obj = obj
        self._layer = layer

    @property
    def muted(self) -> bool:
        return self._layer.muted

    def keys(self) -> list[Struct]:
        paths = {path for path, _ in self._layer.channels}
        blocks = self._layer.owner.key_blocks
        return [block for block in blocks if block.path_from_id("value") in paths]

    def mute(self) -> None:
        self._layer.mute()
        for block in self.keys():
            if block.value:
                block.value = 0.0

    def unmute(self) -> None:
        self._layer.unmute()

    def remove(self) -> None:
        keys, made_basis = self.keys(), self._layer.details["made_basis"]
        self._layer.remove()
        _remove_keys(self._obj, keys, made_basis)


def has_only_baked_keys(obj: Object) -> bool:
    key = obj.data.shape_keys
    baked = sum(len(ShapeBake(obj, layer).keys()) for layer in layers_of(key, Layer))
    return baked > 0 and len(key.key_blocks) == baked + 1


def write_shape_keys(
    obj: Object,
    name: str,
    frames: range,
    offsets: list[Points32],
    hold: bool,
    transaction: Transaction,
) -> Generator[float, None, None]:
    """Empties `offsets` as it goes, so that no frame is held twice.

    name: for the action. hold: whether the first and last frames stay on show outside the range.
    """
    key = obj.data.shape_keys
    made_basis = key is None or any(each.details["made_basis"] for each in layers_of(key, Layer))
    added: dict[range, Struct] = {}
    try:
        if key is None:
            obj.shape_key_add(name="Basis", from_mix=False)
            key = obj.data.shape_keys
        basis = arrays.read(key.reference_key.points, "co", 3)
        offsets.reverse()
        while offsets:
            first, offset = frames[-len(offsets)], offsets.pop()
            while offsets and _is_same(offsets[-1], offset):  # What lies still shares one key.
                offsets.pop()
            if offset.any():
                label = f"physbake {first:04}"
                block = added[range(first, frames.stop - len(offsets))] = obj.shape_key_add(
                    name=label, from_mix=False
                )
                block.value = 0.0
                block.points.foreach_set("co", np.add(basis, offset, out=offset).ravel())
                transaction.name(block, label)
            yield 1.0 - len(offsets) / len(frames)

        action = new_action(key, name, BAKE)
        curves = Curves(action)
        for run, block in added.items():
            before, after = (float(hold and run[end] == frames[end]) for end in (0, -1))
            keys = {run[0] - 1: before, run[0]: 1.0, run[-1]: 1.0, run.stop: after}
            curves.add((block.path_from_id("value"), 0), list(keys), list(keys.values()))
        tags.details_of(action)["made_basis"] = made_basis
        layer = Layer.park(key, action, frames, frames, replaces=False)
    except BaseException:
        _remove_keys(obj, list(added.values()), made_basis)
        raise
    transaction.on_failure(ShapeBake(obj, layer).remove)
    transaction.name(action, name)
    layer.unmute()


def _is_same(a: Points32, b: Points32) -> bool:
    middle = len(a) // 2  # One look spares most frames the whole comparison.
    return a is b or (a[middle, 2] == b[middle, 2] and np.array_equal(a, b))


def _remove_keys(obj: Object, keys: list[Struct], made_basis: bool) -> None:
    key = obj.data.shape_keys
    if key and made_basis and len(key.key_blocks) == len(keys) + 1:
        obj.shape_key_clear()
        return
    with _keeping_active_key(obj, keys):
        for block in keys:
            obj.shape_key_remove(block)


@contextmanager
def _keeping_active_key(obj: Object, doomed: list[Struct]) -> Iterator[None]:
    active = obj.active_shape_key
    name = active.name if active and active not in doomed else None
    yield
    if obj.data.shape_keys:
        obj.active_shape_key_index = obj.data.shape_keys.key_blocks.find(name) if name else 0
