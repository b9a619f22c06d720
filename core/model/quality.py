"""How good a result is: its worst penetration, stretch and volume over all frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, Flags, Points, Triangles
from ..geometry.normals import enclosed_volume
from ..geometry.transforms import transform_vectors
from ..geometry.weld import diagonal, is_closed
from .source import Sample
from .tracks import BoneTrack, VertexTrack


@dataclass
class Quality:
    """One body's worst figures so far. A figure is None if it has no meaning for that body."""

    penetration: float | None = None  # The greatest depth inside a collider, in metres.
    stretch: float | None = None  # The greatest strain: 0.1 is 10% longer than at rest.
    # The extremes of its volume, as ratios of the volume that it would have without the simulation.
    least_volume: float | None = None
    most_volume: float | None = None

    def record(self, name: str, value: float, worst: Callable[..., float] = max) -> None:
        """Keep the worse of a new value and the figure with this name."""
        known = getattr(self, name)
        setattr(self, name, float(value if known is None else worst(known, value)))

    def record_volume(self, ratio: float) -> None:
        self.record("least_volume", ratio, min)
        self.record("most_volume", ratio)


class QualityProbe(ABC):
    """It measures the result of one body, or of several that have the same number of points."""

    def __init__(self, names: list[str], meets: frozenset[str] | None) -> None:
        """names: of those bodies. meets: the colliders that count for penetration; None for all."""
        self.names, self.meets = names, meets

    @abstractmethod
    def measure(self, track: Any, sample: Sample, quality: Quality) -> Array | None:
        """Record one frame's stretch and volume in `quality`.

        Returns the world positions that should be outside all colliders, body after body, or None
        if penetration is not measured.
        """


class MeshProbe(QualityProbe):
    """It measures the stretch of a mesh's edges, and its volume if the mesh is closed."""

    def __init__(
        self,
        name: str,
        meets: frozenset[str],
        rest: Points,
        triangles: Triangles,
        is_free: Flags,
        diagonals: Array | None = None,
        is_relative: bool = False,
    ) -> None:
        """is_free: (n,), the vertices that are not pinned, and so count for penetration.

        diagonals: (m, 2), edges that are allowed to stretch. is_relative: whether to leave out the
        stretch and the change of volume that the animation has already.
        """
        super().__init__([name], meets)
        self._triangles, self._is_free, self._is_relative = triangles, is_free, is_relative
        edges = _edges_of(triangles, diagonals)
        lengths = _lengths(rest, edges)
        is_real = lengths > 1e-5 * diagonal(rest)  # The strain of a collapsed edge means nothing.
        self._edges, self._lengths = edges[is_real], lengths[is_real]
        is_solid = len(triangles) and is_closed(rest, triangles)
        self._volume = enclosed_volume(rest, triangles) if is_solid else 0.0

    def measure(self, track: VertexTrack, sample: Sample, quality: Quality) -> Array:
        cage, lengths, volume = sample[self.names[0], "cage"], self._lengths, self._volume
        points = cage + track.offsets
        if self._is_relative:
            lengths = np.maximum(lengths, _lengths(cage, self._edges))
            volume = volume and enclosed_volume(cage, self._triangles)
        if len(lengths):
            quality.record("stretch", max((_lengths(points, self._edges) / lengths).max() - 1, 0))
        if abs(volume) > 1e-9 * lengths.max(initial=0.0) ** 3:
            quality.record_volume(enclosed_volume(points, self._triangles) / volume)
        return points[self._is_free]


class BonesProbe(QualityProbe):
    """It measures only penetration, at points that are fixed to bones."""

    def __init__(self, name: str, meets: frozenset[str], bones: Array, points: Array) -> None:
        """points: (n, 3), each in the space of its bone. bones: (n,), the index of that bone."""
        super().__init__([name], meets)
        self._bones, self._points = bones, points

    def measure(self, track: BoneTrack, sample: Sample, quality: Quality) -> Array:
        transforms = track.transforms[self._bones]
        return transform_vectors(transforms, self._points) + transforms[:, 3]


def _edges_of(triangles: Triangles, without: Array | None) -> Array:
    """The (m, 2) distinct edges of the triangles, apart from those in `without`."""

    def keys(pairs: Array) -> Array:
        return pairs.min(axis=1).astype(np.int64) << 32 | pairs.max(axis=1)

    found = np.unique(keys(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)))
    found = found if without is None else np.setdiff1d(found, keys(without))
    return np.stack([found >> 32, found & 0xFFFFFFFF], axis=1)


def _lengths(points: Points, edges: Array) -> Array:
    return np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
