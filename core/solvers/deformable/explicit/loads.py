"""How hard other systems load shells and rods, through joints, ropes, stitches, pins and contact.

An edge at its strain limit is projected once in each substep. Under a force it therefore gives by

    strain = s dt²,    s = F / (m L)

    F     the force
    m, L  the mass of a node, and the length of an edge
    dt    the substep

and it only holds at all if it may contract at a rate of s dt (strain_limit.py). The whole load may
pass through one edge, as at a hook. So under a load the limits may contract faster, and s says how
short the substeps may get. A body that only pins or colliders overstretch has no load, and gets
neither, since neither would help it.

Both stiffen the limits, and stiffening a stretched one would add energy and throw the load. So its
length gets an offset that keeps its force the same, and that fades (numerics/stiffening.py).

A body that lands on a sheet would be thrown back by such stiff springs. So under its blow the
limits are plastic, with linear hardening: a fixed part of any new stretch widens a limit's elastic
range, and the rest becomes an offset. A limit therefore unloads more stiffly than it loads, and
gives back only that part of the energy, however hard the blow (Walton and Braun, 1986).

The air's load allows shorter substeps too. It has no inertia to throw, so it needs no offsets.
"""

import math
from typing import NamedTuple

import numpy as np

from ....arrays import Array, Flags, Floats, Points
from ....collision.shapes import sum_rows
from ..assembly import Assembly
from .constants import (
    BLOW_HEADROOM,
    FORCED_CONTRACTION_GAIN,
    FORCED_HARDENING,
    LOAD_FADE_TIME,
    LOAD_STRAIN,
    LOADED_CONTRACTION_GAIN,
    MAX_ELASTIC_STRAIN,
    MIN_LOAD_MULTIPLIER,
)
from .stitches import StitchRows
from .strain_limit import StrainLimits


class _Attempt(NamedTuple):
    substep: float
    limits: StrainLimits | None  # As they were stiffened, if there was a load.


class Loads:
    """It keeps the recent peak of s, in 1/s², over all the explicit bodies."""

    def __init__(self, assembly: Assembly, stable_substep: float) -> None:
        self._max_substep = stable_substep / MIN_LOAD_MULTIPLIER
        self._peak, self._fade, meshes = 0.0, 1.0, assembly.contact.meshes.all
        self._blow_peak = 0.0  # The peak with the forces of contact counted too.
        self._air_peak = 0.0  # The peak of the air's forces alone.
        self._last: _Attempt | None = None  # The one with which the last step ended.
        self._tried: _Attempt | None = None
        self._inverse_inertias = np.zeros(len(meshes))  # 1 / (m L), by mesh.
        for index, body in assembly.explicit.items():
            mass = np.median(body.point_masses.masses)
            self._inverse_inertias[index] = 1.0 / (mass * body.element_size)
        # For each node, a number for its object. The links of a ragdoll have the same one.
        names = np.unique([mesh.name for mesh in meshes], return_inverse=True)[1]
        self._objects = names[assembly.mesh_of]

    def take_over(self, old: "Loads", nodes: Array, limits: StrainLimits) -> None:
        """Keep the load of other bodies, and their edges' offsets.

        nodes: where theirs are here. limits: of all edges and seams here, among which theirs are.
        """
        self._peak = max(self._peak, old._peak)
        self._blow_peak = max(self._blow_peak, old._blow_peak)
        self._air_peak = max(self._air_peak, old._air_peak)
        if old._tried and old._tried.limits is not None:
            known = self._tried.limits if self._tried else None
            own = limits.copy() if known is None else known
            rows = np.flatnonzero(np.isin(limits["nodes"][:, 0], nodes))
            if not np.array_equal(
                limits["nodes"][rows], nodes[old._tried.limits["nodes"][: len(rows)]]
            ):
                return  # Other edges are free, or some have torn.
            for name in ("max_length", "max_speed", "is_plastic"):
                own[name][rows] = old._tried.limits[name][: len(rows)]
            self._tried = _Attempt(old._tried.substep, own)

    def add_held(self, assembly: Assembly, is_held: Flags, forces: Points) -> None:
        """Count the forces of joints and ropes. forces: one for each of the flagged nodes."""
        sums = np.bincount(assembly.mesh_of[is_held], np.linalg.norm(forces, axis=1))
        self._peak = max(self._peak, (sums * self._inverse_inertias[: len(sums)]).max())

    def add_reactions(self, assembly: Assembly, stitches: StitchRows, forces: Points) -> None:
        """Count the net force on each object that is stitched or touched. forces: on all nodes.

        So pins that only pull against each other on one wearer count for nothing.
        """
        nets = np.linalg.norm(sum_rows(self._objects, forces, 0), axis=1)
        pulls = nets[self._objects[stitches["nodes"]]] * (stitches["weights"] != 0.0)
        inverse_inertias = self._inverse_inertias[assembly.mesh_of[stitches["node"]]]
        self._peak = (pulls.max(axis=1) * inverse_inertias).max(initial=self._peak)
        self._blow_peak = max(self._blow_peak, nets.max() * self._inverse_inertias.max())

    def add_air(self, mesh: int, force: float) -> None:
        """Count the sum of the forces that the air and the fields put on one body."""
        self._air_peak = max(self._air_peak, force * self._inverse_inertias[mesh])

    def begin_step(self, dt: float) -> None:
        self._peak *= (fade := math.exp(-dt / LOAD_FADE_TIME))
        self._blow_peak *= fade
        self._air_peak *= fade
        self._last, self._tried, self._fade = self._tried, None, fade

    def substep(self) -> float:
        """One that is short enough for a single edge to bear the load."""
        return _substep_for(max(self._peak, BLOW_HEADROOM * self._blow_peak))

    def air_substep(self) -> float:
        return _substep_for(self._air_peak)

    @property
    def expects_blow(self) -> bool:
        """Whether the forces so far may grow into a load."""
        return self.substep() <= self._max_substep

    @property
    def has_offsets(self) -> bool:
        """Whether the limits of the last attempt were stiffened."""
        return self._tried is not None and self._tried.limits is not None

    def stiffened(
        self,
        limits: StrainLimits,
        positions: Points,
        unrepaired: Points,
        substep: float,
        is_dragged: bool,
    ) -> StrainLimits:
        """The limits for one attempt at a step.

        positions: at its start. unrepaired: as the last step's substeps left them. What the contact
        step has stretched since then bears no force. is_dragged: by a garment's wearer.
        """
        if _substep_for(max(self._peak, self._blow_peak)) > self._max_substep:
            self._tried = _Attempt(substep, None)
            if is_dragged:
                limits = limits.copy()
                limits["max_speed"] *= FORCED_CONTRACTION_GAIN
                limits["max_speed"] += FORCED_HARDENING * _excesses(limits, positions)
            if self.air_substep() <= self._max_substep:
                limits, spans = limits.copy(), limits["max_length"] - limits["rest_length"]
                least = spans * (limits["rest_length"] > 0.0) / substep
                limits["max_speed"] = np.maximum(limits["max_speed"], least)
            return limits
        last_substep, last = self._last or (substep, None)
        before, limits = limits.copy(), limits.copy()
        if last is not None:  # Only the tethers, which come last, may have been made anew.
            count = min(len(last), len(limits))
            is_same = (last["nodes"][:count] == limits["nodes"][:count]).all(axis=1)
            before[:count][is_same] = last[:count][is_same]
        excess, softening = _excesses(before, positions), (substep / last_substep) ** 2
        offsets = (before["max_length"] - limits["max_length"]) * self._fade
        borne = np.minimum(excess, _excesses(before, unrepaired))
        if _substep_for(self._peak) <= self._max_substep:
            offsets += excess - softening * np.minimum(borne, before["max_speed"] * last_substep)
            limits["max_speed"] *= LOADED_CONTRACTION_GAIN
        else:
            limits["is_plastic"] = is_edge = limits["rest_length"] > 0.0
            ranges = before["max_speed"] * last_substep
            ranges = np.where(before["is_plastic"], self._fade * ranges, borne)
            ranges = np.minimum(ranges, MAX_ELASTIC_STRAIN * limits["rest_length"])
            limits["max_speed"][is_edge] = min(softening, 1.0) * ranges[is_edge] / substep
            offsets += excess - min(softening, 1.0) * np.minimum(borne, ranges / self._fade)
        limits["max_length"] += offsets.clip(0.0)
        limits["rest_length"] += offsets.clip(0.0) * (limits["rest_length"] > 0.0)
        self._tried = _Attempt(substep, limits)
        return limits


def _substep_for(load: float) -> float:
    return math.sqrt(LOAD_STRAIN / load) if load else math.inf


def _excesses(limits: StrainLimits, positions: Points) -> Floats:
    """How much longer than it may be each limit is, in metres."""
    lengths = np.linalg.norm(np.subtract(*positions[limits["nodes"].T]), axis=1)
    return np.maximum(lengths - limits["max_length"], 0.0)
