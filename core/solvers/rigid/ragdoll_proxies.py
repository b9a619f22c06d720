"""Ragdolls among rigid bodies.

In each of the ragdolls' steps, the bodies first meet a jointed copy of each ragdoll, which yields
as its mass would. The ragdolls then meet the bodies as colliders, which move as they just did.
"""

from typing import Any

import numpy as np

from ...arrays import Array
from ...collision.convex.shape import round_shape
from ...collision.surfaces import MovingColliders
from ...geometry.normals import unit_rows
from ...geometry.transforms import transform_points, transform_vectors
from ...model.ragdoll import Ragdoll
from ...model.scene import Collider
from ...model.source import Span
from ...numerics.rotations import axes_of_rotation_vectors
from ...settings.collider import ColliderSettings
from ...settings.joint import JointSettings
from ...settings.rigid import RigidSettings
from ..base import StepContext
from ..ragdoll import records as ragdoll_records
from ..ragdoll.system import RagdollSystem
from .build import BodyDef, lock_joints, set_poses, set_rows
from .constants import MIN_INERTIA_RATIO
from .records import KINEMATIC
from .shapes import CompoundShape
from .system import RigidExtension, RigidSystem

_FIRMNESS = (
    0.5  # A copy has no muscles or limits. Its joints resist as if against this many weights.
)
_STIRRING = 0.02  # In sizes a beat.
_UNSEEN = 2e-4  # In metres. If every tremor were passed on, the two would keep each other awake.


class RagdollProxies(RigidExtension):
    def __init__(
        self, rigid_system: RigidSystem, context: StepContext, defs: list[BodyDef]
    ) -> None:
        """Adds an entry for each link."""
        self._system, self._context, self._first = rigid_system, context, len(defs)
        crowd = context.shared(RagdollSystem)
        self._state = state = crowd.state
        crowd.colliders_for = self.colliders
        ragdolls = [each for each in context.stage.bodies if isinstance(each, Ragdoll)]
        names = {each.name for each in ragdolls}
        for link in state.links:
            ragdoll, capsules = (
                ragdolls[link["ragdoll"]],
                state.capsules[link["first"] : link["stop"]],
            )
            shapes = [
                round_shape(each["local"] - link["local_centre"], each["radius"])
                for each in capsules
            ]
            inertia = (np.trace(link["moments"]) - np.diag(link["moments"])) / link["mass"]
            compound = CompoundShape(
                shapes,
                [],
                1.0,
                np.maximum(inertia, MIN_INERTIA_RATIO * inertia.max()),
                np.eye(4, 3),
            )
            settings = RigidSettings(
                mass=link["mass"], friction=ragdoll.settings.friction, rolling=0.2
            )
            name = ragdoll.name.partition("\0")[0]
            defs.append(
                BodyDef(name, compound if shapes else None, settings, ragdoll.meets - names, True)
            )
        self._own = slice(self._first, len(defs))

        self._meshes = [rigid_system.mesh_of(each) for each in rigid_system.solids]
        self._shown = np.full((len(self._meshes), 4, 3), np.inf)
        self._surfaces: dict[tuple[str, str], Array] = {}
        self._colliders: MovingColliders | None = None

    def joints(self) -> list[Array]:
        self._stand()
        links, dolls = self._state.links, self._state.ragdolls
        children = np.flatnonzero(links["parent"] >= 0)
        frames = np.concatenate([links["orientation"], links["pivot"][:, None]], axis=1)[children]
        ends = (self._first + links["parent"][children], self._first + children)
        joints = lock_joints(self._system.bodies, *ends, np.stack([frames, frames], axis=1))
        gravity = (dolls["size"] / dolls["time_scale"] ** 2)[links["ragdoll"]]
        torques = _FIRMNESS * gravity * links["subtree_inertia"] / np.maximum(links["extent"], 1e-9)
        set_rows(joints, JointSettings(type="BALL"))
        joints["friction"], self._children = torques[children], children
        self._show()
        return [joints]

    def begin_frame(self, span: Span) -> None:
        self._have_ragdolls_moved = True

    def before_step(self) -> None:
        """Put the copies where the ragdolls are."""
        if not self._have_ragdolls_moved:
            return
        self._have_ragdolls_moved = False
        rigid_system, links, dolls = self._system, self._state.links, self._state.ragdolls
        bodies, own = rigid_system.bodies[self._own], np.arange(self._own.start, self._own.stop)
        self._stand()
        joints, children = (
            rigid_system.engine.joints[len(rigid_system.engine.joints) - len(self._children) :],
            self._children,
        )
        for side, ends in enumerate((links[links["parent"][children]], links[children])):
            joints["anchors"][:, side] = transform_vectors(
                ends["orientation"].swapaxes(1, 2), links["pivot"][children] - ends["centre"]
            )
        is_held = (dolls["state"] == ragdoll_records.KINEMATIC)[links["ragdoll"]]
        is_astir = dolls["speed"] * dolls["time_scale"] > _STIRRING * dolls["size"]
        is_astir |= dolls["has_impulse"]
        bodies["velocity"], bodies["angular_velocity"] = (
            links["momentum"] / links["mass"][:, None],
            links["angular_velocity"],
        )
        bodies["velocity_lag"] = 0.0
        rigid_system.wake(own[is_astir[links["ragdoll"]] | (bodies["state"] == KINEMATIC)])
        bodies["state"][is_held] = KINEMATIC
        bodies["is_moving"] = True
        curves = self._state.animation.reshape(4, -1, 4, 3).copy()
        curves[:, :, 2] = np.cross(curves[:, :, 0], curves[:, :, 1])
        curves[:, :, 3] += transform_vectors(unit_rows(curves[:, :, :3]), links["local_centre"])
        first = 4 * bodies["curve"][0]
        rigid_system.engine.animation[:, first : first + 4 * len(links)] = curves.reshape(4, -1, 3)

    def colliders(self, start: float, end: float) -> MovingColliders:
        """The stage's, and after them the bodies, as they have moved in a part of the frame."""
        span, self._have_ragdolls_moved = self._context.span, True
        rigid_system, context, origins = (
            self._system,
            self._context.colliders,
            self._shown[:, 3].copy(),
        )
        moved, before = self._show(), self._surfaces.copy()
        # A ragdoll takes the speed at which it is hit. So that is the speed that a body has after
        # the blow, and the body starts wherever that brings it to the right place.
        bodies, starts = rigid_system.bodies[rigid_system.solids[moved] + 1], self._shown[moved]
        is_onward = ((starts[:, 3] - origins[moved]) * bodies["velocity"]).sum(
            axis=1, keepdims=True
        ) > 0.0
        dt = (end - start) * span.duration
        starts[:, 3] -= dt * bodies["velocity"] * is_onward
        starts[:, :3] = starts[:, :3] @ axes_of_rotation_vectors(-dt * bodies["angular_velocity"])
        after = self._surfaces.copy()
        for channel, points in self._surfaces_at(moved, starts).items():
            move = (after[channel] - points) / (end - start)  # It is extended to the whole frame.
            before[channel] = points - start * move
            after[channel] = after[channel] + (1.0 - end) * move
        if self._colliders is None:
            members = (self._system.members[each] for each in self._system.solids)
            # Not as posed now, or the trees would depend on where a bake was resumed.
            solids = [
                Collider(each.name, *mesh, ColliderSettings(each.settings.friction))
                for each, mesh in zip(members, self._meshes, strict=True)
            ]
            self._colliders = MovingColliders([*context.all, *solids])
        ends = [{**span.start, **before}, {**span.end, **after}]
        self._colliders.move(Span(ends, 0, span.time, span.duration))
        return self._colliders

    def snapshot(self) -> Any:
        return self._shown.copy(), self._surfaces.copy()

    def restore(self, state: Any) -> None:
        self._shown, self._surfaces = state[0].copy(), state[1].copy()

    def _stand(self) -> None:
        links, scene = self._state.links, self._system.engine.scene
        axes = links["orientation"]
        centres = links["pivot"] + transform_vectors(axes, links["local_centre"])
        set_poses(self._system.bodies[self._own], np.concatenate([axes, centres[:, None]], axis=1))
        pieces = scene.pieces[
            (self._own.start <= scene.pieces["body"]) & (scene.pieces["body"] < self._own.stop)
        ]
        ends = (
            self._state.capsules["local"][: len(pieces)]
            - links["local_centre"][pieces["body"] - self._first, None]
        )
        scene.shapes["vertices"][pieces["shape"], :2] = ends[:, :, None]
        scene.shapes["centre"][pieces["shape"]] = ends.mean(axis=1)

    def _show(self) -> Array:
        """Returns which solids have moved."""
        rigid_system = self._system
        poses = rigid_system.poses(rigid_system.solids)
        moves = abs(poses - self._shown).max(axis=2)
        moved = np.flatnonzero(
            moves[:, 3]
            + moves[:, :3].max(axis=1) * rigid_system.bodies["max_extent"][rigid_system.solids + 1]
            > _UNSEEN
        )
        self._shown[moved] = poses[moved]
        self._surfaces |= self._surfaces_at(moved, poses[moved])
        return moved

    def _surfaces_at(self, solids: Array, poses: Array) -> dict[tuple[str, str], Array]:
        names = (self._system.members[each].name for each in self._system.solids[solids])
        return {
            (name, "surface"): transform_points(pose, self._meshes[solid][0])
            for name, solid, pose in zip(names, solids, poses, strict=True)
        }
