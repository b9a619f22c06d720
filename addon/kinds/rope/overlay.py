"""The viewport overlay of ropes: the catenary in which each one that is being edited will hang."""

from contextlib import suppress
from functools import lru_cache

import numpy as np

from ....core.arrays import Array, Points
from ....core.errors import BakeError
from ....core.geometry.catenary import catenary
from ....core.geometry.transforms import transform_points
from ...blender import arrays
from ...blender.settings import has_kind
from ...blender.types import Context, Object, Struct
from ...write import bakes
from ..targets import world_position
from .settings import ENDS, target_of, wanted_length
from .strands import DrawnStrand, strand_of_curve, strands_of


def shapes(context: Context) -> list[tuple[Points, bool]]:
    """For each strand, its catenary in world space, and whether it is too short for its ends."""
    selected, found = set(context.selected_objects), []
    gravity = tuple(context.scene.gravity)
    for obj in context.scene.objects if selected else ():
        if has_kind(obj, "ROPE") and _is_being_edited(obj, selected):
            with suppress(BakeError, KeyError):  # Bake reports these errors.
                found += _shapes_of(obj, context.evaluated_depsgraph_get(), gravity)
    return found


def _is_being_edited(obj: Object, selected: set[Object]) -> bool:
    """Whether a visible rope, its result, one of its targets or a parent of those is selected."""
    settings = obj.physbake
    for mover in (obj, settings.result, settings.rope.start_target, settings.rope.end_target):
        while mover:
            if mover in selected:
                return obj.visible_get() or bool(settings.result and settings.result.visible_get())
            mover = mover.parent
    return False


def _shapes_of(obj: Object, graph: Struct, gravity: tuple[float, ...]) -> list[tuple[Points, bool]]:
    rope = obj.physbake.rope
    is_pinned = (rope.pin_start, rope.pin_end)
    is_baked = any(not bake.muted for bake in bakes.bakes_of(obj))
    # A bake on the rope's own vertices would be mistaken for its drawn shape. With one pin the
    # overlay is a vertical line, which adds nothing to a bake.
    if not any(is_pinned) or (is_baked and not (obj.physbake.result and all(is_pinned))):
        return []
    found = []
    for drawn in _viewport_strands(obj, obj.evaluated_get(graph)):
        ends = drawn.line[[0, -1]]
        for index, end in enumerate(ENDS):
            target, bone = target_of(rope, end)
            ends[index] = world_position(target, bone) if target else ends[index]
        length = wanted_length(rope, rope.length, np.array(drawn.length_between(ends)))
        if length > 0.0:
            lengths = drawn.strand.lengths * (length / drawn.strand.lengths.sum())
            is_too_short = all(is_pinned) and np.linalg.norm(ends[1] - ends[0]) > 1.0001 * length
            line = _cached_catenary(ends.tobytes(), is_pinned, lengths.tobytes(), gravity)
            found.append((line, bool(is_too_short)))
    return found


@lru_cache(maxsize=1024)
def _cached_catenary(
    ends: bytes, is_pinned: tuple[bool, bool], lengths: bytes, gravity: tuple[float, ...]
) -> Points:
    """The arrays come as bytes so that they can be hashed. Then a redraw solves nothing again."""
    points = np.frombuffer(ends).reshape(2, 3)
    return catenary(points, np.array(is_pinned), np.frombuffer(lengths), np.array(gravity))


def _viewport_strands(obj: Object, evaluated: Object) -> list[DrawnStrand]:
    placement = arrays.transform_of(evaluated.matrix_world)
    mesh = evaluated.to_mesh()
    try:
        if mesh and not mesh.polygons:
            return strands_of(obj, mesh, transform_points(placement, arrays.positions_of(mesh)))
    finally:
        evaluated.to_mesh_clear()
    # The evaluated mesh has faces, from a modifier or a bevel. No copy without them can be made
    # while the viewport draws, so use the original data.
    if obj.type == "MESH":
        points = transform_points(placement, arrays.positions_of(obj.data))
        return strands_of(obj, obj.data, points)
    lines = [transform_points(placement, _outline(spline)) for spline in obj.data.splines]
    segments = obj.physbake.rope.segments
    return [
        strand_of_curve(np.empty(0, np.int32), line, segments) for line in lines if len(line) > 1
    ]


def _outline(spline: Struct) -> Array:
    """Points along a Bezier or a poly spline. For a NURBS, they are only its control points."""
    if spline.type != "BEZIER":
        return arrays.read(spline.points, "co", 4)[:, :3]
    knots, lefts, rights = (
        arrays.read(spline.bezier_points, name, 3) for name in ("co", "handle_left", "handle_right")
    )
    t = np.linspace(0.0, 1.0, 16, endpoint=False)
    weights = np.array([(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3])
    points = np.einsum("ct,csi->sti", weights, [knots[:-1], rights[:-1], lefts[1:], knots[1:]])
    return np.concatenate([points.reshape(-1, 3), knots[-1:]])
