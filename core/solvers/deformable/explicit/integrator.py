"""The explicit integrator, which takes shells and rods through one time step.

The step is divided into substeps of symplectic Euler, after each of which the constraints are
projected as in position-based dynamics:

    v <- v + dt (a + f(x) / m)
    x <- x + dt v
    x <- x + dx,    v <- v + dx / dt,    dx = -W J^T C / (J W J^T)  for each violated constraint

    x, v  the positions and velocities of the nodes
    dt    the substep
    a     the acceleration by gravity and the air, which is held through the step
    f     the elastic and viscous forces (`membrane.py`, `bending.py`, `rods.py`)
    m     a node's mass, and W the diagonal matrix of the inverse masses
    C, J  a constraint's value and its Jacobian (`max_distance.py`, `fold_limit.py`,
          `strain_limit.py`, `tethers.py`, `stitches.py`, `plane_contacts.py`)

The contact step first finds the proximity pairs along the predicted paths. The substeps then find
the true paths, and the contact step afterwards proves them safe or repairs them. The nodes of FEM
bodies and of other systems take part as free particles, and are given the impulses afterwards.
A node of an FEM body has the whole body behind it, so on a loaded sheet it presses with the force
that it met in the last step. Otherwise a net would stop only the nodes that it touches, and be
dragged along.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ....arrays import Array, IndexTable, Points
from ....geometry.transforms import transform_points, transform_vectors
from ....numerics.lanes import lanes_of, points_of
from ....numerics.stiffening import StepLimit
from ...force_fields import Air
from ...gravity import Gravity
from ..assembly import Assembly, Renumbering
from ..implicit_step import Convergence
from ..proxies import Proxies
from .body import BodyStep, ExplicitBody
from .constants import (
    FORCED_QUANTILE,
    MAX_ATTEMPTS,
    MAX_COARSE_ATTEMPTS,
    MAX_CONTACT_DEPTH,
    MAX_GARMENT_OVERSTRETCH,
    MAX_REPAIRS,
    MAX_STRAIN_RATIO,
    RIGID_STEP_RANGE,
    TAUT_STEP,
)
from .contact_rules import is_worn_close, unsnag
from .intersection_reports import new_intersections
from .loads import Loads
from .particles import SubstepParticles, particles_of
from .partition import Partition
from .repairs import repaired_velocities, restore_momentum
from .rigid_shapes import lag_of, pushed_nodes, struts_of
from .rounds import take_rounds
from .stitches import NO_STITCHES, StitchRows
from .stitching import Stitches
from .strain_limit import measure_strain
from .struts import Struts
from .substep_controller import SubstepController
from .substeps import ExplicitElements, PartLists, SubstepSchedule
from .tethers import LoadTethers
from .worn_pins import WornPins


class ExplicitIntegrator:
    """It holds the elements of all explicit bodies in one set of arrays, and their velocities."""

    def __init__(self, assembly: Assembly, gravity: Gravity, effort: float) -> None:
        self._assembly, self._masses = assembly, assembly.target.masses.copy()
        self._is_explicit = np.zeros(len(self._masses), bool)
        parts, stable_substeps = [], []
        for index, body in assembly.explicit.items():
            own, (part, stable) = assembly.nodes[index], body.build_elements(gravity)
            for elements in part:
                elements["nodes"] += np.uint32(own.start)
            parts.append(part)
            stable_substeps.append(stable)
            assembly.state.positions[own], self._is_explicit[own] = body.nodes_at(0.0), True
        self._elements = ExplicitElements(*map(np.concatenate, zip(*parts, strict=True)))
        self._partition = partition = Partition(len(assembly.masses), len(self._masses))
        lists = (
            partition.lists_of(getattr(self._elements, name)) for name in PartLists._fields[1:]
        )
        self._part_lists = PartLists(partition.starts, *lists)
        # For each body, where its elements of each type start.
        self._starts = np.cumsum([[0] * len(parts[0]), *(list(map(len, p)) for p in parts)], axis=0)
        self._controller = SubstepController(stable_substeps, self._is_explicit.sum(), effort)
        assembly.target.positions[:] = assembly.state.positions
        # The velocities now, and their means over the last step, which are free of ringing.
        self.velocities, self._mean_velocities = np.zeros((2, len(self._masses), 3))
        self._step_start = self._step_end = assembly.state.positions.copy()  # Before any repair.
        self._overstretch = np.zeros(len(self._masses))
        self._pressing = np.zeros_like(self.velocities)  # The accelerations of FEM nodes.
        self._stitches: dict[int, Stitches | None] = {}  # By body, from its first step on.
        self._worn_pins: list[WornPins] = []
        self.tethers = LoadTethers(len(self._masses))
        self.gravity = gravity.first  # Its island sets this for each step.
        self._loads = Loads(assembly, min(each.dt for each in stable_substeps))
        self._rigid_steps = StepLimit(*RIGID_STEP_RANGE)  # See `lag_of`.
        self._reported: set[tuple[int, int]] = set()

    def take_over(self, old: "ExplicitIntegrator", new: Renumbering) -> None:
        """Copy the state of an integrator whose bodies are all here too."""
        own = {body.name: (body, elements) for _, body, elements in self._parts()}
        for _, old_body, theirs in old._parts():
            body, elements = own[old_body.name]
            if body is not old_body:
                body.inherit(elements, old_body, theirs)
                continue
            for rows, old_rows in zip(elements, theirs, strict=True):
                for name in set(rows.dtype.names or ()) - {"nodes"}:
                    rows[name] = old_rows[name]
        for name in ("velocities", "_mean_velocities", "_overstretch", "_pressing", "_step_end"):
            getattr(self, name)[new.heirs] = getattr(old, name)[new.sources]
        was_pinned = old._assembly.is_kinematic[new.sources] & self._is_explicit[new.heirs]
        freed = new.heirs[was_pinned & ~self._assembly.is_kinematic[new.heirs]]
        self.velocities[freed] = self._mean_velocities[freed]
        meshes = new.meshes.tolist()
        for stitches in filter(None, old._stitches.values()):
            stitches.renumber(new)
        for pins in old._worn_pins:
            pins.renumber(new)
        for index, each in old._stitches.items():
            self._stitches[meshes[index]] = each if each and each.has_target else None
        self._worn_pins += old._worn_pins
        self._reported |= {(meshes[first], meshes[second]) for first, second in old._reported}
        self._controller.take_over(old._controller)
        self._rigid_steps.copy_from(old._rigid_steps, old._rigid_steps.dts < self._rigid_steps.dts)
        self.tethers.take_over(old.tethers, new.nodes)
        self._loads.take_over(old._loads, new.nodes, self._elements.strain_limits)

    def wear(self, index: int, meshes: Array, masses: Array, weights: Array) -> None:
        """Let a body's pins pull on some rigid shapes. weights: (nodes, meshes), from skinning."""
        self._worn_pins = [each for each in self._worn_pins if each.index != index]
        if (is_pin := self._assembly.bodies[index].is_kinematic).any():
            self._worn_pins.append(WornPins(self._assembly, index, meshes, masses, weights[is_pin]))

    def max_step(self) -> float:
        limits = [body.max_step for body in self._assembly.explicit.values()]
        return min(self._rigid_steps.dt, *limits, *(pins.steps.dt for pins in self._worn_pins))

    def begin_fall(self, nodes: slice, gravity: Array) -> None:
        """Put velocities half a substep behind (leapfrog), which makes a free fall exact."""
        self.velocities[nodes] -= 0.5 * self._controller.substep * gravity

    def add_velocities(self, nodes: slice, velocities: Points) -> None:
        self.velocities[nodes] += velocities
        self._mean_velocities[nodes] += velocities

    def carry(self, nodes: slice, motion: Array) -> None:
        """Move the history of some nodes by a (4, 3) transform."""
        for vectors in (self.velocities, self._mean_velocities):
            vectors[nodes] = transform_vectors(motion, vectors[nodes])
        self._step_end = self._step_end.copy()
        self._step_end[nodes] = transform_points(motion, self._step_end[nodes])

    @contextmanager
    def time_stopped(self) -> Iterator[None]:
        """The bodies are at rest as the block begins, and get their velocities back after it."""
        saved = self.velocities, self._mean_velocities
        self.velocities, self._mean_velocities = np.zeros((2, *self.velocities.shape))
        yield
        self.velocities, self._mean_velocities = saved

    def scale_velocities(self, factor: float) -> None:
        self.velocities *= factor
        self._mean_velocities *= factor

    def step(
        self,
        dt: float,
        fractions: tuple[float, float],
        guess: Points,
        proxies: Proxies | None,
        external: Points,
        air: Air | None,
    ) -> Points:
        """Set the explicit bodies' target. Returns the change in each other node's velocity.

        fractions: of the span, at the step's start and end. guess: where FEM bodies are heading.
        external: each node's acceleration by gravity and by other systems.
        air: None for a step while time is stopped, which moves no other body.
        """
        assembly, contact = self._assembly, self._assembly.contact
        positions, target = assembly.state.positions, assembly.target.positions
        # A worn pin is dynamic, but not free.
        is_free = contact.is_dynamic & ~assembly.is_kinematic
        is_dynamic = contact.is_dynamic if air else is_free & self._is_explicit
        accelerations, origins, pin_offsets = np.zeros((3, *positions.shape))
        for index in assembly.released_implicit:
            target[assembly.nodes[index]] = guess[assembly.nodes[index]]
        if proxies:
            target[assembly.proxy_nodes] = proxies.cloud.positions
            self._masses[assembly.proxy_nodes] = proxies.cloud.masses * dt**2
        self._masses[: len(assembly.masses)] = assembly.masses + assembly.ballast
        pin_rows = []
        for pins in self._worn_pins if air else ():
            assert proxies, "a wearer is always near"
            self._masses[pins.nodes], shown = pins.masses, proxies.others.nodes.velocities
            pin_rows.append(pins.begin_step(assembly, shown, fractions[1], dt))
            pin_offsets[pins.nodes] = pins.offsets
        own_mass_ratios = assembly.own_mass_ratios()
        for own, body, elements in self._parts():
            mean = self._mean_velocities[own]
            target[own], origins[own] = positions[own] + dt * mean, positions[own.start]
            predicted = 2.0 * self.velocities[own] - mean if air and not body.is_inflated else mean
            if body.is_animated:
                is_kinematic = ~is_free[own, None]
                animated = body.nodes_at(fractions[1]) + pin_offsets[own]
                np.copyto(target[own], animated, where=is_kinematic)
                np.copyto(predicted, (target[own] - positions[own]) / dt, where=is_kinematic)
            step = BodyStep(dt, fractions, positions[own], predicted, air)
            by_air = body.begin_step(elements, step) * own_mass_ratios[own]
            accelerations[own] = by_air + external[own] + body.carried_accelerations(step)
            if air and body.is_pinned:
                pull = (np.linalg.norm(by_air, axis=1) * self._masses[own]).sum()
                self._loads.add_air(assembly.mesh_of[own.start], pull)
            accelerations[own] *= is_free[own, None]
            assembly.target.masses[own] = self._masses[own] / dt**2
        contact.update_pairs()
        unsnag(assembly, self._overstretch)
        for pins in self._worn_pins:
            pins.pass_through_wearer(assembly)
        stitches = np.concatenate([self._stitch_rows(dt), *pin_rows]) if air else NO_STITCHES
        self._loads.begin_step(dt)
        if air and (held := self.tethers.is_held).any():
            weights = assembly.masses[np.flatnonzero(held), None] * self.gravity
            forces = self._masses[held, None] * external[held] - weights
            self._loads.add_held(assembly, held, forces)

        is_integrated = (self._is_explicit & is_dynamic)[:, None]
        is_other = (~self._is_explicit & is_dynamic)[:, None]
        velocities = (moves := target - positions) / dt
        np.copyto(velocities, self.velocities, where=is_integrated & is_free[:, None])
        accelerations += (pressing := self._pressing * is_other)
        pushed = pushed_nodes(assembly, self.tethers.is_held, is_dynamic)
        struts = struts_of(pushed, positions, moves)
        raw_state = [each.view("u1") for each in (*self._elements, self._overstretch)]
        saved_state = [each.copy() for each in raw_state]
        bodies = assembly.explicit.values()
        is_sewing = any(body.stitch_guides is not None for body in bodies)
        is_dragged = not is_sewing and is_worn_close(assembly, bool(air))
        is_forced = is_sewing or is_dragged
        if is_dragged and air:
            self._controller.brace()
        # The next step smooths a repair out, but the last one of a span would be seen.
        may_repair = is_dragged and not (air and math.isclose(fractions[1], 1.0))
        for attempt in range(1, MAX_COARSE_ATTEMPTS + 1):
            schedule = self._controller.schedule(dt, is_dragged)
            inverse_masses = (is_dynamic * schedule.dt**2 / self._masses).astype(np.float32)
            motion = (positions - origins, velocities * schedule.dt, accelerations * schedule.dt**2)
            particles = particles_of(*motion, inverse_masses)
            strains, depth = self._attempt(particles, stitches, struts, schedule, is_dragged)
            final = points_of(particles.velocities) / schedule.dt
            changes = final - velocities - dt * pressing
            self._add_reactions(changes * is_other, stitches, proxies, dt)
            if is_forced:
                strains = self._controller.lenient(strains, self._overstretch)
                depth = min(depth, MAX_CONTACT_DEPTH) if not air else depth  # It may be tight.
            was_too_coarse = self._controller.update(
                strains, depth, self._loads.substep(), self._loads.air_substep(), dt, is_forced
            )
            np.copyto(target, positions + points_of(particles.displacements), where=is_integrated)
            assembly.check_finite(list(assembly.explicit))
            # Taking the step again is better than a repair, which would jolt and stretch the body.
            is_last = attempt >= (MAX_COARSE_ATTEMPTS if was_too_coarse else MAX_ATTEMPTS)
            if is_last or not (
                contact.needs_retake(assembly.mesh_of[pushed], may_repair) or was_too_coarse
            ):
                break
            if not (was_too_coarse or may_repair):
                self._controller.refine()
            for raw, saved in zip(raw_state, saved_state, strict=True):
                raw[:] = saved
        self._step_start, self._step_end = positions.copy(), target.copy()
        self.velocities = final * is_integrated
        if air:
            for each in (each for each in contact.with_moving_colliders() if each.is_broad):
                each.measure_sliding(contact.meshes, dt)
            lag = lag_of(assembly, pushed, particles, moves + dt * changes)
            self._rigid_steps.update(lag * (self._rigid_steps.dt / dt) ** 2, dt)
            own = slice(len(assembly.masses))
            self._pressing[own] = -(changes * is_other)[own] * (self._loads.has_offsets / dt)
            self._pressing[stitches["nodes"]] = 0.0  # A stitch holds both ways, and would ring.
            if strains[1] and self._bears_yielding_body(pushed, changes):
                self._rigid_steps.dts.clip(max=TAUT_STEP, out=self._rigid_steps.dts)
            for pins in self._worn_pins:
                changes += pins.impulses(changes) / self._masses[:, None]
        return changes * is_other

    def _bears_yielding_body(self, pushed: Array, changes: Points) -> bool:
        """Whether a ragdoll is near, or a soft body is a load or about to be one.

        pushed: see `pushed_nodes`. changes: of the velocities, in this step.
        """
        assembly = self._assembly
        free = (assembly.nodes[at] for at, body in assembly.implicit.items() if not body.is_pinned)
        is_pressed = self._loads.expects_blow and any(changes[own].any() for own in free)
        return is_pressed or bool(assembly.is_link[pushed].any())

    def _add_reactions(
        self, changes: Points, stitches: StitchRows, proxies: Proxies | None, dt: float
    ) -> None:
        """Count as loads the changes that a step has made to other bodies' velocities."""
        if changes.any():
            forces = changes * self._masses[:, None] / dt
            if proxies:  # The mass of an animated node is so large that rounding would be a force.
                forces[self._assembly.proxy_nodes] *= ~proxies.others.nodes.is_kinematic[:, None]
            self._loads.add_reactions(self._assembly, stitches, forces)

    def finish(self, dt: float, convergence: Convergence) -> Convergence:
        """Update the velocities after the contact step. Returns how the whole step converged."""
        assembly = self._assembly
        self._mean_velocities = (self._step_end - self._step_start) / dt
        if repairs := assembly.contact.repair_count:
            before, moves = self.velocities, assembly.target.positions - self._step_end
            self.velocities = repaired_velocities(before, moves, dt)
            restore_momentum(assembly, self._masses, self._is_explicit, before, self.velocities, dt)
        for index, body in assembly.explicit.items():
            if not body.is_released:
                self._mean_velocities[assembly.nodes[index]] = 0.0
        if repairs > MAX_REPAIRS:
            return Convergence.FAILED
        return Convergence.SLOW if repairs > 1 and convergence is Convergence.FAST else convergence

    def violations(self) -> tuple[int, float]:
        """How many pairs of triangles intersect, and how far the worst strain ratio is too high."""
        positions = self._assembly.state.positions
        self._assembly.target.positions[:] = positions
        self._assembly.contact.update_pairs()
        lanes = lanes_of(positions - positions[0])
        strain = measure_strain(self._elements.strain_limits, lanes, self._overstretch)
        intersections = sum(len(each.intersections) for each in self._assembly.codim_intersections)
        if any(body.is_garment for body in self._assembly.explicit.values()):
            widely = max(
                np.quantile(self._overstretch[own], FORCED_QUANTILE) for own, *_ in self._parts()
            )
            return intersections, max(float(widely) - MAX_GARMENT_OVERSTRETCH, 0.0)
        return intersections, max(strain - MAX_STRAIN_RATIO, 0.0)

    def stitch_length(self, index: int) -> float:
        """How far from a body the target of its stitches may be."""
        if index not in self._stitches:
            body = self._assembly.explicit[index]
            return body.size * bool(body.is_released and len(body.stitched_nodes))
        return stitches.length() if (stitches := self._stitches[index]) else 0.0

    def unstitched(self) -> list[int]:
        """The bodies whose stitches have not found their target among what they meet."""
        return [index for index, stitches in self._stitches.items() if not stitches]

    def read_back(self) -> None:
        """Call this at the end of a frame, before the bodies' tracks are taken."""
        for _, body, elements in self._parts():
            body.read_back(elements)

    def new_intersections(self) -> Iterator[tuple[int, str, IndexTable]]:
        return new_intersections(self._assembly, self._reported)

    def _parts(self) -> Iterator[tuple[slice, ExplicitBody, ExplicitElements]]:
        """For each body: the range of its nodes, the body, and views of its elements."""
        for number, (index, body) in enumerate(self._assembly.explicit.items()):
            ranges = zip(self._elements, *self._starts[number : number + 2], strict=True)
            views = ExplicitElements(*(each[start:stop] for each, start, stop in ranges))
            yield self._assembly.nodes[index], body, views

    def _stitch_rows(self, dt: float) -> StitchRows:
        assembly = self._assembly
        for index, body in assembly.explicit.items():
            if len(body.stitched_nodes) and body.is_released and index not in self._stitches:
                meshes = enumerate(assembly.contact.meshes.all)
                targets = [at for at, mesh in meshes if mesh.name in body.stitched_to]
                self._stitches[index] = Stitches(assembly, index, targets) if targets else None
        rows = [each.begin_step(assembly, dt) for each in self._stitches.values() if each]
        stitches = np.concatenate(rows) if rows else NO_STITCHES
        is_load = (stitches["weights"] != 0.0) & ~self._is_explicit[stitches["nodes"]]
        self.tethers.hold(stitches["node"][is_load.any(axis=1)])
        return stitches

    def _attempt(
        self,
        particles: SubstepParticles,
        stitches: StitchRows,
        struts: Struts,
        schedule: SubstepSchedule,
        is_dragged: bool,
    ) -> tuple[tuple[float, float], float]:
        """Take a step's substeps. Returns their errors, for `SubstepController.update`."""
        assembly, plain, overstretch = (
            self._assembly,
            self._elements.strain_limits,
            self._overstretch,
        )
        limits = self._loads.stiffened(
            self.tethers.added_to(plain, assembly),
            assembly.state.positions,
            self._step_end,
            schedule.dt,
            is_dragged,
        )
        elements, lengths = (
            self._elements._replace(strain_limits=limits),
            limits["max_length"].copy(),
        )
        lists = self._part_lists
        if len(limits) != len(plain):  # It has tethers.
            lists = lists._replace(strain_limits=self._partition.lists_of(limits))
        depth = take_rounds(
            assembly,
            elements,
            self._partition,
            lists,
            stitches,
            struts,
            particles,
            overstretch,
            schedule,
        )
        strain = elastic = measure_strain(limits, particles.positions, overstretch)
        if self._loads.has_offsets:
            yielded = plain[(limits["max_length"] > lengths)[: len(plain)]]
            elastic = max(elastic, measure_strain(yielded, particles.positions, overstretch))
            strain = measure_strain(plain, particles.positions, overstretch)
        return (elastic, strain), depth
