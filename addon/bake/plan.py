"""Deciding which objects a bake simulates, and grouping their readers into stages."""

from collections.abc import Iterator, Sequence
from functools import partial

from ...core.errors import BakeError
from ...core.world.kinds import KINDS
from ..blender import tags
from ..blender.settings import has_kind, is_simulated
from ..blender.types import Object
from ..kinds import DESCRIPTORS
from ..read.base import BodyReader
from ..read.context import BakeContext
from ..read.deformable import is_deformable_mesh
from ..read.dependence import Dependence
from ..read.earlier import tracked_bodies
from ..read.explosions import explosion_readers
from ..read.fields import FieldReader, field_readers
from ..read.joints import AttachmentReader, Tie, joints_in, ties_in
from ..read.mesh import MeshReader
from ..read.obstacles import obstacle_readers
from ..read.source import StageReaders
from ..read.stack import cage_length, why_cache_cannot_show, why_keys_cannot_show
from ..read.unseen import warn_of_idle_instances, warn_of_unseen_colliders
from ..write.bakes import FROM_A_LIBRARY, has_library_bake
from .staging import Staging

_EXCLUDED = ("its collection is excluded from the view layer", "Tick that in the Outliner")
_LINKED = ("it is linked from another file", "Make a library override")


def plan_stages(context: BakeContext, objects: Sequence[Object]) -> list[StageReaders]:
    """The stages in the order in which they run, each with its colliders and force fields."""
    bodies = _bodies(context, objects)
    fields = field_readers(context) if any(body.feels_fields for body in bodies) else []
    ties = [*ties_in(context), *(tie for body in bodies for tie in body.ties())]
    joints = dict.fromkeys([*joints_in(context).values(), *(tie.ends for tie in ties)])
    staging, stages = Staging(bodies, joints), []
    warn_of_unseen_colliders(bodies, context)
    warn_of_idle_instances(context)
    for body in bodies:
        for obj in staging.unfollowed(body):
            _warn_unfollowed(body, obj)
    _warn_unfollowed_fields(fields, bodies)
    for index, members in enumerate(staging.stages):
        later = [body for stage in staging.stages[index + 1 :] for body in stage]
        meshes = (body for body in members if later and isinstance(body, MeshReader))
        stages.append(
            StageReaders(
                members,
                obstacle_readers(members, partial(staging.rides_on, stage=members)),
                fields if any(body.feels_fields for body in members) else [],
                explosion_readers(members),
                list(_attachments(members, ties, later)),
                [body for body in meshes if _is_followed(body, later, staging) and _can_lead(body)],
                list(dict.fromkeys(each for body in members for each in tracked_bodies(body))),
            )
        )
    return stages


def _warn_unfollowed(body: BodyReader, obj: Object) -> None:
    """obj: what the body is tied to, or its own object if it rides on something."""
    what = "what it rides on" if obj == body.obj else f'"{obj.name}"'
    cause = "a simulation moves that, and does not run before it"
    remedy = "Tie it to the simulated object itself, or bake that first and then this alone"
    body.context.warn(body.obj, f"it does not follow {what}, because {cause}. {remedy}")


def _warn_unfollowed_fields(fields: Sequence[FieldReader], bodies: Sequence[BodyReader]) -> None:
    """A field follows its rigid body. It follows other simulations only in later stages."""
    placers = {obj for field in fields if not field.carrier for obj in field.placed.objects}
    graph, text = Dependence(placers), "its force field acts from where its animation puts it"
    for body in bodies if fields else ():
        if isinstance(body, MeshReader):  # It only deforms, which leaves its children in place.
            moved = {body.obj}
        elif any(each.feels_fields for each in (body, *body.earlier)):
            moved = graph.moved_by(body.leaders(), skinning=False)
        else:
            continue
        for obj in sorted(placers & moved, key=lambda each: each.name_full):
            remedy = "Bake what moves it first, and then the rest alone"
            body.context.warn_once(obj, f"{text}, and not the simulation. {remedy}")


def _is_followed(body: MeshReader, later: Sequence[BodyReader], staging: Staging) -> bool:
    """Whether later stages need Blender to show its result, for its modifiers or for others'."""
    obj = body.obj
    is_modified = not is_deformable_mesh(obj) and cage_length(obj) < len(obj.modifiers)
    return obj in staging.shape_leaders or (
        is_modified and any(obj in e.colliders() for e in later)
    )


def _can_lead(body: MeshReader) -> bool:
    """Whether its bake moves its own vertices, which is what other objects are bound to."""
    obj, output = body.obj, body.context.output_of(body.obj).output
    if cause := (why_cache_cannot_show if output == "CACHE" else why_keys_cannot_show)(obj):
        body.context.warn(obj, f"what is bound to it does not follow its bake, because {cause}")
    return not cause


def _attachments(
    members: Sequence[BodyReader], ties: Sequence[Tie], later: Sequence[BodyReader]
) -> Iterator[AttachmentReader]:
    """The ties whose later side is in a stage. It also keeps their sides from colliding."""
    context, beside, before = members[0].context, members[0].beside, members[0].before
    waiting = {obj for body in later for obj in body.beside}
    for tie in ties:
        a, b = (end.body for end in tie.ends)
        if beside.isdisjoint([a, b]) or not waiting.isdisjoint([a, b]):
            continue
        for carried, early in ((a, b), (b, a)):
            if carried and early and early in before:
                cause = f'a simulation carries "{carried.name}"'
                context.warn(tie.obj, f'it cannot pull on "{early.name}", because {cause}')
        for body in members if a != b and not tie.collides else ():
            body.joined |= {other for own, other in ((a, b), (b, a)) if own == body.obj and other}
        yield tie.reader(beside)


def _bodies(context: BakeContext, objects: Sequence[Object]) -> list[BodyReader]:
    """Make the readers. An object with nothing to simulate is skipped with a warning."""
    bodies: list[BodyReader] = []
    idle = []
    objects = sorted(filter(tags.has_settings, objects), key=lambda each: each.name_full)
    excluded = [obj for obj in objects if obj in context.excluded and is_simulated(obj)]
    objects = [obj for obj in objects if obj not in context.excluded]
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
        if idle or excluded:
            obj, cause, remedy = idle[0] if idle else (excluded[0], *_EXCLUDED)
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
