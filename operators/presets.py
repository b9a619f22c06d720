"""The factory for operators that apply one of a kind's built-in presets to the selection."""

from collections.abc import Sequence

from ..addon.blender.settings import group_of
from ..addon.blender.types import Context
from ..core.settings.declare import ValuePreset
from ..core.world.kinds import KINDS
from .base import Operator, choice_property, with_properties
from .kinds import chosen_with_kind


def preset_operator(
    kind: str, presets: Sequence[ValuePreset], noun: str = "Preset", tooltip: str = ""
) -> type:
    """Make the operator `physbake.<kind>_preset`, which copies a preset's values as they are.

    noun: what the interface calls such a preset, as in "Material".
    """
    name, label = f"{kind.lower()}_preset", KINDS[kind].choice.label
    values = {preset.choice.name: preset.values for preset in presets}

    def run(self: Operator, context: Context) -> None:
        for obj in chosen_with_kind(context, kind):
            for setting, value in values[self.preset].items():
                setattr(group_of(obj, kind), setting, value)

    members = {"bl_idname": f"physbake.{name}", "bl_label": f"{label} {noun}", "run": run}
    members["__doc__"] = tooltip or f"Apply a built-in {label} preset to the selected objects"
    operator = type(f"PHYSBAKE_OT_{name}", (Operator,), members)
    return with_properties(preset=choice_property(presets, noun))(operator)
