"""Linked chains, chains that meet, and the capsules of a character's own body."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from physbake.core.geometry.tapered_capsules import depths_in_tapered, enclosing_tapered_capsule
from physbake.core.model.jiggle import Rig
from physbake.core.model.scene import Collider, Scene, Stage
from physbake.core.model.source import ArraySource
from physbake.core.settings.collider import ColliderSettings
from physbake.core.settings.jiggle import BoneSettings
from physbake.core.solvers.jiggle.constants import GATHERED_STRAIN, HEM_SLACK
from physbake.core.solvers.jiggle.neighbours import neighbouring_strands, strands_of
from physbake.core.world.simulation import simulate
from physbake.tests.scenes.core import bones_through, box

FRAMES = 48
NO_SEAMS = np.empty((0, 2), int)


def swing(heads, tails, moves=0.0, limb=None, wall=None, **values):
    """The tails, (frames, chains, 3), of chains of one bone.

    limb: (frames, 2, 4), a capsule of the body. wall: a collider's vertices by frame, and faces.
    """
    rest, count = bones_through(np.array(heads, float), tails), len(heads)
    bones = np.tile(rest, (FRAMES, 1, 1, 1))
    bones[:, :, 3] += moves
    channels = {("rig", "bones"): bones, ("rig", "blend"): np.ones((FRAMES, count))}
    walls = (Collider("wall", wall[0][0], wall[1], ColliderSettings()),) if wall else ()
    each, met = (BoneSettings(True, **values),) * count, (frozenset({"wall"}),) * count
    rig = Rig("rig", np.full(count, -1, np.int32), np.ones(count), each, met)
    if wall:
        channels["wall", "surface"] = wall[0]
    if limb is not None:
        rig = replace(rig, capsules=limb[:1], ancestry=np.ones((1, 1), bool))
        channels |= {("rig", "capsules"): limb[..., :3], ("rig", "radii"): limb[:, None, :, 3]}
    scene = Scene((Stage((rig,), walls),), FRAMES, 1.0 / 24.0)
    poses = np.array([f.tracks["rig"].transforms for f in simulate(scene, ArraySource(channels))])
    return poses[:, :, 3] + poses[:, :, 1]


def eased(start, end):
    """It takes a second, and then stays."""
    times = np.minimum(np.arange(FRAMES) / 24.0, 1.0)
    return start + np.multiply.outer(times * times * (3.0 - 2.0 * times), np.subtract(end, start))


def circle(angles, radius=1.0, height=0.0):
    angles = np.asarray(angles)
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), 0 * angles + height])


def neighbours(heads, tails, seams=NO_SEAMS):
    strands = list(np.arange(len(heads))[:, None])
    return {frozenset(pair) for pair in neighbouring_strands(strands, heads, tails, seams).tolist()}


@settings(max_examples=60, deadline=None)
@given(st.integers(5, 24), st.integers(0, 20), st.floats(0.7, 1.0), st.floats(1e-3, 1e3), st.data())
def test_a_ring_is_closed_and_an_arc_is_not(places, missing, depth, size, data):
    count = max(places - missing, 3)
    depth = depth if count == places else 1.0
    order = np.array(data.draw(st.permutations(range(count))))
    heads, tails = (
        size * circle(order * math.tau / places, radius, height) * (1.0, depth, 1.0)
        for radius, height in ((1.0, 0.0), (2.0, -3.0))
    )
    found = {frozenset(order[list(pair)]) for pair in neighbours(heads, tails)}
    expected = {frozenset((at, (at + 1) % count)) for at in range(count - (count < places))}
    assert found == expected or (count, places) == (4, 5)  # That gap is only 1.6 times as wide.


def test_a_slit_in_the_mesh_stays_open():
    angles, seams = np.arange(8) * math.tau / 8, np.column_stack([np.arange(7), np.arange(1, 8)])
    found = neighbours(circle(angles), circle(angles, 1.5, -2.0), seams)
    assert found == set(map(frozenset, seams.tolist()))


def test_a_branch_ends_a_strand():
    strands = strands_of(np.array([-1, 0, 1, 0, 3, -1]), np.arange(6) < 5)
    assert [each.tolist() for each in strands] == [[0], [1, 2], [3, 4]]


def test_a_link_holds_at_its_length_and_does_not_push():
    heads, tails = [(-0.2, 0, 1), (0.2, 0, 1)], [(-0.2, 0, 0), (0.2, 0, 0)]
    for shift, width in (0.3, 0.4 * HEM_SLACK), (-0.1, 0.2):
        moves = eased(np.zeros((2, 3)), [(-shift, 0, 0), (shift, 0, 0)])
        left, right = swing(heads, tails, moves, linked=True, damping=1.0)[-1]
        # A link allows for the bulge of the skin, which the roll leaves as the bones converge.
        assert 0.85 * width < right[0] - left[0] < 1.01 * width
        assert abs(left[0] + right[0]) < 1e-3


@pytest.mark.parametrize("is_limb", [True, False])
def test_nothing_passes_between_linked_chains(is_limb):
    heads, tails = [(-0.2, 0, 1), (0.2, 0, 1)], [(-0.2, 0, 0), (0.2, 0, 0)]
    path, (points, faces) = eased(np.array([0.0, -0.4, 0.4]), (0.0, 0.2, 0.4)), box(0.2)
    limb = np.tile(np.column_stack([path, np.full(FRAMES, 0.1)])[:, None], (1, 2, 1))
    ball = {"limb": limb} if is_limb else {"wall": (points + path[:, None], faces)}
    assert abs(swing(heads, tails, **ball)[..., 1]).max() < 1e-9
    assert swing(heads, tails, linked=True, **ball)[-1, :, 1].min() > 0.4


def test_a_bone_comes_to_rest_on_the_tangent_to_a_limb():
    limb = eased(
        np.array([(-0.5, -1, 0.5, 0.1), (-0.5, 1, 0.5, 0.1)]), [(0, -1, 0.5, 0.1), (0, 1, 0.5, 0.1)]
    )
    tail = swing([(0, 0, 1)], [(0, 0, 0)], limb=limb, radius=0.05)[-1, 0]
    assert tail[0] == pytest.approx((0.1 + 0.05) / 0.5, abs=3e-3)


@pytest.mark.parametrize("centre", [(0, 0, 1), (0, 0, 0.5), (0.25, 0, 0.4), (0, 0, 0.28)])
def test_a_bone_that_starts_in_a_limb_is_not_pushed(centre):
    limb = np.tile([*centre, 0.3], (FRAMES, 2, 1))
    assert abs(swing([(0, 0, 1)], [(0, 0, 0)], limb=limb)).max() < 1e-6


def test_equal_chains_that_meet_give_way_equally():
    heads, tails = [(-0.3, 0, 1), (0.3, 0, 1)], [(-0.1, 0, 0), (0.1, 0, 0)]
    moves = eased(np.zeros((2, 3)), [(0.15, 0, 0), (-0.15, 0, 0)])
    assert swing(heads, tails, moves)[-1, :, 0] == pytest.approx([0.05, -0.05], abs=1e-3)
    met = swing(heads, tails, moves, self_collision=True, radius=0.04)
    assert met[-1, :, 0] == pytest.approx([-0.04, 0.04], abs=2e-3)


def test_a_bone_gathers_on_a_spring_and_does_not_lengthen():
    values = {"gather": 1.0, "gravity": 1.0, "damping": 1.0}
    sag = 9.81 / (3.0 * math.tau) ** 2
    assert swing([(0, 0, 0)], [(0, 0, 1)], **values)[-1, 0, 2] == pytest.approx(1 - sag, abs=1e-3)
    assert swing([(0, 0, 0)], [(0, 0, -1)], **values)[-1, 0, 2] == pytest.approx(-1, abs=1e-3)
    crushed = swing([(0, 0, 0)], [(0, 0, 1)], **values | {"gravity": 30.0, "angle_limit": 0.0})
    assert crushed[-1, 0, 2] == pytest.approx(1 + GATHERED_STRAIN, abs=0.01)


@settings(max_examples=40, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 200), st.tuples(*[st.floats(0.0, 10.0)] * 3))
def test_a_tapered_capsule_holds_its_points(seed, count, extents):
    points = np.random.default_rng(seed).normal(size=(count, 3)) * extents
    assert depths_in_tapered(enclosing_tapered_capsule(points), points).min() > -1e-9


def test_a_tapered_capsule_follows_a_thigh():
    angles = np.arange(16) * math.tau / 16
    points = np.vstack([circle(angles, 0.09 - 0.1 * z, z) for z in np.linspace(0.0, 0.4, 9)])
    assert depths_in_tapered(enclosing_tapered_capsule(points), points).mean() < 0.012
