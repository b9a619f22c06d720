"""Ropes in liquids and on grains, and one fluid in another."""

import numpy as np
import pytest

from physbake.tests.scenes.fluid import brick
from physbake.tests.scenes.pairs import FPS, Shot, centres

ROPE_VOLUME = 0.4 * np.pi * 0.01**2


def in_a_tank(frames, kind, depth=0.2, density=1000.0, **settings):
    shot = Shot(frames, brick((-0.25, -0.2, 0.0), (0.25, 0.2, 2.0)))
    getattr(shot, kind)(
        "b", (0, 0, depth / 2), (0.5, 0.4, depth), 0.2 * depth * density, **settings
    )
    return shot


@pytest.mark.parametrize(("density", "height"), [(500.0, 0.2), (1000.0, 0.1), (3000.0, 0.01)])
def test_a_rope_floats_hovers_or_sinks_by_its_density(density, height):
    shot = in_a_tank(36, "liquid")
    shot.rope("a", (0.0, 0.0, 0.1), (0.4, 0.0, 0.0), density * ROPE_VOLUME)
    assert centres(shot.run()["a"])[-6:, 2].mean() == pytest.approx(height, abs=0.02)


def test_a_rope_sinks_at_the_speed_of_a_cylinder():
    shot = in_a_tank(14, "liquid", depth=0.5)
    shot.rope("a", (0.0, 0.0, 0.44), (0.4, 0.0, 0.0), 3000.0 * ROPE_VOLUME)
    terminal = np.sqrt(np.pi * 0.01 * 9.81 * 2.0 / 1.2)
    speeds = -np.diff(centres(shot.run()["a"])[:, 2]) * FPS
    assert speeds[-4:].mean() == pytest.approx(terminal, rel=0.25)


@pytest.mark.parametrize("material", ["SAND", "BEADS"])
def test_a_rope_stays_on_top_of_grains(material):
    shot = in_a_tank(48, "grains", depth=0.17, density=1600.0, material=material)
    shot.rope("a", (0.0, 0.0, 0.22), (0.4, 0.0, 0.0), 0.1)
    found = shot.run()
    heights, surface = centres(found["a"])[24:, 2], 2.0 * centres(found["b"])[-1, 2]
    assert heights[-1] == pytest.approx(surface, abs=0.03) and np.ptp(heights) < 0.005


@pytest.mark.parametrize(("below", "above"), [("SAND", "BEADS"), ("SNOW", "SAND")])
def test_one_heap_bears_another(below, above):
    shot = in_a_tank(24, "grains", material=below)
    shot.grains("a", (0.0, 0.0, 0.3), (0.5, 0.4, 0.16), 20.0, material=above)
    assert np.percentile(shot.run()["a"][0][-1, :, 2], 10) == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize(("material", "floats"), [("SAND", False), ("SNOW", True)])
def test_sand_sinks_in_water_and_snow_floats(material, floats):
    shot = in_a_tank(36, "liquid", depth=0.3)
    shot.grains("a", (0.0, 0.0, 0.35), (0.12, 0.12, 0.08), 0.5, material=material)
    assert (centres(shot.run()["a"])[-1, 2] > 0.15) == floats


def test_sand_raises_the_water_by_the_volume_of_its_grains():
    shot = in_a_tank(36, "liquid")
    shot.grains("a", (0.0, 0.0, 0.3), (0.5, 0.4, 0.12), 38.4)
    heights = shot.run()["b"][0][:, :, 2]
    rise = np.percentile(heights[-1], 98) - np.percentile(heights[0], 98)
    assert rise == pytest.approx(38.4 / 2650.0 / 0.2, rel=0.15)


def test_liquids_of_two_methods_keep_their_joint_volume():
    shot = in_a_tank(30, "liquid", depth=0.16)
    shot.sph("a", (0.0, 0.0, 0.24), (0.5, 0.4, 0.12), 24.0)
    heights = np.concatenate([each[0][-1, :, 2] for each in shot.run().values()])
    assert 2.0 * heights.mean() == pytest.approx(0.28, rel=0.1)
