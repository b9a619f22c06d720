"""Bodies of any kinds in one world, in the core alone, and what their systems hold."""

from dataclasses import replace
from functools import partialmethod

import numpy as np

from physbake.core.convex.rigid_pieces import pieces_of
from physbake.core.model.attachment import Attachment, Side
from physbake.core.model.rigid import Rigid, Rigids
from physbake.core.model.scene import Scene, Stage
from physbake.core.model.soft import Soft
from physbake.core.model.source import ArraySource
from physbake.core.settings.fluid import GrainsSettings, LiquidSettings
from physbake.core.settings.joint import JointSettings
from physbake.core.settings.rigid import RigidSettings
from physbake.core.settings.soft import SoftSettings
from physbake.core.world.simulation import StageSolvers, simulate
from physbake.tests.scenes.cloth import Sheet, panel
from physbake.tests.scenes.core import CapsuleChain, box, carried, surroundings
from physbake.tests.scenes.fluid import flow_of
from physbake.tests.scenes.rigid import block, frame
from physbake.tests.scenes.rope import Line

FPS = 24
ALL = frozenset([*"abcdefg", "wall 0", "wall 1"])  # Every name that a body or a collider may have.


class Shot:
    """Each method adds a body of a given mass, with its centre at `at`, under a name."""

    def __init__(self, frames, *colliders):
        self.frames, self.bodies, self.channels, self.rigids = frames, [], {}, []
        self.attachments = []
        self.walls, _ = surroundings(colliders, (), frames, self.channels)

    def _moves(self, velocity):
        return np.outer(np.arange(self.frames) / FPS, velocity)

    def rigid(self, name, at, size, mass, velocity=(0.0, 0.0, 0.0), form=None):
        settings = RigidSettings(mass=mass, velocity=velocity)
        self.rigids.append(Rigid(name, form or block(*size), frame(at), settings))

    def ragdoll(self, name, at, size, mass, velocity=(0.0, 0.0, 0.0), **settings):
        """It lies along the longer of x and y, and is as thick as its size along z."""
        along = np.eye(3)[np.argmax(size[:2])] * (max(size[:2]) - size[2])
        points = at + np.outer(np.linspace(-0.5, 0.5, 4), along)
        self.chain(name, points, mass, velocity, radius=size[2] / 2.0, **settings)

    def chain(self, name, points, mass, velocity, **settings):
        """A ragdoll whose joints are at the points."""
        chain = CapsuleChain(points, self._moves(velocity), mass=mass, **settings)
        self.bodies.append(replace(chain.body, name=name, meets=ALL))
        self.channels |= {(name, key): rows for key, rows in chain.channels(self.frames).items()}

    def soft(self, name, at, size, mass, velocity=(0.0, 0.0, 0.0), mesh=None, speed=10.0):
        """speed: of sound in it, in m/s."""
        (points, triangles), density = mesh or box(size, at), mass / np.prod(size)
        own = {"density": density, "young_modulus": speed**2 * density, "velocity": velocity}
        self.bodies.append(Soft(name, points, triangles, SoftSettings(tet_count=400, **own), ALL))
        self.channels[name, "cage"] = carried(points, 0.0, self.frames)

    def cloth(self, name, at, size, mass, velocity=(0.0, 0.0, 0.0), is_pinned=False, **settings):
        mesh, density = panel(size[:2], (12, 12), at), mass / np.prod(size[:2])
        is_rim = (abs(mesh[0] - at)[:, :2] > 0.499 * np.array(size[:2])).any(axis=1)
        own = {"area_density": density, "drag": 0.0, "stretch": 1e4 * density, **settings}
        sheet = Sheet(mesh, self._moves(velocity), {"pin_group": is_rim * is_pinned}, **own)
        self.bodies.append(sheet.body(name, ALL, self.frames, self.channels))

    def rope(
        self, name, at, size, mass, velocity=(0.0, 0.0, 0.0), pins=(0, 0), holders=("", ""), **more
    ):
        along, moves = np.eye(3)[np.argmax(size)] * max(size), self._moves(velocity)
        own = {"mass_per_length": mass / max(size), "drag": 0.0, "start_at_rest": False, **more}
        line = Line([at + along / 2.0, at - along / 2.0], 30, 0.0, moves, moves, pins, **own)
        self.bodies.append(replace(line.body(name, ALL), holders=holders))
        self.channels |= {(name, key): rows for key, rows in line.channels(self.frames).items()}

    def liquid(self, name, at, size, mass, velocity=(0.0, 0.0, 0.0), spacing=0.04, **settings):
        own = LiquidSettings(spacing=spacing, density=mass / np.prod(size), **settings)
        self._flow(name, own, box(size, at), velocity)

    def grains(self, name, at, size, mass, velocity=(0.0, 0.0, 0.0), spacing=0.04, **settings):
        own = GrainsSettings(spacing=spacing, density=mass / np.prod(size), **settings)
        self._flow(name, own, box(size, at), velocity)

    sph, beads = partialmethod(liquid, method="SPH"), partialmethod(grains, material="BEADS")

    def _flow(self, name, settings, mesh, velocity):
        body, _, channels = flow_of(settings, [(mesh, {"velocity": velocity})], [], self.frames)
        self.bodies.append(replace(body, name=name, meets=ALL))
        self.channels |= {(name, key): rows for (_, key), rows in channels.items()}

    def join(self, a, b, at, turn=(0.0, 0.0, 0.0), to=None, controls=(0, 0, 0, 1), **settings):
        """Attach two bodies, of which "" is the still world. to: the place on b, if not `at`."""
        name, frames = f"joint {len(self.attachments)}", [frame(at, turn), frame(to or at, turn)]
        sides = (Side(a, frames[0][3]), Side(b, frames[1][3]))
        self.attachments.append(
            Attachment(name, sides, np.array(frames), JointSettings(**settings))
        )
        self.channels[name, "frames"] = np.tile(frame(), (self.frames, 2, 1, 1))
        self.channels[name, "controls"] = 1.0 * np.broadcast_to(controls, (self.frames, 4))

    def stitch_between_ropes(self, index):
        """Hang a cloth of one metre on the ropes "c" and "d". Returns its stitched vertices."""
        is_edge = abs((cloth := self.bodies[index]).rest[:, 0]) > 0.499
        paints = {"stitch_group": 1.0 * is_edge}
        self.bodies[index] = replace(cloth, paints=paints, stitched_to=frozenset("cd"))
        for name, x in zip("cd", (-0.515, 0.515), strict=True):
            self.rope(name, np.array((x, 0.0, 0.0)), (0, 1.4, 0), 0.07, pins=(1, 1))
        return is_edge

    def scene(self, explosions=(), **options):
        bodies = [Rigids("rigids", tuple(self.rigids), pieces_of)] if self.rigids else []
        stage = Stage((*bodies, *self.bodies), self.walls, (), explosions, tuple(self.attachments))
        return Scene((stage,), self.frames, 1.0 / FPS, **options), ArraySource(self.channels)

    def run(self, **options):
        """For each name, its point masses: their positions, (frames, n, 3), and their masses.

        Particles change their order from frame to frame.
        """
        stages, states = [], []

        def solvers(*arguments):
            stages.append(StageSolvers(*arguments))
            return stages[-1]

        for each in simulate(*self.scene(**options), solvers=solvers):
            if each.number >= 0:
                states.append(dict(_point_masses(stages[0])))
        return {
            name: (np.array([state[name][0] for state in states]), masses)
            for name, (_, masses) in sorted(states[0].items())
        }


def _point_masses(stage):
    for system in stage._context.systems.values():
        if hasattr(system, "particles"):
            mass = system._body.settings.density * system.medium.pitch**3
            points = system.particles.points.copy()
            yield system._body.name, (points, np.full(len(points), mass))
        elif shapes := system.shapes:
            names = np.array([shape.name for shape in shapes.all])[shapes.owners]
            positions, _, masses, _ = system.nodes()
            for name in set(names):
                yield name, (positions[names == name], masses[names == name])


def centres(body):
    """(frames, 3): the centre of mass of one of the results of `Shot.run`."""
    return np.average(body[0], axis=1, weights=body[1])


def blow(thrown, struck, mass_ratio=1.0, frames=7):
    """Without gravity, "a" of one kind comes down at 2 m/s on the wider "b".

    The geometric mean of their masses is 2 kg.
    """
    shot, factor = Shot(frames), np.sqrt(mass_ratio)
    getattr(shot, thrown)("a", (0.0, 0.0, 0.3), (0.2, 0.36, 0.16), 2.0 * factor, (0, 0, -2.0))
    getattr(shot, struck)("b", (0.0, 0.0, 0.0), (0.64, 0.48, 0.16), 2.0 / factor)
    return shot.run(gravity=(0.0, 0.0, 0.0))
