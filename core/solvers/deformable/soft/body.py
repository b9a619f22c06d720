"""A soft body: its tetrahedra, and how its mesh and its animation are bound to them."""

import numpy as np

from ....arrays import Array, Points
from ....collision.contact.meshes import CollisionMesh, Embedding
from ....collision.shapes import ShapeMesh
from ....geometry.tetrahedra.fill import tetrahedralise
from ....geometry.weld import average_over_welds, diagonal, welded
from ....model.soft import Soft
from ....model.source import Sample
from ....model.tracks import VertexTrack
from ....numerics.cubic import value_at
from ....numerics.graphs import neighbours_in
from ..body import ImplicitBody
from ..solver import DeformableSolver
from .binding import NodeBinding
from .constants import MAX_APPROACH, MAX_INITIAL_MOVES, MIN_STEP_RATE, THICKNESS
from .fem_solver import FemSolver


class SoftBody(ImplicitBody):
    """Its points are the welded vertices of its mesh, and then the midpoints that refine it."""

    min_step_rate, max_approach = MIN_STEP_RATE, MAX_APPROACH

    def __init__(self, soft: Soft) -> None:
        super().__init__(soft)
        self._settings = settings = soft.settings
        self.starts_at_rest, self.wind = settings.start_at_rest, settings.wind
        self._point_of, self._driving_vertices, self._triangles = welded(soft.rest, soft.triangles)
        self._rest = rest = soft.rest[self._driving_vertices]
        self.size = diagonal(rest[self._triangles.ravel()])
        self._filling = filling = tetrahedralise(
            soft.name, rest, self._triangles, settings.tet_count
        )
        self.neighbours = neighbours_in(len(filling.nodes), filling.tetrahedra)
        self._binding = binding = NodeBinding(rest, self._triangles, filling, self.neighbours)

        pins = np.zeros(len(rest))
        np.maximum.at(pins, self._point_of, soft.pins)
        paint = average_over_welds(soft.stiffening, self._point_of)[self._driving_vertices]
        node_pins, stiffening = binding.pins(pins), binding.interpolate(paint)
        self.solver = solver = FemSolver(filling, self.neighbours, settings, node_pins, stiffening)
        self.is_pinned, self.is_kinematic = bool(pins.any()), solver.is_kinematic
        self.element_size = filling.element_size
        self.volume = float(solver.masses.sum()) / settings.density
        self.max_initial_move = self.size * MAX_INITIAL_MOVES[self.is_pinned]
        self.point_masses = solver.inertia._replace(positions=solver.rest, masses=solver.masses)
        # From a pin weight of 0.75 up, a point shows the animation's own detail, which the nodes
        # are too few to carry.
        point_pins = filling.refinement.extend(pins, np.minimum)
        self._pinned_weights = np.clip(4.0 * point_pins - 3.0, 0.0, 1.0)[:, None] ** 2

    def collision_mesh(self, first_node: int) -> CollisionMesh:
        refinement, nodes = self._filling.refinement, self._filling.corners + np.int32(first_node)
        return CollisionMesh(
            self.name,
            refinement.extend(self._rest),
            self._triangles,
            THICKNESS * self.size,
            self._settings.friction,
            self.collides_with,
            nodes,
            nearest_nodes=nodes[np.arange(len(nodes)), self._filling.weights.argmax(axis=1)],
            refined_triangles=refinement.triangles,
        )

    def shape_mesh(self) -> ShapeMesh:
        filling, (_, pieces, unsplit) = self._filling, self._filling.refinement
        return ShapeMesh(filling.corners, filling.weights, np.vstack([unsplit, pieces]))

    def embed(self, embedding: Embedding, own: slice) -> None:
        embedding.weights[own] = weights = (1.0 - self.animation_weights) * self._filling.weights
        is_dynamic = ~self.is_kinematic[self._filling.corners]
        embedding.dynamic_weights[own] = (weights * is_dynamic).sum(axis=1)
        embedding.animated[own] = self.animation_weights * self.points_at(0.0)

    @property
    def animation_weights(self) -> Array:
        return self._pinned_weights if self.is_released else np.ones_like(self._pinned_weights)

    def points_at(self, fraction: float) -> Points:
        return self._filling.refinement.extend(value_at(self._curves, fraction))

    def track(self, points: Points, sample: Sample) -> VertexTrack:
        offsets = points[self._point_of] - sample[self._channel]
        # A vertex that follows the animation does so exactly, even where that opens a weld.
        offsets[self.animation_weights[self._point_of, 0] == 1.0] = 0.0
        return VertexTrack(offsets.astype(np.float32))

    def _nodes_from(self, vertices: Points) -> Points:
        return self._binding.nodes_from(vertices)

    def _initial_velocities(self) -> Array:
        arms = self.solver.rest - np.average(self.solver.rest, axis=0, weights=self.solver.masses)
        return np.add(self._settings.velocity, np.cross(self._settings.spin, arms))


class SoftSolver(DeformableSolver):
    body_class = SoftBody
