"""All the colliders of a stage, as one set of triangles that move through the frame.

An instant `when` is given by its Bezier weights, from `weights_at` in numerics/cubic.py.
"""

from collections.abc import Container, Sequence
from typing import Annotated, NamedTuple

import numpy as np

from ..arrays import Array, Layout, PointCurves, Points, Record, Triangles
from ..geometry.aabbs import aabb_of_points, aabbs_widened, any_overlap, merged
from ..geometry.bvh import NO_TRIANGLE, Aabb, Bvh, leaves_for, next_triangle, refit, sort_for_bvh
from ..geometry.closest import Corners, winding_above
from ..geometry.weld import is_closed
from ..jit import inline
from ..model.scene import Collider, TrackCollider
from ..model.source import Span
from ..numerics.cubic import Weights, point_at
from ..numerics.vectors import Vec, load, norm, sub
from ..settings.collider import ColliderSettings

# One collider. Code calls such a record a part.
SURFACE = np.dtype(
    [
        *((name, "i8") for name in Bvh._fields),
        ("friction", "f8"),
        ("thickness", "f8"),
        ("speed", "f8"),  # An upper bound for any of its points, in metres a frame.
        ("low", "f8", 3),  # The AABB that it sweeps during the frame.
        ("high", "f8", 3),
        ("closed", "?"),  # It has an inside.
    ],
    align=True,
)


class Surfaces(NamedTuple):
    """The colliders as kernels see them. Each part has its own range of the other arrays."""

    parts: Annotated[Array, Layout(SURFACE, 1)]
    points: PointCurves  # (4, points, 3): Bezier controls over the frame.
    triangles: Triangles  # In the order of each collider's BVH.
    boxes: PointCurves  # (4, 2 * nodes, 3): likewise, the low and high corner of each BVH node.


class Substep(NamedTuple):
    """A part of the frame, through which the colliders move."""

    start: Weights  # The Bezier weights of its first and last instants.
    end: Weights
    fraction: float  # Its length, as a fraction of the frame and in seconds.
    dt: float


class MovingColliders:
    """Owns the `Surfaces` of some colliders, and refits their BVHs for each frame.

    `tracked` has the `TrackCollider`s, by their indices. In each frame they have no triangles and
    an empty AABB until `load_near` gives them a mesh, which `all` then shows.
    """

    def __init__(self, colliders: Sequence[Collider]) -> None:
        self.all = list(colliders)
        self.tracked = {n: c for n, c in enumerate(colliders) if isinstance(c, TrackCollider)}
        self.names = [collider.name for collider in colliders]
        self._trees: list[Bvh] = []
        self._ranges: list[slice] = []
        self._still: list[Array | None] = [None] * len(colliders)
        parts = np.zeros(len(colliders), SURFACE)
        sorted_triangles = [np.empty((0, 3), np.int32)]
        points = nodes = triangles = 0
        for part, collider in zip(parts, colliders, strict=True):
            count = len(collider.triangles)
            tree = _plant(part, nodes, triangles, count)
            part["friction"] = collider.settings.friction
            part["thickness"] = collider.settings.thickness
            if isinstance(collider, TrackCollider):
                part["closed"] = collider.is_closed
            else:
                part["closed"] = is_closed(collider.rest, collider.triangles)
                sorted_triangles.append(sort_for_bvh(collider.rest, collider.triangles) + points)
            self._trees.append(tree)
            self._ranges.append(slice(points, points + len(collider.rest)))
            points += len(collider.rest)
            nodes += 2 * tree.leaf_count
            triangles += count
        self.surfaces = self._fixed = Surfaces(
            parts,
            np.empty((4, points, 3)),
            np.concatenate(sorted_triangles).astype(np.int32),
            np.empty((4, 2 * nodes, 3)),
        )

    def surfaces_at(self, fraction: float) -> Surfaces:
        """The surfaces for queries at one fraction of the frame.

        At either end a single Bezier control describes them, which is quicker to search.
        """
        if fraction not in (0.0, 1.0):
            return self.surfaces
        parts, points, triangles, boxes = self.surfaces
        end = slice(3, 4) if fraction else slice(0, 1)
        return Surfaces(parts, points[end], triangles, boxes[end])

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
        """(4, points, 3): the Bezier controls of one collider's points."""
        return self.surfaces.points[:, self._ranges[index]]

    def move(self, span: Span) -> None:
        """Load a frame's motion, and update each collider's BVH, speed and swept AABB."""
        self.surfaces, self.span, self._unloaded = self._fixed, span, dict[int, Array]()
        parts, points, _, _ = self.surfaces
        for index, name in enumerate(self.names):
            channel = (name, "surface")
            start, end = span.start[channel], span.end[channel]
            if collider := self.tracked.get(index):
                padding = collider.padding(span)
                self._unloaded[index] = merged(
                    *(aabb_of_points(at, padding) for at in (start, end))
                )
                self.all[index], self._ranges[index] = collider, slice(0, 0)
                parts["low"][index], parts["high"][index] = np.inf, -np.inf
                continue
            if start is end is self._still[index]:  # A source repeats a still collider's array.
                continue
            self._still[index] = end if start is end else None
            own = points[:, self._ranges[index]]
            # The curve is clipped, because a cubic overshoots where a collider stops short, and
            # would hit what the collider never reaches.
            np.clip(span.curve(channel), np.minimum(start, end), np.maximum(start, end), out=own)
            self._refit(index)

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
        parts, points, triangles, boxes = self.surfaces
        tree = _plant(parts[index], boxes.shape[1] // 2, len(triangles), len(faces))
        first, self._trees[index] = points.shape[1], tree
        self._ranges[index] = slice(first, first + len(end))
        self.all[index] = Collider(self.names[index], end, faces, self.all[index].settings)
        self.surfaces = Surfaces(
            parts,
            np.concatenate([points, np.linspace(start, end, 4)], axis=1),
            np.concatenate([triangles, sort_for_bvh(end, faces) + first], dtype=np.int32),
            np.concatenate([boxes, np.empty((4, 4 * tree.leaf_count, 3))], axis=1),
        )
        self._refit(index)

    def _refit(self, index: int) -> None:
        parts, points, triangles, boxes = self.surfaces
        part, tree = parts[index], self._trees[index]
        refit(tree, points, triangles, boxes)
        # A cubic Bezier curve is at most three times as fast as its longest leg is long.
        legs = np.diff(self.curves_of(index), axis=0)
        part["speed"] = 3.0 * np.sqrt(np.einsum("cni,cni->cn", legs, legs).max())
        root = 2 * (tree.first_node + 1)
        part["low"], part["high"] = boxes[:, root].min(axis=0), boxes[:, root + 1].max(axis=0)


def _plant(part: Record, first_node: int, first_triangle: int, triangle_count: int) -> Bvh:
    """Give a part its ranges of the BVH nodes and the triangles."""
    tree = Bvh(first_node, leaves_for(triangle_count), first_triangle, triangle_count)
    for name, value in tree._asdict().items():
        part[name] = value
    return tree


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


@inline
def bvh_of(part: Record) -> Bvh:
    return Bvh(part.first_node, part.leaf_count, part.first_triangle, part.triangle_count)


@inline
def swept_aabb(part: Record) -> Aabb:
    return load(part.low), load(part.high)


@inline
def diagonal_of(part: Record) -> float:
    """The diagonal of its swept AABB. No point inside it is further than this from the surface."""
    return norm(sub(load(part.high), load(part.low)))


@inline
def corners_at(surfaces: Surfaces, triangle: int, when: Weights) -> Corners:
    a, b, c = surfaces.triangles[triangle]
    points = surfaces.points
    return point_at(points, a, when), point_at(points, b, when), point_at(points, c, when)


@inline
def contains(surfaces: Surfaces, part: Record, point: Vec, when: Weights) -> bool:
    """Whether a point is inside a closed collider, whichever way its normals face."""
    tree, ray = bvh_of(part), (point, (point[0], point[1], np.inf))
    winding, triangle = 0, NO_TRIANGLE
    while True:
        triangle = next_triangle(tree, surfaces.boxes, when, ray, triangle)
        if triangle == NO_TRIANGLE:
            break
        winding += winding_above(point, corners_at(surfaces, triangle, when))
    return winding != 0
