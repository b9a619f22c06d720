"""Reading a character in its rig's rest pose, where its garments and its hair fit."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Points
from ...core.geometry.transforms import best_rigid_fit, transform_points
from ...core.model.source import Channel
from ..blender.evaluator import Evaluator
from ..blender.types import Object
from . import stack
from .base import BodyReader
from .cage import Cage, stand_in_for
from .collider import ColliderReader
from .colliding import collider_of
from .deformable import is_deformable_mesh
from .unposed import rest_surfaces


class Fitting(NamedTuple):
    """A character in its rest pose, moved rigidly to where it stands on the first frame."""

    channels: dict[Channel, Points]  # The vertices of its colliders.
    move: Array  # The (4, 3) transform that has put them there.


def fitting_of(reader: BodyReader, evaluator: Evaluator, rig: Object | None) -> Fitting | None:
    """For a body's colliders on a rig. None if it has none, or a vertex count differs at rest."""
    context, frame = reader.context, reader.context.frames[0]
    meshes = (obj for obj in reader.colliders() if obj.type == "MESH")
    wearers = [obj for obj in meshes if rig and stack.rig_of(obj) == rig]
    wearers = [obj for obj in wearers if not _is_met_as_cage(obj, reader)]
    if not wearers:
        return None
    for obj in wearers:
        evaluator.want_mesh(obj)
    evaluator.go_to(frame)
    posed = [ColliderReader(obj, context).sample(evaluator, frame)["surface"] for obj in wearers]
    rests = rest_surfaces(wearers, rig, context)
    if list(map(len, rests.values())) != list(map(len, posed)):
        return None
    # All that a character wears must find the same move, so a mesh that only this body meets, such
    # as a scalp, does not count.
    is_shared = [bool(collider_of(obj)) or obj not in reader.bound_colliders() for obj in wearers]
    rows = np.repeat(is_shared, list(map(len, posed))) | (not any(is_shared))
    move = best_rigid_fit(np.concatenate(list(rests.values()))[rows], np.concatenate(posed)[rows])
    return Fitting({(n, "surface"): transform_points(move, e) for n, e in rests.items()}, move)


def rest_pose_channels(
    reader: BodyReader, evaluator: Evaluator, rig: Object | None, garment: Cage
) -> dict[Channel, Points]:
    """The channels of a `Fitting`, with the garment's own. They are empty if there is none."""
    if not (fitting := fitting_of(reader, evaluator, rig)):
        return {}
    with Evaluator(reader.context.scene) as owner:
        cage = stand_in_for(garment.obj, owner, stack.cage_length(garment.obj))
        (own,) = rest_surfaces([cage], rig, reader.context).values()
    if len(own) != garment.vertex_count:
        return {}
    return fitting.channels | {(reader.name, "cage"): transform_points(fitting.move, own)}


def _is_met_as_cage(obj: Object, reader: BodyReader) -> bool:
    """Whether it is an earlier stage's cloth or soft body, whose later modifiers do not collide."""
    return ColliderReader(obj, reader.context, is_deformable_mesh(obj)).reads_cage
