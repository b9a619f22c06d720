"""The overlays of cloth, soft bodies and the joints of rigid bodies."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Array
from .. import arrays
from ..bpy_types import Object, Struct
from ..inputs import changes
from . import figures
from .figures import Mark


def cloth_pins(obj: Object, graph: Struct) -> Iterator[Mark]:
    return _pins(obj, obj.physbake.cloth.pin_group, graph)


def soft_pins(obj: Object, graph: Struct) -> Iterator[Mark]:
    return _pins(obj, obj.physbake.soft.pin_group, graph)


def joint_limits(obj: Object, graph: Struct) -> Iterator[Mark]:
    joint, matrix = obj.physbake.joint, obj.evaluated_get(graph).matrix_world
    centre, unit = np.array(matrix.translation), np.array(matrix.to_quaternion().to_matrix()).T
    x, y, z = unit * obj.empty_display_size * matrix.median_scale
    for body in filter(None, (joint.body_a, joint.body_b)):
        place = body.evaluated_get(graph).matrix_world.translation
        yield Mark(figures.GUIDE, np.array([[centre, place]]), 1.0)
    if not joint.use_limits:
        return
    if joint.type in {"BALL", "HINGE"}:
        rim = figures.arc(centre, x, y, joint.min_angle, joint.max_angle)
        yield Mark(figures.LIMIT, figures.fan(centre, rim, 2), 2.0)
    if joint.type in {"BALL", "CV"}:
        cosine, sine = np.cos(joint.max_swing), np.sin(joint.max_swing)
        rim = figures.arc(centre + cosine * z, sine * x, sine * y, 0.0, 2.0 * np.pi)
        yield Mark(figures.LIMIT, figures.fan(centre, rim, 5), 2.0)
    if joint.type == "SLIDER":
        stops = centre + np.outer([joint.min_travel, joint.max_travel], unit[2])
        yield Mark(figures.LIMIT, stops[None], 2.0)
        yield Mark(figures.LIMIT, stops, 8.0)


def _pins(obj: Object, name: str, graph: Struct) -> Iterator[Mark]:
    if (group := obj.vertex_groups.get(name)) is None or obj.mode != "OBJECT":
        return

    def pinned() -> Array:
        vertices, groups, weights = arrays.weights_of(obj.data)
        return vertices[(groups == group.index) & (weights > 0.0)]

    vertices, shown = changes.remembered(obj.data, f"pins {name}", pinned), obj.evaluated_get(graph)
    points = arrays.positions_of(shown.data)
    if len(points) < len(obj.data.vertices):  # Most modifiers that add vertices put them last.
        points = arrays.positions_of(obj.data)
    placement = arrays.transform_of(shown.matrix_world)
    yield Mark(figures.PIN, points[vertices] @ placement[:3] + placement[3], 6.0)
