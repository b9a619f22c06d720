"""Compressing a mesh's offsets into a few shape keys whose values are keyed on every frame."""

import numpy as np

from ...core.arrays import Array, Points32
from ...core.compress.morphs import morphs_of
from ...core.steps import Steps
from ..blender.types import Object
from ..read.context import BakeContext
from .accuracy import allowed_error, report_error
from .shape_keys import Target


def morph_targets(
    obj: Object, offsets: list[Points32], gains: Array, size: float, fade: int, context: BakeContext
) -> Steps[list[Target]]:
    """The shape keys for the output Morphs. It empties `offsets`, to free their memory.

    gains: for each frame, the factor from the length of an offset to the units of `size`.
    fade: as for `frame_targets`.
    """
    settings, frames = context.output_of(obj), context.frames
    tolerance = allowed_error(settings, size)
    morphs = yield from morphs_of(offsets, gains, tolerance, settings.max_morphs)
    offsets.clear()
    what = f"{len(morphs.shapes)} morphs"
    report_error(obj, morphs.error, size, what, "Raise Max Morphs", context)
    numbers = np.array([frames[0] - (fade or 1), *frames, frames[-1] + (fade or 1)])
    weights = np.pad(morphs.weights, ((1, 1), (0, 0)), "constant" if fade else "edge")
    return [
        Target(
            f"physbake morph {index:03}",
            np.ascontiguousarray(shape),
            np.column_stack([numbers, weights[:, index]]).ravel().tolist(),
            index / len(morphs.shapes),
        )
        for index, shape in enumerate(morphs.shapes)
    ]
