"""A simple muscle: a spindle that a Stretch To constraint strings between two bones."""

import bmesh
import bpy
import numpy as np
from mathutils import Matrix, Vector

from ....core.arrays import Array
from ....core.errors import BakeError
from ....core.geometry.limbs import fractions_along
from ...blender import arrays
from ...blender.settings import has_kind
from ...blender.types import Mesh, Object, PoseBone, Scene, Struct
from ...write.generated import collection_beside
from .flesh import Flesh, flesh_on
from .layers import add_layer, hide_from_renders

# As on a biceps: it starts high on the first bone, and pulls just past the joint.
_ORIGIN, _INSERTION = 0.1, 0.2
_FILL = 0.9  # Of the room under the skin.
_THINNEST = 0.02  # Of its length.
_RINGS = 20
_SHARES = np.linspace(0.0, 1.0, _RINGS + 1)
_PROFILE = np.sin(np.pi * _SHARES).clip(min=0.0) ** 0.75
_BARE_RADIUS = 0.15  # Of its length, on a rig without a mesh.
_TRAVEL = 2.0  # Times its radius: how far it may have to lift the skin of a bent joint.


def add_muscle(rig: Object, bones: tuple[PoseBone, PoseBone], scene: Scene) -> tuple[Object, bool]:
    """It is fitted in the rest pose, whatever the pose on show. Also says whether it had room."""
    upper, lower = sorted((bone.bone for bone in bones), key=lambda b: len(b.parent_recursive))
    fleshes = flesh_on(rig, scene)
    start, end = _place_on(rig, upper, _ORIGIN, fleshes), _place_on(rig, lower, _INSERTION, fleshes)
    length = (end - start).length
    if length <= 1e-4 * upper.length * max(rig.matrix_world.to_scale()):
        cause = f'"{upper.name}" and "{lower.name}" are in the same place'
        raise BakeError(rig.name, cause, "Select two bones that have a joint between them")
    over = [each for each in fleshes if each.limb(upper.name) or each.limb(lower.name)]
    girths = _BARE_RADIUS * length * _PROFILE
    if over:
        girths = _girths_under(over, np.array(start), np.array(end), length)
    radius = float(girths.max())
    layers = _collide_layers([each.obj for each in over if not each.obj.library])

    name = f"Muscle {upper.name}"
    muscle = bpy.data.objects.new(name, _spindle(name, length, girths))
    insertion = bpy.data.objects.new(f"{muscle.name} insertion", None)
    _attach(muscle, rig, upper, start, (end - start).to_track_quat("Y", "Z").to_matrix())
    _attach(insertion, rig, lower, end, Matrix.Identity(3))
    insertion.empty_display_size = 0.5 * radius
    muscle.display_type, muscle.show_in_front, muscle.hide_render = "WIRE", True, True
    stretch = muscle.constraints.new("STRETCH_TO")
    stretch.target, stretch.rest_length = insertion, length

    for layer in layers:
        if not (layer.muscles and layer.muscles.all_objects):
            layer.max_distance = max(layer.max_distance, _TRAVEL * radius)
    for collection in _muscle_collections(layers, rig, scene):
        collection.objects.link(muscle)
        collection.objects.link(insertion)
    return muscle, radius > 2.0 * _THINNEST * length


def _place_on(rig: Object, bone: Struct, share: float, fleshes: list[Flesh]) -> Vector:
    """In the world. The mesh that the bone carries most of knows best where it runs."""
    limbs = [(flesh.weight_on(bone.name), flesh.limb(bone.name)) for flesh in fleshes]
    _, limb = max(limbs, key=lambda pair: pair[0], default=(0.0, None))
    head, end = limb or (rig.matrix_world @ bone.head_local, rig.matrix_world @ bone.tail_local)
    return Vector(head).lerp(Vector(end), share)


def _girths_under(fleshes: list[Flesh], start: Array, end: Array, length: float) -> Array:
    """Of a spindle that touches no skin. It narrows to a tendon where faces are in its way, as
    between the shells of a puppet. Faces count, since they lie further in than their corners."""
    arms = np.concatenate([each.surface_points(length / _RINGS) for each in fleshes]) - start
    shares = fractions_along(arms, end - start)
    gaps = np.linalg.norm(arms - shares[:, None] * (end - start), axis=1)
    bands = np.full(_RINGS, np.inf)  # The room between each ring and the next.
    np.minimum.at(bands, np.searchsorted(_SHARES[1:-1], shares), gaps)
    room = _FILL * np.minimum(np.append(bands, np.inf), np.append(np.inf, bands))
    stoutness = np.median(room[_RINGS // 4 : -(_RINGS // 4)])
    return np.minimum(np.clip(stoutness, _THINNEST * length, 0.5 * length) * _PROFILE, room)


def _spindle(name: str, length: float, girths: Array) -> Mesh:
    """From the origin along y."""
    mesh, ball = bpy.data.meshes.new(name), bmesh.new()
    bmesh.ops.create_uvsphere(ball, u_segments=24, v_segments=_RINGS, radius=1.0)
    ball.to_mesh(mesh)
    ball.free()
    x, y, z = arrays.positions_of(mesh).T
    rings = np.round(np.arccos(-z.clip(-1.0, 1.0)) * _RINGS / np.pi).astype(int)
    radii, around = girths[rings], np.arctan2(y, x)
    along = length * _SHARES[rings]
    points = np.column_stack([radii * np.sin(around), along, radii * np.cos(around)])
    mesh.vertices.foreach_set("co", points.ravel())
    mesh.shade_smooth()
    return mesh


def _attach(obj: Object, rig: Object, bone: Struct, place: Vector, turn: Matrix) -> None:
    obj.parent, obj.parent_type, obj.parent_bone = rig, "BONE", bone.name
    # A child hangs from a bone's tail, unless the bone passes on only its change of pose.
    tail = bone.matrix_local @ Matrix.Translation((0.0, bone.length, 0.0))
    rest = rig.matrix_world if bone.use_relative_parent else rig.matrix_world @ tail
    obj.matrix_parent_inverse = rest.inverted_safe()
    obj.matrix_basis = Matrix.LocRotScale(place, turn, None)


def _collide_layers(meshes: list[Object]) -> list[Struct]:
    """One on each of the meshes that has Skin, or on them all if none has."""
    found = []
    for obj in [obj for obj in meshes if has_kind(obj, "SKIN")] or meshes:
        if has_kind(obj, "SKIN") and not obj.physbake.skin.layers:
            add_layer(obj, "JIGGLE")  # That is what the empty stack did.
        layers = (
            each for each in obj.physbake.skin.layers if each.type == "COLLIDE" and each.enabled
        )
        found.append(next(layers, None) or add_layer(obj, "COLLIDE"))
    return found


def _muscle_collections(layers: list[Struct], rig: Object, scene: Scene) -> set[Struct]:
    def is_usable(collection: Struct) -> bool:
        return bool(collection) and not (collection.library or collection.override_library)

    usable = [layer.muscles for layer in layers if is_usable(layer.muscles)]
    if not usable:
        usable = [bpy.data.collections.new(f"{rig.name} muscles")]
        collection_beside(rig, scene).children.link(usable[0])
        hide_from_renders(usable[0], rig)
    for layer in layers:
        if not is_usable(layer.muscles):
            if layer.muscles:  # A linked one cannot take the muscle, but can go into one that does.
                usable[0].children.link(layer.muscles)
            layer.muscles = usable[0]
    return set(usable)
