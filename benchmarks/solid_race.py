"""A ball, a cantilever and a pile, against the other solvers of tetrahedra.

Our time is the whole bake. A peer is given our tetrahedra, and only simulates. Its substeps are
multiplied by four until it is accurate, or until it has run out of time.
"""

import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import combinations, islice
from typing import Any

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from ..addon.blender.types import Object
from ..addon.demo import props
from ..core.arrays import Array
from ..core.geometry.normals import enclosed_volume
from ..core.geometry.tetrahedra.fill import tetrahedralise
from ..core.geometry.tetrahedra.shape import boundary_of
from ..tests.crossings import points_over_time, surface_of
from . import soft
from .measure import Row, seconds
from .solid_peers import PEERS, Shot

# It takes (frames, bodies, n, 3) points with their triangles, and returns a figure and a verdict.
Judge = Callable[[Array, Array], tuple[str, bool]]
_FRAMES = 48
_SAG, _FREQUENCY = 0.145, 1.615  # Of the cantilever, in metres and hertz, by beam theory.
_SPARE_SECONDS = 8.0  # That a peer has beyond our time.


def rows() -> Iterator[Row]:
    body = props.add_soft_body(soft.ball(_FRAMES), "", **soft.JELLY)
    yield from _race("Ball", [body], [((0, 0, -1), (10, 10, 1))], _bounces)

    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = _FRAMES
    material = {"young_modulus": 1e7, "poisson_ratio": 0.3, "tet_count": 15_000}
    body = props.block("Beam", (0.1, 1.0, 0.1), (0.0, 0.5, 0.0))
    bpy.context.view_layer.update()
    props.paint(body, "Root", (surface_of(body)[0][:, 1] < 1e-3) * 1.0)
    props.add_soft_body(body, "", pin_group="Root", **material)
    yield from _race("Cantilever", [body], [], _swings)

    sides = [
        (sign * np.eye(3)[axis], 0.5 + 1.5 * (1 - np.eye(3)[axis]))
        for axis in (0, 1)
        for sign in (-1, 1)
    ]
    yield from _race(
        "Thirty balls", soft.thirty_balls()[1:], [*sides, ((0, 0, -1), (2, 2, 1))], _stay_apart
    )


def _race(name: str, bodies: list[Object], walls: list[Any], judge: Judge) -> Iterator[Row]:
    bpy.context.view_layer.update()
    (points, triangles), settings = surface_of(bodies[0]), bodies[0].physbake.soft
    nodes, tetrahedra = tetrahedralise(name, points, triangles, settings.tet_count)[:2]
    places = np.array([obj.location - bodies[0].location for obj in bodies])
    pinned = np.flatnonzero(nodes[:, 1] < (1e-3 if settings.pin_group else -np.inf))
    material = (settings.young_modulus, settings.poisson_ratio)
    shot = Shot(
        nodes + places[:, None], tetrahedra, *material, pinned, np.reshape(walls, (-1, 2, 3)) * 1.0
    )

    ours = seconds(bpy.ops.physbake.bake)
    figure, is_good = judge(points_over_time(*bodies), triangles)
    yield Row(f"{name}: physbake", f"{ours:.2f} s; {figure}", "accurate", is_good)
    for peer in filter(find_spec, PEERS):
        figure, theirs = _best_try(peer, shot, judge, ours + _SPARE_SECONDS)
        yield Row(f"... {peer}", figure, "slower", theirs > ours)


def _best_try(peer: str, shot: Shot, judge: Judge, limit: float) -> tuple[str, float]:
    """Its last result, and the time in which it was accurate, which may be infinite."""
    figure = "no run ended"
    for substeps in 4 ** np.arange(6):
        started, frames = time.perf_counter(), [shot.nodes]
        for nodes in islice(PEERS[peer](shot, int(substeps)), _FRAMES - 1):
            frames.append(nodes)
            if (spent := time.perf_counter() - started) > limit:
                return (
                    f"{figure}; {len(frames) - 1} frames of {substeps} substeps took {spent:.0f} s",
                    np.inf,
                )
        is_finite = np.isfinite(frames[-1]).all()
        result, is_good = (
            judge(np.array(frames), boundary_of(shot.tetrahedra))
            if is_finite
            else ("it diverged", False)
        )
        figure = f"{substeps} substeps: {spent:.2f} s; {result}"
        if is_good:
            return figure, spent
    return figure, np.inf


def _least_volume(frames: Array, triangles: Array) -> float:
    volumes = np.array(
        [[enclosed_volume(body.astype(float), triangles) for body in e] for e in frames]
    )
    return float((volumes / volumes[0]).min())


def _bounces(frames: Array, triangles: Array) -> tuple[str, bool]:
    """It keeps 95% of its volume, sinks in by under 5 mm, and rebounds to a fifth of its drop."""
    kept, heights = _least_volume(frames, triangles), frames[..., 2].min(axis=(1, 2))
    figure = f"volume {kept:.1%}, lowest {heights.min() * 1e3:.0f} mm"
    figure += f", rebound {heights[16:].max():.2f} m"
    return figure, kept >= 0.95 and heights.min() > -0.005 and 0.2 < heights[16:].max() < 1.0


def _swings(frames: Array, _triangles: Array) -> tuple[str, bool]:
    """Its frequency is within 5% of theory, and the middle of its swing within 10% of its sag."""
    tip = frames[0, 0, :, 1] > 0.999
    sags = (frames[0, 0, tip, 2] - frames[:, 0, tip, 2]).mean(axis=1)
    sag = sags[: round(3 * 24 / _FREQUENCY)].mean()
    rises = np.flatnonzero((sags[:-1] < sag) & (sags[1:] >= sag))
    times = rises + (sag - sags[rises]) / np.diff(sags)[rises]
    frequency = 24.0 / np.diff(times).mean() if len(times) > 2 else 0.0
    is_good = abs(sag / _SAG - 1.0) < 0.1 and abs(frequency / _FREQUENCY - 1.0) < 0.05
    return f"sag {sag * 1e3:.0f} mm, {frequency:.2f} Hz", is_good


def _stay_apart(frames: Array, triangles: Array) -> tuple[str, bool]:
    """They keep 95% of their volume, stay in the box, and do not cross."""
    kept, crossings = _least_volume(frames, triangles), 0
    for bodies in frames:
        trees = [BVHTree.FromPolygons(body.tolist(), triangles.tolist()) for body in bodies]
        crossings += sum(len(a.overlap(b)) for a, b in combinations(trees, 2))
    outside = max(-frames[..., 2].min(), abs(frames[..., :2]).max() - 0.5, 0.0)
    figure = f"volume {kept:.1%}, {crossings} crossings, {outside * 1e3:.0f} mm through the box"
    return figure, kept >= 0.95 and not crossings and outside < 0.005
