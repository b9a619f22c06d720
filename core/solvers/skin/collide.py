"""The collision layer: muscles lift the skin, and pushers and colliders dent it."""

import numpy as np

from ...arrays import Floats, Points
from ...geometry.paths import edge_lengths, spread
from ...numerics.lanes import lanes_of
from ...scene import Layer
from ...settings.skin import CollideSettings
from .figure import Figure, normalised
from .motion import Motion
from .muscles import Muscles
from .pressers import Pressers
from .shaping import ShapingLayer

_CYCLES = 2
_LEAST_TENT = 1e-3  # Of the ray's limit.
_MOST_RISE = 4.0  # Times its own height, by which smoothing may raise the hem of a tent.


class CollideLayer(ShapingLayer):
    def __init__(self, layer: Layer, figure: Figure) -> None:
        super().__init__(layer, figure)
        assert isinstance(layer.settings, CollideSettings)
        self._limit, self._distance = layer.settings.max_distance, layer.settings.distance
        self._is_idle = not ((layer.muscles or layer.pressers) and self._limit)
        if self._is_idle:
            return
        self._lengths = edge_lengths(figure.membrane.edges, figure.first_rest)
        self._diffusion = figure.membrane.diffusion(self._distance)
        self._pressers = Pressers(figure, layer.pressers, self._limit)
        self._muscles = (
            Muscles(figure, layer.muscles, self._lengths, self._limit) if layer.muscles else None
        )

    def offsets(self, motion: Motion) -> Points:
        points, share, count = motion.points, motion.share, self.figure.count
        if self._is_idle:
            return np.zeros_like(points)
        normals = self._ray_directions(points)
        lifts = self._muscles.lifts(points, normals, share) if self._muscles else np.zeros(count)
        depths = np.zeros(count)
        if self._pressers:
            depths = -np.einsum("ni,ni->n", self._pressers.dents(points, normals, share), normals)
        places = points + normals * self._draped(lifts, depths)[:, None]
        if self._muscles:
            self._muscles.clear(places, share)
        if self._pressers:
            places += self._pressers.dents(places, normals, share)
        offsets = places - points
        lengths = np.sqrt(np.einsum("ni,ni->n", offsets, offsets))
        return offsets * (self._limit / np.maximum(lengths, self._limit))[:, None]

    def _ray_directions(self, points: Points) -> Points:
        """Smoothed normals, which neither tremble with fine detail nor cross in every crease."""
        areas = lanes_of(self.figure.area_vectors(points) / self.figure.membrane.mean_area)
        return normalised(self._diffusion.solve(areas, _CYCLES)[:, :3].astype(np.float64))

    def _draped(self, lifts: Floats, depths: Floats) -> Floats:
        """The skin rises ahead of a muscle and sinks round a dent, so that no vertex pops."""
        if not (self._distance and (lifts.any() or depths.any())):
            return lifts
        tents = lanes_of(self._tent(lifts), self._tent(depths))
        masses = self.figure.membrane.masses[:, None].astype(np.float32)
        smoothed = self._diffusion.solve(tents * masses, _CYCLES)
        rise, fall = np.clip(smoothed, 0.0, _MOST_RISE * tents).T[:2]
        return np.where(lifts > 0.0, np.maximum(rise - fall, lifts), rise - fall)

    def _tent(self, heights: Floats) -> Floats:
        """Each height falls off exponentially, and the highest wins."""
        least = _LEAST_TENT * self._limit
        if not (heights > 0.0).any():
            return np.zeros_like(heights)
        reaches = self._distance * np.log1p(np.maximum(heights, 0.0) / least)
        spread(self._lengths, reaches, 0.0)
        return least * np.expm1(reaches / self._distance)
