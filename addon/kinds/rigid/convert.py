"""Taking over a scene's own rigid bodies and constraints. Their settings stay, switched off."""

import math

import bpy

from ....core.errors import BakeError
from ...authoring import check_editable, enable
from ...blender import compat
from ...blender.settings import has_kind
from ...blender.types import Object, Scene, Struct
from ...write.generated import collection_beside

_SHAPES = {
    "BOX": "BOX",
    "SPHERE": "SPHERE",
    "CAPSULE": "CAPSULE",
    "MESH": "AUTO",
    "COMPOUND": "AUTO",
}
_TYPES = {
    "FIXED": "LOCK",
    "POINT": "BALL",
    "HINGE": "HINGE",
    "SLIDER": "SLIDER",
    "PISTON": "SLIDER",
    "MOTOR": "HINGE",
}


def convert(scene: Scene, warnings: list[str]) -> tuple[int, int]:
    """Returns how many bodies and joints there were."""
    world = scene.rigidbody_world
    bodies = [obj for obj in scene.objects if obj.rigid_body and obj.type == "MESH"]
    if not (world and bodies):
        cause = "it has none of Blender's rigid bodies"
        raise BakeError(scene.name, cause, "Add Rigid Body to a mesh instead")
    links = [obj for obj in scene.objects if getattr(obj.rigid_body_constraint, "enabled", False)]
    for obj in (*bodies, *links):
        check_editable(obj)
    world.enabled = False
    scene.physbake.time_scale = world.time_scale or 1.0
    for obj in bodies:
        _convert_body(obj, scene, warnings)
    # Blender counts the impulse of one of its substeps.
    render, time_scale = scene.render, scene.physbake.time_scale
    rate = world.substeps_per_frame * render.fps / render.fps_base / time_scale
    bpy.context.view_layer.update()
    joints = {}
    for obj in sorted(links, key=lambda each: each.rigid_body_constraint.type == "MOTOR"):
        theirs = obj.rigid_body_constraint
        pair = frozenset((theirs.object1, theirs.object2))
        if theirs.type != "MOTOR" or pair not in joints:
            joints[pair] = _convert_link(obj, scene, rate, warnings)
        if theirs.type == "MOTOR":  # In Blender it is a second constraint, beside the hinge.
            _add_motor(joints[pair], obj)
    return len(bodies), len(links)


def _convert_body(obj: Object, scene: Scene, warnings: list[str]) -> None:
    theirs, release = obj.rigid_body, _release_of(obj, scene)
    if obj.parent and obj.parent.rigid_body and obj.parent.rigid_body.collision_shape == "COMPOUND":
        warnings.append(
            f'"{obj.name}": it only rides on its parent now. Join it to that to make it solid.'
        )
    elif theirs.type == "PASSIVE" or release is None:
        enable(obj, "COLLIDER")
        obj.physbake.collider.friction = theirs.friction
    else:
        enable(obj, "RIGID")
        ours = obj.physbake.rigid
        ours.mass, ours.friction = theirs.mass, theirs.friction
        ours.restitution = theirs.restitution
        ours.shape = _SHAPES.get(theirs.collision_shape, "HULL")
        if release > scene.frame_start:
            ours.release_frame = release


def _release_of(obj: Object, scene: Scene) -> int | None:
    """The frame before the first on which it is dynamic, and not animated."""
    keyed = compat.curves_of(obj.animation_data) if obj.animation_data else ()
    curves = {each.data_path: each for each in keyed}

    def value(name: str, frame: int) -> bool:
        curve = curves.get(f"rigid_body.{name}")
        return curve.evaluate(frame) > 0.5 if curve else getattr(obj.rigid_body, name)

    for frame in range(scene.frame_start, scene.frame_end + 1):
        if value("enabled", frame) and not value("kinematic", frame):
            return frame - 1
    return None


def _convert_link(obj: Object, scene: Scene, rate: float, warnings: list[str]) -> Object:
    theirs = obj.rigid_body_constraint
    kind, axis = _TYPES.get(theirs.type), "z" if theirs.type == "HINGE" else "x"
    if theirs.type == "MOTOR" and theirs.use_motor_lin and not theirs.use_motor_ang:
        kind = "SLIDER"
    if theirs.type in ("GENERIC", "GENERIC_SPRING"):
        kind, axis = _nearest_kind(theirs)
    if theirs.type in ("GENERIC", "GENERIC_SPRING", "PISTON"):
        warnings.append(
            f'"{obj.name}": it became the nearest joint, a {str(kind).title()}. Check it.'
        )

    is_aligned = obj.type == "EMPTY" and (axis == "z" or kind in ("LOCK", "BALL"))
    holder = obj if is_aligned else _turned_child(obj, axis, scene)
    enable(holder, "JOINT")
    ours = holder.physbake.joint
    ours.type, ours.body_a, ours.body_b = kind, theirs.object1, theirs.object2
    ours.collide = not theirs.disable_collisions
    ours.break_force = theirs.breaking_threshold * rate * theirs.use_breaking
    if kind == "SLIDER":
        ours.use_limits, (ours.min_travel, ours.max_travel) = _limits(theirs, "lin", axis)
    elif kind == "HINGE":
        ours.use_limits, (low, high) = _limits(theirs, "ang", axis)
        ours.min_angle, ours.max_angle = -high, -low  # Blender measures the other way.
    return holder


def _add_motor(joint: Object, motor: Object) -> None:
    ours, theirs = joint.physbake.joint, motor.rigid_body_constraint
    is_child = joint.parent and joint.parent.rigid_body_constraint
    frame = joint.parent.matrix_world @ joint.matrix_basis if is_child else joint.matrix_world
    sign = math.copysign(1.0, frame.col[2].dot(motor.matrix_world.col[0]))
    sign *= 1.0 if ours.body_a == theirs.object1 else -1.0
    way = "lin" if ours.type == "SLIDER" else "ang"
    ours.motor_speed = sign * theirs.motor_lin_target_velocity
    ours.motor_spin = -sign * theirs.motor_ang_target_velocity
    # Despite its name, Blender takes it as a force.
    force = getattr(theirs, f"motor_{way}_max_impulse")
    ours.motor_force = force * getattr(theirs, f"use_motor_{way}")


def _limits(theirs: Struct, way: str, axis: str) -> tuple[bool, tuple[float, float]]:
    low, high = (getattr(theirs, f"limit_{way}_{axis}_{end}") for end in ("lower", "upper"))
    return getattr(theirs, f"use_limit_{way}_{axis}"), (low, high)


def _nearest_kind(theirs: Struct) -> tuple[str, str]:
    def free(way: str) -> list[str]:
        limits = {axis: _limits(theirs, way, axis) for axis in "xyz"}
        return [axis for axis, (is_on, (low, high)) in limits.items() if not is_on or low != high]

    moves, turns = free("lin"), free("ang")
    if len(moves) == 1 and not turns:
        return "SLIDER", moves[0]
    return ("LOCK", "z") if not turns else ("HINGE", turns[0]) if len(turns) == 1 else ("BALL", "z")


def _turned_child(obj: Object, axis: str, scene: Scene) -> Object:
    """An empty whose z axis is an axis of its parent."""
    child = next((each for each in obj.children if has_kind(each, "JOINT")), None)
    if child is None:
        child = bpy.data.objects.new(f"{obj.name} joint", None)
        collection_beside(obj, scene).objects.link(child)
    child.parent, child.empty_display_type = obj, "SINGLE_ARROW"
    child.rotation_euler = (-math.pi / 2.0 * (axis == "y"), math.pi / 2.0 * (axis == "x"), 0.0)
    return child
