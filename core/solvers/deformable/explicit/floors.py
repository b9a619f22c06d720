"""Floors, which hide a solid's internal edges, seams and buried faces from shells and rods.

A point's floor is the nearest face that it lies straight over. The edges ahead of a sliding point
have tilted normals, and would trip it. But where the floor's plane separates a pair too, that pair
can take the floor's normal instead.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from ....arrays import Array, Layout, PointCurves
from ....collision.contact.mesh_pair import MeshPair
from ....collision.contact.meshes import MeshSet
from ....collision.contact.proximity_pairs import ProximityPairs, closest, load_points4, separation
from ....geometry.closest import project_on_triangle
from ....geometry.normals import FLUSH_COSINE
from ....jit import kernel
from ....numerics.vectors import ZERO, apply, dot, load, norm, scale, store, sub
from .constants import FLOOR_TOLERANCE, MIN_FLOOR_CLEARANCE, SAME_FLOOR_COSINE

# A point without one has no normal. `key` is that of its pair with the face, if that is a contact.
FLOOR = np.dtype([("normal", "f8", 3), ("height", "f8"), ("key", "i8")])
Floors = Annotated[Array, Layout(FLOOR, 1)]


def hide_seams(mesh_pairs: Sequence[MeshPair], meshes: MeshSet, paths: PointCurves) -> None:
    """Call this when the pairs have their planes for a round. paths: through that round."""
    groups = defaultdict(list)  # By shell or set of rods: its pairs with each solid.
    for each in mesh_pairs:
        codims = [index for index in (each.first, each.second) if meshes.all[index].codim]
        if len(codims) == 1 and len(each.pairs):
            groups[codims[0]].append(each)
    for index, group in groups.items():
        points = meshes.ranges[index]
        floors = np.zeros(points.stop - points.start, FLOOR)
        is_alone = len(group) == 1 and len(group[0].bodies) == 1
        for each in group:
            _find_floors(each.pairs, paths, points.start, floors)
        for each in group:
            _use_floors(each.pairs, paths, points.start, floors, is_alone)


@kernel
def _find_floors(pairs: ProximityPairs, paths: PointCurves, first: int, floors: Floors) -> None:
    """Update the floors of one mesh, whose points are numbered from `first` on."""
    for pair in pairs:
        if pair.split == 1 and 0 <= pair.points[0] - first < len(floors):
            floor, (point, a, b, c) = (
                floors[pair.points[0] - first],
                load_points4(paths[0], pair.points),
            )
            is_over, weights = project_on_triangle(point, (a, b, c))
            if is_over:
                offset = sub(point, apply((a, b, c), weights))
                height = norm(offset)
                if 0.0 < height < floor.height or (height and not floor.height):
                    floor.height, floor.key = height, pair.key if pair.is_active else -1
                    store(floor.normal, scale(offset, 1.0 / height))


@kernel
def _use_floors(
    pairs: ProximityPairs, paths: PointCurves, first: int, floors: Floors, is_alone: bool
) -> None:
    """Give each active pair the normal of its points' floor, if that keeps its sides apart.

    The points that the contact acts on must agree. Round a solid's corner they do not.

    is_alone: whether all the floors are of one collider. A vertex then needs no contact with a face
    that lies under its floor's plane.
    """
    for pair in pairs:
        if not pair.is_active:
            continue
        is_first = 0 <= pair.points[0] - first < len(floors)
        start, stop = (0, pair.split) if is_first else (pair.split, 4)
        main = start
        for k in range(start + 1, stop):
            main = k if abs(pair.weights[k]) > abs(pair.weights[main]) else main
        floor = floors[pair.points[main] - first]
        normal = scale(load(floor.normal), 1.0 if is_first else -1.0)
        is_twin = is_alone and stop == 1 and floor.key >= 0 and pair.key != floor.key
        if not floor.height or (dot(normal, load(pair.normal)) > FLUSH_COSINE and not is_twin):
            continue
        points = load_points4(paths[0], pair.points)
        if is_twin and separation(points, 1, normal) > floor.height - FLOOR_TOLERANCE * pair.gap:
            pair.is_active = False
            store(pair.force, ZERO)
            continue
        clearance = MIN_FLOOR_CLEARANCE * min(floor.height, pair.gap)
        if separation(points, pair.split, normal) <= clearance:
            continue
        weights, agree = closest(points, pair.split)[2], True
        for k in range(start, stop):
            other = load(floors[pair.points[k] - first].normal)
            agree &= not weights[k] or dot(other, load(floor.normal)) > SAME_FLOOR_COSINE
        if agree:
            store(pair.normal, normal)
            pair.weights[0], pair.weights[1], pair.weights[2], pair.weights[3] = weights
