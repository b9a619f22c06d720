"""Bodies whose size is animated.

Such a body has convex shapes of its own, which are stretched at the start of each frame to the size
that it has at the end. It grows about the origin of its mesh, and its density stays the same unless
its mass is set. Its principal axes do not change, and a ball or a capsule stays round.
"""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array, Block
from ...collision.convex.shape import SURFACE
from ...geometry.normals import unit_rows
from ...model.rigid import Rigid
from ...settings.rigid import RigidSettings
from .constants import ISOTROPY_TOLERANCE, MIN_INERTIA_RATIO
from .engine import RigidEngine
from .records import ASLEEP, AWAKE


class Scaling:
    """`members` has the bodies' indices, and `stretches` the (3, 3) maps of their forms."""

    def __init__(self, rigids: Sequence[Rigid], engine: RigidEngine, mass_frames: Array) -> None:
        """The engine's bodies must still have the sizes of their forms."""
        self.members = np.flatnonzero([each.is_scaled for each in rigids])
        self.stretches = np.tile(np.eye(3), (len(self.members), 1, 1))
        self._engine, self._mass_frames = engine, mass_frames[self.members]
        self.unscaled, pieces = engine.bodies[self.members + 1], engine.scene.pieces
        self._has_density = np.array([not rigids[at].settings.mass for at in self.members], bool)
        is_own = np.isin(pieces["body"], self.members + 1)
        self._rows = pieces["shape"][is_own]
        self._owners = np.searchsorted(self.members + 1, pieces["body"][is_own])
        self._shapes = engine.scene.shapes[self._rows]

    def mass_frames(self) -> Array:
        """Those of `members`, at their present sizes."""
        frames = self._mass_frames.copy()
        frames[:, 3:] = frames[:, 3:] @ self.stretches
        return frames

    def tune(self, unscaled: Array, settings: Sequence[RigidSettings]) -> None:
        """unscaled: their records at the sizes of their forms. settings: of all members."""
        self.unscaled, axes = unscaled, self._mass_frames[:, :3]
        self._has_density = np.array([not settings[at].mass for at in self.members], bool)
        own = self._engine.bodies[self.members + 1]
        is_scaled = (self.stretches != np.eye(3)).any(axis=(1, 2))
        self._set_masses(own, axes @ self.stretches @ axes.swapaxes(1, 2))
        self._engine.bodies[self.members[is_scaled] + 1] = own[is_scaled]

    def resize(self, stretches: Block, duration: float) -> None:
        """duration: the seconds in which overlaps that this makes should be gone."""
        engine, axes, bodies = self._engine, self._mass_frames[:, :3], self._engine.bodies
        reaches = self.unscaled["max_extent"] + np.linalg.norm(self._mass_frames[:, 3], axis=1)
        changes = np.linalg.norm(stretches - self.stretches, 2, axis=(1, 2))
        bodies["growth_speed"][self.members + 1] = reaches * changes / duration
        if not (is_changed := (stretches != self.stretches).any(axis=(1, 2))).any():
            return
        before, now = (axes @ each @ axes.swapaxes(1, 2) for each in (self.stretches, stretches))
        own, rows = bodies[self.members + 1], (self.members + 1)[is_changed]
        shifts = self._mass_frames[:, 3:] @ (stretches - self.stretches) @ axes.swapaxes(1, 2)
        own["position"] += (shifts @ own["axes"])[:, 0]
        own["origin"], self.stretches = own["position"], stretches
        own["state"][own["state"] == ASLEEP], own["sleep_timer"] = AWAKE, 0.0
        self._set_masses(own, now)
        bodies[rows] = own[is_changed]
        engine.scene.shapes[self._rows] = _stretched(self._shapes, now[self._owners])

        growths = np.linalg.inv(before) @ now
        for side, name in enumerate("ab"):
            engine.manifolds["is_driven"] |= np.isin(engine.manifolds[name], rows)  # Not reusable.
            held = np.flatnonzero(np.isin(engine.joints[name], rows))
            growth = growths[np.searchsorted(self.members + 1, engine.joints[name][held])]
            anchors = engine.joints["anchors"]
            anchors[held, side] = (anchors[held, side, None] @ growth)[:, 0]

    def _set_masses(self, bodies: Array, stretches: Block) -> None:
        """Also their extents. stretches: in the bodies' own axes."""
        base, scales = self.unscaled, np.linalg.svd(stretches, compute_uv=False)
        for name in ("max_extent", "sweep_radius"):
            bodies[name] = base[name] * scales[:, 0]
        for name in ("min_extent", "rolling_lever"):
            bodies[name] = base[name] * scales[:, 2]
        bodies["depenetration_speed"] = base["depenetration_speed"] * np.sqrt(scales[:, 2])
        bodies["mass"] = base["mass"] * np.where(self._has_density, scales.prod(axis=1), 1.0)
        moments = base["inertia"] / base["mass"][:, None]
        spreads = np.maximum(moments.sum(axis=1, keepdims=True) / 2.0 - moments, 0.0)
        spreads = np.einsum("ni,nij->nj", spreads, stretches**2)
        moments = spreads.sum(axis=1, keepdims=True) - spreads
        moments = np.maximum(moments, MIN_INERTIA_RATIO * moments.max(axis=1, keepdims=True))
        bodies["inertia"] = bodies["mass"][:, None] * moments
        bodies["is_isotropic"] = np.ptp(moments, axis=1) < ISOTROPY_TOLERANCE * moments[:, 0]


def _stretched(shapes: Array, stretches: Block) -> Array:
    """Copies of CONVEX records, each under a (3, 3) linear map."""
    shapes, scales = shapes.copy(), np.linalg.svd(stretches, compute_uv=False)
    shapes["vertices"] = shapes["vertices"] @ stretches[:, None]
    for name in ("centre", "hub", "axis"):
        shapes[name] = (shapes[name][:, None] @ stretches)[:, 0]
    lengthening = np.maximum(np.linalg.norm(shapes["axis"], axis=1), 1e-300)
    for name in ("inner_rim", "rim"):
        shapes[name] *= np.sqrt(scales.prod(axis=1) / lengthening)
    shapes["axis"] = unit_rows(shapes["axis"])
    normals = shapes["planes"][..., :3] @ np.linalg.inv(stretches).swapaxes(1, 2)
    lengths = np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-300)
    shapes["planes"] = np.concatenate([normals, shapes["planes"][..., 3:]], axis=2) / lengths
    is_round = shapes["face_count"] == 0
    shapes["radius"] *= np.where(is_round, np.cbrt(scales.prod(axis=1)), scales[:, 2])
    shapes["skin"] *= scales[:, 2]
    shapes["min_extent"] = np.where(is_round, shapes["radius"], shapes["min_extent"] * scales[:, 2])
    arms = np.linalg.norm(shapes["vertices"][:, :, SURFACE] - shapes["centre"][:, None], axis=2)
    is_used = np.arange(arms.shape[1]) < shapes["vertex_count"][:, None]
    shapes["max_extent"] = (arms * is_used).max(axis=1) + shapes["radius"]
    return shapes
