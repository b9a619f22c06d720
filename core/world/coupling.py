"""The world of one stage, which owns the clock and lets its systems meet.

The systems stand in a fixed order, from the rigid to the fluid. Each resolves its own contact with
the shapes of those before it, and is called their host. One step of a host has three parts:

1. The systems before it advance to the end of that step, each in as many steps as it needs.
2. The host takes its step against their shapes, whose nodes give way as their masses allow.
3. The impulses that it gave to those nodes are passed to the systems that own them.

So a fluid takes the longest steps, and the others nest inside them. A host that meets the shapes of
a later system sees them extrapolated, and their impulses act in that system's next step.

Systems that cannot touch during a frame take it apart, and do not change each other's steps.
docs/methods/world.md has the reasons, and the limits.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Flags
from ..collision.shapes import (
    NO_FRICTION,
    NO_PIVOTS,
    Impulses,
    Others,
    PivotFriction,
    Pivots,
    Shape,
)
from ..geometry.aabbs import overlaps, whole
from ..model.source import Span
from ..numerics.graphs import components
from ..solvers.base import System, next_step_end

# For each system, the ballast on its nodes, by the number of the host that counts on it.
_Ballasts = list[dict[int, Array]]


class _Guest(NamedTuple):
    """The shapes of one system that a host meets."""

    system: System
    shapes: Array  # Their indices in that system, and those of their nodes.
    nodes: Array
    shown_shapes: slice  # Where they are in the host's `Others`.
    shown_nodes: slice


class _View:
    """What one host sees of the other systems."""

    def __init__(self, host: System, systems: Sequence[System], ballasts: _Ballasts) -> None:
        self._systems, self._ballasts = systems, ballasts
        self._number = len(earlier := list(takewhile(lambda each: each is not host, systems)))
        self._guests: list[_Guest] = []
        met: list[Shape] = []
        node_count = 0
        for system in (each for each in systems if each is not host):
            shapes = system.shapes
            indices = np.flatnonzero([host.meets(shape) for shape in shapes.all])
            if len(nodes := np.flatnonzero(np.isin(shapes.owners, indices))):
                rows = slice(node_count, node_count := node_count + len(nodes))
                shown = slice(len(met), len(met) + len(indices))
                self._guests.append(_Guest(system, indices, nodes, shown, rows))
                met += [shapes.all[index] for index in indices]
        self._clouds = [each for each in earlier if each.cloud_name and host.mixes_with(each)]
        self.others = Others(met)
        self.near, self._reads_pivots = self._guests, host.reads_pivots
        self.read(dict.fromkeys(systems, 0.0))
        self.others.rest[:] = self.others.nodes.positions

    def find_near(self, host: System, aabbs: Callable[[System], Array]) -> None:
        """Mark the shapes that the host could touch in this frame."""
        is_near = self.others.is_near
        for guest in self._guests:
            self.others.swept[guest.shown_shapes] = swept = aabbs(guest.system)[guest.shapes]
            is_near[guest.shown_shapes] = _overlap(swept, aabbs(host))
            self.others.is_cut[guest.shown_nodes] = guest.system.cuts()[guest.nodes]
        self.near = [guest for guest in self._guests if is_near[guest.shown_shapes].any()]
        for guest in (each for each in self._guests if not is_near[each.shown_shapes].any()):
            self._set_ballast(guest, None)
        clouds = [each for each in self._clouds if _overlap(aabbs(each), aabbs(host)).any()]
        self.others.clouds = [each.cloud for each in clouds]
        self.partners = [*(guest.system for guest in self.near), *clouds]

    def read(self, leads: dict[System, float]) -> None:
        """Copy the nodes of the near guests. leads: for each, the seconds to extrapolate it by."""
        shown = self.others.nodes
        for guest in self.near:
            rows = guest.shown_nodes
            for copy, values in zip(shown, guest.system.nodes(), strict=True):
                copy[rows] = values[guest.nodes]
            if lead := leads[guest.system]:
                shown.positions[rows] += lead * shown.velocities[rows]
        if self._reads_pivots and self._guests:
            parts = zip((*NO_PIVOTS, *NO_FRICTION), *map(_shown_pivots, self.near), strict=True)
            shapes, points, normals, *friction = map(np.concatenate, parts)
            self.others.pivots = Pivots(shapes, points, normals)
            self.others.friction = PivotFriction(*friction)

    def deliver(self, impulses: Impulses, leads: dict[System, float]) -> None:
        for guest in self.near:
            values, shifts, forces, ballast, gradual = (
                _own_rows(guest, each)
                for each in (
                    impulses.values,
                    impulses.shifts,
                    impulses.forces,
                    impulses.ballast,
                    impulses.gradual,
                )
            )
            assert values is not None
            if ballast is not None:
                self._set_ballast(guest, ballast)
            is_shifted = shifts is not None and shifts.any()
            forces = forces if guest.system.shapes.is_rigid.any() else None
            if values.any() or is_shifted or forces is not None:
                # A guest that was extrapolated has its step still to take, and moves in that.
                shifts = shifts if is_shifted and not leads[guest.system] else None
                own = impulses._replace(values=values, shifts=shifts, forces=forces)
                guest.system.apply(own._replace(ballast=ballast, gradual=gradual))

    def _set_ballast(self, guest: _Guest, masses: Array | None) -> None:
        ballasts = self._ballasts[self._systems.index(guest.system)]
        if masses is not None and masses.any():
            ballasts[self._number] = masses
        elif ballasts.pop(self._number, None) is None:
            return
        total = sum((ballasts[host] for host in sorted(ballasts)), 0.0 * guest.system.shapes.owners)
        guest.system.set_ballast(total)


def _own_rows(guest: _Guest, shown: Array | None) -> Array | None:
    """Values on the nodes that a host sees, as rows for all the nodes of one guest."""
    if shown is None:
        return None
    rows = np.zeros((len(guest.system.shapes.owners), *shown.shape[1:]))
    rows[guest.nodes] = shown[guest.shown_nodes]
    return rows


def _shown_pivots(guest: _Guest) -> tuple[Array, ...]:
    """A guest's pivots and their friction, but not of any shape that the host does not meet."""
    ((shapes, *geometry), friction), unseen = guest.system.pivots(), -2
    shown = np.append(np.full(len(guest.system.shapes), unseen), -1)
    shown[guest.shapes] = range(guest.shown_shapes.start, guest.shown_shapes.stop)
    is_seen = (shown[shapes] != unseen).all(axis=1)
    return shown[shapes[is_seen]], *(each[is_seen] for each in (*geometry, *friction))


class Coupling:
    """Advances some systems, which are given in their order, from frame to frame."""

    def __init__(self, systems: Sequence[System]) -> None:
        self._systems = systems
        self._views: dict[System, _View] = {}
        self._ballasts: _Ballasts = [{} for _ in systems]

    def launch(self, span: Span) -> None:
        systems = self._systems
        for count, system in enumerate(systems):
            # Only the systems that have been launched have shapes to show.
            view = self._views.get(system) or _View(system, systems[:count], self._ballasts)
            system.launch(span, view.others)
        if not self._views:
            self._views = {system: _View(system, systems, self._ballasts) for system in systems}
            for system, view in self._views.items():
                system.connect(view.others)

    def step(self, span: Span) -> None:
        self._duration, self._fractions = span.duration, dict.fromkeys(self._systems, 0.0)
        for system in self._systems:
            system.begin_frame(span)
        aabbs = cache(lambda system: system.swept_aabbs())
        for system, view in self._views.items():
            view.find_near(system, aabbs)
            view.read(self._leads(0.0))
            system.watch(view.others)
        for group in self._groups():
            self._advance(group, 1.0)
        for system in self._systems:
            system.end_frame()

    def snapshot(self) -> Any:
        return [list(each.items()) for each in self._ballasts]

    def restore(self, state: Any) -> None:
        self._ballasts[:] = map(dict, state)

    def _groups(self) -> Iterator[list[System]]:
        """The systems that could touch, directly or through others. Each keeps their order."""
        number = {system: index for index, system in enumerate(self._systems)}
        pairs = [
            (number[host], number[partner])
            for host, view in self._views.items()
            for partner in view.partners
        ]
        labels = components(len(number), *np.array(pairs, np.int32).reshape(-1, 2).T)
        for label in dict.fromkeys(labels):
            yield [system for system in self._systems if labels[number[system]] == label]

    def _advance(self, group: list[System], goal: float) -> None:
        """Bring a group to a fraction of the frame, in the steps of its last system."""
        *inner, system = group
        view = self._views[system]
        # A host that extrapolates this system must not run far ahead of it.
        pacers = [host for host in inner if any(g.system is system for g in self._views[host].near)]
        while (start := self._fractions[system]) < goal:
            max_step = min(each.max_step() for each in (system, *pacers))
            end = next_step_end(start, goal, (goal - start) * self._duration / max_step)
            if inner:
                self._advance(inner, end)
            leads = self._leads(end)
            view.read(leads)
            if impulses := system.advance(start, end):
                view.deliver(impulses, leads)
            self._fractions[system] = end

    def _leads(self, fraction: float) -> dict[System, float]:
        """For each system, the seconds from where it is to a fraction of the frame."""
        return {each: (fraction - own) * self._duration for each, own in self._fractions.items()}


def _overlap(aabbs: Array, others: Array) -> Flags:
    """For each of (n, 2, 3) AABBs, whether it overlaps any of the others."""
    is_near = overlaps(aabbs, whole(others))
    is_near[is_near] = overlaps(aabbs[is_near], others)
    return is_near
