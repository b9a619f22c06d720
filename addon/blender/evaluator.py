"""Evaluating only as much of the artist's scene as a simulation reads.

Changing the frame makes Blender evaluate every visible object of a scene, and no hidden one. So the
add-on steps through a scratch scene instead. That holds an empty mesh, the anchor, whose modifiers
point at what is wanted. Blender then evaluates those things and whatever they depend on, hidden or
not, and nothing else. None of the artist's visibility flags has to be touched.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

import bpy

from .animation import animated_paths, drivers_of
from .arrays import is_sequence
from .instances import Shown, instances_children, members_of, shown_in
from .types import ID, Mesh, Object, Scene, Struct

_NAME = "physbake scratch"
# Blender is slow to find a free name among hundreds of modifiers, and to check a name among
# thousands, so a further anchor is made after this many.
_MODIFIERS_PER_ANCHOR = 200
# The settings that affect evaluation, which a scratch scene copies.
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
# The types of modifier that run Blender's own simulations.
_BLENDER_PHYSICS = {"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT", "FLUID", "PARTICLE_SYSTEM"}


class Evaluator:
    """Evaluates chosen objects on any frame. As a context manager, it cleans up on exit.

    Say what is needed with the `want_` methods, call `go_to`, and then read `evaluator[obj]`.
    """

    def __init__(self, scene: Scene, in_place: bool = False, samples: int = 1) -> None:
        """With `in_place`, evaluate the artist's scene itself: see `needs_own_scene`.

        samples: how many of the frames that `go_to` counts make one of the scene's.
        """
        self.original_scene, self._samples = scene, samples
        self._cleanup = ExitStack()
        self.made: list[ID] = []
        self._cleanup.callback(bpy.data.batch_remove, self.made)
        self._scene = scene if in_place else self.own(scratch_like(scene))
        self._add_anchor()
        self._layer = self._scene.view_layers[0]
        self._original_frame = (scene.frame_current, scene.frame_subframe)
        self._writes_back = self._moved = False
        self._placed: set[Object] = set()
        self._in_place = in_place
        self._shown: Shown | None = None  # The last evaluation's instances, once they are read.
        self._instancers: dict[Object, Object] = {}  # Each with the object that stands for it.
        # For each of the latter, the number of the last evaluation that has changed its instances.
        self._versions: dict[Object, int] = {}
        # For any object, the instancers that show it. Blender reports a deformation only of itself.
        self._showing: dict[Object, set[Object]] = defaultdict(set)
        self._evaluations = 0
        if in_place:
            self.update()  # Blender keeps point caches only in a graph that writes back.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self.restore_frame(*self._original_frame)
        finally:
            self._cleanup.close()

    def restore_frame(self, frame: int, subframe: float) -> None:
        """Restore the artist's data to its values on a frame. `close` then restores that frame."""
        self._original_frame = (frame, subframe)
        if self._writes_back and self._moved:
            # This also resets hidden objects, which the artist's own scene would not evaluate.
            self._moved = False
            self._scene.frame_set(frame, subframe=subframe)

    def own(self, made: ID) -> ID:
        """Delete this ID when the evaluator closes. Returns it."""
        self.made.append(made)
        return made

    def _add_anchor(self) -> None:
        self._anchor = self.own(bpy.data.objects.new(_NAME, self.own(bpy.data.meshes.new(_NAME))))
        self._scene.collection.objects.link(self._anchor)

    def want_transform(self, obj: Object) -> None:
        if obj not in self._placed:
            self._placed.add(obj)
            if len(self._placed) % _MODIFIERS_PER_ANCHOR == 0:
                self._add_anchor()
            self._anchor.modifiers.new(str(len(self._placed)), "HOOK").object = obj

    def want_pose(self, rig: Object) -> Struct:
        """Evaluate all the bones of an armature. Returns a request that `withdraw` can cancel."""
        modifier = self._anchor.modifiers.new(_NAME, "ARMATURE")
        modifier.object = rig
        # Without envelopes, Blender evaluates only the bones that the anchor has vertex groups for.
        modifier.use_bone_envelopes = True
        return modifier

    def withdraw(self, request: Struct) -> None:
        request.id_data.modifiers.remove(request)

    def want_mesh(self, obj: Object) -> None:
        self.want_transform(obj)
        name = f"{_NAME} {len(self._placed)}"
        # An unbound Surface Deform modifier does nothing but depend on its target's mesh.
        self._anchor.modifiers.new(name, "SURFACE_DEFORM").target = obj

    def want_instances(self, obj: Object) -> Object:
        """Have its instances listed. Returns their instancer, which is a copy if it is hidden."""
        if obj not in self._instancers:
            self._instancers[obj] = shown = self._show(obj)
            self._versions[shown] = self._evaluations
            for source in (shown, *members_of(obj)):
                self._showing[source].add(shown)
            for child in obj.children if instances_children(obj) else ():
                if shown == obj:
                    self.want_instances(child)
                else:
                    self._show(child, must_copy=True).parent = shown
        return self._instancers[obj]

    def _show(self, obj: Object, must_copy: bool = False) -> Object:
        if self._in_place:
            must_copy |= not obj.visible_get(view_layer=self._layer)
        is_keyed = "hide_viewport" in animated_paths(obj)
        shown = self.own(copy_of(obj)) if must_copy or is_keyed or obj.hide_viewport else obj
        if is_keyed:  # A driver overrules keys, and the sum of no variables is false.
            shown.driver_remove("hide_viewport")
            shown.driver_add("hide_viewport").driver.type = "SUM"
        if shown != obj:
            self.want_whole(shown)
        elif not self._in_place:
            self._scene.collection.objects.link(obj)
        return shown

    def instances(self) -> Shown:
        if self._shown is None:
            self._shown = shown_in(self._layer.depsgraph)
            for instancer, source, _ in (e for e in self._shown.sorts if e[0] in self._versions):
                self._showing[source].add(instancer)
        return self._shown

    def version_of(self, instancers: Iterable[Object]) -> int:
        """A number that rises whenever the instances of some instancers may have changed."""
        return max(map(self._versions.__getitem__, instancers))

    @contextmanager
    def _noting_changes(self, handlers: list[Callable[..., None]]) -> Iterator[None]:
        """Blender tells only a handler what an evaluation has changed."""

        def note(_: Scene, graph: Struct) -> None:
            for changed in self._showing.keys() & (each.id.original for each in graph.updates):
                self._versions |= dict.fromkeys(self._showing[changed], self._evaluations)

        self._evaluations, self._shown = self._evaluations + 1, None
        with ExitStack() as cleanup:
            if self._versions:
                handlers.append(note)
                cleanup.callback(handlers.remove, note)
            yield

    def want_whole(self, made: Object) -> None:
        """Evaluate one of the add-on's own objects, of any type, by linking it to the scene."""
        made.hide_viewport = False
        self._scene.collection.objects.link(made)

    def unlink(self, made: Object) -> None:
        """Undo `want_whole`."""
        self._scene.collection.objects.unlink(made)

    def want_values(self, owner: ID, paths: Iterable[str]) -> set[str]:
        """Evaluate the properties at these data paths, and return the keyed or driven ones.

        Blender evaluates a property only if something depends on it, so a driver is made to read
        it.
        """
        animated = animated_paths(owner).intersection(paths)
        for path in animated:
            target = self._anchor.driver_add("location", 0).driver.variables.new().targets[0]
            is_vector = is_sequence(owner.path_resolve(path))
            target.id, target.data_path = owner, path + "[0]" * is_vector
        return animated

    def go_to(self, frame: float) -> None:
        self._moved, frame = True, frame / self._samples
        with self._noting_changes(bpy.app.handlers.frame_change_post):
            self._scene.frame_set(math.floor(frame), subframe=frame % 1)

    def update(self) -> None:
        """Evaluate again after the data was edited, without playing the animation over the edits.

        From the first call on, the dependency graph is active: evaluating also writes animated
        values back to the artist's data. That is what lets an edit to a part of a pose keep the
        rest.
        """
        self._writes_back = True
        with self._noting_changes(bpy.app.handlers.depsgraph_update_post):
            self._layer.update()

    def __getitem__(self, original: ID) -> ID:
        """The evaluated copy of an ID."""
        return original.evaluated_get(self._layer.depsgraph)

    def mesh_copy(self, obj: Object) -> Mesh:
        """A new mesh with the object's evaluated shape and all its data layers."""
        return bpy.data.meshes.new_from_object(
            self[obj], preserve_all_data_layers=True, depsgraph=self._layer.depsgraph
        )


def copy_of(obj: Object) -> Object:
    """A local copy of an object, in no collection, that shares the object's mesh."""
    copy = obj.copy()
    if copy.override_library or copy.library:
        copy = copy.make_local()
    # A copy of an object with Blender's own physics joins the rigid body world, where it would
    # collide with its original.
    for collection in copy.users_collection if copy.rigid_body else ():
        collection.objects.unlink(copy)
    return copy


def needs_own_scene(scene: Scene) -> bool:
    """Whether objects would move differently in a scratch scene than in this one.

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


def evaluated_copies(scene: Scene, times: Iterable[float]) -> Iterator[Scene]:
    """The scene's own animated settings at each time, without the cost of its objects.

    Only a scene's own graph plays its animation, so this steps through an emptied copy.
    """
    copy = scene.copy()
    try:
        for items in (copy.collection.children, copy.collection.objects):
            for each in items[:]:
                items.unlink(each)
        copy.background_set = copy.camera = None
        if copy.rigidbody_world:
            copy.rigidbody_world.collection = copy.rigidbody_world.constraints = None
        for time in times:
            copy.frame_set(math.floor(time), subframe=time % 1)
            yield copy.evaluated_get(copy.view_layers[0].depsgraph)
    finally:
        bpy.data.scenes.remove(copy)


def scratch_like(scene: Scene) -> Scene:
    """A new, empty scene with the same frame range, frame rate and Simplify settings."""
    scratch = bpy.data.scenes.new(_NAME)
    for path in _SCENE_SETTINGS:
        holder, _, name = path.rpartition(".")
        setattr(scratch.path_resolve(holder) if holder else scratch, name, scene.path_resolve(path))
    return scratch
