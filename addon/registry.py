"""Registering everything with Blender, once."""

from collections.abc import Iterable
from contextlib import ExitStack

import bpy

from . import cli, properties
from .rope import overlay

_registered: ExitStack | None = None


def register(classes: Iterable[type]) -> None:
    global _registered
    if _registered:
        return
    with ExitStack() as undo:
        for each in (*properties.CLASSES, *classes):
            bpy.utils.register_class(each)
            undo.callback(bpy.utils.unregister_class, each)
        properties.attach()
        undo.callback(properties.detach)
        command = bpy.utils.register_cli_command("physbake", cli.main)
        undo.callback(bpy.utils.unregister_cli_command, command)
        if not bpy.app.background:
            view = bpy.types.SpaceView3D
            handle = view.draw_handler_add(overlay.draw, (), "WINDOW", "POST_VIEW")
            undo.callback(view.draw_handler_remove, handle, "WINDOW")
        _registered = undo.pop_all()


def unregister() -> None:
    global _registered
    if _registered:
        _registered.close()
        _registered = None
