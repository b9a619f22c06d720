"""The world of one stage, which owns the clock and lets its systems meet.

The systems stand in a fixed order, from the rigid to the fluid. Each resolves its own contact with
the shapes of those before it, and is called their host. One step of a host has three parts:

1. The systems before it advance to the end of that step, each in as many steps as it needs.
2. The host takes its step against their shapes, whose nodes give way as their masses allow.
3. The impulses that it gave to those nodes are passed to the systems that own them.

So a fluid takes the longest steps, and the others nest inside them. A host that meets the shapes of
a later system sees them extrapolated, and their impulses act in that system's next step.

A group is the part of an island (islands.py) that belongs to systems which could touch each other
there in this frame. Each group divides the frame by itself. Groups that happen to choose the same
step take it in one batch. docs/methods/world.md has the reasons, and the limits.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ..arrays import Array, Flags
from ..geometry.aabbs import NOWHERE
from ..model.source import Sample, Span
from ..numerics.graphs import components
from ..solvers.base import StepContext, System, next_step_end
from .islands import Islands
from .views import Ballasts, View


class Coupling:
    """Advances some systems, which are given in their order, from frame to frame."""

    def __init__(self, systems: Sequence[System], context: StepContext, is_alone: bool) -> None:
        """is_alone: whether the whole shot has only one body, whose sweeps nobody will ask for."""
        self._systems, self._context, self._is_alone = systems, context, is_alone
        self._views: dict[System, View] = {}
        self._ballasts: Ballasts = [{} for _ in systems]
        self._islands: Islands | None = None
        self._grouped: tuple[Any, Any] = None, None  # What the groups were last found from.
        # For each body of the stage, the AABB by which the broad phase judged it in the last frame.
        self.body_sweeps = np.tile(NOWHERE, (len(context.stage.bodies), 1, 1))

    def launch(self, span: Span) -> None:
        systems = self._systems
        for count, system in enumerate(systems):
            # Only the systems that have been launched have shapes to show.
            view = self._views.get(system) or View(system, systems[:count], self._ballasts)
            system.launch(span, view.others)
        if systems and not self._views:
            self._views = {system: View(system, systems, self._ballasts) for system in systems}
            for system, view in self._views.items():
                system.connect(view.others)
            self._islands = Islands(systems, self._context)

    def tune(self, sample: Sample) -> None:
        for system in self._systems:
            system.tune(sample)
        for system, view in self._views.items():
            view.read_masses()
            system.follow_shapes()

    def step(self, span: Span) -> None:
        if not (islands := self._islands):
            return
        systems, self._duration = self._systems, span.duration
        self._fractions = dict.fromkeys(systems, 0.0)
        for system in systems:
            system.begin_frame(span)
        swept = cache(islands.update)  # A lone body with one island seldom needs it.
        if islands.labels.any() or not self._is_alone:
            self.body_sweeps = islands.by_body(swept())
        for system, own in zip(systems, islands.ranges, strict=True):
            system.islands, system.swept = islands.labels[own], partial(_rows_of, swept, own)
        for system, view in self._views.items():
            view.find_near()
            view.read(self._leads(0.0))
            system.watch(view.others)
        partners = [
            {key: at.tolist() for key, at in e.partners.items()} for e in self._views.values()
        ]
        if islands.labels is not self._grouped[0] or partners != self._grouped[1]:
            self._grouped = islands.labels, partners
            self._whole = self._find_groups(islands.labels.max() + 1)
        self._advance(systems, self._whole, 0.0, 1.0)
        for system in systems:
            system.end_frame()

    def snapshot(self) -> Any:
        labels = self._islands and self._islands.labels
        return [list(each.items()) for each in self._ballasts], labels

    def restore(self, state: Any) -> None:
        self._ballasts[:] = map(dict, state[0])
        if self._islands:
            self._islands.labels = state[1]

    def _find_groups(self, island_count: int) -> Flags:
        """Number the groups, as one for each system and island. Returns those that have members."""
        count = len(self._systems) * island_count
        nodes = dict(zip(self._systems, np.arange(count).reshape(-1, island_count), strict=True))
        edges = [
            (nodes[host][islands], nodes[partner][islands])
            for host, view in self._views.items()
            for partner, islands in view.partners.items()
        ]
        labels = components(count, *np.concatenate([np.empty((2, 0), int), *edges], axis=1))
        self._groups = {system: labels[own] for system, own in nodes.items()}  # By island.
        # For each system, the group of each member, and whether each group has any of them.
        self._member_groups, self._is_in = {}, {}
        for system, groups in self._groups.items():
            islands = system.islands
            if system.is_in_all_islands:
                islands = np.concatenate([islands[:0], *self._views[system].partners.values()])
            self._member_groups[system] = own = groups[islands]
            self._is_in[system] = np.bincount(own, minlength=count) > 0
        return np.any(list(self._is_in.values()), axis=0)

    def _advance(self, systems: Sequence[System], batch: Flags, start: float, goal: float) -> None:
        """Take some groups through a part of the frame, in the steps of the last system."""
        *inner, system = systems
        waiting: defaultdict[float, Flags] = defaultdict(lambda: np.zeros_like(batch))
        waiting[start] = batch
        while (now := min(waiting, default=goal)) < goal:
            for end, groups in self._next_steps(system, inner, waiting.pop(now), now, goal):
                self._fractions[system] = now
                if inner:
                    self._advance(inner, groups, now, end)
                if (is_hosted := groups & self._is_in[system]).any():
                    self._take_step(system, is_hosted, now, end)
                waiting[end] = waiting[end] | groups
        self._fractions[system] = goal

    def _next_steps(
        self, system: System, inner: Sequence[System], batch: Flags, start: float, goal: float
    ) -> Iterator[tuple[float, Flags]]:
        """Each fraction at which a next step of a system ends, and the groups that take that."""
        max_steps = np.full(len(batch), np.inf)
        # A host that extrapolates this system must not run far ahead of it.
        pacers = (host for host in inner if system in self._views[host].partners)
        for each in (system, *pacers):
            if (is_hosted := batch & self._is_in[system] & self._is_in[each]).any():
                self._activate(each, is_hosted)
                np.minimum.at(max_steps, self._member_groups[each], each.max_step())
                max_steps[~self._is_in[system]] = np.inf
        counts = np.maximum(np.ceil((goal - start) * self._duration / max_steps - 1e-6), 1.0)
        for count in sorted(set(counts[batch].tolist())):
            yield next_step_end(start, goal, count), batch & (counts == count)

    def _take_step(self, system: System, batch: Flags, start: float, end: float) -> None:
        view, leads = self._views[system], self._leads(end)
        self._activate(system, batch)
        view.activate({each: batch[groups] for each, groups in self._groups.items()})
        view.read(leads)
        if impulses := system.advance(start, end):
            view.deliver(impulses, leads)

    def _activate(self, system: System, batch: Flags) -> None:
        system.is_active = batch[self._member_groups[system]]

    def _leads(self, fraction: float) -> dict[System, float]:
        """For each system, the seconds from where it is to a fraction of the frame."""
        return {each: (fraction - own) * self._duration for each, own in self._fractions.items()}


def _rows_of(values: Callable[[], Array], rows: slice) -> Array:
    return values()[rows]
