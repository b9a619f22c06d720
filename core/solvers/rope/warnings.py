"""Telling the artist, once, when a rope cannot do what the scene asks of it."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Flags, Floats
from ...geometry.polyline import lengths_of
from ...model.rope import Rope
from ...model.tracks import Note
from ..base import StepContext
from .constants import WARN_SPAN, WARN_STRETCH
from .records import RopeState


def reached_lengths(ropes: RopeState) -> Floats:
    """The length that each strand has now."""
    segments = np.append(lengths_of(ropes.points), 0.0) * ~ropes.nodes["is_gap"]
    return np.add.reduceat(segments, ropes.strands["first"])


class RopeWarnings:
    """Adds notes to the context. `reported` holds the pairs of rope and remedy given so far."""

    def __init__(
        self, bodies: Sequence[Rope], ropes: RopeState, context: StepContext, names: Sequence[str]
    ) -> None:
        """names: of the colliders, and then of the proxies."""
        self._names = names
        self._bodies, self._ropes, self._context = bodies, ropes, context
        self.reported: set[tuple[int, str]] = set()

    def check(self) -> None:
        """Report the ropes that are stretched, or that have run through a collider."""
        strands, points = self._ropes.strands, self._ropes.points
        firsts, lengths, is_gap = strands["first"], strands["length"], self._ropes.nodes["is_gap"]
        reached = reached_lengths(self._ropes)
        spans = np.linalg.norm(points[strands["stop"] - 1] - points[firsts], axis=1)
        is_whole = np.add.reduceat(is_gap, firsts, dtype=int) == 1
        is_apart = is_whole & strands["is_pinned"].all(axis=1) & (spans > WARN_SPAN * lengths)
        for number in np.flatnonzero(is_apart | (reached > WARN_STRETCH * lengths)):
            if is_apart[number]:
                cause = f"its ends are {spans[number]:.5g} m apart"
            else:
                cause = f"it is pulled out to {reached[number]:.5g} m"
            cause += f", but it is only {lengths[number]:.5g} m long, so it stretches"
            self._report(number, cause, "Lengthen it, or pull less far")
        for number in np.flatnonzero(strands["warn_collider"] >= 0):
            name = self._names[strands["warn_collider"][number]]
            noun = "collider" if name in self._context.colliders.names else "body"
            cause = f'it runs through the {noun} "{name}"'
            self._report(number, cause, "Draw it clear of that, and leave it room to escape")

    def check_reach(self, spans: Floats, lengths: Floats, is_held: Flags) -> None:
        """Report the strands that hold a body, and whose ends start too far apart."""
        for number in np.flatnonzero(is_held & (spans > WARN_STRETCH * lengths)):
            cause = f"it draws its ends in, from {spans[number]:.4g} m apart"
            self._report(number, f"{cause} to its {lengths[number]:.4g} m", "Lengthen it")

    def _report(self, number: np.intp, cause: str, remedy: str) -> None:
        strand = self._ropes.strands[number]
        if (key := (int(strand["rope"]), remedy)) not in self.reported:
            self.reported.add(key)
            places = self._ropes.points[strand["first"] : strand["stop"]].copy()
            self._context.notes.append(Note(self._bodies[key[0]].name, cause, remedy, places))
