"""All the ragdolls of a stage, which advance together because they can collide."""

from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Array, Flags, Floats, Indices, Points
from ...collision.capsule import MAX_MERGED_CONTACTS, MAX_MESH_CONTACTS, MESH_CONTACT
from ...collision.shapes import Impulses, Nodes, Others, PivotFriction, Pivots, Shape, Shapes
from ...model.ragdoll import Ragdoll
from ...model.source import Sample, Span
from ...numerics.cubic import value_at
from ...numerics.graphs import components, levels_of
from ...threads import parallel_map
from ..base import Member, StepContext, Sweeps, System
from . import records
from .constants import (
    BLOCKS_PER_CAPSULE,
    BLOCKS_PER_PROXY,
    ISLAND_MARGIN,
    MAX_CACHED_CONTACTS,
    WAKE_ACCELERATION,
    WORK_PER_LINK,
)
from .link_shapes import LinkShapes, place_nodes, sweep
from .mapping import BoneMapping, rigid_frames
from .records import ASLEEP, AWAKE, KINEMATIC, ProxySet, RagdollIsland, RagdollState
from .rigid_shapes import RigidShapes
from .slices import RagdollSlice
from .step import advance, displace

# The fields that `displace` writes, but that a shift must not change.
_MOTION = ("momentum", "angular_momentum", "velocity", "angular_velocity")
_KEPT_IN_LINKS = (*_MOTION, "widening", "limit_force", "is_clear")
_KEPT_IN_RAGDOLLS = ("speed", "is_touching", "rest_timer")


class RagdollSystem(System):
    """Owns the state, groups the ragdolls into islands, and steps those on separate threads."""

    reads_pivots = True

    def __init__(self, context: StepContext) -> None:
        self.context = context
        self._gravity = context.gravity.now
        models = [body for body in context.stage.bodies if isinstance(body, Ragdoll)]
        # How much of the frame each ragdoll has taken. It is negative until the first one begins.
        self._models, self._fractions = models, np.full(len(models), -1.0)
        self._numbers = {model.name: number for number, model in enumerate(models)}
        self._mappings = [BoneMapping(model) for model in models]
        links = np.array([len(mapping.links) for mapping in self._mappings])
        capsules = np.array([sum(len(part.capsules) for part in each.parts) for each in models])
        self._link_starts = np.append(0, np.cumsum(links))
        self._capsule_starts = np.append(0, np.cumsum(capsules))

        meets = np.array([[name in each.meets for name in self._numbers] for each in models])
        colliders = context.colliders.names
        self._met = frozenset().union(*(each.meets for each in models))
        self._solids = {name for body in context.stage.bodies for name in body.solid_names()}
        self.state = RagdollState(
            np.zeros(len(models), records.RAGDOLL),
            np.zeros(links.sum(), records.LINK),
            np.zeros(capsules.sum(), records.CAPSULE),
            np.zeros((capsules.sum(), MAX_CACHED_CONTACTS), records.CACHED_CONTACT),
            np.zeros((4, 4 * links.sum(), 3)),
            np.zeros((links.sum(), links.max()), bool),
            (meets & meets.T) | np.eye(len(models), dtype=bool),
            np.array([[name in each.meets for name in colliders] for each in models], bool),
            np.zeros((len(models), len(colliders)), bool),
        )

        # A block has an entry for each joint on two paths to the hips, and for their translation.
        depth = max(len(levels_of(mapping.link_parents)) for mapping in self._mappings)
        self._entries_per_block = 2 * (1 + depth)
        self._capacities = BLOCKS_PER_CAPSULE * capsules + 4 * links
        self._reserve(self._capacities.sum())

    def slice_of(self, model: Ragdoll) -> tuple[BoneMapping, RagdollSlice]:
        number, state = self._numbers[model.name], self.state
        first, stop = self._link_starts[number : number + 2]
        first_capsule, stop_capsule = self._capsule_starts[number : number + 2]
        return self._mappings[number], RagdollSlice(
            number,
            state.ragdolls[number : number + 1],
            state.links[first:stop],
            state.capsules[first_capsule:stop_capsule],
            state.link_filter[first:stop],
            state.animation[:, 4 * first : 4 * stop],
            first,
            first_capsule,
        )

    def launch(self, span: Span, others: Others) -> None:
        """Each ragdoll's own solver has already launched it."""

    def meets(self, shape: Shape) -> bool:
        return shape.name in self._solids and shape.name in self._met

    def connect(self, others: Others) -> None:
        self._rigid = RigidShapes(self._models, self.state, others, self.context.effort)
        self._ragdoll_of = self.state.links["ragdoll"][self._link_shapes.links]  # For each shape.
        self._first_shapes = np.searchsorted(self._ragdoll_of, range(len(self._models)))
        self._changes = np.zeros((2 * (len(self.state.links) + len(others)), 4), np.float32)

    def tune(self, sample: Sample) -> None:
        if "shapes" in vars(self):
            frictions = self.state.ragdolls["friction"][self._ragdoll_of].tolist()
            for shape, friction in zip(self.shapes.all, frictions, strict=True):
                shape.friction = friction

    def follow_shapes(self) -> None:
        self._rigid.follow_shapes()

    def begin_frame(self, span: Span) -> None:
        self._fractions[:] = 0.0

    def watch(self, others: Others) -> None:
        self._rigid.begin_frame(self.islands[self._first_shapes], self.context.span.duration)

    def max_step(self) -> Floats:
        return self._rigid.max_steps()[self._ragdoll_of]

    def advance(self, start: float, end: float) -> Impulses | None:
        surfaces, duration = self.context.colliders.surfaces, self.context.span.duration
        arguments = (surfaces, start, end, duration, self.context.effort, self._gravity)
        dt, is_active = (end - start) * duration, self.is_active[self._first_shapes]
        sets = self._rigid.begin_step(is_active, start, end, duration)
        islands = self._islands(dt, is_active, bool(surfaces.parts["speed"].any()), sets)
        work = WORK_PER_LINK * len(self.state.links)
        parallel_map(lambda island: advance(self.state, island, *arguments), islands, work)
        self._fractions[is_active] = end
        return self._rigid.end_step(dt)

    @cached_property
    def _link_shapes(self) -> LinkShapes:
        return LinkShapes(self._models, [self.slice_of(model)[1] for model in self._models])

    @cached_property
    def shapes(self) -> Shapes:
        return self._link_shapes.shapes()

    def members(self) -> list[Member]:
        return self._link_shapes.members

    def nodes(self) -> Nodes:
        links, rows, local = self.state.links, self._link_shapes.links, self._link_shapes.local
        is_kinematic = (self.state.ragdolls["state"] == KINEMATIC)[links["ragdoll"][rows]]
        positions, velocities = np.empty((2, *local.shape))
        masses, flags = np.repeat(links["mass"][rows] / 4.0, 4), np.repeat(is_kinematic, 4)
        nodes = Nodes(positions.reshape(-1, 3), velocities.reshape(-1, 3), masses, flags)
        place_nodes(links, rows, local, nodes)
        if is_kinematic.any() and self._fractions[0] >= 0.0:  # Its links are posed only on demand.
            curves = self.state.animation.reshape(4, -1, 4, 3)[:, rows[is_kinematic]]
            fractions, now = self._fractions[links["ragdoll"][rows[is_kinematic]]], curves[0].copy()
            for fraction in np.unique(fractions):
                own = curves[:, fractions == fraction].reshape(4, -1, 3)
                now[fractions == fraction] = value_at(own, fraction).reshape(-1, 4, 3)
            frames = rigid_frames(np.array([curves[0], now, curves[3]]))
            start, now, end = local[is_kinematic] @ frames[..., :3, :] + frames[..., 3:, :]
            positions[is_kinematic] = now
            velocities[is_kinematic] = (end - start) / self.context.span.duration
        return nodes

    def pivots(self) -> tuple[Pivots, PivotFriction]:
        """A link without a capsule counts as a part of the nearest ancestor with one."""
        links, rows = self.state.links, self._link_shapes.links
        shape_of = np.full(len(links) + 1, -1)
        shape_of[rows] = range(len(rows))
        above = links["parent"][rows]
        while (is_bare := (above >= 0) & (shape_of[above] < 0)).any():
            above[is_bare] = links["parent"][above[is_bare]]
        children = np.flatnonzero(above >= 0)
        shapes = np.column_stack([children, shape_of[above[children]]])
        points, zeros = links["pivot"][rows[children]], np.zeros((len(shapes), 3))
        return Pivots(shapes, points, zeros), PivotFriction(zeros[:, 0], zeros)

    def sweeps(self) -> Sweeps:
        solids = self._link_shapes
        sweeps = Sweeps(np.empty((len(solids.links), 2, 3)), np.empty(len(solids.links)))
        sweep(self.state.links, solids.links, self.nodes(), solids.reaches, sweeps)
        return sweeps

    def apply(self, impulses: Impulses) -> None:
        ragdolls, links = self.state.ragdolls, self.state.links
        if impulses.forces is not None:
            is_given = self.is_active[self._first_shapes][links["ragdoll"]]
            links["load"][is_given] = np.stack(self._on_links(impulses.forces), axis=1)[is_given]
        linear, angular = self._on_links(impulses.values)
        changes = np.linalg.norm(linear, axis=1) / links["mass"]
        changes = np.maximum.reduceat(changes, self._link_starts[:-1])
        gravity = ragdolls["size"] / ragdolls["time_scale"] ** 2
        wakes = changes > WAKE_ACCELERATION * gravity * impulses.dt
        wakes &= ragdolls["state"] != KINEMATIC
        ragdolls["state"][wakes], ragdolls["sleep_timer"][wakes] = AWAKE, 0.0
        is_pushed = (ragdolls["state"] == AWAKE) & (changes > 0.0)
        if impulses.shifts is not None:
            self._shift(np.flatnonzero(is_pushed), impulses.shifts, impulses.dt)
        own = is_pushed[links["ragdoll"]]
        links["momentum"][own] += linear[own]
        links["angular_momentum"][own] += angular[own]
        ragdolls["has_impulse"] |= is_pushed

    def _shift(self, members: Array, shifts: Points, dt: float) -> None:
        """Move some ragdolls as far as they give way, and leave the rest of their state alone."""
        state, surfaces, links = self.state, self.context.colliders.surfaces, self.state.links
        fields = [links[name] for name in _KEPT_IN_LINKS]
        fields += [state.ragdolls[name] for name in _KEPT_IN_RAGDOLLS]
        saved = [each.copy() for each in fields]
        links["momentum"], links["angular_momentum"] = self._on_links(shifts / dt)
        for own in members.astype(np.int32)[:, None]:
            island = self._island(own, 0, self._capacities[own[0]], self._rigid.none)
            fraction = max(self._fractions[own[0]], 0.0)
            displace(state, island, surfaces, fraction, dt, self.context.effort)
        for field, values in zip(fields, saved, strict=True):
            field[:] = values

    def _on_links(self, values: Points) -> tuple[Points, Points]:
        """For each link, the sum of vectors on its nodes, and their moment about its centre."""
        links, rows, values = self.state.links, self._link_shapes.links, values.reshape(-1, 4, 3)
        arms = (self._link_shapes.local - links["local_centre"][rows, None]) @ links["orientation"][
            rows
        ]
        linear, angular = np.zeros((2, len(links), 3))
        linear[rows], angular[rows] = values.sum(axis=1), np.cross(arms, values).sum(axis=1)
        return linear, angular

    def snapshot(self) -> Any:
        return [array.copy() for array in self.state], self._rigid.snapshot()

    def restore(self, state: Any) -> None:
        for array, saved in zip(self.state, state[0], strict=True):
            array[:] = saved
        self._rigid.restore(state[1])

    def _reserve(self, count: int) -> None:
        """Allocate the scratch for so many blocks."""
        self._blocks = np.zeros(count, records.BLOCK)
        self._nodes = np.zeros(self._entries_per_block * count, np.int32)
        self._responses = np.zeros((4 * len(self._nodes), 4), np.float32)

    def _labels(self, duration: float, sets: list[tuple[Indices, ProxySet]]) -> Array:
        """For each ragdoll, the number of its group. Those could touch within this time."""
        state, starts = self.state, self._link_starts[:-1]
        ragdolls, links = state.ragdolls, state.links
        if len(ragdolls) == 1:
            return np.zeros(1, np.int32)
        is_kinematic = (ragdolls["state"] == KINEMATIC)[links["ragdoll"], None]
        start = np.where(is_kinematic, state.animation[0, 3::4], links["pivot"])
        travel = links["momentum"] / links["mass"][:, None] * duration
        end = np.where(is_kinematic, state.animation[3, 3::4], start + travel)
        speeds = ragdolls["speed"] + duration * np.linalg.norm(self._gravity)
        margins = ISLAND_MARGIN * ragdolls["size"] + duration * speeds
        margins = margins[links["ragdoll"], None] + links["extent"][:, None]
        lows = np.minimum.reduceat(np.minimum(start, end) - margins, starts)
        highs = np.maximum.reduceat(np.maximum(start, end) + margins, starts)
        is_near = (lows[:, None] <= highs).all(axis=2)
        is_linked = is_near & is_near.T & state.ragdoll_filter
        for met, _ in sets:
            is_linked[met[0], met] = True
        islands = self.islands[self._first_shapes]
        is_linked &= islands[:, None] == islands
        return components(len(lows), *np.nonzero(is_linked))

    def _islands(
        self,
        duration: float,
        is_active: Flags,
        do_colliders_move: bool,
        sets: list[tuple[Indices, ProxySet]],
    ) -> list[RagdollIsland]:
        """The active groups in which something may move.

        sets: some proxies, and the ragdolls that may touch those. They come into one group.
        """
        if not (sets or do_colliders_move) and (self.state.ragdolls["state"] == ASLEEP).all():
            return []
        labels, islands, used = self._labels(duration, sets), [], 0
        proxies_of = {labels[met[0]]: proxies for met, proxies in sets}
        rooms = {n: len(e.pivots) + BLOCKS_PER_PROXY * len(e.active) for n, e in proxies_of.items()}
        needed = 2 * (self._capacities.sum() + sum(rooms.values()))
        if rooms and len(self._blocks) < needed:
            self._reserve(2 * needed)
        for label in np.unique(labels[is_active]):
            members = np.flatnonzero(labels == label).astype(np.int32)
            states, size = (
                set(self.state.ragdolls["state"][members]),
                self._capacities[members].sum(),
            )
            if has_proxies := label in rooms:
                size = 2 * (size + rooms[label])
            is_driven = has_proxies or (do_colliders_move and states != {KINEMATIC})
            if AWAKE in states or len(states) > 1 or is_driven:
                own = proxies_of.get(label, self._rigid.none)
                islands.append(self._island(members, used, used + size, own))
                used += size
        return islands

    def _island(self, members: Indices, start: int, end: int, proxies: ProxySet) -> RagdollIsland:
        """start, end: its range of the scratch, in blocks."""
        first, stop = self._entries_per_block * start, self._entries_per_block * end
        entries = self._nodes[first:stop], self._responses[4 * first : 4 * stop]
        blocks, hits = self._blocks[start:end], np.zeros(MAX_MESH_CONTACTS, MESH_CONTACT)
        merged = np.zeros(MAX_MERGED_CONTACTS, MESH_CONTACT)
        return RagdollIsland(members, blocks, *entries, self._changes, hits, merged, proxies)
