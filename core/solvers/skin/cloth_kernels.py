"""The kernels of the Cloth layer. cloth.py has its constraints."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, IndexTable, Indices, Points, Table
from ...collision.rays import is_near, offset_to_surface
from ...collision.surfaces import Surfaces, contains, diagonal_of
from ...jit import inline, kernel
from ...numerics.cubic import weights_at
from ...numerics.vectors import (
    TINY,
    ZERO,
    Vec,
    add,
    add_scaled,
    add_to,
    dot,
    lerp,
    load,
    norm,
    scale,
    store,
    sub,
)
from .constants import CLOTH_DAMPING_FREQUENCY


class Sheet(NamedTuple):
    inverse_masses: Floats  # 0 for a node that follows the animation.
    frequencies: Floats  # Of each node's spring, in rad/s.
    damping: float
    edges: IndexTable
    hinges: IndexTable  # (n, 4): an edge's ends, and the far corners of its two triangles.
    hinge_shares: Table  # k.
    hinge_compliances: Floats
    anchors: Indices
    tether_lengths: Floats  # In metres, at the first rest shape's size. They may be infinite.
    first_rest: Points


@kernel
def find_planes(
    surfaces: Surfaces,
    parts: Indices,
    times: tuple[float, float],
    points: Points,
    moves: Points,
    inverse_masses: Floats,
    clearance: float,
    planes: Table,
) -> None:
    """For each free node, the plane of the nearest collider at the end of a round, or zeros.

    times: the fractions of the frame at which the round begins and ends.
    """
    before, after = weights_at(times[0]), weights_at(times[1])
    for node in range(len(points)):
        point, least = load(points[node]), np.inf
        store(planes[node], ZERO)
        planes[node, 3] = 0.0
        for index in parts if inverse_masses[node] else parts[:0]:
            part = surfaces.parts[index]
            reach = (
                2.0
                * (norm(load(moves[node])) + part.speed * (times[1] - times[0]) + part.thickness)
                + clearance
            )
            if not is_near(part, point, reach):
                continue
            side = -1.0 if part.closed and contains(surfaces, part, point, before) else 1.0
            reach = reach if side > 0.0 else diagonal_of(part)
            inward = offset_to_surface(surfaces, part, before, point, reach)
            if norm(inward) > 0.0 and side * norm(inward) < least:
                least, normal = side * norm(inward), scale(inward, -side / norm(inward))
                # The collider moves on, so its plane is found again from a point that it cannot
                # reach.
                beyond = add_scaled(
                    add(point, inward), normal, part.speed * (times[1] - times[0]) + clearance
                )
                surface = add(beyond, offset_to_surface(surfaces, part, after, beyond, 2.0 * reach))
                store(planes[node], normal)
                planes[node, 3] = (
                    dot(surface if part.speed else add(point, inward), normal)
                    + part.thickness
                    + clearance
                )


@kernel
def take_substeps(
    sheet: Sheet,
    rest: Points,
    start: Points,
    end: Points,
    loads: Points,
    air: tuple[Points, Points, float],
    planes: Table,
    duration: float,
    count: int,
    offsets: Points,
    velocities: Points,
    goals: Points,
) -> None:
    """One round, in which the animation goes from `start` to `end`. `goals` is scratch.

    air: the sheet's normals, the wind relative to it, and its drag for each unit of that squared.
    """
    dt, (normals, winds, drag) = duration / count, air
    # Drag is implicit, so that a light sheet never outruns the wind.
    for node in range(len(offsets)):
        across = dot(load(winds[node]), load(normals[node]))
        gain = duration * drag * abs(across)
        add_to(loads[node], load(normals[node]), across * gain / ((1.0 + gain) * duration))
    for done in range(1, count + 1):
        for node in range(len(offsets)):
            store(goals[node], lerp(load(start[node]), load(end[node]), done / count))
            if sheet.inverse_masses[node]:
                w, offset = sheet.frequencies[node], load(offsets[node])
                velocity = add_scaled(
                    load(velocities[node]), add_scaled(load(loads[node]), offset, -w * w), dt
                )
                resistance = 2.0 * sheet.damping * max(w, CLOTH_DAMPING_FREQUENCY) + w * w * dt
                add_to(offsets[node], velocity, dt / (1.0 + dt * resistance))
                store(velocities[node], offset)  # It holds the last offset until the substep's end.
        # Only a symmetric pass has real eigenvalues. A sweep in one direction would gain energy.
        _project_hinges(sheet, dt, False, offsets)
        _project_edges(sheet, rest, goals, False, offsets)
        _project_edges(sheet, rest, goals, True, offsets)
        _project_hinges(sheet, dt, True, offsets)
        _project_tethers(sheet, rest, goals, offsets)
        for node in range(len(offsets)):
            if sheet.inverse_masses[node]:
                depth = planes[node, 3] - dot(_point(goals, offsets, node), load(planes[node]))
                add_to(offsets[node], load(planes[node]), max(depth, 0.0) * done / count)
                store(
                    velocities[node],
                    scale(sub(load(offsets[node]), load(velocities[node])), 1.0 / dt),
                )


@inline
def _point(goals: Points, offsets: Points, node: int) -> Vec:
    return add(load(goals[node]), load(offsets[node]))


@inline
def _project_hinges(sheet: Sheet, dt: float, is_backward: bool, offsets: Points) -> None:
    """With half their stiffness, since a substep does it twice."""
    inverse_masses = sheet.inverse_masses
    for visit in range(len(sheet.hinges)):
        index = len(sheet.hinges) - 1 - visit if is_backward else visit
        corners = sheet.hinges[index]
        bend, weight = ZERO, 2.0 * sheet.hinge_compliances[index] / (dt * dt)
        for k in range(4):
            share = sheet.hinge_shares[index, k]
            bend = add_scaled(bend, load(offsets[corners[k]]), share)
            weight = weight + share * share * inverse_masses[corners[k]]
        for k in range(4):
            add_to(
                offsets[corners[k]],
                bend,
                -sheet.hinge_shares[index, k] * inverse_masses[corners[k]] / (weight + TINY),
            )


@inline
def _project_edges(
    sheet: Sheet, rest: Points, goals: Points, is_backward: bool, offsets: Points
) -> None:
    inverse_masses = sheet.inverse_masses
    for visit in range(len(sheet.edges)):
        a, b = sheet.edges[len(sheet.edges) - 1 - visit if is_backward else visit]
        span = sub(_point(goals, offsets, a), _point(goals, offsets, b))
        animated = sub(load(goals[a]), load(goals[b]))
        plain = sub(load(rest[a]), load(rest[b]))
        excess = (
            1.0
            - (max(dot(animated, animated), dot(plain, plain)) / (dot(span, span) + TINY)) ** 0.5
        )
        excess = max(excess, -1.0) / (inverse_masses[a] + inverse_masses[b])
        add_to(offsets[a], span, -excess * inverse_masses[a])
        add_to(offsets[b], span, excess * inverse_masses[b])


@inline
def _project_tethers(sheet: Sheet, rest: Points, goals: Points, offsets: Points) -> None:
    for node, anchor in enumerate(sheet.anchors):
        if anchor != node:
            span = sub(_point(goals, offsets, node), load(goals[anchor]))
            was = norm(sub(load(sheet.first_rest[node]), load(sheet.first_rest[anchor])))
            now = max(
                norm(sub(load(goals[node]), load(goals[anchor]))),
                norm(sub(load(rest[node]), load(rest[anchor]))),
            )
            add_to(
                offsets[node],
                span,
                min(sheet.tether_lengths[node] * now / (was * norm(span) + TINY) - 1.0, 0.0),
            )
