"""The main panel with Bake and the active object's kinds, its menus, and the timing panel."""

import bpy

from ..addon.bake.staleness import BakeStatus
from ..addon.blender.settings import has_kind, is_simulated
from ..addon.blender.types import Context, Layout, Object
from ..addon.descriptor import DESCRIPTORS, Trait, has_trait
from ..addon.preview.live import preview
from ..addon.preview.statuses import known_statuses
from ..addon.problems import Problem
from ..addon.read.start_state import has_start
from ..addon.write import bakes
from ..addon.write.layer import NlaLayer, fix_players, layers_of
from ..addon.write.shape_keys import fix_keys
from ..core.settings.timing import SceneSettings
from ..core.world.kinds import KINDS
from ..operators import running
from .base import Panel, draw_settings, draw_text, split_column, subject


class Main(Panel):
    bl_label = "physbake"

    def draw(self, context: Context) -> None:
        layout = self.layout
        row = layout.row(align=True)
        row.scale_y = 1.5
        if progress := running.progress_shown:
            row.progress(factor=progress.fraction, text=str(progress))
        else:
            row.operator("physbake.bake", icon="PHYSICS")
            row.operator("physbake.clear", icon="TRASH")
            row.operator("physbake.export", text="", icon="EXPORT")
            row.menu("PHYSBAKE_MT_bake", text="", icon="DOWNARROW_HLT")
            layout.prop(context.scene.physbake, "preview", toggle=True, icon="PLAY")
            if context.scene.physbake.preview and preview.status:
                is_problem = isinstance(preview.status, Problem)
                draw_text(layout, context, preview.status, "ERROR" if is_problem else "TIME")

        for descriptor in DESCRIPTORS.values():
            for operator, icon in descriptor.tools(context):
                layout.operator(f"physbake.{operator}", icon=icon)

        obj = subject(context)
        kinds = [name for name, kind in KINDS.items() if obj and obj.type in kind.object_types]
        if obj is None or not kinds:
            draw_text(layout, context, "Select a mesh, curve, hair, armature or empty", "INFO")
            layout.menu("PHYSBAKE_MT_quick_effects", icon="SHADERFX")
            return
        layout.label(text=obj.name, icon=f"OUTLINER_OB_{obj.type}", translate=False)
        row = layout.grid_flow(row_major=True, columns=2)
        for name in kinds:
            present = has_kind(obj, name)
            row.operator(
                "physbake.remove" if present else "physbake.add",
                text=KINDS[name].choice.label,
                icon="X" if present else DESCRIPTORS[name].icon,
            ).kind = name
        if obj.type == "MESH":
            row.operator("physbake.fracture", icon="MOD_EXPLODE")
            row.operator("physbake.inflate", icon="MOD_THICKNESS")
        if is_simulated(obj):
            _draw_start_state(layout, obj)
        if is_baked := bool(bakes.bakes_of(obj)):
            _draw_bake_state(layout, context, obj)
        if is_baked or has_trait(obj, Trait.STILL_LIFE):
            layout.operator("physbake.apply", icon="MESH_DATA")


class PHYSBAKE_MT_bake(bpy.types.Menu):
    bl_label = "More Ways to Bake"

    def draw(self, context: Context) -> None:
        layout = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("physbake.bake", text="Update", icon="FILE_REFRESH").outdated = True
        onward = layout.operator("physbake.bake", text="Bake From This Frame", icon="FRAME_NEXT")
        onward.from_frame = context.scene.frame_current
        layout.operator("physbake.bake", text="Bake Selected", icon="PHYSICS").selected = True
        layout.operator("physbake.clear", text="Clear Selected", icon="TRASH").selected = True
        layout.operator("physbake.set_start_state", icon="PINNED")
        layout.operator("physbake.clean_caches", icon="DISK_DRIVE")
        layout.separator()
        layout.menu("PHYSBAKE_MT_quick_effects", icon="SHADERFX")


class PHYSBAKE_MT_quick_effects(bpy.types.Menu):
    bl_label = "Quick Effects"

    def draw(self, context: Context) -> None:
        self.layout.operator_enum("physbake.quick_effect", "effect")


def extend_quick_effects(menu: bpy.types.Menu, context: Context) -> None:
    menu.layout.separator()
    menu.layout.operator_enum("physbake.quick_effect", "effect")


def state_of(obj: Object, status: BakeStatus) -> tuple[str, str]:
    """The label and the icon for the status of an object's bake."""
    if status.reason:
        return "Out of Date", "ERROR"
    if not status.is_baked:
        return "Not Baked", "RADIOBUT_OFF"
    return ("Muted", "HIDE_ON") if obj.physbake.mute else ("Baked", "CHECKMARK")


def _draw_bake_state(layout: Layout, context: Context, obj: Object) -> None:
    status = known_statuses(context.scene).get(obj.name_full, BakeStatus([], is_baked=True))
    box, (text, icon) = layout.box(), state_of(obj, status._replace(is_baked=True))
    row = box.row()
    row.label(text=text, icon=icon)
    row.prop(obj.physbake, "mute", text="Mute")
    if status.reason:
        draw_text(box, context, status.reason[0].upper() + status.reason[1:])
        box.operator("physbake.bake", text="Update", icon="FILE_REFRESH").outdated = True
    if result := obj.physbake.result:
        box.label(text=result.name, icon="FORWARD", translate=False)
    elif layers_of(obj, NlaLayer) and not obj.physbake.mute:
        animation, is_previewed = obj.animation_data, context.scene.physbake.preview
        if animation.action and animation not in fix_players(obj) and not is_previewed:
            box.label(text="A new action plays over it", icon="ERROR")
        box.operator("physbake.edit_animation", icon="ACTION")
    row = box.row(align=True)
    row.operator("physbake.add_fix", icon="SCULPTMODE_HLT")
    if fix_keys(obj) or (obj.animation_data and fix_players(obj)):
        row.operator("physbake.simulate_fixes", text="", icon="ANIM")


def _draw_start_state(layout: Layout, obj: Object) -> None:
    row = layout.row(align=True)
    row.operator("physbake.set_start_state", icon="PINNED", depress=has_start(obj))
    if has_start(obj):
        row.operator("physbake.clear_start_state", text="", icon="X")
    if has_trait(obj, Trait.GRABBED):
        row.operator("physbake.grab", icon="VIEW_PAN")


class Timing(Panel):
    bl_label = "Range and Timing"
    bl_options = {"DEFAULT_CLOSED"}
    parent = Main

    def draw(self, context: Context) -> None:
        settings = context.scene.physbake
        unused = ("frame_start", "frame_end") if settings.use_scene_range else ()
        draw_settings(split_column(self.layout), settings, SceneSettings, skip=unused)
