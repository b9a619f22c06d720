"""The two halves of a skinning decomposition: transforms for given weights, and the reverse.

Frames are the last axis of every array here, so that the loops over them vectorise.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import (
    Array,
    Block,
    Block32,
    Flags,
    Floats,
    IndexTable,
    Indices,
    Points,
    Table,
    Table32,
    Transforms,
)
from ..jit import inline, kernel, summing_kernel
from ..numerics.polar import nearest_rotation
from ..numerics.vectors import (
    TINY,
    Mat,
    Vec,
    add,
    add_scaled,
    apply,
    dot,
    frame_along_y,
    load,
    load_mat,
    mix,
    scale,
    store,
    store_mat,
    sub,
)
from ..threads import in_parallel

INFLUENCES = 4
_CANDIDATES = 8  # A vertex's own bones, and those that follow it best alone.
_GLANCES = 32  # The frames by which those are chosen.
_EXCHANGES = 60
# A bone that does not follow a vertex by itself is a poor choice, however well it cancels another.
_RIDGE = 2e-4


class Skinned(NamedTuple):
    rest: Points
    paths: Block32  # (vertices, 3, frames): where each should be.
    bones: IndexTable  # (vertices, 4)
    weights: Table  # (vertices, 4)


def fit_transforms(
    skin: Skinned, transforms: Array, is_free: Flags, joints: Indices, heads: Points, sweeps: int
) -> None:
    """Improve the free ones of `transforms`, (frames, bones, 4, 3), which stay rigid.

    joints: for each bone, the one that carries its head, or -1.
    """
    frames, count = transforms.shape[:2]
    pulls, overlaps = np.zeros((count, 12, frames)), np.zeros((count * count, 4, 4))
    work = skin.paths.size / 10.0
    in_parallel(_gather, count, skin, is_free, pulls, overlaps, weight=work / count)
    arguments = (pulls, overlaps, is_free, joints, heads, sweeps, transforms.reshape(-1, 4, 3))
    in_parallel(_sweep, frames, *arguments, weight=10.0 * count * sweeps)


def fit_weights(skin: Skinned, transforms: Array, chosen: Indices) -> None:
    """Improve the bones and weights of some vertices."""
    moves, frames = _by_bone(transforms), len(transforms)
    glances = np.unique(np.linspace(0, frames - 1, _GLANCES).astype(int))
    few = np.ascontiguousarray(moves[..., glances]), np.ascontiguousarray(skin.paths[..., glances])

    def run(start: int, stop: int) -> None:
        own = chosen[start:stop]
        candidates = np.empty((len(own), _CANDIDATES), np.int32)
        _choose(skin, own, *few, np.empty(len(moves)), candidates)
        misses, products = (
            np.empty((_CANDIDATES, 3 * frames), np.float32),
            np.empty((_CANDIDATES,) * 2),
        )
        _weigh(skin, own, moves, candidates, misses, products, np.empty((2, _CANDIDATES)))

    in_parallel(run, len(chosen), weight=frames)


def errors_of(skin: Skinned, transforms: Array) -> Table32:
    """Squared, as (vertices, frames)."""
    squares = np.empty((len(skin.rest), len(transforms)), np.float32)
    in_parallel(
        _measure, len(squares), skin, _by_bone(transforms), squares, weight=len(transforms) / 4
    )
    return squares


def _by_bone(transforms: Array) -> Block32:
    return np.ascontiguousarray(
        transforms.reshape(len(transforms), -1, 12).transpose(1, 2, 0), np.float32
    )


@inline
def _narrow(point: Array) -> Vec:
    return (np.float32(point[0]), np.float32(point[1]), np.float32(point[2]))  # type: ignore[return-value]


@inline
def _carried(move: Array, point: Vec, axis: int, frame: int) -> float:
    turned = point[0] * move[axis, frame] + point[1] * move[3 + axis, frame]
    return turned + point[2] * move[6 + axis, frame] + move[9 + axis, frame]


@kernel
def _gather(
    start: int, stop: int, skin: Skinned, is_free: Flags, pulls: Block, overlaps: Block
) -> None:
    """With u = (rest, 1): pulls[b] = sum of w_b u path, overlaps[b, c] = sum of w_b w_c u u."""
    for vertex in range(len(skin.rest)):
        x, y, z = load(skin.rest[vertex])
        u = (x, y, z, 1.0)
        for slot in range(INFLUENCES):
            bone, weight = skin.bones[vertex, slot], skin.weights[vertex, slot]
            if not (weight > 0.0 and start <= bone < stop and is_free[bone]):
                continue
            for i in range(4):
                lever = weight * u[i]
                for axis in range(3):
                    pull, path = pulls[bone, 3 * i + axis], skin.paths[vertex, axis]
                    for frame in range(len(path)):
                        pull[frame] += lever * path[frame]
                for other in range(INFLUENCES):
                    overlap = overlaps[bone * len(pulls) + skin.bones[vertex, other]]
                    for j in range(4):
                        overlap[i, j] += lever * skin.weights[vertex, other] * u[j]


@inline
def _wanted(pull: Array, overlaps: Array, transforms: Array, bone: int, row: int) -> Vec:
    """A row of the bone's pull, less what the other bones supply."""
    total = load(pull[3 * row : 3 * row + 3])
    for other in range(len(transforms)):
        if other != bone and overlaps[other, 3, 3] > 0.0:
            for j in range(4):
                total = add_scaled(total, load(transforms[other, j]), -overlaps[other, row, j])
    return total


@inline
def _largest(m: Mat) -> float:
    return max(dot(m[0], m[0]), dot(m[1], m[1]), dot(m[2], m[2])) ** 0.5


@kernel
def _sweep(
    start: int,
    stop: int,
    pulls: Block,
    overlaps: Block,
    is_free: Flags,
    joints: Indices,
    heads: Points,
    sweeps: int,
    transforms: Transforms,
) -> None:
    """Each bone in turn takes the rigid motion that is best, about its centre or its joint."""
    count = len(pulls)
    for frame in range(start, stop):
        pose = transforms[frame * count : (frame + 1) * count]
        for turn in range(sweeps * count):
            bone = turn % count
            pull, shared = pulls[bone, :, frame], overlaps[bone * count : (bone + 1) * count]
            mass, moment = shared[bone, 3, 3], load(shared[bone, 3])
            if not is_free[bone] or (mass < TINY and joints[bone] < 0):
                continue
            total = _wanted(pull, shared, pose, bone, 3)
            pivot, place = scale(moment, 1.0 / mass), scale(total, 1.0 / mass)
            if joints[bone] >= 0:
                carrier, pivot = pose[joints[bone]], load(heads[bone])
                place = add(apply(load_mat(carrier), pivot), load(carrier[3]))
            lean = add_scaled(moment, pivot, -mass)
            x = add_scaled(_wanted(pull, shared, pose, bone, 0), total, -pivot[0])
            y = add_scaled(_wanted(pull, shared, pose, bone, 1), total, -pivot[1])
            z = add_scaled(_wanted(pull, shared, pose, bone, 2), total, -pivot[2])
            spread = (
                add_scaled(x, place, -lean[0]),
                add_scaled(y, place, -lean[1]),
                add_scaled(z, place, -lean[2]),
            )
            guess = frame_along_y(load(pose[bone, 0]), load(pose[bone, 1]))
            # Vertices in a line leave one turn open, which then stays as it is.
            axes = nearest_rotation(
                mix(spread, 1.0 / (_largest(spread) + TINY), guess, 1e-4), guess
            )
            store_mat(pose[bone], axes)
            store(pose[bone, 3], sub(place, apply(axes, pivot)))


@summing_kernel
def _choose(
    skin: Skinned, chosen: Indices, moves: Block32, paths: Block32, costs: Floats, out: IndexTable
) -> None:
    """-1 pads the list of candidates."""
    for index, vertex in enumerate(chosen):
        point = _narrow(skin.rest[vertex])
        for bone in range(len(moves)):
            move, cost = moves[bone], np.float32(0.0)
            for axis in range(3):
                path = paths[vertex, axis]
                for frame in range(len(path)):
                    miss = _carried(move, point, axis, frame) - path[frame]
                    cost += miss * miss
            costs[bone] = cost
        for slot in range(_CANDIDATES):
            best, least = -1, 1e30
            if slot < INFLUENCES and skin.weights[vertex, slot] > 0.0:
                best = skin.bones[vertex, slot]
            else:
                for bone in range(len(moves)):
                    if costs[bone] < least:
                        best, least = bone, costs[bone]
            out[index, slot] = best
            if best >= 0:
                costs[best] = 1e31


@inline
def _exchange(products: Array, weights: Array, slopes: Array, is_closed: bool) -> None:
    """Minimise w.products.w over weights that sum to 1, by moving weight between pairs.

    is_closed: a weight of 0 stays so. So does a negative one, always.
    """
    for i in range(_CANDIDATES):
        slopes[i] = 0.0
        for j in range(_CANDIDATES):
            slopes[i] += products[i, j] * max(weights[j], 0.0)
    for _ in range(_EXCHANGES):
        giver = taker = -1
        amount = gain = 0.0
        for i in range(_CANDIDATES):
            if weights[i] > 0.0 and (giver < 0 or slopes[i] > slopes[giver]):
                giver = i
        for i in range(_CANDIDATES):
            drop = slopes[giver] - slopes[i]
            if drop > 0.0 and (weights[i] > 0.0 or (weights[i] == 0.0 and not is_closed)):
                bend = products[i, i] + products[giver, giver] - 2.0 * products[i, giver]
                step = min(drop / max(bend, 1e-30), weights[giver])
                if step * (2.0 * drop - step * bend) > gain:
                    taker, amount, gain = i, step, step * (2.0 * drop - step * bend)
        if taker < 0 or amount < min(1e-4, weights[giver]):
            break
        weights[giver] -= amount
        weights[taker] += amount
        for i in range(_CANDIDATES):
            slopes[i] += amount * (products[i, taker] - products[i, giver])


@inline
def _keep_four(products: Array, weights: Array, slopes: Array) -> None:
    while True:
        count, least = 0, -1
        for i in range(_CANDIDATES):
            if weights[i] > 0.0:
                count += 1
                least = i if least < 0 or weights[i] < weights[least] else least
        if count <= INFLUENCES:
            return
        rest, weights[least] = 1.0 - weights[least], 0.0
        for i in range(_CANDIDATES):
            weights[i] /= rest
        _exchange(products, weights, slopes, True)


@summing_kernel
def _weigh(
    skin: Skinned,
    chosen: Indices,
    moves: Block32,
    candidates: IndexTable,
    misses: Table32,
    products: Table,
    scratch: Table,
) -> None:
    """As weights sum to 1, a vertex misses by the weighted sum of what each bone misses by."""
    frames, weights, slopes = moves.shape[2], scratch[0], scratch[1]
    for index, vertex in enumerate(chosen):
        point = _narrow(skin.rest[vertex])
        for i in range(_CANDIDATES):
            move, own = moves[max(candidates[index, i], 0)], misses[i]
            for axis in range(3):
                path, miss = skin.paths[vertex, axis], own[axis * frames : (axis + 1) * frames]
                for frame in range(frames):
                    miss[frame] = _carried(move, point, axis, frame) - path[frame]
            for j in range(i + 1):
                other, total = misses[j], np.float32(0.0)
                for column in range(len(own)):
                    total += own[column] * other[column]
                products[i, j] = products[j, i] = total
            products[i, i] *= 1.0 + _RIDGE
            weights[i] = skin.weights[vertex, i] if i < INFLUENCES else 0.0
            weights[i] = weights[i] if candidates[index, i] >= 0 else -1.0
        _exchange(products, weights, slopes, False)
        _keep_four(products, weights, slopes)
        slot = 0
        for i in range(_CANDIDATES):
            if weights[i] > 0.0:
                skin.bones[vertex, slot], skin.weights[vertex, slot] = (
                    candidates[index, i],
                    weights[i],
                )
                slot += 1
        for unused in range(slot, INFLUENCES):
            skin.bones[vertex, unused], skin.weights[vertex, unused] = 0, 0.0


@summing_kernel
def _measure(start: int, stop: int, skin: Skinned, moves: Block32, squares: Table32) -> None:
    for vertex in range(start, stop):
        point, bones, out = _narrow(skin.rest[vertex]), skin.bones[vertex], squares[vertex]
        a, b, c, d = moves[bones[0]], moves[bones[1]], moves[bones[2]], moves[bones[3]]
        p, q, r = _narrow(skin.weights[vertex])
        s = np.float32(skin.weights[vertex, 3])
        for frame in range(len(out)):
            out[frame] = 0.0
        for axis in range(3):
            path = skin.paths[vertex, axis]
            for frame in range(len(out)):
                miss = p * _carried(a, point, axis, frame) + q * _carried(b, point, axis, frame)
                rest = r * _carried(c, point, axis, frame) + s * _carried(d, point, axis, frame)
                out[frame] += (miss + rest - path[frame]) ** 2
