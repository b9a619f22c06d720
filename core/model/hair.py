"""The model of a groom, which is a set of hair strands on a scalp, and its result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Indices, Points, Triangles
from ..geometry.aabbs import aabb_of_points
from ..geometry.polyline import lengths_of
from ..settings.hair import HairSettings
from .quality import Quality, QualityProbe
from .scene import Body
from .source import Channel, Sample


@dataclass(frozen=True, eq=False)
class Hair(Body):
    """Its roots follow the channel "surface" of `scalp_name`: a collider, or the groom itself."""

    kind = "HAIR"
    is_carried = True
    points: Points  # (n, 3): the groom on the first frame, strand after strand, root to tip.
    starts: Indices  # The index of each strand's first point, and then the number of points.
    scalp_name: str
    scalp: Points  # (m, 3): the scalp's vertices on the first frame.
    scalp_triangles: Triangles
    settings: HairSettings
    meets: frozenset[str]  # The names of the colliders and the other bodies that it collides with.
    release: int = 0  # It follows its scalp rigidly for this many frames after the first.
    # By the name of an attribute's setting: its value at each point.
    paints: Mapping[str, Floats] = field(default_factory=dict)
    # On a rig: the scalp and the rig's colliders in its rest pose, moved to where it starts.
    fitting: Mapping[Channel, Points] = field(default_factory=dict)
    unposed_scalp: Points | None = None  # The scalp in that rest pose, without the move.
    start: Points | None = None  # (n, 3): how far from the groom each point starts, if not there.

    @property
    def lead(self) -> Channel:
        return self.scalp_name, "surface"

    def at(self, sample: Sample) -> "Hair":
        return replace(self, settings=self.settings.at(sample))

    def paint(self, setting: str, default: float) -> Floats:
        """A new array with the value at each point, for the name of an attribute's setting."""
        return np.full(len(self.points), self.paints.get(setting, default), float)

    def aabbs(self, track: "HairTrack", sample: Sample) -> Array:
        return aabb_of_points(track.points, self.settings.thickness)

    def probes(self) -> Iterator[QualityProbe]:
        yield _HairProbe(self)


class HairTrack(NamedTuple):
    """The world position of each point of the groom."""

    points: Points  # (n, 3)


class _HairProbe(QualityProbe):
    """It measures how far the segments stretch, and gives the points that are not roots."""

    def __init__(self, hair: Hair) -> None:
        super().__init__([hair.name], hair.meets)
        self._roots, self._rest = hair.starts[:-1], lengths_of(hair.points)

    def measure(self, track: HairTrack, sample: Sample, quality: Quality) -> Array:
        is_segment = self._rest > 0.0
        is_segment[self._roots[1:] - 1] = False
        ratios = lengths_of(track.points)[is_segment] / self._rest[is_segment]
        quality.record("stretch", ratios.max(initial=1.0) - 1.0)
        return np.delete(track.points, self._roots, axis=0)
