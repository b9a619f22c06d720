"""The operators that add muscles, generate or transfer weights, and add the tension map."""

from typing import Any

from bpy.props import EnumProperty, FloatProperty, StringProperty

from ..addon import authoring
from ..addon.blender.property_groups import enum_items
from ..addon.blender.selection import selected_bones
from ..addon.blender.types import Context, Object
from ..addon.write import bakes
from ..addon.write.tension import add_tension_map, false_tension_from
from ..core.errors import BakeError
from ..core.settings.declare import Choice
from .base import (
    Operator,
    active_mesh,
    active_object,
    chosen_objects,
    with_properties,
)
from .kinds import suitable_for

_MATERIAL_WAVELENGTH = 0.008  # In sizes of the character, which is two centimetres on a person.
_MATCHES = (
    Choice("NEAREST", 0, "Nearest Surface", "For any two meshes that lie in the same place"),
    Choice("INDEX", 1, "Index", "For two meshes with the same vertices in the same order"),
)


class PHYSBAKE_OT_add_muscle(Operator):
    """Make a muscle between the two selected bones, and put it under their skin"""

    bl_idname = "physbake.add_muscle"
    bl_label = "Add Muscle"

    def run(self, context: Context) -> None:
        rig = active_object(context, "ARMATURE")
        authoring.check_editable(rig)
        bakes.check_can_change([rig])
        bones = selected_bones(rig)
        if len(bones) != 2:
            cause = f"a muscle joins two bones, and the selection has {len(bones)}"
            raise BakeError(rig.name, cause, "Select two in Pose Mode")
        context.view_layer.update()  # A script may have moved something without updating.
        from ..addon.kinds.skin.muscle import add_muscle

        muscle, fits = add_muscle(rig, (bones[0], bones[1]), context.scene)
        if fits:
            self.report({"INFO"}, f'Made "{muscle.name}"')
        else:
            cause = "faces cross the line between its bones"
            self.report({"WARNING"}, f'"{muscle.name}" is thin, because {cause}. Move and scale it')


class PHYSBAKE_OT_propose_muscles(Operator):
    """Make the main muscles of each of a character's limbs, and put them into its Flesh layer"""

    bl_idname = "physbake.propose_muscles"
    bl_label = "Propose Muscles"

    def run(self, context: Context) -> None:
        from ..addon.kinds.skin.muscle import propose_muscles
        from ..addon.read.stack import deforming_rig

        obj = context.object
        rig = (
            deforming_rig(obj) if obj and obj.type == "MESH" else active_object(context, "ARMATURE")
        )
        if rig is None:
            raise BakeError(obj.name, "it has no bones under it", "Skin it to an armature first")
        authoring.check_editable(rig)
        bakes.check_can_change([rig])
        context.view_layer.update()  # A script may have moved something without updating.
        count = len(propose_muscles(rig, context.scene))
        self.report(
            {"INFO"},
            f"Made {count} muscle{'s' * (count != 1)}" if count else "It has them all already",
        )


def _depth(name: str, weight: int, default: float) -> Any:
    tip = f"Depth that gets the weight {weight}, as a share of the character's deepest flesh"
    return FloatProperty(name=name, description=tip, default=default, min=0.0, soft_max=1.0)


@with_properties(
    group=StringProperty(name="Group", description="The vertex group to fill", default="Flesh"),
    thin=_depth("Thin", 0, 0.25),
    thick=_depth("Thick", 1, 1.0),
)
class PHYSBAKE_OT_weights_from_depth(Operator):
    """Weight the selected meshes by how deep their flesh lies over the bones"""

    bl_idname = "physbake.weights_from_depth"
    bl_label = "Weights from Depth"

    def run(self, context: Context) -> None:
        meshes = suitable_for(context, "SKIN")
        context.view_layer.update()  # A script may have moved something without updating.
        from ..addon.kinds.skin.weights import weights_from_depth

        weights_from_depth(meshes, context.scene, self.group, self.thin, self.thick)


@with_properties(
    group=StringProperty(
        name="Group",
        description="The vertex group to copy. Empty for those that the other mesh's layers use, "
        "or else its active one",
    ),
    match=EnumProperty(name="Match", items=enum_items(_MATCHES)),
)
class PHYSBAKE_OT_transfer_weights(Operator):
    """Copy skin weights from the other selected mesh to the active one"""

    bl_idname = "physbake.transfer_weights"
    bl_label = "Transfer Weights"

    def run(self, context: Context) -> None:
        target = active_mesh(context)
        chosen = bakes.with_sources(chosen_objects(context))
        others = [obj for obj in chosen if obj.type == "MESH" and obj != target]
        if len(others) != 1:
            cause = f"it takes weights from one other selected mesh, and there are {len(others)}"
            raise BakeError(target.name, cause, "Select the painted mesh, then this one with Shift")
        bakes.check_can_change(others)
        context.view_layer.update()  # A script may have moved something without updating.
        from ..addon.kinds.skin.weights import transfer_weights

        count = transfer_weights(
            others[0], target, context.scene, self.group, self.match == "INDEX"
        )
        self.report({"INFO"}, f"Copied {count} vertex group{'s' * (count != 1)}")


class PHYSBAKE_OT_add_tension_map(Operator):
    """Give the selected meshes the attributes "stretch" and "compression", for a shader to read"""

    bl_idname = "physbake.add_tension_map"
    bl_label = "Add Tension Map"

    def run(self, context: Context) -> None:
        for obj in suitable_for(context, "SKIN"):
            add_tension_map(obj)
            _warn_of_false_tension(self, obj)


class PHYSBAKE_OT_add_wrinkle_material(Operator):
    """Make the selected meshes' materials show wrinkles where the skin is compressed"""

    bl_idname = "physbake.add_wrinkle_material"
    bl_label = "Add Wrinkle Material"

    def run(self, context: Context) -> None:
        from ..addon.kinds.skin.layers import character_size
        from ..addon.write.wrinkles import add_wrinkle_material

        for obj in suitable_for(context, "SKIN"):
            size = character_size(obj) / max(obj.matrix_world.median_scale, 1e-9)
            add_wrinkle_material(obj, _MATERIAL_WAVELENGTH * size)
            _warn_of_false_tension(self, obj)


def _warn_of_false_tension(operator: Operator, obj: Object) -> None:
    if modifier := false_tension_from(obj):
        text = f'"{obj.name}": what "{modifier.name}" does shows as tension, even at rest'
        operator.report({"WARNING"}, f"{text}. Apply it, or move it below the map")


CLASSES = (
    PHYSBAKE_OT_add_muscle,
    PHYSBAKE_OT_propose_muscles,
    PHYSBAKE_OT_add_wrinkle_material,
    PHYSBAKE_OT_weights_from_depth,
    PHYSBAKE_OT_transfer_weights,
    PHYSBAKE_OT_add_tension_map,
)
