"""The tetrahedra under a skin, and how values pass between its vertices and their nodes."""

import numpy as np

from ....arrays import Array, Floats, Points, Triangles
from ....collision.contact.separation import Separator, Surface
from ....geometry.normals import vertex_normals
from ....geometry.tetrahedra.fill import tetrahedralise
from ....numerics.graphs import neighbours_in, owners_of
from ....numerics.multigrid import Multigrid
from ....numerics.sparse import sparse
from .constants import EXTENSION_CYCLES, SKIN_PENALTY


class FleshVolume:
    """`skin` is the rest shape that was filled, in which no two parts of one surface cross."""

    def __init__(
        self, name: str, rest: Points, triangles: Triangles, count: int, gap: float
    ) -> None:
        self.skin = _parted(rest, triangles, gap)
        self.filling = filling = tetrahedralise(name, self.skin, triangles, count)
        self.nodes, size = filling.nodes, len(filling.nodes)
        self.neighbours = neighbours_in(size, filling.tetrahedra)

        # Through the embedding, a node hears only of the skin that it carries, and never of that
        # across a narrow gap.
        corners, weights = filling.corners.ravel(), filling.weights.clip(0.0).ravel() ** 2
        totals = np.bincount(corners, weights, size)
        penalties = SKIN_PENALTY * np.minimum(totals / np.median(totals[totals > 0.0]), 1.0)
        self._shares = (weights * (penalties / (totals + 1e-30))[corners]).reshape(-1, 4)
        rows = owners_of(self.neighbours)
        links = sparse((size, size), rows, self.neighbours.items, np.full(len(rows), -1.0))
        self._diffusion = Multigrid(
            links.with_diagonal(np.diff(self.neighbours.starts) + penalties)
        )
        self._unit = np.ones((size, 1))
        self._unit = self.inward(np.ones((len(rest), 1)))

    def inward(self, values: Array) -> Array:
        """From (vertices, k) to (nodes, k), by harmonic extension."""
        columns, corners = [], self.filling.corners.ravel()
        for first in range(0, values.shape[1], 4):
            own = self.filling.refinement.extend(values[:, first : first + 4])
            self._diffusion.loads[:] = 0.0
            for lane, column in enumerate(own.T):
                loads = (self._shares * column[:, None]).ravel()
                self._diffusion.loads[:, lane] = np.bincount(corners, loads, len(self.nodes))
            # Dividing by the extension of 1 makes up for what the cycles leave unsolved.
            columns.append(self._diffusion.solve(EXTENSION_CYCLES)[:, : own.shape[1]] / self._unit)
        return np.hstack(columns)

    def paint_inward(self, values: Floats) -> Floats:
        return self.inward(values[:, None])[:, 0].clip(0.0, 1.0)

    def outward(self, nodes: Points) -> Points:
        """The vertices, when the nodes are there."""
        return self.filling.carried(nodes, len(self.skin))


def _parted(rest: Points, triangles: Triangles, gap: float) -> Points:
    """Give a clear gap to parts that are modelled a little inside each other, as thighs are."""
    separator = Separator([Surface(rest, triangles, gap)], parts_folds=True)
    points, _ = separator.separated(rest, [(0, 0)])
    is_near = (points != rest).any(axis=1)
    is_near[triangles[is_near[triangles].any(axis=1)]] = True
    return points - gap * is_near[:, None] * vertex_normals(points, triangles)
