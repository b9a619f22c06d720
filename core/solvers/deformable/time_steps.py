"""Choosing the length of the time steps."""

import math

import numpy as np

from ...arrays import Floats
from ...numerics.bdf2 import H_PER_DT, StepSize
from .assembly import Assembly
from .constants import (
    FAST_STEPS_PER_DOUBLING,
    MAX_FAILURE_HALVINGS,
    MAX_HALVINGS,
    MAX_TUMBLING_FRACTION,
    NOMINAL_STEP_SLACK,
    SLIDE_HEADROOM,
    TUMBLING_RECOVERY,
)
from .implicit_step import Convergence


class HalvingStepController:
    """It halves the step for a fast approach, a heavy load, and a failure to converge."""

    def __init__(self, step_rate: float) -> None:
        """step_rate: in steps a second, before any halving and at Normal quality."""
        self._step_rate, self._failure_halvings, self._fast_steps = step_rate, 0, 0
        self._tumbling_dt = math.inf

    def begin_frame(self, frame_time: float, effort: float, cfl: float) -> None:
        """effort: the factor that Quality puts on the number of steps. cfl: see `cfl_number`."""
        count = math.ceil(frame_time * self._step_rate * effort - 1e-6)
        self._longest = frame_time / count
        self._cfl_halvings = math.ceil(math.log2(max(cfl * effort / count, 1.0)))

    def take_over(self, other: "HalvingStepController") -> None:
        """Take steps that are as short as another's bodies have lately needed."""
        if other._failure_halvings > self._failure_halvings:
            self._failure_halvings, self._fast_steps = other._failure_halvings, other._fast_steps

    def max_dt(self) -> float:
        load_halvings = math.ceil(math.log2(max(self._longest / self._tumbling_dt, 1.0)))
        load_halvings = min(load_halvings, MAX_FAILURE_HALVINGS)
        halvings = max(self._cfl_halvings, self._failure_halvings, load_halvings)
        return self._longest / 2 ** min(halvings, MAX_HALVINGS)

    def step_size(self, dt: float) -> StepSize:
        """The world may shorten a step. Its nominal length is still a halving of the longest."""
        nominal = self._longest / 2 ** math.ceil(math.log2(self._longest / dt) - NOMINAL_STEP_SLACK)
        dt = nominal if math.isclose(dt, nominal) else dt
        return StepSize(dt, H_PER_DT * dt, is_damped=True, nominal_dt=nominal)

    def update(self, convergence: Convergence, tumbling_dt: float) -> None:
        self._tumbling_dt = min(tumbling_dt, TUMBLING_RECOVERY * self._tumbling_dt)
        self._fast_steps = self._fast_steps + 1 if convergence is Convergence.FAST else 0
        if convergence is Convergence.FAILED:
            self._failure_halvings = min(self._failure_halvings + 1, MAX_FAILURE_HALVINGS)
        elif self._fast_steps >= FAST_STEPS_PER_DOUBLING and self._failure_halvings:
            self._failure_halvings, self._fast_steps = self._failure_halvings - 1, 0


def tumbling_dt(assembly: Assembly) -> float:
    """The longest step in which no free FEM body would tumble under its contact forces.

    The elastic solve takes those forces as fixed. A body that they compress is then an inverted
    pendulum, which falls over in a time of sqrt(I / W). Here I = sum(m r.r) and W = -sum(f.r), with
    r from its centre of mass. In a longer step, the solve turns it away from its contacts.
    """
    count, rate = len(assembly.masses), 0.0
    if assembly.contact.forces[:count].any():
        starts, positions = [own.start for own in assembly.nodes], assembly.state.positions[:count]
        masses, forces = assembly.masses[:, None], assembly.contact.forces[:count]
        centres = np.add.reduceat(masses * positions, starts) / np.add.reduceat(masses, starts)
        arms = positions - centres.take(assembly.mesh_of[:count], axis=0)
        works, inertias = (
            np.add.reduceat(np.einsum("ni,ni->n", e, arms), starts) for e in (forces, masses * arms)
        )
        free = [
            index for index in assembly.released_implicit if not assembly.bodies[index].is_pinned
        ]
        rate = float((-works[free] / inertias[free]).max(initial=0.0))
    return MAX_TUMBLING_FRACTION / math.sqrt(rate) if rate else math.inf


def cfl_number(assembly: Assembly, frame_time: float, gravity: float, others: Floats) -> float:
    """The most that two meshes which could touch can approach in a frame, in `max_approach`es.

    others: how far each shape of another system and each collider can move in the frame, in metres.
    """
    means, spreads, limits = [], [], []
    for body, nodes in zip(assembly.bodies, assembly.nodes, strict=True):
        if body.is_released:
            moves = assembly.state.velocities[nodes] * frame_time
        else:
            moves = body.points_at(1.0) - body.points_at(0.0)
        # Solids that fall together do not approach. Shells are counted as if each part went its own
        # way.
        means.append(moves.mean(axis=0) * bool(body.volume))
        spreads.append(
            np.linalg.norm(moves - means[-1], axis=1).max() + 0.5 * gravity * frame_time**2
        )
        limits.append(body.element_size * body.max_approach if body.is_released else np.inf)
    pairs = assembly.contact.mesh_indices
    first, second = np.vstack([means, np.zeros((len(others), 3))])[pairs.T]
    approaches = np.append(spreads, others)[pairs].sum(axis=1) + np.linalg.norm(
        first - second, axis=1
    )
    numbers = _as_measured(assembly, approaches, frame_time) / np.append(
        limits, np.full(len(others), np.inf)
    )[pairs].min(axis=1)
    could_touch = (pairs[:, 0] != pairs[:, 1]) & assembly.contact.are_within(approaches)
    return float(numbers[could_touch].max(initial=0.0))


def _as_measured(assembly: Assembly, approaches: Floats, frame_time: float) -> Floats:
    """Garments move with their wearer, so their speeds say little of how fast they approach.

    Between them and it, the sliding at their contacts in the last frame counts instead.
    """
    contact, slides = assembly.contact, np.zeros(len(approaches))
    for at in np.flatnonzero(contact.mesh_indices[:, 1] >= assembly.proxy_meshes.stop).tolist():
        each = contact.mesh_pairs[at]
        slides[at], each.slide_speed = SLIDE_HEADROOM * each.slide_speed * frame_time, 0.0
    if not len(worn := np.flatnonzero(slides)):
        return approaches
    on_wearers = np.zeros((len(assembly.bodies), len(contact.meshes.all)))
    on_wearers[tuple(contact.mesh_indices[worn].T)] = slides[worn]
    for at in np.flatnonzero(contact.mesh_indices[:, 1] < len(on_wearers)):
        both = on_wearers[contact.mesh_indices[at]]
        slides[at] = both[:, both.all(axis=0)].max(initial=0.0)  # Only if they share a wearer.
    return np.where(slides > 0.0, np.minimum(slides, approaches), approaches)
