"""Joints between bodies of any kinds, against theory."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest

from physbake.tests.scenes.cloth import Sheet, Wig, panel, stretch_of
from physbake.tests.scenes.core import box
from physbake.tests.scenes.pairs import ALL, FPS, Shot, centres
from physbake.tests.scenes.rigid import ALONG_Y, G

KINDS, SIZE = ["rigid", "ragdoll", "soft", "cloth", "rope"], (0.2, 0.5, 0.1)
WEIGHTLESS = {"gravity": (0.0, 0.0, 0.0)}


def with_box(frames, at=(0.0, 0.0, 0.0), mass=2.0):
    shot = Shot(frames)
    shot.rigid("a", at, (0.1, 0.1, 0.1), mass)
    return shot


@pytest.mark.parametrize("mass_ratio", [1.0, 1e-3])
@pytest.mark.parametrize(("first", "second"), list(combinations_with_replacement(KINDS, 2)))
def test_one_body_tows_another_and_they_keep_their_momentum(first, second, mass_ratio):
    shot = Shot(10)
    getattr(shot, first)("a", (0.0, 0.0, 0.0), SIZE, 1.0, (0.0, -1.0, 0.0))
    getattr(shot, second)("b", (0.0, 0.56, 0.0), SIZE, mass_ratio)
    shot.join("a", "b", (0.0, 0.28, 0.0), type="LOCK")
    found = shot.run(**WEIGHTLESS)
    a, b = (centres(found[name])[:, 1] for name in "ab")
    m_a, m_b = (found[name][1].sum() for name in "ab")
    assert np.diff(m_a * a + m_b * b)[2:].mean() * FPS == pytest.approx(-m_a, rel=0.02)
    assert (b - a).max() < 0.62 and ("rope" in (first, second) or (b - a).min() > 0.48)


@pytest.mark.parametrize("kind", KINDS)
def test_a_body_hangs_until_it_is_let_go(kind):
    shot, controls = Shot(30), np.zeros((30, 4))
    controls[:20, 3] = 1.0
    getattr(shot, kind)("a", (0.0, 0.0, 0.0), SIZE, 2.0)
    shot.join("", "a", (0.0, 0.24, 0.0), controls=controls)
    heights = centres(shot.run()["a"])[:, 2]
    assert -0.32 < heights[:21].min() < -0.15 and heights[:21].max() < 0.01
    assert np.diff(heights[21:], 2) * FPS**2 == pytest.approx(-G, rel=0.02)


@pytest.mark.parametrize("kind", ["BALL", "HINGE", "DISTANCE"])
def test_a_pendulum_keeps_its_length_and_its_period(kind):
    shot = with_box(49, at := (np.sin(0.2), 0.0, -np.cos(0.2)))
    shot.join("", "a", (0.0, 0.0, 0.0), ALONG_Y, at if kind == "DISTANCE" else None, type=kind)
    path = centres(shot.run()["a"])
    assert np.linalg.norm(path, axis=1) == pytest.approx(1.0, abs=1e-3)
    assert path[:, 0] == pytest.approx(at[0] * np.cos(np.sqrt(G) * np.arange(49) / FPS), abs=0.01)


def test_limits_stop_a_hinge_a_ball_and_a_slider():
    def end_of(turn, **settings):
        shot = with_box(24, (0.5, 0.0, 0.0))
        shot.join("", "a", (0.0, 0.0, 0.0), turn, use_limits=True, **settings)
        return centres(shot.run()["a"])[-1, 2]

    assert end_of(ALONG_Y, type="HINGE", max_angle=0.5) == pytest.approx(-0.24, abs=0.005)
    assert end_of((0, 0, 0), type="BALL", max_swing=0.5) == pytest.approx(-0.24, abs=0.005)
    assert end_of((0, 0, 0), type="SLIDER", min_travel=-0.3) == pytest.approx(-0.3, abs=0.002)


def test_a_spring_sags_as_its_frequency_says():
    shot = with_box(36)
    shot.join("", "a", (0.0, 0.0, 0.0), type="SLIDER", frequency=2.0, damping=1.0)
    assert centres(shot.run()["a"])[-1, 2] == pytest.approx(-G / (4.0 * np.pi) ** 2, rel=0.02)


@pytest.mark.parametrize(
    ("motor", "controls", "height"),
    [
        ("SPEED", (0.5, 100, 0, 1), 0.5),
        ("GOAL", (0, 100, 0.3, 1), 0.3),
        ("SPEED", (1, G, 0, 1), -G / 4),
    ],
)
def test_a_motor_lifts_what_its_strength_allows(motor, controls, height):
    shot = with_box(25)
    shot.join("", "a", (0.0, 0.0, 0.0), controls=controls, type="SLIDER", motor=motor)
    assert centres(shot.run()["a"])[-1, 2] == pytest.approx(height, rel=0.02)


@pytest.mark.parametrize("ratio", [0.9, 1.1])
def test_a_joint_breaks_under_more_than_its_force(ratio):
    shot = with_box(12)
    shot.join("", "a", (0.0, 0.0, 0.0), type="LOCK", break_force=2.0 * G * ratio)
    assert (centres(shot.run()["a"])[-1, 2] < -0.1) == (ratio < 1.0)


def test_a_joint_catches_a_body_where_it_is():
    shot, controls = with_box(12), np.zeros((12, 4))
    controls[6:, 3] = 1.0
    shot.join("", "a", (0.0, 0.0, 0.0), controls=controls, type="LOCK")
    assert centres(shot.run()["a"])[6:, 2] == pytest.approx(-G / 2.0 * (6 / FPS) ** 2, abs=2e-3)


CORNERS = [(x, y, 0.0) for x in (-0.5, 0.5) for y in (-0.5, 0.5)]


def under_a_falling_crate():
    """50 kg land on 400 g of cloth at 4.5 m/s. Returns the shot, and a corner's finder."""
    shot = Shot(20)
    shot.rigid("a", (0.0, 0.0, 1.2), (0.3, 0.3, 0.3), 50.0)
    shot.cloth("b", (0.0, 0.0, 0.0), (1.0, 1.0, 0.0), 0.4, stretch=2e4)
    return shot, lambda cloth: cloth[:, np.linalg.norm(cloth[0] - CORNERS[0], axis=1).argmin()]


def rebound(body):
    """Its greatest speed upward, over its greatest downward."""
    rises = np.diff(centres(body)[:, 2])
    return rises.max() / -rises.min()


def test_joints_on_a_cloth_stay_shut_when_a_load_lands_on_it():
    shot, corner_of = under_a_falling_crate()
    for corner in CORNERS:
        shot.join("b", "", corner, type="BALL", radius=0.0)
    found = shot.run()
    assert np.linalg.norm(corner_of(found["b"][0]) - CORNERS[0], axis=1).max() < 0.002
    assert rebound(found["a"]) < 0.6


def test_ropes_keep_hold_of_a_cloth_when_a_load_lands_on_it():
    shot, corner_of = under_a_falling_crate()
    for name, corner in zip("cdef", CORNERS, strict=True):
        at = np.add(corner, (0.0, 0.0, 0.5))
        shot.rope(name, at, (0, 0, 1.0), 0.05, pins=(1, 1), holders=("", "b"))
    found = shot.run()
    gaps = np.linalg.norm(corner_of(found["b"][0]) - found["c"][0][:, -1], axis=1)
    gaps -= gaps[0]  # The cloth starts clear of the ropes.
    assert gaps.max() < 0.012 and gaps[-1] < 0.003 and rebound(found["a"]) < 0.9


def test_stitches_keep_a_cloth_on_two_ropes_when_a_load_lands_on_it():
    shot, _ = under_a_falling_crate()
    is_edge = shot.stitch_between_ropes(0)
    found = shot.run()
    lines = np.concatenate([np.linspace(found[e][0][:, :-1], found[e][0][:, 1:], 20) for e in "cd"])
    gaps = np.linalg.norm(found["b"][0][:, is_edge, None] - lines[:, :, None], axis=4)
    gaps = gaps.min(axis=(0, 3)).max(axis=1)
    assert gaps.max() < gaps[10] + 0.02 and gaps[10] < 0.025 and rebound(found["a"]) < 0.9


def test_a_joint_on_a_rope_stays_shut_when_its_load_jerks_it():
    shot = Shot(24)
    shot.rigid("a", (0.0, 0.0, -0.6), (0.2, 0.2, 0.2), 50.0, velocity=(0.0, 0.0, 3.0))
    shot.rope("b", np.zeros(3), (0, 0, 1.0), 0.05, pins=(0, 1), holders=("", "a"))
    shot.join("b", "", (0.0, 0.0, 0.5), type="BALL")
    assert shot.run()["b"][0][:, 0, 2] == pytest.approx(0.5, abs=0.002)


HEM = (0.0, 0.0, -1.0)


def loaded_curtain(frames, is_pinned=True, velocity=(0.0, 0.0, 0.0)):
    """90 g of cloth "b" hang from the origin. 20 kg "a" are under its hem, between two vertices."""
    shot, (points, triangles) = Shot(frames), panel((0.6, 1.0), (7, 10), (0.0, -0.5, 0.0))
    points = points[:, [0, 2, 1]]
    sheet = Sheet((points, triangles), paints={"pin_group": (points[:, 2] > -0.01) * is_pinned})
    shot.bodies.append(sheet.body("b", frozenset(), frames, shot.channels))
    shot.rigid("a", (0.0, 0.0, -1.4), (0.2, 0.2, 0.2), 20.0, velocity)
    return shot


def stretches(cloth):
    """On each frame, the most that two points are apart, over the way along the threads."""
    ways = abs(cloth[0, :, None] - cloth[0]).sum(axis=2) + 1e-9
    return (np.linalg.norm(cloth[:, :, None] - cloth[:, None], axis=3) / ways).max(axis=(1, 2))


@pytest.mark.parametrize("how", ["ball", "rod", "rope", "hooks"])
def test_a_curtain_bears_two_hundred_times_its_weight(how):
    shot = loaded_curtain(12, is_pinned=how != "hooks")
    for x in (-0.3, 0.0, 0.3) if how == "hooks" else ():
        shot.join("", "b", (x, 0.0, 0.0))
    if how == "rope":
        shot.rope("c", np.array((0, 0, -1.15)), (0, 0, 0.3), 0.02, pins=(1, 1), holders=("b", "a"))
    else:
        shot.join(
            "b", "a", HEM, **({"to": (0, 0, -1.4), "type": "DISTANCE"} if how == "rod" else {})
        )
    found = shot.run()
    drops = -1.4 - centres(found["a"])[:, 2]
    assert drops.max() < 0.07 and drops[8:] == pytest.approx(0.025, abs=0.015)
    assert stretches(found["b"][0])[8:].max() < 1.06


@pytest.mark.parametrize("how", ["over a ledge", "by stitches", "by two corners"])
def test_no_edge_of_a_curtain_passes_its_max_stretch_however_it_hangs(how):
    flat, triangles = panel((0.6, 1.0), (14, 20), (0.0, -0.5, 0.0))
    points, is_top = flat[:, [0, 2, 1]], flat[:, 1] > -0.01
    wall, paints = box((1.0, 0.1, 0.1), (0.0, 0.0, 0.06)), {"pin_group": is_top}
    if how == "over a ledge":
        wall = box((1.0, 0.5, 0.2), (0.0, 0.262, -0.512))
        points[:, 1:] = np.column_stack([(0.4 + flat[:, 1]).clip(0.0), flat[:, 1].clip(max=-0.4)])
    elif how == "by stitches":
        paints = {"stitch_group": is_top}
    else:
        paints["pin_group"] = is_top & (abs(flat[:, 0]) > 0.29)
    shot, met = Shot(10, wall), frozenset(["wall 0"])
    cloth = Sheet((points, triangles), paints=paints).body("b", met, shot.frames, shot.channels)
    shot.bodies.append(replace(cloth, stitched_to=met))
    shot.rigid("a", (0.0, 0.0, -1.4), (0.2, 0.2, 0.2), 20.0)
    shot.join("b", "a", HEM)
    found = shot.run()
    assert centres(found["a"])[:, 2].min() > -1.48
    strains = stretch_of((points, triangles), found["b"][0])
    assert strains.max() < 0.1 and strains[6:].max() < cloth.settings.max_stretch


@pytest.mark.parametrize("speed", [-1.5, 1.5])  # Along its diagonals, and across them.
def test_a_load_that_swings_on_a_curtain_does_not_stretch_it(speed):
    shot = loaded_curtain(14, velocity=(speed, 0.0, 0.0))
    shot.join("b", "a", HEM)
    assert stretches(shot.run()["b"][0]).max() < 1.1


def test_a_curtain_bears_a_load_that_is_stitched_to_it():
    shot = loaded_curtain(12)
    shot.rigids.clear()
    shot.rigid("a", (0.0, 0.0, -1.11), (0.2, 0.2, 0.2), 20.0)
    cloth = shot.bodies[0]
    is_near = np.linalg.norm(cloth.rest - HEM, axis=1) < 0.05
    paints = {**cloth.paints, "stitch_group": 1.0 * is_near}
    shot.bodies[0] = replace(cloth, meets=ALL, paints=paints, stitched_to=frozenset("a"))
    found = shot.run()
    assert centres(found["a"])[:, 2].min() > -1.17 and stretches(found["b"][0])[8:].max() < 1.1


def test_a_weight_hangs_from_hair():
    shot, strand = with_box(12, (0.0, 0.0, -0.55), 1.0), np.linspace((0, 0, 0), (0, 0, -0.5), 10)
    wig = Wig(strand[None], panel((0.1, 0.1), (2, 2)))
    shot.bodies.append(wig.body("b", frozenset(), shot.frames, shot.channels))
    shot.join("b", "a", strand[-1])
    found = shot.run()
    assert found["b"][0][:, -1, 2] == pytest.approx(-0.5, abs=0.003)
    assert centres(found["a"])[:, 2] == pytest.approx(-0.55, abs=0.015)


def test_a_rope_does_not_rebound_from_a_limit():
    shot = Shot(18)
    shot.rope("a", np.array((0.0, 0.0, -0.25)), (0, 0, 0.5), 0.05)
    shot.join("", "a", (0.0, 0.0, 0.0), type="SLIDER", use_limits=True, min_travel=-0.4)
    assert shot.run()["a"][0][9:, 0, 2] == pytest.approx(-0.4, abs=0.03)


def test_a_spring_on_a_link_bears_the_whole_ragdoll():
    shot = Shot(30)
    shot.ragdoll("a", (0.0, 0.0, 0.0), SIZE, 2.0)
    shot.join("", "a", (0.0, 0.0, 0.0), type="SLIDER", frequency=1.5, damping=1.0)
    middle_link = shot.run()["a"][0][-1, 4:8]
    assert middle_link[:, 2].mean() == pytest.approx(-G / (3.0 * np.pi) ** 2, rel=0.03)


def test_a_joint_holds_the_link_that_it_is_inside():
    shot = Shot(8)
    shot.ragdoll("a", (0.0, 0.0, 0.0), SIZE, 2.0)
    shot.join("", "a", (0.0, -0.13, 0.0), type="LOCK")
    first_link = shot.run()["a"][0][:, :4]
    assert abs(first_link - first_link[0]).max() < 0.002


def test_a_rod_with_a_curtain_on_many_joints_falls_freely():
    shot = Shot(10)
    shot.rigid("a", (0.0, 0.5, 0.1), (1.2, 0.1, 0.1), 100.0)
    shot.cloth("b", (0.0, 0.0, 0.0), (1.0, 1.0, 0.0), 0.1)
    for x in np.linspace(-0.5, 0.5, 13):
        shot.join("a", "b", (x, 0.5, 0.0), type="BALL", radius=0.0)
    accelerations = np.diff(centres(shot.run()["a"])[:, 2], 2) * FPS**2
    assert accelerations[2:].mean() == pytest.approx(-G, rel=0.002)


@pytest.mark.parametrize(("light", "load"), [("rope", "soft"), ("cloth", "ragdoll")])
def test_a_load_falls_freely_with_what_is_joined_to_it(light, load):
    shot = Shot(6)
    getattr(shot, load)("a", (0.0, 0.0, 0.0), SIZE, 50.0)
    getattr(shot, light)("b", (0.0, 0.56, 0.0), SIZE, 0.1)
    shot.join("a", "b", (0.0, 0.31, 0.0), type="BALL")
    accelerations = np.diff(centres(shot.run()["a"])[:, 2], 2) * FPS**2
    assert accelerations[1:].mean() == pytest.approx(-G, rel=0.001)


@pytest.mark.parametrize("kind", ["LOCK", "HINGE"])  # The hinge's axis is upright.
def test_a_joint_without_a_radius_holds_a_soft_bar_level(kind):
    width, speed = 0.05, 300.0
    shot = Shot(12)
    shot.soft("a", (0.0, 0.0, 0.0), (width, 1.0, width), 2.0, speed=speed)
    shot.join("", "a", (0.0, 0.5, 0.0), type=kind, radius=0.0)
    heights = centres(shot.run()["a"])[:, 2]
    # A cantilever's mean sag is w L^4 / (20 E I). One that is let go reaches twice that.
    sag = G * 12.0 / (20.0 * (speed * width) ** 2)
    assert -2.0 * sag < heights.min() and heights.max() < 0.005
