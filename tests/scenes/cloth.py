"""Cloth and hair for the core alone."""

import numpy as np

from physbake.core.model.cloth import Cloth
from physbake.core.model.hair import Hair
from physbake.core.model.scene import Scene, Stage
from physbake.core.model.source import ArraySource
from physbake.core.settings.cloth import ClothSettings
from physbake.core.settings.hair import HairSettings
from physbake.core.world.simulation import simulate
from physbake.tests.scenes.core import ball, carried, grid, surroundings


def panel(size, cells, centre=(0.0, 0.0, 0.0)):
    points, triangles = grid(*cells)
    return (points - (0.5, 0.5, 0.0)) * (*size, 0.0) + centre, triangles


class Sheet:
    """A cloth for `hang`. moves: (frames, 3) or (frames, vertices, 3)."""

    def __init__(self, mesh, moves=0.0, paints=None, seams=(), **settings):
        self.points, self.triangles = mesh
        self.moves, self.settings = moves, ClothSettings(**settings)
        self.paints = {name: 1.0 * weights for name, weights in (paints or {}).items()}
        self.seams = np.array(seams, np.int32).reshape(-1, 2)

    def body(self, name, met, frames, channels):
        channels[name, "cage"] = carried(self.points, self.moves, frames)
        mesh = (self.points, self.triangles)
        return Cloth(name, *mesh, self.settings, met, self.paints, self.seams)


class Wig:
    """Hair for `hang`. strands: (count, points, 3)."""

    def __init__(self, strands, scalp, moves=0.0, paints=None, **settings):
        self.strands, self.scalp, self.moves = strands, scalp, moves
        self.settings, self.paints = HairSettings(**settings), paints or {}

    def body(self, name, met, frames, channels):
        rows = channels[name, "surface"] = carried(self.scalp[0], self.moves, frames)
        starts = np.arange(len(self.strands) + 1, dtype=np.int32) * self.strands.shape[1]
        points = self.strands.reshape(-1, 3)
        scalp = (name, rows[0], self.scalp[1])
        return Hair(name, points, starts, *scalp, self.settings, met, paints=self.paints)


def hang(things, frames, colliders=(), fps=24, fields=(), **scene):
    """Each body's points on each frame, and the notes."""
    channels = {}
    walls, winds = surroundings(colliders, fields, frames, channels)
    names = [f"body {number}" for number in range(len(things))]
    met = frozenset([*names, *(wall.name for wall in walls)])
    bodies = [e.body(name, met, frames, channels) for name, e in zip(names, things, strict=True)]
    shot = Scene((Stage(tuple(bodies), walls, winds),), frames, 1.0 / fps, **scene)
    results = [frame for frame in simulate(shot, ArraySource(channels)) if frame.number >= 0]
    shown = [
        channels.get((name, "cage"), 0.0) + np.array([frame.tracks[name][0] for frame in results])
        for name in names
    ]
    return shown, [note for frame in results for note in frame.notes]


def drape(side, **settings):
    sheet = Sheet(panel((1.5, 1.5), (side - 1, side - 1), (0.0, 0.0, 0.5)), **settings)
    return [sheet], 48, [ball((0.0, 0.0, 0.0), 0.4, 16)]


def stretch_of(mesh, frames):
    """The most that any edge has grown, on each frame."""
    points, triangles = mesh
    a, b = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    lengths = np.linalg.norm(frames[:, a] - frames[:, b], axis=2)
    return (lengths / np.linalg.norm(points[a] - points[b], axis=1)).max(axis=1) - 1.0


def shaking(points, frames, angle=0.7, hertz=1.5):
    """The moves of points that turn to and fro about the z axis, from rest."""
    times = np.arange(frames)[:, None] / 24.0
    turns = angle * np.sin(2.0 * np.pi * hertz * times) * np.minimum(2.0 * times, 1.0)
    x, y, _ = points.T
    cosines, sines = np.cos(turns) - 1.0, np.sin(turns)
    return np.stack([x * cosines - y * sines, x * sines + y * cosines, 0.0 * x * turns], axis=-1)
