"""Keeping the open stitches of a garment on their own side of its wearer.

A stitch is only a limit on a distance. So as other seams draw its panels about, it could sweep
through an arm, and the sleeve would close beside that. Here each long stitch gets one contact, at
its point that is nearest to a solid or deepest in it. The contact pushes across the stitch, so one
that starts through a shoulder is lifted out by the shortest way.
"""

import numpy as np

from ....arrays import IndexTable, Points
from ....collision.contact.meshes import MeshSet
from ....collision.contact.proximity_pairs import PAIR, ProximityPairs
from ....geometry.barycentric import NearestPoints
from ....geometry.normals import unit_rows, vertex_normals
from .constants import MAX_STITCH_DEPTH, MIN_GUIDE_SINE, SAMPLES_PER_STITCH

_FRACTIONS = (np.arange(SAMPLES_PER_STITCH) + 0.5) / SAMPLES_PER_STITCH


class StitchGuides:
    """For the stitches of one shell, and one solid that stands still."""

    def __init__(self, meshes: MeshSet, shell: int, stitches: IndexTable, solid: int) -> None:
        codim, other = meshes.all[shell].codim, meshes.all[solid]
        assert codim
        self._edge = codim.edge_length
        self._ends, self._first = stitches + meshes.ranges[shell].start, meshes.ranges[solid].start
        self._surface = meshes.arrays.paths[0, meshes.ranges[solid]].copy()
        self._normals = other.outward * vertex_normals(self._surface, other.triangles)
        self._nearest = NearestPoints(self._surface, other.triangles)
        # Where each sample was last measured, and how far outside the solid it was.
        self._measured = np.zeros((len(stitches), SAMPLES_PER_STITCH, 3))
        self._heights = np.full(self._measured.shape[:2], -np.inf)

    def pairs(self, points: Points) -> ProximityPairs:
        """The contacts for one step. points: those of all meshes."""
        starts, spans = points[self._ends[:, 0]], np.subtract(*points[self._ends.T[::-1]])
        samples = starts[:, None] + spans[:, None] * _FRACTIONS[:, None]
        is_near = self._heights - np.linalg.norm(samples - self._measured, axis=2) < self._edge
        rows, columns = np.nonzero(is_near & (np.linalg.norm(spans, axis=1) > self._edge)[:, None])
        self._measured[rows, columns] = samples = samples[rows, columns]
        corners, weights = self._nearest(samples)
        feet, normals = (
            np.einsum("nk,nki->ni", weights, each[corners])
            for each in (self._surface, self._normals)
        )
        normals = unit_rows(normals)
        self._heights[rows, columns] = heights = ((samples - feet) * normals).sum(axis=1)
        along = unit_rows(spans[rows])
        across = normals - along * (normals * along).sum(axis=1, keepdims=True)
        heights[np.linalg.norm(across, axis=1) < MIN_GUIDE_SINE] = np.inf

        order = np.lexsort((heights, rows))
        lowest = order[np.unique(rows[order], return_index=True)[1]]
        lowest = lowest[heights[lowest] < self._edge]
        pairs, fractions = np.zeros(len(lowest), PAIR), _FRACTIONS[columns[lowest]]
        anchors = self._first + corners[lowest, weights[lowest].argmax(axis=1)]
        pairs["points"] = np.column_stack([self._ends[rows[lowest]], anchors, anchors])
        pairs["weights"] = np.add(np.outer(fractions, (-1, 1, 0, 0)), (1.0, 0.0, -1.0, 0.0))
        pairs["normal"], pairs["gap"], pairs["is_active"] = (
            unit_rows(across[lowest]),
            -MAX_STITCH_DEPTH * self._edge,
            True,
        )
        return pairs
