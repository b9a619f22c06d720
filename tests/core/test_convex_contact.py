"""Distances, depths and manifolds of convex shapes, against brute force."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from physbake.core.collision.convex.epa import penetration
from physbake.core.collision.convex.gjk import distance
from physbake.core.collision.convex.sat import separation
from physbake.core.collision.convex.scratch import SCRATCH
from physbake.core.collision.convex.shape import CORE, SURFACE, polyhedron
from physbake.core.geometry.hull import hull_of, without_slivers
from physbake.core.geometry.normals import unit_rows
from physbake.core.geometry.transforms import transform_points
from physbake.core.numerics.vectors import load, load_mat
from physbake.tests.scenes.core import box
from physbake.tests.scenes.rigid import frame

seeds = st.integers(0, 2**32 - 1)


@numba.njit
def _measure(shapes, placement, scratches):
    a, b, pose, up = (
        shapes[0],
        shapes[1],
        (load_mat(placement), load(placement[3])),
        (0.0, 0.0, 1.0),
    )
    apart = distance(a, b, pose, SURFACE, up, np.inf, scratches[0])
    return apart, penetration(a, b, pose, SURFACE, up, scratches[0]), separation(a, b, pose)


def measure(a, b, placement):
    return _measure(np.array([polyhedron(a), polyhedron(b)]), placement, np.zeros(1, SCRATCH))


def random_hull(generator):
    sizes = generator.uniform(0.1, 1.0, 3)
    if generator.random() < 0.4:
        return hull_of(box(2.0 * sizes)[0])
    return without_slivers(hull_of(generator.normal(size=(generator.integers(5, 14), 3)) * sizes))


def best_axis(a, b, placement):
    """The greatest gap along any face's normal, or across any two edges."""
    moved = transform_points(placement, b.vertices)
    edges = [
        (points[hull.triangles] - points[np.roll(hull.triangles, 1, 1)]).reshape(-1, 3)
        for hull, points in ((a, a.vertices), (b, moved))
    ]
    axes = np.concatenate(
        [
            a.planes()[0],
            b.planes()[0] @ placement[:3],
            np.cross(edges[0][:, None], edges[1]).reshape(-1, 3),
        ]
    )
    axes = unit_rows(axes[np.linalg.norm(axes, axis=1) > 1e-9])
    axes = np.concatenate([axes, -axes])
    return ((a.vertices @ axes.T).min(axis=0) - (moved @ axes.T).max(axis=0)).max()


@given(seeds)
def test_distance_and_depth_agree_with_trying_every_axis(seed):
    generator = np.random.default_rng(seed)
    a, b = random_hull(generator), random_hull(generator)
    placement = frame(generator.normal(size=3), generator.normal(size=3) * (seed % 4 > 0))
    (apart, normal, point), expanded, separated = measure(a, b, placement)
    gap, moved = best_axis(a, b, placement), transform_points(placement, b.vertices)
    if gap > 0.0:  # The distance is right if a plane separates the shapes by just that much.
        assert (a.vertices @ normal).min() - (moved @ normal).max() == pytest.approx(
            apart, abs=1e-6
        )
        normals, heights = b.planes()
        on_b = (np.subtract(point, apart * np.array(normal)) - placement[3]) @ placement[:3].T
        assert (normals @ on_b - heights).max() < 1e-6 and (
            a.planes()[0] @ point - a.planes()[1]
        ).max() < 1e-6
    else:
        assert apart == 0.0 and expanded[0] == pytest.approx(gap, abs=1e-4)
        assert separated[0] == pytest.approx(gap, abs=0.02)
        for depth, axis, _ in (expanded, separated):
            assert (a.vertices @ axis).min() - (moved @ axis).max() == pytest.approx(
                depth, abs=1e-3
            )


def test_separating_axes_match_the_textbook():
    a, b = hull_of(box((4.0, 2.0, 9.0))[0]), hull_of(box((2.0, 1.0, 9.0))[0])
    turn = (0.0, 0.0, np.arctan2(0.6, 0.8))
    depth, axis, _ = measure(a, b, frame((2.5, 1.5, 0.0), turn))[2]
    assert (depth, *axis) == pytest.approx((-0.3, -0.8, -0.6, 0.0))
    assert measure(a, b, frame((3.0, 1.8, 0.0), turn))[2][0] == pytest.approx(0.28)


@given(seeds)
def test_a_polyhedron_is_closed_and_holds_its_core(seed):
    hull = random_hull(np.random.default_rng(seed))
    shape = polyhedron(hull)
    vertices, planes = (
        shape["vertices"][: shape["vertex_count"]],
        shape["planes"][: shape["face_count"]],
    )
    assert shape["vertex_count"] - shape["edge_count"] + shape["face_count"] == 2
    assert (vertices[:, CORE] @ planes[:, :3].T < planes[:, 3]).all()
    outlines = np.split(shape["corners"], shape["starts"][1 : len(planes) + 1])
    areas = [
        np.cross(vertices[each, SURFACE], vertices[np.roll(each, -1), SURFACE]).sum(axis=0) / 2.0
        for each in outlines[:-1]
    ]
    assert (areas * planes[:, :3]).sum() == pytest.approx(hull.area, rel=1e-3)
