"""A cloth's proxy mesh: a light, single sheet that is simulated in place of the mesh that is shown.

It is made of some of the cloth's own vertices, under their own numbers, so that whatever is given
for each vertex serves both meshes.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, IndexTable, Indices, Points, Triangles
from ..geometry.decimate import decimate
from ..geometry.detail_fit import Details
from ..geometry.normals import area_vectors, unit_rows, vertex_normals
from ..geometry.seam_spacing import spaced_seams
from ..geometry.sides import is_back_face, wound_alike
from ..geometry.single_sheet import SingleSheet, single_sheet
from ..geometry.smooth_binding import SmoothBinding
from ..geometry.surface_paths import walk_to_nearest
from ..geometry.thick_sheets import closed_parts
from ..geometry.weld import average_over_welds, welded
from ..numerics.graphs import connected_parts, is_among, max_by_label
from ..settings.cloth import STITCH_WEIGHT, ClothSettings

# A mesh is dense with more vertices than the first, or than the second if its median edge is
# shorter than the third, in metres.
DENSE_VERTICES, _FINE_VERTICES, _FINE_EDGE = 52_000, 20_000, 0.004
# By the setting Proxy: the greatest thickness of a sheet, over the square root of its area. A
# closed part that is thicker is a cushion.
_MAX_THICKNESS = {"AUTO": 0.06, "ALWAYS": 0.15}
_AREA_PER_VERTEX = 1.4  # After decimation, in squares of the shortest edge.
# The shortest edge, in thicknesses. In tighter folds the inner side would pass through itself.
_EDGE_PER_THICKNESS = 2.5
_MIN_EDGES_ACROSS = 12.0  # Thickness makes a proxy no coarser than this.
# Over the square root of the area: how much of a detail's height is kept clear of other things.
# The whole cloth keeps that distance, so with more it would visibly float.
_MAX_DETAIL_HEIGHT = 0.015
_COVERED_FRACTION = 0.99  # Of the sheet's vertices, which its margin must enclose.
_FULL_WEIGHT = 0.999  # Pins of this weight or more follow exactly.
_HOLDING_PAINTS = ("pin_group", "stitch_group")  # The outlines of these are kept.
_SMOOTHED_FRACTION = 0.7  # With less of the sheet's vertices than this, its facets would show.


class ProxyMesh(NamedTuple):
    """Arrays of n rows have one for each vertex of the cloth."""

    triangles: Triangles
    seams: IndexTable
    paints: Mapping[str, Floats]  # Each of its vertices has the paint of those that it stands for.
    lifts: Floats  # (n,): how far along its normals it is moved, to the middle of what is shown.
    margin: float  # How far what is shown then stands out on either side, in metres.
    thickness: float  # The median between the two sides of the mesh, in metres. A sheet has 0.
    is_coarser: bool  # Whether it has much larger faces than those that are shown.
    corners: Triangles  # (n, 3): the triangle that carries each vertex, or itself without a face.
    weights: Points  # (n, 3): the barycentric weights in that triangle.
    is_pinned: Flags  # (n,): the vertices that follow the animation exactly.
    details: Details

    @property
    def vertex_count(self) -> int:
        return len(np.unique(self.triangles))


def build_proxy_mesh(
    rest: Points,
    triangles: Triangles,
    seams: IndexTable,
    paints: Mapping[str, Floats],
    settings: ClothSettings,
) -> ProxyMesh | None:
    """None if the cloth is to be simulated as it is."""
    if settings.proxy == "NEVER" or not area_vectors(rest, triangles).any():
        return None
    labels, chosen, triangles = welded(rest, triangles)
    points, part_of = rest[chosen], connected_parts(len(chosen), triangles)
    is_wanted = settings.proxy == "ALWAYS" or _is_dense(points, triangles)
    if not (is_wanted or part_of.any() or closed_parts(points, triangles, part_of).any()):
        return None  # It is a plain sheet, which the steps below would take longer to find.
    triangles = wound_alike(points, triangles[~is_back_face(points, triangles)])
    seams = labels[seams if settings.sewing_time else seams[:0]]
    paints = {"stitch_group": np.zeros(len(rest)), **paints}
    paints["pin_group"] = _pin_weights(len(rest), paints, settings)
    paints = {name: max_by_label(labels, each)[chosen] for name, each in paints.items()}

    holds_air = settings.pressure or settings.sealed or settings.is_keyed("pressure")
    max_thickness = 0.0 if holds_air else _MAX_THICKNESS[settings.proxy]
    held = np.flatnonzero(sum(paints[name] for name in _HOLDING_PAINTS))
    sheet = single_sheet(points, triangles, part_of, max_thickness, held, seams)
    if not (is_wanted or len(sheet.triangles) < len(triangles)):
        return None
    proxy = _proxy_of(points, triangles, sheet, seams, paints, settings.proxy_vertices)
    return _unwelded(proxy, labels, chosen) if len(proxy.triangles) < len(triangles) else None


def _proxy_of(
    points: Points,
    triangles: Triangles,
    sheet: SingleSheet,
    seams: IndexTable,
    paints: Mapping[str, Floats],
    budget: int,
) -> ProxyMesh:
    """In the numbering of the welded mesh. budget: roughly the most vertices that it may have."""
    on_sheet = is_among(len(points), sheet.triangles)
    size = math.sqrt(np.linalg.norm(area_vectors(points, sheet.triangles), axis=1).sum())
    thickness = float(np.median(abs(sheet.depths[on_sheet])))
    length = min(_EDGE_PER_THICKNESS * thickness, size / _MIN_EDGES_ACROSS)
    if np.count_nonzero(on_sheet) > budget:
        length = max(length, size / math.sqrt(_AREA_PER_VERTEX * budget))

    pins = paints["pin_group"]
    is_pinned = np.where(sheet.is_rigid, max_by_label(sheet.part_of, pins), pins) >= _FULL_WEIGHT
    paints = {name: max_by_label(sheet.hosts, each) for name, each in paints.items()}
    seams = spaced_seams(points, sheet.triangles, sheet.hosts[seams], length)
    outlines = _outlines(sheet.triangles, paints["pin_group"], paints["stitch_group"])
    is_sewn = is_among(len(points), seams)
    coarse, survivors = decimate(points, sheet.triangles, length, outlines, is_sewn)
    for name in paints.keys() - _HOLDING_PAINTS:  # A stroke may be narrower than the new faces.
        paints[name] = average_over_welds(paints[name], survivors)

    corners, weights = walk_to_nearest(points, coarse, points, survivors[sheet.hosts])
    binding = SmoothBinding(points, points, corners, weights)
    heights = _heights(binding, coarse, sheet)
    return ProxyMesh(
        coarse,
        seams,
        paints,
        *_envelope(binding, heights, sheet, size, bool(len(seams))),
        thickness,
        len(coarse) < _SMOOTHED_FRACTION * len(sheet.triangles),
        corners,
        weights,
        is_pinned,
        _details(triangles, sheet, heights),
    )


def _unwelded(proxy: ProxyMesh, labels: Indices, chosen: Indices) -> ProxyMesh:
    """In the cloth's own numbering. labels, chosen: as `welded` gives them."""
    welds, triangles, groups, sides = proxy.details
    vertices = np.flatnonzero(np.isin(labels, welds)).astype(np.int32)
    rows, renumbered = welds.searchsorted(labels[vertices]), vertices.searchsorted(chosen[welds])
    return proxy._replace(
        triangles=chosen[proxy.triangles],
        seams=chosen[proxy.seams],
        paints={name: each[labels] for name, each in proxy.paints.items()},
        lifts=proxy.lifts[labels],
        corners=chosen[proxy.corners[labels]],
        weights=proxy.weights[labels],
        is_pinned=proxy.is_pinned[labels],
        details=Details(vertices, renumbered[triangles], groups[rows], sides[rows]),
    )


def _is_dense(points: Points, triangles: Triangles) -> bool:
    if len(points) <= _FINE_VERTICES:
        return False
    lengths = np.linalg.norm(points[triangles] - points[np.roll(triangles, 1, axis=1)], axis=2)
    return len(points) > DENSE_VERTICES or bool(np.median(lengths) < _FINE_EDGE)


def _pin_weights(count: int, paints: Mapping[str, Floats], settings: ClothSettings) -> Floats:
    """A Max Distance that is painted to 0, and held fully, is a pin too."""
    ones = np.ones(count)
    holds = settings.hold * paints.get("hold_group", ones) * (settings.max_distance > 0.0)
    is_held = (holds >= _FULL_WEIGHT) & (paints.get("distance_group", ones) == 0.0)
    return np.maximum(paints.get("pin_group", 0.0), 1.0 * is_held)


def _outlines(triangles: Triangles, pins: Floats, stitches: Floats) -> Indices:
    """A label for the outermost vertices of the soft pins, of the stitches and of the full pins."""
    kinds = [pins >= _FULL_WEIGHT, stitches >= STITCH_WEIGHT, pins > 0.0]
    ranks, outlines = np.select(kinds, [3, 2, 1]), np.zeros(len(pins), np.int32)
    outermost = triangles[ranks[triangles] > ranks[triangles].min(axis=1, keepdims=True)]
    outlines[outermost] = ranks[outermost]
    return outlines


def _heights(binding: SmoothBinding, coarse: Triangles, sheet: SingleSheet) -> Floats:
    """Of each vertex, over the middle of the sheet's thickness."""
    points = binding.rest
    normals = unit_rows(binding.interpolate(vertex_normals(points, coarse)))
    heights = np.einsum("ni,ni->n", points - binding.interpolate(points), normals)
    return heights - binding.interpolate(sheet.depths) / 2.0


def _details(triangles: Triangles, sheet: SingleSheet, heights: Floats) -> Details:
    vertices = np.flatnonzero(sheet.is_detail).astype(np.int32)
    triangles = vertices.searchsorted(triangles[sheet.is_detail[triangles[:, 0]]])
    keys = np.where(sheet.is_rigid[vertices], -1 - sheet.part_of[vertices], vertices)
    groups = np.unique(keys, return_inverse=True)[1].astype(np.int32)
    sides = np.where(average_over_welds(heights, sheet.part_of) < 0.0, -1.0, 1.0)
    return Details(vertices, triangles, groups, sides[vertices])


def _envelope(
    binding: SmoothBinding, heights: Floats, sheet: SingleSheet, size: float, is_sewn: bool
) -> tuple[Floats, float]:
    """The lifts and the margin: the middle of the slab round what is shown, and half its depth.

    Contact keeps one distance on both sides. From the middle, a garment with buttons on its outside
    still lies close on its wearer.
    """
    halves = abs(binding.interpolate(sheet.depths)) / 2.0
    limits = halves + _MAX_DETAIL_HEIGHT * size
    heights, carriers = heights.clip(-limits, limits), sheet.part_of[binding.corners[:, 0]]
    ups, downs = np.zeros((2, len(heights)))  # How far details stand out from each part's sides.
    np.maximum.at(ups, carriers, (heights - halves) * sheet.is_detail)
    np.maximum.at(downs, carriers, (-heights - halves) * sheet.is_detail)
    shifts = (ups - downs) / 2.0 * (not is_sewn)  # Unequal shifts would leave a step at a seam.

    distances = abs(heights - shifts[carriers])
    own = np.quantile(distances[~sheet.is_detail], _COVERED_FRACTION)
    margin = distances[sheet.is_detail].max(initial=own)
    return sheet.depths / 2.0 + shifts[sheet.part_of], float(margin)
