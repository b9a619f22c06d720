"""Finding the cage in a modifier stack, and whether shape keys or a cache can show its bake.

The cage is the part of the stack whose result is simulated. The modifiers after it, such as a
Subdivision Surface, stay live and act on the bake. Blender applies shape keys before all modifiers,
so keys can show a bake only if the cage's modifiers keep the vertices.
"""

from ...core.errors import BakeError
from ..blender import tags
from ..blender.types import Object, Scene, Struct
from ..descriptor import descriptors_of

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
# The properties that set a modifier's resolution in the viewport and in the render.
_LEVEL_PROPERTIES = {
    "SUBSURF": ("levels", "render_levels"),
    "MULTIRES": ("levels", "render_levels"),
    "SCREW": ("steps", "render_steps"),
}


def cage_length(obj: Object) -> int:
    """The number of modifiers that belong to the cage.

    The cage takes all up to the last that animates the mesh or that the kind needs. It then goes on
    until one changes the topology, or acts only in the render and so has to come after the bake.
    """
    stack = list(obj.modifiers)
    needed = _ANIMATE.union(*(each.cage_modifiers for each in descriptors_of(obj)))
    length = max((i + 1 for i, m in enumerate(stack) if _is_on(m) and m.type in needed), default=0)
    while length < len(stack) and not (
        _changes_topology(stack[length]) or acts_only_in_render(stack[length])
    ):
        length += 1
    return length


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
    if obj.parent and obj.parent_type in {"ARMATURE", "LATTICE"}:
        return False
    if len(modifiers) != 1 or modifiers[0].type != "ARMATURE":
        return not modifiers
    (modifier,) = modifiers
    if modifier.object is None or not modifier.use_vertex_groups or modifier.vertex_group:
        return False
    if modifier.use_deform_preserve_volume or modifier.use_bone_envelopes:
        return False
    deforming = [bone for bone in modifier.object.data.bones if bone.use_deform]
    return not any(bone.bbone_segments > 1 or bone.use_envelope_multiply for bone in deforming)


def why_keys_cannot_show(obj: Object) -> str | None:
    """The reason why shape keys on this object could not show a bake, or None."""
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
    return None


def acts_only_in_render(modifier: Struct) -> bool:
    return modifier.show_render and not modifier.show_viewport and modifier.type not in KEEP_SHAPE


def refines_only_in_render(modifier: Struct) -> bool:
    return modifier.type in _REFINE and acts_only_in_render(modifier)


def keeps_vertices(modifier: Struct) -> bool:
    return modifier.type in _KEEP_VERTICES


def _is_on(modifier: Struct) -> bool:
    return modifier.show_viewport and not tags.is_cache(modifier)


def _changes_topology(modifier: Struct) -> bool:
    return _is_on(modifier) and not keeps_vertices(modifier)
