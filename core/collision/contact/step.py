"""The contact step: from a state without intersections, it finds another one near a target.

It follows Wang and others, "Fast GPU-Based Two-Way Continuous Collision Handling" (arXiv
2211.04045), and alternates two kinds of step:

    backward step    y <- y + W J^T f,  with f such that  n . (J y) >= d  for each active pair
    forward step     x <- x + t (y - x)

    x  the positions of the nodes, at which nothing intersects
    y  their target
    J  the weights that give the vector across a proximity pair from the nodes
    n  the pair's normal
    d  the distance that the pair must reach
    f  the contact forces (`backward_step.py`)
    W  how far a force moves the nodes in one step
    t  the fraction of the way that is safe for every pair (`proximity_pairs.py`)

docs/methods/contact.md says where it differs from the paper.
"""

from collections.abc import Callable, Collection, Container, Sequence
from itertools import compress

import numpy as np

from ...arrays import Array, Flags, Floats, Points
from ...numerics.graphs import Lists, owners_of
from ...numerics.rigid_modes import PointMasses, apply_forces, rigid_response
from ...threads import parallel_for, parallel_map
from .backward_step import ConstraintGroup, NodeResponse, find_moves, limit_edge_lengths
from .mesh_pair import MeshPair
from .meshes import CollisionMesh, MeshSet
from .proximity_pairs import PAIR, ProximityPairs, join, linearise
from .proximity_search import renumbered
from .solid_contacts import SolidContacts

# In margins of a mesh.
_ROUGH_MARGIN = 4.0  # While the target is still changing, it may drift this far without a search.
_DIRTY_DRIFT = 0.7  # In a new search, points that have drifted less than this keep their pairs.

_TOLERANCE = 0.04  # In gaps. A mesh pair is solved when no correction in a sweep is larger.
# In a repair, and in any other backward step. What is left over is solved by the next one.
_MAX_SWEEPS, _MAX_FORCE_SWEEPS = 12, 4
# The ratio by which a repair may lengthen an edge. Shells and rods must hardly stretch.
_MAX_EDGE_RATIO, _MAX_CODIM_EDGE_RATIO = 1.1, 1.005
_EDGE_TOLERANCE = 0.005  # Their repair goes on while a sweep shortens an edge by more than this.
_MAX_REPAIRS = 30  # After this many the nodes stay short of their target, so that a step ends.
_REPAIRS_PER_FORWARD_STEP = 3  # New normals alone often clear the way, and need no new search.
# After so many repairs a codimensional mesh counts as pinched, and its unsafe points lose their
# contact: early against a moving collider or a mesh that it intersects already, and else late.
_EARLY_DISABLE, _LATE_DISABLE = 4, 20
# In each repair, the unsafe nodes of a codimensional mesh get this many times heavier, so that a
# light shell between two bodies passes the push on.
_MASS_GROWTH = 4.0


class ContactStep:
    """The caller owns the nodes, and writes their target to `target.positions`.

    A step is any number of `linearise` and `backward_step`, or one `validate`, and then `advance`.
    A repair is a backward step that `advance` takes by itself, because the target is not yet safe.
    """

    def __init__(
        self,
        meshes: Sequence[CollisionMesh],
        neighbours: Lists,
        target: PointMasses,
        is_kinematic: Flags,
        own_count: int | None = None,
    ) -> None:
        """neighbours, is_kinematic: of each node.

        own_count: the meshes after so many do not collide with each other.
        """
        self.meshes = MeshSet(meshes)
        solids = [index for index, mesh in enumerate(meshes) if mesh.solid]
        self.solids = SolidContacts(self.meshes, solids) if solids else None
        self._own_count = len(meshes) if own_count is None else own_count
        self.mesh_pairs: list[MeshPair] = []
        self.mesh_indices = np.empty((0, 2), int)  # Of each mesh pair.
        self.is_present = np.empty(0, bool)  # An absent mesh takes no part at all.
        self._was_near = np.empty(0, bool)
        # For each mesh: how far both ends of its paths have drifted since they were searched, and
        # whether it needs a whole search in any case.
        self._drifts, self._is_stale = np.empty((2, 0)), np.empty(0, bool)
        self._pair_new_meshes()

        self._target, self.is_dynamic = target, ~is_kinematic
        edges = np.column_stack([owners_of(neighbours), neighbours.items]).astype(np.int32)
        self._edges = edges[(edges[:, 0] < edges[:, 1]) & self.is_dynamic[edges].any(axis=1)]
        lengths = np.linalg.norm(np.subtract(*target.positions[edges.T]), axis=1)
        # A backward step moves no node further than its longest edge.
        self._max_moves = np.maximum.reduceat(lengths, neighbours.starts[:-1])

        self.forces = np.zeros_like(target.positions)  # Of contact. The target includes them.
        self.flexibility = np.ones(len(target.pieces))  # See `NodeResponse`.
        self.pinched: set[int] = set()  # Bodies that a collider was let into. The caller clears it.
        self.repair_count = 0  # In the last step.
        # The moves of its first repair, if only a shell or a rod needed one. Those gain no speed
        # from a repair, so the bodies that they touch must lose none.
        self.nudges = np.zeros_like(target.positions)
        self.repairs = np.zeros_like(target.positions)  # The moves of all its repairs.
        self._intersections: set[tuple[int, int]] = set()

        # The mesh pairs that had proximity pairs, and intersections, in the last search.
        self.near: list[MeshPair] = []
        self.intersecting: list[MeshPair] = []

        # The near mesh pairs whose proximity pairs are in one batch, and their parts of it.
        self._batched: list[MeshPair] = []
        self._views: list[ProximityPairs] = []
        self._pairs, self._frictions = np.empty(0, PAIR), np.empty(0)

        # The state of the step that is under way.
        self._has_solid_contacts = self._is_repairing = False
        self._moved: set[int] = set()  # The meshes whose paths have been set.
        self._searched: set[int] = set()  # A mesh pair that is not strict is searched only once.
        self._pending: tuple[Points, Points] | None = None  # The result of `backward_step`.
        self._safe_fraction = 1.0
        self._is_exact = False  # Whether the proximity pairs are complete for this target.

    def _pair_new_meshes(self) -> None:
        meshes, known = self.meshes.all, len(self.is_present)
        seconds = [range(max(first, known), len(meshes)) for first in range(self._own_count)]
        indices = [
            (a, b) for a, e in enumerate(seconds) for b in e if _collide(meshes[a], meshes[b])
        ]
        self.mesh_pairs += [MeshPair(self.meshes, a, b) for a, b in indices]
        self.mesh_indices = np.vstack([self.mesh_indices, np.array(indices, int).reshape(-1, 2)])
        self._gaps = np.array([each.gap for each in self.mesh_pairs])
        self._is_solid = np.array([each.is_solid for each in self.mesh_pairs], bool)
        self._was_near = np.pad(self._was_near, (0, len(indices)))
        added = (0, len(meshes) - known)
        self.is_present = np.pad(self.is_present, added, constant_values=True)
        self._is_stale = np.pad(self._is_stale, added, constant_values=True)
        self._drifts = np.pad(self._drifts, ((0, 0), added))
        self._margins = np.array([mesh.margin for mesh in meshes])
        self._has_nodes = np.array([mesh.nodes is not None for mesh in meshes])
        self._bodies: list[int] = np.flatnonzero(self._has_nodes & self.is_present).tolist()

    def add_colliders(self, meshes: Sequence[CollisionMesh], points: Points, nodes: Points) -> None:
        """Between two steps. points: where all those of the new meshes are."""
        added = range(len(self.meshes.all), len(self.meshes.all) + len(meshes))
        self.meshes.add_colliders(meshes)
        self.meshes.embedding.animated[-len(points) :] = points
        self._pair_new_meshes()
        self._place(added, nodes)

    def take_pairs(
        self, old: "ContactStep", meshes: Array, points: Array, changed: Collection[int]
    ) -> None:
        """Keep another step's contacts, for their forces.

        meshes, points: where each of its own is here, or -1 for those of a collider that is gone.
        changed: those of its meshes that have other triangles here.
        """
        bvhs = zip(meshes, old.meshes.bvhs, strict=True)
        triangles = np.concatenate(
            [self.meshes.bvhs[at].first_triangle + np.arange(e.triangle_count) for at, e in bvhs]
        )
        if self.solids and old.solids:
            self.solids.pairs = join(
                [self.solids.pairs, renumbered(old.solids.pairs, points, triangles)]
            )
            first, second = np.nonzero(old.solids.are_tangled)
            self.solids.are_tangled[meshes[first], meshes[second]] = True
            self.solids.is_starting[meshes[np.flatnonzero(old.solids.is_starting)]] = True
        numbers = {(each.first, each.second): at for at, each in enumerate(self.mesh_pairs)}
        lasting = (each for each in old.mesh_pairs if meshes[each.second] >= 0)
        for theirs in (each for each in lasting if len(each.pairs) or each.is_disabled):
            number = numbers.get((meshes[theirs.first], meshes[theirs.second]))
            if number is None or theirs.first in changed or theirs.second in changed:
                continue
            own = self.mesh_pairs[number]
            own.pairs = renumbered(theirs.pairs, points, triangles)
            own.is_disabled, self._was_near[number] = theirs.is_disabled, True
            self.near.append(own)

    def _place(self, meshes: Sequence[int], nodes: Points) -> None:
        for end in (0, 1):
            self.set_path_ends(meshes, nodes, end)
        parallel_map(self.meshes.update_bvh, meshes)

    def set_path_ends(self, meshes: Sequence[int], nodes: Points, end: int) -> None:
        """Set the start (0) or the end (1) of some meshes' paths from the nodes' positions."""
        self._drifts[end, meshes] = self.meshes.set_path_ends(meshes, nodes, end)
        self._moved.update(meshes)

    def set_present(self, is_present: Flags, nodes: Points) -> None:
        """Choose the meshes that take part. Those that arrive are put in place, without a path."""
        arrivals = np.flatnonzero(is_present & ~self.is_present).tolist()
        self._is_stale |= is_present != self.is_present
        self._drifts[:, ~is_present] = 0.0
        self.is_present = is_present
        self._bodies = np.flatnonzero(self._has_nodes & is_present).tolist()
        self._place(arrivals, nodes)

    def cut(self, mesh: int, is_cut: Flags) -> None:
        """Take out the segments of a line that start at the flagged points."""
        self._is_stale[mesh] |= self.meshes.cut(mesh, is_cut)

    def teleport(self, nodes: Points) -> None:
        """Put every mesh in place, without a path and without contact on the way."""
        self._place(np.flatnonzero(self.is_present).tolist(), nodes)
        self._is_stale[:] = True

    def are_within(self, distances: Array) -> Flags:
        """For each mesh pair, whether the AABBs of its meshes are within a distance."""
        (low, high), (first, second) = self.meshes.aabbs(), self.mesh_indices.T
        separations = np.maximum(low[first] - high[second], low[second] - high[first])
        is_within = separations.max(axis=1) <= distances
        return is_within & self.is_present[first] & self.is_present[second]

    def linearise(self, is_rough: bool = False) -> None:
        """Update the proximity pairs and their normals for the target, and find the safe fraction.

        is_rough: whether pairs may be missed, to spare a search. `advance` then does it again.
        """
        self.update_pairs(_ROUGH_MARGIN if is_rough else 1.0)
        self._linearise_near()

    def _linearise_near(self) -> None:
        """A pile has many small mesh pairs without a shell or a rod, so those go in one batch."""
        own, batch = [each for each in self.near if each.is_codim], self._batch()
        arguments = (len(batch), batch, self.meshes.arrays.paths)
        if min(parallel_for(linearise, *arguments, weight=2)) < 1.0 or self._is_repairing:
            own = self.near
        else:
            for each in self._batched:
                each.safe_fraction = 1.0
        parallel_map(lambda each: each.linearise(self.meshes), own, sum(len(e.pairs) for e in own))
        self._safe_fraction = min((each.safe_fraction for each in own), default=1.0)

    def _batch(self) -> ProximityPairs:
        """The pairs of the near mesh pairs without a shell or a rod. Theirs become views of it."""
        solid = [each for each in self.near if not each.is_codim]
        if solid != self._batched or any(
            e.pairs is not v for e, v in zip(solid, self._views, strict=True)
        ):
            counts = [len(each.pairs) for each in solid]
            self._batched, self._pairs = solid, join([np.empty(0, PAIR), *(e.pairs for e in solid)])
            self._views = np.split(self._pairs, np.cumsum(counts))[:-1]
            self._frictions = np.repeat(np.array([each.friction for each in solid]), counts)
            for each, view in zip(solid, self._views, strict=True):
                each.pairs = view
        return self._pairs

    def __getstate__(self) -> dict[str, object]:
        """A copy's views would be arrays of their own, so it must make its batch anew."""
        return vars(self) | {
            "_batched": [],
            "_views": [],
            "_pairs": np.empty(0, PAIR),
            "_frictions": np.empty(0),
        }

    def validate(self) -> None:
        """A cheaper `linearise`, for a target that is likely to be safe."""
        self.update_pairs()
        self._safe_fraction = 1.0
        if not all(each.is_safe(self.meshes) for each in self.near):
            self.linearise()

    def needs_retake(self, rigid_meshes: Container[int], is_forced: bool) -> bool:
        """Whether a codimensional mesh's target is unsafe in a way that shorter substeps may avoid.

        A soft solid that was near already has yet to give way, so it does not count. A rigid one or
        a moving collider may leave no room at all, so it counts only if it brings new pairs.

        is_forced: the substeps would be no shorter, so only unsafe pairs that are new count.
        """
        solids = {e for e in self.near if any(not self.meshes.all[b].codim for b in e.bodies)}
        rigid = {each for each in solids if each.second in rigid_meshes}
        known = {each: each.pairs for each in (*self.with_moving_colliders(), *rigid)}
        self.update_pairs()
        return not all(
            known.get(each) is each.pairs
            or each.is_intersecting
            or each.is_safe(self.meshes)
            or (is_forced and each.is_only_squeezed())
            for each in self.near
            if each.is_codim and (each in rigid or each not in solids)
        )

    def with_moving_colliders(self) -> list[MeshPair]:
        """The near mesh pairs of a codimensional mesh, which is `first`, and a moving collider."""
        return [each for each in self.near if each.is_codim and self._has_moving_collider(each)]

    def _has_moving_collider(self, mesh_pair: MeshPair) -> bool:
        return mesh_pair.second in self._moved - mesh_pair.bodies

    def update_pairs(self, margin_scale: float = 1.0) -> None:
        """Aim the bodies' paths at the target, and search again if they have drifted too far."""
        self.set_path_ends(self._bodies, self._target.positions, 1)
        self._search(margin_scale)
        self._is_exact = bool((self._drifts <= self._margins).all())
        self._pending = None

    def backward_step(self) -> tuple[Points, Points]:
        """After `linearise`: the change to `forces`, and how far that would move the target.

        Codimensional meshes are left out, because their own substeps solve their contacts.
        """
        groups = [ConstraintGroup(self._batch(), self._frictions)]
        if self.solids:
            if not self._has_solid_contacts:
                is_met = self._is_solid & self.is_present[self.mesh_indices].all(axis=1)
                self.solids.find(self.mesh_indices[is_met])
                self.solids.is_starting[:] = False
            self._has_solid_contacts = True
            groups.append(self.solids.active_group())
        if not (any(groups) or self.forces.any()):
            return np.zeros_like(self.forces), np.zeros_like(self.forces)
        self._pending = self._solve([each for each in groups if each], -self.forces, None, False)
        return self._pending[0].copy(), self._pending[1]

    def advance(self, nodes: Points) -> bool:
        """Apply the last `backward_step`, repair the target until it is safe, and move to it.

        Returns False if `nodes` fall short of it. Animated points always arrive.
        """
        paths, target = self.meshes.arrays.paths, self._target.positions
        if self._pending:
            self.forces += self._pending[0]
            target += self._pending[1]
        if self._pending or not self._is_exact:
            self.linearise()
        unsafe = [each for each in self.near if each.safe_fraction < 1.0]
        if self._safe_fraction < 1.0 and all(each.has_swung_clear(self.meshes) for each in unsafe):
            self._safe_fraction = 1.0
        mass_scales, self.repair_count = np.ones(len(nodes)), 0
        self.nudges[:] = self.repairs[:] = 0.0
        self._is_repairing = self._safe_fraction != 1.0
        if self._is_repairing:
            self._linearise_near()
        while self._safe_fraction != 1.0 and self.repair_count < _MAX_REPAIRS:
            self._relieve_codim_meshes(self.repair_count, mass_scales)
            self.repair_count += 1
            if self.repair_count % _REPAIRS_PER_FORWARD_STEP == 0:
                nodes += self._safe_fraction * (target - nodes)
                paths[0] += self._safe_fraction * (paths[1] - paths[0])
                self._is_stale[:] = True
                self.linearise()
            active = [each for each in self.near if each.active_count and each.is_strict]
            is_inextensible = any(e.is_codim and not e.keeps_intersections for e in active)
            groups = [each.active_group() for each in active]
            moves = self._solve(groups, np.zeros_like(target), mass_scales, is_inextensible)[1]
            if self.repair_count == 1 and all(e.is_codim for e in active if e.safe_fraction < 1.0):
                self.nudges[:] = moves
            target += moves
            self.repairs += moves
            np.copyto(target, nodes, where=np.isinf(mass_scales)[:, None])
            self.linearise()
        if arrived := self._safe_fraction == 1.0:
            nodes[:] = target
        else:
            self._disable_pinching_colliders()
        self.set_path_ends(sorted(self._moved), nodes, 0)
        self._has_solid_contacts = self._is_repairing = False
        self._moved.clear()
        self._searched.clear()
        is_live = self.is_present[self.mesh_indices[:, 1]] & ~self._is_solid
        for each in compress(self.mesh_pairs, is_live.tolist()):
            self._is_stale[each.first] |= each.disabled_points is not None
            each.disabled_points = None
        for each in self.intersecting:  # Which pairs block depenetration changes with every move.
            self._is_stale[each.first] = True
        return arrived

    def _relieve_codim_meshes(self, repairs: int, mass_scales: Floats) -> None:
        """Make squeezed shells and rods heavier, and after enough repairs let them through."""
        driven, embedding = self.with_moving_colliders(), self.meshes.embedding
        for each in (each for each in self.near if each.is_codim and each.safe_fraction < 1.0):
            points = each.pairs["points"][each.pairs["is_unsafe"]]
            is_early = each in driven or each.is_intersecting or each.keeps_intersections
            if repairs < (_EARLY_DISABLE if is_early else _LATE_DISABLE):
                if repairs:
                    codim_points = points[embedding.weights[points, 0] == 1.0]
                    mass_scales[embedding.nodes[codim_points, 0]] *= _MASS_GROWTH
            elif each.keeps_intersections:  # A new one would stay for good, so the nodes stop.
                mass_scales[embedding.nodes[points, 0]] = np.inf
            else:
                each.disable_points(self.meshes, points)
                each.linearise(self.meshes)

    def _disable_pinching_colliders(self) -> None:
        """Let moving colliders through each stuck FEM body, until they are clear of it."""
        stuck = {body for each in self.near if each.safe_fraction < 1.0 for body in each.bodies}
        for each in (each for each in self.near if each.active_count and not each.is_codim):
            if self._has_moving_collider(each) and each.bodies & stuck:
                each.is_disabled = True
                self._intersections.add((each.first, each.second))
                self.pinched |= each.bodies
        self._is_stale[:] = True

    def _solve(
        self,
        groups: list[ConstraintGroup],
        forces: Points,
        mass_scales: Floats | None,
        is_inextensible: bool,
    ) -> tuple[Points, Points]:
        """One backward step. Returns `forces` plus the contact forces, and the move that gives.

        With `mass_scales` it is a repair: the least move that separates the pairs, without
        friction or a warm start. is_inextensible: whether a shell or a rod takes part in that.
        """
        target, flexibility = self._target, self.flexibility.take(self._target.piece_of)
        is_repair = mass_scales is not None
        masses = target.masses if mass_scales is None else target.masses * mass_scales
        response = NodeResponse(
            target, flexibility * self.is_dynamic / masses, self.flexibility, forces
        )
        max_edge_ratio = _MAX_CODIM_EDGE_RATIO if is_inextensible else _MAX_EDGE_RATIO
        colours = _coloured(groups)
        for colour in colours:
            _for_each(lambda each: each.prepare(self.meshes, response, is_repair), colour)
        apply_forces(target, forces)  # It leaves the pieces' motion in them, for the sweeps.

        unsolved = colours
        for _ in range(_MAX_SWEEPS if is_repair else _MAX_FORCE_SWEEPS):
            excess = limit_edge_lengths(self._edges, response, max_edge_ratio) if is_repair else 0.0
            is_stretched = is_inextensible and excess > _EDGE_TOLERANCE
            unsolved = [
                list(compress(each, _for_each(lambda e: e.sweep(response) > _TOLERANCE, each)))
                for each in (colours if is_stretched else unsolved)
            ]
            if not (is_stretched or any(unsolved)):
                break
        moves = rigid_response(target, forces)
        # Constraints that contradict each other would drive their forces up without end.
        trust = 1.0 / max(find_moves(response, self._max_moves, moves), 1.0)
        for each in () if is_repair else groups:
            each.store_forces(trust)
        return (forces, moves) if trust == 1.0 else (trust * forces, trust * moves)

    def touch_counts(self) -> Array:
        """For each mesh, on how many solids and colliders it has pressed in the last step."""
        pressing = [(e.first, e.second) for e in self._batched if e.pairs["is_active"].any()]
        pairs = np.vstack(
            [
                np.array(pressing, int).reshape(-1, 2),
                *([self.solids.pressing()] if self.solids else []),
            ]
        )
        return np.bincount(pairs.ravel(), minlength=len(self.is_present))

    def take_intersections(self) -> set[tuple[int, int]]:
        """The pairs of meshes that have been seen to intersect since the last call."""
        intersections, self._intersections = self._intersections, set()
        return intersections

    def _search(self, margin_scale: float) -> None:
        """Search again round the meshes that have drifted beyond their margins."""
        if not (self._is_stale | (self._drifts.max(axis=0) > margin_scale * self._margins)).any():
            return
        meshes, mesh_pairs = self.meshes, self.mesh_pairs
        has_drifted = self._is_stale | (self._drifts.max(axis=0) > self._margins)
        has_drifted &= self.is_present
        has_jumped = self._is_stale[self.mesh_indices].any(axis=1)
        min_drifts = np.where(self._is_stale, -1.0, _DIRTY_DRIFT * self._margins)
        meshes.arrays.dirty_bvh_nodes[:] = meshes.arrays.dirty_triangles[:] = False
        drifted, work = np.flatnonzero(has_drifted).tolist(), len(meshes.arrays.triangles) / 2
        parallel_map(lambda mesh: meshes.update_bvh(mesh, min_drifts[mesh]), drifted, work)
        self._drifts[:, has_drifted], self._is_stale[:] = 0.0, False
        margins = self._margins[self.mesh_indices].sum(axis=1)
        is_near = self.are_within(self._gaps + margins) & ~self._is_solid
        due = np.flatnonzero(is_near & has_drifted[self.mesh_indices].any(axis=1)).tolist()
        due = [index for index in due if mesh_pairs[index].is_strict or index not in self._searched]
        self._searched.update(due)
        # A codimensional self-search outweighs the rest, so each runs alone, on all the threads.
        alone = [[index] for index in due if mesh_pairs[index].is_codim_self]
        for batch in (*alone, [index for index in due if not mesh_pairs[index].is_codim_self]):
            parallel_map(lambda i: mesh_pairs[i].search(meshes, margins[i], has_jumped[i]), batch)
        for index in np.flatnonzero(self._was_near & ~is_near):
            mesh_pairs[index].clear()
        self._was_near, near = is_near, [mesh_pairs[index] for index in np.flatnonzero(is_near)]
        self.near = [each for each in near if len(each.pairs)]
        self.intersecting = [each for each in near if each.is_intersecting]
        self._intersections.update((each.first, each.second) for each in self.intersecting)


def _collide(a: CollisionMesh, b: CollisionMesh) -> bool:
    """Whether at least one of two meshes is a body, and each body lists the other mesh."""
    both = ((a.collides_with, b.name), (b.collides_with, a.name))
    is_listed = [name in names for names, name in both if names is not None]
    return bool(is_listed) and all(is_listed)


def _coloured(groups: Sequence[ConstraintGroup]) -> list[list[ConstraintGroup]]:
    """Greedy graph colouring. The groups of one colour have no body in common."""
    colours: list[tuple[list[ConstraintGroup], set[int]]] = []
    for each in groups:
        free = next((colour for colour in colours if not colour[1] & each.bodies), None)
        if free is None:
            colours.append(free := ([], set()))
        free[0].append(each)
        free[1].update(each.bodies)
    return [members for members, _ in colours]


def _for_each(
    work: Callable[[ConstraintGroup], object], colour: list[ConstraintGroup]
) -> list[object]:
    """`work` on the groups of one colour, on several threads if they have many constraints."""
    return parallel_map(work, colour, 6 * sum(map(len, colour)))
