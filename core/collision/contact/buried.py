"""Flattening the patches of surface that are buried inside a solid.

Where two solids cross, a contour encloses a patch of each one's surface. Each patch is replaced by
the membrane that spans its border, so the two come to lie flat against each other however deep they
were, and nothing that could be seen moves. The faces that a crease has turned over are buried too.
"""

import numpy as np

from ...arrays import Array, Flags, Floats, Indices, Points, Triangles
from ...geometry.closest import intersect_triangle, load_corners
from ...jit import kernel
from ...numerics.graphs import Lists, is_among
from ...numerics.vectors import ZERO, add_scaled, cross, dot, lerp, load, store, sub

# Of its connected part. A larger patch has leaked out round the end of an open contour.
_MAX_PATCH = 0.3
_SWEEPS_PER_WIDTH = 3.0  # Of successive over-relaxation, for each point across the widest patch.


def find_buried(
    points: Points, crossed: Array, neighbours: Lists, part_of: Indices, gaps: Floats
) -> Flags:
    """For each point, whether it is inside a solid, or its own solid is inside out there.

    crossed: (n, 2, 3), pairs of triangles. gaps: 0 for the points of what may be a mere sheet.
    """
    is_cut, votes = np.zeros(len(neighbours.items), bool), np.zeros(len(points), np.int32)
    _cut_edges(points, crossed.reshape(-1, 3), neighbours, gaps, is_cut, votes)
    patches = np.arange(len(points), dtype=np.int32)
    _flood(neighbours, is_cut, votes, patches, np.zeros(len(points), bool), np.empty_like(patches))
    is_small = np.bincount(patches)[patches] < _MAX_PATCH * np.bincount(part_of)[part_of]
    sides = np.sign(np.bincount(patches, votes))[patches] * is_small
    # A hand that has come out on the far side is in front too, but what it crosses is buried.
    is_partner = (sides[crossed] < 0.0).any(axis=2)[:, ::-1, None]
    ayes = np.bincount(patches[crossed].ravel(), np.repeat(2.0 * is_partner - 1.0, 3), len(points))
    # A patch that is all rim is shallow, and may be a sharp corner, which should only be pressed.
    has_middle = np.bincount(patches, ~is_among(len(points), crossed))[patches] > 0.0
    return has_middle & ((sides > 0.0) | ((sides < 0.0) & (ayes[patches] > 0.0)))


def flatten(points: Points, is_buried: Flags, neighbours: Lists) -> None:
    width = np.sqrt(np.count_nonzero(is_buried))
    gain, sweeps = 2.0 / (1.0 + np.pi / (width + 3.0)), int(_SWEEPS_PER_WIDTH * width)
    _relax(points, np.flatnonzero(is_buried).astype(np.int32), neighbours, gain, sweeps)


@kernel
def _cut_edges(
    points: Points,
    crossed: Triangles,
    neighbours: Lists,
    gaps: Floats,
    is_cut: Flags,
    votes: Indices,
) -> None:
    """Mark the edges that pierce a face.

    The end behind it gains a vote, and the other loses one.
    """
    for index in range(3 * len(crossed)):
        own, face = crossed[index // 3], crossed[index // 3 ^ 1]
        tail, head, is_joined = own[index % 3], own[(index + 1) % 3], False
        for corner in face:
            is_joined |= corner in (tail, head)
        a, b, c = corners = load_corners(points, face)
        if is_joined or intersect_triangle(load(points[tail]), load(points[head]), corners) < 0.0:
            continue
        is_behind = dot(sub(load(points[tail]), a), cross(sub(b, a), sub(c, a))) < 0.0
        for one, other, vote in ((tail, head, 2 * is_behind - 1), (head, tail, 1 - 2 * is_behind)):
            votes[one] += vote if gaps[face[0]] else 1
            for entry in range(neighbours.starts[one], neighbours.starts[one + 1]):
                is_cut[entry] |= neighbours.items[entry] == other


@kernel
def _flood(
    neighbours: Lists,
    is_cut: Flags,
    votes: Indices,
    patches: Indices,
    is_reached: Flags,
    queue: Indices,
) -> None:
    """Give the points of each patch that has a vote the number of one of them."""
    for seed in range(len(votes)):
        if votes[seed] and not is_reached[seed]:
            queue[0], is_reached[seed], head, tail = seed, True, 0, 1
            while head < tail:
                point, head = queue[head], head + 1
                patches[point] = seed
                for entry in range(neighbours.starts[point], neighbours.starts[point + 1]):
                    other = neighbours.items[entry]
                    if not (is_cut[entry] or is_reached[other]):
                        queue[tail], is_reached[other], tail = other, True, tail + 1


@kernel
def _relax(points: Points, buried: Indices, neighbours: Lists, gain: float, sweeps: int) -> None:
    for _ in range(sweeps):
        for point in buried:
            first, stop, mean = neighbours.starts[point], neighbours.starts[point + 1], ZERO
            for other in neighbours.items[first:stop]:
                mean = add_scaled(mean, load(points[other]), 1.0 / (stop - first))
            store(points[point], lerp(load(points[point]), mean, gain))
