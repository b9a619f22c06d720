"""The model of a rig with jiggle bones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Floats, Indices
from ..geometry.aabbs import aabbs_around
from ..settings.jiggle import BoneSettings
from .quality import BonesProbe, QualityProbe
from .scene import Body
from .source import Sample

# The range of a stretching bone, in its animated lengths. It cannot collapse or run away.
MIN_LENGTH_RATIO, MAX_LENGTH_RATIO = 0.25, 4.0
_REACH_RATIO = 1.3  # A little over the lengths of a chain within which its solver seeks colliders.


@dataclass(frozen=True, eq=False)
class Rig(Body):
    """Chains of jiggle bones. A bone that is not enabled rides rigidly between ones that are.

    It reads these channels:
        "bones": (n, 4, 3), the animated world transforms. Each bone lies along its y axis.
        "blend": (n,), how much of each bone's swing is shown, from 0 to 1.
    """

    kind = "JIGGLE"
    # (n,): each bone's parent, or -1 for a chain's root. The bones are in depth-first order, so
    # those of one chain are consecutive.
    parents: Indices
    lengths: Floats  # (n,), in units of each bone's own y axis.
    bones: tuple[BoneSettings, ...]
    colliders: tuple[frozenset[str], ...]  # For each bone, the names of the colliders it meets.

    lead_channel = "bones"

    def aabbs(self, track: object, sample: Sample) -> Array:
        """One round the root of each chain, for as far as the chain could swing."""
        bones, is_root = sample[self.name, "bones"], self.parents < 0
        heads, axes = bones[:, 3], bones[:, 1] * self.lengths[:, None]
        gaps = np.linalg.norm(heads - (heads + axes)[self.parents], axis=1) * ~is_root
        radii, stretches = np.array([(each.radius, each.stretch) for each in self.bones]).T
        lengths = np.linalg.norm(axes, axis=1) * np.where(stretches > 0.0, MAX_LENGTH_RATIO, 1.0)
        reaches = np.add.reduceat(gaps + radii + lengths, np.flatnonzero(is_root))
        return aabbs_around(heads[is_root], _REACH_RATIO * reaches[:, None])

    def probes(self) -> Iterator[QualityProbe]:
        tails, meets = self.lengths[:, None] * (0.0, 1.0, 0.0), frozenset().union(*self.colliders)
        yield BonesProbe(self.name, meets, np.arange(len(tails)), tails)
