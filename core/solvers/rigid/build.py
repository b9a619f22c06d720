"""Building the solver's arrays from definitions of bodies and joints."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...collision.colliders import MovingColliders
from ...collision.convex.mesh import edge_adjacency_of
from ...collision.convex.shape import CONVEX, SURFACE
from ...geometry.transforms import compose, invert
from ...model.rigid import Joint
from ...numerics.rotations import axes_of_quaternions, quaternions_of
from ...settings.joint import JOINTS, SLIDE, SWING, Axis, JointSettings
from ...settings.rigid import RigidSettings
from . import constants as const
from .joints import DISTANCE, SWING_ROW
from .records import BODY, JOINT, NONE, PIECE, Bodies, CollisionScene, Joints
from .shapes import CompoundShape

_JOINT_TYPES = {choice.name: choice.number for choice in JOINTS}


class BodyDef(NamedTuple):
    """The definition of one body."""

    name: str
    compound: CompoundShape | None  # Without one, it collides with nothing.
    settings: RigidSettings
    meets: frozenset[str] | None  # The names of what it collides with, or None for everything.
    is_animated: bool


def build_scene(defs: Sequence[BodyDef], colliders: MovingColliders) -> CollisionScene:
    """The first definition is that of the world. All bodies are kinematic, and have no pose yet."""
    # Bodies that share a compound share its convex shapes. A last entry stands for having none.
    compounds = {id(each.compound): each.compound for each in defs if each.compound}
    numbers = {key: number for number, key in enumerate([*compounds, id(None)])}
    compound_of = np.array([numbers[id(each.compound)] for each in defs])
    shapes = np.array([shape for each in compounds.values() for shape in each.shapes], CONVEX)
    counts = np.array([*(len(each.shapes) for each in compounds.values()), 0])
    measures = np.array([*map(_measures, compounds.values()), (1.0,) * 7 + (0.0,)])[compound_of]

    def setting(name: str) -> Array:
        return np.array([getattr(each.settings, name) for each in defs])

    bodies: Array = np.zeros(len(defs), BODY)
    bodies["max_extent"], bodies["min_extent"], bodies["sweep_radius"] = measures[:, :3].T
    set_materials(bodies, [each.settings for each in defs], measures[:, 3:])
    speeds = np.where(setting("glue"), const.GLUED_DEPENETRATION_SPEED, const.DEPENETRATION_SPEED)
    bodies["depenetration_speed"] = np.sqrt(const.GRAVITY * bodies["min_extent"]) * speeds
    bodies[0]["depenetration_speed"] = np.inf
    bodies[0]["min_extent"] = bodies[0]["sweep_radius"] = 0.0
    is_animated = np.array([each.is_animated for each in defs])
    bodies["curve"] = np.where(is_animated, np.cumsum(is_animated) - 1, NONE)

    owners = np.repeat(np.arange(len(defs)), counts[compound_of])
    parts = np.arange(len(colliders.all))
    first_shapes = (np.cumsum(counts) - counts)[compound_of[owners]]
    within = np.arange(len(owners)) - np.searchsorted(owners, owners)
    pieces = np.zeros(len(owners) + len(parts), PIECE)
    pieces["body"][: len(owners)] = owners
    pieces["shape"] = np.append(first_shapes + within, ~parts)
    pieces["column"] = np.append(owners, len(defs) + parts)
    bounces = [each.settings.restitution for each in colliders.all]
    pieces["restitution"] = np.append(setting("restitution")[owners], bounces)

    # Bodies that collide with the same things share a layer, which is a row of the filter.
    layers: dict[frozenset[str] | None, int] = {}
    bodies["layer"] = [layers.setdefault(each.meets, len(layers)) for each in defs]
    names = [*(each.name for each in defs), *colliders.names]
    table = np.array([[meets is None or name in meets for name in names] for meets in layers])
    adjacency = edge_adjacency_of(colliders)
    return CollisionScene(bodies, pieces, shapes, table, colliders.surfaces, adjacency)


def _measures(compound: CompoundShape) -> tuple[float, ...]:
    """A body's max_extent, min_extent and sweep_radius, and then what `set_materials` takes."""
    vertices = (each["vertices"][: each["vertex_count"], SURFACE] for each in compound.shapes)
    sweep_radius = max(np.linalg.norm(each, axis=1).max() for each in vertices)
    max_extent = sweep_radius + max(each["radius"] for each in compound.shapes)
    min_extent = float(np.median([each["min_extent"] for each in compound.shapes]))
    rim = compound.shapes[0]["rim"]
    radius = rim + compound.shapes[0]["radius"] if rim else min_extent
    return (max_extent, min_extent, sweep_radius, compound.volume, *compound.inertia, radius)


def set_materials(bodies: Bodies, settings: Sequence[RigidSettings], measures: Array) -> None:
    """measures: (n, 5), each one's volume, three moments for a mass of 1, and rolling radius."""

    def setting(name: str) -> Array:
        return np.array([getattr(each, name) for each in settings])

    bodies["mass"] = np.where(setting("mass"), setting("mass"), setting("density") * measures[:, 0])
    bodies["inertia"] = bodies["mass"][:, None] * (moments := measures[:, 1:4])
    bodies["is_isotropic"] = np.ptp(moments, axis=1) < const.ISOTROPY_TOLERANCE * moments[:, 0]
    for name in ("friction", "gravity_scale", "linear_drag", "angular_drag", "wake_speed"):
        bodies[name] = setting(name)
    bodies["multiplies_restitution"] = setting("bounce_mix") == "PRODUCT"
    bodies["rolling_lever"] = setting("rolling") * measures[:, 4]


def material_measures(compounds: Sequence[CompoundShape]) -> Array:
    known = {id(each): _measures(each)[3:] for each in {id(e): e for e in compounds}.values()}
    return np.reshape([known[id(each)] for each in compounds], (-1, 5))


def set_poses(bodies: Bodies, poses: Array) -> None:
    """Teleport bodies. poses: (n, 4, 3), from their local spaces to the world."""
    q = quaternions_of(poses[:, :3])
    # Each quaternion keeps its sign. A joint's rows follow that sign, so a flip would reverse the
    # forces with which it is warm started.
    is_flipped = (q * bodies["orientation"]).sum(axis=1, keepdims=True) < 0.0
    bodies["orientation"], bodies["axes"] = np.where(is_flipped, -q, q), poses[:, :3]
    bodies["position"] = bodies["origin"] = poses[:, 3]


def lock_joints(bodies: Bodies, a: Array, b: Array, frames: Array) -> Joints:
    """Unbreakable locks between the bodies a and b, which the caller may turn into other joints.

    frames: (n, 2, 4, 3), the joint's frame on each side, in the world at the bodies' present poses.
    """
    joints, ends = np.zeros(len(a), JOINT), bodies[np.column_stack([a, b])]
    poses = np.concatenate([ends["axes"], ends["origin"][:, :, None]], axis=2)
    local = compose(invert(poses), frames)
    joints["a"], joints["b"] = a, b
    joints["anchors"], joints["frames"] = local[:, :, 3], quaternions_of(local[:, :, :3])
    set_rows(joints, JointSettings(type="LOCK"))
    joints["break_force"], joints["break_torque"], joints["compliance"] = math.inf, math.inf, 1.0
    return joints


def set_rows(joints: Array, settings: JointSettings) -> None:
    """Give one or more joints the type and the rows of some settings.

    The locked rows come first. An axis that is held away from its start counts as limited.
    """
    axes, driven = settings.axes(), settings.driven_axis()
    locked = [at for at, axis in enumerate(axes) if axis.low == axis.high == 0.0 and at != driven]
    order = [*locked, *(at for at in range(6) if at not in locked)]
    if settings.type == "DISTANCE":
        locked, order = [], [SLIDE]
    rows = [axes[at] for at in order]
    if (swing := settings.swing_limit()) < math.pi:
        order, rows = [*order, SWING_ROW], [*rows, Axis(-math.inf, swing, 0.0)]
    joints["type"], joints["locked_count"] = _JOINT_TYPES[settings.type], len(locked)
    joints["row_count"] = count = len(order)
    joints["motor_row"] = NONE if driven is None else order.index(driven)
    low, high, frequencies, ratios = np.transpose(rows)
    for limits in (low, high):  # About x and y, a row's value is the chord of the angle.
        is_chord = np.isin(order, (SWING, SWING + 1)) & np.isfinite(limits)
        limits[is_chord] = 2.0 * np.sin(limits[is_chord] / 2.0)
    for name, values in (("axes", order), ("low", low), ("high", high), ("damping_ratio", ratios)):
        joints[name][..., :count] = values
    joints["omega"][..., :count] = math.tau * frequencies


def build_joints(described: Sequence[Joint], bodies: Bodies) -> Joints:
    """The records of the artist's joints, whose own body numbers leave out the world."""
    a, b = 1 + np.array([each.bodies for each in described], int).reshape(-1, 2).T
    frames = np.array([_frames_of(each, described) for each in described]).reshape(-1, 2, 4, 3)
    joints = lock_joints(bodies, a, b, frames)
    joints["length"] = np.linalg.norm(frames[:, 1, 3] - frames[:, 0, 3], axis=1)
    for joint, settings in zip(joints, (each.settings for each in described), strict=True):
        tune_joint(joint, settings)
    return joints


def tune_joint(joint: Array, settings: JointSettings) -> None:
    axes = joint["axes"].copy()
    set_rows(joint, settings)
    joint["forces"] *= (joint["axes"] == axes)[:, None]
    joint["friction"], joint["collides"] = settings.friction, settings.collide
    joint["break_force"] = settings.break_force or math.inf
    joint["break_torque"] = settings.break_torque or math.inf
    joint["breaks_per_axis"] = settings.break_per_axis
    joint["seeks_goal"] = settings.motor == "GOAL"


def catch(joints: Joints, rows: Array, bodies: Bodies) -> None:
    """Make some joints hold their bodies as they are now, at the place on each second body."""
    caught = joints[rows]
    ends = bodies[np.column_stack([caught["a"], caught["b"]])]
    poses = np.concatenate([ends["axes"], ends["origin"][:, :, None]], axis=2)
    local = np.concatenate(
        [axes_of_quaternions(caught["frames"]), caught["anchors"][:, :, None]], 2
    )
    frames, is_distance = compose(poses, local), caught["type"] == DISTANCE
    frames[~is_distance, 0] = frames[~is_distance, 1]
    locks = lock_joints(bodies, caught["a"], caught["b"], frames)
    for name in ("anchors", "frames", "angle", "forces"):
        joints[name][rows] = locks[name]
    joints["length"][rows] = np.linalg.norm(frames[:, 1, 3] - frames[:, 0, 3], axis=1)


def _frames_of(joint: Joint, joints: Sequence[Joint]) -> Array:
    """(2, 4, 3): a joint's frame on each of its bodies.

    They are the same, except that a constant-velocity joint may start bent. The z axis of each side
    is then the axis of the hinge that carries that shaft, if there is one.
    """
    frames, z = joint.frames.copy(), joint.frames[0, 2]
    for side, body in enumerate(joint.bodies if joint.settings.type == "CV" else ()):
        hinges = (each for each in joints if each.settings.type == "HINGE" and body in each.bodies)
        shaft = max(
            (each.frames[0, 2] for each in hinges), key=lambda axis: abs(axis @ z), default=z
        )
        if abs(shaft @ z) > const.MIN_SHAFT_COSINE:
            # Two reflections swing the first frame's z axis onto the shaft, without any twist.
            start = frames[0]
            middle = start[2] + shaft * np.sign(shaft @ z)
            mirrored = start[:3] - 2.0 * np.outer(start[:3] @ middle, middle) / (middle @ middle)
            frames[side:, :3] = mirrored * ((1.0,), (1.0,), (-1.0,))
    return frames
