"""The mannequin in garments of bones, and how well they stay off it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from ...addon.blender.types import Object
from ...addon.demo import props, wardrobe
from ...core.arrays import Array
from ..crossings import surface_of
from .characters import MANNEQUINY, character, scene_frames

_LEGS = ("thigh", "calf", "foot", "ball")


@dataclass(frozen=True)
class Cut:
    """A cone round the z axis, or the part of it behind the body. The mannequin faces -y."""

    preset: str = "SKIRT"
    parent: str = "pelvis"
    chains: int = 12
    bones: int = 4  # In each chain.
    top: float = 1.02
    length: float = 0.47
    radii: tuple[float, float] = (0.17, 0.32)  # At the top and at the hem.
    arc: float = math.tau
    is_sideways: bool = False  # Its bones point up, as if they had come through glTF.
    fineness: int = 3  # Faces for each bone, and between two chains.

    @property
    def is_ring(self) -> bool:
        return self.arc == math.tau

    def points(self, fineness: int) -> Array:
        """(rows, columns, 3). At a fineness of 1 they are the joints."""
        count = self.chains * fineness if self.is_ring else (self.chains - 1) * fineness + 1
        angles = self.arc * np.linspace(-0.5, 0.5, count, endpoint=not self.is_ring)
        down = np.linspace(0.0, 1.0, self.bones * fineness + 1)[:, None]
        radii, heights = np.interp(down, (0, 1), self.radii), self.top - self.length * down
        x, y = radii * np.sin(angles), radii * np.cos(angles)
        return np.stack(np.broadcast_arrays(x, y, heights), axis=-1)


SKIRT = Cut()
CAPE = Cut("CAPE", "spine_02", 5, 5, 1.46, 0.85, (0.16, 0.36), math.radians(110.0))


class Dressed(NamedTuple):
    rig: Object
    body: Object
    garment: Object  # It may be the body.
    cut: Cut


def dressed(cut: Cut = SKIRT, gait: str = "run", frames: int = 48, joined: bool = False) -> Dressed:
    """joined: make the garment a part of the body's mesh, with the last of its vertices."""
    rig, body = character(MANNEQUINY, gait)
    props.play_in_a_loop(rig, rig.animation_data.action)
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 1, frames
    garment = put_on(rig, cut)
    if joined:
        props.select_only(body, garment)
        bpy.ops.object.join()
    return Dressed(rig, body, body if joined else garment, cut)


def put_on(rig: Object, cut: Cut) -> Object:
    """Add the bones, with their preset, and return the mesh that is skinned to them."""
    names = [[f"{cut.preset} {c}.{b}" for c in range(cut.chains)] for b in range(cut.bones)]
    _add_bones(rig, cut, names)
    garment = wardrobe.sheet(cut.preset.title(), cut.points(cut.fineness), cut.is_ring)
    rows, columns = np.indices(cut.points(cut.fineness).shape[:2]).reshape(2, -1) / cut.fineness
    rows = np.clip(rows - 0.5, 0.0, cut.bones - 1.0)
    for (bone, chain), name in np.ndenumerate(names):
        across = abs(columns - chain)
        across = np.minimum(across, cut.chains - across) if cut.is_ring else across
        weights = np.maximum(1.0 - across, 0.0) * np.maximum(1.0 - abs(rows - bone), 0.0)
        props.paint(garment, str(name), weights)
    garment.modifiers.new("Armature", "ARMATURE").object = rig
    garment.parent, garment.matrix_parent_inverse = rig, rig.matrix_world.inverted()
    props.colour(garment, (0.7, 0.1, 0.08))

    props.select_bones(rig, *np.ravel(names))
    bpy.ops.object.mode_set(mode="POSE")
    bpy.ops.physbake.bone_preset(preset=cut.preset)
    bpy.ops.object.mode_set(mode="OBJECT")
    return garment


def _add_bones(rig: Object, cut: Cut, names: list[list[str]]) -> None:
    props.select_only(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    bones, to_rig = rig.data.edit_bones, np.array(rig.matrix_world.inverted())
    joints = cut.points(1) @ to_rig[:3, :3].T + to_rig[:3, 3]
    for (row, chain), name in np.ndenumerate(names):
        bone = bones.new(str(name))
        bone.head, bone.tail = joints[row, chain], joints[row + 1, chain]
        if cut.is_sideways:
            bone.tail = joints[row, chain] + (0.0, 0.0, 0.05)
        bone.parent = bones[names[row - 1][chain] if row else cut.parent]
        bone.use_connect = row > 0 and not cut.is_sideways
    bpy.ops.object.mode_set(mode="OBJECT")


class Wear(NamedTuple):
    """A figure for each frame."""

    legs: Array  # The crossings of the garment's triangles with those of the legs.
    others: Array  # And with the rest of the body.
    hem: Array  # The greatest strain of the hem, between any two chains.


def wear_of(scene: Dressed) -> Wear:
    grid = scene.cut.points(scene.cut.fineness)
    count, groups = grid.size // 3, scene.body.vertex_groups
    strongest = (max(v.groups, key=lambda each: each.weight) for v in scene.body.data.vertices)
    is_leg = np.array([groups[each.group].name.startswith(_LEGS) for each in strongest])
    body_count = len(is_leg) - count * (scene.garment == scene.body)
    figures = []
    for frame in scene_frames():
        bpy.context.scene.frame_set(frame)
        (cloth, faces), (skin, triangles) = surface_of(scene.garment), surface_of(scene.body)
        faces = faces[faces[:, 0] >= len(cloth) - count] - (len(cloth) - count)
        cloth, triangles = cloth[-count:], triangles[triangles[:, 0] < body_count]
        corners = skin[triangles]
        is_near = (corners.max(axis=1) > cloth.min(axis=0)) & (
            corners.min(axis=1) < cloth.max(axis=0)
        )
        triangles = triangles[is_near.all(axis=1)]
        trees = [
            BVHTree.FromPolygons(a.tolist(), b.tolist())
            for a, b in ((cloth, faces), (skin, triangles))
        ]
        crossed = triangles[[second for _, second in trees[0].overlap(trees[1])]]
        legs = is_leg[crossed].any(axis=1).sum()
        hem = _hem_widths(cloth.reshape(grid.shape), scene.cut) / _hem_widths(grid, scene.cut)
        size = np.mean(scene.rig.matrix_world.to_scale())
        figures.append((legs, len(crossed) - legs, hem.max() / size - 1.0))
    return Wear(*np.transpose(figures))


def _hem_widths(grid: Array, cut: Cut) -> Array:
    hem = np.vstack([grid[-1], grid[-1, : int(cut.is_ring)]])
    return np.linalg.norm(np.diff(hem, axis=0), axis=1).reshape(-1, cut.fineness).sum(axis=1)
