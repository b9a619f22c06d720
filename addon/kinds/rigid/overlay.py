"""The viewport overlay of a joint: lines to its two bodies, and its limits."""

from collections.abc import Iterator

import numpy as np

from ...blender import overlay_shapes
from ...blender.overlay_shapes import Mark
from ...blender.types import Object, Struct


def joint_limits(obj: Object, graph: Struct) -> Iterator[Mark]:
    joint, matrix = obj.physbake.joint, obj.evaluated_get(graph).matrix_world
    centre, unit = np.array(matrix.translation), np.array(matrix.to_quaternion().to_matrix()).T
    x, y, z = unit * obj.empty_display_size * matrix.median_scale
    for body in filter(None, (joint.body_a, joint.body_b)):
        place = body.evaluated_get(graph).matrix_world.translation
        yield Mark(overlay_shapes.GUIDE, np.array([[centre, place]]), 1.0)
    if not joint.use_limits:
        return
    if joint.type in {"BALL", "HINGE"}:
        rim = overlay_shapes.arc(centre, x, y, joint.min_angle, joint.max_angle)
        yield Mark(overlay_shapes.LIMIT, overlay_shapes.fan(centre, rim, 2), 2.0)
    if joint.type in {"BALL", "CV"}:
        cosine, sine = np.cos(joint.max_swing), np.sin(joint.max_swing)
        rim = overlay_shapes.arc(centre + cosine * z, sine * x, sine * y, 0.0, 2.0 * np.pi)
        yield Mark(overlay_shapes.LIMIT, overlay_shapes.fan(centre, rim, 5), 2.0)
    if joint.type == "SLIDER":
        stops = centre + np.outer([joint.min_travel, joint.max_travel], unit[2])
        yield Mark(overlay_shapes.LIMIT, stops[None], 2.0)
        yield Mark(overlay_shapes.LIMIT, stops, 8.0)
