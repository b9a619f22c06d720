"""The colliders of a stage, as meshes for the contact step. An island takes those near to it."""

import numpy as np

from ...arrays import Array
from ...collision.contact.meshes import CollisionMesh
from ...collision.surfaces import MovingColliders
from ...collision.tubes import TubeCollider
from ...errors import BakeError
from ...geometry.aabbs import EVERYWHERE
from ...geometry.weld import welded


class ColliderMeshes:
    """`meshes` and `vertices` are by a collider's index. The latter are those that a mesh has."""

    def __init__(self, colliders: MovingColliders) -> None:
        self.colliders = colliders
        self.meshes: dict[int, CollisionMesh] = {}
        self.vertices: dict[int, Array] = {}
        for index, collider in enumerate(colliders.all):
            name, settings = collider.name, collider.settings
            if isinstance(tube := colliders.tracked.get(index), TubeCollider):
                rest = np.array(colliders.span.start[name, "surface"], float)
                lines = (tube.segments(), tube.radius, settings.friction)
                self.meshes[index] = CollisionMesh(name, rest, *lines)
                self.vertices[index] = np.arange(len(rest))
            elif index not in colliders.tracked:
                _, vertices, triangles = welded(collider.rest, collider.triangles)
                if not len(triangles):
                    raise BakeError(name, "its faces have no size", "Mend them, or remove Collider")
                surface = (triangles, settings.thickness, settings.friction)
                self.meshes[index] = CollisionMesh(name, collider.rest[vertices], *surface)
                self.vertices[index] = vertices

    def aabbs(self) -> Array:
        """The AABB that each collider sweeps in this frame. That of a tracked one is not known."""
        aabbs = self.colliders.swept_aabbs()
        aabbs[list(self.colliders.tracked)] = EVERYWHERE
        return aabbs

    def curves(self, index: int) -> Array:
        """(4, points, 3): the Bezier controls of a mesh's points in this frame."""
        colliders = self.colliders
        if index not in colliders.tracked:
            return colliders.curves_of(index)[:, self.vertices[index]]
        span, channel = colliders.span, (colliders.names[index], "surface")
        return np.linspace(span.start[channel], span.end[channel], 4, dtype=float)
