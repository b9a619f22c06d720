"""The models of liquids, grains and smoke, and their results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Array, Floats, IndexTable, Points, Points32, Table32, Triangles
from ..geometry.aabbs import aabb_of_points
from ..geometry.normals import enclosed_volume
from ..settings.fluid import GrainsSettings, LiquidSettings, SmokeSettings
from .quality import Quality, QualityProbe
from .scene import Body
from .source import Sample


@dataclass(frozen=True, eq=False)
class Emitter:
    """A mesh that adds material to a `Flow`, or takes it away."""

    name: str
    rows: slice  # Where its vertices are in the flow's `rest`, and in the channel "cage".
    triangles: Triangles  # They index its own vertices, from 0.
    # "START" is filled on the first frame, "INFLOW" pours, and "DRAIN" removes what enters it.
    # Smoke ignores the role, and comes from all its emitters all the time.
    role: str = "START"
    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)  # Of what it emits, in m/s.
    emission: tuple[float, float, float] = (1.0, 1.0, 0.0)  # For smoke: its soot, heat and fuel.
    settings: Any = None  # Those that the last two fields come from, if they may be keyed.

    def at(self, sample: Sample) -> "Emitter":
        if not (self.settings and self.settings.keys):
            return self
        now = self.settings.at(sample)
        return replace(self, velocity=now.velocity, emission=emission_of(now))


def emission_of(settings: Any) -> tuple[float, float, float]:
    """The soot, heat and fuel that a smoke emitter releases."""
    return getattr(settings, "soot", 0.0), 1.0, getattr(settings, "fuel", 0.0)


@dataclass(frozen=True, eq=False)
class Flow(Body):
    """The base class of a liquid, a material of grains, or smoke, with all its emitters.

    It reads these channels:
        "cage": (n, 3), the world positions of all the emitters' vertices.
        "flows": (emitters,), each emitter's Flow setting, which is 0 while it is shut.
    """

    rest: Points  # (n, 3): the emitters' vertices on the first frame.
    emitters: tuple[Emitter, ...]
    meets: frozenset[str]  # The names of the colliders and the bodies that it meets.
    max_bytes: float  # The simulation fails with a message if it would need more memory.
    settings: Any
    start: Points | None = None  # Its particles, in place of those that fill its starting volumes.

    def at(self, sample: Sample) -> Self:
        emitters = tuple(each.at(sample) for each in self.emitters)
        return replace(self, settings=self.settings.at(sample), emitters=emitters)

    can_loop = False

    def aabbs(self, track: Any, sample: Sample) -> Array:
        return aabb_of_points(track.points, self.settings.spacing)

    def probes(self) -> Iterator[QualityProbe]:
        if all(each.role == "START" for each in self.emitters):
            yield _VolumeProbe(self.name)


@dataclass(frozen=True, eq=False)
class Liquid(Flow):
    """A liquid, solved by FLIP or SPH. Its result is a `ParticleTrack` of its surface."""

    kind = "LIQUID"
    settings: LiquidSettings


@dataclass(frozen=True, eq=False)
class Grains(Flow):
    """Sand or snow, solved by MPM, or beads, solved by DEM. The result is a `ParticleTrack`."""

    kind = "GRAINS"
    settings: GrainsSettings


@dataclass(frozen=True, eq=False)
class Smoke(Flow):
    """Smoke and fire, solved on a grid. The result is a `VolumeTrack`."""

    kind = "SMOKE"
    settings: SmokeSettings

    def aabbs(self, track: "VolumeTrack", sample: Sample) -> Array:
        """It holds the blocks of faint smoke and of open air round the result, too."""
        side = 4.0 * track.placement[3]
        centres = track.placement[:3] + side * (track.blocks + 0.5)
        return aabb_of_points(np.concatenate([centres, sample[self.lead]]), 3.0 * side)

    def probes(self) -> Iterator[QualityProbe]:
        return iter(())


class ParticleTrack(NamedTuple):
    """The particles, or the surface mesh round them. The sizes change from frame to frame."""

    points: Points  # (n, 3): the world positions of the particles, or of the mesh's vertices.
    velocities: Points32  # (n, 3), in m/s.
    quads: IndexTable  # (m, 4): the mesh's faces. It is empty for plain particles.
    drops: Table32  # (k, 7): each whitewater point's position, its velocity, and 1 if it is foam.


class VolumeTrack(NamedTuple):
    """A sparse volume, in blocks of 4 x 4 x 4 cells."""

    blocks: IndexTable  # (blocks, 3): their coordinates, in blocks.
    values: Array  # (blocks, 4, 4, 4, 3): density, heat and flame.
    placement: Floats  # (4,): the low corner of block (0, 0, 0), and a cell's size, in metres.


class _VolumeProbe(QualityProbe):
    """It compares the surface's volume with that on the first frame.

    It measures no penetration, since a closed collider may be the tank that holds the particles.
    """

    def __init__(self, name: str) -> None:
        super().__init__([name], frozenset())
        self._first_volume = 0.0

    def measure(self, track: ParticleTrack, sample: Sample, quality: Quality) -> None:
        if len(track.quads):
            triangles = track.quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
            volume = enclosed_volume(track.points, triangles)
            self._first_volume = self._first_volume or volume
            quality.record_volume(volume / self._first_volume)
