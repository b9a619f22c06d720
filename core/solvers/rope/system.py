"""All the ropes of a stage, which advance together because they can collide."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Array, Flags, Floats
from ...collision.shapes import Impulses, Nodes, Others, Shape, Shapes, node_mesh, sum_impulses
from ...errors import BakeError
from ...geometry.aabbs import aabb_of_points
from ...geometry.normals import unit_rows
from ...geometry.transforms import transform_points
from ...model.rope import Rope, RopeTrack
from ...model.source import Sample, Span
from ...numerics.chain import ROW
from ...numerics.graphs import max_by_label
from ...threads import parallel_for
from ..base import Member, StepContext, Sweeps, System
from ..force_fields import renew_accelerations
from .animation import RopeAnimation
from .build import build, copy_settings
from .constants import (
    DRAWN_LENGTH_TOLERANCE,
    FIRST_DT,
    GRAVITY,
    MAX_PUSH,
    PAYING_OUT_TENSION,
    WARN_SPAN,
    WORK_PER_NODE,
    YIELD_TENSION,
)
from .holds import Holds
from .initial_shape import lay_out, update_from_points
from .islands import NO_PROXIES, ProxyGraph, RopeIslandBuilder
from .records import NewtonScratch, RopeFrame
from .rigid_shapes import RigidShapes, collide
from .step import advance
from .warnings import RopeWarnings, reached_lengths


class RopeSystem(System):
    """Owns the state, reads the animation, and steps the islands that are awake on threads."""

    reads_pivots = True

    def __init__(self, context: StepContext) -> None:
        self.context = context
        self._gravity = context.gravity.now
        self._bodies = [body for body in context.stage.bodies if isinstance(body, Rope)]
        self._ropes, self._broad = build(self._bodies, context.colliders.names)
        self._broad.collider_filter[:, context.colliders.liquid_densities() > 0.0] = False
        self._strands, self._nodes = strands, nodes = self._ropes.strands, self._ropes.nodes
        strands["scene_velocity"] = context.travel
        self._builder = RopeIslandBuilder(strands, self._broad.rope_filter)
        firsts = np.append(0, np.cumsum([len(rope.strands) for rope in self._bodies]))
        starts = np.append(strands["first"], len(nodes))[firsts].tolist()
        self._ranges = {  # Each rope's first strand, and its nodes.
            rope.name: (int(firsts[number]), slice(*starts[number : number + 2]))
            for number, rope in enumerate(self._bodies)
        }
        self._strand_of = np.repeat(np.arange(len(strands)), strands["stop"] - strands["first"])
        self._animation = RopeAnimation(self._bodies, self._ropes)
        self._tips = self._animation.tips
        self._labels: Array | None = None  # The last frame's islands. None before the first launch.
        self._holders = {name for rope in self._bodies for name in rope.holders}
        self._holds: Holds | None = None
        self._rigid: RigidShapes | None = None

    def launch(self, span: Span, others: Others) -> None:
        self._read_animation(span)
        if self._labels is None:
            self._first_ends = self._strands["ends"][:, 0].copy()
            self._build(others)
            self._settle(span, others)
        self._animation.add_pin_velocities(self._nodes, self._strand_of)
        strands = self._strands
        strands["last_dt"], strands["next_dt"] = math.inf, FIRST_DT
        self._publish()

    def _build(self, others: Others) -> None:
        names, count = self.context.colliders.names, len(self._nodes)
        if others:
            self._rigid = rigid = RigidShapes(
                self._bodies, self._first_ends, others, self.context.effort
            )
            self._ropes = self._ropes._replace(proxies=rigid.proxies)
            self._broad = self._broad._replace(
                proxy_filter=rigid.filter, proxy_surfaces=rigid.surfaces
            )
            self._strands["anchors"][rigid.strands, rigid.ends] = rigid.anchors
            names = names + rigid.names
        tables = np.zeros((6, count + 2 * len(self._ropes.proxies), 4))
        self._scratch = NewtonScratch(np.zeros(count, ROW), *tables)
        self._warnings = RopeWarnings(self._bodies, self._ropes, self.context, names)

    def tune(self, sample: Sample) -> None:
        strands, before = self._strands, self._strands.copy()
        strands["scene_velocity"] = self.context.travel
        for number, (rope, shape) in enumerate(zip(self._bodies, self.shapes.all, strict=True)):
            settings, first = rope.settings.at(sample), self._ranges[rope.name][0]
            copy_settings(strands[first : first + len(rope.strands)], settings)
            self._broad.rope_filter[number, number] = settings.self_collision
            shape.friction = settings.friction
        strands["sleep_timer"][strands != before] = 0.0

    def follow_shapes(self) -> None:
        if self._rigid:
            self._rigid.follow_shapes()

    def _follow_cuts(self, span: Span) -> None:
        assert self._labels is not None
        for number, rope in enumerate(self._bodies):
            is_own = self._strands["rope"] == number
            if rope.name in span.cuts and self._strands["is_pinned"][is_own].any():
                own, motion, points = (
                    self._ranges[rope.name][1],
                    span.cuts[rope.name],
                    self._ropes.points,
                )
                points[own] = transform_points(motion, points[own])
                for name in ("velocity", "mean_velocity"):
                    self._nodes[name][own] = self._nodes[name][own] @ motion[:3]
                self._strands["last_dt"][is_own], self._strands["sleep_timer"][is_own] = (
                    math.inf,
                    0.0,
                )
                self._labels = self._labels - len(self._strands)  # So no clearance is trusted.
                update_from_points(self._ropes)

    def begin_frame(self, span: Span) -> None:
        strands, context = self._strands, self.context
        if span.cuts:
            self._follow_cuts(span)
        is_disturbed = self._read_animation(span) | context.gravity.has_changed
        if context.fields:
            self._update_wind(span.duration)
        else:  # A restored state may have had fields.
            self._nodes["wind"] = 0.0

        for rope in self._bodies:
            own = self._ranges[rope.name][1]
            for explosion in context.explosions_for(rope.name):
                self._add_velocities(own, explosion.kicks(self._ropes.points[own]))
            for index in context.colliders.liquids_among(rope.meets):
                self._add_velocities(own, self._immersion_kicks(rope, index))

        # Each AABB is grown by twice as far as pins, winch, speed and gravity could take a strand.
        pins = strands["ends"] - strands["ends"][:, :1]
        travel = abs(pins * strands["is_pinned"][:, None, :, None]).max(axis=(1, 2, 3))
        travel += np.ptp(strands["lengths"][:, :, 0, 0], axis=1)
        fall = np.linalg.norm(self._gravity) * span.duration
        margins = 2.0 * (strands["radius"] + travel + span.duration * (strands["speed"] + fall))
        lows, highs = strands["low"] - margins[:, None], strands["high"] + margins[:, None]
        if context.colliders.tracked:  # Their meshes last for one frame.
            met = np.array(context.colliders.names)[self._broad.collider_filter.any(axis=0)]
            context.colliders.load_near(np.stack([lows, highs], axis=1), set(met))
        if context.colliders.tracked or context.colliders.changed:
            self._ropes.capsules["collider_clearance"] = 0.0
        parts = context.colliders.surfaces.parts
        for collider in np.flatnonzero(parts["speed"]):
            part, collides = parts[collider], self._broad.collider_filter[strands["rope"], collider]
            margin = part["thickness"] + self._ropes.capsules["radius"].max()
            is_near = (part["low"] - margin <= highs) & (lows <= part["high"] + margin)
            is_disturbed |= is_near.all(axis=1) & collides
        strands["sleep_timer"][is_disturbed] = 0.0
        if rigid := self._rigid:  # An end may be tied to a point far outside its body.
            np.minimum.at(lows, rigid.strands, centres := rigid.proxies["pose"][rigid.holders, 3])
            np.maximum.at(highs, rigid.strands, centres)
        self._aabbs, self._is_pinned = (lows, highs), strands["is_pinned"] > 0

    def _update_wind(self, dt: float) -> None:
        """Sample the force fields once a frame, in its middle. A change wakes the strand."""
        strands, owners, velocities = self._strands, self._strand_of, self._nodes["velocity"]
        points = self._ropes.points + 0.5 * dt * velocities
        gains, gusts = strands["wind"][owners], strands["gusts"][owners]
        wind = self.context.fields.accelerations(points, velocities, 0.5, dt, gains, gusts)
        strands["sleep_timer"][owners[renew_accelerations(self._nodes["wind"], wind)]] = 0.0

    def _immersion_kicks(self, rope: Rope, index: int) -> Array:
        """What a liquid of an earlier stage adds to the velocities of a rope in this frame."""
        # Imported here, so that other scenes need not compile its kernels.
        from ...collision.immersion import ImmersedBody, immersion_kicks

        span = self.context.span
        own, settings, dt = self._ranges[rope.name][1], rope.settings.at(span.start), span.duration
        fall, radius = dt * self._gravity, settings.radius
        a_metre = (settings.mass_per_length, math.pi * radius**2, 2.0 * radius, settings.friction)
        body = ImmersedBody(self._ropes.points[own], self._nodes["velocity"][own] + fall, *a_metre)
        return immersion_kicks(self.context.colliders, index, body, self._gravity, 0.0, dt)

    def meets(self, shape: Shape) -> bool:
        return shape.name in self._holders or any(collide(rope, shape) for rope in self._bodies)

    def connect(self, others: Others) -> None:
        self._was_kinematic = others.nodes.is_kinematic.copy()
        if self._rigid:
            self._rigid.others = others
        if not others.is_rigid.all():
            self._holds = Holds(self._bodies, self._first_ends, others, self.context.effort)

    def watch(self, others: Others) -> None:
        strands, everyone = self._strands, np.ones(len(self._strands), bool)
        self._strand_islands = self.islands[strands["rope"]]
        self._find_pairs(*self._aabbs, everyone, others.swept, others.is_near)
        self._ease_releases(others)
        if rigid := self._rigid:
            held = (rigid.strands, rigid.ends)
            strands["holders"][held] = np.where(self._is_pinned[held], rigid.holders, -1)
            strands["is_pinned"][held] = False

    def max_step(self) -> Floats:
        steps, holds = np.full(len(self._bodies), np.inf), self._holds
        if self._rigid:
            steps = self._rigid.max_steps()
        if holds:
            limits = np.where(holds.compliances() > 0.0, holds.springs.dts, np.inf)
            np.minimum.at(steps, self._strands["rope"][holds.strands], limits)
        return steps

    def advance(self, start: float, end: float) -> Impulses | None:
        strands, holds, span = self._strands, self._holds, self.context.span
        dt, rigid = (end - start) * span.duration, self._rigid
        strands["is_paused"] = ~self.is_active[strands["rope"]]
        if holds:
            self._follow(holds, start, end)
        if rigid:
            rigid.follow(dt)
            if len(rigid.others.pivots.points) or len(self._islands.pivots):
                self._find_islands(rigid.graph())
        self._advance(span, start, end)
        impulses = rigid.impulses(dt, self.islands, self.is_active) if rigid else None
        if holds:
            at, is_paused = holds.strands, strands["is_paused"][holds.strands]
            on_ends = strands["hold_impulses"][at, holds.ends]
            pulls = holds.impulses(on_ends, dt, self._strand_islands[at], ~is_paused)
            return sum_impulses(impulses, pulls) if impulses else pulls
        return impulses

    def end_frame(self) -> None:
        self._strands["is_pinned"], self._strands["is_paused"] = self._is_pinned, False
        self._publish()

    @cached_property
    def shapes(self) -> Shapes:
        shapes = []
        for rope in self._bodies:
            own, settings = self._ranges[rope.name][1], rope.settings
            count, heads = own.stop - own.start, np.flatnonzero(~self._nodes["is_gap"][own])
            mesh = node_mesh(count, (heads[:, None] + (0, 1, 1)).astype(np.int32))
            volume = math.pi * settings.radius**2 * sum(each.lengths.sum() for each in rope.strands)
            facts = (settings.friction, settings.radius, volume, 0.0)
            shapes.append(Shape(rope.name, rope.meets, count, mesh, mesh, *facts))
        return Shapes(shapes)

    def nodes(self) -> Nodes:
        strands, fractions = self._strands, self._nodes["fraction"]
        masses = (strands["density"] * strands["length"])[self._strand_of]
        masses *= (fractions + np.roll(fractions, 1)) / 2.0
        masses[self._tips] += strands["loads"]
        is_kinematic = np.zeros(len(masses), bool)
        is_kinematic[self._tips] = strands["is_pinned"]
        return Nodes(self._ropes.points, self._nodes["velocity"], masses, is_kinematic)

    def cuts(self) -> Flags:
        return self._nodes["is_gap"]

    def members(self) -> list[Member]:
        return [Member(rope.name, rope.meets, rope.holders) for rope in self._bodies]

    def sweeps(self) -> Sweeps:
        """The strands' AABBs allow for their speeds already, and for the pins and the winch."""
        firsts, (lows, highs) = [first for first, _ in self._ranges.values()], self._aabbs
        corners = np.minimum.reduceat(lows, firsts), np.maximum.reduceat(highs, firsts)
        return Sweeps(np.stack(corners, axis=1), np.zeros(len(firsts)))

    def apply(self, impulses: Impulses) -> None:
        _, _, masses, is_kinematic = self.nodes()
        inverse_masses = (~is_kinematic / (masses + self._nodes["ballast"]))[:, None]
        self._add_velocities(slice(None), impulses.values * inverse_masses)
        if impulses.shifts is not None:
            lengths = np.linalg.norm(impulses.shifts, axis=1, keepdims=True) * inverse_masses
            moves = np.minimum(lengths, MAX_PUSH * self._strands["radius"][self._strand_of, None])
            self._ropes.points[:] += unit_rows(impulses.shifts) * moves
            by_rope = np.maximum.reduceat(moves[:, 0], self.shapes.starts[:-1])
            ropes = self._strands["rope"][self._strand_of[self._ropes.capsules["head"]]]
            for name in ("collider_clearance", "rope_clearance"):
                self._ropes.capsules[name] -= 2.0 * max_by_label(self.islands, by_rope)[ropes]

    def set_ballast(self, masses: Floats) -> None:
        self._nodes["ballast"] = masses

    def track_of(self, name: str) -> RopeTrack:
        strand, nodes = self._ranges[name]
        points, gaps, leanings = self._shown
        return RopeTrack(points[nodes], gaps[nodes], leanings[strand])

    def snapshot(self) -> Any:
        arrays = [array.copy() for array in self._ropes]
        reported = frozenset(self._warnings.reported)
        parts = [each and each.snapshot() for each in (self._holds, self._rigid)]
        return (arrays, self._labels, self._shown, reported, parts, self._was_kinematic)

    def restore(self, state: Any) -> None:
        arrays, self._labels, self._shown, reported, parts, self._was_kinematic = state
        for part, saved in zip((self._holds, self._rigid), parts, strict=True):
            if part:
                part.restore(saved)
        self._warnings.reported = set(reported)
        for array, saved in zip(self._ropes, arrays, strict=True):
            array[:] = saved

    def _add_velocities(self, nodes: slice, changes: Array) -> None:
        for name in ("velocity", "mean_velocity"):  # BDF2 must not see it as an acceleration.
            self._nodes[name][nodes] += changes
        speeds, strands = np.linalg.norm(changes, axis=1), self._strand_of[nodes]
        np.maximum.at(self._strands["speed"], strands, speeds)
        self._strands["sleep_timer"][strands[speeds > 0.0]] = 0.0

    def _follow(self, holds: Holds, start: float, end: float) -> None:
        """Make the pins of the held ends follow their shapes through a part of the frame."""
        strands, held = self._strands, (holds.strands, holds.ends)
        goals = holds.goals()
        before = holds.points
        times = (np.linspace(0.0, 1.0, 4)[:, None] - start) / (end - start)
        strands["ends"][holds.strands, :, holds.ends] = (
            before[:, None] + times * (goals - before)[:, None]
        )
        compliances, is_pinned = holds.compliances(), self._is_pinned[held]
        yields = is_pinned & (compliances > 0.0)
        strands["is_pinned"][held] = is_pinned & ~yields
        strands["hold_stiffness"][held] = yields / np.where(yields, compliances, 1.0)
        strands["hold_loads"][held], strands["hold_impulses"][held] = holds.loads, 0.0
        is_active = ~strands["is_paused"][holds.strands]
        strands["sleep_timer"][holds.strands] = 0.0
        holds.points = np.where(is_active[:, None], goals, before)

    def _read_animation(self, span: Span) -> Flags:
        held = [(e.strands, e.ends, e.points) for e in (self._holds, self._rigid) if e]
        return self._animation.read(span, held, has_shapes=self._labels is not None)

    def _may_pull(self) -> Flags:
        """The strands that hold a body, or could touch one."""
        may_pull = self._animation.is_held.copy()
        may_pull[self._rigid.paired_strands() if self._rigid else []] = True
        return may_pull

    def _ease_releases(self, others: Others) -> None:
        """Pay out the strands that an animated body has stretched, when that body is released."""
        was_kinematic, self._was_kinematic = self._was_kinematic, others.nodes.is_kinematic.copy()
        if len(released := others.owners[was_kinematic & ~self._was_kinematic]):
            reached = reached_lengths(self._ropes)
            is_short = self._may_pull() & (reached > WARN_SPAN * self._strands["length"])
            is_short &= np.isin(self._strand_islands, others.islands[released])
            self._animation.pay_out(is_short, reached)
            self._nodes["tension"][is_short[self._strand_of]] = 0.0

    def _settle(self, span: Span, others: Others) -> None:
        """Give each strand its first shape, and bring those that need it to rest."""
        strands, points, surfaces = (
            self._strands,
            self._ropes.points,
            self.context.colliders.surfaces,
        )
        aabbs, wanted = others.aabbs(others.rest, 0.0), strands["lengths"][:, 0, 0, 0].copy()
        unseen = [self._aabbs_of_hosts(rope, span) for rope in self._bodies]
        is_settling, lows, highs = lay_out(
            self._bodies, self._ropes, self._broad, surfaces, aabbs, unseen, self._gravity
        )
        before = points.copy()
        self._find_pairs(lows, highs, is_settling, aabbs, others.is_rigid)
        self._advance(span, 0.0, 1.0, is_settling=True)
        # A strand without pins that did not come to rest has missed the colliders. It is put back.
        is_lost = is_settling & (strands["sleep_timer"] < 1.0) & ~strands["is_pinned"].any(axis=1)
        nodes = is_lost[self._strand_of]
        points[nodes], self._nodes["tension"][nodes] = before[nodes], 0.0

        lengths = strands["lengths"][:, 0, 0, 0]
        may_pull = self._may_pull()
        if (is_short := may_pull & (reached_lengths(self._ropes) > WARN_SPAN * lengths)).any():
            # It is paid out under a slight tension, and then left to hang at that length.
            for tension in (PAYING_OUT_TENSION, YIELD_TENSION):
                strands["yield_tension"][is_short] = tension
                strands["sleep_timer"][is_short], strands["next_dt"][is_short] = 0.0, FIRST_DT
                self._advance(span, 0.0, 1.0, is_settling=True)
                reached = reached_lengths(self._ropes)[is_short]
                lengths[is_short] = strands["length"][is_short] = reached
        strands["length"], strands["speed"] = lengths, 0.0
        spans = np.linalg.norm(np.diff(points[self._tips], axis=1)[:, 0], axis=1)
        self._warnings.check_reach(spans, wanted, self._animation.is_held)
        # Straight segments need a little more length round a pulley than the curve that was drawn.
        is_kept = (lengths < (1.0 + DRAWN_LENGTH_TOLERANCE) * wanted) & (spans < wanted)
        self._animation.pay_out(lengths > wanted, lengths.copy(), is_kept)
        self._nodes["filtered_tension"] = 0.0
        strands["sleep_timer"][strands["break_force"] > 0.0] = 0.0  # Its own weight may break it.
        update_from_points(self._ropes)

    def _aabbs_of_hosts(self, rope: Rope, span: Span) -> Array:
        """Those of the meshes that are simulated with a rope, and meet it, at the span's start."""
        meshes = (each for each in self.context.stage.bodies if each.lead_channel == "cage")
        hosts = (each for each in meshes if rope.name in getattr(each, "meets", ()))
        return np.reshape([aabb_of_points(span.start[each.lead]) for each in hosts], (-1, 2, 3))

    def _find_pairs(
        self, lows: Array, highs: Array, is_present: Array, aabbs: Array, is_near: Array
    ) -> None:
        """The first three arguments are for each strand, and the others for each shape."""
        self._builder.find_pairs(lows, highs, is_present)
        if self._rigid:
            self._rigid.find_pairs(lows, highs, aabbs, is_near)
        self._find_islands(self._rigid.bare_graph() if self._rigid else NO_PROXIES)

    def _find_islands(self, graph: ProxyGraph) -> None:
        (labels, self._islands), capsules = self._builder.build(graph), self._ropes.capsules
        if self._labels is None or (labels != self._labels)[: len(self._strands)].any():
            # Clearances count only what was in the island.
            capsules["rope_clearance"] = capsules["collider_clearance"] = 0.0
        self._labels = labels

    def _advance(self, span: Span, start: float, end: float, is_settling: bool = False) -> None:
        context, islands, surfaces = self.context, self._islands, self.context.colliders.surfaces
        if count := len(islands.strands.starts) - 1:
            g = max(float(np.linalg.norm(self._gravity)), GRAVITY)
            frame = RopeFrame(
                span.duration, start, end, context.effort, self._gravity, g, is_settling
            )
            arguments = (self._ropes, islands, self._broad, surfaces, self._scratch, frame)
            weight = WORK_PER_NODE * len(self._nodes) / count
            parallel_for(advance, count, *arguments, weight=weight)

    def _publish(self) -> None:
        """Check the frame's result, and copy it for `track_of`."""
        points, strands = self._ropes.points, self._strands
        for node in np.flatnonzero(~np.isfinite(points).all(axis=1))[:1]:
            name = self._bodies[strands["rope"][self._strand_of[node]]].name
            remedy = "Bring its settings nearer to their defaults"
            raise BakeError(name, "its rope flew apart", remedy)
        self._shown = (points.copy(), self._nodes["is_gap"].copy(), strands["leanings"].copy())
        self._warnings.check()
