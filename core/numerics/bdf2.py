"""Time integration by second-order backward differences (BDF2).

    x' = x + dx / 3 + h v'
    v' = v + dv / 3 + h f(x') / m,    h = 2 dt / 3

    x, v    a node's position and velocity at the start of a step of dt
    x', v'  those at its end
    dx, dv  their changes over the step before, rescaled to dt
    f, m    the force on the node, and its mass

BDF2 is exact under constant acceleration, and hardly damps what the step resolves. Unlike the
trapezoidal rule, it does damp the fast ringing that contact leaves.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Points

H_PER_DT = 2.0 / 3.0  # The coefficient of BDF2.
# In m/s^2. A rise in a body's acceleration must be above this, about 2 g, to count as an impact.
_MIN_IMPACT_ACCELERATION = 20.0


class StepSize(NamedTuple):
    """An implicit step, in which a force f moves a free mass m by f h^2 / m."""

    dt: float
    h: float
    is_damped: bool  # Whether materials and pins resist velocity.
    # The dt to factor a matrix for. It is near the true one, but takes few different values.
    nominal_dt: float

    def nominal(self) -> "StepSize":
        dt = self.nominal_dt
        return self if dt == self.dt else StepSize(dt, H_PER_DT * dt, self.is_damped, dt)


class Bdf2State:
    """The positions and velocities of all nodes, each (nodes, 3), and the history of BDF2."""

    def __init__(self, positions: Points) -> None:
        self.positions, self.velocities = positions, np.zeros_like(positions)
        self._dx, self._dv = np.zeros((2, *positions.shape))
        self._earlier_dv = self._dv
        self._dt = 1.0

    def add_motion(self, nodes: slice, velocities: Points, acceleration: Array) -> None:
        """Add velocity and acceleration, as if the nodes had always had them."""
        dt = self._dt
        self.velocities[nodes] += velocities
        self._dx[nodes] += dt * velocities - 0.5 * dt * dt * acceleration
        self._dv[nodes] += dt * acceleration

    @property
    def coasting_velocities(self) -> Points:
        """The mean over the next step, if that is as long as the last one and has no forces."""
        return self._dx / (3.0 * self._dt) + H_PER_DT * (self.velocities + self._dv / 3.0)

    def keep_momentum(self, nodes: slice, masses: Floats, dt: float, gravity: Array) -> None:
        """Before a step of dt, for a body that trades impulses with one that has no such history.

        Without further impulses its velocity would gain dv / 2 yet, which a new dt changes. The
        part of dv that is due to gravity is no impulse, and is rightly rescaled.
        """
        dv = np.average(self._dv[nodes], axis=0, weights=masses) - self._dt * gravity
        owed = 0.5 * (1.0 - dt / self._dt) * dv
        self.add_motion(nodes, owed, np.zeros(3))

    def predict(self, dt: float) -> tuple[Points, Points]:
        """Begin a step. Returns x' without any force, and x' with the last step's acceleration."""
        self._rescale(dt)
        h = H_PER_DT * dt
        inertial = self.positions + self._dx / 3.0 + h * (self.velocities + self._dv / 3.0)
        return inertial, inertial + (h * H_PER_DT) * self._dv

    def _rescale(self, dt: float) -> None:
        if (ratio := dt / self._dt) != 1.0:
            self._dx = dt * self.velocities + ratio**2 * (self._dx - self._dt * self.velocities)
            self._dv *= ratio
            self._dt = dt

    def take_over(self, other: "Bdf2State", rows: Array, nodes: Array) -> None:
        """Copy some rows of another state to some nodes. Both get the shorter of their steps."""
        for each in (self, other):
            each._rescale(min(self._dt, other._dt))
        for name in ("positions", "velocities", "_dx", "_dv"):
            getattr(self, name)[nodes] = getattr(other, name)[rows]

    def carry(self, nodes: slice, motion: Array) -> None:
        """Move some nodes by a (4, 3) transform, as if they had always been there."""
        for vectors in (self.positions, self.velocities, self._dx, self._dv):
            vectors[nodes] = np.einsum("ni,ij->nj", vectors[nodes], motion[:3])
        self.positions[nodes] += motion[3]

    def finish(self, dx: Points, has_converged: bool) -> None:
        """End a step. One that has not converged is not extrapolated, or its errors would grow."""
        self._earlier_dv = self._dv
        if has_converged:
            velocities = (dx - self._dx / 3.0) / (H_PER_DT * self._dt)
            self._dv = velocities - self.velocities
        else:
            velocities, self._dv = dx / self._dt, np.zeros_like(dx)
        self.velocities, self._dx = velocities, dx

    def damp_impact(self, nodes: slice, masses: Floats) -> None:
        """Halve dv after an impact, for a body so stiff that the whole impact fits in one step.

        BDF2 would carry the impulse on, and the body would leave up to 25% faster than it came.
        """
        now, before = (
            np.linalg.norm((masses[:, None] * dv[nodes]).sum(axis=0))
            for dv in (self._dv, self._earlier_dv)
        )
        if now > 2.0 * before + _MIN_IMPACT_ACCELERATION * self._dt * masses.sum():
            self._dv[nodes] *= 0.5

    def stop(self, nodes: slice) -> None:
        self.velocities[nodes] = self._dx[nodes] = self._dv[nodes] = 0.0
