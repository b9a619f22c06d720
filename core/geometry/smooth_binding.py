"""Binding points to a coarse mesh, so that they follow it as a smooth surface would.

This is Phong deformation, with a rotation at each vertex:

    x = sum of w_i x_i  +  b  +  R (X - P),      b = 1/2 sum of w_i R_i (P - X_i)

X is a point at rest, and P the point of the mesh that it is bound to, with the barycentric weights
w_i. X_i and x_i are that triangle's corners at rest and now, and R_i is how each has turned. R is
the rotation nearest to the weighted sum of the R_i, so offsets keep their lengths. The bulge b
vanishes in a rigid motion, and rounds a bent mesh to second order.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Block, Points, Triangles
from ..jit import kernel
from ..numerics.polar import nearest_rotation
from ..numerics.vectors import (
    TINY,
    ZERO,
    add,
    add_scaled,
    apply,
    combine,
    dot,
    load,
    load_mat,
    store,
    sub,
)
from ..threads import parallel_for
from .closest import load_corners
from .tangent_frames import TangentFrames

_WORK = 6.0  # For each point, in the units of `threads.parallel_for`.


class VertexRotations:
    """How the surface has turned at each vertex, from its rest shape."""

    def __init__(self, rest: Points, triangles: Triangles) -> None:
        self._frames = TangentFrames(rest, triangles)
        axes = (np.tile(axis, (len(rest), 1)) for axis in np.eye(3))
        self._axes = [self._frames.to_local(rest, axis) for axis in axes]

    def __call__(self, points: Points) -> Block:
        """(vertices, 3, 3): the axes of each rotation."""
        return np.stack([self._frames.to_world(points, axis) for axis in self._axes], axis=1)


class SmoothBinding(NamedTuple):
    rest: Points  # Of the mesh.
    queries: Points  # The points that follow it, at rest.
    corners: Triangles  # (queries, 3): the triangle that each is bound to.
    weights: Points  # (queries, 3).

    def place(self, points: Points, rotations: Block, max_bulge: float) -> Points:
        """Where the queries are. The bulge levels off towards `max_bulge`, in metres."""
        out = np.empty_like(self.queries)
        parallel_for(_place, len(out), self, points, rotations, max_bulge, out, weight=_WORK)
        return out

    def interpolate(self, values: Array) -> Array:
        """From a value at each vertex, that at each query."""
        return np.einsum("qk,qk...->q...", self.weights, values[self.corners])


@kernel
def _place(
    start: int,
    stop: int,
    binding: SmoothBinding,
    points: Points,
    rotations: Block,
    max_bulge: float,
    out: Points,
) -> None:
    rest, queries, corners, weights = binding
    for query in range(start, stop):
        triangle, own = corners[query], load(weights[query])
        anchor = apply(load_corners(rest, triangle), own)
        bulge, blend, heaviest = ZERO, (ZERO, ZERO, ZERO), 0
        for k in range(3):
            rotation = load_mat(rotations[triangle[k]])
            arm = apply(rotation, sub(anchor, load(rest[triangle[k]])))
            bulge, blend = (
                add_scaled(bulge, arm, own[k] / 2.0),
                combine(blend, 1.0, rotation, own[k]),
            )
            heaviest = k if own[k] > own[heaviest] else heaviest
        rotation = nearest_rotation(blend, load_mat(rotations[triangle[heaviest]]))
        offset = apply(rotation, sub(load(queries[query]), anchor))
        flat = add(apply(load_corners(points, triangle), own), offset)
        factor = max_bulge / (max_bulge**4 + dot(bulge, bulge) ** 2 + TINY**4) ** 0.25
        store(out[query], add_scaled(flat, bulge, factor))
