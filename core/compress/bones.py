"""The motion of a mesh as linear skinning, with as few new bones as will do.

Bones are added where the error is largest, a few at a time. After each round, weights and
transforms are improved in turn.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Flags, IndexTable, Indices, Points, Table
from ..geometry.transforms import compose
from ..steps import Steps
from .bone_fit import INFLUENCES, Skinned, errors_of, fit_transforms, fit_weights

_TURNS, _LAST_TURNS, _SWEEPS = 3, 10, 3
_SMALLEST_PATCH = 4
_SPARE_ROUNDS = 3  # A new bone may find no use, and is then tried elsewhere.
WEIGHT_STEPS = 4096  # Blender takes one call for each distinct weight.


class Skinning(NamedTuple):
    bones: IndexTable  # (vertices, 4)
    weights: Table  # (vertices, 4), which sum to 1.
    transforms: Array  # (frames, bones, 4, 3), from the rest pose.


class Decomposed(NamedTuple):
    skinning: Skinning
    error: float


def bones_for(
    rest: Points, frames: Array, given: Skinning | None, tolerance: float, most: int
) -> Steps[Decomposed]:
    """At most `most` new bones, which come after those that are given. Those keep their motion.

    frames: (frames, vertices, 3). A vertex that the given bones serve well keeps its weights.
    """
    fit = _Fit(rest, frames, given)
    if given is None:
        fit.is_free[:] = True
        fit.move_bones(_SWEEPS)
    fixed, errors = np.count_nonzero(~fit.is_free), fit.errors()
    loose = np.flatnonzero((errors > 0.25 * tolerance) | (given is None)).astype(np.int32)
    failures = 0
    while errors.max() > tolerance and fit.count - fixed < most and failures < _SPARE_ROUNDS:
        before, made = fit.count, fit.count - fixed
        fit.add_bones(errors, loose, min(made // 4 + 1, most - made))
        yield from fit.improve(loose, _TURNS, made / most)
        errors, failures = fit.errors(), failures + (fit.count <= before)
    if errors.max() > tolerance:
        yield from fit.improve(loose, _LAST_TURNS, 1.0)
    return fit.result()


def moves_for(
    rest: Points, frames: Array, given: Skinning, is_free: Flags, joints: Indices, heads: Points
) -> Decomposed:
    """New motion for some of the given bones, whose weights stay.

    joints: for each bone, the one that carries its head, or -1.
    """
    fit = _Fit(rest, frames, given)
    fit.is_free = is_free
    centred = np.ascontiguousarray(heads - fit.centre)
    fit_transforms(fit.skin, fit.transforms, is_free, joints, centred, 40)
    return fit.result()


def rounded(weights: Table) -> Table:
    """To whole steps that still sum to 1."""
    return np.diff(np.round(np.cumsum(weights, axis=1) * WEIGHT_STEPS), prepend=0.0) / WEIGHT_STEPS


class _Fit:
    """It works about the centre of the rest pose, and of each frame, for single precision."""

    def __init__(self, rest: Points, frames: Array, given: Skinning | None) -> None:
        self.centre, self._middles = rest.mean(axis=0), frames.mean(axis=1, dtype=np.float64)
        paths = np.empty((len(rest), 3, len(frames)), np.float32)
        np.subtract(frames.transpose(1, 2, 0), self._middles.T, out=paths, casting="same_kind")
        if given is None:
            bones, weights = np.zeros((len(rest), INFLUENCES), np.int32), np.eye(1, INFLUENCES)
            weights = weights.repeat(len(rest), axis=0)
            self.transforms = np.tile(np.eye(4, 3), (len(frames), 1, 1, 1))
        else:
            bones, weights = given.bones.copy(), given.weights.copy()
            self.transforms = _shifted(given.transforms, self.centre, -self._middles)
        self.skin = Skinned(np.ascontiguousarray(rest - self.centre), paths, bones, weights)
        self.is_free = np.zeros(self.count, bool)

    @property
    def count(self) -> int:
        return self.transforms.shape[1]

    def errors(self) -> Array:
        return np.sqrt(errors_of(self.skin, self.transforms).max(axis=1))

    def result(self) -> Decomposed:
        self.skin.weights[:] = rounded(self.skin.weights)
        transforms = _shifted(self.transforms, -self.centre, self._middles)
        skinning = Skinning(self.skin.bones, self.skin.weights, transforms)
        return Decomposed(skinning, float(self.errors().max()))

    def move_bones(self, sweeps: int, is_free: Flags | None = None) -> None:
        free = self.is_free if is_free is None else is_free
        joints, heads = np.full(self.count, -1, np.int32), np.zeros((self.count, 3))
        fit_transforms(self.skin, self.transforms, free, joints, heads, sweeps)

    def add_bones(self, errors: Array, loose: Indices, count: int) -> None:
        """Each takes over a patch of vertices that stay near a bad one, however they move."""
        skin, errors = self.skin, errors[loose]
        glances = skin.paths[loose, :, :: math.ceil(len(self.transforms) / 6)]
        places = np.hstack([skin.rest[loose], glances.reshape(len(loose), -1)]).astype(np.float32)
        size = max(len(loose) // (4 * (np.count_nonzero(self.is_free) + count)), _SMALLEST_PATCH)
        models: list[int] = []
        while len(models) < count and errors.any():
            seed = errors.argmax()
            gaps = places - places[seed]
            nearest = np.argsort(np.einsum("vi,vi->v", gaps, gaps), kind="stable")
            patch, errors[nearest[: 4 * size]], errors[seed] = loose[nearest[:size]], 0.0, 0.0
            models.append(skin.bones[loose[seed], skin.weights[loose[seed]].argmax()])
            skin.bones[patch], skin.weights[patch] = 0, np.eye(1, INFLUENCES)
            skin.bones[patch, 0] = self.count + len(models) - 1
        is_new = np.arange(self.count + len(models)) >= self.count
        self._keep(np.append(np.arange(self.count), models))
        self.is_free |= is_new
        self.move_bones(_SWEEPS, is_new)

    def improve(self, loose: Indices, turns: int, share: float) -> Steps[None]:
        for _ in range(turns):
            fit_weights(self.skin, self.transforms, loose)
            self.move_bones(_SWEEPS)
            yield share
        self.skin.weights[:] = rounded(self.skin.weights)
        order = np.argsort(-self.skin.weights, axis=1, kind="stable")  # Unused slots come last.
        for table in (self.skin.bones, self.skin.weights):
            table[:] = np.take_along_axis(table, order, axis=1)
        loads = np.bincount(self.skin.bones.ravel(), self.skin.weights.ravel(), self.count)
        is_kept = (loads > 0.0) | ~self.is_free
        self.skin.bones[:] = np.maximum(np.cumsum(is_kept) - 1, 0)[self.skin.bones]
        self._keep(np.flatnonzero(is_kept))

    def _keep(self, bones: Array) -> None:
        self.transforms = np.ascontiguousarray(self.transforms[:, bones])
        self.is_free = self.is_free[bones]


def _shifted(transforms: Array, before: Array, after: Array) -> Array:
    """With a shift before each, and a shift for each frame after."""
    result = compose(transforms, np.vstack([np.eye(3), before]))
    result[:, :, 3] += after[:, None]
    return np.ascontiguousarray(result)
