"""Wrapping a character in tapered capsules, one for each bone that has flesh.

A ragdoll's capsules lie inside the skin, so that they never hold it off the floor. These enclose
it, so that it never shows through what slides over them.
"""

import numpy as np

from ..arrays import Array, Flags, Indices, Points
from ..geometry.tapered_capsules import enclosing_tapered_capsule
from ..geometry.weld import diagonal
from ..numerics.graphs import levels_of
from .body_tree import RestRig

# Flesh with a smaller diagonal, as a fraction of the whole body's, joins that of its parent.
# Fingers would snag, and cost as much as all the limbs.
_MIN_SIZE = 0.05
_MIN_POINTS = 4


def body_capsules(rig: RestRig) -> tuple[Indices, Array]:
    """The bones that carry a capsule, and those capsules at rest. Weightless bones have none."""
    flesh = [skin if len(skin) else prop for skin, prop in zip(rig.skins, rig.props, strict=True)]
    is_fleshed = np.array([len(each) >= _MIN_POINTS for each in flesh]) & ~rig.is_weightless
    if is_fleshed.any():
        _merge_small(rig.parents, flesh, is_fleshed)
    bones = np.flatnonzero(is_fleshed).astype(np.int32)
    capsules = [enclosing_tapered_capsule(flesh[at]) for at in bones]
    return bones, np.reshape(capsules, (-1, 2, 4))


def seams_of(rig: RestRig) -> Array:
    """(n, 2): the pairs of weightless bones whose skins have a point of their border in common."""
    bones = np.flatnonzero(rig.is_weightless)
    points = np.vstack([np.empty((0, 3)), *(rig.skins[at] for at in bones)])
    owners = np.repeat(bones, [len(rig.skins[at]) for at in bones])
    order = np.lexsort(points.T)
    is_shared = (points[order[1:]] == points[order[:-1]]).all(axis=1)
    seams = np.column_stack([owners[order[1:]], owners[order[:-1]]])[is_shared]
    return np.unique(seams[seams[:, 0] != seams[:, 1]], axis=0)


def _merge_small(parents: Indices, flesh: list[Points], is_fleshed: Flags) -> None:
    least = _MIN_SIZE * diagonal(np.vstack([flesh[at] for at in np.flatnonzero(is_fleshed)]))
    is_small = is_fleshed & [len(each) > 0 and diagonal(each) < least for each in flesh]
    for level in levels_of(parents)[:0:-1]:
        for bone in level[is_small[level] & is_fleshed[parents[level]]]:
            flesh[parents[bone]] = np.vstack([flesh[parents[bone]], flesh[bone]])
            is_fleshed[bone] = False
