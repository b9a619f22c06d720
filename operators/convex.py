"""The operators that make colliders for game engines: Convex Pieces and Fit Shapes."""

from typing import Any

from ..addon.blender.property_groups import declared
from ..addon.blender.types import Context
from ..addon.convex.job import ColliderJob
from ..core.settings.convex import DecomposeSettings, FitSettings
from ..core.settings.declare import specs
from .base import chosen_objects, with_properties
from .running import JobOperator


class _ColliderOperator(JobOperator):
    bl_options = {"REGISTER", "UNDO"}
    settings: Any  # The class of settings whose fields are the operator's properties.

    def start(self, context: Context, in_window: bool) -> ColliderJob:
        values = {name: getattr(self, name) for name in specs(self.settings)}
        settings = self.settings(**values)
        return ColliderJob(context.scene, chosen_objects(context), settings, in_window)


@with_properties(**declared(DecomposeSettings, for_operator=True))
class PHYSBAKE_OT_decompose(_ColliderOperator):
    """Cover each selected mesh with a few convex pieces, as its collider in a game"""

    bl_idname = "physbake.decompose"
    bl_label = "Convex Pieces"
    settings = DecomposeSettings


@with_properties(**declared(FitSettings, for_operator=True))
class PHYSBAKE_OT_fit_primitives(_ColliderOperator):
    """Cover each selected mesh with boxes, spheres or capsules, as its collider in a game"""

    bl_idname = "physbake.fit_primitives"
    bl_label = "Fit Shapes"
    settings = FitSettings


CLASSES = (PHYSBAKE_OT_decompose, PHYSBAKE_OT_fit_primitives)
