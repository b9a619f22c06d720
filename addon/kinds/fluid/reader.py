"""Reading liquids, grains and smoke. Emitters of one method or material form one body."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import bpy
import numpy as np

from ....core.arrays import Array
from ....core.errors import BakeError
from ....core.geometry.normals import area_vectors, enclosed_volume
from ....core.geometry.transforms import transform_points
from ....core.model.fluid import Emitter, Flow, Grains, Liquid, Smoke, emission_of
from ....core.model.scene import TrackCollider
from ....core.settings.collider import ColliderSettings
from ....core.settings.fluid import METHODS, SMOKE_BYTES_PER_CELL, method_of
from ....core.steps import Steps
from ....core.world.kinds import KINDS
from ...blender import arrays, instances, memory
from ...blender.evaluator import Evaluator
from ...blender.settings import group_of
from ...blender.types import Object
from ...read.base import BodyReader, Moment
from ...read.collider import ColliderReader
from ...read.context import BakeContext
from ...read.dependence import Node
from ...read.earlier import earlier_bodies, earlier_solids, tracked_bodies
from ...read.start_state import start_of

_BYTES_PER_VOXEL = 12  # For each voxel of an emitter's AABB, while the emitter is being filled.
# For the memory estimate: smoke fills at least this many times the volume of its emitters' AABBs.
_PLUME_VOLUME_RATIO = 20.0
# The settings that a body takes from its first emitter alone.
_SHARED = ("spacing", "viscosity", "density", "friction", "buoyancy", "vorticity", "display")


class FluidReader(BodyReader):
    """Reads all the emitters and drains of one body of fluid."""

    body_class: ClassVar[Any]
    feels_fields = True

    @classmethod
    def of(cls, objects: Sequence[Object], context: BakeContext) -> list[Self]:
        kind, groups = KINDS[cls.kind], defaultdict[str, dict[Object, Any]](dict)
        for obj in objects:
            settings = context.read(kind.settings, group_of(obj, cls.kind), kind.choice.label)
            groups[cls._body_key(settings)][obj] = settings
        return [cls(group, context) for group in groups.values()]

    @staticmethod
    def _body_key(settings: Any) -> str:
        """Emitters with the same key flow as one body."""
        return ""

    def __init__(self, settings: dict[Object, Any], context: BakeContext) -> None:
        # The first emitter's settings apply to the whole body, and its result object shows it.
        self._objects = sorted(settings, key=lambda obj: _ROLES.index(_role_of(settings[obj])))
        super().__init__(self._objects[0], context)
        self._emitter_settings = [settings[obj] for obj in self._objects]
        self.settings, self.name = self._emitter_settings[0], f"{self.name}\0{self.kind}"
        if _role_of(self.settings) == "DRAIN":
            cause = "it is a drain, and nothing of its method or material flows"
            raise BakeError(self.obj.name, cause, "Untick Drain, or give another mesh the same")
        for obj, own in settings.items():
            self._check(obj, own)
        self._mesh_readers = [ColliderReader(obj, context) for obj in self._objects]
        self._volumes = [self._volumes_of(obj, own) for obj, own in settings.items()]
        self._check_memory()

    def _check(self, obj: Object, own: Any) -> None:
        """Refuse an emitter without faces, and warn if the first one overrides its settings."""
        if not obj.data.polygons and not obj.modifiers:
            raise BakeError(obj.name, "it has no faces", "Give it some, or remove its kind")
        if instances.may_instance(obj):
            self.context.warn(obj, "only its own faces emit. Realize any instances that should too")
        unlike = [n for n in _SHARED if getattr(own, n, 0) != getattr(self.settings, n, 0)]
        if unlike and unlike != ["spacing"] and _role_of(own) != "DRAIN":
            self.context.warn(obj, f'it flows with "{self.obj.name}", whose {unlike[-1]} counts')

    @property
    def objects(self) -> list[Object]:
        return self._objects

    def _volumes_of(self, obj: Object, own: Any) -> tuple[float, float]:
        """The volume that an emitter is expected to fill, and that of its AABB, in m³."""
        placement = arrays.transform_of(obj.matrix_world) * self.context.metres
        points = transform_points(placement, arrays.positions_of(obj.data))
        triangles = arrays.triangles_of(obj.data)
        if not (len(triangles) and np.isfinite(points).all()):
            return 0.0, 0.0
        sides = np.ptp(points, axis=0)
        box = float(np.prod(np.maximum(sides, 0.02 * sides.max())))
        if _role_of(own) == "START":
            return min(abs(enclosed_volume(points, triangles)), box), box
        if _role_of(own) == "DRAIN":
            return 0.0, box
        speed = math.hypot(*own.velocity) or math.sqrt(9.81 * np.linalg.norm(sides))
        area = np.linalg.norm(area_vectors(points, triangles), axis=1).sum() / 6.0
        # A drain may limit the volume of an inflow, so only its first second is counted.
        return area * speed * min(len(self.context.frames) * self.context.frame_time, 1.0), box

    def _check_memory(self) -> None:
        """Refuse a body that would not fit in memory, and suggest a Spacing that would."""
        needed, self._usable = self.solver_bytes(), memory.usable_memory()
        if needed > self._usable:
            spacing = self.settings.spacing / self.context.metres
            fitting = 1.1 * spacing * (needed / self._usable) ** (1.0 / 3.0)
            cause = f"a Spacing of {spacing:.3g} needs about {needed / 1e9:,.1f} GB of memory"
            cause += f", and {self._usable / 1e9:.1f} GB is free"
            raise BakeError(self.obj.name, cause, f"Use a Spacing of {fitting:.2g} or more")

    def own_colliders(self) -> list[Object]:
        return [obj for obj in self.candidates.colliders if obj not in self._objects]

    def colliders(self) -> list[Object]:
        found = dict.fromkeys([*self.own_colliders(), *earlier_solids(self), *earlier_bodies(self)])
        return [obj for obj in found if obj not in self._objects]

    def meets(self) -> frozenset[str]:
        """With the emitters of other fluids. A fluid has the name of its first one."""
        others = (obj for obj in self.partners(["LIQUID", "GRAINS"]) if obj not in self._objects)
        tracked = (each.name for each in tracked_bodies(self))
        return super().meets().union(tracked, (obj.name_full for obj in others))

    def leaders(self) -> list[Node]:
        return []

    def watch(self, evaluator: Evaluator) -> None:
        for mesh in self._mesh_readers:
            mesh.watch(evaluator)

    def describe(self, evaluator: Evaluator) -> Steps[Flow]:
        pairs = zip((evaluator[obj] for obj in self._objects), self._emitter_settings, strict=True)
        self._volumes = [self._volumes_of(obj, own) for obj, own in pairs]
        self._check_memory()  # Check again, now with the modifiers applied.
        emitters, rests, first = [], [], 0
        for mesh, own in zip(self._mesh_readers, self._emitter_settings, strict=True):
            shape = yield from mesh.describe(evaluator)
            rows, gives = slice(first, first + len(shape.rest)), emission_of(own)
            emitters.append(
                Emitter(
                    mesh.obj.name, rows, shape.triangles, _role_of(own), own.velocity, gives, own
                )
            )
            rests.append(shape.rest)
            first = rows.stop
        rest, start = np.concatenate(rests), start_of(self.obj, self.kind, (-1, 3), self.context)
        start = None if start is None else start + rests[0].mean(axis=0)
        return self.body_class(
            self.name, rest, tuple(emitters), self.meets(), self._usable, self.settings, start
        )

    def start_states(self, body: Flow, moment: Moment) -> dict[Object, Array]:
        """Grains that are shown one by one keep their places, from the first emitter's middle."""
        if getattr(self.settings, "display", "SURFACE") == "SURFACE":
            return {}
        return {self.obj: moment.track.points - body.rest[body.emitters[0].rows].mean(axis=0)}

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        flows = np.array([self.context.keys.now(each).flow for each in self._emitter_settings])
        return {
            "cage": np.concatenate(
                [m.sample(evaluator, frame)["surface"] for m in self._mesh_readers]
            ),
            "flows": flows,
        }


class _ParticleReader(FluidReader):
    def __init__(self, settings: dict[Object, Any], context: BakeContext) -> None:
        if bpy.app.version < (4, 5):
            cause = f"its bake plays through a node that Blender {bpy.app.version_string} lacks"
            raise BakeError(next(iter(settings)).name, cause, "Use Blender 4.5 or later")
        super().__init__(settings, context)
        from ....core.solvers.fluid.solver import method_class

        # Import the solver now, so that its kernels compile with the rest.
        method_class(method_of(self.settings))

    def watch(self, evaluator: Evaluator) -> None:
        super().watch(evaluator)
        if not self.context.solids.isdisjoint({*earlier_solids(self)} - {*self._objects}):
            cause = "a simulation moves it or one of its colliders"
            self.context.warn(self.obj, f"it cannot push the rigid bodies here, because {cause}")

    def track_collider(self) -> TrackCollider:
        from ....core.solvers.fluid.track_collider import ParticleCollider

        pitch = METHODS[method_of(self.settings)].pitch * self.settings.spacing
        friction = getattr(self.settings, "friction", 0.0)
        density = self.settings.density if self.kind == "LIQUID" else 0.0
        contact = ColliderSettings(friction=friction)
        return ParticleCollider(self.name, contact, pitch, liquid_density=density)

    @staticmethod
    def _body_key(settings: Any) -> str:
        return method_of(settings)

    def solver_bytes(self) -> int:
        """The memory for the particles, and for the voxels with which the emitters are filled."""
        (volume, box), facts = np.sum(self._volumes, axis=0), METHODS[method_of(self.settings)]
        need = volume * facts.bytes + box * _BYTES_PER_VOXEL
        return int(need / (facts.pitch * self.settings.spacing) ** 3)


class LiquidReader(_ParticleReader):
    kind, body_class = "LIQUID", Liquid


class GrainsReader(_ParticleReader):
    kind, body_class = "GRAINS", Grains


class SmokeReader(FluidReader):
    kind, body_class = "SMOKE", Smoke

    def solver_bytes(self) -> int:
        _, box = np.sum(self._volumes, axis=0)
        return int(_PLUME_VOLUME_RATIO * box * SMOKE_BYTES_PER_CELL / self.settings.spacing**3)


READERS = {each.kind: each for each in (LiquidReader, GrainsReader, SmokeReader)}
# The order of a body's emitters. A START emitter is filled once.
_ROLES = ("START", "INFLOW", "DRAIN")


def _role_of(settings: Any) -> str:
    if getattr(settings, "drain", False):
        return "DRAIN"
    return "INFLOW" if getattr(settings, "inflow", False) else "START"
