"""Small scenes for the core alone."""

from dataclasses import replace
from itertools import product

import numpy as np

from physbake.core.geometry.skinning import Skeleton
from physbake.core.model.jiggle import Rig
from physbake.core.model.ragdoll import Part, Ragdoll
from physbake.core.model.scene import Collider, Scene, Stage
from physbake.core.model.skin import Layer, Skin
from physbake.core.model.soft import Soft
from physbake.core.model.source import ArraySource
from physbake.core.settings.collider import ColliderSettings
from physbake.core.settings.jiggle import BoneSettings
from physbake.core.settings.ragdoll import PartSettings, RagdollSettings
from physbake.core.settings.skin import JiggleLayerSettings
from physbake.core.settings.soft import SoftSettings
from physbake.core.world.simulation import simulate


def bones_through(heads, tails):
    """Transforms with each y axis from head to tail, so that every length is 1."""
    y = np.asarray(tails, float) - heads
    x = np.cross(y, (0.1, 0.2, 0.97))
    x *= (np.linalg.norm(y, axis=1) / np.linalg.norm(x, axis=1))[:, None]
    return np.stack([x, y, np.cross(x, y) / np.linalg.norm(y, axis=1)[:, None], heads], axis=1)


def swing(points, moves, fps=24, parents=None, colliders=(), fields=(), scene=None, **settings):
    """Simulate a chain through `points` that is carried along by `moves`, (frames, 3).

    colliders: (vertices, triangles, moves, settings). fields: (ForceField, placement, strength).
    Returns the heads and the tails, each (frames, bones, 3).
    """
    points, frames = np.array(points, float), len(moves)
    parents = np.arange(-1, len(points) - 2) if parents is None else np.array(parents)
    rest = bones_through(points[parents + 1], points[1:])
    bones = np.tile(rest, (frames, 1, 1, 1))
    bones[:, :, 3] += np.asarray(moves)[:, None]
    bone = BoneSettings(enabled=True, **settings)
    channels = {("rig", "bones"): bones, ("rig", "blend"): np.full((frames, len(rest)), bone.blend)}

    obstacles = []
    for number, (vertices, triangles, motion, options) in enumerate(colliders):
        obstacles.append(Collider(str(number), vertices, triangles, ColliderSettings(**options)))
        channels[str(number), "surface"] = vertices + np.broadcast_to(motion, (frames, 3))[:, None]
    for field, placement, strength in fields:
        channels[field.name, "placement"] = np.tile(placement, (frames, 1, 1))
        channels[field.name, "strength"] = np.full((frames, 1), strength)

    met = (frozenset(obstacle.name for obstacle in obstacles),) * len(rest)
    rig = Rig("rig", parents.astype(np.int32), np.ones(len(rest)), (bone,) * len(rest), met)
    stage = Stage((rig,), tuple(obstacles), tuple(field for field, _, _ in fields))
    shot = replace(Scene((stage,), frames, 1.0 / fps), **(scene or {}))
    result = np.array([track.transforms for track in _tracks(shot, channels, "rig")])
    return result[:, :, 3], result[:, :, 3] + result[:, :, 1]


def wobble(rest, moves, fps=24, weights=None, layers=1, **settings):
    """The offsets, (frames, vertices, 3), of points that are carried along by `moves`."""
    rest = np.array(rest, float)
    weights = np.ones(len(rest)) if weights is None else np.array(weights, float)
    skin = Skin(
        "skin",
        rest,
        1.0,
        (Layer(JiggleLayerSettings(**{"limit": 0.0, **settings}), weights),) * layers,
    )
    channels = {
        ("skin", "cage"): rest + np.asarray(moves)[:, None],
        ("skin", "strength"): np.ones((len(moves), layers)),
    }
    scene = Scene((Stage((skin,)),), len(moves), 1.0 / fps)
    return np.array([track.offsets for track in _tracks(scene, channels, "skin")])


def dressed(mesh, layers, moves, fps=24, colliders=(), fields=(), paints=None, bone=None):
    """The offsets of a mesh with a stack of layers. colliders: (vertices, triangles, moves)."""
    (points, triangles), frames = mesh, len(moves)
    placements = np.tile(np.eye(4, 3), (frames, 1, 1))
    channels = {
        ("skin", "cage"): carried(points, moves, frames),
        ("skin", "unposed"): carried(points, 0.0, frames),
        ("skin", "placement"): placements,
        ("skin", "strength"): np.ones((frames, len(layers))),
    }
    skeleton = None
    if bone:
        rest = bones_through(np.array(bone[:1]), bone[1:])
        influence = (np.arange(len(points), dtype=np.int32), np.ones(len(points)))
        skeleton = Skeleton(rest, np.ones(1), np.array([-1]), (influence,), np.array([False]))
        channels["skin", "rig placement"] = placements
        channels["skin", "poses"] = rest + np.eye(4)[3, :, None] * moves[:, None, None]
    walls, winds = surroundings(colliders, fields, frames, channels)
    met = frozenset(wall.name for wall in walls)
    stack = tuple(Layer(each, np.ones(len(points)), paints or {}, {}, met) for each in layers)
    stage = Stage((Skin("skin", points, 1.0, stack, triangles, skeleton),), walls, winds)
    scene = Scene((stage,), frames, 1.0 / fps)
    return np.array([track.offsets for track in _tracks(scene, channels, "skin")], float)


def _tracks(scene, channels, name):
    frames = simulate(scene, ArraySource(channels))
    return [frame.tracks[name] for frame in frames if frame.number >= 0]


def along_x(values):
    return np.outer(values, (1.0, 0.0, 0.0))


def still(frames):
    return np.zeros((frames, 3))


def line(bones, direction=(0.0, 1.0, 0.0), start=(0.0, 0.0, 0.0)):
    return start + np.outer(np.linspace(0.0, 1.0, bones + 1), direction)


def sheet(centre, u, v):
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) @ np.array([u, v], float) + centre
    return corners, np.array([(0, 1, 2), (0, 2, 3)], np.int32)


def ball(centre, radius, rings=12):
    """A closed sphere whose poles and seam are split, as an importer leaves them."""
    down, around = np.meshgrid(
        np.linspace(0, np.pi, rings + 1), np.linspace(0, 2 * np.pi, 2 * rings + 1), indexing="ij"
    )
    unit = [np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)]
    points = np.stack(unit, axis=-1).reshape(-1, 3).round(12) * radius + centre
    return points, _triangles_of_grid(down.shape)


def grid(columns, rows):
    """The unit square, facing up."""
    x, y = np.meshgrid(np.linspace(0, 1, columns + 1), np.linspace(0, 1, rows + 1), indexing="ij")
    return np.stack([x, y, 0.0 * x], axis=-1).reshape(-1, 3), _triangles_of_grid(x.shape)


def _triangles_of_grid(shape):
    corners = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    a, b, c, d = corners[:-1, :-1], corners[1:, :-1], corners[1:, 1:], corners[:-1, 1:]
    return np.concatenate([np.stack([a, b, c], -1), np.stack([a, c, d], -1)]).reshape(-1, 3)


def box(size, centre=(0.0, 0.0, 0.0)):
    corners = np.array(list(product((-0.5, 0.5), repeat=3))) * size + centre
    quads = np.array(
        [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    )
    return corners, quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32)


def floor(height=0.0, size=10.0):
    return sheet((0.0, 0.0, height), (size, 0.0, 0.0), (0.0, size, 0.0))


class Jelly:
    """A soft body for `squash`. moves: (frames, 3) or (frames, vertices, 3)."""

    def __init__(self, mesh, pins=0.0, stiffening=0.0, moves=0.0, release=0, **settings):
        self.points, self.triangles = mesh
        weights = {"pin_group": pins, "stiffness_group": stiffening}
        self.paints = {k: np.broadcast_to(v, len(self.points)) * 1.0 for k, v in weights.items()}
        self.moves, self.release, self.settings = moves, release, SoftSettings(**settings)


def carried(points, moves, frames):
    moves = np.asarray(moves, float)
    return points + (moves if moves.ndim == 3 else np.broadcast_to(moves, (frames, 3))[:, None])


def surroundings(colliders, fields, frames, channels):
    obstacles = []
    for number, (vertices, triangles, *rest) in enumerate(colliders):
        moves, options = (*rest, *(0.0, {})[len(rest) :])
        rows = channels[f"wall {number}", "surface"] = carried(vertices, moves, frames)
        obstacles.append(
            Collider(f"wall {number}", rows[0], triangles, ColliderSettings(**options))
        )
    for field, placement, strength in fields:
        channels[field.name, "placement"] = np.tile(placement, (frames, 1, 1))
        channels[field.name, "strength"] = np.full((frames, 1), strength)
    return tuple(obstacles), tuple(field for field, _, _ in fields)


def squash(jellies, frames, colliders=(), fps=24, fields=(), **scene):
    """Each body's points on each frame, and the notes.

    colliders: (vertices, triangles), then optionally moves and settings.
    """
    channels, bodies = {}, []
    obstacles, winds = surroundings(colliders, fields, frames, channels)
    names = [f"jelly {number}" for number in range(len(jellies))]
    met = frozenset([*names, *(obstacle.name for obstacle in obstacles)])
    for name, jelly in zip(names, jellies, strict=True):
        rows = channels[name, "cage"] = carried(jelly.points, jelly.moves, frames)
        rest = rows[jelly.release]
        bodies.append(
            Soft(name, rest, jelly.triangles, jelly.settings, met, jelly.release, jelly.paints)
        )
    stage = Stage(tuple(bodies), obstacles, winds)
    shot = Scene((stage,), frames, 1.0 / fps, **scene)
    results = [frame for frame in simulate(shot, ArraySource(channels)) if frame.number >= 0]
    shown = [
        channels[name, "cage"] + [frame.tracks[name].offsets for frame in results] for name in names
    ]
    return shown, [note for frame in results for note in frame.notes]


class CapsuleChain:
    """A ragdoll that is a chain of capsules through `points`, carried along by `moves`.

    pin: (bone, places, grips). flat: each bone's x axis lies in the xz plane.
    """

    def __init__(
        self,
        points,
        moves=0.0,
        posed=None,
        radius=0.05,
        strength=0.0,
        part=None,
        pin=None,
        flat=False,
        release=0,
        hits=(),
        **settings,
    ):
        def bones(points):
            points = np.array(points, float)
            found = bones_through(points[:-1], points[1:])
            if flat:
                found[:, 0], found[:, 2] = (
                    np.cross(found[:, 1], (0, 1, 0)),
                    np.outer(np.linalg.norm(found[:, 1], axis=1), (0, 1, 0)),
                )
                found[:, 2] *= np.sign(np.linalg.det(found[:, :3]))[:, None]
            return found

        rests = bones(points)
        self._posed, self._moves, self._strength, self._pin = (
            bones(posed or points),
            moves,
            strength,
            pin,
        )
        lengths = np.linalg.norm(rests[:, 1], axis=1)
        self.masses = 1000.0 * np.pi * radius**2 * (lengths + 4.0 / 3.0 * radius)
        parts = tuple(
            Part(
                PartSettings(True, pin_target="pin" * bool(pin and pin[0] == bone), **(part or {})),
                np.array([[0.0, 0.0, 0.0, 0.0, 1.0, 0.0, radius / length]]),
            )
            for bone, length in enumerate(lengths)
        )
        parents = np.arange(len(rests), dtype=np.int32) - 1
        own = RagdollSettings(**settings)
        self.body = Ragdoll("", parents, 0, rests, parts, own, frozenset(), release, hits)

    def channels(self, frames):
        count = len(self._posed)
        bones = np.tile(self._posed, (frames, 1, 1, 1))
        bones[:, :, 3] += np.broadcast_to(self._moves, (frames, 3))[:, None]
        found = {
            "bones": bones,
            "placement": np.tile(np.eye(4, 3), (frames, 1, 1)),
            "strength": np.broadcast_to(self._strength, (frames, count)),
            "blend": np.zeros((frames, 1)),
            "balance": np.ones((frames, 1)),
        }
        if self._pin:
            found["pins"] = np.repeat(self._pin[1][:, None], count, axis=1)
            found["grip"] = np.repeat(self._pin[2][:, None], count, axis=1)
        return found


def drop(puppets, frames, colliders=(), fps=24, scene=None, explosions=()):
    """Each one's bones, (frames, n, 4, 3)."""
    names = [f"doll {number}" for number in range(len(puppets))]
    channels = {
        (name, key): values
        for name, puppet in zip(names, puppets, strict=True)
        for key, values in puppet.channels(frames).items()
    }
    walls, _ = surroundings(colliders, (), frames, channels)
    met = frozenset([*names, *(wall.name for wall in walls)])
    bodies = tuple(replace(p.body, name=n, meets=met) for n, p in zip(names, puppets, strict=True))
    shot = replace(
        Scene((Stage(bodies, walls, (), explosions),), frames, 1.0 / fps), **(scene or {})
    )
    found = [frame.tracks for frame in simulate(shot, ArraySource(channels))]
    return [np.array([tracks[name].transforms for tracks in found]) for name in names]
