"""The preview's speed, and what the add-on costs while it is off."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import bpy

from .. import register, unregister
from ..addon.blender.types import Object
from ..addon.demo import props
from ..addon.demo.scenes import SCENES
from ..addon.preview import scene_state
from ..addon.preview.session import PreviewSession
from ..addon.write import previewed_pose
from ..tests.scenes.characters import MANNEQUINY, character, scene_frames
from .measure import Row, in_fresh_process, peak_growth, race, seconds

_VERTICES, _FRAMES = 15_000, 120
_DEMOS, _WORKER_FRAMES = ("crane", "laundry", "stairs"), 36


def rows() -> Iterator[Row]:
    for name, preset in (("a Jiggle layer", ""), ("the Heavy stack", "HEAVY")):
        rig, _ = _character(preset)
        scene, bone = bpy.context.scene, rig.pose.bones["head"].physbake.jiggle
        scene.physbake.preview = True

        def change(bone: Object = bone) -> None:
            bone.frequency += 0.1
            bpy.context.scene.frame_set(1)

        first, new, again = race(
            3, partial(seconds, change), partial(seconds, _play), partial(seconds, _play)
        )
        what = f"Preview: 15,000 vertices, 20 jiggle bones and {name}"
        yield Row(what, f"{_FRAMES / new:.0f} frames/s", ">= 24", _FRAMES / new >= 24.0)
        yield Row("... frames that are ready", f"{_FRAMES / again:.0f} frames/s")
        yield Row("... the first frame after a change", f"{first:.2f} s", "< 0.2 s", first < 0.2)
        reused, afresh = seconds(bpy.ops.physbake.bake), seconds(bpy.ops.physbake.bake)
        yield Row("... a bake after it, and one afresh", f"{reused:.2f} s, {afresh:.2f} s")
    yield Row("... memory for its 120 frames", f"{in_fresh_process(_memory) / 1e6:.0f} MB")

    # Many short turns, since the difference is far below the noise of a shared machine.
    share = median(_play_after(register) / _play_after(unregister) for _ in range(300)) - 1.0
    register()
    yield Row("Playing that bake: what the add-on adds", f"{share:+.1%}", "< 2%", share < 0.02)


def worker_rows() -> Iterator[Row]:
    """What a window's preview loses by solving in a worker. Each frame is shown, but not drawn."""
    builders: dict[str, Callable[[], object]] = {"the Heavy stack": partial(_character, "HEAVY")}
    for name, build in (builders | {each: SCENES[each] for each in _DEMOS}).items():
        bpy.ops.wm.read_homefile(use_empty=True)
        build()
        there, here = race(5, partial(_session_seconds, True), partial(_session_seconds, False))
        figure = f"{there:.2f} s, {here:.2f} s: {there / here:.2f}"
        yield Row(f"Preview of {name}, with a worker and without", figure)


def _session_seconds(in_window: bool) -> float:
    scene, started = bpy.context.scene, time.perf_counter()
    session = PreviewSession(scene, None, in_window, "")
    for index, frame in enumerate(session.frames[:_WORKER_FRAMES]):
        previewed_pose.restore_all()
        session.hide()
        scene.frame_set(frame)
        list(session.steps_to(index))
        session.return_to_frame(frame, 0.0)
        session.show(frame, index)
        bpy.context.view_layer.update()
    elapsed = time.perf_counter() - started
    assert session.run
    session.run.close()
    scene_state.remove_scratch_data()
    return elapsed


def _memory() -> int:
    register()
    _character("HEAVY")
    bpy.context.scene.physbake.preview = True
    return peak_growth(_play)


def _character(preset: str) -> tuple[Object, Object]:
    rig, body = character(MANNEQUINY, "run")
    props.play_in_a_loop(rig, rig.animation_data.action)
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 1, _FRAMES
    import bmesh  # It exists only once bpy is imported.

    mesh = bmesh.new()
    mesh.from_mesh(body.data)
    bmesh.ops.poke(mesh, faces=mesh.faces[: _VERTICES - len(mesh.verts)])
    mesh.to_mesh(body.data)
    loose = ("spine", "neck", "head", "clavicle", "arm", "hand", "calf", "foot", "ball")
    names = [bone.name for bone in rig.pose.bones if any(each in bone.name for each in loose)]
    props.mark_bones(rig, names[:20])
    props.add_layer(body, "JIGGLE")
    if preset:
        bpy.ops.physbake.skin_preset(preset=preset)
    return rig, body


def _play() -> None:
    for frame in scene_frames():
        bpy.context.scene.frame_set(frame)


def _play_a_little() -> None:
    for frame in range(1, 6):
        bpy.context.scene.frame_set(frame)


def _play_after(switch: Callable[[], None]) -> float:
    switch()
    _play_a_little()
    return seconds(_play_a_little)
