"""The model of a rope, and its result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, Points
from ..geometry.aabbs import aabb_of_points
from ..geometry.polyline import Strand, lengths_of
from ..settings.rope import RopeSettings
from .quality import Quality, QualityProbe
from .scene import Body
from .source import Sample


@dataclass(frozen=True, eq=False)
class Rope(Body):
    """One or more strands that do not stretch, and have the same settings.

    It reads these channels:
        "ends": (strands, 2, 3), the world positions that each strand's two ends are pinned to.
        "lengths": (strands,), their lengths in metres.
        "pinned": (2,), for the start and the end, 1 if it is pinned and 0 if it is free.
    """

    kind = "ROPE"
    is_carried = True
    strands: tuple[Strand, ...]
    settings: RopeSettings
    meets: frozenset[str]  # The names of the colliders and the bodies that it collides with.
    # The load at each end collides as a sphere of this radius, in metres. At 0 it does not.
    load_radii: tuple[float, float] = (0.0, 0.0)
    holders: tuple[str, str] = ("", "")  # The name of the body that holds each end, if any.

    lead_channel = "ends"

    def handles(self, track: "RopeTrack", sample: Sample) -> Array:
        return track.points

    def aabbs(self, track: "RopeTrack", sample: Sample) -> Array:
        return aabb_of_points(track.points, max(self.settings.radius, *self.load_radii))

    def probes(self) -> Iterator[QualityProbe]:
        yield _RopeProbe(self)


class RopeTrack(NamedTuple):
    """The world position of each node, strand after strand."""

    points: Points  # (n, 3)
    gaps: Flags  # (n,): whether no segment follows the node, at a strand's end or at a break.
    leanings: Points  # (2, 3): at each end of the first strand, the direction from load to rope.


class _RopeProbe(QualityProbe):
    """It measures how far whole strands stretch, and gives the nodes that are not ends."""

    def __init__(self, rope: Rope) -> None:
        super().__init__([rope.name], rope.meets)
        self._counts = np.array([len(strand.points) for strand in rope.strands])

    def measure(self, track: RopeTrack, sample: Sample, quality: Quality) -> Array:
        firsts = np.cumsum(self._counts) - self._counts
        lengths = np.add.reduceat(np.append(lengths_of(track.points), 0.0) * ~track.gaps, firsts)
        quality.record("stretch", max((lengths / sample[self.names[0], "lengths"]).max() - 1, 0))
        return np.delete(track.points, [*firsts, *(firsts + self._counts - 1)], axis=0)
