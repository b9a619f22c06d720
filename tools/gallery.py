"""Bake and render every demo, and write docs/gallery.md. Name demos to render only those."""

import sys

import bpy
import numpy as np

from .. import register
from ..addon.blender.files import quiet
from ..addon.demo.rendering import save_gif
from ..addon.demo.scenes import SCENES
from .sheets import ROOT, at, prepare, save

_INTRODUCTION = """# Gallery

This page shows what each kind of simulation looks like, in three frames of a demo scene. To
open one in Blender, run `physbake demo NAME`, which writes it as a baked file. `make gallery`
renders this page.
"""
# What each shows, its page, and three frames.
_ENTRIES = {
    "mage": ("A cape and a floppy hat on a run", "cloth", (19, 23, 29)),
    "fox": ("A tail and a belly on a run", "jiggle-bones", (18, 23, 28)),
    "plants": ("Bones in wind, and a ball that brushes past", "jiggle-bones", (20, 32, 44)),
    "jelly": ("Skin jiggle on a sliding plate", "skin", (2, 8, 12)),
    "arm": ("Skin layers over a muscle", "skin", (1, 10, 20)),
    "tumble": ("Soft bodies", "soft-bodies", (1, 12, 30)),
    "stairs": ("A ragdoll", "ragdolls", (8, 33, 60)),
    "crane": ("Ropes, a winch and a load", "ropes", (1, 36, 80)),
    "wreck": ("Rigid bodies, joints and glued shards", "rigid-bodies", (14, 30, 70)),
    "laundry": ("A drape, a flag and a net", "cloth", (1, 16, 60)),
    "shake": ("Hair", "hair", (1, 17, 27)),
    "splash": ("A dam break, spray and a floating crate", "liquids", (10, 20, 56)),
    "drink": ("A drink is poured", "liquids", (5, 22, 48)),
    "honey": ("Honey coils", "liquids", (10, 18, 36)),
    "heaps": ("Sand, beads and snow", "grains", (2, 7, 48)),
    "plume": ("Smoke and fire", "smoke", (14, 32, 60)),
    "sea": ("An ocean, with foam and crates", "oceans", (1, 36, 72)),
    "pillow": ("A keyed pressure", "directing", (1, 22, 60)),
    "banner": ("A tear, and pins that let go", "directing", (16, 26, 58)),
    "slam": ("Shards that wait, and slow motion", "directing", (12, 40, 66)),
    "stunt": ("A ragdoll, cloth, ropes, crates and water together", "world", (28, 48, 120)),
}
_FILMED = ("pillow", "banner", "slam", "stunt")


def page() -> str:
    sections = [
        f"## {name}\n\n[{text}]({manual}.md).\n\n![{text}](images/gallery-{name}.jpg)\n"
        for name, (text, manual, _) in ((name, _ENTRIES[name]) for name in SCENES)
    ]
    return "\n".join([_INTRODUCTION, *sections])


def film(name: str) -> None:
    """Render the whole of the baked scene, at half its frame rate."""
    scene = bpy.context.scene
    pictures = [at(frame) for frame in range(scene.frame_start, scene.frame_end + 1, 2)]
    path = ROOT / "docs" / "images" / f"{name}.gif"
    save_gif(np.array(pictures, np.uint8), path, scene.render.fps / 2.0)


if __name__ == "__main__":
    register()
    with quiet():
        for name in sys.argv[1:] or SCENES:
            bpy.ops.wm.read_homefile(use_empty=True)
            SCENES[name]()
            bpy.ops.physbake.bake()
            prepare((360, 240))
            save(f"gallery-{name}", [np.hstack([at(frame) for frame in _ENTRIES[name][2]])])
            if name in _FILMED:
                film(name)
    (ROOT / "docs" / "gallery.md").write_text(page(), encoding="utf-8")
