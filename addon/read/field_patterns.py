"""Blender's own noise and textures, in the forms in which the core's force fields take them."""

import zlib
from dataclasses import dataclass, replace
from functools import cache

import bpy
import numpy as np
from mathutils import noise

from ...core.arrays import Array, IndexTable, Points
from ..blender.types import ID

_PERIOD = 256  # Of Blender's Perlin noise, in cells.
_PROBE = 1.0 / 64.0  # So near a corner, the noise is that corner's gradient times the offset.
_RUN = 6  # So many gradients in a row occur only once in a period.


@cache
def perlin_lattice() -> IndexTable:
    """The lattice of Blender's Improved Perlin noise, for the core's `perlin_noise`.

    Python cannot read Blender's permutation, so it is found from the noise itself. Each line of
    corners along z has the same series of gradients, with a shift that depends on x and y.
    """
    gradients = [_gradient_at(0, 0, z) for z in range(_PERIOD)]
    twice = gradients * 2
    shift_of_run = {tuple(twice[z : z + _RUN]): z for z in range(_PERIOD)}

    def shift_at(x: int, y: int) -> int:
        return shift_of_run[tuple(_gradient_at(x, y, z) for z in range(_RUN))]

    along_y = [shift_at(0, y) for y in range(_PERIOD)]
    along_x = [along_y.index(shift_at(x, 0)) for x in range(_PERIOD)]
    return np.column_stack([along_x, along_y, gradients]).astype(np.int32)


def _gradient_at(*corner: int) -> tuple[int, ...]:
    places = (corner + _PROBE * np.eye(3)).tolist()
    return tuple(round(noise.noise(at, noise_basis="PERLIN_NEW") / _PROBE) for at in places)


_PROBE_COUNT = 1000


def is_coloured(texture: ID) -> bool:
    return bool(
        texture.type in {"IMAGE", "MAGIC"}
        or texture.use_color_ramp
        or texture.use_nodes
        or getattr(texture, "cloud_type", "") == "COLOR"
        or getattr(texture, "color_mode", "INTENSITY") != "INTENSITY"
    )


@dataclass(frozen=True)
class TextureSampler:
    """A `ForceField.texture`. It holds no Blender data, since a preview outlives an undo."""

    session_uid: int
    is_coloured: bool
    digest: int = 0  # A checksum of some of its values, by which a history notices an edit.

    @classmethod
    def of(cls, texture: ID) -> "TextureSampler":
        probes = np.random.default_rng(0).normal(size=(_PROBE_COUNT, 3))
        values = (sampler := cls(texture.session_uid, is_coloured(texture)))(probes)
        return replace(sampler, digest=zlib.crc32(values.tobytes()))

    def __call__(self, places: Points) -> Array:
        """Blender evaluates a texture only point by point, in about 3 µs each."""
        texture = next(each for each in bpy.data.textures if each.session_uid == self.session_uid)
        values = np.array([*map(tuple, map(texture.evaluate, places.tolist()))]).reshape(-1, 4)
        return values[:, :3] if self.is_coloured else values[:, 3:]
