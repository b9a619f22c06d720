"""The panels for a rope."""

from ..addon.blender.types import Context, Object
from ..addon.kinds.rope.settings import ENDS, output_of
from ..core.settings.rope import OF_THE_ENDS
from .base import KindPanel, split_column, subject
from .kinds import DetailsPanel, SettingsPanel


class Rope(SettingsPanel):
    bl_label, kind = "Rope", "ROPE"

    def hidden(self, obj: Object) -> set[str]:
        is_unused = {
            "slack": obj.physbake.rope.length > 0.0,
            "segments": obj.type == "MESH",
            "sides": output_of(obj) != "TUBE",
            "carried": output_of(obj) != "BONES",
        }
        in_ends_panel = OF_THE_ENDS - {"length", "carried"}
        return {*in_ends_panel, *(name for name in is_unused if is_unused[name])}


class RopeEnds(KindPanel):
    bl_label, kind, parent = "Ends", "ROPE", Rope

    def draw(self, context: Context) -> None:
        if obj := subject(context):
            rope = obj.physbake.rope
            for end in ENDS:
                column, target = split_column(self.layout), getattr(rope, f"{end}_target")
                column.prop(rope, f"pin_{end}")
                column.prop(rope, f"{end}_target", text="Target")
                if target and target.type == "ARMATURE":
                    column.prop_search(rope, f"{end}_bone", target.data, "bones", text="Bone")
                column.prop(rope, f"{end}_mass", text="Mass (kg)")


class RopeDetails(DetailsPanel):
    bl_label, kind, parent = "Breaking, Contact and Air", "ROPE", Rope
    shows_colliders = True
