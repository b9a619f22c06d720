"""Bodies of different kinds in one world: they push each other, or leave each other alone."""

from functools import partial
from itertools import combinations, permutations

import numpy as np
import pytest

from physbake.core.geometry.capsules import capsule_mesh
from physbake.core.model.rigid import Form
from physbake.core.model.scene import Explosion, Stage
from physbake.core.world.simulation import StageSolvers
from physbake.core.world.window import Window
from physbake.tests.scenes.core import ball, floor
from physbake.tests.scenes.fluid import brick
from physbake.tests.scenes.pairs import FPS, Shot, blow, centres

WEIGHTLESS = {"gravity": (0.0, 0.0, 0.0)}
SOLIDS, PARTICLES = ["rigid", "ragdoll", "soft", "cloth", "rope"], ["liquid", "grains"]
FLUIDS = [*PARTICLES, "sph", "beads"]


def speeds(body):
    return np.diff(centres(body)[:, 2]) * FPS


def energies(bodies):
    """Kinetic and potential, of all the bodies together, between each two frames."""
    positions, masses = zip(*bodies.values(), strict=True)
    x, masses = np.concatenate(positions, axis=1), np.concatenate(masses)
    heights, velocities = 0.5 * (x[1:, :, 2] + x[:-1, :, 2]), np.diff(x, axis=0) * FPS
    return (9.81 * heights + 0.5 * (velocities**2).sum(axis=2)) @ masses


@pytest.mark.parametrize(("thrown", "struck"), list(permutations([*SOLIDS, *PARTICLES], 2)))
def test_a_blow_passes_momentum_on_and_gains_no_energy(thrown, struck):
    a, b = blow(thrown, struck, frames=14).values()
    (m_a, v_a), (m_b, v_b) = ((body[1].sum(), speeds(body)) for body in (a, b))
    pair = {thrown, struck}
    assert v_b[-1] < (-0.01 if pair == {"rope", "liquid"} else -0.05)  # A thin line slips through.
    assert m_a * v_a[-1] + m_b * v_b[-1] == pytest.approx(-2.0 * m_a, rel=0.02)
    assert (m_a * v_a**2 + m_b * v_b**2).max() < 1.02 * 4.0 * m_a


@pytest.mark.parametrize("mass_ratio", [1e-3, 1e3])
@pytest.mark.parametrize(("thrown", "struck"), list(combinations(SOLIDS, 2)))
def test_at_a_mass_ratio_of_a_thousand_the_heavy_one_goes_on_and_the_light_one_gives_way(
    thrown, struck, mass_ratio
):
    a, b = map(speeds, blow(thrown, struck, mass_ratio, frames=10).values())
    if mass_ratio > 1.0:
        assert a[-1] == pytest.approx(-2.0, abs=0.02) and -4.0 < b[-1] < -1.5
    else:
        assert b[-1] == pytest.approx(0.0, abs=0.05) and -0.1 < a[-1] < 2.0


@pytest.mark.parametrize("solid", ["rigid", "soft", "cloth"])
@pytest.mark.parametrize("fluid", FLUIDS)
def test_a_light_body_cannot_splash_with_more_energy_than_it_has(fluid, solid):
    a, b = blow(solid, fluid, 1e-3, frames=10).values()
    (m_a, v_a), (m_b, v_b) = ((body[1].sum(), speeds(body)) for body in (a, b))
    assert -0.1 < v_a[-1] < 1.0 and (m_a * v_a**2 + m_b * v_b**2)[-1] < 0.3 * 4.0 * m_a


@pytest.mark.parametrize("solid", ["rigid", "soft"])
@pytest.mark.parametrize("fluid", FLUIDS)
def test_a_heavy_fluid_takes_a_light_body_along_and_is_not_slowed(fluid, solid):
    a, b = map(speeds, blow(fluid, solid, 1e3, frames=10).values())
    assert a[-1] == pytest.approx(-2.0, rel=0.02) and -4.0 < b[-1] < -1.8


@pytest.mark.parametrize("kind", [*SOLIDS, *PARTICLES])
def test_an_explosion_throws_every_kind_but_those_that_it_spares(kind):
    def speed(spares):
        shot, blast = Shot(5), Explosion(1, (0.0, 0.0, -4.0), 8.0, 2.0, frozenset(spares))
        getattr(shot, kind)("a", (0.0, 0.0, 0.0), (0.2, 0.36, 0.16), 5.0)
        return speeds(shot.run(explosions=(blast,), **WEIGHTLESS)["a"])

    assert speed([]) == pytest.approx([0.0, 2.0, 2.0, 2.0], abs=0.03)
    assert speed(["a", "rigids"]) == pytest.approx(0.0, abs=0.01)


@pytest.mark.parametrize("area_density", [1.0, 0.05])
def test_a_net_sags_under_a_stiff_ragdoll_as_under_a_rigid_body_of_its_weight(area_density):
    def sag(add):
        shot = Shot(48)
        shot.cloth("b", (0, 0, 0), (2, 2, 0), 4 * area_density, is_pinned=True, stretch=1e4)
        add(shot, "a", (0.0, 0.0, 0.12), (0.2, 1.2, 0.2), 50.0)
        found = shot.run()
        assert centres(found["a"])[-1, 2] > found["b"][0][-1, :, 2].min()
        assert centres(found["a"])[1:, 2].max() < 0.12
        return found["b"][0][24:, :, 2].min(axis=1).mean()

    locked = {f"{axis}_{end}": 0.0 for axis in ("bend", "side", "twist") for end in ("min", "max")}
    capsule = Form("capsule", *capsule_mesh(np.array([0.0, -0.5, 0.0, 0.0, 0.5, 0.0, 0.1])))
    stiff, rigid = partial(Shot.ragdoll, part=locked), partial(Shot.rigid, form=capsule)
    assert sag(stiff) == pytest.approx(sag(rigid), rel=0.15)


@pytest.mark.parametrize("speed", [15.0, 25.0])
@pytest.mark.parametrize("kind", ["cloth", "soft"])
def test_a_blow_that_crushes_a_ragdoll_against_the_floor_gains_no_energy(kind, speed):
    shot = Shot(7, floor())
    shot.ragdoll("a", (0.0, 0.0, 0.085), (0.64, 0.48, 0.16), 2.0)
    getattr(shot, kind)("b", (0.1, 0.03, 0.6), (0.2, 0.36, 0.16), 3.0, (0.0, 0.0, -speed))
    found = energies(shot.run())
    assert found[1:].max() < found[0]


@pytest.mark.parametrize(("speed", "limit"), [(2.0, 0.0), (3.5, 0.0), (6.0, 0.0), (6.0, 0.3)])
def test_a_ragdoll_that_lands_on_a_net_with_a_light_foot_gains_no_energy(speed, limit):
    shot, leg = Shot(9), [(0.03, 1.8), (0.03, 1.0), (0.05, 0.55), (0.03, 0.15)]
    points = [(x, 0.05, z) for x, z in (*leg, (0.09, 0.08), (0.13, 0.08))]
    ends = {"min": -limit, "max": limit}
    limits = {f"{axis}_{end}": ends[end] for axis in ("bend", "side", "twist") for end in ends}
    shot.chain("a", points, 70.0, (0.0, 0.0, -speed), radius=0.02, part=limits)
    shot.cloth("b", (0.0, 0.0, 0.0), (2.4, 2.4, 0.0), 0.9, is_pinned=True)
    found = shot.run()
    assert energies(found).max() < 1.01 * energies(found)[0]
    toe, net = found["a"][0][:, -4:, 2].mean(axis=1), found["b"][0][..., 2].min(axis=1)
    assert (toe - net).min() > 0.02  # Its radius, so it does not sink into the net.


@pytest.mark.parametrize("struck", ["cloth", "rigid"])
@pytest.mark.parametrize("gap", [0.01, 0.04])
def test_a_soft_body_that_starts_near_another_falls_freely_and_bounces_no_higher(struck, gap):
    shot = Shot(20, floor(-0.2))
    if struck == "cloth":
        shot.cloth("b", (0.0, 0.0, 0.0), (1.0, 1.0, 0.0), 0.5, is_pinned=True)
    else:
        shot.rigid("b", (0.0, 0.0, -0.1), (1.0, 1.0, 0.2), 20.0)
    shot.soft("a", (0.0, 0.0, 0.08 + gap), (0.2, 0.36, 0.16), 2.0)
    heights = centres(shot.run()["a"])[:, 2]
    assert heights[0] - heights[1] == pytest.approx(4.905 / FPS**2, abs=1e-3)
    assert heights[1:].max() < heights[0]


@pytest.mark.parametrize("kind", ["ragdoll", "soft"])
@pytest.mark.parametrize("mass", [0.1, 100.0])
def test_a_body_hangs_from_a_rope_of_a_hundred_grams(kind, mass):
    shot = Shot(36)
    shot.rope("b", (0.0, 0.0, 0.58), (0, 0, 1.0), 0.1, pins=(1, 1), holders=("", "a"))
    getattr(shot, kind)("a", (0.0, 0.0, 0.0), (0.2, 0.36, 0.16), mass)
    found = shot.run()
    lengths = np.linalg.norm(np.diff(found["b"][0], axis=1), axis=2).sum(axis=1)
    assert lengths == pytest.approx(1.0, abs=0.005)
    assert centres(found["a"])[:, 2] == pytest.approx(-0.055, abs=0.065)


def test_a_cloth_falls_through_the_gap_where_a_rope_has_broken():
    shot = Shot(20)
    shot.rope("a", np.zeros(3), (2.0, 0.0, 0.0), 0.2, pins=(1, 1), break_force=5.0)
    shot.cloth("b", (0.0, 0.0, 1.0), (0.5, 0.5, 0.0), 0.1)
    found = shot.run()
    assert centres(found["b"])[-1, 2] == pytest.approx(1.0 - 4.905 * (19 / FPS) ** 2, abs=0.02)


@pytest.mark.parametrize("density", [500.0, 50.0])
def test_a_soft_ball_floats_as_deep_as_its_density_says(density):
    shot, radius = Shot(72, brick((-0.5, -0.5, 0.0), (0.5, 0.5, 2.0))), 0.2
    shot.liquid("b", (0.0, 0.0, 0.25), (1.0, 1.0, 0.5), 500.0, spacing=0.0625)
    shot.soft("a", (0, 0, 0), (1, 1, 1), density, mesh=ball((0.0, 0.0, 0.71), radius), speed=60.0)
    found = shot.run()
    level = 0.5 + found["a"][1].sum() / 1000.0
    depths = np.clip((level - centres(found["a"])[48:, 2]) / radius + 1.0, 0.0, 2.0)
    assert (depths**2 * (3.0 - depths) / 4.0).mean() == pytest.approx(density / 1000.0, abs=0.05)


@pytest.mark.parametrize("material", ["SAND", "BEADS"])
@pytest.mark.parametrize("kind", ["rigid", "soft", "ragdoll"])
def test_a_light_body_comes_to_rest_on_grains(kind, material):
    shot = Shot(40, brick((-0.3, -0.3, 0.0), (0.3, 0.3, 2.0)))
    shot.grains("b", (0.0, 0.0, 0.1), (0.6, 0.6, 0.2), 115.0, material=material)
    getattr(shot, kind)("a", (0.0, 0.0, 0.3), (0.2, 0.36, 0.16), 0.6)
    heights = centres(shot.run()["a"])[-8:, 2]
    # Beads pack 4 cm lower, and keep shifting.
    assert 0.21 < heights.mean() < 0.33 and np.ptp(heights) < 0.03


def test_a_world_of_every_kind_goes_on_from_a_snapshot():
    shot = Shot(12, floor(-0.2))
    shot.cloth("c", (0.0, 0.0, 0.0), (1.4, 1.4, 0.0), 2.0, is_pinned=True)
    shot.rigid("a", (0.3, 0.0, 0.2), (0.2, 0.2, 0.2), 2.0)
    shot.ragdoll("b", (0.0, 0.0, 0.2), (0.1, 0.6, 0.1), 4.0)
    shot.soft("d", (-0.3, 0.0, 0.2), (0.2, 0.2, 0.2), 2.0)
    shot.rope("e", (0.0, 0.2, 0.5), (0.0, 0.0, 0.5), 0.1, pins=(1, 1), holders=("", "b"))
    shot.liquid("f", (0.3, 0.0, 0.5), (0.16, 0.16, 0.16), 4.0)
    shot.grains("g", (-0.3, 0.0, 0.5), (0.16, 0.16, 0.16), 4.0)
    shot.join("a", "b", (0.1, 0.0, 0.2))
    scene, source = shot.scene()
    window = Window(12, 1 / FPS, Stage(()))
    spans = [span for frame in range(12) for span in window.push(source.read(0, frame, {}))]

    def run(solvers, part):
        for span in part:
            solvers.step(span)
        return np.concatenate([track[0].ravel() for track in solvers.tracks().values()])

    first, second = StageSolvers(scene, 0), StageSolvers(scene, 0)
    for solvers in (first, second):
        solvers.launch(spans[0])
    run(first, spans[:7])
    second.restore(first.snapshot())
    assert np.array_equal(run(first, spans[7:]), run(second, spans[7:]))


def test_a_cloth_falls_freely_with_the_ropes_that_are_tied_to_it():
    shot = Shot(10)
    shot.cloth("b", (0.0, 0.0, 0.0), (1.0, 1.0, 0.0), 1.0)
    for name, x in zip("cd", (-0.5, 0.5), strict=True):
        shot.rope(name, np.array((x, 0.5, 0.1)), (0, 0, 0.2), 0.01, pins=(0, 1), holders=("", "b"))
    assert np.diff(speeds(shot.run()["b"])) * FPS == pytest.approx(-9.81, rel=0.01)
