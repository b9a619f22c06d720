"""A cloth that the core skins to a ragdoll of its own stage."""

from dataclasses import replace

import numpy as np
import pytest

from physbake.core import storage
from physbake.core.geometry.skinning import bind
from physbake.core.geometry.transforms import invert
from physbake.core.model.scene import Stage
from physbake.core.model.wearer import Wearer
from physbake.core.world.simulation import StageSolvers
from physbake.core.world.window import Window
from physbake.tests.scenes.pairs import FPS, Shot, centres


def dressed(frames, velocity):
    """A ragdoll of 4 kg, whose middle bone wears a cloth of 1 kg that is thrown off it."""
    shot = Shot(frames)
    shot.ragdoll("a", (0.0, 0.0, 0.0), (0.1, 0.9, 0.1), 4.0)
    shot.cloth("b", (0.3, 0.0, 0.0), (0.4, 0.2, 0.0), 1.0, damping=0.0)
    cloth, points = shot.bodies[-1], shot.channels["b", "cage"]
    vertices = np.arange(len(cloth.rest), dtype=np.int32)
    binding = bind(len(vertices), [(vertices, np.ones(len(vertices)))])
    shot.bodies[-1] = replace(
        cloth,
        settings=replace(cloth.settings, velocity=velocity),
        paints={"pin_group": 1.0 * (points[0, :, 0] < 0.101)},
        wearer=Wearer("a", binding, np.array([1, -1], np.int32)),
    )
    mounts = np.stack([invert(shot.channels["a", "bones"][0][1]), np.eye(4, 3)])
    shot.channels["b", "mounts"] = np.tile(mounts, (frames, 1, 1, 1))
    shot.channels["b", "unskinned"] = points
    return shot


def test_a_thrown_cloth_draws_its_wearer_along_and_gains_no_energy():
    found = dressed(12, (2.0, 0.0, 0.0)).run(gravity=(0.0, 0.0, 0.0))
    wearer, cloth = (FPS * np.diff(centres(found[name])[:, 0]) for name in "ab")
    assert (4.0 * wearer**2 + cloth**2).max() < 4.0 and cloth.min() > 0.0
    wearer, cloth = wearer[-3:].mean(), cloth[-3:].mean()
    # The pins are a 24th of the cloth. They move with their wearer, and count for no mass.
    assert wearer > 0.25 and 4.0 * wearer + 23 / 24 * cloth == pytest.approx(23 / 12, rel=0.02)


@pytest.mark.parametrize("is_caught", [False, True])
def test_it_goes_on_from_a_stored_snapshot(is_caught, tmp_path):
    shot = dressed(8, (2.0, 0.0, 1.0))
    if is_caught:
        shot.join("", "b", (0.5, 0.0, 0.0))
    scene, source = shot.scene()
    window, first, second = (
        Window(8, 1 / FPS, Stage(())),
        StageSolvers(scene, 0),
        StageSolvers(scene, 0),
    )
    spans = [span for frame in range(8) for span in window.push(source.read(0, frame, {}))]

    def run(solvers, part):
        for span in part:
            solvers.step(span)
        return np.concatenate([track[0].ravel() for track in solvers.tracks().values()])

    for solvers in (first, second):
        solvers.launch(spans[0])
    run(first, spans[:4])
    storage.write(tmp_path / "state", (scene.stages[0].bodies, first.snapshot()))
    second.restore(storage.read(tmp_path / "state")[1])
    assert np.array_equal(run(first, spans[4:]), run(second, spans[4:]))


def test_the_late_release_of_another_cloth_leaves_a_worn_one_alone():
    def height(release):
        shot = dressed(12, (0.0, 0.0, 0.0))
        shot.cloth("c", (8.0, 0.0, 0.0), (0.4, 0.4, 0.0), 0.1)
        shot.bodies[-1] = replace(shot.bodies[-1], release=release)
        shot.channels["c", "cage"] = shot.channels["c", "cage"] * (1.5, 1.0, 1.0)  # It must relax.
        return centres(shot.run()["b"])[:, 2]

    assert height(8) == pytest.approx(height(0), abs=0.03)
