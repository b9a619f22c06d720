"""What theory says of the momentum that fluids and light bodies give each other."""

import numpy as np
import pytest

from physbake.core.model.rigid import Form
from physbake.core.solvers.fluid.ccd import collide_with_walls
from physbake.core.solvers.fluid.solver import ParticleSystem
from physbake.core.solvers.fluid.walls import runs_of, walls_of
from physbake.tests.scenes.core import box
from physbake.tests.scenes.fluid import brick
from physbake.tests.scenes.pairs import FPS, Shot, blow, centres


def tin():
    points, triangles = box((0.22, 0.22, 0.3), (0.0, 0.0, 0.0))
    inner = triangles[:, ::-1] + np.int32(len(points))
    return Form("tin", np.vstack([points, 0.94 * points]), np.vstack([triangles, inner]))


@pytest.mark.parametrize(("mass", "has_rope"), [(0.3, True), (0.05, True), (0.3, False)])
def test_a_light_bucket_of_water_swings_as_a_pendulum(mass, has_rope):
    shot, velocity = Shot(48), (0.8, 0.0, 0.0)
    shot.rigid("a", (0.0, 0.0, 0.0), None, mass, velocity, form=tin())
    shot.liquid("b", (0.0, 0.0, -0.07), (0.2, 0.2, 0.13), 5.2, velocity, spacing=0.03)
    if has_rope:
        shot.rope("c", (0.0, 0.0, 0.65), (0.0, 0.0, 1.0), 0.1, pins=(1, 1), holders=("", "a"))
    else:
        shot.join("a", "", (0.0, 0.0, 1.15))
    x, rate = centres(shot.run()["b"])[:, 0], np.sqrt(9.81 / 1.22)
    assert -x.min() == pytest.approx(0.8 / rate, rel=0.2) and -x.min() > 0.95 * x.max()
    assert x.argmin() / FPS == pytest.approx(1.5 * np.pi / rate, rel=0.08)


@pytest.mark.parametrize("solid", ["cloth", "ragdoll"])
@pytest.mark.parametrize("method", ["liquid", "sph"])
def test_a_liquid_carries_a_body_a_thousand_times_lighter(method, solid, monkeypatch):
    """The liquid's velocities are read, since its volume correction also shifts its positions."""
    speeds, end_frame = [], ParticleSystem.end_frame

    def record(system):
        speeds.append(system.particles.velocities[:, 2].mean())
        end_frame(system)

    monkeypatch.setattr(ParticleSystem, "end_frame", record)
    liquid, body = blow(method, solid, 1e3, frames=12).values()
    assert np.array(speeds) == pytest.approx(-2.0, rel=0.005)
    heights = centres(body)[:, 2]
    # SPH has no suction, so a body may rebound a little.
    slack = 0.02 if method == "liquid" else 0.1
    assert (heights[-1] - heights[5]) * FPS / 6 == pytest.approx(-2.0, rel=slack)
    assert np.linalg.norm(np.diff(body[0], axis=0), axis=2).max() * FPS < 3.0
    if solid == "cloth":
        assert liquid[0][-1, :, 2].min() > body[0][-1, :, 2].min()


def test_a_particle_pushes_a_passing_wall_where_it_touches_it():
    start = np.array([(-1.0, -1.0, 0.0), (1.0, -1.0, 0.0), (0.0, 1.0, 0.0)])
    end, before = start + np.array([0.2, 0.0, 0.1]), np.array([(0.1, 0.0, 0.05)])
    walls = walls_of(start, end, np.int32([(0, 1, 2)]), np.zeros(1), np.int32([0]))
    points = before.copy()
    hits = collide_with_walls(walls, runs_of(1, 1), before, points, np.zeros((1, 3)), 0.001)
    assert hits.on_obstacles(walls, points).weights @ end == pytest.approx(points, abs=0.0011)


@pytest.mark.parametrize("names", ["a", "ac"])
def test_boxes_that_have_come_to_rest_on_sand_do_not_creep(names):
    shot = Shot(72, brick((-0.4, -0.4, 0.0), (0.4, 0.4, 3.0)))
    shot.grains("b", (0.0, 0.0, 0.16), (0.8, 0.8, 0.32), 330.0, spacing=0.08)
    for level, name in enumerate(names):
        shot.rigid(name, (0.05 * level - 0.1, -0.07, 0.5 + 0.3 * level), (0.25, 0.25, 0.25), 3.0)
    found = shot.run()
    assert max(np.ptp(found[name][0][36:], axis=0).max() for name in names) < 1e-4


@pytest.mark.parametrize(("water", "oil"), [("liquid", "sph"), ("sph", "liquid")])
def test_oil_that_is_dropped_into_water_ends_as_a_layer_on_it(water, oil):
    shot = Shot(48, brick((-0.16, -0.12, 0.0), (0.16, 0.12, 2.0)))
    getattr(shot, water)("b", (0.0, 0.0, 0.08), (0.32, 0.24, 0.16), 12.288)
    getattr(shot, oil)("a", (0.04, 0.0, 0.45), (0.16, 0.16, 0.36), 7.37)
    heights = [centres(each)[-1, 2] for each in shot.run().values()]
    assert heights == pytest.approx([0.16 + 0.06, 0.08], abs=0.012)


def test_a_handkerchief_lies_flat_on_an_sph_pool():
    shot = Shot(36, brick((-0.3, -0.3, 0.0), (0.3, 0.3, 3.0)))
    shot.sph("b", (0.0, 0.0, 0.1), (0.6, 0.6, 0.2), 72.0)
    shot.cloth("a", (0.0, 0.0, 0.32), (0.4, 0.4, 0.0), 0.024, drag=1.0)
    heights = shot.run()["a"][0][20:, :, 2]
    assert heights.mean() == pytest.approx(0.2, abs=0.01) and heights.std() < 0.006


def test_a_light_buoy_that_is_moored_under_water_comes_to_rest_above_its_anchor():
    shot = Shot(36, brick((-0.3, -0.3, 0.0), (0.3, 0.3, 3.0)))
    shot.liquid("b", (0.0, 0.0, 0.25), (0.6, 0.6, 0.5), 180.0)
    shot.rigid("a", (0.0, 0.0, 0.3), (0.14, 0.14, 0.14), 0.2, (0.3, 0.0, 0.0))
    shot.rope("c", (0.0, 0.0, 0.12), (0.0, 0.0, 0.22), 0.02, pins=(1, 1), holders=("a", ""))
    buoy = shot.run()["a"]
    assert centres(buoy)[-1] == pytest.approx((0.0, 0.0, 0.3), abs=0.005)
    assert np.linalg.norm(np.diff(buoy[0][-8:], axis=0), axis=2).max() * FPS < 0.05
