"""The triangles that particles and grids meet, as they move through one step.

A wall has no inside and no thickness. A point belongs to the side that it is on, so an open glass
of one layer of faces holds as well as a solid.
"""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from ...arrays import Array, Flags, Floats, Indices, Layout, PointCurves, Points, Record, Triangles
from ...geometry.closest import Corners, closest_on_triangle, crossing, project_on_triangle
from ...geometry.tree import (
    NO_TRIANGLE,
    Box,
    Tree,
    box_around,
    box_of,
    leaves_for,
    next_triangle,
    overlap,
    refit,
    triangle_box,
    union,
)
from ...jit import always_inline, double, inline, kernel, signed
from ...numerics.vectors import (
    ZERO,
    Vec,
    add_scaled,
    apply,
    aside,
    cross,
    dot,
    lerp,
    load,
    load_mat,
    norm,
    scale,
    store,
    sub,
    unit,
)
from ...threads import in_parallel

START, END = 0, 1
MOST_PLANES = 3
_ALIKE = 0.75  # The cosine above which two planes near a point are the same wall.
_MOST_ROUNDS = 4

FACET = np.dtype(
    [("corners", "f8", (2, 3, 3)), ("normals", "f8", (2, 3)), ("friction", "f8"), ("owner", "i8")],
    align=True,
)
# The normal leads away from the wall. A distance below zero ends the list.
PLANE = np.dtype(
    [
        ("normal", "f4", 3),
        ("distance", "f4"),
        ("velocity", "f4", 3),
        ("facet", "i4"),
    ],
    align=True,
)
Planes = Annotated[Array, Layout(PLANE, 2)]


class Walls(NamedTuple):
    tree: Tree
    boxes: PointCurves
    extents: PointCurves  # (1, 2 * facets, 3): the box that each sweeps.
    facets: Annotated[Array, Layout(FACET, 1)]
    seconds: float


def walls_of(
    start: Points, end: Points, triangles: Triangles, frictions: Floats, owners: Indices
) -> Walls:
    """triangles: in the order of a tree. owners: the rigid body of each, or -1."""
    count = len(triangles)
    tree = Tree(0, leaves_for(max(count, 1)), 0, count)
    facets, extents = np.zeros(count, FACET), np.empty((1, 2 * count, 3))
    facets["friction"], facets["owner"] = frictions, owners
    walls = Walls(tree, np.zeros((1, 4 * tree.leaf_count, 3)), extents, facets, 1.0)
    if count:
        _fill(start, end, triangles, walls)
        leaves: Array = 2 * np.arange(count, dtype=np.int32)[:, None] + np.array(
            [0, 1, 1], np.int32
        )
        refit(tree, extents, leaves, walls.boxes)
    return walls


def over_runs(
    work: Callable[..., Any], walls: Walls, starts: Indices, weight: float, *arguments: Any
) -> None:
    """`work(starts, found, walls, ...)`. A run of points lies close together, and shares a search.

    weight: of one point. found: room for `gather`.
    """

    def run(start: int, stop: int) -> None:
        work(starts[start : stop + 1], np.empty(len(walls.facets), np.int32), walls, *arguments)

    in_parallel(run, len(starts) - 1, weight=weight * starts[-1] / max(len(starts) - 1, 1))


def runs_of(count: int, length: int) -> Indices:
    return np.append(np.arange(0, count, length), count).astype(np.int32)


def planes_near(walls: Walls, starts: Indices, points: Points, reach: float) -> Planes:
    """For each point the nearest walls that face different ways, at the start of the step."""
    planes = np.empty((len(points), MOST_PLANES), PLANE)
    over_runs(_find_planes, walls, starts, 4.0, points, reach, planes)
    return planes


def keep_out(
    walls: Walls,
    starts: Indices,
    before: Points,
    points: Points,
    velocities: Points,
    radius: float,
    friction: float = 0.0,
) -> None:
    """No point gets through a wall on its way from `before`, however fast either moves."""
    over_runs(_keep_out, walls, starts, 4.0, before, points, velocities, radius, friction)


def shut_in(walls: Walls, points: Points, directions: Points, reach: float) -> Flags:
    """Whether another wall is that near, in the direction that each point of a wall faces."""
    flags = np.zeros(len(points), bool)
    over_runs(_find_shut, walls, runs_of(len(points), 1), 20.0, points, directions, reach, flags)
    return flags


@kernel
def _fill(start: Points, end: Points, triangles: Triangles, walls: Walls) -> None:
    for index in range(len(triangles)):
        facet, own = walls.facets[index], triangles[index]
        for when, points in enumerate((start, end)):
            for corner in range(3):
                store(facet.corners[when, corner], load(points[own[corner]]))
            a, b, c = load_mat(facet.corners[when])
            store(facet.normals[when], unit(cross(sub(b, a), sub(c, a)), ZERO))
        low, high = union(triangle_box(start, own), triangle_box(end, own))
        store(walls.extents[0, 2 * index], low)
        store(walls.extents[0, 2 * index + 1], high)


@inline
def height_over(facet: Record, when: int, point: Vec) -> float:
    return dot(sub(point, load(facet.corners[when, 0])), load(facet.normals[when]))


@inline
def side_of(facet: Record, when: int, box: Box) -> int:
    """1 or -1 if the whole box is over or under its plane, and else 0."""
    x, y, z = load(facet.normals[when])
    height = height_over(facet, when, lerp(box[0], box[1], 0.5))
    reach = 0.5 * dot(sub(box[1], box[0]), (abs(x), abs(y), abs(z)))
    return int(height > reach) - int(height < -reach)


@inline
def gather(walls: Walls, box: Box, found: Indices) -> int:
    """The facets that may touch a box during the step. Returns how many."""
    count, index = 0, NO_TRIANGLE
    while len(found):
        index = next_triangle(walls.tree, walls.boxes, ZERO, box, index)
        if index == NO_TRIANGLE:
            break
        if not overlap(box, box_of(walls.extents[0], index)):
            continue
        facet = walls.facets[index]
        sides = side_of(facet, START, box) + side_of(facet, END, box)
        if abs(sides) < 2 and load(facet.normals[START]) != ZERO:
            found[count] = index
            count += 1
    return count


@inline
def box_over(points: Points, start: int, stop: int, margin: float) -> Box:
    box = (load(points[start]), load(points[start]))
    for index in range(start + 1, stop):
        box = union(box, (load(points[index]), load(points[index])))
    return box_around(box[0], box[1], margin)


@inline
def velocity_at(walls: Walls, facet: Record, weights: Vec) -> Vec:
    start, end = load_mat(facet.corners[START]), load_mat(facet.corners[END])
    return scale(sub(apply(end, weights), apply(start, weights)), 1.0 / walls.seconds)


@always_inline
def is_parted(walls: Walls, found: Indices, count: int, a: Vec, b: Vec) -> bool:
    """By one of the facets that were found, at the start of the step."""
    for slot in range(count):
        facet = walls.facets[found[slot]]
        is_across = (height_over(facet, START, a) > 0.0) != (height_over(facet, START, b) > 0.0)
        if is_across and crossing(a, b, load_mat(facet.corners[START])) >= 0.0:
            return True
    return False


@always_inline
def list_planes(
    walls: Walls, found: Indices, count: int, point: Vec, reach: float, planes: Array
) -> None:
    listed = 0
    for slot in range(count):
        facet = walls.facets[found[slot]]
        height = height_over(facet, START, point)
        if abs(height) >= reach:
            continue
        corners = load_mat(facet.corners[START])
        weights = closest_on_triangle(point, corners)
        away = sub(point, apply(corners, weights))
        distance = norm(away)
        if distance >= reach:
            continue
        normal, place = unit(away, load(facet.normals[START])), listed
        for known in range(listed):
            x, y, z = planes[known].normal
            if dot(normal, (float(x), float(y), float(z))) > _ALIKE:
                place = known
                break
        if place == MOST_PLANES or (place < listed and planes[place].distance <= distance):
            continue
        plane, listed = planes[place], max(listed, place + 1)
        store(plane.normal, normal)
        store(plane.velocity, velocity_at(walls, facet, weights))
        plane.distance, plane.facet = distance, found[slot]
    if listed < MOST_PLANES:
        planes[listed].distance = -1.0


@inline
def vector(row: Array) -> Vec:
    """Of single precision."""
    return (double(row[0]), double(row[1]), double(row[2]))


@inline
def stopped(velocity: Vec, wall: Vec, normal: Vec, friction: float) -> Vec:
    """Without its motion into a wall, and with the Coulomb friction that this costs."""
    relative = sub(velocity, wall)
    approach = -dot(relative, normal)
    if approach <= 0.0:
        return velocity
    slip = aside(relative, normal)
    return add_scaled(wall, slip, max(1.0 - friction * approach / (norm(slip) + 1e-30), 0.0))


@kernel
def _find_planes(
    starts: Indices, found: Indices, walls: Walls, points: Points, reach: float, planes: Planes
) -> None:
    for run in range(len(starts) - 1):
        start, stop = starts[run], starts[run + 1]
        count = gather(walls, box_over(points, start, stop, reach), found) if stop > start else 0
        for index in range(start, stop):
            list_planes(walls, found, count, load(points[index]), reach, planes[index])


@kernel
def _find_shut(
    starts: Indices,
    found: Indices,
    walls: Walls,
    points: Points,
    directions: Points,
    reach: float,
    flags: Flags,
) -> None:
    for index in range(starts[0], starts[-1]):
        point, direction = load(points[index]), load(directions[index])
        # From a little behind, since a body sinks into what it rests on.
        start, end = add_scaled(point, direction, -0.1 * reach), add_scaled(point, direction, reach)
        for slot in range(gather(walls, box_around(start, end, 0.0), found)):
            facet = walls.facets[found[slot]]
            is_own = facet.owner >= 0 and abs(height_over(facet, START, point)) < 1e-6 * reach
            flags[index] |= (
                not is_own and crossing(start, end, load_mat(facet.corners[START])) >= 0.0
            )


@inline
def _carried(facet: Record, point: Vec) -> Vec:
    """Where a point would end the step if it were fixed to the facet."""
    weights = project_on_triangle(point, load_mat(facet.corners[START]))[1]
    foot = apply(load_mat(facet.corners[END]), weights)
    return add_scaled(foot, load(facet.normals[END]), height_over(facet, START, point))


@inline
def _travel_of(facet: Record) -> float:
    return norm(sub(load(facet.corners[END, 0]), load(facet.corners[START, 0])))


@inline
def _way_back(facet: Record, corners: Corners, start: Vec, point: Vec) -> float:
    """1 or -1 along the normal if it has gone through the facet, or else 0."""
    was_over = height_over(facet, START, start) > 0.0
    if was_over == (height_over(facet, END, point) > 0.0):
        return 0.0
    if crossing(_carried(facet, start), point, corners) < 0.0:
        return 0.0
    return 1.0 if was_over else -1.0


@kernel
def _keep_out(
    starts: Indices,
    found: Indices,
    walls: Walls,
    before: Points,
    points: Points,
    velocities: Points,
    radius: float,
    friction: float,
) -> None:
    for run in range(len(starts) - 1):
        first, stop = starts[run], starts[run + 1]
        if first == stop:
            continue
        box = union(box_over(before, first, stop, radius), box_over(points, first, stop, radius))
        # Wider, since one wall may push a point as far again toward the next.
        count = gather(walls, box_around(box[0], box[1], radius), found)
        for index in range(first, stop if count else first):
            start, point = load(before[index]), load(points[index])
            velocity, is_pushed, slowest = load(velocities[index]), False, signed(-1)
            for attempt in range(_MOST_ROUNDS + 1):
                point, velocity, slowest, push = _meet(
                    walls, found, count, start, point, velocity, radius, friction, attempt, slowest
                )
                if push == 0.0:
                    break
                if attempt == _MOST_ROUNDS:  # It is pinched, and stays with the slower wall.
                    point = _carried(walls.facets[slowest], start)
                    velocity = scale(sub(point, start), 1.0 / walls.seconds)
                elif push > radius:  # That may have taken it out of the box that was searched.
                    low, high = union(box, box_around(point, point, 0.0))
                    count, is_pushed = gather(walls, box_around(low, high, radius), found), True
            if is_pushed:
                count = gather(walls, box_around(box[0], box[1], radius), found)
            store(points[index], point)
            store(velocities[index], velocity)


@always_inline
def _meet(
    walls: Walls,
    found: Indices,
    count: int,
    start: Vec,
    point: Vec,
    velocity: Vec,
    radius: float,
    friction: float,
    attempt: int,
    slowest: int,
) -> tuple[Vec, Vec, int, float]:
    """One pass over the facets. Also returns the slowest that has pushed, and the furthest push."""
    furthest = 0.0
    for slot in range(count):
        facet = walls.facets[found[slot]]
        corners, height = load_mat(facet.corners[END]), height_over(facet, END, point)
        side = _way_back(facet, corners, start, point)
        # Only the first pass keeps a distance. In a narrow gap that could never be met.
        if side == 0.0 and (attempt or abs(height) >= radius):
            continue
        weights = closest_on_triangle(point, corners)
        if side != 0.0:
            normal = scale(load(facet.normals[END]), side)
            push = abs(height) + radius / (1 + attempt * attempt)
        else:
            away = sub(point, apply(corners, weights))
            normal, push = unit(away, ZERO), radius - norm(away)
        if push > 1e-6 * radius:
            point, furthest = add_scaled(point, normal, push), max(furthest, push)
            if slowest < 0 or _travel_of(facet) < _travel_of(walls.facets[slowest]):
                slowest = found[slot]
            grip = (friction * facet.friction) ** 0.5
            velocity = stopped(velocity, velocity_at(walls, facet, weights), normal, grip)
    return point, velocity, slowest, furthest
