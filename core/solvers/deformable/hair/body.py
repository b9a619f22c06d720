"""A groom's guides: their nodes and elements, and how they are bound to the scalp."""

from typing import Self

import numpy as np

from ....arrays import Array, Indices, Points
from ....collision.contact.meshes import Codim, CollisionMesh
from ....geometry.barycentric import BarycentricBinding
from ....geometry.transforms import transform_vectors
from ....model.hair import Hair
from ....model.source import Sample
from ....numerics.cubic import value_at
from ....numerics.graphs import components
from ....numerics.rotations import quaternions_of
from ...force_fields import AIR_DENSITY
from ...gravity import Gravity
from ..constants import KINEMATIC_PIN_WEIGHT
from ..explicit import integrator  # noqa: F401  So that its kernels are compiled before the bake.
from ..explicit.body import BodyStep, ExplicitBody, StableSubsteps, critical_damping, stable_drag
from ..explicit.constants import MAX_CONTRACTION_RATE
from ..explicit.max_distance import MAX_DISTANCE
from ..explicit.strain_limit import StrainLimits, strain_limits
from ..explicit.substeps import ExplicitElements
from ..pins import pin_frequencies
from .constants import LINE_DENSITY, LOCK_WIDTH, MAX_LENGTH_RATIO, MIN_STEP_RATE
from .guides import Guides
from .holds import Holds
from .rods import build_rods, orientations_of, place_rods, steer_roots
from .strands import GuidePose


class HairBody(ExplicitBody):
    """Its nodes are those of its guides, guide after guide. Roots and exact pins are kinematic."""

    is_pinned, min_step_rate = True, MIN_STEP_RATE

    def __init__(
        self, hair: Hair, guides: Guides, holds: Holds, binding: BarycentricBinding, draped: Array
    ) -> None:
        """binding: of the guides' roots. draped: their nodes as they start, clear of colliders."""
        super().__init__(hair)
        self._strands, self._binding, self._draped = guides.strands, binding, draped
        self._rest = rest = guides.rest  # (guides, nodes, 3).
        self._paddings = guides.paddings
        segments = rest.shape[1] - 1
        nodes = np.arange(rest.size // 3, dtype=np.int32).reshape(rest.shape[:2])
        self._segments = np.stack([nodes[:, :-1], nodes[:, 1:]], axis=-1)
        lengths = np.linalg.norm(np.diff(rest, axis=1), axis=2)
        self._lengths, totals = lengths.ravel(), np.maximum(lengths.sum(axis=1), 1e-9)
        masses = np.outer(LINE_DENSITY * totals / segments, [1.0] * segments + [0.5]).ravel()
        self._set_nodes(rest.reshape(-1, 3), masses, self._segments.reshape(-1, 2))
        self._channel, self._driving_vertices = hair.lead, binding.corners
        self._guide_lengths = totals[:, None]

        self.pins, self._links = guides.greatest(holds.pins).ravel(), holds.links(guides)
        self.pins[nodes[:, 0]] = 1.0
        self.is_kinematic = self.pins >= KINEMATIC_PIN_WEIGHT
        self._soft_pins = np.flatnonzero((self.pins > 0.0) & ~self.is_kinematic)
        self._bundles = self._find_bundles()
        self._knots = guides.knots
        self._painted = guides.resampled(hair.paint("bending_attribute", 1.0))
        self._tune()

        self.unposed = dict(hair.fitting)
        unposed = hair.scalp if hair.unposed_scalp is None else hair.unposed_scalp
        self._to_rest_pose = self._root_axes(unposed[binding.corners])
        self._is_moving = False  # Whether the last step was one in which time ran.

    def _tune(self) -> None:
        bending, taper = self._settings.bending, self._settings.tip_bending
        self._rigidities = (bending * taper**self._knots * self._painted)[:, :-1]
        if not self._bundles.any():
            self.collides_with -= {self.name}

    def inherit(self, elements: ExplicitElements, old: Self, theirs: ExplicitElements) -> None:
        rods = elements.rods
        for name in ("orientation", "angular_velocity"):
            rods[name] = theirs.rods[name]
        rods["offset"] = theirs.rods["offset"] + theirs.rods["slack"] - rods["slack"]

    def carry(self, motion: Array) -> None:
        super().carry(motion)
        self._is_moving = False  # So the rods are placed anew, along its nodes.

    def collision_mesh(self, first_node: int) -> CollisionMesh:
        """It leaves out the first segments, which start in the scalp, and those that are pinned."""
        segments = self._segments[:, 1:].reshape(-1, 2)
        is_free = ~self.is_kinematic[segments].all(axis=1)
        triangles = (segments[is_free] if is_free.any() else segments[:1])[:, [0, 1, 1]].copy()
        codim = Codim(self.element_size, self._bundles, may_tunnel=True)
        return self._codim_mesh(first_node, triangles, codim)

    def _find_bundles(self) -> Indices:
        """A number for each node, which is the same for all those of guides that are tied together.

        Those do not collide with each other. In a ponytail, each would touch nearly all the rest.
        """
        width = self._rest.shape[1]
        is_tied = np.isin(np.arange(len(self._rest)), self._links // width)
        edges = np.concatenate([self._links, self._segments[is_tied].reshape(-1, 2)])
        return components(len(self.is_kinematic), *edges.T)

    def build_elements(self, gravity: Gravity) -> tuple[ExplicitElements, StableSubsteps]:
        settings, width = self._settings, self._rest.shape[1]
        self._gravity = self._groomed_gravity(gravity.first)
        rigidity = self._rigidities.mean(axis=1, keepdims=True) / LINE_DENSITY
        critical = critical_damping(self._guide_lengths, rigidity, gravity.strongest)
        self._damping = np.repeat(settings.damping * critical, width, axis=0)
        masses = self.point_masses.masses.reshape(-1, width)
        rods, dt = build_rods(self._rest, masses, self._rigidities, settings.twist, self._gravity)
        pins = np.zeros(len(self._soft_pins), MAX_DISTANCE)
        pins["nodes"] = self._soft_pins
        pins["frequency"] = pin_frequencies(self.pins[self._soft_pins])
        limits = np.concatenate([self._build_strain_limits(), self._build_ties()])
        elements = ExplicitElements(rods=rods, strain_limits=limits, max_distances=pins)
        self.read_back(elements)
        return elements, StableSubsteps(dt)

    def _build_strain_limits(self) -> StrainLimits:
        """A segment whose ends nearly meet may give as much as a longer one."""
        paddings = self._paddings.ravel()
        limits = strain_limits(
            self._segments.reshape(-1, 2), self._lengths + paddings, MAX_LENGTH_RATIO
        )
        limits["max_length"] -= paddings
        limits["rest_length"] = self._lengths
        return limits

    def _build_ties(self) -> StrainLimits:
        """Like a band, they keep nodes from parting, but not from closing up."""
        ends = self.point_masses.positions[self._links.T]
        ties = strain_limits(self._links, 0.0, 0.0)  # Without a rest length, they have no strain.
        ties["max_length"] = np.linalg.norm(ends[1] - ends[0], axis=1)
        ties["max_speed"] = MAX_CONTRACTION_RATE * self.element_size
        return ties

    def _groomed_gravity(self, gravity: Array) -> Array:
        """(guides, 3): the gravity under which each guide rests in its groomed shape.

        A groom was made either in its rig's rest pose or in the first frame's pose. It is taken to
        be the one in which it hangs lower.
        """
        unposed = np.einsum("gij,j->gi", self._to_rest_pose, gravity)
        posed, hangs = np.tile(gravity, (len(unposed), 1)), (self._rest - self._rest[:, :1]).sum(1)
        return unposed if (hangs * unposed).sum() > (hangs * posed).sum() else posed

    def begin_step(self, elements: ExplicitElements, step: BodyStep) -> Points:
        width, positions = self._rest.shape[1], step.positions
        before, after = (value_at(self._curves, fraction) for fraction in step.fractions)
        if not (self._is_moving and step.air):
            roots = quaternions_of(self._root_axes(before)).copy()
            place_rods(elements.rods, width, roots, positions, self._paddings)
        self._is_moving, axes = bool(step.air), self._root_axes(after)
        steer_roots(elements.rods, width, axes, step.dt)
        start, end = map(self.nodes_at, step.fractions)
        elements.max_distances["start"][:, :3] = start[self._soft_pins] - positions[0]
        elements.max_distances["move"][:, :3] = (end - start)[self._soft_pins]
        if not step.air:
            # Relaxation has no gravity and keeps no velocity. So the rods' preload is balanced
            # here, and the nodes are given the acceleration that takes them along with the scalp.
            balance = np.repeat(transform_vectors(axes, self._gravity), width, axis=0)
            return balance + 2.0 * (end - start) / step.dt**2
        # Drag draws a node's velocity to the air's, and damping to that of the groom on its scalp.
        lag = (end - start) / step.dt - step.velocities
        pushes, winds = step.air.effect_on(positions, step.velocities, self._settings.wind)
        drag = 0.5 * AIR_DENSITY * self._settings.drag * LOCK_WIDTH / LINE_DENSITY
        drags = drag * np.linalg.norm(winds, axis=1, keepdims=True)
        rates = drags + self._damping + 1e-30
        resistance = (drags * winds + self._damping * lag) * (stable_drag(rates, step.dt) / rates)
        return resistance + pushes

    def read_back(self, elements: ExplicitElements) -> None:
        self._orientations = orientations_of(elements.rods, *self._rest.shape[:2])

    def describe_node(self, node: int) -> str:
        return f"curve {self._strands[node // self._rest.shape[1]]}"

    def track(self, points: Points, sample: Sample) -> GuidePose:
        return GuidePose(points.copy(), self._orientations, sample[self._channel])

    def _root_axes(self, vertices: Points) -> Array:
        """(guides, 3, 3): the rotation of each root since the first frame."""
        return self._binding.carriers(vertices)[:, :3].copy()

    def _nodes_from(self, vertices: Points) -> Points:
        transforms = self._binding.carriers(vertices)
        return (self._draped @ transforms[:, :3] + transforms[:, 3:]).reshape(-1, 3)
