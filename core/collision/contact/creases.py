"""Smoothing out the creases in which a shell crosses itself.

Contact cannot reach a fold that is smaller than an element: the same nodes carry both its sides.
Such folds are eased in what is shown, and the simulation goes on without knowing.
"""

from collections.abc import Sequence

import numpy as np

from ...arrays import Flags, Points
from ...numerics.graphs import neighbours_in, owners_of
from ...threads import side_by_side
from .search import Query, crossing_triangles
from .shells import Shells, refit

_MOST_ROUNDS = 24
_ROUNDS_A_RING = 4  # Where a fold holds out, the smoothing spreads.
_DEPTH = 1e-5  # Of a crossing that is only rounding, in the shell's thickness.
_LEAST_FREEDOM = 0.9


class Creases:
    def __init__(self, shells: Shells, reaches: dict[int, float]) -> None:
        """reaches: for each shell that is looked after, how far a point may be moved."""
        self._shells, self._reaches = shells, reaches
        still = np.stack([shells.surface.rest] * 2)
        self._surface = shells.surface._replace(
            paths=still,
            searched=still,
            triangle_bounds=np.zeros_like(shells.surface.triangle_bounds),
            node_bounds=np.zeros_like(shells.surface.node_bounds),
            stirred_nodes=np.ones_like(shells.surface.stirred_nodes),
            rings=np.full_like(shells.surface.rings, -1),
        )
        self._edges = {}
        self._is_modelled = np.zeros(len(still[0]), bool)  # Crossed at rest, so meant to be.
        for index in reaches:
            shell, first = shells.all[index], shells.ranges[index].start
            around = neighbours_in(len(shell.rest), shell.triangles)
            self._edges[index] = (owners_of(around) + first, around.items + first)
            self._refit(index)
            self._is_modelled |= self._crossed(index, [index])

    def eased(self, strained: Sequence[int], neighbours: dict[int, list[int]]) -> Points:
        """The points, with the creases of some shells eased, and clear of their neighbours."""
        start, surface = self._shells.surface.paths[0], self._surface
        surface.paths[:] = start

        def is_creased(index: int) -> bool:
            self._refit(index)
            return bool(self._folds(index).any())

        for index, creased in zip(strained, side_by_side(is_creased, strained), strict=True):
            if creased:
                side_by_side(self._refit, neighbours[index])
                self._ease(index, neighbours[index], start)
        return surface.paths[0]

    def _ease(self, index: int, others: list[int], start: Points) -> None:
        places, own = self._surface.paths, self._shells.ranges[index]
        tails, heads = self._edges[index]
        is_movable = self._shells.embedding.freedom > _LEAST_FREEDOM
        is_movable &= ~self._crossed(index, others)
        for turn in range(_MOST_ROUNDS):
            if not (folds := self._folds(index)).any():
                break
            for _ in range(turn // _ROUNDS_A_RING):
                folds[tails[folds[heads]]] = True
            chosen = (folds & is_movable)[tails]
            points, starts, counts = np.unique(tails[chosen], return_index=True, return_counts=True)
            if not len(points):
                break
            before = places[0, own].copy()
            middles = np.add.reduceat(places[0, heads[chosen]], starts) / counts[:, None]
            goals = 0.3 * places[0, points] + 0.7 * middles
            is_near = np.linalg.norm(goals - start[points], axis=1) < self._reaches[index]
            places[:, points[is_near]] = goals[is_near]
            self._refit(index)
            # What would then be in a neighbour goes back.
            while len(
                back := np.flatnonzero(
                    self._crossed(index, others)[own] & (places[0, own] != before).any(axis=1)
                )
            ):
                places[:, own.start + back] = before[back]
                self._refit(index)

    def _folds(self, index: int) -> Flags:
        return self._crossed(index, [index]) & ~self._is_modelled

    def _crossed(self, index: int, others: list[int]) -> Flags:
        shells = self._shells
        crossed, depth = (
            np.zeros(len(shells.surface.rest), bool),
            _DEPTH * shells.all[index].thickness,
        )
        for other in others:
            query = Query(shells.trees[index], shells.trees[other], 0.0, 0.0)
            crossed[self._surface.triangles[crossing_triangles(self._surface, query, depth)]] = True
        return crossed

    def _refit(self, index: int) -> None:
        refit(self._shells.trees[index], self._surface)
