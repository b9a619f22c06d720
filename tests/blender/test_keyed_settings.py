"""For every keyable setting, a constant key changes nothing, and another acts from its frame."""

import bpy
import numpy as np
import pytest

from physbake.addon.blender import compat
from physbake.core.settings.declare import specs
from physbake.core.settings.jiggle import BoneSettings
from physbake.core.settings.ragdoll import PartSettings
from physbake.core.settings.skin import LAYER_TYPES
from physbake.core.settings.timing import SceneSettings
from physbake.core.world.kinds import KINDS
from physbake.tests.scenes.blender import bake_and_watch
from physbake.tests.scenes.keyable import LAST_FRAME, SHOTS

CHANGE = 5  # The frame of the key.


def keyable(settings):
    return {name for name, spec in specs(settings).items() if spec.keyable}


def path_of(group, name):
    """Blender 4 cannot find the path of a group on a bone."""
    for bone in group.id_data.pose.bones if getattr(group.id_data, "pose", None) else ():
        for kind in ("jiggle", "ragdoll"):
            if getattr(bone.physbake, kind) == group:
                return f"{bone.path_from_id()}.physbake.{kind}.{name}"
    return group.path_from_id(name)


def key(groups, name, value, frame):
    for group in groups:
        if value is not None:
            setattr(group, name, value)
        group.id_data.keyframe_insert(path := path_of(group, name), frame=frame)
        for curve in compat.curves_of(group.id_data.animation_data):
            for point in curve.keyframe_points if curve.data_path == path else ():
                point.interpolation = "CONSTANT"


def frames_of_a_bake():
    """For each frame, the bytes of all that was simulated."""
    tracks = bake_and_watch().values()
    bpy.ops.physbake.clear()
    return [
        b"".join(np.asarray(e).tobytes() for t in frame for e in t)
        for frame in zip(*tracks, strict=True)
    ]


def built(shot):
    bpy.ops.wm.read_homefile(use_empty=True)
    groups = shot.build()
    bpy.context.scene.frame_end = LAST_FRAME
    return groups if isinstance(groups, list) else [groups]


def test_the_shots_cover_every_keyable_setting():
    groups = {
        SceneSettings,
        *(each.settings for each in (*KINDS.values(), *LAYER_TYPES.values())),
        BoneSettings,
        PartSettings,
    }
    wanted = {(each.__name__, name) for each in groups for name in keyable(each)}
    assert {(e.settings.__name__, name) for e in SHOTS.values() for name in e.values} == wanted


@pytest.mark.parametrize("shot", SHOTS.values(), ids=SHOTS)
def test_a_key_acts_from_its_frame_on_and_a_constant_one_never(shot):
    groups = built(shot)
    plain = frames_of_a_bake()
    for name in keyable(shot.settings):
        key(groups, name, None, 1)
    assert frames_of_a_bake() == plain

    first_changes = {}
    for name, value in shot.values.items():
        key(groups := built(shot), name, None, 1)
        key(groups, name, value, CHANGE)  # The present frame shows this value, until it is set.
        is_same = [a == b for a, b in zip(frames_of_a_bake(), plain, strict=True)]
        first_changes[name] = 1 + [*is_same, False].index(False)
    assert {k: v for k, v in first_changes.items() if not CHANGE <= v <= LAST_FRAME} == {}
