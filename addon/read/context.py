"""What a bake needs to know of the scene as a whole: its frame range and units.

The core works in SI units, so lengths and settings are converted here from Blender units.
"""

from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.errors import BakeError
from ...core.model.source import DURATION, TRAVEL, Sample
from ...core.model.tracks import Note
from ...core.settings.declare import KeyableSettings, Settings, Unit, specs
from ...core.settings.output import OutputSettings
from ...core.settings.timing import NEVER, SceneSettings
from ..blender import arrays, tags
from ..blender.evaluator import Evaluator
from ..blender.property_groups import shape_keys_of
from ..blender.stretching import stretch_of
from ..blender.types import Object, Scene, Struct
from ..blender.view_layer import excluded_from
from ..problems import Fix, FixableError, Problem
from .candidates import Candidates
from .colliding import Colliding
from .keys import KeyedSettings, in_si_units
from .timing import read_timing

Group = TypeVar("Group", bound=Settings)
_POINTER_UNITS = (Unit.COLLECTION, Unit.OBJECT)  # The core gets these as names.
# For the settings that name a part of their object: what it has of those.
_NAMED: dict[Unit, Callable[[Object], Container[str]]] = {
    Unit.VERTEX_GROUP: attrgetter("vertex_groups"),
    Unit.SHAPE_KEY: shape_keys_of,
}
_FADE_SECONDS = 0.25  # How long secondary motion takes to fade outside the bake's range.


class BakeContext:
    """The settings and the state that all readers and writers of one bake share."""

    def __init__(
        self, scene: Scene, warnings: list[str], is_still_life: bool = False, **timing: Any
    ) -> None:
        """Read the scene's settings.

        warnings: the list to which the bake adds its warnings.
        is_still_life: simulate just the current frame, with everything at rest.
        timing: values in SI units that replace the scene's settings.
        """
        tags.check_version(scene, scene.physbake.version)
        self.scene, self.is_still_life = scene, is_still_life
        self._warnings = warnings
        self.solids: set[Object] = set()  # The scene's dynamic solids, if any is being baked.
        self.absent: set[Object] = set()  # Simulated objects that Update knows to be out of reach.
        self.to_sew: set[Object] = set()  # For Sew: its garments. Other cloth then holds still.
        self.excluded, self.colliding = excluded_from(scene), Colliding()
        self._candidates: dict[frozenset[Struct | None], Candidates] = {}
        self._known: dict[Any, Any] = {}  # Settings that were read already, by their values.
        self.metres = scene.unit_settings.scale_length  # Metres per Blender unit.
        self.keys = KeyedSettings(scene, scene.frame_current, self.metres)
        self._follows_keys, self._timing = False, np.empty((0, 4))
        self._overruled = timing.keys()
        self.settings = replace(self.read(SceneSettings, scene.physbake, "the timing"), **timing)
        self.blend_path: str = bpy.data.filepath  # Caches go beside it.
        self.is_clip = self.is_preview = False
        self.in_window = False  # Slow solving then goes to a worker process.
        self.is_measured = False  # A report wants the quality of the result.
        # The vertex offsets of each frame, for the meshes whose bake a replica will show.
        # A mesh that has them as shape keys already has an empty list.
        self.deferred_offsets: dict[Object, list[Array]] = {}

        holder = scene if self.settings.use_scene_range else self.settings
        self.frames = range(holder.frame_start, holder.frame_end + 1)
        if is_still_life:
            self.frames = range(scene.frame_current, scene.frame_current + 1)
        if not self.frames:
            cause = f"the bake ends on frame {holder.frame_end}, before it starts"
            raise BakeError(scene.name, cause, "Put End after Start")
        self.samples = 1  # How many of `frames` make one frame of the scene. See `subdivide`.
        self.loops = self.settings.loop and len(self.frames) > 1
        self.frame_time = self._seconds_of(self.settings.time_scale)
        self.fade_frames = max(round(_FADE_SECONDS * scene.render.fps / scene.render.fps_base), 1)

    def subdivide(self) -> None:
        """From now on, count each of the scene's Samples as a frame, as under Time Stretching."""
        self.samples = count = self.settings.samples
        self.frames = range(count * self.frames[0], count * self.frames[-1] + 1)
        self.frame_time, self.fade_frames = self.frame_time / count, count * self.fade_frames

    @property
    def stretch(self) -> float:
        """The animation frames that pass in one of `frames`."""
        return stretch_of(self.scene) / self.samples

    def scene_frame(self, frame: int) -> int:
        """The frame of the scene in which one of `frames` lies, for messages."""
        return frame // self.samples

    def evaluator(self, in_place: bool = False) -> Evaluator:
        """A new one, which counts frames as `frames` does."""
        return Evaluator(self.scene, in_place, self.samples)

    def follow_keys(self) -> None:
        """From now on, read a keyed setting as it is on the first frame.

        This evaluates the scene, which a panel or an overlay must not do.
        """
        self.keys, self._follows_keys = (
            KeyedSettings(self.scene, self.frames[0], self.metres, self.samples),
            True,
        )
        if (rows := read_timing(self.scene, self.frames, self.samples)) is not None:
            rows[:, 1:] = (
                self.settings.travel if "travel" in self._overruled else rows[:, 1:] * self.metres
            )
            scale, x, y, z = rows[0].tolist()
            self.settings = replace(self.settings, time_scale=scale, travel=(x, y, z))
            self.frame_time, self._timing = self._seconds_of(scale), rows

    def _seconds_of(self, time_scale: float) -> float:
        """Those that a frame simulates. Time Stretching slows the physics with the animation."""
        render = self.scene.render
        return time_scale * render.fps_base / render.fps * self.stretch

    def timing_on(self, index: int) -> Sample:
        """The scene's own keyed channels on a frame, counted from 0."""
        if not len(self._timing):
            return {}
        row, is_new = self._timing[index], self._timing[index] != self._timing[0]
        duration = {DURATION: np.array([self._seconds_of(row[0])])} if is_new[0] else {}
        return duration | ({TRAVEL: row[1:]} if is_new[1:].any() else {})

    @cached_property
    def present(self) -> set[Object]:
        """The scene's objects that take part."""
        return set(self.scene.objects) - self.excluded

    def candidates_in(self, collections: Iterable[Struct | None]) -> Candidates:
        """The objects of some Colliders collections, where None stands for the whole scene."""
        if (key := frozenset(collections)) not in self._candidates:
            groups = (each.all_objects if each else self.scene.objects for each in key)
            present = set().union(*groups) - self.absent - self.excluded
            self._candidates[key] = Candidates(list(present), self.colliding)
        return self._candidates[key]

    def colliders_for(self, obj: Object) -> list[Object]:
        """The colliders that an object's Colliders collection, or else the scene, has."""
        return self.candidates_in([obj.physbake.colliders]).colliders

    def warn(self, obj: Object | Scene, text: str, fix: Fix | None = None) -> None:
        self._warnings.append(problem := Problem.about(obj.name, text))
        problem.fix = fix

    def warn_once(self, obj: Object, text: str) -> None:
        if Problem.about(obj.name, text) not in self._warnings:
            self.warn(obj, text)

    def note(self, obj: Object, note: Note, frame: int) -> None:
        """Turn a solver's note about a frame into a warning."""
        frame = self.scene_frame(frame)
        problem = Problem.about(obj.name, f"on frame {frame} {note.cause}. {note.remedy}")
        problem.frame = frame
        problem.places = None if note.places is None else note.places / self.metres
        self._warnings.append(problem)

    def read(self, settings: type[Group], group: Struct, where: str) -> Group:
        """A property group's values as settings in SI units. `where` names it in messages."""
        values: dict[str, Any] = {}
        for name, spec in specs(settings).items():
            value = getattr(group, name)
            if spec.unit in _POINTER_UNITS:
                value = getattr(value, "name", "")
            elif value and spec.unit in _NAMED and value not in _NAMED[spec.unit](group.id_data):
                cause = f'{where} needs the {spec.unit.value} "{value}", which is missing'
                remedy = f"Pick another {spec.unit.value.split()[1]} for its {spec.label}, or none"
                fix = Fix("Use None", group.path_from_id(name), "")
                raise FixableError(group.id_data.name, cause, remedy, fix)
            values[name] = in_si_units(value, spec, self.metres)
        if self._follows_keys and issubclass(settings, KeyableSettings):
            values |= self.keys.first_values(settings, group)
        try:
            key = (settings, *values.values())
            # Thousands of bodies may have equal settings.
            if key not in self._known:
                self._known[key] = settings(**values)
            return self._known[key]
        except BakeError:
            label, value = next(
                (s.label, values[n]) for n, s in specs(settings).items() if not s.admits(values[n])
            )
            cause, remedy = f"{label} is {value} in {where}", "Set it to a number within its range"
            raise BakeError(group.id_data.name, cause, remedy) from None

    def release_of(self, group: Struct) -> int:
        """The group's Release Frame, counted from the bake's first, or NEVER if past its end."""
        is_set = group.is_property_set("release_frame")
        release = max(self.samples * group.release_frame - self.frames[0], 0) if is_set else 0
        return release if release < len(self.frames) else NEVER

    def output_of(self, obj: Object) -> OutputSettings:
        """The object's Output settings, or the defaults where nothing will be kept."""
        if self.is_still_life or self.is_preview or not tags.has_settings(obj):
            return OutputSettings()
        return self.read(OutputSettings, obj.physbake, "its Output")

    def check_release(self, obj: Object, release: int) -> None:
        if release >= len(self.frames) - 1 > 0:
            cause = "its Release Frame is not before the end"
            self.warn(obj, f"it only follows its animation, because {cause}")

    def placement(
        self, evaluator: Evaluator, obj: Object, frame: int, stand_in: Object | None = None
    ) -> Array:
        """The (4, 3) transform from an object's or a stand-in's space to the world, in metres."""
        return self.in_metres(evaluator[stand_in or obj].matrix_world, obj, frame)

    def in_metres(self, matrix: Struct, obj: Object, frame: int) -> Array:
        """A world matrix as a (4, 3) transform in metres. A singular one raises a BakeError."""
        largest = max(map(abs, matrix.to_scale()))
        if abs(matrix.determinant()) <= 1e-12 * largest**3:
            cause = f"its scale is zero on frame {self.scene_frame(frame)}"
            raise BakeError(obj.name, cause, "Give it and its parents a size on every axis")
        return self.finite(arrays.transform_of(matrix), obj, frame) * self.metres

    def finite(self, values: Array, obj: Object, frame: int) -> Array:
        """Return the values, or raise a BakeError if any is NaN or infinite."""
        if not np.isfinite(values).all():
            frame = self.scene_frame(frame)
            cause = f"it has coordinates that are not numbers (NaN or infinite) on frame {frame}"
            raise BakeError(obj.name, cause, "Mend or delete those vertices, bones or keys")
        return values
