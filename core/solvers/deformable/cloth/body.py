"""A cloth: its nodes and elements, and how its mesh and its animation are bound to them."""

import copy
import math
from dataclasses import replace
from typing import Self

import numpy as np

from ....arrays import Array, Flags, Floats, Points
from ....collision.contact.meshes import Codim, CollisionMesh
from ....errors import BakeError
from ....geometry.areas import area_sums
from ....model.cloth import Cloth
from ....model.source import Sample
from ....model.tracks import VertexTrack
from ....numerics.batches import rebatched, unbatched
from ....numerics.graphs import components
from ....numerics.rigid_modes import PIECE, PointMasses, rigid_response, update_inertia
from ....numerics.vectors import TINY
from ....settings.cloth import STITCH_WEIGHT
from ...force_fields import AIR_DENSITY
from ...gravity import Gravity
from ..explicit import integrator  # noqa: F401  So that its kernels are compiled before the bake.
from ..explicit.body import BodyStep, ExplicitBody, StableSubsteps, critical_damping, stable_drag
from ..explicit.constants import MAX_CONTRACTION_RATE, SEWING_TIME
from ..explicit.max_distance import MAX_DISTANCE
from ..explicit.strain_limit import StrainLimits, strain_limits
from ..explicit.substeps import ExplicitElements
from ..pins import pin_frequencies
from . import constants
from .aerodynamics import air_accelerations
from .bending import build_fold_limits, build_hinges, hinge_spans
from .chambers import build_chambers, fullness_of, sewn_sides
from .creasing import yield_hinges
from .membrane import build_membranes, warp_directions
from .mesh import mesh_of
from .resizing import Resizing
from .seams import Seams
from .tearing import Cracks, lip_insets


class ClothBody(ExplicitBody):
    min_step_rate = constants.MIN_STEP_RATE
    _resizing: Resizing | None = None

    def __init__(self, cloth: Cloth) -> None:
        super().__init__(cloth)
        self._mesh = mesh = mesh_of(cloth)
        self._warps, settings = cloth.warps, cloth.settings
        self.unposed, self._is_worn = dict(cloth.fitting), cloth.wearer is not None
        self.first_stitches = mesh.stitches if cloth.is_sewn_first else None
        self.is_garment = bool(cloth.fitting) or cloth.is_sewn_first or cloth.is_sewn
        self.stitched_to, self.sewing_time = cloth.stitched_to, settings.sewing_time
        self.layer, self.start = settings.layer, cloth.start
        self._cracks = Cracks(mesh) if cloth.can_tear else None
        self._is_lip = np.zeros(len(mesh.vertices), bool)  # The nodes that a tear has split.
        self._pressure, self._has_burst = 0.0, False  # The first is what acts of the setting.
        self._take_mesh()
        self._seams = Seams(mesh.stitches, len(mesh.vertices), self.element_size)
        self._tune()
        is_stitched = self._paint("stitch_group", 0.0) >= STITCH_WEIGHT
        self.stitched_nodes = np.flatnonzero(is_stitched & bool(cloth.stitched_to))
        if settings.sealed and not len(self._chamber_faces):
            cause = "it is Sealed, but encloses no air"
            raise BakeError(cloth.name, cause, "Close its holes, or switch Sealed off")

    def _take_mesh(self) -> None:
        mesh = self._mesh
        self._driving_vertices, self._areas = mesh.vertices, mesh.node_areas()
        self._set_nodes(mesh.rest, self._areas, np.concatenate([mesh.edges, mesh.threads]))
        # The connected pieces, whose rigid motion is not damped.
        self._piece_of = components(len(mesh.rest), *np.concatenate([mesh.edges, mesh.stitches]).T)

    def _paint(self, setting: str, default: float) -> Floats:
        if setting not in self._paints:
            return np.full(len(self._areas), default)
        return self._mesh.mean_of(self._paints[setting])

    def _tune(self) -> None:
        settings, mesh, paint, areas = self._settings, self._mesh, self._paint, self._areas
        min_area = constants.MIN_NODE_MASS * np.median(areas[areas > 0.0])
        masses = settings.area_density * np.maximum(areas, min_area)
        masses[np.unique(mesh.stitches)] *= 1.0 if settings.pressure else constants.SEAM_LAYERS
        self.point_masses = self.point_masses._replace(masses=masses)
        self.max_initial_move = constants.MAX_INITIAL_MOVE * settings.thickness
        self._scales = self._rest_scales(paint("rest_group", 1.0))
        self._shrinkage = min(float(self._scales.min()), 1.0)
        weights = paint("tear_group", 1.0) * bool(settings.tear_stretch)
        can_tear = weights >= constants.MIN_TEAR_WEIGHT
        self._tear_strains = np.where(can_tear, settings.tear_stretch / weights.clip(TINY), np.inf)
        self._tune_pins()
        self._tune_pressure()
        pieces = np.zeros(self._piece_of.max() + 1, PIECE)
        pieces["is_free"] = np.bincount(self._piece_of, areas) > 0.0
        ratios = np.where(self.is_kinematic, constants.KINEMATIC_MASS_RATIO, 1.0)
        self._pieces = PointMasses(mesh.rest, masses * ratios, self._piece_of, pieces)

    def _tune_pins(self) -> None:
        settings, paint = self._settings, self._paint
        pins = settings.pin * self._mesh.greatest_of(self._paints.get("pin_group", 0.0))
        radii = settings.max_distance * paint("distance_group", 1.0)
        holds = settings.hold * paint("hold_group", 1.0) * (settings.max_distance > 0.0)
        self._take_pins(np.maximum(pins, holds * (radii == 0.0)))
        soft_pins = self._build_max_distances(0.0 * pins, pins)
        self._max_distances = np.concatenate([soft_pins, self._build_max_distances(radii, holds)])
        self.is_pinned = bool(self.is_kinematic.any() or len(self._max_distances))

    def _tune_pressure(self) -> None:
        """A closed cloth is inflated gradually, or its slack would whip about."""
        settings, mesh, acting = self._settings, self._mesh, abs(self._pressure)
        self._outward, self._chamber_faces = np.zeros(len(mesh.faces)), mesh.faces[:0]
        self._pressure, self.is_inflated = settings.pressure * (not self._has_burst), False
        if self._has_burst or not (settings.pressure or settings.sealed):
            return
        signs, is_closed = sewn_sides(mesh.rest, mesh.triangles, self._seams.weld_ids)
        wound = np.where(signs[:, None] < 0.0, mesh.triangles[:, ::-1], mesh.triangles)
        self._outward = signs[mesh.has_plane]
        if is_closed.any() and settings.pressure:
            slack = max(1.0 - fullness_of(mesh.rest, wound[is_closed]), constants.MIN_SLACK)
            start = max(constants.FIRST_PRESSURE * settings.area_density / slack, acting)
            self._pressure, self.is_inflated = min(max(settings.pressure, -start), start), True
        self._chamber_faces = wound[is_closed & (signs != 0.0) & settings.sealed]

    def collision_mesh(self, first_node: int) -> CollisionMesh:
        seams, mesh, rest = self._seams, self._mesh, self._shrinkage * self._mesh.rest
        if self._is_lip.any():
            rest = rest + lip_insets(mesh, rest, self._is_lip)
        edge, gaps = self._shrinkage * self.element_size, seams.max_gaps(rest, mesh.faces)
        codim = Codim(edge, seams.weld_ids, max_gaps=gaps, layer=self.layer)
        own = self._codim_mesh(first_node, mesh.triangles, codim)
        return replace(own, rest=seams.laid_apart(rest, mesh.triangles))

    def build_elements(self, gravity: Gravity) -> tuple[ExplicitElements, StableSubsteps]:
        settings, mesh, (rest, masses, *_) = self._settings, self._mesh, self.point_masses
        faces, paint, pressure = mesh.faces, self._paint, settings.pressure * (not self._has_burst)
        density, rigidity, g = settings.area_density, settings.bending, constants.STANDARD_GRAVITY
        critical = critical_damping(self.size, rigidity / density, gravity.strongest)
        self._damping = settings.damping * critical
        warps = np.zeros_like(rest) if self._warps is None else self.on_nodes(self._warps)
        warp, weld_ids = warp_directions(rest, faces, warps, settings.grain), self._seams.weld_ids
        stiffening = settings.stiffening ** paint("stiffness_group", 0.0)
        paints = (
            paint("compression_group", 0.0),
            paint("elastic_group", 0.0),
            stiffening,
            self._scales,
        )
        pressures = self._outward * self._pressure
        membranes, dt = build_membranes(rest, faces, masses, settings, warp, paints, pressures)
        # Bending is damped for folds as wide as the length that droops under its own weight.
        damping_time = 2.0 * settings.damping * math.sqrt(math.cbrt(rigidity / (density * g)) / g)
        # A cushion's seams are sharp folds. A garment's are pressed flat.
        flat_ids = np.arange(len(rest), dtype=np.int32) if settings.pressure else weld_ids
        hinges, bending_dt, self._hinge_ids = build_hinges(
            self._shrinkage * rest,
            faces,
            masses,
            self.is_kinematic,
            flat_ids,
            rigidity,
            stiffening,
            damping_time,
            dt,
        )
        self._yield_angles = self._yield_angles_of(hinges)

        is_free = ~self.is_kinematic[mesh.edges].all(axis=1)
        edges = mesh.edges[is_free]
        lengths = mesh.lengths[is_free] * self._scales[edges].mean(axis=1)
        stitches = strain_limits(self._seams.stitches, 0.0, 0.0)  # They come first.
        limits = [stitches, strain_limits(edges, lengths, self._max_ratios(edges))]
        # This bounds an edge's force, and a short one must bear as much as its neighbours.
        limits[1]["max_speed"] = MAX_CONTRACTION_RATE * np.maximum(lengths, self.element_size / 2.0)
        elements = ExplicitElements(
            membranes,
            hinges,
            strain_limits=np.concatenate(limits),
            fold_limits=build_fold_limits(mesh.diagonals, rest, faces),
            max_distances=self._max_distances.copy(),
        )
        dt = min(dt, bending_dt)
        if pressure:  # Its tension is about p times the size, and the limits must bear it.
            stiffness = abs(pressure) * self.size / (density * self.element_size**2)
            dt = min(dt, math.sqrt(constants.PRESSURE_YIELD / stiffness))
            rate = constants.PRESSURE_YIELD / dt
            elements.strain_limits["max_speed"] *= max(rate / MAX_CONTRACTION_RATE, 1.0)
        if len(self._chamber_faces):
            air = (rest, self._chamber_faces, weld_ids, 1.0 / masses, pressure)
            chambers, chamber_faces, air_dt = build_chambers(*air)
            elements = elements._replace(chambers=chambers, chamber_faces=chamber_faces)
            dt = min(dt, air_dt)
        return elements, StableSubsteps(dt, bending_dt)

    def _max_ratios(self, pairs: Array) -> Floats:
        """How far some pairs of nodes may stretch. Where it can tear, it must get that far."""
        limit = constants.STRAIN_LIMIT_FRACTIONS[self.is_garment] * self._settings.max_stretch
        tearing = np.nan_to_num(self._tear_strains[pairs].min(axis=1), posinf=0.0)
        return 1.0 + np.maximum(limit, constants.TEAR_LIMIT_RATIO * tearing)

    def _yield_angles_of(self, hinges: Array) -> Array:
        count = len(self._hinge_ids) * bool(radius := self._settings.crease_radius)
        widths = unbatched(hinges["min_heights"])[:count].mean(axis=1) / constants.MIN_HINGE_HEIGHT
        weights = self._paint("crease_group", 1.0)[unbatched(hinges["nodes"])[:count, :2]]
        return (widths / np.maximum(radius * weights.mean(axis=1), 1e-9)).astype(np.float32)

    def inherit(self, elements: ExplicitElements, old: Self, theirs: ExplicitElements) -> None:
        self._resizing = None
        if not len(self.parents) and not np.array_equal(old._scales, self._scales):
            edges = self._mesh.edges[~self.is_kinematic[self._mesh.edges].all(axis=1)]
            ratios = (
                old._scales[each].mean(axis=1) / self._scales[each].mean(axis=1)
                for each in (self._mesh.faces, edges)
            )
            self._resizing = Resizing(elements, *ratios)
        elements.membranes["strains"] = theirs.membranes["strains"]
        _, own, kept = np.intersect1d(self._hinge_ids, old._hinge_ids, True, return_indices=True)
        for name in ("rest", "angle"):
            rows = unbatched(elements.hinges[name])
            rows[own] = unbatched(theirs.hinges[name])[kept]
            elements.hinges[name] = rebatched(rows, 8)
        if len(elements.chambers) == len(theirs.chambers):
            for name in ("full_volume", "volume"):
                elements.chambers[name] = theirs.chambers[name]
            if abs(self._settings.pressure) < abs(old._settings.pressure):  # It lets air out.
                elements.chambers["full_volume"] = 0.0

    def torn(self, positions: Points, dt: float) -> tuple[Self, Points] | None:
        if not (self._cracks and self.is_released and self._settings.tear_stretch):
            return None
        mesh, parents, is_kept = self._mesh, self.parents[:0], self._holding_stitches(positions)
        loads = self._cracks.loads(mesh, positions, self._scales, self._tear_strains)
        reach = math.ceil(constants.CRACK_SPEED * dt / self.element_size)
        if self._cracks.spread(loads, reach, self.is_kinematic[mesh.triangles].any(axis=1)):
            mesh, parents = self._cracks.split(mesh)
        if is_kept.all() and not len(parents):
            return None
        body, rows = copy.copy(self), np.append(np.arange(len(positions)), parents)
        body._mesh, body.parents = replace(mesh, stitches=mesh.stitches[is_kept]), parents
        body._seams = self._seams.keeping(is_kept, len(rows))
        is_split = np.isin(rows, parents)
        body._is_lip = self._is_lip[rows] | is_split
        body._glide = self._glide and self._glide._replace(controls=self._glide.controls[:, rows])
        body._has_burst |= self.is_inflated or bool(len(self._chamber_faces))
        body._curves, body._node_curves = self._curves[:, rows], None
        body._take_mesh()
        body._tune()
        is_moved = is_split & ~body.is_kinematic
        return body, positions[rows] + lip_insets(body._mesh, positions[rows], is_moved)

    def _holding_stitches(self, positions: Points) -> Flags:
        """Those of a closed seam rip when the edges at both of their ends are strained too far."""
        mesh, edges = self._mesh, self._mesh.edges
        if not (len(mesh.stitches) and self._seams.are_closed):
            return np.ones(len(mesh.stitches), bool)
        lengths = np.linalg.norm(np.subtract(*positions[edges.T]), axis=1)
        strains = np.zeros(len(positions))
        ratios = lengths / (mesh.lengths * self._scales[edges].mean(axis=1))
        np.maximum.at(strains, edges, ratios[:, None] - 1.0)
        return (strains < self._settings.seam_strength * self._tear_strains)[mesh.stitches].any(1)

    def shortcuts(self) -> StrainLimits:
        pairs, lengths = hinge_spans(self._mesh.rest, self._mesh.faces)
        lengths = lengths * self._scales[pairs].mean(axis=1)
        return strain_limits(pairs, lengths, self._max_ratios(pairs))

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
        if self._resizing:
            self._resizing.apply(elements, step.fractions[1])
            self._resizing = None if math.isclose(step.fractions[1], 1.0) else self._resizing
        if self.is_inflated and self._pressure != settings.pressure and self.is_released:
            before, growth = self._pressure, math.exp(step.dt / constants.INFLATION_TIME)
            self._pressure = min(before * growth, settings.pressure, key=abs)
            elements.membranes["pressure"] *= self._pressure / before
        yield_hinges(elements.hinges, self._yield_angles)
        pushes, winds = step.air.effect_on(positions, step.velocities, settings.wind)
        # `area_sums` gives each node six times its area.
        areas, drag = (
            area_sums(positions, self._mesh.faces),
            0.5 * AIR_DENSITY * settings.drag / 6.0,
        )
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
        if not self.is_released:
            return self.waiting_track(sample)
        nodes = self._mesh.node_of
        offsets = self._seams.shown(points)[nodes] - sample[self._channel]
        is_fixed = self.is_kinematic[nodes] & (not (self._is_worn or self.is_catching))
        offsets[is_fixed | (nodes < 0)] = 0.0
        return VertexTrack(offsets.astype(np.float32))

    def _build_max_distances(self, radii: Floats, weights: Floats) -> Array:
        nodes = np.flatnonzero((weights > 0.0) & ~self.is_kinematic)
        limits = np.zeros(len(nodes), MAX_DISTANCE)
        limits["nodes"], limits["radius"] = nodes, radii[nodes]
        limits["frequency"] = pin_frequencies(weights[nodes])
        return limits

    def _initial_velocities(self) -> Array:
        return np.array(self._settings.velocity)
