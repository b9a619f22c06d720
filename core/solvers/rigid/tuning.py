"""Giving rigid bodies and their joints the keyed settings of a frame."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ...model.rigid import Rigids
from ...model.source import Sample
from ...settings.collider import ColliderSettings
from .build import material_measures, set_materials, tune_joint
from .engine import RigidEngine
from .glue import set_strengths
from .records import AWAKE
from .scaling import Scaling
from .shapes import CompoundShape


class Tuning:
    """`bodies`, `joints` and `colliders` have the settings that the engine's records hold.

    Its state is those.
    """

    def __init__(
        self,
        rigids: Rigids,
        compounds: Sequence[CompoundShape | None],
        colliders: Sequence[ColliderSettings],
    ) -> None:
        self._rigids, self._compounds = rigids, compounds
        self.bodies = [each.settings for each in rigids.members]
        self.joints = [each.settings for each in rigids.joints]
        self.colliders = list(colliders)

    def tune(
        self,
        engine: RigidEngine,
        scaling: Scaling | None,
        sample: Sample,
        colliders: Sequence[ColliderSettings],
    ) -> Array:
        """Returns the bodies that a change disturbs."""
        was, self.bodies = self.bodies, [each.settings.at(sample) for each in self._rigids.members]
        solids = (at for at, each in enumerate(self._compounds) if each)
        members = np.array([at for at in solids if self.bodies[at] != was[at]], int)
        records, pieces = engine.bodies[members + 1], engine.scene.pieces
        # Velocities are behind, and must make up for that time with the gravity that it had.
        had_scales, context = records["gravity_scale"].copy(), engine.context
        records = self._with_materials(records, members)
        owed = (had_scales - records["gravity_scale"]) * records["velocity_lag"]
        gravity = (context.gravity_x, context.gravity_y, context.gravity_z)
        records["velocity"] += np.outer(owed * (records["state"] == AWAKE), gravity)
        engine.bodies[members + 1] = records
        if scaling:
            scaling.tune(self._with_materials(scaling.unscaled, scaling.members), self.bodies)
        bounces = [0.0, *(e.restitution for e in self.bodies), *(e.restitution for e in colliders)]
        pieces["restitution"] = np.take(bounces, pieces["column"])
        glue = engine.joints[len(self.joints) :]
        set_strengths(glue, np.array([0.0, *(each.glue for each in self.bodies)]))

        had, self.joints = self.joints, [each.settings.at(sample) for each in self._rigids.joints]
        rows = [at for at, each in enumerate(self.joints) if each != had[at]]
        for row in rows:
            tune_joint(engine.joints[row], self.joints[row])
        if self.colliders != list(colliders):  # Any body may rest on one.
            self.colliders, members = list(colliders), np.arange(len(self.bodies))
        for side in "ab":  # Their manifolds hold the old friction.
            engine.manifolds["is_driven"] |= np.isin(engine.manifolds[side], members + 1)
        return np.concatenate([members + 1, engine.joints["a"][rows], engine.joints["b"][rows]])

    def _with_materials(self, records: Array, members: Array) -> Array:
        measures = material_measures([each for at in members if (each := self._compounds[at])])
        if len(members):
            set_materials(records, [self.bodies[at] for at in members], measures)
        return records
