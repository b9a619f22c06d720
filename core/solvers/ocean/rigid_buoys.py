"""Rigid bodies on the sea. Each is a few hundred lumps, which the water lifts and drags."""

from collections.abc import Callable

import numpy as np

from ...arrays import Points
from ...collision.interior import lattice_in
from ...geometry.enclosure import thickened
from ...geometry.hull import hull_of
from ...geometry.normals import enclosed_volume
from ...geometry.transforms import transform_vectors
from ...geometry.weld import is_closed
from ...model.rigid import Form
from ..base import StepContext
from ..rigid.system import RigidSystem

_LUMPS_A_SIDE = 8
_DAMPING = 0.25  # Of its bobbing, as a ratio of critical damping.
_SEA = 1025.0  # In kg/m³.

# From places to their depths and the water's velocities, a share of the way through the frame.
Water = Callable[[Points, float], tuple[Points, Points]]


class Buoys:
    def __init__(
        self, context: StepContext, names: frozenset[str], gravity: Points, water: Water
    ) -> None:
        rigid_system = context.shared(RigidSystem)
        solids = [rigid_system.members[index] for index in rigid_system.solids]
        self._system, self._gravity, self._water = rigid_system, gravity, water
        self._rows = np.flatnonzero([each.name in names for each in solids])
        forms = [form for row in self._rows if (form := solids[row].form)]
        lumps = {form: _lumps_of(form) for form in dict.fromkeys(forms)}
        self._places = np.concatenate([lumps[form][0] for form in forms])
        self._owners = np.repeat(np.arange(len(forms)), [len(lumps[form][0]) for form in forms])
        self._sides = np.array([lumps[form][1] for form in forms])[self._owners]
        self._volumes = np.array([lumps[form][2] for form in forms])[self._owners]
        rigid_system.step_callbacks.append(self.push)

    def push(self, share: float, seconds: float) -> None:
        rigid_system, owners = self._system, self._owners
        members, frames = rigid_system.solids[self._rows], rigid_system.frames()[self._rows][owners]
        places, bodies = (
            transform_vectors(frames, self._places) + frames[:, 3],
            rigid_system.bodies[members + 1],
        )
        depths, currents = self._water(places, share)
        heights = np.einsum("ni,ni->n", abs(frames[:, :3, 2]), self._sides)
        masses = _SEA * self._volumes * np.clip(depths / heights + 0.5, 0.0, 1.0)
        arms = places - bodies["position"][owners]
        slips = (
            bodies["velocity"][owners]
            + np.cross(bodies["angular_velocity"][owners], arms)
            - currents
        )
        # A light body must not be thrown back by the drag of a single step.
        wet = np.maximum(np.bincount(owners, masses, len(members)), 1e-30)
        rates = (
            2.0 * _DAMPING * np.sqrt(np.linalg.norm(self._gravity) / (heights * _LUMPS_A_SIDE / 2))
        )
        drags = np.minimum(rates * seconds, (0.5 * bodies["mass"] / wet)[owners])
        kicks = -masses[:, None] * (self._gravity * seconds + drags[:, None] * slips)
        impulses = rigid_system.net_wrenches(members, owners, places, kicks)
        rigid_system.apply_impulses(members, impulses)


def _lumps_of(form: Form) -> tuple[Points, Points, float]:
    """Their places, their sides, and the volume of one. An open hull floats as if it had a deck."""
    points, triangles = form.points, form.triangles
    if not (len(triangles) and is_closed(points, triangles)):
        points, triangles = hull_of(thickened(points))
    sides = np.ptp(points, axis=0) / _LUMPS_A_SIDE
    places = lattice_in(points, triangles, sides)
    places = places if len(places) else points.mean(axis=0, keepdims=True)
    return places, sides, abs(enclosed_volume(points, triangles)) / len(places)
