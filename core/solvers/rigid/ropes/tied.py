"""Ropes among rigid bodies. Each end has a ball of its own, for when no body holds it."""

from typing import Any

import numpy as np

from ....arrays import Array
from ....collision.capsule import MAX_MESH_CONTACTS, MESH_CONTACT
from ....collision.convex.scratch import SCRATCH
from ....collision.convex.shape import round_shape
from ....geometry.catenary import catenary
from ....geometry.normals import unit_rows
from ....geometry.polyline import arcs_of, lengths_of, total_turning, with_ends
from ....geometry.transforms import transform_vectors
from ....model.rope import RopeTrack, TiedRope
from ....model.source import Sample, Span
from ....model.tracks import Note
from ....settings.rigid import RigidSettings
from ...base import StepContext
from ..build import BodyDef
from ..records import KINEMATIC, NONE, TETHER, RigidStep
from ..shapes import CompoundShape
from ..system import RigidExtension, RigidSystem
from .planes import NODE, PLANE, PLANES, Room
from .strands import STRAND, drape

_STRAIGHT = 0.01  # In radians.


class TiedRopes(RigidExtension):
    def __init__(
        self, rigid_system: RigidSystem, context: StepContext, defs: list[BodyDef]
    ) -> None:
        """Adds an entry for each ball."""
        ropes = [each for each in context.stage.bodies if isinstance(each, TiedRope)]
        self._system, self._context, self._ropes = rigid_system, context, ropes
        self._drawn = [(rope, strand) for rope in ropes for strand in rope.strands]
        numbers = {entry.name: number for number, entry in enumerate(defs) if entry.compound}
        self._holders = np.array(
            [[numbers.get(name, NONE) for name in rope.holders] for rope, _ in self._drawn]
        )
        self._balls = len(defs) + np.arange(self._holders.size).reshape(-1, 2)
        for rope, strand in self._drawn:
            settings = rope.settings
            for load, radius in zip(
                (settings.start_mass, settings.end_mass), rope.load_radii, strict=True
            ):
                radius, mass = (
                    max(radius, settings.radius),
                    load + settings.mass_per_length * strand.lengths.sum() / 2.0,
                )
                ball = CompoundShape(
                    [round_shape(np.zeros((1, 3)), radius)],
                    [],
                    1.0,
                    np.full(3, 0.4 * radius**2),
                    np.eye(4, 3),
                )
                defs.append(
                    BodyDef(
                        rope.name,
                        ball,
                        RigidSettings(mass=mass, friction=settings.friction, rolling=1.0),
                        rope.meets - set(rope.holders),
                        True,
                    )
                )

        counts = np.array([len(strand.points) for _, strand in self._drawn])
        self._strands: Array = np.zeros(len(counts), STRAND)
        self._nodes: Array = np.zeros(counts.sum(), NODE)
        self._strands["first"], self._strands["stop"], self._strands["cut"] = (
            np.cumsum(counts) - counts,
            np.cumsum(counts),
            NONE,
        )
        for name in ("radius", "friction", "break_force"):
            self._strands[name] = [getattr(rope.settings, name) for rope, _ in self._drawn]
        self._nodes["share"] = np.concatenate(
            [np.append(each.lengths / each.lengths.sum(), 0.0) for _, each in self._drawn]
        )
        self._room = Room(
            np.zeros(PLANES * counts.max() + 1, PLANE),
            np.zeros(MAX_MESH_CONTACTS, PLANE),
            np.zeros(2, PLANE),
            np.array([round_shape(np.zeros((2, 3)), 0.0)]),
            np.zeros(1, SCRATCH),
            np.zeros(MAX_MESH_CONTACTS, MESH_CONTACT),
        )

    def start(self, span: Span, step: RigidStep) -> None:
        engine, strands = self._system.engine, self._strands
        bodies, ends, lengths = (
            engine.bodies,
            self._read(span.start, "ends"),
            self._read(span.start, "lengths"),
        )
        engine.tethers = np.zeros(len(strands), TETHER)
        strands["layer"] = bodies["layer"][self._balls[:, 0]]
        bodies["position"][self._balls], bodies["is_ghost"][self._balls] = ends, True
        holders = bodies[self._holders]
        self._anchors = transform_vectors(
            holders["axes"].swapaxes(-1, -2), ends - holders["origin"]
        )
        gravity = np.array(self._context.gravity)
        for record, (rope, strand), own, length in zip(
            strands, self._drawn, ends, lengths, strict=True
        ):
            points = with_ends(strand.points, arcs_of(strand.lengths), own)
            if total_turning(strand.points) < _STRAIGHT:  # Or it is drawn round something.
                points = catenary(
                    own, np.ones(2, bool), strand.lengths * length / strand.lengths.sum(), gravity
                )
            self._nodes["point"][record["first"] : record["stop"]] = points
            if (apart := lengths_of(own)[0]) > 1.01 * length:
                cause = f"it draws its ends in, from {apart:.4g} m apart to its {length:.4g} m"
                self._context.notes.append(Note(rope.name, cause, "Lengthen it", own.copy()))
        self.begin_frame(span)
        engine.find_contacts(step)
        self.after_step(step)

    def begin_frame(self, span: Span) -> None:
        rigid_system, strands, balls = self._system, self._strands, self._balls
        bodies, nodes = (
            rigid_system.bodies,
            self._nodes[np.column_stack([strands["first"], strands["stop"] - 1])],
        )
        curves = np.concatenate(
            [span.curve((rope.name, "ends")) for rope in self._ropes], axis=1
        ).reshape(4, -1, 3)
        poses = rigid_system.engine.animation.reshape(4, -1, 4, 3)
        (
            poses[:, bodies["curve"][balls.ravel()], :3],
            poses[:, bodies["curve"][balls.ravel()], 3],
        ) = np.eye(3), curves

        is_pinned = (
            np.concatenate(
                [
                    np.tile(span.start[rope.name, "pins"], (len(rope.strands), 1))
                    for rope in self._ropes
                ]
            )
            > 0.5
        )
        is_let_go = ~is_pinned & (bodies["state"][balls] == KINEMATIC)
        bodies["position"][balls[is_let_go]], bodies["velocity"][balls[is_let_go]] = (
            nodes["point"][is_let_go],
            nodes["velocity"][is_let_go],
        )
        rigid_system.wake(balls[is_let_go])
        bodies["state"][balls[is_pinned]] = KINEMATIC
        is_tied = is_pinned & (self._holders != NONE)
        strands["bodies"], strands["anchors"] = (
            np.where(is_tied, self._holders, balls),
            self._anchors * is_tied[..., None],
        )
        bodies["sleep_timer"][self._holders[is_let_go & (self._holders != NONE)]] = 0.0
        strands["lengths"] = np.column_stack(
            [self._read(each, "lengths") for each in (span.start, span.end)]
        )
        strands["payout"] = np.diff(strands["lengths"])[:, 0] / span.duration

    def after_step(self, step: RigidStep) -> None:
        engine = self._system.engine
        drape(
            self._strands,
            self._nodes,
            engine.tethers,
            engine.scene,
            engine.broad_phase.bvh,
            self._room,
            step,
        )

    def track_of(self, name: str) -> RopeTrack:
        strands = self._strands[[rope.name == name for rope, _ in self._drawn]]
        first = strands["first"][0]
        points = self._nodes["point"][first : strands["stop"][-1]].copy()
        gaps = np.zeros(len(points), bool)
        gaps[strands["stop"] - 1 - first] = gaps[
            (strands["first"] + strands["cut"] - first)[strands["cut"] != NONE]
        ] = True
        tips = np.array([0, strands["stop"][0] - 1 - first])
        return RopeTrack(points, gaps, unit_rows(points[tips + np.array([1, -1])] - points[tips]))

    def snapshot(self) -> Any:
        return self._strands.copy(), self._nodes.copy()

    def restore(self, state: Any) -> None:
        self._strands[:], self._nodes[:] = state

    def _read(self, sample: Sample, channel: str) -> Array:
        return np.concatenate([sample[rope.name, channel] for rope in self._ropes])
