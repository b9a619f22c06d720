"""Keeping a mesh that is skinned to linked chains close to the rungs between them.

Between two bones, linear blend skinning draws a parabola and not the straight rung:

    x(u) = (1 - u) a + u b + 4 u (1 - u) bulge        bulge = (Ra - Rb) d / 4

    a, b    the rung's ends                 d        the rung at rest
    u       the fraction along it           Ra, Rb   the bones' rotations and scales from rest

So each bone is rolled about its axis to face as the sheet does, which keeps the bulge small, and
links and contacts allow for what is left. A roll moves no mass, so it is not one of the joints.
"""

import math

from ...arrays import Record
from ...jit import inline
from ...numerics.vectors import (
    Mat,
    Vec,
    add_scaled,
    apply,
    apply_transposed,
    dot,
    lerp,
    load,
    load_mat,
    norm,
    scale,
    store,
    sub,
)
from .bone import Bones, girth_of
from .constants import ROLL_RESISTANCE
from .segments import Segments


@inline
def roll_bones(bones: Bones, segments: Segments) -> None:
    """Find each bone's `roll`: the angle that best turns its animated rungs onto the posed ones."""
    for bone in bones:
        bone.roll = bone.roll_cosine = bone.roll_weight = 0.0
    for rung in segments:
        if rung.bones[0] == rung.bones[1]:
            continue
        a, b = bones[rung.bones[0]], bones[rung.bones[1]]
        animated = _animated_span(rung, a, b)
        start = lerp(load(a.head), load(a.tail), rung.alongs[0])
        posed = sub(lerp(load(b.head), load(b.tail), rung.alongs[1]), start)
        for bone in (a, b):
            x, _, z = apply_transposed(load_mat(bone.animated_axes), animated)
            u, _, w = apply_transposed(load_mat(bone.axes), posed)
            bone.roll += z * u - x * w
            bone.roll_cosine += x * u + z * w
            bone.roll_weight += dot(animated, animated)
    for bone in bones:
        if bone.roll != 0.0:
            cosine = max(bone.roll_cosine, 0.0) + ROLL_RESISTANCE * bone.roll_weight
            bone.roll = math.atan2(bone.roll, cosine)


@inline
def rolled_axes(bone: Record) -> Mat:
    x, y, z = load_mat(bone.axes)
    sin, cos = math.sin(bone.roll), math.cos(bone.roll)
    return (add_scaled(scale(x, cos), z, -sin), y, add_scaled(scale(z, cos), x, sin))


@inline
def find_bulges(bones: Bones, segments: Segments) -> None:
    roll_bones(bones, segments)
    for rung in segments:
        if rung.bones[0] != rung.bones[1]:
            a, b = bones[rung.bones[0]], bones[rung.bones[1]]
            first, second = _skinned(a, load(rung.spans[0])), _skinned(b, load(rung.spans[1]))
            store(rung.bulge, scale(sub(first, second), 0.25))
            rung.bound += norm(load(rung.bulge))


@inline
def _animated_span(rung: Record, a: Record, b: Record) -> Vec:
    start = lerp(load(a.animated_head), load(a.animated_tail), rung.alongs[0])
    return sub(lerp(load(b.animated_head), load(b.animated_tail), rung.alongs[1]), start)


@inline
def _skinned(bone: Record, span: Vec) -> Vec:
    return scale(apply(rolled_axes(bone), span), bone.length * girth_of(bone))
