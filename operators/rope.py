"""The operators that add ropes, and edit several at once."""

from bpy.props import FloatProperty

from ..addon.blender.selection import active_bone, selected_bones
from ..addon.blender.types import Context
from ..addon.kinds.rope.create import Anchor, create_ropes
from ..addon.write import bakes
from ..core.errors import BakeError
from ..core.settings.declare import Unit, specs
from ..core.settings.rope import MAKES, OF_THE_ENDS, RopeSettings
from .base import Operator, choice_property, chosen_objects, select_only, with_properties
from .kinds import chosen_with_kind

_MAKES = {make.choice.name: make for make in MAKES}
_SPECS = specs(RopeSettings)


@with_properties(
    slack=FloatProperty(
        name="Slack",
        description="Share by which each rope is longer than the distance that it spans",
        default=0.1,
        min=0.0,
        max=_SPECS["slack"].high,
        soft_max=1.0,
    ),
    length=FloatProperty(
        name="Length",
        description="Of each rope. At 0 it comes from Slack",
        min=0.0,
        subtype="DISTANCE",
    ),
)
class PHYSBAKE_OT_add_rope(Operator):
    """Hang ropes between the selected objects or bones, each to its nearest neighbour"""

    bl_idname = "physbake.add_rope"
    bl_label = "Add Rope"

    def run(self, context: Context) -> None:
        context.view_layer.update()  # A script may have moved the objects without updating.
        anchors = _anchors(context)
        if len(anchors) < 2:
            culprit = anchors[0][0].name if anchors else context.scene.name
            cause = "a rope needs two things to span"
            raise BakeError(culprit, cause, "Select two objects or bones, or more")
        ropes = create_ropes(anchors, context.scene, self.slack, self.length)
        if context.mode == "OBJECT":
            select_only(context, ropes)


def _anchors(context: Context) -> list[Anchor]:
    """The selected objects or bones. The active one comes last, so that it gets a rope's end."""
    anchors: list[Anchor] = []
    chosen = chosen_objects(context)
    for obj in sorted(chosen, key=lambda each: (each == context.object, each.name)):
        if obj.mode == "POSE" or (obj.pose and len(chosen) == 1):
            bones = sorted(selected_bones(obj), key=lambda bone: bone == active_bone(obj))
            anchors += [(obj, bone.name) for bone in bones]
        else:
            anchors.append((obj, ""))
    return anchors


@with_properties(preset=choice_property(MAKES))
class PHYSBAKE_OT_rope_preset(Operator):
    """Give the selected ropes the thickness, weight and stiffness of a real one"""

    bl_idname = "physbake.rope_preset"
    bl_label = "Rope Preset"

    def run(self, context: Context) -> None:
        metres = context.scene.unit_settings.scale_length
        for obj in chosen_with_kind(context, "ROPE"):
            for name, value in _MAKES[self.preset].values.items():
                is_length = _SPECS[name].unit is Unit.LENGTH
                setattr(obj.physbake.rope, name, value / metres if is_length else value)


class PHYSBAKE_OT_copy_rope(Operator):
    """Give the selected ropes the active one's settings, but for their length and their ends"""

    bl_idname = "physbake.copy_rope"
    bl_label = "Copy to Selected"

    def run(self, context: Context) -> None:
        ropes = chosen_with_kind(context, "ROPE")
        active = bakes.with_sources([context.object] if context.object else [])
        if not active or active[0] not in ropes:
            remedy = "Shift-click the one to copy"
            raise BakeError(ropes[0].name, "no selected rope is active", remedy)
        for name in _SPECS.keys() - OF_THE_ENDS:
            for obj in ropes:
                setattr(obj.physbake.rope, name, getattr(active[0].physbake.rope, name))


CLASSES = (PHYSBAKE_OT_add_rope, PHYSBAKE_OT_rope_preset, PHYSBAKE_OT_copy_rope)
