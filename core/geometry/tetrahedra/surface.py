"""The surface through which a mesh of tetrahedra collides. It is about as fine as its elements.

Faces that are larger than an element are split, or a whole face's load would bear on its corners.
Those that are much smaller are merged, so that a dense mesh costs no more than a light one.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Indices, Points, Triangles
from ...numerics.graphs import is_among
from ..decimate import decimate
from ..normals import area_vectors
from .fill import TetrahedralMesh

_MIN_EDGE = 0.6  # In elements. Shorter edges are merged,
_MIN_DECIMATION = 1.5  # if that could leave this many times fewer faces.


class ContactSurface(NamedTuple):
    points: Indices  # Among those of the refined mesh.
    triangles: Triangles  # A whole surface.
    # The faces that were split. They collide too, since they stay flat in what is shown.
    coarse_triangles: Triangles


def contact_surface(
    rest: Points, triangles: Triangles, filling: TetrahedralMesh, tolerance: float
) -> ContactSurface:
    """tolerance: how far merging may move the surface at a time, in metres."""
    _, pieces, unsplit = filling.refinement
    is_split = ~np.isin(triangles.view("V12"), unsplit.view("V12")).ravel()
    length, coarse = _MIN_EDGE * filling.element_size, triangles[is_split]
    fewest = np.linalg.norm(area_vectors(rest, unsplit), axis=1).sum() / length**2
    if len(unsplit) > _MIN_DECIMATION * fewest:
        no_outlines = np.zeros(len(rest), np.int32)
        unsplit = decimate(
            rest, unsplit, length, no_outlines, is_among(len(rest), coarse), tolerance
        ).triangles
    points, corners = np.unique(np.vstack([unsplit, pieces, coarse]), return_inverse=True)
    whole, coarse = np.split(corners.reshape(-1, 3).astype(np.int32), [len(unsplit) + len(pieces)])
    return ContactSurface(points, whole, coarse)
