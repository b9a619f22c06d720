"""Giving a garment the rig and the weights of the body that wears it."""

import numpy as np

from ....core.arrays import Array, Points
from ....core.geometry.barycentric import nearest_points
from ....core.geometry.transforms import transform_points
from ....core.numerics.graphs import components, neighbours_in, owners_of
from ....core.steps import run_to_end
from ...blender import arrays
from ...blender.types import Object
from ...read.context import BakeContext
from ...read.weights import read_weights
from .pattern import seams_of

# Rounds of averaging over neighbours. Without them a skirt's weights would jump between the legs.
_SMOOTHING_ROUNDS = 8
_DECIMALS = 2  # Of a weight. Blender takes one call for each distinct value.


def skin_like(
    garment: Object, points: Points, wearer: Object, rig: Object, context: BakeContext
) -> None:
    """points: the garment's vertices in the world, in metres. The rig must be at rest.

    A group that the garment has already is the artist's, and stays as it is.
    """
    bones = {bone.name for bone in rig.data.bones if bone.use_deform} - set(
        garment.vertex_groups.keys()
    )
    with context.evaluator() as evaluator:
        evaluator.want_mesh(wearer)
        evaluator.go_to(frame := context.frames[0])
        mesh = evaluator.own(evaluator.mesh_copy(wearer))
        groups = run_to_end(read_weights(context.scene, mesh, bones))
        body = transform_points(
            context.placement(evaluator, wearer, frame), arrays.positions_of(mesh)
        )
        corners, fractions = nearest_points(body, arrays.triangles_of(mesh), points)
    weld_ids = components(len(points), *seams_of(garment.data).T)
    neighbours = neighbours_in(len(points), weld_ids[arrays.triangles_of(garment.data)])
    owners = np.concatenate([owners_of(neighbours), weld_ids])

    def smoothed(weights: Array) -> Array:
        means = np.bincount(weld_ids, weights) / np.bincount(weld_ids)
        for _ in range(_SMOOTHING_ROUNDS):
            around = np.concatenate([means[neighbours.items], means[weld_ids]])
            means = np.bincount(owners, around) / np.bincount(owners)
        return means[weld_ids]

    for name, (vertices, values) in groups.items():
        own = np.bincount(vertices, values, len(body))
        weights = smoothed((own[corners] * fractions).sum(axis=1)).round(_DECIMALS)
        if weights.any():
            arrays.paint(garment.vertex_groups.new(name=name), np.arange(len(points)), weights)
    garment.modifiers.new("Armature", "ARMATURE").object = rig
    garment.modifiers.move(len(garment.modifiers) - 1, 0)
    if garment.parent is None:  # The modifier alone would not follow the rig as an object.
        garment.parent, garment.matrix_parent_inverse = rig, rig.matrix_world.inverted_safe()
