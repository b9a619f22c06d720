"""Ends of ropes that are held by the deformable shapes of other systems, and pull on them.

A shape holds an end at a point p = sum of w_i x_i over its nodes. That point meets a push with at
least the mass m = 1 / sum of w_i² / m_i. The shape has taken its step of dt already, so the end is
tied to where p has come to by a spring of stiffness m / dt². The spring's stretch is then just what
its impulse moves the point by, and the rope's own solve finds both at once.

A shape that cannot give way, such as the corner from which a whole cloth hangs, leaves a stretch of
F dt² / m. So the step starts short enough for the weight of the whole body to leave a small one,
and the spring stiffens under any greater load (numerics/stiffening.py).
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import Array, Flags, Indices, Points
from ...collision.clusters import nodes_near
from ...collision.shapes import Impulses, Others, sum_rows
from ...geometry.barycentric import affine_weights
from ...geometry.weld import diagonal
from ...model.rope import Rope
from ...numerics.stiffening import Stiffening
from . import constants as const


class Holds:
    """`strands` and `ends` say which ends are held. `points` has where they were last taken to."""

    def __init__(self, ropes: Sequence[Rope], places: Array, others: Others, effort: float) -> None:
        """places: (strands, 2, 3), where the ends are at the launch.

        effort: the factor that Quality puts on the number of steps.
        """
        self._others, names = others, np.array([shape.name for shape in others.all])
        firsts = np.cumsum([0, *(len(rope.strands) for rope in ropes)])
        held = [
            (first, end, name)
            for rope, first in zip(ropes, firsts, strict=False)
            for end, name in enumerate(rope.holders)
            if name in names[~others.is_rigid]
        ]
        self.strands, self.ends, holders = map(np.array, zip(*held, strict=True))
        self.points = places[self.strands, self.ends]
        nodes = [_nodes_at(others, *each) for each in zip(holders, self.points, strict=True)]
        weights = [
            affine_weights(others.rest[each], point, const.HOLD_FLATNESS)
            for each, point in zip(nodes, self.points, strict=True)
        ]
        self._nodes, self._weights = np.concatenate(nodes), np.concatenate(weights)
        self._holds = np.repeat(np.arange(len(held)), [len(each) for each in nodes])
        masses = others.sums(others.nodes.masses)
        self.loads = np.array([masses[names == name].sum() for name in holders])  # Whole bodies.
        # Ends that have a node in common each count on only a part of its mass.
        self._uses = np.bincount(self._nodes)[self._nodes]
        self._offsets = self.points - self._interpolate(others.rest)
        lengths = [strand.lengths.sum() for rope in ropes for strand in rope.strands]
        takes_ballast = np.array([others.all[others.owners[e[0]]].takes_ballast for e in nodes])
        sizes = np.array([diagonal(others.rest[names[others.owners] == name]) for name in holders])
        self._tolerances = const.HOLD_TOLERANCE * np.array(lengths)[self.strands]
        self._tolerances[takes_ballast] = const.SHEET_HOLD_TOLERANCE * sizes[takes_ballast]
        self._tolerances /= effort**2
        sags = self.loads * const.GRAVITY * self._inverse_masses(True) / self._tolerances
        min_dt, max_dt = const.HOLD_STEP_RANGE
        self.springs = Stiffening(takes_ballast, min_dt / effort, max_dt)
        self.springs.expect(sags * max_dt**2)

    def goals(self) -> Points:
        """Where the shapes have the points now."""
        return (
            self._interpolate(self._others.nodes.positions) + self._offsets + self.springs.offsets
        )

    def compliances(self) -> Array:
        """Of the springs, in m/N. One that is 0 is a pin."""
        springs = self.springs
        return (
            self._inverse_masses(~self._others.nodes.is_kinematic) * springs.dts**2 / springs.gains
        )

    def impulses(self, pulls: Points, dt: float, islands: Indices, is_active: Flags) -> Impulses:
        """End a step. For each end: its impulse on its shape, its island, and if it took part."""
        stretches = pulls * self.compliances()[:, None] / dt
        count, gains = len(self._others.owners), self.springs.gains[self._holds]
        excesses = np.linalg.norm(stretches, axis=1) / self._tolerances
        self.springs.update(stretches, excesses, dt, islands, is_active)
        values = sum_rows(self._nodes, self._weights[:, None] * pulls[self._holds], count)
        masses = self._others.nodes.masses[self._nodes] / self._uses
        ballast: Array = np.bincount(self._nodes, masses * (gains - 1.0), count)
        return Impulses(values, dt, values * dt, ballast=ballast)

    def snapshot(self) -> Any:
        return deepcopy((self.points, self.springs))

    def restore(self, state: Any) -> None:
        self.points, self.springs = deepcopy(state)

    def _inverse_masses(self, is_free: Flags | bool) -> Array:
        inverses = (is_free / self._others.nodes.masses)[self._nodes]
        return np.bincount(self._holds, self._weights**2 * self._uses * inverses)

    def _interpolate(self, positions: Points) -> Points:
        parts = self._weights[:, None] * positions[self._nodes]
        return sum_rows(self._holds, parts, len(self.strands))


def _nodes_at(others: Others, name: str, place: Points) -> Array:
    """A sheet holds the end on its nearest corners, so that no gap shows where it is bent."""
    nodes = nodes_near(others, name, place)
    return nodes[:3] if others.all[others.owners[nodes[0]]].takes_ballast else nodes
