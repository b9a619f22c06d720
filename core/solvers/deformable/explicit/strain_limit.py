"""Strain limits: two nodes, joined by an edge or a stitch, may be no further apart than a length.

    C = L - |x_a - x_b| >= 0,    J = (-t, t)

    x_a, x_b  the two nodes
    t         the unit vector from x_b to x_a
    L         `max_length`, or if more, the length before the substep less `max_speed` dt

Without the bound on its speed, a limit that had been forced open would close in a burst.
"""

from typing import Annotated, Any

import numpy as np

from ....arrays import Array, Floats, Indices, Layout
from ....jit import inline, kernel, unsigned
from ....numerics.batches import at_least
from ....numerics.lanes import Lanes, load_row, row_dot, row_sqrt
from .constants import ELASTIC_FRACTION, LISTED_LENGTH, MAX_CONTRACTION_RATE, MAX_ELASTIC_STRAIN
from .particles import SubstepParticles, between, correct, first_of

# In metres and seconds. A stitch has a `rest_length` of zero.
STRAIN_LIMIT = np.dtype(
    [
        ("nodes", "u4", 2),
        ("max_length", "f4"),
        ("rest_length", "f4"),
        ("max_speed", "f4"),
        ("is_plastic", "?"),  # Its `max_speed` dt is an elastic range. See loads.py.
    ],
    align=True,
)
StrainLimits = Annotated[Array, Layout(STRAIN_LIMIT, 1)]


def strain_limits(
    edges: Array, rest_lengths: Floats | float, max_ratio: Floats | float
) -> StrainLimits:
    """A limit for each of the (n, 2) edges, at a multiple of its rest length."""
    limits: Array = np.zeros(len(edges), STRAIN_LIMIT)
    limits["nodes"], limits["rest_length"] = edges, rest_lengths
    limits["max_length"] = np.asarray(max_ratio, np.float32) * limits["rest_length"]
    limits["max_speed"] = MAX_CONTRACTION_RATE * limits["rest_length"]
    return limits


@inline
def list_taut(limits: StrainLimits, own: Indices, positions: Lanes, listed: Indices) -> int:
    """List those of the limits `own` that are nearly reached, and return their number."""
    count = 0
    for index in own:
        limit = limits[unsigned(index)]
        edge = load_row(positions, limit.nodes[0]) - load_row(positions, limit.nodes[1])
        listed[unsigned(count)] = index
        count += first_of(row_dot(edge, edge)) > (LISTED_LENGTH * limit.max_length) ** 2
    return count


@inline
def project_strain(
    limits: StrainLimits, listed: Indices, particles: SubstepParticles, dt: float
) -> bool:
    """One Gauss-Seidel sweep over the listed limits. Returns whether any was too long."""
    was_violated, inverse_masses = False, particles.inverse_masses
    for index in listed:
        limit = limits[unsigned(index)]
        a, b = limit.nodes
        edge = between(particles, b, a)
        square, inverse_mass = row_dot(edge, edge), inverse_masses[a] + inverse_masses[b]
        if first_of(square) > limit.max_length * limit.max_length and inverse_mass > 0.0:
            was = load_row(particles.positions, a) - load_row(particles.positions, b)
            before = row_sqrt(row_dot(was, was))
            if limit.is_plastic:
                _yield_to(limit, first_of(before), dt)
            length = at_least(before - limit.max_speed * dt, limit.max_length)
            force = edge * (at_least(1.0 - length / row_sqrt(square), 0.0) / inverse_mass)
            correct(particles, a, force * -inverse_masses[a])
            correct(particles, b, force * inverse_masses[b])
            was_violated = True
    return was_violated


@inline
def _yield_to(limit: Any, length: float, dt: float) -> None:
    """Share any stretch past a plastic limit's elastic range between that range and its length."""
    elastic = limit.max_speed * dt
    beyond = length - limit.max_length - elastic
    if beyond > 0.0:
        elastic = min(elastic + ELASTIC_FRACTION * beyond, MAX_ELASTIC_STRAIN * limit.rest_length)
        limit.max_length, limit.max_speed = length - elastic, elastic / dt


@kernel
def measure_strain(limits: StrainLimits, positions: Lanes, overstretch: Floats) -> float:
    """Give each node the largest fraction by which one of its edges is longer than its limit.

    Returns the largest strain of such an edge, as a multiple of the strain at its limit, or 0.
    """
    worst = 0.0
    overstretch[:] = 0.0
    for limit in limits:
        (a, b), rest, longest = limit.nodes, limit.rest_length, limit.max_length
        edge = load_row(positions, a) - load_row(positions, b)
        if rest > 0.0 and first_of(row_dot(edge, edge)) > longest * longest:
            length = first_of(row_dot(edge, edge)) ** 0.5
            worst = max(worst, (length - rest) / (longest - rest))
            over = length / longest - 1.0
            overstretch[a], overstretch[b] = max(overstretch[a], over), max(overstretch[b], over)
    return worst
