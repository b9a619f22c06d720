"""The Untangle layer: parts of the skin that would pass through each other are pressed flat.

Each frame is first pressed apart by itself, which is quick. That fails where a limb has gone right
through another. The skin is then taken there from the last frame without ever crossing itself.
"""

from functools import cached_property
from typing import Self

import numpy as np

from ...arrays import Array, Points
from ...collision.contact.separation import Separator, Surface
from ...collision.contact.untangle import Untangler, rest_intersections_note
from ...geometry.sides import wound_alike
from ...geometry.transforms import transform_points
from ...model.skin import Layer
from ...model.tracks import Note
from ...settings.skin import UntangleSettings
from .constants import MAX_LAG
from .deformer import SkinMotion
from .mesh import SkinMesh
from .offset_layer import OffsetLayer


class UntangleLayer(OffsetLayer):
    has_inertia = True  # It has no mass, but a frame may start from the result of the last.
    cost = 30.0

    def __init__(self, layer: Layer, mesh: SkinMesh) -> None:
        super().__init__(layer, mesh)
        assert isinstance(layer.settings, UntangleSettings)
        self._holds_back = layer.settings.holds_back
        self._nodes, triangles = mesh.faces_among(layer.weights > 0.0)
        rest = mesh.first_rest[self._nodes]
        self._surface = Surface(
            rest, wound_alike(rest, triangles) if len(rest) else triangles, layer.settings.gap
        )
        # "accepted" is the lag that the last restart left, in metres. The next waits for more.
        self.state = {"goal": rest, "reached": rest, "accepted": np.array(0.0)}
        if not len(triangles):
            return
        self._is_free = (mesh.hardness[self._nodes] < 1.0) | self._holds_back
        self._separator = Separator([self._surface])
        if self._holds_back and len(crossed := self._separator.modelled[:, 0, 0]):
            cause, remedy = rest_intersections_note(
                len(crossed), mesh.nodes[self._nodes[crossed[0]]]
            )
            mesh.context.notes.append(Note(mesh.name, cause, remedy, rest[crossed]))

    def offsets(self, motion: SkinMotion) -> Points:
        offsets, goal = np.zeros_like(motion.points), motion.points[self._nodes]
        if len(goal):
            (reached, left) = self._separator.separated(goal, [(0, 0)], self._is_free)
            accepted = 0.0
            if len(left) and self._holds_back:
                reached, accepted = self._held_back(goal)
            self.state = {"goal": goal, "reached": reached, "accepted": np.array(accepted)}
            offsets[self._nodes] = reached - goal
        return offsets

    def take_over(self, old: Self) -> None:
        if np.array_equal(self._nodes, old._nodes):
            self.state = old.state

    def carry(self, motion: Array) -> None:
        self.state |= {e: transform_points(motion, self.state[e]) for e in ("goal", "reached")}

    def _held_back(self, goal: Points) -> tuple[Points, float]:
        """Where the skin gets to from the last frame, and the lag that is accepted from now on."""
        state, rest = self.state, self._surface.rest
        reached = self._follow(state["reached"], state["goal"], goal)
        accepted = float(state["accepted"])
        if abs(reached - goal).max() > max(MAX_LAG * self.mesh.size, 1.5 * accepted):
            restarted = self._follow(rest, rest, goal)
            if abs(restarted - goal).max() < 0.5 * abs(reached - goal).max():
                reached = restarted
            accepted = float(abs(reached - goal).max())
        return reached, accepted

    def _follow(self, start: Points, before: Points, goal: Points) -> Points:
        """Move the surface from `start`, while its goal moves from `before` to `goal`."""
        self._untangler.positions = start
        self._untangler.follow(before, goal)
        return self._untangler.positions

    @cached_property
    def _untangler(self) -> Untangler:
        return Untangler(self.mesh.name, *self._surface[:3])
