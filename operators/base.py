"""What all our operators share."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

import bpy
from bpy.props import EnumProperty

from ..addon import authoring, problems
from ..addon.blender.property_groups import enum_items
from ..addon.blender.types import Context, Object
from ..addon.blender.work import use_extension_cache
from ..addon.preview.live import preview
from ..addon.write import bakes
from ..core.errors import BakeError


class Operator(bpy.types.Operator):
    """Turns a `BakeError` from `run` into an error report."""

    bl_options = {"REGISTER", "UNDO"}
    suspends_preview = True  # So that it sees, and copies, only what the artist made.

    def execute(self, context: Context) -> set[str]:
        try:
            with preview.suspended() if self.suspends_preview else nullcontext():
                self.run(context)
        except BakeError as error:
            return self.refuse(error)
        return {"FINISHED"}

    def refuse(self, error: BakeError) -> set[str]:
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}

    def warn(self, warnings: Sequence[str]) -> None:
        """After any other report, because the status bar shows the last one."""
        if warnings:
            problems.publish(list(warnings))
        for warning in warnings:
            self.report({"WARNING"}, warning)

    def run(self, context: Context) -> None:
        raise NotImplementedError


def with_properties(**properties: Any) -> Any:
    """Declare an operator's properties. As annotations they would not pass a type checker."""

    def declare(operator: type) -> type:
        operator.__annotations__ = properties
        return operator

    return declare


def choice_property(entries: Iterable[Any], name: str = "Preset", **options: Any) -> Any:
    """An enum property with an item for each entry of a table, taken from its `choice`."""
    return EnumProperty(name=name, items=enum_items(each.choice for each in entries), **options)


def chosen_objects(context: Context) -> list[Object]:
    """The selected objects, or failing that the active one, whose panel is on show."""
    chosen = list(context.selected_objects) or [context.object]
    if chosen == [None]:
        raise BakeError(context.scene.name, "nothing is selected", "Select an object first")
    return chosen


def active_object(context: Context, object_type: str) -> Object:
    obj = context.object
    if obj is None or obj.type != object_type:
        wanted = object_type.lower()
        culprit = obj.name if obj else context.scene.name
        raise BakeError(culprit, f"there is no active {wanted}", f"Click on the {wanted} first")
    return obj


def active_mesh(context: Context) -> Object:
    """For a generated result, its source."""
    (obj,) = bakes.with_sources([active_object(context, "MESH")])
    authoring.check_editable(obj)
    return obj


def select_only(context: Context, objects: Sequence[Object]) -> None:
    context.view_layer.update()
    for obj in context.selected_objects:
        obj.select_set(False)
    for obj in objects:
        if obj.visible_get():
            obj.select_set(True)
            context.view_layer.objects.active = obj


def leave_mode(context: Context) -> None:
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")


def prepare_kernels(context: Context) -> None:
    """For the tools that bring in numba, and so are imported only when they run."""
    use_extension_cache()
    context.view_layer.update()  # A script may have only just moved something.
