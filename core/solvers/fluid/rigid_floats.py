"""Rigid bodies in a liquid. To it they are walls, and its pressure pushes them back.

Liquid that must be moved aside acts as further mass, and one step late that would make a light body
shake ever harder. So the plain lift of its depth acts at once, and the rest is eased in
over as many steps as that mass is of the body's own.
"""

from copy import deepcopy
from typing import Any

import numpy as np

from ...arrays import Array, Flags, Floats, Points, Triangles
from ...collision.interior import inside_of
from ...collision.surfaces import MovingColliders
from ...geometry.normals import area_vectors, outward_sign, unit_rows
from ...geometry.transforms import transform_points, transform_vectors
from ...model.scene import Collider
from ...model.source import Span
from ...settings.collider import ColliderSettings
from ..base import StepContext
from .particles import Contacts, Method
from .planes import shut_in
from .walls import Walls

_ADDED_MASS = 0.4  # Times the density, and half the area to the power of 1.5.
_RIPPLES = 0.2
_MOST_CUTS = 64
_SURE = 1.6  # A body counts as surrounded when one part in so many of its sunk sides is wet.
LONGEST_STEP = 1.0 / 60.0


class Floating:
    def __init__(
        self, context: StepContext, meets: frozenset[str], cell: float, density: float
    ) -> None:
        from ..rigid.system import RigidSystem  # Only a scene that has them compiles their kernels.

        rigid_system = context.shared(RigidSystem)
        solids = [rigid_system.members[index] for index in rigid_system.solids]
        self._system, self._density = rigid_system, density
        self._rows = np.flatnonzero([each.name in meets for each in solids])
        self._indices = rigid_system.solids[self._rows]  # Among the system's members.
        self._members = [solids[row] for row in self._rows]
        self._forms = forms = [each.form for each in self._members if each.form]
        self._own = np.concatenate([form.points for form in forms])
        self._holders = np.repeat(np.arange(len(forms)), [len(form.points) for form in forms])
        patches = [_patches(form.points, form.triangles, 0.7 * cell) for form in forms]
        self._centres, self._areas = map(np.concatenate, zip(*patches, strict=True))
        self._owners = np.repeat(np.arange(len(forms)), [len(each[0]) for each in patches])
        areas = np.bincount(self._owners, np.linalg.norm(self._areas, axis=1), len(forms))
        self._added = _ADDED_MASS * density * (areas / 2.0) ** 1.5
        self._eased = np.zeros((len(forms), 2, 3))  # The force and the torque.
        # The pressure at the world's origin, if the liquid round each were at rest.
        self._heads, self._was_wet = np.zeros(len(forms)), np.zeros(len(forms), bool)
        rigid_system.is_stepped_externally = True

    def meshes(self) -> list[tuple[Triangles, int, float, int]]:
        """The triangles, the number of points, the friction and the number of each."""
        return [
            (each.form.triangles, len(each.form.points), each.settings.friction, number)
            for number, each in enumerate(self._members)
            if each.form
        ]

    def points(self) -> Points:
        frames = self._system.frames()[self._rows][self._holders]
        return transform_vectors(frames, self._own) + frames[:, 3]

    def velocities(self) -> Points:
        return self._system.bodies["velocity"][self._indices + 1]

    def advance(self, share: float) -> None:
        self._frames = self._system.frames()[self._rows]
        self._system.advance(share)

    def holds(self, points: Points) -> Flags:
        """Whether each is inside a body."""
        frames, is_inside = self._system.frames()[self._rows], np.zeros(len(points), bool)
        for frame, form in zip(frames, self._forms, strict=True):
            shape = transform_points(frame, form.points)
            alone = MovingColliders([Collider("", shape, form.triangles, ColliderSettings())])
            alone.move(Span([{("", "surface"): shape}], 0, 0.0, 1.0))
            is_inside |= inside_of(alone, 0, points)
        return is_inside

    def feel(self, method: Method, walls: Walls) -> None:
        """The step that the liquid has just taken."""
        gravity, owners, count = method.medium.gravity, self._owners, len(self._rows)
        places, areas = self._patches_in(self._frames)
        found = method.contacts(places, areas, owners.astype(np.int32))
        wet = Contacts(*(each[(found.owners >= 0) & (found.pressures > 0.0)] for each in found))
        sizes = np.linalg.norm(wet.areas, axis=1)
        wetted = np.bincount(wet.owners, sizes, count)
        heads = np.bincount(wet.owners, sizes * (wet.pressures - wet.points @ gravity), count)
        heads = heads / np.maximum(wetted, 1e-30)
        masses = self._system.bodies["mass"][self._indices + 1]
        shares = masses / (masses + self._added)
        self._heads += np.where(self._was_wet, shares, wetted > 0.0) * (heads - self._heads)
        self._was_wet = wetted > 0.0

        # No particle fits under a body that lies on the ground, but real water would get there.
        depths = np.maximum(self._heads[owners] + places @ gravity, 0.0) * self._was_wet[owners]
        under, is_shut = np.flatnonzero(depths), np.zeros(len(depths), bool)
        reach = 1.5 * method.medium.cell
        is_shut[under] = shut_in(walls, places[under], unit_rows(areas[under]), reach)
        own = np.linalg.norm(areas, axis=1) * (depths > 0.0)
        shut, whole = np.bincount(owners, own * is_shut, count), np.bincount(owners, own, count)
        sureness = np.minimum(_SURE * wetted / np.maximum(whole - shut, 1e-30), 1.0)[owners] ** 2
        lacking = np.clip((whole - wetted) / np.maximum(shut, 1e-30), 0.0, 1.0)[owners]
        beyond = depths * sureness * (is_shut * lacking - 1.0)
        felt = self._sum(wet) + self._sum(Contacts(places, areas, beyond, owners))
        self._eased += shares[:, None, None] * (felt - self._eased)

        places, areas = self._patches_in(self._system.frames()[self._rows])
        depths = np.maximum(self._heads[owners] + places @ gravity, 0.0) * sureness
        total = self._eased + self._sum(Contacts(places, areas, depths, owners))
        kicks = walls.seconds * total + self._calming(
            areas * (depths > 0.0)[:, None], gravity, walls
        )
        self._system.apply_impulses(self._indices, kicks)

    def _calming(self, sunk: Points, gravity: Floats, walls: Walls) -> Array:
        """Against bobbing and rocking, for the ripples that are too short for the cells."""
        bodies, down = self._system.bodies[self._indices + 1], unit_rows(gravity)
        waterline = abs(np.bincount(self._owners, sunk @ down, len(bodies)))
        drags = _RIPPLES * self._density * waterline**1.25 * np.linalg.norm(gravity) ** 0.5
        shares = np.minimum(drags * walls.seconds / bodies["mass"], 0.5)
        bobbing = (bodies["mass"] * (bodies["velocity"] @ down))[:, None] * down
        rocking = bodies["inertia"].min(axis=1, keepdims=True) * bodies["angular_velocity"]
        return -shares[:, None, None] * np.stack([bobbing, rocking], axis=1)

    def _patches_in(self, frames: Array) -> tuple[Points, Points]:
        own = frames[self._owners]
        return transform_vectors(own, self._centres) + own[:, 3], transform_vectors(
            own, self._areas
        )

    def _sum(self, contacts: Contacts) -> Array:
        """The force and the torque on each body."""
        forces = -self._density * contacts.pressures[:, None] * contacts.areas
        return self._system.net_wrenches(self._indices, contacts.owners, contacts.points, forces)

    def snapshot(self) -> Any:
        return deepcopy((self._eased, self._heads, self._was_wet))

    def restore(self, state: Any) -> None:
        self._eased, self._heads, self._was_wet = deepcopy(state)


def _patches(points: Points, triangles: Triangles, width: float) -> tuple[Points, Points]:
    """The centres of small, equal parts of each triangle, and their areas as outward vectors."""
    corners = points[triangles]
    areas = area_vectors(points, triangles) * outward_sign(points, triangles)
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1, initial=0.0)
    cuts = np.clip(np.ceil(longest / width), 1, _MOST_CUTS).astype(int)
    centres: list[Array] = [np.empty((0, 3))]
    vectors: list[Array] = [np.empty((0, 3))]
    for count in np.unique(cuts):
        i, j = np.mgrid[:count, :count].reshape(2, -1)
        is_over = i + j >= count  # These are folded back, and point the other way.
        u, v = (np.where(is_over, count - each - 1 / 3, each + 1 / 3) / count for each in (i, j))
        weights = np.stack([1.0 - u - v, u, v], axis=1)
        centres.append(np.einsum("pc,tci->tpi", weights, corners[cuts == count]).reshape(-1, 3))
        vectors.append(np.repeat(areas[cuts == count] / count**2, count**2, axis=0))
    return np.concatenate(centres), np.concatenate(vectors)
