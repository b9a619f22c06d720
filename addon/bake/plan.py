"""Deciding which objects a bake simulates, and grouping their readers into stages."""

from collections.abc import Sequence
from itertools import groupby

from ...core.errors import BakeError
from ...core.world.kinds import KINDS
from ..blender import tags
from ..blender.settings import has_kind
from ..blender.types import Object
from ..kinds import DESCRIPTORS
from ..read.base import BodyReader
from ..read.collider import ColliderReader
from ..read.context import BakeContext
from ..read.fields import field_readers
from ..read.source import StageReaders
from ..write.bakes import FROM_A_LIBRARY, has_library_bake

_LINKED = ("it is linked from another file", "Make a library override")


def plan_stages(context: BakeContext, objects: Sequence[Object]) -> list[StageReaders]:
    """The stages in the order in which they run, each with its colliders and force fields."""
    bodies = _bodies(context, objects)
    for reader in dict.fromkeys(type(body) for body in bodies):
        reader.couple(bodies)
    fields = field_readers(context) if any(body.feels_fields for body in bodies) else []

    def stage_key(body: BodyReader) -> tuple[int, int]:
        return body.order(), body.depth

    stages = []
    for _, group in groupby(sorted(bodies, key=stage_key), key=stage_key):
        members = list(group)
        colliders = {obj.name_full: obj for body in members for obj in body.colliders()}
        obstacles = [
            ColliderReader(obj, context)
            for _, obj in sorted(colliders.items())
            if not any(body.replaces_collider(obj) for body in members)
        ]
        feels_fields = any(body.feels_fields for body in members)
        stages.append(StageReaders(members, obstacles, fields if feels_fields else []))
    return stages


def _bodies(context: BakeContext, objects: Sequence[Object]) -> list[BodyReader]:
    """Make the readers. An object with nothing to simulate is skipped with a warning."""
    bodies: list[BodyReader] = []
    idle = []
    objects = sorted(filter(tags.has_settings, objects), key=lambda each: each.name_full)
    for kind, descriptor in DESCRIPTORS.items():
        if not (KINDS[kind].solver and (owners := [obj for obj in objects if has_kind(obj, kind)])):
            continue
        reader, active = descriptor.classes().reader, []
        for obj in owners:
            tags.check_version(obj, obj.physbake.version)
            locked = _LINKED if obj.library else has_library_bake(obj) and FROM_A_LIBRARY
            if reason := locked or reader.idle_reason(obj):
                idle.append((obj, *reason))
            else:
                _check_exclusive_kinds(obj, kind)
                active.append(obj)
        bodies += reader.of(active, context)
    if not bodies:
        if idle:
            obj, cause, remedy = idle[0]
            raise BakeError(obj.name, f"there is nothing to bake, because {cause}", remedy)
        remedy = "Select an object, and add a simulation to it, such as Rigid Body or Jiggle Bones"
        raise BakeError(context.scene.name, "there is nothing to bake", remedy)
    for obj, cause, remedy in idle:
        context.warn(obj, f"not baked, because {cause}. {remedy}")
    return bodies


def _check_exclusive_kinds(obj: Object, kind: str) -> None:
    for other in KINDS[kind].excludes:
        if other != kind and has_kind(obj, other):
            cause = f"it is both {KINDS[kind].choice.label} and {KINDS[other].choice.label}"
            raise BakeError(obj.name, cause, "Remove one, or give a copy of the mesh the other")
