"""Finding the cage in a modifier stack, and whether shape keys can move it."""

from ...core.errors import BakeError
from ..blender import tags
from ..blender.types import Object, Scene, Struct
from ..descriptor import descriptors_of

# These keep the vertices, so an offset in a shape key reaches their output.
_KEEP_VERTICES = {
    *("ARMATURE", "CAST", "CORRECTIVE_SMOOTH", "CURVE", "DISPLACE", "HOOK", "LAPLACIANDEFORM"),
    *("LAPLACIANSMOOTH", "LATTICE", "MESH_CACHE", "MESH_DEFORM", "SHRINKWRAP", "SIMPLE_DEFORM"),
    *("SMOOTH", "SURFACE_DEFORM", "WARP", "WAVE", "DATA_TRANSFER", "NORMAL_EDIT", "UV_PROJECT"),
    *("UV_WARP", "VERTEX_WEIGHT_EDIT", "VERTEX_WEIGHT_MIX", "VERTEX_WEIGHT_PROXIMITY"),
    *("WEIGHTED_NORMAL", "COLLISION"),
}
# Of those, the ones that leave positions and weights alone too.
KEEP_SHAPE = {"NORMAL_EDIT", "UV_PROJECT", "UV_WARP", "WEIGHTED_NORMAL", "COLLISION"}
# These carry a character's animation, so the cage reaches at least to the last of them.
_ANIMATE = {
    *("ARMATURE", "CURVE", "HOOK", "LATTICE", "MESH_CACHE", "MESH_DEFORM"),
    *("MESH_SEQUENCE_CACHE", "SURFACE_DEFORM"),
}
_REFINE = {"SUBSURF", "MULTIRES"}  # These give much the same shape after an armature as before it.
_LEVEL_PROPERTIES = {
    "SUBSURF": ("levels", "render_levels"),
    "MULTIRES": ("levels", "render_levels"),
    "SCREW": ("steps", "render_steps"),
}


def cage_length(obj: Object) -> int:
    """How many modifiers belong to the cage: all up to the first that changes topology, or that
    acts only in the render, where it has to come after the bake."""
    stack = list(obj.modifiers)
    needed = _ANIMATE.union(*(each.cage_modifiers for each in descriptors_of(obj)))
    length = max((i + 1 for i, m in enumerate(stack) if _is_on(m) and m.type in needed), default=0)
    while length < len(stack) and not (
        _changes_topology(stack[length]) or acts_only_in_render(stack[length])
    ):
        length += 1
    return length


def shaping_modifiers(obj: Object) -> list[Struct]:
    cage = obj.modifiers[: cage_length(obj)]
    return [modifier for modifier in cage if _is_on(modifier) and modifier.type not in KEEP_SHAPE]


def posing_modifiers(obj: Object) -> list[Struct]:
    """Its armatures, or without any, whatever else can animate it."""
    cage = obj.modifiers[: cage_length(obj)]
    armatures = [modifier for modifier in cage if modifier.type == "ARMATURE"]
    return armatures or [modifier for modifier in cage if modifier.type in _ANIMATE]


def deforming_rig(obj: Object) -> Object | None:
    rigs = (m.object for m in obj.modifiers if m.type == "ARMATURE" and _is_on(m) and m.object)
    return next(rigs, obj.parent if obj.parent_type == "ARMATURE" else None)


def rig_of(obj: Object) -> Object | None:
    """The armature that deforms or carries it."""
    rig = deforming_rig(obj) or obj.parent
    return rig if rig and rig.type == "ARMATURE" else None


def meshes_on(rig: Object, scene: Scene) -> list[Object]:
    meshes = [obj for obj in scene.objects if obj.type == "MESH" and rig_of(obj) == rig]
    meshes = [obj for obj in meshes if not tags.has_role(obj, tags.PIECE)]
    return sorted(meshes, key=lambda obj: obj.name_full)


def is_plain(obj: Object) -> bool:
    """Whether the cage is at most one armature that skins linearly, which the core can do."""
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
    """A cache plays only on the vertices that it was made for."""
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
