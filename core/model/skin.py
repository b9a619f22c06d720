"""The model of a skin: a mesh with layers of secondary motion over its animation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Flags, Floats, Indices, Points, Triangles
from ..geometry.skinning import Skeleton
from ..settings.skin import LayerSettings
from .quality import MeshProbe, QualityProbe
from .scene import Body
from .source import Sample, paints_at


@dataclass(frozen=True, eq=False)
class Layer:
    """One effect in a skin's stack. The type of its settings says which."""

    settings: LayerSettings
    weights: Floats  # (n,): how strongly it acts on each vertex, from 0 to 1.
    # Further (n,) weights, under the name of the setting that chooses their vertex group.
    paints: Mapping[str, Floats] = field(default_factory=dict)
    # The stage's colliders that bulge under the skin, by name, with their vertices at rest.
    muscles: Mapping[str, Points] = field(default_factory=dict)
    pressers: frozenset[str] = frozenset()  # The names of the colliders that press on the skin.

    def at(self, sample: Sample, name: str, row: int) -> "Layer":
        """As it is on a sample's frame. name: of its skin. row: its place in the stack."""
        paints = paints_at(sample, name, {"weight_group": self.weights, **self.paints}, f"{row} ")
        weights = paints.pop("weight_group")
        return replace(self, settings=self.settings.at(sample), weights=weights, paints=paints)


@dataclass(frozen=True, eq=False)
class Joins:
    """The vertices at which a skin meets the other meshes of its character."""

    character: str  # The name of the rig that all those meshes belong to.
    vertices: Indices  # (m,) indices into this skin's vertices.
    labels: Indices  # (m,): vertices that meet have the same label, throughout the character.
    is_held: Flags  # (m,): whether the vertex meets a mesh that is not simulated, and so must stay.


@dataclass(frozen=True, eq=False)
class Skin(Body):
    """A mesh of n vertices, whose layers are applied to its animation in order.

    It always reads these channels:
        "cage": (n, 3), the world positions of its animated vertices.
        "strength": (layers,), the factor on each layer's effect.
    Any layer but Jiggle needs triangles, and these channels too:
        "unposed": (n, 3), the rest pose in the mesh's own space.
        "placement": (4, 3), the transform from that space to the world.
    A skeleton needs these:
        "poses": (bones, 4, 3), the transforms of its bones.
        "rig placement": (4, 3), the armature's world transform.
    If more than linear skinning deforms the cage, a Skinning layer needs one of these:
        "linear" or "dual": (n, 3), the cage as it would be with linear or dual quaternion skinning.
    """

    kind = "SKIN"
    is_carried = True
    rest: Points  # (n, 3): its vertices in any pose in which its seams are closed.
    size: float  # The size, in metres, of the character that it belongs to.
    layers: tuple[Layer, ...]
    triangles: Triangles = field(default_factory=lambda: np.empty((0, 3), np.int32))
    skeleton: Skeleton | None = None  # The bones and weights that deform it, if any do.
    joins: Joins | None = None  # A skin that has them needs triangles too.
    tissues: Indices | None = None  # A `Tissue` for each bone. Without them, all are plain.

    def probes(self) -> Iterator[QualityProbe]:
        met = frozenset().union(*(layer.pressers for layer in self.layers))
        is_free = np.ones(len(self.rest), bool)
        yield MeshProbe(self.name, met, self.rest, self.triangles, is_free, is_relative=True)
