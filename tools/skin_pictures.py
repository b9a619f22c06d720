"""Film runs and landings without and with Flesh, and picture wrinkles, for the manual.

Its argument is a folder that holds meshes/human_man.obj.
"""

import math
import sys
from pathlib import Path

import bpy
import numpy as np
from mathutils import Quaternion

from .. import register
from ..addon.blender.files import quiet
from ..addon.blender.types import Object
from ..addon.demo import props, rendering
from ..core.arrays import Array
from ..tests.scenes.figures import figure
from . import sheets

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
# The camera's place and target, and the size of each half of the film.
_TORSO = ((2.1, -1.6, 1.25), (0.0, -0.15, 1.05), (300, 380))
_VIEWS = {"man": _TORSO, "heavy": _TORSO, "fox": ((2.3, -0.5, 0.7), (0.0, 0.1, 0.5), (360, 240))}


def _give_skin(body: Object) -> None:
    body.data.shade_smooth()
    body.data.materials.clear()
    props.colour(body, (0.6, 0.33, 0.22), roughness=0.35)


def shot(name: str, motion: str, assets: Path) -> Array:
    body, (eye, target, size) = figure(name, motion, assets), _VIEWS[name]
    if name != "fox":
        _give_skin(body)
    props.stage(eye, target, frames=28)
    props.select_only(body)
    bpy.ops.physbake.propose_muscles()
    bpy.ops.physbake.bake()
    comparison = rendering.Comparison(bpy.context.scene, size)
    list(comparison.render(quiet))
    return comparison.pictures


def wrinkles(is_dense: bool) -> Array:
    bpy.ops.wm.read_homefile(use_empty=True)
    body = props.limb(*((300, 500) if is_dense else (24, 40)))
    body.parent.location.z = 0.3
    body.parent.pose.bones["b1"].rotation_quaternion = Quaternion((1, 0, 0), math.radians(55))
    _give_skin(body)
    props.stage((0.55, 0.25, 0.85), (0.0, 0.48, 0.38), frames=1)
    props.select_only(body)
    if is_dense:
        props.add_layer(body, "WRINKLES", wavelength=0.012)
        bpy.ops.physbake.bake()
    else:
        bpy.ops.physbake.add_wrinkle_material()
    sheets.prepare((480, 360))
    return sheets.picture()


def main(assets: Path) -> None:
    register()
    sheets.save("wrinkles", [np.hstack([wrinkles(True), wrinkles(False)])])
    for name in _VIEWS:
        pictures = np.concatenate([shot(name, motion, assets) for motion in ("run", "land")])
        rendering.save_gif(pictures, IMAGES / f"skin-{name}.gif", 24)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
