"""The elastic solid's solver, and keeping solids apart."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from physbake.core.collision.contact.separation import Separator, Surface
from physbake.core.elasticity.solid import ElasticSolid, Pins, Substance
from physbake.core.geometry.tetrahedra.fill import tetrahedralise
from physbake.core.geometry.tetrahedra.surface import contact_surface
from physbake.core.geometry.weld import is_closed, welded
from physbake.core.numerics.bdf2 import StepSize
from physbake.core.numerics.graphs import neighbours_in
from physbake.core.threads import set_thread_limit
from physbake.tests.scenes.core import Jelly, ball, box, floor, squash
from physbake.tests.theory import is_inside


def sphere(centre=(0.0, 0.0, 0.0), radius=0.5, rings=12):
    points, triangles = ball(centre, radius, rings)
    _, chosen, triangles = welded(points, triangles)
    return points[chosen], triangles


def sag_of_a_cube(count, searches):
    """It hangs from its top, in one step that is long enough to be static."""
    filling = tetrahedralise("cube", *box(1.0), count)
    nodes, nothing = filling.nodes.copy(), np.zeros(len(filling.nodes))
    neighbours = neighbours_in(len(nodes), filling.tetrahedra)
    pins = Pins(nodes[:, 2] > 0.499, nothing)
    solid = ElasticSolid(filling, neighbours, Substance(nothing + 1e6, 0.0, 1000.0), pins)
    falls = np.array([0.0, 0.0, -9.81])
    solid.begin(StepSize(1.0, 1.0, False, 1.0), nodes + falls, nodes, (filling.nodes,) * 2)
    has_converged = solid.solve(np.zeros_like(nodes), nodes, 2e-6, searches)
    return has_converged, filling.nodes[:, 2] - nodes[:, 2], filling.nodes[:, 2] < -0.499


@pytest.mark.parametrize("count", [4_000, 40_000])
def test_a_static_solve_takes_a_few_iterations_however_fine_the_mesh(count):
    has_converged, sags, is_lowest = sag_of_a_cube(count, 12)
    assert has_converged
    assert sags[is_lowest].mean() == pytest.approx(1000.0 * 9.81 / (2.0 * 1e6), rel=0.03)


def test_threads_do_not_change_a_bit_of_a_solve():
    results = []
    try:
        for threads in (1, 2):
            set_thread_limit(threads)
            results.append(sag_of_a_cube(20_000, 4)[1])
    finally:
        set_thread_limit(0)
    assert np.array_equal(*results)


def test_a_dense_mesh_collides_through_no_more_faces_than_a_light_one():
    counts = []
    for rings in (24, 96):
        points, triangles = sphere(rings=rings)
        filling = tetrahedralise("ball", points, triangles, 3000)
        surface = contact_surface(points, triangles, filling, np.inf)
        assert is_closed(filling.refinement.extend(points)[surface.points], surface.triangles)
        counts.append(len(surface.triangles))
    assert counts[1] < 1.3 * counts[0]


@settings(max_examples=15)
@given(st.floats(0.7, 0.99), st.floats(0.25, 0.5), st.integers(0, 99))
def test_two_balls_are_pressed_apart_only_where_they_overlap(nearness, radius, seed):
    direction = np.random.default_rng(seed).normal(size=3)
    centre = direction / np.linalg.norm(direction) * nearness * (0.5 + radius)
    (a, faces), (b, _) = sphere(), sphere(centre, radius)
    separator = Separator([Surface(a, faces, 1e-3), Surface(b, faces, 1e-3)])
    points, left = separator.separated(np.vstack([a, b]), [(0, 1)])
    new_a, new_b = np.split(points, 2)
    assert not len(left)
    assert not is_inside(new_a, new_b, faces).any() and not is_inside(new_b, new_a, faces).any()
    assert np.array_equal(new_a[a @ centre < 0.0], a[a @ centre < 0.0])


def test_parts_that_cross_as_modelled_are_left_so():
    (a, faces), (b, _) = sphere(), sphere((0.45, 0.0, 0.0), 0.2)
    points = np.vstack([a, b])
    separator = Separator([Surface(points, np.vstack([faces, faces + len(a)]), 1e-3)])
    assert np.array_equal(separator.separated(points + 1.0, [(0, 0)])[0], points + 1.0)


def test_a_stack_of_balls_stays_apart_as_it_falls():
    meshes = [sphere((0.02 * i, 0.0, 0.2 + 0.35 * i), 0.15) for i in range(3)]
    shown, notes = squash([Jelly(mesh, tet_count=800) for mesh in meshes], 16, [floor()])
    assert not notes
    for lower, upper in pairwise(shown):
        assert np.linalg.norm(lower.mean(axis=1) - upper.mean(axis=1), axis=1).min() < 0.305
        assert not any(
            is_inside(a, b, meshes[0][1]).any() for a, b in zip(lower, upper, strict=True)
        )


def test_pins_that_pass_through_each_other_leave_the_body_whole():
    (a, faces), (b, _) = sphere(radius=0.2), sphere((0.5, 0.0, 0.0), 0.2)
    points = np.vstack([a, b])
    is_second = np.arange(len(points)) >= len(a)
    moves = np.linspace(0.0, -1.0, 16)[:, None, None] * np.outer(is_second, (1, 0, 0))
    moves = np.concatenate([moves, moves[-1:].repeat(16, axis=0)])
    mesh = (points, np.vstack([faces, faces + len(a)]))
    body = Jelly(mesh, (points[:, 2] > 0.0) * 1.0, moves=moves, self_collision=True, tet_count=1500)
    (shown,), _ = squash([body], 32)
    assert shown[-1] == pytest.approx(points + moves[-1], abs=0.02)
