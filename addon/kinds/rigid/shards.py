"""Breaking a mesh into the Voronoi cells of random sites."""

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
from .caps import cover, cut, is_convex, loops_along

_WELDING = 1e-6  # As a share of the diagonal.
_CANDIDATES = 30  # For each site.
_CRUMB = 1e-9  # As a share of the volume.


class Breakage:
    """All is about the middle of the mesh's bounds, where single precision is finest."""

    def __init__(self, name: str, mesh: Mesh, inside: int) -> None:
        """inside: the material of new faces."""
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
        bmesh.ops.remove_doubles(whole, verts=seams, dist=_WELDING * self._size)
        whole.normal_update()
        _triangulate_bent(whole)
        self.holes = loops_along(list(whole.edges))
        for loop in self.holes:
            cover(whole, loop, inside)
        self.volume = whole.calc_volume(signed=True)
        if abs(self.volume) < 1e-7 * self._size**3:
            cause = "it is flat, and has no inside to break"
            raise BakeError(name, cause, "Give it a Solidify modifier")
        if self.volume < 0.0:
            bmesh.ops.reverse_faces(whole, faces=whole.faces)
        whole.normal_update()
        self._whole, self.volume = whole, abs(self.volume)

    def sites(self, settings: FractureSettings, impact: Array) -> Array:
        """Inside it, where rays into it from random places on its surface pass."""
        generator, tree = np.random.default_rng(settings.seed), BVHTree.FromBMesh(self._whole)
        triangles = self._whole.calc_loop_triangles()
        corners = np.array([[loop.vert.co for loop in each] for each in triangles])
        areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        sizes, count = np.linalg.norm(areas, axis=1), _CANDIDATES * settings.pieces
        chosen = generator.choice(len(sizes), count, p=sizes / sizes.sum())
        starts = np.einsum("nc,nci->ni", generator.dirichlet(np.ones(3), count), corners[chosen])
        scatter = generator.normal(size=(count, 3))
        normals = areas[chosen] / sizes[chosen, None]
        ways = 0.99 * scatter / np.linalg.norm(scatter, axis=1, keepdims=True) - normals
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        starts += 1e-5 * self._size * ways
        rays = zip(starts, ways, strict=True)
        depths = np.array([tree.ray_cast(start, way)[3] or 0.0 for start, way in rays])
        places = starts + ways * (depths * generator.uniform(0.05, 0.95, count))[:, None]
        distances = np.linalg.norm(places - (impact - self.middle), axis=1)
        # Weighted by its length, each ray fills the volume evenly.
        falloff = (distances - distances.min() + 0.05 * self._size) ** (-3.0 * settings.focus)
        weights = (depths + 1e-9 * self._size) * falloff
        picked = generator.choice(count, settings.pieces, replace=False, p=weights / weights.sum())
        return places[picked]

    def shards_in(self, sites: Array, index: int) -> Iterator[Struct]:
        """The separate parts of one cell, as BMeshes."""
        cell, arms = self._whole.copy(), sites - sites[index]
        distances, points = np.linalg.norm(arms, axis=1), _points_of(self._whole) - sites[index]
        for other in np.argsort(distances, kind="stable")[1:]:
            if not len(points) or distances[other] / 2.0 > np.linalg.norm(points, axis=1).max():
                break
            normal, tolerance = arms[other] / distances[other], 0.1 * _WELDING * self._size
            if (points @ normal).max() > distances[other] / 2.0 + tolerance:
                cut(cell, sites[index] + arms[other] / 2.0, normal, tolerance, self._inside)
                points = _points_of(cell) - sites[index]
        # Triangulating a cap whose outline crosses itself can leave small holes.
        for loop in loops_along([edge for edge in cell.edges if edge.is_boundary]):
            cover(cell, loop, self._inside)
        self._map_inside(cell)
        smallest = _CRUMB * self.volume
        return (part for part in _parts_of(cell) if part.calc_volume(signed=True) > smallest)

    def _map_inside(self, cell: Struct) -> None:
        """New faces are laid flat in the UV map, at one unit for the diagonal."""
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


def _triangulate_bent(mesh: Struct) -> None:
    """As Blender draws them, so that the shape stays. A bent face has no one section."""
    bent = [face for face in mesh.faces if len(face.verts) > 3 and not is_convex(face)]
    bmesh.ops.triangulate(mesh, faces=bent, quad_method="FIXED", ngon_method="EAR_CLIP")


def _parts_of(cell: Struct) -> list[Struct]:
    """Shells that overlap, or of which one is a void in the other, stay together."""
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
