"""The small pieces of the obstacles' triangles on which a liquid's pressure is sampled."""

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...collision.shapes import Others
from ...geometry.normals import area_vectors, outward_sign, unit_rows
from . import constants as const
from .obstacles import Obstacles


class Patches:
    """A solid has them on its outside, and a sheet on both sides.

    triangles, owners: for each, its triangle among the obstacles', and its shape.
    """

    def __init__(self, others: Others, obstacles: Obstacles, is_solid: Flags, cell: float) -> None:
        self._others, self._obstacles = others, obstacles
        rest, triangles = obstacles.mesh.points(others.rest), obstacles.mesh.triangles
        signs = np.ones(len(others))
        for index in obstacles.shapes:
            surface, own = others.all[index].surface, others.nodes_of(index)
            signs[index] = outward_sign(surface.points(others.rest[own]), surface.triangles)
        rows, weights, fractions = _cut(rest[triangles], cell)
        fractions *= signs[obstacles.owners[rows]]
        backs = np.flatnonzero(~is_solid[obstacles.owners[rows]])
        self.triangles = np.append(rows, rows[backs])
        self._weights = np.vstack([weights, weights[backs]])
        self._fractions = np.append(fractions, -fractions[backs])
        self.owners = obstacles.owners[self.triangles]

    def at(self, points: Points) -> tuple[Points, Points]:
        """The patches' centres, and their areas as vectors toward the liquid."""
        triangles = self._obstacles.mesh.triangles
        centres = np.einsum("pk,pki->pi", self._weights, points[triangles[self.triangles]])
        return centres, area_vectors(points, triangles)[self.triangles] * self._fractions[:, None]

    def on_nodes(self, pressures: Floats, areas: Points) -> Points:
        rows = np.flatnonzero(pressures)
        forces = -pressures[rows, None] * areas[rows]
        return self._obstacles.on_nodes(self.triangles[rows], self._weights[rows], forces)

    def turned(self, areas: Points, triangles: Array, start: Points) -> Points:
        """Areas as they are at the end of the step, which is when the nodes take their forces.

        With those of the start, the pressure would spin a turning body ever faster.
        """
        mesh, end = self._obstacles.mesh, self._obstacles.points()
        before, after = (unit_rows(area_vectors(each, mesh.triangles)) for each in (start, end))
        along = np.einsum("ni,ni->n", areas, before[triangles])
        return areas + along[:, None] * (after - before)[triangles]

    def lifting(self, depths: Floats) -> Floats:
        """Pressures less the least on their shape, which lifts nothing, and might crush it."""
        least = np.full(len(self._others), np.inf)
        np.minimum.at(least, self.owners, depths)
        return depths - least[self.owners]


def _cut(corners: Array, cell: float) -> tuple[Array, Array, Floats]:
    """Cut (n, 3, 3) triangles into small, equal patches.

    Returns each patch's triangle, its centre's barycentric weights, and its fraction of the area.
    """
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1, initial=0.0)
    cuts = np.clip(np.ceil(longest / (const.PATCH_SIZE * cell)), 1, const.MAX_PATCH_CUTS).astype(
        int
    )
    rows, weights = [np.empty(0, int)], [np.empty((0, 3))]
    for count in np.unique(cuts):
        i, j = np.mgrid[:count, :count].reshape(2, -1)
        is_over = i + j >= count  # These are folded back, and point the other way.
        u, v = (np.where(is_over, count - each - 1 / 3, each + 1 / 3) / count for each in (i, j))
        alike = np.flatnonzero(cuts == count)
        rows.append(np.repeat(alike, count**2))
        weights.append(np.tile(np.stack([1.0 - u - v, u, v], axis=1), (len(alike), 1)))
    triangles = np.concatenate(rows)
    return triangles, np.concatenate(weights), 1.0 / cuts[triangles] ** 2
