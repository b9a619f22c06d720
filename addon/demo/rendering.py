"""Rendering a scene without and with its bakes, side by side, and saving the pictures."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.steps import Progress
from ..blender import compat
from ..blender.settings import kinds_of
from ..blender.types import ID, Object, Scene
from ..blender.work import Fractions, timed
from ..write import bakes
from . import props

_SAMPLES = 8  # Cycles samples per pixel. The lighting is free of noise, so they only smooth edges.

Quiet = Callable[[], AbstractContextManager[None]]  # It silences Blender's output during a block.


class Comparison:
    """Renders each frame before and after. It changes the render settings, so save first."""

    def __init__(self, scene: Scene, size: tuple[int, int] = (360, 240)) -> None:
        self._scene, (self._width, self._height) = scene, size
        self._frames = range(scene.frame_start, scene.frame_end + 1)
        self.pictures = np.zeros((len(self._frames), self._height, 2 * self._width, 3), np.uint8)
        set_up_render(scene, size)

    def render(self, quiet: Quiet) -> Iterator[Progress]:
        return timed("Rendering", self._render(quiet))

    def _render(self, quiet: Quiet) -> Fractions:
        scene, caption = self._scene, self._caption()
        with tempfile.TemporaryDirectory() as folder:
            scene.render.filepath = str(Path(folder, "frame.bmp"))
            for side, text in enumerate(("Before", "After")):
                caption.data.body = text
                for obj in bakes.with_sources(scene.objects):
                    bakes.set_muted(obj, side == 0)
                for index, frame in enumerate(self._frames):
                    scene.frame_set(frame)
                    with quiet():
                        bpy.ops.render.render(write_still=True)
                    np.hsplit(self.pictures[index], 2)[side][:] = pixels_of(scene.render.filepath)
                    yield (side + index / len(self._frames)) / 2.0

    def _caption(self) -> Object:
        caption = props.linked("Caption", bpy.data.curves.new("Caption", "FONT"))
        reach = 0.18 / max(self._width, self._height)  # Half the view, half a metre away.
        corner = (0.01 - reach * self._width, reach * self._height - 0.025, -0.5)
        caption.parent, caption.location = self._scene.camera, corner
        caption.data.size = 0.022
        caption.visible_shadow = False
        props.colour(caption, (0.0, 0.0, 0.0), roughness=1.0)
        return caption


def set_up_render(scene: Scene, size: tuple[int, int]) -> None:
    # Cycles, because the other engines need a graphics driver, and abort without one.
    render, cycles = scene.render, scene.cycles
    render.engine, render.use_persistent_data, render.dither_intensity = "CYCLES", True, 0.0
    render.resolution_x, render.resolution_y = size
    render.image_settings.file_format = "BMP"
    cycles.samples, cycles.use_denoising = _SAMPLES, False
    # Use one hard sun, and emission in place of light from the sky, since neither is noisy.
    cycles.max_bounces = 0
    scene.world.cycles_visibility.diffuse = scene.world.cycles_visibility.glossy = False
    wet = [obj for obj in scene.objects if {"LIQUID", "OCEAN", "SMOKE"} & set(kinds_of(obj))]
    if clear := {(obj.physbake.result or obj).active_material for obj in wet} - {None}:
        # Water and smoke need bounces, and a sky to mirror.
        cycles.max_bounces, cycles.diffuse_bounces, cycles.volume_bounces = 8, 0, 0
        scene.world.cycles_visibility.glossy = True
    for material in (each for each in bpy.data.materials if each not in clear):
        _add_glow(material)
    scene.view_settings.view_transform = "Standard"


def _add_glow(material: ID) -> None:
    """Make a material emit some of its base colour, as ambient light."""
    tree = compat.node_tree_of(material)
    for shader in (node for node in tree.nodes if node.type == "BSDF_PRINCIPLED"):
        colour, glow = shader.inputs["Base Color"], shader.inputs["Emission Color"]
        glow.default_value = colour.default_value
        shader.inputs["Emission Strength"].default_value = 0.4
        for link in colour.links:
            tree.links.new(link.from_socket, glow)
    material.cycles.emission_sampling = "NONE"


def pixels_of(path: str) -> Array:
    """Load an image as (height, width, 3) values from 0 to 255, with the top row first."""
    image = bpy.data.images.load(path)
    values = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(values.ravel())
    bpy.data.images.remove(image)
    return np.round(values[::-1, :, :3] * 255.0)


def save_pixels(pixels: Array, path: str, file_format: str) -> None:
    """Save an image in the layout that `pixels_of` returns."""
    height, width = pixels.shape[:2]
    values = np.ones((height, width, 4), np.float32)
    values[..., :3] = pixels[::-1] / np.float32(255.0)
    image = bpy.data.images.new("physbake", width, height)
    image.pixels.foreach_set(values.ravel())
    image.file_format = file_format
    image.save(filepath=path, quality=88)
    bpy.data.images.remove(image)


def save_gif(frames: Array, path: Path, frames_per_second: float) -> None:
    """Save (count, height, width, 3) bytes as an animation that repeats for ever."""
    from PIL import Image  # The extension does not ship it.

    # One palette for all frames, so that what stands still does not flicker.
    strip = Image.fromarray(np.concatenate(frames)).quantize(255, dither=Image.Dither.NONE)
    count, height, width, _ = frames.shape
    first, *rest = (strip.crop((0, at * height, width, (at + 1) * height)) for at in range(count))
    # A GIF's delays are whole hundredths of a second, so round the clock, and not each delay.
    delays = 10 * np.diff(np.round(np.arange(count + 1) * 100.0 / frames_per_second))
    first.save(path, "GIF", save_all=True, append_images=rest, duration=delays.tolist(), loop=0)
