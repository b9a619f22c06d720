"""The operators for start states, and for fixes over a bake."""

from ..addon.blender import compat
from ..addon.blender.types import Context
from ..addon.blender.work import SteppedJob
from ..addon.preview.live import preview
from ..addon.read.start_state import clear_start
from ..addon.write import bakes, fixes
from ..addon.write.layer import NlaLayer, layers_of
from ..addon.write.shape_keys import baked_keys, fix_keys
from ..core.errors import BakeError
from .base import Operator, chosen_objects
from .running import JobOperator


class PHYSBAKE_OT_set_start_state(JobOperator):
    """The selected objects will start as they are on this frame. Their rest shape stays"""

    bl_idname = "physbake.set_start_state"
    bl_label = "Set Start State"
    bl_options = {"UNDO"}

    def start(self, context: Context, in_window: bool) -> SteppedJob:
        from ..addon.bake.start_state import StartStateJob

        previewed = preview.history_of(context.scene)
        return StartStateJob(context.scene, chosen_objects(context), in_window, previewed)


class PHYSBAKE_OT_clear_start_state(Operator):
    """The selected objects will start as they are modelled and animated again"""

    bl_idname = "physbake.clear_start_state"
    bl_label = "Clear Start State"
    bl_options = {"UNDO"}

    def run(self, context: Context) -> None:
        for obj in bakes.with_sources(chosen_objects(context)):
            if not obj.library:
                clear_start(obj)


class PHYSBAKE_OT_add_fix(Operator):
    """Add a shape key or an action in which to correct the bake. It stays on top of later bakes"""

    bl_idname = "physbake.add_fix"
    bl_label = "Add Fix"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.object is not None

    def run(self, context: Context) -> None:
        (source,) = bakes.with_sources([context.object])
        bakes.check_can_change([source])
        obj = source.physbake.result or source
        if baked_keys(obj):
            block = obj.shape_key_add(name="Fix", from_mix=False)
            block.value, obj.active_shape_key_index = 1.0, len(obj.data.shape_keys.key_blocks) - 1
            fixes.mark_key(block)
            self.report({"INFO"}, f'Sculpt the shape key "{block.name}", and key its Value')
        elif any(not layer.muted for layer in layers_of(obj, NlaLayer)):
            if not (animation := obj.animation_data).action:
                action = compat.new_action(f"{obj.name} fix", obj)
                compat.assign(animation, action, compat.only_slot(action))
                animation.action_blend_type = "COMBINE"
            self.report({"INFO"}, f'Pose it, and set keys. They go into "{animation.action.name}"')
        else:
            cause = "it shows no bake in shape keys or keyframes"
            raise BakeError(source.name, cause, "Bake it with one of those as its Output")


class PHYSBAKE_OT_simulate_fixes(Operator):
    """Make the selected objects' fixes part of their animation, which the next bake follows"""

    bl_idname = "physbake.simulate_fixes"
    bl_label = "Make Fixes Animation"
    bl_options = {"UNDO"}

    def run(self, context: Context) -> None:
        objects = bakes.with_sources(chosen_objects(context))
        bakes.check_can_change(objects)
        for obj in (e for e in objects if e.physbake.result and fix_keys(e.physbake.result)):
            cause = "its fixes are on a generated mesh, which is not what is simulated"
            raise BakeError(obj.name, cause, "Sculpt a shape key on the original instead")
        for obj in objects:
            bakes.set_muted(obj, True)
            for block in fix_keys(obj):
                fixes.mark_key(block, False)
            fixes.release_actions(obj)
            bakes.set_muted(obj, obj.physbake.mute)
        bakes.refresh(context.scene)


CLASSES = (
    PHYSBAKE_OT_set_start_state,
    PHYSBAKE_OT_clear_start_state,
    PHYSBAKE_OT_add_fix,
    PHYSBAKE_OT_simulate_fixes,
)
