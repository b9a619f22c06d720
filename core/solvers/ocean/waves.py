"""Deep-water waves that tile, as a sum of sines by the fast Fourier transform.

Their energy is Pierson and Moskowitz's spectrum of a fully grown sea. Each wave has exactly its
share of that and a random phase, so the height does not depend on the luck of a seed.
"""

import math

import numpy as np

from ...arrays import Array, Floats, Points
from ...settings.ocean import OceanSettings

_ALPHA, _BETA = 8.1e-3, 0.74
_SUBCELLS = (np.arange(6) + 0.5) / 6.0 - 0.5  # The spectrum is steep near its peak.
_FINELY_SUMMED = 24
_LEAST_SPREAD = 0.02


def full_height(wind_speed: float, gravity: float) -> float:
    """The significant height of the whole spectrum: four times the deviation of the surface."""
    return 2.0 * math.sqrt(_ALPHA / _BETA) * wind_speed**2 / gravity


class Waves:
    def __init__(
        self,
        settings: OceanSettings,
        sides: Floats,
        counts: tuple[int, int],
        gravity: float,
        period: float,
    ) -> None:
        """sides: of the tile. counts: of samples along each. period: of the loop, or 0."""
        self.sides, self.counts, self._chop = sides, counts, settings.choppiness
        i, j = np.meshgrid(*(np.fft.fftfreq(n, 1.0 / n).round() for n in counts), indexing="ij")
        steps = math.tau / sides
        energies = _spectrum(i * steps[0], j * steps[1], settings, gravity)
        is_long = np.maximum(abs(i), abs(j)) <= _FINELY_SUMMED
        x = (i[is_long, None, None] + _SUBCELLS[:, None]) * steps[0]
        y = (j[is_long, None, None] + _SUBCELLS) * steps[1]
        energies[is_long] = _spectrum(x, y, settings, gravity).mean(axis=(1, 2))
        # The mean level is no wave, and the samples cannot tell which way the shortest ones run.
        energies *= steps.prod() * (2 * abs(i) < counts[0]) * (2 * abs(j) < counts[1])
        energies[0, 0] = 0.0
        self.height = 4.0 * math.sqrt(energies.sum())
        self._amplitudes = np.sqrt(2.0 * energies) * np.exp(1j * _phases(i, j, settings.seed))
        numbers = np.hypot(i * steps[0], j * steps[1])
        self._headings = np.stack([i * steps[0], j * steps[1]]) / np.maximum(numbers, 1e-30)
        self._rates = np.sqrt(gravity * numbers)
        if period:
            whole = math.tau / period
            self._rates = np.maximum(np.round(self._rates / whole), 1.0) * whole

    def moves(self, time: float) -> Array:
        """(*counts, 3): how far the water at each sample is from its place at rest."""
        waves = self._amplitudes * np.exp(-1j * self._rates * time)
        spectra = np.stack([*(1j * self._chop * self._headings * waves), waves])
        return np.moveaxis(np.fft.ifft2(spectra, norm="forward").real, 0, -1)

    def at(self, moves: Array, places: Points) -> Points:
        """places: (n, 2), from the tile's corner."""
        cells = places / self.sides * self.counts
        first = np.floor(cells).astype(int)
        x, y = (cells - first).T[..., None]
        (i, j), (k, m) = (first % self.counts).T, ((first + 1) % self.counts).T
        low, high = (
            moves[i, j] + y * (moves[i, m] - moves[i, j]),
            moves[k, j] + y * (moves[k, m] - moves[k, j]),
        )
        return low + x * (high - low)


def _spectrum(x: Array, y: Array, settings: OceanSettings, gravity: float) -> Array:
    """The variance of the height, for each unit of area in the plane of wave numbers."""
    numbers = np.maximum(np.hypot(x, y), 1e-12)
    cut = np.exp(-_BETA * gravity**2 / (numbers**2 * settings.wind_speed**4))
    power = 1.0 / max(settings.spread, _LEAST_SPREAD) ** 2
    aside = np.arctan2(y, x) - settings.direction
    whole = 2.0 * math.sqrt(math.pi) * math.exp(math.lgamma(power + 0.5) - math.lgamma(power + 1.0))
    return _ALPHA / (2.0 * numbers**4) * cut * ((1.0 + np.cos(aside)) / 2.0) ** power / whole


def _phases(i: Array, j: Array, seed: int) -> Array:
    """By each wave's own numbers, so that a finer mesh shows the same sea."""
    keys = ((i.astype(np.int64) << 21) + j.astype(np.int64) + (seed << 42)).view(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys = (keys ^ keys >> np.uint64(31)) * np.uint64(factor)
    return (keys >> np.uint64(11)) * (math.tau / 2**53)
