"""How far under the skin things lie, in the rest pose."""

import numpy as np

from ...arrays import Floats, Points, Triangles
from ...collision.rays import cast
from ...collision.surfaces import MovingColliders, Surfaces
from ...jit import kernel
from ...numerics.vectors import add_scaled, load, scale
from ...scene import Collider
from ...settings.collider import ColliderSettings
from ...source import Span
from ...threads import in_parallel
from .figure import Figure

CLEARANCE = 1e-4  # Of the character's size: what is pushed clear stays clear after rounding.
RAY_WEIGHT = 30.0


def depths_of(figure: Figure, points: Points, triangles: Triangles, reach: float) -> Floats:
    """Along the inward normal of each node to a mesh, or infinity if that is out of reach."""
    mesh = MovingColliders([Collider("", points, triangles, ColliderSettings())])
    mesh.move(Span([{("", "surface"): points}], 0, 0.0, 0.0))
    rest, depths = figure.first_rest, np.empty(figure.count)
    rays = (rest, figure.normals(rest), CLEARANCE * figure.size, reach)
    in_parallel(_depths, figure.count, mesh.surfaces, *rays, depths, weight=RAY_WEIGHT / 4.0)
    return depths


def thickness_of(figure: Figure, reach: float) -> Floats:
    """Of the flesh under each node."""
    if not len(figure.triangles):
        return np.full(figure.count, np.inf)
    return depths_of(figure, figure.first_rest, figure.triangles, reach)


@kernel
def _depths(
    start: int,
    stop: int,
    surfaces: Surfaces,
    points: Points,
    normals: Points,
    skip: float,
    reach: float,
    depths: Floats,
) -> None:
    for vertex in range(start, stop):
        inward = scale(load(normals[vertex]), -1.0)
        origin = add_scaled(load(points[vertex]), inward, skip)
        depth = cast(surfaces, surfaces.parts[0], (0.0, 0.0, 0.0), origin, inward, reach)[0]
        depths[vertex] = depth + skip if depth >= 0.0 else np.inf
