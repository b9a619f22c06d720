"""Ropes for the core alone, and what theory says of them."""

from dataclasses import replace

import numpy as np

from physbake.core.geometry.polyline import Strand, lengths_of, resampled
from physbake.core.model.rope import Rope
from physbake.core.model.scene import Scene, Stage
from physbake.core.model.source import ArraySource
from physbake.core.settings.rope import RopeSettings
from physbake.core.world.simulation import simulate
from physbake.tests.scenes.core import carried, surroundings

G = 9.81


class Line:
    """start, end: how each end moves, (frames, 3). length, pins: a value, or one a frame."""

    def __init__(self, points, segments=0, length=0.0, start=0.0, end=0.0, pins=(1, 1), **settings):
        points = np.array(points, float)
        self.points = resampled(points, segments) if segments else points
        self.length = length if np.any(length) else lengths_of(self.points).sum()
        self.moves, self.pins = (start, end), pins
        self.settings = RopeSettings(**settings)

    def body(self, name, meets):
        return Rope(name, (Strand(self.points, lengths_of(self.points)),), self.settings, meets)

    def channels(self, frames):
        ends = [
            carried(self.points[[at]], move, frames)
            for at, move in zip((0, -1), self.moves, strict=True)
        ]
        return {
            "ends": np.stack(ends, axis=2),
            "lengths": np.broadcast_to(self.length, frames)[:, None],
            "pinned": np.broadcast_to(self.pins, (frames, 2)),
        }


def simulate_ropes(lines, frames, colliders=(), fields=(), fps=24, **scene):
    """Each line's points, (frames, nodes, 3), and then all the notes."""
    channels = {}
    obstacles, winds = surroundings(colliders, fields, frames, channels)
    names = [f"rope {number}" for number in range(len(lines))]
    meets = frozenset([*names, *(obstacle.name for obstacle in obstacles)])
    for name, line in zip(names, lines, strict=True):
        channels |= {(name, key): rows for key, rows in line.channels(frames).items()}
    bodies = tuple(line.body(name, meets) for name, line in zip(names, lines, strict=True))
    shot = replace(Scene((Stage(bodies, obstacles, winds),), frames, 1.0 / fps), **scene)
    results = [frame for frame in simulate(shot, ArraySource(channels)) if frame.tracks]
    motions = [np.array([frame.tracks[name].points for frame in results]) for name in names]
    return *motions, [note for frame in results for note in frame.notes]


def lengths(motion):
    return np.linalg.norm(np.diff(motion, axis=1), axis=2).sum(axis=1)


def catenary(start, end, length, count):
    """Points evenly along the smooth curve, under gravity along -z."""
    span = np.subtract(end, start)
    run, rise = np.hypot(*span[:2]), span[2]
    tries = np.geomspace(1e-4, 50.0, 100_000)
    z = np.interp(np.sqrt(length**2 - rise**2) / run, np.sinh(tries) / tries, tries)
    a, first = run / (2.0 * z), np.arctanh(rise / length) - z
    angles = np.arcsinh(np.sinh(first) + np.linspace(0.0, length, count) / a)
    along, up = a * (angles - first) / run, a * (np.cosh(angles) - np.cosh(first))
    return start + np.column_stack([along * span[0], along * span[1], up])


def cylinder(radius, sides=64, length=2.0, centre=(0.0, 0.0, 0.0)):
    """Along y."""
    angles = 2.0 * np.pi * np.arange(sides) / sides
    ring = np.column_stack([radius * np.cos(angles), np.zeros(sides), radius * np.sin(angles)])
    points = (
        np.concatenate([ring + np.array([0, side * length, 0]) for side in (-0.5, 0.5)]) + centre
    )
    a, b = np.arange(sides), (np.arange(sides) + 1) % sides
    triangles = [
        (a, a + sides, b),
        (b, a + sides, b + sides),
        (0 * a, a, b),
        (0 * a + sides, b + sides, a + sides),
    ]
    triangles = np.concatenate([np.column_stack(each) for each in triangles])
    return points, triangles[(np.diff(np.sort(triangles)) > 0).all(axis=1)].astype(np.int32)


def over_the_top(radius, drop):
    """Up one side of a circle about the y axis, and down the other."""
    angles = np.linspace(np.pi, 0.0, 200)
    arc = radius * np.column_stack([np.cos(angles), 0.0 * angles, np.sin(angles)])
    return np.concatenate([[(-radius, 0.0, -drop)], arc, [(radius, 0.0, -drop)]])


def overhand_knot(size=0.08, tails=0.5):
    """A trefoil, cut open on one lobe, with tails along x."""
    t = np.linspace(0.62, 2.0 * np.pi - 0.62, 400)
    bulge = 2.0 + np.cos(3.0 * t)
    loop = size * np.column_stack(
        [-bulge * np.sin(2.0 * t), np.sin(3.0 * t), bulge * np.cos(2.0 * t)]
    )
    away = np.array([np.sign(loop[0, 0]) * tails, 0.0, 0.0])
    return np.concatenate([[loop[0] + away], loop, [loop[-1] - away]])


def knot_determinant(points):
    """1 for no knot and 3 for an overhand one, with the ends led far away along x."""
    side = np.sign(points[-1, 0] - points[0, 0]) * 100.0
    far = [points[-1] + (side, 0, 0), (side, 0, 100.0), (-side, 0, 100.0), points[0] - (side, 0, 0)]
    ring = np.concatenate([points, far, points[:1]]) @ np.array(
        [[1, 0.013, 0.02], [0.11, 1, 0.07], [0.03, 0.05, 1]]
    )
    flat, depth, legs = ring[:-1, ::2], ring[:, 1], np.diff(ring[:, ::2], axis=0)

    def cross(a, b):
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]

    with np.errstate(all="ignore"):
        fraction = cross(flat[None] - flat[:, None], legs[None]) / cross(legs[:, None], legs[None])
    is_within = (fraction > 1e-9) & (fraction < 1.0 - 1e-9)
    i, j = np.nonzero(is_within & is_within.T)
    one, other = i + fraction[i, j], j + fraction[j, i]
    is_under = np.interp(one, range(len(depth)), depth) < np.interp(other, range(len(depth)), depth)
    order = np.argsort(one[is_under])
    unders, overs = one[is_under][order], other[is_under][order]
    count = len(unders)
    matrix = np.zeros((count, count))
    for row, arc in enumerate(np.searchsorted(unders, overs)):
        np.add.at(matrix[row], [arc % count, row, (row + 1) % count], [2, -1, -1])
    return round(abs(np.linalg.det(matrix[1:, 1:])))


def turns_lost(motion):
    """How often the rope has passed through the y axis. Its ends must not jump round that."""
    angles = np.arctan2(motion[..., 2], motion[..., 0])
    along = np.unwrap(angles, axis=1)
    ends = np.unwrap(angles[:, [0, -1]], axis=0)
    lost = along[:, -1] - along[:, 0] - (ends[:, 1] - ends[:, 0])
    return round(abs(lost - lost[0]).max() / (2.0 * np.pi))
