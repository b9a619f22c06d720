"""Fitting capsules to the character that wears the jiggle bones."""

from typing import NamedTuple

import numpy as np

from ....core.anatomy.body_capsules import body_capsules, seams_of
from ....core.anatomy.hierarchy import ancestors
from ....core.arrays import Array, Indices
from ....core.geometry.tapered_capsules import moved_tapered_capsules
from ....core.geometry.transforms import determinants, invert
from ...blender.types import Object, PoseBone, Scene
from ...descriptor import Trait, has_trait
from ...read.bones import parents_of
from ...read.context import BakeContext
from ...read.dependence import Dependence
from ...read.flesh import meshes_carried_by, rest_rig_of
from .chains import jiggle_bones


class OwnBody(NamedTuple):
    """What a rig's meshes mean to its chains. Bones are given by their rows."""

    bones: Indices  # Those that carry a capsule.
    capsules: Array  # (n, 2, 4), each in the space of its bone.
    ancestry: Array  # (n, n): see `Rig`.
    is_met: Array  # (chains, n): which chains meet which capsules.
    colliders: list[frozenset[str]]  # For each chain, those that the capsules do not stand in for.
    seams: Array  # (m, 2): the pairs of swinging bones whose vertices share an edge.


class _Fit(NamedTuple):
    bones: Indices = np.empty(0, np.int32)
    capsules: Array = np.empty((0, 2, 4))
    seams: Array = np.empty((0, 2), np.int32)


def read_own_body(
    rig: Object, chains: list[list[PoseBone]], colliders: list[set[str]], context: BakeContext
) -> OwnBody:
    """colliders: for each chain, the names of those that it could meet.

    A chain meets each mesh either as a collider or as capsules. The collider is more exact, but
    only capsules can be led in from the rest pose, so linked chains take those for skinned meshes.
    """
    meshes, is_on = body_meshes(rig, context.scene), rig.physbake.jiggle.body_collision
    meshes = {obj: bone for obj, bone in meshes.items() if obj in context.present}
    skinned = {obj.name_full for obj, bone in meshes.items() if is_on and not bone}
    kept, chosen = [], []
    for chain, names in zip(chains, colliders, strict=True):
        is_linked = any(bone.physbake.jiggle.linked for bone in jiggle_bones(chain))
        kept.append(frozenset(names - skinned if is_linked else names))
        unmet = (obj for obj in meshes if obj.name_full not in kept[-1])
        chosen.append(frozenset(unmet if is_on or is_linked else ()))

    choices = list(dict.fromkeys(chosen))
    fits = [_fit(rig, {obj: meshes[obj] for obj in each}, context) for each in choices]
    fits = fits if is_on else [_Fit(seams=fit.seams) for fit in fits]
    bones, capsules, seams = map(np.concatenate, zip(*fits, strict=True))
    sources = np.repeat(np.arange(len(fits)), [len(fit.bones) for fit in fits])
    is_met = np.equal.outer(list(map(choices.index, chosen)), sources)
    parents = parents_of(rig)
    ancestry = np.array([np.isin(bones, [at, *ancestors(parents, at)]) for at in bones], bool)
    return OwnBody(bones, capsules, ancestry.reshape(len(bones), len(bones)), is_met, kept, seams)


def body_meshes(rig: Object, scene: Scene) -> dict[Object, str]:
    """Like `meshes_carried_by`, without cloth and other meshes that do not follow the bones."""
    carried = meshes_carried_by(rig, scene)
    return {obj: bone for obj, bone in carried.items() if not has_trait(obj, Trait.SHAPES)}


def _fit(rig: Object, meshes: dict[Object, str], context: BakeContext) -> _Fit:
    """Bones that jiggle, or that a jiggle bone moves, get no capsule."""
    if not meshes:
        return _Fit()
    moved = Dependence([rig]).moved_by(jiggle_bones(rig.pose.bones), skinning=False)
    is_swinging = np.array([bone in moved for bone in rig.pose.bones])
    rest = rest_rig_of(rig, context, meshes, is_swinging, context.frames[0])
    if not determinants(rest.rests).all():  # It starts at a scale of 0.
        return _Fit()
    bones, capsules = body_capsules(rest)
    local = moved_tapered_capsules(invert(rest.rests[bones]), capsules)
    return _Fit(bones, local, seams_of(rest))
