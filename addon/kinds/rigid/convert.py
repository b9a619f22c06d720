"""Convert Rigid Bodies: copying Blender's own rigid bodies and constraints to our settings.

Blender's settings, called `bullet` here after its physics engine, stay in the file. Only its rigid
body world is switched off.
"""

import math

import bpy

from ....core.errors import BakeError
from ...authoring import check_editable, enable
from ...blender import compat
from ...blender.settings import has_kind
from ...blender.types import Object, Scene, Struct
from ...write.generated import collection_beside

# Our shape for each of Blender's. Any other becomes a convex hull.
_SHAPES = {
    "BOX": "BOX",
    "SPHERE": "SPHERE",
    "CAPSULE": "CAPSULE",
    "MESH": "AUTO",
    "COMPOUND": "AUTO",
}
# Our joint for each of Blender's constraints. Generic ones are matched by their free axes.
_TYPES = {
    "FIXED": "LOCK",
    "POINT": "BALL",
    "HINGE": "HINGE",
    "SLIDER": "SLIDER",
    "PISTON": "SLIDER",
    "MOTOR": "HINGE",
}


def convert(scene: Scene, warnings: list[str]) -> tuple[int, int]:
    """Convert a scene, and return the numbers of bodies and of constraints."""
    world = scene.rigidbody_world
    bodies = [obj for obj in scene.objects if obj.rigid_body and obj.type == "MESH"]
    if not (world and bodies):
        cause = "it has none of Blender's rigid bodies"
        raise BakeError(scene.name, cause, "Add Rigid Body to a mesh instead")
    constraints = [
        obj for obj in scene.objects if getattr(obj.rigid_body_constraint, "enabled", False)
    ]
    for obj in (*bodies, *constraints):
        check_editable(obj)
    world.enabled = False
    scene.physbake.time_scale = world.time_scale or 1.0
    for obj in bodies:
        _convert_body(obj, scene, warnings)
    # Blender's breaking threshold is an impulse per substep. This rate turns it into a force.
    render, time_scale = scene.render, scene.physbake.time_scale
    rate = world.substeps_per_frame * render.fps / render.fps_base / time_scale
    bpy.context.view_layer.update()
    joints = {}
    for obj in sorted(constraints, key=lambda each: each.rigid_body_constraint.type == "MOTOR"):
        bullet = obj.rigid_body_constraint
        pair = frozenset((bullet.object1, bullet.object2))
        if bullet.type != "MOTOR" or pair not in joints:
            joints[pair] = _convert_constraint(obj, scene, rate, warnings)
        if bullet.type == "MOTOR":  # In Blender a motor is a second constraint on the same bodies.
            _add_motor(joints[pair], obj)
    return len(bodies), len(constraints)


def _convert_body(obj: Object, scene: Scene, warnings: list[str]) -> None:
    bullet, release = obj.rigid_body, _release_of(obj, scene)
    if obj.parent and obj.parent.rigid_body and obj.parent.rigid_body.collision_shape == "COMPOUND":
        warnings.append(
            f'"{obj.name}": it only rides on its parent now. Join it to that to make it solid.'
        )
    elif bullet.type == "PASSIVE" or release is None:
        enable(obj, "COLLIDER")
        obj.physbake.collider.friction = bullet.friction
    else:
        enable(obj, "RIGID")
        ours = obj.physbake.rigid
        ours.mass, ours.friction = bullet.mass, bullet.friction
        ours.restitution = bullet.restitution
        ours.shape = _SHAPES.get(bullet.collision_shape, "HULL")
        if release > scene.frame_start:
            ours.release_frame = release


def _release_of(obj: Object, scene: Scene) -> int | None:
    """The frame before the first on which the body is dynamic and not animated, or None."""
    keyed = compat.curves_of(obj.animation_data) if obj.animation_data else ()
    curves = {each.data_path: each for each in keyed}

    def value(name: str, frame: int) -> bool:
        curve = curves.get(f"rigid_body.{name}")
        return curve.evaluate(frame) > 0.5 if curve else getattr(obj.rigid_body, name)

    for frame in range(scene.frame_start, scene.frame_end + 1):
        if value("enabled", frame) and not value("kinematic", frame):
            return frame - 1
    return None


def _convert_constraint(obj: Object, scene: Scene, rate: float, warnings: list[str]) -> Object:
    """Make a joint from a constraint, and return the empty that holds it."""
    bullet = obj.rigid_body_constraint
    kind, axis = _TYPES.get(bullet.type), "z" if bullet.type == "HINGE" else "x"
    if bullet.type == "MOTOR" and bullet.use_motor_lin and not bullet.use_motor_ang:
        kind = "SLIDER"
    if bullet.type in ("GENERIC", "GENERIC_SPRING"):
        kind, axis = _nearest_kind(bullet)
    if bullet.type in ("GENERIC", "GENERIC_SPRING", "PISTON"):
        warnings.append(
            f'"{obj.name}": it became the nearest joint, a {str(kind).title()}. Check it.'
        )

    is_aligned = obj.type == "EMPTY" and (axis == "z" or kind in ("LOCK", "BALL"))
    holder = obj if is_aligned else _aligned_child(obj, axis, scene)
    enable(holder, "JOINT")
    ours = holder.physbake.joint
    ours.type, ours.body_a, ours.body_b = kind, bullet.object1, bullet.object2
    ours.collide = not bullet.disable_collisions
    ours.break_force = bullet.breaking_threshold * rate * bullet.use_breaking
    if kind == "SLIDER":
        ours.use_limits, (ours.min_travel, ours.max_travel) = _limits(bullet, "lin", axis)
    elif kind == "HINGE":
        ours.use_limits, (low, high) = _limits(bullet, "ang", axis)
        ours.min_angle, ours.max_angle = -high, -low  # Blender's angles have the other sign.
    return holder


def _add_motor(joint: Object, motor: Object) -> None:
    """Give a joint the speed and force of a Motor constraint, which acts about its x axis."""
    ours, bullet = joint.physbake.joint, motor.rigid_body_constraint
    is_child = joint.parent and joint.parent.rigid_body_constraint
    frame = joint.parent.matrix_world @ joint.matrix_basis if is_child else joint.matrix_world
    sign = math.copysign(1.0, frame.col[2].dot(motor.matrix_world.col[0]))
    sign *= 1.0 if ours.body_a == bullet.object1 else -1.0
    motion = "lin" if ours.type == "SLIDER" else "ang"
    ours.motor_speed = sign * bullet.motor_lin_target_velocity
    ours.motor_spin = -sign * bullet.motor_ang_target_velocity
    # Blender uses the "max impulse" as a force.
    force = getattr(bullet, f"motor_{motion}_max_impulse")
    ours.motor_force = force * getattr(bullet, f"use_motor_{motion}")


def _limits(bullet: Struct, motion: str, axis: str) -> tuple[bool, tuple[float, float]]:
    """Whether a limit is on, and its bounds. `motion` is "lin" or "ang"."""
    low, high = (getattr(bullet, f"limit_{motion}_{axis}_{end}") for end in ("lower", "upper"))
    return getattr(bullet, f"use_limit_{motion}_{axis}"), (low, high)


def _nearest_kind(bullet: Struct) -> tuple[str, str]:
    """The type of joint, and its axis, that best match the free axes of a generic constraint."""

    def free(motion: str) -> list[str]:
        limits = {axis: _limits(bullet, motion, axis) for axis in "xyz"}
        return [axis for axis, (is_on, (low, high)) in limits.items() if not is_on or low != high]

    moves, turns = free("lin"), free("ang")
    if len(moves) == 1 and not turns:
        return "SLIDER", moves[0]
    return ("LOCK", "z") if not turns else ("HINGE", turns[0]) if len(turns) == 1 else ("BALL", "z")


def _aligned_child(obj: Object, axis: str, scene: Scene) -> Object:
    """A child empty whose z axis, about which our joints act, is the given axis of `obj`."""
    child = next((each for each in obj.children if has_kind(each, "JOINT")), None)
    if child is None:
        child = bpy.data.objects.new(f"{obj.name} joint", None)
        collection_beside(obj, scene).objects.link(child)
    child.parent, child.empty_display_type = obj, "SINGLE_ARROW"
    child.rotation_euler = (-math.pi / 2.0 * (axis == "y"), math.pi / 2.0 * (axis == "x"), 0.0)
    return child
