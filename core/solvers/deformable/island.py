"""The deformable bodies of one island, which have the same time steps and one contact step.

A time step has four parts:

1. BDF2 predicts where the nodes are going (`numerics/bdf2.py`). Other systems' shapes have
   moved already (`proxies.py`).
2. Shells and rods take explicit substeps, with contact in each (`explicit/integrator.py`). The
   impulses that they give to other bodies are added to those bodies' predictions.
3. FEM bodies take one implicit step, in turns with the contact step (`implicit_step.py`).
4. The contact step repairs the target if that is needed, and moves all the nodes there.
"""

import copy
from collections.abc import Callable, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...collision.shapes import Impulses, Nodes, Others, Shape
from ...geometry.aabbs import aabbs_widened, overlaps
from ...model.source import Channel, Sample, Span
from ...model.tracks import Note, Track
from ...numerics.bdf2 import StepSize
from ..base import Member, StepContext
from ..force_fields import Air
from .assembly import Assembly
from .body import Deformable, DeformableModel
from .collider_meshes import ColliderMeshes
from .constants import PINCH_RECOVERY_TIME
from .explicit.relaxation import dress, relax
from .impacts import ImpactSteps
from .implicit_step import Convergence, implicit_step
from .initial_state import release, settle
from .pending_impulses import PendingImpulses, free_rigid_parts
from .proxies import Proxies
from .shown import ShownMeshes
from .squeeze import stray_velocities
from .time_steps import HalvingStepController, cfl_number, tumbling_dt
from .wardrobe import Wardrobe, wearer_name

if TYPE_CHECKING:
    from .explicit.integrator import ExplicitIntegrator

_STITCH_REMEDY = "Check the Colliders collections, and that no simulation carries only one of them"
_STATE = (
    "_assembly",
    "_explicit",
    "_controller",
    "_impacts",
    "_pinched_until",
    "_noted",
    "_pending",
    "_waiting",
    "_layouts",
)


class Part(NamedTuple):
    """One body of an island."""

    number: int  # Its index in the system.
    model: DeformableModel
    body: Deformable

    @property
    def ties(self) -> list[str]:
        """The names of its wearer, and of what it is stitched to."""
        return [wearer_name(self.model), *getattr(self.body, "stitched_to", ())]


class DeformableIsland:
    """A new one must `start`, or `take_over` the islands that it joins.

    It has meshes only for the colliders that have come near, and for other systems' shapes only
    once any of those has, and then for all of them.
    """

    def __init__(
        self,
        context: StepContext,
        parts: Sequence[Part],
        colliders: ColliderMeshes,
        others: Others,
        has_shapes: bool,
    ) -> None:
        self._connect(context, parts, colliders, others, has_shapes)
        bodies = [each.body for each in parts]
        self._assembly = assembly = Assembly(bodies, self._proxies)
        self._controller = HalvingStepController(max(body.min_step_rate for body in bodies))
        self._impacts = ImpactSteps()
        self._noted: set[Note] = set()
        self._pinched_until: dict[int, float] = {}  # By body, in seconds.
        self._pending = PendingImpulses(assembly)
        self._find_waiting()
        self._explicit: ExplicitIntegrator | None = None
        if assembly.explicit:  # A scene of FEM bodies alone need not compile these kernels.
            from .explicit import integrator

            self._explicit = integrator.ExplicitIntegrator(
                assembly, context.gravity, context.effort
            )

    def _connect(
        self,
        context: StepContext,
        parts: Sequence[Part],
        colliders: ColliderMeshes,
        others: Others,
        has_shapes: bool,
    ) -> None:
        """Set up all that is not in a snapshot."""
        self.context, self.parts, self._colliders = context, parts, colliders
        self.indices, self.has_shapes = [each.number for each in parts], has_shapes
        self.node_count = sum(len(each.body.is_kinematic) for each in parts)
        self._gravity, self._fraction = context.gravity.now, 0.0
        self._models = [each.model for each in parts]
        thin = {each.body.name for each in parts if not each.body.volume}  # A hand closes on these.
        pins = (each.sides for each in context.stage.attachments if each.is_pin)
        grips = [(bone, held) for bone, held in pins if held.body in thin]
        self._proxies = Proxies(others, self._models, grips) if has_shapes and others else None
        self._wardrobe, self._shown = Wardrobe(context, self._models), ShownMeshes()

    def take_over(self, islands: Sequence["DeformableIsland"]) -> None:
        """Go on from where some islands are. Its bodies are theirs, or successors of theirs."""
        assembly, self._fraction = self._assembly, islands[0]._fraction
        repinned = []
        known = {at for each in islands for at in each._lasting_colliders()}
        self._add_colliders(sorted(known))
        assembly.contact.is_present[assembly.proxy_meshes] = False
        for old in islands:
            new = assembly.take_over(old._assembly, old._lasting_colliders())
            bodies = new.meshes.tolist()
            for was, now in zip(old._assembly.bodies, bodies, strict=False):
                if assembly.bodies[now] is not was and was.is_released:
                    repinned += [now] * self._repin(now, was)
            self._pending.take_over(old._pending, new.nodes)
            self._noted |= old._noted
            self._controller.take_over(old._controller)
            self._impacts.take_over(old._impacts)
            self._pinched_until |= {bodies[at]: time for at, time in old._pinched_until.items()}
            self._wardrobe.last_cages |= {bodies[n]: e for n, e in old._wardrobe.last_cages.items()}
            if self._proxies and old._proxies:
                is_present = old._assembly.contact.is_present[old._assembly.proxy_meshes]
                is_own = is_present[self._proxies.others.owners]
                self._proxies.springs.copy_from(old._proxies.springs, is_own)
            if self._explicit and old._explicit:
                self._explicit.take_over(old._explicit, new)
        for index in repinned:
            assembly.embed(index)
        if self._explicit and self._proxies:
            self._wardrobe.tie(assembly, self._explicit, self._proxies.others, repinned)
        assembly.contact.teleport(assembly.state.positions)

    def _repin(self, index: int, was: Deformable) -> bool:
        """Let a successor's new pins take hold. Returns whether it must be embedded anew."""
        body, own = self._assembly.bodies[index], self._assembly.nodes[index]
        state = self._assembly.state
        if not len(body.parents) and (is_new := body.is_kinematic & ~was.is_kinematic).any():
            body.catch(is_new, state.positions[own], state.velocities[own])
        is_same = np.array_equal(body.is_kinematic, was.is_kinematic)
        return index in self._assembly.implicit or not is_same

    def tuned_parts(self, span: Span) -> list[Part] | None:
        """Its parts with a frame's settings, or None if it can go on as it is."""
        parts = [
            e._replace(body=e.body.tuned(e.model.at(span.start), span.time)) for e in self.parts
        ]
        assembly, is_same = self._assembly, True
        for new, old in zip(parts, self.parts, strict=True):
            if new.body is not old.body:
                new.body.read(span)
                is_same = False
        meshes, shapes = (
            assembly.contact.meshes.all,
            self._proxies.others.all if self._proxies else (),
        )
        wanted = [(each.thickness, each.friction) for each in shapes]
        surfaces = [*wanted, *map(self._colliders.surface_of, assembly.collider_ids)]
        for mesh, surface in zip(meshes[len(parts) :], surfaces, strict=True):
            is_same &= surface in (None, (mesh.thickness, mesh.friction))
        return None if is_same else parts

    def torn_parts(self, dt: float) -> tuple[list[Part], dict[int, Points]] | None:
        """After a step in which it has torn: its new parts, and the nodes of those that tore."""
        parts, places = list(self.parts), {}
        for index, body in self._assembly.explicit.items():
            if torn := body.torn(self._assembly.state.positions[self._assembly.nodes[index]], dt):
                parts[index], places[index] = parts[index]._replace(body=torn[0]), torn[1]
        return (parts, places) if places else None

    def place(self, places: dict[int, Points]) -> None:
        """Put the nodes of some bodies elsewhere, without any speed from that."""
        assembly = self._assembly
        for index, points in places.items():
            assembly.state.positions[assembly.nodes[index]] = points
        assembly.contact.teleport(assembly.state.positions)

    def _follow_cuts(self, span: Span) -> None:
        """Take along what is cut to another place, and show the colliders where they now are."""
        assembly = self._assembly
        for body, own in zip(assembly.bodies, assembly.nodes, strict=True):
            if body.is_animated and (motion := span.cuts.get(body.carrier_name)) is not None:
                body.carry(motion)
                assembly.state.carry(own, motion)
                if self._explicit:
                    self._explicit.carry(own, motion)
        assembly.animate(0.0)
        assembly.contact.teleport(assembly.state.positions)

    def launch(self, span: Span, is_first: bool) -> None:
        self._read(span)
        for index in self._assembly.released if span.time >= 0.0 else ():
            is_resting = self._assembly.bodies[index].starts_at_rest
            self._add_release_velocity(index, span, falls=is_first and not is_resting)

    def start(self, span: Span, aabbs: Array) -> None:
        """Bring the bodies into their first state. aabbs: those that they stay in meanwhile."""
        assembly, bodies = self._assembly, self._assembly.bodies
        needed = {name for body in assembly.explicit.values() for name, _ in body.unposed}
        needed.update(*(body.stitched_to for body in assembly.explicit.values()))
        self._add_colliders(self._colliders.ids_named(needed, is_plain=True).tolist())
        self._add_colliders_near(aabbs)
        self._read(span)
        assembly.animate(0.0)
        assembly.contact.teleport(assembly.state.positions)
        starting = [index for index, body in enumerate(bodies) if body.release_frame == 0]
        self._dress(starting, span)
        resting = [index for index in starting if bodies[index].starts_at_rest]
        self._release(resting)
        if resting and self._gravity.any():
            settle(assembly, self._gravity)
        self._release([index for index in starting if index not in resting])
        if self._explicit and self._proxies:
            self._wardrobe.launch(assembly, self._explicit, self._proxies.others)

    def follow_layouts(self) -> bool:
        """Take in the colliders' new layouts. False if a new island must take over instead."""
        if self._layouts != self._colliders.layouts():
            if self._lasting_colliders() != self._assembly.collider_ids:
                return False
            self._find_waiting()
        return True

    def _lasting_colliders(self) -> list[int]:
        """The ids of its collider meshes, without those whose layout has ended."""
        ids, now = self._assembly.collider_ids, self._colliders.layouts()
        owners = self._colliders.owners(ids).tolist()
        return list(compress(ids, (now.get(at) == self._layouts.get(at) for at in owners)))

    def _find_waiting(self) -> None:
        """List the ids of the collider meshes that it meets, but does not have yet."""
        listed = frozenset().union(*(body.collides_with for body in self._assembly.bodies))
        self._waiting = np.setdiff1d(self._colliders.ids_named(listed), self._assembly.collider_ids)
        self._layouts = self._colliders.layouts()

    def _add_colliders(self, ids: list[int]) -> None:
        self._assembly.add_colliders(self._colliders, ids, self._fraction)
        self._waiting = np.setdiff1d(self._waiting, ids)

    def _add_colliders_near(self, aabbs: Array) -> None:
        """Those within its own size of a body. aabbs: one for each body."""
        reach = aabbs_widened(aabbs, np.array([body.size for body in self._assembly.bodies]))
        if (is_near := overlaps(self._colliders.aabbs(self._waiting), reach)).any():
            self._add_colliders(self._waiting[is_near].tolist())

    def begin_frame(self, span: Span) -> None:
        assembly, self._fraction = self._assembly, 0.0
        self._read(span)
        if span.cuts:
            self._follow_cuts(span)
        if span.time >= 0.0:
            waiting = [index for index, body in enumerate(assembly.bodies) if not body.is_released]
            for index in waiting:
                assembly.bodies[index].record_pose()
            due = [at for at in waiting if assembly.bodies[at].release_frame <= span.frame]
            self._release(due)
            for index in due:
                self._add_release_velocity(index, span, falls=True)
        for index in assembly.released:
            own = assembly.nodes[index]
            for explosion in self.context.explosions_for(assembly.bodies[index].name):
                kicks = explosion.kicks(assembly.state.positions[own])
                self._add_motion(own, kicks * ~assembly.is_kinematic[own, None], falls=False)

    def watch(self, others: Others, is_near: Flags, swept: Callable[[], Array]) -> None:
        """is_near: the shapes that it could touch in this frame. swept: see `System`."""
        context, duration = self.context, self.context.span.duration
        if len(self._waiting):
            self._add_colliders_near(swept()[self.indices])
        distances = self._assembly.collider_speeds
        if self._proxies:
            self._proxies.watch(others, is_near)
            self._assembly.show_proxies(others.nodes.positions, is_near)
            for shape in np.flatnonzero(is_near & ~others.is_rigid):
                mesh = self._assembly.proxy_meshes.start + shape
                self._assembly.contact.cut(mesh, others.is_cut[others.nodes_of(shape)])
            distances = np.append(others.max_speeds(others.nodes.velocities) * duration, distances)
        cfl = cfl_number(self._assembly, duration, float(np.linalg.norm(self._gravity)), distances)
        self._controller.begin_frame(duration, context.effort, cfl)

    def max_step(self) -> float:
        limits = (each.max_step() for each in (self._explicit, self._proxies) if each)
        return min(self._controller.max_dt(), self._impacts.max_dt, *limits)

    def advance(self, start: float, end: float) -> Impulses | None:
        span, assembly = self.context.span, self._assembly
        if len(self._waiting):  # A gust can take a body further than the frame's estimate.
            aabbs = np.stack(assembly.contact.meshes.aabbs(), axis=1)
            self._add_colliders_near(aabbs[: len(assembly.bodies)])
        self._fraction = end
        step = self._controller.step_size((end - start) * span.duration)
        self._time_step(step, span, (start, end))
        if not (proxies := self._near_proxies()):
            return None
        own = assembly.proxy_nodes
        return proxies.impulses(
            assembly.target.positions[own], assembly.contact.nudges[own], step.dt
        )

    def shapes(self) -> list[Shape]:
        shapes, meshes = [], self._assembly.contact.meshes.all
        for model, body, own in zip(self._models, self._assembly.bodies, meshes, strict=False):
            mesh, count = body.shape_mesh(), len(body.is_kinematic)
            facts = (own.friction, own.thickness, body.volume, body.element_size)
            shapes.append(Shape(model.name, model.meets, count, mesh, mesh, *facts))
        return shapes

    def members(self) -> list[Member]:
        """Each is tied to the first, since an island cannot be divided."""
        first = self._models[0].name
        return [Member(e.model.name, e.model.meets, (first, *e.ties)) for e in self.parts]

    def nodes(self) -> Nodes:
        assembly, count = self._assembly, len(self._assembly.masses)
        positions, is_kinematic = assembly.state.positions[:count], assembly.is_kinematic[:count]
        positions, is_kinematic = positions.copy(), is_kinematic.copy()
        velocities = assembly.state.coasting_velocities[:count]
        if self._explicit:
            for own in (assembly.nodes[index] for index in assembly.explicit):
                velocities[own] = self._explicit.velocities[own]
        for body, own in zip(assembly.bodies, assembly.nodes, strict=True):
            if not body.is_released:
                positions[own], is_kinematic[own] = body.nodes_at(self._fraction), True
                moves = body.nodes_at(1.0) - body.nodes_at(0.0)
                velocities[own] = moves / self.context.span.duration
        return Nodes(positions, velocities, assembly.masses, is_kinematic)

    def widen(self, aabbs: Array, speeds: Floats) -> None:
        """Make the bodies' `Sweeps` allow for their pins, their stitches and their wearers."""
        for index, body in enumerate(self._assembly.bodies):
            if body.is_pinned:
                move = abs(body.nodes_at(1.0) - body.nodes_at(0.0)).max()
                speeds[index] = max(speeds[index], move / self.context.span.duration)
        for index in self._assembly.explicit:
            assert self._explicit
            aabbs[index] = aabbs_widened(aabbs[index], self._explicit.stitch_length(index))[0]
        self._wardrobe.include_wearers(aabbs)

    def apply(self, impulses: Impulses) -> None:
        """They are spread over the next steps: see pending_impulses.py.

        Only a free FEM body takes their rigid part at once, so that it does not run on for a step.
        It makes up for their shifts in its next step, since no mesh may jump.
        """
        assembly, values = self._assembly, impulses.values * ~self.nodes().is_kinematic[:, None]
        for own, change in free_rigid_parts(assembly, values):
            self._add_motion(own, change, falls=False)
            values[own] -= assembly.masses[own, None] * change
        if self._explicit and impulses.ballast is not None:  # They come from joints or ropes.
            held = np.flatnonzero(values.any(axis=1))
            self._explicit.tethers.hold(held, impulses.ballast[held])
        self._pending.add(assembly, impulses, values)

    def set_ballast(self, masses: Floats) -> None:
        self._assembly.ballast = masses

    def _near_proxies(self) -> Proxies | None:
        return self._proxies if self._proxies and self._proxies.is_near.any() else None

    def snapshot(self) -> Any:
        springs, own = self._proxies and self._proxies.springs, [getattr(self, n) for n in _STATE]
        return copy.deepcopy((self.indices, own, springs, self._wardrobe.last_cages))

    @classmethod
    def restored(
        cls,
        snapshot: Any,
        context: StepContext,
        models: Sequence[DeformableModel],
        colliders: ColliderMeshes,
        others: Others,
    ) -> "DeformableIsland":
        """models: those of the whole system."""
        (indices, own, springs, cages), island = copy.deepcopy(snapshot), cls.__new__(cls)
        vars(island).update(zip(_STATE, own, strict=True))
        bodies = zip(indices, island._assembly.bodies, strict=True)
        parts = [Part(index, models[index], body) for index, body in bodies]
        island._connect(context, parts, colliders, others, springs is not None)
        island._wardrobe.last_cages = cages
        if island._proxies:
            island._proxies.springs = springs
        return island

    def _read(self, span: Span) -> None:
        self._assembly.read_colliders(self._colliders)
        for body in self._assembly.bodies:
            body.read(span)
        for index, cage in self._wardrobe.last_cages.items():  # The span's lacks its wearer's fall.
            self._assembly.explicit[index].follow(cage, cage, (0.0, 1.0))

    def _release(self, indices: list[int]) -> None:
        for index, other in release(self._assembly, indices, self._gravity):
            name = self._assembly.contact.meshes.all[other].name
            self._note(index, f'it was inside "{name}", and was moved clear', "Start them apart")
        if self._explicit and self._assembly.explicit.keys() & indices:
            relax(self._assembly, self._explicit)

    def _dress(self, starting: list[int], first: Span) -> None:
        """Put on the garments that are to be sewn, or that the first frame's pose intersects.

        The other bodies are not released yet, so they only ride along into the pose.
        """
        assembly, unposed = self._assembly, dict[Channel, Points]()
        for index, body in assembly.explicit.items():
            if index in starting and (body.unposed or body.first_stitches is not None):
                assembly.release(index)
                unposed |= body.unposed
        sews = any(body.first_stitches is not None for body in assembly.explicit.values())
        if self._explicit and (sews or (unposed and self._explicit.violations()[0])):
            dress(assembly, self._explicit, unposed, first.start, self._gravity)
            self._read(first)
            assembly.animate(0.0)
            assembly.contact.teleport(assembly.state.positions)

    def _add_release_velocity(self, index: int, span: Span, falls: bool) -> None:
        velocities = self._assembly.bodies[index].release_velocities(span.duration)
        self._add_motion(self._assembly.nodes[index], velocities, falls)
        body = self._assembly.explicit.get(index)
        if self._explicit and body and falls and not (body.is_pinned or body.is_garment):
            self._explicit.begin_fall(self._assembly.nodes[index], self._gravity)

    def _add_motion(self, nodes: slice, velocities: Points, falls: bool) -> None:
        self._assembly.state.add_motion(nodes, velocities, self._gravity * falls)
        if self._explicit:
            self._explicit.add_velocities(nodes, velocities)

    def _time_step(self, step: StepSize, span: Span, fractions: tuple[float, float]) -> None:
        assembly, fields, end = self._assembly, self.context.fields, fractions[1]
        state, time, h = assembly.state, span.time + end * span.duration, step.h
        dt, external = step.dt, np.tile(self._gravity, (len(assembly.is_kinematic), 1))
        external[: len(assembly.masses)] *= assembly.own_mass_ratios()
        squeeze, shifts = self._pending.take(dt, external)
        if any(each.is_closed for each in self.context.colliders.tracked.values()):
            from .immersion import add_immersion  # Other scenes need not compile its kernels.

            add_immersion(
                assembly, self.nodes(), self.context.colliders, self._gravity, external, end, dt
            )
        for index in assembly.implicit_in_mixed_contact():
            own = assembly.nodes[index]
            state.keep_momentum(own, assembly.masses[own], dt, self._gravity)
        inertial, guess = state.predict(dt)
        if squeeze.any():
            external -= stray_velocities(assembly, squeeze, guess, dt) / dt
        inertial += h**2 * external + shifts
        guess += shifts
        for index in assembly.released_implicit if fields else ():
            nodes, wind = assembly.nodes[index], assembly.implicit[index].wind
            velocities = (guess[nodes] - state.positions[nodes]) / dt
            inertial[nodes] += h**2 * fields.accelerations(guess[nodes], velocities, end, dt, wind)
        self._wardrobe.begin_step(assembly, fractions)
        assembly.animate(end)
        before = state.positions.copy()
        if proxies := self._near_proxies():
            proxies.begin_step(dt)
        if explicit := self._explicit:
            explicit.gravity = self._gravity
            air = Air(fields, end, dt, self.context.travel)
            dv = explicit.step(dt, fractions, guess, proxies, external, air)
            kicks = assembly.masses[:, None] * dv[: self.node_count]
            for own, change in free_rigid_parts(assembly, kicks):
                # BDF2 would pass it on over several steps, and that lag would feed a bounce.
                state.add_motion(own, change, np.zeros(3))
                inertial[own] += dt * change
                guess[own] += dt * change
                dv[own] -= change
            inertial += dv * (h**2 / dt)
            if proxies:
                proxies.shove(dv[assembly.proxy_nodes] * dt)
        convergence = implicit_step(
            assembly, step, inertial, guess, fractions, proxies, self._impacts.max_error
        )
        if explicit:
            convergence = explicit.finish(dt, convergence)
        # Velocities come from the target, so a step that falls short is late but loses no speed.
        moves = assembly.target.positions - before - assembly.contact.nudges - shifts
        state.finish(moves, convergence is not Convergence.FAILED)
        self._controller.update(convergence, tumbling_dt(assembly))
        self._impacts.update(assembly, dt, self._controller.max_dt())
        for index, body in assembly.implicit.items():
            if body.solid.sound_crossing_time < 2.0 * dt:
                state.damp_impact(assembly.nodes[index], body.point_masses.masses)
        self._pinched_until |= dict.fromkeys(assembly.contact.pinched, time + PINCH_RECOVERY_TIME)
        assembly.contact.pinched.clear()
        for index, until in self._pinched_until.items():
            if time < until:
                state.stop(assembly.nodes[index])

    def tracks(self, sample: Sample, fraction: float, is_first: bool = False) -> dict[int, Track]:
        """Each body's result at one end of the frame. It warns of the intersections they show."""
        assembly, meshes = self._assembly, self._assembly.contact.meshes
        sample, tracks = self._wardrobe.posed(sample, fraction), list[Track]()
        points, (shown, crossing) = meshes.arrays.paths[0], self._shown.points(assembly, fraction)
        remedy = "Start them apart, and leave it room between colliders and pins"
        if self._explicit:
            self._explicit.read_back()
            for index in self._explicit.unstitched():
                cause = "its stitches hold nothing, because it does not meet their target"
                self._note(index, cause, _STITCH_REMEDY)
            for index, cause, triangles in self._explicit.new_intersections():
                self._note(index, cause, remedy, points[triangles].mean(axis=1))
        for index, body in enumerate(assembly.bodies):
            if is_first and index in assembly.implicit and not body.starts_at_rest:
                # The first frame shows the body as it was modelled, even if it was moved clear.
                tracks.append(body.waiting_track(sample))
            else:
                tracks.append(body.track(shown.get(index, points[meshes.ranges[index]]), sample))
        for pair in sorted({*assembly.contact.take_intersections(), *crossing}):
            index, other = pair if pair[0] in assembly.released else pair[::-1]
            if index in assembly.released and assembly.explicit.keys().isdisjoint(pair):
                self._note(index, f'it passes through "{meshes.all[other].name}"', remedy)
        return dict(zip(self.indices, tracks, strict=True))

    def _note(self, index: int, cause: str, remedy: str, places: Points | None = None) -> None:
        """Warn the artist about a body, once for each cause."""
        note = Note(self._models[index].name, cause, remedy)
        if note not in self._noted:
            self._noted.add(note)
            self.context.notes.append(note._replace(places=places))
