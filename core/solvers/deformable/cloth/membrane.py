"""Building a cloth's membrane elements, and finding the substep that they allow."""

import math

import numpy as np

from ....arrays import Array, Floats, Points, Triangles
from ....geometry.normals import area_vectors, unit_rows
from ....geometry.weld import diagonal
from ....numerics.batches import batched
from ....settings.cloth import ClothSettings
from ..explicit.membrane import MEMBRANE
from . import constants


def warp_directions(rest: Points, triangles: Triangles, warps: Points, grain: float) -> Points:
    """The unit vector along the warp in each triangle.

    warps: the direction at each node, or zero if it is not known.
    grain: the angle by which the threads are turned from that, in radians.
    """
    normals = unit_rows(area_vectors(rest, triangles))
    rows, given = np.arange(len(triangles)), warps[triangles]
    given = given - normals[:, None] * np.einsum("tki,ti->tk", given, normals)[..., None]
    given = given[rows, np.linalg.norm(given, axis=2).argmax(axis=1)]
    # Otherwise one thread runs along the shortest side, which is never a quad's diagonal.
    sides = rest[np.roll(triangles, -1, axis=1)] - rest[triangles]
    along = unit_rows(sides[rows, np.linalg.norm(sides, axis=2).argmin(axis=1)])
    across = np.cross(normals, along)
    steepness = [abs((each * constants.WARP_AXIS).sum(axis=1)) for each in (along, across)]
    guessed = np.where(np.greater(*steepness)[:, None], along, across)
    warp = np.where(np.linalg.norm(given, axis=1, keepdims=True) > 0.5, unit_rows(given), guessed)
    return math.cos(grain) * warp + math.sin(grain) * np.cross(normals, warp)


def build_membranes(
    rest: Points,
    triangles: Triangles,
    masses: Floats,
    settings: ClothSettings,
    warp: Points,
    paints: tuple[Floats, Floats, Floats, Floats],
    pressures: Floats | float,
) -> tuple[Array, float]:
    """The batches, and their longest stable substep in seconds. The symbols are the element's.

    warp: see `warp_directions`. pressures: along each normal, in Pa.
    paints: at each node, its Bunching, its Elastic, the factor on its stiffness, and its scale.
    """
    bunching, elastic, stiffening, scales = (each[triangles].mean(axis=1) for each in paints)
    e, f = (rest[triangles[:, k]] - rest[triangles[:, 0]] for k in (1, 2))
    normals = np.cross(e, f)
    squares = np.square(normals).sum(axis=1, keepdims=True)
    areas, weft = np.sqrt(squares[:, 0]) / 2.0, np.cross(unit_rows(normals), warp)
    duals = np.stack([np.cross(f, normals), np.cross(normals, e)], axis=1) / squares[..., None]
    threads = np.einsum("tsi,tki->tsk", np.stack([warp, weft], axis=1), duals)
    threads /= ((1.0 - settings.elastic * elastic) * scales)[:, None, None]
    areas = areas * scales**2

    density, g = settings.area_density, constants.STANDARD_GRAVITY
    ceiling = constants.MAX_STIFFNESS * density * g * diagonal(rest)
    stretches = settings.stretch * np.array([1.0, settings.weft])
    stretches *= min(ceiling / stretches.max(), 1.0)
    stretch = stretches.max()
    shears = np.minimum(settings.shear * stiffening, stretch)
    # With each node's mass divided among its triangles, the highest frequency of the mesh is no
    # higher than that of its fastest triangle.
    inverse_masses = (np.bincount(triangles.ravel(), None, len(masses)) / masses)[triangles]
    gradients = np.concatenate([-threads.sum(axis=2, keepdims=True), threads], axis=2)
    own = np.einsum("tsk,tk->ts", gradients**2, inverse_masses)
    eigenvalues = areas * ((stretches * own).max(axis=1) + shears * own.sum(axis=1))
    frequency = math.sqrt(np.quantile(eigenvalues, constants.MEMBRANE_QUANTILE)) * 1.01
    wave_speed = math.sqrt(stretch / density)
    damping_time = settings.damping * constants.DAMPED_WAVELENGTH / (math.pi * wave_speed)
    ratio = np.clip(damping_time * frequency / 2.0, *constants.MESH_DAMPING_RATIO)
    dt = 2.0 / frequency * (math.hypot(1.0, ratio) - ratio)  # The limit for a damped oscillator.

    areas = areas * np.minimum(frequency**2 / eigenvalues, 1.0)  # This softens the fastest.
    compressions = np.minimum(settings.compression * (1.0 - bunching) * stiffening, 1.0)
    membranes = batched(
        MEMBRANE,
        nodes=triangles,
        threads=threads.reshape(-1, 4),
        stretch=np.outer(areas, stretches),
        compression=compressions,
        shear=areas * shears,
        damping_time=np.full(len(areas), 2.0 * ratio / frequency),
        pressure=np.full(len(areas), pressures / 6.0),
    )
    return membranes, dt
