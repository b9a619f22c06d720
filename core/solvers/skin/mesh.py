"""The mesh that all the layers use: welded at its seams, with its rest pose and its bones."""

import math
from copy import copy
from functools import cached_property

import numpy as np

from ...arrays import Array, Flags, Floats, Indices, Points, Points32, Transforms, Triangles
from ...collision.colliders import MovingColliders
from ...geometry.areas import area_sums
from ...geometry.laplacian import CotanLaplacian
from ...geometry.limbs import BoneOffsets, Limbs, bone_offsets, fit_limbs
from ...geometry.normals import area_vectors, enclosed_volume
from ...geometry.skinning import Binding, bind
from ...geometry.transforms import (
    compose,
    determinants,
    invert,
    transform_points,
    transform_vectors,
)
from ...geometry.weld import distinct_triangles, split_at_gaps, weld
from ...jit import kernel
from ...model.skin import Skin
from ...model.source import Sample
from ...model.tissue import Tissue
from ...numerics.ramps import smoothstep
from ...numerics.vectors import ZERO, load, store, unit
from ..base import StepContext
from .constants import GOLDEN_RATIO, HARD_WEIGHTS, HIDDEN_VOLUME, MAX_SIGNATURE_GAP, SCALE_TOLERANCE


class SkinMesh:
    """The welded mesh on one frame. Its vertices are called nodes.

    Points are in world space and in metres, unless a name or a comment says otherwise.

    labels: (vertices,), the node of each of the artist's vertices.
    nodes: (nodes,), the first vertex of each node.
    unposed: (nodes, 3), the shape without the armature, in the mesh's own space.
    rest: (nodes, 3), the same shape at its present scale, against which strain is measured.
    scale: that scale, in those of the first frame.
    """

    def __init__(self, skin: Skin, context: StepContext, first: Sample) -> None:
        self.name, self.size, self.skeleton = skin.name, skin.size, skin.skeleton
        self.context, self.colliders = context, context.colliders
        plain = np.full(len(skin.skeleton.rests) if skin.skeleton else 0, Tissue.PLAIN, np.int32)
        self.tissues, self.scale = plain if skin.tissues is None else skin.tissues, 1.0
        self._first = self._sample = first
        self.labels, self.nodes = _nodes_of(skin, first[skin.name, "unposed"])
        self.count = len(self.nodes)
        self.first_unposed = self.unposed = self._read_unposed()
        # `rest` stays the very array `first_rest` while the rest shape does not change, so that
        # layers can keep what they derived from it.
        self.rest = self.first_rest = transform_points(self.channel("placement"), self.unposed)

        triangles = distinct_triangles(self.labels[skin.triangles])
        area = np.linalg.norm(area_vectors(self.rest, triangles), axis=1).sum()
        is_inside_out = area and enclosed_volume(self.rest, triangles) < -1e-4 * area**1.5
        self.triangles = np.ascontiguousarray(triangles[:, ::-1] if is_inside_out else triangles)
        self.membrane = CotanLaplacian(self.first_rest, self.triangles)
        # Each bone's transform from its rest pose to its present pose, in the armature's space.
        self.skinning: Array = np.empty((0, 4, 3))

    def with_colliders(self, colliders: MovingColliders) -> "SkinMesh":
        """A shallow copy that can be moved to another frame, with colliders of its own."""
        other = copy(self)
        other.colliders = colliders
        return other

    def move(self, sample: Sample) -> None:
        """Go to the frame of `sample`: update the rest shape and the bones' transforms."""
        self._sample = sample
        channel, placement = (self.name, "unposed"), self.channel("placement")
        self.unposed, self.rest = self.first_unposed, self.first_rest
        if not np.array_equal(sample[channel], self._first[channel]):
            self.unposed = self._read_unposed()
        if self.skeleton:  # Scaling the root bone scales the rest shape too, and is no strain.
            self.skinning = self.skinning_at(sample)
            volumes = determinants(self.skinning)
            placement = placement * np.cbrt(np.median(abs(volumes)))
        axes, first_axes = placement[:3], self._first[self.name, "placement"][:3]
        metric, first_metric = axes @ axes.T, first_axes @ first_axes.T
        is_scaled = abs(metric - first_metric).max() > SCALE_TOLERANCE * first_metric.max()
        self.scale = math.sqrt(np.trace(metric) / np.trace(first_metric)) if is_scaled else 1.0
        if is_scaled or self.unposed is not self.first_unposed:
            self.rest = transform_points(placement, self.unposed)

    def skinning_at(self, sample: Sample) -> Transforms:
        return compose(sample[self.name, "poses"], self._inverse_rests)

    def _read_unposed(self) -> Points32:
        return self.at_nodes(self.channel("unposed")).astype(np.float32)

    def has(self, channel: str) -> bool:
        return (self.name, channel) in self._sample

    def channel(self, name: str) -> Array:
        return self._sample[self.name, name]

    def first_channel(self, name: str) -> Array:
        return self._first[self.name, name]

    def is_sole_user_of(self, muscle: str) -> bool:
        """A muscle that several meshes have may be meant for any one of them."""
        skins = [body for body in self.context.stage.bodies if isinstance(body, Skin)]
        return sum(any(muscle in layer.muscles for layer in e.layers) for e in skins) == 1

    def at_nodes(self, points: Array) -> Array:
        """From (..., vertices, 3) to (..., nodes, 3)."""
        return points if len(self.labels) == self.count else points.take(self.nodes, axis=-2)

    def at_vertices(self, points: Array) -> Array:
        """From (nodes, 3) to (vertices, 3)."""
        return points if len(self.labels) == self.count else points.take(self.labels, axis=0)

    def faces_among(self, is_chosen: Flags) -> tuple[Indices, Triangles]:
        """The nodes of the faces that have only chosen ones, and those faces, renumbered."""
        triangles = self.triangles[is_chosen[self.triangles].all(axis=1)]
        nodes, corners = np.unique(triangles, return_inverse=True)
        return nodes, corners.reshape(-1, 3).astype(np.int32)

    def area_vectors(self, points: Points) -> Points:
        return area_sums(points, self.triangles)

    def normals(self, points: Points) -> Points:
        return normalised(self.area_vectors(points))

    def to_rig(self, sample: Sample | None = None) -> Array:
        """The transform from the mesh's own space to the armature's."""
        sample = sample or self._sample
        return compose(invert(sample[self.name, "rig placement"]), sample[self.name, "placement"])

    def bearings(self, points: Points, is_posed: bool = True) -> BoneOffsets:
        """Where each point lies relative to its bones, as posed now or as at rest."""
        placement = (self._sample if is_posed else self._first)[self.name, "rig placement"]
        transforms = compose(placement, self.skinning) if is_posed else placement[None]
        heads, ends = (
            transform_vectors(transforms, each) + transforms[:, 3] for each in self.limbs[:2]
        )
        return bone_offsets(self.binding, heads, ends, points)

    @cached_property
    def binding(self) -> Binding:
        return bind(self.count, self._influences)

    @cached_property
    def hardness(self) -> Floats:
        """For each node, from 0 on flesh to 1 on a skull, a hand or a foot, or without a bone."""
        if not self.skeleton:
            return np.zeros(self.count)
        starts, bones, weights = self.binding
        volumes = abs(np.linalg.det(self.skinning_at(self._first)[:, :3]))
        is_hidden = volumes <= HIDDEN_VOLUME * volumes.max()  # Flesh would swell such a part again.
        is_hard = np.append((self.tissues == Tissue.HARD) | is_hidden, True)
        return smoothstep(np.add.reduceat(weights * is_hard[bones], starts[:-1]), *HARD_WEIGHTS)

    @cached_property
    def limbs(self) -> Limbs:
        """The line segment of each bone, at rest and in the armature's space."""
        assert self.skeleton
        return fit_limbs(self.skeleton, self.rest_in_rig(), self._influences)

    def rest_in_rig(self) -> Points:
        return transform_points(self.to_rig(self._first), self.first_unposed)

    @cached_property
    def _inverse_rests(self) -> Array:
        assert self.skeleton
        return invert(self.skeleton.rests)

    @cached_property
    def _influences(self) -> list[tuple[Indices, Floats]]:
        """Each bone's nodes and their weights. A node takes the weights of its first vertex."""
        assert self.skeleton
        is_node = self.nodes[self.labels] == np.arange(len(self.labels))
        return [
            (self.labels[vertices[is_node[vertices]]], weights[is_node[vertices]])
            for vertices, weights in self.skeleton.influences
        ]


def _nodes_of(skin: Skin, unposed: Points32) -> tuple[Indices, Indices]:
    """Each vertex's node, and each node's first vertex. Nodes keep the vertices' order.

    Coincident vertices are welded unless their bone weights differ. The weights are compared by one
    number for each vertex: the weighted mean of its bones' signatures.
    """
    labels = weld(unposed.astype(np.float64))
    if skin.skeleton:
        signatures, totals = np.zeros(len(labels)), np.full(len(labels), 1e-30)
        for bone, (vertices, weights) in enumerate(skin.skeleton.influences):
            signatures[vertices] += (bone * GOLDEN_RATIO % 1.0) * weights
            totals[vertices] += weights
        labels = split_at_gaps(labels, signatures / totals, MAX_SIGNATURE_GAP)
    _, firsts = np.unique(labels, return_index=True)
    nodes = np.sort(firsts)
    return np.searchsorted(nodes, firsts)[labels].astype(np.int32), nodes.astype(np.int32)


def normalised(vectors: Points) -> Points:
    """Scale each row to unit length, in place. Rows of zeros stay so."""
    _normalise(vectors)
    return vectors


@kernel
def _normalise(vectors: Points) -> None:
    for index in range(len(vectors)):
        store(vectors[index], unit(load(vectors[index]), ZERO))
