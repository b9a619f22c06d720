"""The places in a .blend that point at a cache, behind one interface.

Blender plays each type of cache by another means: a Mesh Cache modifier, a Volume, or Geometry
Nodes. Each keeps its path in another property.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import bpy

from ..blender import tags
from ..blender.types import ID, Object, Struct
from . import frame_nodes

FIRST_VOLUME, FIRST_SURFACE = "frame1.vdb", "frame1.ply"


class Reference(ABC):
    """A pointer to a cache. `holder` is the modifier, Volume or node group that has the path."""

    def __init__(self, holder: Struct) -> None:
        self.holder = holder

    @property
    def owner(self) -> ID:
        return self.holder.id_data

    @property
    @abstractmethod
    def text(self) -> str:
        """The path of the cache, as it is stored."""

    @abstractmethod
    def files(self) -> list[Path]:
        """All the files that it plays."""

    @abstractmethod
    def store(self, text: str) -> None:
        """Set the stored path."""

    @property
    def path(self) -> Path:
        return absolute(self.text, self.owner.library)

    def point_to(self, path: Path, blend: str) -> None:
        """Store the path relative to the file `blend`, or as it is if `blend` is empty."""
        if (text := relative(path, blend)) != self.text:
            self.store(text)


class PointCache(Reference):
    """A Mesh Cache modifier that plays a PC2 file."""

    @property
    def text(self) -> str:
        return self.holder.filepath

    def files(self) -> list[Path]:
        return [self.path]

    def store(self, text: str) -> None:
        self.holder.filepath = text


class VolumeFrames(Reference):
    """A Volume that plays a folder of VDB files. Its own path is that of the first frame."""

    @property
    def text(self) -> str:
        return self.holder.filepath.removesuffix(FIRST_VOLUME)[:-1]

    def files(self) -> list[Path]:
        folder = self.path
        return [folder / f"frame{index + 1}.vdb" for index in range(self.holder.frame_duration)]

    def store(self, text: str) -> None:
        self.holder.filepath = f"{text}/{FIRST_VOLUME}"


class NodeFrames(Reference):
    """A node group that plays a folder of PLY files.

    To Blender the path in a node is just text, which it neither remaps nor reports as missing. So
    the group also holds a Cache File ID that names the first frame.
    """

    @property
    def text(self) -> str:
        return self.holder.nodes[frame_nodes.FOLDER_NODE].string

    def files(self) -> list[Path]:
        folder, numbers = self.path, range(1, frame_nodes.frame_count(self.holder) + 1)
        endings = frame_nodes.endings_in(self.holder)
        return [folder / f"frame{number}{ending}" for number in numbers for ending in endings]

    def store(self, text: str) -> None:
        self.holder.nodes[frame_nodes.FOLDER_NODE].string = text

    @property
    def cache_file(self) -> ID | None:
        return tags.unchecked_details_of(self.holder).get("cache_file")

    def update_cache_file(self, blend: str, path: Path) -> None:
        """Point the Cache File at the cache's first frame. Only an operator can create one."""
        first = path / FIRST_SURFACE
        if self.cache_file is None or self.cache_file.users > 1:  # A copy of the group shares it.
            known = set(bpy.data.cache_files)
            bpy.ops.cachefile.open(filepath=FIRST_SURFACE)
            (made,) = set(bpy.data.cache_files) - known
            made.user_clear()
            tags.unchecked_details_of(self.holder)["cache_file"] = made
        assert self.cache_file
        self.cache_file.name, self.cache_file.filepath = path.name, relative(first, blend)


def references_in(obj: Object | None) -> Iterator[Reference]:
    if obj is not None:
        trees = (each.node_group for each in obj.modifiers if each.type == "NODES")
        yield from _among([obj], [obj.data] if obj.type == "VOLUME" else [], trees)


def all_references() -> list[Reference]:
    return list(_among(bpy.data.objects, bpy.data.volumes, bpy.data.node_groups))


def plays_frames(obj: Object) -> bool:
    return any(not isinstance(each, PointCache) for each in references_in(obj))


def _among(objects: Struct, volumes: Struct, trees: Struct) -> Iterator[Reference]:
    for obj in objects:
        yield from map(PointCache, filter(tags.reads_cache, obj.modifiers))
    players = (tree for tree in trees if tags.has_role(tree, tags.FRAMES))
    frames: list[Reference] = [*map(VolumeFrames, volumes)]
    frames += (NodeFrames(tree) for tree in players if frame_nodes.FOLDER_NODE in tree.nodes)
    yield from (each for each in frames if each.text.endswith(tags.FRAMES_SUFFIX))


def absolute(text: str, library: ID | None) -> Path:
    """Resolve a stored path, which has backslashes if the file was saved on Windows."""
    return Path(os.path.normpath(bpy.path.abspath(text.replace("\\", "/"), library=library)))


def relative(path: Path, blend: str) -> str:
    """The path in Blender's "//" form, relative to `blend`, or absolute if that is impossible."""
    with suppress(ValueError):  # It is on another drive.
        if blend:
            return f"//{Path(os.path.relpath(path, Path(blend).parent)).as_posix()}"
    return str(path)
