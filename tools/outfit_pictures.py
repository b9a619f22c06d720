"""Film the sewn outfit as it walks, runs, sits and dances, for the manual."""

import bpy
import numpy as np

from .. import register
from ..addon.blender.files import quiet
from ..addon.demo import props, rendering
from ..tests.scenes.outfit import MOTIONS, animate, sewn_outfit
from .sheets import ROOT, at

_FRAMES = 44

if __name__ == "__main__":
    register()
    with quiet():
        rig, body, _ = sewn_outfit(("JERSEY", "JEANS"), spacing=0.02)
        props.colour(body, (0.6, 0.45, 0.38))
        props.stage(
            eye=(1.75, -1.9, 1.2), target=(0.0, 0.05, 0.9), frames=_FRAMES
        ).hide_render = True
        rendering.set_up_render(scene := bpy.context.scene, (180, 280))
        follow = scene.camera.constraints.new("COPY_LOCATION")
        follow.target, follow.subtarget, follow.use_offset = rig, "hips", True
        follow.use_x = follow.use_z = False
        films = []
        for motion in MOTIONS:
            animate(rig, motion, _FRAMES)
            bpy.ops.physbake.bake()
            films.append([at(frame) for frame in range(1, _FRAMES + 1, 2)])
    pictures = np.concatenate(films, axis=2).astype(np.uint8)
    rendering.save_gif(pictures, ROOT / "docs" / "images" / "outfit.gif", 12)
