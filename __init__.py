"""physbake: simulations for Blender, baked to plain keyframes and shape keys.

Nothing here imports bpy until `register` is called, so `physbake.core` works without Blender.
"""

import atexit

__version__ = "0.1.0"


def register() -> None:
    """Add the properties, operators, panels and command line to Blender. Safe to repeat."""
    from . import operators, panels
    from .addon import registry

    if registry.register(operators.CLASSES + panels.CLASSES):
        # The bpy module hangs at exit while any class is still registered.
        atexit.register(unregister)


def unregister() -> None:
    """Undo `register`. Bakes stay in the scene and keep playing."""
    from .addon import registry

    registry.unregister()
    atexit.unregister(unregister)
