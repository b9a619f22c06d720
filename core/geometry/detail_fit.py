"""Keeping the details that lie on a bent sheet in shape, and clear of it.

A detail's vertices first bend with the sheet. A rigid detail is then restored to its shape, where
that fits them best. But a sheet can bend under a rigid detail, or between the vertices of a coarse
one, and would poke through. So probes along the detail's edges bend with the sheet too, and the
detail is raised until it is nowhere below them.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Block, Floats, Indices, Points, Triangles
from ..numerics.graphs import edge_keys
from .normals import area_vectors, unit_rows, vertex_normals
from .smooth_binding import SmoothBinding
from .surface_paths import walk_to_nearest
from .transforms import determinants

_PROBE_SPACING = 0.2  # In the sheet's edges.
_MAX_PROBES = 32  # On one edge.
_MAX_RISE = 3.0  # In depths of a probe. No rise would clear an edge that is folded in half.


class Details(NamedTuple):
    vertices: Indices  # (m,): those of the mesh that belong to details.
    triangles: Array  # (k, 3): indices into those.
    groups: Indices  # (m,): from 0. A rigid detail is one group, and elsewhere each weld is one.
    sides: Floats  # (m,): 1 if its detail lies on the front of the sheet, and otherwise -1.


class DetailFit:
    def __init__(
        self, sheet: Points, faces: Triangles, rest: Points, details: Details, starts: Indices
    ) -> None:
        """sheet, faces: what the details lie on. starts: a vertex of that near each of `rest`."""
        self._faces, self._details, rest = faces, details, rest[details.vertices]
        self._arms = rest - self._means(rest)[details.groups]

        corners = details.triangles
        keys = np.unique(edge_keys(corners, np.roll(corners, 1, axis=1)))
        edges = np.column_stack([keys >> 32, keys & 0xFFFFFFFF])
        spacing = _PROBE_SPACING * np.median(_lengths(sheet, faces[:, :2]))
        counts = np.minimum(_lengths(rest, edges) // spacing, _MAX_PROBES).astype(int)
        ranks = np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts)
        # The first m probes are the vertices themselves.
        itself = np.arange(len(rest)).repeat(2).reshape(-1, 2)
        self._ends = np.vstack([itself, edges.repeat(counts, axis=0)])
        self._fractions = np.append(np.zeros(len(rest)), (ranks + 1) / (counts + 1).repeat(counts))
        probes, starts = self._along_edges(rest), starts[details.vertices][self._ends[:, 0]]
        self._probes = SmoothBinding(sheet, probes, *walk_to_nearest(sheet, faces, probes, starts))

    def __call__(self, shown: Points, sheet: Points, rotations: Block, max_bulge: float) -> None:
        """Place the details among the vertices `shown`. The rest is as for a `SmoothBinding`."""
        vertices, _, groups, sides = self._details
        probes = self._probes.place(sheet, rotations, max_bulge)
        points = self._rigid_fit(probes[: len(vertices)])
        normals = self._probes.interpolate(vertex_normals(sheet, self._faces))[: len(vertices)]
        ups = unit_rows(self._means(normals * sides[:, None]))[groups]
        # How far each probe's edge must rise, to be as high over the face under it as the probe is.
        planes = unit_rows(area_vectors(sheet, self._probes.corners)) * sides[self._ends[:, :1]]
        depths = np.einsum("pi,pi->p", probes - self._along_edges(points), planes)
        depths /= np.maximum(np.einsum("pi,pi->p", self._along_edges(ups), planes), 1.0 / _MAX_RISE)
        rises = np.zeros(len(vertices))
        np.maximum.at(rises, groups[self._ends].ravel(), depths.repeat(2))
        shown[vertices] = points + rises[groups, None] * ups

    def _along_edges(self, values: Points) -> Points:
        tails, heads = values[self._ends.T]
        return tails + self._fractions[:, None] * (heads - tails)

    def _means(self, values: Array) -> Array:
        """Over each group, of (m, k) values."""
        groups = self._details.groups
        sums = np.column_stack([np.bincount(groups, column) for column in values.T])
        return sums / np.bincount(groups)[:, None]

    def _rigid_fit(self, points: Points) -> Points:
        """Each group in its rest shape, as near to the points as it can be (Kabsch)."""
        groups, arms = self._details.groups, self._arms
        centres = self._means(points)[groups]
        products = arms[:, :, None] * (points - centres)[:, None]
        covariances = self._means(products.reshape(-1, 9)).reshape(-1, 3, 3)
        turns = covariances.any(axis=(1, 2))  # A single vertex has no rotation.
        left, _, right = np.linalg.svd(covariances[turns])
        left[:, :, 2] *= np.sign(determinants(left @ right))[:, None]
        rotations = np.zeros_like(covariances)
        rotations[turns] = left @ right
        return centres + np.einsum("ni,nij->nj", arms, rotations[groups])


def _lengths(points: Points, edges: Array) -> Floats:
    return np.linalg.norm(np.subtract(*points[edges.T]), axis=1)
