"""Pushes that part a thin shell from what it crosses already.

Out of a solid, the way is along its normals. Two sheets have no inside, so they move to shorten
the line along which they cross (Volino and Magnenat-Thalmann, "Resolving Surface Collisions through
Intersection Contour Minimization", 2006), which ends as a point or runs off an edge.
"""

import numpy as np

from ...arrays import Floats, IndexTable, Points
from ...geometry.closest import closest_on_triangle
from ...geometry.normals import unit_rows
from ...jit import kernel
from ...numerics.graphs import connected_parts
from ...numerics.vectors import (
    ZERO,
    add,
    add_scaled,
    add_to,
    cross,
    dot,
    load,
    scale,
    store,
    sub,
    unit,
)
from .pairs import PAIR, Pairs
from .search import pierces
from .shells import Shells, Surface

_LEANING = 0.5
_GLANCING = 0.05  # The least sine between an edge and the face that it pierces.


def escapes(
    shells: Shells, crossings: IndexTable, outward: Points | None, ends: tuple[int, int]
) -> Pairs:
    """Pairs that are never far enough apart along their normals. They bound no step.

    outward: the normals of the points of a solid, and zeros for the others. ends: the two shells.
    """
    surface = shells.surface
    pairs, ways = np.zeros(6 * len(crossings), PAIR), np.zeros_like(surface.rest)
    normals = ways if outward is None else outward
    count = _piercings(
        surface, shells.embedding.freedom, crossings, outward is None, normals, pairs
    )
    pairs = pairs[:count]
    if outward is None:
        # Piece by piece the gradient is mostly noise, so a whole band goes one way.
        bands = connected_parts(len(ways), surface.triangles[crossings.ravel()])
        sums = np.column_stack([np.bincount(bands, along) for along in ways.T])
        first, second = bands[pairs["points"][:, :2].T]
        ways = (sums[first] - sums[second]) / np.bincount(first)[first, None]
        # A straight line from rim to rim is no shorter either way, so they also lean apart.
        ours, theirs = (surface.paths[0, shells.ranges[end]].mean(axis=0) for end in ends)
        is_ours = pairs["points"][:, :1] < shells.ranges[ends[0]].stop
        ways += np.where(is_ours, _LEANING, -_LEANING) * unit_rows(ours - theirs)
        is_folded = (first == second)[:, None]
        pairs["normal"] = unit_rows(np.where(is_folded, pairs["normal"], ways))
    pairs["gap"], pairs["is_active"] = np.inf, True
    return pairs


@kernel
def _piercings(
    surface: Surface,
    freedom: Floats,
    crossings: IndexTable,
    are_sheets: bool,
    ways: Points,
    pairs: Pairs,
) -> int:
    """An end of each piercing edge, with the face. Sheets fill `ways`, and solids read it."""
    count, places = 0, surface.paths[0]
    for turn in range(6 * len(crossings)):
        row, side, k = turn // 6, turn % 6 // 3, turn % 3
        own, face = (
            surface.triangles[crossings[row, side]],
            surface.triangles[crossings[row, 1 - side]],
        )
        a, b, c = own[k], own[(k + 1) % 3], own[(k + 2) % 3]
        if not pierces(surface, a, b, face):
            continue
        corners = (load(places[face[0]]), load(places[face[1]]), load(places[face[2]]))
        normal = unit(cross(sub(corners[1], corners[0]), sub(corners[2], corners[0])), ZERO)
        edge, wing = sub(load(places[b]), load(places[a])), sub(load(places[c]), load(places[a]))
        if are_sheets:
            own_normal, along = cross(edge, wing), unit(edge, ZERO)
            line = unit(cross(normal, own_normal), ZERO)
            line = scale(line, np.sign(dot(line, cross(own_normal, edge))))  # Into its triangle.
            sine = dot(along, normal)
            way = add_scaled(line, normal, -dot(along, line) * sine / max(sine**2, _GLANCING**2))
            if own[1] == own[2]:  # A strand is drawn back out.
                way = scale(along, 1.0 if a > b else -1.0)
            add_to(ways[a], way, 1.0)
            add_to(ways[face[0]], way, -1.0)
        else:
            way = add(add(load(ways[face[0]]), load(ways[face[1]])), load(ways[face[2]]))
            if dot(way, way) == 0.0:  # The solid's edge pokes through the sheet.
                way = scale(add(load(ways[a]), load(ways[b])), -1.0)
        end = a if dot(edge, normal) * dot(way, normal) > 0.0 else b  # The one that is behind.
        is_free = min(freedom[face[0]], freedom[face[1]], freedom[face[2]]) > 0.0
        if freedom[end] > 0.0 or is_free:
            pair = pairs[count]
            pair.points[0], pair.points[1], pair.points[2], pair.points[3] = (
                end,
                face[0],
                face[1],
                face[2],
            )
            u, v, w = closest_on_triangle(load(places[end]), corners)
            pair.shares[0], pair.shares[1], pair.shares[2], pair.shares[3] = 1.0, -u, -v, -w
            store(pair.normal, unit(way, ZERO))
            count += 1
    return count
