"""The substep loop. Its equations are in `integrator.py`, and its parts in `partition.py`."""

from typing import NamedTuple

import numpy as np

from ....arrays import CountTable, Floats32, Indices
from ....jit import always_inline, inline, kernel
from ....numerics.atomics import atomic_load, compare_and_increment, fetch_add
from ....numerics.graphs import Lists
from .bending import HINGE, Hinges, add_bending_forces, update_hinges
from .constants import MAX_STRAIN_SWEEPS, SUBSTEPS_PER_LISTING
from .fold_limit import FOLD_LIMIT, FoldLimits, list_folded, project_folds
from .gas import CHAMBER, CHAMBER_FACE, ChamberFaces, Chambers, add_gas_forces
from .max_distance import MAX_DISTANCE, MaxDistances, project_max_distances
from .membrane import MEMBRANE, Membranes, add_membrane_forces
from .particles import SubstepParticles, integrate, update_positions
from .plane_contacts import PlaneContacts, project_contacts
from .rods import ROD, Rods, step_rods
from .stitches import StitchRows, project_stitches
from .strain_limit import STRAIN_LIMIT, StrainLimits, list_taut, project_strain
from .struts import Struts, project_struts

# The stages of a substep. Those for what is cut have one task, and the others one for each part.
_POSITIONS, _ANGLES, _CUT_FORCES, _PARTS, _CUT_CONSTRAINTS = range(5)
_CACHE_LINE = 16  # In counters. Two that threads write must not be in one pair of lines.


class ExplicitElements(NamedTuple):
    """Force elements and constraints. A body gives those that it has."""

    membranes: Membranes = np.empty(0, MEMBRANE)
    hinges: Hinges = np.empty(0, HINGE)
    rods: Rods = np.empty(0, ROD)
    strain_limits: StrainLimits = np.empty(0, STRAIN_LIMIT)
    fold_limits: FoldLimits = np.empty(0, FOLD_LIMIT)
    max_distances: MaxDistances = np.empty(0, MAX_DISTANCE)
    chambers: Chambers = np.empty(0, CHAMBER)
    chamber_faces: ChamberFaces = np.empty(0, CHAMBER_FACE)


class SubstepSchedule(NamedTuple):
    """How a time step is divided into rounds. The contact planes are chosen once in each."""

    dt: float  # Of a substep.
    bending_interval: int  # Bending is slow, so it is evaluated once in so many substeps.
    substeps: int  # In each round.
    rounds: int


class PartLists(NamedTuple):
    """Where each part's nodes start, and the `Partition.lists_of` of each type of element."""

    starts: Indices
    membranes: Lists
    hinges: Lists
    strain_limits: Lists
    fold_limits: Lists
    max_distances: Lists


class Round(NamedTuple):
    """All that a round of substeps works on."""

    number: int
    schedule: SubstepSchedule
    particles: SubstepParticles
    elements: ExplicitElements
    parts: PartLists
    stitches: StitchRows
    struts: Struts
    contacts: PlaneContacts
    contact_lists: Lists


class RoundScratch(NamedTuple):
    angles: Floats32  # Of each hinge, with their viscous part.
    taut: Indices  # For each part, the limits that are nearly reached, from where its list starts.
    folded: Indices
    # A row for each part and one for what is cut: how many of its tasks have been claimed, and how
    # many limits it has listed of each type. A last row counts the finished tasks.
    counters: CountTable


def scratch_for(elements: ExplicitElements, part_count: int) -> RoundScratch:
    """Its counters must be zeroed before each round."""
    lists = (
        np.empty(len(each), np.int32) for each in (elements.strain_limits, elements.fold_limits)
    )
    angles = np.empty(8 * len(elements.hinges), np.float32)
    return RoundScratch(
        angles, next(lists), next(lists), np.zeros((part_count + 2, _CACHE_LINE), np.int64)
    )


@kernel
def take_substeps(first_part: int, _stop: int, work: Round, scratch: RoundScratch) -> None:
    """A thread begins each stage with its own part, which is in its cache, and then helps out."""
    count, (_, bending_interval, substeps, _) = len(work.parts.starts) - 1, work.schedule
    finished, due, shared_stages, cut_stages = scratch.counters[count + 1], 0, 0, 0
    for index in range(5 * substeps + 1):
        done, stage = divmod(index, 5)
        if stage == _ANGLES and done % bending_interval:
            continue
        while atomic_load(finished) < due:
            pass
        is_cut = stage in (_CUT_FORCES, _CUT_CONSTRAINTS)
        tasks, claims = (1, cut_stages) if is_cut else (count, shared_stages)
        for task in range(tasks):
            part = count if is_cut else (first_part + task) % count
            claimed = scratch.counters[part]
            if atomic_load(claimed) == claims and compare_and_increment(claimed, claims):
                _run_task(work, scratch, done, stage, part)
                fetch_add(finished)
        due, cut_stages, shared_stages = (
            due + tasks,
            cut_stages + is_cut,
            shared_stages + (not is_cut),
        )


@inline
def _span(lists: Lists, part: int) -> slice:
    return slice(lists.starts[part], lists.starts[part + 1])


@always_inline
def _run_task(work: Round, scratch: RoundScratch, done: int, stage: int, part: int) -> None:
    """done: the substeps so far in the round."""
    elements, particles, starts = work.elements, work.particles, work.parts.starts
    dt, interval, _, _ = work.schedule
    if stage == _POSITIONS:
        update_positions(particles, starts[part], starts[part + 1])
    elif stage == _ANGLES:
        size, count = len(elements.hinges), len(starts) - 1
        own = range(size * part // count, size * (part + 1) // count)
        update_hinges(
            elements.hinges, own, particles.positions, 1.0 / (interval * dt), scratch.angles
        )
    if stage in (_CUT_FORCES, _PARTS):
        _add_forces(work, scratch, done, part)
    if stage == _CUT_FORCES:
        add_gas_forces(
            elements.chambers, elements.chamber_faces, particles.positions, dt, particles.forces
        )
        step_rods(elements.rods, particles.positions, dt, particles.forces)
    elif stage == _PARTS:
        integrate(particles, starts[part], starts[part + 1])
    if stage >= _PARTS:
        _project(work, scratch, done, part, stage == _CUT_CONSTRAINTS)


@always_inline
def _add_forces(work: Round, scratch: RoundScratch, done: int, part: int) -> None:
    elements, parts, (dt, interval, _, _) = work.elements, work.parts, work.schedule
    positions, forces = work.particles.positions, work.particles.forces
    if done % interval == 0:
        own = parts.hinges.items[_span(parts.hinges, part)]
        add_bending_forces(elements.hinges, own, scratch.angles, float(interval), forces)
    add_membrane_forces(
        elements.membranes,
        parts.membranes.items[_span(parts.membranes, part)],
        positions,
        1.0 / dt,
        forces,
    )


@always_inline
def _project(work: Round, scratch: RoundScratch, done: int, part: int, is_cut: bool) -> None:
    elements, parts, particles = work.elements, work.parts, work.particles
    (dt, _, substeps, rounds), counts = work.schedule, scratch.counters[part]
    limits, edges = (
        elements.strain_limits,
        parts.strain_limits.items[_span(parts.strain_limits, part)],
    )
    taut = scratch.taut[parts.strain_limits.starts[part] :]
    folded = scratch.folded[parts.fold_limits.starts[part] :]
    if done % SUBSTEPS_PER_LISTING == 0:
        counts[1] = list_taut(limits, edges, particles.positions, taut)
        quads = parts.fold_limits.items[_span(parts.fold_limits, part)]
        counts[2] = list_folded(elements.fold_limits, quads, particles.positions, folded)

    now, before = (done + 1) / substeps, done / substeps  # As fractions of the round.
    of_step = ((work.number + now) / rounds, (work.number + before) / rounds)
    anchored = parts.max_distances.items[_span(parts.max_distances, part)]
    project_max_distances(elements.max_distances, anchored, particles, dt, *of_step)
    project_folds(elements.fold_limits, folded[: counts[2]], particles)
    # Where a few edges bear a whole body, as at a pin, several sweeps over them cost little.
    for _ in range(min(1 + len(edges) // (4 * counts[1] + 1), MAX_STRAIN_SWEEPS)):
        if not project_strain(limits, taut[: counts[1]], particles, dt):
            break
    if is_cut:
        project_stitches(work.stitches, particles, of_step[0])
    project_contacts(
        work.contacts,
        work.contact_lists.items[_span(work.contact_lists, part)],
        particles,
        now,
        before,
    )
    if is_cut:
        project_struts(work.struts, particles, of_step[0])
