"""Simulating one cloth or soft body from plain arrays, for `physbake.core.simulate`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Triangles
from ..errors import BakeError
from ..geometry.checks import checked_mesh
from ..model.cloth import Cloth
from ..model.scene import Collider, Scene, Stage
from ..model.soft import Soft
from ..model.source import ArraySource
from ..settings.cloth import ClothSettings
from ..settings.collider import ColliderSettings
from ..settings.declare import Unit, specs
from ..settings.soft import SoftSettings
from .kinds import KINDS
from .simulation import simulate

_NAME = "the mesh"  # The body's name, as it appears in error messages.
_MAX_VALUES = 10**9  # The most coordinates in a result, which then takes 8 GB.


def motion_of(
    kind: str,
    vertices: ArrayLike,
    triangles: ArrayLike,
    frames: int,
    fps: float,
    pins: ArrayLike | None,
    colliders: Sequence[tuple[ArrayLike, ArrayLike]],
    values: dict[str, Any],
) -> Array:
    """Check the arguments, and return the (frames, n, 3) simulated positions.

    `physbake.core.simulate` describes the arguments. values: the settings, by name.
    """
    if kind not in {"CLOTH", "SOFT"} or frames < 1 or not 0.0 < fps < np.inf:
        raise ValueError('Use the kind "CLOTH" or "SOFT", and positive frames and fps')
    declared = specs(KINDS[kind].settings)
    usable = {name for name, spec in declared.items() if spec.unit is not Unit.VERTEX_GROUP}
    if unknown := values.keys() - (usable - {"release_frame"}):
        raise ValueError(f"{kind} cannot take {', '.join(sorted(unknown))} here")
    cage, faces = _animated(vertices, triangles, frames)
    weights = np.zeros(cage.shape[1]) if pins is None else np.array(pins, np.float64)
    if weights.shape != cage.shape[1:2] or not ((weights >= 0.0) & (weights <= 1.0)).all():
        raise ValueError("Give pins a weight from 0 to 1 for each vertex")

    channels, obstacles = {(_NAME, "cage"): cage}, []
    for number, collider in enumerate(colliders):
        surface, corners = _animated(*collider, frames)
        obstacles.append(Collider(f"collider {number}", surface[0], corners, ColliderSettings()))
        channels[obstacles[-1].name, "surface"] = surface
    met = frozenset([_NAME, *(each.name for each in obstacles)])
    try:
        body = (
            Cloth(_NAME, cage[0], faces, ClothSettings(**values), met, {"pin_group": weights})
            if kind == "CLOTH"
            else Soft(_NAME, cage[0], faces, SoftSettings(**values), weights, 0.0 * weights, met)
        )
        scene = Scene((Stage((body,), tuple(obstacles)),), frames, 1.0 / fps)
        offsets = [frame.tracks[_NAME][0] for frame in simulate(scene, ArraySource(channels))]
    except BakeError as error:
        raise ValueError(str(error)) from None
    return cage + np.array(offsets)


def _animated(vertices: ArrayLike, triangles: ArrayLike, frames: int) -> tuple[Array, Triangles]:
    """Check a still or animated mesh, and return its (frames, n, 3) vertices and its triangles."""
    rows = np.asarray(vertices, np.float64)
    if (rows.ndim == 3 and len(rows) != frames) or not np.isfinite(rows).all():
        raise ValueError(f"Give finite vertices, and for an animation {frames} rows of them")
    first, faces = checked_mesh(rows[0] if rows.ndim == 3 else rows, triangles)
    if frames * first.size > _MAX_VALUES:
        raise ValueError(f"Ask for at most {_MAX_VALUES // 3:,} vertices times frames")
    return np.array(np.broadcast_to(rows, (frames, *first.shape)), order="C"), faces
