"""Reading the ropes' pins and lengths for each frame.

A strand may be too short for the bodies that it holds: at the start, when one is released, or when
an end catches one. It would snap to its length in one step, and hurl them. So it is paid out by a
surplus, which it then draws in with a small acceleration.
"""

from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...model.rope import Rope
from ...model.source import Sample, Span
from .constants import DRAWING_ACCELERATION, GRAVITY, PIN_CATCH_TIME
from .records import RopeState

HeldEnds = tuple[Array, Array, Points]  # Their strands, which end each is, and where it is held.


class RopeAnimation:
    """It writes into the strands' records.

    is_held: for each strand, whether a simulated body holds an end.
    lengths: (4, strands), the Bezier controls of their true lengths over the frame.
    """

    def __init__(self, bodies: Sequence[Rope], ropes: RopeState) -> None:
        self._names, self._strands = [rope.name for rope in bodies], ropes.strands
        self._points, self._cache = ropes.points, deque[tuple[Sample, Sample]](maxlen=4)
        self.tips = np.stack([ropes.strands["first"], ropes.strands["stop"] - 1], axis=1)
        self.is_held = np.array([any(rope.holders) for rope in bodies])[ropes.strands["rope"]]

    def read(self, span: Span, held: Iterable[HeldEnds], has_shapes: bool) -> Flags:
        """Returns the strands that the frame disturbs. has_shapes: they have been laid out."""
        strands, whole, self._span = self._strands, span.converted(self._joined), span
        was_pinned = strands["is_pinned"] > 0
        strands["ends"] = whole.curve(("", "ends")).swapaxes(0, 1)
        for rows, ends, points in held:
            strands["ends"][rows, :, ends] = points[:, None]
        # A cubic overshoots where a winch stops, and could take the length below zero.
        lengths = whole.curve(("", "lengths"))
        self.lengths = np.clip(lengths, lengths[::3].min(axis=0), lengths[::3].max(axis=0))
        is_pinned = whole.start["", "pinned"].reshape(-1, 2)[strands["rope"]] > 0.5
        strands["is_pinned"], is_caught = is_pinned, is_pinned & ~was_pinned
        if has_shapes and is_caught.any():
            ends = strands["ends"][:, 0]
            strands["pin_offsets"][is_caught] = (self._points[self.tips] - ends)[is_caught]
            spans = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
            is_short = is_caught.any(axis=1) & is_pinned.all(axis=1) & (spans > strands["length"])
            self.pay_out(is_short & self.is_held, spans, is_gliding=True)
        self._store_lengths()
        is_moved = (strands["ends"] != strands["ends"][:, :1]).any(axis=(1, 3)) & is_pinned
        is_winched = np.ptp(strands["lengths"][:, :, 0, 0], axis=1) > 0.0
        return (is_moved | (is_pinned != was_pinned)).any(axis=1) | is_winched

    def pay_out(
        self,
        chosen: Flags,
        lengths: Floats,
        is_kept: Flags | bool = False,
        is_gliding: bool = False,
    ) -> None:
        """Give some strands these lengths. They draw the surplus in, unless it is kept.

        is_gliding: they grow while an end glides to its pin, and not at once.
        """
        strands, time = self._strands, self._span.time
        starts = np.where(is_kept, np.inf, max(time, 0.0) + 4.0 * PIN_CATCH_TIME * is_gliding)
        strands["surplus"][chosen] = (lengths - self.lengths[0])[chosen]
        strands["surplus_times"][chosen, 0] = time if is_gliding else -np.inf
        strands["surplus_times"][chosen, 1] = np.broadcast_to(starts, len(chosen))[chosen]
        if not is_gliding:
            strands["length"][chosen] = lengths[chosen]
        self._store_lengths()

    def _store_lengths(self) -> None:
        lengths, surplus = self.lengths, self._strands["surplus"]
        if surplus.any():
            times = (self._span.time + np.linspace(0.0, self._span.duration, 4))[:, None]
            paying, drawing = self._strands["surplus_times"].T
            duration = np.pi * np.sqrt(surplus / (2.0 * DRAWING_ACCELERATION * GRAVITY)) + 1e-30
            done = np.clip((times - drawing) / duration, 0.0, 1.0)
            # It is paid out faster than the end glides, so that it stays slack meanwhile.
            paid = -np.expm1(-2.0 * np.maximum(times - paying, 0.0) / PIN_CATCH_TIME)
            lengths = lengths + surplus * paid * np.cos(done * np.pi / 2.0) ** 2
        self._strands["lengths"][:, :, 0, 0] = lengths.T

    def _joined(self, sample: Sample) -> Sample:
        """All the ropes' channels end to end. It is cached, since a sample serves four spans."""
        for known, joined in self._cache:
            if known is sample:
                return joined
        joined = {
            ("", channel): np.concatenate([sample[name, channel] for name in self._names])
            for channel in ("ends", "lengths", "pinned")
        }
        self._cache.append((sample, joined))
        return joined

    def add_pin_velocities(self, nodes: Array, strand_of: Array) -> None:
        """Give the nodes their pins' velocities. With only one pin, all take that one's."""
        strands, arcs, duration = self._strands, nodes["arc"][:, None], self._span.duration
        speeds = 3.0 * (strands["ends"][:, 1] - strands["ends"][:, 0]) / duration
        is_only_pin = (strands["is_pinned"] > strands["is_pinned"][:, ::-1])[..., None]
        speeds = np.where(is_only_pin[:, ::-1], speeds[:, ::-1], speeds)[strand_of]
        nodes["velocity"] += speeds[:, 0] + arcs * (speeds[:, 1] - speeds[:, 0])
        # A winch that is already turning draws the rope toward its one pin.
        lengths = strands["lengths"][:, :, 0, 0]
        rates = 3.0 * (lengths[:, 1] / lengths[:, 0] - 1.0) / duration
        rates *= is_only_pin.sum(axis=(1, 2))
        pins = (strands["ends"][:, 0] * is_only_pin).sum(axis=1)[strand_of]
        nodes["velocity"] += rates[strand_of, None] * (self._points - pins)
