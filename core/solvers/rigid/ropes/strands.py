"""The nodes of a rope that holds rigid bodies, and the tether that they give.

The nodes are too light to push a body. They fall and drape over what is there, and so find which
way round each thing the rope goes. The tether is the shortest path that goes those ways.
"""

import math
from typing import Annotated

import numpy as np

from ....arrays import Array, Layout, Record
from ....collision.convex.shape import from_local
from ....jit import inline, kernel
from ....numerics.vectors import (
    TINY,
    ZERO,
    Vec,
    add_scaled,
    add_to,
    clamp,
    dot,
    lerp,
    load,
    norm,
    reject,
    scale,
    store,
    sub,
    unit,
)
from ..broad_phase import PieceBvh
from ..records import MAX_STATIONS, NONE, Bodies, CollisionScene, RigidStep, Tethers, current_pose
from .planes import Nodes, Planes, Room, find_planes

_TIGHTER = 0.997  # Under load its segments are this much shorter, which draws them straight.
_DAMPING = (1.5, 150.0)  # In a second: slack, and under load.
_BENT = 1e-3
_TREMOR = 0.1  # As a share of a segment.
_TRUSTING = 2.0  # The rate at which a measured length replaces the one that was carried on.

STRAND = np.dtype(
    [
        *(
            (name, "i8") for name in ("first", "stop", "layer", "cut")
        ),  # A cut is a segment, or NONE.
        *((name, "f8") for name in ("radius", "friction", "break_force", "strain")),
        ("bodies", "i8", 2),
        ("anchors", "f8", (2, 3)),  # Local.
        ("lengths", "f8", 2),  # At both ends of the frame.
        ("payout", "f8"),
    ],
    align=True,
)


@kernel
def drape(
    strands: Annotated[Array, Layout(STRAND, 1)],
    nodes: Nodes,
    tethers: Tethers,
    scene: CollisionScene,
    index: PieceBvh,
    room: Room,
    step: RigidStep,
) -> None:
    """After a step of the bodies, follow them, and set the tethers for the next."""
    for strand, tether in zip(strands, tethers):  # noqa: B905 numba has no strict.
        own, count, tension = nodes[strand.first : strand.stop], 0, 0.0
        for span in range(tether.count - 1):
            tension = max(tension, tether.tensions[span])
        strand.strain += (tension - strand.strain) * min(200.0 * step.dt, 1.0)
        if 0.0 < strand.break_force < strand.strain and strand.cut == NONE:
            strand.cut = len(own) // 2 - 1
        length = strand.lengths[0] + step.end * (strand.lengths[1] - strand.lengths[0])
        for node in range(len(own) - 1):
            count += find_planes(
                strand, own, node, length, scene, index, room, room.planes[count:], step
            )
        _relax(strand, own, room.planes[:count], scene.bodies, length, tension > 0.0, step)
        stations = tether.count
        segment = length / (len(own) - 1)
        excess = (
            _tighten(strand, tether, room.planes[:count], scene.bodies, segment, step.dt) - length
        )
        # The path's length trembles as nodes pass over a wrap, and each tremor would be a jerk.
        tremor = clamp(excess - tether.error, -_TREMOR * segment, _TREMOR * segment) * (
            tether.count > 2
        )
        tremor *= 1.0 - min(_TRUSTING * step.dt, 1.0)
        tether.length, tether.payout, tether.error = (
            tether.length + length + tremor,
            strand.payout,
            excess - tremor,
        )
        tether.count *= strand.cut == NONE
        if tether.count != stations:
            tether.tensions[:] = tension


@inline
def _end_of(strand: Record, end: int, bodies: Bodies) -> Vec:
    body = bodies[strand.bodies[end]]
    return from_local(current_pose(body), load(strand.anchors[end]))


@inline
def _relax(
    strand: Record,
    nodes: Nodes,
    planes: Planes,
    bodies: Bodies,
    length: float,
    is_loaded: bool,
    step: RigidStep,
) -> None:
    """Many short substeps of one sweep each, which stretch far less than a few of many."""
    last, substeps = len(nodes) - 1, max(16, len(nodes) // 2)
    h, gravity = step.dt / substeps, (step.gravity_x, step.gravity_y, step.gravity_z)
    starts, ends = (
        (load(nodes[0].point), load(nodes[last].point)),
        (_end_of(strand, 0, bodies), _end_of(strand, 1, bodies)),
    )
    keeping = 1.0 / (1.0 + _DAMPING[1 if is_loaded else 0] * h)
    length *= _TIGHTER if is_loaded else 1.0
    for substep in range(1, substeps + 1 if step.end > step.start else 0):
        share = substep / substeps
        drifts = (
            scale(sub(ends[0], starts[0]), 1.0 / step.dt),
            scale(sub(ends[1], starts[1]), 1.0 / step.dt),
        )
        for index, node in enumerate(nodes):
            # It is damped toward the motion of its ends, or it would trail behind them.
            velocity = lerp(
                lerp(drifts[0], drifts[1], index / last),
                add_scaled(load(node.velocity), gravity, h),
                keeping,
            )
            store(node.last, load(node.point))
            add_to(node.point, velocity, h)
        for end, index in enumerate((0, last)):
            store(nodes[index].point, lerp(starts[end], ends[end], share))
        for first in (0, 1, 0, 1):
            for index in range(first, last, 2):
                span, give = (
                    sub(load(nodes[index + 1].point), load(nodes[index].point)),
                    (index > 0) + (index + 1 < last),
                )
                if index != strand.cut and give:
                    excess = (1.0 - length * nodes[index].share / max(norm(span), TINY)) / give
                    add_to(nodes[index].point, span, excess * (index > 0))
                    add_to(nodes[index + 1].point, span, -excess * (index + 1 < last))
        for plane in planes:
            _push_out(
                nodes, plane, share, 1.0 / substeps, math.sqrt(strand.friction * plane.friction)
            )
        for node in nodes:
            store(node.velocity, scale(sub(load(node.point), load(node.last)), 1.0 / h))


@inline
def _push_out(nodes: Nodes, plane: Record, share: float, stride: float, friction: float) -> None:
    head, tail, normal = nodes[plane.node], nodes[plane.node + 1], load(plane.normal)
    point = lerp(load(head.point), load(tail.point), plane.along)
    depth = dot(sub(add_scaled(load(plane.point), load(plane.shift), share), point), normal)
    near, far = (1.0 - plane.along) * (plane.node > 0), plane.along * (plane.node + 2 < len(nodes))
    if depth > 0.0 and near + far > 0.1:
        slip = sub(
            point,
            add_scaled(
                lerp(load(head.last), load(tail.last), plane.along), load(plane.carry), stride
            ),
        )
        slip = reject(slip, normal)
        move = add_scaled(
            scale(normal, depth), slip, -min(friction * depth / max(norm(slip), TINY), 1.0)
        )
        add_to(head.point, move, near / (near * near + far * far))
        add_to(tail.point, move, far / (near * near + far * far))


@inline
def _tighten(
    strand: Record, tether: Record, planes: Planes, bodies: Bodies, segment: float, seconds: float
) -> float:
    """Keep the planes that a taut rope would press on, and make a station of each run of them.

    Returns the length of that path.
    """
    start, end, count = _end_of(strand, 0, bodies), _end_of(strand, 1, bodies), 0
    for plane in planes:
        add_to(plane.point, load(plane.shift), 1.0)
    for index in range(len(planes) + 1):
        place = load(planes[index].point) if index < len(planes) else end
        if (
            count
            and index < len(planes)
            and norm(sub(place, load(planes[count - 1].point))) < 0.02 * segment
        ):
            continue
        while count:
            top, before = planes[count - 1], load(planes[count - 2].point) if count > 1 else start
            back, onward = (
                unit(sub(before, load(top.point)), ZERO),
                unit(sub(place, load(top.point)), ZERO),
            )
            top.turning = math.acos(clamp(-dot(back, onward), -1.0, 1.0))
            if -dot(add_scaled(back, onward, 1.0), load(top.normal)) > _BENT:
                break
            count -= 1
        if index < len(planes):
            planes[count], count = planes[index], count + 1

    tether.length, station, path, last = 0.0, 0, 0.0, start
    for index in range(count):
        plane, body = planes[index], bodies[planes[index].body]
        arm, apart = sub(load(plane.point), load(body.position)), norm(sub(load(plane.point), last))
        is_alike = index > 0 and plane.body == planes[index - 1].body
        if is_alike and apart < 4.0 * segment:
            bend = sub(load(plane.normal), load(planes[index - 1].normal))
            apart *= 1.0 + dot(bend, bend) / 24.0  # From the chord to the arc.
            tether.length -= apart
        elif station < MAX_STATIONS - 2:
            station += 1
            tether.bodies[station], tether.friction[station] = plane.body, 0.0
            store(tether.arms[station, 0], arm)
            store(
                tether.velocities[station],
                ZERO if plane.body else scale(load(plane.carry), 1.0 / seconds),
            )
        else:
            break
        path, last = path + apart, load(plane.point)
        store(tether.arms[station, 1], arm)
        tether.friction[station] += plane.turning * math.sqrt(strand.friction * plane.friction)
    for wrap in range(1, station + 1):
        tether.friction[wrap] = math.tanh(0.5 * tether.friction[wrap])
    tether.count = station + 2
    for side, tip in enumerate((0, station + 1)):
        tether.bodies[tip] = strand.bodies[side]
        store(tether.velocities[tip], ZERO)
        store(tether.arms[tip, 0], load(strand.anchors[side]))
        store(tether.arms[tip, 1], load(strand.anchors[side]))
    return path + norm(sub(end, last))
