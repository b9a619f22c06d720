"""The parts of the contact step that its guarantee rests on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from physbake.core import threads
from physbake.core.collision.contact.backward_step import NodeResponse, limit_edge_lengths
from physbake.core.collision.contact.broad_phase import Query
from physbake.core.collision.contact.meshes import Codim, CollisionMesh, MeshSet
from physbake.core.collision.contact.proximity_pairs import PAIR, linearise
from physbake.core.collision.contact.proximity_search import search
from physbake.core.collision.contact.step import ContactStep
from physbake.core.numerics.graphs import neighbours_in
from physbake.core.numerics.rigid_modes import PIECE, PointMasses
from physbake.tests.scenes.core import Jelly, ball, box, floor, squash

seeds = st.integers(0, 9999)


def distance(points, split):
    """By trying the closest points of every pair of faces, edges and corners."""
    least = np.inf
    for bits in range(16):
        ours, theirs = (
            [p for k, p in enumerate(points) if bits >> k & 1 and (k < split) == side]
            for side in (True, False)
        )
        if ours and theirs:
            spans = np.array(
                [*(p - ours[0] for p in ours[1:]), *(theirs[0] - p for p in theirs[1:])]
            ).reshape(-1, 3)
            offset = ours[0] - theirs[0]
            weights = np.linalg.lstsq(spans.T, -offset, rcond=None)[0]
            if (weights >= 0.0).all() and all(
                part.sum() <= 1.0 for part in np.split(weights, [len(ours) - 1])
            ):
                least = min(least, np.linalg.norm(offset + weights @ spans))
    return least


def safe_fraction(paths, split, gap):
    pairs = np.zeros(1, PAIR)
    pairs["points"], pairs["split"], pairs["gap"] = np.arange(4), split, gap
    return linearise(0, 1, pairs, np.ascontiguousarray(paths))


@given(seeds, st.sampled_from([1, 2]))
def test_a_pair_that_would_touch_is_stopped_just_short(seed, split):
    random = np.random.default_rng(seed)
    touching, moves = random.normal(size=(2, 4, 3))
    first, second = random.dirichlet(np.ones(split)), random.dirichlet(np.ones(4 - split))
    touching[:split] += second @ touching[split:] - first @ touching[:split]
    start, end, gap = touching - 0.6 * moves, touching + 0.4 * moves, 1e-3
    safe = safe_fraction([start, end], split, gap)
    distances = [distance(start + time * moves, split) for time in np.linspace(0.0, safe, 12)]
    assert 0.0 < safe < 0.6 and min(distances) > 0.29 * min(gap, distances[0])
    assert distances[-1] < gap


def test_sliding_is_not_slowed_however_narrow_the_gap():
    start = np.array([(0.0, 0.0, 1e-6), (-9.0, -9.0, 0.0), (9.0, -9.0, 0.0), (0.0, 9.0, 0.0)])
    end = start + np.outer((1, 0, 0, 0), (3.0, 0.0, 0.0))
    assert safe_fraction([start, end], 1, 1e-6) == 1.0


@given(seeds)
def test_the_search_finds_each_near_pair_once(seed):
    random = np.random.default_rng(seed)
    faces = np.array([(0, 1, 2), (0, 2, 3)], np.int32)
    both = [CollisionMesh(name, random.random((4, 3)), faces, 0.0, 0.0) for name in "ab"]
    meshes = MeshSet(both)
    meshes.embedding.dynamic_weights[:] = 1.0
    for index in (0, 1):
        meshes.update_bvh(index)
    pairs, _ = search(meshes.arrays, meshes.embedding, Query(*meshes.bvhs, 0.1, 0.2))

    edges = [(0, 1), (1, 2), (0, 2), (2, 3), (0, 3)]
    candidates = [
        ((v + a,), tuple(face + b)) for a, b in ((0, 4), (4, 0)) for v in range(4) for face in faces
    ]
    candidates += [(a, (b[0] + 4, b[1] + 4)) for a in edges for b in edges]
    near = [(a, b) for a, b in candidates if distance(meshes.arrays.rest[[*a, *b]], len(a)) < 0.2]
    found = [
        (tuple(sorted(points[:split])), tuple(sorted(points[split:])))
        for points, split in pairs[["points", "split"]]
    ]
    assert sorted(found) == sorted(near)


def test_a_node_that_is_dragged_far_takes_its_neighbour_along():
    target = PointMasses(
        np.array([(0.0, 0, 0), (1.0, 0, 0)]), np.ones(2), np.zeros(2, np.int32), np.zeros(1, PIECE)
    )
    response = NodeResponse(target, np.ones(2), np.ones(1), np.array([(0.0, 0, 0), (2.1, 0, 0)]))
    limit_edge_lengths(np.array([(0, 1)], np.int32), response, 1.1)
    assert response.forces[:, 0] == pytest.approx((1.0, 1.1))


def test_a_pile_is_the_same_on_any_number_of_threads():
    balls = [
        Jelly(ball((0.1 * i, 0.0, 0.3 + 0.55 * i), 0.25, rings=30), tet_count=800) for i in range(3)
    ]
    results = []
    for count in (1, 2, 5):
        threads.set_thread_limit(count)
        try:
            results.append(
                np.concatenate(
                    squash([*balls, Jelly(box(0.5, (1, 0, 0.3)), tet_count=8000)], 8, [floor()])[0],
                    axis=1,
                )
            )
        finally:
            threads.set_thread_limit(0)
    assert np.array_equal(results[0], results[1]) and np.array_equal(results[0], results[2])


def squeezed(seed):
    """The step, after a heavy body has hit four layers of a sheet that lie on another one."""
    random, gap = np.random.default_rng(seed), 0.01
    corners = np.array([(-1.0, -1.0, 0.0), (1.0, -1.0, 0.0), (0.0, 1.0, 0.0)])
    nodes = corners + gap * np.arange(6)[:, None, None] * (0, 0, 1)
    nodes[..., :2] += 0.4 * random.normal(size=(6, 3, 2))
    nodes, faces = nodes.reshape(-1, 3), np.arange(18, dtype="i4").reshape(6, 3)

    def mesh(name, rows, others, **more):
        own, triangles, names = rows.ravel(), faces[: len(rows)], frozenset(others)
        carriers = np.repeat(own[:, None], 4, axis=1)
        return CollisionMesh(name, nodes[own], triangles, gap / 2, 0, names, carriers, **more)

    meshes = [mesh("sheet", faces[1:5], ["bottom", "sheet", "top"], codim=Codim(2.0))]
    meshes += [mesh("bottom", faces[:1], ["sheet"]), mesh("top", faces[5:], ["sheet"])]
    masses, pieces = np.repeat([1e4, 1, 1, 1, 1, 1e4], 3), np.repeat(np.arange(6, dtype="i4"), 3)
    target = PointMasses(nodes.copy(), masses, pieces, np.zeros(6, PIECE))
    step = ContactStep(meshes, neighbours_in(18, faces), target, np.zeros(18, bool))
    embedding = step.meshes.embedding
    embedding.weights[:12], embedding.weights[12:] = (1.0, 0.0, 0.0, 0.0), 0.25
    embedding.dynamic_weights[:], embedding.animated[:] = 1.0, 0.0
    step.teleport(nodes)
    target.positions[15:, 2] -= 8.0 * gap
    step.linearise()
    step.advance(nodes)
    step.teleport(nodes)
    step.linearise()
    return step


@pytest.mark.parametrize("seed", range(40))
def test_a_squeezed_fold_passes_the_push_on_and_does_not_cross_itself(seed):
    step = squeezed(seed)
    assert step.repair_count > 0 and (0, 0) not in step.take_intersections()
