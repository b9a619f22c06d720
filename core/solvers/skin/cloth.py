"""The Cloth layer: a sheet that hangs from its animation, such as a wing's membrane or a wattle.

It is section 13.2.2 of Game Physics Pearls (2010). Each vertex has a spring of no length to where
the layers above put it. Its frequency is that of a pin of the weight 1 - w, for the layer's weight
w, so a vertex of weight 0 follows exactly, and one of weight 1 is free. The sheet itself is solved
by XPBD in small steps (Macklin and others, 2019), with these constraints:

    edge     |a - b| = l                l is the rest length, or the animated one if that is longer
    hinge    sum over its four corners of  k u = 0,  with the k of Bergou and others (2006)
    tether   |a - anchor| <= the distance along the sheet to the nearest vertex of weight 0

u is the offset from the animation. It is what is integrated, so a cut carries the sheet along.
"""

import math

import numpy as np

from ...arrays import Array, Floats, Points
from ...geometry.sides import wedges_of
from ...geometry.surface_paths import propagate_max
from ...model.skin import Layer
from ...numerics.cubic import value_at
from ...numerics.graphs import components
from ...numerics.ramps import limited
from ...settings.skin import ClothLayerSettings
from ..force_fields import AIR_DENSITY, Air
from . import cloth_kernels as kernels
from .constants import (
    CLOTH_CLEARANCE,
    CLOTH_ROUND_RATE,
    CLOTH_SUBSTEPS,
    HALF_HOLD_FREQUENCY,
    MAX_ACCELERATION,
    MAX_DENT_DEPTH,
)
from .deformer import SkinMotion
from .mesh import SkinMesh
from .offset_layer import OffsetLayer


class ClothLayer(OffsetLayer):
    has_inertia = True
    vectors = ("offsets", "velocities")
    cost = 25.0

    def __init__(self, layer: Layer, mesh: SkinMesh) -> None:
        super().__init__(layer, mesh)
        assert isinstance(layer.settings, ClothLayerSettings)
        self._settings, self._pressers = layer.settings, layer.pressers
        is_free = (layer.weights > 0.0) & (
            np.bincount(mesh.triangles.ravel(), minlength=mesh.count) > 0
        )
        self._weights = np.where(is_free, 1.0, 0.0)
        self.state = {"offsets": np.zeros((mesh.count, 3)), "velocities": np.zeros((mesh.count, 3))}
        self._sheet = (
            _sheet_of(mesh, layer.weights * is_free, layer.settings) if is_free.any() else None
        )

    def offsets(self, motion: SkinMotion) -> Points:
        if self._sheet and motion.dt:
            self._advance(self._sheet, motion)
        return self.state["offsets"].copy()

    def _advance(self, sheet: kernels.Sheet, motion: SkinMotion) -> None:
        """Each round takes the loads and the colliders' planes anew, for some substeps."""
        mesh, context, settings = self.mesh, self.mesh.context, self._settings
        offsets, velocities = self.state["offsets"], self.state["velocities"]
        rounds = math.ceil(0.999 * motion.dt * CLOTH_ROUND_RATE * context.effort)
        dt, felt = motion.dt / rounds, 6.0 / motion.dt**2 * np.diff(motion.curves, 2, axis=0)
        reach, colliders = MAX_DENT_DEPTH * mesh.size, mesh.colliders
        shown = motion.points + offsets
        colliders.load_near(
            np.array([[shown.min(axis=0) - reach, shown.max(axis=0) + reach]]), self._pressers
        )
        parts = np.flatnonzero(
            np.isin(colliders.names, list(self._pressers)) & (colliders.liquid_densities() == 0.0)
        ).astype(np.int32)
        start, planes = motion.curves[0], np.zeros((mesh.count, 4))
        for index in range(rounds):
            end, points = value_at(motion.curves, (index + 1) / rounds), start + offsets
            loads = context.gravity.now * settings.gravity - limited(
                felt[0] + (index + 0.5) / rounds * (felt[1] - felt[0]), MAX_ACCELERATION
            )
            animated = limited((end - start) / dt, mesh.size / motion.dt)
            pushes, winds = Air(context.fields, (index + 1) / rounds, dt, context.travel).effect_on(
                points, animated + velocities, settings.wind
            )
            drags = settings.drag * AIR_DENSITY / (2.0 * settings.density)
            if len(parts):
                surfaces = colliders.surfaces_at(index / rounds)
                moves = (end - start) + dt * velocities
                kernels.find_planes(
                    surfaces,
                    parts,
                    (index / rounds, (index + 1) / rounds),
                    points,
                    moves,
                    sheet.inverse_masses,
                    CLOTH_CLEARANCE * mesh.size,
                    planes,
                )
            air = (mesh.normals(points), winds, drags)
            kernels.take_substeps(
                sheet,
                mesh.rest,
                start,
                end,
                loads + pushes,
                air,
                planes,
                dt,
                CLOTH_SUBSTEPS,
                offsets,
                velocities,
                np.empty_like(offsets),
            )
            start = end


def _sheet_of(mesh: SkinMesh, weights: Floats, settings: ClothLayerSettings) -> kernels.Sheet:
    rest, membrane, is_free = mesh.first_rest, mesh.membrane, weights > 0.0
    inverse_masses = is_free / (settings.density * membrane.masses * membrane.mean_area)
    lengths = membrane.lengths
    # A piece that is free all over would fall off, so it is half held until it is painted.
    piece_of = components(mesh.count, lengths.rows(), lengths.columns)
    weights = np.where(np.bincount(piece_of, weights < 1.0)[piece_of], weights, 0.5)
    frequencies = HALF_HOLD_FREQUENCY * np.sqrt((1.0 - weights) / np.maximum(weights, 1e-6))
    edges = np.column_stack([lengths.rows(), lengths.columns]).astype(np.int32)
    edges = edges[(edges[:, 0] < edges[:, 1]) & is_free[edges].any(axis=1)]

    wedges = wedges_of(rest, mesh.triangles)
    hinges = wedges.corners.T[(wedges.fans == 2) & (wedges.corners[2] < wedges.corners[3])]
    hinges = np.ascontiguousarray(hinges[is_free[hinges].any(axis=1)], np.int32)
    a, b, c, d = np.moveaxis(rest[hinges], 1, 0)

    def cotangents(apex: Array, one: Array, other: Array) -> Array:
        u, v = one - apex, other - apex
        return ((u * v).sum(axis=1) / (np.linalg.norm(np.cross(u, v), axis=1) + 1e-30)).clip(
            -1e2, 1e2
        )

    ac = cotangents(a, b, c)
    ad = cotangents(a, b, d)
    bc = cotangents(b, a, c)
    bd = cotangents(b, a, d)
    areas = np.linalg.norm(np.cross(b - a, [c - a, d - a]), axis=2).sum(axis=0) / 2.0
    shares = np.column_stack([bc + bd, ac + ad, -ac - bc, -ad - bd])
    compliances = areas / (3.0 * max(settings.bending, 1e-30))

    span = 1e3 * mesh.size  # Longer than any path.
    nearness = np.where(is_free, -np.inf, span)
    anchors = propagate_max(lengths, nearness, 0.0)
    return kernels.Sheet(
        inverse_masses,
        frequencies,
        settings.damping,
        edges,
        hinges,
        shares,
        compliances,
        anchors,
        span - nearness,
        mesh.first_rest,
    )
