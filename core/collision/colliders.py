"""The colliders of a stage, loaded into `Surfaces` (surfaces.py) for each frame.

The arrays hold the plain colliders first, then those of instances, and then the tracked ones.
"""

from collections.abc import Container, Sequence
from functools import partial

import numpy as np

from ..arrays import Array, Points, Triangles
from ..geometry.aabbs import NOWHERE, aabb_of_points, aabbs_widened, any_overlap, merged
from ..geometry.bvh import Bvh, refit, sort_for_bvh
from ..geometry.weld import is_closed
from ..model.instances import PLAIN, absence_of, controls_of, layout_in, since_of
from ..model.scene import Collider, TrackCollider
from ..model.source import Sample, Span
from ..numerics.vectors import TINY
from ..settings.collider import ColliderSettings
from .instances import InstancedPart
from .surfaces import INSTANCE, SURFACE, Surfaces, max_speed, plant


class MovingColliders:
    """Owns the `Surfaces` of some colliders, and refits their BVHs for each frame.

    `names` has those by which bodies list them, and `given` the colliders themselves.
    `instanced` has, by their indices, those that are made of instances in this frame, and `changed`
    the indices of those whose layout or settings are new in it, or that have been cut.

    `tracked` has the `TrackCollider`s. In each frame they have no triangles and an empty AABB until
    `load_near` gives them a mesh, which `all` then shows.
    """

    def __init__(self, colliders: Sequence[Collider]) -> None:
        self.given, self.all = colliders, list(colliders)
        self.tracked = {n: c for n, c in enumerate(colliders) if isinstance(c, TrackCollider)}
        self.settings = [each.settings for each in colliders]  # In this frame.
        self.keyed = [at for at, e in enumerate(self.settings) if e.keys or not e.active]
        self.instanced: dict[int, InstancedPart] = {}
        self.names = [collider.listed_name for collider in colliders]
        self._trees: list[Bvh] = []
        self._ranges: list[slice] = []
        self._still: list[Array | None] = [None] * len(colliders)
        parts = np.zeros(len(colliders), SURFACE)
        sorted_triangles = [np.empty((0, 3), np.int32)]
        points = nodes = triangles = 0
        for part, collider in zip(parts, colliders, strict=True):
            count = len(collider.triangles)
            tree = plant(part, nodes, triangles, count)
            part["friction"] = collider.settings.friction
            part["thickness"] = collider.settings.thickness
            if isinstance(collider, TrackCollider):
                part["closed"] = collider.is_closed
            elif count:
                part["closed"] = is_closed(collider.rest, collider.triangles)
                sorted_triangles.append(sort_for_bvh(collider.rest, collider.triangles) + points)
            self._trees.append(tree)
            self._ranges.append(slice(points, points + len(collider.rest)))
            points += len(collider.rest)
            nodes += 2 * tree.leaf_count
            triangles += count
        self._plain_parts, self._plain_ends = parts.copy(), (points, triangles, nodes)
        self.plain_triangle_count = triangles
        self.surfaces = self.fixed = Surfaces(
            parts,
            np.empty((4, points, 3)),
            np.concatenate(sorted_triangles).astype(np.int32),
            np.empty((4, 2 * nodes, 3)),
            np.zeros(1, INSTANCE),
        )

    def surfaces_at(self, fraction: float) -> Surfaces:
        """The surfaces for queries at one fraction of the frame.

        At either end a single Bezier control describes them, which is quicker to search.
        """
        if fraction not in (0.0, 1.0):
            return self.surfaces
        surfaces, end = self.surfaces, slice(3, 4) if fraction else slice(0, 1)
        return surfaces._replace(points=surfaces.points[end], boxes=surfaces.boxes[end])

    def liquid_densities(self) -> Array:
        """For each collider, its density in kg/m³ if it is a liquid, and else 0."""
        densities = np.zeros(len(self.names))
        densities[list(self.tracked)] = [each.liquid_density for each in self.tracked.values()]
        return densities

    def liquids_among(self, names: Container[str]) -> list[int]:
        """The indices of the named colliders that are liquids, and so are no walls."""
        return [at for at, e in self.tracked.items() if e.liquid_density and e.name in names]

    def swept_aabbs(self) -> Array:
        """(colliders, 2, 3): those that hold them throughout the frame, with their thickness."""
        parts = self.surfaces.parts
        return aabbs_widened(np.stack([parts["low"], parts["high"]], axis=1), parts["thickness"])

    def first_point_of(self, index: int) -> int:
        """Where a collider's points begin among those of all colliders."""
        return self._ranges[index].start

    def curves_of(self, index: int) -> Array:
        """(4, points, 3): the Bezier controls of a plain or tracked collider's points."""
        return self.surfaces.points[:, self._ranges[index]]

    def outline_of(self, index: int) -> Points:
        """A collider's points at the start of the frame, or the corners of its instances' AABBs."""
        instanced = self.instanced.get(index)
        return instanced.aabbs.reshape(-1, 3) if instanced else self.curves_of(index)[0]

    def move(self, span: Span) -> None:
        """Load a frame's motion, and update each collider's BVH, speed and swept AABB."""
        whole, tuned = span, self._tune(span)
        if inactive := [self.given[at].name for at in self.keyed if not self.settings[at].active]:
            span = span.converted(partial(_without, inactive))
        sinces = {at: since_of(span.end, each.name) for at, each in enumerate(self.given)}
        sinces = {index: since for index, since in sinces.items() if since != PLAIN}
        if sinces != {index: each.since for index, each in self.instanced.items()}:
            self._lay_out(span, sinces)
        self.surfaces, self.span, self._unloaded = self.fixed, span, dict[int, Array]()
        parts, self.changed = self.surfaces.parts, list[int]()
        for index, name in enumerate(each.name for each in self.given):
            start, end = span.start[name, "surface"], span.end[name, "surface"]
            if collider := self.tracked.get(index):
                padding = collider.padding(span)
                self._unloaded[index] = merged(
                    *(aabb_of_points(at, padding) for at in (start, end))
                )
                self.all[index], self._ranges[index] = collider, slice(0, 0)
                parts["low"][index], parts["high"][index] = NOWHERE[0]
                parts["triangle_count"][index] = 0
            elif instanced := self.instanced.get(index):
                instanced.move(span, self.surfaces, parts[index])
                if instanced.since != since_of(span.start, name):
                    self._disturb(index, aabb_of_points(start))
            elif not start is end is self._still[index]:  # A source repeats a still one's array.
                self._still[index] = end if start is end else None
                controls_of(span, name, "surface", self.curves_of(index))
                self._refit(index)
        tuned += (at for at, each in enumerate(self.given) if each.name in whole.cuts)
        for index in tuned:
            self._disturb(index, aabb_of_points(whole.start[self.given[index].name, "surface"]))
            self._still[index] = None

    def _tune(self, span: Span) -> list[int]:
        """Take the frame's settings.

        Returns the indices of the colliders for which they are new.
        """
        tuned = []
        for index in self.keyed:
            if (settings := self.given[index].settings.at(span.start)) != self.settings[index]:
                self.settings[index] = settings
                for parts in (self.fixed.parts, self._plain_parts):
                    parts["friction"][index] = settings.friction
                    parts["thickness"][index] = settings.thickness
                tuned.append(index)
        return tuned

    def _lay_out(self, span: Span, sinces: dict[int, int]) -> None:
        """Replace all that follows the plain colliders in the arrays."""
        old, self.instanced, (points, triangles, nodes) = self.instanced, {}, self._plain_ends
        parts, curves, faces, boxes, instances = self.fixed
        for index in old:
            parts[index], self._still[index] = self._plain_parts[index], None
        rows, records, ends = [faces[:triangles]], [instances[:1]], (*self._plain_ends, 1)
        for index, since in sinces.items():
            name = self.given[index].name
            is_known = index in old and old[index].since == since
            own = old[index] if is_known else InstancedPart(name, layout_in(span.end, name))
            self.instanced[index], (more_rows, more_records, ends) = (
                own,
                own.plant(parts[index], ends),
            )
            rows.append(more_rows)
            records.append(more_records)
        self.fixed = Surfaces(
            parts,
            np.concatenate([curves[:, :points], np.empty((4, ends[0] - points, 3))], axis=1),
            np.concatenate(rows, dtype=np.int32),
            np.concatenate(
                [boxes[:, : 2 * nodes], np.empty((4, 2 * (ends[2] - nodes), 3))], axis=1
            ),
            np.concatenate(records),
        )

    def _disturb(self, index: int, before: Array) -> None:
        """Make a change count as a motion, also where the last one was, so that bodies wake."""
        part = self.surfaces.parts[index]
        part["low"], part["high"] = merged(np.array([[part["low"], part["high"]]]), before)[0]
        part["speed"] = max(part["speed"], TINY)
        self.changed.append(index)

    def load_near(self, aabbs: Array, names: Container[str]) -> bool:
        """Mesh the named `TrackCollider`s that could touch some (n, 2, 3) AABBs in this frame.

        It returns whether any has been added, and `surfaces` is then a new tuple.
        """
        unloaded = [(at, own) for at, own in self._unloaded.items() if self.names[at] in names]
        near = [index for index, own in unloaded if any_overlap(own, aabbs)]
        for index in near:
            del self._unloaded[index]
            self._load(index, *self.tracked[index].mesh(self.span))
        return bool(near)

    def _load(self, index: int, start: Points, end: Points, faces: Triangles) -> None:
        """Append a mesh whose vertices move in straight lines."""
        if not len(faces):
            return
        parts, points, triangles, boxes, instances = self.surfaces
        tree = plant(parts[index], boxes.shape[1] // 2, len(triangles), len(faces))
        first, self._trees[index] = points.shape[1], tree
        self._ranges[index] = slice(first, first + len(end))
        self.all[index] = Collider(self.names[index], end, faces, self.all[index].settings)
        self.surfaces = Surfaces(
            parts,
            np.concatenate([points, np.linspace(start, end, 4)], axis=1),
            np.concatenate([triangles, sort_for_bvh(end, faces) + first], dtype=np.int32),
            np.concatenate([boxes, np.empty((4, 4 * tree.leaf_count, 3))], axis=1),
            instances,
        )
        self._refit(index)

    def _refit(self, index: int) -> None:
        parts, points, triangles, boxes, _ = self.surfaces
        part, tree = parts[index], self._trees[index]
        refit(tree, points, triangles, boxes)
        part["speed"] = max_speed(self.curves_of(index))
        root = 2 * (tree.first_node + 1)
        part["low"], part["high"] = boxes[:, root].min(axis=0), boxes[:, root + 1].max(axis=0)


def _without(names: list[str], sample: Sample) -> Sample:
    return {**sample, **{at: e for name in names for at, e in absence_of(name).items()}}


def still_colliders(meshes: Sequence[tuple[Points, Triangles]]) -> MovingColliders:
    """Meshes that never move, ready for queries."""
    settings = ColliderSettings()
    colliders = MovingColliders(
        [Collider(str(n), *mesh, settings) for n, mesh in enumerate(meshes)]
    )
    colliders.move(
        Span([{(each.name, "surface"): each.rest for each in colliders.all}], 0, 0.0, 1.0)
    )
    return colliders
