"""Garments that need a proxy mesh, each in a new file with its collider."""

import bmesh
import bpy
import numpy as np

from ...addon.blender.types import Object
from ...addon.demo import props, wardrobe
from .drapery import drape


def apply_modifier(obj: Object, kind: str, **settings: object) -> None:
    props.select_only(obj)
    modifier = obj.modifiers.new(kind, kind)
    for name, value in settings.items():
        setattr(modifier, name, value)
    bpy.ops.object.modifier_apply(modifier=modifier.name)


def join(obj: Object, part: Object) -> None:
    props.select_only(obj)
    part.select_set(True)
    bpy.ops.object.join()


def make_dirty(obj: Object) -> None:
    """Split every edge, as flat shading in glTF does, and flip a third of the faces."""
    mesh = bmesh.new()
    mesh.from_mesh(obj.data)
    bmesh.ops.split_edges(mesh, edges=mesh.edges[:])
    bmesh.ops.reverse_faces(mesh, faces=list(mesh.faces)[::3])
    mesh.to_mesh(obj.data)
    mesh.free()


def blanket(side: int = 40, frames: int = 36, levels: int = 0) -> tuple[Object, Object]:
    """It is 1 cm thick, and falls on a ball. levels: of subdivision, which rounds its rim."""
    (cloth,), (ball,) = drape(side, frames)
    apply_modifier(cloth, "SOLIDIFY", thickness=0.01)
    if levels:
        apply_modifier(cloth, "SUBSURF", levels=levels)
    return cloth, ball


def trimmed(side: int = 40, frames: int = 36) -> tuple[Object, Object]:
    """A sheet with a pocket and a row of buttons, one of them underneath."""
    (cloth,), (ball,) = drape(side, frames)
    places = np.linspace(0.0, 0.25, 9)
    join(cloth, wardrobe.sheet("Pocket", wardrobe.lattice(places + 0.15, -places - 0.15, 0.503)))
    centres = [*((x, 0.0, 0.504) for x in np.linspace(-0.6, 0.6, 7)), (0.0, -0.2, 0.496)]
    for centre in centres:
        bpy.ops.mesh.primitive_cylinder_add(vertices=12, radius=0.02, depth=0.006, location=centre)
        join(cloth, bpy.context.object)
    return cloth, ball
