"""The operators Bake, Clear, Edit Animation and Apply as Mesh."""

from bpy.props import BoolProperty, IntProperty

from ..addon.bake.job import BakeJob
from ..addon.blender.curves import discarding_together
from ..addon.blender.types import Context, Object, Struct
from ..addon.preview.live import preview
from ..addon.write import bakes
from ..addon.write.last_bakes import clear
from .base import Operator, chosen_objects, select_only, with_properties
from .running import JobOperator

_SELECTED = BoolProperty(
    name="Selected Only", description="Leave other objects as they are", options={"SKIP_SAVE"}
)


@with_properties(
    selected=_SELECTED,
    outdated=BoolProperty(
        name="Outdated Only", description="Skip what is up to date", options={"SKIP_SAVE"}
    ),
    from_frame=IntProperty(
        name="From Frame",
        description="Keep the frames before this one, and simulate on from there",
        options={"SKIP_SAVE"},
    ),
)
class PHYSBAKE_OT_bake(JobOperator):
    """Simulate, and store the result as keyframes and shape keys that play without the add-on"""

    bl_idname = "physbake.bake"
    bl_label = "Bake"
    bl_options = {"UNDO"}  # With REGISTER, a redo panel would bake again at every change.

    @classmethod
    def description(cls, context: Context, properties: Struct) -> str:
        if properties.is_property_set("from_frame"):
            return "Keep the frames before the present one, and simulate on from there"
        if properties.outdated:
            return "Bake what has changed or has no bake, and skip the rest"
        return "Bake only the selected objects" if properties.selected else cls.__doc__ or ""

    def start(self, context: Context, in_window: bool) -> BakeJob:
        objects = _objects(context, self.selected)
        first = self.from_frame if self.properties.is_property_set("from_frame") else None
        options = {"only_due": self.outdated, "take_run": preview.take_run, "from_frame": first}
        return BakeJob(context.scene, objects, in_window, **options)


@with_properties(selected=_SELECTED)
class PHYSBAKE_OT_clear(Operator):
    """Take the bakes off, and keep the settings"""

    bl_idname = "physbake.clear"
    bl_label = "Clear"
    bl_options = {"UNDO"}

    def run(self, context: Context) -> None:
        count, messages = clear(_objects(context, self.selected), context.scene)
        bakes.refresh(context.scene)
        self.report({"INFO"}, f"Cleared {count} bake{'s' * (count != 1)}")
        self.warn(messages)


class PHYSBAKE_OT_edit_animation(Operator):
    """Mute the bake and give the action back for keying. Bake again to see the change simulated"""

    bl_idname = "physbake.edit_animation"
    bl_label = "Edit Animation"
    bl_options = {"UNDO"}

    def run(self, context: Context) -> None:
        objects = [obj for obj in _objects(context, selected=True) if bakes.bakes_of(obj)]
        bakes.check_can_change(objects)
        with discarding_together():
            for obj in objects:
                obj.physbake.mute = True
        bakes.refresh(context.scene)


class PHYSBAKE_OT_apply(Operator):
    """Make plain, still meshes from this frame of the selected bakes, or of ropes as they hang"""

    bl_idname = "physbake.apply"
    bl_label = "Apply as Mesh"
    bl_options = {"UNDO"}

    def run(self, context: Context) -> None:
        from ..addon.bake.apply import apply

        warnings: list[str] = []
        made = apply(_objects(context, selected=True), context.scene, warnings)
        if context.mode == "OBJECT":
            select_only(context, made)
        self.report({"INFO"}, f"Made {len(made)} mesh{'es' * (len(made) != 1)}")
        self.warn(warnings)


def _objects(context: Context, selected: bool) -> list[Object]:
    return bakes.with_sources(chosen_objects(context) if selected else context.scene.objects)


CLASSES = (PHYSBAKE_OT_bake, PHYSBAKE_OT_clear, PHYSBAKE_OT_edit_animation, PHYSBAKE_OT_apply)
