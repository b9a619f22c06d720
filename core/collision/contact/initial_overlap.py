"""Moving a body clear of what it touches, or slightly overlaps, when it is released."""

from collections.abc import Collection

import numpy as np

from ...arrays import Array, Points
from ...geometry.normals import unit_rows
from .step import ContactStep

_BISECTIONS = 5  # They shorten a move that is clear to within about 3% of the least.
_AXES = np.vstack([np.eye(3)[::-1], -np.eye(3)])  # The directions that are tried after "up".
_MAX_SHRINKING = 8.0  # In gaps. A body that just fits between two things is shrunk instead.


class InitialOverlap:
    """Tries out moves of one mesh's nodes. Call the contact step's `teleport` afterwards.

    `obstacle` is a mesh that it overlaps where it stands, or None. The `ignored` do not count.
    """

    def __init__(
        self, contact: ContactStep, mesh: int, nodes: Points, own: slice, ignored: Collection[int]
    ) -> None:
        """nodes: the positions of all nodes. own: the range of this mesh's."""
        self._meshes, self._mesh, self._own = contact.meshes, mesh, own
        self._start, self._moved = nodes[own].copy(), nodes.copy()
        self._is_dynamic = contact.is_dynamic[own, None]
        self._mesh_pairs = {
            other: each
            for each in contact.mesh_pairs
            if mesh in (each.first, each.second)
            and (other := each.first + each.second - mesh) not in {mesh, *ignored}
            and contact.is_present[other]
        }
        self.obstacle = self._obstacle_after(np.zeros_like(self._start))

    def resolve(self, up: Array, max_distance: float) -> Points:
        """A short move for each node that leaves the body clear, or zeros if none is found."""
        if self.obstacle is None:
            return np.zeros_like(self._start)
        centres, gap = np.add(*self._meshes.aabbs()), self._mesh_pairs[self.obstacle].gap
        directions = unit_rows(np.vstack([up, _AXES, centres[self._mesh] - centres[self.obstacle]]))
        inward = self._start.mean(axis=0) - self._start
        inward /= np.linalg.norm(inward, axis=1).mean()
        blocked, distance = 0.0, gap
        while distance < max_distance:
            for direction in (*directions, *[inward] * (distance <= _MAX_SHRINKING * gap)):
                if self._obstacle_after(distance * direction) is None:
                    return self._bisect(direction, blocked, distance) * direction * self._is_dynamic
            blocked, distance = distance, 2.0 * distance
        return np.zeros_like(self._start)

    def _bisect(self, direction: Array, blocked: float, clear: float) -> float:
        for _ in range(_BISECTIONS if blocked else 0):
            middle = (blocked + clear) / 2.0
            if self._obstacle_after(middle * direction) is None:
                clear = middle
            else:
                blocked = middle
        return clear

    def _obstacle_after(self, moves: Array) -> int | None:
        self._moved[self._own] = self._start + moves * self._is_dynamic
        for end in (0, 1):
            self._meshes.set_path_ends([self._mesh], self._moved, end)
        self._meshes.update_bvh(self._mesh)
        found = (other for other, each in self._mesh_pairs.items() if each.overlaps(self._meshes))
        return next(found, None)
