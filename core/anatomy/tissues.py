"""What the flesh round each bone of a body is like, and where the muscles of its limbs run."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Indices
from ..geometry.limbs import fractions_along
from ..geometry.normals import unit_rows
from ..model.tissue import Tissue
from .body_tree import BodyTree, RestRig
from .hierarchy import ancestors
from .joints import joint_of
from .plan import Role, body_plan_of

_TISSUES = {
    Role.HIPS: Tissue.TRUNK,
    Role.SPINE: Tissue.TRUNK,
    Role.LOWER: Tissue.LEAN,
    Role.HEAD: Tissue.HARD,
    Role.PAW: Tissue.HARD,
}
# As fractions along their bones: where a muscle starts, and where one that bends a joint ends.
_ORIGIN, _INSERTION = 0.12, 0.2
# In radii of its limb: how far a muscle's middle is from the bone, and its own radius.
_OFFSET, _RADIUS = 0.5, 0.5
_HEEL = 0.9  # In the same radii: how far from its joint a muscle ends that straightens it.
_MIN_FINGERS = 3
_MIN_FLESH_POINTS = 4  # With fewer, a limb's radius is unknown.


class PlannedMuscle(NamedTuple):
    """It runs straight from a point on one bone to a point on another, in the rest pose."""

    name: str  # What it does.
    bones: tuple[int, int]
    ends: tuple[Array, Array]
    radius: float


def tissues_of(rig: RestRig) -> Indices:
    """A `Tissue` for each bone. Only a body with limbs has a trunk."""
    tree = BodyTree(rig)
    links, tissues = body_plan_of(tree).links, np.full(len(rig.names), Tissue.PLAIN, np.int32)
    has_limbs = any(link.role is Role.UPPER for link in links.values())
    # Some rigs have no bone for the hand, and hang the fingers on the forearm.
    above_paws = {
        e for bone in links if links[bone].role is Role.PAW for e in ancestors(tree.parents, bone)
    }
    branches = np.bincount(np.add(tree.parents, 1), minlength=len(rig.names) + 1)[1:]
    hands = {
        bone
        for bone, link in links.items()
        if link.role is Role.LOWER and bone not in above_paws and branches[bone] >= _MIN_FINGERS
    }
    for bone in tree.order:
        role = next(
            (links[e].role for e in (bone, *ancestors(tree.parents, bone)) if e in links),
            Role.CHAIN,
        )
        is_finger = not hands.isdisjoint(ancestors(tree.parents, bone))
        tissue = Tissue.HARD if is_finger else _TISSUES.get(role, Tissue.PLAIN)
        tissues[bone] = Tissue.PLAIN if tissue is Tissue.TRUNK and not has_limbs else tissue
    return tissues


def muscles_of(rig: RestRig) -> list[PlannedMuscle]:
    """For each limb, the muscles that bend and straighten it, and one that moves its paw."""
    tree = BodyTree(rig)
    plan, muscles = body_plan_of(tree), []

    def link_above(bone: int) -> int | None:
        return next((each for each in ancestors(tree.parents, bone) if each in plan.links), None)

    def radius_of(bone: int) -> float:
        own = [
            e
            for e in tree.below[bone]
            if e == bone or (e not in plan.links and link_above(e) == bone)
        ]
        arms = np.vstack([rig.skins[e] for e in own]) - tree.heads[bone]
        span = plan.links[bone].end - tree.heads[bone]
        gaps = np.linalg.norm(arms - fractions_along(arms, span)[:, None] * span, axis=1)
        return float(np.median(gaps)) if len(gaps) >= _MIN_FLESH_POINTS else 0.0

    def add(name: str, bones: tuple[int, int], side: Array, end: Array, reach: float) -> None:
        """end: where it is attached to the second bone, before it is moved aside by `reach`."""
        head = tree.heads[bones[0]]
        span = plan.links[bones[0]].end - tree.heads[bones[0]]
        radius = radius_of(bones[0])
        side = unit_rows(side - span * (side @ span) / (span @ span)) * radius
        if radius:
            muscles.append(
                PlannedMuscle(
                    name,
                    bones,
                    (head + _ORIGIN * span + _OFFSET * side, end + reach * side),
                    _RADIUS * radius,
                )
            )

    for lower, link in plan.links.items():
        if link.role is Role.LOWER and (upper := link_above(lower)) is not None:
            joint, toward = tree.heads[lower], joint_of(tree.heads[lower], link, plan).toward
            add("Flexor", (upper, lower), toward, joint + _INSERTION * (link.end - joint), _OFFSET)
            add("Extensor", (upper, lower), -toward, joint, _HEEL)
            for paw in (
                e
                for e, own in plan.links.items()
                if own.role is Role.PAW and link_above(e) == lower
            ):
                add("Muscle", (lower, paw), toward, tree.heads[paw], _HEEL)
    return muscles
