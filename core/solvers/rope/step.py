"""Advancing islands of strands through a frame, or to rest, in adaptive steps.

The method starts from Knyazyev's direct solve for a rope's tensions (Game Physics Pearls, 2010,
chapter 8). Here each step is implicit (BDF2), and Newton's method solves

    m / (b dt)² (dx - free_dx) = f_bending + f_contact - J^T T        C(x + dx) = compliance T

    x, dx      the nodes' positions, and their displacements in the step
    m, b       the nodes' masses, and BDF2's implicit weight (integrate.py)
    free_dx    the displacements under gravity, wind, drag and damping alone (integrate.py)
    C, J, T    the segments' errors of length, their Jacobian, and their tensions (forces.py)
    f          the forces of bending (forces.py) and of contacts (contacts.py)

for dx and T together. Each strand's matrix is banded, and is factored directly. Only contacts
between ropes need conjugate gradients (newton.py). A step that was too long for its contacts is
taken again (step_control.py). docs/methods/ropes.md has the whole step.
"""

import math

from ...arrays import Indices
from ...collision.surfaces import Surfaces
from ...jit import inline, kernel
from ...numerics.vectors import ZERO, clamp, store
from . import constants as const
from .collide_meshes import add_mesh_contacts
from .collide_ropes import add_rope_contacts
from .contact_setup import cache_contact
from .contacts import remove_bounce
from .integrate import integrate, predict, time_scale_of
from .newton import FAILED, solve_step
from .records import (
    NewtonScratch,
    RopeBroadPhase,
    RopeContacts,
    RopeFrame,
    RopeIslands,
    RopeState,
    RopeStep,
)
from .step_control import dt_excess


@kernel
def advance(
    start: int,
    stop: int,
    ropes: RopeState,
    islands: RopeIslands,
    broad: RopeBroadPhase,
    surfaces: Surfaces,
    system: NewtonScratch,
    frame: RopeFrame,
) -> None:
    """Advance a range of the islands."""
    strands, has_colliders = ropes.strands, len(surfaces.parts) > 0
    low, high = const.MAX_DT_RANGE
    for island in range(start, stop):
        members = islands.members[islands.starts[island] : islands.starts[island + 1]]
        pool = islands.contacts[islands.contact_starts[island] : islands.contact_starts[island + 1]]
        hits = islands.mesh_contacts[island]
        time_scale, dt = _begin_frame(ropes, members, frame)
        max_dt = clamp(time_scale / const.STEPS_PER_TIME_SCALE, low, high) / frame.effort
        min_dt = const.MIN_DT_RATIO * max_dt
        max_dt = 2.0 * time_scale if frame.is_settling else max_dt
        dt, done, tries = min(dt, max_dt), frame.start, 0

        while done < frame.end and not (frame.is_settling and tries == const.MAX_SETTLING_STEPS):
            step, count = _next_step(dt, done, frame), 0
            for number in members:
                strand = strands[number]
                predict(ropes, strand, step, frame)
                if has_colliders:
                    collides, free = broad.collider_filter[strand.rope], pool[count:]
                    count += add_mesh_contacts(ropes, strand, collides, surfaces, step, hits, free)
            count += add_rope_contacts(ropes, members, broad, step.dt, pool[count:])
            contacts = pool[:count]
            iterations = solve_step(ropes, members, contacts, system)
            has_failed = iterations == FAILED
            excess = 2.0 if has_failed else dt_excess(ropes, members, contacts, has_colliders)
            if excess < const.MAX_DT_EXCESS or dt <= min_dt:
                _accept_step(ropes, members, contacts, step.dt, frame, has_failed)
                done = step.end
                if excess >= const.MAX_DT_EXCESS:
                    min_dt = min(min_dt * const.MIN_DT_GROWTH, const.MAX_MIN_DT_RATIO * max_dt)
                if frame.is_settling and _sleep_if_settled(ropes, members, step.dt, frame.g):
                    break
            growth = const.DT_GROWTH if iterations < const.MAX_ITERATIONS // 2 else 1.0
            dt = clamp(step.dt * min(growth, 1.0 / max(excess, 1e-3)), min_dt, max_dt)
            tries += 1
        for number in members:
            strands[number].next_dt = dt


@inline
def _begin_frame(ropes: RopeState, members: Indices, frame: RopeFrame) -> tuple[float, float]:
    """Set the island's weight. Returns its shortest time scale, and the step to try first."""
    time_scale, dt, mass = math.inf, math.inf, 0.0
    for number in members:
        strand = ropes.strands[number]
        time_scale, dt = min(time_scale, time_scale_of(strand, frame)), min(dt, strand.next_dt)
        loads = strand.loads[0] + strand.loads[1] + strand.hold_loads[0] + strand.hold_loads[1]
        mass = max(mass, strand.density * strand.length + loads)
    for number in members:
        ropes.strands[number].island_weight = mass * frame.g
    return time_scale, dt


@inline
def _next_step(dt: float, done: float, frame: RopeFrame) -> RopeStep:
    """The time that is left is divided evenly, so that no step is a sliver."""
    if frame.is_settling:
        return RopeStep(dt, 0.0, 0.0)
    remaining = math.ceil((frame.end - done) * frame.duration / dt - 1e-6)
    end = done + (frame.end - done) / remaining if remaining > 1 else frame.end
    return RopeStep((end - done) * frame.duration, done, end)


@inline
def _accept_step(
    ropes: RopeState,
    members: Indices,
    contacts: RopeContacts,
    dt: float,
    frame: RopeFrame,
    has_failed: bool,
) -> None:
    for number in members:
        strand = ropes.strands[number]
        integrate(ropes, strand, dt, frame)
        for capsule in ropes.capsules[strand.first_triangle : strand.capsule_stop]:
            capsule.cached_count, capsule.depth = 0, 0.0
        if has_failed:  # Its velocities mean nothing, and must not feed the next step.
            strand.last_dt = math.inf
            for node in ropes.nodes[strand.first : strand.stop]:
                store(node.velocity, ZERO)
                store(node.acceleration, ZERO)
    for contact in contacts:
        if contact.normal_force > 0.0:
            cache_contact(ropes, contact)
            if contact.other < 0:
                remove_bounce(ropes, contact)


@inline
def _sleep_if_settled(ropes: RopeState, members: Indices, dt: float, g: float) -> bool:
    """If every strand has its true length and is in equilibrium, put them to sleep and say so."""
    for number in members:
        strand = ropes.strands[number]
        is_paid_out = strand.length == strand.lengths[0, 0, 0]
        if not (is_paid_out and strand.speed < const.SETTLED_ACCELERATION * g * dt):
            return False
    for number in members:
        ropes.strands[number].sleep_timer = 1.0
    return True
