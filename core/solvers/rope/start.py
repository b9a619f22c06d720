"""The shape in which a strand begins."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, Points, Record
from ...collision.surfaces import Surfaces, contains
from ...geometry.catenary import hanging
from ...geometry.normals import unit_rows
from ...geometry.polyline import Strand, along, arcs_of, lengths_of, total_turning, with_ends
from ...jit import kernel
from ...numerics.vectors import load
from .records import Meeting, Ropes

_AS_DRAWN = 0.02  # The share by which a strand between two pins may differ from its drawing.
_LIFT = 1e-3  # In radii. A rope that is drawn right on a floor belongs above it.
_DEEPER = 1.5  # Hanging, more of it lies inside the collider at its pin than as it is drawn.


class Start(NamedTuple):
    points: Points
    length: float  # From which it is paid out while it settles.
    settles: bool
    bounds: Array  # (2, 3), of where it may get to while it does.


def start_of(
    strand: Strand, record: Record, at_rest: bool, gravity: Array, obstacles: Array
) -> Start:
    """obstacles: the records of the colliders that it meets."""
    ends, is_held, length = record["ends"][0], record["is_held"] > 0, record["lengths"][0, 0, 0]
    lengths = strand.lengths * (length / strand.lengths.sum())
    drawn = with_ends(strand.points, arcs_of(lengths), ends)
    drawn_length = float(lengths_of(drawn).sum())
    misfits = is_held.all() and abs(drawn_length - length) > _AS_DRAWN * length
    strength = np.linalg.norm(gravity)
    down = gravity / strength if strength else np.zeros(3)
    if not (misfits or (at_rest and strength)):
        laid = _laid_along(drawn, lengths, is_held)
        return Start(_lifted(laid, record, down, obstacles), length, False, _bounds(laid))

    hung = (
        hanging(ends, is_held, lengths, gravity) if is_held.any() else drawn + 10.0 * length * down
    )
    bounds = _bounds(np.concatenate([drawn, hung]))
    is_hindered = _near(bounds, record["radius"], obstacles)
    # A knot turns through more than a full circle, and must not be combed out.
    is_knotted = is_held.any() and total_turning(drawn) > 2.0 * np.pi
    if (is_hindered or is_knotted) and drawn_length > _AS_DRAWN * length:
        return Start(_lifted(drawn, record, down, obstacles), drawn_length, True, bounds)
    if not is_held.any():
        return Start(_laid_along(drawn, lengths, is_held), length, False, bounds)
    return Start(hung, length, bool(strength), _bounds(hung))


def _laid_along(drawn: Points, lengths: Array, is_held: Array) -> Points:
    """With its true lengths. A free end takes up the difference, so it stays on its pulleys."""
    if is_held.all():
        return drawn
    if is_held[1]:
        return _laid_along(drawn[::-1], lengths[::-1], is_held[::-1])[::-1]
    onward = unit_rows(drawn[-1] - drawn[-2])
    beyond = drawn[-1] + lengths.sum() * (onward if onward.any() else np.eye(3)[0])
    line = np.concatenate([drawn, [beyond]])
    points = along(line, np.append(0.0, np.cumsum(lengths)) / lengths_of(line).sum())
    legs = unit_rows(np.diff(points, axis=0)) * lengths[:, None]
    return drawn[0] + np.concatenate([np.zeros((1, 3)), np.cumsum(legs, axis=0)])


def _lifted(points: Points, record: Record, down: Array, obstacles: Array) -> Points:
    if not _near(_bounds(points), record["radius"], obstacles):
        return points
    lifted = points - _LIFT * record["radius"] * down
    lifted[[0, -1]] = np.where(record["is_held"][:, None], points[[0, -1]], lifted[[0, -1]])
    return lifted


def _bounds(points: Points) -> Array:
    return np.array([points.min(axis=0), points.max(axis=0)])


def _near(bounds: Array, radius: float, obstacles: Array) -> bool:
    margins = (radius + obstacles["thickness"])[:, None]
    is_near = (obstacles["low"] - margins <= bounds[1]) & (bounds[0] <= obstacles["high"] + margins)
    return bool(is_near.all(axis=1).any())


@kernel
def find_buried(ropes: Ropes, meeting: Meeting, surfaces: Surfaces) -> None:
    """A rope is often tied to the origin of a post, which lies inside it."""
    for number in range(len(ropes.strands)):
        strand = ropes.strands[number]
        for end in range(2):
            inside = 0.0
            for count in range(strand.stop - strand.first if strand.is_held[end] else 0):
                node = strand.stop - 1 - count if end else strand.first + count
                is_inside = False
                for collider in range(len(surfaces.parts)):
                    part = surfaces.parts[collider]
                    if part.closed and meeting.colliders[strand.rope, collider]:
                        point = load(ropes.points[node])
                        is_inside |= contains(surfaces, part, point, (0.0, 0.0, 0.0))
                inside = abs(end - ropes.nodes[node].arc)
                if not is_inside:
                    break
            strand.buried[end] = _DEEPER * inside
