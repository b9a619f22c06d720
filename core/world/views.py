"""What one system sees of the others, and how its impulses get back to them."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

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
from ..solvers.base import System

# For each system, the ballast on its nodes, by the number of the host that counts on it.
Ballasts = list[dict[int, Array]]


class _Guest(NamedTuple):
    """The shapes of one system that a host meets."""

    system: System
    shapes: Array  # Their indices in that system, and those of their nodes.
    nodes: Array | slice
    shown_shapes: slice  # Where they are in the host's `Others`.
    shown_nodes: slice


class View:
    """`partners` has the systems that the host could touch in this frame, with the islands."""

    def __init__(self, host: System, systems: Sequence[System], ballasts: Ballasts) -> None:
        self._host, self._systems, self._ballasts = host, systems, ballasts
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
                own = slice(None) if len(indices) == len(shapes) else nodes
                self._guests.append(_Guest(system, indices, own, shown, rows))
                met += [shapes.all[index] for index in indices]
        self._clouds = [each for each in earlier if each.cloud_name and host.mixes_with(each)]
        self.others, self._near = Others(met), self._guests
        self.partners: dict[System, Array] = {}
        self.read(dict.fromkeys(systems, 0.0))
        self.others.rest[:] = self.others.nodes.positions
        self._first_masses = self.others.nodes.masses.copy()

    def read_masses(self) -> None:
        """Update `Others.mass_ratios`. A change that is only rounding is none."""
        if self._guests:
            masses = np.concatenate([e.system.nodes().masses[e.nodes] for e in self._guests])
            ratios = self.others.sums(masses) / self.others.sums(self._first_masses)
            self.others.mass_ratios = np.where(np.isclose(ratios, 1.0), 1.0, ratios)

    def find_near(self) -> None:
        """Mark the shapes that the host could touch in this frame."""
        host, others, self.partners = self._host, self.others, {}
        for guest in self._guests:
            shown = guest.shown_shapes
            others.swept[shown] = swept = guest.system.swept()[guest.shapes]
            others.islands[shown] = islands = guest.system.islands[guest.shapes]
            is_near = np.isin(islands, host.islands) | host.is_in_all_islands
            is_near[is_near] = _overlap(swept[is_near], host.swept())
            others.is_near[shown] = is_near
            others.is_cut[guest.shown_nodes] = guest.system.cuts()[guest.nodes]
            self._set_ballast(guest, 0.0, ~is_near)
            if is_near.any():
                self.partners[guest.system] = np.unique(islands[is_near])
        self._near = [guest for guest in self._guests if guest.system in self.partners]
        clouds = [each for each in self._clouds if _overlap(each.swept(), host.swept()).any()]
        others.clouds = [each.cloud for each in clouds]
        self.partners |= {each: each.islands[:1] for each in clouds}

    def activate(self, islands: Mapping[System, Flags]) -> None:
        """For each system, the islands in which it takes part in the host's next step."""
        others, self._near = self.others, []
        others.is_active[:] = False
        for guest in self._guests:
            shown = guest.shown_shapes
            others.is_active[shown] = islands[guest.system][others.islands[shown]]
            if (others.is_active[shown] & others.is_near[shown]).any():
                self._near.append(guest)

    def read(self, leads: Mapping[System, float]) -> None:
        """Copy the nodes of the near guests. leads: for each, the seconds to extrapolate it by."""
        shown = self.others.nodes
        for guest in self._near:
            rows = guest.shown_nodes
            for copy, values in zip(shown, guest.system.nodes(), strict=True):
                copy[rows] = values[guest.nodes]
            if lead := leads[guest.system]:
                shown.positions[rows] += lead * shown.velocities[rows]
        if self._host.reads_pivots and self._guests:
            parts = zip((*NO_PIVOTS, *NO_FRICTION), *map(_shown_pivots, self._near), strict=True)
            shapes, points, normals, *friction = map(np.concatenate, parts)
            self.others.pivots = Pivots(shapes, points, normals)
            self.others.friction = PivotFriction(*friction)

    def deliver(self, impulses: Impulses, leads: Mapping[System, float]) -> None:
        """Pass on what the active shapes were given."""
        others = self.others
        is_given = others.is_active[others.owners]
        for guest in self._near:
            system, shown = guest.system, guest.shown_shapes
            parts = (impulses.values, impulses.shifts, impulses.forces, impulses.gradual)
            values, shifts, forces, gradual = (_own_rows(guest, each, is_given) for each in parts)
            assert values is not None
            if (ballast := _own_rows(guest, impulses.ballast, is_given)) is not None:
                self._set_ballast(guest, ballast, others.is_active[shown] & others.is_near[shown])
            is_shifted = shifts is not None and shifts.any()
            forces = forces if system.shapes.is_rigid.any() else None
            if values.any() or is_shifted or forces is not None:
                # A guest that was extrapolated has its step still to take, and moves in that.
                shifts = shifts if is_shifted and not leads[system] else None
                system.is_active = np.zeros(len(system.islands), bool)
                system.is_active[guest.shapes] = others.is_active[shown]
                dt, source = impulses.dt, impulses.source
                given = Impulses(values, dt, shifts, forces, source, ballast, gradual)
                pressures = _own_rows(guest, impulses.pressures, is_given)
                system.apply(given._replace(pressures=pressures))

    def _set_ballast(self, guest: _Guest, masses: Array | float, is_replaced: Flags) -> None:
        """masses: for all the guest's nodes. is_replaced: for each of its shapes that is shown."""
        ballasts, shapes = self._ballasts[self._systems.index(guest.system)], guest.system.shapes
        if self._number not in ballasts and not np.any(masses):
            return
        flags = np.zeros(len(shapes), bool)
        flags[guest.shapes] = is_replaced
        own = np.where(flags[shapes.owners], masses, ballasts.pop(self._number, 0.0))
        if own.any():
            ballasts[self._number] = own
        guest.system.set_ballast(sum((ballasts[host] for host in sorted(ballasts)), 0.0 * own))


def _own_rows(guest: _Guest, shown: Array | None, is_given: Flags) -> Array | None:
    """Values on the nodes that a host sees, as rows for all the nodes of one guest."""
    if shown is None:
        return None
    rows = np.zeros((len(guest.system.shapes.owners), *shown.shape[1:]))
    rows[guest.nodes] = (shown[guest.shown_nodes].T * is_given[guest.shown_nodes]).T
    return rows


def _shown_pivots(guest: _Guest) -> tuple[Array, ...]:
    """A guest's pivots and their friction, but not of any shape that the host does not meet."""
    ((shapes, *geometry), friction), unseen = guest.system.pivots(), -2
    shown = np.append(np.full(len(guest.system.shapes), unseen), -1)
    shown[guest.shapes] = range(guest.shown_shapes.start, guest.shown_shapes.stop)
    is_seen = (shown[shapes] != unseen).all(axis=1)
    return shown[shapes[is_seen]], *(each[is_seen] for each in (*geometry, *friction))


def _overlap(aabbs: Array, others: Array) -> Flags:
    """For each of (n, 2, 3) AABBs, whether it overlaps any of the others."""
    is_near = overlaps(aabbs, whole(others))
    is_near[is_near] = overlaps(aabbs[is_near], others)
    return is_near
