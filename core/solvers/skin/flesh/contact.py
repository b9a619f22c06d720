"""Flesh that presses on itself and on colliders, as compliant contacts within its implicit step.

Bones go wherever they are animated, and may leave no room at all. A spring then only gives way,
where a hard constraint would have no solution.
"""

import numpy as np

from ....arrays import Array, Flags, Floats, Points, Triangles
from ....collision.contact.meshes import CollisionMesh, MeshSet, Solid
from ....collision.contact.proximity_pairs import ACTIVE_DISTANCE
from ....collision.contact.solid_contacts import SolidContacts
from ....elasticity.springs import CONTACT, Contacts
from ....geometry.normals import area_vectors
from ....geometry.tetrahedra.surface import contact_surface
from .constants import CONTACT_STIFFNESS, MAX_PENETRATION, THICKNESS
from .volume import FleshVolume

_ITSELF = np.zeros((1, 2), int)


class FleshContact:
    def __init__(
        self, volume: FleshVolume, triangles: Triangles, moduli: Floats, is_rigid: Flags
    ) -> None:
        """moduli, is_rigid: of each node."""
        filling, element = volume.filling, volume.filling.element_size
        self._filling, self._pressures = filling, CONTACT_STIFFNESS * moduli / element
        surface = contact_surface(volume.skin, triangles, filling, np.inf)
        rest, self._points = filling.refinement.extend(volume.skin)[surface.points], surface.points
        self._areas = _areas_round(rest, surface.triangles)
        nodes, solid = filling.corners[surface.points], Solid(element, np.inf)
        mesh = CollisionMesh(
            "", rest, surface.triangles, THICKNESS * element, 0.0, None, nodes, solid
        )
        self._meshes = MeshSet([mesh])
        animated, _, weights, dynamic_weights = self._meshes.embedding
        animated[:], weights[:] = 0.0, filling.weights[surface.points]
        dynamic_weights[:] = (weights * ~is_rigid[nodes]).sum(axis=1)
        self._solids = SolidContacts(self._meshes, [0])
        self._vertex_areas = _areas_round(volume.skin, triangles)

    def with_itself(self, last: Points, guess: Points, swelling: Points) -> Contacts:
        """For a step in which the nodes are expected to go from one place to another.

        swelling: what shape keys add to each vertex, beyond where the nodes carry it.
        """
        for end, nodes in enumerate((last, guess)):
            self._meshes.set_path_ends([0], nodes, end)
        self._meshes.arrays.paths[:2] += self._filling.refinement.extend(swelling)[self._points]
        self._solids.find(_ITSELF)
        pairs, paths = self._solids.pairs, self._meshes.arrays.paths
        points, weights = pairs["points"], pairs["weights"]
        heights = np.einsum("pk,pki,pi->p", weights, paths[1].take(points, axis=0), pairs["normal"])
        # The face gives way as its nearest corner does. Each side presses on the other, so each has
        # half.
        nearest = np.take_along_axis(points, weights.argmin(axis=1)[:, None], axis=1)[:, 0]
        sides = self._points[np.column_stack([points[:, 0], nearest])]
        # A limb that is animated right into the body is let in, or it would plough through the
        # flesh.
        starts = np.einsum("pk,pki,pi->p", weights, paths[0].take(points, axis=0), pairs["normal"])
        holds = starts > -MAX_PENETRATION * self._filling.element_size
        pairs["is_active"] = holds & (heights < ACTIVE_DISTANCE * pairs["gap"])
        return self._rows(
            sides,
            -1.0,
            pairs["normal"],
            heights - pairs["gap"],
            0.5 * holds * self._areas[points[:, 0]],
        )

    def with_colliders(self, dents: Points) -> Contacts:
        """dents: the move that takes each vertex out of the colliders, from the step's guess."""
        depths = np.linalg.norm(dents, axis=1)
        own = np.flatnonzero(depths)
        return self._rows(
            np.column_stack([own, own]),
            0.0,
            dents[own] / depths[own, None],
            -depths[own],
            self._vertex_areas[own],
        )

    def _rows(
        self, sides: Array, second: float, normals: Points, separations: Floats, areas: Floats
    ) -> Contacts:
        """sides: (n, 2), two points of the refined skin.

        second: the factor on the second one's move.
        """
        rows, corners = np.zeros(len(sides), CONTACT), self._filling.corners[sides]
        rows["nodes"] = corners.reshape(-1, 8)
        rows["weights"] = (self._filling.weights[sides] * [[1.0], [second]]).reshape(-1, 8)
        rows["normal"][:, :3] = normals
        rows["separation"] = separations.clip(-MAX_PENETRATION * self._filling.element_size)
        rows["stiffness"] = areas * self._pressures[corners[:, 0, 0]]
        return rows


def _areas_round(points: Points, triangles: Triangles) -> Floats:
    areas = np.linalg.norm(area_vectors(points, triangles), axis=1)
    return np.bincount(triangles.ravel(), areas.repeat(3) / 3.0, len(points)) * 1.0
