"""The model of a cloth: a mesh that is simulated as a thin shell."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, IndexTable, Points, Triangles
from ..settings.cloth import ClothSettings
from .cloth_proxy import ProxyMesh, build_proxy_mesh
from .quality import MeshProbe, QualityProbe
from .scene import Body
from .source import Sample, paints_at
from .tracks import Tracks
from .wearer import Wearer


@dataclass(frozen=True, eq=False)
class Cloth(Body):
    """It reads the channel "cage": the (n, 3) world positions of its animated vertices."""

    kind = "CLOTH"
    is_carried = True
    rest: Points  # (n, 3): its shape without strain, anywhere in the world.
    triangles: Triangles
    settings: ClothSettings
    meets: frozenset[str]  # The names of the colliders and the other bodies that it collides with.
    # (n,) weights, under the name of the setting that chooses their vertex group.
    paints: Mapping[str, Floats] = field(default_factory=dict)
    # (m, 2): the pairs of vertices that are sewn together.
    seams: IndexTable = field(default_factory=lambda: np.empty((0, 2), np.int32))
    release: int = 0  # It follows its animation for this many frames after the first.
    # (m, 2): the edges of `triangles` that split quads.
    diagonals: IndexTable = field(default_factory=lambda: np.empty((0, 2), np.int32))
    # For a garment: its channel and those of the colliders that wear it, with their rig at rest.
    fitting: Mapping[tuple[str, str], Points] = field(default_factory=dict)
    # The names under which the target of its "stitch_group" may be among what it meets.
    stitched_to: frozenset[str] = frozenset()
    # The rig of its own stage that it is skinned to. Its "cage" then lacks that rig's simulation.
    wearer: Wearer | None = None
    # (n, 3): the unit vector along the warp at each vertex of `rest`, or zero where it is unknown.
    warps: Points | None = None
    is_sewn_first: bool = False  # Its seams close, and it settles, before the first frame.
    is_sewn: bool = False  # Its seams are closed already, in its channel.
    # Whether its Tear Stretch is ever above 0. It tears only where its faces have own vertices.
    can_tear: bool = False
    # (n, 3): how far from its animation each vertex starts, if it has a start state.
    start: Points | None = None

    @cached_property
    def proxy_mesh(self) -> ProxyMesh | None:
        """What is simulated in its place, if anything is."""
        if self.can_tear:
            return None
        return build_proxy_mesh(self.rest, self.triangles, self.seams, self.paints, self.settings)

    def at(self, sample: Sample) -> "Cloth":
        paints = paints_at(sample, self.name, self.paints)
        return replace(self, settings=self.settings.at(sample), paints=paints)

    def animation(self, sample: Sample, tracks: Tracks) -> Sample:
        if not self.wearer:
            return sample
        mounts, unskinned = sample[self.name, "mounts"], sample[self.name, "unskinned"]
        cage = self.wearer.cage(tracks[self.wearer.name][0], mounts, unskinned)
        return {**sample, self.lead: cage}

    def probes(self) -> Iterator[QualityProbe]:
        is_free = self.paints.get("pin_group", np.zeros(len(self.rest))) < 1.0
        triangles = (self.proxy_mesh or self).triangles  # A thick mesh strains wherever it bends.
        yield MeshProbe(self.name, self.meets, self.rest, triangles, is_free, self.diagonals)

    def remark(self) -> str:
        proxy = self.proxy_mesh
        return f'"{self.name}" on a proxy of {proxy.vertex_count:,} vertices' if proxy else ""
