"""What acts on a ragdoll from outside: hits, explosions, pins and wind."""

import numpy as np

from ...arrays import Array
from ...geometry.capsules import depths_in
from ...geometry.transforms import invert, transform_points
from ...model.ragdoll import Ragdoll
from ...model.source import Span
from ...settings.ragdoll import pin_strength
from ..base import StepContext
from ..force_fields import renew_accelerations
from .constants import PIN_GRASP_DISTANCE
from .records import ASLEEP
from .slices import RagdollSlice


class ExternalForces:
    """Writes them into one ragdoll's links before each frame. link_of: each bone's link."""

    def __init__(
        self, model: Ragdoll, link_of: Array, own: RagdollSlice, context: StepContext
    ) -> None:
        self._model, self._link_of, self._own = model, link_of, own
        self._context, self._fields = context, context.fields
        self._pinned = np.flatnonzero([bool(part.settings.pin_target) for part in model.parts])

    def apply(self, span: Span, frame: int) -> None:
        """frame: counted from the first, so it is negative during the pre-roll."""
        links = self._own.links
        for hit in self._model.hits:
            if hit.frame == frame >= 0:
                self._own.add_momentum(hit.impulse, self._link_of[hit.bone])
        for explosion in self._context.explosions_for(self._model.name):
            self._own.add_momentum(links["mass"][:, None] * explosion.kicks(links["centre"]))
        if len(self._pinned):
            self._update_pins(span)
        if self._fields:
            self._update_wind(span)
        else:  # A restored state may have had fields.
            links["wind"] = 0.0
        if self._context.gravity.has_changed:
            self._own.wake()

    def _update_pins(self, span: Span) -> None:
        links, ragdoll, name = self._own.links, self._own.ragdoll[0], self._model.name
        weight = ragdoll["mass"] * ragdoll["size"] / ragdoll["time_scale"] ** 2
        before = links["pin_force_limit"].copy()
        links["pin_force_limit"] = 0.0
        curves, grips = span.curve((name, "pins")), np.clip(span.start[name, "grip"], 0.0, 1.0)
        for bone in self._pinned[grips[self._pinned] > 0.0]:
            link = links[index := self._link_of[bone]]
            link["pin_force_limit"] = weight * pin_strength(grips[bone])
            link["pin_curve"][:, 0] = curves[:, bone]
            if not before[index]:
                link["pin_point"] = self._pin_point(index, curves[0, bone])
            if (curves[:, bone] != curves[0, bone]).any():
                self._own.wake()
        if (before != links["pin_force_limit"]).any():
            self._own.wake()

    def _pin_point(self, link: int, pin: Array) -> Array:
        """The local point that a new pin holds: its own place if that is near, else the centre."""
        own = self._own
        local = transform_points(invert(own.frames()[link]), pin[None])
        depths = depths_in(own.capsules_of(link), local)
        is_near = (depths > -PIN_GRASP_DISTANCE * own.ragdoll["size"]).any()
        return local[0] if is_near else own.links["local_centre"][link]

    def _update_wind(self, span: Span) -> None:
        links, gain = self._own.links, self._model.settings.at(span.start).wind
        velocities = links["momentum"] / links["mass"][:, None]
        points = links["centre"] + 0.5 * span.duration * velocities
        wind = self._fields.accelerations(points, velocities, 0.5, span.duration, gain)
        if renew_accelerations(links["wind"], wind).any() and self._own.ragdoll["state"] == ASLEEP:
            self._own.wake()
