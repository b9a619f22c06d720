"""Taking islands through a frame, or to rest, in steps that are as long as is safe."""

import math
from typing import Any

import numpy as np

from ...arrays import Indices
from ...collision.surfaces import Surfaces
from ...jit import inline, kernel
from ...numerics.vectors import clamp, load, norm, store, sub
from .contacts import deaden, haste_of, remember
from .motion import beat_of, predict, take_step
from .neighbours import meet_ropes
from .newton import FAILED, MOST_TURNS, solve_step
from .obstacles import meet_colliders
from .records import Clock, Contacts, Islands, Meeting, Ropes, Step, System

_STEPS_A_BEAT = 80.0
_STEP_SECONDS = (1e-3, 1e-2)  # The range of the longest step.
_FINEST = 1.0 / 256.0  # Of the longest. A step this short is taken, however it ends.
_NONE: Any = np.int64(0)  # For a plain 0, numba would compile the searches twice.
_RESIGNATION = 1.05
_GROWTH = 1.4
_TOO_HASTY = 1.5
_SETTLING_STEPS = 4000
_SETTLED = 1e-6  # The acceleration that is left, as a share of gravity.


@kernel
def advance(
    start: int,
    stop: int,
    ropes: Ropes,
    islands: Islands,
    meeting: Meeting,
    surfaces: Surfaces,
    system: System,
    clock: Clock,
) -> None:
    strands = ropes.strands
    for island in range(start, stop):
        members = islands.members[islands.starts[island] : islands.starts[island + 1]]
        room = islands.contacts[islands.rooms[island] : islands.rooms[island + 1]]
        touches = islands.touches[island]
        beat, seconds = _begin(ropes, members, clock)
        longest = clamp(beat / _STEPS_A_BEAT, _STEP_SECONDS[0], _STEP_SECONDS[1]) / clock.effort
        shortest, longest = _FINEST * longest, 2.0 * beat if clock.is_settling else longest
        seconds, done, tries = min(seconds, longest), 0.0, 0

        while done < 1.0:
            step = _next_step(seconds, done, clock)
            count = _NONE
            for number in members:
                predict(ropes, strands[number], step, clock)
                if len(surfaces.parts):
                    count = meet_colliders(
                        ropes, number, meeting, surfaces, step, touches, room, count
                    )
            contacts = room[: meet_ropes(ropes, members, meeting, step, room, count)]
            turns = solve_step(ropes, members, contacts, system)
            haste = 2.0
            if turns != FAILED:
                haste = _haste(ropes, members, contacts, len(surfaces.parts) > 0)
            if haste < _TOO_HASTY or seconds <= shortest:
                _accept(ropes, members, contacts, step, clock, turns == FAILED)
                done = step.end
                if haste >= _TOO_HASTY:  # It is crushed or snarled, and short steps do not help.
                    shortest = min(shortest * _RESIGNATION, _FINEST * 32.0 * longest)
                if clock.is_settling and _is_settled(ropes, members, step, clock):
                    break
            growth = _GROWTH if turns < MOST_TURNS // 2 else 1.0
            seconds = clamp(step.seconds * min(growth, 1.0 / max(haste, 1e-3)), shortest, longest)
            tries += 1
            if clock.is_settling and tries == _SETTLING_STEPS:
                break
        for number in members:
            strands[number].next_step = seconds


@inline
def _begin(ropes: Ropes, members: Indices, clock: Clock) -> tuple[float, float]:
    """Share the island's burden. Returns its shortest beat, and the step to try first."""
    beat, seconds, burden = math.inf, math.inf, 0.0
    for number in members:
        strand = ropes.strands[number]
        beat, seconds = min(beat, beat_of(strand, clock)), min(seconds, strand.next_step)
        burden = max(burden, strand.density * strand.length + strand.loads[0] + strand.loads[1])
    for number in members:
        ropes.strands[number].burden = burden * clock.gravity
    return beat, seconds


@inline
def _next_step(seconds: float, done: float, clock: Clock) -> Step:
    """What is left of the frame is divided evenly, so that no step is a sliver."""
    if clock.is_settling:
        return Step(seconds, 0.0, 0.0)
    left = math.ceil((1.0 - done) * clock.duration / seconds - 1e-6)
    end = done + (1.0 - done) / left if left > 1 else 1.0
    return Step((end - done) * clock.duration, done, end)


@inline
def _haste(ropes: Ropes, members: Indices, contacts: Contacts, has_colliders: bool) -> float:
    """How many times as long the step was as it should have been."""
    haste = 0.0
    for index in range(len(contacts)):
        haste = max(haste, haste_of(ropes, contacts[index]))
    for number in members:
        strand = ropes.strands[number]
        if has_colliders or strand.is_curled or len(members) > 1:
            for index in range(strand.first, strand.stop):
                node = ropes.nodes[index]
                if norm(sub(load(node.move), load(node.guess))) > node.leeway:
                    return max(haste, _TOO_HASTY)  # It went where no contacts were looked for.
    return min(haste, 8.0)


@inline
def _accept(
    ropes: Ropes, members: Indices, contacts: Contacts, step: Step, clock: Clock, has_failed: bool
) -> None:
    for number in members:
        strand = ropes.strands[number]
        take_step(ropes, strand, step, clock)
        for index in range(strand.first_triangle, strand.capsule_stop):
            ropes.capsules[index].remembered, ropes.capsules[index].depth = 0, 0.0
        if has_failed:  # Its velocities mean nothing, and must not feed the next step.
            strand.last_step = math.inf
            for index in range(strand.first, strand.stop):
                node = ropes.nodes[index]
                store(node.velocity, (0.0, 0.0, 0.0))
                store(node.acceleration, (0.0, 0.0, 0.0))
    for index in range(len(contacts)):
        contact = contacts[index]
        if contact.push > 0.0:
            remember(ropes, contact)
            if contact.other < 0:
                deaden(ropes, contact)


@inline
def _is_settled(ropes: Ropes, members: Indices, step: Step, clock: Clock) -> bool:
    for number in members:
        strand = ropes.strands[number]
        is_paid_out = strand.length == strand.lengths[0, 0, 0]
        if not (is_paid_out and strand.speed < _SETTLED * clock.gravity * step.seconds):
            return False
    for number in members:
        ropes.strands[number].calm = 1.0
    return True
