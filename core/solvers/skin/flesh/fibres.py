"""Muscles in the flesh. Each is a mesh, which says where it lies and how long it is.

The elements inside it have fibres along its length. As it shortens by the fraction e, the fibres of
its belly pull in by more than that, and those of its ends give way, so that flesh gathers in the
middle:

    A = s f f^T + (I - f f^T) / sqrt(s),      s = 1 - e (1 + b cos(2 pi (t - 1/2)))

    A  an element's rest stretch (elasticity/material.py), which keeps its volume
    f  the direction of the fibres, and t the fraction of the way along them
    b  the layer's Bulge
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ....arrays import Array, Floats, Points
from ....collision.colliders import MovingColliders
from ....elasticity.material import Material
from ....geometry.capsules import principal_axes
from ....geometry.tetrahedra.fill import TetrahedralMesh
from ....numerics.cubic import value_at
from ....numerics.ramps import smoothstep
from .constants import (
    FULL_FLEXION,
    MUSCLE_FADE,
    MUSCLE_SLICES,
    STRETCH_RANGE,
    TENSE_STIFFNESS,
)


class _Muscle(NamedTuple):
    name: str
    direction: Array
    ends: tuple[Array, Array]  # The vertices near each of its ends.
    length: float  # Between those, at rest.
    fractions: Floats  # t, for each element.
    shares: Floats  # How much of each element it fills.


class Fibres:
    """`shares` has how much of each node is muscle. `idle` names those that lie in no flesh."""

    def __init__(self, filling: TetrahedralMesh, rests: Mapping[str, Points], bulge: float) -> None:
        centres = filling.nodes[filling.tetrahedra].mean(axis=1)
        muscles = [
            _fitted(name, rest, centres, filling.element_size) for name, rest in rests.items()
        ]
        self.idle = [each.name for each in muscles if not each.shares.any()]
        self._muscles = [each for each in muscles if each.shares.any()]
        shares = np.array([np.zeros(len(centres)), *(each.shares for each in self._muscles)])
        self._elements = np.flatnonzero(shares.any(axis=0))
        self._owners = shares[:, self._elements].argmax(axis=0) - 1
        self._shares = shares[self._owners + 1, self._elements]
        corners = filling.tetrahedra.ravel()
        self.shares = np.bincount(corners, shares.max(axis=0).repeat(4)) / np.bincount(corners)
        if self._muscles:
            directions = np.array([each.direction for each in self._muscles])[self._owners]
            fractions = np.array([each.fractions for each in self._muscles])[
                self._owners, self._elements
            ]
            self._along = directions[:, :, None] * directions[:, None]
            self._gains = self._shares * (1.0 + bulge * np.cos(2.0 * np.pi * (fractions - 0.5)))

    def shortenings(self, colliders: MovingColliders, fraction: float, scale: float) -> Floats:
        """e for each muscle, at a fraction of the frame.

        scale: the character's, since the start.
        """
        lengths = []
        for each in self._muscles:
            curves = colliders.curves_of(colliders.names.index(each.name))
            first, last = (curves[:, own].mean(axis=1) for own in each.ends)
            lengths.append(np.linalg.norm(value_at(last - first, fraction)) / (scale * each.length))
        return 1.0 - np.array(lengths)

    def flex(self, material: Material, shortenings: Floats) -> None:
        if self._muscles:
            own = shortenings[self._owners]
            stretches = (1.0 - own * self._gains).clip(*STRETCH_RANGE)[:, None, None]
            rest = stretches * self._along + (np.eye(3) - self._along) / np.sqrt(stretches)
            tension = self._shares * np.minimum(abs(own) / FULL_FLEXION, 1.0)
            material.activate(self._elements, rest, 1.0 + (TENSE_STIFFNESS - 1.0) * tension)


def _fitted(name: str, rest: Points, centres: Points, element_size: float) -> _Muscle:
    """It is taken as round in each slice. A thin one is widened, or it would miss every element."""
    axes = principal_axes(rest)
    direction = axes[np.ptp(np.einsum("ni,ai->an", rest, axes), axis=1).argmax()]
    heights = np.einsum("ni,i->n", rest, direction)
    low, length = heights.min(), max(float(np.ptp(heights)), 1e-12)
    own = (heights - low) / length
    fractions = (np.einsum("ni,i->n", centres, direction) - low) / length
    stations = np.linspace(0.0, 1.0, MUSCLE_SLICES + 1)
    weights = np.exp(-((MUSCLE_SLICES * 1.5 * (own - stations[:, None])) ** 2)) + 1e-100
    weights /= weights.sum(axis=1, keepdims=True)
    across = rest - np.outer(heights, direction)
    middles = np.einsum("sn,ni->si", weights, across)
    radii = np.einsum("sn,sn->s", weights, np.linalg.norm(across - middles[:, None], axis=2))

    spine = np.column_stack([np.interp(fractions, stations, each) for each in middles.T])
    distances = np.linalg.norm(
        centres - np.outer(low + length * fractions, direction) - spine, axis=1
    )
    reaches = np.maximum(np.interp(fractions, stations, radii), 0.3 * element_size)
    shares = smoothstep(distances / reaches, *MUSCLE_FADE) * (abs(fractions - 0.5) < 0.5)
    first, last = np.flatnonzero(own < 0.1), np.flatnonzero(own >= min(0.9, own.max()))
    between = max(float(np.linalg.norm(rest[last].mean(axis=0) - rest[first].mean(axis=0))), 1e-12)
    return _Muscle(name, direction, (first, last), between, fractions, shares)
