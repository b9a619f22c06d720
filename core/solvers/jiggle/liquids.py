"""How a liquid drags a bone along, and buoys it up.

    dv/dt = r |u| u / (pi R) - r G g

    v  the tail's velocity, and u the liquid's relative to the bone
    r  the liquid's density over the bone's
    R  the bone's radius. The bone is a cylinder in a cross flow, with a drag coefficient of 1.
    G  the bone's Gravity, so that one which feels no weight feels no buoyancy either

It is summed over some points along the bone, by their leverage.
"""

import math

from ...arrays import Record
from ...collision.capsule import MeshContacts, surface_displacement
from ...collision.surfaces import Substep, Surfaces, contains
from ...jit import inline
from ...numerics.vectors import Vec, add_scaled, add_to, lerp, load, norm, scale, sub
from .constants import BONE_DENSITY, LIQUID_SAMPLES, MIN_RADIUS
from .contacts import find_exit


@inline
def immerse_bone(
    bone: Record,
    surfaces: Surfaces,
    part: Record,
    density: float,
    gravity: Vec,
    step: Substep,
    h: float,
    hits: MeshContacts,
) -> None:
    """Add one liquid's part to the bone's free position. h: BDF2's step. hits: scratch."""
    head, tail, ratio = load(bone.last_head), load(bone.position), density / BONE_DENSITY
    head_velocity = scale(sub(load(bone.head), head), 1.0 / step.dt)
    drag = h * ratio / (math.pi * max(bone.radius, MIN_RADIUS * bone.length))
    lift = scale(gravity, -h * ratio * bone.gravity)
    for sample in range(LIQUID_SAMPLES):
        along = (sample + 0.5) / LIQUID_SAMPLES
        point = lerp(head, tail, along)
        if not contains(surfaces, part, point, step.start):
            continue
        if find_exit(point, surfaces, part, step.start, hits) > 0:
            # The liquid is taken to move as the nearest point of its surface does.
            flow = scale(surface_displacement(hits[0], surfaces, step.end), 1.0 / step.dt)
            slip = sub(flow, lerp(head_velocity, load(bone.velocity), along))
            # A backward Euler step, which cannot overshoot.
            fraction = 1.0 - 2.0 / (1.0 + math.sqrt(1.0 + 4.0 * drag * norm(slip)))
            kick = add_scaled(lift, slip, fraction)
            add_to(bone.free_position, kick, h * 2.0 * along / LIQUID_SAMPLES)
