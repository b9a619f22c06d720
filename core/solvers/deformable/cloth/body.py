"""A cloth: its nodes and elements, and how its mesh and its animation are bound to them."""

import math
from dataclasses import replace

import numpy as np

from ....arrays import Array, Floats, Points
from ....collision.contact.meshes import Codim, CollisionMesh
from ....errors import BakeError
from ....geometry.areas import area_sums
from ....geometry.bvh import order_for_bvh
from ....geometry.normals import area_vectors
from ....geometry.sides import is_back_face, wound_alike
from ....geometry.weld import average_over_welds
from ....model.cloth import Cloth
from ....model.source import Sample
from ....model.tracks import VertexTrack
from ....numerics.graphs import components, neighbours_in, owners_of
from ....numerics.rigid_modes import PIECE, PointMasses, rigid_response, update_inertia
from ....numerics.vectors import TINY
from ....settings.cloth import STITCH_WEIGHT
from ...force_fields import AIR_DENSITY
from ...gravity import Gravity
from ..constants import KINEMATIC_PIN_WEIGHT
from ..explicit import integrator  # noqa: F401  So that its kernels are compiled before the bake.
from ..explicit.body import BodyStep, ExplicitBody, StableSubsteps, critical_damping, stable_drag
from ..explicit.constants import MAX_CONTRACTION_RATE, MIN_PART_NODES, SEWING_TIME
from ..explicit.max_distance import MAX_DISTANCE
from ..explicit.strain_limit import StrainLimits, strain_limits
from ..explicit.substeps import ExplicitElements
from ..pins import pin_frequencies
from . import constants
from .aerodynamics import air_accelerations
from .bending import build_fold_limits, build_hinges, hinge_spans
from .chambers import build_chambers, fullness_of, sewn_sides
from .membrane import build_membranes, warp_directions
from .seams import Seams, least_lengths, welded_panels


class ClothBody(ExplicitBody):
    """Its nodes are the welded vertices that have a face, or are sewn to one that has."""

    min_step_rate = constants.MIN_STEP_RATE

    def __init__(self, cloth: Cloth) -> None:
        self._settings = settings = cloth.settings
        stitches = cloth.seams if settings.sewing_time else cloth.seams[:0]
        labels, chosen, triangles = welded_panels(cloth.rest, cloth.triangles, stitches)
        points = cloth.rest[chosen]
        triangles = wound_alike(points, triangles[~is_back_face(points, triangles)])
        corners = points[triangles]
        longest = np.square(corners - np.roll(corners, 1, axis=1)).sum(axis=2).max(axis=1)
        face_areas = np.linalg.norm(area_vectors(points, triangles), axis=1)
        if not (has_plane := face_areas > constants.MIN_TRIANGLE_ASPECT * longest).any():
            cause = "it has no faces with any size"
            raise BakeError(cloth.name, cause, "Model it, or remove Cloth")
        # The nodes keep the order of their vertices, which suits the processor's cache.
        sewn = labels[stitches]
        seam_of = components(len(chosen), *sewn.T)
        used = np.flatnonzero(np.isin(seam_of, seam_of[triangles]))
        used = used[np.argsort(chosen[used])]
        if len(used) >= 2 * MIN_PART_NODES:  # Neighbours must then be in the same part.
            used = used[order_for_bvh(points, used[:, None])]
        node_of = np.full(len(chosen), -1, np.int32)
        node_of[used] = np.arange(len(used))
        order = np.argsort(node_of[triangles].min(axis=1), kind="stable")
        triangles, has_plane, face_areas = triangles[order], has_plane[order], face_areas[order]
        self._node_of, self._driving_vertices = node_of[labels], chosen[used]
        self._triangles, self._diagonals = node_of[triangles], self._node_of[cloth.diagonals]
        self._faces, rest = self._triangles[has_plane], cloth.rest[self._driving_vertices]

        thirds = np.repeat(face_areas[has_plane] / 3.0, 3)
        areas = np.bincount(self._faces.ravel(), thirds, len(rest))
        min_area = constants.MIN_NODE_MASS * np.median(areas[areas > 0.0])
        masses = settings.area_density * np.maximum(areas, min_area)
        neighbours = neighbours_in(len(rest), self._triangles)
        edges = np.column_stack([owners_of(neighbours), neighbours.items])
        self._edges = edges[edges[:, 0] < edges[:, 1]]
        seams = node_of[sewn]
        seams = seams[(seams >= 0).all(axis=1) & (seams[:, 0] != seams[:, 1])]
        masses[np.unique(seams)] *= 1.0 if settings.pressure else constants.SEAM_LAYERS
        is_lone = np.diff(neighbours.starts) == 0  # Its seams then serve as its edges.
        threads = seams[is_lone[seams].any(axis=1)]
        super().__init__(cloth, rest, masses, np.concatenate([self._edges, threads]))
        self._seams = Seams(seams, len(rest), self.element_size)
        self._lengths = least_lengths(self._edges, cloth.rest, cloth.triangles, self._node_of)
        self.max_initial_move = constants.MAX_INITIAL_MOVE * settings.thickness
        self.unposed, self._is_worn = dict(cloth.fitting), cloth.wearer is not None
        self.first_stitches, self.layer = seams if cloth.is_sewn_first else None, settings.layer
        self.is_garment = bool(cloth.fitting) or cloth.is_sewn_first or cloth.is_sewn
        fraction = constants.STRAIN_LIMIT_FRACTIONS[self.is_garment]
        self._max_ratio = 1.0 + fraction * settings.max_stretch
        self._warps = np.zeros_like(rest) if cloth.warps is None else self.on_nodes(cloth.warps)

        def paint(setting: str, default: float) -> Floats:
            weights = cloth.paints.get(setting, np.full(len(labels), default))
            return average_over_welds(weights, labels)[self._driving_vertices]

        pins = np.zeros(len(chosen))
        np.maximum.at(pins, labels, cloth.paints.get("pin_group", 0.0))
        pins, self._stiffening = pins[used], settings.stiffening ** paint("stiffness_group", 0.0)
        self._bunching, self._elastic = paint("compression_group", 0.0), paint("elastic_group", 0.0)
        radii = settings.max_distance * paint("distance_group", 1.0)
        holds = settings.hold * paint("hold_group", 1.0) * (settings.max_distance > 0.0)
        self.is_kinematic = np.maximum(pins, holds * (radii == 0.0)) >= KINEMATIC_PIN_WEIGHT
        soft_pins = self._build_max_distances(0.0 * pins, pins)
        self._max_distances = np.concatenate([soft_pins, self._build_max_distances(radii, holds)])
        self.is_pinned = bool(self.is_kinematic.any() or len(self._max_distances))

        self.stitched_to, self.sewing_time = cloth.stitched_to, settings.sewing_time
        is_stitched = paint("stitch_group", 0.0) >= STITCH_WEIGHT
        self.stitched_nodes = np.flatnonzero(is_stitched & bool(cloth.stitched_to))
        self._outward, self._chamber_faces = np.zeros(len(self._faces)), self._faces[:0]
        self._inflation = 1.0  # The fraction of its Pressure that acts.
        if settings.pressure or settings.sealed:
            signs, is_closed = sewn_sides(rest, self._triangles, self._seams.weld_ids)
            wound = np.where(signs[:, None] < 0.0, self._triangles[:, ::-1], self._triangles)
            self._outward = signs[has_plane]
            if is_closed.any() and settings.pressure:
                slack = max(1.0 - fullness_of(rest, wound[is_closed]), constants.MIN_SLACK)
                start = (
                    constants.FIRST_PRESSURE
                    * settings.area_density
                    / abs(settings.pressure * slack)
                )
                self._inflation, self.is_inflated = min(start, 1.0), True
            self._chamber_faces = wound[is_closed & (signs != 0.0) & settings.sealed]
        if settings.sealed and not len(self._chamber_faces):
            cause = "it is Sealed, but encloses no air"
            raise BakeError(cloth.name, cause, "Close its holes, or switch Sealed off")
        # The connected pieces, whose rigid motion is not damped.
        piece_of = components(len(rest), *np.concatenate([self._edges, seams]).T)
        pieces = np.zeros(piece_of.max() + 1, PIECE)
        pieces["is_free"] = np.bincount(piece_of, areas) > 0.0
        ratios = np.where(self.is_kinematic, constants.KINEMATIC_MASS_RATIO, 1.0)
        self._pieces = PointMasses(rest, masses * ratios, piece_of, pieces)

    def collision_mesh(self, first_node: int) -> CollisionMesh:
        seams, rest = self._seams, self.point_masses.positions
        gaps = seams.max_gaps(rest, self._faces)
        codim = Codim(self.element_size, seams.weld_ids, max_gaps=gaps, layer=self.layer)
        mesh = self._codim_mesh(first_node, self._triangles, codim)
        return replace(mesh, rest=seams.laid_apart(rest, self._triangles))

    def build_elements(self, gravity: Gravity) -> tuple[ExplicitElements, StableSubsteps]:
        settings, faces, (rest, masses, *_) = self._settings, self._faces, self.point_masses
        density, rigidity, g = settings.area_density, settings.bending, constants.STANDARD_GRAVITY
        critical = critical_damping(self.size, rigidity / density, gravity.strongest)
        self._damping = settings.damping * critical
        warp = warp_directions(rest, faces, self._warps, settings.grain)
        paints, weld_ids = (self._bunching, self._elastic, self._stiffening), self._seams.weld_ids
        membranes, dt = build_membranes(
            rest, faces, masses, settings, warp, paints, self._outward * self._inflation
        )
        # Bending is damped for folds as wide as the length that droops under its own weight.
        damping_time = 2.0 * settings.damping * math.sqrt(math.cbrt(rigidity / (density * g)) / g)
        # A cushion's seams are sharp folds. A garment's are pressed flat.
        flat_ids = np.arange(len(rest), dtype=np.int32) if settings.pressure else weld_ids
        hinges, bending_dt = build_hinges(
            rest,
            faces,
            masses,
            self.is_kinematic,
            flat_ids,
            rigidity,
            self._stiffening,
            damping_time,
            dt,
        )

        is_free = ~self.is_kinematic[self._edges].all(axis=1)
        edges, lengths = self._edges[is_free], self._lengths[is_free]
        stitches = strain_limits(self._seams.stitches, 0.0, 0.0)  # They come first.
        limits = [stitches, strain_limits(edges, lengths, self._max_ratio)]
        # This bounds an edge's force, and a short one must bear as much as its neighbours.
        limits[1]["max_speed"] = MAX_CONTRACTION_RATE * np.maximum(lengths, self.element_size / 2.0)
        elements = ExplicitElements(
            membranes,
            hinges,
            strain_limits=np.concatenate(limits),
            fold_limits=build_fold_limits(self._diagonals, rest, faces),
            max_distances=self._max_distances.copy(),
        )
        dt = min(dt, bending_dt)
        if settings.pressure:  # Its tension is about p times the size, and the limits must bear it.
            stiffness = abs(settings.pressure) * self.size / (density * self.element_size**2)
            dt = min(dt, math.sqrt(constants.PRESSURE_YIELD / stiffness))
            rate = constants.PRESSURE_YIELD / dt
            elements.strain_limits["max_speed"] *= max(rate / MAX_CONTRACTION_RATE, 1.0)
        if len(self._chamber_faces):
            air = (rest, self._chamber_faces, weld_ids, 1.0 / masses, settings.pressure)
            chambers, chamber_faces, air_dt = build_chambers(*air)
            elements = elements._replace(chambers=chambers, chamber_faces=chamber_faces)
            dt = min(dt, air_dt)
        return elements, StableSubsteps(dt, bending_dt)

    def shortcuts(self) -> StrainLimits:
        spans = hinge_spans(self.point_masses.positions, self._faces)
        return strain_limits(*spans, self._max_ratio)

    def begin_step(self, elements: ExplicitElements, step: BodyStep) -> Points:
        settings, positions = self._settings, step.positions
        if len(nodes := self._max_distances["nodes"]):
            start, end = (self.nodes_at(fraction)[nodes] for fraction in step.fractions)
            elements.max_distances["start"][:, :3] = start - positions[0]
            elements.max_distances["move"][:, :3] = end - start
        if count := len(self._seams.stitches):
            duration = self.sewing_time if step.air else SEWING_TIME
            is_closing = self.is_released and (step.air or self.stitch_guides is not None)
            limits, progress = elements.strain_limits[:count], bool(is_closing) * step.dt / duration
            self._seams.close(limits, positions, progress, step.dt)
            if not self._seams.are_closed:  # Air escapes until then.
                elements.chambers["full_volume"] = 0.0
        if not step.air:
            return np.zeros_like(positions)
        if self._inflation < 1.0 and self.is_released:
            before, growth = self._inflation, math.exp(step.dt / constants.INFLATION_TIME)
            self._inflation = min(before * growth, 1.0)
            elements.membranes["pressure"] *= self._inflation / before
        pushes, winds = step.air.effect_on(positions, step.velocities, settings.wind)
        # `area_sums` gives each node six times its area.
        areas, drag = area_sums(positions, self._faces), 0.5 * AIR_DENSITY * settings.drag / 6.0
        speed = math.sqrt(np.einsum("ni,ni->n", winds, winds).mean())
        flutter = speed * math.sqrt(6.0 * drag / (settings.area_density * self.element_size))
        self.max_step = max(constants.MAX_FLUTTER_ANGLE / (flutter + TINY), constants.MIN_AIR_STEP)
        air_accelerations(areas, self.point_masses.masses, drag, settings.lift, step.dt, winds)
        if settings.linear_drag:
            winds -= step.velocities * stable_drag(np.array(settings.linear_drag), step.dt)
        return winds + pushes + self._damping_accelerations(step)

    def _damping_accelerations(self, step: BodyStep) -> Points:
        """Viscosity hardly affects the slowest waves, so all non-rigid motion is also damped."""
        pieces = self._pieces._replace(positions=step.positions)
        update_inertia(pieces)
        rigid = rigid_response(pieces, step.velocities * pieces.masses[:, None])
        return (rigid - step.velocities) * stable_drag(self._damping, step.dt)

    def describe_node(self, node: int) -> str:
        return f"vertex {self._driving_vertices[node]}"

    def track(self, points: Points, sample: Sample) -> VertexTrack:
        nodes = self._node_of
        offsets = self._seams.shown(points)[nodes] - sample[self._channel]
        is_fixed = self.is_kinematic[nodes] & (not self._is_worn)  # Worn pins give a little.
        offsets[is_fixed | (nodes < 0) | (not self.is_released)] = 0.0
        return VertexTrack(offsets.astype(np.float32))

    def _build_max_distances(self, radii: Floats, weights: Floats) -> Array:
        nodes = np.flatnonzero((weights > 0.0) & ~self.is_kinematic)
        limits = np.zeros(len(nodes), MAX_DISTANCE)
        limits["nodes"], limits["radius"] = nodes, radii[nodes]
        limits["frequency"] = pin_frequencies(weights[nodes])
        return limits

    def _initial_velocities(self) -> Array:
        return np.array(self._settings.velocity)
