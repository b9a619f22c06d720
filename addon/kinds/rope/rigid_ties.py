"""Finding the ropes that hold rigid bodies."""

from collections.abc import Sequence

import numpy as np

from ....core.arrays import Array
from ....core.geometry.polyline import resampled
from ....core.geometry.transforms import invert, transform_points
from ...blender import arrays
from ...blender.evaluator import Evaluator, needs_own_scene
from ...blender.types import Object
from ...read.context import BakeContext
from ...read.mover import solid_under
from .settings import ENDS, target_of

_NEAR = 3.0  # In radii.
_SAMPLES = 200


def holders_of(rope: Object, context: BakeContext) -> list[Object | None]:
    """The rigid body at each end."""
    return [solid_under(target_of(rope.physbake.rope, end)[0], context) for end in ENDS]


def tied_among(ropes: Sequence[Object], context: BakeContext) -> set[Object]:
    if not context.solids:
        return set()
    tied = {obj for obj in ropes if obj.physbake.rope.holds_bodies or any(holders_of(obj, context))}
    if not (others := [obj for obj in ropes if obj not in tied]):
        return tied
    bodies = list(context.solids)
    with Evaluator(context.scene, needs_own_scene(context.scene)) as evaluator:
        for obj in (*bodies, *others):
            evaluator.want_transform(obj)
        evaluator.go_to(context.frames[0])
        worlds = np.array(
            [context.placement(evaluator, obj, context.frames[0]) for obj in (*bodies, *others)]
        )
    bounds = np.array([obj.bound_box for obj in bodies])
    to_local, lows, highs = invert(worlds[: len(bodies)]), bounds.min(axis=1), bounds.max(axis=1)
    reaches = np.linalg.norm(
        abs(bounds).max(axis=1)[:, :, None] * worlds[: len(bodies), :3], axis=2
    ).sum(axis=1)
    for obj, world in zip(others, worlds[len(bodies) :], strict=True):
        near = _NEAR * obj.physbake.rope.radius * context.metres
        for line in (
            resampled(transform_points(world, each), _SAMPLES)
            for each in _drawn(obj)
            if len(each) > 1
        ):
            origins = worlds[: len(bodies), 3]
            is_close = (
                np.linalg.norm(origins - origins.clip(line.min(axis=0), line.max(axis=0)), axis=1)
                < reaches + near
            )
            places = line @ to_local[is_close, :3] + to_local[is_close, 3:]
            misses = (places - places.clip(lows[is_close, None], highs[is_close, None])) @ worlds[
                : len(bodies)
            ][is_close, :3]
            if (np.linalg.norm(misses, axis=2) < near).any():
                tied.add(obj)
    return tied


def _drawn(obj: Object) -> list[Array]:
    """Its control points, in its own space."""
    if obj.type == "MESH":
        return [arrays.positions_of(obj.data)]
    return [
        np.array([point.co[:3] for point in (*each.points, *each.bezier_points)])
        for each in obj.data.splines
    ]
