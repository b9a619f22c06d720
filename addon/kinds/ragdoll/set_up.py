"""Set Up: fitting a joint and capsules to each bone of a rig, from the meshes that it carries."""

from ....core.anatomy.ragdoll import set_up
from ....core.errors import BakeError
from ....core.model.ragdoll import Part
from ...blender.types import Object, PoseBone, Scene
from ...read.context import BakeContext
from ...read.flesh import meshes_carried_by, rest_rig_of
from . import members
from .parts import FITTED, check_own_bones, write_capsules


def set_up_ragdoll(rig: Object, scene: Scene) -> None:
    """Replace the joints and capsules. Pins, hits, strengths, masses and self-collision stay."""
    if rig.mode == "EDIT":
        raise BakeError(rig.name, "it is in Edit Mode", "Leave Edit Mode first")
    if not rig.data.bones:
        raise BakeError(rig.name, "it has no bones", "Add some in Edit Mode")
    check_own_bones(rig)
    meshes, context = meshes_carried_by(rig, scene), BakeContext(scene, [])
    parts = set_up(rest_rig_of(rig, context, meshes, members.jiggling(rig), scene.frame_current))
    for row, bone in enumerate(rig.pose.bones):
        bone.physbake.ragdoll.enabled = row in parts
        if row in parts:
            _write(bone, parts[row])


def _write(bone: PoseBone, part: Part) -> None:
    group = bone.physbake.ragdoll
    for name in FITTED:
        setattr(group, name, getattr(part.settings, name))
    write_capsules(bone, part.capsules)
