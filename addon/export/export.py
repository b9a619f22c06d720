"""Export: writing what a scene shows to a file that plays the same way in another program.

Alembic and USD store every vertex on every frame, so the scene is written directly. For glTF and
FBX it is recorded, and rebuilt as a replica of bones and shape keys. A take is one animation in the
file: a clip, or the whole shot. All changes to the scene are undone afterwards.
"""

import math
import shutil
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import bpy

from ...core.errors import BakeError
from ...core.settings.output import EXPORT_FORMATS
from ...core.steps import Steps, subtask
from ..blender import files, tags
from ..blender.evaluator import scratch_like
from ..blender.names import unused_name
from ..blender.signatures import Guard
from ..blender.stretching import suspend_stretching
from ..blender.transaction import Transaction
from ..blender.types import ID, Object, Scene
from ..caches.references import plays_frames, references_in
from ..convex.pieces import fitted_name, is_dynamic, piece_names
from ..read import stack
from ..read.context import BakeContext
from ..write import bakes
from ..write.clips import Clip, clips_on, show_clip, shown_clip
from ..write.generated import source_of
from ..write.replica.actions import lay_out
from ..write.replica.recording import RecordedObject, Recording
from ..write.replica.replica import Replica
from ..write.torn import open_closed_tears
from . import formats
from .bodies import Bodies
from .collection_instances import CollectionInstances
from .gltf_physics import Physics, add_physics
from .godot import add_missing_uvs, scale_to_metres, write_import_settings
from .instances import made_real, plays_instances
from .outdated import warn_of_edited_props, warn_of_missed_bakes
from .props import pieces_for, prop_of
from .y_up import convert_to_y_up


class Exporter:
    def __init__(
        self,
        context: BakeContext,
        objects: Sequence[Object],
        path: Path,
        engine: str,
        guard: Guard,
        limit_morphs: bool,
    ) -> None:
        """It writes the visible ones of `objects`, with their rigs and game colliders."""
        self._context, self._scene, self._path, self._engine = context, context.scene, path, engine
        self._guard = guard
        self._format = path.suffix.lower().removeprefix(".")
        if self._format not in EXPORT_FORMATS:
            remedy = f"End its name in .{', .'.join(EXPORT_FORMATS)}"
            raise BakeError(str(path), "it is of a type that cannot be written", remedy)
        formats.check_available(path)
        bakes.check_can_change(context.scene.objects)
        self._objects = _exported_objects(objects, context.scene)
        for obj in list(self._objects):
            if self._format in formats.GLTF | formats.FBX and plays_frames(obj):
                remedy = "Export fluids to Alembic or USD"
            elif self._format == "abc" and obj.type == "VOLUME":
                remedy = "Export smoke to USD"
            else:
                continue
            context.warn(source_of(obj) or obj, f"it is left out. {remedy}")
            self._objects.remove(obj)
        if not self._objects:
            remedy = "Show or select some objects"
            raise BakeError(context.scene.name, "there is nothing to export", remedy)
        characters = [obj for obj in self._objects if clips_on(obj)]
        if len(characters) > 1:
            cause = f'both it and "{characters[1].name}" have clips'
            raise BakeError(characters[0].name, cause, "Export one at a time, with Selected Only")
        self._character = next(iter(characters), None)
        shot = Clip(context.scene.name, context.frames, context.loops)
        self._takes = clips_on(self._character) or [shot]
        # Blender's glTF exporter misreads Frame Rate Base, so there the keys are spread instead.
        self._stretch = context.scene.render.fps_base if self._format in formats.GLTF else 1.0
        is_gltf = self._format in formats.GLTF
        self._limits_morphs = limit_morphs and is_gltf and engine == "PLAIN"
        self._is_for_godot = is_gltf and engine == "GODOT"
        self._is_y_up = self._format in formats.FBX and engine == "UNITY"
        self._expands_instances = engine != "PLAIN" and self._format in formats.GLTF | formats.FBX
        members = (each.shown for each in self._instances().members)
        contents = list(dict.fromkeys([*self._objects, *members]))
        dynamic = (prop_of(obj) for obj in contents if prop_of(obj) and is_dynamic(obj))
        for prop in () if self._is_for_godot else filter(None, dict.fromkeys(dynamic)):
            cause = "only glTF with the Engine Godot holds a Moving Body"
            context.warn(prop, f"{cause}. Make it a rigid body in the engine")
        warn_of_edited_props(contents, context)
        if not self._character:
            warn_of_missed_bakes(contents, context)
        self.written: list[Path] = []

    def run(self) -> Steps[None]:
        try:
            with Transaction() as trial:  # It is always undone.
                if self._character:
                    trial.on_failure(show_clip, self._character, shown_clip(self._character))
                    suspend_stretching(self._scene, trial)  # A clip has the frames of its action.
                if self._format in formats.GLTF | formats.FBX:
                    open_closed_tears(self._scene.objects, trial)
                    yield from self._write_replica(self._takes, self._path)
                else:
                    for take, path in self._file_for_each_take():
                        self._write_directly(take, path)
                        yield len(self.written) / len(self._takes)
        finally:
            bakes.refresh(self._scene)

    def _instances(self) -> CollectionInstances:
        return CollectionInstances(self._objects if self._expands_instances else ())

    def _file_for_each_take(self) -> Iterator[tuple[Clip, Path]]:
        """Pair each take with a path. The first gets the given one, and others "name@take"."""
        stem = self._path.stem
        for number, take in enumerate(self._takes):
            name = bpy.path.clean_name(take.name)
            is_taken = any(each.stem == f"{stem}@{name}" for each in self.written)
            path = self._path.with_stem(f"{stem}@{name}{f'_{number}' * is_taken}")
            yield take, path if number else self._path

    def _show(self, take: Clip) -> None:
        if self._character:
            show_clip(self._character, take.name)

    def _write_directly(self, take: Clip, path: Path) -> None:
        """Write one take to Alembic or USD."""
        scene = self._scene
        with Transaction() as trial:
            self._show(take)
            collection = bpy.data.collections.new("physbake export")
            trial.on_failure(bpy.data.collections.remove, collection)
            for obj in self._objects:
                collection.objects.link(obj)
            _borrow_names(self._names({source_of(obj) or obj: obj for obj in self._objects}), trial)
            trial.on_failure(_set_range, scene, range(scene.frame_start, scene.frame_end + 1))
            _set_range(scene, take.frames)
            with files.atomic_export(path, self._guard) as temporary:
                _copy_volumes(self._objects, temporary, trial)
                formats.write_points(temporary, scene, collection)
        self.written.append(path)

    def _write_replica(self, takes: Sequence[Clip], path: Path) -> Steps[None]:
        """Write takes to glTF or FBX: to one file if the format allows it, or else to one each."""
        context, recording = self._context, Recording()
        actors = [
            RecordedObject(obj, keeps_bake=True) for obj in self._objects if obj.type != "CURVES"
        ]
        for obj in (each for each in self._objects if each.type == "CURVES" and not self.written):
            context.warn(obj, "it is left out, since only Alembic and USD hold hair curves")
        instances = self._instances()
        for done, take in enumerate(takes):
            self._show(take)
            start, end = 0.5 * done / len(takes), 0.5 * (done + 1) / len(takes)
            yield from subtask(start, end, recording.add(take, actors, context))
            if instances.members:
                steps = instances.recording.add(take, instances.members, context)
                yield from subtask(end, end, steps)
        with Transaction() as trial:
            frames = [frame for take in takes for frame in take.frames]
            for actor in [each for each in actors if plays_instances(each.shown)]:
                recording.placements |= (real := made_real(actor.shown, frames, self._scene, trial))
                actors += map(RecordedObject, real)
                if real and not actor.shown.data.polygons:
                    actors.remove(actor)
            actors += instances.made_real(recording, trial)
            replica = Replica(actors, recording, context)
            yield from (0.6 for _ in replica.build(trial, self._limits_morphs))
            for instancer in instances.replaced:
                replica.objects[instancer].instance_type = "NONE"
            if self._is_for_godot:
                scale_to_metres(replica, context.metres)
            if self._format in formats.GLTF:
                replica.lift_scales()
            if self._stretch != 1.0:  # Then the keys lie between frames.
                replica.key_morphs_on_every_frame()
            # Blender's FBX exporter makes a take of each strip, rather than merging those of one
            # name. So several takes fit in a file only if exactly one object is animated.
            animated = sum(each.id_type == "OBJECT" for each in replica.keys)
            is_split = self._format in formats.FBX and len(takes) > 1 and animated != 1
            if not is_split:
                if self._is_y_up:
                    convert_to_y_up(replica, trial)
                if self._is_for_godot:
                    add_missing_uvs(replica.objects.values())
                laid = self._laid_out(takes)
                yield from (0.7 for _ in lay_out(replica, laid, trial, False, self._stretch))
                self._write(replica, recording, laid, path, trial)
        for take, own in self._file_for_each_take() if is_split else ():
            yield from self._write_replica([take], own)

    def _laid_out(self, takes: Sequence[Clip]) -> list[Clip]:
        """Give each take its name and frames in the file.

        A shot keeps its frames, while loops and clips start at 0. The FBX exporter plays all tracks
        of shape keys at once, so there the clips follow each other.
        """
        is_shot = not (self._character or takes[0].loop)
        start, laid = max(takes[0].frames[0], 0) if is_shot else 0, []
        for name, frames, loop in takes:
            suffix = "-loop" * (loop and self._engine == "GODOT" and not name.endswith("-loop"))
            name = fitted_name("", name, suffix)
            laid.append(Clip(name, range(start, start + len(frames)), loop))
            start += (len(frames) + 1) * (self._format in formats.FBX)
        return laid

    def _write(
        self,
        replica: Replica,
        recording: Recording,
        takes: Sequence[Clip],
        path: Path,
        trial: Transaction,
    ) -> None:
        """Put the replica into a scratch scene, and run Blender's exporter on that."""
        scene = scratch_like(self._scene)
        trial.on_failure(bpy.data.scenes.remove, scene)
        scene.unit_settings.scale_length = self._scene.unit_settings.scale_length
        scene.unit_settings.system = self._scene.unit_settings.system
        scene.render.frame_map_new = scene.render.frame_map_old  # The recording was stretched.
        scene.render.fps_base /= self._stretch
        first, last = takes[0].frames[0], max(take.frames[-1] for take in takes)
        scene.frame_start = math.floor(first * self._stretch)
        scene.frame_end = math.ceil(last * self._stretch)
        for obj in replica.objects.values():
            obj.hide_viewport = obj.hide_render = False
            scene.collection.objects.link(obj)
        scene.view_layers[0].update()  # This updates the matrices that the exporters read.
        scene.frame_set(scene.frame_start)
        bodies = Bodies(replica.objects, self._context) if self._is_for_godot else None
        names = self._names(replica.objects, bodies.pieces if bodies else ())
        _borrow_names(names, trial)
        physics = bodies.arrange(scene, recording.placements, trial) if bodies else Physics()
        for obj, name in names.items():
            # Only the replica uses it.
            if obj.data and obj.data.users == 1 and not obj.data.library:
                obj.data.name = f"{name} {obj.type.lower()}"
        # FBX names a lone take after the scene, whereas Godot names its root node after it.
        names_take = len(takes) == 1 and self._format in formats.FBX
        _borrow_names({scene: takes[0].name if names_take else self._scene.name}, trial)
        with files.atomic_export(path, self._guard) as temporary:
            if self._format in formats.GLTF:
                formats.write_gltf(temporary, scene)
                add_physics(temporary, physics)
            else:
                formats.write_fbx(temporary, scene, len(takes) > 1, self._is_y_up)
        if self._is_for_godot and any(replica.keys.values()):
            fps = self._scene.render.fps / self._scene.render.fps_base
            write_import_settings(path, fps, allows_lods=not replica.has_baked_mesh)
        self.written.append(path)

    def _names(
        self, written: Mapping[Object, Object], shapes: Container[Object] = ()
    ) -> dict[Object, str]:
        """The name that each object gets in the file. `written` maps their sources to them.

        An object takes its source's name, and a collider's piece follows the engine's naming rule.
        The pieces among `shapes` need no rule, since the file says what they are.
        """
        names: dict[Object, str] = {}
        numbers: dict[Object, Iterator[int]] = defaultdict(count)
        for source, obj in written.items():
            # The replica made it, without an original.
            if not isinstance(source, bpy.types.Object):
                names[obj] = source.name
                continue
            model = tags.has_role(source, tags.RESULT) and tags.details_of(source).get("model")
            names[obj] = (model or source).name
            if self._engine != "PLAIN" and (owner := prop_of(source)):
                naming = "PLAIN" if self._engine == "UNITY" or source in shapes else self._engine
                shape = tags.details_of(source)["shape"]
                names[obj] = next(piece_names(owner.name, shape, naming, numbers[owner]))
        return names


def _exported_objects(objects: Sequence[Object], scene: Scene) -> list[Object]:
    layer = bpy.context.view_layer if scene == bpy.context.scene else scene.view_layers[0]
    layer.update()
    shown = [obj for obj in objects if obj.visible_get(view_layer=layer) and not obj.hide_render]
    rigs = [rig for obj in shown if obj.type == "MESH" and (rig := stack.deforming_rig(obj))]
    pieces = pieces_for(shown, scene.objects)
    return list(dict.fromkeys([*shown, *rigs, *pieces]))


def _copy_volumes(objects: Sequence[Object], path: Path, trial: Transaction) -> None:
    """Copy volume files beside the export. USD only refers to them, and caches get deleted."""
    for obj in (each for each in objects if each.type == "VOLUME"):
        for reference in references_in(obj):
            copy = path.with_name(f"{path.stem}_volumes") / reference.path.name.partition(".")[0]
            shutil.copytree(reference.path, copy, dirs_exist_ok=True)
            trial.on_failure(reference.store, reference.text)
            reference.store(str(copy))


def _set_range(scene: Scene, frames: range) -> None:
    scene.frame_start, scene.frame_end = frames[0], frames[-1]


def _borrow_names(names: Mapping[ID, str], trial: Transaction) -> None:
    """Rename data-blocks, and any that hold their new names, until `trial` is undone."""
    changing = {
        made: name for made, name in names.items() if made.name != name and not made.library
    }
    for made, name in changing.items():
        blocks = bpy.data.objects if made.id_type == "OBJECT" else bpy.data.scenes
        holder = blocks.get((name, None))
        # The holder's new name is in the file too, if a collection instance shows it.
        for each, new in ((holder, unused_name(name, blocks)), (made, name)):
            with suppress(AttributeError):  # There is no holder, or it cannot be renamed.
                old, each.name = each.name, new
                trial.on_failure(setattr, each, "name", old)
