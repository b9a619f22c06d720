"""Laying ropes out in the solver's arrays."""

import math
from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Floats
from ...collision.colliders import MovingColliders
from ...geometry.bvh import leaves_for
from ...geometry.polyline import arcs_of
from ...model.rope import Rope
from ...settings.rope import RopeSettings
from ..force_fields import AIR_DENSITY
from . import constants as const
from .records import CACHED_CONTACT, CAPSULE, NODE, PROXY, STRAND, RopeBroadPhase, RopeState


def build(bodies: Sequence[Rope], colliders: Sequence[str]) -> tuple[RopeState, RopeBroadPhase]:
    """The state of the ropes as they are drawn, without proxies. colliders: the stage's names."""
    owned = [(number, strand) for number, rope in enumerate(bodies) for strand in rope.strands]
    points = np.concatenate([strand.points for _, strand in owned], dtype=np.float64)
    strands, nodes = np.zeros(len(owned), STRAND), np.zeros(len(points), NODE)
    spans: list[Array] = []  # Rows of a capsule's head, tail and radius.
    first = capsule_count = box_count = 0
    for record, (number, strand) in zip(strands, owned, strict=True):
        rope, stop = bodies[number], first + len(strand.points)
        copy_settings(record, rope.settings)
        record["intersected"] = record["warn_collider"] = record["holders"] = -1
        record["yield_tension"], record["last_dt"] = const.YIELD_TENSION, math.inf
        arcs, own = arcs_of(strand.lengths), nodes[first:stop]
        own["arc"], own["fraction"][:-1], own["is_gap"][-1] = arcs, np.diff(arcs), True
        waves = np.sin(1.0 + arcs[:, None] * const.IMPERFECTION_WAVES) / const.IMPERFECTION_WAVES
        own["imperfection"] = const.IMPERFECTION * waves

        ends = first + _capsule_ends(strand.lengths, rope.settings.radius)
        count, tips = len(ends) - 1, (first, stop - 1)
        balls = np.column_stack([tips, tips, rope.load_radii])[np.nonzero(rope.load_radii)]
        spans += [np.column_stack([ends[:-1], ends[1:], np.full(count, record["radius"])]), balls]
        record["rope"], record["first"], record["stop"] = number, first, stop
        record["first_triangle"], record["triangle_count"] = capsule_count, count
        record["first_node"], record["leaf_count"] = box_count, leaves_for(count)
        record["capsule_stop"] = capsule_count = capsule_count + count + len(balls)
        first, box_count = stop, box_count + 2 * record["leaf_count"]

    table, capsules = np.concatenate(spans), np.zeros(capsule_count, CAPSULE)
    capsules["head"], capsules["tail"], capsules["radius"] = table.T
    cache = np.zeros((capsule_count, const.MAX_CACHED_CONTACTS), CACHED_CONTACT)
    triangles = table[:, [0, 1, 1]].astype(np.int32, order="C")
    boxes = np.zeros((1, 2 * box_count, 3))

    pairs = _filter_of(bodies, [rope.name for rope in bodies])
    pairs &= pairs.T
    np.fill_diagonal(pairs, [rope.settings.self_collision for rope in bodies])
    no_proxies = (_filter_of(bodies, []), MovingColliders([]).surfaces)
    broad = RopeBroadPhase(pairs, _filter_of(bodies, colliders), triangles, boxes, *no_proxies)
    return RopeState(strands, nodes, points, capsules, cache, np.zeros(0, PROXY)), broad


def copy_settings(record: Array, settings: RopeSettings) -> None:
    """Into the record of one strand, or those of several."""
    for name in ("radius", "damping", "friction", "break_force", "wind", "gusts", "self_collision"):
        record[name] = getattr(settings, name)
    record["density"] = density = settings.mass_per_length
    record["bending_stiffness"] = const.GRAVITY * density * settings.bending**3
    record["drag"] = AIR_DENSITY * settings.drag * settings.radius / density
    record["loads"] = settings.start_mass, settings.end_mass


def _capsule_ends(lengths: Floats, radius: float) -> Array:
    """The nodes of a strand at which capsules begin and end. lengths: of its segments."""
    marks = np.append(0.0, np.cumsum(lengths)) // (const.MIN_CAPSULE_LENGTH * radius)
    return np.unique(np.append(np.flatnonzero(np.diff(marks, prepend=-1.0)), len(lengths)))


def _filter_of(bodies: Sequence[Rope], names: Sequence[str]) -> Array:
    """(ropes, names): whether each rope asks to collide with each name."""
    rows = {meets: [name in meets for name in names] for meets in {rope.meets for rope in bodies}}
    return np.array([rows[rope.meets] for rope in bodies], bool)
