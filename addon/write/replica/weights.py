"""A mesh's skin weights as game engines have them: at most four for each vertex."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Array, Flags, IndexTable, Table
from ....core.compress.bone_fit import INFLUENCES
from ....core.geometry.skinning import MIN_WEIGHT
from ....core.steps import Steps
from ...blender.types import Mesh, Object, Scene
from ...read.weights import read_weights


class Influences(NamedTuple):
    bones: IndexTable  # (vertices, 4): rows among the pose bones, the strongest first.
    weights: Table  # They sum to 1 where a vertex is bound.
    is_bound: Flags
    dropped: dict[str, Array]  # By the bone's name, the vertices whose weight for it was dropped.


def strongest_weights(scene: Scene, mesh: Mesh, rig: Object) -> Steps[Influences]:
    """The four largest weights of each vertex among the rig's deforming bones, normalised."""
    rows = {bone.name: row for row, bone in enumerate(rig.pose.bones) if bone.bone.use_deform}
    groups = yield from read_weights(scene, mesh, rows)
    count = len(mesh.vertices)
    bones, weights = np.zeros((count, INFLUENCES), np.int32), np.zeros((count, INFLUENCES))
    for name, (vertices, values) in groups.items():
        weakest = weights[vertices].argmin(axis=1)
        wins = values > np.maximum(weights[vertices, weakest], MIN_WEIGHT)
        where = vertices[wins], weakest[wins]
        bones[where], weights[where] = rows[name], values[wins]
    dropped = {
        name: vertices[~((bones[vertices] == rows[name]) & (weights[vertices] > 0.0)).any(axis=1)]
        for name, (vertices, _) in groups.items()
    }
    order, totals = np.argsort(-weights, axis=1, kind="stable"), weights.sum(axis=1, keepdims=True)
    bones, weights = np.take_along_axis(bones, order, 1), np.take_along_axis(weights, order, 1)
    return Influences(bones, weights / np.maximum(totals, MIN_WEIGHT), totals[:, 0] > 0.0, dropped)
