"""Reading the motion of a whole object, and of the space that its own channels are in.

That space is the parent's transform times the parent inverse. A bake needs it to turn world
transforms into keys. Under a bone, a vertex or a curve only Blender can compute it, so it is read
from a stand-in: a copy of the object whose own transform is the identity.
"""

import math
from collections.abc import Iterator

import bpy
import numpy as np
from mathutils import Matrix

from ...core.arrays import Array
from ..blender import arrays, compat, tags
from ..blender.animation import animated_paths, driven_channels, players_in
from ..blender.evaluator import Evaluator, copy_of
from ..blender.placing import (
    DELTAS,
    TRANSFORM_PROPERTIES,
    ancestors_of,
    rotation_axes,
    rotation_property,
)
from ..blender.types import Object, Struct
from ..write.layer import fix_players
from .context import BakeContext

LEAST_SCALE = 1e-3
_SCALES = {"scale", "delta_scale"}


def solid_under(obj: Object | None, context: BakeContext) -> Object | None:
    """The dynamic solid that is this object or its nearest such ancestor, if any."""
    line = (obj, *ancestors_of(obj)) if obj else ()
    return next((each for each in line if each in context.solids), None)


def has_plain_parent(obj: Object) -> bool:
    """Whether the object has no parent, or follows just its parent's object transform."""
    return obj.parent is None or (obj.parent_type == "OBJECT" and obj.parent.type != "CURVE")


def has_animated_scale(obj: Object) -> bool:
    """Whether the scale of the object, or of an ancestor, is keyed, driven or copied."""
    for each in (obj, *ancestors_of(obj)):
        if each.animation_data and _changes_scale(each):
            return True
        if any(constraint.type == "COPY_SCALE" for constraint in each.constraints):
            return True
    return False


def _changes_scale(obj: Object) -> bool:
    is_driven = any(path in _SCALES for path, _ in driven_channels(obj))
    return is_driven or any(True for _ in _last_changes(obj, _SCALES))


def last_keyed_move(obj: Object) -> float:
    """The last frame of the artist's actions on which its location or rotation changes."""
    return max(_last_changes(obj, TRANSFORM_PROPERTIES - _SCALES), default=-math.inf)


def _last_changes(obj: Object, paths: set[str]) -> Iterator[float]:
    """That frame for each curve that has one. Artists often key values that never change."""
    players = players_in(obj.animation_data) if obj.animation_data else ()
    fixes = fix_players(obj) if players else ()
    own = (each for each in players if not tags.is_tagged(each.action) and each not in fixes)
    for curve in (c for each in own for c in compat.curves_of(each) if c.data_path in paths):
        frames, values = arrays.read(curve.keyframe_points, "co", 2).T
        yield from [math.inf] if curve.modifiers else frames[1:][np.diff(values) != 0.0][-1:]


def fixed_space_of(obj: Object) -> Struct | None:
    """The world matrix that the object's channels are relative to, or None if it may change."""
    if obj.parent is None:
        return Matrix()
    world = fixed_matrix_of(obj.parent) if has_plain_parent(obj) else None
    return None if world is None else world @ obj.matrix_parent_inverse


def fixed_matrix_of(obj: Object) -> Struct | None:
    """The object's world matrix, or None if it may change.

    This needs no evaluation, which matters for scenes with thousands of objects.
    """
    worlds = (scene.rigidbody_world for scene in bpy.data.scenes)
    is_simulated = obj.rigid_body and any(world and world.enabled for world in worlds)
    is_animated = obj.animation_data and not TRANSFORM_PROPERTIES.isdisjoint(animated_paths(obj))
    if obj.constraints or is_simulated or is_animated:
        return None
    space = fixed_space_of(obj)
    return None if space is None else space @ obj.matrix_basis


class Mover:
    """Records an object's transforms, in metres.

    `animated` has its world transforms, and `spaces` those that its channels are relative to. Each
    list has a (4, 3) transform for each frame, or only one if that never changes.
    """

    def __init__(self, obj: Object, context: BakeContext, may_vanish: bool = False) -> None:
        """may_vanish: a scale of zero is read as a very small one, and is no error."""
        self.obj, self._context, self._may_vanish = obj, context, may_vanish
        self.animated: list[Array] = []
        self.spaces: list[Array] = []

    def watch(self, evaluator: Evaluator, may_be_fixed: bool = True) -> None:
        """Ask for what must be evaluated. Clear `may_be_fixed` if an earlier stage moves it."""
        obj, frame, self._stand_in = self.obj, self._context.frames[0], None
        world, space = (fixed_matrix_of(obj), fixed_space_of(obj)) if may_be_fixed else (None, None)
        self.is_fixed, self._is_space_fixed = world is not None, space is not None
        self.first_rotation = getattr(obj, rotation_property(obj.rotation_mode))[:]
        if world is not None:
            self.animated.append(self._context.in_metres(world, obj, frame))
        else:
            evaluator.want_transform(obj)
        if space is not None:
            self.spaces.append(self._context.in_metres(space, obj, frame))
        else:
            self._stand_in = stand_in = evaluator.own(copy_of(obj))
            stand_in.animation_data_clear()
            stand_in.constraints.clear()
            for name, neutral in DELTAS.items():
                setattr(stand_in, name, neutral)
            stand_in.matrix_basis = Matrix()
            evaluator.want_transform(stand_in)

    def placement(self, evaluator: Evaluator, frame: int) -> Array:
        if self.is_fixed:
            return self.animated[0]
        if self._may_vanish:
            return self._context.in_metres(sized_matrix_of(evaluator[self.obj]), self.obj, frame)
        return self._context.placement(evaluator, self.obj, frame)

    def sample(self, evaluator: Evaluator, frame: int) -> None:
        if not self.animated:
            name = rotation_property(self.obj.rotation_mode)
            self.first_rotation = getattr(evaluator[self.obj], name)[:]
        if not self.is_fixed:
            self.animated.append(self.placement(evaluator, frame))
        if not self._is_space_fixed:
            self.spaces.append(self._context.placement(evaluator, self.obj, frame, self._stand_in))


def sized_matrix_of(evaluated: Object) -> Struct:
    """Its world matrix, with the least scale on each axis where it or an ancestor has less."""
    line = (evaluated, *ancestors_of(evaluated))
    if all(abs(each) >= LEAST_SCALE for obj in line for each in obj.scale):
        return evaluated.matrix_world
    name = rotation_property(evaluated.rotation_mode)
    (axes,) = rotation_axes(evaluated.rotation_mode, np.array([getattr(evaluated, name)]))
    scales = np.copysign(np.maximum(np.abs(evaluated.scale), LEAST_SCALE), evaluated.scale)
    basis = arrays.matrix_of(np.vstack([axes * scales[:, None], evaluated.location]))
    parent = evaluated.parent
    return sized_matrix_of(parent) @ evaluated.matrix_parent_inverse @ basis if parent else basis


def on_frames(transforms: list[Array], frames: range) -> Array:
    """The (frames, 4, 3) transforms on some frames, counted from 0, from one of a Mover's lists."""
    if len(transforms) == 1:
        return np.broadcast_to(transforms[0], (len(frames), 4, 3))
    return np.array(transforms[frames.start : frames.stop])
