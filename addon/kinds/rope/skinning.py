"""Skinning the artist's own mesh of a rope, or of a chain's links, to the generated bones."""

import numpy as np

from ....core.arrays import Array, Points
from ....core.geometry.tube import nearest_parameters
from ....core.geometry.weld import welded
from ....core.numerics.graphs import components
from ...blender import arrays
from ...blender.types import Object

# A loose part that spans less than this fraction of the rope is a link, and follows one bone
# rigidly.
_MAX_LINK_FRACTION = 0.25
_WEIGHT_LEVELS = 32  # Weights are rounded to this many steps, since each distinct one costs a call.


def bind_to_chain(obj: Object, rig: Object, heads: Points, tails: Points, parents: Array) -> None:
    """Replace the mesh's vertex groups by weights for the bones, and add an Armature modifier.

    heads, tails: (bones, 3), in the same space as the mesh.
    """
    points = arrays.positions_of(obj.data).astype(np.float64)
    obj.vertex_groups.clear()
    obj.modifiers.new("Rope", "ARMATURE").object = rig
    if not len(points):
        return
    nearest_parameters(points, heads, tails, places := np.empty(len(points)))

    labels, _, triangles = welded(points, arrays.triangles_of(obj.data))
    edges = (triangles[:, :2].ravel(), triangles[:, 1:].ravel())
    pieces = components(labels.max() + 1, *edges)[labels]
    lows, highs = np.full(pieces.max() + 1, np.inf), np.zeros(pieces.max() + 1)
    np.minimum.at(lows, pieces, places)
    np.maximum.at(highs, pieces, places)
    is_link = (highs - lows < _MAX_LINK_FRACTION * len(heads))[pieces]

    # Weights blend linearly from the middle of one bone to the middle of the next.
    own = np.where(is_link, ((lows + highs) / 2.0)[pieces], places).astype(int)
    lean = np.where(is_link, 0.0, places - own - 0.5)
    other = own + np.sign(lean).astype(int)
    is_joined = np.append(parents, -1)[np.maximum(own, other)] >= 0
    fractions = np.round(abs(lean) * is_joined * _WEIGHT_LEVELS) / _WEIGHT_LEVELS
    bones, weights = np.append(own, other), np.append(1.0 - fractions, fractions)
    used = np.flatnonzero(weights)
    used = used[np.argsort(bones[used], kind="stable")]
    runs = np.split(used, np.searchsorted(bones[used], np.arange(1, len(heads))))
    for bone, run in zip(rig.data.bones, runs, strict=True):
        arrays.paint(obj.vertex_groups.new(name=bone.name), run % len(points), weights[run])
