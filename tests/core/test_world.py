from dataclasses import replace

import numpy as np
import pytest

from physbake.core.convex.rigid_pieces import pieces_of
from physbake.core.errors import BakeError
from physbake.core.model.jiggle import Rig
from physbake.core.model.rigid import Rigid, Rigids
from physbake.core.model.scene import Collider, Scene, Stage
from physbake.core.model.skin import Layer, Skin
from physbake.core.model.soft import Soft
from physbake.core.settings.collider import ColliderSettings
from physbake.core.settings.jiggle import BoneSettings
from physbake.core.settings.rigid import RigidSettings
from physbake.core.settings.skin import JiggleLayerSettings
from physbake.core.settings.soft import SoftSettings
from physbake.core.world.simulation import StageSolvers, simulate
from physbake.core.world.window import Window
from physbake.tests.scenes.cloth import Sheet, Wig, panel
from physbake.tests.scenes.core import CapsuleChain, bones_through, box, floor
from physbake.tests.scenes.rigid import block
from physbake.tests.scenes.rigid import frame as placed
from physbake.tests.scenes.rope import Line

BODIES = {
    "JIGGLE": Rig("rig", np.array([-1]), np.ones(1), (BoneSettings(True),), (frozenset(),)),
    "SKIN": Skin("skin", np.zeros((1, 3)), 1.0, (Layer(JiggleLayerSettings(), np.ones(1)),)),
}
FLOOR, CUBE = floor(-0.6), box(1.0)
SOFT = Soft("soft", *CUBE, SoftSettings(tet_count=500), frozenset({"floor"}))
PUPPET = CapsuleChain([(0, 0, -0.4), (0.4, 0, -0.3), (0.8, 0.2, -0.3)], strength=0.2)
RAGDOLL = replace(PUPPET.body, name="doll", meets=frozenset({"floor"}))
LINE = Line([(0, 0, 0), (1, 0.1, 0)], 20, pins=(1, 0), start_at_rest=False)
RIGID = Rigids(
    "rigids",
    (Rigid("box", block(0.2), placed(turn=(0.3, 0.2, 0.1)), RigidSettings(restitution=0.5)),),
    pieces_of,
)
ROPE = LINE.body("rope", frozenset({"floor"}))
CLOTH = Sheet(panel((1.0, 1.0), (8, 8)), paints={"pin_group": np.arange(81) < 9}).body(
    "cloth", frozenset({"floor"}), 1, {}
)
HAIR = Wig(np.linspace((0, 0, 0.5), (0, 0, 0.8), 5)[None], CUBE).body("hair", frozenset(), 1, {})


class SkinOnBone:
    """A swaying bone, and a vertex on its simulated tail."""

    def __init__(self):
        self.reads = []

    def read(self, stage, frame, earlier):
        self.reads.append((stage, frame, set(earlier)))
        head = np.array([[np.sin(0.4 * frame), 0.0, 0.0]])
        bones = bones_through(head, np.add(head, (0.0, 1.0, 0.0)))
        carrier = earlier["rig"].transforms if earlier else bones
        return {
            ("rig", "bones"): bones,
            ("rig", "blend"): np.ones(1),
            ("skin", "cage"): carrier[:, 3] + carrier[:, 1],
            ("skin", "strength"): np.ones(1),
            ("soft", "cage"): CUBE[0],
            ("cloth", "cage"): CLOTH.rest,
            ("hair", "surface"): CUBE[0] + 0.1 * head,
            ("floor", "surface"): FLOOR[0],
            **{("doll", name): rows[0] for name, rows in PUPPET.channels(1).items()},
            **{("rope", name): rows[0] for name, rows in LINE.channels(1).items()},
        }


def two_stages(frames, **options):
    return Scene(tuple(Stage((body,)) for body in BODIES.values()), frames, 1 / 24, **options)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 12])
def test_every_frame_comes_once_and_later_stages_see_earlier_ones(count):
    source = SkinOnBone()
    frames = [frame for frame in simulate(two_stages(count, preroll=0.1), source) if frame.tracks]
    assert [(frame.number, set(frame.tracks)) for frame in frames] == [
        (number, {"rig", "skin"}) for number in range(count)
    ]
    assert sorted(source.reads) == [
        (stage, frame, {"rig"} if stage else set()) for stage in (0, 1) for frame in range(count)
    ]


def test_frames_are_simulated_only_as_they_are_asked_for():
    source = SkinOnBone()
    next(simulate(two_stages(10_000), source))
    assert max(frame for _, frame, _ in source.reads) < 8


@pytest.mark.parametrize(
    "kind", ["JIGGLE", "SKIN", "SOFT", "RAGDOLL", "ROPE", "RIGID", "CLOTH", "HAIR"]
)
def test_a_solver_goes_on_from_a_snapshot(kind):
    scene, window, source = two_stages(12), Window(12, 1 / 24, Stage(())), SkinOnBone()
    spans = [span for frame in range(12) for span in window.push(source.read(0, frame, {}))]
    ground = Collider("floor", *FLOOR, ColliderSettings())
    bodies = (*BODIES.values(), SOFT, RAGDOLL, ROPE, RIGID, CLOTH, HAIR)
    stage = Stage((next(body for body in bodies if body.kind == kind),), (ground,))
    solver = StageSolvers(replace(scene, stages=(stage,)), 0)

    def run(part):
        for span in part:
            solver.step(span)
        return solver.tracks()[stage.bodies[0].name][0]

    solver.launch(spans[0])
    run(spans[:5])
    state = solver.snapshot()
    first = run(spans[5:])
    solver.restore(state)
    assert np.array_equal(run(spans[5:]), first)


@pytest.mark.parametrize("value", [-1.0, float("nan"), 1e9])
def test_settings_refuse_values_out_of_range(value):
    with pytest.raises(BakeError, match="frequency"):
        BoneSettings(frequency=value)
