"""The top panel: Bake, the active object's kinds, and the scene's timing."""

from ..addon.bpy_types import Context, Layout, Object
from ..addon.properties import has_kind
from ..addon.write import bakes
from ..addon.write.layer import Layer, layers_of
from ..core.kinds import KINDS
from ..core.settings.collider import ColliderSettings
from ..core.settings.timing import SceneSettings
from ..operators import running
from .base import KindPanel, Panel, draw_settings, split_column, subject

_ICONS = {
    "JIGGLE": "BONE_DATA",
    "RAGDOLL": "OUTLINER_OB_ARMATURE",
    "EXPLOSION": "FORCE_FORCE",
    "SKIN": "MOD_SMOOTH",
    "SOFT": "MOD_SOFT",
    "CLOTH": "MOD_CLOTH",
    "HAIR": "CURVES_DATA",
    "ROPE": "CURVE_PATH",
    "RIGID": "RIGID_BODY",
    "JOINT": "RIGID_BODY_CONSTRAINT",
    "COLLIDER": "MOD_PHYSICS",
}


class Main(Panel):
    bl_label = "physbake"

    def draw(self, context: Context) -> None:
        layout = self.layout
        row = layout.row(align=True)
        row.scale_y = 1.5
        if progress := running.progress_shown:
            row.progress(factor=progress.share, text=str(progress))
        else:
            row.operator("physbake.bake", icon="PHYSICS")
            row.operator("physbake.clear", icon="TRASH")
            row.operator("physbake.export", text="", icon="EXPORT")

        if len(context.selected_objects) > 1 or context.mode == "POSE":
            layout.operator("physbake.add_rope", icon=_ICONS["ROPE"])
        if context.scene.rigidbody_world and context.scene.rigidbody_world.enabled:
            layout.operator("physbake.convert_rigid_bodies", icon=_ICONS["RIGID"])

        obj = subject(context)
        kinds = [name for name, kind in KINDS.items() if obj and obj.type in kind.object_types]
        if obj is None or not kinds:
            layout.label(text="Select a mesh, curve, hair, armature or empty", icon="INFO")
            return
        layout.label(text=obj.name, icon=f"OUTLINER_OB_{obj.type}", translate=False)
        row = layout.grid_flow(row_major=True, columns=2)
        for name in kinds:
            present = has_kind(obj, name)
            row.operator(
                "physbake.remove" if present else "physbake.add",
                text=KINDS[name].choice.label,
                icon="X" if present else _ICONS[name],
            ).kind = name
        if obj.type == "MESH":
            row.operator("physbake.fracture", icon="MOD_EXPLODE")
            row.operator("physbake.inflate", icon="MOD_THICKNESS")
        if obj.mode == "POSE":
            layout.operator("physbake.add_muscle", icon="META_ELLIPSOID")
        if is_baked := bool(bakes.bakes_of(obj)):
            _draw_bake_state(layout, obj)
        if is_baked or has_kind(obj, "ROPE"):
            layout.operator("physbake.apply", icon="MESH_DATA")


def _draw_bake_state(layout: Layout, obj: Object) -> None:
    box = layout.box()
    row = box.row()
    row.label(text="Baked", icon="HIDE_ON" if obj.physbake.mute else "CHECKMARK")
    row.prop(obj.physbake, "mute", text="Mute")
    if result := obj.physbake.result:
        box.label(text=result.name, icon="FORWARD", translate=False)
    elif layers_of(obj, Layer) and not obj.physbake.mute:
        if obj.animation_data.action:
            box.label(text="A new action plays over it", icon="ERROR")
        box.operator("physbake.edit_animation", icon="ACTION")


class Timing(Panel):
    bl_label = "Range and Timing"
    bl_options = {"DEFAULT_CLOSED"}
    parent = Main

    def draw(self, context: Context) -> None:
        settings = context.scene.physbake
        unused = ("frame_start", "frame_end") if settings.use_scene_range else ()
        draw_settings(split_column(self.layout), settings, SceneSettings, skip=unused)


class Collider(KindPanel):
    bl_label = "Collider"
    parent = Main
    kind = "COLLIDER"

    def draw(self, context: Context) -> None:
        if obj := subject(context):
            draw_settings(split_column(self.layout), obj.physbake.collider, ColliderSettings)
