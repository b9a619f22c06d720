"""Convert Cloth: from the springs of Blender's Cloth modifier to the values of a real fabric.

Blender's mass is that of a vertex, and a spring's stiffness is its setting over the mean length of
an edge. So the fabric that they amount to depends on the mesh. See mesh_conversion.py for time.
"""

import math

import numpy as np

from ....core.arrays import Array
from ....core.geometry.weld import is_closed
from ....core.settings.cloth import ClothSettings
from ....core.settings.declare import specs
from ....core.solvers.force_fields import AIR_DENSITY
from ...blender.types import Struct
from ..mesh_conversion import ModifierConverter

_HINGE_STIFFNESS = 0.05  # For a Bending of 1, over the square of an edge's length.
_DAMPING = 0.1  # Its springs' own damping hardly slows a swing, but its solver loses about this.
_DRAG = 1.0  # It lets the cloth feel wind, and hardly slows one as heavy as Blender's.
_PERCENT = 0.01  # Blender's Air Viscosity and frictions are in percent.
_FIELD_PRESSURE = 0.02  # From a field of strength 1, times the frame rate.
_GAP = 8.0 / 9.0  # Of the distances that are set: the gap that Blender keeps.


class ClothConverter(ModifierConverter):
    kind, modifier_type, label = "CLOTH", "CLOTH", "Cloth"

    @property
    def speed(self) -> float:
        return float(self.theirs.time_scale)

    def goal_springs(self, weights: Array) -> tuple[Array, Array]:
        goals = weights**4
        return goals, goals * self.theirs.pin_stiffness / (self._edge * self.theirs.mass)

    def convert_settings(self, ours: Struct) -> None:
        theirs, conversion = self.theirs, self.conversion
        self._edge = float(self.edge_lengths[self.is_on_face].mean())
        self._convert_fabric(ours)
        self._convert_air(ours)
        self._convert_collisions(ours)
        is_pinned = theirs.vertex_group_mass in self.obj.vertex_groups
        ours.pin_group = self.pin_group(theirs.vertex_group_mass) if is_pinned else ""
        ours.sewing_time = ClothSettings.sewing_time * theirs.use_sewing_springs
        pressure = theirs.use_pressure * theirs.uniform_pressure_force * theirs.pressure_factor
        conversion.assign(ours, pressure=pressure / (self.tick**2 * conversion.metres))
        stiffened = ("structural_stiffness", "shear_stiffness", "bending")
        holds_gas = theirs.use_pressure and is_closed(self.points, self.triangles)
        self.name_losses(
            {
                "Shrinking": theirs.shrink_min or theirs.vertex_group_shrink,
                "Internal Springs": theirs.use_internal_springs,
                "loose edges as springs": not (theirs.use_sewing_springs or self.is_on_face.all()),
                "Max Sewing Force": theirs.use_sewing_springs and theirs.sewing_force_max,
                "Rest Shape Key": theirs.rest_shape_key,
                "Dynamic Mesh": theirs.use_dynamic_mesh,
                "Property Weights": any(getattr(theirs, f"vertex_group_{e}") for e in stiffened),
                "the change of Pressure with volume": holds_gas,
                "Fluid Density": theirs.use_pressure and theirs.fluid_density,
                "the vertex group of Pressure": theirs.use_pressure
                and theirs.vertex_group_pressure,
            }
        )

    def _convert_fabric(self, ours: Struct) -> None:
        theirs, metres = self.theirs, self.conversion.metres
        spring = 1.0 / (self._edge * self.tick**2)  # In N/m, for a setting of 1.
        # A quad has a spring along each diagonal. In triangles the edges themselves resist shear.
        has_quads = len(self.triangles) > 1.5 * self.face_count
        hinge = _HINGE_STIFFNESS * (self._edge * metres / self.tick) ** 2
        self.conversion.assign(
            ours,
            area_density=theirs.mass * len(self.points) / (self.area * metres**2),
            stretch=(theirs.tension_stiffness + has_quads * theirs.shear_stiffness) * spring,
            shear=(theirs.shear_stiffness if has_quads else theirs.tension_stiffness) * spring / 2,
            compression=min(theirs.compression_stiffness / max(theirs.tension_stiffness, 1e-9), 1),
            bending=theirs.bending_stiffness * hinge,
            damping=_DAMPING,
            max_stretch=specs(ClothSettings)["max_stretch"].high,  # Blender has no limit.
        )

    def _convert_air(self, ours: Struct) -> None:
        """Wind is chosen to suit the strongest field.

        In Blender every field presses in proportion to its strength. Ours accelerate the cloth,
        except for those that blow, which press by the square of their speed.
        """
        theirs, conversion = self.theirs, self.conversion
        weight = conversion.field_weight(theirs.effector_weights, self.obj)
        pressure = _FIELD_PRESSURE * weight / (conversion.fps * self.tick**2 * conversion.metres)
        fields = sorted((obj.field for obj in conversion.fields), key=lambda e: -abs(e.strength))
        blows = [bool(each.flow and each.wind_factor) for each in fields if each.strength]
        wind = pressure / ours.area_density
        if blows and blows[0]:
            strength = abs(fields[0].strength)
            speed = math.sqrt(2.0 * max(pressure, 0.0) * strength / (AIR_DENSITY * _DRAG))
            wind = speed * fields[0].flow / strength
        if weight and len(set(blows)) > 1:
            text = f'only the field "{fields[0].id_data.name}" is sure to act as hard as it did'
            conversion.warn(self.obj, text)
        rate = _PERCENT * theirs.air_damping / (theirs.mass * self.tick)
        conversion.assign(ours, linear_drag=rate, drag=_DRAG, wind=wind)

    def _convert_collisions(self, ours: Struct) -> None:
        """The cloth takes the mean gap and friction of its colliders, which stay as they are."""
        theirs = self.modifier.collision_settings
        self.conversion.warn_of_keys(theirs)
        ours.self_collision = theirs.use_self_collision
        gap = theirs.self_distance_min
        if met := self.keep_collisions(theirs.collection, theirs.use_collision):
            gap = theirs.distance_min + np.mean([obj.collision.thickness_outer for obj in met])
            friction = _PERCENT * np.mean([obj.collision.cloth_friction for obj in met])
            # We take the root of the product of the two surfaces' frictions.
            ours.friction = friction**2 / ClothSettings.friction
        ours.thickness = _GAP * gap
        groups = theirs.vertex_group_object_collisions or theirs.vertex_group_self_collisions
        self.name_losses({"the vertex groups of Collisions": groups})
