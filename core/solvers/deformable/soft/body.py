"""A soft body: its tetrahedra, and how its mesh and its animation are bound to them."""

import math

import numpy as np

from ....arrays import Array, Floats, Points
from ....collision.contact.meshes import CollisionMesh, Embedding, Solid
from ....collision.contact.separation import Surface
from ....collision.shapes import ShapeMesh
from ....elasticity.solid import ElasticSolid, Pins, Substance
from ....geometry.sides import wound_outwards
from ....geometry.tetrahedra.fill import tetrahedralise
from ....geometry.tetrahedra.surface import contact_surface
from ....geometry.weld import average_over_welds, diagonal, welded
from ....model.soft import Soft
from ....model.source import Sample
from ....model.tracks import VertexTrack
from ....numerics.cubic import value_at
from ....numerics.graphs import neighbours_in
from ..body import ImplicitBody
from ..pins import pin_frequencies
from ..solver import DeformableSolver
from .binding import NodeBinding
from .constants import (
    MAX_APPROACH,
    MAX_CONTACT_STRAIN,
    MAX_INITIAL_MOVES,
    MIN_APPROACH_OF_SIZE,
    MIN_START_OFFSET,
    MIN_STEP_RATE,
    THICKNESS,
)


class SoftBody(ImplicitBody):
    """It shows the welded vertices of its mesh, and collides through a `ContactSurface`."""

    min_step_rate = MIN_STEP_RATE

    def __init__(self, soft: Soft) -> None:
        super().__init__(soft)
        settings, self.starts_at_rest = soft.settings, soft.settings.start_at_rest
        self._point_of, self._driving_vertices, self._triangles = welded(soft.rest, soft.triangles)
        self._rest = rest = soft.rest[self._driving_vertices]
        self._triangles = wound_outwards(rest, self._triangles)
        self.size = diagonal(rest[self._triangles.ravel()])
        self._filling = filling = tetrahedralise(
            soft.name, rest, self._triangles, settings.tet_count
        )
        self.neighbours = neighbours_in(len(filling.nodes), filling.tetrahedra)
        self._binding = NodeBinding(rest, self._triangles, filling, self.neighbours)
        self.start = soft.start
        self.element_size = filling.element_size
        self.max_approach = max(MAX_APPROACH, MIN_APPROACH_OF_SIZE * self.size / self.element_size)
        self._surface = contact_surface(rest, self._triangles, filling, THICKNESS * self.size)
        self.solid = self._build_solid()

    def _tune(self) -> None:
        old, self.solid = self.solid, self._build_solid()
        self.solid.material.take_over(old.material)

    def _paint(self, setting: str, default: float) -> Floats:
        """The weight at each node."""
        if setting not in self._paints:
            return np.full(len(self._filling.nodes), default)
        weights = average_over_welds(self._paints[setting], self._point_of)
        return self._binding.interpolate(weights[self._driving_vertices])

    def _build_solid(self) -> ElasticSolid:
        """It also sets all else that follows from the settings."""
        settings, filling, pins = self._settings, self._filling, np.zeros(len(self._rest))
        np.maximum.at(pins, self._point_of, settings.pin * self._paints.get("pin_group", 0.0))
        self._take_pins(self._binding.pins(pins))
        self.is_pinned, self.wind = bool(pins.any()), settings.wind
        factors = settings.stiffness_factor ** self._paint("stiffness_group", 0.0)
        moduli, scales = (
            settings.young_modulus * factors,
            self._rest_scales(self._paint("rest_group", 1.0)),
        )
        yields = settings.yield_strain / self._paint("yield_group", 1.0).clip(1e-9)
        substance = Substance(moduli, settings.poisson_ratio, settings.density, 0.0, scales, yields)
        held = Pins(self.is_kinematic, pin_frequencies(self.pins))
        solid = ElasticSolid(filling, self.neighbours, substance, held)
        self.lowest_frequency = math.inf
        if (settings.damping or settings.start_at_rest) and not self.is_kinematic.all():
            self.lowest_frequency = solid.lowest_frequency()
        # This gives the lowest mode the damping ratio that the artist set.
        solid.damping_time = 2.0 * settings.damping / self.lowest_frequency
        self.point_masses = solid.point_masses
        self.volume = float((solid.masses * scales**3).sum()) / settings.density
        self.max_initial_move = self.size * MAX_INITIAL_MOVES[self.is_pinned]
        # From a pin weight of 0.75 up, a point shows the animation's own detail, which the nodes
        # are too few to carry.
        point_pins = filling.refinement.extend(pins * (not self.is_catching), np.minimum)
        self._pinned_weights = np.clip(4.0 * point_pins - 3.0, 0.0, 1.0)[:, None] ** 2
        self._max_force = MAX_CONTACT_STRAIN * float(moduli.mean()) * filling.element_size**2
        return solid

    def first_nodes(self) -> Points:
        shown = self._curves[0]
        if abs(shown - self._rest).max() < MIN_START_OFFSET * self.size:
            return self._filling.nodes
        nodes = self._binding.fitted_nodes(shown)
        self.solid.start_from(nodes)
        return nodes

    def carry(self, motion: Array) -> None:
        super().carry(motion)
        self.solid.material.turn(motion[:3])

    def collision_mesh(self, first_node: int) -> CollisionMesh:
        surface, filling = self._surface, self._filling
        return CollisionMesh(
            self.name,
            filling.refinement.extend(self._rest)[surface.points],
            np.vstack([surface.triangles, surface.coarse_triangles]),
            THICKNESS * self.size,
            self._settings.friction,
            self.collides_with,
            filling.corners[surface.points] + np.int32(first_node),
            Solid(self.element_size, self._max_force),
        )

    def shape_mesh(self) -> ShapeMesh:
        points = self._surface.points
        return ShapeMesh(
            self._filling.corners[points], self._filling.weights[points], self._surface.triangles
        )

    def shown_surface(self, gap: float) -> Surface:
        return Surface(self._rest, self._triangles, gap, self.element_size)

    def embed(self, embedding: Embedding, own: slice) -> None:
        points = self._surface.points
        embedding.weights[own] = weights = (1.0 - self.animation_weights) * self._filling.weights[
            points
        ]
        is_dynamic = ~self.is_kinematic[self._filling.corners[points]]
        embedding.dynamic_weights[own] = (weights * is_dynamic).sum(axis=1)
        embedding.animated[own] = self.animation_weights * self.points_at(0.0)

    @property
    def animation_weights(self) -> Array:
        return self._pinned_weights[self._surface.points].clip(not self.is_released)

    @property
    def shown_animation_weights(self) -> Array:
        return self._pinned_weights[: len(self._rest)].clip(not self.is_released)

    def points_at(self, fraction: float) -> Points:
        return self._filling.refinement.extend(value_at(self._curves, fraction))[
            self._surface.points
        ]

    def shown_points(self, nodes: Points, fraction: float) -> Points:
        points = self._filling.carried(nodes, len(self._rest))
        if self.is_animated:
            points += self.shown_animation_weights * (value_at(self._curves, fraction) - points)
        return points

    def track(self, points: Points, sample: Sample) -> VertexTrack:
        if not self.is_released:
            return self.waiting_track(sample)
        offsets = points[self._point_of] - sample[self._channel]
        # A vertex that follows the animation does so exactly, even where that opens a weld.
        offsets[self.shown_animation_weights[self._point_of, 0] == 1.0] = 0.0
        return VertexTrack(offsets.astype(np.float32))

    def _nodes_from(self, vertices: Points) -> Points:
        return self._binding.nodes_from(vertices)

    def _initial_velocities(self) -> Array:
        arms = self.solid.rest - np.average(self.solid.rest, axis=0, weights=self.solid.masses)
        return np.add(self._settings.velocity, np.cross(self._settings.spin, arms))


class SoftSolver(DeformableSolver):
    body_class = SoftBody
