"""The ocean's solver. The waves (waves.py) are a function of time, so it has no state to keep."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Array, Points
from ...collision.shapes import Impulses, Others, Shape
from ...errors import BakeError
from ...geometry.weld import weld
from ...model.ocean import Ocean
from ...model.source import Span
from ...model.tracks import Note, VertexTrack
from ...settings.ocean import OceanSettings
from ...settings.timing import EARTH_GRAVITY
from ..base import Member, StepContext, Sweeps, System, SystemMember
from .buoyancy import Buoyancy
from .constants import (
    MAX_FLOATING_STEP,
    MAX_SAMPLES,
    MIN_HEIGHT_RATIO,
    PEAK_WAVELENGTH,
    SURFACE_LOOKUPS,
)
from .waves import Waves, significant_height


class OceanSolver(SystemMember):
    def __init__(self, body: Ocean, context: StepContext) -> None:
        self._system = context.shared(partial(OceanSystem, body))

    def track(self) -> VertexTrack:
        return self._system.track()


class OceanSystem(System):
    """It floats every shape that has a volume, and feels none."""

    is_in_all_islands = True

    def __init__(self, body: Ocean, context: StepContext) -> None:
        self._body, self.context = body, context
        self._corner, sides = body.rest[:, :2].min(axis=0), np.ptp(body.rest[:, :2], axis=0)
        if not sides.min() > 1e-3 * sides.max():
            raise BakeError(body.name, "it does not lie flat", "Use a level grid")
        g = float(np.linalg.norm(context.gravity.strongest)) or -EARTH_GRAVITY[2]
        if not context.gravity.is_constant:
            cause = "its waves keep the pace of the strongest gravity, and do not follow the keys"
            context.notes.append(Note(body.name, cause, "Only what floats on it does"))
        counts, self._settings = _sample_counts(body.rest, sides), body.settings
        self._waves_of = partial(Waves, sides=sides, counts=counts, g=g, loop=body.period)
        self._waves = self._waves_of(body.settings)
        ratio = self._waves.height / significant_height(body.settings.wind_speed, g)
        if ratio < MIN_HEIGHT_RATIO:
            length = PEAK_WAVELENGTH * body.settings.wind_speed**2
            cause = f"it shows only {ratio:.0%} of the height of this wind's waves"
            remedy = f"Make it {3.0 * length:,.0f} m wide, with faces under {length / 10.0:.2g} m"
            context.notes.append(Note(body.name, cause, remedy))
        # The time and the settings at both ends of the span, and the waves' displacements at each.
        self._ends: list[tuple[float, OceanSettings]] = []
        self._fields: list[Array] = []
        self._buoyancy: Buoyancy | None = None

    def launch(self, span: Span, others: Others) -> None:
        self._evaluate(span)
        self._current = self._fields[0]

    def begin_frame(self, span: Span) -> None:
        self._evaluate(span)
        self._current = self._fields[1]

    def meets(self, shape: Shape) -> bool:
        return shape.volume > 0.0 and shape.name in self._body.meets

    def members(self) -> list[Member]:
        return [Member(self._body.name)]

    def sweeps(self) -> Sweeps:
        """The sea has no sides and no bottom."""
        crest = self._level + max(each[..., 2].max() for each in self._fields)
        return Sweeps(np.array([[(-np.inf,) * 3, (np.inf, np.inf, crest)]]), np.zeros(1))

    def connect(self, others: Others) -> None:
        if others:
            self._buoyancy = Buoyancy(others, self.context.gravity.now, self._query_water)

    def max_step(self) -> float:
        return MAX_FLOATING_STEP / self.context.effort

    def advance(self, start: float, end: float) -> Impulses:
        assert self._buoyancy, "it takes steps only where shapes are near"
        return self._buoyancy.impulses(end, (end - start) * self._frame_time)

    def snapshot(self) -> None:
        pass

    def restore(self, state: Any) -> None:
        pass

    def _evaluate(self, span: Span) -> None:
        """Find the displacements at both ends of a span. In the pre-roll, the sea stands still."""
        times = [round(max(span.time + each, 0.0), 9) for each in (0.0, span.duration)]
        ends = zip(times, map(self._body.settings.at, (span.start, span.end)), strict=True)
        known, self._ends = dict(zip(self._ends, self._fields, strict=True)), list(ends)
        self._fields = [known[e] if e in known else self._displacements(*e) for e in self._ends]
        self._frame_time = span.duration
        self._level = float(span.start[self._body.name, "cage"][:, 2].mean())

    def _displacements(self, time: float, settings: OceanSettings) -> Array:
        if settings != self._settings:
            self._settings, self._waves = settings, self._waves_of(settings)
        return self._waves.displacements(time)

    def _query_water(self, points: Points, fraction: float) -> tuple[Points, Points]:
        """Each point's depth under the surface, (n,), and the water's velocity there, (n, 3).

        fraction: how much of the frame has passed.
        """
        rest = points[:, :2] - self._corner
        for _ in range(SURFACE_LOOKUPS):
            start, end = (self._waves.interpolate(each, rest) for each in self._fields)
            displacements = start + fraction * (end - start)
            rest = points[:, :2] - self._corner - displacements[:, :2]
        depths = self._level + displacements[:, 2] - points[:, 2]
        return depths, (end - start) * (self._waves.decay(depths) / self._frame_time)[:, None]

    def track(self) -> VertexTrack:
        positions = self._body.rest[:, :2] - self._corner
        return VertexTrack(self._waves.interpolate(self._current, positions).astype(np.float32))


def _sample_counts(points: Points, sides: Points) -> tuple[int, int]:
    """The number of samples along x and y.

    A regular grid gets one at each vertex. Any other mesh gets twice as many along each side as a
    grid with the same number of vertices.
    """
    lines = [int(weld(points * np.eye(3)[axis], 1e-5).max()) + 1 for axis in range(2)]
    if math.prod(lines) > 1.5 * len(points):
        lines = [2 * math.sqrt(len(points) / sides.prod()) * side for side in sides]
    x, y = (int(np.clip(count - 1, 1, MAX_SAMPLES)) for count in lines)
    return x, y
