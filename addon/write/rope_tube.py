"""A generated tube for a rope, or a generated chain of edges, with shape keys."""

from collections.abc import Iterable, Iterator

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.geometry.polyline import arcs_of, lengths_of
from ...core.geometry.tube import circle, close_twist, sweep, tube_faces, untwisted
from ...core.geometry.weld import diagonal
from ..bpy_types import Mesh, Object
from ..read.rope import RopeReader
from ..read.shot import Shot
from ..transaction import Transaction
from .cache import add_cache
from .cache_files import CacheFile, check_room
from .rope_result import ResultWriter
from .shape_keys import Target, check_frame_count, frame_targets, shape_key_bytes, write_shape_keys


class TubeWriter(ResultWriter):
    def __init__(self, reader: RopeReader, shot: Shot) -> None:
        super().__init__(reader, shot)
        self._output = "SHAPE_KEYS" if shot.is_clip else shot.output_of(reader.obj).output
        if self._output == "CACHE":
            check_room(reader.obj, shot, (reader.segment_count + 1) * reader.settings.sides)
        elif self._output != "MORPHS":
            check_frame_count(reader.obj, shot.frames)
        if self._output == "BONES":
            shot.warn(
                reader.obj, "its tube has shape keys. For bones, choose them in its Rope panel"
            )
        self._sides = reader.settings.sides if reader.settings.output == "TUBE" else 1
        self._radius = reader.settings.radius / shot.metres

    def peak_bytes(self) -> int:
        # The track itself counts as two more sides.
        return shape_key_bytes(
            (self._reader.segment_count + 1) * (self._sides + 2), self._shot.frames
        )

    def write(self, transaction: Transaction) -> Iterator[float]:
        points, gaps = self._in_own_space(), np.array([track.gaps for track in self._tracks])
        self._has_seam = self._is_closed()
        self._tracks.clear()
        is_new = np.append(True, (points[1:] != points[:-1]).any(axis=(1, 2)))
        shapes = (
            self._swept(points[is_new], gaps[is_new])
            if self._sides > 1
            else points[is_new].astype(np.float32)
        )

        source, mesh = self._reader.obj, bpy.data.meshes.new("physbake")
        # An artist may well have given the material to the last tube, which is what shows.
        painted = source if source.material_slots else source.physbake.result or source
        result = self._stand_in_for(source, mesh, transaction)
        mesh.vertices.add(shapes.shape[1])
        mesh.attributes["position"].data.foreach_set("vector", shapes[0].ravel())
        if self._sides > 1:
            self._add_faces(mesh, points[0])
        else:
            tails = np.flatnonzero(~gaps[0])
            mesh.edges.add(len(tails))
            mesh.edges.foreach_set("vertices", (tails[:, None] + (0, 1)).astype(np.int32).ravel())
        mesh.update(calc_edges=self._sides > 1)
        for slot in painted.material_slots:
            mesh.materials.append(slot.material)

        if len(shapes) > 1:
            yield from self._animate(result, shapes, np.cumsum(is_new) - 1, transaction)

    def _animate(
        self, result: Object, shapes: Array, order: Array, transaction: Transaction
    ) -> Iterator[float]:
        """order: the shape that each frame shows."""
        source, shot = self._reader.obj, self._shot
        if self._output == "CACHE":
            file = CacheFile(source, shot, transaction)
            for index in order:
                file.append(shapes[index])
            add_cache(result, file.finish(), 0, shot, transaction).factor = 1.0
            return
        size, name = diagonal(shapes[0]), f"{source.name} physbake"
        shapes -= shapes[0].copy()
        offsets = [shapes[index] for index in order]
        targets: Iterable[Target] = frame_targets(offsets, shot.frames, hold=True)
        if self._output == "MORPHS":
            from .morphs import morph_targets

            targets = yield from morph_targets(
                source, offsets, np.ones(len(order)), size, True, shot
            )
        yield from write_shape_keys(result, name, shot.frames, targets, transaction)
        transaction.name(result.data.shape_keys, name)

    def _swept(self, points: Array, gaps: Array) -> Array:
        """(frames, vertices, 3). At a break the tube closes to a point on both sides."""
        legs = np.diff(points, axis=1) * ~gaps[:, :-1, None]
        tangents = np.zeros_like(points)
        tangents[:, :-1] = legs
        tangents[:, 1:] += legs
        normals = np.empty_like(points)
        for strand in self._strands():
            own = np.ascontiguousarray(tangents[:, strand])
            untwisted(own, found := np.empty_like(own))
            if self._has_seam:
                close_twist(own, found)
            tangents[:, strand], normals[:, strand] = own, found

        is_broken = gaps & ~gaps[0]
        radii = np.where(is_broken | np.roll(is_broken, 1, axis=1), 0.0, self._radius)
        shapes = np.empty((len(points), points.shape[1] * self._sides, 3), np.float32)
        points, tangents, normals = (each.reshape(-1, 3) for each in (points, tangents, normals))
        sweep(points, tangents, normals, radii.ravel(), circle(self._sides), shapes.reshape(-1, 3))
        return shapes

    def _add_faces(self, mesh: Mesh, points: Array) -> None:
        """v counts circumferences along the rope, so that a square texture stays square."""
        starts, corners, uvs, used = [], [], [], 0
        for strand in self._strands():
            lengths = lengths_of(points[strand])
            faces = tube_faces(
                arcs_of(lengths) * lengths.sum() / (2.0 * np.pi * self._radius), self._sides
            )
            starts.append(faces.starts + used)
            corners.append(faces.corners + strand.start * self._sides)
            uvs.append(faces.uvs)
            used += len(faces.corners)
        is_cap = np.concatenate([np.arange(len(each)) >= len(each) - 2 for each in starts])
        mesh.loops.add(used)
        mesh.polygons.add(len(is_cap))
        mesh.loops.foreach_set("vertex_index", np.concatenate(corners).astype(np.int32))
        mesh.polygons.foreach_set("loop_start", np.concatenate(starts).astype(np.int32))
        mesh.polygons.foreach_set("use_smooth", ~is_cap)
        mesh.uv_layers.new(do_init=False).uv.foreach_set(
            "vector", np.concatenate(uvs).astype(np.float32).ravel()
        )
