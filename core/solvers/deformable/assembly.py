"""The nodes of all bodies in one set of arrays, and the contact step between them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from ...arrays import Array, Flags, Points
from ...collision.contact.creases import CreaseSmoother
from ...collision.contact.mesh_pair import MeshPair
from ...collision.contact.meshes import CollisionMesh
from ...collision.contact.step import ContactStep
from ...collision.surfaces import MovingColliders
from ...collision.tubes import TubeCollider
from ...errors import BakeError
from ...geometry.weld import welded
from ...model.source import Span
from ...numerics.cubic import value_at
from ...numerics.graphs import Lists
from ...numerics.rigid_modes import PIECE, PointMasses
from .bdf2 import Bdf2State
from .body import Deformable, ImplicitBody
from .constants import MIN_CREASE_STRAIN, PROXY_FLEXIBILITY
from .proxies import Proxies

if TYPE_CHECKING:  # A scene without explicit bodies need not compile their kernels.
    from .explicit.body import ExplicitBody


class Assembly:
    """Body i has the nodes `nodes[i]` and the collision mesh i.

    The meshes of other systems' shapes follow those of the bodies, and the colliders' come last.
    `state` has the nodes where they are, and `target` where the current step would take them.
    """

    def __init__(
        self,
        bodies: Sequence[Deformable],
        colliders: MovingColliders,
        proxies: Proxies | None,
    ) -> None:
        self.bodies = bodies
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

        self._first_collider, self._collider_vertices = len(meshes), []
        self._collider_indices: list[int] = []  # Of those with a mesh here, among the stage's.
        for index, collider in enumerate(colliders.all):
            name, settings = collider.name, collider.settings
            if isinstance(tube := colliders.tracked.get(index), TubeCollider):
                rest = np.array(colliders.span.start[name, "surface"], float)
                lines = (tube.segments(), tube.radius, settings.friction)
                meshes.append(CollisionMesh(name, rest, *lines))
                self._collider_indices.append(index)
                self._collider_vertices.append(np.arange(len(rest)))
            if index in colliders.tracked:
                continue
            _, vertices, triangles = welded(collider.rest, collider.triangles)
            if not len(triangles):
                raise BakeError(name, "its faces have no size", "Mend them, or remove Collider")
            surface = (settings.thickness, settings.friction)
            meshes.append(CollisionMesh(name, collider.rest[vertices], triangles, *surface))
            self._collider_indices.append(index)
            self._collider_vertices.append(vertices)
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
        self._creasing = {i: b for i, b in self.implicit.items() if b.name in b.collides_with}
        max_moves = {index: body.element_size for index, body in self._creasing.items()}
        self._creases = CreaseSmoother(contact.meshes, max_moves)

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

    def read_colliders(self, colliders: MovingColliders) -> None:
        """Take their motion in the frame. `collider_speeds` bounds it, in metres a frame."""
        self._collider_curves, span = {}, colliders.span
        self.collider_speeds = speeds = colliders.surfaces.parts["speed"][self._collider_indices]
        for at, index in enumerate(self._collider_indices):
            mesh, channel = self._first_collider + at, (colliders.names[index], "surface")
            if index in colliders.tracked:
                start, end = span.start[channel], span.end[channel]
                self._collider_curves[mesh] = np.linspace(start, end, 4, dtype=float)
                speeds[at] = np.linalg.norm(end - start, axis=1).max()
                self.contact.cut(mesh, span.end[channel[0], "gaps"] > 0.0)
            elif speeds[at] > 0.0:
                curves = colliders.curves_of(index)
                self._collider_curves[mesh] = curves[:, self._collider_vertices[at]]

    def override_colliders(self, span: Span) -> None:
        """Make the colliders follow a span other than the stage's, until the next read."""
        for index, vertices in enumerate(self._collider_vertices, self._first_collider):
            channel = (self.contact.meshes.all[index].name, "surface")
            if span.start[channel] is not span.end[channel]:
                self._collider_curves[index] = span.curve(channel)[:, vertices]
            else:
                self._collider_curves.pop(index, None)

    def animate(self, fraction: float) -> None:
        """Aim the animated points at where they are, a fraction of the way through the span."""
        ranges, animated = self.contact.meshes.ranges, self.contact.meshes.embedding.animated
        for index, body in self.implicit.items():
            if body.is_animated:
                animated[ranges[index]] = body.animation_weights * body.points_at(fraction)
        for index, curves in self._collider_curves.items():
            animated[ranges[index]] = value_at(curves, fraction)
        self.contact.set_path_ends(list(self._collider_curves), self.state.positions, 1)

    def output_points(self) -> Points:
        """The points of all meshes, with the creases of strained FEM bodies smoothed."""
        strains = {i: body.solver.material.max_strain() for i, body in self._creasing.items()}
        if not (strained := [index for index in strains if strains[index] > MIN_CREASE_STRAIN]):
            return self.contact.meshes.arrays.paths[0]
        distance = max(self.bodies[index].element_size for index in strained)
        pairs = self.contact.mesh_indices[self.contact.are_within(np.array(distance))].tolist()
        nearby = {i: [a + b - i for a, b in pairs if (a == i) != (b == i)] for i in strained}
        return self._creases.smoothed(strained, nearby)

    def release(self, index: int) -> None:
        """Hand a body's points over from the animation to its nodes."""
        body, contact = self.bodies[index], self.contact
        body.is_released = True
        contact.is_dynamic[self.nodes[index]] = ~body.is_kinematic
        body.embed(contact.meshes.embedding, contact.meshes.ranges[index])
        contact.teleport(self.state.positions)

    def check_finite(self, indices: Sequence[int]) -> None:
        """Stop the bake if the target is not finite, and name the first of `indices` to blame."""
        if not (is_finite := np.isfinite(self.target.positions)).all():
            index = min(indices, key=lambda index: is_finite[self.nodes[index]].all())
            remedy = "Move it and its colliders more gently, or raise Quality"
            raise BakeError(self.bodies[index].name, "its forces grew without bound", remedy)
