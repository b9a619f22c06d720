"""Ragdolls among rigid bodies.

Each frame, the bodies first meet a jointed copy of each ragdoll, which yields as its mass would.
The ragdolls then meet the bodies as colliders, which move as they just did.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Array
from ...collision.convex.shape import round_shape
from ...collision.surfaces import MovingColliders
from ...geometry.normals import unit_rows
from ...geometry.transforms import transform_points, turned
from ...numerics.rotations import axes_of_turns
from ...scene import Collider, Ragdoll
from ...settings.collider import ColliderSettings
from ...settings.rigid import RigidSettings
from ...source import Span
from ..base import Surroundings
from ..ragdoll import records as ragdoll_records
from ..ragdoll.crowd import Crowd
from .build import Entry, blank_joints, place
from .joints import BALL
from .records import HELD, Joints
from .shapes import LEAST_INERTIA, Figure

if TYPE_CHECKING:
    from .arena import Arena

_FIRMNESS = (
    0.5  # A copy has no muscles or limits. Its joints resist as if against this many weights.
)
_STIRRING = 0.02  # In sizes a beat.
_UNSEEN = 2e-4  # In metres. If every tremor were passed on, the two would keep each other awake.


class Dolls:
    def __init__(
        self,
        arena: "Arena",
        around: Surroundings,
        ragdolls: Sequence[Ragdoll],
        entries: list[Entry],
    ) -> None:
        """Adds an entry for each link."""
        self._arena, self._around, self._first = arena, around, len(entries)
        self._state = state = around.shared(Crowd).bodies
        names = {each.name for each in ragdolls}
        for link in state.links:
            ragdoll, capsules = ragdolls[link["doll"]], state.capsules[link["first"] : link["stop"]]
            shapes = [
                round_shape(each["local"] - link["local_centre"], each["radius"])
                for each in capsules
            ]
            inertia = (np.trace(link["moments"]) - np.diag(link["moments"])) / link["mass"]
            figure = Figure(
                shapes, [], 1.0, np.maximum(inertia, LEAST_INERTIA * inertia.max()), np.eye(4, 3)
            )
            settings = RigidSettings(
                mass=link["mass"], friction=ragdoll.settings.friction, rolling=0.2
            )
            name = ragdoll.name.partition("\0")[0]
            entries.append(
                Entry(name, figure if shapes else None, settings, ragdoll.meets - names, True)
            )
        self._own = slice(self._first, len(entries))

        self._meshes = [arena.mesh_of(each) for each in arena.solids]
        self._shown = np.full((len(self._meshes), 4, 3), np.inf)
        self._surfaces: dict[tuple[str, str], Array] = {}
        self._colliders: MovingColliders | None = None

    def start(self) -> Joints:
        self._stand()
        links, dolls = self._state.links, self._state.dolls
        children = np.flatnonzero(links["parent"] >= 0)
        frames = np.concatenate([links["axes"], links["pivot"][:, None]], axis=1)[children]
        ends = (self._first + links["parent"][children], self._first + children)
        joints = blank_joints(self._arena.bodies, *ends, np.stack([frames, frames], axis=1))
        gravity = (dolls["size"] / dolls["beat"] ** 2)[links["doll"]]
        torques = _FIRMNESS * gravity * links["load"] / np.maximum(links["reach"], 1e-9)
        joints["type"], joints["friction"], self._children = BALL, torques[children], children
        self._show()
        return joints

    def follow(self, span: Span) -> None:
        """Put the copies where the ragdolls are."""
        arena, links, dolls = self._arena, self._state.links, self._state.dolls
        bodies, own = arena.bodies[self._own], np.arange(self._own.start, self._own.stop)
        self._stand()
        joints, children = (
            arena.engine.joints[len(arena.engine.joints) - len(self._children) :],
            self._children,
        )
        for side, ends in enumerate((links[links["parent"][children]], links[children])):
            joints["anchors"][:, side] = turned(
                ends["axes"].swapaxes(1, 2), links["pivot"][children] - ends["centre"]
            )
        is_held = (dolls["state"] == ragdoll_records.HELD)[links["doll"]]
        is_astir = (dolls["speed"] * dolls["beat"] > _STIRRING * dolls["size"]) | dolls["is_jolted"]
        bodies["velocity"], bodies["spin"] = (
            links["momentum"] / links["mass"][:, None],
            links["spin"],
        )
        bodies["lag"] = 0.0
        arena.wake(own[is_astir[links["doll"]] | (bodies["state"] == HELD)])
        bodies["state"][is_held] = HELD
        bodies["is_moving"] = True
        curves = self._state.animation.reshape(4, -1, 4, 3).copy()
        curves[:, :, 2] = np.cross(curves[:, :, 0], curves[:, :, 1])
        curves[:, :, 3] += turned(unit_rows(curves[:, :, :3]), links["local_centre"])
        first = 4 * bodies["curve"][0]
        arena.engine.animation[:, first : first + 4 * len(links)] = curves.reshape(4, -1, 3)

    def colliders(self, span: Span) -> MovingColliders:
        """The stage's, and after them the bodies, as they have moved in this span."""
        arena, around, origins = self._arena, self._around.colliders, self._shown[:, 3].copy()
        moved, before = self._show(), self._surfaces.copy()
        # A ragdoll takes the speed at which it is hit. So that is the speed that a body has after
        # the blow, and the body starts wherever that brings it to the right place.
        bodies, starts = arena.bodies[arena.solids[moved] + 1], self._shown[moved]
        is_onward = ((starts[:, 3] - origins[moved]) * bodies["velocity"]).sum(
            axis=1, keepdims=True
        ) > 0.0
        starts[:, 3] -= span.duration * bodies["velocity"] * is_onward
        starts[:, :3] = starts[:, :3] @ axes_of_turns(-span.duration * bodies["spin"])
        before |= self._surfaces_at(moved, starts)
        if self._colliders is None:
            members = (self._arena.members[each] for each in self._arena.solids)
            # Not as posed now, or the trees would depend on where a bake was resumed.
            solids = [
                Collider(each.name, *mesh, ColliderSettings(each.settings.friction))
                for each, mesh in zip(members, self._meshes, strict=True)
            ]
            self._colliders = MovingColliders([*around.all, *solids])
        ends = [{**span.start, **before}, {**span.end, **self._surfaces}]
        self._colliders.move(Span(ends, 0, span.time, span.duration))
        return self._colliders

    def snapshot(self) -> Any:
        return self._shown.copy(), self._surfaces.copy()

    def restore(self, state: Any) -> None:
        self._shown, self._surfaces = state[0].copy(), state[1].copy()

    def _stand(self) -> None:
        links, cast = self._state.links, self._arena.engine.cast
        axes = links["axes"]
        centres = links["pivot"] + turned(axes, links["local_centre"])
        place(self._arena.bodies[self._own], np.concatenate([axes, centres[:, None]], axis=1))
        pieces = cast.pieces[
            (self._own.start <= cast.pieces["body"]) & (cast.pieces["body"] < self._own.stop)
        ]
        ends = (
            self._state.capsules["local"][: len(pieces)]
            - links["local_centre"][pieces["body"] - self._first, None]
        )
        cast.shapes["vertices"][pieces["shape"], :2] = ends[:, :, None]
        cast.shapes["centre"][pieces["shape"]] = ends.mean(axis=1)

    def _show(self) -> Array:
        """Returns which solids have moved."""
        arena = self._arena
        poses = arena.poses(arena.solids)
        moves = abs(poses - self._shown).max(axis=2)
        moved = np.flatnonzero(
            moves[:, 3] + moves[:, :3].max(axis=1) * arena.bodies["reach"][arena.solids + 1]
            > _UNSEEN
        )
        self._shown[moved] = poses[moved]
        self._surfaces |= self._surfaces_at(moved, poses[moved])
        return moved

    def _surfaces_at(self, solids: Array, poses: Array) -> dict[tuple[str, str], Array]:
        names = (self._arena.members[each].name for each in self._arena.solids[solids])
        return {
            (name, "surface"): transform_points(pose, self._meshes[solid][0])
            for name, solid, pose in zip(names, solids, poses, strict=True)
        }
