"""The colliders of a stage, as meshes for the contact step. An island takes those near to it.

A plain collider is one mesh, whose id is the collider's index. One of instances has a mesh for each
cluster of neighbouring instances, which is made when an island first asks for it. The id of cluster
k is the collider's index plus k + 1 times the number of colliders.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...collision.colliders import MovingColliders
from ...collision.contact.meshes import CollisionMesh
from ...collision.instances import InstancedPart
from ...collision.tubes import TubeCollider
from ...errors import BakeError
from ...geometry.aabbs import EVERYWHERE
from ...geometry.weld import welded
from ...model.instances import Realised

# In triangles. Each mesh costs Python's time in every step, and a larger one more to make.
_CLUSTER_SIZE = 4096


class ColliderMeshes:
    """`vertices` has, by a plain collider's index, those of its vertices that its mesh has."""

    def __init__(self, colliders: MovingColliders) -> None:
        self.colliders = colliders
        self._meshes: dict[int, CollisionMesh] = {}
        self.vertices: dict[int, Array] = {}
        self._clusters: dict[int, _Clusters] = {}
        for index, collider in enumerate(colliders.all):
            name, settings = collider.listed_name, colliders.settings[index]
            if isinstance(tube := colliders.tracked.get(index), TubeCollider):
                rest = np.array(colliders.span.start[name, "surface"], float)
                lines = (tube.segments(), tube.radius, settings.friction)
                self._meshes[index] = CollisionMesh(name, rest, *lines)
                self.vertices[index] = np.arange(len(rest))
            elif index not in colliders.tracked and len(collider.triangles):
                _, vertices, triangles = welded(collider.rest, collider.triangles)
                if not len(triangles):
                    raise BakeError(name, "its faces have no size", "Mend them, or remove Collider")
                surface = (triangles, settings.thickness, settings.friction)
                self._meshes[index] = CollisionMesh(name, collider.rest[vertices], *surface)
                self.vertices[index] = vertices
        self.begin_frame()

    def begin_frame(self) -> None:
        """Find `ids`, of all meshes in this frame, and the AABBs that those sweep."""
        colliders, known = self.colliders, self._clusters
        self._clusters = {
            index: known[index] if index in known and known[index].part is part else _Clusters(part)
            for index, part in colliders.instanced.items()
        }
        for index in self._meshes.keys() & colliders.keyed:
            now = colliders.settings[index]
            if (now.thickness, now.friction) != (
                self._meshes[index].thickness,
                self._meshes[index].friction,
            ):
                self._meshes[index] = replace(
                    self._meshes[index], thickness=now.thickness, friction=now.friction
                )
        aabbs = colliders.swept_aabbs()
        aabbs[list(colliders.tracked)] = EVERYWHERE  # It is not known before it has a mesh.
        plain = np.array([index for index in self._meshes if index not in self._clusters], int)
        ids, boxes = [plain], [aabbs[plain]]
        for index, clusters in self._clusters.items():
            boxes.append(clusters.aabbs())
            ids.append(index + len(aabbs) * np.arange(1, len(boxes[-1]) + 1))
        order = np.argsort(np.concatenate(ids))
        self.ids, self._aabbs = np.concatenate(ids)[order], np.concatenate(boxes)[order]

    def surface_of(self, mesh_id: int) -> tuple[float, float] | None:
        """A mesh's thickness and friction in this frame, if those are keyed."""
        index = mesh_id % len(self.colliders.all)
        now = self.colliders.settings[index]
        return (now.thickness, now.friction) if index in self.colliders.keyed else None

    def layouts(self) -> dict[int, int]:
        """By the index of each collider of instances, the frame on which its layout began."""
        return {index: each.part.since for index, each in self._clusters.items()}

    def owners(self, ids: Sequence[int] | Array) -> Array:
        """The indices of the colliders that some meshes belong to."""
        return np.asarray(ids, int) % max(len(self.colliders.all), 1)

    def ids_named(self, names: Container[str], is_plain: bool = False) -> Array:
        """is_plain: leave out the clusters."""
        is_named = np.array([each in names for each in self.colliders.names], bool)
        ids = self.ids[self.ids < len(is_named)] if is_plain else self.ids
        return ids[is_named[self.owners(ids)]]

    def aabbs(self, ids: Array) -> Array:
        return self._aabbs[np.searchsorted(self.ids, ids)]

    def mesh(self, mesh_id: int) -> CollisionMesh:
        number, index = divmod(mesh_id, len(self.colliders.all))
        if not number:
            return self._meshes[index]
        clusters, settings = self._clusters[index], self.colliders.settings[index]
        layout, own = clusters.part.layout, clusters.realised(number - 1)
        rest, name = (
            own.place(layout.rest_points, layout.rest_placements),
            self.colliders.names[index],
        )
        return CollisionMesh(name, rest, own.triangles, settings.thickness, settings.friction)

    def curves(self, mesh_id: int) -> Array:
        """(4, points, 3): the Bezier controls of a mesh's points in this frame."""
        colliders, (number, index) = self.colliders, divmod(mesh_id, len(self.colliders.all))
        if number:
            clusters = self._clusters[index]
            return clusters.part.curves_of(clusters.realised(number - 1))
        if index not in colliders.tracked:
            return colliders.curves_of(index)[:, self.vertices[index]]
        span, channel = colliders.span, (colliders.names[index], "surface")
        return np.linspace(span.start[channel], span.end[channel], 4, dtype=float)


class _Clusters:
    """Runs of a layout's instances, which are sorted so that a run lies close together."""

    def __init__(self, part: InstancedPart) -> None:
        sizes = np.diff(part.layout.starts[:, 1])[part.layout.meshes]
        numbers = (np.cumsum(sizes) - sizes) // _CLUSTER_SIZE
        self.part, self._realised = part, dict[int, Realised]()
        self._starts = np.append(np.unique(numbers, return_index=True)[1], len(sizes))

    def aabbs(self) -> Array:
        (lows, highs), starts = self.part.aabbs.swapaxes(0, 1), self._starts[:-1]
        return np.stack([np.minimum.reduceat(lows, starts), np.maximum.reduceat(highs, starts)], 1)

    def realised(self, number: int) -> Realised:
        if number not in self._realised:
            rows = np.arange(*self._starts[number : number + 2])
            self._realised[number] = self.part.layout.realised(rows)
        return self._realised[number]
