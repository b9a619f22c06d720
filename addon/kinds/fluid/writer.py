"""Writing a fluid's frames to files as they are simulated, and showing them in the preview."""

import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import bpy

from ....core import disk
from ....core.errors import BakeError
from ....core.model.fluid import ParticleTrack, VolumeTrack
from ....core.settings.fluid import METHODS, method_of
from ...blender import tags
from ...blender.transaction import Transaction
from ...blender.types import ID, Object
from ...caches import frame_nodes, paths, store, volume_frames
from ...caches.clean_up import delete
from ...caches.references import NodeFrames, Reference, VolumeFrames, plays_frames
from ...read.context import BakeContext
from ...write.base import Display, Writer
from ...write.generated import (
    GeneratedBake,
    collection_beside,
    earlier_results,
    exchange_results,
    source_of,
)
from . import frame_files, players
from .reader import FluidReader

# A point's radius over the distance between particles. At this size a heap shows no holes.
_RADIUS_PER_PITCH = 0.62


class SequenceWriter(Writer):
    """Writes to a temporary folder, which is named after its content when the bake completes."""

    def __init__(self, reader: FluidReader, context: BakeContext) -> None:
        self._reader, self._context, self._obj = reader, context, reader.obj
        self._vdb = frame_files.openvdb(self._obj.name) if reader.kind == "SMOKE" else None
        self._has_drops = bool(getattr(reader.settings, "spray", 0.0))
        self._count = self._digest = 0
        self._materials = _materials_of(self._last_player())

    def peak_bytes(self) -> int:
        return 0

    def begin(self, transaction: Transaction) -> None:
        home = store.cache_folder_for("" if self._context.is_preview else self._context.blend_path)
        self.folder = store.unfinished_in(home)
        if self._context.is_preview:  # A new preview replaces the files of the last one.
            mark = f"preview-{zlib.crc32(self._reader.name.encode()):08x}"
            for earlier in list(home.glob(f"{mark}*")):
                disk.remove(earlier)
            self.folder = home / f"{mark}-{os.urandom(4).hex()}{tags.FRAMES_SUFFIX}"
        transaction.on_failure(delete, self.folder)

    def add(self, track: ParticleTrack | VolumeTrack) -> None:
        self._count += 1
        stem, metres = self.folder / f"frame{self._count}", self._context.metres
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if isinstance(track, VolumeTrack):
                digest = frame_files.write_volume(stem, track, metres, self._vdb)
            else:
                digest = frame_files.write_particles(stem, track, metres, self._has_drops)
        except (OSError, RuntimeError, KeyError) as error:
            raise self._unwritable(error) from None
        self._digest = zlib.crc32(digest.to_bytes(4), self._digest)

    def write(self, transaction: Transaction) -> Iterator[float]:
        name = store.content_name(self._obj.name, self._digest, tags.FRAMES_SUFFIX)
        folder = self.folder.with_name(name)
        try:
            if store.install(self.folder, folder):
                transaction.on_failure(delete, folder)
        except OSError as error:
            raise self._unwritable(error) from None
        if (last := self._last_player()) and (owner := source_of(last)) not in {None, self._obj}:
            # The first emitter has changed, so it takes over the old player with the artist's
            # edits.
            exchange_results(owner, self._obj, transaction)
        for obj in filter(_is_orphan, self._context.scene.objects):
            cause = "its emitter was deleted, so it still plays an old bake"
            self._context.warn(obj, f"{cause}. Delete it too, or hide it")
        for source in self._reader.objects:
            self._add_result_for(source, folder, transaction)
        yield 1.0

    def _add_result_for(self, source: Object, folder: Path, transaction: Transaction) -> None:
        """Hide an emitter behind a result. Only the first emitter's result is not empty."""
        name = f"{source.name} physbake"
        if source == self._obj:
            result, made = self.new_player(name)
        else:
            result, made = bpy.data.objects.new(name, bpy.data.meshes.new(name)), []
        bake = GeneratedBake.adopt(source, result, transaction)
        collection_beside(source, self._context.scene).objects.link(result)
        if source == self._obj:
            paths.point(reference_in(result), folder)
        bake.unmute()
        for each in (result, result.data, *(each for each in made if each.id_type != "MATERIAL")):
            transaction.name(each, name)

    def new_player(self, name: str) -> tuple[Object, list[ID]]:
        """Make the object that plays the frames. Also returns the other data made for it."""
        settings: Any = self._reader.settings
        spacing, context, source = settings.spacing / self._context.metres, self._context, self._obj
        sorts = ["SMOKE"] if self._vdb else [method_of(settings), "SPRAY"][: 1 + self._has_drops]
        # Prefer the material on the last result, then that on the emitter, and then a new default.
        earlier = self._materials
        theirs = [each for each in (*earlier[:1], source.active_material) if _suits(each, sorts[0])]
        materials, made = [], []
        for slot, sort in enumerate(sorts):
            kept = next(iter(theirs), None) if slot == 0 else next(iter(earlier[1:]), None)
            if not kept or (tags.is_tagged(kept) and tags.details_of(kept).get("sort") != sort):
                kept = players.new_material(name + " spray" * slot, sort, 10.0 * spacing)
                made.append(kept)
                tags.tag(kept, tags.FRAMES, sort=sort)
            materials.append(kept)
        timing = (context.frames, context.stretch)
        if self._vdb:
            return players.volume_player(name, *timing, materials[0]), made
        radius = 0.0
        if getattr(settings, "display", "SURFACE") == "POINTS":
            ratio = 0.5 if sorts[0] == "BEADS" else _RADIUS_PER_PITCH * METHODS[sorts[0]].pitch
            radius = spacing * ratio
        instance = source.physbake.grains.instance if radius else None
        options = players.PlayerSettings(*timing, radius, spacing, instance, self._has_drops)
        player = players.particle_player(name, options, materials)
        tags.tag(tree := player.modifiers[0].node_group, tags.FRAMES)
        return player, [*made, tree]

    def _last_player(self) -> Object | None:
        """The result that showed the last bake, whichever emitter it belonged to."""
        found = [each for source in self._reader.objects for each in earlier_results(source)]
        return next((each for each in found if each.material_slots), None)

    def _unwritable(self, error: Exception) -> BakeError:
        reason = getattr(error, "strerror", None) or error
        cause = f'its frames cannot be written to "{self.folder.parent}" ({reason})'
        return BakeError(self._obj.name, cause, "Check the folder's permissions and free space")


def reference_in(player: Object) -> Reference:
    """The reference to the folder of frames in an object from `new_player`."""
    if player.type == "VOLUME":
        return VolumeFrames(player.data)
    return NodeFrames(player.modifiers[0].node_group)


def _is_orphan(obj: Object) -> bool:
    """Whether the object is a player that still renders although its emitter was deleted."""
    if obj.hide_render or not (tags.has_role(obj, tags.RESULT) and plays_frames(obj)):
        return False
    source = tags.details_of(obj).get("source")
    return not (source and source.users_collection)


def _materials_of(player: Object | None) -> list[ID]:
    return [slot.material for slot in player.material_slots] if player else []


def _suits(material: ID | None, sort: str) -> bool:
    """Whether a material can show this sort of fluid. Smoke needs a volume shader."""
    if material is None or sort != "SMOKE":
        return material is not None
    nodes = material.node_tree.nodes if material.node_tree else ()
    return any(each.type == "OUTPUT_MATERIAL" and each.inputs["Volume"].links for each in nodes)


class SequenceDisplay(Display):
    """The preview's player, which reads a temporary folder. The emitters show as wireframes."""

    def __init__(self, reader: FluidReader, writer: SequenceWriter, evaluator: object) -> None:
        self._obj, made = writer.new_player(f"{reader.obj.name} preview")
        for each in (self._obj, self._obj.data, *made):
            tags.mark_scratch(each)
        reference_in(self._obj).point_to(writer.folder, "")
        self._frames, self._count = reader.context.frames, 0
        self._stretch = reader.context.stretch
        self._play(1)
        self._obj.hide_select = self._obj.hide_render = True
        collection_beside(reader.obj, reader.context.scene).objects.link(self._obj)
        for obj in (each for each in reader.objects if each.display_type != "WIRE"):
            obj[tags.SHOWN_AS], obj.display_type = obj.display_type, "WIRE"

    def show(self, tracks: Sequence[Any], index: int) -> None:
        self._play(len(tracks))

    def hide(self) -> None:
        """There is nothing to do. On a frame that is not ready, it holds the last one that is."""

    def _play(self, count: int) -> None:
        """Play only so many frames, since Blender reports an error for a file that is missing.

        It evaluates a new frame before the preview has simulated that.
        """
        if count == self._count:
            return
        self._count = count
        if self._obj.type == "VOLUME":
            volume_frames.play(self._obj.data, self._frames[:count], self._stretch)
        else:
            frame_nodes.set_frames(self._obj.modifiers[0].node_group, self._frames[:count])
