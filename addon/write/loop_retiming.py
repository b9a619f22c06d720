"""Retiming the artist's animation so that it loops exactly in the bake's range, if it nearly does.

A simulation can only loop on an exact cycle. The retimed keys are written to the object's layer
before anything is simulated, so the artist's own action stays as it is.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.arrays import Array
from ...core.compress.retime import Retimed, retime_cycle
from ..blender.animation import keyed_channels
from ..blender.curves import Curves
from ..blender.evaluator import Evaluator
from ..blender.placing import TRANSFORM_PROPERTIES
from ..blender.transaction import Transaction
from ..blender.types import Object, Scene
from ..read.context import BakeContext
from .bakes import serving_layer


def close_cycles(
    objects: Sequence[Object], context: BakeContext, transaction: Transaction
) -> Iterator[float]:
    """Key each object's retimed cycle, and warn if another range would keep its speed better."""
    frames = context.frames
    for obj in objects:
        paths = _keyed_transforms(obj)
        if retimed := _retimed(obj, paths, context.scene, frames, context.samples):
            bake = serving_layer(obj, context, transaction)
            ends = np.cumsum(_widths(obj, paths))
            curves = Curves(bake.action)
            for path, rows in zip(paths, np.split(retimed.rows, ends[:-1], axis=1), strict=True):
                curves.add_vector(path, np.array(frames), rows)
            bake.unmute()
            period, length = retimed.period / context.samples, (len(frames) - 1) // context.samples
            if round(period) != length:
                cause = f"its cycle of {period:.1f} frames is played in {length}"
                end = context.scene_frame(frames[0]) + round(period)
                context.warn(obj, f"{cause}. To keep its speed, end on frame {end}")
        if paths:
            yield 0.0


def whole_cycle(obj: Object, scene: Scene, frames: range) -> range:
    """The range with the same start in which the object's cycle best keeps its speed."""
    retimed = _retimed(obj, _keyed_transforms(obj), scene, frames)
    return range(frames[0], frames[0] + round(retimed.period) + 1) if retimed else frames


def _keyed_transforms(obj: Object) -> list[str]:
    """The data paths of the keyed transform properties of an object and its bones."""
    owners = ["", *(f"{bone.path_from_id()}." for bone in (obj.pose.bones if obj.pose else ()))]
    keyed = {path for path, _ in keyed_channels(obj)}
    paths = (owner + name for owner in owners for name in TRANSFORM_PROPERTIES)
    return sorted(keyed.intersection(paths)) if keyed else []


def _retimed(
    obj: Object, paths: list[str], scene: Scene, frames: range, samples: int = 1
) -> Retimed | None:
    if not paths or obj.library:
        return None
    with Evaluator(scene, samples=samples) as evaluator:
        (evaluator.want_pose if obj.pose else evaluator.want_transform)(obj)

        def read(time: float) -> Array:
            evaluator.go_to(frames[0] + time)
            evaluated = evaluator[obj]
            return np.array([value for path in paths for value in evaluated.path_resolve(path)])

        # Root motion can be in any location, or in any channel of the top three levels of bones.
        bones = obj.pose.bones if obj.pose else ()
        limbs = {bone.path_from_id() for bone in bones if len(bone.parent_recursive) > 2}
        roots = [
            each.endswith("location") or each.rpartition(".")[0] not in limbs for each in paths
        ]
        return retime_cycle(read, len(frames) - 1, np.repeat(roots, _widths(obj, paths)))


def _widths(obj: Object, paths: list[str]) -> list[int]:
    return [len(obj.path_resolve(path)) for path in paths]
