"""The Overview panel, which lists the scene's problems and simulated objects, and Overlays."""

from ..addon import problems
from ..addon.bake.staleness import BakeStatus
from ..addon.blender.types import Context, Layout, Object
from ..addon.caches.store import has_caches
from ..addon.preview.statuses import known_statuses
from ..core.settings.overlays import OverlaySettings
from ..core.world.kinds import KINDS
from .base import Panel, draw_settings, draw_text
from .main import state_of

_MAX_ROWS = 20  # Any further objects or problems are only counted.


class Overview(Panel):
    bl_label = "Overview"
    bl_order = 1

    def draw(self, context: Context) -> None:
        layout, row = self.layout, self.layout.row(align=True)
        row.operator("physbake.check", icon="VIEWZOOM")
        row.operator("physbake.bake", text="Update", icon="FILE_REFRESH").outdated = True
        if has_caches():
            layout.operator("physbake.clean_caches", icon="DISK_DRIVE")
        _draw_problems(layout, context)
        found = sorted(known_statuses(context.scene).items(), key=lambda each: not each[1].is_due)
        objects = {obj.name_full: obj for obj in context.scene.objects} if found else {}
        column = layout.column(align=True)
        for name, status in found[:_MAX_ROWS]:
            if name in objects:
                _draw_object(column.box().column(align=True), objects[name], status)
        if len(found) > _MAX_ROWS:
            due = sum(status.is_due for _, status in found[_MAX_ROWS:])
            layout.label(text=f"{len(found) - _MAX_ROWS:,} more, {due:,} to bake")


class Overlays(Panel):
    bl_label = "Overlays"
    bl_options = {"DEFAULT_CLOSED"}
    bl_order = 2

    def draw(self, context: Context) -> None:
        draw_settings(self.layout.column(), context.scene.physbake.overlays, OverlaySettings)


def _draw_object(layout: Layout, obj: Object, status: BakeStatus) -> None:
    (text, icon), row = state_of(obj, status), layout.row()
    left = row.row()
    left.alignment = "LEFT"
    left.operator("physbake.go_to", text=obj.name, emboss=False, translate=False).name = obj.name
    right = row.row()
    right.alignment, right.active = "RIGHT", False
    right.label(text=", ".join(KINDS[kind].choice.label for kind in status.kinds))
    row = layout.row()
    row.label(text=text, icon=icon)
    if status.is_baked:
        right = row.row()
        right.alignment = "RIGHT"
        right.label(
            text=f"{status.seconds:.1f} s, {status.size}" if status.seconds else status.size
        )


def _draw_problems(layout: Layout, context: Context) -> None:
    for index, problem in enumerate(problems.latest[:_MAX_ROWS]):
        box = layout.box()
        draw_text(box, context, problem, "CANCEL" if problem.is_refusal else "ERROR")
        row = box.row(align=True)
        if problem.culprit in context.scene.objects:
            select = row.operator("physbake.go_to", icon="RESTRICT_SELECT_OFF")
            select.name = problem.culprit
            if problem.frame is not None:
                select.frame = problem.frame
        if problem.fix:
            row.operator("physbake.mend", text=problem.fix.label, icon="MODIFIER").index = index
    if more := problems.latest[_MAX_ROWS:]:
        layout.label(text=f"{len(more):,} more are in the Info editor")
    if problems.latest:
        layout.operator("physbake.dismiss", icon="X")
