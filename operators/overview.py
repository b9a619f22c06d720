"""The operators of the Overview panel: Check, and selecting, fixing or dismissing its problems."""

from bpy.props import IntProperty, StringProperty

from ..addon import authoring, problems
from ..addon.bake.check import CheckJob
from ..addon.blender import tags
from ..addon.blender.redraw import redraw_panels
from ..addon.blender.types import Context, Object, Struct
from ..core.errors import BakeError
from .base import Operator, leave_mode, select_only, with_properties
from .running import JobOperator

_INDEX = IntProperty(name="Problem", description="Its place in the list", min=0)


class PHYSBAKE_OT_check(JobOperator):
    """List what a bake would refuse or warn of. It simulates only the first frame"""

    bl_idname = "physbake.check"
    bl_label = "Check"
    bl_options: set[str] = set()

    def start(self, context: Context, in_window: bool) -> CheckJob:
        return CheckJob(context.scene, in_window)


@with_properties(
    name=StringProperty(name="Object"),
    frame=IntProperty(name="Frame", description="To go to", options={"SKIP_SAVE"}),
)
class PHYSBAKE_OT_go_to(Operator):
    """Select this object, and go to the frame of its problem"""

    bl_idname = "physbake.go_to"
    bl_label = "Select"
    bl_options = {"UNDO", "INTERNAL"}
    suspends_preview = False

    def run(self, context: Context) -> None:
        obj = _named(context, self.name)
        if tags.has_settings(obj) and obj.physbake.replaced >= 0:
            obj = obj.physbake.result or obj
        if not obj.visible_get():
            raise BakeError(obj.name, "it is hidden", "Show it in the Outliner")
        leave_mode(context)
        select_only(context, [obj])
        if self.properties.is_property_set("frame"):
            context.scene.frame_set(self.frame)


@with_properties(index=_INDEX)
class PHYSBAKE_OT_mend(Operator):
    """Make the change that this problem asks for"""

    bl_idname = "physbake.mend"
    bl_label = "Mend"
    bl_options = {"UNDO", "INTERNAL"}

    def run(self, context: Context) -> None:
        problem = problems.latest[self.index] if self.index < len(problems.latest) else None
        if problem is None or problem.fix is None:
            raise BakeError(
                context.scene.name, "that problem has no automatic fix", "Press Check again"
            )
        obj, (path, _, name) = _named(context, problem.culprit), problem.fix.path.rpartition(".")
        authoring.check_editable(obj)
        try:
            holder: Struct = obj.path_resolve(path)
        except ValueError:
            raise BakeError(obj.name, "it has changed since", "Press Check again") from None
        setattr(holder, name, problem.fix.value)
        del problems.latest[self.index]
        redraw_panels(with_viewport=True)


class PHYSBAKE_OT_dismiss(Operator):
    """Empty the list of problems, and take their marks off the viewport"""

    bl_idname = "physbake.dismiss"
    bl_label = "Dismiss"
    bl_options = {"INTERNAL"}
    suspends_preview = False

    def run(self, context: Context) -> None:
        problems.publish([])
        redraw_panels(with_viewport=True)


def _named(context: Context, name: str) -> Object:
    if (obj := context.scene.objects.get(name)) is None:
        raise BakeError(name, "the scene has no such object", "Press Check again")
    return obj


CLASSES = (PHYSBAKE_OT_check, PHYSBAKE_OT_go_to, PHYSBAKE_OT_mend, PHYSBAKE_OT_dismiss)
