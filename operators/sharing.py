"""The operators that all kinds' panels use: Copy to Selected, Save Preset and Paint."""

from pathlib import Path

import bpy
import numpy as np
from bl_operators.presets import AddPresetBase
from bpy.props import StringProperty

from ..addon import authoring
from ..addon.blender import arrays
from ..addon.blender.names import unused_name
from ..addon.blender.settings import has_kind
from ..addon.blender.types import Context, Object
from ..addon.descriptor import DESCRIPTORS
from ..addon.write import bakes
from ..core.errors import BakeError
from ..core.world.kinds import KINDS
from .base import Operator, active_mesh, choice_property, leave_mode, select_only, with_properties
from .kinds import suitable_for

# Without a vertex group these weights are 1 everywhere, so a new group for one starts filled.
_ONE_BY_DEFAULT = {"weight_group", "distance_group", "hold_group"}
_KIND = choice_property(KINDS.values(), "Kind", options={"HIDDEN"})


def preset_folder(kind: str) -> str:
    return f"physbake/{kind.lower()}"


def preset_menu(kind: str) -> str:
    return f"PHYSBAKE_MT_{kind.lower()}_presets"


@with_properties(kind=_KIND)
class PHYSBAKE_OT_copy_settings(Operator):
    """Give the other selected objects this kind, with the active one's settings"""

    bl_idname = "physbake.copy_settings"
    bl_label = "Copy to Selected"

    def run(self, context: Context) -> None:
        source = _active_with(context, self.kind)
        if not (others := [obj for obj in suitable_for(context, self.kind) if obj != source]):
            remedy = "Select the others, and shift-click this one last"
            raise BakeError(source.name, "nothing else that could take it is selected", remedy)
        for obj in others:
            authoring.copy_settings(source, obj, self.kind)
        self.report({"INFO"}, f"Copied to {len(others)} object{'s' * (len(others) != 1)}")


@with_properties(kind=_KIND)
class PHYSBAKE_OT_save_preset(AddPresetBase, bpy.types.Operator):
    """Keep these settings as a preset of your own, or remove the last one that was used"""

    bl_idname = "physbake.save_preset"
    bl_label = "Save Preset"

    @property
    def preset_menu(self) -> str:
        return preset_menu(self.kind)

    @property
    def preset_subdir(self) -> str:
        return preset_folder(self.kind)

    def execute(self, context: Context) -> set[str]:
        try:
            if not KINDS[self.kind].solver:
                raise BakeError(KINDS[self.kind].choice.label, "it has no presets", "Copy it")
            return super().execute(context)
        except (BakeError, OSError) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}

    def add(self, context: Context, filepath: str) -> None:
        lines = DESCRIPTORS[self.kind].preset_lines(_active_with(context, self.kind))
        Path(filepath).write_text("\n".join(["import bpy", *lines, ""]), encoding="utf-8")


@with_properties(path=StringProperty(name="Setting", description="Its path from the object"))
class PHYSBAKE_OT_paint(Operator):
    """Paint this weight, in a new vertex group if it has none. Press again to stop"""

    bl_idname = "physbake.paint"
    bl_label = "Paint"
    bl_options = {"UNDO"}

    def run(self, context: Context) -> None:
        obj, (path, _, setting) = active_mesh(context), self.path.rpartition(".")
        try:
            holder = obj.path_resolve(path)
            name, label = getattr(holder, setting), holder.bl_rna.properties[setting].name
        except (ValueError, AttributeError, KeyError):
            name = label = None
        if not (path.startswith("physbake.") and setting.endswith("_group") and label):
            cause = f'"{self.path}" is not a weight'
            raise BakeError(obj.name, cause, "Name one, such as a pin_group")
        group = obj.vertex_groups.get(name)
        was_painting = obj.mode == "WEIGHT_PAINT" and group and group == obj.vertex_groups.active
        leave_mode(context)
        if was_painting:
            return
        if group is None:
            group = obj.vertex_groups.new(name=name or unused_name(label, obj.vertex_groups))
            if setting in _ONE_BY_DEFAULT:
                count = len(obj.data.vertices)
                arrays.paint(group, np.arange(count), np.ones(count))
            setattr(holder, setting, group.name)
        obj.vertex_groups.active = group
        if not obj.visible_get() and bakes.bakes_of(obj):  # Its baked result hides it.
            obj.physbake.mute = True
        if not obj.visible_get():
            raise BakeError(obj.name, "it is hidden", "Show it in the Outliner")
        select_only(context, [obj])
        bpy.ops.object.mode_set(mode="WEIGHT_PAINT")


def _active_with(context: Context, kind: str) -> Object:
    (obj,) = bakes.with_sources(filter(None, [context.object])) or [None]
    if obj is None or not has_kind(obj, kind):
        cause = f"there is no active object with {KINDS[kind].choice.label}"
        raise BakeError(context.scene.name, cause, "Click on one first")
    return obj


CLASSES = (PHYSBAKE_OT_copy_settings, PHYSBAKE_OT_save_preset, PHYSBAKE_OT_paint)
