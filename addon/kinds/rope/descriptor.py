"""The descriptor of ropes."""

from collections.abc import Iterator

from ....core.errors import BakeError
from ....core.settings.rope import OF_THE_ENDS
from ...blender import overlay_shapes, tags
from ...blender.overlay_shapes import Mark
from ...blender.types import Context, Object
from ...descriptor import Descriptor, KindClasses, Trait
from ...write.layer import NlaLayer, layers_of
from . import overlay
from .settings import loads_of, output_of


class RopeKind(Descriptor):
    name, icon, presets = "ROPE", "CURVE_PATH", ("Preset", "rope_preset")
    traits = Trait.TIES_OBJECTS | Trait.STILL_LIFE | Trait.ATTACHABLE | Trait.GRABBED
    links = frozenset(OF_THE_ENDS)

    def classes(self) -> KindClasses:
        from .display import display_for
        from .reader import RopeReader
        from .writer import RopeWriter

        return KindClasses(RopeReader, RopeWriter, display_for)

    def check_can_apply(self, obj: Object) -> None:
        if output_of(obj) == "BONES" and not obj.physbake.rope.carried:
            raise BakeError(obj.name, "its bones carry no mesh", "Set Carries, or another Output")

    def deforms(self, obj: Object) -> bool:
        return obj.physbake.rope.output != "BONES"

    def carriers(self, obj: Object) -> list[Object]:
        return list(filter(None, (obj.physbake.rope.start_target, obj.physbake.rope.end_target)))

    def dependants(self, obj: Object) -> list[Object]:
        """The rope's loads, and the mesh that its bones carry."""
        carried = obj.physbake.rope.carried if output_of(obj) == "BONES" else None
        return list(filter(None, (*loads_of(obj).values(), carried)))

    def bake_holders(self, obj: Object) -> list[Object]:
        loads = [
            target
            for target in self.carriers(obj)
            if any(
                layer.details.get("load_of") == obj.name_full or target in loads_of(obj).values()
                for layer in layers_of(target, NlaLayer)
            )
        ]
        result = obj.physbake.result
        carried = tags.has_role(result, tags.RESULT) and tags.details_of(result).get("carried")
        return [*loads, carried] if carried else loads

    def after_enabling(self, obj: Object) -> None:
        """Store the output, whose default depends on the object's type."""
        obj.physbake.rope.output = output_of(obj)

    def tools(self, context: Context) -> list[tuple[str, str]]:
        has_ends = len(context.selected_objects) > 1 or context.mode == "POSE"
        return [("add_rope", self.icon)] if has_ends else []

    def scene_overlay(self, context: Context) -> Iterator[Mark]:
        is_on = context.scene.physbake.overlays.ropes
        for points, is_short in overlay.shapes(context) if is_on else ():
            yield Mark(
                overlay_shapes.FAULT if is_short else overlay_shapes.GUIDE,
                overlay_shapes.along(points),
                3.0,
            )
