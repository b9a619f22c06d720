"""Finding which linked chains are neighbours, so that a skirt is a ring and a cape stays open.

A strand is a run of bones without a branch. Strands that one mesh spans are neighbours, so a slit
stays a slit. Where no mesh tells, the nearest strands are paired first, as in Kruskal's algorithm,
for as long as they form even rows without a sharp turn.
"""

import math

import numpy as np

from ...arrays import Array, Flags, Indices, Points
from ...geometry.normals import unit_rows
from ...numerics.graphs import components

_SAMPLES = np.linspace(0.0, 1.0, 5)  # The fractions of two strands at which they are compared.
# A gap that is this many times as wide as the one beside it is an opening. One strand that is
# missing from an even ring gives a little under 2.
_MAX_GAP_RATIO = 1.7
# The cosine of the least angle between a strand's two neighbours. A flattened ring of four passes,
# and the closing side of a triangle does not.
_MAX_CORNER_COSINE = math.cos(math.radians(65.0))
# Strands lie end to end, and not side by side, if the cosine between one of them and the way to
# the other is greater.
_MAX_LENGTHWISE_COSINE = 0.85


def strands_of(parents: Indices, is_member: Flags) -> list[Array]:
    """The unbranched runs of some bones, each from its root on. Bones are in depth-first order."""
    is_joined = is_member & (parents >= 0) & is_member[parents]
    is_joined &= np.bincount(parents[is_joined], minlength=len(parents))[parents] == 1
    members = np.flatnonzero(is_member)
    labels = components(len(parents), np.flatnonzero(is_joined), parents[is_joined])[members]
    firsts = np.flatnonzero(~is_joined[members])
    return [members[labels == label] for label in labels[firsts]]


def neighbouring_strands(strands: list[Array], heads: Points, tails: Points, seams: Array) -> Array:
    """(n, 2): the pairs of strands that hold on to each other. None has over two neighbours.

    seams: (m, 2), the pairs of bones whose vertices share an edge.
    """
    if len(strands) < 2:
        return np.empty((0, 2), int)
    lines = np.array([_resampled(np.vstack([heads[each[0]], tails[each]])) for each in strands])
    offsets = lines[None] - lines[:, None]
    gaps, ways = np.linalg.norm(offsets, axis=3).mean(axis=2), unit_rows(offsets.mean(axis=2))
    lengthwise = abs(np.einsum("abi,ai->ab", ways, unit_rows(lines[:, -1] - lines[:, 0])))
    is_sewn = _sewn(strands, seams, len(heads))
    is_loose = ~is_sewn.any(axis=1)
    is_possible = is_sewn | np.outer(is_loose, is_loose)
    is_possible &= np.maximum(lengthwise, lengthwise.T) < _MAX_LENGTHWISE_COSINE

    def continues(at: int, to: int) -> bool:
        """Whether `to` carries on the row that ends at the strand `at`."""
        if len(beside[at]) != 1:
            return not beside[at]
        (last,) = beside[at]
        is_even = gaps[at, to] < _MAX_GAP_RATIO * gaps[at, last]
        is_smooth = (ways[at, to] * ways[at, last]).sum() < _MAX_CORNER_COSINE
        return bool(is_sewn[at, to] or (is_even and is_smooth))

    beside: list[list[int]] = [[] for _ in strands]
    candidates = np.argwhere(np.triu(is_possible, 1))
    for a, b in candidates[np.argsort(gaps[tuple(candidates.T)], kind="stable")].tolist():
        if continues(a, b) and continues(b, a):
            beside[a].append(b)
            beside[b].append(a)
    pairs = [(a, b) for a, others in enumerate(beside) for b in others if a < b]
    return np.array(pairs, int).reshape(-1, 2)


def _resampled(joints: Points) -> Points:
    places = np.linspace(0.0, 1.0, len(joints))
    return np.column_stack([np.interp(_SAMPLES, places, each) for each in joints.T])


def _sewn(strands: list[Array], seams: Array, bone_count: int) -> Array:
    """(strands, strands): true for two different ones that have a seam between them."""
    owners = np.full(bone_count, -1)
    owners[np.concatenate(strands)] = np.repeat(np.arange(len(strands)), list(map(len, strands)))
    first, second = owners[seams[(owners[seams] >= 0).all(axis=1)]].T
    is_sewn = np.zeros((len(strands),) * 2, bool)
    is_sewn[first, second] = is_sewn[second, first] = first != second
    return is_sewn
