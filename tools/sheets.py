"""Contact sheets for the manual."""

import tempfile
from pathlib import Path

import bpy
import numpy as np

from ..addon.demo import rendering
from ..core.arrays import Array

ROOT = Path(__file__).resolve().parents[1]


def prepare(size: tuple[int, int]) -> None:
    rendering.set_up_render(bpy.context.scene, size)
    bpy.context.scene.cycles.samples = 32


def picture() -> Array:
    with tempfile.TemporaryDirectory() as folder:
        bpy.context.scene.render.filepath = path = str(Path(folder, "frame.bmp"))
        bpy.ops.render.render(write_still=True)
        return rendering.pixels_of(path)


def at(frame: int) -> Array:
    bpy.context.scene.frame_set(frame)
    return picture()


def save(name: str, strips: list[Array]) -> None:
    rendering.save_pixels(np.vstack(strips), str(ROOT / "docs" / "images" / f"{name}.jpg"), "JPEG")
