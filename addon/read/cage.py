"""Reading the cage of a mesh on each frame.

The cage is the mesh that is simulated: the result of the first modifiers, up to the point that
stack.py chooses. Blender can only evaluate a whole modifier stack, so the cage is read from a
stand-in, which is a temporary copy of the object without the later modifiers.
"""

from collections.abc import Collection

import bpy
import numpy as np

from ...core.arrays import Array, Floats, Points, Points32, Transforms, Triangles
from ...core.errors import BakeError
from ...core.geometry.skinning import bind, skin
from ...core.geometry.transforms import compose, invert
from ...core.steps import Steps
from ..blender import arrays
from ..blender.evaluator import Evaluator, copy_of
from ..blender.types import Mesh, Object, Struct
from ..problems import Fix, FixableError
from ..write.shape_keys import fix_keys, has_only_baked_keys
from . import stack
from .context import BakeContext
from .ignored import warn_of_ignored
from .live_weights import LiveWeights, painting_length
from .remade import remake
from .weights import Weights, read_weights


def copy_without_keys(obj: Object) -> Mesh:
    """A copy of the object's mesh in the shape of its Basis, without shape keys."""
    mesh = bpy.data.meshes.new_from_object(obj)
    if key := obj.data.shape_keys:
        mesh.vertices.foreach_set("co", arrays.read(key.reference_key.points, "co", 3).ravel())
    return mesh


def stand_in_for(obj: Object, evaluator: Evaluator, modifier_count: int) -> Object:
    """A temporary mesh object with only the object's first modifiers, remade if its cage is."""
    copy = evaluator.own(copy_of(obj))
    for modifier in copy.modifiers[modifier_count:]:
        copy.modifiers.remove(modifier)
    # Blender would copy all the baked keys to evaluate it, even though they are muted.
    if has_only_baked_keys(obj):
        copy.data = evaluator.own(copy_without_keys(obj))
    elif fixes := fix_keys(obj):
        copy.data = evaluator.own(obj.data.copy())
        for block in fixes:
            copy.data.shape_keys.key_blocks[block.name].mute = True
    return remake(copy, obj, evaluator) if stack.is_remade(obj) else copy


class Cage:
    """The positions of a mesh's cage, from a stand-in that Blender evaluates.

    If the cage is deformed by just one ordinary armature, the stand-in has no modifiers at all and
    the core does the skinning.
    """

    def __init__(self, obj: Object, context: BakeContext) -> None:
        self.obj = obj
        self._context = context
        # A reader sets this if it knows that the object never moves.
        self.fixed_placement: Array | None = None
        self.live: LiveWeights | None = None
        self.is_plain = stack.is_plain(obj)
        modifiers = stack.shaping_modifiers(obj)
        self._rig = modifiers[0].object if self.is_plain and modifiers else None
        # An estimate, until `describe` has run.
        self.vertex_count = len(obj.data.vertices) if obj.type == "MESH" else 0
        if settings := stack.cage_settings(obj):
            self._check_place(settings)
            warn_of_ignored(obj, settings, context)

    def _check_place(self, settings: Struct) -> None:
        """Report a choice of the cage's place in the stack that cannot be followed."""
        obj = self.obj
        if settings.stack_place == "AUTO":
            return
        if (chosen := stack.chosen_length(obj)) is None:
            cause = f'it is simulated after the modifier "{settings.last_modifier}", which it lacks'
            fix = Fix("Automatic", settings.path_from_id("stack_place"), "AUTO")
            raise FixableError(obj.name, cause, "Pick another under Simulated Mesh", fix)
        if chosen < (length := stack.cage_length(obj)):
            name = obj.modifiers[length - 1].name
            self._context.warn(obj, f'it is simulated after "{name}", because that animates it')

    def watch(self, evaluator: Evaluator, groups: Collection[str] = ()) -> None:
        """groups: those whose weights it should follow from frame to frame."""
        if length := painting_length(self.obj, groups):
            painted = stand_in_for(self.obj, evaluator, max(length, stack.cage_length(self.obj)))
            self.live = LiveWeights(painted, groups, evaluator)
        kept = 0 if self.is_plain else stack.cage_length(self.obj)
        self.stand_in = stand_in_for(self.obj, evaluator, kept)
        evaluator.want_mesh(self.stand_in)
        # The stand-in moves as the object does, unless Blender's physics moves that.
        self._mover = self.obj if self.obj.rigid_body else self.stand_in
        evaluator.want_transform(self._mover)
        if self._rig:
            evaluator.want_pose(self._rig)

    def describe(self, evaluator: Evaluator, groups: set[str]) -> Steps[Weights]:
        """Bind the cage to its armature. Returns the weights of its bones and of `groups`."""
        bones = list(self._rig.pose.bones) if self._rig else []
        deforming = {bone.name for bone in bones if bone.bone.use_deform}
        mesh = evaluator.own(evaluator.mesh_copy(self.stand_in))
        self.vertex_count = len(mesh.vertices)
        if self.obj.type != "MESH" and not mesh.polygons:
            remedy = "Give it a Fill, an Extrude or a Bevel, or make it a Rope"
            raise BakeError(self.obj.name, "it shows no surface", remedy)
        if not self.vertex_count:
            raise BakeError(self.obj.name, "it has no vertices", "Give it some, or remove its kind")
        self._mesh = mesh
        weights = yield from read_weights(self._context.scene, mesh, deforming | groups)
        if self.live and len(evaluator[self.live.stand_in].data.vertices) != self.vertex_count:
            cause = "its weights do not follow its modifiers, since those change its vertices too"
            self._context.warn(self.obj, f"{cause}. Move the painting one up")
            self.live = None
        self._first_weights = self.live.read(evaluator) if self.live else {}
        for name, values in self._first_weights.items():
            weights[name] = (rows := np.flatnonzero(values).astype(np.int32), values[rows])

        weighted = deforming & weights.keys()
        used = [i for i, bone in enumerate(bones) if bone.name in weighted]
        self.binding = bind(self.vertex_count, [weights[bones[i].name] for i in used])
        self.bones, self._rows = [bones[i] for i in used], np.array(used, int)
        rests = [arrays.transform_of(bones[i].bone.matrix_local) for i in used]
        self._unposed = invert(np.array(rests).reshape(-1, 4, 3))
        return weights

    def changed_weights(self, evaluator: Evaluator, frame: int) -> dict[str, Floats]:
        """By their names, the groups that differ from what they were on the first frame."""
        if not self.live:
            return {}
        self.evaluated(evaluator, self.live.stand_in, frame)
        weights, first = self.live.read(evaluator).items(), self._first_weights
        changed = ((name, now) for name, now in weights if not np.array_equal(now, first[name]))
        return {name: self._context.finite(now, self.obj, frame) for name, now in changed}

    def mesh(self, evaluator: Evaluator) -> Mesh:
        """The cage as it was on the first frame."""
        return self._mesh

    def triangles(self) -> Triangles:
        return arrays.triangles_of(self._mesh)

    def placement(self, evaluator: Evaluator, frame: int) -> Array:
        """The (4, 3) transform from object space to the world, in metres."""
        if self.fixed_placement is not None:
            return self.fixed_placement
        return self._context.placement(evaluator, self.obj, frame, self._mover)

    def transforms(self, evaluator: Evaluator, frame: int) -> Transforms:
        """The transforms that `binding` blends, from the stand-in's space to the world in metres.

        There is one for each weighted bone, and a last one for the vertices without weights.
        """
        placement = self.placement(evaluator, frame)
        if not len(self._rows):
            return np.ascontiguousarray(placement[None])
        rig = evaluator[self._rig]
        rig_placement = self._context.placement(evaluator, self._rig, frame)
        poses = self._context.finite(arrays.transforms_of(rig.pose.bones, "matrix"), rig, frame)
        to_rig = compose(invert(rig_placement), placement)
        in_world = compose(rig_placement, poses[self._rows])
        skinning = compose(in_world, compose(self._unposed, to_rig))
        return np.concatenate([skinning, placement[None]])

    def positions(self, evaluator: Evaluator, frame: int) -> Points:
        """The cage's vertices in world space, in metres."""
        local = self.evaluated(evaluator, self.stand_in, frame)
        return skin(self.binding, self.transforms(evaluator, frame), local)

    def evaluated(self, evaluator: Evaluator, stand_in: Object, frame: int) -> Points32:
        """A stand-in's evaluated vertices in object space, checked against the cage's count."""
        local: Array = arrays.positions_of(evaluator[stand_in].data)
        if len(local) != self.vertex_count:
            cause = f"its number of vertices changes on frame {self._context.scene_frame(frame)}"
            remedy = "Move the modifier that changes it below those that animate the mesh"
            raise BakeError(self.obj.name, cause, remedy)
        return self._context.finite(local, self.obj, frame)
