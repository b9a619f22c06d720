"""GarmentCode's sewing patterns, as flat panels that loose edges join."""

import json
import math
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Euler
from mathutils.geometry import delaunay_2d_cdt

from ...addon.blender.types import Object
from ...addon.demo import props
from ...core.arrays import Array
from ...core.geometry.polyline import lengths_of, resampled

GARMENTS = Path(__file__).parents[1] / "assets" / "garments"
PATTERNS = ("shirt_mean", "dress_pencil", "js_mean_all")
_Y_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]])


def panels(pattern: str, spacing: float = 0.02, prefix: str = "") -> Object:
    """The panels whose names have a prefix, where the pattern puts them, with UVs in metres."""
    spec = json.loads((GARMENTS / f"{pattern}.json").read_text())["pattern"]
    chosen = {name: each for name, each in spec["panels"].items() if name.startswith(prefix)}
    curves = {
        (name, number): _curve(np.array(panel["vertices"]), edge) / 100.0
        for name, panel in chosen.items()
        for number, edge in enumerate(panel["edges"])
    }
    counts = {key: max(round(lengths_of(e).sum() / spacing), 1) for key, e in curves.items()}
    sides = [[(side["panel"], side["edge"]) for side in each] for each in spec["stitches"]]
    stitches = [(a, b) for a, b in sides if a in curves and b in curves]
    for a, b in stitches:
        counts[a] = counts[b] = (counts[a] + counts[b] + 1) // 2

    flat, placed, faces, along = np.empty((0, 2)), np.empty((0, 3)), [], {}
    for name, panel in chosen.items():
        keys = [(name, number) for number in range(len(panel["edges"]))]
        outline = np.concatenate([resampled(curves[key], counts[key])[:-1] for key in keys])[:, :2]
        starts = np.cumsum([0, *(counts[key] for key in keys)])
        for key, start, stop in zip(keys, starts, starts[1:], strict=False):
            along[key] = len(flat) + np.arange(start, stop + 1) % len(outline)
        points, triangles = _filled(outline, spacing)
        faces += (triangles + len(flat)).tolist()
        turn = np.array(Euler(np.radians(panel["rotation"])).to_matrix())
        spatial = points @ turn[:, :2].T + np.array(panel["translation"]) / 100.0
        flat, placed = np.vstack([flat, points]), np.vstack([placed, spatial @ _Y_UP.T])
    seams = np.concatenate([np.column_stack([along[a], along[b][::-1]]) for a, b in stitches])
    seams = np.unique(np.sort(seams[seams[:, 0] != seams[:, 1]]), axis=0)

    mesh = bpy.data.meshes.new(pattern)
    mesh.from_pydata(placed.tolist(), seams.tolist(), faces)
    mesh.validate()
    mesh.shade_smooth()
    corners = [loop.vertex_index for loop in mesh.loops]
    mesh.uv_layers.new().uv.foreach_set("vector", flat[corners].ravel())
    return props.linked(pattern, mesh)


def _curve(vertices: Array, edge: dict[str, Any]) -> Array:
    """Points along an edge, in the plane z = 0. Its controls are in the frame of its chord."""
    start, end = vertices[edge["endpoints"]] @ (1.0, 1j)
    curvature, t = edge.get("curvature", {"type": "", "params": []}), np.linspace(0.0, 1.0, 65)
    if curvature["type"] == "circle":
        radius, is_large, is_right = curvature["params"]
        half = math.asin(min(abs(end - start) / (2.0 * radius), 1.0))
        angle = 2.0 * (math.pi - half if is_large else half) * (1.0 if is_right else -1.0)
        local = (np.exp(1j * angle * t) - 1.0) / (np.exp(1j * angle) - 1.0)
    else:
        controls = [0.0, *(complex(*each) for each in curvature["params"]), 1.0]
        n = len(controls) - 1
        local = sum(math.comb(n, k) * t**k * (1 - t) ** (n - k) * c for k, c in enumerate(controls))
    points = start + (end - start) * local
    return np.column_stack([points.real, points.imag, 0.0 * t])


def _filled(outline: Array, spacing: float) -> tuple[Array, Array]:
    """The outline's points and a lattice within, and triangles that are wound as the outline is."""
    low, high, rise = outline.min(axis=0), outline.max(axis=0), spacing * math.sqrt(0.75)
    x, y = np.meshgrid(np.arange(low[0], high[0], spacing), np.arange(low[1], high[1], rise))
    x[::2] += spacing / 2.0
    lattice, loop = (x + 1j * y).ravel(), outline @ (1.0, 1j)
    border = np.concatenate([loop, (loop + np.roll(loop, 1)) / 2.0])
    lattice = lattice[abs(lattice[:, None] - border).min(axis=1) > 0.65 * spacing]
    turns = np.angle((np.roll(loop, -1) - lattice[:, None]) / (loop - lattice[:, None])).sum(axis=1)
    inside = lattice[abs(turns) > math.pi]
    points = np.vstack([outline, np.column_stack([inside.real, inside.imag])])
    way = 1 if (loop.conj() * np.roll(loop, -1)).imag.sum() > 0.0 else -1
    _, _, faces, sources, *_ = delaunay_2d_cdt(
        points.tolist(), [], [list(range(len(outline)))[::way]], 1, 1e-7
    )
    return points, np.array([each[0] for each in sources])[np.array(faces)][:, ::way]
