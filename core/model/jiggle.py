"""The model of a rig with jiggle bones."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array, Flags, Floats, Indices, Transforms
from ..geometry.aabbs import aabbs_around
from ..geometry.transforms import transform_vectors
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
        "bones": (n, 4, 3), the animated world transforms.
        "blend": (n,), how much of each bone's swing is shown, from 0 to 1.
    And these, if it has capsules:
        "capsules": (2 m, 3), the centres of their ends in the world.
        "radii": (m, 2), the radii there.
    """

    kind = "JIGGLE"
    is_carried = True
    # (n,): each bone's parent, or -1 for a chain's root. The bones are in depth-first order, so
    # those of one chain are consecutive.
    parents: Indices
    lengths: Floats  # (n,), of the limbs, each in its bone's space.
    bones: tuple[BoneSettings, ...]
    colliders: tuple[frozenset[str], ...]  # For each bone, the names of the colliders it meets.
    # In each bone's space, orthonormal axes as rows, with y along its limb: (n, 3, 3), or one
    # (3, 3) for all bones.
    limb_axes: Array = field(default_factory=lambda: np.eye(3))
    # The pose in which it was modelled, anywhere in the world. None stands for the first frame.
    rests: Transforms | None = None
    # (m, 2, 4): the tapered capsules of the character's own body, in that pose.
    capsules: Array = field(default_factory=lambda: np.empty((0, 2, 4)))
    # (m, m): true where the second capsule's bone is the first's, or an ancestor of that.
    ancestry: Array = field(default_factory=lambda: np.empty((0, 0), bool))
    # Which bones meet which capsules: (n, m), or anything that broadcasts to that.
    meets_capsules: Array | bool = True
    # (k, 2): the pairs of bones whose vertices share an edge, which tells neighbouring chains.
    seams: Array = field(default_factory=lambda: np.empty((0, 2), np.int32))
    is_connected: Array | bool = False  # (n,): the bones whose heads no key can move.

    lead_channel = "bones"

    @property
    def chains(self) -> Array:
        """(n,): the number of each bone's chain."""
        return np.cumsum(self.parents < 0) - 1

    def flags(self, name: str) -> Flags:
        """(n,): the bones that jiggle, and have a setting switched on or above 0."""
        return np.array([each.enabled and getattr(each, name) for each in self.bones], bool)

    @property
    def limbs(self) -> Array:
        """(n, 3): from each bone's head to the end of its limb, in the bone's space."""
        return self.lengths[:, None] * self.limb_axes[..., 1, :]

    def aabbs(self, track: object, sample: Sample) -> Array:
        """One round the root of each chain, for as far as the chain could swing."""
        bones, is_root = sample[self.name, "bones"], self.parents < 0
        heads, axes = bones[:, 3], transform_vectors(bones, self.limbs)
        gaps = np.linalg.norm(heads - (heads + axes)[self.parents], axis=1) * ~is_root
        radii, stretches = np.array([(each.radius, each.stretch) for each in self.bones]).T
        lengths = np.linalg.norm(axes, axis=1) * np.where(stretches > 0.0, MAX_LENGTH_RATIO, 1.0)
        reaches = np.add.reduceat(gaps + radii + lengths, np.flatnonzero(is_root))
        return aabbs_around(heads[is_root], _REACH_RATIO * reaches[:, None])

    def probes(self) -> Iterator[QualityProbe]:
        tails, meets = self.limbs, frozenset().union(*self.colliders)
        yield BonesProbe(self.name, meets, np.arange(len(tails)), tails)
