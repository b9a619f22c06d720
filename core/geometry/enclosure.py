"""A hull of few vertices that still holds all its points.

It starts inside, on the points that stick out furthest. Then it takes turns to shrink, as its
volume's gradient says, and to push each face out past the point that is furthest beyond it.
"""

import numpy as np

from ..arrays import Points, Table, Triangles
from ..jit import inline, kernel
from ..numerics.vectors import TINY, ZERO, Vec, add_to, apply, dot, load, sub, unit
from .capsules import principal_axes
from .closest import closest_on_triangle
from .hull import Hull, hull_of, without_slivers
from .normals import area_vectors

_ROUNDS = 12
_THINNEST = 0.005  # As a share of its length. Engines cannot cook a flat hull.
_SHRINKING = 0.3  # Over the root of its number of vertices. More would merge some of them.
_CLOSE = 3e-4  # As a share of its size. The rest is made up by growing it as a whole.
_DETAIL = 8  # The points that it is fitted to, as a multiple of its vertices.


def enclosure(points: Points, most: int) -> Hull:
    """most: at least 4."""
    points = thickened(points)
    whole = hull_of(points, detail := max(_DETAIL * most, 256))
    if len(whole.vertices) <= most:
        return without_slivers(whole)
    # Fitted where it is round, so that a step is as long across a plank as along it.
    middle, axes = whole.vertices.mean(axis=0), principal_axes(whole.vertices)
    sizes = np.ptp((whole.vertices - middle) @ axes.T, axis=0)
    inward = axes.T / sizes
    outline = (whole.vertices - middle) @ inward
    hull, columns = hull_of(outline, most), np.ascontiguousarray(outline.T)
    for left in range(_ROUNDS, 0, -1):
        hull, _ = _fitted(hull, columns, _SHRINKING / most**0.5 * left / _ROUNDS)
    outermost = points if len(whole.vertices) > detail // 2 else whole.vertices
    columns = np.einsum("ni,ij->jn", outermost - middle, inward, order="C")
    for _ in range(_ROUNDS):
        hull, miss = _fitted(hull, columns, 0.0)
        if miss < _CLOSE:
            break

    hull = without_slivers(hull)
    centre, (normals, heights) = hull.vertices.mean(axis=0), hull.planes()
    _heights(normals, columns, needed := np.empty((1, len(normals))))
    base = normals @ centre
    growth = ((needed[0] - base) / np.maximum(heights - base, TINY)).max()
    vertices = (centre + growth * (hull.vertices - centre)) * sizes @ axes + middle
    return Hull(vertices, hull.triangles[:, :: 1 if np.linalg.det(axes) > 0.0 else -1].copy())


def thickened(points: Points) -> Points:
    """The points, or if they lie in a plane or a line, copies of them on each side."""
    for axis in principal_axes(points)[:2]:
        least = _THINNEST * float(np.linalg.norm(np.ptp(points, axis=0)))
        heights = np.einsum("ni,i->n", points, axis)
        if (missing := least - np.ptp(heights)) > 0.0:
            points = np.concatenate([points - 0.5 * missing * axis, points + 0.5 * missing * axis])
    return points


def _fitted(hull: Hull, columns: Table, shrinking: float) -> tuple[Hull, float]:
    miss = _fit(hull.vertices, hull.triangles, area_vectors(*hull), columns, shrinking)
    return hull_of(hull.vertices), miss


@kernel
def _fit(
    vertices: Points, triangles: Triangles, areas: Points, columns: Table, shrinking: float
) -> float:
    """Returns how far a point was beyond a face at most.

    Faces keep their normals meanwhile. A small one that tipped over would be pushed right through.
    """
    for index in range(len(triangles)):
        for corner in triangles[index]:
            add_to(vertices[corner], load(areas[index]), -shrinking)
    miss = 0.0
    for index in range(len(triangles)):
        a, b, c = triangles[index]
        normal = unit(load(areas[index]), ZERO)
        corners = (load(vertices[a]), load(vertices[b]), load(vertices[c]))
        point = _support(normal, columns)
        weights = closest_on_triangle(point, corners)
        beyond = max(dot(sub(point, apply(corners, weights)), normal), 0.0)
        miss = max(miss, beyond)
        for slot in range(3):
            add_to(
                vertices[triangles[index, slot]],
                normal,
                beyond * weights[slot] / dot(weights, weights),
            )
    return miss


@inline
def _support(direction: Vec, columns: Table) -> Vec:
    best, most = 0, -1e300
    for index in range(columns.shape[1]):
        height = dot(direction, (columns[0, index], columns[1, index], columns[2, index]))
        if height > most:
            best, most = index, height
    return columns[0, best], columns[1, best], columns[2, best]


@kernel
def _heights(normals: Points, columns: Table, out: Table) -> None:
    for index in range(len(normals)):
        out[0, index] = dot(load(normals[index]), _support(load(normals[index]), columns))
