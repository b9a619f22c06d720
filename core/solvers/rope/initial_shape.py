"""The shape in which a strand begins: as it is drawn, as a catenary, or lowered onto colliders."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Flags, Points, Record
from ...collision.rays import offset_to_surface, segment_crossings
from ...collision.surfaces import Surfaces, contains
from ...geometry.bvh import bounds_of
from ...geometry.catenary import catenary
from ...geometry.normals import unit_rows
from ...geometry.polyline import Strand, arcs_of, lengths_of, points_along, total_turning, with_ends
from ...jit import inline, kernel
from ...model.rope import Rope
from ...numerics.cubic import weights_at
from ...numerics.vectors import (
    IDENTITY,
    ZERO,
    Mat,
    Vec,
    add_scaled,
    add_to,
    apply,
    apply_transposed,
    dot,
    lerp,
    load,
    load_mat,
    norm,
    sub,
    unit,
)
from .constants import (
    BURIED_LENGTH_RATIO,
    CHORD_PASSES,
    DRAWN_LENGTH_TOLERANCE,
    FIRST_DT,
    INITIAL_LIFT,
)
from .records import RopeBroadPhase, RopeState


class _InitialShape(NamedTuple):
    points: Points
    length: float  # The length that it has now. While it settles, it is paid out to its true one.
    settles: bool  # Whether the solver must still bring it to rest.
    aabb: tuple[Array, Array]  # Of all the places that it may reach while it settles.


def lay_out(
    bodies: Sequence[Rope],
    ropes: RopeState,
    broad: RopeBroadPhase,
    surfaces: Surfaces,
    shape_aabbs: Array,
    unseen: Sequence[Array],
    gravity: Array,
) -> tuple[Flags, Points, Points]:
    """Give each strand its first shape. Returns which must settle, and their AABBs meanwhile.

    unseen: for each rope, the AABBs of the fluids and deformable bodies that can bear it.
    """
    strands, parts = ropes.strands, surfaces.parts
    margins = parts["thickness"][:, None]
    obstacles = np.stack([parts["low"] - margins, parts["high"] + margins], axis=1)
    obstacles = np.concatenate([obstacles, shape_aabbs])
    is_met = np.hstack([broad.collider_filter, broad.proxy_filter])
    initial: list[_InitialShape] = []
    for rope, row, bearers in zip(bodies, is_met, unseen, strict=True):
        for strand in rope.strands:
            record, at_rest = strands[len(initial)], rope.settings.start_at_rest
            initial.append(
                _initial_shape(strand, record, at_rest, gravity, obstacles[row], bearers)
            )
    shapes, lengths, settles, aabbs = zip(*initial, strict=True)
    ropes.points[:] = np.concatenate(shapes)
    strands["length"], strands["next_dt"] = lengths, FIRST_DT
    _clear_chords(ropes, broad, surfaces)
    update_from_points(ropes)
    _find_buried_ends(ropes, broad, surfaces)
    (lows, highs), radii = np.swapaxes(aabbs, 0, 1), strands["radius"][:, None]
    return np.array(settles), lows - radii, highs + radii


def update_from_points(ropes: RopeState) -> None:
    """Set each strand's AABB and its loads' leanings."""
    strands, points = ropes.strands, ropes.points
    tips = np.stack([strands["first"], strands["stop"] - 1], axis=1)
    strands["low"] = np.minimum.reduceat(points, strands["first"])
    strands["high"] = np.maximum.reduceat(points, strands["first"])
    strands["leanings"] = unit_rows(points[tips + np.array([1, -1])] - points[tips])


def _initial_shape(
    strand: Strand, record: Record, at_rest: bool, gravity: Array, obstacles: Array, unseen: Array
) -> _InitialShape:
    """at_rest: the setting Start at Rest. obstacles: (n, 2, 3), the AABBs of what it can hit."""
    ends, is_pinned, length = record["ends"][0], record["is_pinned"] > 0, record["lengths"][0, 0, 0]
    lengths = strand.lengths * (length / strand.lengths.sum())
    if strand.is_settled:
        ends = np.where(is_pinned[:, None], ends, strand.points[[0, -1]])
    drawn = with_ends(strand.points, arcs_of(lengths), ends)
    drawn_length, tolerance = float(lengths_of(drawn).sum()), DRAWN_LENGTH_TOLERANCE * length
    must_hang = is_pinned.all() and abs(drawn_length - length) > tolerance
    g = np.linalg.norm(gravity)
    down = gravity / g if g else np.zeros(3)
    if not (must_hang or (at_rest and g)):
        laid = _laid_along(drawn, lengths, is_pinned)
        return _InitialShape(_lifted(laid, record, down, obstacles), length, False, bounds_of(laid))

    is_loose = not is_pinned.any()
    hung = drawn + 10.0 * length * down if is_loose else catenary(ends, is_pinned, lengths, gravity)
    aabb = bounds_of(np.concatenate([drawn, hung]))
    # A knot turns through more than a full circle, and a catenary would undo it.
    is_knotted = not is_loose and total_turning(drawn) > 2.0 * np.pi
    # Settling would lower a loose one through what only the world's steps can bring it to meet.
    can_settle = drawn_length > tolerance and not (is_loose and _is_near(aabb, 0.0, unseen))
    if (is_knotted or _is_near(aabb, record["radius"], obstacles)) and can_settle:
        return _InitialShape(_lifted(drawn, record, down, obstacles), drawn_length, True, aabb)
    if is_loose:
        return _InitialShape(_laid_along(drawn, lengths, is_pinned), length, False, aabb)
    return _InitialShape(hung, length, bool(g), bounds_of(hung))


def _laid_along(drawn: Points, lengths: Array, is_pinned: Array) -> Points:
    """The strand along its drawing, with the true lengths of its segments.

    A free end takes up the difference, so that the rest stays on its pulleys.
    """
    if is_pinned.all():
        return drawn
    if is_pinned[1]:
        return _laid_along(drawn[::-1], lengths[::-1], is_pinned[::-1])[::-1]
    direction = unit_rows(drawn[-1] - drawn[-2])
    beyond = drawn[-1] + lengths.sum() * (direction if direction.any() else np.eye(3)[0])
    line = np.concatenate([drawn, [beyond]])
    points = points_along(line, np.append(0.0, np.cumsum(lengths)) / lengths_of(line).sum())
    edges = unit_rows(np.diff(points, axis=0)) * lengths[:, None]
    return drawn[0] + np.concatenate([np.zeros((1, 3)), np.cumsum(edges, axis=0)])


def _lifted(points: Points, record: Record, down: Array, obstacles: Array) -> Points:
    """The points raised by INITIAL_LIFT if a collider is near, except for pinned ends."""
    if not _is_near(bounds_of(points), record["radius"], obstacles):
        return points
    lifted = points - INITIAL_LIFT * record["radius"] * down
    lifted[[0, -1]] = np.where(record["is_pinned"][:, None], points[[0, -1]], lifted[[0, -1]])
    return lifted


def _is_near(aabb: tuple[Array, Array], radius: float, obstacles: Array) -> bool:
    is_near = (obstacles[:, 0] - radius <= aabb[1]) & (aabb[0] <= obstacles[:, 1] + radius)
    return bool(is_near.all(axis=1).any())


@kernel
def _find_buried_ends(ropes: RopeState, broad: RopeBroadPhase, surfaces: Surfaces) -> None:
    """Measure how much of each pinned end is inside something, where it takes no contacts.

    A rope is often tied to the origin of a post, which lies inside the post.
    """
    for strand in ropes.strands:
        for end in range(2):
            fraction = 0.0
            for count in range(strand.stop - strand.first if strand.is_pinned[end] else 0):
                node = strand.stop - 1 - count if end else strand.first + count
                is_inside = False
                for collider, part in enumerate(surfaces.parts):
                    if part.closed and broad.collider_filter[strand.rope, collider]:
                        is_inside |= contains(surfaces, part, load(ropes.points[node]), ZERO)
                for index, proxy in enumerate(ropes.proxies):
                    part = broad.proxy_surfaces.parts[proxy.part]
                    if part.closed and broad.proxy_filter[strand.rope, index]:
                        arm = sub(load(ropes.points[node]), load(proxy.pose[3]))
                        local = apply_transposed(load_mat(proxy.pose), arm)
                        is_inside |= contains(broad.proxy_surfaces, part, local, ZERO)
                fraction = abs(end - ropes.nodes[node].arc)
                if not is_inside:
                    break
            strand.buried[end] = BURIED_LENGTH_RATIO * fraction


@kernel
def _clear_chords(ropes: RopeState, broad: RopeBroadPhase, surfaces: Surfaces) -> None:
    """Push out the segments that cut a corner off a collider or a proxy.

    A curve that is drawn snugly round a pulley does so, once it is divided into straight segments.
    """
    for strand in ropes.strands:
        for collider, part in enumerate(surfaces.parts):
            if broad.collider_filter[strand.rope, collider]:
                _clear_chords_of(ropes, strand, surfaces, part, IDENTITY, ZERO)
        for index, proxy in enumerate(ropes.proxies):
            if broad.proxy_filter[strand.rope, index]:
                part, pose = broad.proxy_surfaces.parts[proxy.part], proxy.pose
                _clear_chords_of(
                    ropes, strand, broad.proxy_surfaces, part, load_mat(pose), load(pose[3])
                )


@inline
def _clear_chords_of(
    ropes: RopeState, strand: Record, surfaces: Surfaces, part: Record, axes: Mat, origin: Vec
) -> None:
    """axes, origin: the pose of the part. The segments at the strand's two ends stay."""
    points, when = ropes.points, weights_at(0.0)
    for _ in range(CHORD_PASSES):
        for node in range(strand.first + 1, strand.stop - 2):
            head = apply_transposed(axes, sub(load(points[node]), origin))
            tail = apply_transposed(axes, sub(load(points[node + 1]), origin))
            enters, leaves = segment_crossings(surfaces, part, when, head, tail)
            if enters < leaves:
                deepest, edge = lerp(head, tail, 0.5 * (enters + leaves)), sub(tail, head)
                out = offset_to_surface(surfaces, part, when, deepest, 0.25 * norm(edge))
                # The way out of a thin wall that it is drawn through lies along the rope.
                if abs(dot(out, edge)) < 0.5 * norm(out) * norm(edge):
                    push = apply(axes, add_scaled(out, unit(out, ZERO), 0.5 * strand.radius))
                    add_to(points[node], push, 1.0)
                    add_to(points[node + 1], push, 1.0)
