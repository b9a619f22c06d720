"""The panels for jiggle bones."""

import bpy

from ..addon.blender.settings import has_kind
from ..addon.blender.types import Context, PoseBone
from ..addon.kinds.jiggle import bone_edits
from ..core.settings.jiggle import BoneSettings, RigSettings
from .base import KindPanel, draw_settings, split_column
from .main import Main
from .presets import draw_presets


class Bones(KindPanel):
    bl_label = "Jiggle Bones"
    parent = Main
    kind = "JIGGLE"

    def draw(self, context: Context) -> None:
        layout, view = self.layout, context.scene.physbake.selected_bones
        count, posing = len(bone_edits.bones_to_edit(context)), context.object.mode == "POSE"
        if not count:
            layout.label(text="Select bones in Pose Mode", icon="INFO")
            return
        bones = f"{count} {'Selected' if posing else 'Jiggle'} Bone{'s' * (count != 1)}"
        if posing:
            layout.prop(view, "enabled", text=f"Jiggle {bones}")
        else:
            layout.label(text=f"Editing {bones}")
        draw_presets(self.layout, context, self.kind)
        column = split_column(layout)
        column.active = view.enabled
        draw_settings(column, view, BoneSettings)
        column.separator()
        column.prop(view, "falloff")
        draw_settings(column, context.object.physbake.jiggle, RigSettings)


class BoneDetails(KindPanel):
    bl_label = "Limits, Contact and Wind"
    bl_options = {"DEFAULT_CLOSED"}
    parent = Bones
    kind = "JIGGLE"

    def draw(self, context: Context) -> None:
        column = split_column(self.layout)
        if bone_edits.bones_to_edit(context):
            view = context.scene.physbake.selected_bones
            draw_settings(column, view, BoneSettings, advanced=True)
        draw_settings(column, context.object.physbake.jiggle, RigSettings, advanced=True)
        column.prop(context.object.physbake, "colliders")


class PHYSBAKE_PT_bone(bpy.types.Panel):
    """One bone's own values."""

    bl_label = "Jiggle"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "bone"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(context.bone and context.object and has_kind(context.object, "JIGGLE"))

    def draw_header(self, context: Context) -> None:
        self.layout.prop(_pose_bone(context).physbake.jiggle, "enabled", text="")

    def draw(self, context: Context) -> None:
        settings = _pose_bone(context).physbake.jiggle
        column = split_column(self.layout)
        column.active = settings.enabled
        for advanced in (False, True):
            draw_settings(column, settings, BoneSettings, advanced)


def _pose_bone(context: Context) -> PoseBone:
    return context.object.pose.bones[context.bone.name]
