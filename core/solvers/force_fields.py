"""A stage's force fields, as any solver samples them.

A field's strength is an acceleration in m/s², for every kind and whatever the mass. Each body has a
gain on that, its Wind setting. field_forces.py has the equations.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats, Points, Table
from ..geometry.bvh import Bvh, leaves_for, refit, sort_for_bvh
from ..geometry.normals import unit_rows
from ..geometry.transforms import compose, invert, transform_points, transform_vectors
from ..model import force_field as model
from ..model.force_field import FieldSettings, ForceField
from ..model.source import Span
from ..numerics.cubic import value_at
from ..threads import parallel_for
from .field_forces import (
    AIR,
    COLUMNS,
    DRAG,
    PUSH,
    STIFFNESS,
    FieldGeometry,
    Probes,
    add_field,
    sum_accelerations,
)

AIR_DENSITY = 1.2  # In kg/m³, at sea level and room temperature.

# In m/s². A smaller change of a field's push wakes nothing, or no body could sleep in a field.
WAKE_ACCELERATION = 1e-4
# In m/s: a violent storm. Cloth and hair stream out fully in it, and feel no stronger wind. They
# would only flutter faster, which no frame rate shows, at a cost that grows with the speed.
_MAX_WIND = 30.0
_WORK_PER_POINT = 4.0  # For `parallel_for`.
_NO_POINTS, _NO_GUSTS, _NO_CURVES = np.empty((0, 3)), np.empty(0), np.empty((1, 0, 3))
_SETTING_TYPES = tuple(FieldSettings.__annotations__.values())
_IS_CONTINUOUS = np.array([each is float for each in _SETTING_TYPES])


class MovingFields:
    """All the fields of a stage, through the current frame. It is false if there are none.

    frames_of: for a carrier's name, a function that gives its present (4, 3) frame. The system that
        simulates it fills this in.
    """

    def __init__(self, fields: Sequence[ForceField]) -> None:
        self._fields = [_MovingField(field) for field in fields]
        self.frames_of: dict[str, Callable[[], Array]] = {}

    def __bool__(self) -> bool:
        return bool(self._fields)

    def move(self, span: Span) -> None:
        self._span = span
        for field in self._fields:
            frame_of = self.frames_of.get(field.carrier)
            field.move(span, frame_of() if frame_of else None)

    def _sums(
        self,
        points: Points,
        velocities: Points,
        fraction: float,
        gusts: Floats = _NO_GUSTS,
        feels_air: bool = False,
    ) -> Table:
        """The terms of all fields at each point, in the columns that field_forces.py names."""
        time, sums = (
            self._span.time + fraction * self._span.duration,
            np.zeros((len(points), COLUMNS)),
        )
        arrays = (np.ascontiguousarray(each, np.float64) for each in (points, velocities, gusts))
        probes = Probes._make([*arrays, float(time), float(fraction), feels_air])
        for field in self._fields:
            field.add_to(sums, probes)
        return sums

    def accelerations(
        self,
        points: Points,
        velocities: Points,
        fraction: float,
        dt: float,
        gains: Floats | float,
        gusts: Floats = _NO_GUSTS,
        speed_gains: Floats | None = None,
    ) -> Points:
        """(n, 3), in m/s², at a fraction of the frame. The solver holds them for dt seconds.

        speed_gains: factors on the velocities, wherever the fields' drag depends on those.
        """
        if speed_gains is None:
            sums = self._sums(points, velocities, fraction, gusts)
        else:
            sums = self._sums(points, velocities * speed_gains[:, None], fraction, gusts)
            sums[:, DRAG] *= speed_gains
        return _accelerations(sums, velocities, gains, dt)

    def pushes_and_drags(
        self,
        points: Points,
        velocities: Points,
        fraction: float,
        dt: float,
        gains: Floats,
        gusts: Floats,
    ) -> tuple[Points, Floats]:
        """For a solver that treats drag implicitly: the acceleration is push - drag * velocity."""
        sums = self._sums(points, velocities, fraction, gusts) * gains[:, None]
        sums /= np.maximum(0.5 * sums[:, STIFFNESS, None] * dt**2, 1.0)  # See `sum_accelerations`.
        return sums[:, PUSH : PUSH + 3], sums[:, DRAG]

    def accelerations_and_air(
        self, points: Points, velocities: Points, fraction: float, dt: float, gain: float
    ) -> tuple[Points, Points]:
        """For a body with aerodynamics: the air's velocity, and the accelerations besides that."""
        sums = self._sums(points, velocities, fraction, feels_air=True)
        return _accelerations(sums, velocities, gain, dt), gain * sums[:, AIR : AIR + 3]


def _accelerations(sums: Table, velocities: Points, gains: Floats | float, dt: float) -> Points:
    accelerations = np.zeros((len(sums), 3))
    velocities = np.ascontiguousarray(velocities, np.float64)
    sum_accelerations(sums, velocities, np.full(len(sums), gains, np.float64), dt, accelerations)
    return accelerations


def renew_accelerations(held: Array, new: Points) -> Array:
    """Copy the rows that have changed enough to wake a body, and return their flags.

    The other rows keep their old values, so that a slow change adds up until it does wake.
    """
    has_changed = (abs(new - held) > WAKE_ACCELERATION).any(axis=1)
    held[has_changed] = new[has_changed]
    return has_changed


class Air(NamedTuple):
    """The force fields at one instant, and the headwind, as cloth and hair feel them."""

    fields: MovingFields
    fraction: float  # Of the frame.
    dt: float
    travel: tuple[float, float, float]  # The velocity of the whole scene through the air.

    def effect_on(
        self, points: Points, velocities: Points, gain: float
    ) -> tuple[Points | float, Points]:
        """The fields' own accelerations, and the air's velocity relative to each point."""
        if not (self.fields and gain):
            return 0.0, np.negative(self.travel) - velocities
        instant = (self.fraction, self.dt)
        pushes, air = self.fields.accelerations_and_air(points, velocities, *instant, gain)
        air = air * (_MAX_WIND / np.linalg.norm(air, axis=1, keepdims=True).clip(_MAX_WIND))
        return pushes, air - self.travel - velocities


class _MovingField:
    """One field, with its animation through the current frame."""

    def __init__(self, field: ForceField) -> None:
        self._field, self._triangles = field, field.triangles
        self.carrier = field.carrier
        self._is_sorted = not len(field.triangles)
        starts, ends = field.triangles[:, 0], field.triangles[:, 1]
        self._last_vertex = int(np.setdiff1d(ends, starts).max(initial=-1))
        self._bvh = Bvh(0, leaves_for(max(len(starts), 1)), 0, len(starts))

    def move(self, span: Span, carrier: Array | None) -> None:
        """carrier: the frame in which the simulation has its carrier at the start of the span."""
        name = self._field.name
        self._strength = span.curve((name, "strength"))
        self._keys = span.start.get((name, "settings")), span.end.get((name, "settings"))
        placement, vertices, normals = (
            span.curve((name, channel)) if (name, channel) in span.start else _NO_CURVES
            for channel in ("placement", "vertices", "normals")
        )
        if carrier is not None:
            shift = compose(carrier, invert(span.start[name, "frames"]))
            placement, normals = compose(shift, placement), transform_vectors(shift, normals)
            vertices = transform_vectors(shift, vertices) + shift[3]
        if (vertices == vertices[0]).all():
            vertices = vertices[:1]
        aabbs = np.empty((len(vertices), 4 * self._bvh.leaf_count, 3))
        if not self._is_sorted:
            self._triangles, self._is_sorted = sort_for_bvh(vertices[0], self._triangles), True
        if len(self._triangles):
            refit(self._bvh, vertices, self._triangles, aabbs)
        tree = (self._triangles, self._bvh, aabbs)
        self._geometry = FieldGeometry(
            placement, vertices, normals, *tree, self._field.lattice, self._last_vertex
        )

    def add_to(self, sums: Table, probes: Probes) -> None:
        settings = self._settings_at(probes.fraction)
        if settings.type == model.OFF:
            return
        is_textured = settings.type == model.TEXTURE
        textured = self._texture_forces(settings, probes) if is_textured else _NO_POINTS
        strength = float(value_at(self._strength, probes.fraction)[0])
        arguments = (settings, strength, self._geometry, probes, textured, sums)
        weight = _WORK_PER_POINT * max(self._geometry.normals.shape[1], 1)
        parallel_for(add_field, len(sums), *arguments, weight=weight)

    def _settings_at(self, fraction: float) -> FieldSettings:
        """Numbers go linearly from frame to frame, and a switch holds until the next frame."""
        start, end = self._keys
        if start is None or end is None:
            return self._field.settings
        is_steady = start[0] == end[0]  # Under another type, the numbers mean something else.
        values = start + (end - start) * fraction * _IS_CONTINUOUS * is_steady
        return FieldSettings._make(kind(v) for kind, v in zip(_SETTING_TYPES, values, strict=True))

    def _texture_forces(self, settings: FieldSettings, probes: Probes) -> Points:
        """The force at each point, for a strength of 1."""
        texture, placement = (
            self._field.texture,
            value_at(self._geometry.placement, probes.fraction),
        )
        assert texture, "a field without its texture is off"
        axis = unit_rows(placement[2])
        flatten = np.eye(3) - np.outer(axis, axis) * settings.is_flat
        if settings.is_local:
            inward = np.linalg.pinv(placement[:3])  # A field may be scaled to nothing.
            places = transform_points(np.vstack([inward, -placement[3] @ inward]), probes.points)
            places[:, 2] *= not settings.is_flat
        else:
            places = np.einsum("ni,ij->nj", probes.points / settings.unit, flatten)
        colours = texture(places)
        is_coloured = colours.shape[1] == 3
        if is_coloured and settings.texture_mode == model.RGB:
            forces = 0.5 - colours
        elif not settings.nabla:
            forces = np.zeros_like(places)
        else:
            # (n, axes, channels)
            slopes = np.stack(
                [texture(places + step) - colours for step in np.eye(3) * settings.nabla], 1
            )
            slopes /= settings.nabla
            if is_coloured and settings.texture_mode == model.CURL:
                forces = (slopes - slopes.swapaxes(1, 2))[:, [1, 2, 0], [2, 0, 1]]
            else:
                forces = -slopes.mean(axis=2)
        return np.ascontiguousarray(np.einsum("ni,ij->nj", forces, flatten))
