"""Film long hair on the running mannequin, loose and in a ponytail, for the manual."""

from pathlib import Path

import bpy
import numpy as np

from .. import register
from ..addon.blender.files import quiet
from ..addon.demo import props, rendering
from ..core.arrays import Array
from ..tests.scenes.hair import long_haired_mannequin
from .sheets import at

ROOT = Path(__file__).resolve().parents[1]


def shot(is_tied: bool) -> Array:
    """The second lap of the run, so that the film nearly loops."""
    body, hair = long_haired_mannequin("run", 1, 3000, points=20, is_tied=is_tied)
    lap = round(np.ptp(body.find_armature().animation_data.action.frame_range))
    floor = props.stage(eye=(1.5, 0.85, 1.45), target=(0.0, -0.1, 1.3), frames=2 * lap)
    floor.hide_render = True
    body.data.materials.clear()
    props.colour(body, (0.05, 0.2, 0.5), roughness=0.4)
    for obj in (hair, hair.data.surface):
        props.colour(obj, (0.5, 0.17, 0.04), roughness=0.5)
    settings = hair.physbake.hair
    settings.guide_count, settings.tip_bending, settings.damping = 120, 0.3, 0.3
    bpy.ops.physbake.bake()
    rendering.set_up_render(bpy.context.scene, (280, 280))
    return np.array([at(frame) for frame in range(lap + 1, 2 * lap + 1)], np.uint8)


if __name__ == "__main__":
    register()
    with quiet():
        pictures = np.concatenate([shot(False), shot(True)], axis=2)
    rendering.save_gif(pictures, ROOT / "docs" / "images" / "hair-long.gif", 24)
