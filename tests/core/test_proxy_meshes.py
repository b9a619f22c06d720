"""Proxy meshes: decimation, the sides of thick sheets, details, and the surface that follows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from physbake.core import storage
from physbake.core.geometry.barycentric import distances_to, nearest_points
from physbake.core.geometry.borders import border_edges
from physbake.core.geometry.decimate import decimate
from physbake.core.geometry.normals import area_vectors, vertex_normals
from physbake.core.geometry.smooth_binding import SmoothBinding, VertexRotations
from physbake.core.geometry.weld import is_watertight, welded
from physbake.core.model.cloth_proxy import build_proxy_mesh
from physbake.core.numerics.graphs import edge_keys, two_colouring
from physbake.core.settings.cloth import ClothSettings
from physbake.core.solvers.deformable.cloth.solver import ClothSolver
from physbake.core.threads import set_thread_limit
from physbake.tests.scenes.cloth import Sheet, hang, panel
from physbake.tests.scenes.core import ball, box, floor

SEEDS = st.integers(0, 2**32 - 1)
FEW = settings(max_examples=10)


def together(*meshes):
    starts = np.cumsum([0, *(len(points) for points, _ in meshes)])
    triangles = [each + at for (_, each), at in zip(meshes, starts, strict=False)]
    return np.vstack([points for points, _ in meshes]), np.vstack(triangles).astype(np.int32)


def solidified(mesh, thickness):
    points, front = mesh
    back = points - thickness * vertex_normals(points, front)
    (a, b), n = border_edges(front).T, len(points)
    rim = np.column_stack([a, b, b + n, a, b + n, a + n]).reshape(-1, 3)
    return np.vstack([points, back]), np.vstack([front, front[:, ::-1] + n, rim]).astype(np.int32)


def square(cells, size=1.0, centre=(0.0, 0.0, 0.0)):
    return panel((size, size), (cells, cells), centre)


def proxy_of(mesh, paints=None, seams=(), **chosen):
    seams = np.array(seams, np.int32).reshape(-1, 2)
    return build_proxy_mesh(*mesh, seams, paints or {}, ClothSettings(**chosen))


def euler_characteristic(triangles):
    edges = np.unique(edge_keys(triangles, np.roll(triangles, 1, axis=1)))
    return len(np.unique(triangles)) - len(edges) + len(triangles)


def decimated(points, triangles, length):
    free = np.zeros(len(points), np.int32)
    return decimate(points, triangles, length, free, free > 0)


def bent(points, radius):
    """Rolled round the y axis, without strain at z = 0."""
    x, y, z = points.T
    return np.column_stack(
        [(radius + z) * np.sin(x / radius), y, (radius + z) * np.cos(x / radius)]
    )


@FEW
@given(SEEDS)
def test_decimation_leaves_even_triangles_that_cover_the_same_square(seed):
    points, triangles = square(50)
    is_inner = abs(points).max(axis=1) < 0.499
    points[is_inner, :2] += np.random.default_rng(seed).uniform(-0.005, 0.005, (is_inner.sum(), 2))
    coarse, survivors = decimated(points, triangles, 0.08)
    areas = area_vectors(points, coarse)[:, 2] * np.sign(area_vectors(points, triangles)[0, 2])
    sides = np.linalg.norm(points[coarse] - points[np.roll(coarse, 1, axis=1)], axis=2)
    assert areas.sum() == pytest.approx(1.0)
    assert (2.0 * areas / sides.max(axis=1) ** 2).min() > 0.1
    assert 0.7 * 0.08 < sides.min() < sides.max() < 3.0 * 0.08
    assert np.median(sides) > 0.08
    assert np.array_equal(np.unique(survivors), np.unique(coarse))


@FEW
@given(SEEDS, st.floats(0.1, 3.0))
def test_decimation_keeps_the_topology(seed, length):
    points, triangles = ball((0.0, 0.0, 0.0), 1.0, 16)
    _, chosen, closed = welded(points, triangles)
    assert is_watertight(decimated(points[chosen], closed, length).triangles)
    holed = closed[np.random.default_rng(seed).random(len(closed)) > 0.03]
    coarse = decimated(points[chosen], holed, length).triangles
    assert euler_characteristic(coarse) == euler_characteristic(holed)


def test_a_colouring_ignores_the_pair_that_contradicts_earlier_ones():
    colours = two_colouring(3, np.array([(0, 1), (1, 2), (0, 2)]), np.array([False, True, False]))
    assert colours[0] == colours[1] != colours[2]


@pytest.mark.parametrize(
    ("mesh", "chosen"),
    [
        (square(223, 1.5), {}),
        (together(*(square(12, 1.0 - 0.2 * k, (0.0, 0.0, 0.004 * k)) for k in range(3))), {}),
        (together(square(12), square(4, 0.2, (0.0, 0.0, 0.1))), {}),
        (ball((0.0, 0.0, 0.0), 0.3), {}),
        (solidified(square(12, 0.5), 0.08), {}),
        (solidified(square(12), 0.01), {"pressure": 10.0}),
        (solidified(square(12), 0.01), {"proxy": "NEVER"}),
        (square(12), {"proxy": "ALWAYS"}),
    ],
    ids=["fine", "stack", "apart", "balloon", "cushion", "air bed", "never", "light"],
)
def test_an_ordinary_cloth_is_simulated_as_it_is(mesh, chosen):
    assert proxy_of(mesh, **chosen) is None


@FEW
@given(SEEDS, st.floats(0.002, 0.02), st.floats(0.2, 2.0))
def test_a_dirty_thick_sheet_gives_its_middle_surface(seed, thickness, radius):
    flat, triangles = square(16)
    points, triangles = solidified((bent(flat, radius), triangles), thickness)
    rng = np.random.default_rng(seed)
    triangles = np.where(rng.random((len(triangles), 1)) < 0.5, triangles, triangles[:, ::-1])
    radii = np.hypot(points[:, 0], points[:, 2])
    points = points[triangles.ravel()]  # Each face has its own vertices.
    proxy = proxy_of((points, np.arange(len(points), dtype=np.int32).reshape(-1, 3)))
    assert proxy.vertex_count == len(flat)
    assert proxy.thickness == pytest.approx(thickness, rel=0.05)
    lifted = points + proxy.lifts[:, None] * vertex_normals(points, proxy.triangles)
    x, _, z = lifted[proxy.triangles].T
    assert np.hypot(x, z) == pytest.approx(radii.mean(), abs=0.05 * thickness)


def test_close_layers_are_each_bound_to_their_own_proxy():
    flat, triangles = square(60)
    layers = [(bent(np.add(flat, (0.0, 0.0, z)), 0.2), triangles) for z in (0.0, 0.001)]
    proxy = proxy_of(together(*layers), proxy="ALWAYS", proxy_vertices=300)
    assert proxy.vertex_count == pytest.approx(300, rel=0.5)
    assert np.array_equal(proxy.corners[:, 0] // len(flat), np.arange(2 * len(flat)) // len(flat))


def test_pins_keep_their_lines_and_single_vertices():
    points, _ = mesh = square(60)
    is_line = (abs(points[:, 0]) < 1e-9) & (abs(points[:, 1]) < 0.301)
    pins = np.where(is_line, 1.0, 0.5 * (np.arange(len(points)) == 500))
    proxy = proxy_of(mesh, {"pin_group": pins}, proxy="ALWAYS", proxy_vertices=200)
    kept = np.unique(proxy.triangles)
    assert 500 in kept
    assert np.ptp(points[kept[is_line[kept]], 1]) == pytest.approx(0.6)
    assert proxy.weights[is_line][~is_line[proxy.corners[is_line]]] == pytest.approx(0.0, abs=1e-9)


def test_the_surface_that_follows_is_rounder_than_the_proxy_and_keeps_its_offsets():
    (rest, triangles), (fine, _) = square(10), square(47, 0.7)
    queries = np.vstack([fine, np.add(fine, (0.0, 0.0, 0.01))])
    binding = SmoothBinding(rest, queries, *nearest_points(rest, triangles, queries))
    rotations = VertexRotations(rest, triangles)(points := bent(rest, 0.25))
    flat, smooth = (binding.place(points, rotations, bulge) for bulge in (0.0, 1.0))
    sagitta = 0.1**2 / (8.0 * 0.25)
    errors = [np.linalg.norm(each - bent(queries, 0.25), axis=1).max() for each in (flat, smooth)]
    assert errors[0] == pytest.approx(sagitta, rel=0.05)
    assert errors[1] < 0.1 * sagitta
    assert np.linalg.norm(np.subtract(*np.split(smooth, 2)), axis=1) == pytest.approx(0.01)


def test_a_button_underneath_stays_out_of_the_floor():
    mesh = together(square(12, centre=(0.0, 0.0, 0.05)), box(0.012, (0.1, 0.1, 0.043)))
    (shown,), _ = hang([Sheet(mesh)], 12, [floor()])
    assert 0.0 < shown[-1, :, 2].min() < 0.006


def test_a_coarse_pocket_does_not_sink_into_the_cloth_under_it():
    sheet, pocket = square(20, centre=(0.0, 0.0, 0.31)), square(1, 0.15, (0.0, 0.0, 0.312))
    (shown,), _ = hang([Sheet(together(sheet, pocket))], 10, [ball((0.0, 0.0, 0.0), 0.3)])
    cloth, corners = np.split(shown[-1], [len(sheet[0])])
    diagonal = np.intersect1d(*pocket[1])
    assert corners[diagonal, 2].mean() > cloth[:, 2].max()
    assert distances_to(cloth, sheet[1], corners).max() < 0.03


def test_dense_panels_are_sewn_at_every_stitch():
    left, right = (square(40, 0.5, (x, 0.0, 0.0)) for x in (-0.3, 0.3))
    ends = [np.flatnonzero(abs(points[:, 0]) < 0.051) for points, _ in (left, right)]
    seams = np.column_stack([ends[0], ends[1] + len(left[0])])
    chosen = {"proxy": "ALWAYS", "proxy_vertices": 200, "sewing_time": 0.2}
    points, _ = mesh = together(left, right)
    simulated = proxy_of(mesh, seams=seams, **chosen).seams
    assert len(simulated) < len(seams) / 3
    assert np.ptp(points[simulated, 1]) == pytest.approx(0.5)
    (shown,), _ = hang([Sheet(mesh, seams=seams, **chosen)], 10)
    assert abs(np.subtract(*shown[-1, seams.T])).max() < 1e-6
    assert np.ptp(shown[-1, seams, 1]) == pytest.approx(0.5, rel=0.02)


def test_any_number_of_threads_gives_the_same_bits():
    mesh, results = solidified(square(50), 0.005), []
    paints = {"pin_group": mesh[0][:, 1] > 0.49}
    try:
        for count in (1, 2):
            set_thread_limit(count)
            results.append(hang([Sheet(mesh, paints=paints, proxy_vertices=200)], 4)[0])
    finally:
        set_thread_limit(0)
    assert np.array_equal(*results)


def test_a_body_with_a_proxy_survives_a_checkpoint(tmp_path):
    mesh, channels = together(solidified(square(8), 0.01), box(0.02, (0.0, 0.0, 0.012))), {}
    body = ClothSolver.body_class(Sheet(mesh).body("Cape", frozenset(), 1, channels))
    body.is_released, sample = True, {("Cape", "cage"): mesh[0]}
    storage.write(tmp_path / "body.zip", body)
    restored, nodes = storage.read(tmp_path / "body.zip"), bent(body.point_masses.positions, 0.5)
    assert np.array_equal(restored.track(nodes, sample).offsets, body.track(nodes, sample).offsets)


def test_scraps_on_a_garment_ride_along_and_a_loose_vertex_stays():
    triangle = np.array([[0, 1, 2]])
    line = np.outer((0.0, 1.0, 2.0), (0.01, 0.0, 0.0)), triangle
    fleck = np.array([(0.1, 0.1, 0.002), (0.11, 0.1, 0.002), (0.1, 0.11, 0.002)]), triangle
    mesh = together(square(7), line, fleck, (np.ones((1, 3)), triangle[:0]))
    (shown,), _ = hang([Sheet(mesh, drag=0.0)], 4)
    falls = mesh[0][:, 2] - shown[-1, :, 2]
    (plain,), _ = hang([Sheet(square(7), drag=0.0)], 4)
    assert falls[:-1] == pytest.approx(-plain[-1, 0, 2], abs=1e-5)
    assert falls[-1] == 0.0
