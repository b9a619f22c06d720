"""Short steps for the impacts of hard FEM bodies.

An impact lasts for one or two of the times in which sound crosses the body. If that is only a few
steps, the bounce depends on where in a step the impact begins. So the steps are shortened as it
comes near, and stay short until it is over.
"""

import numpy as np

from ...arrays import Points
from ...collision.contact.broad_phase import NOWHERE, Query
from ...collision.contact.mesh_pair import MeshPair
from ...collision.contact.proximity_search import search
from .assembly import Assembly
from .constants import (
    IMPACT_CROSSINGS,
    IMPACT_LOOK_AHEAD,
    IMPACT_STEP_GROWTH,
    IMPACT_TOLERANCE,
    MIN_HEAP_TOUCHES,
    MIN_IMPACT_SPEED,
    MIN_STEPS_PER_CROSSING,
    STEPS_PER_CROSSING,
)


class ImpactSteps:
    """`max_dt` is the longest that the next step may be, and `max_error` its tolerance."""

    def __init__(self) -> None:
        self.max_dt = self.max_error = np.inf
        self._dt, self._time_left = np.inf, 0.0  # Of the impacts that are under way.

    def take_over(self, other: "ImpactSteps") -> None:
        self.max_dt, self._dt = min(self.max_dt, other.max_dt), min(self._dt, other._dt)
        self._time_left = max(self._time_left, other._time_left)
        self.max_error = min(self.max_error, other.max_error)

    def update(self, assembly: Assembly, dt: float, usual_dt: float) -> None:
        """After a step of dt. usual_dt: what the next would be, without any impact."""
        self._time_left -= dt
        if self._time_left <= 0.0:
            self._dt = self.max_error = np.inf
        self.max_dt = min(self._dt, IMPACT_STEP_GROWTH * self.max_dt)
        bodies = {index: assembly.implicit[index] for index in assembly.released_implicit}
        crossings = {at: e.solid.sound_crossing_time for at, e in bodies.items() if not e.is_pinned}
        longest = min(MIN_STEPS_PER_CROSSING * usual_dt, STEPS_PER_CROSSING * self._dt)
        if not (hard := {index: time for index, time in crossings.items() if time < longest}):
            return
        # In a heap, a blow spreads through many bodies and does not come back as a bounce.
        touches = assembly.contact.touch_counts()
        if not (
            hard := {
                index: time for index, time in hard.items() if touches[index] < MIN_HEAP_TOUCHES
            }
        ):
            return
        contact, horizon = assembly.contact, IMPACT_LOOK_AHEAD * usual_dt
        searched, ranges = contact.meshes.arrays.searched, contact.meshes.ranges
        velocities = (searched[1] - searched[0]) / dt
        for index in bodies:  # The points of a ball that only rolls would seem to hit the floor.
            own = assembly.nodes[index]
            mean = np.average(assembly.state.velocities[own], axis=0, weights=assembly.masses[own])
            velocities[ranges[index]] = mean
        squares = np.einsum("ni,ni->n", velocities, velocities)
        speeds = np.sqrt(np.maximum.reduceat(squares, [each.start for each in ranges]))
        closing = speeds[contact.mesh_indices].sum(axis=1)
        for at in np.flatnonzero(
            contact.are_within(closing * horizon) & (closing > MIN_IMPACT_SPEED)
        ):
            pair = contact.mesh_pairs[at]
            crossing = min(hard.get(pair.first, np.inf), hard.get(pair.second, np.inf))
            if crossing == np.inf or pair.is_codim or pair.first == pair.second:
                continue
            time = _time_of_impact(assembly, pair, velocities, closing[at] * horizon)
            fine = crossing / STEPS_PER_CROSSING
            self.max_dt = min(self.max_dt, max(time, fine))
            if time < fine:
                self._dt = min(self._dt, fine)
                self.max_error = min(self.max_error, IMPACT_TOLERANCE * closing[at] * fine)
                self._time_left = max(self._time_left, IMPACT_CROSSINGS * crossing)


def _time_of_impact(assembly: Assembly, pair: MeshPair, velocities: Points, reach: float) -> float:
    """When two meshes first touch at speed, if their points keep these velocities."""
    meshes = assembly.contact.meshes
    bvhs = meshes.bvhs[pair.first], meshes.bvhs[pair.second]
    query = Query(*bvhs, pair.gap, pair.gap + reach, intersections=NOWHERE)
    near = search(meshes.arrays, meshes.embedding, query)[0]
    points = near["points"]
    normals = near["normal"]
    on_first = np.arange(4) < near["split"][:, None]
    heights = np.einsum("pki,pi->pk", meshes.arrays.paths[0][points], normals)
    gaps = np.where(on_first, heights, np.inf).min(axis=1) - pair.gap
    gaps -= np.where(on_first, -np.inf, heights).max(axis=1)
    speeds = np.einsum("pi,pi->p", velocities[points[:, 3]] - velocities[points[:, 0]], normals)
    is_fast = speeds > MIN_IMPACT_SPEED
    return float((gaps[is_fast] / speeds[is_fast]).min(initial=np.inf))
