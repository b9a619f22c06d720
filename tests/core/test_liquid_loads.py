"""Light and held bodies in a liquid, and round one."""

import numpy as np
import pytest

from physbake.core.model.rigid import Form
from physbake.tests.scenes.core import box, floor
from physbake.tests.scenes.fluid import brick
from physbake.tests.scenes.pairs import FPS, Shot, centres
from physbake.tests.scenes.rigid import marble


def pool(frames, half_width=0.3, depth=0.3):
    shot = Shot(frames, brick((-half_width, -half_width, 0.0), (half_width, half_width, 3.0)))
    size = (2.0 * half_width, 2.0 * half_width, depth)
    shot.liquid("b", (0.0, 0.0, depth / 2.0), size, 1000.0 * np.prod(size))
    return shot


def test_a_light_tin_full_of_water_stands_still():
    shot, (points, triangles) = Shot(24, floor()), box((0.2, 0.2, 0.3), (0.0, 0.0, 0.0))
    inner = triangles[:, ::-1] + np.int32(len(points))
    tin = Form("tin", np.vstack([points, 0.94 * points]), np.vstack([triangles, inner]))
    shot.rigid("a", (0.0, 0.0, 0.15), None, 0.05, form=tin)
    shot.liquid("b", (0.0, 0.0, 0.08), (0.18, 0.18, 0.14), 4.5, spacing=0.03)
    found = shot.run()
    assert len(found["b"][1]) > 500 and np.ptp(centres(found["a"]), axis=0).max() < 0.002


def test_a_handkerchief_lies_down_on_water():
    shot = pool(20, half_width=0.4)
    shot.cloth("a", (0.0, 0.0, 0.42), (0.4, 0.4, 0.0), 0.024, drag=1.0)
    heights = centres(shot.run()["a"])[:, 2]
    assert heights[6:].min() > 0.22 and heights[6:].max() < 0.33


def test_the_pressure_does_not_spin_a_sunk_ball_up():
    shot = pool(48, depth=0.5)
    shot.rigid("a", (0.0, 0.0, 0.13), None, 14.0, (0.2, 0.0, 0.0), marble(0.12))
    nodes = shot.run()["a"][0]
    speeds = np.linalg.norm(np.diff(nodes, axis=0), axis=2).max(axis=1) * FPS
    assert speeds[-6:].max() < speeds[:6].max()


def test_a_loose_rope_above_a_pool_starts_where_it_is_drawn():
    shot = pool(2)
    shot.rope("a", (0.0, 0.0, 0.4), (0.4, 0.0, 0.0), 0.05, start_at_rest=True)
    assert centres(shot.run()["a"])[0, 2] == pytest.approx(0.4)
