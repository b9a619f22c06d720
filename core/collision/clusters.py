"""Clusters: the nodes of a shape that something holds on to, seen as one rigid body."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Points, Transforms
from .linkage import linked_response, rigid_responses
from .shapes import Others

_MIN_NODES = 12  # Of a surface or a solid. One node alone would be drawn out of it.
_MIN_LINE_NODES = 2
# A cluster whose second moments have a smaller ratio than this is a line, and has no orientation.
_MIN_BREADTH = 0.01


def nodes_near(others: Others, name: str, place: Points, radius: float = 0.0) -> Array:
    """The nodes of a body within a radius of a place, but at least a few, and all of one shape."""

    def distance(shape: int) -> float:
        """Mahalanobis's for a rigid shape, since a place inside it may be nearer another's mesh."""
        nodes = others.rest[others.nodes_of(shape)]
        if others.is_rigid[shape]:
            centre = nodes.mean(axis=0)
            return float(np.linalg.norm((place - centre) @ np.linalg.pinv(nodes - centre)))
        return float(np.linalg.norm(others.all[shape].mesh.points(nodes) - place, axis=1).min())

    shape = min((at for at, each in enumerate(others.all) if each.name == name), key=distance)
    own = others.nodes_of(shape)
    distances = np.linalg.norm(others.rest[own] - place, axis=1)
    count = _MIN_NODES if others.all[shape].mesh.has_faces else _MIN_LINE_NODES
    count = max(count, np.count_nonzero(distances <= radius))
    return own.start + np.argsort(distances, kind="stable")[:count]


class ClusterPoses(NamedTuple):
    motions: Transforms  # From where each was at the launch to where it is.
    centres: Points
    # (n, 6, 6): each one's translation and rotation under a push and a twist, in world axes. It is
    # 0 if all the cluster's nodes are kinematic.
    mobilities: Array
    # For each, some nodes, and their (nodes, 3, 6) impulses for a unit push or twist.
    spreads: list[tuple[Array, Array]]

    def spread(self, wrenches: Array, node_count: int) -> Points:
        """The impulses on all nodes that amount to these (n, 6) on the clusters."""
        impulses = np.zeros((node_count, 3))
        for (nodes, table), wrench in zip(self.spreads, wrenches, strict=True):
            impulses[nodes] += table @ wrench
        return impulses


class Clusters:
    """Lists of nodes. A line among them neither turns nor resists turning."""

    def __init__(
        self, others: Others, members: Sequence[Array], ballasts: Sequence[Floats]
    ) -> None:
        """ballasts: for each, the further masses of its nodes."""
        self._others, counts = others, [len(each) for each in members]
        self._nodes, self._owners = np.concatenate(members), np.repeat(range(len(counts)), counts)
        self._starts = np.cumsum([0, *counts[:-1]])
        self._masses, self._members = others.nodes.masses[self._nodes], members
        self.masses, self._ballasts = self._sums(self._masses), ballasts
        self._shapes = others.owners[self._nodes[self._starts]]
        arms = self._centred(others.rest)[1]
        spreads = np.linalg.eigvalsh(self._moments(arms, arms))
        self._masses += np.concatenate(ballasts)
        self.masses = self._sums(self._masses)
        self._rest_centres, self._rest_arms = self._centred(others.rest)
        self.is_line = spreads[:, 1] < _MIN_BREADTH * spreads[:, 2]
        self.is_line &= ~others.is_rigid[self._shapes]

    def poses(self) -> ClusterPoses:
        """The best rigid fit of each to its nodes, by Kabsch's method."""
        positions, _, _, is_kinematic = self._others.nodes
        centres, arms = self._centred(positions)
        left, _, right = np.linalg.svd(self._moments(self._rest_arms, arms))
        left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]
        axes = np.where(self.is_line[:, None, None], np.eye(3), left @ right)
        origins = centres - np.einsum("ni,nij->nj", self._rest_centres, axes)
        motions = np.concatenate([axes, origins[:, None]], axis=1)

        mobilities, spreads = np.zeros((len(centres), 6, 6)), []
        for index, (nodes, shape) in enumerate(zip(self._members, self._shapes, strict=True)):
            if self._others.is_rigid[shape]:
                mobilities[index], *spread = linked_response(self._others, shape)
            else:
                masses = self._others.nodes.masses[nodes] + self._ballasts[index]
                cloud = (positions[nodes][None], masses[None])
                _, (inverse,), (table,) = rigid_responses(*cloud, self.is_line[index])
                mobilities[index], spread = (
                    inverse * (not is_kinematic[nodes].all()),
                    [nodes, table],
                )
            spreads.append((spread[0], spread[1]))
        # Clusters that move a node in common each count on only a part of its mass.
        counts = np.bincount(np.concatenate([nodes for nodes, _ in spreads]))
        uses = np.array([counts[nodes].max() for nodes, _ in spreads])
        return ClusterPoses(motions, centres, uses[:, None, None] * mobilities, spreads)

    def _sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts)

    def _centred(self, positions: Points) -> tuple[Points, Points]:
        """Each cluster's centre of mass, and the vectors from there to its nodes."""
        points = positions[self._nodes]
        centres = self._sums(self._masses[:, None] * points) / self.masses[:, None]
        return centres, points - centres[self._owners]

    def _moments(self, first: Points, second: Points) -> Array:
        return self._sums(np.einsum("n,ni,nj->nij", self._masses, first, second))
