"""The dynamics layer: flesh that trails its animation, and holds together as it does.

With u the offset from the animation g, for each unit of mass:

    u'' = -g'' - w² u - 2 z w u'      the spring to the animated place, and its damper
          - w² d² (L u - turn)        shape matching, of each vertex with its neighbours
          - 2 viscosity w d² L u'     viscosity
          - bone_hold w² (r - r0)     the distance to the bone, along the radius
          + fields

Each BDF2 step solves every vertex alone, and then corrects for its neighbours. So an error in
the correction cannot detune the spring.
"""

import math

import numpy as np

from ...arrays import Array, Floats, Points
from ...numerics.cubic import value_at
from ...numerics.lanes import lanes_of
from ...scene import Layer
from ...settings.skin import DynamicsSettings
from ...threads import in_parallel
from ..wind import blow
from . import flesh
from .figure import Figure
from .motion import Motion
from .pressers import Pressers
from .shaping import ShapingLayer

_LEAST_RATE = 96.0  # Steps a second.
_STEPS_A_SWING = 16.0
_CYCLES = 2  # One would overshoot, and feed the ripples that it should calm.
_DEEPEST_DENT = 0.1  # Of the character's size.


class DynamicsLayer(ShapingLayer):
    has_memory = True

    def __init__(self, layer: Layer, figure: Figure) -> None:
        super().__init__(layer, figure)
        assert isinstance(layer.settings, DynamicsSettings)
        self._settings = settings = layer.settings
        count = figure.count

        def painted(group: str, plain: float, full: float) -> Floats:
            return plain + (full - plain) * layer.paints.get(group, np.zeros(count))

        frequencies = painted("stiffness_group", settings.frequency, settings.painted_frequency)
        dampings = painted("damping_group", settings.damping, settings.painted_damping)
        rates = 2.0 * math.pi * frequencies
        self._springs = flesh.Springs(
            rates**2,
            2.0 * dampings * rates,
            self._depth_limits(),
            settings.limit * figure.size or math.inf,
            settings.bone_hold,
        )
        self._pressers = Pressers(figure, layer.pressers, _DEEPEST_DENT * figure.size)
        self._coupling_step = 0.0
        self._fits = np.empty((count, 4, 3))
        self._lanes = np.zeros((count, 4), np.float32)
        self._no_bearings = np.zeros((2, count, 3))
        self.state |= {"flesh": np.zeros((4, count, 3)), "step": np.array(0.0)}

    def offsets(self, motion: Motion) -> Points:
        figure, state = self.figure, self.state
        bearings = self._no_bearings
        if figure.skeleton and self._settings.bone_hold:
            bearings = np.stack(figure.bearings(motion.points)[:2])
        normals = figure.normals(motion.points) if self._pressers else np.empty(0)
        if motion.duration:
            self._advance(motion, bearings, normals)
        state["bearings"] = bearings

        shown = np.empty_like(motion.points)
        in_parallel(flesh.show, figure.count, self._springs, state["flesh"], shown)
        if self._pressers:  # No limit may hold the skin inside a collider.
            shown += self._pressers.dents(motion.points + shown, normals, motion.share)
        return shown

    def _advance(self, motion: Motion, bearings: Array, normals: Points) -> None:
        figure, settings, state = self.figure, self._settings, self.state
        count, fields = figure.count, figure.surroundings.fields.records
        rate = figure.surroundings.effort * max(_LEAST_RATE, _STEPS_A_SWING * settings.frequency)
        steps = math.ceil(motion.duration * rate - 1e-3)
        step = motion.duration / steps
        self._prepare(step)
        middle = value_at(motion.curves, 0.5)
        in_parallel(flesh.fit_rings, count, self._links, middle, self._fits, weight=3.0)
        winds, dents = np.zeros((count, 3)), np.zeros((count, 3))
        alone, viscous = np.empty((2, count, 3))
        for index in range(steps):
            share = (index + 1) / steps
            points = value_at(motion.curves, share) if len(fields) or self._pressers else middle
            if len(fields):
                winds[:] = 0.0
                blow(fields, points, motion.time + share * motion.duration, share, settings.wind, winds)
            clock = flesh.Clock(step, motion.duration, share, self._viscous_share)
            drives = (motion.curves, winds, state["bearings"], bearings)
            in_parallel(
                flesh.step_alone, count, self._springs, clock, *drives, state["flesh"], alone, viscous
            )
            rings = (self._links, middle, self._fits, 1.0 - self._viscous_share)
            in_parallel(flesh.pulls, count, *rings, state["flesh"], viscous, self._lanes, weight=2.0)
            corrections = self._coupling.solve(self._lanes, _CYCLES)
            if self._pressers:
                dents = self._pressers.dents(points + alone + corrections[:, :3], normals, share)
            in_parallel(flesh.finish, count, step, alone, corrections, dents, state["flesh"])

    def _prepare(self, step: float) -> None:
        if step != self.state["step"]:  # BDF2 remembers a step of the same length.
            offset, old_offset, velocity, old_velocity = self.state["flesh"]
            old_offset[:], old_velocity[:] = offset - step * velocity, velocity
            self.state["step"] = np.array(step)
        if step != self._coupling_step:
            settings, springs, membrane = self._settings, self._springs, self.figure.membrane
            lead = flesh.LEAD * step
            swing = 2.0 * math.pi * settings.frequency * lead
            elastic, viscous = swing**2, 2.0 * settings.viscosity * swing
            reach = settings.distance * math.sqrt(elastic + viscous)
            anchors = 1.0 + lead * springs.dampers + lead**2 * springs.stiffnesses
            self._viscous_share = viscous / (elastic + viscous)
            self._links = membrane.scaled_links(reach)
            self._coupling, self._coupling_step = membrane.diffusion(reach, anchors), step

    def _depth_limits(self) -> Floats:
        figure, settings = self.figure, self._settings
        if not (figure.skeleton and settings.depth_limit):
            return np.full(figure.count, np.inf)
        depths = figure.bearings(figure.first_rest, is_posed=False).depths
        # Smoothed, or the skin would be nailed down where a bone comes through it.
        known = lanes_of(depths, depths > 0.0) * figure.membrane.masses[:, None].astype(np.float32)
        sums, weights = figure.membrane.diffusion(0.01 * figure.size).solve(known, 4).T[:2]
        smoothed = np.maximum(sums / np.maximum(weights, 1e-6), 1e-4 * figure.size)
        return np.where(weights > 1e-3, settings.depth_limit * smoothed, np.inf).astype(np.float64)
