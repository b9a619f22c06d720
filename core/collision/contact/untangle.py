"""The contact step without dynamics: a mesh follows its goal as far as it can without intersecting.

Faces that intersect at rest stay so, as if they were stitched: no other pair may take their place.
"""

import math

import numpy as np

from ...arrays import Array, IndexTable, Points, Triangles
from ...geometry.areas import area_sums
from ...geometry.normals import unit_rows
from ...geometry.transforms import best_rigid_fit, transform_points
from ...numerics.graphs import neighbours_in, owners_of
from ...numerics.rigid_modes import PIECE, PointMasses
from .broad_phase import Query
from .intersections import intersecting_triangles
from .meshes import Codim, CollisionMesh
from .step import ContactStep

# In edges. Longer steps are fewer, but each needs more repairs.
_GOAL_STEP = 1.5  # How far the goal moves in one contact step.
_RELAX_STEP = 0.25  # How much nearer to its goal a point that was held back is drawn in one step.
_INFLATE_STEP = 0.35  # How far a point moves along its normal in one step.
_TOLERANCE = 0.02  # Relaxing ends when no point moves further than this.

# These bound the time that one call takes.
_MAX_GOAL_STEPS = 16
_MAX_RELAX_STEPS = 6
_MIN_INFLATE_STEPS, _MAX_INFLATE_STEPS = 4, 60

_SMOOTHING = 0.5  # The weight of the neighbours' mean, in one step of Laplacian smoothing.


class Untangler:
    """It moves `positions`, which start at rest. Every point must be in a triangle."""

    def __init__(self, name: str, rest: Points, triangles: Triangles, gap: float) -> None:
        """gap: the distance that the mesh keeps from itself, in metres."""
        self.positions, self._triangles = rest.copy(), triangles
        self._neighbours = neighbours = neighbours_in(len(rest), triangles)
        self._degrees = np.diff(neighbours.starts)[:, None]
        lengths = np.linalg.norm(rest[owners_of(neighbours)] - rest[neighbours.items], axis=1)
        self._edge_length = float(np.median(lengths))
        self._local_lengths = self._neighbour_means(lengths[:, None])

        nodes = np.repeat(np.arange(len(rest), dtype=np.int32)[:, None], 4, axis=1)
        codim, itself = Codim(self._edge_length, keeps_intersections=True), frozenset([name])
        mesh = CollisionMesh(name, rest, triangles, gap / 2.0, 0.0, itself, nodes, codim=codim)
        piece_of = np.zeros(len(rest), np.int32)
        self._target = PointMasses(rest.copy(), np.ones(len(rest)), piece_of, np.zeros(1, PIECE))
        self._contact = ContactStep([mesh], neighbours, self._target, np.zeros(len(rest), bool))
        self._contact.meshes.embedding.dynamic_weights[:] = 1.0
        self._rest_intersections = self._intersections_at(rest)

    def rest_intersections(self) -> IndexTable:
        """(n, 2): for each pair of triangles that intersect at rest, one point of each."""
        return self._contact.meshes.arrays.triangles[self._rest_intersections, 0]

    def follow(self, before: Points, goal: Points) -> None:
        """Move `positions`, whose last goal was `before`, towards a new goal."""
        fit = best_rigid_fit(before, goal)  # A move of the whole cannot make an intersection.
        before, self.positions = (transform_points(fit, each) for each in (before, self.positions))
        self._contact.teleport(self.positions)
        steps = np.linalg.norm(goal - before, axis=1).max() / (_GOAL_STEP * self._edge_length)
        count = min(math.ceil(steps + 1e-9), _MAX_GOAL_STEPS)
        for done in range(count):
            start, end = (before + (goal - before) * (k / count) for k in (done, done + 1))
            self._step_to(end + self._relaxed(self.positions - start))
        for _ in range(_MAX_RELAX_STEPS):
            last = self.positions.copy()
            self._step_to(goal + self._relaxed(last - goal))
            if (abs(self.positions - last) < _TOLERANCE * self._local_lengths).all():
                break

    def inflate(self, distance: float) -> None:
        """Move `positions` a distance along their normals, which are updated on the way."""
        self._contact.teleport(self.positions)
        count = math.ceil(abs(distance) / (_INFLATE_STEP * self._edge_length))
        count = min(max(count, _MIN_INFLATE_STEPS), _MAX_INFLATE_STEPS)
        for _ in range(count):
            normals = unit_rows(area_sums(self.positions, self._triangles))
            self._step_to(self.positions + unit_rows(self._smoothed(normals)) * (distance / count))

    def _step_to(self, target: Points) -> None:
        self._target.positions[:] = target
        self._contact.validate()
        self._contact.advance(self.positions)

    def _relaxed(self, offsets: Points) -> Points:
        """The offsets from the goal, smoothed and shortened."""
        offsets = self._smoothed(offsets)
        lengths = np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-300)
        return offsets * np.maximum(1.0 - _RELAX_STEP * self._local_lengths / lengths, 0.0)

    def _smoothed(self, vectors: Points) -> Points:
        means = self._neighbour_means(vectors[self._neighbours.items])
        return vectors + _SMOOTHING * (means - vectors)

    def _neighbour_means(self, edge_values: Array) -> Array:
        return np.add.reduceat(edge_values, self._neighbours.starts[:-1]) / self._degrees

    def _intersections_at(self, points: Points) -> IndexTable:
        self._contact.teleport(points)
        meshes = self._contact.meshes
        query = Query(meshes.bvhs[0], meshes.bvhs[0], 0.0, 0.0, is_codim_self=True)
        return np.sort(intersecting_triangles(meshes.arrays, query, 0.0), axis=1)


def rest_intersections_note(count: int, vertex: int) -> tuple[str, str]:
    """The cause and the remedy of the warning about faces that intersect at rest."""
    cause = f"{count:,} pairs of its faces cross at rest, as at vertex {vertex}, and stay so"
    return cause, "Model them apart if they should not"
