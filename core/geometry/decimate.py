"""Decimating a mesh to even, well-shaped triangles over a subset of its vertices.

This is isotropic remeshing with only the steps that make and move no vertex. Half-edge collapses
remove the edges that are shorter than some length, and Delaunay flips then mend the triangles. The
length grows from pass to pass, so that the vertices that remain are an even (Poisson disc) sample.

The mesh may have borders, and edges with more than two faces. Both are called borders here.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Indices, Points, Triangles
from ..jit import inline, kernel, signed
from ..numerics.graphs import components
from ..numerics.vectors import TINY, ZERO, Vec, add, apply, cross, dot, load, norm, sub, unit
from .borders import border_edges
from .closest import closest_on_triangle

_NONE = -1
_GROWTH = math.sqrt(2.0)  # Of the length from pass to pass. Each then about halves the vertices.
_MAX_PASSES = 16
_FLIP_SWEEPS = 3
# As a fraction of a pass's length: how far one collapse or flip may move the surface or an outline.
_MAX_DEVIATION = 0.25
_MIN_TURN_COSINE = 0.5  # A collapse may turn a triangle's normal by 60 degrees.
# Twice a triangle's area, over its longest side squared. No collapse makes one thinner than this.
_MIN_ASPECT = 0.05
# In lengths: an edge that is nearly long enough is not collapsed if that makes a very long one.
_NEARLY_LONG, _VERY_LONG = 0.7, 2.5
# An edge is flipped if the cotangents of its opposite angles sum to less than this. Delaunay's rule
# has 0, at which the diagonals of rectangles would flip to and fro.
_FLIP_COTANGENTS = -0.05
_FLAT_COSINE = 0.8  # A flip may leave a sharper crease than it found, up to 37 degrees.


class Decimation(NamedTuple):
    triangles: Triangles
    survivors: Indices  # For each vertex, the one that it was merged into, or itself.


class _Mesh(NamedTuple):
    """Corner 3 t + k is corner k of triangle t. Each vertex has a linked list of its corners."""

    points: Points
    vertices: Indices  # Of each corner. A deleted triangle has _NONE.
    first_corners: Indices  # Of each vertex.
    next_corners: Indices  # Of each corner.
    outlines: Indices
    is_locked: Flags
    parents: Indices  # The vertex that each was collapsed into.
    has_grown: Flags  # Whether any vertex was collapsed into it.
    tolerance: float


def decimate(
    points: Points,
    triangles: Triangles,
    length: float,
    outlines: Indices,
    is_locked: Flags,
    tolerance: float = math.inf,
) -> Decimation:
    """Remove the edges that are shorter than `length`, wherever the shape allows it.

    outlines: (n,), 0 or a label. Vertices with one label form lines, which are kept as borders are.
    is_locked: (n,), the vertices that must remain.
    tolerance: how far one collapse or flip may move the surface, if less than usual.
    """
    count, vertices = len(points), triangles.flatten()
    itself = np.arange(count, dtype=np.int32)
    lists = (np.full(count, _NONE, np.int32), np.empty_like(vertices))
    mesh = _Mesh(
        points,
        vertices,
        *lists,
        outlines,
        is_locked,
        itself.copy(),
        np.zeros(count, bool),
        float(tolerance),
    )
    _link_corners(mesh)
    # Vertices that cannot move freely clear the space round them first.
    is_free = ~is_locked & (outlines == 0)
    is_free[border_edges(triangles)] = False
    order = np.lexsort((is_free, ~is_locked)).astype(np.int32)
    for level in [*range(_MAX_PASSES, -1, -1), 0]:
        if _collapse_short_edges(mesh, order, length / _GROWTH**level):
            _flip_to_delaunay(mesh, length / _GROWTH**level)
            order = order[mesh.parents[order] == order]

    cluster_of = components(count, itself, mesh.parents)
    survivors, kept = np.empty_like(itself), itself[mesh.parents == itself]
    survivors[cluster_of[kept]] = kept
    return Decimation(vertices[vertices != _NONE].reshape(-1, 3), survivors[cluster_of])


@kernel
def _link_corners(mesh: _Mesh) -> None:
    for corner in range(len(mesh.vertices)):
        _link(mesh, corner, signed(mesh.vertices[corner]))


@kernel
def _collapse_short_edges(mesh: _Mesh, order: Indices, length: float) -> int:
    """Each vertex in turn absorbs its near neighbours, nearest first. Returns how many went."""
    count = 0
    for index in range(len(order)):
        kept = signed(order[index])
        removed = _nearest_removable(mesh, kept, length)
        while removed != _NONE:
            _collapse(mesh, removed, kept)
            removed, count = _nearest_removable(mesh, kept, length), count + 1
    return count


@kernel
def _flip_to_delaunay(mesh: _Mesh, length: float) -> None:
    """Only where vertices were removed, so that a mesh that is coarse enough keeps its faces."""
    for _ in range(_FLIP_SWEEPS):
        for corner in range(len(mesh.vertices)):
            if mesh.vertices[corner] != _NONE and mesh.has_grown[mesh.vertices[corner]]:
                _flip_if_better(mesh, corner, length)


@inline
def _nearest_removable(mesh: _Mesh, kept: int, length: float) -> int:
    nearest, least, corner = signed(_NONE), length * length, signed(mesh.first_corners[kept])
    while corner != _NONE:
        for other in _opposite_edge(mesh, corner):
            edge = sub(load(mesh.points[other]), load(mesh.points[kept]))
            if (
                dot(edge, edge) < least
                and _keeps_lines(mesh, other, kept, length)
                and _keeps_topology(mesh, other, kept)
                and _keeps_shape(mesh, other, kept, length)
            ):
                nearest, least = other, dot(edge, edge)
        corner = mesh.next_corners[corner]
    return nearest


@inline
def _keeps_lines(mesh: _Mesh, removed: int, kept: int, length: float) -> bool:
    """A vertex on a border or an outline may only slide along it, and not from an end or corner."""
    outline = mesh.outlines[removed]
    if mesh.is_locked[removed] or (outline != 0 and mesh.outlines[kept] != outline):
        return False
    # Its other neighbour on each kind of line.
    on_border, on_outline, outline_forks = signed(_NONE), signed(_NONE), False
    corner = signed(mesh.first_corners[removed])
    while corner != _NONE:
        for other in _opposite_edge(mesh, corner):
            if other != kept and other != on_border and _face_count(mesh, other, removed) != 2:
                if on_border != _NONE:
                    return False
                on_border = other
            if other != kept and other != on_outline and mesh.outlines[other] == outline:
                on_outline, outline_forks = other, on_outline != _NONE
        corner = mesh.next_corners[corner]
    if (on_border != _NONE) != (_face_count(mesh, removed, kept) != 2):
        return False
    limit = min(_MAX_DEVIATION * length, mesh.tolerance)
    if on_border != _NONE and _distance(mesh, removed, kept, on_border, on_border) > limit:
        return False
    if outline == 0 or outline_forks:
        return True
    return on_outline != _NONE and _distance(mesh, removed, kept, on_outline, on_outline) <= limit


@inline
def _keeps_topology(mesh: _Mesh, removed: int, kept: int) -> bool:
    """The link condition: the two share only the neighbours that are across their common faces.

    Those must also have other faces, or they would be left with none.
    """
    corner = signed(mesh.first_corners[removed])
    while corner != _NONE:
        for other in _opposite_edge(mesh, corner):
            if other != kept and _face_count(mesh, other, kept):
                has_one_face = mesh.next_corners[mesh.first_corners[other]] == _NONE
                if has_one_face or not _has_face(mesh, other, removed, kept):
                    return False
        corner = mesh.next_corners[corner]
    return True


@inline
def _keeps_shape(mesh: _Mesh, removed: int, kept: int, length: float) -> bool:
    """No triangle turns over or becomes a sliver, and the surface stays near the lost vertex."""
    deviation, corner = np.inf, signed(mesh.first_corners[removed])
    edge = sub(load(mesh.points[removed]), load(mesh.points[kept]))
    is_optional = norm(edge) > _NEARLY_LONG * length
    while corner != _NONE:
        a, b = _opposite_edge(mesh, corner)
        if a != kept and b != kept:
            old, new = _normal(mesh, removed, a, b), _normal(mesh, kept, a, b)
            longest = _longest_squared(mesh, kept, a, b)
            if is_optional and longest > (_VERY_LONG * length) ** 2:
                return False
            old_aspect = norm(old) / _longest_squared(mesh, removed, a, b)
            if norm(new) <= min(_MIN_ASPECT, old_aspect) * longest:
                return False
            # A sliver's own normal means little, but it must not be reversed.
            min_cosine = _MIN_TURN_COSINE if old_aspect > _MIN_ASPECT else 0.0
            if dot(old, new) < min_cosine * norm(old) * norm(new):
                return False
            deviation = min(deviation, _distance(mesh, removed, kept, a, b))
        corner = mesh.next_corners[corner]
    return deviation <= min(_MAX_DEVIATION * length, mesh.tolerance) or deviation == np.inf


@inline
def _collapse(mesh: _Mesh, removed: int, kept: int) -> None:
    while mesh.first_corners[removed] != _NONE:
        corner = signed(mesh.first_corners[removed])
        a, b = _opposite_edge(mesh, corner)
        _unlink(mesh, corner)
        if a == kept or b == kept:
            _unlink(mesh, _following(corner))
            _unlink(mesh, _following(_following(corner)))
        else:
            _link(mesh, corner, kept)
    mesh.parents[removed], mesh.has_grown[kept] = kept, True


@inline
def _flip_if_better(mesh: _Mesh, corner: int, length: float) -> None:
    """Of the edge ab that faces a corner p. Triangles pab and qba become paq and qbp."""
    p, (a, b) = signed(mesh.vertices[corner]), _opposite_edge(mesh, corner)
    at_b = signed(mesh.first_corners[b])
    while at_b != _NONE and mesh.vertices[_following(at_b)] != a:
        at_b = mesh.next_corners[at_b]
    if at_b == _NONE or (mesh.outlines[a] != 0 and mesh.outlines[a] == mesh.outlines[b]):
        return
    q = _opposite_edge(mesh, at_b)[1]
    if _cotangent(mesh, p, a, b) + _cotangent(mesh, q, b, a) > _FLIP_COTANGENTS:
        return
    if _face_count(mesh, a, b) != 2 or _face_count(mesh, p, q):
        return
    old = (unit(_normal(mesh, p, a, b), ZERO), unit(_normal(mesh, q, b, a), ZERO))
    new = (unit(_normal(mesh, p, a, q), ZERO), unit(_normal(mesh, q, b, p), ZERO))
    normal = unit(add(_normal(mesh, p, a, b), _normal(mesh, q, b, a)), ZERO)  # Across both edges.
    deviation = abs(dot(normal, sub(load(mesh.points[p]), load(mesh.points[a]))))
    if (
        deviation <= min(_MAX_DEVIATION * length, mesh.tolerance)
        and min(dot(new[0], normal), dot(new[1], normal)) > 0.0
        and dot(new[0], new[1]) >= min(dot(old[0], old[1]), _FLAT_COSINE)
    ):
        for changed, vertex in ((_following(_following(corner)), q), (_following(at_b), p)):
            _unlink(mesh, changed)
            _link(mesh, changed, vertex)


@inline
def _link(mesh: _Mesh, corner: int, vertex: int) -> None:
    mesh.vertices[corner], mesh.next_corners[corner] = vertex, mesh.first_corners[vertex]
    mesh.first_corners[vertex] = corner


@inline
def _unlink(mesh: _Mesh, corner: int) -> None:
    vertex = mesh.vertices[corner]
    before, mesh.vertices[corner] = mesh.first_corners[vertex], _NONE
    if before == corner:
        mesh.first_corners[vertex] = mesh.next_corners[corner]
        return
    while mesh.next_corners[before] != corner:
        before = mesh.next_corners[before]
    mesh.next_corners[before] = mesh.next_corners[corner]


@inline
def _following(corner: int) -> int:
    """The next corner of the same triangle."""
    return corner - 2 if corner % 3 == 2 else corner + 1


@inline
def _opposite_edge(mesh: _Mesh, corner: int) -> tuple[int, int]:
    second = _following(corner)
    return signed(mesh.vertices[second]), signed(mesh.vertices[_following(second)])


@inline
def _face_count(mesh: _Mesh, tail: int, head: int) -> int:
    count, corner = 0, signed(mesh.first_corners[tail])
    while corner != _NONE:
        a, b = _opposite_edge(mesh, corner)
        count, corner = count + (a == head or b == head), mesh.next_corners[corner]
    return count


@inline
def _has_face(mesh: _Mesh, a: int, b: int, c: int) -> bool:
    corner = signed(mesh.first_corners[a])
    while corner != _NONE:
        if _opposite_edge(mesh, corner) == (b, c) or _opposite_edge(mesh, corner) == (c, b):
            return True
        corner = mesh.next_corners[corner]
    return False


@inline
def _sides(mesh: _Mesh, apex: int, a: int, b: int) -> tuple[Vec, Vec]:
    origin = load(mesh.points[apex])
    return sub(load(mesh.points[a]), origin), sub(load(mesh.points[b]), origin)


@inline
def _normal(mesh: _Mesh, a: int, b: int, c: int) -> Vec:
    """It is as long as twice the triangle's area."""
    u, v = _sides(mesh, a, b, c)
    return cross(u, v)


@inline
def _cotangent(mesh: _Mesh, apex: int, a: int, b: int) -> float:
    u, v = _sides(mesh, apex, a, b)
    return dot(u, v) / (norm(cross(u, v)) + TINY)


@inline
def _longest_squared(mesh: _Mesh, a: int, b: int, c: int) -> float:
    u, v = _sides(mesh, a, b, c)
    return max(dot(u, u), dot(v, v), dot(sub(u, v), sub(u, v)))


@inline
def _distance(mesh: _Mesh, vertex: int, a: int, b: int, c: int) -> float:
    """From a vertex to a triangle, or to a segment if the last corner is repeated."""
    point = load(mesh.points[vertex])
    corners = (load(mesh.points[a]), load(mesh.points[b]), load(mesh.points[c]))
    return norm(sub(apply(corners, closest_on_triangle(point, corners)), point))
