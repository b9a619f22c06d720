"""Deciding what a bake simulates, and in which order."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import bpy

from ...core.errors import BakeError
from ...core.kinds import KINDS
from .. import tags
from ..bpy_types import ID, Object
from ..properties import group_of
from .base import BodyReader
from .collider import ColliderReader
from .fields import FieldReader, field_readers
from .rig import RigReader
from .shot import Shot
from .skin import SkinReader

READERS: tuple[type[BodyReader], ...] = (RigReader, SkinReader)


class StageReaders(NamedTuple):
    bodies: list[BodyReader]
    colliders: list[ColliderReader]
    fields: list[FieldReader]


def plan_stages(shot: Shot, objects: Sequence[Object]) -> list[StageReaders]:
    bodies = _bodies(shot, objects)
    fields = field_readers(shot) if any(body.feels_fields for body in bodies) else []
    depths = _depths([body for body in bodies if body.feels_fields])

    def turn(body: BodyReader) -> tuple[int, int]:
        return KINDS[body.kind].order, depths.get(body, 0)

    stages = []
    for _, group in groupby(sorted(bodies, key=turn), key=turn):
        members = list(group)
        colliders = {obj.name_full: obj for body in members for obj in body.colliders()}
        stages.append(
            StageReaders(
                members,
                [ColliderReader(colliders[name], shot) for name in sorted(colliders)],
                fields if any(body.feels_fields for body in members) else [],
            )
        )
    return stages


def _bodies(shot: Shot, objects: Sequence[Object]) -> list[BodyReader]:
    bodies, idle = [], []
    for obj in sorted(objects, key=lambda each: each.name_full):
        for reader in READERS:
            if obj.type != KINDS[reader.kind].object_type or not group_of(obj, reader.kind).enabled:
                continue
            tags.check_version(obj, obj.physbake.version)
            if obj.library:
                idle.append((obj, "it is linked from another file", "Make a library override"))
            elif reason := (body := reader(obj, shot)).idle_reason():
                idle.append((obj, *reason))
            else:
                bodies.append(body)
    if not bodies:
        if idle:
            obj, cause, remedy = idle[0]
            raise BakeError(obj.name, f"there is nothing to bake, because {cause}", remedy)
        remedy = "Select an armature or a mesh, and add Jiggle Bones or Skin to it"
        raise BakeError(shot.scene.name, "there is nothing to bake", remedy)
    for obj, cause, remedy in idle:
        shot.warn(obj, f"not baked, because {cause}. {remedy}")
    return bodies


def _depths(bodies: Sequence[BodyReader]) -> dict[BodyReader, int]:
    """How long a line of other bodies each hangs on, as a hair rig does on a jiggling head.

    Bodies that depend on each other share a stage, and see only each other's animation.
    """
    if len(bodies) < 2:
        return {}
    uses: dict[ID, set[ID]] = defaultdict(set)
    types = {"OBJECT", "MESH", "KEY", "ARMATURE", "CURVE"}
    for used, users in bpy.data.user_map(key_types=types, value_types=types).items():
        for user in users:
            uses[user].add(used)
    for body in bodies:
        uses[body.obj].update(body.colliders())
    reach = {body: _reachable(body.obj, uses) for body in bodies}

    depths: dict[BodyReader, int] = {}
    for body in sorted(bodies, key=lambda each: len(reach[each])):
        below = [b for b in depths if b.obj in reach[body] and body.obj not in reach[b]]
        depths[body] = max((depths[other] + 1 for other in below), default=0)
    return depths


def _reachable(start: ID, uses: dict[ID, set[ID]]) -> set[ID]:
    found, frontier = {start}, [start]
    while frontier:
        new = uses[frontier.pop()] - found
        found |= new
        frontier.extend(new)
    return found
