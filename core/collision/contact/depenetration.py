"""Depenetration: contacts that push a codimensional mesh out of what it already intersects.

The way out of a solid is along the solid's normals. Two sheets have no inside, so they move to
shorten the contour along which they intersect, until it shrinks to a point or runs off a boundary
(Volino and Magnenat-Thalmann, "Resolving Surface Collisions through Intersection Contour
Minimization", 2006).
"""

import numpy as np

from ...arrays import Array, Floats, IndexTable, Points, Triangles
from ...geometry.areas import area_sums
from ...geometry.closest import closest_on_triangle, load_corners
from ...geometry.normals import unit_rows
from ...geometry.weld import diagonal
from ...jit import kernel
from ...numerics.graphs import connected_parts
from ...numerics.vectors import (
    ZERO,
    add,
    add_scaled,
    add_to,
    cross,
    dot,
    load,
    scale,
    store,
    sub,
    unit,
)
from .intersections import pierces
from .meshes import MeshArrays, MeshSet
from .proximity_pairs import PAIR, ProximityPairs

# The weight of the direction between two sheets' centroids, beside the contour's gradient. A
# straight contour from boundary to boundary has no gradient, so it needs this to be resolved.
_CENTROID_BIAS = 0.5
_UPWARD_BIAS = 0.2  # In sizes of a sheet. It has no effect on one that goes round a body.
_MIN_SINE = 0.05  # Between an edge and the face that it pierces. The gradient divides by it.


def outward_normals(meshes: MeshSet, first: int, second: int) -> Points | None:
    """For the points of whichever of two meshes have an inside, and zero elsewhere.

    To a garment with a higher layer, one with a lower is a solid.
    """
    a, b = meshes.all[first], meshes.all[second]
    positions, is_codim = meshes.arrays.paths[0], bool(a.codim or b.codim)
    inner = None
    if a.codim and b.codim and a.has_faces and b.has_faces and a.codim.layer != b.codim.layer:
        inner = first if a.codim.layer < b.codim.layer else second
    normals, has_inside = np.zeros_like(positions), False
    for index in (first, second) if first != second else ():
        mesh, own = meshes.all[index], meshes.ranges[index]
        if index == inner or (mesh.outward and (is_codim or mesh.nodes is not None)):
            sums, has_inside = area_sums(positions[own], mesh.triangles), True
            signs = mesh.outward or _away_from_middle(positions[own], sums, mesh.triangles)
            normals[own] = signs * unit_rows(sums)
    return normals if has_inside else None


def _away_from_middle(points: Points, areas: Points, triangles: Triangles) -> Array:
    """(points, 1): the sign that turns each panel of a garment outward, or a flat sheet upward."""
    arms = points - points.mean(axis=0) + (0.0, 0.0, _UPWARD_BIAS * diagonal(points))
    panel_of = connected_parts(len(points), triangles)
    return np.where(np.bincount(panel_of, (areas * arms).sum(axis=1)) < 0.0, -1.0, 1.0)[
        panel_of, None
    ]


def depenetration_pairs(
    meshes: MeshSet, intersections: IndexTable, outward: Points | None, indices: tuple[int, int]
) -> ProximityPairs:
    """Pairs with an infinite gap, which always push along their normals and limit no step.

    intersections: (n, 2), the triangles that intersect.
    outward: (points, 3), the normals at a solid's points and zero elsewhere. None for two sheets.
    indices: the two meshes.
    """
    arrays, dynamic_weights = meshes.arrays, meshes.embedding.dynamic_weights
    pairs = np.zeros(6 * len(intersections), PAIR)
    vectors = np.zeros_like(arrays.rest) if outward is None else outward
    count = _find_piercings(arrays, dynamic_weights, intersections, outward is None, vectors, pairs)
    pairs = pairs[:count]
    if outward is None:
        # One edge's gradient is mostly noise, so each connected contour moves by its mean gradient.
        contours = connected_parts(len(vectors), arrays.triangles[intersections.ravel()])
        sums = np.column_stack([np.bincount(contours, along) for along in vectors.T])
        first, second = contours[pairs["points"][:, :2].T]
        directions = (sums[first] - sums[second]) / np.bincount(first)[first, None]
        ours, theirs = (arrays.paths[0, meshes.ranges[index]].mean(axis=0) for index in indices)
        is_ours = pairs["points"][:, :1] < meshes.ranges[indices[0]].stop
        directions += np.where(is_ours, _CENTROID_BIAS, -_CENTROID_BIAS) * unit_rows(ours - theirs)
        is_fold = (first == second)[:, None]  # Both sides are on one contour, so its sums cancel.
        pairs["normal"] = unit_rows(np.where(is_fold, pairs["normal"], directions))
    pairs["gap"], pairs["is_active"] = np.inf, True
    return pairs


@kernel
def _find_piercings(
    arrays: MeshArrays,
    dynamic_weights: Floats,
    intersections: IndexTable,
    are_sheets: bool,
    vectors: Points,
    pairs: ProximityPairs,
) -> int:
    """For each edge that pierces a face, pair the end that is behind the face with that face.

    vectors: for sheets, the directions that shorten the contour are added to it. For a solid, it
    holds the outward normals. Returns the number of pairs.
    """
    count, positions = 0, arrays.paths[0]
    for index in range(6 * len(intersections)):
        row, side, corner = index // 6, index % 6 // 3, index % 3
        own = arrays.triangles[intersections[row, side]]
        face = arrays.triangles[intersections[row, 1 - side]]
        a, b, c = own[corner], own[(corner + 1) % 3], own[(corner + 2) % 3]
        if not pierces(arrays, a, b, face):
            continue
        corners, tail = load_corners(positions, face), load(positions[a])
        normal = unit(cross(sub(corners[1], corners[0]), sub(corners[2], corners[0])), ZERO)
        edge = sub(load(positions[b]), tail)
        if are_sheets:
            own_normal, along = cross(edge, sub(load(positions[c]), tail)), unit(edge, ZERO)
            # The contour's direction, from the edge into the edge's own triangle.
            contour = unit(cross(normal, own_normal), ZERO)
            contour = scale(contour, np.sign(dot(contour, cross(own_normal, edge))))
            sine = dot(along, normal)
            slope = -dot(along, contour) * sine / max(sine**2, _MIN_SINE**2)
            direction = add_scaled(contour, normal, slope)
            if own[1] == own[2]:  # A rod is pulled out along itself.
                direction = scale(along, 1.0 if a > b else -1.0)
            add_to(vectors[a], direction, 1.0)
            add_to(vectors[face[0]], direction, -1.0)
        else:
            normals = load_corners(vectors, face)
            direction = add(add(normals[0], normals[1]), normals[2])
            if dot(direction, direction) == 0.0:  # The edge is the solid's, and the face is not.
                direction = scale(add(load(vectors[a]), load(vectors[b])), -1.0)
        behind = a if dot(edge, normal) * dot(direction, normal) > 0.0 else b
        i, j, k = face
        face_weight = min(dynamic_weights[i], dynamic_weights[j], dynamic_weights[k])
        if dynamic_weights[behind] > 0.0 or face_weight > 0.0:
            pair = pairs[count]
            pair.points[0], pair.points[1], pair.points[2], pair.points[3] = behind, i, j, k
            u, v, w = closest_on_triangle(load(positions[behind]), corners)
            pair.weights[0], pair.weights[1], pair.weights[2], pair.weights[3] = 1.0, -u, -v, -w
            store(pair.normal, unit(direction, ZERO))
            count += 1
    return count
