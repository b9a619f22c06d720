"""A soft body: its tetrahedra, and how its mesh and its animation are bound to them."""

import math

import numpy as np

from ....arrays import Array, Points
from ....collision.contact.meshes import CollisionMesh, Embedding
from ....collision.shapes import ShapeMesh
from ....elasticity.solid import ElasticSolid, Pins, Substance
from ....geometry.tetrahedra.fill import tetrahedralise
from ....geometry.weld import average_over_welds, diagonal, welded
from ....model.soft import Soft
from ....model.source import Sample
from ....model.tracks import VertexTrack
from ....numerics.cubic import value_at
from ....numerics.graphs import neighbours_in
from ..body import ImplicitBody
from ..constants import KINEMATIC_PIN_WEIGHT
from ..pins import pin_frequencies
from ..solver import DeformableSolver
from .binding import NodeBinding
from .constants import MAX_APPROACH, MAX_INITIAL_MOVES, MIN_STEP_RATE, THICKNESS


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
        self.pins, self.is_pinned = binding.pins(pins), bool(pins.any())
        self.is_kinematic = self.pins >= KINEMATIC_PIN_WEIGHT
        paint = average_over_welds(soft.stiffening, self._point_of)[self._driving_vertices]
        moduli = settings.young_modulus * settings.stiffness_factor ** binding.interpolate(paint)
        substance = Substance(moduli, settings.poisson_ratio, settings.density)
        held = Pins(self.is_kinematic, pin_frequencies(self.pins))
        self.solid = solid = ElasticSolid(filling, self.neighbours, substance, held)
        self.lowest_frequency = math.inf
        if (settings.damping or settings.start_at_rest) and not self.is_kinematic.all():
            self.lowest_frequency = solid.lowest_frequency()
        # This gives the lowest mode the damping ratio that the artist set.
        solid.damping_time = 2.0 * settings.damping / self.lowest_frequency
        self.element_size, self.point_masses = filling.element_size, solid.point_masses
        self.volume = float(solid.masses.sum()) / settings.density
        self.max_initial_move = self.size * MAX_INITIAL_MOVES[self.is_pinned]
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
        arms = self.solid.rest - np.average(self.solid.rest, axis=0, weights=self.solid.masses)
        return np.add(self._settings.velocity, np.cross(self._settings.spin, arms))


class SoftSolver(DeformableSolver):
    body_class = SoftBody
