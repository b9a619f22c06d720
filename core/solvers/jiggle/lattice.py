"""Building a rig's segments and pairs from its rest pose.

All indices here are the rig's. islands.py sorts them for the kernels.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...arrays import Array, Points
from ...geometry.normals import unit_rows
from ...geometry.transforms import bone_rotations, transform_vectors
from ...model.jiggle import Rig
from ...numerics.graphs import components
from ...numerics.vectors import TINY
from . import constants as const
from .neighbours import neighbouring_strands, strands_of
from .outer_limbs import goes_round, outer_limbs
from .pairs import COLLIDER, CONTACT, LINK, PAIR, WAISTBAND, Pairs, measure_contacts
from .segments import KINEMATIC, SEGMENT, Segments


class Pose(NamedTuple):
    """A rig and its body at one instant, in the world."""

    bones: Array  # (n, 4, 3)
    capsules: Array  # (m, 2, 4)


class Lattice(NamedTuple):
    segments: Segments
    pairs: Pairs


def build_lattice(rig: Rig, rest: Pose, start: Pose) -> Lattice:
    """start: the first frame, from which chains that are not linked set out as they are."""
    count, heads, tails = len(rig.parents), *_joints(rig, rest)
    lengths, is_linked = np.linalg.norm(tails - heads, axis=1), rig.flags("linked")
    radii = np.maximum([each.radius for each in rig.bones], const.MIN_RADIUS * lengths)
    strands = strands_of(rig.parents, is_linked)
    panels = neighbouring_strands(strands, heads, tails, rig.seams)
    rungs = _joined(SEGMENT, [_rungs(strands[a], strands[b]) for a, b in panels])
    spans = np.diff(_ends(rungs, heads, tails), axis=1)[:, 0]
    axes = bone_rotations(rig.limb_axes @ rest.bones[:, :3]) / (lengths[:, None, None] + TINY)
    rungs["spans"] = np.einsum("nsij,nj->nsi", axes[rungs["bones"]], spans)
    widths = np.linalg.norm(spans, axis=1)
    thickness = np.maximum(radii[rungs["bones"]].mean(axis=1), const.MIN_RUNG_RADIUS * widths)
    rungs["radii"] = thickness[:, None]

    shafts = np.zeros(count, SEGMENT)
    shafts["bones"], shafts["radii"] = np.arange(count)[:, None], radii[:, None]
    shafts["alongs"] = 1.0
    tips = shafts.copy()
    shafts["alongs"][:, 0] = np.where(rig.parents < 0, const.ROOT_FRACTION_WITHOUT_CONTACT, 0.0)
    limbs = np.zeros(len(rest.capsules), SEGMENT)
    limbs["bones"], limbs["limb"] = KINEMATIC, np.arange(len(limbs))
    waistband = _waistband(rig, rungs)
    segments = _joined(SEGMENT, [shafts, tips, rungs, limbs, waistband])

    rung_rows = 2 * count + np.arange(len(rungs))
    links = _links(rungs, widths / np.maximum(lengths[rungs["bones"][:, 0]], TINY), strands)
    links["first"] = links["second"] = rung_rows[links["first"]]
    is_met = _met_capsules(rig, rest, strands, panels)
    contacts = _pairs(CONTACT, *_candidates(rig, segments, rung_rows, is_met))
    edges, lifters = np.nonzero(is_met[waistband["bones"][:, 0]])
    first_limb = 2 * count + len(rungs)
    lifts = _pairs(WAISTBAND, first_limb + len(limbs) + edges, first_limb + lifters)
    contacts = _allowing_overlaps(rig, _joined(PAIR, [lifts, contacts]), segments, rest, start)
    return Lattice(
        segments, _joined(PAIR, [links, _pairs(COLLIDER, rung_rows, rung_rows), contacts])
    )


def _rungs(first: Array, second: Array) -> Segments:
    """Those between two strands. They divide the bones of the strand that has more evenly."""
    strands = sorted([first, second], key=len, reverse=True)
    count = const.RUNGS_PER_BONE * len(strands[0])
    rungs = np.zeros(count, SEGMENT)
    for side, strand in enumerate(strands):
        places = np.arange(1, count + 1) * len(strand) / count
        whole = np.ceil(places).astype(int) - 1
        rungs["bones"][:, side], rungs["alongs"][:, side] = strand[whole], places - whole
    return rungs


def _waistband(rig: Rig, rungs: Segments) -> Segments:
    """A rung between the heads of each two neighbouring roots that gather, and are free to move."""
    is_free = (rig.parents < 0) & rig.flags("gather") & ~np.asarray(rig.is_connected)
    edges = rungs[is_free[rungs["bones"]].all(axis=1)]
    edges = edges[np.unique(edges["bones"], axis=0, return_index=True)[1]]
    edges["alongs"] = 0.0
    return edges


def _links(rungs: Segments, ratios: Array, strands: list[Array]) -> Pairs:
    """One for each rung that starts at a tail. ratios: the rungs' lengths over their bones'."""
    rows = np.flatnonzero(rungs["alongs"][:, 0] == 1.0)
    is_hem = np.isin(rungs["bones"][rows, 0], [each[-1] for each in strands])
    links = _pairs(LINK, rows, rows)
    links["ratio"] = ratios[rows] * np.where(is_hem, const.HEM_SLACK, const.LINK_SLACK)
    links["min_chord"] = np.where(is_hem, const.MIN_HEM_CHORD, 1.0)
    links["max_impulse"] = const.MAX_LINK_IMPULSE
    return links


def _candidates(rig: Rig, segments: Segments, rungs: Array, is_met: Array) -> tuple[Array, Array]:
    """The two segments of each contact that the settings allow."""
    count, bones = len(rig.parents), segments["bones"][:, 0]
    moving = np.arange(2 * count + len(rungs))
    on_body, limbs = np.nonzero(is_met[bones[moving]])

    # The bones of a strand do not meet each other, nor those of a sheet its own rungs.
    strands = strands_of(rig.parents, np.ones(count, bool))
    strand_of = np.repeat(np.arange(len(strands)), list(map(len, strands)))
    sheet_of = components(len(strands), *strand_of[segments["bones"][rungs]].T)[strand_of]
    is_chosen = rig.flags("self_collision")
    chosen, rungs = np.flatnonzero(is_chosen), rungs[is_chosen[bones[rungs]]]
    a, b = np.nonzero(strand_of[chosen, None] < strand_of[chosen])
    c, d = np.nonzero(sheet_of[bones[rungs], None] != sheet_of[chosen])
    first = np.concatenate([chosen[a], rungs[c], moving[on_body]])
    return first, np.concatenate([chosen[b], chosen[d], len(moving) + limbs])


def _allowing_overlaps(
    rig: Rig, contacts: Pairs, segments: Segments, rest: Pose, start: Pose
) -> Pairs:
    """Let shapes stay as close as they were modelled, and drop those that grow out of each other.

    Linked chains are led from the rest pose to the first frame, so only that pose counts for them.
    """
    bones = segments["bones"][contacts["first"], 0]
    is_bone = contacts["first"] < 2 * len(rig.parents)
    is_kept, contacts["ratio"] = np.ones(len(contacts), bool), 1.0
    for pose, counts in (rest, True), (start, ~rig.flags("linked")[bones]):
        heads, tails = _joints(rig, pose)
        is_limb = segments["bones"][:, 0] == KINEMATIC
        segments["ends"] = _ends(segments, heads, tails)
        segments["ends"][is_limb] = pose.capsules[..., :3]
        segments["radii"][is_limb] = pose.capsules[..., 3]
        ratios, normals = np.empty(len(contacts)), np.empty((len(contacts), 3))
        measure_contacts(contacts, segments, ratios, normals)
        ratios = np.where(counts, ratios, 1.0)
        cosines = abs((normals * unit_rows(tails - heads)[bones]).sum(axis=1))
        is_rooted = is_bone & (ratios < 1.0) & (cosines > const.MIN_ROOTED_COSINE)
        is_kept &= ~is_rooted & (ratios > const.MAX_BURIED_RATIO)
        contacts["ratio"] = np.minimum(contacts["ratio"], ratios)
    return contacts[is_kept]


def _met_capsules(rig: Rig, rest: Pose, strands: list[Array], panels: Array) -> Array:
    """(bones, capsules): the pairs that the rig allows, without each skirt's outer limbs."""
    is_met = np.broadcast_to(rig.meets_capsules, (len(rig.parents), len(rest.capsules))).copy()
    heads, tails = _joints(rig, rest)
    roots, tips = heads[[each[0] for each in strands]], tails[[each[-1] for each in strands]]
    sheets = components(len(strands), *panels.T)[panels[:, 0]]
    for sheet in (panels[sheets == label] for label in np.unique(sheets)):
        if is_met.size and goes_round(sheet, tips):
            members = np.unique(sheet)
            is_outer = outer_limbs(roots[members], tips[members], rest.capsules, rig.ancestry)
            is_met[np.concatenate([strands[at] for at in members])] &= ~is_outer
    return is_met


def _joints(rig: Rig, pose: Pose) -> tuple[Points, Points]:
    return pose.bones[:, 3], pose.bones[:, 3] + transform_vectors(pose.bones, rig.limbs)


def _ends(segments: Segments, heads: Points, tails: Points) -> Array:
    bones, alongs = segments["bones"], segments["alongs"][..., None]
    return heads[bones] + alongs * (tails - heads)[bones]


def _pairs(kind: int, first: Array, second: Array) -> Pairs:
    pairs = np.zeros(len(first), PAIR)
    pairs["kind"], pairs["first"], pairs["second"] = kind, first, second
    pairs["max_impulse"] = const.MAX_CONTACT_IMPULSE
    return pairs


def _joined(dtype: DTypeLike, parts: list[Array]) -> Array:
    return np.concatenate([np.zeros(0, dtype), *parts], dtype=dtype)
