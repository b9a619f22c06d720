"""Reading Blender's force fields.

Python cannot sample a force field, so its settings are read and the core evaluates it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...core.arrays import Array
from ...core.errors import BakeError
from ...core.geometry.transforms import transform_points, transform_vectors, unscaled
from ...core.model import force_field as model
from ...core.model.force_field import FieldSettings, ForceField
from ...core.steps import Steps
from ..blender import arrays
from ..blender.animation import animated_paths
from ..blender.evaluator import Evaluator, copy_of
from ..blender.fields import PlacedField, fields_in
from ..blender.types import Mesh, Object, Struct
from ..blender.view_layer import objects_in
from .base import Reader
from .context import BakeContext
from .field_patterns import TextureSampler, is_coloured, perlin_lattice
from .mover import solid_under

_TYPES = {
    "WIND": model.WIND,
    "FORCE": model.FORCE,
    "VORTEX": model.VORTEX,
    "TURBULENCE": model.TURBULENCE,
    "DRAG": model.DRAG,
    "HARMONIC": model.HARMONIC,
    "TEXTURE": model.TEXTURE,
    "GUIDE": model.GUIDE,
}
_SHAPES = {
    "POINT": model.POINT,
    "LINE": model.LINE,
    "PLANE": model.PLANE,
    "SURFACE": model.SURFACE,
    "POINTS": model.EVERY_POINT,
}
_FALLOFFS = {"SPHERE": model.SPHERE, "TUBE": model.TUBE, "CONE": model.CONE}
_TEXTURE_MODES = {"RGB": model.RGB, "GRADIENT": model.GRADIENT, "CURL": model.CURL}
_SIDES = {"BOTH": 0, "POSITIVE": 1, "NEGATIVE": -1}
_MESHED = {"MESH", "CURVE", "SURFACE", "FONT"}  # The types of object that a field can act from.
# The settings of a Curve Guide that shape the paths of particles, and mean nothing for a body.
_PARTICLE_SETTINGS = {
    "guide_free": "Free",
    "use_guide_path_add": "Additive",
    "use_guide_path_weight": "Weights",
    "guide_clump_amount": "Clumping",
    "guide_kink_amplitude": "Kink",
}


def field_readers(context: BakeContext) -> list["FieldReader"]:
    for obj in objects_in(context.scene):
        for settings in (system.settings for system in obj.particle_systems):
            fields = (settings.force_field_1, settings.force_field_2)
            if any(each and each.type != "NONE" for each in fields):
                remedy = "Put the field on an object, with the shape Every Point"
                context.warn(obj, f"the force fields of its particles are ignored. {remedy}")
    return [FieldReader(each, context) for each in fields_in(context.scene)]


class FieldReader(Reader[ForceField]):
    """What cannot be honoured is named in a warning, on the first frame on which it is set."""

    def __init__(self, placed: PlacedField, context: BakeContext) -> None:
        super().__init__(placed.obj, context)
        self.placed = placed
        # The suffix sets it apart from a collider or a body that is the same object.
        self.name = "\0".join([*(each.name_full for each in placed.objects[::-1]), "field"])
        self._keyed = {path for path in animated_paths(self.obj) if path.startswith("field.")}
        field, can_change = self.obj.field, bool(self._keyed & {"field.type", "field.shape"})
        self._is_guide = field.type == "GUIDE" and self.obj.type == "CURVE"
        self._has_normals = can_change or field.shape == "POINTS"
        is_shaped = self._is_guide or self._has_normals or field.shape == "SURFACE"
        self._is_meshed = is_shaped and self.obj.type in _MESHED
        self._stand_ins: dict[Evaluator, Object] = {}  # The objects whose vertices are read.
        self._vertex_count = self._triangle_count = 0
        self.carrier = solid_under(placed.objects[0], context)

    def watch(self, evaluator: Evaluator) -> None:
        for each in self.placed.objects:
            evaluator.want_transform(each)
        if self.carrier:
            evaluator.want_transform(self.carrier)
        evaluator.want_values(self.obj, self._keyed)
        if self._is_meshed and self.obj.type == "MESH":
            evaluator.want_mesh(self.obj)
            self._stand_ins[evaluator] = self.obj
        elif self._is_meshed:
            stand_in = self._stand_ins[evaluator] = evaluator.own(copy_of(self.obj))
            stand_in.field.type = "NONE"  # Blender's own physics would feel it twice.
            if self._is_guide:  # It follows the middle of the curve, and not its surface.
                curve = stand_in.data = evaluator.own(self.obj.data.copy())
                curve.dimensions, curve.bevel_mode = "3D", "ROUND"
                curve.bevel_depth = curve.extrude = 0.0
            evaluator.want_whole(stand_in)

    def describe(self, evaluator: Evaluator) -> Steps[ForceField]:
        field = evaluator[self.obj].field
        described = ForceField(self.name, carrier=self.carrier.name_full if self.carrier else "")
        if self._is_meshed:
            mesh = self._mesh(evaluator)
            segments = arrays.read(mesh.edges, "vertices", 2, dtype=np.int32)[:, [0, 1, 1]]
            triangles = arrays.triangles_of(mesh) if mesh.polygons else segments
            self._triangles = np.ascontiguousarray(triangles)
            self._vertex_count, self._triangle_count = len(mesh.vertices), len(triangles)
            described = replace(described, triangles=self._triangles)
        if field.type == "TURBULENCE" or "field.type" in self._keyed:
            described = replace(described, lattice=perlin_lattice())
        if field.texture:
            described = replace(described, texture=TextureSampler.of(field.texture.original))
        yield 0.0
        return replace(described, settings=self._settings(field))

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        context, field = self.context, evaluator[self.obj].field
        placement = arrays.transform_of(self.placed.matrix(evaluator)) * context.metres
        channels = {"placement": placement, "strength": np.array([field.strength])}
        if self._keyed:
            channels["settings"] = np.array(self._settings(field), np.float64)
        if self.carrier:
            channels["frames"] = unscaled(context.placement(evaluator, self.carrier, frame))
        if self._vertex_count:
            mesh = self._mesh(evaluator)
            if len(mesh.vertices) != self._vertex_count:
                shown = self.context.scene_frame(frame)
                cause = f"it is a force field whose number of vertices changes on frame {shown}"
                remedy = "Apply the modifier that changes it, or give the field another Shape"
                raise BakeError(self.obj.name, cause, remedy)
            points = channels["vertices"] = transform_points(placement, arrays.positions_of(mesh))
            if self._has_normals:
                normals = arrays.read(mesh.vertex_normals, "vector", 3)
                channels["normals"] = transform_vectors(placement, normals)
            if self._is_guide and field.type == "GUIDE":
                channels["strength"] = np.array([self._speed_along(points, evaluator)])
        return {name: context.finite(values, self.obj, frame) for name, values in channels.items()}

    def _mesh(self, evaluator: Evaluator) -> Mesh:
        evaluated = evaluator[self._stand_ins[evaluator]]
        return evaluated.data if self.obj.type == "MESH" else evaluated.to_mesh()

    def _speed_along(self, points: Array, evaluator: Evaluator) -> float:
        """The speed that covers a guide in the Frames of its Path Animation."""
        frames = evaluator[self._stand_ins[evaluator].data].path_duration
        frames /= self.context.stretch
        sides = points[self._triangles[:, 1]] - points[self._triangles[:, 0]]
        length = np.linalg.norm(sides, axis=1).sum() / max(len(self.obj.data.splines), 1)
        return float(length / (frames * self.context.frame_time))

    def _settings(self, field: Struct) -> FieldSettings:
        """Blender stores several settings in one place: Size is also Rest Length, for one."""
        metres, kind = self.context.metres, _TYPES.get(field.type, model.OFF)
        if field.type == "NONE" or not (field.apply_to_location or kind == model.GUIDE):
            return FieldSettings(model.OFF)
        if obstacle := self._why_ignored(field):
            self._warn(f"this force field is ignored, because {obstacle}")
            return FieldSettings(model.OFF)
        for text in self._ignored_settings(field):
            self._warn(text)
        shape, is_curve = _SHAPES[field.shape], self.obj.type != "MESH"
        if shape == model.SURFACE:  # Without its Surface modifier, Blender acts from the origin.
            has_surface = self._triangle_count and any(
                m.type == "SURFACE" for m in self.obj.modifiers
            )
            shape = (model.CURVE if is_curve else shape) if has_surface else model.POINT
        radial_unit = 1.0 if field.falloff_type == "CONE" else metres
        settings = FieldSettings(
            kind,
            shape,
            field.flow,
            field.wind_factor,
            field.noise * (kind != model.TEXTURE),
            field.seed,
            (field.size or float(kind == model.TURBULENCE)) * metres,
            field.harmonic_damping,
            field.use_gravity_falloff,
            field.use_object_coords if kind == model.TEXTURE else not field.use_global_coords,
            field.use_2d_force,
            _TEXTURE_MODES[field.texture_mode],
            field.texture_nabla,
            _SIDES[field.z_direction],
            _FALLOFFS[field.falloff_type],
            field.distance_min * metres * field.use_min_distance,
            field.distance_max * metres,
            field.use_max_distance,
            field.falloff_power,
            field.radial_min * radial_unit * field.use_radial_min,
            field.radial_max * radial_unit,
            field.use_radial_max,
            field.radial_falloff,
            metres,
        )
        if kind != model.GUIDE:
            return settings
        radius = max(field.guide_minimum, 0.0) * metres
        falloff = {name: getattr(settings, name) for name in ("far", "ends", "power", "unit")}
        return FieldSettings(kind, model.CURVE, size=radius, near=radius, **falloff)

    def _why_ignored(self, field: Struct) -> str:
        """The cause and the remedy if the field cannot act at all, and otherwise ""."""
        if field.type not in _TYPES:
            label = field.bl_rna.properties["type"].enum_items[field.type].name
            usable = "Force, Wind, Vortex, Turbulence, Drag, Harmonic, Texture or Curve Guide"
            return f"it is of the type {label}. Use {usable}"
        if field.type == "GUIDE":
            has_path = self._is_guide and self._triangle_count
            return "" if has_path else "it has no curve to follow. Put the Curve Guide on a curve"
        if field.shape == "POINTS" and not self._vertex_count:
            return "it has no vertices to act from. Give it another Shape"
        if field.type != "TEXTURE":
            return ""
        if not field.texture:
            return "it has no texture. Give it one"
        if animated_paths(field.texture.original):
            return (
                "its texture has keys or drivers. Move the field instead, with Use Coordinates on"
            )
        is_direct = field.texture_mode == "RGB" and is_coloured(field.texture)
        return "" if is_direct or field.texture_nabla else "its Nabla is 0. Set that to about 0.025"

    def _ignored_settings(self, field: Struct) -> Iterator[str]:
        if field.type == "GUIDE":
            labels = (label for name, label in _PARTICLE_SETTINGS.items() if getattr(field, name))
            yield from (
                f"its guide's {label} is ignored. Shape the curve instead" for label in labels
            )
        elif field.use_absorption:
            yield "its field's Absorption is ignored. Limit the field with a Falloff instead"

    def _warn(self, text: str) -> None:
        self.context.warn_once(self.obj, text)
