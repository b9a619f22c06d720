"""The nodes of all bodies in one set of arrays, and the contact step between them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ...arrays import Array, Flags, Points
from ...collision.contact.mesh_pair import MeshPair
from ...collision.contact.step import ContactStep
from ...errors import BakeError
from ...model.source import Span
from ...numerics.bdf2 import Bdf2State
from ...numerics.cubic import value_at
from ...numerics.graphs import Lists
from ...numerics.rigid_modes import PIECE, PointMasses
from .body import Deformable, ImplicitBody
from .collider_meshes import ColliderMeshes
from .constants import PROXY_FLEXIBILITY
from .proxies import Proxies

if TYPE_CHECKING:  # A scene without explicit bodies need not compile their kernels.
    from .explicit.body import ExplicitBody


class Renumbering(NamedTuple):
    """For each index of an assembly, that in the one which has taken it over, or -1."""

    meshes: Array
    nodes: Array
    points: Array
    # For each node that the new one has taken over, also those that a tear has added: its index
    # there, and that of the node whose state it has in the old one.
    heirs: Array
    sources: Array


class Assembly:
    """Body i has the nodes `nodes[i]` and the collision mesh i.

    The meshes of other systems' shapes follow those of the bodies, and the colliders' come last,
    in the order in which they were added.
    `state` has the nodes where they are, and `target` where the current step would take them.
    """

    def __init__(
        self,
        bodies: Sequence[Deformable],
        proxies: Proxies | None,
    ) -> None:
        self.bodies = list(bodies)
        self.nodes: list[slice] = []
        parts = [body.point_masses for body in bodies]
        meshes, piece_of, neighbours, first, first_piece = [], [], [], 0, 0
        for body, part in zip(bodies, parts, strict=True):
            self.nodes.append(slice(first, first + len(part.masses)))
            meshes.append(body.collision_mesh(first))
            piece_of.append(part.piece_of + first_piece)
            neighbours.append(body.neighbours.items + first)
            first, first_piece = first + len(part.masses), first_piece + len(part.pieces)
        # A body whose mesh is codimensional takes explicit substeps.
        codim = [index for index, mesh in enumerate(meshes) if mesh.codim]
        self.explicit = {index: cast("ExplicitBody", bodies[index]) for index in codim}
        self.implicit = {i: cast(ImplicitBody, b) for i, b in enumerate(bodies) if i not in codim}

        degrees: list[Array] = [np.zeros(1, int), *(np.diff(b.neighbours.starts) for b in bodies)]
        is_kinematic = [body.is_kinematic for body in bodies]
        self.proxy_nodes = slice(first, first + (len(proxies.cloud.masses) if proxies else 0))
        if proxies:
            parts.append(proxies.cloud)
            meshes += proxies.collision_meshes(first)
            piece_of.append(proxies.cloud.piece_of + first_piece)
            starts, items = proxies.neighbours()
            neighbours.append(items + first)
            degrees.append(np.diff(starts))
            is_kinematic.append(np.zeros(len(proxies.cloud.masses), bool))
        self.proxy_meshes = slice(len(bodies), len(meshes))
        counts = [len(body.is_kinematic) for body in bodies]
        counts += [shape.node_count for shape in proxies.others.all] if proxies else []
        self.mesh_of = np.repeat(np.arange(len(meshes)), counts)  # For each node.

        # For each node: whether it is a rigid shape's, and whether that is a link of a ragdoll.
        self.is_rigid, self.is_link = np.zeros((2, len(self.mesh_of)), bool)
        if proxies:
            self.is_rigid[self.proxy_nodes] = proxies.others.is_rigid[proxies.others.owners]
            self.is_link[self.proxy_nodes] = np.isfinite(proxies.max_gives)

        self.collider_ids: list[int] = []  # Of the `ColliderMeshes` that are here.
        self._collider_curves: dict[int, Array] = {}  # By mesh, for the colliders that move.

        self.target = PointMasses(
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.masses for part in parts]),
            np.concatenate(piece_of, dtype=np.int32),
            np.concatenate([part.pieces for part in parts], dtype=PIECE),
        )
        starts = np.cumsum(np.concatenate(degrees), dtype=np.int32)
        graph = Lists(starts, np.concatenate(neighbours).astype(np.int32))
        self.is_kinematic = np.concatenate(is_kinematic)
        self.masses = self.target.masses[:first].copy()  # Of the bodies' nodes, in kilograms.
        self.ballast = np.zeros(first)  # See `Impulses`. Only shells and rods have any.
        self.contact = ContactStep(meshes, graph, self.target, self.is_kinematic, len(bodies))
        contact, embedding = self.contact, self.contact.meshes.embedding
        for number, shape in enumerate(proxies.others.all if proxies else ()):
            contact.flexibility[first_piece + number] = PROXY_FLEXIBILITY if shape.is_rigid else 1.0
            own = contact.meshes.ranges[len(bodies) + number]
            embedding.animated[own], embedding.dynamic_weights[own] = 0.0, 1.0
            embedding.weights[own] = shape.mesh.weights
        for index in self.explicit:  # Their nodes follow the animation until their release.
            contact.is_dynamic[self.nodes[index]] = False
        self.state = Bdf2State(self.target.positions.copy())

    @property
    def released(self) -> list[int]:
        return [index for index, body in enumerate(self.bodies) if body.is_released]

    @property
    def released_implicit(self) -> list[int]:
        return [index for index, body in self.implicit.items() if body.is_released]

    @property
    def codim_intersections(self) -> list[MeshPair]:
        """The mesh pairs in which a shell or a rod intersects something."""
        return [each for each in self.contact.intersecting if each.is_codim]

    def implicit_in_mixed_contact(self) -> list[int]:
        """The free FEM bodies that are near a shell, a rod or the shape of another system."""
        implicit = self.implicit.keys()
        near = {i for each in self.contact.near if each.bodies - implicit for i in each.bodies}
        return [i for i in self.released_implicit if i in near and not self.bodies[i].is_pinned]

    def own_mass_ratios(self) -> Array:
        """(n, 1): the factor by which its ballast lessens each node's acceleration."""
        return (self.masses / (self.masses + self.ballast))[:, None]

    def show_proxies(self, positions: Points, is_near: Flags) -> None:
        """Let only the near shapes take part. Those that arrive start at their `positions`."""
        is_present, owners = self.contact.is_present.copy(), self.target.piece_of[self.proxy_nodes]
        is_free = ~(is_near & is_present[self.proxy_meshes])[owners - owners[0]]
        for nodes in (self.state.positions, self.target.positions):
            nodes[self.proxy_nodes][is_free] = positions[is_free]
        is_present[self.proxy_meshes] = is_near
        self.contact.set_present(is_present, self.state.positions)

    def add_colliders(self, colliders: ColliderMeshes, ids: list[int], fraction: float) -> None:
        """Take in some more, where they are at a fraction of the frame."""
        if ids:
            points = np.concatenate([value_at(colliders.curves(each), fraction) for each in ids])
            meshes = list(map(colliders.mesh, ids))
            self.contact.add_colliders(meshes, points, self.state.positions)
            self.collider_ids += ids
        self.read_colliders(colliders)

    def read_colliders(self, meshes: ColliderMeshes) -> None:
        """Take their motion in the frame. `collider_speeds` bounds it, in metres a frame."""
        self._collider_curves, colliders, ids = {}, meshes.colliders, self.collider_ids
        self._collider_vertices = [meshes.vertices.get(each) for each in ids]
        self.collider_speeds = speeds = colliders.surfaces.parts["speed"][meshes.owners(ids)]
        for at, index in enumerate(ids):
            mesh = self.proxy_meshes.stop + at
            if index in colliders.tracked:
                self._collider_curves[mesh] = curves = meshes.curves(index)
                speeds[at] = np.linalg.norm(curves[3] - curves[0], axis=1).max()
                self.contact.cut(mesh, colliders.span.end[colliders.names[index], "gaps"] > 0.0)
            elif speeds[at] > 0.0:
                self._collider_curves[mesh] = meshes.curves(index)

    def override_colliders(self, span: Span) -> None:
        """Make the plain colliders follow a span other than the stage's, until the next read."""
        for index, vertices in enumerate(self._collider_vertices, self.proxy_meshes.stop):
            channel = (self.contact.meshes.all[index].name, "surface")
            if vertices is not None and span.start[channel] is not span.end[channel]:
                self._collider_curves[index] = span.curve(channel)[:, vertices]
            else:
                self._collider_curves.pop(index, None)

    def take_over(self, old: "Assembly", lasting: list[int]) -> Renumbering:
        """Copy another's state, between two steps. lasting: the ids of its colliders to keep."""
        shapes = np.arange(old.proxy_meshes.stop - len(old.bodies)) + len(self.bodies)
        numbers = {each: self.proxy_meshes.stop + self.collider_ids.index(each) for each in lasting}
        names = [body.name for body in self.bodies]
        bodies = [names.index(body.name) for body in old.bodies]
        meshes = np.array([*bodies, *shapes, *(numbers.get(e, -1) for e in old.collider_ids)])
        own, old_ranges = self.contact.meshes.ranges, old.contact.meshes.ranges
        points = np.full(len(old.contact.meshes.arrays.rest), -1)
        for mesh in np.flatnonzero(meshes >= 0):
            points[old_ranges[mesh]] = np.r_[own[meshes[mesh]]][: len(points[old_ranges[mesh]])]
        within = np.arange(len(old.mesh_of)) - np.searchsorted(old.mesh_of, old.mesh_of)
        nodes = np.searchsorted(self.mesh_of, meshes[old.mesh_of]) + within

        contact, theirs = self.contact, old.contact
        heirs, sources, torn = nodes, np.arange(len(nodes)), list[int]()
        for was, now in enumerate(bodies):
            if self.bodies[now] is not old.bodies[was] and len(parents := self.bodies[now].parents):
                heirs = np.append(heirs, np.r_[self.nodes[now]][-len(parents) :])
                sources, torn = np.append(sources, old.nodes[was].start + parents), [*torn, was]
        is_present = theirs.is_present[old.mesh_of[sources]]
        rows, own_rows = sources[is_present], heirs[is_present]
        self.state.take_over(old.state, rows, own_rows)
        self.target.positions[own_rows] = old.target.positions[rows]
        self.target.masses[own_rows] = old.target.masses[rows]
        contact.forces[own_rows] = theirs.forces[rows]
        contact.is_dynamic[own_rows] = theirs.is_dynamic[rows]
        pieces = self.target.piece_of[own_rows]
        contact.flexibility[pieces] = theirs.flexibility[old.target.piece_of[rows]]
        contact.is_present[shapes] |= theirs.is_present[old.proxy_meshes]
        self.ballast[nodes[: len(old.ballast)]] = old.ballast
        for name in ("animated", "weights", "dynamic_weights"):
            values = getattr(theirs.meshes.embedding, name)[points >= 0]
            getattr(contact.meshes.embedding, name)[points[points >= 0]] = values
        contact.take_pairs(theirs, meshes, points, torn)
        return Renumbering(meshes, nodes, points, heirs, sources)

    def animate(self, fraction: float) -> None:
        """Aim the animated points at where they are, a fraction of the way through the span."""
        ranges, animated = self.contact.meshes.ranges, self.contact.meshes.embedding.animated
        for index, body in self.implicit.items():
            if body.is_animated:
                animated[ranges[index]] = body.animation_weights * body.points_at(fraction)
        for index, curves in self._collider_curves.items():
            animated[ranges[index]] = value_at(curves, fraction)
        self.contact.set_path_ends(list(self._collider_curves), self.state.positions, 1)

    def release(self, index: int) -> None:
        """Hand a body's points over from the animation to its nodes."""
        body = self.bodies[index]
        if index in self.implicit:
            self.state.positions[self.nodes[index]] = self.implicit[index].first_nodes()
        body.is_released = True
        self.embed(index)

    def embed(self, index: int) -> None:
        """Make contact move all the nodes of a released body, apart from its exact pins."""
        body, contact = self.bodies[index], self.contact
        contact.is_dynamic[self.nodes[index]] = ~body.is_kinematic
        body.embed(contact.meshes.embedding, contact.meshes.ranges[index])
        contact.teleport(self.state.positions)

    def check_finite(self, indices: Sequence[int]) -> None:
        """Stop the bake if the target is not finite, and name the first of `indices` to blame."""
        if not (is_finite := np.isfinite(self.target.positions)).all():
            index = min(indices, key=lambda index: is_finite[self.nodes[index]].all())
            remedy = "Move it and its colliders more gently, or raise Quality"
            raise BakeError(self.bodies[index].name, "its forces grew without bound", remedy)
