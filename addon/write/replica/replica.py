"""Plain copies of recorded objects, with the values that their channels need on each frame.

A replica has no constraints, drivers or inherited oddities, so every exporter and engine takes it
the same way. Whatever that leaves out of a mesh's motion goes into its shape keys.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ....core.arrays import Array
from ....core.geometry.transforms import compose, invert, split_scale, unscaled
from ....core.numerics.rotations import continuous_quaternions
from ....core.steps import Steps
from ...blender import arrays, tags
from ...blender.transaction import Transaction
from ...blender.types import ID, Object
from ...read import stack
from ...read.bones import rests_of
from ...read.context import BakeContext
from ..generated import source_of
from ..key_tolerance import bone_leeway, object_leeway, reduction_of
from ..parts import delete
from ..plain import plain_copy
from .recording import Actor, Recording
from .skeleton import Skeleton
from .skinned_mesh import KEYS_SHARE, Figure

_SHEARED, _NO_CHANGE = 2e-5, 2e-6
_CHANNELS = ("location", "rotation_quaternion", "scale")


class Keys(NamedTuple):
    rows: Array  # For each frame of the recording.
    tolerance: float = 0.0


class _Rig(NamedTuple):
    """The place of a generated armature among the actors, for a mesh that has none."""

    mesh: Object


class _Above(NamedTuple):
    """Likewise, of an empty that carries an armature."""

    rig: Object

    @property
    def name(self) -> str:
        return f"{self.rig.name} root"


class Replica:
    """Its objects are in no scene. They are deleted if the transaction fails."""

    def __init__(
        self,
        cast: Sequence[Actor],
        recording: Recording,
        context: BakeContext,
        is_riding: bool = False,
    ) -> None:
        """is_riding: its armatures are children of their sources, and need no keys to follow."""
        self._cast = {actor.source: actor for actor in cast}
        self._recording, self._context, self._is_riding = recording, context, is_riding
        self._placements = {each: np.array(recording.placements[each]) for each in self._cast}
        # An armature that has been given further bones plays its model's part too.
        self._understudies = {
            tags.details_of(each)["model"]: each
            for each in reversed(self._cast)
            if tags.has_role(each, tags.RESULT) and tags.details_of(each).get("model")
        }
        self._figures: dict[Object, Figure] = {}
        self._rigs: dict[Object, Object] = {}  # Of each figure that is skinned.
        self._skeletons: dict[Object, Skeleton] = {}
        self._poses: dict[Object, dict[str, dict[str, Array]]] = {}
        self._worlds: dict[Object, Array] = {}  # As they are played.
        self.objects: dict[Object, Object] = {}  # By their sources.
        self.keys: dict[ID, dict[str, Keys]] = defaultdict(dict)  # By their data paths.

    def build(self, transaction: Transaction) -> Steps[None]:
        self._transaction, context = transaction, self._context
        for source, actor in self._cast.items():
            if actor.shown.pose:
                poses = np.array(self._recording.poses[source])
                self._skeletons[source] = Skeleton(actor.shown, poses)
            elif actor.deforms:
                self._figures[source] = Figure(actor, self._recording, context, transaction)
        for figure in self._figures.values():
            yield from self._bind(figure)
        for source in self._cast:
            self._make(self._understudies.get(source, source))
            yield 0.0
        for source, figure in self._figures.items():
            obj = self.objects[source]
            values = yield from figure.shape(obj, self._worlds[self._rigs.get(source, source)])
            for block, rows in values.items():
                if rows.any():
                    self.keys[block.id_data][block.path_from_id("value")] = Keys(rows[:, None])
        for source, channels in self._poses.items():
            self._key_bones(source, channels)

    def rig_of(self, mesh: Object) -> Object:
        return self.objects[self._rigs[mesh]]

    def lift_scales(self) -> None:
        """Blender's glTF importer misplaces what hangs on the bones of a scaled armature, and
        whatever a mirrored one deforms. So an empty above it takes over its transform."""
        for source in self._poses:
            rig = self.objects[source]
            is_scaled = max(abs(each - 1.0) for each in rig.scale) > 1e-4
            has_load = any(child.parent_type == "BONE" for child in rig.children)
            if min(rig.scale) < 0.0 or (is_scaled and has_load):
                self.objects[_Above(source)] = above = bpy.data.objects.new("physbake", None)
                self._transaction.on_failure(delete, above)
                for name in ("parent", "parent_type", "parent_bone", "rotation_mode", *_CHANNELS):
                    setattr(above, name, getattr(rig, name))
                rig.parent, rig.parent_type, rig.matrix_basis = above, "OBJECT", Matrix()
                for name in (each for each in _CHANNELS if each in self.keys.get(rig, ())):
                    self.keys[above][name] = self.keys[rig].pop(name)

    def _bind(self, figure: Figure) -> Steps[None]:
        source, settings = figure.source, figure.settings
        model = stack.deforming_rig(self._cast[source].shown)
        rig = self._part_of(model) if model and model.pose else None
        makes_bones = settings.output == "BONES" and source in self._recording.simulated
        if rig not in self._skeletons:
            if not makes_bones:
                return
            rig, first = _Rig(source), figure.placements[0]
            self._skeletons[rig] = Skeleton(None, np.empty((len(figure.placements), 0, 4, 3)))
            unscaling = compose(invert(first), unscaled(first))
            self._placements[rig] = compose(figure.placements, unscaling)
        self._rigs[source] = rig
        model = self._cast[rig].shown if rig in self._cast else None
        yield from figure.bind(self._skeletons[rig], model, self._placements[rig][0])
        if makes_bones:
            yield from figure.make_bones(self._placements[rig])

    def _part_of(self, obj: Object) -> Object:
        source = source_of(obj) or obj
        return self._understudies.get(source, source)

    def _make(self, source: Object) -> Object:
        if source in self.objects:
            return self.objects[source]
        figure = self._figures.get(source)
        if skeleton := self._skeletons.get(source):
            obj = bpy.data.objects.new("physbake", skeleton.armature())
        else:
            actor = self._cast[source]
            data = figure.data if figure else actor.shown.data
            obj = plain_copy(actor.shown, data, actor.modifier_count if figure else 0)
        self._transaction.on_failure(delete, obj)
        self.objects[source], obj.rotation_mode = obj, "QUATERNION"
        if skeleton:
            self._poses[source] = skeleton.pose(obj, self._context.scene)
        if figure and source in self._rigs:
            obj.parent = rig = self._make(self._rigs[source])
            obj.matrix_parent_inverse = arrays.matrix_of(figure.to_rig)
            obj.modifiers.new("Armature", "ARMATURE").object = rig
            obj.modifiers.move(len(obj.modifiers) - 1, 0)
            figure.paint(obj)
        elif self._is_riding:
            self._ride(source, obj)
        else:
            self._place(source, obj)
        return obj

    def _ride(self, source: Object, obj: Object) -> None:
        obj.parent = leader = source.mesh if isinstance(source, _Rig) else source
        self._worlds[source] = placements = self._placements[source]
        offset = compose(invert(self._placements[leader][0]), placements[0])
        obj.matrix_parent_inverse = arrays.matrix_of(offset)

    def _place(self, source: Object, obj: Object) -> None:
        """It keeps its parent, unless that would shear it."""
        worlds, (parent, bone) = self._placements[source], self._parent_of(source)
        spaces = self._spaces(parent, bone) if parent else np.eye(4, 3)
        with np.errstate(all="ignore"):  # A parent may be scaled to nothing.
            local = compose(invert(spaces), worlds)
            turns, scales = split_scale(local)
            shear = abs(local[:, :3] - scales[..., None] * turns).max()
        if parent and shear <= _SHEARED * abs(scales).max():
            obj.parent = self.objects[parent]
            obj.parent_type, obj.parent_bone = ("BONE", bone) if bone else ("OBJECT", "")
        else:
            spaces, local, (turns, scales) = np.eye(4, 3), worlds, split_scale(worlds)
        played = np.concatenate([scales[..., None] * turns, local[:, 3:]], axis=1)
        self._worlds[source] = compose(spaces, played)
        quaternions = continuous_quaternions(turns[:, None], np.eye(1, 4))[:, 0]
        channels = dict(zip(_CHANNELS, (local[:, 3], quaternions, scales), strict=True))
        for name, rows in channels.items():
            setattr(obj, name, rows[0])
        moving = {
            name: rows
            for name, rows in channels.items()
            if np.ptp(rows, axis=0).max() > _NO_CHANGE * max(abs(rows).max(), 1.0)
        }
        is_leaf = source in self._cast and source not in self._skeletons
        share = reduction_of(self._context.output_of(source)) if is_leaf else 0.0
        for name, tolerance in object_leeway(obj, moving, share).items():
            self.keys[obj][name] = Keys(moving[name], tolerance)

    def _parent_of(self, source: Object) -> tuple[Object | None, str]:
        """The nearest that is in the replica, and its bone. Engines ignore a skin's own place."""
        child = source.mesh if isinstance(source, _Rig) else self._cast[source].shown
        while parent := child.parent:
            part = self._part_of(parent)
            if part in self._cast and part != source and part not in self._rigs:
                self._make(part)
                if part in self._worlds:  # Or the two are each other's parents by now.
                    is_on_bone = child.parent_type == "BONE" and parent.pose
                    has_bone = is_on_bone and child.parent_bone in parent.pose.bones
                    return part, child.parent_bone if has_bone else ""
            child = parent
        return None, ""

    def _spaces(self, parent: Object, bone: str) -> Array:
        if not bone:
            return self._worlds[parent]
        rig, skeleton = self.objects[parent], self._skeletons[parent]
        tail = rests_of(rig)[rig.pose.bones.find(bone)]
        tail[3] = rig.data.bones[bone].tail_local
        moves = skeleton.moves[:, skeleton.names.index(bone)]
        return compose(self._worlds[parent], compose(moves, tail))

    def _key_bones(self, source: Object, channels: dict[str, dict[str, Array]]) -> None:
        rig, output_of = self.objects[source], self._context.output_of
        outputs = [output_of(mesh) for mesh, own in self._rigs.items() if own == source]
        errors = [KEYS_SHARE * reduction_of(each) for each in outputs if each.output == "BONES"]
        share = min(errors) if errors else reduction_of(output_of(source))
        for name, tolerances in bone_leeway(rig, channels, share, self._context.scene).items():
            for channel, tolerance in tolerances.items():
                path = rig.pose.bones[name].path_from_id(channel)
                self.keys[rig][path] = Keys(channels[name][channel], tolerance)
