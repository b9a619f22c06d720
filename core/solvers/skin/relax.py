"""The relaxation layer: the skin is an elastic sheet, tied to its animation by springs.

Each iteration asks every triangle for its nearest unstrained shape, and moves all vertices toward
those at once. Springs along edges would do the same, but differently on every tessellation.
"""

import math

import numpy as np

from ...arrays import Array, Floats, Points, Table, Triangles
from ...geometry.paths import slide
from ...jit import inline, kernel
from ...numerics.graphs import cells_around
from ...numerics.lane_matrix import LaneMatrix
from ...numerics.lanes import Lanes
from ...numerics.sparse import sparse
from ...numerics.vectors import TINY, ZERO, add, add_scaled, dot, load, scale, store, sub
from ...scene import Layer
from ...settings.skin import RelaxSettings
from ...threads import in_parallel
from .figure import Figure
from .motion import Motion
from .shaping import ShapingLayer

ITERATIONS, CYCLES = 4, 2
_CRUSHED = 0.1  # A stretch under which the direction to push in is mostly noise.


class RelaxLayer(ShapingLayer):
    def __init__(self, layer: Layer, figure: Figure) -> None:
        super().__init__(layer, figure)
        assert isinstance(layer.settings, RelaxSettings)
        self._settings = settings = layer.settings
        membrane, triangles = figure.membrane, figure.triangles
        self._diffusion = membrane.diffusion(settings.distance)
        self._weights_of_sides = membrane.side_weights * (settings.distance**2 / membrane.mean_area)
        self._first_shapes = _shapes_of(figure.first_rest, triangles)
        corners = np.arange(triangles.size)
        shape = (figure.count, len(corners))
        self._gather = LaneMatrix(sparse(shape, triangles.ravel(), corners, np.ones(len(corners))))
        self._corner_forces = np.zeros((len(corners), 4), np.float32)
        self._around = cells_around(figure.count, triangles)

    def offsets(self, motion: Motion) -> Points:
        figure, points, settings = self.figure, motion.points, self._settings
        is_first = figure.rest is figure.first_rest
        shapes = self._first_shapes if is_first else _shapes_of(figure.rest, figure.triangles)
        sheet = (figure.triangles, shapes, self._weights_of_sides, settings.push, settings.pull)
        places, anchors = points.copy(), np.zeros((figure.count, 4), np.float32)
        for _ in range(ITERATIONS):
            in_parallel(_forces, len(shapes), *sheet, places, self._corner_forces, weight=2.0)
            forces = self._gather.multiply(self._corner_forces, base=anchors)
            steps = self._diffusion.solve(forces, CYCLES)
            _advance(steps, figure.membrane.masses, points, places, anchors)
        offsets = places - points
        if settings.slide:
            normals = figure.normals(points)
            offsets -= normals * np.einsum("ni,ni->n", offsets, normals)[:, None]
            slide(self._around, figure.triangles, points, offsets)
        return offsets


def _shapes_of(rest: Points, triangles: Triangles) -> Table:
    """(triangles, 3): each laid flat, with corners at (0, 0), (base, 0) and (shift, height)."""
    first, second = (rest[triangles[:, corner]] - rest[triangles[:, 0]] for corner in (1, 2))
    base = np.linalg.norm(first, axis=1) + TINY
    height = np.linalg.norm(np.cross(first, second), axis=1) / base
    return np.column_stack([base, (first * second).sum(axis=1) / base, height])


@inline
def _correction(square: float, push: float, pull: float) -> float:
    """The share by which a direction that is stretched this much, squared, should grow."""
    stretch = math.sqrt(max(square, _CRUSHED**2))
    return (pull if stretch > 1.0 else push) * (1.0 / stretch - 1.0)


@kernel
def _forces(
    start: int,
    stop: int,
    triangles: Triangles,
    shapes: Table,
    weights: Table,
    push: float,
    pull: float,
    places: Points,
    forces: Lanes,
) -> None:
    for index in range(start, stop):
        base, shift, height = load(shapes[index])
        first = load(places[triangles[index, 0]])
        du = dv = ZERO
        if height > 1e-4 * max(base, abs(shift)):
            u = scale(sub(load(places[triangles[index, 1]]), first), 1.0 / base)
            v = add_scaled(sub(load(places[triangles[index, 2]]), first), u, -shift)
            v = scale(v, 1.0 / height)
            uu, uv, vv = dot(u, u), dot(u, v), dot(v, v)
            mean, half = 0.5 * (uu + vv), 0.5 * (uu - vv)
            radius = math.sqrt(half * half + uv * uv)
            most, least = _correction(mean + radius, push, pull), _correction(mean - radius, push, pull)
            even, uneven = 0.5 * (most + least), 0.5 * (most - least) / max(radius, 1e-12)
            du = add_scaled(scale(u, even + uneven * half), v, uneven * uv)
            dv = add_scaled(scale(v, even - uneven * half), u, uneven * uv)
        ab, ac = scale(du, base), add_scaled(scale(du, shift), dv, height)
        along_bc, along_ac, along_ab = load(weights[index])
        bc, ab, ac = scale(sub(ac, ab), along_bc), scale(ab, along_ab), scale(ac, along_ac)
        store(forces[3 * index], sub(scale(ab, -1.0), ac))
        store(forces[3 * index + 1], sub(ab, bc))
        store(forces[3 * index + 2], add(ac, bc))


@kernel
def _advance(steps: Lanes, masses: Floats, points: Points, places: Points, anchors: Lanes) -> None:
    for vertex in range(len(points)):
        place = add(load(places[vertex]), load(steps[vertex]))
        store(places[vertex], place)
        store(anchors[vertex], scale(sub(load(points[vertex]), place), masses[vertex]))
