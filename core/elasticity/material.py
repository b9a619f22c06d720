"""The elastic energy of a mesh of tetrahedra, with its damping.

    U = sum over elements of  V mu ((1 + c) |F - R S|^2 + k min(det F - j, 0)^2)
      + sum over nodes of  V (lambda / 2) (1 + c) (J - K)^2

    V           the rest volume of an element, or a quarter of those round a node
    mu, lambda  Lamé's parameters
    F           an element's deformation gradient
    R           the rotation nearest to F S
    J           the volume round a node, over V
    c           the viscosity: the damping's time constant over the time step
    A           the stretch that an element has at rest. It is I, except in a flexed muscle.
    S, K        the rest shape under damping: (A + c S0) / (1 + c) and (1 + c J0) / (1 + c)
    S0, J0      the symmetric part of R^T F, and J, at the end of the last step
    k, j        `COLLAPSE_STIFFNESS` and `MIN_VOLUME_RATIO`

Volume is measured at the nodes because there are five times as many elements as nodes, and a volume
constraint for each element would lock the mesh.

Damping resists the rate of strain. Over one step that equals a stiffer material whose rest shape
lies part of the way to the last step's shape, so it never slows a rotation.

This file holds the material's state, and forces.py computes the gradient of U.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ..arrays import Array, Block32, Flags, Floats, Floats32, Indices, Layout, Points, Tetrahedra
from ..geometry.tetrahedra.shape import volumes_of
from ..numerics.batches import batch_type, batched, rebatched, unbatched
from ..numerics.lanes import Lanes
from ..numerics.rotations import axes_of_quaternions, quaternions_of
from .constants import MAX_PINNED_LAME_RATIO, MIN_LAME_RATIO
from .partition import WIDTH, Partition, partition_of

# "nodes" are slots. "rest_inverse" is the inverse of the matrix of the three edges at rest, by
# columns. "rotation" is R as a quaternion (x, y, z, w), and the first guess for the next one.
BATCH = batch_type(WIDTH, nodes=4, rest_inverse=9, volume=1, shear_modulus=1, rotation=4, stretch=6)
Batches = Annotated[Array, Layout(BATCH, 1)]
# A symmetric matrix is stored as its entries xx, yy, zz, xy, yz and zx.
SYMMETRIC_ENTRIES = ([0, 1, 2, 0, 1, 2], [0, 1, 2, 1, 2, 0])
_IDENTITY = np.eye(3, dtype=np.float32)[SYMMETRIC_ENTRIES][:, None]
_NO_ROTATION = np.array([0.0, 0.0, 0.0, 1.0], np.float32)


class MaterialArrays(NamedTuple):
    partition: Partition
    batches: Batches
    rest_stretches: Block32  # (batches, 6, 8): A. Where they are all I, there is only one batch.
    volumes: Floats32  # V of each node.
    lame_moduli: Floats32
    volume_ratios: Floats32  # J0.
    rotations: Lanes  # The mean R round each node, as a quaternion.
    slot_points: Lanes  # Scratch: the position and the pressure in each slot,
    slot_sums: Lanes  # and what the part's elements add up there.


class Material:
    """`volumes` has V for each node, in double precision and as it was modelled."""

    def __init__(
        self,
        rest: Points,
        tetrahedra: Tetrahedra,
        piece_of: Indices,
        moduli: Floats,
        poisson_ratio: float,
        is_kinematic: Flags,
    ) -> None:
        """moduli: Young's, in Pa at each node."""
        partition, self._elements, slots = partition_of(tetrahedra, piece_of)
        volumes = volumes_of(rest, tetrahedra)
        edges = rest[tetrahedra[:, 1:]] - rest[tetrahedra[:, :1]]
        faces = np.cross(edges[:, [1, 2, 0]], edges[:, [2, 0, 1]]) / (6.0 * volumes[:, None, None])
        shear = moduli / (2.0 * (1.0 + poisson_ratio))
        batches = batched(
            BATCH,
            nodes=slots,
            rest_inverse=faces.swapaxes(1, 2).reshape(-1, 9)[self._elements],
            volume=volumes[self._elements] * (self._elements >= 0),
            shear_modulus=shear[tetrahedra].mean(axis=1)[self._elements],
        )
        self._shear_moduli = batches["shear_modulus"].copy()
        self.volumes = np.bincount(tetrahedra.ravel(), np.repeat(volumes / 4.0, 4))
        lame = shear * max(2.0 * poisson_ratio / (1.0 - 2.0 * poisson_ratio), MIN_LAME_RATIO)
        lame = np.where(is_kinematic, np.minimum(lame, MAX_PINNED_LAME_RATIO * shear), lame)
        slot_count = len(partition.slot_nodes)
        self.arrays = MaterialArrays(
            partition,
            batches,
            np.tile(_IDENTITY, (1, 1, WIDTH)),
            self.volumes.astype(np.float32),
            lame.astype(np.float32),
            np.empty(len(rest), np.float32),
            np.empty((len(rest), 4), np.float32),
            np.zeros((slot_count, 4), np.float32),
            np.zeros((slot_count, 4), np.float32),
        )
        self._scales = np.ones((len(batches), WIDTH), np.float32)  # Of each element's lengths.
        self.clear_strain(np.ones(len(rest), bool))

    def on_elements(self, values: Floats) -> Array:
        """(batches, 8): the mean of some values on the nodes."""
        return values[self.arrays.partition.slot_nodes[self.arrays.batches["nodes"]]].mean(axis=1)

    def scale(self, factors: Floats) -> None:
        """Make its rest shape larger by a factor at each node. Call this once, at the start."""
        if (factors != 1.0).any():
            batches, slot_nodes = self.arrays.batches, self.arrays.partition.slot_nodes
            self._scales = self.on_elements(factors).astype(np.float32)
            batches["rest_inverse"] /= self._scales[:, None]
            batches["volume"] *= self._scales**3
            quarters = np.broadcast_to(batches["volume"][:, None] / 4.0, batches["nodes"].shape)
            self.arrays.volumes[:] = np.bincount(
                slot_nodes[batches["nodes"]].ravel(), quarters.ravel()
            )

    def take_over(self, old: "Material") -> None:
        """Go on from the state and the dents of a material that has the same elements."""
        own, theirs, ratios = self.arrays, old.arrays, (old._scales / self._scales)[:, None]
        own.batches["rotation"], own.rotations[:] = theirs.batches["rotation"], theirs.rotations
        for name in ("rest_inverse", "stretch"):
            own.batches[name] = theirs.batches[name] * ratios
        own.volume_ratios[:] = theirs.volume_ratios * (theirs.volumes / own.volumes)

    def turn(self, axes: Array) -> None:
        """Follow a rotation of all its nodes. axes: (3, 3), where that takes each axis."""

        def turned(quaternions: Array) -> Array:
            before = axes_of_quaternions(np.roll(quaternions, 1, axis=1).astype(float))
            return np.roll(quaternions_of(before @ axes), -1, axis=1)

        batches = self.arrays.batches
        batches["rotation"] = rebatched(turned(unbatched(batches["rotation"])), WIDTH)
        self.arrays.rotations[:] = turned(self.arrays.rotations)

    def clear_strain(self, nodes: Flags) -> None:
        """Reset the stored strain of the pieces that have these nodes."""
        _clear_strain(self.arrays, nodes)

    def unstrained(self) -> MaterialArrays:
        """A copy in the rest shape."""
        names = ("batches", "volume_ratios", "rotations")
        arrays = self.arrays._replace(**{e: getattr(self.arrays, e).copy() for e in names})
        _clear_strain(arrays, np.ones(len(self.volumes), bool))
        return arrays

    def strains(self) -> Block32:
        """S0 - I, by batches, and 0 in the lanes that only fill one up."""
        batches = self.arrays.batches
        return (batches["stretch"] - _IDENTITY) * (batches["volume"] > 0.0)[:, None]

    def activate(self, elements: Array, stretches: Array, stiffenings: Floats) -> None:
        """Give some elements their (n, 3, 3) A, and a factor on the shear modulus that they had."""
        batches = self.arrays.batches
        if len(self.arrays.rest_stretches) < len(batches):
            identities = np.tile(_IDENTITY, (len(batches), 1, WIDTH))
            self.arrays = self.arrays._replace(rest_stretches=identities)
        batch, lane = np.divmod(np.flatnonzero(self._elements >= 0)[elements], WIDTH)
        self.arrays.rest_stretches[batch, :, lane] = stretches[:, *SYMMETRIC_ENTRIES]
        batches["shear_modulus"][batch, lane] = stiffenings * self._shear_moduli[batch, lane]


def _clear_strain(arrays: MaterialArrays, nodes: Flags) -> None:
    batches = arrays.batches
    is_own = nodes[arrays.partition.slot_nodes[batches["nodes"][:, :1]]]
    np.copyto(batches["rotation"], _NO_ROTATION[:, None], where=is_own)
    np.copyto(batches["stretch"], _IDENTITY, where=is_own)
    arrays.volume_ratios[nodes], arrays.rotations[nodes] = 1.0, _NO_ROTATION
