"""The operator Clean Up Caches, and its dialog."""

from pathlib import Path

import bpy

from ..addon.blender.byte_counts import format_bytes
from ..addon.blender.types import Context, Event
from ..addon.caches import users
from ..addon.caches.clean_up import CacheUsage
from ..addon.caches.references import all_references
from ..core.errors import BakeError
from .base import Operator

_MAX_ROWS = 16  # The dialog sums up any further caches in one line.


class PHYSBAKE_OT_clean_caches(Operator):
    """List this file's caches, and offer to delete those that no .blend nearby uses"""

    bl_idname = "physbake.clean_caches"
    bl_label = "Clean Up Caches"
    bl_options: set[str] = set()
    suspends_preview = False

    def invoke(self, context: Context, event: Event) -> set[str]:
        if bpy.app.background:
            return self.execute(context)
        try:
            self._usage = _usage(context)
        except BakeError as error:
            return self.refuse(error)
        if not self._usage.entries:
            self.report({"INFO"}, "This file has no caches")
            return {"CANCELLED"}
        button = "Delete Unused" if self._usage.unused else "Close"
        return context.window_manager.invoke_props_dialog(self, width=560, confirm_text=button)

    def draw(self, context: Context) -> None:
        usage, column = self._usage, self.layout.column(align=True)
        entries = sorted(usage.entries, key=lambda each: (each.is_needed, -each.bytes))
        for entry in entries[:_MAX_ROWS]:
            row = column.split(factor=0.42)
            icon = "LOCKED" if entry.is_needed else "TRASH"
            row.label(text=entry.path.name, icon=icon, translate=False)
            row = row.split(factor=0.2)
            row.label(text=format_bytes(entry.bytes))
            row.label(text=entry.verdict, translate=False)
        if more := entries[_MAX_ROWS:]:
            column.label(text=f"{len(more)} more, {format_bytes(sum(each.bytes for each in more))}")
        column = self.layout.column(align=True)
        column.label(text=f"{usage.describe_search()}, and found {usage.describe_unused()}.")
        if usage.unused:
            column.label(
                text="A copy in a distant folder, or an undo, may need them.", icon="ERROR"
            )

    def run(self, context: Context) -> None:
        usage = getattr(self, "_usage", None) or _usage(context)
        stuck = usage.delete_unused()
        self.report({"INFO"}, f"Deleted {usage.describe_unused()}")
        self.warn(stuck)


def _usage(context: Context) -> CacheUsage:
    if not bpy.data.filepath:
        cause = "the file has no caches beside it, since it was never saved"
        raise BakeError(context.scene.name, cause, "Save it first")
    references = all_references()
    homes = [each.path.parent for each in references if not each.owner.library]
    homes = [each for each in homes if each.name.endswith(users.FOLDER_SUFFIX)]
    blend = Path(bpy.data.filepath)
    return CacheUsage(
        [users.cache_folder_of(blend), *homes], (each.path for each in references), [blend.parent]
    )


CLASSES = (PHYSBAKE_OT_clean_caches,)
