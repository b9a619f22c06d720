"""The output Bones: a generated mesh on a generated armature, or on a copy of the mesh's rig."""

from ....core.steps import Steps
from ...blender import tags
from ...blender.transaction import Transaction
from ...blender.types import Object
from ...read import stack
from ...read.context import BakeContext
from ..clips import Clip, play_clip
from ..generated import GeneratedBake, collection_beside, result_name
from ..plain import follow_animated_modifiers
from .actions import lay_out
from .recording import RecordedObject, Recording
from .replica import Replica


def write_as_bones(context: BakeContext, transaction: Transaction) -> Steps[None]:
    """Write the meshes whose offsets the context has. Those that share a rig share its copy."""
    for model, meshes in _by_rig(list(context.deferred_offsets)):
        actors = [RecordedObject(mesh, is_caged=True) for mesh in meshes] + (
            [RecordedObject(model)] if model else []
        )
        owner, recording = model or meshes[0], Recording()
        take = Clip(f"{owner.name} bones", context.frames, context.loops)
        yield from recording.add(take, actors, context)
        replica = Replica(actors, recording, context, is_parented=True)
        yield from replica.build(transaction)
        yield from lay_out(replica, [take], transaction, True, context.stretch)
        for each in replica.keys:
            play_clip(each, take.name)

        rig = replica.rig_of(meshes[0])
        adopt_armature(rig, owner, context, transaction, model=model)
        for mesh in meshes:
            name = result_name(mesh)
            context.warn(mesh, f'it is hidden, and "{name}" shows the bake on new bones')
            result = adopt(mesh, replica.objects[mesh], context, transaction, rig=rig)
            follow_animated_modifiers(result, mesh)


def adopt(
    source: Object,
    result: Object,
    context: BakeContext,
    transaction: Transaction,
    **details: object,
) -> Object:
    """Show an object of a replica in place of its source. `details` go into its tag."""
    bake = GeneratedBake.adopt(source, result, transaction)
    tags.details_of(result).update(details)
    collection_beside(source, context.scene).objects.link(result)
    bake.unmute()
    for made in filter(None, (result, result.data, getattr(result.data, "shape_keys", None))):
        transaction.name(made, f"{source.name} physbake")
    return result


def adopt_armature(
    rig: Object, owner: Object, context: BakeContext, transaction: Transaction, **details: object
) -> None:
    """Link a replica's armature. It has no source, and lasts as long as a mesh is bound to it."""
    tags.tag(rig, tags.RESULT, **details)
    collection_beside(owner, context.scene).objects.link(rig)
    for made in (rig, rig.data):
        transaction.name(made, f"{owner.name} physbake bones")


def _by_rig(meshes: list[Object]) -> list[tuple[Object | None, list[Object]]]:
    """The meshes, grouped by the rig that deforms them. Each without a rig is alone, under None."""
    groups: dict[Object, list[Object]] = {}
    for mesh in meshes:
        rig = stack.deforming_rig(mesh)
        groups.setdefault(rig if rig and rig.pose else mesh, []).append(mesh)
    return [(owner if owner.pose else None, members) for owner, members in groups.items()]
