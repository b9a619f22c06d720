"""Warnings about what is keyed or stacked on a deformable body, and would have no effect."""

from ...core.errors import BakeError
from ..blender import metaballs
from ..blender.animation import animated_paths
from ..blender.types import Object, Struct
from ..problems import Fix
from ..write.shape_keys import baked_keys, fix_keys
from . import stack
from .context import BakeContext

_OTHER_SIMULATIONS = {"CLOTH", "SOFT_BODY"}  # The modifiers of Blender's own.


def warn_of_other_simulations(obj: Object, context: BakeContext) -> None:
    for each in obj.modifiers:
        if each.show_viewport and each.type in _OTHER_SIMULATIONS:
            label = each.type.replace("_", " ").title()
            text = (
                f"Blender's {label} modifier moves it too. Press Convert {label}, or switch it off"
            )
            context.warn(obj, text, Fix("Switch Off", each.path_from_id("show_viewport"), False))


def warn_of_ignored(obj: Object, settings: Struct, context: BakeContext) -> None:
    warn_of_other_simulations(obj, context)
    if obj.type == "META":
        family = metaballs.family_of(obj)
        if family[0] != obj:
            cause = f'its surface belongs to the metaball "{family[0].name}"'
            raise BakeError(obj.name, cause, "Simulate that one instead")
        if any(map(animated_paths, (*family[1:], *(each.data for each in family)))):
            context.warn(obj, "its metaballs are animated, but keep the shape of the first frame")
    is_led = settings.pin_group or getattr(settings, "max_distance", 0.0)
    if not (is_led or context.release_of(settings)) and (what := _animated_shape(obj)):
        cause = f"the animation of its {what} has no effect, because nothing holds it to that"
        context.warn(obj, f"{cause}. Give it Pins, or a later Release Frame")


def _animated_shape(obj: Object) -> str | None:
    """The name of something with keys or drivers that changes the cage's shape, if there is any."""
    paths = animated_paths(obj)
    if not paths.isdisjoint({"scale", "delta_scale"}):
        return "scale"
    for modifier in stack.shaping_modifiers(obj):
        if stack.is_animated(modifier):
            return f'modifier "{modifier.name}"'
    if key := getattr(obj.data, "shape_keys", None):
        baked = tuple(block.path_from_id() for block in (*baked_keys(obj), *fix_keys(obj)))
        if any(not path.startswith(baked) for path in animated_paths(key)):
            return "shape keys"
    is_curve = obj.data.id_type == "CURVE"
    return "curve" if is_curve and animated_paths(obj.data) - {"eval_time"} else None
