"""Keeping a character closed where its meshes meet.

Each mesh runs its own stack. The vertices that meet then take the mean of their offsets, and the
correction fades out along each mesh.
"""

from collections import defaultdict
from typing import Protocol

import numpy as np

from ...arrays import Array, Points32
from ...collision.shapes import Others
from ...geometry.aabbs import NOWHERE
from ...geometry.laplacian import CotanLaplacian
from ...geometry.weld import min_over_welds, welded
from ...model.skin import Skin
from ...model.source import Span
from ..base import Member, StepContext, Sweeps, System
from .constants import JOIN_CYCLES, JOIN_FADE, JOIN_STIFFNESS


class _HasOffsets(Protocol):
    offsets: Points32


class _JoinedMesh:
    """One mesh of a character, and the diffusion that spreads a correction over it."""

    def __init__(self, skin: Skin, solver: _HasOffsets) -> None:
        assert skin.joins
        self.solver, self.joins = solver, skin.joins
        self._labels, chosen, triangles = welded(skin.rest, skin.triangles)
        weights = [min_over_welds(layer.weights, self._labels) for layer in skin.layers]
        self._is_free = np.any(weights, axis=0)
        self._nodes = self._labels[skin.joins.vertices]
        # Whether each vertex of the joins must stay with the animation.
        self.is_pinned = skin.joins.is_held | ~self._is_free[self._nodes]

        membrane, fade = CotanLaplacian(skin.rest[chosen], triangles), JOIN_FADE * skin.size
        self._penalties = JOIN_STIFFNESS * (membrane.masses + fade**2 / membrane.mean_area)
        is_pinned = ~self._is_free
        is_pinned[self._nodes] = True
        anchors = np.where(is_pinned, self._penalties / membrane.masses, 1.0)
        self._diffusion = membrane.diffusion(fade, anchors)

    def move_joins_to(self, targets: Array) -> None:
        """Give the joined vertices these offsets, and let the skin round them follow."""
        offsets, vertices = self.solver.offsets, self.joins.vertices
        forces = (targets - offsets[vertices]) * self._penalties[self._nodes, None]
        self._diffusion.loads[self._nodes, :3] = forces
        changes = self._diffusion.solve(JOIN_CYCLES)[:, :3] * self._is_free[:, None]
        offsets += changes[self._labels]
        offsets[vertices] = targets


class JoinedSkins(System):
    """It closes the joins of a stage, after each mesh has run its stack."""

    def __init__(self, context: StepContext) -> None:
        self._characters: dict[str, list[_JoinedMesh]] = defaultdict(list)

    def join(self, skin: Skin, solver: _HasOffsets) -> None:
        assert skin.joins
        self._characters[skin.joins.character].append(_JoinedMesh(skin, solver))

    def launch(self, span: Span, others: Others) -> None:
        self.advance(0.0, 0.0)

    def members(self) -> list[Member]:
        return [Member("\0joins")]

    def sweeps(self) -> Sweeps:
        return Sweeps(NOWHERE, np.zeros(1))

    def begin_frame(self, span: Span) -> None:
        pass

    def advance(self, start: float, end: float) -> None:
        for members in self._characters.values():
            labels = np.concatenate([each.joins.labels for each in members])
            offsets = np.concatenate([each.solver.offsets[each.joins.vertices] for each in members])
            sums = np.column_stack([np.bincount(labels, along) for along in offsets.T])
            means = sums / np.maximum(np.bincount(labels), 1)[:, None]
            means[labels[np.concatenate([each.is_pinned for each in members])]] = 0.0
            for member in members:
                member.move_joins_to(means[member.joins.labels])

    def snapshot(self) -> None:
        """There is no state to save."""

    def restore(self, state: None) -> None:
        pass
