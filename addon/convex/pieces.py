"""The objects that stand for a mesh's collider."""

import colorsys
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ...core.arrays import Array
from ...core.geometry.transforms import compose, invert
from ..blender import arrays, tags
from ..blender.tags import PIECE
from ..blender.types import ID, Object, Scene, Struct

_COLOURS = 12
_NAME_BYTES = 63
_UNREAL = {"HULL": "UCX", "BOX": "UBX", "SPHERE": "USP", "CAPSULE": "UCP"}


class Shape(NamedTuple):
    """In Blender units."""

    kind: str
    vertices: Array
    triangles: Array
    placement: Array | None = None  # From its own space to the world. A hull is in the world.
    bone: str = ""


def owner_of(obj: Object) -> Object | None:
    """For a piece, the object whose collider it is a part of."""
    return tags.details_of(obj).get("source", obj.parent) if tags.has_role(obj, PIECE) else None


def remove_pieces(sources: Iterable[Object]) -> None:
    wanted = set(sources)
    old = [obj for obj in bpy.data.objects if not obj.library and owner_of(obj) in wanted]
    meshes = {obj.data for obj in old}
    bpy.data.batch_remove(old)
    bpy.data.batch_remove([mesh for mesh in meshes if not mesh.users])


def add_pieces(
    source: Object, world: Array, shapes: Sequence[Shape], naming: str, scene: Scene
) -> None:
    """world: the source's transform, or for shapes on bones its armature's."""
    collection, numbers = _collection(scene), count()
    for index, shape in enumerate(shapes):
        names = piece_names(source.name, shape.kind, naming, numbers)
        name = next(each for each in names if each not in bpy.data.objects)
        mesh = bpy.data.meshes.new(name)
        vertices = shape.vertices
        if shape.placement is None:
            vertices = (vertices - world[3]) @ invert(world)[:3]
        mesh.from_pydata(vertices.tolist(), [], shape.triangles.tolist())
        piece = bpy.data.objects.new(name, mesh)
        tags.tag(piece, PIECE, shape=shape.kind)
        piece.parent, space = source, world
        if shape.bone:
            rig = source.find_armature()
            bone, tags.details_of(piece)["source"] = rig.data.bones[shape.bone], source
            piece.parent, piece.parent_type, piece.parent_bone = rig, "BONE", bone.name
            tail = bone.matrix_local @ Matrix.Translation((0.0, bone.length, 0.0))
            space = compose(world, arrays.transform_of(tail))
        if shape.placement is not None:
            _place(piece, compose(invert(space), shape.placement))
        elif np.linalg.det(world[:3]) < 0.0:
            mesh.flip_normals()
        mesh.materials.append(material := _material(index % _COLOURS))
        piece.color, piece.hide_render = material.diffuse_color, True
        collection.objects.link(piece)


def _place(piece: Object, local: Array) -> None:
    """An object cannot shear, and exporters drop a parent's inverse, so then its mesh takes it."""
    matrix = arrays.matrix_of(local)
    if matrix.to_3x3().normalized().is_orthogonal and not matrix.is_negative:
        piece.matrix_basis = matrix
    else:
        arrays.transform_mesh(piece.data, local)


def piece_names(stem: str, kind: str, naming: str, numbers: Iterator[int]) -> Iterator[str]:
    for number in numbers:
        before, after = {
            "PLAIN": ("", f"_{kind.lower()}_{number:02}"),
            "UNREAL": (f"{_UNREAL[kind]}_", f"_{number:02}"),
            "GODOT": ("", f"_{number:02}-convcolonly"),
        }[naming]
        yield fitted_name(before, stem, after)


def fitted_name(prefix: str, stem: str, suffix: str) -> str:
    """Join a name, shortening its stem to fit. Blender would cut the suffix, which engines read."""
    kept = stem.encode()[: _NAME_BYTES - len(prefix + suffix)]
    return prefix + kept.decode(errors="ignore") + suffix


def _collection(scene: Scene) -> Struct:
    for collection in scene.collection.children_recursive:
        if tags.has_role(collection, PIECE) and not collection.library:
            return collection
    collection = bpy.data.collections.new("Colliders")
    tags.tag(collection, PIECE)
    scene.collection.children.link(collection)
    return collection


def _material(number: int) -> ID:
    name = f"physbake collider {number:02}"
    if (material := bpy.data.materials.get((name, None))) is None:
        material = bpy.data.materials.new(name)
        material.diffuse_color = (*colorsys.hsv_to_rgb(number * 5 / _COLOURS % 1.0, 0.7, 0.9), 1.0)
    return material
