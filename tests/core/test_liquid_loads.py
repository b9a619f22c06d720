"""Light and held bodies in a liquid, and round one."""

from dataclasses import replace

import numpy as np
import pytest

from physbake.core.model.rigid import Form
from physbake.tests.scenes.cloth import Sheet
from physbake.tests.scenes.core import box, floor
from physbake.tests.scenes.fluid import brick
from physbake.tests.scenes.pairs import ALL, FPS, Shot, blow, centres
from physbake.tests.scenes.rigid import marble


def pool(frames, half_width=0.3, depth=0.3):
    shot = Shot(frames, brick((-half_width, -half_width, 0.0), (half_width, half_width, 3.0)))
    size = (2.0 * half_width, 2.0 * half_width, depth)
    shot.liquid("b", (0.0, 0.0, depth / 2.0), size, 1000.0 * np.prod(size))
    return shot


def test_a_light_tin_full_of_water_stands_still():
    shot, (points, triangles) = Shot(24, floor()), box((0.2, 0.2, 0.3), (0.0, 0.0, 0.0))
    inner = triangles[:, ::-1] + np.int32(len(points))
    tin = Form("tin", np.vstack([points, 0.94 * points]), np.vstack([triangles, inner]))
    shot.rigid("a", (0.0, 0.0, 0.15), None, 0.05, form=tin)
    shot.liquid("b", (0.0, 0.0, 0.08), (0.18, 0.18, 0.14), 4.5, spacing=0.03)
    found = shot.run()
    assert len(found["b"][1]) > 500 and np.ptp(centres(found["a"]), axis=0).max() < 0.002


@pytest.mark.parametrize("mass_ratio", [0.01, 0.03])
def test_water_moves_as_far_as_the_momentum_of_a_light_body_takes_it(mass_ratio):
    body, water = blow("rigid", "liquid", mass_ratio, frames=8).values()
    flown, moved = (centres(each)[3:, 2] - centres(each)[0, 2] for each in (body, water))
    lost = body[1].sum() * (-2.0 * np.arange(3, 8) / FPS - flown)
    assert water[1].sum() * moved == pytest.approx(lost, rel=0.12)


def slab_in_a_pool(density, height, frames, depth=0.2, up=1.0):
    """The path of a slab that is a cell thick, with its heights against gravity."""
    shot = Shot(frames, brick((-0.4, -0.4, 1.5 * up - 1.5), (0.4, 0.4, 1.5 * up + 1.5)))
    shot.liquid("b", (0.0, 0.0, up * depth / 2.0), (0.8, 0.8, depth), 640.0 * depth)
    shot.rigid("a", (0.013, 0.007, up * height), (0.3, 0.3, 0.04), density * 0.0036)
    return centres(shot.run(gravity=(0.0, 0.0, -9.81 * up))["a"]) * (1.0, 1.0, up)


@pytest.mark.parametrize(("density", "depth", "up"), [(2, 0.2, 1), (20, 0.22, 1), (20, 0.2, -1)])
def test_a_very_light_slab_settles_on_the_surface(density, depth, up):
    path = slab_in_a_pool(density, depth + 0.04, 48, depth, up)[-12:]
    assert path[:, 2] == pytest.approx(depth + 0.02 - 0.04 * density / 1000.0, abs=0.006)
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).mean() * FPS < 0.1


def test_a_slab_that_starts_at_its_waterline_stays_there():
    assert slab_in_a_pool(500.0, 0.2, 10)[:, 2] == pytest.approx(0.2, abs=0.004)


def test_a_very_light_slab_rises_no_faster_than_its_added_mass_allows():
    path = slab_in_a_pool(5.0, 0.08, 20)
    # A square plate of the side a has an added mass of 0.455 rho a³, and more between walls.
    acceleration = 9.81 * 0.04 / (0.455 * 0.3)
    assert path[4, 2] - 0.08 < 0.5 * acceleration * (4.0 / FPS) ** 2
    assert 0.19 < path[-1, 2] <= path[:, 2].max() < 0.25


def test_a_handkerchief_lies_down_on_water():
    shot = pool(20, half_width=0.4)
    shot.cloth("a", (0.0, 0.0, 0.42), (0.4, 0.4, 0.0), 0.024, drag=1.0)
    heights = centres(shot.run()["a"])[:, 2]
    assert heights[6:].min() > 0.22 and heights[6:].max() < 0.33


def test_the_pressure_does_not_spin_a_sunk_ball_up():
    shot = pool(48, depth=0.5)
    shot.rigid("a", (0.0, 0.0, 0.13), None, 14.0, (0.2, 0.0, 0.0), marble(0.12))
    nodes = shot.run()["a"][0]
    speeds = np.linalg.norm(np.diff(nodes, axis=0), axis=2).max(axis=1) * FPS
    assert speeds[-6:].max() < speeds[:6].max()


def well(frames):
    """A pool so deep that its pressure far outweighs the lift on a ball."""
    shot = Shot(frames, brick((-0.3, -0.3, 0.0), (0.3, 0.3, 3.0)))
    shot.liquid("b", (0.0, 0.0, 0.45), (0.6, 0.6, 0.9), 324.0, spacing=0.06)
    return shot


def spins(body):
    """In rad/s between each two frames, from the rotation that fits the nodes best."""
    arms = body[0] - centres(body)[:, None]
    left, _, right = np.linalg.svd(np.einsum("n,fni,fnj->fij", body[1], arms[:-1], arms[1:]))
    cosines = (np.einsum("fij,fji->f", left, right) - 1.0) / 2.0
    return np.arccos(np.minimum(cosines, 1.0)) * FPS


def sunk_jelly(frames, spin, is_pinned=False):
    shot, ball = well(frames), marble(0.12)
    mesh = (ball.points + np.array([0.0, 0.0, 0.3]), ball.triangles)
    shot.soft("a", None, (1.0, 1.0, 1.0), 1000.0, mesh=mesh)
    jelly, pins = shot.bodies[-1], is_pinned * 1.0 * (mesh[0][:, 2] == mesh[0][:, 2].max())
    settings = replace(jelly.settings, spin=(0.0, 0.0, spin))
    shot.bodies[-1] = replace(jelly, settings=settings, paints={"pin_group": pins})
    return shot.run()["a"]


@pytest.mark.parametrize("spin", [5.0, 15.0])
def test_a_sunk_soft_ball_loses_its_spin_as_a_rigid_one_does(spin):
    shot = well(18)
    shot.rigid("a", (0.0, 0.0, 0.3), None, 7.1, form=marble(0.12))
    ball = shot.rigids[0]
    shot.rigids[0] = replace(ball, settings=replace(ball.settings, spin=(0.0, 0.0, spin)))
    assert spins(sunk_jelly(18, spin)) == pytest.approx(spins(shot.run()["a"]), rel=0.15)


def test_the_pressure_does_not_spin_a_soft_ball_up_on_its_pin():
    assert spins(sunk_jelly(30, 5.0, is_pinned=True))[6:].max() < 0.5


def test_the_pressure_does_not_spin_a_rising_balloon_up():
    shot, ball = well(16), marble(0.12)
    mesh = (ball.points + np.array([0.0, 0.0, 0.4]), ball.triangles)
    balloon = Sheet(mesh, area_density=25.0, pressure=8000.0, stretch=1e5)
    shot.bodies.append(balloon.body("a", ALL, shot.frames, shot.channels))
    assert spins(shot.run()["a"]).max() < 0.6


def test_a_loose_rope_above_a_pool_starts_where_it_is_drawn():
    shot = pool(2)
    shot.rope("a", (0.0, 0.0, 0.4), (0.4, 0.0, 0.0), 0.05, start_at_rest=True)
    assert centres(shot.run()["a"])[0, 2] == pytest.approx(0.4)
