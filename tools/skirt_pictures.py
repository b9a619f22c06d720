"""Film the mannequin's run in a skirt of bones, without and with the bake, for the manual."""

from pathlib import Path

import bpy

from .. import register
from ..addon.blender.files import quiet
from ..addon.demo import props, rendering
from ..tests.scenes.skirts import dressed

ROOT = Path(__file__).resolve().parents[1]
_STRIDE = 14  # The frames of one cycle. The third is filmed, by which the motion repeats.


def main() -> None:
    register()
    dressed()
    props.stage(eye=(2.9, -1.5, 1.1), target=(0.0, -0.25, 0.85), frames=3 * _STRIDE)
    bpy.ops.physbake.bake()
    scene = bpy.context.scene
    scene.frame_start = 2 * _STRIDE + 1
    comparison = rendering.Comparison(scene, (250, 320))
    list(comparison.render(quiet))
    rendering.save_gif(comparison.pictures, ROOT / "docs" / "images" / "jiggle-skirt.gif", 24)


if __name__ == "__main__":
    main()
