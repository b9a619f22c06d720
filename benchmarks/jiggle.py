"""Jiggle bones against Blender's Bake Action, which simulates nothing."""

from collections.abc import Iterator

import bpy
import numpy as np

from ..addon.blender import arrays, compat
from ..addon.blender.types import Object
from ..addon.demo import props
from ..core.arrays import Array
from ..tests.scenes.characters import MANNEQUINY, scene_frames
from ..tests.scenes.skirts import dressed, wear_of
from .measure import Row, peak_growth, race, seconds

FRAMES = 240


def rows() -> Iterator[Row]:
    ours, theirs = race(9, _physbake, _bake_action)
    yield Row("Jiggle: mannequiny, 20 bones, 240 frames", f"{ours:.3f} s")
    yield Row("... Bake Action on those bones", f"{theirs:.3f} s")
    yield Row("... ratio", f"{theirs / ours:.2f}", ">= 1.5", theirs / ours >= 1.5)
    for name, bake in (("physbake", bpy.ops.physbake.bake), ("Bake Action", _run_bake_action)):
        rig = _mannequiny()
        plain = _tails(rig)
        memory = peak_growth(bake)
        swing = np.linalg.norm(_tails(rig) - plain, axis=2).max()
        yield Row(
            f"... {name}: largest swing, memory", f"{swing * 1e3:.0f} mm, {memory / 1e6:.1f} MB"
        )

    few, many = race(3, lambda: _strands(10), lambda: _strands(100))
    figure = f"{few:.3f} s, {many:.3f} s: {many / few:.1f} times"
    yield Row("Jiggle: 100 and 1,000 bones", figure, "<= 12 times", many / few <= 12.0)
    yield Row(
        "Jiggle: 100 bones on a moving ball of 20,480 triangles", f"{_strands(10, True):.3f} s"
    )
    yield from _skirt_rows()


def _skirt_rows() -> Iterator[Row]:
    scene = dressed(frames=48, joined=True)
    bake, wear = seconds(bpy.ops.physbake.bake), wear_of(scene)
    crossed, hem = np.count_nonzero(wear.legs), wear.hem.max()
    yield Row("Jiggle: a skirt of 12 chains on a run, 48 frames", f"{bake:.2f} s")
    yield Row("... frames with a leg through it", str(crossed), "0", crossed == 0)
    yield Row("... stretch of its hem", f"{hem:.0%}", "< 20%", hem < 0.2)
    rate = 48 / min(_preview_skirt() for _ in range(3))
    yield Row("... its preview", f"{rate:.0f} frames/s", ">= 24", rate >= 24.0)


def _preview_skirt() -> float:
    """From switching the preview on until it has shown every frame."""
    dressed(frames=48, joined=True)
    scene = bpy.context.scene

    def play() -> None:
        scene.physbake.preview = True
        for frame in scene_frames():
            scene.frame_set(frame)

    taken = seconds(play)
    scene.physbake.preview = False
    return taken


def _mannequiny() -> Object:
    """Running, with the arms and the ends of the legs and neck selected and jiggling."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(MANNEQUINY))
    bpy.context.scene.frame_end = FRAMES
    rig = next(obj for obj in bpy.data.objects if obj.pose)
    props.play_in_a_loop(rig, next(a for a in bpy.data.actions if a.name.startswith("run")))
    stems = ("clavicle", "upperarm", "lowerarm", "hand", "thumb_01", "calf", "foot", "ball")
    chosen = [
        b.name for b in rig.pose.bones if b.name.startswith((*stems, "spine", "neck", "head"))
    ]
    assert len(chosen) == 20
    props.mark_bones(rig, chosen)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in rig.pose.bones:
        compat.selection_holder(bone).select = bone.name in chosen
    return rig


def _physbake() -> float:
    _mannequiny()
    return seconds(bpy.ops.physbake.bake)


def _bake_action() -> float:
    _mannequiny()
    return seconds(_run_bake_action)


def _run_bake_action() -> None:
    bpy.ops.nla.bake(
        frame_start=1,
        frame_end=FRAMES,
        only_selected=True,
        use_current_action=True,
        bake_types={"POSE"},
    )


def _tails(rig: Object) -> Array:
    tails = []
    for frame in range(1, FRAMES + 1):
        bpy.context.scene.frame_set(frame)
        tails.append(arrays.read(rig.pose.bones, "tail", 3))
    return np.array(tails)


def _strands(count: int, colliding: bool = False) -> float:
    """Chains of ten bones, fanned out from a swaying rig."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = FRAMES
    turns = np.linspace(0.0, 2.0 * np.pi, count, endpoint=False)
    rigs = [
        props.bone_chain("Strand", np.outer(np.arange(1, 12) * 0.05, (np.cos(a), np.sin(a), 0.0)))
        for a in turns
    ]
    props.select_only(*rigs)
    bpy.ops.object.join()
    rig = rigs[0]
    props.mark_bones(rig, rig.pose.bones.keys(), frequency=1.0, gravity=1.0)
    props.key(rig, "location", {f: (0.1 * (f // 12 % 2), 0, 0) for f in range(1, FRAMES, 12)})
    if colliding:
        bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=6, radius=0.3, location=(0, 0, -0.33))
        bpy.context.object.parent = rig
        props.add_kind(bpy.context.object, "COLLIDER")
    return seconds(bpy.ops.physbake.bake)
