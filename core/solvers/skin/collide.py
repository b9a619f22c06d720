"""The Collide layer: muscles lift the skin, and pushers and colliders dent it.

Each push is found by a ray cast, and is then spread along the skin with an exponential falloff.
"""

import numpy as np

from ...arrays import Floats, Indices, Points
from ...geometry.surface_paths import propagate_max
from ...jit import kernel
from ...model.skin import Layer
from ...numerics.lanes import Lanes, load_points, load_row, points_of, vector_of
from ...numerics.vectors import TINY, ZERO, add_scaled, dot, load, norm, scale, store, sub, unit
from ...settings.skin import CollideSettings
from .constants import COLLIDE_CYCLES, FALLOFF_CUTOFF, MAX_FALLOFF_GAIN
from .deformer import SkinMotion
from .mesh import SkinMesh, normalised
from .muscle_binding import bind_muscles
from .muscles import Muscles
from .offset_layer import OffsetLayer
from .pushers import Pushers


class CollideLayer(OffsetLayer):
    cost = 5.0

    def __init__(self, layer: Layer, mesh: SkinMesh) -> None:
        super().__init__(layer, mesh)
        assert isinstance(layer.settings, CollideSettings)
        self._limit, self._distance = layer.settings.max_distance, layer.settings.distance
        self._muscles: Muscles | None = None
        self._pushers: Pushers | None = None
        if not ((layer.muscles or layer.pressers) and self._limit):
            return
        self._lengths = mesh.membrane.lengths
        self._diffusion = mesh.membrane.diffusion(self._distance)
        self._pushers = Pushers(mesh, layer.pressers, self._limit)
        if layer.muscles:
            normals = self._ray_directions(mesh.first_rest)
            bindings = bind_muscles(mesh, layer.muscles, normals, self._lengths, self._limit)
            self._muscles = Muscles(mesh, bindings, self._limit)

    def step(self, motion: SkinMotion, strengths: Floats) -> None:
        points = motion.points
        super().step(motion, strengths)
        if self._pushers and self._pushers.has_liquids:
            self.state["points"] = points.copy()  # For the skin's velocity in the next frame.

    def offsets(self, motion: SkinMotion) -> Points:
        points, fraction = motion.points, motion.frame_fraction
        if not (self._muscles or self._pushers):
            return np.zeros_like(points)
        moved = points.copy()
        if self._muscles:
            self._muscles.move(fraction)
            moved += self._with_falloff(self._muscles.lifts(points, self.mesh.normals(points)))
            self._muscles.depenetrate(moved)
        if (pushers := self._pushers) and pushers.may_touch(moved):
            normals = self._ray_directions(points)
            dents = pushers.dents(moved, normals, fraction)
            if pushers.has_liquids and motion.dt:
                velocities = (points - self.state["points"]) / motion.dt
                dents += pushers.liquid_dents(moved, velocities, normals, fraction)
            moved += self._with_falloff(dents)
            moved += pushers.final_dents(moved, normals, fraction)
        _to_clamped_offsets(points, self._limit, moved)
        return moved

    def _ray_directions(self, points: Points) -> Points:
        """The skin's normals, smoothed so that they do not flicker with fine detail."""
        areas, per_area = self.mesh.area_vectors(points), 1.0 / self.mesh.membrane.mean_area
        load_points(areas, per_area, self._diffusion.loads)
        return normalised(points_of(self._diffusion.solve(COLLIDE_CYCLES)))

    def _with_falloff(self, pushes: Points) -> Points:
        """Spread the pushes, in place, so that no vertex pops as a muscle or a dent reaches it.

        A push of height h reaches a node at the distance s along the skin as about h exp(-s / d),
        where d is the layer's Distance. The largest at each node wins, and the result is smoothed.
        """
        heights = np.sqrt(np.einsum("ni,ni->n", pushes, pushes))
        if not (self._distance and heights.any()):
            return pushes
        cutoff = FALLOFF_CUTOFF * self._limit
        reaches = self._distance * np.log1p(heights / cutoff)
        sources = propagate_max(self._lengths, reaches, 0.0)
        falloff = cutoff * np.expm1(reaches / self._distance)
        _set_rhs(pushes, sources, falloff, self.mesh.membrane.masses, self._diffusion.loads)
        _merge_falloff(self._diffusion.solve(COLLIDE_CYCLES), falloff, pushes)
        return pushes


@kernel
def _set_rhs(pushes: Points, sources: Indices, heights: Floats, masses: Floats, rhs: Lanes) -> None:
    """Each node takes the direction of the push that won there, at its falloff's height."""
    for node in range(len(heights)):
        direction = unit(load(pushes[sources[node]]), ZERO)
        store(rhs[node], scale(direction, heights[node] * masses[node]))


@kernel
def _merge_falloff(smoothed: Lanes, falloff: Floats, pushes: Points) -> None:
    """Each node goes at least as far as it was pushed. Those beyond the falloff do not move."""
    for node in range(len(falloff)):
        if falloff[node] > 0.0:
            mean, push = vector_of(load_row(smoothed, node)), load(pushes[node])
            mean = scale(mean, min(MAX_FALLOFF_GAIN * falloff[node] / (norm(mean) + TINY), 1.0))
            missing = max(1.0 - dot(mean, push) / (dot(push, push) + TINY), 0.0)
            store(pushes[node], add_scaled(mean, push, min(missing, 1.0)))


@kernel
def _to_clamped_offsets(points: Points, limit: float, moved: Points) -> None:
    """Overwrite `moved` with its offsets from `points`, none longer than the limit."""
    for node in range(len(points)):
        offset = sub(load(moved[node]), load(points[node]))
        store(moved[node], scale(offset, limit / max(norm(offset), limit)))
