"""Which bones of a rig fall with its ragdoll, what each hangs from, and what it is made of."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ....core.anatomy.hierarchy import ancestors, connect_bones
from ....core.arrays import Array
from ....core.errors import BakeError
from ....core.model.ragdoll import Part
from ....core.settings.ragdoll import CapsuleSettings, PartSettings
from ...blender.settings import has_kind
from ...blender.types import Object, PoseBone, Struct
from ...read import chains
from ...read.bones import parents_of, rests_of
from ...read.context import BakeContext
from ...read.dependence import Dependence
from ..jiggle.chains import springs

MOST_JOINTS = 256
_RIDER = PartSettings(joint="FIXED")
_NO_CAPSULES = np.empty((0, 7))


def span_of(bone: PoseBone) -> float:
    """Apply Scale changes this as it changes the flesh. Moving a tail does not."""
    own = bone.bone
    return (own.head_local - own.parent.head_local).length if own.parent else own.length


def growth_of(bones: Iterable[PoseBone]) -> float:
    """Since their capsules were fitted."""
    spans = [(span_of(bone), bone.physbake.ragdoll.span) for bone in bones]
    return float(np.median([now / then for now, then in spans if now * then > 0.0] or 1.0))


def capsule_rows(capsules: Iterable[Struct]) -> Array:
    """(n, 7): the start, the end and the radius of each of a bone's capsules."""
    return np.array([(*each.start, *each.end, each.radius) for each in capsules]).reshape(-1, 7)


def swinging(rig: Object) -> Array:
    """Flags for the jiggle bones and what hangs on them, unless that is much of the body."""
    bones, flags = rig.pose.bones, np.zeros(len(rig.pose.bones), bool)
    for spring in springs(bones) if has_kind(rig, "JIGGLE") else ():
        below = spring.bone.children_recursive
        if spring.parent and 2 * len(below) < len(bones):
            flags[[bones.find(bone.name) for bone in (spring, *below)]] = True
    return flags


class Doll:
    """The members are depth first, and all else counts among them."""

    def __init__(self, rig: Object, context: BakeContext, graph: Dependence) -> None:
        self._rig, self._all = rig, list(rig.pose.bones)
        self._row = {bone: row for row, bone in enumerate(self._all)}
        self._parents, rests = parents_of(rig), rests_of(rig)
        chosen = np.array([bone.physbake.ragdoll.enabled for bone in self._all])
        parts = self._read_parts(np.flatnonzero(chosen), context)

        heads = rests[:, 3]
        tails = heads + rests[:, 1] * [[bone.bone.length] for bone in self._all]
        ends = tails.copy()
        for row, part in parts.items():
            if len(points := part.capsules[:, :6].reshape(-1, 3)):
                ends[row] = heads[row] + points[(points**2).sum(axis=1).argmax()] @ rests[row, :3]
        hung = connect_bones(
            self._parents, np.hstack([heads, tails]), np.hstack([heads, ends]), chosen
        )
        for row, part in parts.items():
            if part.settings.parent:
                self._rehang(hung, row, part.settings.parent, chosen)
        self._hung = {row: int(hung[row]) for row in parts}
        self._hips = next(row for row in parts if hung[row] < 0)
        self._check(parts)

        self._add_bound_bones(graph)
        if rig.physbake.ragdoll.root_motion:
            self._add_root(context)
            self._add_bound_bones(graph)
        ordered = (self._row[bone] for bone in chains.depth_first(rig))
        rows = [row for row in ordered if row in self._hung]
        place = {row: index for index, row in enumerate(rows)}
        self.bones = [self._all[row] for row in rows]
        self.parents = np.array([place.get(self._hung[row], -1) for row in rows], np.int32)
        self.hips, self.rests = place[self._hips], rests[rows]
        self.parts = tuple(parts.get(row, Part(_RIDER, _NO_CAPSULES)) for row in rows)

    def _read_parts(self, rows: Array, context: BakeContext) -> dict[int, Part]:
        rig, is_swinging = self._rig, swinging(self._rig)
        growth = growth_of(self._all[row] for row in rows)
        parts = {}
        for row in map(int, rows):
            bone = self._all[row]
            group, where = bone.physbake.ragdoll, f'the bone "{bone.name}"'
            settings = context.read(PartSettings, group, where)
            shapes = [context.read(CapsuleSettings, each, where) for each in group.capsules]
            capsules = growth * capsule_rows(each for each in shapes if each.radius)
            if is_swinging[row] or (has_kind(rig, "JIGGLE") and bone.physbake.jiggle.enabled):
                settings = replace(settings, joint="FIXED")
            parts[row] = Part(settings, _NO_CAPSULES if is_swinging[row] else capsules)
        return parts

    def _rehang(self, hung: Array, row: int, name: str, chosen: Array) -> None:
        parent = self._rig.pose.bones.find(name)
        if parent < 0 or not chosen[parent]:
            fault = "which is not in the ragdoll"
        elif row in (parent, *ancestors(hung, parent)):
            fault = "which hangs from it"
        else:
            hung[row] = parent
            return
        cause = f'the bone "{self._all[row].name}" hangs from "{name}", {fault}'
        raise BakeError(self._rig.name, cause, "Pick another bone for its Hangs From, or none")

    def _check(self, parts: dict[int, Part]) -> None:
        if not any(len(part.capsules) for part in parts.values()):
            raise BakeError(self._rig.name, "its ragdoll has no capsules", "Press Set Up")
        joints = sum(part.settings.joint != "FIXED" for part in parts.values())
        if joints > MOST_JOINTS:
            cause = f"its ragdoll has {joints} joints, and the limit is {MOST_JOINTS}"
            raise BakeError(self._rig.name, cause, "Set the joints of small bones to Fixed")

    def _add_bound_bones(self, graph: Dependence) -> None:
        """Those without which keys could not put a member where it belongs."""
        hung, bones, count = self._hung, self._all, 0
        solved_together = [
            {self._row[bone] for bone in chain} for chain in chains.ik_chains(self._rig)
        ]
        while count != len(hung):
            count = len(hung)
            moved = graph.moved_by([bones[member] for member in hung], skinning=False)
            for member in list(hung):
                own = bones[member].bone
                self._add_parents(member, moved)
                handles = (own.bbone_custom_handle_start, own.bbone_custom_handle_end)
                for handle in filter(None, handles if own.bbone_segments > 1 else ()):
                    hung.setdefault(self._rig.pose.bones.find(handle.name), member)
            for chain in solved_together:  # IK overrules keys, so the bake stands in for all of it.
                for mate in sorted(chain - hung.keys()) if chain & hung.keys() else ():
                    parent = int(self._parents[mate])
                    hung[mate] = parent if parent in hung else min(chain & hung.keys())

    def _add_parents(self, member: int, moved: set[PoseBone]) -> None:
        hung, bones = self._hung, self._all
        while (parent := int(self._parents[member])) >= 0 and parent not in hung:
            if not (bones[member].bone.use_connect or bones[parent] in moved):
                break
            if hung[member] < 0:
                hung[parent] = member
            else:
                hung[parent], hung[member] = hung[member], parent
            member = parent

    def _add_root(self, context: BakeContext) -> None:
        root = [self._hips, *ancestors(self._parents, self._hips)][-1]
        if root in self._hung:
            cause = "Root Follows does nothing, because no free bone lies above its hips"
            context.warn(self._rig, f"{cause}. Give them a parent, without Connected")
        else:
            self._hung[root] = -1
