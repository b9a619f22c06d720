"""Dividing a step into rounds of substeps. Each round has contact planes of its own."""

from itertools import pairwise

import numpy as np

from ....arrays import Floats
from ....threads import parallel_for
from ..assembly import Assembly
from .constants import MIN_PART_NODES
from .contact_rules import contact_groups, depenetration_groups
from .floors import hide_seams
from .particles import SubstepParticles
from .partition import Partition
from .plane_contacts import (
    CONTACT,
    choose_planes,
    find_parts,
    predict_paths,
    prepare_contacts,
    store_forces,
)
from .stitches import StitchRows
from .struts import Struts
from .substeps import (
    ExplicitElements,
    PartLists,
    Round,
    SubstepSchedule,
    scratch_for,
    take_substeps,
)


def take_rounds(
    assembly: Assembly,
    elements: ExplicitElements,
    partition: Partition,
    parts: PartLists,
    stitches: StitchRows,
    struts: Struts,
    particles: SubstepParticles,
    overstretch: Floats,
    schedule: SubstepSchedule,
) -> float:
    """Take all the substeps of a step. Returns how far the worst contact yielded, in gaps."""
    meshes, touching = assembly.contact.meshes, contact_groups(assembly, overstretch, schedule)
    groups = [(mesh_pair.pairs, parameters) for mesh_pair, parameters in touching]
    groups += depenetration_groups(assembly, schedule)
    contacts = np.empty(sum(len(pairs) for pairs, _ in groups), CONTACT)
    whole, paths = meshes.arrays.paths, np.empty_like(meshes.arrays.paths)
    scratch, contact_parts = (
        scratch_for(elements, partition.count),
        np.empty(len(contacts), np.int32),
    )
    substeps, deepest = schedule.substeps, 0.0
    for number in range(schedule.rounds):
        if groups:
            start, end = number / schedule.rounds, (number + 1) / schedule.rounds
            predict_paths(whole, meshes.embedding, particles, start, end, substeps, paths)
        for mesh_pair, _ in touching:
            parallel_for(choose_planes, len(mesh_pair.pairs), mesh_pair.pairs, paths)
        hide_seams([mesh_pair for mesh_pair, _ in touching], meshes, paths)
        ends = [0]
        for pairs, parameters in groups:
            inputs = (paths, meshes.embedding, particles, overstretch, parameters)
            ends.append(ends[-1] + prepare_contacts(pairs, *inputs, contacts[ends[-1] :]))
        find_parts(own := contacts[: ends[-1]], partition.part_of, partition.count, contact_parts)
        lists, scratch.counters[:] = partition.lists_by(contact_parts[: len(own)]), 0
        work = Round(number, schedule, particles, elements, parts, stitches, struts, own, lists)
        parallel_for(
            take_substeps, partition.count, work, scratch, weight=MIN_PART_NODES * substeps
        )
        for (mesh_pair, _), (first, stop) in zip(touching, pairwise(ends), strict=False):
            depth = store_forces(contacts[first:stop], substeps, mesh_pair.pairs)
            deepest = max(deepest, depth * mesh_pair.is_strict)
    return deepest
