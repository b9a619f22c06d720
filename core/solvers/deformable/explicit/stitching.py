"""Binding a cloth's stitches to their target, and drawing them shut (stitches.py)."""

import math

import numpy as np

from ....arrays import Array
from ....geometry.barycentric import nearest_points
from ..assembly import Assembly, Renumbering
from .constants import MAX_CONTRACTION_RATE, STITCH_LENGTH
from .stitches import NO_STITCHES, StitchRows, stitch_rows


class Stitches:
    """Those of one cloth. They take the nearest points of their target as it is now."""

    def __init__(self, assembly: Assembly, index: int, targets: list[int]) -> None:
        """index: of the cloth. targets: the meshes that it is stitched to."""
        body, meshes = assembly.explicit[index], assembly.contact.meshes
        self._nodes, self._targets = assembly.nodes[index].start + body.stitched_nodes, targets
        triangles = np.concatenate(
            [meshes.all[each].triangles + meshes.ranges[each].start for each in targets]
        )
        points, own = meshes.arrays.paths[0], assembly.state.positions[self._nodes]
        self._corners, self._weights = nearest_points(points, triangles, own)
        thickness = meshes.all[index].thickness + meshes.all[targets[0]].thickness
        self._closed, self._time, self._elapsed = STITCH_LENGTH * thickness, body.sewing_time, 0.0
        self._open = np.maximum(np.linalg.norm(self._gaps(assembly), axis=1), self._closed)
        self._max_speed = MAX_CONTRACTION_RATE * body.element_size

    def renumber(self, new: Renumbering) -> None:
        self._nodes, self._corners = new.nodes[self._nodes], new.points[self._corners]
        self._targets = new.meshes[self._targets].tolist()

    @property
    def has_target(self) -> bool:
        """It is False once a collider that they hold on to has been switched off."""
        return min(self._targets) >= 0

    def length(self) -> float:
        """Of the longest, now."""
        return float(self._lengths().max())

    def begin_step(self, assembly: Assembly, dt: float) -> StitchRows:
        """Their rows for a step. The assembly has been animated to its end."""
        meshes, gaps = assembly.contact.meshes, self._gaps(assembly)
        animated, nodes, weights, _ = (each[self._corners] for each in meshes.embedding)
        nodes, weights = nodes.reshape(-1, 12), (self._weights[..., None] * weights).reshape(-1, 12)
        rows = stitch_rows(self._nodes, nodes, weights)
        positions = assembly.state.positions
        ends = np.einsum("nk,nki->ni", self._weights, animated)
        ends += np.einsum("nk,nki->ni", weights, positions[nodes])
        rows["gap"][:, :3], rows["move"][:, :3] = gaps, ends - (positions[self._nodes] - gaps)
        # One that has been forced open closes at a bounded speed, and not in a burst.
        before, self._elapsed = self._lengths(), self._elapsed + dt
        start = np.maximum(before, np.linalg.norm(gaps, axis=1))
        end = self._lengths() + np.maximum(start - before - self._max_speed * dt, 0.0)
        rows["lengths"] = np.column_stack([start, end])
        return rows if assembly.contact.is_present[self._targets].any() else NO_STITCHES

    def _lengths(self) -> Array:
        done = min(self._elapsed / self._time, 1.0) if self._time else 0.0
        return self._closed + (self._open - self._closed) * math.cos(done * math.pi / 2.0) ** 2

    def _gaps(self, assembly: Assembly) -> Array:
        corners = assembly.contact.meshes.arrays.paths[0][self._corners]
        return assembly.state.positions[self._nodes] - np.einsum(
            "nk,nki->ni", self._weights, corners
        )
