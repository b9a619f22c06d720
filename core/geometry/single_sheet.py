"""What is left of a garment without its details, and without the backs and rims of thick parts."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, Floats, Indices, Points, Triangles
from ..numerics.graphs import is_among
from .barycentric import nearest_points
from .details import find_details, rigid_parts
from .normals import area_vectors, vertex_normals
from .thick_sheets import closed_parts, find_sides


class SingleSheet(NamedTuple):
    """All but the triangles have a value for each vertex of the whole mesh."""

    triangles: Triangles
    hosts: Indices  # The vertex of the sheet that stands in for one that is left out, or itself.
    depths: Floats  # How far along its normal the opposite side of a thick part is.
    part_of: Indices
    is_detail: Flags
    is_rigid: Flags  # Whether it belongs to a detail that does not bend.


def single_sheet(
    points: Points,
    triangles: Triangles,
    part_of: Indices,
    max_thickness: float,
    held: Array,
    sewn: Array,
) -> SingleSheet:
    """The mesh must be welded and wound alike.

    max_thickness: over the square root of a side's area. A closed part that is thicker stays whole.
    held, sewn: the vertices that are pinned or stitched, and those that have seams.
    """
    is_front, face_depths = find_sides(points, triangles, part_of, max_thickness)
    count, face_parts = part_of.max() + 1, part_of[triangles[:, 0]]
    face_areas = np.linalg.norm(area_vectors(points, triangles), axis=1)
    areas = np.bincount(face_parts, face_areas * is_front, count).astype(np.float64)
    is_held, is_sewn = is_among(count, part_of[held]), is_among(count, part_of[sewn])
    is_detail = find_details(points, triangles, part_of, areas, is_held, is_sewn)
    is_solid = closed_parts(points, triangles, part_of) & ~is_among(count, face_parts[~is_front])
    is_rigid = is_detail & rigid_parts(points, part_of, areas, is_solid)
    kept = triangles[is_front & ~is_detail[face_parts]]

    valences = np.bincount(triangles.ravel(), minlength=len(points))
    depths = np.bincount(triangles.ravel(), face_depths.repeat(3), len(points)) / valences.clip(1)
    depths[is_detail[part_of]] = 0.0
    hosts = np.arange(len(points), dtype=np.int32)
    if (is_left_out := (valences > 0) & ~is_among(len(points), kept)).any():
        # The back of a thick part searches from its front, since another layer may be nearer to it.
        fronts = points + depths[:, None] * vertex_normals(points, triangles)
        corners, weights = nearest_points(points, kept, fronts[is_left_out])
        hosts[is_left_out] = corners[np.arange(len(corners)), weights.argmax(axis=1)]
    return SingleSheet(kept, hosts, depths, part_of, is_detail[part_of], is_rigid[part_of])
