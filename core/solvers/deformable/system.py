"""The deformable bodies of a stage, as a system of the world.

The bodies of one of the world's islands have their steps and their contact step in common, and
nothing with any other island (`island.py`). When islands join, a new one takes over their state.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...collision.shapes import Impulses, Nodes, Others, Shape, Shapes, sum_impulses
from ...geometry.aabbs import aabb_of_points, any_overlap, overlaps
from ...model.instances import ranges
from ...model.source import Sample, Span
from ...model.tracks import Track
from ...numerics.graphs import components
from ...threads import parallel_map
from ..base import Member, StepContext, Sweeps, System
from .body import Deformable, DeformableModel
from .collider_meshes import ColliderMeshes
from .constants import MIN_THREADED_NODES
from .island import DeformableIsland, Part
from .proxies import names_met
from .wardrobe import wearer_name


class DeformableSystem(System):
    """Bodies are added by their solvers, and are built at the first launch."""

    def __init__(self, context: StepContext) -> None:
        self.context = context
        self._models: list[DeformableModel] = []
        self._factories: list[Callable[[], Deformable]] = []
        self._islands: list[DeformableIsland] = []
        self._tracks: dict[int, Track] = {}
        self._has_new_settings = False

    def add(self, model: DeformableModel, factory: Callable[[], Deformable]) -> int:
        """Returns the body's index."""
        self._models.append(model)
        self._factories.append(factory)
        return len(self._models) - 1

    def launch(self, span: Span, others: Others) -> None:
        if is_first := not self._islands:
            self._build(span, others)
        self._follow_colliders()
        for island in self._islands:
            island.launch(span, is_first)
            self._tracks |= island.tracks(span.start, 0.0, is_first)

    def _build(self, span: Span, others: Others) -> None:
        """Bodies that could meet while they settle into their first state start as one island."""
        bodies = parallel_map(lambda factory: factory(), self._factories)
        self._colliders, self._others = ColliderMeshes(self.context.colliders), others
        for body in bodies:
            body.read(span)
        aabbs = np.concatenate([aabb_of_points(e.points_at(0.0), e.initial_reach) for e in bodies])
        pairs = [
            (first, second)
            for first, one in enumerate(bodies)
            for second in np.flatnonzero(overlaps(aabbs, aabbs[first, None]))
            if one.name in bodies[second].collides_with and bodies[second].name in one.collides_with
        ]
        labels = components(len(bodies), *np.reshape(pairs, (-1, 2)).T)
        shape_aabbs = others.aabbs(others.rest, 0.0) if others else aabbs[:0]
        for label in range(labels.max() + 1):
            indices = np.flatnonzero(labels == label).tolist()
            parts = [Part(at, self._models[at], bodies[at]) for at in indices]
            ties = {name for each in parts for name in each.ties}
            has_shapes = any(shape.name in ties for shape in others.all)
            has_shapes |= any_overlap(shape_aabbs, aabbs[indices])
            island = DeformableIsland(self.context, parts, self._colliders, others, has_shapes)
            island.start(span, aabbs[indices])
            self._islands.append(island)

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self._in_order(DeformableIsland.shapes))

    def members(self) -> list[Member]:
        return self._in_order(DeformableIsland.members)

    def _in_order(self, values: Callable[[DeformableIsland], list[Any]]) -> list[Any]:
        """A value for each body, from a function that gives those of an island."""
        found = {at: v for e in self._islands for at, v in zip(e.indices, values(e), strict=True)}
        return [found[index] for index in range(len(found))]

    def nodes(self) -> Nodes:
        if len(self._islands) == 1:
            return self._shown_nodes(self._islands[0])
        parts = zip(*map(self._shown_nodes, self._islands), strict=True)
        order = np.argsort(np.concatenate([self._rows(island) for island in self._islands]))
        return Nodes(*(np.concatenate(each)[order] for each in parts))

    def _shown_rows(self, island: DeformableIsland) -> Array | slice:
        """Those of its nodes that other systems see.

        They do not see those that tears have added.
        """
        counts = [self.shapes.all[at].node_count for at in island.indices]
        if sum(counts) == island.node_count:
            return slice(None)
        starts = np.cumsum([0, *(len(each.body.pins) for each in island.parts)])
        return ranges(starts[:-1], starts[:-1] + counts)[1]

    def _shown_nodes(self, island: DeformableIsland) -> Nodes:
        rows = self._shown_rows(island)
        return Nodes._make(each[rows] for each in island.nodes())

    def _own(self, island: DeformableIsland, values: Array | None) -> Any:
        """Values for all the nodes of an island, from those for the nodes of the system."""
        if values is None or isinstance(shown := self._shown_rows(island), slice):
            return None if values is None else values[self._rows(island)]
        own = np.zeros((island.node_count, *values.shape[1:]))
        own[shown] = values[self._rows(island)]
        return own

    def _rows(self, island: DeformableIsland) -> Array | slice:
        """Where its nodes are among those of the system."""
        if len(self._islands) == 1:
            return slice(None)
        return np.r_[tuple(map(self.shapes.nodes_of, island.indices))]

    def sweeps(self) -> Sweeps:
        sweeps = super().sweeps()
        for island in self._islands:
            aabbs, speeds = (each[island.indices] for each in sweeps)
            island.widen(aabbs, speeds)
            sweeps.aabbs[island.indices], sweeps.speeds[island.indices] = aabbs, speeds
        return sweeps

    def apply(self, impulses: Impulses) -> None:
        for island in self._active():
            parts = (impulses.values, impulses.shifts, impulses.ballast, impulses.pressures)
            values, shifts, ballast, pressures = (self._own(island, each) for each in parts)
            if values.any() or (shifts is not None and shifts.any()):
                given = Impulses(values, impulses.dt, shifts, ballast=ballast)
                island.apply(given._replace(pressures=pressures))

    def set_ballast(self, masses: Floats) -> None:
        for island in self._islands:
            island.set_ballast(self._own(island, masses))

    def meets(self, shape: Shape) -> bool:
        """Pins pull on a wearer's shapes, whether or not the two collide."""
        return bool(names_met(shape, self._models)) or shape.name in map(wearer_name, self._models)

    def connect(self, others: Others) -> None:
        self._others = others

    def _follow_colliders(self) -> None:
        self._colliders.begin_frame()
        self._islands = [
            e if e.follow_layouts() else self._joined([e], False) for e in self._islands
        ]

    def tune(self, sample: Sample) -> None:
        self._has_new_settings = True

    def begin_frame(self, span: Span) -> None:
        self._follow_colliders()
        for at, island in enumerate(self._islands):
            is_due = self._has_new_settings or any(each.body.is_catching for each in island.parts)
            if is_due and (parts := island.tuned_parts(span)):
                self._islands[at] = island = self._joined([island], False, parts)
                self._show(island)
            island.begin_frame(span)
        self._has_new_settings = False

    def _show(self, island: DeformableIsland) -> None:
        """Bring the shapes of its bodies up to date. Triangles at a tear are left out of them."""
        for index, now in zip(island.indices, island.shapes(), strict=True):
            shape, triangles = self.shapes.all[index], now.mesh.triangles
            shape.friction, shape.thickness, shape.volume = now.friction, now.thickness, now.volume
            if now.node_count > shape.node_count:
                whole = triangles[(triangles < shape.node_count).all(axis=1)]
                shape.mesh = shape.surface = shape.mesh._replace(
                    triangles=whole if len(whole) else shape.mesh.triangles
                )

    def watch(self, others: Others) -> None:
        groups: dict[int, list[DeformableIsland]] = {}
        for island in self._islands:
            groups.setdefault(self.islands[island.indices[0]], []).append(island)
        islands = []
        for island, *more in groups.values():
            is_near = self._near_shapes(island)
            if more or (is_near.any() and not island.has_shapes):
                island = self._joined([island, *more], bool(is_near.any()))
            island.watch(others, is_near, self.swept)
            islands.append(island)
        self._islands = islands

    def _joined(
        self, islands: list[DeformableIsland], has_shapes: bool, parts: list[Part] | None = None
    ) -> DeformableIsland:
        """A new island that takes over from some. parts: if it has others than theirs."""
        parts = parts or sorted((e for each in islands for e in each.parts), key=lambda e: e.number)
        has_shapes |= any(each.has_shapes for each in islands)
        island = DeformableIsland(self.context, parts, self._colliders, self._others, has_shapes)
        island.take_over(islands)
        return island

    def _active(self) -> list[DeformableIsland]:
        return [each for each in self._islands if self.is_active[each.indices[0]]]

    def max_step(self) -> Floats:
        steps = np.full(len(self._models), np.inf)
        for island in self._active():
            steps[island.indices] = island.max_step()
        return steps

    def advance(self, start: float, end: float) -> Impulses | None:
        islands, total = self._active(), None
        # An island that is most of the work makes better use of the threads by itself.
        sizes = [each.node_count for each in islands]
        is_even = 3 * max(sizes) <= 2 * sum(sizes)
        # An earlier stage's fluid is meshed on demand, into arrays that all the islands share.
        is_even &= not any(each.is_closed for each in self.context.colliders.tracked.values())
        work = np.inf if is_even and sum(sizes) >= MIN_THREADED_NODES * len(sizes) else 0.0
        for impulses in parallel_map(lambda each: each.advance(start, end), islands, work):
            total = sum_impulses(total, impulses) if total and impulses else total or impulses
        for island in islands:
            if torn := island.torn_parts((end - start) * self.context.span.duration):
                self._tear(island, *torn)
        return total

    def _tear(self, old: DeformableIsland, parts: list[Part], places: dict[int, Points]) -> None:
        self._islands[self._islands.index(old)] = island = self._joined([old], False, parts)
        island.place(places)
        island.watch(self._others, self._near_shapes(island), self.swept)
        self._show(island)

    def _near_shapes(self, island: DeformableIsland) -> Flags:
        return self._others.is_near & (self._others.islands == self.islands[island.indices[0]])

    def end_frame(self) -> None:
        for island in self._islands:
            self._tracks |= island.tracks(self.context.span.end, 1.0)

    def track(self, index: int) -> Track:
        return self._tracks[index]

    def snapshot(self) -> Any:
        return [island.snapshot() for island in self._islands]

    def restore(self, state: Any) -> None:
        shared = (self.context, self._models, self._colliders, self._others)
        self._islands = [DeformableIsland.restored(each, *shared) for each in state]
        for island in self._islands:
            self._show(island)
