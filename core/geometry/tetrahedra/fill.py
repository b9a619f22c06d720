"""Filling a mesh with about a given number of tetrahedra, in three steps.

1. Rays along the axes mark the filled voxels, and the cracks between them (`voxels.py`).
2. Tetrahedra are chosen from a body-centred cubic lattice to cover those (`stars.py`).
3. The outer nodes are moved onto the surface, as far as angles allow (`fit.py`).

The mesh's own vertices are then embedded in the result (`embedding.py`).
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, Points, Table, Tetrahedra, Triangles
from ...errors import BakeError
from ..bvh import order_for_bvh
from ..capsules import principal_axes
from ..normals import area_vectors, enclosed_volume, outward_sign, unit_rows, vertex_normals
from ..refine import Refinement, refine
from ..weld import is_closed
from .embedding import embed, nodes_near, on_one_piece, seams_of
from .fit import SurfaceSamples, fit
from .shape import pieces_of
from .stars import CELL, StarMesh, stars_of
from .voxels import Voxelisation, coated, interior, strides_of, voxelise

_TETRAHEDRA_PER_CELL = 12  # In a body-centred cubic lattice.
_MAX_CELLS = 2**26 // CELL**3  # This bounds the memory, for a mesh that is mostly empty space.
_PROBE = 40  # Voxels along each side, for a first estimate of the volume.
# A mesh whose mean thickness is under this fraction of its length has no volume.
_MIN_THICKNESS = 1e-4
# A mesh is a sheet if its summed area vector is over this fraction of its area. That is 1 for a
# plane, and 0.5 for a dome.
_MAX_ONE_SIDED = 0.7
# At finding the cell size that gives the wanted count. Each voxelises the mesh again.
_MAX_ATTEMPTS = 5


class TetrahedralMesh(NamedTuple):
    nodes: Points  # Those of each connected piece are consecutive.
    tetrahedra: Tetrahedra  # In the order of their lowest nodes.
    element_size: float  # The side of a cell of the lattice.
    refinement: Refinement  # The mesh, with its edges split to about that size.
    corners: Tetrahedra  # For each point of the refined mesh, the four nodes that carry it,
    weights: Table  # and their barycentric weights.

    def carried(self, nodes: Points, count: int) -> Points:
        """Where nodes put the first points of the refined mesh, which are the mesh's own."""
        return np.einsum(
            "pk,pki->pi", self.weights[:count], nodes.take(self.corners[:count], axis=0)
        )


class _Trial(NamedTuple):
    origin: Array
    voxel: Array  # The lengths of a voxel's three sides.
    solid: Voxelisation
    stars: StarMesh


def tetrahedralise(name: str, points: Points, triangles: Triangles, count: int) -> TetrahedralMesh:
    """At most `count` tetrahedra, unless the mesh has too many pieces for so few."""
    if not len(triangles):
        raise _no_volume(name)
    centre = points[triangles[0, 0]]
    axes = _tightest_axes(points - centre, triangles)
    local = np.einsum("ni,ai->na", points - centre, axes)
    origin, voxel, solid, stars = _lattice_for(name, local, triangles, count)

    cell = CELL * voxel.prod() ** (1 / 3)
    refinement = refine(local, triangles, cell, 2 * len(stars.tetrahedra))
    fine, faces = refinement.extend(local), np.vstack([triangles, refinement.triangles])
    in_voxels = (fine - origin) / voxel
    # Search from just under the surface, since across a narrow gap the other side may be nearer.
    probes = in_voxels - 0.9 * outward_sign(local, triangles) * vertex_normals(fine, faces)
    starts = nodes_near(stars.node_at, probes, stars.nodes)
    seams = seams_of(starts, faces, pieces_of(stars.tetrahedra))
    seams = seams[np.ptp(fine[seams], axis=1).max(axis=1) <= cell]
    if len(seams):  # Join the pieces that only a bare surface connects, such as open planks.
        stars = stars_of(solid := coated(solid, in_voxels, seams))
        starts = nodes_near(stars.node_at, probes, stars.nodes)

    nodes, normals = stars.nodes * voxel + origin, unit_rows(area_vectors(local, triangles))
    positions, directions, owners = _surface_samples(solid, normals, stars.node_at)
    samples = SurfaceSamples(np.add(origin, voxel * positions), directions, owners)
    fit(nodes, stars.tetrahedra, samples, _volume(local, triangles, solid, voxel.prod()), cell)

    piece_of = pieces_of(stars.tetrahedra)
    starts = on_one_piece(starts, faces, piece_of)
    is_used = np.isin(piece_of, piece_of[starts])
    numbers = np.cumsum(is_used, dtype=np.int32) - 1
    nodes, tetrahedra = nodes[is_used], numbers[stars.tetrahedra[is_used[stars.tetrahedra[:, 0]]]]
    order = _near_in_memory(nodes, piece_of[is_used])
    ranks = np.argsort(order).astype(np.int32)
    nodes = nodes[order]
    tetrahedra = ranks[tetrahedra[np.argsort(ranks[tetrahedra].min(axis=1), kind="stable")]]
    corners, weights = embed(nodes, tetrahedra, fine, faces, ranks[numbers[starts]])
    nodes = np.einsum("na,ai->ni", nodes, axes) + centre
    return TetrahedralMesh(nodes, tetrahedra, cell, refinement, corners, weights)


def _near_in_memory(nodes: Points, piece_of: Array) -> Array:
    """An order of the nodes in which each piece is one range, and any range is compact in space."""
    order = order_for_bvh(nodes, np.arange(len(nodes))[:, None])
    return order[np.argsort(piece_of[order], kind="stable")]


def _no_volume(name: str) -> BakeError:
    remedy = "Give it thickness, or use Cloth for a sheet that drapes, or Skin to make it wobble"
    return BakeError(name, "it has no volume to fill", remedy)


def _tightest_axes(points: Points, triangles: Triangles) -> Array:
    """Rows of axes that box the mesh tightly, so that the lattice follows its flat faces."""
    areas = area_vectors(points, triangles)
    largest = np.argsort(-(areas**2).sum(axis=1), kind="stable")[:4]
    corners = points[triangles[largest]]
    normals = np.repeat(unit_rows(areas[largest]), 3, axis=0)
    edges = unit_rows((corners - np.roll(corners, 1, axis=1)).reshape(-1, 3))
    principal = principal_axes(points)
    principal[2] = np.cross(principal[0], principal[1])
    frames = np.stack([edges, np.cross(normals, edges), normals], axis=1)

    best, least, some = np.eye(3), np.inf, points[:: len(points) // 5000 + 1]
    for axes in (best, *frames[normals.any(axis=1)], principal):
        volume = np.ptp(np.einsum("ni,ai->an", some, axes), axis=1).prod()
        if volume < 0.9 * least:
            best, least = axes, volume
    return best


def _lattice_for(name: str, points: Points, triangles: Triangles, count: int) -> _Trial:
    """Search for the cell size that gives a little under `count` tetrahedra."""
    used = points[np.unique(triangles)]
    low, size = used.min(axis=0), np.ptp(used, axis=0)
    if size.min() <= _MIN_THICKNESS * size.max():
        raise _no_volume(name)
    inside, _ = interior((points - low) / size * _PROBE + 1.0, triangles, (_PROBE + 2,) * 3)
    volume = np.count_nonzero(inside) * size.prod() / _PROBE**3
    facings = area_vectors(points, triangles)
    area = np.linalg.norm(facings, axis=1).sum()
    is_sheet = np.linalg.norm(facings.sum(axis=0)) > _MAX_ONE_SIDED * area
    is_hollow = volume <= _MIN_THICKNESS * size.max() * area
    if is_sheet or (is_hollow and not is_closed(points, triangles)):
        raise _no_volume(name)

    cell = size.max()
    while _TETRAHEDRA_PER_CELL * volume / cell**3 + 2.0 * area / cell**2 < 0.9 * count:
        cell *= 0.99
    best, least = None, np.inf
    for _ in range(_MAX_ATTEMPTS):
        while (size / cell + 2.0).prod() > _MAX_CELLS:
            cell *= 1.02
        trial = _trial(points, triangles, low, size, cell)
        ratio = len(trial.stars.tetrahedra) / count
        if (miss := 1.0 - ratio if ratio <= 1.0 else ratio) < least:
            best, least = trial, miss
        if least < 0.15:
            break
        cell *= (ratio / 0.92) ** 0.4
    assert best is not None
    return best


def _trial(points: Points, triangles: Triangles, low: Array, size: Array, cell: float) -> _Trial:
    """Cells are stretched a little to fit the box, so that a box's own faces come out exact."""
    cells, sides, left = np.ones(3), np.ones(3), cell**3
    for done, axis in enumerate(np.argsort(size, kind="stable")):
        wanted = left ** (1 / (3 - done))
        cells[axis] = max(round(size[axis] / wanted), 1)
        sides[axis] = max(size[axis] / cells[axis], 0.7 * wanted)
        left /= sides[axis]
    origin, voxel = low + (size - (cells + 2.0) * sides) / 2.0, sides / CELL
    x, y, z = (int(each + 2) * CELL for each in cells)
    solid = voxelise((points - origin) / voxel, triangles, (x, y, z))
    return _Trial(origin, voxel, solid, stars_of(solid))


def _surface_samples(
    solid: Voxelisation, normals: Points, node_at: Array
) -> tuple[Array, Array, Array]:
    """A position, an outward normal and a core node for each exposed face of a voxel.

    Where the mesh passes between the two voxels, the position and the normal are those of the mesh.
    """
    filled, parts = solid.filled.ravel(), []
    for axis, stride in enumerate(strides_of(solid.filled.shape)):
        found, gaps = solid.crossings[axis], solid.gaps[axis]
        order = np.argsort(found.voxels, kind="stable")
        crossed = np.append(found.voxels[order], -1)
        faces = np.union1d(np.flatnonzero(filled[:-stride] != filled[stride:]), gaps)
        for sign, own, side in ((1.0, 0, "left"), (-1.0, stride, "right")):
            bare = faces[filled[faces + own]]
            positions = np.column_stack(np.unravel_index(bare, solid.filled.shape)) + 0.5
            positions[:, axis] += 0.5
            directions = np.tile(sign * np.eye(3)[axis], (len(bare), 1))
            nearest = crossed[:-1].searchsorted(bare, side) - (sign < 0.0)  # type: ignore[call-overload]
            hit = crossed[nearest] == bare
            positions[hit] = found.points[order[nearest[hit]]]
            facing = normals[found.triangles[order[nearest[hit]]]]
            directions[hit] = facing * np.copysign(1.0, sign * facing[:, axis, None])
            parts.append((positions, directions, node_at.ravel()[bare + own]))
    positions, directions, owners = map(np.concatenate, zip(*parts, strict=True))
    return positions, directions, owners


def _volume(points: Points, triangles: Triangles, solid: Voxelisation, per_voxel: float) -> float:
    """The volume that the tetrahedra should have."""
    counted = solid.inside_count * per_voxel
    exact = abs(enclosed_volume(points, triangles))
    if abs(exact - counted) < 0.02 * counted:  # Otherwise the mesh is open, or overlaps itself.
        counted = exact
    return max(counted, 0.9 * np.count_nonzero(solid.filled) * per_voxel)
