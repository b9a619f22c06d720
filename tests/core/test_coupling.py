"""Rigid bodies with ragdolls and soft bodies: each pushes the other."""

import numpy as np
import pytest

from physbake.core.model.source import Window
from physbake.core.world.simulation import StageSolvers
from physbake.tests.scenes.core import CapsuleChain, Jelly, box, floor
from physbake.tests.scenes.rigid import ALONG_Y, G, Yard, block, marble, tackle


def lying(height=0.06, **settings):
    return CapsuleChain(
        [(-0.6, 0, height), (-0.2, 0, height), (0.2, 0, height), (0.6, 0, height)], **settings
    )


def test_a_body_and_a_ragdoll_share_their_momentum():
    yard = Yard()
    yard.puppets.append(ragdoll := lying(0.0))
    yard.add(
        block(1.4, 0.2, 0.3), (0.0, -0.6, 0.0), mass=ragdoll.masses.sum(), velocity=(0.0, 2.0, 0.0)
    )
    box_speed = np.diff(yard.run(24, gravity=(0, 0, 0))[-2:, 0, 3, 1])[0] * 24
    ragdoll_speed = np.diff(yard.others["ragdoll"][-2:, :, 3, 1].mean(axis=1))[0] * 24
    assert (box_speed, ragdoll_speed) == pytest.approx((1.0, 1.0), abs=0.15)


def test_a_ragdoll_tips_a_seesaw_and_bears_a_box():
    yard = Yard(floor(-0.4))
    yard.puppets.append(
        CapsuleChain([(0.5, -0.4, 0.2), (0.5, 0.0, 0.2), (0.5, 0.4, 0.2)], radius=0.08)
    )
    yard.add(block(2.0, 1.2, 0.05), mass=5.0)
    yard.join(None, 0, turn=ALONG_Y, type="HINGE", use_limits=True, max_angle=0.1)
    assert yard.run(48)[-1, 0, 0, 2] == pytest.approx(-0.1, abs=0.01)
    assert yard.others["ragdoll"][-1, :, 3, 2] == pytest.approx(0.055, abs=0.03)

    yard = Yard(floor())
    yard.puppets.append(lying(0.05))
    yard.add(block(0.5, 0.04, 0.04), (0.0, 0.0, 0.2))
    assert yard.run(8)[-1, 0, 3, 2] == pytest.approx(0.12, abs=0.01)


@pytest.mark.parametrize("mass", [0.05, 20.0, 60.0])
def test_a_body_rests_on_a_soft_body_and_dents_it_as_its_stiffness_says(mass):
    yard = Yard((*floor(), 0.0, {"friction": 0.0}))
    settings = {
        "young_modulus": 5e4,
        "poisson_ratio": 0.0,
        "density": 10.0,
        "damping": 0.5,
        "tet_count": 400,
    }
    yard.jellies.append(Jelly(box((0.4, 0.4, 0.2), (0.0, 0.0, 0.101)), **settings))
    yard.add(block(0.5, 0.5, 0.1), (0.0, 0.0, 0.255), mass=mass)
    heights, dent = yard.run(48)[:, 0, 3, 2], mass * G * 0.2 / (5e4 * 0.16)
    assert (
        0.252 - heights[-8:].mean() == pytest.approx(dent, rel=0.2, abs=2e-3)
        and np.ptp(heights[-8:]) < 2e-3
    )
    assert yard.others["jelly"][-1, :, 2].min() == pytest.approx(-dent, rel=0.2, abs=2e-3)


def test_a_soft_body_and_a_rigid_one_share_their_momentum():
    yard = Yard()
    yard.jellies.append(Jelly(box(0.2), tet_count=300, young_modulus=1e5, velocity=(2.0, 0.0, 0.0)))
    yard.add(block(0.1, 0.4, 0.4), (0.4, 0.0, 0.0), mass=4.0)
    speed = np.diff(yard.run(16, gravity=(0, 0, 0))[[-5, -1], 0, 3, 0])[0] * 6
    soft_speed = np.diff(yard.others["jelly"][[-5, -1], :, 0].mean(axis=1))[0] * 6
    assert speed > 1.3 and 4.0 * speed + 8.0 * soft_speed == pytest.approx(16.0, rel=0.05)


def test_they_all_go_on_from_a_snapshot():
    yard = tackle(6.0)
    yard.colliders.append(floor(-3.0))
    yard.puppets.append(CapsuleChain([(2, 0, -2.6), (2.4, 0, -2.6), (2.8, 0, -2.6)]))
    yard.jellies.append(Jelly(box(0.3, (-2.0, 0.0, -2.84)), tet_count=200))
    yard.add(marble(0.1), (-2.0, 0.0, -2.4))
    yard.add(block(0.3), (2.2, 0.0, -2.84))
    scene, source = yard.scene(14)
    window, solvers = Window(14, 1 / 24), StageSolvers(scene, 0)
    spans = [span for frame in range(14) for span in window.push(source.read(0, frame, {}))]

    def run(part):
        for span in part:
            solvers.step(span)
        return np.concatenate([track[0].ravel() for track in solvers.tracks().values()])

    solvers.launch(spans[0])
    run(spans[:6])
    state, first = solvers.snapshot(), run(spans[6:])
    solvers.restore(state)
    assert np.array_equal(run(spans[6:]), first)
