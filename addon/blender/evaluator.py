"""Evaluating only as much of the artist's scene as the simulation reads.

A scratch scene holds one empty mesh, the anchor, whose modifiers point at what is wanted.
Blender then evaluates those things and whatever they depend on, hidden or not, and nothing
else. No visibility flag of the artist's has to be touched.
"""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Self

import bpy

from .animation import animated_paths, drivers_of
from .types import ID, Mesh, Object, Scene, Struct

_NAME = "physbake scratch"
_MODIFIERS_PER_ANCHOR = 200
_SCENE_SETTINGS = (
    "frame_end",
    "frame_start",
    "render.fps",
    "render.fps_base",
    "render.frame_map_old",
    "render.frame_map_new",
    "render.use_simplify",
    "render.simplify_subdivision",
)
_BLENDER_PHYSICS = {"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT", "FLUID", "PARTICLE_SYSTEM"}


class Evaluator:
    """A context manager. All that it makes is removed on exit."""

    def __init__(self, scene: Scene, in_place: bool = False) -> None:
        """in_place: evaluate the artist's scene itself; see `needs_own_scene`."""
        self._cleanup = ExitStack()
        self.made: list[ID] = []
        self._cleanup.callback(bpy.data.batch_remove, self.made)
        self._scene = scene if in_place else self.own(scratch_like(scene))
        self._add_anchor()
        self._layer = self._scene.view_layers[0]
        self._original_frame = (scene.frame_current, scene.frame_subframe)
        self._writes_back = self._moved = False
        self._placed: set[Object] = set()
        if in_place:
            self.update()  # Only a graph that writes back keeps point caches.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self.go_home(*self._original_frame)
        finally:
            self._cleanup.close()

    def go_home(self, frame: int, subframe: float) -> None:
        """Leave the artist's data as it is on that frame, which is now where it came from."""
        self._original_frame = (frame, subframe)
        if self._writes_back and self._moved:
            # Also for hidden objects, which the artist's own scene would not put right.
            self._moved = False
            self._scene.frame_set(frame, subframe=subframe)

    def own(self, made: ID) -> ID:
        self.made.append(made)
        return made

    def _add_anchor(self) -> None:
        self._anchor = self.own(bpy.data.objects.new(_NAME, self.own(bpy.data.meshes.new(_NAME))))
        self._scene.collection.objects.link(self._anchor)

    def want_transform(self, obj: Object) -> None:
        if obj not in self._placed:
            self._placed.add(obj)
            # Blender is slow to find a free name among hundreds, and to check one among thousands.
            if len(self._placed) % _MODIFIERS_PER_ANCHOR == 0:
                self._add_anchor()
            self._anchor.modifiers.new(str(len(self._placed)), "HOOK").object = obj

    def want_pose(self, rig: Object) -> Struct:
        """Returns the request, for `withdraw`."""
        modifier = self._anchor.modifiers.new(_NAME, "ARMATURE")
        modifier.object = rig
        modifier.use_bone_envelopes = True  # Otherwise it depends only on bones that it names.
        return modifier

    def withdraw(self, request: Struct) -> None:
        request.id_data.modifiers.remove(request)

    def want_mesh(self, obj: Object) -> None:
        self.want_transform(obj)
        name = f"{_NAME} {len(self._placed)}"
        self._anchor.modifiers.new(name, "SURFACE_DEFORM").target = obj  # Unbound, so idle.

    def want_whole(self, made: Object) -> None:
        """For an object of our own, of any type."""
        made.hide_viewport = False
        self._scene.collection.objects.link(made)

    def let_go(self, made: Object) -> None:
        """Undo `want_whole`."""
        self._scene.collection.objects.unlink(made)

    def want_values(self, owner: ID, paths: Iterable[str]) -> set[str]:
        """Settings, which are evaluated only if something depends on them. Returns those that
        are keyed or driven."""
        animated = animated_paths(owner).intersection(paths)
        for path in animated:
            target = self._anchor.driver_add("location", 0).driver.variables.new().targets[0]
            target.id, target.data_path = owner, path
        return animated

    def go_to(self, frame: float) -> None:
        self._moved = True
        self._scene.frame_set(math.floor(frame), subframe=frame % 1)

    def update(self) -> None:
        """Follow edits to the data, without playing the animation over them.

        From the first call on, evaluating also writes animated values back to the artist's data.
        That is what lets an edit to a pose keep the rest of it.
        """
        self._writes_back = True
        self._layer.update()

    def __getitem__(self, original: ID) -> ID:
        return original.evaluated_get(self._layer.depsgraph)

    def mesh_copy(self, obj: Object) -> Mesh:
        """A new mesh with the object's evaluated shape and all its layers."""
        return bpy.data.meshes.new_from_object(
            self[obj], preserve_all_data_layers=True, depsgraph=self._layer.depsgraph
        )


def needs_own_scene(scene: Scene) -> bool:
    """Whether things would move otherwise in a scratch scene.

    Blender's own physics takes its world from the scene, and a driver may read the scene.
    """
    if scene.rigidbody_world and scene.rigidbody_world.enabled:
        return True
    for obj in scene.objects:
        # A nodes modifier has `bakes` for its simulation zones.
        if any(m.type in _BLENDER_PHYSICS or getattr(m, "bakes", None) for m in obj.modifiers):
            return True
        for owner in (obj, obj.data, getattr(obj.data, "shape_keys", None)):
            if any(_reads_scene(curve.driver, scene) for curve in drivers_of(owner)):
                return True
    return False


def _reads_scene(driver: Struct, scene: Scene) -> bool:
    return "bpy." in driver.expression or any(
        each.type == "CONTEXT_PROP" or each.targets[0].id == scene for each in driver.variables
    )


def scratch_like(scene: Scene) -> Scene:
    scratch = bpy.data.scenes.new(_NAME)
    for path in _SCENE_SETTINGS:
        holder, _, name = path.rpartition(".")
        setattr(scratch.path_resolve(holder) if holder else scratch, name, scene.path_resolve(path))
    return scratch
