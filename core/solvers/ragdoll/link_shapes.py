"""The links of ragdolls, as the rigid shapes that other systems meet."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Points, Triangles
from ...collision.shapes import TETRAHEDRON, Shape, Shapes, inertial_frame, rigid_mesh
from ...geometry.capsules import capsule_mesh, capsule_volumes
from ...geometry.transforms import transform_points
from ...model.ragdoll import Ragdoll
from ...model.scene import object_name
from .constants import SHAPE_THICKNESS
from .slices import RagdollSlice


class LinkShapes(Shapes):
    """A shape for each link that has a capsule.

    links: their indices in the stage. local: (shapes, 4, 3), their nodes in their links' spaces.
    """

    def __init__(self, models: Sequence[Ragdoll], slices: Sequence[RagdollSlice]) -> None:
        shapes, links, local = [], [], []
        for model, own in zip(models, slices, strict=True):
            name, friction = object_name(model.name), model.settings.friction
            thickness = SHAPE_THICKNESS * float(own.ragdoll["size"][0])
            for index in np.flatnonzero(own.links["stop"] > own.links["first"]):
                link, capsules = own.links[index], own.capsules_of(index)
                moments, axes = np.linalg.eigh(link["moments"] / link["mass"])
                frame, (points, triangles) = (
                    inertial_frame(moments, axes.T, link["local_centre"]),
                    _merged(capsules),
                )
                mesh, volume = rigid_mesh(frame, points, triangles), capsule_volumes(capsules).sum()
                reach = np.linalg.norm(points - frame[3], axis=1).max()
                surface = (mesh, mesh, friction, thickness, volume, reach)
                extents = np.linalg.norm(frame[:3], axis=1)
                shapes.append(Shape(name, model.meets, 4, *surface, is_rigid=True, extents=extents))
                links.append(own.first_link + index)
                local.append(transform_points(frame, TETRAHEDRON))
        super().__init__(shapes)
        self.links, self.local = np.array(links, int), np.reshape(local, (-1, 4, 3))


def _merged(capsules: Array) -> tuple[Points, Triangles]:
    points, triangles = zip(*map(capsule_mesh, capsules), strict=True)
    firsts = np.cumsum([0, *map(len, points)])
    shifted = [each + first for each, first in zip(triangles, firsts, strict=False)]
    return np.concatenate(points), np.concatenate(shifted, dtype=np.int32)
