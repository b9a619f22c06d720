import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from physbake.core.elasticity.sweeps import SUBSTITUTE, SWEEP, Cycle, run_sweeps
from physbake.core.numerics.blocks import BlockMatrix
from physbake.core.numerics.dissection import dissect
from physbake.core.numerics.factor import factorise
from physbake.core.numerics.graphs import components, lists_of, neighbours_in


@given(st.integers(2, 90), st.integers(0, 999))
def test_a_quasi_definite_system_is_solved(count, seed):
    random = np.random.default_rng(seed)
    points = random.random((count, 3))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    linked = distances <= np.sort(distances, axis=1)[:, min(3, count - 1), None]
    linked |= linked.T
    dense = random.normal(size=(4 * count,) * 2) * np.kron(linked, np.ones((4, 4))) / 40.0
    dense += dense.T + np.diag(np.tile((1.0, 1.0, 1.0, -1.0), count))
    rows, columns = np.nonzero(linked)
    blocks = dense.reshape(count, 4, count, 4)[rows, :, columns]
    root = dissect(points, neighbours_in(count, np.column_stack([rows, columns])[rows != columns]))
    wanted = random.normal(size=4 * count)
    vector = (dense @ wanted).reshape(count, 4).astype(np.float32)
    matrix = BlockMatrix(lists_of(count, rows, columns), np.ascontiguousarray(blocks))
    unused = [np.zeros(1, np.uint32)] * 2 + [vector] * 2
    sweeps = np.array([(SUBSTITUTE, 0, count, 0, 0, 0, 0.0)], SWEEP)
    run_sweeps(Cycle(sweeps, *unused, factorise(matrix, root), vector, 0, vector), sweeps)
    assert vector.ravel() == pytest.approx(wanted, abs=1e-4)


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), min_size=1, max_size=14))
def test_components_are_what_can_be_reached(edges):
    tails, heads = np.array(edges).T
    links = np.eye(12)
    links[tails, heads] = links[heads, tails] = 1.0
    labels = components(12, tails, heads)
    assert np.array_equal(labels[:, None] == labels, np.linalg.matrix_power(links, 12) > 0.0)
    assert set(labels) == set(range(labels.max() + 1))
