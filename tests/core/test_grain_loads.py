"""Grains come to rest in and on bodies that are held, and bodies come to rest on grains."""

import numpy as np
import pytest

from physbake.core.model.rigid import Form
from physbake.tests.scenes.core import floor
from physbake.tests.scenes.fluid import brick
from physbake.tests.scenes.pairs import FPS, Shot, centres

MATERIALS = ["SAND", "BEADS"]


def crate():
    """An open box of five boards, which is 20 cm wide inside."""
    boards = [brick((-0.12, -0.12, 0.0), (0.12, 0.12, 0.02))]
    for low, high in ((-0.12, -0.1), (0.1, 0.12)):
        boards.append(brick((low, -0.12, 0.02), (high, 0.12, 0.22)))
        boards.append(brick((-0.1, low, 0.02), (0.1, high, 0.22)))
    triangles = [each[1] + len(each[0]) * index for index, each in enumerate(boards)]
    return Form("crate", np.vstack([each[0] for each in boards]), np.vstack(triangles))


def unrest(grains):
    """The RMS vertical speed over the last frames. Sorting by height stands in for identity."""
    heights = np.sort(grains[0][-6:, :, 2], axis=1)
    return np.sqrt(np.mean(np.diff(heights, axis=0) ** 2)) * FPS


def filled_crate(material, mass, *colliders):
    shot = Shot(24, *colliders)
    shot.rigid("a", (0.0, 0.0, 0.0), None, mass, form=crate())
    shot.grains("b", (0.0, 0.0, 0.1), (0.18, 0.18, 0.12), 6.0, spacing=0.03, material=material)
    return shot


@pytest.mark.parametrize("material", MATERIALS)
@pytest.mark.parametrize("mass", [0.06, 3.0])
def test_grains_lie_still_in_a_crate_on_the_floor(material, mass):
    found = filled_crate(material, mass, floor()).run()
    assert unrest(found["b"]) < 0.005 and found["b"][0][6:, :, 2].max() < 0.17
    assert np.ptp(centres(found["a"]), axis=0).max() < 0.003


@pytest.mark.parametrize("material", MATERIALS)
def test_grains_lie_still_in_a_light_crate_that_hangs_from_ropes(material):
    shot = filled_crate(material, 0.5)
    for name, x in (("c", -0.11), ("d", 0.11)):
        shot.rope(name, (x, 0.0, 0.47), (0.0, 0.0, 0.5), 0.1, pins=(1, 1), holders=("", "a"))
    found = shot.run()
    heights = found["b"][0][-1, :, 2]
    assert unrest(found["b"]) < 0.01 and heights.min() > 0.01 and heights.max() < 0.17


def test_a_full_crate_slides_as_far_as_an_empty_one():
    def distance(is_full):
        shot, velocity = Shot(14, floor()), (1.0, 0.0, 0.0)
        shot.rigid("a", (0.0, 0.0, 0.0), None, 0.5, velocity, form=crate())
        if is_full:
            shot.grains("b", (0.0, 0.0, 0.08), (0.2, 0.2, 0.12), 6.0, velocity, spacing=0.03)
        return np.ptp(centres(shot.run()["a"])[:, 0])

    assert distance(True) == pytest.approx(distance(False), rel=0.2)


@pytest.mark.parametrize("material", MATERIALS)
def test_a_pinned_sheet_holds_a_heap_and_sags_as_under_a_solid_of_its_weight(material):
    def run(add, **settings):
        shot = Shot(30)
        shot.cloth("a", (0.0, 0.0, 0.0), (0.8, 0.8, 0.0), 0.1, is_pinned=True, stretch=2e3)
        add(shot, "b", (0.0, 0.0, 0.08), (0.3, 0.3, 0.12), 17.0, **settings)
        found = shot.run()
        return found["b"], found["a"][0][-6:, :, 2].min(axis=1).mean()

    grains, sag = run(Shot.grains, material=material, spacing=0.05)
    assert sag == pytest.approx(run(Shot.rigid)[1], rel=0.25)
    assert grains[0][..., 2].max() < 0.16 and grains[0][-1, :, 2].min() > sag - 0.005
    assert unrest(grains) < 0.02


@pytest.mark.parametrize(("kind", "mass"), [("rigid", 0.12), ("rigid", 2.0), ("ragdoll", 2.0)])
def test_a_body_touches_flat_sand_and_stays_level(kind, mass):
    shot = Shot(40, brick((-0.21, -0.21, 0.0), (0.21, 0.21, 2.0)))
    shot.grains("b", (0.0, 0.0, 0.07), (0.42, 0.42, 0.14), 40.0, spacing=0.035)
    getattr(shot, kind)("a", (0.0, 0.0, 0.22), (0.16, 0.3, 0.1), mass)
    found = shot.run()
    nodes, sand = found["a"][0], found["b"][0][-1]
    top = sand[abs(sand[:, :2]).max(axis=1) < 0.03, 2].max()
    assert centres(found["a"])[-1, 2] - 0.05 == pytest.approx(top, abs=0.008)
    assert np.ptp(nodes[-10:], axis=0).max() < 0.003
    # A box has not tilted, and a round body has not rolled far.
    moves = nodes[-1] - nodes[0]
    assert abs(moves - moves.mean(axis=0)).max() < (0.003 if kind == "rigid" else 0.015)
