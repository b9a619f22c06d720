"""Finding the cage in a modifier stack, and whether shape keys or a cache can show its bake.

The cage is the part of the stack whose result is simulated. The modifiers after it, such as a
Subdivision Surface, stay live and act on the bake. Blender applies shape keys before all modifiers,
so keys can show a bake only if the cage's modifiers keep the vertices.

A cloth or a soft body needs enough vertices to show its motion. If it is too coarse, or is no mesh,
its cage is remade (remade.py), and a copy of the object shows the bake.
"""

from ...core.errors import BakeError
from ..blender import tags
from ..blender.animation import animated_paths, is_ever_nonzero
from ..blender.settings import group_of
from ..blender.types import Object, Scene, Struct
from ..descriptor import Trait, descriptors_of
from .coarseness import fineness_of, steady_scale
from .dependence import leads_by_shape

MIN_FACES_ACROSS = 4  # A cloth or a soft body with fewer is refined.
_MIN_FACES_UNDER_DETAIL = 8  # With fewer, its cage takes in the modifiers that add detail.
_MAX_COARSE_FACES = 5000  # A mesh with more is not measured, since panels ask on every redraw.

# These modifiers keep the vertices, so an offset in a shape key reaches their output.
_KEEP_VERTICES = {
    *("ARMATURE", "CAST", "CORRECTIVE_SMOOTH", "CURVE", "DISPLACE", "HOOK", "LAPLACIANDEFORM"),
    *("LAPLACIANSMOOTH", "LATTICE", "MESH_CACHE", "MESH_DEFORM", "SHRINKWRAP", "SIMPLE_DEFORM"),
    *("SMOOTH", "SURFACE_DEFORM", "WARP", "WAVE", "DATA_TRANSFER", "NORMAL_EDIT", "UV_PROJECT"),
    *("UV_WARP", "VERTEX_WEIGHT_EDIT", "VERTEX_WEIGHT_MIX", "VERTEX_WEIGHT_PROXIMITY"),
    *("WEIGHTED_NORMAL", "COLLISION"),
}
# Those among them that change neither positions nor weights.
KEEP_SHAPE = {"NORMAL_EDIT", "UV_PROJECT", "UV_WARP", "WEIGHTED_NORMAL", "COLLISION"}
# These carry a character's animation, so the cage reaches at least to the last of them.
_ANIMATE = {
    *("ARMATURE", "CURVE", "HOOK", "LATTICE", "MESH_CACHE", "MESH_DEFORM"),
    *("MESH_SEQUENCE_CACHE", "SURFACE_DEFORM"),
}
_REFINE = {"SUBSURF", "MULTIRES"}  # These give much the same shape after an armature as before it.
# These give the same object with more faces, and so do node groups with one of the nodes below.
_ADD_DETAIL = {*_REFINE, "BEVEL", "REMESH", "TRIANGULATE"}
_DIVIDING_NODES = {"GeometryNodeSubdivideMesh", "GeometryNodeSubdivisionSurface"}
_REMADE = "the mesh that is simulated is not its own"
# The properties that set a modifier's resolution in the viewport and in the render.
_LEVEL_PROPERTIES = {
    "SUBSURF": ("levels", "render_levels"),
    "MULTIRES": ("levels", "render_levels"),
    "SCREW": ("steps", "render_steps"),
}


def cage_length(obj: Object) -> int:
    """The number of modifiers that belong to the cage.

    The cage takes all up to the last that animates the mesh or that the kind needs. It then goes on
    until one changes the topology, or acts only in the render and so has to come after the bake. A
    coarse one also takes those that add detail, up to the first that subdivides it. The artist can
    choose another length, but not one that leaves out the animation.
    """
    if (chosen := chosen_length(obj)) is not None:
        return max(chosen, _length_through(obj, _ANIMATE))
    stack = list(obj.modifiers)
    needed = _ANIMATE.union(*(each.cage_modifiers for each in descriptors_of(obj)))
    length = _length_through(obj, needed)
    for index, modifier in enumerate(stack[length:], start=length):
        if acts_only_in_render(modifier):
            return index
        if _changes_topology(modifier) and not (
            adds_detail(modifier)
            and not _is_switched(modifier)
            and not any(map(_subdivides, stack[:index]))
            and _is_coarse(obj, _MIN_FACES_UNDER_DETAIL)
        ):
            return index
    return len(stack)


def cage_settings(obj: Object) -> Struct | None:
    """The group with the settings of core/settings/cage.py, if one of the object's kinds has it."""
    kinds = descriptors_of(obj, Trait.DEFORMABLE_MESH)
    return group_of(obj, kinds[0].name) if kinds else None


def chosen_length(obj: Object) -> int | None:
    """The number of modifiers that the artist has put before the simulation, if any number."""
    if (settings := cage_settings(obj)) is None:
        return None
    after = obj.modifiers.find(settings.last_modifier) + 1 or None
    return {"FIRST": 0, "AFTER": after, "LAST": len(obj.modifiers)}.get(settings.stack_place)


def is_remade(obj: Object) -> bool:
    """Whether the cage is made from a curve, is finer than the object's mesh, or is split."""
    if (settings := cage_settings(obj)) is None:
        return False
    if can_tear(obj):
        return True
    if obj.type != "MESH" or settings.refine == "ALWAYS" or _is_coarse(obj, MIN_FACES_ACROSS):
        return True
    later = obj.modifiers[_length_through(obj, _ANIMATE) : cage_length(obj)]
    return any(adds_detail(each) or has_artists_nodes(each) for each in later)


def can_tear(obj: Object) -> bool:
    """If so, its cage is split into separate faces wherever it can tear."""
    settings = cage_settings(obj)
    return hasattr(settings, "tear_stretch") and is_ever_nonzero(settings, "tear_stretch")


def rests_as_remade(obj: Object) -> bool:
    """Whether the cage is remade and has no pose, so that its positions are its rest positions."""
    return is_remade(obj) and not posing_modifiers(obj)


def adopted_subdivision(obj: Object) -> Struct | None:
    """The Subdivision Surface that the cage takes only because it is coarse, if there is one."""
    later = obj.modifiers[_length_through(obj, _ANIMATE) : cage_length(obj)]
    found = next((each for each in later if _is_on(each) and each.type == "SUBSURF"), None)
    is_adopted = found and chosen_length(obj) is None and obj.type == "MESH"
    return found if is_adopted and _is_coarse(obj, _MIN_FACES_UNDER_DETAIL) else None


def has_artists_nodes(modifier: Struct) -> bool:
    """Whether it has nodes of the artist's, whose instances a cage must turn into faces."""
    tree = modifier.node_group if modifier.type == "NODES" and _is_on(modifier) else None
    return bool(tree and not (tags.is_ours(tree) or tags.is_tagged(tree)))


def adds_detail(modifier: Struct) -> bool:
    return _subdivides(modifier) or (_is_on(modifier) and modifier.type in _ADD_DETAIL)


def shaping_modifiers(obj: Object) -> list[Struct]:
    """The cage's enabled modifiers that can change its shape."""
    cage = obj.modifiers[: cage_length(obj)]
    return [modifier for modifier in cage if _is_on(modifier) and modifier.type not in KEEP_SHAPE]


def posing_modifiers(obj: Object) -> list[Struct]:
    """The cage's Armature modifiers, or if it has none, its other modifiers that animate it."""
    cage = obj.modifiers[: cage_length(obj)]
    armatures = [modifier for modifier in cage if modifier.type == "ARMATURE"]
    return armatures or [modifier for modifier in cage if modifier.type in _ANIMATE]


def deforming_rig(obj: Object) -> Object | None:
    """The armature that deforms the object, through a modifier or as its parent."""
    rigs = (m.object for m in obj.modifiers if m.type == "ARMATURE" and _is_on(m) and m.object)
    return next(rigs, obj.parent if obj.parent_type == "ARMATURE" else None)


def rig_of(obj: Object) -> Object | None:
    """The armature that deforms the object, or else that is its parent."""
    rig = deforming_rig(obj) or obj.parent
    return rig if rig and rig.type == "ARMATURE" else None


def meshes_on(rig: Object, scene: Scene) -> list[Object]:
    """The meshes that an armature deforms or carries, by name, without game colliders."""
    meshes = [obj for obj in scene.objects if obj.type == "MESH" and rig_of(obj) == rig]
    meshes = [obj for obj in meshes if not tags.has_role(obj, tags.PIECE)]
    return sorted(meshes, key=lambda obj: obj.name_full)


def is_plain(obj: Object) -> bool:
    """Whether the cage is at most linear blend skinning by one armature, which the core can do."""
    modifiers = shaping_modifiers(obj)
    if is_remade(obj) or (obj.parent and obj.parent_type in {"ARMATURE", "LATTICE"}):
        return False
    if len(modifiers) != 1 or modifiers[0].type != "ARMATURE":
        return not modifiers
    (modifier,) = modifiers
    if modifier.object is None or not modifier.use_vertex_groups or modifier.vertex_group:
        return False
    if modifier.use_deform_preserve_volume or modifier.use_bone_envelopes or is_animated(modifier):
        return False
    deforming = [bone for bone in modifier.object.data.bones if bone.use_deform]
    return not any(bone.bbone_segments > 1 or bone.use_envelope_multiply for bone in deforming)


def why_keys_cannot_show(obj: Object) -> str | None:
    """The reason why shape keys on this object could not show a bake, or None."""
    if is_remade(obj):
        return _REMADE
    mesh = obj.data
    if mesh.library or mesh.override_library:
        return "its mesh is linked from another file"
    if mesh.users - mesh.use_fake_user > 1:
        return "its mesh is shared with another object"
    if mesh.shape_keys and not mesh.shape_keys.use_relative:
        return "its shape keys are absolute"
    if obj.show_only_shape_key:
        return "one of its shape keys is pinned"
    for modifier in shaping_modifiers(obj):
        if _changes_topology(modifier):
            return f'its modifier "{modifier.name}" makes vertices before they are animated'
    return None


def why_cache_cannot_show(obj: Object) -> str | None:
    """The reason why a Mesh Cache modifier on this object could not show a bake, or None.

    A cache plays only on the vertices that it was made for, so the render must have the same ones
    as the viewport. Raises a BakeError if a copy of the object could not show the bake either.
    """
    for each in obj.modifiers[: cage_length(obj)]:
        levels = {getattr(each, name, 0) for name in _LEVEL_PROPERTIES.get(each.type, ())}
        differs = each.show_viewport != each.show_render or (each.show_render and len(levels) > 1)
        if acts_only_in_render(each) and not (keeps_vertices(each) or each.type in _REFINE):
            cause = f'its modifier "{each.name}" makes vertices that only the render has'
            remedy = "Show it in the viewport too, or choose another Output"
            raise BakeError(obj.name, cause, remedy)
        if differs and not keeps_vertices(each):
            return f'its modifier "{each.name}" makes other vertices in the render'
    return _REMADE if is_remade(obj) else None


def is_animated(modifier: Struct) -> bool:
    """Whether any of its properties has keys or a driver."""
    own = modifier.path_from_id()
    return any(path.startswith(own) for path in animated_paths(modifier.id_data))


def acts_only_in_render(modifier: Struct) -> bool:
    is_hidden = not (modifier.show_viewport or _is_switched(modifier))
    return modifier.show_render and is_hidden and modifier.type not in KEEP_SHAPE


def refines_only_in_render(modifier: Struct) -> bool:
    return modifier.type in _REFINE and acts_only_in_render(modifier)


def is_finer_in_render(modifier: Struct) -> bool:
    levels = [getattr(modifier, name) for name in _LEVEL_PROPERTIES.get(modifier.type, ())]
    is_raised = bool(levels) and modifier.show_render and levels[1] > levels[0]
    return is_raised or refines_only_in_render(modifier)


def keeps_vertices(modifier: Struct) -> bool:
    return modifier.type in _KEEP_VERTICES


def _length_through(obj: Object, types: set[str]) -> int:
    """The number of modifiers up to the last enabled one of some types."""
    places = (i + 1 for i, each in enumerate(obj.modifiers) if _is_on(each) and each.type in types)
    return max(places, default=0)


def _is_coarse(obj: Object, faces_across: int) -> bool:
    """Whether the object has too few faces across, and may get more.

    A mesh that others are bound to is a proxy. It is coarse on purpose, and must keep its vertices.
    """
    settings = cage_settings(obj)
    if settings is None or settings.refine == "NEVER":
        return False
    if obj.type != "MESH":
        return True
    return (
        len(obj.data.polygons) <= _MAX_COARSE_FACES
        and fineness_of(obj.data, steady_scale(obj)).is_under(faces_across)
        and not any(_is_proxy(obj, scene) for scene in obj.users_scene)
    )


def _is_proxy(obj: Object, scene: Scene) -> bool:
    scalps = (each.data.surface for each in scene.objects if each.type == "CURVES")
    return obj in scalps or leads_by_shape(obj, scene)


def _subdivides(modifier: Struct) -> bool:
    """A node group that ignores its input counts too, since it makes the whole mesh."""
    if not _is_on(modifier):
        return False
    if modifier.type != "NODES" or not (tree := modifier.node_group):
        return modifier.type in _REFINE
    inputs = (node for node in tree.nodes if node.type == "GROUP_INPUT")
    reads_mesh = any(
        each.type == "GEOMETRY" and each.is_linked for n in inputs for each in n.outputs
    )
    return not reads_mesh or any(node.bl_idname in _DIVIDING_NODES for node in tree.nodes)


def _is_on(modifier: Struct) -> bool:
    """A modifier whose switch is animated counts as on, so that no cage depends on the frame."""
    return (modifier.show_viewport or _is_switched(modifier)) and not tags.is_cache(modifier)


def _is_switched(modifier: Struct) -> bool:
    return modifier.path_from_id("show_viewport") in animated_paths(modifier.id_data)


def _changes_topology(modifier: Struct) -> bool:
    return _is_on(modifier) and not keeps_vertices(modifier)
