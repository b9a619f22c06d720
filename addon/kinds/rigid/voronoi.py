"""Voronoi fracture: breaking a mesh into the cells of random sites inside it.

Each cell is cut from a copy of the mesh, by the bisecting planes between its site and the others.
"""

from collections.abc import Iterator
from itertools import compress

import bmesh
import numpy as np
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from ....core.arrays import Array
from ....core.errors import BakeError
from ....core.geometry.weld import diagonal
from ....core.numerics.graphs import components
from ....core.settings.rigid import FractureSettings
from ...blender.types import Mesh, Struct
from .bisect import bisect, boundary_loops, fill_loop, is_convex

_WELD_DISTANCE = 1e-6  # For closing seams, as a fraction of the mesh's diagonal.
_CANDIDATES_PER_SITE = 30  # The sites are a weighted choice among this many random points each.
_MIN_SHARD_VOLUME = 1e-9  # As a fraction of the mesh's volume. Smaller slivers are dropped.


class VoronoiFracture:
    """Coordinates are relative to `middle`, the AABB's centre, where 32-bit floats are finest."""

    def __init__(self, name: str, mesh: Mesh, inside: int) -> None:
        """Weld the mesh and fill its holes. `inside` is the material slot for new faces."""
        self._inside, whole = inside, bmesh.new()
        whole.from_mesh(mesh)
        wires = [edge for edge in whole.edges if edge.is_wire]
        bmesh.ops.delete(whole, geom=wires, context="EDGES")
        loose = [each for each in whole.verts if not each.link_faces]
        bmesh.ops.delete(whole, geom=loose, context="VERTS")
        if not whole.faces:
            raise BakeError(name, "it has no faces", "Fill some")
        points = _points_of(whole)
        if not np.isfinite(points).all():
            cause = "it has coordinates that are not numbers"
            raise BakeError(name, cause, "Delete those vertices")
        self.middle = (points.min(axis=0) + points.max(axis=0)) / 2.0
        self._size = diagonal(points)
        bmesh.ops.translate(whole, verts=whole.verts, vec=Vector(-self.middle))
        seams = [each for each in whole.verts if each.is_boundary]
        bmesh.ops.remove_doubles(whole, verts=seams, dist=_WELD_DISTANCE * self._size)
        whole.normal_update()
        _triangulate_non_convex(whole)
        self.holes = boundary_loops(list(whole.edges))
        for loop in self.holes:
            fill_loop(whole, loop, inside)
        self.volume = whole.calc_volume(signed=True)
        if abs(self.volume) < 1e-7 * self._size**3:
            cause = "it is flat, and has no inside to break"
            raise BakeError(name, cause, "Give it a Solidify modifier")
        if self.volume < 0.0:
            bmesh.ops.reverse_faces(whole, faces=whole.faces)
        whole.normal_update()
        self._whole, self.volume = whole, abs(self.volume)

    def sites(self, settings: FractureSettings, impact: Array) -> Array:
        """Choose (pieces, 3) random sites inside the mesh, which Focus concentrates near `impact`.

        Each candidate lies on a ray that is cast inward from a random point on the surface.
        """
        generator, tree = np.random.default_rng(settings.seed), BVHTree.FromBMesh(self._whole)
        triangles = self._whole.calc_loop_triangles()
        corners = np.array([[loop.vert.co for loop in each] for each in triangles])
        areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        sizes, count = np.linalg.norm(areas, axis=1), _CANDIDATES_PER_SITE * settings.pieces
        chosen = generator.choice(len(sizes), count, p=sizes / sizes.sum())
        starts = np.einsum("nc,nci->ni", generator.dirichlet(np.ones(3), count), corners[chosen])
        scatter = generator.normal(size=(count, 3))
        normals = areas[chosen] / sizes[chosen, None]
        directions = 0.99 * scatter / np.linalg.norm(scatter, axis=1, keepdims=True) - normals
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        starts += 1e-5 * self._size * directions
        rays = zip(starts, directions, strict=True)
        depths = np.array([tree.ray_cast(start, direction)[3] or 0.0 for start, direction in rays])
        places = starts + directions * (depths * generator.uniform(0.05, 0.95, count))[:, None]
        distances = np.linalg.norm(places - (impact - self.middle), axis=1)
        # Weighting each ray by its length spreads the sites evenly through the volume.
        falloff = (distances - distances.min() + 0.05 * self._size) ** (-3.0 * settings.focus)
        weights = (depths + 1e-9 * self._size) * falloff
        picked = generator.choice(count, settings.pieces, replace=False, p=weights / weights.sum())
        return places[picked]

    def shards_in(self, sites: Array, index: int) -> Iterator[Struct]:
        """Cut out the cell of one site, and return its separate parts as BMeshes."""
        cell, offsets = self._whole.copy(), sites - sites[index]
        distances, points = np.linalg.norm(offsets, axis=1), _points_of(self._whole) - sites[index]
        # Cut by the nearest sites first, and stop once a plane is too far away to touch the cell.
        for other in np.argsort(distances, kind="stable")[1:]:
            if not len(points) or distances[other] / 2.0 > np.linalg.norm(points, axis=1).max():
                break
            normal, tolerance = offsets[other] / distances[other], 0.1 * _WELD_DISTANCE * self._size
            if (points @ normal).max() > distances[other] / 2.0 + tolerance:
                bisect(cell, sites[index] + offsets[other] / 2.0, normal, tolerance, self._inside)
                points = _points_of(cell) - sites[index]
        # Triangulating a cap whose outline crosses itself can leave small holes.
        for loop in boundary_loops([edge for edge in cell.edges if edge.is_boundary]):
            fill_loop(cell, loop, self._inside)
        self._map_inside(cell)
        smallest = _MIN_SHARD_VOLUME * self.volume
        return (part for part in _parts_of(cell) if part.calc_volume(signed=True) > smallest)

    def _map_inside(self, cell: Struct) -> None:
        """Give the new faces sharp edges, and planar UVs in which the mesh's diagonal is 1 long."""
        layers = cell.loops.layers.uv.values()
        for face in (each for each in cell.faces if each.material_index == self._inside):
            x = face.normal.orthogonal().normalized() / self._size
            y = face.normal.cross(x)
            for loop in face.loops:
                for layer in layers:
                    loop[layer].uv = (0.5 + loop.vert.co.dot(x), 0.5 + loop.vert.co.dot(y))
            for edge in face.edges:
                edge.smooth = False


def _points_of(mesh: Struct) -> Array:
    return np.array([vertex.co[:] for vertex in mesh.verts]).reshape(-1, 3)


def _triangulate_non_convex(mesh: Struct) -> None:
    """Split concave and non-planar faces as Blender draws them, so that they cut cleanly."""
    bent = [face for face in mesh.faces if len(face.verts) > 3 and not is_convex(face)]
    bmesh.ops.triangulate(mesh, faces=bent, quad_method="FIXED", ngon_method="EAR_CLIP")


def _parts_of(cell: Struct) -> list[Struct]:
    """Split a cell into connected shells. Shells whose AABBs overlap, like cavities, stay one."""
    cell.verts.index_update()
    pairs = [[vertex.index for vertex in edge.verts] for edge in cell.edges]
    edges = np.array(pairs).reshape(-1, 2)
    shells = components(len(cell.verts), edges[:, 0], edges[:, 1])
    if not shells.any():
        return [cell]
    points = _points_of(cell)
    clouds = [points[shells == shell] for shell in range(shells.max() + 1)]
    lows = np.array([each.min(axis=0) for each in clouds])
    highs = np.array([each.max(axis=0) for each in clouds])
    is_near = (lows[:, None] <= highs).all(axis=2)
    groups = components(len(lows), *np.nonzero(is_near & is_near.T))[shells]
    parts = [cell.copy() for _ in range(groups.max() + 1)]
    for number, part in enumerate(parts):
        others = list(compress(part.verts, groups != number))
        bmesh.ops.delete(part, geom=others, context="VERTS")
    return parts
