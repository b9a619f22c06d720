"""Moving the outer nodes of a tetrahedral mesh onto the surface, without flattening any element.

Each outer node goes to the minimum of a quadric: the squared distances to the planes of the surface
samples nearest to it. On a flat face that leaves it free to space itself evenly. Near a ridge or a
corner, it lands on that feature.
"""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Flags, Indices, Points, Tetrahedra, Transforms
from ...jit import inline, kernel
from ...numerics.graphs import Lists, cells_around, lists_of, neighbours_in, owners_of
from ...numerics.vectors import (
    ZERO,
    Mat,
    Vec,
    add,
    add_scaled,
    add_to,
    cross,
    determinant,
    dot,
    lerp,
    load,
    load_mat,
    scale,
    solve,
    store,
    sub,
)
from ..areas import area_sums
from ..normals import area_vectors, unit_rows
from .shape import boundary_of, edges_of, volumes_of

# Of any dihedral angle. Flatter elements would make the stiffness ill-conditioned.
_MIN_SINE = math.sin(math.radians(11.0))
_MIN_VOLUME = 0.05  # Of any tetrahedron, as a fraction of one of the lattice.
_ROUNDS = 24  # The last two thirds of them also correct the volume.
_EVENNESS = 0.02  # The weight of even spacing, against 1 for the planes.
# The furthest that the surface is moved to correct the volume, as a fraction of a cell.
_MAX_OFFSET = 0.15


class SurfaceSamples(NamedTuple):
    points: Points
    normals: Points
    # The nearest outer node so far. It changes only along edges, never across a gap.
    nodes: Indices


class _TetMesh(NamedTuple):
    nodes: Points
    tetrahedra: Tetrahedra
    around: Lists  # The tetrahedra of each node.
    ring: Lists  # An inner node's neighbours, or an outer node's along the surface.
    is_outer: Flags


def fit(
    nodes: Points, tetrahedra: Tetrahedra, samples: SurfaceSamples, volume: float, cell: float
) -> None:
    """Move the nodes, in place, to enclose `volume`."""
    count, boundary = len(nodes), boundary_of(tetrahedra)
    is_outer = np.bincount(boundary.ravel(), minlength=count) > 0
    through, along = neighbours_in(count, tetrahedra), neighbours_in(count, boundary)
    inner = ~is_outer[owners_of(through)]
    owners = np.append(owners_of(through)[inner], owners_of(along))
    ring = lists_of(count, owners, np.append(through.items[inner], along.items))
    mesh = _TetMesh(nodes, tetrahedra, cells_around(count, tetrahedra), ring, is_outer)

    min_volume = _MIN_VOLUME * volumes_of(nodes, tetrahedra[:1])[0]
    offset, quadrics = 0.0, np.empty((count, 5, 3))
    for index in range(_ROUNDS):
        if index >= _ROUNDS // 3:
            area = np.linalg.norm(area_vectors(nodes, boundary), axis=1).sum()
            offset += (volume - volumes_of(nodes, tetrahedra).sum()) / area
            offset = min(max(offset, -_MAX_OFFSET * cell), _MAX_OFFSET * cell)
        quadrics[:] = 0.0
        _sum_quadrics(mesh, unit_rows(area_sums(nodes, boundary)), samples, offset, cell, quadrics)
        _move(mesh, quadrics, min_volume)


@kernel
def _sum_quadrics(
    mesh: _TetMesh,
    normals: Points,
    samples: SurfaceSamples,
    offset: float,
    cell: float,
    quadrics: Transforms,
) -> None:
    """Give each sample to its nearest outer node, and add it to that node's quadric.

    quadrics: (nodes, 5, 3), the sums of n n^T, of n (n . p) and of p, for normals n and points p.
    """
    for sample in range(len(samples.nodes)):
        point, normal = load(samples.points[sample]), load(samples.normals[sample])
        start = nearest = samples.nodes[sample]
        least = np.inf
        for entry in range(mesh.ring.starts[start] - 1, mesh.ring.starts[start + 1]):
            node = start if entry < mesh.ring.starts[start] else mesh.ring.items[entry]
            span = sub(load(mesh.nodes[node]), point)
            # Penalise nodes that face away, since the far side of a thin part may be nearer.
            cost = dot(span, span) - cell * cell * min(dot(normal, load(normals[node])), 0.0)
            if mesh.is_outer[node] and cost < least:
                nearest, least = node, cost
        samples.nodes[sample] = nearest
        sums, height = quadrics[nearest], dot(normal, point) + offset
        for axis in range(3):
            add_to(sums[axis], normal, normal[axis])
        add_to(sums[3], normal, height)
        add_to(sums[4], point, 1.0)


@kernel
def _move(mesh: _TetMesh, quadrics: Transforms, min_volume: float) -> None:
    """Move each node toward its goal, by the largest fraction that keeps its elements sound."""
    for node in range(len(mesh.nodes)):
        first, last = mesh.ring.starts[node], mesh.ring.starts[node + 1]
        goal = ZERO
        for entry in range(first, last):
            goal = add_scaled(goal, load(mesh.nodes[mesh.ring.items[entry]]), 1.0 / (last - first))
        if mesh.is_outer[node]:
            goal = _quadric_minimum(quadrics[node], goal)
        start = load(mesh.nodes[node])
        for fraction in (0.8, 0.4, 0.2, 0.08, 0.0):
            store(mesh.nodes[node], lerp(start, goal, fraction))
            if _is_well_shaped(mesh, node, min_volume):
                break


@inline
def _quadric_minimum(sums: Array, middle: Vec) -> Vec:
    x, y, z = load_mat(sums)
    count = x[0] + y[1] + z[2]
    if count == 0.0:
        return middle
    pull = _EVENNESS * count
    planes = (add(x, (pull, 0.0, 0.0)), add(y, (0.0, pull, 0.0)), add(z, (0.0, 0.0, pull)))
    even = lerp(middle, scale(load(sums[4]), 1.0 / count), 0.5)
    return solve(planes, add_scaled(load(sums[3]), even, pull))


@inline
def _is_well_shaped(mesh: _TetMesh, node: int, min_volume: float) -> bool:
    for entry in range(mesh.around.starts[node], mesh.around.starts[node + 1]):
        edges = edges_of(mesh.nodes, mesh.tetrahedra[mesh.around.items[entry]])
        if determinant(edges) < 6.0 * min_volume or not _has_wide_angles(edges):
            return False
    return True


@inline
def _has_wide_angles(edges: Mat) -> bool:
    """Whether the sine of every dihedral angle is at least `_MIN_SINE`.

    The sine at an edge is 6 V |edge| / (|n| |m|), where V is the volume, and n and m are the
    normals of the edge's two faces, each as long as twice its area.
    """
    u, v, w = edges
    vw, wu, uv = cross(v, w), cross(w, u), cross(u, v)
    far = add(add(vw, wu), uv)
    bound = (dot(u, vw) / _MIN_SINE) ** 2
    near_edges = ((u, wu, uv), (v, vw, uv), (w, vw, wu))
    far_edges = ((sub(v, u), uv, far), (sub(w, v), vw, far), (sub(u, w), wu, far))
    wide = True
    for edge, n, m in near_edges + far_edges:
        wide &= bound * dot(edge, edge) >= dot(n, n) * dot(m, m)
    return wide
