"""One ragdoll's share of the stage's arrays."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array
from .records import AWAKE


class Share(NamedTuple):
    """Each array is a view."""

    number: int
    doll: Array  # (1,)
    links: Array
    capsules: Array
    meets_links: Array
    animation: Array
    first_link: int
    first_capsule: int

    def capsules_of(self, link: int) -> Array:
        """(n, 7), local."""
        first, stop = (self.links[end][link] - self.first_capsule for end in ("first", "stop"))
        own = self.capsules[first:stop]
        return np.column_stack([own["local"].reshape(-1, 6), own["radius"]])

    def lowest(self, frames: Array, up: Array) -> float:
        """The height of the lowest point, with the links at these frames."""
        owners = np.repeat(np.arange(len(frames)), self.links["stop"] - self.links["first"])
        own, heights = self.capsules[: len(owners)], (frames @ up)[owners]
        ends = np.einsum("cei,ci->ce", own["local"], heights[:, :3]).min(axis=1)
        return float((ends + heights[:, 3] - own["radius"]).min())

    def frames(self) -> Array:
        """(links, 4, 3)"""
        return np.concatenate([self.links["axes"], self.links["pivot"][:, None]], axis=1)

    def wake(self) -> None:
        self.doll["state"] = AWAKE
        self.doll["stillness"] = self.doll["calm"] = self.doll["settling"] = 0.0

    def jolt(self) -> None:
        """Its links' momenta have been changed."""
        self.doll["is_jolted"] = True
        self.wake()
