"""Minimising a quadratic energy over a tree of rigid links, in time linear in their number.

This is Featherstone's articulated-body recursion, one degree of freedom at a time. A link's small
motion is a screw m = (rotation, translation) about an origin that is the same for all links. The
energy of the link and all its descendants is

    E = 1/2 m . K m - f . m

with K their articulated stiffness and f the wrench on them. A `system` is the (6, 7) array [K | f].
"""

from ..arrays import Array
from ..jit import inline
from .vectors import TINY, Vec, add_scaled, cross, load

Screw = tuple[float, float, float, float, float, float]


@inline
def load_screw(row: Array) -> Screw:
    return (row[0], row[1], row[2], row[3], row[4], row[5])


@inline
def wrench_at(point: Vec, direction: Vec) -> Screw:
    """The wrench of a unit force. Its product with m is how far `point` moves in `direction`."""
    a, b, c = cross(point, direction)
    return (a, b, c, direction[0], direction[1], direction[2])


@inline
def revolute_screw(point: Vec, axis: Vec) -> Screw:
    """The motion of a unit rotation about the line through `point` along `axis`."""
    a, b, c = cross(point, axis)
    return (axis[0], axis[1], axis[2], a, b, c)


@inline
def prismatic_screw(v: Vec) -> Screw:
    """The motion of a translation by `v`."""
    return (0.0, 0.0, 0.0, v[0], v[1], v[2])


@inline
def add_spring(system: Array, jacobian: Screw, stiffness: float, force: float) -> None:
    """Add the energy 1/2 stiffness d² - force d, where d = jacobian . m."""
    for i in range(6):
        for j in range(6):
            system[i, j] += stiffness * jacobian[i] * jacobian[j]
        system[i, 6] += force * jacobian[i]


@inline
def eliminate(system: Array, screw: Screw, stiffness: float, force: float, row: Array) -> None:
    """Eliminate a joint's coordinate q, by minimising over it for any motion m of the parent.

    The joint moves the link by q screw, and adds the energy 1/2 stiffness q² - force q. Afterwards
    `system` is in terms of the parent's motion.

    row: (14,), receives what `back_substitute` and `transmit` need: the gains g and the offset c
        of q = c - g . m, then the screw, and the inverse of the pivot.
    """
    pivot = stiffness
    for i in range(6):
        row[i] = 0.0
        for j in range(6):
            row[i] += system[i, j] * screw[j]
        pivot += row[i] * screw[i]
        force += system[i, 6] * screw[i]
        row[7 + i] = screw[i]
    row[6] = force
    compliance = 1.0 / pivot if pivot > TINY * TINY else 0.0  # The pivot is 0 at a scale of 0.
    coupling = load_screw(row)
    for i in range(7):
        row[i] *= compliance
    row[13] = compliance
    add_spring(system, coupling, -compliance, -row[6])


@inline
def transmit(row: Array, wrench: Screw, amount: float) -> tuple[Screw, float]:
    """Load an eliminated joint with a further `amount` times a wrench.

    Returns the part of the wrench that passes on to the parent, and how far the joint gives way
    along the wrench for each unit of it.
    """
    force = 0.0
    for i in range(6):
        force += wrench[i] * row[7 + i]
    row[6] += amount * force * row[13]
    a, b, c = add_scaled(wrench[:3], load(row), -force)
    d, e, f = add_scaled(wrench[3:], (row[3], row[4], row[5]), -force)
    return (a, b, c, d, e, f), force * force * row[13]


@inline
def back_substitute(row: Array, motion: Array) -> float:
    """Back-substitute: return a joint's coordinate, and add its motion to `motion`, (6,)."""
    value = row[6]
    for i in range(6):
        value -= row[i] * motion[i]
    for i in range(6):
        motion[i] += value * row[7 + i]
    return value
