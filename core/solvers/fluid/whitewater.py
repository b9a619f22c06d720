"""Spray and foam: points that are born where the surface is rough and fast, and push nothing."""

import math
from dataclasses import dataclass, field

import numpy as np

from ...arrays import Array, Floats, Points
from .guard import keep_out
from .surface import Field, sample
from .walls import Walls, runs_of

_LIFE = 1.2  # In seconds, on average.
_ROUGH = 1.5  # A particle's speed against the liquid under it, times that of its shortest waves.
_RATE = 60.0  # Births a second at a particle that is twice that rough.
_AFLOAT = 0.15  # Of fullness.


@dataclass
class Whitewater:
    points: Points = field(default_factory=lambda: np.empty((0, 3)))
    velocities: Points = field(default_factory=lambda: np.empty((0, 3)))
    lives: Floats = field(default_factory=lambda: np.empty(0))
    is_foam: Array = field(default_factory=lambda: np.empty(0, bool))
    frames: int = 0

    def step(self, liquid: Field, walls: Walls, gravity: Floats, seconds: float) -> None:
        """Spray falls. Foam drifts with the liquid, and rises in it."""
        self.lives = self.lives - seconds
        self._keep(self.lives > 0.0)
        found, size = _sampled(liquid, self.points), liquid.grid.size
        self.is_foam = found[:, 3] > _AFLOAT
        rising = -gravity * np.sqrt(size / max(math.hypot(*gravity), 1e-9))
        drifting = found[:, :3] + rising * np.clip(found[:, 3:] - 0.3, 0.0, 0.5)
        self.velocities = np.where(
            self.is_foam[:, None], drifting, self.velocities + seconds * gravity
        )
        before, self.points = self.points, self.points + seconds * self.velocities
        keep_out(
            walls, runs_of(len(before), 1), before, self.points, self.velocities, 0.1 * size, 1.0
        )

    def breed(
        self,
        liquid: Field,
        points: Points,
        velocities: Points,
        gravity: Floats,
        amount: float,
    ) -> None:
        """From some of the particles. amount: the setting, times the seconds of a frame."""
        self.frames += 1
        random, size = np.random.default_rng(self.frames), liquid.grid.size
        found = _sampled(liquid, points)
        pace = np.sqrt(max(math.hypot(*gravity), 1.0) * size)
        # Only what is near the surface, and at odds with its neighbours or in flight, draws in air.
        odds = np.linalg.norm(velocities - found[:, :3], axis=1) * 8.0 / pace
        flight = np.linalg.norm(velocities, axis=1) / pace * (found[:, 3] < 0.35)
        roughness = np.clip((odds + flight) / _ROUGH - 1.0, 0.0, 1.0) * (found[:, 3] < 0.8)
        is_born = random.random(len(points)) < _RATE * amount * roughness / 8.0
        count = int(is_born.sum())
        jitter = random.normal(0.0, 0.25 * pace, (count, 3))
        self.points = np.concatenate([self.points, points[is_born]])
        self.velocities = np.concatenate([self.velocities, velocities[is_born] + jitter])
        self.lives = np.append(self.lives, random.uniform(0.3, 1.7, count) * _LIFE)
        self.is_foam = np.append(self.is_foam, np.zeros(count, bool))

    def _keep(self, rows: Array) -> None:
        self.points, self.velocities = self.points[rows], self.velocities[rows]
        self.lives, self.is_foam = self.lives[rows], self.is_foam[rows]


def _sampled(liquid: Field, points: Points) -> Array:
    sample(liquid, points, np.empty(27, np.int32), found := np.empty((len(points), 4), np.float32))
    return found
