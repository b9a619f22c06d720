"""The Flesh layer: an elastic solid between the skin and the bones (`core/elasticity`).

Each node is u from its goal G, which is where the animation alone takes it (`goals.py`):

    m (u'' + G'') = -grad U(G + u)  -  m w^2 u  -  2 m w u'  +  m (g + s + f)

    U  the energy of the flesh, of its muscles (`fibres.py`), its membrane and its contacts
    w  the frequency of the spring to the bone, which is low outside the bones' cores (`bones.py`)
    g  gravity, and s the stress that bears it in the rest pose
    f  the force fields

BDF2 integrates u and not G + u, so a cut in the animation carries the flesh along. The solid keeps
the size that the character had on the first frame, and its result is scaled.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....arrays import Array, Points
from ....collision.contact.separation import Separator, Surface
from ....elasticity.solid import ElasticSolid, Pins, Substance
from ....elasticity.springs import CONTACT
from ....errors import BakeError
from ....geometry.areas import area_sums
from ....geometry.normals import enclosed_volume, unit_rows
from ....geometry.sides import wound_alike
from ....geometry.weld import diagonal, is_closed
from ....model.skin import Layer
from ....model.tracks import Note
from ....numerics.bdf2 import H_PER_DT, Bdf2State, StepSize
from ....numerics.blocks import inner
from ....numerics.cubic import value_at
from ....numerics.lanes import load_points, points_of
from ....numerics.ramps import limited, smoothstep
from ....numerics.vectors import TINY
from ....settings.skin import FleshSettings
from ..constants import MAX_ACCELERATION, MAX_DENT_DEPTH
from ..deformer import SkinMotion
from ..mesh import SkinMesh
from ..offset_layer import OffsetLayer
from ..pushers import Pushers
from . import constants
from .bones import hold_of
from .contact import FleshContact
from .fibres import Fibres
from .goals import Goals
from .volume import FleshVolume


@dataclass
class _Body:
    """All that changes from step to step."""

    solid: ElasticSolid
    contact: FleshContact
    offsets: Bdf2State  # Its positions are u.
    goals: Points  # G, at the end of the last step.
    has_converged: bool = True  # In that step.


class FleshLayer(OffsetLayer):
    has_inertia = True
    cost = 60.0

    def __init__(self, layer: Layer, mesh: SkinMesh) -> None:
        super().__init__(layer, mesh)
        assert isinstance(layer.settings, FleshSettings)
        self._settings = settings = layer.settings
        fat, firm = (layer.paints.get(e, np.zeros(mesh.count)) for e in ("fat_group", "firm_group"))
        hardness = np.maximum(
            mesh.hardness * (1.0 - fat), smoothstep(firm, *constants.FIRM_AS_BONE)
        )
        self._gains = layer.weights * (1.0 - hardness)
        self._weights = np.where(self._gains > 0.0, 1.0, 0.0)
        no_volume = (
            "its Flesh layer does nothing, as it has no volume",
            "Use a Cloth layer for a sheet",
        )
        all_bone = (
            "its Flesh layer does nothing, as all of it is hard or has no bone",
            "Choose a Fat Paint for what should wobble",
        )
        if not len(mesh.triangles) or not self._gains.any():
            self._note(*(all_bone if len(mesh.triangles) else no_volume))
            return
        self._triangles = triangles = wound_alike(mesh.first_rest, mesh.triangles)
        gap = constants.REST_GAP * mesh.size
        share = min(diagonal(mesh.first_rest) / mesh.size, 1.0) ** 2
        count = max(round(share * settings.tet_count), constants.MIN_TETRAHEDRA)
        try:
            self._volume = volume = FleshVolume(mesh.name, mesh.first_rest, triangles, count, gap)
        except BakeError:  # A character's meshes often include sheets, such as lashes.
            self._note(*no_volume)
            return
        hold = hold_of(mesh, volume, hardness, fat)
        if hold.is_rigid.all():
            self._note(*all_bone)
            return
        self._goals = Goals(mesh, volume, hold.binding)
        self._fibres = Fibres(volume.filling, layer.muscles, settings.bulge)
        for name in filter(mesh.is_sole_user_of, self._fibres.idle):
            self._note(
                f'the muscle "{name}" lies in none of its flesh',
                "Move it under the skin in the rest pose",
            )

        moduli = settings.firmness * (
            1.0 + (constants.MUSCLE_STIFFNESS - 1.0) * self._fibres.shares
        )
        leanness = constants.FAT_THICKNESS * mesh.size / np.maximum(hold.thicknesses, 1e-9)
        moduli *= np.maximum(leanness, leanness**-2.0).clip(max=constants.MAX_STIFFENING)
        moduli *= constants.FAT_SOFTENING ** volume.paint_inward(fat)
        moduli *= constants.FIRM_STIFFENING ** volume.paint_inward(firm)
        element = volume.filling.element_size
        speeds = np.sqrt(moduli / (3.0 * constants.DENSITY))  # Of shear waves.
        cores = constants.HOLD_PHASE * speeds / element * hold.strengths**2
        ligaments = constants.LIGAMENT_PHASE * speeds / np.maximum(hold.thicknesses, element)
        frequencies = np.hypot(cores, ligaments)
        pins = Pins(
            hold.is_rigid, frequencies, (cores + settings.damping * ligaments) / frequencies
        )
        tension = settings.tautness * settings.firmness * constants.SKIN_THICKNESS * mesh.size
        substance = Substance(moduli, constants.POISSON_RATIO, constants.DENSITY, tension)
        solid = ElasticSolid(volume.filling, volume.neighbours, substance, pins)
        self._lowest_frequency = solid.lowest_frequency()
        solid.damping_time = 2.0 * settings.damping / self._lowest_frequency

        contact = FleshContact(volume, triangles, moduli, hold.is_rigid)
        self.state = {
            "body": _Body(solid, contact, Bdf2State(np.zeros_like(volume.nodes)), volume.nodes),
            "is_posed": False,
        }
        self._pushers = Pushers(mesh, layer.pressers, MAX_DENT_DEPTH * mesh.size)
        self._is_closed = is_closed(mesh.first_rest, triangles)
        self._volume_tolerance = constants.VOLUME_TOLERANCE * abs(
            enclosed_volume(mesh.first_rest, triangles)
        )
        self._smoothing = mesh.membrane.diffusion(constants.SMOOTHING * element)
        self._separator = (
            Separator([Surface(mesh.first_rest, triangles, gap)])
            if settings.self_collision
            else None
        )

    def take_over(self, old: Self) -> None:
        if self.state and old.state:
            body, was = self.state["body"], old.state["body"]
            body.solid.material.take_over(was.solid.material)
            body.offsets, body.goals, self.state["is_posed"] = was.offsets, was.goals, True

    def carry(self, motion: Array) -> None:
        if body := self.state.get("body"):
            body.offsets.carry(slice(None), np.vstack([motion[:3], np.zeros(3)]))
            body.solid.material.turn(motion[:3])

    def _note(self, cause: str, remedy: str) -> None:
        if self.mesh.context.span.time <= 0.0:  # Keys can have it built again on any frame.
            self.mesh.context.notes.append(Note(self.mesh.name, cause, remedy))

    def offsets(self, motion: SkinMotion) -> Points:
        if not self.state:
            return np.zeros_like(motion.points)
        mesh, body, span = self.mesh, self.state["body"], self.mesh.context.span
        sample, scale = span.end if motion.dt else span.start, mesh.scale
        is_pressed = self._pushers and self._pushers.may_touch(motion.curves[::3])
        normals = unit_rows(area_sums(motion.points, self._triangles)) if is_pressed else None
        self._swelling = self._goals.swelling(sample) / scale
        if motion.dt:
            self._advance(body, motion, scale, normals)
        elif not self.state["is_posed"]:
            self._take_first_pose(body, motion, scale, normals)
            self.state["is_posed"] = True
        else:
            body.goals = (
                self._goals.over(span.frozen(span.time, 0.0), motion, np.zeros(3))[0][3] / scale
            )

        flesh = self._volume.outward(scale * (body.goals + body.offsets.positions))
        offsets = (flesh - self._goals.plain_skin(sample, motion.skinned)) * mesh.membrane.masses[
            :, None
        ]
        load_points(offsets, 1.0, self._smoothing.loads)
        offsets = (
            points_of(self._smoothing.solve(constants.SMOOTHING_CYCLES)) * self._gains[:, None]
        )
        # Pressing costs volume, so after a deep press the rest of the skin gives that back.
        is_free = np.ones(mesh.count, bool)
        for _ in range(constants.PRESSING_ROUNDS):
            offsets += self._inflation(motion.points + offsets, offsets * is_free[:, None])
            free = motion.points + offsets
            points = self._pressed(free, normals, motion.frame_fraction)
            offsets, is_free = points - motion.points, is_free & (points == free).all(axis=1)
            if normals is not None or abs(self._volume_lost(points)) <= self._volume_tolerance:
                break
        return offsets

    def _pressed(self, points: Points, normals: Points | None, fraction: float) -> Points:
        """The contacts of the solid are compliant and coarse, so the skin is finished exactly."""
        if normals is not None:
            points = points + self._pushers.final_dents(points, normals, fraction)
        if self._separator:
            points = self._separator.separated(points, [(0, 0)], self._gains > 0.0)[0]
        return points

    def _volume_lost(self, points: Points) -> float:
        """It is 0 for an open mesh, which encloses none."""
        rest, triangles = self.mesh.rest, self._triangles
        return self._is_closed * (
            enclosed_volume(rest, triangles) - enclosed_volume(points, triangles)
        )

    def _inflation(self, points: Points, offsets: Points) -> Points:
        """The skin gives back the volume that it lacks, where the flesh has moved it most.

        The elements keep their own volume, but a coarse mesh cuts across their bulges.
        """
        areas, moves = area_sums(points, self._triangles) / 6.0, np.linalg.norm(offsets, axis=1)
        swept = inner(moves[:, None], np.linalg.norm(areas, axis=1)[:, None])
        gain = self._volume_lost(points) / (swept + TINY)
        moves *= np.clip(gain, -constants.MAX_INFLATION, constants.MAX_INFLATION)
        return moves[:, None] * unit_rows(areas)

    def _take_first_pose(
        self, body: _Body, motion: SkinMotion, scale: float, normals: Points | None
    ) -> None:
        """Bend the joints slowly from the rest pose, so that folds form as they do later on."""
        context = self.mesh.context
        h = 2.0 * math.pi * constants.SETTLING_PERIODS / self._lowest_frequency
        poses = list(self._goals.into_pose(context.span.start, motion.points, context.gravity.now))
        shortenings = self._fibres.shortenings(self.mesh.colliders, 0.0, scale)
        body.goals = poses[0][0] / scale
        for done in range(1, len(poses) + constants.SETTLING_STEPS + 1):
            (goals, support), offsets = poses[min(done, len(poses)) - 1], body.offsets.positions
            self._fibres.flex(body.solid.material, shortenings * min(done / len(poses), 1.0))
            inertial = offsets + h**2 * (context.gravity.now + support) / scale
            pressed = (0.0, scale, normals if done >= len(poses) else None)
            body.offsets.positions = self._solve(
                body, StepSize(h, h, False, h), goals / scale, inertial, offsets, *pressed
            )

    def _advance(
        self, body: _Body, motion: SkinMotion, scale: float, normals: Points | None
    ) -> None:
        context, state = self.mesh.context, body.offsets
        curves, support = self._goals.over(context.span, motion, context.gravity.now)
        curves, weight = curves / scale, context.gravity.now + support
        accelerations = 6.0 * scale / motion.dt**2 * np.diff(curves, 2, axis=0)  # At both ends.
        count = math.ceil(0.999 * motion.dt * constants.MIN_STEP_RATE * context.effort)
        step, body.goals = StepSize(dt := motion.dt / count, H_PER_DT * dt, True, dt), curves[0]
        for index in range(count):
            end, middle = (index + 1) / count, (index + 0.5) / count
            goals = value_at(curves, end)
            felt = accelerations[0] + middle * (accelerations[1] - accelerations[0])
            loads = weight - limited(felt, MAX_ACCELERATION)
            if context.fields and self._settings.wind:
                velocities = scale * (goals - body.goals) / dt
                loads += context.fields.accelerations(
                    scale * goals, velocities, end, 0.0, self._settings.wind
                )
            self._fibres.flex(
                body.solid.material, self._fibres.shortenings(self.mesh.colliders, end, scale)
            )
            inertial, guess = state.predict(dt)
            inertial += step.h**2 / scale * loads
            offsets = self._solve(body, step, goals, inertial, guess, end, scale, normals)
            state.finish(offsets - state.positions, body.has_converged)
            state.positions = offsets
            if not body.has_converged:
                state.velocities *= constants.FAILURE_DAMPING

    def _solve(
        self,
        body: _Body,
        step: StepSize,
        goals: Points,
        inertial: Points,
        guess: Points,
        fraction: float,
        scale: float,
        normals: Points | None,
    ) -> Points:
        """Returns u at the end of a step. inertial, guess: for u."""
        last, nodes, contacts = body.offsets.positions, goals + guess, [np.empty(0, CONTACT)]
        nodes[body.solid.is_kinematic] = goals[body.solid.is_kinematic]
        if self._settings.self_collision:
            contacts.append(body.contact.with_itself(body.goals + last, nodes, self._swelling))
        if normals is not None:
            dents = self._pushers.dents(self._volume.outward(scale * nodes), normals, fraction)
            contacts.append(body.contact.with_colliders(dents / scale))
        body.solid.begin(
            step, goals + inertial, nodes, (goals, goals + last), np.concatenate(contacts)
        )
        tolerance = constants.TOLERANCE * self._volume.filling.element_size
        limits = (
            (tolerance, constants.MAX_SEARCHES),
            (constants.FAILURE * tolerance, constants.RESCUE_SEARCHES),
        )
        body.has_converged = any(
            body.solid.solve(np.zeros_like(nodes), nodes, *each) for each in limits
        )
        if not np.isfinite(nodes).all():
            raise BakeError(
                self.mesh.name,
                "the forces in its flesh grew without bound",
                "Raise Firmness or Quality",
            )
        offsets = limited(nodes - goals, constants.MAX_OFFSET * self.mesh.size)
        body.solid.finish(goals + offsets)
        body.goals = goals
        return offsets
