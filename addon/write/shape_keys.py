"""Relative shape keys, on top of the artist's own."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ...core.arrays import Points32
from ...core.errors import BakeError
from ..blender import arrays, tags
from ..blender.curves import Curves, new_action
from ..blender.transaction import Transaction
from ..blender.types import Action, Object, Struct
from . import key_seals
from .bake import Bake
from .layer import BAKE, Layer, layers_of

# Blender looks each key up by name on every frame, so playback slows with the square of this.
MAX_FRAMES = 10_000
# The keys, Blender's evaluated copy of them, and some room.
_BYTES_PER_VERTEX_FRAME = 12 * 2.5
_NOISE = 2e-6


def check_frame_count(obj: Object, frames: range) -> None:
    if len(frames) > MAX_FRAMES:
        cause = f"{len(frames)} frames are too many for a shape key each"
        remedy = f"Bake at most {MAX_FRAMES} frames, or choose another Output"
        raise BakeError(obj.name, cause, remedy)


def shape_key_bytes(vertex_count: int, frames: range) -> int:
    return int(vertex_count * len(frames) * _BYTES_PER_VERTEX_FRAME)


def is_noise(offsets: list[Points32], reach: float) -> bool:
    """Whether they are only rounding, in an animation whose coordinates have this reach."""
    return not any(abs(each).max() > _NOISE * reach for each in offsets)


class ShapeBake(Bake):
    """A key is ours if it is marked and our action animates it, whatever its name."""

    def __init__(self, obj: Object, layer: Layer) -> None:
        self._obj = obj
        self._layer = layer
        self._edited: list[Struct] = []

    @property
    def action(self) -> Action:
        return self._layer.action

    @property
    def muted(self) -> bool:
        return self._layer.muted

    def keys(self) -> list[Struct]:
        has_baseline = "curves" in self._layer.details
        return [each for each in self._animated() if key_seals.is_marked(each) or not has_baseline]

    def _animated(self) -> list[Struct]:
        paths = {path for path, _ in self._layer.channels}
        blocks = self._layer.owner.key_blocks
        return [block for block in blocks if block.path_from_id("value") in paths]

    def mute(self) -> None:
        self._layer.mute()
        for block in self._animated():
            if block.value:
                block.value = 0.0

    def unmute(self) -> None:
        self._layer.unmute()

    def record_baseline(self) -> None:
        if "curves" not in self._layer.details and (keys := self.keys()):
            for block in keys:
                key_seals.mark(block)
            key_seals.record_baseline(self._layer.owner, keys)
        self._layer.record_baseline()

    def edits(self) -> tuple[str, list[Struct]]:
        """Why the whole is the artist's, if it is, and which keys are."""
        keep_reason = self.keep_reason or self._layer.reason_to_keep()
        return keep_reason, self.keys() if keep_reason else key_seals.edited_among(self.keys())

    def detect_edits(self, transaction: Transaction) -> None:
        """Keys that lose their mark are not written over by the next bake."""
        self.keep_reason, self._edited = self.edits()
        for block in self._edited:
            key_seals.unmark(block)
            transaction.on_failure(key_seals.mark, block)

    def retire(self, transaction: Transaction) -> Iterator[str]:
        if self._edited and not self.keep_reason:
            self.mute()
            for block in self._edited:
                block.mute = True
            names = ", ".join(f'"{block.name}"' for block in self._edited[:3])
            more = f" and {len(self._edited) - 3} more" if len(self._edited) > 3 else ""
            yield f"the baked shape keys that you changed are kept, muted: {names}{more}"
        yield from super().retire(transaction)

    def keep(self) -> str:
        self.mute()
        place = self._layer.keep()
        self._unseal()
        return f"as shape keys, which play from {place.removeprefix('in ')}"

    def remove(self) -> None:
        keys, made_basis = self.keys(), self._layer.details["made_basis"]
        self._layer.remove()
        self._unseal()
        shared = set(baked_keys(self._obj))
        remove_keys(self._obj, [block for block in keys if block not in shared], made_basis)

    def _unseal(self) -> None:
        if not layers_of(self._layer.owner, Layer):
            tags.untag(self._layer.owner)


def baked_keys(obj: Object) -> list[Struct]:
    layers = layers_of(obj.data.shape_keys, Layer)
    return [block for layer in layers for block in ShapeBake(obj, layer).keys()]  # noqa: SIM118


def has_only_baked_keys(obj: Object) -> bool:
    baked = len(baked_keys(obj))
    return baked > 0 and len(obj.data.shape_keys.key_blocks) == baked + 1


class Target(NamedTuple):
    """A shape key to be. Its offsets are used up."""

    label: str
    offsets: Points32
    keys: Sequence[float]  # Frame, value, frame, value.
    progress: float  # Of the work that is done with it.


def frame_targets(offsets: list[Points32], frames: range, fade: int = 0) -> Iterator[Target]:
    """Empties `offsets` as it goes, so that no frame is held twice.

    fade: the frames over which it goes back to the animation beyond the range. At 0 it holds.
    """
    offsets.reverse()
    while offsets:
        first, offset = frames[-len(offsets)], offsets.pop()
        while offsets and _is_same(offsets[-1], offset):  # What lies still shares one key.
            offsets.pop()
        if offset[len(offset) // 2, 2] or offset.any():
            stop = frames.stop - len(offsets)
            beyond = (fade, 0.0) if fade else (1, 1.0)
            lead, before = beyond if first == frames.start else (1, 0.0)
            lag, after = (1, 0.0) if offsets else beyond
            plateau = (first, 1.0, stop - 1, 1.0)[: 2 * (stop - first)]
            keys = (first - lead, before, *plateau, stop - 1 + lag, after)
            yield Target(f"physbake {first:04}", offset, keys, 1.0 - len(offsets) / len(frames))


def write_shape_keys(
    obj: Object, name: str, frames: range, targets: Iterable[Target], transaction: Transaction
) -> Generator[float, None, None]:
    """name: for the action."""
    key = obj.data.shape_keys
    made_basis = key is None or any(each.details["made_basis"] for each in layers_of(key, Layer))
    # The last bake's keys are written over, since renaming one searches every action in the file.
    spare = {block.name: block for block in baked_keys(obj) if _is_plain(block)}
    added: list[Struct] = []
    keyed: dict[Struct, Sequence[float]] = {}
    try:
        if key is None:
            obj.shape_key_add(name="Basis", from_mix=False)
            key = obj.data.shape_keys
        basis = arrays.read(key.reference_key.points, "co", 3)
        for label, offset, keys, progress in targets:
            if block := spare.get(label):
                old = arrays.read(block.points, "co", 3).ravel()
                transaction.on_failure(_put_back, block, old)
            else:
                added.append(block := obj.shape_key_add(name=label, from_mix=False))
                block.value = 0.0
                key_seals.mark(block)
                if block.name != label:
                    transaction.name(block, label)
            block.points.foreach_set("co", np.add(basis, offset, out=offset).ravel())
            keyed[block] = keys
            yield progress

        action = new_action(key, name, BAKE)
        curves = Curves(action)
        for block, keys in keyed.items():
            curves.add_few((block.path_from_id("value"), 0), keys)
        tags.details_of(action)["made_basis"] = made_basis
        layer = Layer.create(key, action, frames, frames, replaces=False)
    except BaseException:
        remove_keys(obj, added, made_basis)
        raise
    transaction.on_failure(ShapeBake(obj, layer).remove)
    transaction.name(action, name)
    start, end = action.curve_frame_range
    layer.fade(round(max(frames[0] - start, end - frames[-1], 1)), is_keyed=True)
    layer.unmute()


def _is_plain(block: Struct) -> bool:
    is_on_basis = block.relative_key == block.id_data.reference_key
    return is_on_basis and not (block.mute or block.vertex_group)


def _put_back(block: Struct, points: Points32) -> None:
    block.points.foreach_set("co", points)
    block.id_data.update_tag()


def _is_same(a: Points32, b: Points32) -> bool:
    middle = len(a) // 2  # One look spares most frames the whole comparison.
    return a is b or (a[middle, 2] == b[middle, 2] and np.array_equal(a, b))


def remove_keys(obj: Object, keys: list[Struct], made_basis: bool) -> None:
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
