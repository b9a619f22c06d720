"""Writing simulated hair as offsets from the groom, and showing it in the preview.

Hair curves cannot have shape keys. A helper mesh holds them instead, and a geometry nodes modifier
adds its offsets to the curves.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

import bpy
import numpy as np

from ....core.arrays import Points, Points32
from ....core.geometry.aabbs import aabb_of_points, any_overlap
from ....core.geometry.transforms import determinants, transform_points
from ....core.geometry.weld import diagonal
from ....core.model.hair import HairTrack
from ....core.solvers.deformable.hair.constants import STRAND_GAP_RATIO
from ....core.solvers.deformable.hair.obstacles import blocking_side
from ....core.solvers.deformable.hair.strands import offsets_from
from ...blender import arrays, tags
from ...blender.evaluator import Evaluator
from ...blender.nodes import add_node, new_modifier_tree
from ...blender.transaction import Transaction
from ...blender.types import ID, Object
from ...read.context import BakeContext
from ...write.base import Writer
from ...write.displays import PointDisplay
from ...write.played import PlayedBake
from ...write.shape_keys import (
    check_frame_count,
    frame_targets,
    is_noise,
    shape_key_bytes,
    write_shape_keys,
)
from .keep_out import add_keep_out_nodes
from .reader import HairReader

# In sizes of the groom: how far from it the strands that modifiers add are expected to reach.
_ADDED_STRANDS_REACH = 0.25


class HairWriter(Writer):
    def __init__(self, reader: HairReader, context: BakeContext) -> None:
        self._reader, self._context = reader, context
        check_frame_count(reader.obj, context.frames)
        self._positions: deque[Points] = deque()
        self._offsets: list[Points32] = []
        # For added strands: the `blocking_side` of each collider that has come near.
        self._sides: dict[Object, float | None] = {}

    def peak_bytes(self) -> int:
        return shape_key_bytes(self._reader.point_count, self._context.frames)

    def add(self, track: HairTrack) -> None:
        self._positions.append(track.points)

    def replay(self, evaluator: Evaluator, transaction: Transaction) -> Iterator[int]:
        """Convert the world positions to offsets, and drop those if they are only rounding."""
        reader = self._reader
        reader.want_groom(evaluator)
        for obj in (obstacles := reader.obstacles_of_added_strands()):
            evaluator.want_mesh(obj)
        for index, frame in enumerate(self._context.frames):
            yield index
            groom, to_local = reader.groom(evaluator, frame), reader.to_groom(evaluator, frame)
            points = self._positions.popleft()
            self._offsets.append(offsets_from(groom, reader.starts, to_local, points))
            if far := [obj for obj in obstacles if obj not in self._sides]:
                self._meet(far, evaluator, points)
        if is_noise(self._offsets, abs(groom).max() + abs(to_local[:, 3]).max()):
            self._offsets = []

    def _meet(self, colliders: list[Object], evaluator: Evaluator, points: Points) -> None:
        """Find the sides of those that are near the groom's points on this frame."""
        reach = aabb_of_points(points, _ADDED_STRANDS_REACH * diagonal(points))
        for obj in colliders:
            shown = evaluator[obj]
            placement = arrays.transform_of(shown.matrix_world) * self._context.metres
            corners = transform_points(placement, np.array(shown.bound_box))
            if any_overlap(aabb_of_points(corners), reach) and shown.data.polygons:
                mesh = transform_points(placement, arrays.positions_of(shown.data))
                triangles, starts = arrays.triangles_of(shown.data), self._reader.starts
                self._sides[obj] = blocking_side(mesh, triangles, points, starts)

    def write(self, transaction: Transaction) -> Iterator[float]:
        if self._offsets:
            yield from self._write_offsets(transaction)
        if sides := {obj: side for obj, side in self._sides.items() if side is not None}:
            self._write_keep_out(sides, transaction)

    def _write_keep_out(self, sides: dict[Object, float], transaction: Transaction) -> None:
        obj, volume = self._reader.obj, float(determinants(self._reader.placement))
        gap = STRAND_GAP_RATIO * self._reader.settings.thickness / math.cbrt(abs(volume))
        tree = new_modifier_tree(name := f"{obj.name} physbake keep out")
        tags.tag(tree, tags.PLAYER)
        # In the space of a mirrored object, every face is wound the other way.
        add_keep_out_nodes(tree, {e: side * np.sign(volume) for e, side in sides.items()}, gap)
        bake = PlayedBake.insert(obj, tree, len(obj.modifiers), transaction)
        transaction.name(tree, name)
        transaction.name(bake.modifier, "physbake keep out")

    def _write_offsets(self, transaction: Transaction) -> Iterator[float]:
        reader, name = self._reader, f"{self._reader.obj.name} physbake"
        (mesh := bpy.data.meshes.new(name)).vertices.add(reader.point_count)
        bake = PlayedBake.add(
            reader.obj, name, mesh, reader.modifier_count, _add_offset_nodes, transaction
        )
        helper, frames = bake.helper, self._context.frames
        targets = frame_targets(self._offsets, frames)
        yield from write_shape_keys(helper, name, self._context, targets, transaction)
        for made in (helper, helper.data, helper.data.shape_keys, bake.modifier.node_group):
            transaction.name(made, name)
        transaction.name(bake.modifier, "physbake")


def _add_offset_nodes(tree: ID, helper: Object) -> None:
    """Each point is offset by the helper's vertex with the same index, which has the shape keys."""
    node = partial(add_node, tree)
    mesh = node("GeometryNodeObjectInfo", 0, helper)["Geometry"]
    position, index = (node(f"GeometryNodeInput{each}", 0)[0] for each in ("Position", "Index"))
    offset = node("GeometryNodeSampleIndex", 1, mesh, position, index, data_type="FLOAT_VECTOR")[0]
    moved = node("GeometryNodeSetPosition", 2, node("NodeGroupInput", 1)[0], None, None, offset)
    node("NodeGroupOutput", 3, moved[0])


class HairDisplay(PointDisplay):
    needs_evaluator = True

    def __init__(self, reader: HairReader, writer: Writer, evaluator: Evaluator) -> None:
        super().__init__(reader.obj, reader.point_count, reader.modifier_count, False)
        self._reader, self._evaluator = reader, evaluator

    def show(self, tracks: Sequence[HairTrack], index: int) -> None:
        reader, points = self._reader, tracks[index].points
        self._evaluator.update()  # The preview may have just posed the scalp.
        to_local = reader.to_groom(self._evaluator, reader.context.frames[index])
        origins = np.zeros(points.shape, np.float32)
        self._play(offsets_from(origins, reader.starts, to_local, points))
