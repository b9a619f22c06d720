"""Turning Max Error into a tolerance for each channel, for leaving out keyframes.

Max Error limits how far any vertex may move, as a fraction of the diagonal. That distance is
divided among the channels that move the vertex. A rotation's or a scale's part is then divided by
its reach: the distance to the furthest point that it moves.
"""

from collections.abc import Iterator, Mapping

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.geometry.transforms import transform_points
from ...core.geometry.weld import diagonal
from ...core.settings.output import OutputSettings
from ...core.steps import run_to_end
from ..blender import arrays
from ..blender.types import Object, Scene
from ..read.bones import parents_of, rests_of
from ..read.stack import deforming_rig
from ..read.weights import read_weights

Channels = Mapping[str, Array]  # By the property's name, with a row for each frame.

# The most that a point at distance 1 moves, for a change of 1 in the channel's value.
_LEVERS = {
    "scale": 1.0,
    "rotation_quaternion": 2.1,
    "rotation_euler": 1.8,
    "rotation_axis_angle": 2.3,
}


def max_key_error(output: OutputSettings) -> float:
    """The fraction of the diagonal that Reduce Keys may use, or 0 if that is off."""
    return output.max_error if output.reduce_keys else 0.0


def object_tolerances(obj: Object, channels: Channels, max_error: float) -> dict[str, float]:
    """The tolerance of each of an object's channels. `max_error` is a fraction of its diagonal."""
    if not max_error:
        return dict.fromkeys(channels, 0.0)
    corners, scales = np.array(obj.bound_box), abs(channels.get("scale", np.array([obj.scale])))
    budget = max_error * diagonal(corners * scales.min(axis=0)) / len(_moving(channels) or [0])
    # An error in a keyed scale acts on the unscaled mesh, however small the scale is.
    largest = np.maximum(scales.max(axis=0), 1.0 if "scale" in channels else 0.0)
    reach = np.linalg.norm(corners * largest, axis=1)
    return _split(channels, budget, reach.max())


def bone_tolerances(
    rig: Object, keyed: Mapping[str, Channels], max_error: float, scene: Scene
) -> dict[str, dict[str, float]]:
    """The tolerance of each channel, by the bone's name and the property's, as in `keyed`.

    Errors add up along a chain of bones, so all the moving channels of a chain divide the error.
    """
    if not max_error:
        return {name: dict.fromkeys(channels, 0.0) for name, channels in keyed.items()}
    names, parents, heads = rig.pose.bones.keys(), parents_of(rig), rests_of(rig)[:, 3]
    tails = np.array([bone.bone.tail_local for bone in rig.pose.bones])
    reaches, size = np.linalg.norm(tails - heads, axis=1), diagonal(np.vstack([heads, tails]))
    carried = list(_carried(rig, scene))
    for bone, points in carried:
        reaches[bone] = max(reaches[bone], np.linalg.norm(points - heads[bone], axis=1).max())
    if carried:
        size = min(size, diagonal(np.vstack([points for _, points in carried])))

    # Count the moving channels of each bone, from the root to it, and in its longest chain below.
    own = np.array([len(_moving(keyed.get(name, {}))) for name in names])
    above, below = own.copy(), np.zeros_like(own)
    children = np.flatnonzero(parents >= 0)
    for bone in children:
        above[bone] += above[parents[bone]]
    for bone in children[::-1]:
        parent, slides = parents[bone], keyed.get(names[bone], {}).get("location", np.zeros((1, 3)))
        link = np.linalg.norm(heads[bone] - heads[parent]) + np.linalg.norm(slides, axis=1).max()
        reaches[parent] = max(reaches[parent], link + reaches[bone])
        below[parent] = max(below[parent], own[bone] + below[bone])
    budgets = max_error * size / np.maximum(above + below, 1)
    return {
        name: _split(keyed[name], budget, reach)
        for name, budget, reach in zip(names, budgets, reaches, strict=True)
        if name in keyed
    }


def _moving(channels: Channels) -> list[str]:
    """The names of the channels that change by more than rounding."""
    ranges = {name: np.ptp(rows, axis=0).max() for name, rows in channels.items()}
    return [name for name, rows in channels.items() if ranges[name] > 1e-6 * abs(rows).max()]


def _split(channels: Channels, budget: float, reach: float) -> dict[str, float]:
    """The tolerance at which each channel moves a point at `reach` by at most `budget`."""
    return {
        name: budget / (_LEVERS[name] * reach if name in _LEVERS and reach else 1.0)
        for name in channels
    }


def _carried(rig: Object, scene: Scene) -> Iterator[tuple[int, Array]]:
    """Pairs of a bone's row and some points that it moves, at rest in armature space."""
    bones = rig.pose.bones
    for obj in (each for each in bpy.data.objects if each.type == "MESH" and each.data.vertices):
        points = arrays.positions_of(obj.data)
        to_rig = obj.matrix_parent_inverse @ obj.matrix_basis
        if obj.parent == rig and obj.parent_type == "BONE" and obj.parent_bone in bones:
            bone = bones[obj.parent_bone].bone
            local = transform_points(arrays.transform_of(bone.matrix_local @ to_rig), points)
            yield bones.find(bone.name), local + np.array(bone.tail_local - bone.head_local)
        elif deforming_rig(obj) == rig:
            if obj.parent != rig:
                to_rig = rig.matrix_world.inverted_safe() @ obj.matrix_world
            local = transform_points(arrays.transform_of(to_rig), points)
            weights = run_to_end(read_weights(scene, obj.data, bones.keys()))
            for name, (vertices, _) in weights.items():
                if len(vertices):
                    yield bones.find(name), local[vertices]
