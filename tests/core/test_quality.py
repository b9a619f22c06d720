"""The gauge is shown made-up results, whose figures are known."""

import numpy as np
import pytest

from physbake.core.convex.rigid_pieces import pieces_of
from physbake.core.geometry.polyline import Strand
from physbake.core.model.rigid import Rigid, Rigids, RigidTrack
from physbake.core.model.rope import Rope, RopeTrack
from physbake.core.model.scene import Collider, Scene, Stage
from physbake.core.model.soft import Soft
from physbake.core.model.source import ArraySource
from physbake.core.model.tracks import Frame, VertexTrack
from physbake.core.settings.collider import ColliderSettings
from physbake.core.settings.rigid import RigidSettings
from physbake.core.settings.rope import RopeSettings
from physbake.core.settings.soft import SoftSettings
from physbake.core.world.gauge import Gauge
from physbake.tests.scenes.core import box, floor
from physbake.tests.scenes.rigid import block, frame

POINTS, TRIANGLES = box(1.0, (0.0, 0.0, 1.0))
CUBE = Soft("it", POINTS, TRIANGLES, SoftSettings(), frozenset(["wall"]))


def qualities(body, tracks, wall, wall_moves=0.0, **channels):
    count = len(tracks)
    rows = {("it", name): [values] * count for name, values in channels.items()}
    rows["wall", "surface"] = np.broadcast_to(wall[0], (count, *wall[0].shape)) + wall_moves
    stage = Stage((body,), (Collider("wall", *wall, ColliderSettings()),))
    gauge = Gauge(Scene((stage,), count, 1.0), ArraySource(rows))
    for number, track in enumerate(tracks):
        gauge.read(0, number, {})
        gauge.add(Frame(number, {"it": track}))
    return gauge.qualities


def of_the_cube(shapes, wall, wall_moves=0.0):
    tracks = [VertexTrack(np.float32(shape - POINTS)) for shape in shapes]
    return qualities(CUBE, tracks, wall, wall_moves, cage=POINTS)["it"]


def test_stretch_and_volume():
    found = of_the_cube([POINTS, POINTS * (1.2, 1, 1), POINTS * (1, 0.7, 1)], floor())
    figures = (found.penetration, found.stretch, found.least_volume, found.most_volume)
    assert figures == pytest.approx((0.0, 0.2, 0.7, 1.2))


@pytest.mark.parametrize("wall", [floor(), box(10.0, (0.0, 0.0, -5.0))], ids=["open", "closed"])
def test_penetration_is_the_worst_depth_whichever_moves(wall):
    drops = np.array([0.0, 0.6, 0.8, 0.1])[:, None, None] * (0.0, 0.0, 1.0)
    assert of_the_cube(POINTS - drops, wall).penetration == pytest.approx(0.3)
    assert of_the_cube([POINTS] * 4, wall, drops).penetration == pytest.approx(0.3)


def test_going_round_the_edge_of_a_table_is_no_penetration():
    path = np.array([(0, 0, 0), (9, 0, -0.2), (9, 0, -2), (0, 0, -2)])[:, None]
    assert of_the_cube(POINTS + path, floor(size=4.0)).penetration == 0.0


def test_each_rigid_body_has_its_own_figure():
    form = block(1.0)
    members = tuple(Rigid(name, form, frame(), RigidSettings()) for name in "ab")
    tracks = [RigidTrack(np.array([frame((0, 0, 1)), frame((3, 0, z))])) for z in (1.0, 0.4)]
    found = qualities(Rigids("it", members, pieces_of), tracks, floor())
    assert (found["a"].penetration, found["b"].penetration) == pytest.approx((0.0, 0.1))
    assert found["a"].stretch is None


def test_a_ropes_stretch_is_over_its_length():
    points, gaps = np.linspace((0, 0, 1), (2, 0, 1), 5), np.arange(5) == 4
    rope = Rope("it", (Strand(points, np.full(4, 0.5)),), RopeSettings(), frozenset())
    tracks = [RopeTrack(points * (scale, 1, 1), gaps, np.zeros((2, 3))) for scale in (1.0, 1.05)]
    assert qualities(rope, tracks, floor(), lengths=[2.0])["it"].stretch == pytest.approx(0.05)
