"""Finding the trunk, the limbs and the head. Names only break ties."""

from enum import Enum, auto
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry.normals import unit_rows
from .frame import Frame
from .tree import ancestors

# As shares of the skeleton's length.
_SHORTEST_BRANCH = 0.12
_SHORTEST_LINK = 0.06
_OFF_CENTRE = 0.02
_CLEAR_HINT = 0.06
_SMALLEST_LIMB = 0.4  # Of the longest.
_MOST_IN_A_LIMB = 16
_MIDDLE_WORDS = ("shin", "calf", "knee", "lowerleg", "forearm", "lowerarm", "elbow")


class Role(Enum):
    HIPS = auto()
    SPINE = auto()
    NECK = auto()
    HEAD = auto()
    CHAIN = auto()  # A tail, or anything else.
    UPPER = auto()  # A thigh or an upper arm.
    LOWER = auto()
    PAW = auto()  # A hand or a foot.


class Link(NamedTuple):
    role: Role
    end: Array  # Where its next joint, or its tip, is.
    is_fore: bool = False  # It belongs to an arm or a front leg.
    start: Array | None = None  # In a limb, the joint before its own.


class Plan(NamedTuple):
    links: dict[int, Link]  # By bone. All other members ride along.
    middle: Array  # A point in the plane of symmetry.
    lateral: Array
    up: Array
    forward: Array
    is_upright: bool


def plan_of(frame: Frame) -> Plan:
    middle, lateral = _symmetry(frame)
    limbs = _limbs(frame, middle, lateral) if lateral.any() else []
    head = _head(frame, limbs)
    limbs = [limb for limb in limbs if head not in ancestors(frame.parents, limb)]
    spine = [] if head is None else [*reversed(ancestors(frame.parents, head)), head]

    # How far up the spine each limb is joined.
    heights = [len(set(spine) & set(ancestors(frame.parents, limb))) for limb in limbs]
    links = _spine_links(frame, spine, max(heights, default=0))
    for limb, height in zip(limbs, heights, strict=True):
        is_fore = 2 * height > min(heights) + max(heights)
        if min(heights) == max(heights):
            is_fore = any(
                frame.has_word(bone, "forearm", "wing", "hand") for bone in frame.below[limb]
            )
        links |= _limb_links(frame, limb, is_fore)
    taken = {*spine, *(bone for top in (*limbs, *spine[-1:]) for bone in frame.below[top])}
    links |= _chain_links(frame, links, taken)
    return Plan(links, middle, *_directions(frame, links, spine, lateral))


def _branches(frame: Frame, bone: int) -> list[int]:
    return [c for c in frame.children[bone] if frame.extent(c) > _SHORTEST_BRANCH * frame.length]


def _centre(frame: Frame, bone: int) -> Array:
    below = frame.below[bone]
    return frame.heads[below].mean(axis=0) if len(below) > 1 else frame.ends[bone]


def _symmetry(frame: Frame) -> tuple[Array, Array]:
    """The plane between the two branches that are most alike. Its normal is zero if none are."""
    least, plane = 0.2, (frame.heads[frame.top], np.zeros(3))
    for bone in frame.order:
        for pair in combinations(_branches(frame, bone), 2):
            measures = np.array(
                [
                    (
                        frame.reaches[b],
                        len(frame.below[b]) + 10,
                        frame.distance(bone, b) + frame.reaches[b],
                    )
                    for b in pair
                ]
            )
            unlikeness = (np.ptp(measures, axis=0) / measures.max(axis=0)).sum()
            unlikeness -= 0.2 * measures[0, 0] / frame.length
            one, other = (frame.heads[frame.below[b][:3]].mean(axis=0) for b in pair)
            if np.linalg.norm(one - other) < _OFF_CENTRE * frame.length:
                one, other = (_centre(frame, b) for b in pair)
            if unlikeness < least:
                least, plane = unlikeness, ((one + other) / 2.0, unit_rows(one - other))
    return plane


def _limbs(frame: Frame, middle: Array, lateral: Array) -> list[int]:
    """The first bone of each branch that leaves the plane of symmetry."""
    limbs: list[int] = []
    trunk = [frame.top]
    while trunk:
        branches = _branches(frame, trunk.pop())
        for branch in branches:
            is_aside = abs((_centre(frame, branch) - middle) @ lateral) > _OFF_CENTRE * frame.length
            (limbs if is_aside and len(branches) > 1 else trunk).append(branch)
    longest = max(map(frame.extent, limbs), default=0.0)
    return [
        limb
        for limb in limbs
        if frame.extent(limb) > _SMALLEST_LIMB * longest
        or any(frame.has_word(bone, *_MIDDLE_WORDS) for bone in frame.below[limb])
    ]


def _head(frame: Frame, limbs: list[int]) -> int | None:
    """The last bulky bone beyond the limbs."""
    in_limbs = {bone for limb in limbs for bone in frame.below[limb]}
    trunk = [bone for bone in frame.below[frame.top][1:] if bone not in in_limbs]
    named = [bone for bone in frame.order if bone in trunk and frame.has_word(bone, "head")]
    if named := [bone for bone in named if not frame.has_word(bone, "forehead")]:
        return named[0]
    if not limbs:
        return None

    def bulk(bone: int) -> float:
        if frame.is_bare or not frame.is_fleshy[bone]:
            return float(np.linalg.norm(frame.ends[bone] - frame.heads[bone])) * frame.is_bare
        return float(np.ptp(frame.flesh[bone], axis=0).prod())

    bone = max((frame.parents[limb] for limb in limbs), key=frame.order.index)
    path = []
    while onward := [child for child in frame.children[bone] if child not in in_limbs]:
        bone = max(onward, key=lambda child: sum(map(bulk, frame.below[child])))
        path.append(bone)
    return next((b for b in reversed(path) if bulk(b) >= 0.6 * max(map(bulk, path))), None)


def _spine_links(frame: Frame, spine: list[int], chest: int) -> dict[int, Link]:
    """chest: how many of its bones come before the neck."""
    if not spine:
        return {frame.top: Link(Role.HIPS, frame.ends[frame.top])}
    head, jointed = spine[-1], spine[:1]
    for bone in spine[1:-1]:
        room = min(frame.distance(jointed[-1], bone), 2.0 * frame.distance(bone, head))
        if room > _SHORTEST_LINK * frame.length and frame.can_bend(bone):
            jointed.append(bone)
    links = {head: Link(Role.HEAD, frame.ends[head])}
    for bone, following in pairwise([*jointed, head]):
        role = Role.NECK if spine.index(bone) >= chest > 1 else Role.SPINE
        links[bone] = Link(Role.HIPS if bone == frame.top else role, frame.heads[following])
    return links


def _limb_links(frame: Frame, limb: int, is_fore: bool) -> dict[int, Link]:
    """The two longest segments in a row are its upper and lower halves."""
    line = [limb]
    while children := frame.children[line[-1]]:
        reaches = np.sort(frame.reaches[children])
        if len(children) > 2 and reaches[-2] > 0.6 * reaches[-1]:  # Fingers.
            break
        line.append(max(children, key=lambda child: frame.reaches[child]))
    joints = np.vstack([frame.heads[line], frame.tips[line[-1]]])

    def score(choice: tuple[int, ...]) -> float:
        first, middle, last = choice
        if not (
            _is_one_bone(joints[first : middle + 1]) and _is_one_bone(joints[middle : last + 1])
        ):
            return 0.0
        shorter = np.linalg.norm(np.diff(joints[[first, middle, last]], axis=0), axis=1).min()
        hint = 2.0 if frame.has_word(line[middle], *_MIDDLE_WORDS) else 1.0
        return float(shorter * hint * 0.9**first * (0.7 if last == len(line) else 1.0))

    if len(line) < 2:
        return {limb: Link(Role.UPPER, joints[1], is_fore)}
    stops = max(combinations(range(min(len(joints), _MOST_IN_A_LIMB)), 3), key=score)
    befores, ends, roles = (
        (stops[0], *stops),
        (*stops[1:], len(line)),
        (Role.UPPER, Role.LOWER, Role.PAW),
    )
    return {
        line[stop]: Link(role, joints[end], is_fore, joints[before])
        for before, stop, end, role in zip(befores, stops, ends, roles, strict=False)
        if stop < len(line) and any(map(frame.can_bend, frame.below[line[stop]]))
    }


def _is_one_bone(joints: Array) -> bool:
    """Rigs cut a bone into equal pieces, to spread its twist."""
    lengths = np.linalg.norm(np.diff(joints, axis=0), axis=1)
    is_straight = np.linalg.norm(joints[-1] - joints[0]) > 0.998 * lengths.sum()
    return bool(is_straight and lengths.min() > 0.85 * lengths.max())


def _runs_inward(frame: Frame, bone: int) -> bool:
    """Such a chain cannot bend at the body, where it has a tail and no head."""
    root = frame.heads[frame.parents[bone]]
    tip, head = np.linalg.norm([frame.tips[bone] - root, frame.heads[bone] - root], axis=1)
    return bool(2.0 * tip < head)


def _chain_links(frame: Frame, links: dict[int, Link], taken: set[int]) -> dict[int, Link]:
    """Joints at intervals along every other long branch."""
    found: dict[int, Link] = {}
    waiting = [c for bone in {frame.top, *taken} for c in _branches(frame, bone) if c not in taken]
    if len(links) > 1:  # On a body, a lone bone is a breast or a hip, and no tail.
        waiting = [bone for bone in waiting if frame.children[bone]]
    waiting = [bone for bone in waiting if not _runs_inward(frame, bone)]
    while waiting:
        bone = waiting.pop()
        before = next(b for b in ancestors(frame.parents, bone) if b in found or b in links)
        shortest = _SHORTEST_LINK * frame.length
        has_room = before not in found or frame.distance(before, bone) > shortest
        onward = sorted(frame.children[bone], key=lambda child: frame.reaches[child])
        if has_room and frame.reaches[bone] > shortest / 2.0 and frame.can_bend(bone):
            is_apart = onward and frame.distance(bone, onward[-1]) > 0.1 * shortest
            found[bone] = Link(
                Role.CHAIN, frame.heads[onward[-1]] if is_apart else frame.tips[bone]
            )
        waiting += {*onward[-1:], *_branches(frame, bone)}
    return found


def _directions(
    frame: Frame, links: dict[int, Link], spine: list[int], lateral: Array
) -> tuple[Array, Array, Array, bool]:
    """Lateral, up and forward, and whether it stands upright."""
    lateral = lateral if lateral.any() else np.array([1.0, 0.0, 0.0])

    def within_plane(vector: Array) -> Array:
        return unit_rows(vector - lateral * (vector @ lateral))

    def hind(role: Role) -> list[int]:
        return [bone for bone, link in links.items() if link.role is role and not link.is_fore]

    trunk = within_plane(frame.heads[spine[-1]] - frame.heads[spine[0]] if spine else np.zeros(3))
    legs = sum(
        (frame.heads[bone] - frame.tips[bone] for bone in hind(Role.UPPER)),
        1e-6 * frame.length * trunk,
    )
    up = within_plane(legs + frame.length * np.array([0.0, 1e-13, 1e-9]))
    if trunk.any() and trunk @ up < 0.7:
        return lateral, up, unit_rows(trunk - up * (trunk @ up)), False

    up = unit_rows(up + trunk)
    forward = np.cross(lateral, up)
    toes = sum(links[bone].end - frame.heads[bone] for bone in hind(Role.PAW))
    knees = sum(2.0 * frame.heads[b] - links[b].start - links[b].end for b in hind(Role.LOWER))
    # Toes and knees point forward, and so does -y in most files. Any one of them can mislead.
    hints = (
        np.array([toes + np.zeros(3), knees + np.zeros(3)]) @ forward / (_CLEAR_HINT * frame.length)
    )
    votes = np.clip(hints, -1.0, 1.0) @ (1.0, 0.7) - 0.5 * forward[1]
    return lateral, up, forward if votes >= 0.0 else -forward, True
