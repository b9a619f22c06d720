"""Keeping strands out of colliders, by geometry alone.

A strand starts outside, so it stays outside if none of its edges enters a collider. That needs no
test of containment, and so holds for bodies that are open, or are made of overlapping parts.

Each strand is walked from its root, as in follow-the-leader. An edge that enters a face is rotated
about its tail, until its head is a gap above the face's plane:

    x_1 = x_0 + h n + sqrt(L^2 - h^2) t,    h = gap - (x_0 - p) . n

    x_0, x_1  the edge's tail and head, and L its length
    p, n      where it enters the face, and the face's normal
    t         the edge's direction within that plane

The edges after it steer back to where the strand would have been.
"""

import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from ....arrays import Array, Flags, Floats, Indices, Points, Triangles
from ....collision.colliders import MovingColliders
from ....collision.contact.meshes import CollisionMesh
from ....collision.rays import triangle_normal
from ....collision.surfaces import Surfaces, corners_at, next_in
from ....geometry.aabbs import aabb_of_points, overlaps
from ....geometry.barycentric import nearest_points
from ....geometry.bvh import NO_TRIANGLE, aabb_around
from ....geometry.closest import intersect_triangle
from ....geometry.normals import area_vectors, unit_rows
from ....geometry.weld import welded
from ....jit import always_inline, inline, kernel
from ....numerics.vectors import (
    TINY,
    ZERO,
    Vec,
    add_scaled,
    clamp,
    dot,
    lerp,
    load,
    norm,
    perpendicular,
    reject,
    scale,
    store,
    sub,
    unit,
)
from ....threads import parallel_for
from .constants import MAX_DEFLECTIONS, MAX_GAP_RATIO, MAX_STEERING, MIN_SIDE_MAJORITY, VOTERS

_WHEN = ZERO  # The Bezier weights of the first instant that `Surfaces` holds.
BOTH_SIDES = 0.0


def blocking_side(
    mesh: Points, triangles: Triangles, hair: Points, starts: Indices
) -> float | None:
    """The side from which a mesh stops strands: 1 for its front, -1 for its back, or BOTH_SIDES.

    A solid stops them only from outside, so a root that lies under its surface can grow out. So
    does a sheet from the side on which hair grows. With hair on both sides it stops none: None.
    """
    _, chosen, faces = welded(mesh, triangles)
    if not len(faces):
        return None
    if outward := CollisionMesh("", mesh[chosen], faces, 0.0, 0.0).outward:
        return outward
    stride = math.ceil((len(starts) - 1) / VOTERS)
    firsts, counts = starts[:-1:stride], np.diff(starts)[::stride]
    roots, sprouts = hair[firsts], hair[firsts + (counts + 8) // 10]  # A tenth of the way along.
    gaps = np.linalg.norm(_offsets_from(mesh, triangles, roots)[0], axis=1)
    if not (is_rooted := gaps < np.linalg.norm(sprouts - roots, axis=1)).any():
        return BOTH_SIDES
    offsets, normals = _offsets_from(mesh, triangles, sprouts[is_rooted])
    majority = np.sign((offsets * normals).sum(axis=1)).mean()
    return float(np.sign(majority)) if abs(majority) > MIN_SIDE_MAJORITY else None


def _offsets_from(mesh: Points, triangles: Triangles, points: Points) -> tuple[Points, Points]:
    """For each point, the vector to it from the nearest point of a mesh, and the normal there."""
    corners, weights = nearest_points(mesh, triangles, points)
    feet = np.einsum("nk,nki->ni", weights, mesh[corners])
    return points - feet, unit_rows(area_vectors(mesh, corners))


class Strands(NamedTuple):
    """Strands that are to be kept out of colliders."""

    points: Points  # They are changed in place.
    starts: Indices
    origins: Points  # For each strand, a point that is outside, at or just above its root.
    is_pinned: Flags  # These points stay where they are.


class Obstacles:
    """The colliders that a groom meets, each with the side from which it stops strands."""

    def __init__(
        self, colliders: MovingColliders, names: Container[str], hair: Points, starts: Indices
    ) -> None:
        """hair: the groom's points, with the colliders at rest."""
        self._colliders, self._hair, self._starts = colliders, hair, starts
        met = [at for at, name in enumerate(colliders.names) if name in names]
        self._met = np.array([at for at in met if at not in colliders.tracked], int)
        self._sides: dict[int, float | None] = {}  # Of those that have come near.

    def origins(self, gap: float) -> Points:
        """The groom's roots, each lifted a gap clear of any surface that it lies on."""
        roots, seconds = self._starts[:-1], np.minimum(self._starts[:-1] + 1, self._starts[1:] - 1)
        origins = self._hair[roots]
        reaches = np.linalg.norm(self._hair[seconds] - origins, axis=1)
        for index, side in self._near(aabb_of_points(origins, gap)).items():
            if side != BOTH_SIDES:
                collider = self._colliders.given[index]
                offsets, normals = _offsets_from(collider.rest, collider.triangles, origins)
                lifts = np.maximum(gap - side * (offsets * normals).sum(axis=1), 0.0)
                is_on = np.linalg.norm(offsets, axis=1) < reaches
                origins += (side * lifts * is_on)[:, None] * normals
        return origins

    def keep_out(self, strands: Strands, gap: float, fraction: float) -> None:
        """fraction: 0 for the start of the colliders' frame, and 1 for its end."""
        if near := self._near(aabb_of_points(strands.points, gap)):
            parts, sides = np.array(list(near), np.int32), np.array(list(near.values()))
            arguments = (strands, self._colliders.surfaces_at(fraction), parts, sides, gap)
            parallel_for(_keep_out, len(strands.origins), *arguments, weight=50.0)

    def _near(self, aabb: Array) -> dict[int, float]:
        """The `blocking_side` of each collider that overlaps an AABB, by its index."""
        near = self._met[overlaps(self._colliders.swept_aabbs()[self._met], aabb)].tolist()
        return {index: side for index in near if (side := self._side_of(index)) is not None}

    def _side_of(self, index: int) -> float | None:
        if index in self._colliders.instanced:  # Some of its instances may be mirrored.
            return BOTH_SIDES
        if index not in self._sides:
            mesh = self._colliders.given[index]
            self._sides[index] = blocking_side(mesh.rest, mesh.triangles, self._hair, self._starts)
        return self._sides[index]


@always_inline
def _first_entry(
    surfaces: Surfaces, parts: Indices, sides: Floats, tail: Vec, head: Vec, is_root: bool
) -> tuple[float, Vec]:
    """The fraction of an edge at which it is first stopped, or infinity, and the normal there.

    is_root: a root may lie just behind a face, so faces that stop both sides let its edge through.
    """
    first, first_normal, aabb = math.inf, ZERO, aabb_around(tail, head, 0.0)
    for number in range(len(parts)):
        part, side, triangle = surfaces.parts[parts[number]], sides[number], NO_TRIANGLE
        while side != BOTH_SIDES or not is_root:
            triangle = next_in(surfaces, part, _WHEN, aabb, triangle)
            if triangle == NO_TRIANGLE:
                break
            along = intersect_triangle(tail, head, corners_at(surfaces, triangle, _WHEN))
            if 0.0 <= along < first:
                normal = triangle_normal(surfaces, triangle, _WHEN)
                facing = -1.0 if dot(normal, sub(head, tail)) > 0.0 else 1.0
                if side * facing >= 0.0:
                    first, first_normal = along, scale(normal, facing)
    return first, first_normal


@inline
def _steered(tail: Vec, edge: Vec, lag: Vec) -> Vec:
    """The head of an edge that turns a little, to make up for its tail's lag."""
    length = norm(edge)
    aim = add_scaled(edge, lag, min(MAX_STEERING * length / (norm(lag) + TINY), 1.0))
    return add_scaled(tail, unit(aim, ZERO), length)


@inline
def _deflected(tail: Vec, head: Vec, length: float, entry: Vec, normal: Vec, gap: float) -> Vec:
    """The head of an edge that is rotated about its tail, to a gap above a plane."""
    rise = clamp(min(gap, MAX_GAP_RATIO * length) - dot(sub(tail, entry), normal), -length, length)
    tangent = unit(reject(sub(head, tail), normal), perpendicular(normal))
    run = math.sqrt(max(length * length - rise * rise, 0.0))
    return add_scaled(add_scaled(tail, normal, rise), tangent, run)


@kernel
def _keep_out(
    start: int,
    stop: int,
    strands: Strands,
    surfaces: Surfaces,
    parts: Indices,
    sides: Floats,
    gap: float,
) -> None:
    points = strands.points
    for strand in range(start, stop):
        root, origin = strands.starts[strand], load(strands.origins[strand])
        tail = last_goal = load(points[root])
        for point in range(root + 1, strands.starts[strand + 1]):
            head = goal = load(points[point])
            edge, is_free = sub(goal, last_goal), not strands.is_pinned[point]
            if is_free and tail != last_goal:
                head = _steered(tail, edge, sub(last_goal, tail))
            for attempt in range(MAX_DEFLECTIONS + 1 if is_free else 0):
                is_root = point == root + 1
                along, normal = _first_entry(surfaces, parts, sides, origin, head, is_root)
                if along > 1.0:
                    break
                if attempt < MAX_DEFLECTIONS:
                    head = _deflected(
                        tail, head, norm(edge), lerp(origin, head, along), normal, gap
                    )
                else:  # It is wedged, and can stay outside only by getting shorter.
                    head = lerp(origin, head, 0.5 * along)
            store(points[point], head)
            origin, tail, last_goal = head, head, goal
