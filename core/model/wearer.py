"""The model of a mesh that is skinned to a simulated rig of its own stage."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Indices, Points, Transforms
from ..geometry.skinning import Binding, skin
from ..geometry.transforms import compose
from .scene import object_name


@dataclass(frozen=True, eq=False)
class Wearer:
    """The core skins such a mesh itself, since no source can know the pose beforehand.

    The mesh has two more channels:
        "unskinned": (n, 3), its vertices in its own space.
        "mounts": (m, 4, 3), the transforms that `binding` blends, each relative to its bone.
    """

    name: str  # Of the rig's body, whose track is a `BoneTrack`.
    binding: Binding
    bones: Indices  # (m,): the bone of that track that carries each mount, or -1 for the world.

    @property
    def shape_name(self) -> str:
        return object_name(self.name)

    def cage(self, bones: Transforms, mounts: Transforms, unskinned: Points) -> Points:
        """The mesh's vertices in the world, when the rig's bones have these world transforms."""
        carriers = np.concatenate([bones, np.eye(4, 3)[None]])[self.bones]
        transforms = np.ascontiguousarray(compose(carriers, mounts))
        return skin(self.binding, transforms, unskinned.astype(np.float32))

    def weights_on(self, groups: Array, count: int) -> Array:
        """(n, count): each vertex's weights, summed over groups. groups: that of each bone."""
        starts, mounts, weights = self.binding
        table, bones = np.zeros((len(starts) - 1, count)), self.bones[mounts]
        vertices = np.repeat(np.arange(len(table)), np.diff(starts))
        np.add.at(table, (vertices, groups[bones]), weights * (bones >= 0))
        return table
