"""Applying an edit such as Set Origin to all the frames of a bake.

Some edits give an object's channels new values and yet leave it where it is seen. Set Origin and
Apply Transform move the mesh relative to the object. Clear Parent, and Apply Transform on a parent,
change the space that the channels are in. Blender compensates for these on the current frame alone.
With M(t) for the object's local matrix on frame t, the same edit on every frame is

    M'(t) = P M(t) D

where P is the change of the parent space, and D undoes the change of the mesh.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.geometry.transforms import compose, determinants, invert, split_scale
from . import arrays
from .placing import rotation_axes, rotation_property, rotation_values
from .types import Object

Channels = dict[str, Array]  # The values of transform properties, by the property's name.


class LocalSpace(NamedTuple):
    """What an object's channels are relative to, in plain lists that can be stored as JSON."""

    vertices: list[Any]  # Three vertices of its mesh, which show whether the mesh was moved.
    parenting: list[Any]  # The parent's `session_uid` and the parent inverse, or empty.
    space: list[Any]  # From the parent space to the world. Empty if that may be animated.
    scale: list[float]

    def differs_from(self, other: "LocalSpace") -> bool:
        is_moved = bool(self.space and other.space) and self.space != other.space
        return self.vertices != other.vertices or self.parenting != other.parenting or is_moved


def local_space_of(obj: Object) -> LocalSpace:
    vertices = obj.data.vertices if obj.type == "MESH" else ()
    rows = (0, len(vertices) // 3, -1) if len(vertices) else ()
    parenting, space = [], np.eye(4, 3).tolist()
    if parent := obj.parent:
        inverse = obj.matrix_parent_inverse
        parenting = [parent.session_uid, arrays.transform_of(inverse).tolist()]
        space = arrays.transform_of(parent.matrix_world @ inverse).tolist()
    while parent and space:
        space, parent = [] if parent.animation_data or parent.constraints else space, parent.parent
    return LocalSpace([list(vertices[row].co) for row in rows], parenting, space, list(obj.scale))


def rebased(
    rows: Channels, shown: Channels, given: Channels, mode: str, then: LocalSpace, now: LocalSpace
) -> Channels:
    """Apply to every frame the edit that turned the local space `then` into `now`.

    rows: (frames, components) for the location, the rotation, and perhaps the scale.
    shown, given: their values on the current frame, before and after the edit.
    mode: the object's rotation mode.
    """
    before, after = _matrices(shown, mode, then.scale), _matrices(given, mode, now.scale)
    if not (determinants(before) and determinants(after)):
        return rows
    if then.vertices == now.vertices:
        of_space = compose(after, invert(before))
    elif then.space and now.space:
        of_space = compose(invert(np.array(now.space)), np.array(then.space))
    else:
        of_space = np.eye(4, 3)
    of_mesh = compose(invert(compose(of_space, before)), after)
    matrices = compose(of_space, compose(_matrices(rows, mode, then.scale), of_mesh))
    axes, scales = split_scale(matrices, np.copysign(1.0, now.scale)[:, None])
    rotation = rotation_property(mode)
    values = rotation_values(mode, axes[:, None], given[rotation][None])[:, 0]
    found = {"location": matrices[:, 3], rotation: values, "scale": scales}
    return {name: values for name, values in found.items() if name in rows}


def _matrices(channels: Channels, mode: str, scale: list[float]) -> Array:
    scales = np.asarray(channels.get("scale", scale))[..., None]
    axes = rotation_axes(mode, channels[rotation_property(mode)]) * scales
    return np.concatenate([axes, channels["location"][..., None, :]], axis=-2)
