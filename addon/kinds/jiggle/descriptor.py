"""The descriptor of jiggle bones, and their overlay."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from ....core.geometry.transforms import transform_vectors
from ....core.settings.declare import specs
from ....core.settings.jiggle import NOT_IN_PRESETS, BoneSettings
from ...blender import overlay_shapes
from ...blender.overlay_shapes import Mark
from ...blender.property_groups import (
    assignments,
    copy_group,
    declared,
    fit_to_size,
    new_group,
    pointer_to,
    property_of,
)
from ...blender.selection import selected_bones
from ...blender.types import Object, Struct
from ...descriptor import Descriptor, KindClasses, Trait
from ...read.chains import limbs_of
from . import bone_edits
from .chains import jiggle_bones


def _radii(rig: Object, graph: Struct) -> Iterator[Mark]:
    """The overlay: the collision capsule of each jiggle bone."""
    bones = rig.pose.bones
    if rows := [bones.find(bone.name) for bone in jiggle_bones(bones)]:
        poses = overlay_shapes.shown_poses(rig, graph)[rows]
        tails = poses[:, 3] + transform_vectors(poses, limbs_of(rig)[rows])
        radii = np.array([bones[row].physbake.jiggle.radius for row in rows])
        yield Mark(overlay_shapes.GUIDE, overlay_shapes.capsules(poses[:, 3], tails, radii), 1.0)


class JiggleKind(Descriptor):
    name, icon, presets = "JIGGLE", "BONE_DATA", ("Preset", "bone_preset")
    traits = Trait.BONE_SETTINGS | Trait.SECONDARY
    overlays = {"radii": _radii}
    bone_settings = BoneSettings

    def classes(self) -> KindClasses:
        from ...write.bones import BoneWriter
        from .reader import JiggleReader

        return KindClasses(JiggleReader, BoneWriter)

    def measured_meshes(self, obj: Object) -> list[Object]:
        from .own_body import body_meshes

        is_read = obj.physbake.jiggle.body_collision or any(
            bone.physbake.jiggle.linked for bone in jiggle_bones(obj.pose.bones if obj.pose else ())
        )
        return [
            mesh for scene in obj.users_scene[:1] for mesh in body_meshes(obj, scene) if is_read
        ]

    def bone_properties(self) -> dict[str, Any]:
        return declared(BoneSettings)

    def scene_properties(self) -> dict[str, Any]:
        """Proxy properties that edit all the selected bones. Only the falloff is stored."""
        view = {"falloff": property_of(bone_edits.FALLOFF)}
        for name, spec in specs(BoneSettings).items():
            view[name] = property_of(spec, options=set(), **bone_edits.accessors(name))
        return {"selected_bones": pointer_to(new_group("selected_bones", view))}

    def prepare(self, obj: Object) -> None:
        """Fit each bone's defaults to its length, and in Pose Mode enable the selected bones."""
        bpy.context.view_layer.update()  # A script may have scaled it without updating.
        lengths = np.linalg.norm(limbs_of(obj), axis=1) * np.abs(obj.matrix_world.to_scale()).mean()
        for bone, length in zip(obj.pose.bones, lengths, strict=True):
            fit_to_size(bone.physbake.jiggle, BoneSettings, length)
        if obj.mode == "POSE":
            bone_edits.set_with_falloff(selected_bones(obj), "enabled", True, 1.0)

    def copy_settings(self, source: Object, target: Object) -> None:
        """Bones are matched by name."""
        super().copy_settings(source, target)
        for bone in source.pose.bones:
            if twin := target.pose.bones.get(bone.name):
                copy_group(bone.physbake.jiggle, twin.physbake.jiggle, BoneSettings)

    def preset_lines(self, obj: Object) -> list[str]:
        view = bpy.context.scene.physbake.selected_bones
        lines = assignments(view, BoneSettings, NOT_IN_PRESETS)
        return ["settings = bpy.context.scene.physbake.selected_bones", *lines]
