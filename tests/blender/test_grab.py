"""Dragging things into their start state."""

import bpy
import numpy as np
import pytest

from physbake.addon.demo import props, wardrobe
from physbake.tests.scenes.blender import bake, motion
from physbake.tests.scenes.keyable import floor
from physbake.tests.scenes.ragdoll import Character, points_of


def sheet(**settings):
    line = np.linspace(0.0, 1.0, 17)
    cloth = wardrobe.sheet("Cloth", wardrobe.lattice(line, line, 0.01))
    props.paint(cloth, "Pins", [vertex.co.x > 0.99 for vertex in cloth.data.vertices])
    return props.add_cloth(cloth, **settings)


def rope():
    line = props.edges_through("Rope", np.linspace((0, 0, 0.02), (1, 0, 0.02), 21))
    return props.add_rope(line, pin_start=False, pin_end=False)


def jelly():
    return props.add_soft_body(props.block("Jelly", (0.4,) * 3, (0.2, 0.2, 0.2)), tet_count=600)


def first_points(obj):
    bpy.context.scene.frame_end = 2
    bake()
    return motion(obj, [1])[0].reshape(-1, 3)


def data_counts():
    return [len(each) for each in (bpy.data.objects, bpy.data.meshes, bpy.data.node_groups)]


@pytest.mark.parametrize("build", [sheet, rope, jelly])
def test_the_place_that_is_dragged_starts_at_the_hand(build):
    floor()
    body, goal = build(), np.array([-0.3, 0.1, 0.7])
    held = np.linalg.norm(first_points(body), axis=1).argmin()
    bpy.ops.physbake.clear()
    props.select_only(body)
    before = data_counts()
    assert bpy.ops.physbake.grab(start=(0, 0, 0), end=goal) == {"FINISHED"}
    assert data_counts() == before
    assert np.linalg.norm(first_points(body)[held] - goal) < 0.08


def test_a_ragdoll_is_dragged_by_a_limb():
    character = Character("mannequiny", running=False).fall((0, 0, 0), (0, 0, 0), 0.2, release=2)
    character.floor()
    points = points_of(character.rig)
    hand, goal = points[:, 0].argmax(), np.array([0.5, 0.0, 2.6])
    props.select_only(character.rig)
    bpy.ops.physbake.grab(start=points[hand], end=goal, seconds=1.5)
    bake()
    bpy.context.scene.frame_set(2)
    points = points_of(character.rig)
    assert np.linalg.norm(points[hand] - goal) < 0.15 and points[:, 2].min() > 0.1


def test_a_pull_against_pins_does_not_overstretch_it():
    floor()
    props.select_only(cloth := sheet(pin_group="Pins"))
    bpy.ops.physbake.grab(start=(0, 0.5, 0), end=(-3.0, 0.5, 0.0))
    assert -0.1 < first_points(cloth)[:, 0].min() < 0.0


def test_a_miss_changes_nothing():
    props.select_only(cloth := sheet())
    with pytest.raises(RuntimeError, match="near the place"):
        bpy.ops.physbake.grab(start=(5, 5, 5))
    assert "physbake_start" not in cloth and not cloth.modifiers
