"""The pins of a cloth that a simulated rig wears, as stitches of no length (stitches.py).

    x = p + sum of w_i (x_i - y_i)

    x    the pinned node
    p    where skinning puts it, now that the rig has taken the step
    y_i  the nodes of the rigid shapes that it is skinned to, as that step has left them
    x_i  the same nodes, as they give way to the cloth
    w_i  the skin weight on each one's shape, times p's barycentric coordinate among its nodes

So a pin follows the skin, and whatever pulls on it pulls on the rig.

A light pin would give way to the strain limits of its edges, which then could bear little. So each
borrows a part of its shapes' mass. It starts every step at the skin's velocity and feels no
gravity, and whatever momentum it gains is given to the shapes.

The shapes count only with their own mass, so under the whole wearer's weight the pins give as a
spring of stiffness m / dt². The steps are shortened until that is small. Stiffening a stretched
spring would add energy, so p then gets an offset that keeps the force, and that fades.
"""

import math

import numpy as np

from ....arrays import Array, Points
from ....collision.shapes import sum_rows
from ....numerics.stiffening import StepLimit
from ..assembly import Assembly, Renumbering
from .constants import (
    MAX_PIN_MASS_RATIO,
    PIN_FADE_TIME,
    PIN_MASS_FRACTION,
    PIN_STEP_RANGE,
    PIN_TOLERANCE,
)
from .stitches import StitchRows, stitch_rows

_MAX_SHAPES = 3  # For each pin, since a stitch has twelve nodes. They take the others' weights.


class WornPins:
    """Those of one cloth. From here on they are dynamic, and only the stitches hold them."""

    def __init__(
        self, assembly: Assembly, index: int, meshes: Array, masses: Array, weights: Array
    ) -> None:
        """index: of the cloth. meshes, masses: of the rig's shapes. weights: (pins, shapes)."""
        self.index, self._meshes, contact = index, meshes, assembly.contact
        self._pins = np.flatnonzero(assembly.bodies[index].is_kinematic)
        self.nodes = assembly.nodes[index].start + self._pins
        self._points = contact.meshes.ranges[index].start + self._pins
        self._corners = np.searchsorted(assembly.mesh_of, meshes)[:, None] + np.arange(4)
        padded = np.pad(weights, ((0, 0), (0, _MAX_SHAPES)))
        order = np.argsort(-padded, axis=1, kind="stable")[:, :_MAX_SHAPES]
        kept, self._shapes = np.take_along_axis(padded, order, 1), order.clip(max=len(meshes) - 1)
        self._weights = kept * (weights.sum(axis=1) / np.maximum(kept.sum(axis=1), 1e-30))[:, None]
        # The inverse mass of its shapes at each pin, were all the pins on them pulled alike.
        positions, sharers = assembly.state.positions, weights.sum(axis=0)
        levers = np.square(self._barycentric(positions, positions[self.nodes])).sum(axis=2)
        inverses = (self._weights * levers * (4.0 * sharers / masses)[self._shapes]).sum(axis=1)
        own = assembly.masses[self.nodes]
        self.masses = own / np.clip(
            own * inverses / PIN_MASS_FRACTION, 1.0 / MAX_PIN_MASS_RATIO, 1.0
        )
        self.steps, self._last_dt = StepLimit(*PIN_STEP_RANGE), math.inf
        self._anchors, self.offsets = positions[self.nodes], np.zeros((len(own), 3))
        contact.is_dynamic[self.nodes] = True
        contact.meshes.embedding.dynamic_weights[self._points] = 1.0

    def renumber(self, new: Renumbering) -> None:
        self.index, self._meshes = int(new.meshes[self.index]), new.meshes[self._meshes]
        self.nodes, self._corners = new.nodes[self.nodes], new.nodes[self._corners]
        self._points = new.points[self._points]

    def begin_step(
        self, assembly: Assembly, velocities: Points, fraction: float, dt: float
    ) -> StitchRows:
        """Their rows for a step that ends at a fraction of the span. The target holds y.

        velocities: of the other systems' nodes.
        """
        positions, target = assembly.state.positions, assembly.target.positions
        body, pins = assembly.bodies[self.index], positions[self.nodes]
        skinned = body.nodes_at(fraction)[self._pins]
        nodes = self._corners[self._shapes].reshape(len(skinned), 4 * _MAX_SHAPES)
        weights = self._weights[..., None] * self._barycentric(target, skinned)
        self._carriers = nodes, (weights := weights.reshape(nodes.shape))

        # The spring's stretch is the part of the last step's give that the rig has not followed.
        moves = dt * np.einsum(
            "nk,nki->ni", weights, velocities[nodes - assembly.proxy_nodes.start]
        )
        stretches = pins - (skinned + self.offsets - moves)
        stretch, give = abs(stretches).max(), abs(pins - self._anchors).max()
        stretches *= min(give / (stretch + 1e-30), 1.0)
        self.steps.update(min(stretch, give) / (PIN_TOLERANCE * body.size), dt)
        self.offsets *= math.exp(-dt / PIN_FADE_TIME)
        self.offsets += max(1.0 - (dt / self._last_dt) ** 2, 0.0) * stretches
        self._anchors, self._last_dt = skinned + self.offsets, dt

        rows = stitch_rows(self.nodes, nodes, weights)
        carried = np.einsum("nk,nki->ni", weights, target[nodes] - positions[nodes])
        rows["move"][:, :3] = self._anchors - pins - carried
        return rows

    def impulses(self, changes: Points) -> Points:
        """Those on all nodes that return the pins' momentum. changes: of velocity, in the step."""
        nodes, weights = self._carriers
        parts = weights[..., None] * (self.masses[:, None] * changes[self.nodes])[:, None]
        return sum_rows(nodes.ravel(), parts.reshape(-1, 3), len(changes))

    def _barycentric(self, nodes: Points, points: Points) -> Array:
        """(pins, 3, 4): the coordinates of each point among the nodes of each of its shapes."""
        corners = nodes[self._corners]
        inverses = np.linalg.inv(corners[:, 1:] - corners[:, :1])[self._shapes]
        rest = np.einsum("nsi,nsik->nsk", points[:, None] - corners[self._shapes, 0], inverses)
        return np.concatenate([1.0 - rest.sum(axis=2, keepdims=True), rest], axis=2)

    def pass_through_wearer(self, assembly: Assembly) -> None:
        """A collar may lie inside a capsule, where contact would only fight the pins."""
        contact = assembly.contact
        for each in (*contact.near, *contact.intersecting):
            if each.first == self.index and each.second in self._meshes:
                crossing = contact.meshes.arrays.triangles[each.intersections[:, 0]]
                if np.isin(self._points, np.append(each.pairs["points"], crossing)).any():
                    each.disable_points(contact.meshes, self._points)
