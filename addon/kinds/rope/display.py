"""Showing a rope in the preview, by moving its own vertices or as a temporary tube."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np

from ....core.model.rope import RopeTrack
from ...blender import tags
from ...write.base import Display
from ...write.displays import PREVIEW_NAME, VertexDisplay, move_vertices
from ...write.generated import collection_beside
from .reader import RopeReader
from .tube import TubeMesh


class _VertexChainDisplay(VertexDisplay):
    def show(self, tracks: Sequence[Any], index: int) -> None:
        super().show([self._reader.on_vertices(index, tracks[index])], 0)


class _TubeDisplay(Display):
    """A temporary object. It is also shown for a rope whose bake would make bones."""

    def __init__(self, reader: RopeReader) -> None:
        sides = 1 if reader.settings.output == "CHAIN" else reader.settings.sides
        self._tube, self._metres = TubeMesh(reader, sides), reader.context.metres
        mesh = tags.mark_scratch(bpy.data.meshes.new(PREVIEW_NAME))
        self._obj = obj = bpy.data.objects.new(f"{reader.obj.name} preview", mesh)
        tags.mark_scratch(obj)
        obj.hide_select = obj.hide_render = True
        for slot in reader.obj.material_slots:
            mesh.materials.append(slot.material)
        collection_beside(reader.obj, reader.context.scene).objects.link(obj)

    def show(self, tracks: Sequence[RopeTrack], index: int) -> None:
        points = np.array([track.points for track in tracks[: index + 1]]) / self._metres
        gaps = np.array([track.gaps for track in tracks[: index + 1]])
        (shape,) = self._tube.swept(points, gaps, is_loop=False, first=index)
        if not self._obj.data.vertices:
            self._tube.fill(self._obj.data, shape, points[0], gaps[0])
        move_vertices(self._obj, shape)

    def hide(self) -> None:
        # Collapse it to a point. Hiding it would make Blender rebuild the dependency graph.
        if count := len(self._obj.data.vertices):
            move_vertices(self._obj, np.zeros((count, 3)))


def display_for(reader: RopeReader, *_: object) -> Display:
    return _VertexChainDisplay(reader) if reader.moves_own_vertices else _TubeDisplay(reader)
