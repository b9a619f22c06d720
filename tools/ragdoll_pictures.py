"""Render contact sheets of falls, for the manual."""

from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

from .. import register
from ..addon.blender.files import quiet
from ..addon.blender.types import Object
from ..addon.demo import props
from ..addon.demo.fox import FOX
from ..core.arrays import Array
from .sheets import ROOT, picture, prepare, save

MAN, ROBOT = (ROOT / "tests" / "assets" / f"{n}.glb" for n in ("mannequiny", "robot_expressive"))
_SIZE = (180, 180)
_VIEW = Vector((3.6, -1.0, 1.1))
_RELEASE = 8


def runner(path: Path, gait: str, scale: float, height: float, speed: float) -> Object:
    """It passes over the origin, along -y, as it is released."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(path))
    top = rig = next(obj for obj in bpy.data.objects if obj.pose)
    props.play_in_a_loop(rig, next(a for a in bpy.data.actions if a.name.startswith(gait)))
    for mesh in rig.children if path == MAN else ():  # White would be lost on the floor.
        mesh.data.materials.clear()
        props.colour(mesh, (0.05, 0.2, 0.5), roughness=0.4)
    while top.parent:
        top = top.parent
    top.parent = carrier = props.linked("Carrier", None)
    carrier.scale = (scale,) * 3
    places = {frame: (0.0, speed * (_RELEASE - frame) / 24.0, height) for frame in (0, _RELEASE)}
    props.key(carrier, "location", places, "LINEAR")
    props.add_kind(props.stage(_VIEW, (0.0, 0.0, 0.0), frames=130), "COLLIDER")
    return props.add_ragdoll(rig, release_frame=_RELEASE)


def with_stairs(rig: Object) -> Object:
    props.add_kind(props.stairs(14, 0.18, 0.26, 4.0, 2.0), "COLLIDER")
    return rig


def strip(rig: Object, frames: tuple[int, ...]) -> Array:
    scene, pictures = bpy.context.scene, []
    bpy.ops.physbake.bake()
    prepare(_SIZE)
    bones = [bone for bone in rig.pose.bones if bone.physbake.ragdoll.enabled]
    for frame in frames:
        scene.frame_set(frame)
        heads = np.array([rig.matrix_world @ bone.head for bone in bones])
        scene.camera.location = _VIEW + Vector((heads.min(axis=0) + heads.max(axis=0)) / 2.0)
        pictures.append(picture())
    return np.hstack(pictures)


def falls() -> list[Array]:
    on_floor, on_stairs = (8, 14, 19, 24, 32, 130), (8, 18, 26, 34, 46, 130)
    return [
        strip(runner(MAN, "run", 1.0, 0.2, 3.0), on_floor),
        strip(with_stairs(runner(MAN, "run", 1.0, 2.72, 2.6)), on_stairs),
        strip(with_stairs(runner(FOX, "Run", 0.014, 2.52, 2.6)), on_stairs),
        strip(with_stairs(runner(ROBOT, "Running", 0.36, 2.52, 2.6)), on_stairs),
    ]


def direction() -> list[Array]:
    rig = runner(MAN, "run", 1.0, 0.2, 3.0)
    props.key(rig.physbake.ragdoll, "blend", {44: 0.0, 68: 1.0})
    rising = strip(rig, (8, 20, 44, 54, 60, 70))

    rig, hook = runner(MAN, "idle_root", 1.0, 0.0, 0.0), props.linked("Hook", None)
    places = {8: (0.3, 0.0, 1.2), 24: (0.3, 0.0, 2.4), 50: (0.3, 0.0, 2.4), 110: (0.3, -3.0, 0.7)}
    props.key(hook, "location", places)
    rig.pose.bones["hand.l"].physbake.ragdoll.pin_target = hook
    return [rising, strip(rig, (8, 16, 46, 72, 88, 104))]


if __name__ == "__main__":
    register()
    with quiet():
        save("ragdoll-falls", falls())
        save("ragdoll-direction", direction())
