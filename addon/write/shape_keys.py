"""Writing a bake as relative shape keys, on top of the artist's own, and removing it again.

Relative keys are used because they add to the artist's keys and survive glTF and FBX export, which
absolute keys do not. A layer on the mesh's Key ID animates their values.
"""

import json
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
from ..read.context import BakeContext
from . import fixes, key_baselines
from .bake import Bake
from .layer import BAKE, NlaLayer, layers_of

# Blender looks each key up by name on every frame, so playback slows with the square of their
# number.
MAX_FRAMES = 10_000
# 12 bytes for the key, as many for Blender's evaluated copy, and some room.
_BYTES_PER_VERTEX_FRAME = 12 * 2.5
_NOISE = 2e-6  # A smaller offset, relative to the largest coordinate, is single-precision rounding.


def check_frame_count(obj: Object, frames: range) -> None:
    if len(frames) > MAX_FRAMES:
        cause = f"{len(frames)} frames are too many for a shape key each"
        remedy = f"Bake at most {MAX_FRAMES} frames, or choose another Output"
        raise BakeError(obj.name, cause, remedy)


def shape_key_bytes(vertex_count: int, frames: range) -> int:
    return int(vertex_count * len(frames) * _BYTES_PER_VERTEX_FRAME)


def is_noise(offsets: list[Points32], reach: float) -> bool:
    """Whether the offsets are only rounding, on a mesh whose largest coordinate is `reach`."""
    return not any(abs(each).max() > _NOISE * reach for each in offsets)


class ShapeBake(Bake):
    """A bake in shape keys. A key belongs to it if it is marked and the layer animates it."""

    def __init__(self, obj: Object, layer: NlaLayer) -> None:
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
        return [
            each for each in self._animated() if key_baselines.is_marked(each) or not has_baseline
        ]

    def _animated(self) -> list[Struct]:
        paths = {path for path, _ in self._layer.channels}
        blocks = self._layer.owner.key_blocks
        return [block for block in blocks if block.path_from_id("value") in paths]

    def new_fixes(self) -> list[Struct]:
        """The shape keys that have been added since it last began to play."""
        blocks = self._layer.owner.key_blocks
        if self.muted or not (own := [e for e in blocks if key_baselines.is_marked(e)]):
            return []
        # A bake of the release has no such list. If it is as long as ever, a key was only renamed.
        known = json.loads(self._layer.details.get("other_keys", "null"))
        if known is None or len(blocks) - len(own) <= len(known):
            return []
        later = blocks[blocks.find(own[-1].name) + 1 :]
        return [block for block in later if block.name not in known and block.name != tags.SEWN]

    def mute(self) -> None:
        for block in self.new_fixes():
            fixes.mark_key(block)
        self._layer.mute()
        for block in self._animated():
            if block.value:
                block.value = 0.0

    def unmute(self) -> None:
        if self.muted:
            others = [
                e.name for e in self._layer.owner.key_blocks if not key_baselines.is_marked(e)
            ]
            self._layer.details["other_keys"] = json.dumps(others)
        self._layer.unmute()

    def record_baseline(self) -> None:
        if "curves" not in self._layer.details and (keys := self.keys()):
            for block in keys:
                key_baselines.mark(block)
            key_baselines.record_baseline(self._layer.owner, keys)
        self._layer.record_baseline()

    def edits(self) -> tuple[str, list[Struct]]:
        """The reason to keep the whole bake, or "", and the shape keys to keep."""
        keep_reason = self.keep_reason or self._layer.reason_to_keep()
        return keep_reason, self.keys() if keep_reason else key_baselines.edited_among(self.keys())

    def detect_edits(self, transaction: Transaction) -> None:
        """Also unmark the keys to keep, so that the next bake does not write over them."""
        self.keep_reason, self._edited = self.edits()
        for block in self._edited:
            key_baselines.unmark(block)
            transaction.on_failure(key_baselines.mark, block)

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
        if not layers_of(self._layer.owner, NlaLayer):
            tags.untag(self._layer.owner)


def baked_keys(obj: Object) -> list[Struct]:
    layers = layers_of(obj.data.shape_keys, NlaLayer) if obj.type == "MESH" else []
    return [block for layer in layers for block in ShapeBake(obj, layer).keys()]  # noqa: SIM118


def fix_keys(obj: Object) -> list[Struct]:
    """Its shape keys that are fixes (fixes.py)."""
    if not (key := obj.data.shape_keys if obj.type == "MESH" else None):
        return []
    new = [block for e in layers_of(key, NlaLayer) for block in ShapeBake(obj, e).new_fixes()]
    return [block for block in key.key_blocks if fixes.is_fix_key(block) or block in new]


def sewn_key(obj: Object) -> Struct | None:
    key = obj.data.shape_keys if obj.type == "MESH" else None
    return key.key_blocks.get(tags.SEWN) if key else None


def is_sewn(obj: Object) -> bool:
    """Whether a shape key gives it its shape, and its Basis is only the flat panels."""
    return bool((block := sewn_key(obj)) and block.value > 0.0 and not block.mute)


def has_only_baked_keys(obj: Object) -> bool:
    """Fixes count as baked."""
    baked = len(baked_keys(obj)) + len(fix_keys(obj))
    return baked > 0 and len(obj.data.shape_keys.key_blocks) == baked + 1


class Target(NamedTuple):
    """A shape key that is to be made. Writing it overwrites `offsets`."""

    label: str
    offsets: Points32
    keys: Sequence[float]  # The keyframes of its value: frame, value, frame, value.
    progress: float  # The fraction of the work that is done once it is written.


def frame_targets(offsets: list[Points32], frames: range, fade: int = 0) -> Iterator[Target]:
    """A shape key for each frame that has offsets. It empties `offsets`, to free their memory.

    fade: the frames over which it fades into the animation outside the range. With 0 it holds.
    """
    offsets.reverse()
    while offsets:
        first, offset = frames[-len(offsets)], offsets.pop()
        # Equal frames in a row share one key.
        while offsets and _is_same(offsets[-1], offset):
            offsets.pop()
        # Testing one value first spares most frames the whole search.
        if offset[len(offset) // 2, 2] or offset.any():
            stop = frames.stop - len(offsets)
            beyond = (fade, 0.0) if fade else (1, 1.0)
            lead, before = beyond if first == frames.start else (1, 0.0)
            lag, after = (1, 0.0) if offsets else beyond
            plateau = (first, 1.0, stop - 1, 1.0)[: 2 * (stop - first)]
            keys = (first - lead, before, *plateau, stop - 1 + lag, after)
            yield Target(f"physbake {first:04}", offset, keys, 1.0 - len(offsets) / len(frames))


def write_shape_keys(
    obj: Object,
    name: str,
    context: BakeContext,
    targets: Iterable[Target],
    transaction: Transaction,
) -> Generator[float, None, None]:
    """Add the shape keys, and a layer whose action `name` plays them. Yields the fraction done."""
    key, frames, stretch = obj.data.shape_keys, context.frames, context.stretch
    made_basis = key is None or any(each.details["made_basis"] for each in layers_of(key, NlaLayer))
    # The last bake's keys are reused, since renaming a key searches every action in the file.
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
                key_baselines.mark(block)
                if block.name != label:
                    transaction.name(block, label)
            block.points.foreach_set("co", np.add(basis, offset, out=offset).ravel())
            keyed[block] = keys
            yield progress

        action = new_action(key, name, BAKE, stretch)
        curves = Curves(action)
        for block, keys in keyed.items():
            curves.add_few((block.path_from_id("value"), 0), keys)
        tags.details_of(action)["made_basis"] = made_basis
        layer = NlaLayer.create(key, action, frames, frames, replaces=False)
    except BaseException:
        remove_keys(obj, added, made_basis)
        raise
    transaction.on_failure(ShapeBake(obj, layer).remove)
    transaction.name(action, name)
    start, end = action.curve_frame_range / stretch
    layer.fade(round(max(frames[0] - start, end - frames[-1], 1)), is_keyed=True)
    ShapeBake(obj, layer).unmute()


def _is_plain(block: Struct) -> bool:
    is_on_basis = block.relative_key == block.id_data.reference_key
    return is_on_basis and not (block.mute or block.vertex_group)


def _put_back(block: Struct, points: Points32) -> None:
    block.points.foreach_set("co", points)
    block.id_data.update_tag()


def _is_same(a: Points32, b: Points32) -> bool:
    middle = len(a) // 2  # Testing one value first spares most frames the whole comparison.
    return a is b or (a[middle, 2] == b[middle, 2] and np.array_equal(a, b))


def remove_keys(obj: Object, keys: list[Struct], made_basis: bool) -> None:
    """Remove shape keys, and the Basis too if the bake made it and no other key is left."""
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
