"""The model of a rig with jiggle bones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Indices
from ..settings.jiggle import BoneSettings
from .quality import BonesProbe, QualityProbe
from .scene import Body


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

    def probes(self) -> Iterator[QualityProbe]:
        tails, meets = self.lengths[:, None] * (0.0, 1.0, 0.0), frozenset().union(*self.colliders)
        yield BonesProbe(self.name, meets, np.arange(len(tails)), tails)
