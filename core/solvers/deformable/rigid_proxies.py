"""Rigid bodies among soft bodies, cloth and hair.

Each takes part in the contact step as four nodes with its mass and inertia, which only move as one.
In every step it first moves by itself, and then takes over what contact did to those nodes.
"""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Points
from ...collision.contact.meshes import CollisionMesh
from ...errors import BakeError
from ...geometry.transforms import transform_points, transform_vectors
from ...numerics.rigid_modes import PIECE, PointMasses, rigid_response, update_inertia
from ...settings.common import MAX_COUPLED_SOLIDS
from ..base import StepContext
from .body import DeformableModel

_CORNERS = np.array([(1.0, 1.0, 1.0), (1.0, -1.0, -1.0), (-1.0, 1.0, -1.0), (-1.0, -1.0, 1.0)])
_THICKNESS = 1e-3  # As a share of its reach.
_IMMOVABLE = 1e8  # Times its mass, while it follows its animation.


class RigidProxies:
    def __init__(self, context: StepContext, softs: Sequence[DeformableModel]) -> None:
        from ..rigid.system import RigidSystem  # Only a scene that has them compiles their kernels.

        rigid_system = context.shared(RigidSystem)
        self._system, self._meets = rigid_system, {}
        for index in rigid_system.solids.tolist():
            member = rigid_system.members[index]
            wanted = (each.name for each in softs if member.name in each.meets)
            if meets := frozenset(
                name for name in wanted if member.meets is None or name in member.meets
            ):
                self._meets[index] = meets
        if len(self._meets) > MAX_COUPLED_SOLIDS:
            cause = (
                f"it can meet {MAX_COUPLED_SOLIDS} rigid bodies, but there are {len(self._meets):,}"
            )
            raise BakeError(
                softs[0].name, cause, "Put those that matter in its Colliders collection"
            )
        self._members = np.array(list(self._meets), int)
        rigid_system.is_stepped_externally |= bool(self._meets)
        bodies = rigid_system.bodies[self._members + 1]
        self._masses, self.reaches = bodies["mass"], bodies["max_extent"]
        squares = (
            bodies["inertia"].sum(axis=1, keepdims=True) / 2.0 - bodies["inertia"]
        ) / self._masses[:, None]
        self._extents = np.sqrt(np.maximum(squares, 0.01 * squares.max(axis=1, keepdims=True)))
        pieces = np.zeros(len(bodies), PIECE)
        pieces["is_free"] = True
        piece_of = np.arange(4 * len(bodies), dtype=np.int32) // 4
        self.cloud = PointMasses(
            self._nodes(), self._masses[piece_of] * _IMMOVABLE, piece_of, pieces
        )
        self.shoves = np.zeros_like(self.cloud.positions)  # What cloth and hair have done.
        update_inertia(self.cloud)

    def __len__(self) -> int:
        return len(self._members)

    def shells(self, first_node: int) -> list[tuple[CollisionMesh, Array]]:
        """Each with the weights of its points."""
        rigid_system, shells = self._system, []
        for number, (member, pose) in enumerate(
            zip(self._meets, rigid_system.poses(self._members), strict=True)
        ):
            points, triangles = rigid_system.mesh_of(member)
            weights = (1.0 + points / self._extents[number] @ _CORNERS.T) / 4.0
            carriers = np.tile(
                np.arange(4, dtype=np.int32) + first_node + 4 * number, (len(points), 1)
            )
            name, settings = (
                rigid_system.members[member].name,
                rigid_system.members[member].settings,
            )
            rest, thickness = transform_points(pose, points), _THICKNESS * self.reaches[number]
            shell = CollisionMesh(
                name,
                rest,
                triangles,
                thickness,
                settings.friction,
                self._meets[member],
                carriers,
                carriers[:, 0],
            )
            shells.append((shell, weights))
        return shells

    def travels(self, seconds: float) -> Array:
        bodies = self._system.bodies[self._members + 1]
        return seconds * (
            np.linalg.norm(bodies["velocity"], axis=1)
            + np.linalg.norm(bodies["angular_velocity"], axis=1) * bodies["sweep_radius"]
        )

    def coast(self, share: float, seconds: float) -> None:
        """Take the rigid bodies up to a share of the frame, as if nothing soft were there."""
        self._system.advance(share)
        masses = self._masses * np.where(self._system.is_kinematic(self._members), _IMMOVABLE, 1.0)
        self.cloud.positions[:], self.cloud.masses[:] = (
            self._nodes(),
            np.repeat(masses / (4.0 * seconds**2), 4),
        )
        update_inertia(self.cloud)

    def shove(self, moves: Points) -> None:
        """As if each node had been pushed that far by itself."""
        self.shoves = rigid_response(self.cloud, moves * self.cloud.masses[:, None])

    def under(self, forces: Points) -> Points:
        return self.cloud.positions + self.shoves + rigid_response(self.cloud, forces)

    def arrive(self, nodes: Points, seconds: float) -> None:
        rigid_response(self.cloud, (nodes - self.cloud.positions) * self.cloud.masses[:, None])
        self._system.displace(
            self._members, self.cloud.pieces["translation"], self.cloud.pieces["rotation"], seconds
        )

    def _nodes(self) -> Points:
        poses = self._system.poses(self._members)[:, None]
        return (
            transform_vectors(poses, _CORNERS * self._extents[:, None]) + poses[:, :, 3]
        ).reshape(-1, 3)
