"""The joint that suits each link of a body. Ranges are in degrees, and are a little narrower than
a living person's, since a limp body that reaches them looks broken."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry.normals import unit_rows
from .plan import Link, Plan, Role

Range = tuple[float, float]

# A knee that could lock straight would leave the body standing.
_HINGE = (4.0, 135.0)
# With a hip that could, it would sink into a kneeling arch.
_STRAIGHTEST_HIP = 5.0
_CLEARLY_BENT = 15.0
_BENT_THE_OTHER_WAY = 35.0  # As a bird's leg is. Less than this is a slip of the rigger.


class Joint(NamedTuple):
    is_hinge: bool
    direction: Array
    toward: Array
    bend: Range
    side: Range
    twist: Range


def joint_of(head: Array, link: Link, plan: Plan) -> Joint:
    along = unit_rows(link.end - head + 1e-12 * plan.up)
    if link.role is Role.LOWER:
        assert link.start is not None
        return _hinge(unit_rows(head - link.start), along, link, plan)
    if link.role is Role.UPPER:
        outward = plan.lateral * np.copysign(1.0, (link.end - plan.middle) @ plan.lateral)
        return _hip_or_shoulder(along, outward, link, plan)

    toward = _across(along, np.cross(plan.lateral, along), plan.forward)
    toward *= np.copysign(1.0, toward @ (plan.forward - plan.up))
    roles = [each.role for each in plan.links.values()]
    if link.role is Role.PAW and not plan.is_upright:
        bend, side, twist = (-80.0, 25.0) if link.is_fore else (-30.0, 60.0), 12.0, 12.0
    elif link.role is Role.PAW:
        bend, side, twist = (
            ((-40.0, 40.0), 40.0, 45.0) if link.is_fore else ((-30.0, 35.0), 15.0, 15.0)
        )
    elif link.role is Role.SPINE:
        share = 1.0 / max(roles.count(Role.SPINE), 2)
        bend, side, twist = (-24.0 * share, 65.0 * share), 35.0 * share, 40.0 * share
    elif link.role in {Role.NECK, Role.HEAD}:
        share = 1.0 / max(roles.count(Role.NECK) + 1, 1.3)
        bend, side, twist = (-45.0 * share, 50.0 * share), 40.0 * share, 70.0 * share
    else:
        bend, side, twist = (-35.0, 35.0), 35.0, 15.0
    return Joint(False, along, toward, bend, (-side, side), (-twist, twist))


def _across(along: Array, wanted: Array, otherwise: Array) -> Array:
    for choice in (wanted, otherwise):
        across: Array = choice - along * (choice @ along)
        if np.linalg.norm(across) > 0.3:
            return unit_rows(across)
    return unit_rows(np.cross(along, np.eye(3)[abs(along).argmin()]))


def _hinge(upper: Array, lower: Array, link: Link, plan: Plan) -> Joint:
    """A forearm folds forward and a shin backward, unless the rest pose shows otherwise."""
    toward = _across(lower, plan.forward if link.is_fore else -plan.forward, plan.up)
    onward = unit_rows(lower * (upper @ lower) - upper)
    bent = np.degrees(np.arccos(np.clip(upper @ lower, -1.0, 1.0)))
    if bent > (
        _CLEARLY_BENT if onward @ toward > 0.5 or not plan.is_upright else _BENT_THE_OTHER_WAY
    ):
        toward = onward
    bent = max(np.degrees(np.arctan2(-upper @ toward, upper @ lower)), -_BENT_THE_OTHER_WAY)
    bend = (_HINGE[0] - bent, max(_HINGE[1] - bent, 0.0))
    return Joint(True, lower, toward, bend, (-10.0, 10.0), (-10.0, 10.0))


def _hip_or_shoulder(along: Array, outward: Array, link: Link, plan: Plan) -> Joint:
    """Its ranges count from hanging straight down, whatever the rest pose."""
    if not plan.is_upright:
        bend, spread, twist = (-55.0, 65.0), (-15.0, 35.0), 20.0
    elif link.is_fore:
        bend, spread, twist = (-40.0, 90.0), (5.0, 140.0), 55.0
    else:
        bend, spread, twist = (-20.0, 90.0), (-12.0, 35.0), 30.0
    toward = _across(along, plan.forward, plan.up)
    bent = np.degrees(np.arcsin(np.clip(along @ plan.forward, -1.0, 1.0)))
    raised = np.arctan2(along @ outward, -along @ plan.up)
    rising = outward * np.cos(raised) + plan.up * np.sin(raised)
    low, high = _from_rest(spread, np.degrees(raised))
    side = (low, high) if np.cross(toward, along) @ rising > 0.0 else (-high, -low)
    least, most = _from_rest(bend, bent)
    if plan.is_upright and not link.is_fore:
        least = _STRAIGHTEST_HIP - max(bent - _CLEARLY_BENT, 0.0)
    return Joint(False, along, toward, (least, most), side, (-twist, twist))


def _from_rest(limits: Range, rest: float) -> Range:
    return max(min(limits[0] - rest, -10.0), -150.0), min(max(limits[1] - rest, 10.0), 150.0)
