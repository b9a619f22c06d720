"""Clusters: the nodes of a shape that something holds on to, seen as one rigid body."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Points, Transforms
from .shapes import Others, sum_rows

_MIN_NODES = 12  # Of a surface or a solid. One node alone would be drawn out of it.
_MIN_LINE_NODES = 2
# A cluster whose second moments have a smaller ratio than this is a line, and has no orientation.
_MIN_BREADTH = 0.01


def nodes_near(others: Others, name: str, place: Points, radius: float = 0.0) -> Array:
    """The nodes of a body within a radius of a place, but at least a few, and all of one shape."""

    def distance(shape: int) -> float:
        points = others.all[shape].mesh.points(others.rest[others.nodes_of(shape)])
        return float(np.linalg.norm(points - place, axis=1).min())

    shape = min((at for at, each in enumerate(others.all) if each.name == name), key=distance)
    own = others.nodes_of(shape)
    distances = np.linalg.norm(others.rest[own] - place, axis=1)
    count = _MIN_NODES if others.all[shape].mesh.has_faces else _MIN_LINE_NODES
    count = max(count, np.count_nonzero(distances <= radius))
    return own.start + np.argsort(distances, kind="stable")[:count]


class ClusterPoses(NamedTuple):
    motions: Transforms  # From where each was at the launch to where it is.
    centres: Points
    inverse_masses: Floats  # Each is 0 if all the cluster's nodes are kinematic.
    inverse_inertias: Array  # (n, 3, 3), in world axes.


class Clusters:
    """Lists of nodes. A line among them neither turns nor resists turning."""

    def __init__(self, others: Others, members: Sequence[Array]) -> None:
        self._others, counts = others, [len(each) for each in members]
        self._nodes, self._owners = np.concatenate(members), np.repeat(range(len(counts)), counts)
        self._starts = np.cumsum([0, *counts[:-1]])
        self._masses = others.nodes.masses[self._nodes]
        self.masses = self._sums(self._masses)
        # Clusters that have a node in common each count on only a part of its mass.
        self._uses = np.maximum.reduceat(np.bincount(self._nodes)[self._nodes], self._starts)
        self._rest_centres, self._rest_arms = self._centred(others.rest)
        spreads = np.linalg.eigvalsh(self._moments(self._rest_arms, self._rest_arms))
        self.is_line = spreads[:, 1] < _MIN_BREADTH * spreads[:, 2]
        self.is_line &= ~others.is_rigid[others.owners[self._nodes[self._starts]]]

    def poses(self) -> ClusterPoses:
        """The best rigid fit of each to its nodes, by Kabsch's method."""
        positions, _, _, is_kinematic = self._others.nodes
        centres, self._arms = self._centred(positions)
        left, _, right = np.linalg.svd(self._moments(self._rest_arms, self._arms))
        left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]
        axes = np.where(self.is_line[:, None, None], np.eye(3), left @ right)
        origins = centres - np.einsum("ni,nij->nj", self._rest_centres, axes)
        moments = self._moments(self._arms, self._arms)
        inertias = np.eye(3) * np.trace(moments, axis1=1, axis2=2)[:, None, None] - moments
        inverses = np.linalg.inv(np.where(self.is_line[:, None, None], np.eye(3), inertias))
        self._inverse_inertias = inverses * ~self.is_line[:, None, None]
        gains = self._uses * (self._sums((~is_kinematic[self._nodes]).astype(int)) > 0)
        return ClusterPoses(
            np.concatenate([axes, origins[:, None]], axis=1),
            centres,
            gains / self.masses,
            gains[:, None, None] * self._inverse_inertias,
        )

    def spread(self, linear: Points, angular: Points) -> Points:
        """The impulses on all nodes that give the clusters these, in their last poses."""
        turns = np.einsum("nij,nj->ni", self._inverse_inertias, angular)[self._owners]
        changes = (linear / self.masses[:, None])[self._owners] + np.cross(turns, self._arms)
        return sum_rows(self._nodes, self._masses[:, None] * changes, len(self._others.owners))

    def _sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts)

    def _centred(self, positions: Points) -> tuple[Points, Points]:
        """Each cluster's centre of mass, and the vectors from there to its nodes."""
        points = positions[self._nodes]
        centres = self._sums(self._masses[:, None] * points) / self.masses[:, None]
        return centres, points - centres[self._owners]

    def _moments(self, first: Points, second: Points) -> Array:
        return self._sums(np.einsum("n,ni,nj->nij", self._masses, first, second))
