"""Blender's Cloth, tuned until it drapes without crossing itself, as the peer of ours."""

from collections.abc import Iterable

import bpy

from ..addon.blender.types import Object
from .measure import seconds

_TUNED = {
    **dict.fromkeys(("tension_stiffness", "compression_stiffness", "shear_stiffness"), 40.0),
    "quality": 15,
    "mass": 0.03,
    "bending_stiffness": 0.05,
    "air_damping": 0.1,
}


def bake_tuned(cloths: Iterable[Object], collider: Object, is_worn: bool = False) -> float:
    """Returns the seconds that the scene's frames take. Garments keep shorter distances."""
    collider.modifiers.new("Collision", "COLLISION")
    collider.collision.thickness_outer = 0.002 if is_worn else 0.005
    if is_worn:
        collider.collision.cloth_friction = 15.0
    for cloth in cloths:
        modifier = cloth.modifiers.new("Cloth", "CLOTH")
        for name, value in _TUNED.items():
            setattr(modifier.settings, name, value)
        modifier.settings.use_sewing_springs = any(edge.is_loose for edge in cloth.data.edges)
        modifier.point_cache.frame_end = bpy.context.scene.frame_end
        contact = modifier.collision_settings
        contact.collision_quality, contact.use_self_collision = 4, True
        contact.distance_min, contact.self_distance_min = (
            (0.003, 0.002) if is_worn else (0.005, 0.005)
        )
    return seconds(lambda: bpy.ops.ptcache.bake_all(bake=True))
