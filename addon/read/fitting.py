"""Reading a character in its rig's rest pose, where its garments and its hair fit."""

import numpy as np

from ...core.arrays import Points
from ...core.geometry.transforms import best_rigid_fit, transform_points
from ...core.model.source import Channel
from ..blender.evaluator import Evaluator
from ..blender.types import Object
from . import stack
from .base import BodyReader
from .cage import Cage, stand_in_for
from .collider import ColliderReader
from .unposed import rest_surfaces


def rest_pose_channels(
    reader: BodyReader, evaluator: Evaluator, rig: Object | None, garment: Cage | None = None
) -> dict[Channel, Points]:
    """The vertices of a body's colliders on a rig, and of a garment, in that rig's rest pose.

    They are moved rigidly to where the wearer stands on the first frame. The result is empty if no
    collider is on the rig, or if a vertex count differs at rest.
    """
    context, frame = reader.context, reader.context.frames[0]
    meshes = (obj for obj in reader.colliders() if obj.type == "MESH")
    wearers = [obj for obj in meshes if rig and stack.rig_of(obj) == rig]
    if not wearers:
        return {}
    for obj in wearers:
        evaluator.want_mesh(obj)
    evaluator.go_to(frame)
    posed = [ColliderReader(obj, context).sample(evaluator, frame)["surface"] for obj in wearers]
    channels, counts = [(obj.name_full, "surface") for obj in wearers], list(map(len, posed))
    with Evaluator(context.scene) as owner:
        worn = []
        if garment:
            worn.append(stand_in_for(garment.obj, owner, stack.cage_length(garment.obj)))
            channels.append((reader.name, "cage"))
            counts.append(garment.vertex_count)
        rests = list(rest_surfaces([*wearers, *worn], rig, context).values())
    if list(map(len, rests)) != counts:
        return {}
    fit = best_rigid_fit(np.concatenate(rests[: len(posed)]), np.concatenate(posed))
    return {key: transform_points(fit, each) for key, each in zip(channels, rests, strict=True)}
