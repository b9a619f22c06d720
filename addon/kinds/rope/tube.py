"""Building the tube mesh around a rope's nodes. With one side, it is a chain of edges."""

import numpy as np

from ....core.arrays import Array
from ....core.geometry.polyline import arcs_of, lengths_of
from ....core.geometry.tube import circle, close_twist, parallel_transport, sweep, tube_faces
from ...blender.types import Mesh
from .reader import RopeReader


class TubeMesh:
    """Lengths are in Blender units."""

    def __init__(self, reader: RopeReader, sides: int) -> None:
        self._strands, self._sides = reader.strands(), sides
        self._radius = reader.settings.radius / reader.context.metres

    def swept(self, points: Array, gaps: Array, is_loop: bool, first: int = 0) -> Array:
        """Sweep a circle along the (frames, nodes, 3) points, and return (frames, vertices, 3).

        At a break, the tube narrows to a point on both sides.

        gaps: (frames, nodes), true where no segment follows a node.
        is_loop: make the twist on the last frame match the first.
        first: the earliest frame to return. Those before it still determine the twist.
        """
        if self._sides == 1:
            return points[first:].astype(np.float32)
        segments = np.diff(points, axis=1) * ~gaps[:, :-1, None]
        tangents = np.zeros_like(points)
        tangents[:, :-1] = segments
        tangents[:, 1:] += segments
        normals = np.empty_like(points)
        for strand in self._strands:
            own = np.ascontiguousarray(tangents[:, strand])
            parallel_transport(own, found := np.empty_like(own))
            if is_loop:
                close_twist(own, found)
            tangents[:, strand], normals[:, strand] = own, found

        points, tangents, normals = (each[first:] for each in (points, tangents, normals))
        is_broken = gaps[first:] & ~gaps[0]
        radii = np.where(is_broken | np.roll(is_broken, 1, axis=1), 0.0, self._radius)
        shapes = np.empty((len(points), points.shape[1] * self._sides, 3), np.float32)
        points, tangents, normals = (each.reshape(-1, 3) for each in (points, tangents, normals))
        sweep(points, tangents, normals, radii.ravel(), circle(self._sides), shapes.reshape(-1, 3))
        return shapes

    def fill(self, mesh: Mesh, shape: Array, points: Array, gaps: Array) -> None:
        """Build the tube in an empty mesh, from its vertices, nodes and gaps on the first frame."""
        mesh.vertices.add(len(shape))
        mesh.attributes["position"].data.foreach_set("vector", shape.ravel())
        if self._sides > 1:
            self._add_faces(mesh, points)
        else:
            tails = np.flatnonzero(~gaps)
            mesh.edges.add(len(tails))
            mesh.edges.foreach_set("vertices", (tails[:, None] + (0, 1)).astype(np.int32).ravel())
        mesh.update(calc_edges=self._sides > 1)

    def _add_faces(self, mesh: Mesh, points: Array) -> None:
        """Add the faces and UVs. V is in circumferences, so a square texture stays square."""
        starts, corners, uvs, used = [], [], [], 0
        for strand in self._strands:
            lengths = lengths_of(points[strand])
            vs = arcs_of(lengths) * lengths.sum() / (2.0 * np.pi * self._radius)
            faces = tube_faces(vs, self._sides)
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
        layer = mesh.uv_layers.new(do_init=False)
        layer.uv.foreach_set("vector", np.concatenate(uvs).astype(np.float32).ravel())
