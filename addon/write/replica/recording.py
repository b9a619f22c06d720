"""Recording the evaluated transforms, poses and vertices of some objects, frame by frame."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array, Points32
from ....core.errors import BakeError
from ....core.geometry.transforms import invert
from ....core.steps import Steps
from ...blender import arrays, memory, tags
from ...blender.evaluator import Evaluator, copy_of, needs_own_scene
from ...blender.types import Object, Struct
from ...read import stack
from ...read.cage import stand_in_for
from ...read.context import BakeContext
from ..clips import Clip
from ..generated import source_of
from ..shape_keys import baked_keys, sewn_key

# Five copies of 12 bytes: as recorded, as offsets, and as shape keys with their copies.
_BYTES_PER_VERTEX_FRAME = 60


class RecordedObject(NamedTuple):
    """An object to record."""

    shown: Object  # The object that the scene shows, which may be a result.
    is_caged: bool = False  # Record a mesh only up to the end of its cage.
    keeps_bake: bool = False  # Copy the shape keys of its bake, if engines can play them.

    @property
    def source(self) -> Object:
        """The artist's object. It stays the same even if each take generates another result."""
        return source_of(self.shown) or self.shown

    @property
    def modifier_count(self) -> int:
        return stack.cage_length(self.shown) if self.is_caged else len(self.shown.modifiers)

    @property
    def is_remade(self) -> bool:
        return self.is_caged and stack.is_remade(self.shown)

    @property
    def deforms(self) -> bool:
        obj = self.shown
        if self.is_remade:
            return True
        if obj.type != "MESH" or not obj.data.vertices:
            return False
        has_deformer = obj.modifiers or obj.data.shape_keys or stack.deforming_rig(obj)
        return bool(self.is_caged or has_deformer)

    def shape_keys(self) -> list[Struct]:
        """The shape keys whose values are recorded."""
        key = None if self.is_remade else self.shown.data.shape_keys
        if key is None or not key.use_relative:
            return []
        left_out = set() if self.keeps_bake else set(baked_keys(self.shown))
        left_out.add(sewn_key(self.shown))  # The replica's mesh has that shape.
        return [block for block in key.key_blocks[1:] if not (block.mute or block in left_out)]


class Recording:
    """The recorded frames of some takes, in Blender units.

    Each dictionary is keyed by an actor's source. Its lists have an item for each frame, with the
    takes one after another.
    """

    def __init__(self) -> None:
        self.takes: list[Clip] = []
        self.simulated: set[Object] = set()  # The meshes whose simulated offsets were added.
        self.placements: dict[Object, list[Array]] = defaultdict(list)
        self.poses: dict[Object, list[Array]] = defaultdict(list)  # In the armature's space.
        self.points: dict[Object, list[Points32]] = defaultdict(list)  # In object space.
        # The values of `RecordedObject.shape_keys`.
        self.values: dict[Object, list[Array]] = defaultdict(list)

    def add(
        self, take: Clip, actors: Sequence[RecordedObject], context: BakeContext
    ) -> Steps[None]:
        """Record a take. Simulated offsets that wait in the context are added to their cages."""
        meshes = [actor for actor in actors if actor.deforms]
        count = len(take.frames) * _BYTES_PER_VERTEX_FRAME
        moving = (actor.shown for actor in meshes if _may_move(actor.shown, context))
        if needs := {obj.name: count * _vertex_count(obj, context) for obj in moving}:
            memory.check_fits(needs, len(take.frames))
        self.takes.append(take)
        self.simulated.update(context.deferred_offsets)
        with context.evaluator(needs_own_scene(context.scene)) as evaluator:
            watched = {actor: _watch(actor, evaluator, context) for actor in actors}
            sources = {actor: actor.source for actor in actors}
            keys = {actor: _rows_of_keys(actor) for actor in meshes}
            for index, frame in enumerate(take.frames):
                evaluator.go_to(frame)
                for actor, obj in watched.items():
                    source, evaluated = sources[actor], evaluator[obj]
                    placement = arrays.transform_of(evaluated.matrix_world)
                    self.placements[source].append(context.finite(placement, source, frame))
                    if obj.pose:
                        poses = arrays.transforms_of(evaluated.pose.bones, "matrix")
                        self.poses[source].append(context.finite(poses, source, frame))
                    if actor in keys:
                        points = context.finite(arrays.positions_of(evaluated.data), source, frame)
                        if offsets := context.deferred_offsets.get(source):
                            inward = invert(placement * context.metres)[:3].astype(np.float32)
                            points += np.einsum("vi,ij->vj", offsets[index], inward)
                        self._add_points(source, points, frame)
                        self.values[source].append(_values(obj, keys[actor], evaluator))
                yield index / len(take.frames)

    def _add_points(self, source: Object, points: Points32, frame: int) -> None:
        known = self.points[source]
        if known and len(points) != len(known[0]):
            cause = f"its number of vertices changes on frame {frame}, which engines cannot play"
            raise BakeError(source.name, cause, "Hide it, or export Alembic or USD")
        known.append(known[-1] if known and np.array_equal(points, known[-1]) else points)


def _may_move(obj: Object, context: BakeContext) -> bool:
    is_baked = obj in context.deferred_offsets or any(map(tags.is_cache, obj.modifiers))
    return bool(is_baked or obj.data.shape_keys or stack.posing_modifiers(obj))


def _vertex_count(obj: Object, context: BakeContext) -> int:
    offsets = context.deferred_offsets.get(obj)
    return len(offsets[0] if offsets else getattr(obj.data, "vertices", ()))


def _watch(actor: RecordedObject, evaluator: Evaluator, context: BakeContext) -> Object:
    """Ask the evaluator for an actor, and return the object to read, which may be a stand-in."""
    obj = actor.shown
    if actor.is_caged:
        obj = stand_in_for(obj, evaluator, actor.modifier_count)
        if context.deferred_offsets.get(actor.source) == []:
            obj.data = actor.shown.data  # A stand-in may lack the keys of the bake.
    # It has to follow the parent's clip, and not the hidden original.
    elif replica := _replica_of(obj.parent):
        obj = evaluator.own(copy_of(obj))
        how, bone, offset = obj.parent_type, obj.parent_bone, obj.matrix_parent_inverse.copy()
        obj.parent = replica
        obj.parent_type, obj.parent_bone, obj.matrix_parent_inverse = how, bone, offset
    if obj.pose:
        evaluator.want_pose(obj)
    (evaluator.want_mesh if actor.deforms else evaluator.want_transform)(obj)
    return obj


def _replica_of(obj: Object | None) -> Object | None:
    """The replica with clips that is shown in place of this object, if there is one."""
    result = obj.physbake.result if obj and tags.has_settings(obj) else None
    is_shown = result and obj.physbake.replaced >= 0  # type: ignore[union-attr]
    return result if is_shown and "character" in tags.details_of(result) else None


def _rows_of_keys(actor: RecordedObject) -> list[int]:
    wanted = set(actor.shape_keys())
    blocks = actor.shown.data.shape_keys.key_blocks if wanted else ()
    return [row for row, block in enumerate(blocks) if block in wanted]


def _values(obj: Object, rows: list[int], evaluator: Evaluator) -> Array:
    if not rows:
        return np.empty(0, np.float32)
    return arrays.read(evaluator[obj.data.shape_keys].key_blocks, "value")[rows]
