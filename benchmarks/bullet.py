"""Peers built from Blender's own rigid bodies: a ragdoll with our capsules, masses and limits."""

from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ..addon.blender import arrays
from ..addon.blender.types import Object
from ..addon.demo import props
from ..addon.kinds.ragdoll.members import RagdollBones
from ..addon.read.context import BakeContext
from ..addon.read.dependence import Dependence
from ..core.arrays import Array
from ..core.geometry.capsules import capsule_gaps, capsule_volumes, moved_capsules
from ..core.geometry.transforms import compose
from ..core.solvers.ragdoll.build import limits_of

_BOX = np.stack(np.meshgrid(*[(-1.0, 1.0)] * 3), axis=-1).reshape(-1, 3)


class Joint(NamedTuple):
    """Two bodies, and where their joint is in each one's own space."""

    bodies: tuple[Object, Object]
    places: tuple[Vector, Vector]

    def drift(self) -> float:
        one, two = (b.matrix_world @ at for b, at in zip(self.bodies, self.places, strict=True))
        return (one - two).length


def add_world(frames: int, substeps: int = 10, iterations: int = 10) -> None:
    bpy.ops.rigidbody.world_add()
    world = bpy.context.scene.rigidbody_world
    world.collection, world.constraints = map(bpy.data.collections.new, ("Bodies", "Joints"))
    world.substeps_per_frame, world.solver_iterations = substeps, iterations
    world.point_cache.frame_end = bpy.context.scene.frame_end = frames


def copy_of(rig: Object, is_coarse: bool) -> list[Joint]:
    """In the rest pose, where the rig is. Call `add_world` first.

    is_coarse: give each body only its first capsule, which needs no compound shape.
    """
    doll = RagdollBones(rig, BakeContext(bpy.context.scene, []), Dependence([rig]))
    rests = compose(arrays.transform_of(rig.matrix_world), doll.rests)
    shapes = {
        bone: moved_capsules(rests[bone], part.capsules[: 1 if is_coarse else None])
        for bone, part in enumerate(doll.parts)
        if part.settings.joint != "FIXED"
    }
    bodies = {bone: _body(each, doll.parts[bone].settings.density) for bone, each in shapes.items()}
    joints, joined = [], set()
    for bone in bodies.keys() - {doll.hips}:
        parent = int(doll.parents[bone])
        while parent not in bodies:
            parent = int(doll.parents[parent])
        part, pivot = doll.parts[bone].settings, Vector(rests[bone, 3])
        along, toward = np.array([part.direction, part.bend_toward]) @ rests[bone, :3]
        # Bullet's angle about y must stay within a quarter turn, so that is the twist.
        axes = Matrix((np.cross(along, toward), along, toward)).transposed().normalized()
        pair = (bodies[parent], bodies[bone])
        constraint = constraint_between(*pair, Matrix.LocRotScale(pivot, axes, None))
        for axis, (low, high) in zip("xyz", limits_of(part), strict=True):
            values = {"ang": (-high, -low), "lin": (0.0, 0.0)}  # It measures the other way.
            for kind, (lower, upper) in values.items():
                setattr(constraint, f"use_limit_{kind}_{axis}", True)
                setattr(constraint, f"limit_{kind}_{axis}_lower", lower)
                setattr(constraint, f"limit_{kind}_{axis}_upper", upper)
        one, two = (body.matrix_basis.inverted() @ pivot for body in pair)
        joints.append(Joint(pair, (one, two)))
        joined.add(frozenset((parent, bone)))

    # Only a constraint, here one without limits, can keep two overlapping bodies from colliding.
    owners = np.repeat(list(shapes), [len(each) for each in shapes.values()])
    overlaps = np.argwhere(capsule_gaps(np.vstack(list(shapes.values()))) < 0.0)
    for a, b in {frozenset(owners[pair]) for pair in overlaps if np.ptp(owners[pair])} - joined:
        constraint_between(bodies[a], bodies[b], Matrix())
    return joints


def _body(capsules: Array, density: float) -> Object:
    volumes, middles = capsule_volumes(capsules), (capsules[:, :3] + capsules[:, 3:6]) / 2.0
    shapes = []
    for capsule, middle in zip(capsules, middles, strict=True):
        span, radius = Vector(capsule[3:6] - capsule[:3]), capsule[6]
        shapes.append(rigid("CAPSULE", np.array([radius, radius, radius + span.length / 2.0])))
        shapes[-1].location, shapes[-1].rotation_euler = (
            middle,
            span.to_track_quat("Z", "Y").to_euler(),
        )
    body = shapes[0]
    if len(shapes) > 1:
        body = rigid("COMPOUND", np.ones(3))
        body.location = np.average(middles, axis=0, weights=volumes)
        for shape in shapes:
            shape.parent, shape.location = body, shape.location - body.location
    body.rigid_body.mass, body.rigid_body.use_deactivation = density * volumes.sum(), True
    return body


def rigid(shape: str, half_size: Array) -> Object:
    obj = props.linked("Body", bpy.data.meshes.new("Body"))
    obj.data.from_pydata((_BOX * half_size).tolist(), [], [])
    bpy.context.scene.rigidbody_world.collection.objects.link(obj)
    obj.rigid_body.collision_shape = shape
    return obj


def constraint_between(one: Object, two: Object, placement: Matrix) -> Object:
    empty = props.linked("Joint", None)
    empty.matrix_world = placement
    bpy.context.scene.rigidbody_world.constraints.objects.link(empty)
    constraint = empty.rigid_body_constraint
    constraint.type, constraint.object1, constraint.object2 = "GENERIC", one, two
    return constraint
