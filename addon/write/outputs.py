"""Choosing a mesh's writer by its Output setting.

Each writer is imported only when it is chosen, so that just the kernels that the bake will use are
compiled before it starts.
"""

from importlib import import_module

from ...core.errors import BakeError
from ..read.context import BakeContext
from ..read.dependence import leads_by_shape
from ..read.stack import can_tear, why_keys_cannot_show
from .mesh_writer import Caged, DeferredWriter, MeshWriter
from .vertices import FollowedWriter, VertexWriter


def mesh_writer(reader: Caged, context: BakeContext) -> MeshWriter:
    settings = context.output_of(reader.cage.obj)
    if settings.output == "BONES" and can_tear(reader.cage.obj):
        cause = "bones cannot show a cloth that tears"
        raise BakeError(reader.cage.obj.name, cause, "Choose another Output, such as Morphs")
    if settings.output == "BONES" and settings.fitted_bones.strip():
        from .fitted_bones import FittedBonesWriter

        return FittedBonesWriter(reader, context)
    if settings.output == "BONES" or context.is_clip:
        import_module(".replica.replica", __package__)
        obj = reader.cage.obj
        is_followed = leads_by_shape(obj, context.scene) and not why_keys_cannot_show(obj)
        return (FollowedWriter if is_followed else DeferredWriter)(reader, context)
    if settings.output == "CACHE":
        from .cache import CacheWriter

        return CacheWriter(reader, context)
    if settings.output == "MORPHS":
        import_module(".morphs", __package__)
    return VertexWriter(reader, context)
