"""Add Muscle and Propose Muscles.

A muscle is a spindle that a Stretch To constraint holds between two bones.
"""

import bmesh
import bpy
import numpy as np
from mathutils import Matrix, Vector

from ....core.anatomy.tissues import muscles_of
from ....core.arrays import Array
from ....core.errors import BakeError
from ....core.geometry.limbs import fractions_along
from ...blender import arrays
from ...blender.settings import has_kind
from ...blender.types import Mesh, Object, PoseBone, Scene, Struct
from ...read.context import BakeContext
from ...read.flesh import skinned_rig_of
from ...write.generated import collection_beside
from .layers import add_layer, hide_from_renders
from .rest_mesh import RestMesh, rest_meshes_on

# Where the muscle attaches, as fractions along its two bones. Like a biceps, it starts high on the
# first and ends just past the joint.
_ORIGIN, _INSERTION = 0.1, 0.2
_FILL = 0.9  # The fraction of the clearance under the skin that the muscle fills.
_MIN_RADIUS = 0.02  # As a fraction of the muscle's length.
_PROPOSED = "physbake muscle"  # A custom property, which says which proposed muscle an object is.
_RINGS = 20  # The number of bands of faces along the spindle.
_RING_FRACTIONS = np.linspace(0.0, 1.0, _RINGS + 1)
# The radius of each ring, relative to the largest.
_PROFILE = np.sin(np.pi * _RING_FRACTIONS).clip(min=0.0) ** 0.75
_BARE_RADIUS = 0.15  # The radius on a rig without a mesh, as a fraction of the muscle's length.
_MAX_LIFT = 2.0  # In muscle radii: how far the muscle may have to lift the skin of a bent joint.


def add_muscle(rig: Object, bones: tuple[PoseBone, PoseBone], scene: Scene) -> tuple[Object, bool]:
    """Fit a muscle in the rest pose, and add it to the skin's Collide or Flesh layers.

    Returns the muscle, and False if there was so little space that it came out very thin.
    """
    upper, lower = sorted((bone.bone for bone in bones), key=lambda b: len(b.parent_recursive))
    meshes = rest_meshes_on(rig, scene)
    start, end = _place_on(rig, upper, _ORIGIN, meshes), _place_on(rig, lower, _INSERTION, meshes)
    length = (end - start).length
    if length <= 1e-4 * upper.length * max(rig.matrix_world.to_scale()):
        cause = f'"{upper.name}" and "{lower.name}" are in the same place'
        raise BakeError(rig.name, cause, "Select two bones that have a joint between them")
    over = [each for each in meshes if each.limb(upper.name) or each.limb(lower.name)]
    ring_radii = _BARE_RADIUS * length * _PROFILE
    if over:
        ring_radii = _radii_under(over, np.array(start), np.array(end), length)
    radius = float(ring_radii.max())
    layers = _muscle_layers([each.obj for each in over], "COLLIDE", "FLESH")
    for layer in layers:
        if layer.type == "COLLIDE" and not (layer.muscles and layer.muscles.all_objects):
            layer.max_distance = max(layer.max_distance, _MAX_LIFT * radius)
    collections = _muscle_collections(layers, rig, scene)
    muscle = _new_muscle(
        f"Muscle {upper.name}", rig, (upper, lower), (start, end), ring_radii, collections
    )
    return muscle, radius > 2.0 * _MIN_RADIUS * length


def propose_muscles(rig: Object, scene: Scene) -> list[Object]:
    """Make the muscles of each limb that it lacks yet, and add them to the skin's Flesh layers."""
    context = BakeContext(scene, [])
    planned = muscles_of(skinned_rig_of(rig, context, scene.frame_current))
    if not planned:
        remedy = "Skin a body with arms or legs to it, or select two bones and press Add Muscle"
        raise BakeError(rig.name, "no limb with flesh was found on it", remedy)
    meshes, made = rest_meshes_on(rig, scene), []
    for each in planned:
        upper, lower = (rig.pose.bones[row].bone for row in each.bones)
        key = f"{each.name} {upper.name}"
        over = [mesh.obj for mesh in meshes if mesh.weight_on(upper.name)]
        collections = _muscle_collections(_muscle_layers(over, "FLESH"), rig, scene)
        if muscle := next((e for e in rig.children if e.get(_PROPOSED) == key), None):
            for collection in collections.difference(muscle.users_collection):
                collection.objects.link(muscle)
        else:
            start, end = (Vector(point / context.metres) for point in each.ends)
            ring_radii = each.radius / context.metres * _PROFILE
            made.append(
                _new_muscle(key, rig, (upper, lower), (start, end), ring_radii, collections)
            )
            made[-1][_PROPOSED] = key
    return made


def _new_muscle(
    name: str,
    rig: Object,
    bones: tuple[Struct, Struct],
    ends: tuple[Vector, Vector],
    ring_radii: Array,
    collections: set[Struct],
) -> Object:
    (start, end), length = ends, (ends[1] - ends[0]).length
    muscle = bpy.data.objects.new(name, _spindle(name, length, ring_radii))
    insertion = bpy.data.objects.new(f"{muscle.name} insertion", None)
    _attach(muscle, rig, bones[0], start, (end - start).to_track_quat("Y", "Z").to_matrix())
    _attach(insertion, rig, bones[1], end, Matrix.Identity(3))
    insertion.empty_display_size = 0.5 * ring_radii.max()
    muscle.display_type, muscle.show_in_front, muscle.hide_render = "WIRE", True, True
    stretch = muscle.constraints.new("STRETCH_TO")
    stretch.target, stretch.rest_length = insertion, length
    for collection in collections:
        collection.objects.link(muscle)
        collection.objects.link(insertion)
    return muscle


def _place_on(rig: Object, bone: Struct, fraction: float, meshes: list[RestMesh]) -> Vector:
    """The world position at a fraction along a bone's limb, in the mesh that it moves most."""
    limbs = [(mesh.weight_on(bone.name), mesh.limb(bone.name)) for mesh in meshes]
    _, limb = max(limbs, key=lambda pair: pair[0], default=(0.0, None))
    head, end = limb or (rig.matrix_world @ bone.head_local, rig.matrix_world @ bone.tail_local)
    return Vector(head).lerp(Vector(end), fraction)


def _radii_under(meshes: list[RestMesh], start: Array, end: Array, length: float) -> Array:
    """The radius of each ring of a spindle that stays inside the skin.

    It narrows to a tendon where faces are in its way, as between the shells of a puppet. Points on
    the faces are tested too, since they lie further in than the vertices.
    """
    offsets = np.concatenate([each.surface_points(length / _RINGS) for each in meshes]) - start
    fractions = fractions_along(offsets, end - start)
    gaps = np.linalg.norm(offsets - fractions[:, None] * (end - start), axis=1)
    bands = np.full(_RINGS, np.inf)  # The clearance between each ring and the next.
    np.minimum.at(bands, np.searchsorted(_RING_FRACTIONS[1:-1], fractions), gaps)
    clearance = _FILL * np.minimum(np.append(bands, np.inf), np.append(np.inf, bands))
    typical = np.median(clearance[_RINGS // 4 : -(_RINGS // 4)])
    return np.minimum(np.clip(typical, _MIN_RADIUS * length, 0.5 * length) * _PROFILE, clearance)


def _spindle(name: str, length: float, ring_radii: Array) -> Mesh:
    """Make the mesh, which runs from the origin along y."""
    mesh, ball = bpy.data.meshes.new(name), bmesh.new()
    bmesh.ops.create_uvsphere(ball, u_segments=24, v_segments=_RINGS, radius=1.0)
    ball.to_mesh(mesh)
    ball.free()
    x, y, z = arrays.positions_of(mesh).T
    rings = np.round(np.arccos(-z.clip(-1.0, 1.0)) * _RINGS / np.pi).astype(int)
    radii, around = ring_radii[rings], np.arctan2(y, x)
    along = length * _RING_FRACTIONS[rings]
    points = np.column_stack([radii * np.sin(around), along, radii * np.cos(around)])
    mesh.vertices.foreach_set("co", points.ravel())
    mesh.shade_smooth()
    return mesh


def _attach(obj: Object, rig: Object, bone: Struct, place: Vector, rotation: Matrix) -> None:
    """Parent an object to a bone, with this world position and rotation in the rest pose."""
    obj.parent, obj.parent_type, obj.parent_bone = rig, "BONE", bone.name
    # A bone's child is relative to its tail, unless the bone has Relative Parenting.
    tail = bone.matrix_local @ Matrix.Translation((0.0, bone.length, 0.0))
    rest = rig.matrix_world if bone.use_relative_parent else rig.matrix_world @ tail
    obj.matrix_parent_inverse = rest.inverted_safe()
    obj.matrix_basis = Matrix.LocRotScale(place, rotation, None)


def _muscle_layers(meshes: list[Object], *types: str) -> list[Struct]:
    """On each mesh that has Skin, or on all of them if none has, a layer of one of these types.

    Where there is none, one of the first type is added.
    """
    found, meshes = [], [obj for obj in meshes if not obj.library]
    for obj in [obj for obj in meshes if has_kind(obj, "SKIN")] or meshes:
        if has_kind(obj, "SKIN") and not obj.physbake.skin.layers:
            add_layer(obj, "JIGGLE")  # An empty stack jiggles, so keep that behaviour.
        layers = (
            e for name in types for e in obj.physbake.skin.layers if e.type == name and e.enabled
        )
        found.append(next(layers, None) or add_layer(obj, types[0]))
    return found


def _muscle_collections(layers: list[Struct], rig: Object, scene: Scene) -> set[Struct]:
    """Give each layer an editable Muscles collection, and return those collections."""

    def is_usable(collection: Struct) -> bool:
        return bool(collection) and not (collection.library or collection.override_library)

    usable = [layer.muscles for layer in layers if is_usable(layer.muscles)]
    if not usable:
        usable = [bpy.data.collections.new(f"{rig.name} muscles")]
        collection_beside(rig, scene).children.link(usable[0])
        hide_from_renders(usable[0], rig)
    for layer in layers:
        if not is_usable(layer.muscles):
            # A linked collection cannot take the muscle, so nest it in one that can.
            if layer.muscles:
                usable[0].children.link(layer.muscles)
            layer.muscles = usable[0]
    return set(usable)
