"""Where the animation alone takes the nodes of the flesh.

That is linear skinning, plus whatever else has moved the skin, carried inward. So the flesh also
follows bendy bones, lattices and the layers above it. A character's shape keys are left out: they
are part of its rest shape, and pass through the layer unchanged.
"""

import math
from collections.abc import Iterator

import numpy as np

from ....arrays import Array, PointCurves, Points, Transforms
from ....geometry.normals import unit_rows
from ....geometry.skinning import Binding, bind_table, skin
from ....geometry.transforms import (
    compose,
    invert,
    transform_points,
    transform_vectors,
    unscaled,
)
from ....model.source import Sample, Span
from ....numerics.graphs import levels_of
from ....numerics.rotations import axes_of_rotation_vectors, rotation_vectors_of
from ..deformer import SkinMotion
from ..mesh import SkinMesh
from .constants import POSING_STEP
from .volume import FleshVolume

_MIN_RESIDUAL = 1e-5  # In sizes. What else moves the skin by less is only rounding.
_MIN_DETERMINANT = 1e-24
_KEY = ("", "transforms")


class Goals:
    def __init__(self, mesh: SkinMesh, volume: FleshVolume, binding: Binding) -> None:
        self._mesh, self._volume, self._binding = mesh, volume, binding
        self._to_local = invert(mesh.first_channel("placement"))
        self._nodes, self._skin = (
            transform_points(self._to_local, each).astype(np.float32)
            for each in (volume.nodes, volume.skin)
        )
        whole = (np.zeros((mesh.count, 1)), np.ones((mesh.count, 1)))
        self._skin_binding = mesh.binding if mesh.skeleton else bind_table(*whole)

    def over(self, span: Span, motion: SkinMotion, gravity: Array) -> tuple[PointCurves, Points]:
        """The nodes' cubic over a frame, and what bears their weight at its end, in m/s².

        Flesh is modelled as it hangs, so it is stressed against gravity, and that turns with it.
        """
        controls = span.converted(lambda sample: {_KEY: self._transforms(sample)}).curve(_KEY)
        goals = [self._posed(*each) for each in zip(controls, motion.curves, strict=True)]
        return np.stack(goals), self._support(controls[3], gravity)

    def into_pose(
        self, sample: Sample, points: Points, gravity: Array
    ) -> Iterator[tuple[Points, Points]]:
        """The nodes and their support in steps from the rest pose to a pose, joint by joint."""
        final, skeleton = self._transforms(sample), self._mesh.skeleton
        # A bone that is scaled to nothing has no angle at its joints.
        if not skeleton or not (abs(np.linalg.det(final[:, :3])) > _MIN_DETERMINANT).all():
            yield self._posed(final, points), self._support(final, gravity)
            return
        # A bone without a parent is taken to hang from the first such, as in a Rigify rig's limbs.
        parents = skeleton.parents.copy()
        heads = transform_points(invert(self._mesh.to_rig()), skeleton.rests[:, 3])
        parents[np.flatnonzero(parents < 0)[1:]] = np.flatnonzero(parents < 0)[0]
        joints = compose(invert(final[parents]), final[:-1])
        turns = rotation_vectors_of(unscaled(joints)[:, :3]) * (parents >= 0)[:, None]
        stretches = joints[:, :3] @ axes_of_rotation_vectors(-turns) - np.eye(3)
        shifts = transform_vectors(joints, heads) + joints[:, 3] - heads
        residuals = self._posed(final, points) - skin(self._binding, final, self._nodes)
        count = math.ceil(np.linalg.norm(turns, axis=1).max() / POSING_STEP + 1e-6)
        for fraction in np.arange(1, count + 1) / count:
            joints[:, :3] = (np.eye(3) + fraction * stretches) @ axes_of_rotation_vectors(
                fraction * turns
            )
            joints[:, 3] = heads + fraction * shifts - transform_vectors(joints, heads)
            transforms = final.copy()
            for bones in levels_of(parents)[1:]:
                transforms[bones] = compose(transforms[parents[bones]], joints[bones])
            yield (
                skin(self._binding, transforms, self._nodes) + fraction * residuals,
                self._support(transforms, gravity),
            )

    def plain_skin(self, sample: Sample, skinned: Points) -> Points:
        """The skinned vertices, if the shape that was filled were the rest shape."""
        transforms = self._transforms(sample)
        transforms[:, 3] = 0.0
        return skinned + skin(self._skin_binding, transforms, self._skin - self._mesh.unposed)

    def swelling(self, sample: Sample) -> Points:
        """What shape keys have added to each vertex since the first frame, as it is posed."""
        transforms = self._transforms(sample)
        transforms[:, 3] = 0.0
        return skin(self._skin_binding, transforms, self._mesh.unposed - self._mesh.first_unposed)

    def _transforms(self, sample: Sample) -> Transforms:
        """From the mesh's own space to the world: by each bone, and lastly by its object."""
        mesh, placement = self._mesh, sample[self._mesh.name, "placement"][None]
        if not mesh.skeleton:
            return placement.copy()
        bones = compose(sample[mesh.name, "rig placement"], mesh.skinning_at(sample))
        return np.concatenate([compose(bones, mesh.to_rig(sample)), placement])

    def _posed(self, transforms: Transforms, points: Points) -> Points:
        nodes = skin(self._binding, transforms, self._nodes)
        residuals = points - skin(self._skin_binding, transforms, self._mesh.unposed)
        if abs(residuals).max() > _MIN_RESIDUAL * self._mesh.size:
            nodes += self._volume.inward(residuals)
        return nodes

    def _support(self, transforms: Transforms, gravity: Array) -> Points:
        turned = np.zeros_like(transforms)
        downs = transform_vectors(transforms, transform_vectors(self._to_local, gravity))
        turned[:, 3] = unit_rows(downs) * -np.linalg.norm(gravity)
        return skin(self._binding, turned, self._nodes)
