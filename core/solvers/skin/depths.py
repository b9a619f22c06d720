"""How far under the skin things lie, in the rest pose."""

import numpy as np

from ...arrays import Floats, Indices, Points, Triangles
from ...collision.rays import cast
from ...collision.surfaces import MovingColliders, Surfaces, contains
from ...jit import kernel
from ...numerics.vectors import ZERO, add_scaled, load, scale
from ...scene import Collider
from ...settings.collider import ColliderSettings
from ...source import Span
from ...threads import in_parallel
from .figure import Figure

CLEARANCE = 1e-4  # Of the character's size: what is pushed clear stays clear after rounding.
RAY_WEIGHT = 30.0


def depths_of(figure: Figure, points: Points, triangles: Triangles) -> tuple[Floats, Triangles]:
    """Along the inward normal of each node to a mesh, and the triangle there.

    A depth is 0 inside the mesh, and infinite for a miss.
    """
    return _cast_inward(figure, points, triangles, np.full(figure.count, figure.size), True)


def _cast_inward(
    figure: Figure, points: Points, triangles: Triangles, reaches: Floats, is_solid: bool
) -> tuple[Floats, Triangles]:
    mesh = MovingColliders([Collider("", points, triangles, ColliderSettings())])
    mesh.surfaces.parts["closed"] &= is_solid
    mesh.move(Span([{("", "surface"): points}], 0, 0.0, 0.0))
    rest, depths, hits = figure.first_rest, np.empty(figure.count), np.empty(figure.count, np.int32)
    rays = (rest, figure.normals(rest), CLEARANCE * figure.size, reaches)
    in_parallel(
        _depths, figure.count, mesh.surfaces_at(0.0), *rays, depths, hits, weight=RAY_WEIGHT / 4.0
    )
    return depths, mesh.surfaces.triangles[hits]


def thickness_of(figure: Figure, reaches: Floats) -> Floats:
    """Of the flesh under each node, or infinity where that is beyond its reach."""
    if not len(figure.triangles):
        return np.full(figure.count, np.inf)
    return _cast_inward(figure, figure.first_rest, figure.triangles, reaches, False)[0]


@kernel
def _depths(
    start: int,
    stop: int,
    surfaces: Surfaces,
    points: Points,
    normals: Points,
    skip: float,
    reaches: Floats,
    depths: Floats,
    hits: Indices,
) -> None:
    part = surfaces.parts[0]
    for vertex in range(start, stop):
        inward = scale(load(normals[vertex]), -1.0)
        origin = add_scaled(load(points[vertex]), inward, skip)
        depth, hits[vertex], _, _ = cast(surfaces, part, ZERO, origin, inward, reaches[vertex])
        depths[vertex] = depth + skip if depth >= 0.0 else np.inf
        if depth >= 0.0 and part.closed and contains(surfaces, part, origin, ZERO):
            depths[vertex] = 0.0
