"""The Wrinkles layer: compressed skin buckles into ridges across the direction of compression.

    h = (2 L / pi) sqrt(e) (|cos(pi d . (p - c) / L)| - 2 / pi)

    h  the height along the normal, whose mean is 0
    L  the layer's Wavelength
    e  the compression, less the Threshold, and d its direction in the rest shape
    p  a vertex at rest

A sine of the amplitude (L / pi) sqrt(e) would take up the skin's spare length. This has the same
height from furrow to ridge, but sharp furrows, as skin does. The waves of nearby centres c are
blended, as in Gabor noise (Lagae and others, 2009). Those lie in a jittered grid in the rest shape,
so the wrinkles stay on the skin, and depend only on the pose.
"""

import math

import numpy as np

from ...arrays import Floats, Points, Table, Triangles
from ...geometry.closest import load_corners
from ...jit import inline, kernel
from ...model.skin import Layer
from ...model.tracks import Note
from ...numerics.noise import hashed
from ...numerics.ramps import smoothstep
from ...numerics.vectors import (
    TINY,
    ZERO,
    Mat,
    Vec,
    add_scaled,
    apply,
    combine,
    cross,
    dot,
    load,
    norm,
    outer,
    perpendicular,
    scale,
    sub,
)
from ...settings.skin import WrinkleSettings
from ...threads import parallel_for
from .constants import MAX_COMPRESSION, WRINKLE_CELL, WRINKLE_CYCLES, WRINKLE_EDGES, WRINKLE_SPREAD
from .deformer import SkinMotion
from .mesh import SkinMesh
from .offset_layer import OffsetLayer


class WrinkleLayer(OffsetLayer):
    cost = 3.0

    def __init__(self, layer: Layer, mesh: SkinMesh) -> None:
        super().__init__(layer, mesh)
        assert isinstance(layer.settings, WrinkleSettings)
        self._settings, wavelength = layer.settings, layer.settings.wavelength
        # Where the edges are too long for a wave, it fades, and does not turn into noise.
        edges = np.sqrt(mesh.membrane.masses * mesh.membrane.mean_area)
        self._gains = layer.settings.depth * smoothstep(wavelength / edges, *WRINKLE_EDGES)
        if (self._gains * layer.weights).sum() < 0.1 * layer.settings.depth * layer.weights.sum():
            remedy = (
                "Subdivide it before its armature, raise Wavelength, or use the wrinkle material"
            )
            mesh.context.notes.append(
                Note(mesh.name, "its faces are too large for its wrinkles", remedy)
            )
        self._diffusion = mesh.membrane.diffusion(WRINKLE_SPREAD * wavelength)
        self._rest = mesh.first_rest - mesh.first_rest.mean(axis=0)
        self._rest_normals = mesh.normals(mesh.first_rest)

    def offsets(self, motion: SkinMotion) -> Points:
        mesh, strains, settings = self.mesh, np.zeros((self.mesh.count, 8)), self._settings
        _sum_strains(mesh.triangles, self._rest, mesh.rest, motion.points, strains)
        for half in (slice(0, 4), slice(4, 8)):
            self._diffusion.loads[:] = strains[:, half] / mesh.membrane.mean_area
            strains[:, half] = self._diffusion.solve(WRINKLE_CYCLES)
        heights, shape = np.empty(mesh.count), (self._rest, self._rest_normals, strains)
        parallel_for(
            _heights,
            mesh.count,
            *shape,
            settings.wavelength,
            settings.threshold,
            heights,
            weight=4.0,
        )
        return (mesh.scale * self._gains * heights)[:, None] * mesh.normals(motion.points)


@kernel
def _sum_strains(
    triangles: Triangles, first: Points, rest: Points, points: Points, out: Table
) -> None:
    """Add each triangle's Green strain, times a third of its area, to its corners.

    The strain is in the axes of the `first` rest shape, as its entries xx, yy, zz, xy, yz and zx.
    """
    for triangle in triangles:
        (a, b, c) = load_corners(first, triangle)
        was = load_corners(rest, triangle)
        now = load_corners(points, triangle)
        normal = cross(sub(b, a), sub(c, a))
        strain = (ZERO, ZERO, ZERO)
        sides = (sub(c, b), sub(a, c), sub(b, a))
        for k in range(3):
            i, j = (k + 1) % 3, (k + 2) % 3
            before, after = sub(was[i], was[j]), sub(now[i], now[j])
            change = dot(sides[k], sides[k]) * (
                dot(after, after) / (dot(before, before) + TINY) - 1.0
            )
            # These are the gradients of two corners' shape functions, times the squared normal.
            u, v = cross(normal, sides[i]), cross(normal, sides[j])
            strain = combine(
                strain, 1.0, combine(outer(u, v), 1.0, outer(v, u), 1.0), -0.25 * change
            )
        gain = 1.0 / (6.0 * norm(normal) ** 3 + 1e-300)
        x, y, z = strain
        for corner in triangle:
            for entry, value in enumerate((x[0], y[1], z[2], x[1], y[2], z[0])):
                out[corner, entry] += gain * value


@kernel
def _heights(
    start: int,
    stop: int,
    rest: Points,
    normals: Points,
    strains: Table,
    wavelength: float,
    threshold: float,
    out: Floats,
) -> None:
    for node in range(start, stop):
        e = strains[node]
        least, direction = _least_in_plane(
            ((e[0], e[3], e[5]), (e[3], e[1], e[4]), (e[5], e[4], e[2])), load(normals[node])
        )
        compression, out[node] = 1.0 - math.sqrt(max(1.0 + 2.0 * least, 0.0)) - threshold, 0.0
        if compression > 0.0:
            # Unlike a plain root, this sets in gradually, so that a wrinkle does not pop up.
            root = min(compression, MAX_COMPRESSION) / math.sqrt(
                min(compression, MAX_COMPRESSION) + threshold + 0.01
            )
            wave = _wave(scale(load(rest[node]), 1.0 / wavelength), direction)
            out[node] = 2.0 * wavelength / math.pi * root * wave


@inline
def _least_in_plane(strain: Mat, normal: Vec) -> tuple[float, Vec]:
    """The least principal value across a normal, and its direction."""
    u = perpendicular(normal)
    v = cross(normal, u)
    uu, uv, vv = dot(u, apply(strain, u)), dot(u, apply(strain, v)), dot(v, apply(strain, v))
    angle = 0.5 * math.atan2(-2.0 * uv, vv - uu)
    return 0.5 * (uu + vv) - math.hypot(0.5 * (uu - vv), uv), add_scaled(
        scale(u, math.cos(angle)), v, math.sin(angle)
    )


@inline
def _wave(place: Vec, direction: Vec) -> float:
    """place: in wavelengths.

    The nearest centres count by far the most, so ridges keep their height.
    """
    x, y, z = scale(place, 1.0 / WRINKLE_CELL)
    total, weights = 0.0, TINY
    for k in range(27):
        i = math.floor(x) + k % 3 - 1
        j = math.floor(y) + k // 3 % 3 - 1
        m = math.floor(z) + k // 9 - 1
        jitter = (hashed(i, j, m, 0), hashed(i, j, m, 1), hashed(i, j, m, 2))
        arm = sub((x, y, z), add_scaled((i + 0.25, j + 0.25, m + 0.25), jitter, 0.5))
        weight = max(1.0 - dot(arm, arm) / 1.5625, 0.0) ** 8
        if weight > 0.0:
            total += weight * abs(math.cos(math.pi * WRINKLE_CELL * dot(arm, direction)))
            weights += weight
    return total / weights - 2.0 / math.pi
