"""Where two convex shapes will first touch, if they move on as they are."""

from typing import NamedTuple

from ...arrays import Record
from ...jit import inline
from ...numerics.vectors import ZERO, Vec, add_scaled, dot, load, norm, sub, unit
from .epa import penetration
from .gjk import distance
from .sat import clearest_face, separation
from .shape import CORE, SURFACE, Pose, placed

_FEW_EDGE_PAIRS = 1000  # With more, separating axes are slower than a polytope.
_MOST_ADVANCES = 8
_ASKEW = 0.9999
_GRAZING = 0.7  # Cores that stay this share of their skins apart only brush past each other.


class Approach(NamedTuple):
    gap: float  # On arrival.
    normal: Vec  # From b to a.
    point: Vec  # On a.
    shift: Vec  # Of b, on arrival.
    is_met: bool


@inline
def approach(
    a: Record, b: Record, pose: Pose, travel: Vec, own: Vec, margin: float, scratch: Record
) -> Approach:
    """What passes by, more than a margin away, is not met.

    travel: of b against a, in this step. own: of a itself, since either may be stopped short.

    Each advance goes as far as the plane between them allows, so it never passes the first touch.
    """
    is_round = a.radius + b.radius > 0.0  # Then it has margin enough, and corners stay sharp.
    layer, skins = (SURFACE, 0.0) if is_round else (CORE, a.skin + b.skin)
    padding = a.radius + b.radius + skins
    normal = unit(sub(load(a.centre), placed(pose, load(b.centre))), (0.0, 0.0, 1.0))
    shift, time = (0.0, 0.0, 0.0), 0.0
    reach = padding + margin + norm(travel) + norm(own)
    for turn in range(_MOST_ADVANCES):
        there = (pose[0], add_scaled(pose[1], travel, time))
        apart, normal, point = distance(a, b, there, layer, normal, reach, scratch)
        shift, inset = sub(there[1], pose[1]), a.radius + a.skin * (not is_round)
        if apart > 0.0:
            gap = apart - padding
        elif 0 < a.edge_count * b.edge_count <= _FEW_EDGE_PAIRS:
            (gap, normal, point), inset = separation(a, b, there), 0.0
        else:
            apart, normal, point = penetration(a, b, there, layer, normal, scratch)
            gap = apart - padding
        closing, room = dot(travel, normal), gap + (1.0 - _GRAZING) * skins
        is_there = room < 0.1 * skins + 0.02 * (padding - skins) or turn == _MOST_ADVANCES - 1
        if is_there or room >= closing * (1.0 - time):
            break
        time += 0.98 * room / closing
    if time:
        is_met = closing >= 0.0 and gap < margin + closing * (1.0 - time)
    else:
        alone = max(-dot(own, normal), closing + dot(own, normal), 0.0)
        is_met = gap < margin + max(closing, min(alone, a.reach))
    point = add_scaled(point, normal, -inset)
    if is_met and a.edge_count * b.edge_count > 0 and closing > 0.1 * skins and gap > 0.0:
        # One that slides along a row of others would stub its edge on each.
        clearance, face_gap, face_normal = clearest_face(a, b, pose, travel, normal)
        if clearance > -(1.0 - _GRAZING) * skins and dot(face_normal, normal) < _ASKEW:
            return Approach(face_gap, face_normal, point, ZERO, face_gap < margin)
    return Approach(gap, normal, point, shift, is_met)
