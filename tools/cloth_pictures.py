"""Render contact sheets of cloth and hair, for the manual."""

import bpy
import numpy as np

from .. import register
from ..addon.bpy_types import Object
from ..addon.demo import props, wardrobe
from ..addon.demo.scenes import laundry, shake
from ..addon.files import quiet
from ..core.arrays import Array
from .sheets import ROOT, at, prepare, save


def dressed_man(action: str, frames: int, fineness: int = 1) -> tuple[Object, Object, Object]:
    """In a new scene: the mannequiny's body, its skirt and its cape."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(ROOT / "tests" / "assets" / "mannequiny.glb"))
    rig = next(obj for obj in bpy.data.objects if obj.pose)
    props.play_in_a_loop(rig, next(a for a in bpy.data.actions if a.name.startswith(action)))
    props.stage((2.8, -2.1, 1.3), (0.0, -0.08, 0.9), frames)
    (body,) = rig.children
    body.data.materials.clear()
    props.colour(body, (0.05, 0.2, 0.5), roughness=0.4)
    props.add_kind(body, "COLLIDER")

    down = np.linspace(0.0, 1.0, 12 * fineness + 1)
    skirt = wardrobe.skirt(
        "Skirt", 1.04 - 0.45 * down, 0.145 + 0.22 * down**0.7, 40 * fineness, 0.85
    )
    skirt.location.y = -0.018
    wardrobe.wear(skirt, rig, "pelvis")
    props.colour(props.add_cloth(skirt, pin_group="Pins"), (0.8, 0.55, 0.1))

    columns = 14 * fineness + 1
    down, across = np.mgrid[0 : 1 : (20 * fineness + 1) * 1j, -1 : 1 : columns * 1j]
    points = [across * (0.16 + 0.2 * down), 0.125 + 0.22 * down, 1.47 - 0.8 * down]
    cape = wardrobe.sheet("Cape", np.stack(points, axis=-1))
    props.paint(cape, "Pins", np.arange(down.size) < columns)
    wardrobe.wear(cape, rig, "spine_02")
    props.colour(props.add_cloth(cape, pin_group="Pins"), (0.7, 0.1, 0.08))
    return body, skirt, cape


def _strip(size: tuple[int, int], *frames: int) -> Array:
    bpy.ops.physbake.bake()
    prepare(size)
    return np.hstack([at(frame) for frame in frames])


if __name__ == "__main__":
    register()
    with quiet():
        strips = []
        for gait, shown in (("run", (29, 32, 35, 38, 41)), ("fight_kick", (4, 7, 10, 14, 20))):
            dressed_man(gait, shown[-1], fineness=2)
            strips.append(_strip((216, 320), *shown))
        save("cloth-worn", strips)
        for name, scene, frames in (("cloth", laundry, (1, 16, 60)), ("hair", shake, (1, 17, 27))):
            bpy.ops.wm.read_homefile(use_empty=True)
            scene()
            save(name, [_strip((360, 270), *frames)])
