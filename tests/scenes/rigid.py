"""Scenes of rigid bodies, which run in the core without Blender."""

from dataclasses import replace
from functools import cache

import numpy as np

from physbake.core.convex.rigid_pieces import pieces_of
from physbake.core.geometry.capsules import sphere_points
from physbake.core.geometry.hull import hull_of
from physbake.core.model.rigid import Form, Joint, Rigid, Rigids
from physbake.core.model.scene import Scene, Stage
from physbake.core.model.soft import Soft
from physbake.core.model.source import ArraySource
from physbake.core.numerics.rotations import axes_of_rotation_vectors, rotation_vectors_of
from physbake.core.settings.joint import JointSettings
from physbake.core.settings.rigid import RigidSettings
from physbake.core.world.simulation import simulate
from physbake.tests.scenes.core import box, carried, surroundings
from physbake.tests.scenes.rope import Line

G = 9.81


@cache
def block(*size):
    return Form("block", *box(size if len(size) == 3 else size[0]))


@cache
def marble(radius):
    points = sphere_points(100)
    return Form("marble", *hull_of(np.concatenate([points, -points]) * radius))


def ring(major, minor, around=24, across=10):
    u, v = np.meshgrid(np.arange(around) / around, np.arange(across) / across, indexing="ij")
    u, v = 2.0 * np.pi * u.ravel(), 2.0 * np.pi * v.ravel()
    out = major + minor * np.cos(v)
    cells = np.arange(around * across).reshape(around, across)
    a, b, c, d = (
        np.roll(cells, shift, (0, 1)).ravel() for shift in ((0, 0), (-1, 0), (-1, -1), (0, -1))
    )
    triangles = np.concatenate([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
    return np.column_stack([out * np.cos(u), out * np.sin(u), minor * np.sin(v)]), triangles.astype(
        np.int32
    )


def wheel(radius, width):
    """A cylinder about the y axis."""
    angles = np.arange(32) * np.pi / 16.0
    rim = [
        (radius * np.cos(a), y, radius * np.sin(a)) for a in angles for y in (-width / 2, width / 2)
    ]
    return Form("wheel", *hull_of(np.array(rim)))


def frame(at=(0.0, 0.0, 0.0), turn=(0.0, 0.0, 0.0)):
    return np.vstack([axes_of_rotation_vectors(np.array(turn, float)), at])


ALONG_X, ALONG_Y = (
    (0.0, np.pi / 2.0, 0.0),
    (-np.pi / 2.0, 0.0, 0.0),
)  # Rotations of z to x and to y.


class Yard:
    """A scene that is built up, and then run."""

    def __init__(self, *colliders):
        self.colliders, self.members, self.joints = list(colliders), [], []
        self.paths, self.motors, self.lines, self.puppets, self.jellies = [], [], [], [], []

    def add(self, form, at=(0.0, 0.0, 0.0), turn=(0.0, 0.0, 0.0), path=None, release=0, **settings):
        """Add a body, and return its index. path: (frames, 4, 3), its animation."""
        first = frame(at, turn) if path is None else path[0]
        name, own = f"body {len(self.members)}", RigidSettings(**settings)
        self.members.append(Rigid(name, form, first, own, None, release, path is not None))
        self.paths += [] if path is None else [path]
        return len(self.members) - 1

    def join(self, a, b, at=(0.0, 0.0, 0.0), turn=(0.0, 0.0, 0.0), motor=(0.0, 0.0), **settings):
        a = self.add(None) if a is None else a
        self.joints.append(
            Joint("joint", (a, b), np.stack([frame(at, turn)] * 2), JointSettings(**settings))
        )
        self.motors.append((*motor, 0.0, 1.0))

    def tie(self, line, start=None, end=None):
        self.lines.append(
            (line, tuple("" if each is None else f"body {each}" for each in (start, end)))
        )

    def scene(self, frames, fps=24, fields=(), explosions=(), **options):
        channels = {}
        obstacles, winds = surroundings(self.colliders, fields, frames, channels)
        if self.paths:
            channels["rigids", "frames"] = np.stack(self.paths, axis=1)
        channels["rigids", "controls"] = np.tile(np.reshape(self.motors, (-1, 4)), (frames, 1, 1))
        bodies = [Rigids("rigids", tuple(self.members), pieces_of, tuple(self.joints))]
        met = frozenset(each.name for each in (*self.members, *obstacles))
        for number, (line, holders) in enumerate(self.lines):
            rope = line.body(f"rope {number}", met)
            bodies.append(replace(rope, holders=holders))
            channels |= {(rope.name, key): rows for key, rows in line.channels(frames).items()}
        for ragdoll in self.puppets:
            bodies.append(replace(ragdoll.body, name="ragdoll", meets=met))
            channels |= {("ragdoll", key): rows for key, rows in ragdoll.channels(frames).items()}
        for jelly in self.jellies:
            bodies.append(
                Soft("jelly", jelly.points, jelly.triangles, jelly.settings, met, 0, jelly.paints)
            )
            channels["jelly", "cage"] = carried(jelly.points, 0.0, frames)
        return Scene(
            (Stage(tuple(bodies), obstacles, winds, explosions),), frames, 1.0 / fps, **options
        ), ArraySource(channels)

    def run(self, frames, **options):
        """The solids' transforms, (frames, solids, 4, 3). It also sets `others` and `notes`."""
        results = [each for each in simulate(*self.scene(frames, **options)) if each.tracks]
        self.notes = [note for each in results for note in each.notes]
        self.others = {
            name: np.array([each.tracks[name][0] for each in results]) for name in results[0].tracks
        }
        return self.others.pop("rigids")


def spins(frames, fps):
    """The angular velocities between frames, (frames - 1, ..., 3)."""
    return (
        rotation_vectors_of(frames[:-1, ..., :3, :].swapaxes(-1, -2) @ frames[1:, ..., :3, :]) * fps
    )


def corners(form, frames):
    return form.points @ frames[..., :3, :] + frames[..., 3:, :]


def tower(yard, count=20, size=0.2, **settings):
    for level in range(count):
        yard.add(block(size), (0.0, 0.0, size * (level + 0.5)), **settings)
    return yard


def arc(centre, radius, start, stop):
    angles = np.linspace(start, stop, 16)
    return [(centre[0] + radius * np.cos(a), 0.0, centre[1] + radius * np.sin(a)) for a in angles]


def tackle(counterweight, is_fixed_a_body=True, segments=80):
    """A rope from the ceiling goes under a wheel of 10 kg with its load, and over a fixed one."""
    yard, pulley = Yard(), wheel(0.2, 0.2)
    yard.add(pulley, (0.0, 0.0, -2.0), mass=1.0)
    yard.add(block(0.2), (0.0, 0.0, -2.6), mass=9.0)
    yard.add(block(0.1), (0.63, 0.0, -2.0), mass=counterweight)
    yard.join(1, 0, (0.0, 0.0, -2.0), ALONG_Y, type="HINGE")
    if is_fixed_a_body:
        yard.join(
            None,
            yard.add(pulley, (0.42, 0.0, 0.0), mass=0.1),
            (0.42, 0.0, 0.0),
            ALONG_Y,
            type="HINGE",
        )
    else:
        yard.colliders.append(
            (pulley.points + np.array([0.42, 0.0, 0.0]), pulley.triangles, 0.0, {"friction": 0.0})
        )
    path = [
        (-0.21, 0, 0),
        *arc((0, -2), 0.21, np.pi, 2 * np.pi),
        *arc((0.42, 0), 0.21, np.pi, 0),
        (0.63, 0, -2),
    ]
    yard.tie(Line(path, segments), end=2)
    return yard
