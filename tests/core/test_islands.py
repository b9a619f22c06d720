"""Bodies that never come near each other change no bit, and those that meet later still collide."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest

from physbake.core.geometry.aabbs import any_overlap
from physbake.core.settings.collider import ColliderSettings
from physbake.core.settings.rigid import RigidSettings
from physbake.core.solvers.deformable.system import DeformableSystem
from physbake.core.solvers.fluid.track_collider import ParticleCollider
from physbake.core.threads import set_thread_limit
from physbake.core.world.extents import Extents
from physbake.core.world.simulation import simulate
from physbake.tests.scenes.core import box, floor
from physbake.tests.scenes.pairs import ALL, FPS, Sheet, Shot, centres, panel

KINDS = ["rigid", "ragdoll", "soft", "cloth", "rope", "liquid", "grains"]
SIZE = (0.2, 0.36, 0.16)


def alone(kind):
    def add(shot, names, at, speed):
        getattr(shot, kind)(names[0], np.add(at, (0.0, 0.0, 0.15)), SIZE, 5.0, (0.5, 0.0, -speed))

    return add


def falls_on(thrown, struck):
    def add(shot, names, at, speed):
        getattr(shot, thrown)(
            names[0], np.add(at, (0.0, 0.03, 0.36)), SIZE, 5.0, (0.1, 0.0, -speed)
        )
        getattr(shot, struck)(names[1], np.add(at, (0.0, 0.0, 0.1)), (0.64, 0.48, 0.16), 2.0)

    return add


def hangs(kind):
    def add(shot, names, at, speed):
        line = (np.add(at, (0.0, 0.0, 1.58)), (0, 0, 1.0), 0.1)
        shot.rope(names[1], *line, pins=(1, 1), holders=("", names[0]))
        getattr(shot, kind)(
            names[0], np.add(at, (0.0, 0.0, 1.0)), SIZE, 5.0 * speed, (speed, 0.0, 0.0)
        )

    return add


def jointed(kind):
    def add(shot, names, at, speed):
        getattr(shot, kind)(
            names[0], np.add(at, (0.0, 0.0, 1.0)), SIZE, 5.0 * speed, (speed, 0.0, 0.0)
        )
        shot.join("", names[0], tuple(np.add(at, (0.0, 0.1, 1.0))), type="BALL")

    return add


GROUPS = {
    **{kind: alone(kind) for kind in KINDS},
    **{f"rigid on {kind}": falls_on("rigid", kind) for kind in KINDS[:-1]},
    "ragdoll on cloth": falls_on("ragdoll", "cloth"),
    "cloth on rope": falls_on("cloth", "rope"),
    "hanging rigid": hangs("rigid"),
    "hanging soft": hangs("soft"),
    "jointed ragdoll": jointed("ragdoll"),
    "jointed soft": jointed("soft"),
}


@cache
def motion(near, *far):
    """The far groups come first, so that they change every index. They are faster, too."""
    shot = Shot(7, floor())
    for group, names, y in zip(far, ("cd", "ef"), (-9.0, 9.0), strict=False):
        GROUPS[group](shot, names, np.array([0.0, y, 0.0]), 5.0)
    GROUPS[near](shot, "ab", np.zeros(3), 1.0)
    return shot.run()["a"][0]


@pytest.mark.parametrize(("near", "far"), list(product(KINDS, KINDS)))
def test_a_body_that_never_comes_near_changes_no_bit(near, far):
    assert np.array_equal(motion(near, far), motion(near))


@pytest.mark.parametrize("group", list(GROUPS)[len(KINDS) :])
def test_coupled_groups_that_never_come_near_change_no_bit(group):
    assert np.array_equal(motion(group, group, "rigid on cloth"), motion(group))


@pytest.mark.parametrize("kind", [*KINDS, "sph", "beads"])
@pytest.mark.parametrize("has_floor", [False, True])
def test_a_collider_that_never_comes_near_changes_no_bit(kind, has_floor):
    def run(*colliders):
        shot = Shot(7, *[floor()] * has_floor, *colliders)
        alone(kind)(shot, "a", np.zeros(3), 1.0)
        return shot.run()["a"][0]

    moves = np.outer(np.arange(7), (1.0, 0.0, 0.0))
    assert np.array_equal(run((*box((1.0, 1.0, 1.0), (0.0, 50.0, -3.0)), moves)), run())


@pytest.mark.parametrize(("thrown", "struck"), list(product(["soft", "cloth"], repeat=2)))
def test_deformable_bodies_that_start_far_apart_keep_their_motion_as_their_islands_join(
    thrown, struck
):
    shot = Shot(30)
    getattr(shot, thrown)("a", (0.0, 0.0, 2.0), SIZE, 2.0, (0.0, 0.0, -2.0))
    getattr(shot, struck)("b", (0.0, 0.0, 0.0), (0.64, 0.48, 0.16), 2.0, (0.0, 0.0, 0.5))
    a, b = (centres(body)[:, 2] for body in shot.run(gravity=(0.0, 0.0, 0.0)).values())
    assert np.diff(a)[:17] * FPS == pytest.approx(-2.0, abs=1e-3)
    assert np.diff(a + b)[-1] * FPS == pytest.approx(-1.5, abs=0.08)
    assert np.diff(b)[-1] * FPS < -0.5


@pytest.mark.parametrize(
    ("load", "mass", "is_jointed"),
    [*product(["rigid", "soft", "cloth"], [2.0], [False, True]), ("rigid", 80.0, True)],
)
def test_a_loaded_net_is_not_jolted_when_a_new_island_takes_it_over(
    load, mass, is_jointed, monkeypatch
):
    def run():
        shot = Shot(6)
        shot.cloth("b", (0.0, 0.0, 0.0), (1.0, 1.0, 0.0), 0.5, is_pinned=True, damping=1.0)
        getattr(shot, load)("a", (0.0, 0.0, -0.09 if is_jointed else 0.09), SIZE, mass)
        if is_jointed:
            shot.join("b", "a", (0.0, 0.0, 0.0), type="BALL")
        return centres(shot.run(preroll=1.5)["a"])

    def rebuild_and_watch(system, others):
        if system.context.span.time >= 0.0:
            system._islands = [system._joined([each], False) for each in system._islands]
        watch(system, others)

    undisturbed, watch = run(), DeformableSystem.watch
    monkeypatch.setattr(DeformableSystem, "watch", rebuild_and_watch)
    assert run() == pytest.approx(undisturbed, abs=4e-3 if load == "soft" else 3e-4)


def test_stitches_hold_when_a_cloth_that_comes_before_theirs_joins_their_island():
    shot = Shot(14)
    shot.cloth("a", (0.0, 0.0, 3.0), (0.3, 0.3, 0.0), 0.02, (0.0, 0.0, -3.0))
    shot.cloth("b", (0.0, 0.0, 0.0), (1.0, 1.0, 0.0), 0.2)
    is_edge = shot.stitch_between_ropes(1)
    found = shot.run()
    ropes = np.concatenate([np.linspace(found[e][0][-1, :-1], found[e][0][-1, 1:]) for e in "cd"])
    gaps = np.linalg.norm(found["b"][0][-1, is_edge, None] - ropes.reshape(-1, 3), axis=2)
    assert gaps.min(axis=1).max() < 0.03 and abs(centres(found["a"])[-1, 2]) < 0.4


def test_the_extent_of_a_spinning_body_holds_all_that_shares_its_steps():
    def run(has_plate):
        shot = Shot(24, floor())
        shot.ragdoll("a", np.array((2.6, 0.0, 0.3)), (0.2, 0.6, 0.16), 5.0)
        shot.cloth("c", (2.6, 0.0, 0.6), (0.6, 0.6, 0.0), 0.2)
        if has_plate:
            shot.rigid("b", (0.0, 0.0, 0.6), (0.5, 0.5, 0.1), 5.0)
            spinning = RigidSettings(mass=5.0, spin=(0.0, 0.0, 100.0))
            shot.rigids[-1] = replace(shot.rigids[-1], settings=spinning)
        scene, source = shot.scene()
        for frame in simulate(scene, extents := Extents(scene, source)):
            extents.add(frame)
        return extents.aabbs, frame.tracks["c"].offsets

    (aabbs, offsets), (_, undisturbed) = run(True), run(False)
    assert not np.array_equal(offsets, undisturbed)
    assert any_overlap(aabbs["rigids"], aabbs["a"]) or any_overlap(aabbs["rigids"], aabbs["c"])


def test_a_ragdoll_has_sweeps_though_its_name_has_a_suffix():
    shot = Shot(2)
    shot.ragdoll("a\0ragdoll", np.zeros(3), SIZE, 5.0)
    ((low, high),) = list(simulate(*shot.scene(is_partial=True)))[-1].sweeps[0]
    assert (low < 0.0).all() and (high > 0.0).all()


def test_cloths_in_the_liquid_of_an_earlier_stage_do_not_depend_on_the_threads():
    water = np.mgrid[-2.0:2.0:0.05, -0.7:0.7:0.05, -0.6:0.3:0.05].reshape(3, -1).T

    def run(threads):
        set_thread_limit(threads)
        shot = Shot(6)
        shot.walls = (ParticleCollider("g", ColliderSettings(), 0.05, liquid_density=1000.0),)
        shot.channels["g", "surface"] = np.tile(water, (6, 1, 1))
        shot.channels["g", "velocities"] = np.tile((0.0, 0.0, 1.0), (6, len(water), 1))
        shot.channels["g", "quads"] = np.zeros((6, 0, 4))
        for name, x in (("a", -1.3), ("b", 1.3)):
            sheet = Sheet(panel((0.6, 0.6), (33, 33), (x, 0.0, 0.0)), shot._moves((0, 0, 0)), {})
            shot.bodies.append(sheet.body(name, ALL, 6, shot.channels))
        return [body[0] for body in shot.run().values()]

    try:
        assert np.array_equal(run(1), run(2))
    finally:
        set_thread_limit(0)


def test_a_body_that_outruns_its_island_still_hits_a_sleeping_one(monkeypatch):
    monkeypatch.setattr("physbake.core.solvers.base._MAX_SPEED_GAIN", 0.0)
    shot = Shot(24, floor())
    shot.rigid("a", (-40.0, 0.0, 2.6), (0.2, 0.2, 0.2), 1.0, (60.0, 0.0, 0.0))
    shot.rigid("b", (1.2, 0.0, 0.4), (0.3, 0.8, 0.8), 1.0)
    a, b = (centres(body)[-1, 0] for body in shot.run().values())
    assert b > 5.0 and a < 12.0


@pytest.mark.parametrize("kind", ["soft", "cloth"])
def test_a_body_lands_on_a_collider_that_was_far_away_at_the_start(kind):
    shot = Shot(30, floor())
    getattr(shot, kind)("a", (0.0, 0.0, 4.0), SIZE, 2.0)
    assert -0.03 < shot.run()["a"][0][..., 2].min() < 0.03
