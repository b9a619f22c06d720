"""How the liquid or grains of an earlier stage act on the nodes inside them, with no reaction.

Their mesh is new in every frame, so the contact step cannot hold it. Each node that would end a
step inside that mesh gets a change of velocity instead.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Points
from ..geometry.aabbs import aabb_of_points
from ..geometry.bvh import NO_TRIANGLE, aabb_around
from ..geometry.closest import closest_on_triangle
from ..geometry.normals import unit_rows
from ..jit import kernel
from ..numerics.cubic import weights_at
from ..numerics.vectors import apply, load, norm, store, sub
from .colliders import MovingColliders
from .friction import mix_friction
from .interior import inside_of
from .surfaces import Surfaces, corners_at, diagonal_of, next_in

_DEPENETRATION_SPEED = 1.0  # In m/s. A node that grains have buried rises no faster than this.
_DRAG_COEFFICIENT = 1.0  # That of a blunt body.


class ImmersedBody(NamedTuple):
    points: Points  # Where its nodes would end the step, and their velocities there.
    velocities: Points
    mass: float
    volume: float  # In m³. It is 0 for a sheet.
    area: float  # What it turns to a flow, in m².
    friction: float


def immersion_kicks(
    colliders: MovingColliders,
    index: int,
    body: ImmersedBody,
    gravity: Points,
    fraction: float,
    dt: float,
) -> Points:
    """(nodes, 3): the change of velocity from one closed `TrackCollider`, in a step of `dt`.

    fraction: of the frame, at which the step ends.
    """
    collider, kicks = colliders.tracked[index], np.zeros_like(body.points)
    colliders.load_near(aabb_of_points(body.points), {collider.name})
    if not (is_inside := inside_of(colliders, index, body.points, fraction)).any():
        return kicks
    offsets, flows = nearest_surface(colliders, index, body.points[is_inside], fraction)
    slips = body.velocities[is_inside] - flows
    if collider.liquid_density:
        # Buoyancy, and quadratic drag by a backward Euler step, which cannot overshoot.
        lift = -gravity * dt * collider.liquid_density * body.volume / body.mass
        slips += lift
        drag = 0.5 * _DRAG_COEFFICIENT * collider.liquid_density * body.area * dt / body.mass
        roots = np.sqrt(1.0 + 4.0 * drag * np.linalg.norm(slips, axis=1, keepdims=True))
        kicks[is_inside] = lift + slips * (2.0 / (1.0 + roots) - 1.0)
    else:
        friction = mix_friction(colliders.settings[index].friction, body.friction)
        kicks[is_inside] = _contact_kicks(offsets, slips, friction, dt)
    return kicks


def nearest_surface(
    colliders: MovingColliders, index: int, points: Points, fraction: float
) -> tuple[Points, Points]:
    """For each point, the vector to the nearest one on a collider, and that one's velocity."""
    offsets, moves = np.zeros((2, *points.shape))
    _nearest_points(colliders.surfaces, index, fraction, points, offsets, moves)
    return offsets, moves / colliders.span.duration


def _contact_kicks(offsets: Points, slips: Points, friction: float, dt: float) -> Points:
    """Push nodes by their offsets to a surface, with Coulomb friction. slips: relative to that."""
    normals, depths = unit_rows(offsets), np.linalg.norm(offsets, axis=1)
    outward = np.einsum("ni,ni->n", slips, normals)
    pushes = np.clip(_DEPENETRATION_SPEED - outward, 0.0, depths / dt)
    slides = slips - outward[:, None] * normals
    brakes = np.minimum(np.linalg.norm(slides, axis=1), friction * pushes)
    return pushes[:, None] * normals - brakes[:, None] * unit_rows(slides)


@kernel
def _nearest_points(
    surfaces: Surfaces, index: int, time: float, points: Points, offsets: Points, moves: Points
) -> None:
    """For each point, the vector to the nearest one on a part, and that one's move in the frame."""
    part, when = surfaces.parts[index], weights_at(time)
    start, end = weights_at(0.0), weights_at(1.0)
    for at in range(len(points)):
        point, nearest = load(points[at]), np.inf
        for fraction in (1 / 256, 1 / 16, 1.0):  # The surface is mostly close, so start small.
            reach, triangle = fraction * diagonal_of(part), NO_TRIANGLE
            while True:
                aabb = aabb_around(point, point, min(reach, nearest))
                triangle = next_in(surfaces, part, when, aabb, triangle)
                if triangle == NO_TRIANGLE:
                    break
                corners = corners_at(surfaces, triangle, when)
                weights = closest_on_triangle(point, corners)
                offset = sub(apply(corners, weights), point)
                if norm(offset) < nearest:
                    nearest = norm(offset)
                    first = apply(corners_at(surfaces, triangle, start), weights)
                    last = apply(corners_at(surfaces, triangle, end), weights)
                    store(offsets[at], offset)
                    store(moves[at], sub(last, first))
            if nearest <= reach:
                break
