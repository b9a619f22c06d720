"""Writing vertex tracks to a point cache, which a Mesh Cache modifier plays after the cage.

Unlike shape keys, this keeps only one frame in memory at a time. Offsets go to the file as they
come, and a second pass turns them into positions in object space.
"""

from collections.abc import Iterator
from pathlib import Path

import bpy

from ...core.arrays import Points32
from ...core.errors import BakeError
from ...core.geometry.transforms import invert, transform_points
from ..blender.curves import Curves
from ..blender.evaluator import Evaluator
from ..blender.transaction import Transaction
from ..blender.types import Object, Struct
from ..caches.references import relative
from ..read import stack
from ..read.context import BakeContext
from .bake import ModifierBake
from .cache_files import CacheFile, check_room
from .deletion import delete_data
from .followers import PoseBake
from .mesh_writer import Caged, MeshWriter
from .plain import show_on_copy
from .shape_keys import is_noise
from .torn import hide_closed_tears

_BYTES_PER_VERTEX = 200  # An estimate for the few arrays of one frame.


class CacheWriter(MeshWriter):
    def __init__(self, reader: Caged, context: BakeContext) -> None:
        super().__init__(reader, context)
        check_room(self._obj, context, self._cage.vertex_count)
        self._is_moved = False
        self._obstacle = stack.why_cache_cannot_show(self._obj)

    def peak_bytes(self) -> int:
        return self._cage.vertex_count * _BYTES_PER_VERTEX

    def begin(self, transaction: Transaction) -> None:
        self._file = CacheFile(self._obj, self._context, transaction)

    def _keep(self, offsets: Points32) -> None:
        self._file.append(offsets)

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        for index, frame in enumerate(self._context.frames):
            yield index
            world, offsets = self._cage.positions(evaluator, frame), self._file.read(index)
            self._is_moved = self._is_moved or not is_noise([offsets], abs(world).max())
            inward = invert(self._cage.placement(evaluator, frame))
            self._file.write(index, transform_points(inward, world + offsets))
            if self._obstacle and index == 0:
                self._mesh = evaluator.mesh_copy(self._cage.stand_in)
                transaction.on_failure(delete_data, self._mesh)

    def write(self, transaction: Transaction) -> Iterator[float]:
        if not self._is_moved:
            self._file.abandon()
            if self._obstacle:
                delete_data(self._mesh)
            return
        obj, context = self._obj, self._context
        if self._obstacle:
            result = show_on_copy(obj, self._mesh, self._obstacle, context, transaction)
            if stack.can_tear(obj):
                hide_closed_tears(result)
            add_cache(result, self._file.finish(), 0, context, transaction).factor = 1.0
            return
        modifier = add_cache(obj, self._file.finish(), stack.cage_length(obj), context, transaction)
        # The modifier's influence is keyed in a layer, so that it fades and is muted with that.
        bake = PoseBake.to_write_on(obj, context, transaction)
        Curves(bake.action).add((modifier.path_from_id("factor"), 0), context.frames[:1], [1.0])
        if self._fade:
            bake.fade(self._fade)
        else:
            bake.hold_ends()
        bake.unmute()
        yield 1.0


def add_cache(
    obj: Object, path: Path, place: int, context: BakeContext, transaction: Transaction
) -> Struct:
    """Add a Mesh Cache modifier at index `place` in the stack, with an influence of 0."""
    modifier = obj.modifiers.new("physbake", "MESH_CACHE")
    transaction.on_failure(ModifierBake(modifier).remove)
    # The last bake still has the name. This is never so on a new result, which may be deleted
    # before the commit.
    if modifier.name != "physbake":
        transaction.name(modifier, "physbake")
    modifier.cache_format, modifier.filepath = "PC2", relative(path, bpy.data.filepath)
    modifier.frame_start, modifier.factor = context.frames[0], 0.0
    modifier.frame_scale = 1.0 / context.stretch
    try:
        obj.modifiers.move(len(obj.modifiers) - 1, place)
    except RuntimeError:
        cause = "its Cache cannot go above its linked modifiers"
        raise BakeError(obj.name, cause, "Choose another Output") from None
    return modifier
