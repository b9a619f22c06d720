"""Choosing a mesh's writer. Each is imported only when it is wanted, with its kernels."""

from importlib import import_module

from ..read.shot import Shot
from .mesh_writer import Caged, HoldingWriter, MeshWriter
from .vertices import VertexWriter


def mesh_writer(reader: Caged, shot: Shot) -> MeshWriter:
    settings = shot.output_of(reader.cage.obj)
    if settings.output == "BONES" and settings.fitted_bones.strip():
        from .fitted_bones import FittedBonesWriter

        return FittedBonesWriter(reader, shot)
    if settings.output == "BONES" or shot.is_clip:
        import_module("..game.replica", __package__)
        return HoldingWriter(reader, shot)
    if settings.output == "CACHE":
        from .cache import CacheWriter

        return CacheWriter(reader, shot)
    if settings.output == "MORPHS":
        import_module(".morphs", __package__)
    return VertexWriter(reader, shot)
