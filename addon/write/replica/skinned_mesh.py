"""A deforming mesh as game engines play it: shape keys, then linear skinning with four weights.

Blender's own deformation can be richer. The difference from the recorded vertices is made up by new
bones for the output Bones, and otherwise by further shape keys.
"""

from itertools import pairwise

import numpy as np

from ....core.arrays import Array, Points32
from ....core.compress.bones import Skinning, fit_bones, quantised_weights
from ....core.compress.morphs import Morphs, morphs_of
from ....core.compress.spline_morphs import spline_morphs
from ....core.errors import BakeError
from ....core.geometry.skinning import Binding, bind_table, skin, unskin
from ....core.geometry.transforms import compose, invert, transform_points
from ....core.steps import Steps
from ...blender import arrays, tags
from ...blender.evaluator import copy_of
from ...blender.transaction import Transaction
from ...blender.types import Mesh, Object, Struct
from ...read.cage import copy_without_keys, stand_in_for
from ...read.context import BakeContext
from ..accuracy import EXACT, allowed_error, gain_of, report_error, size_of
from ..deletion import delete_data
from ..shape_keys import baked_keys, check_frame_count, is_sewn, sewn_key
from .morph_limit import MAX_ACTIVE, MAX_TARGETS, is_within_limit, most_active, warning_about
from .recording import RecordedObject, Recording
from .skeleton import ReplicaSkeleton
from .weights import Influences, strongest_weights

KEY_ERROR_FRACTION = 0.3  # The part of Max Error that is left for reducing the keys of new bones.
_PREFIX = "physbake "  # Of the name of each shape key that a bake or a replica makes.

# A shape key's name, its offsets, and its value on each frame.
_NewKey = tuple[str, Points32, Array]


class ReplicaMesh:
    """One deforming mesh of a replica. Call `bind` and `make_bones` if needed, then `shape`."""

    def __init__(
        self,
        actor: RecordedObject,
        recording: Recording,
        context: BakeContext,
        transaction: Transaction,
    ) -> None:
        self._actor, self._context, self.source = actor, context, actor.source
        self._points = recording.points[self.source]
        self.placements = np.array(recording.placements[self.source])
        self.settings = context.output_of(self.source)
        self.data = _rest_mesh(actor, context)
        transaction.on_failure(delete_data, self.data)
        self._rest = arrays.positions_of(self.data)
        if len(self._rest) != len(self._points[0]):
            cause = "its number of vertices depends on its pose, which engines cannot play"
            raise BakeError(self.source.name, cause, "Apply the modifier that changes it")
        keys = actor.shape_keys()
        self._keys = keys if keys and len(self._rest) == len(keys[0].points) else []
        self._values = np.array(recording.values[self.source])[:, : len(self._keys)]
        self._deltas = [_delta_of(block) for block in self._keys]
        first = transform_points(self.placements[0], self._points[0])
        self._size = size_of(first, self.placements[0], self._rest)
        self._is_simulated = self.source in recording.simulated
        self._skeleton: ReplicaSkeleton | None = None
        self._is_repainted = False
        self.to_rig = np.eye(4, 3)  # From object space to armature space.

    def bind(
        self, skeleton: ReplicaSkeleton, model: Object | None, rig_placement: Array
    ) -> Steps[None]:
        """Skin the mesh to a skeleton, with the weights that it has for the armature `model`."""
        self._skeleton, count = skeleton, len(self._rest)
        self.to_rig = compose(invert(rig_placement), self.placements[0])
        if model:
            self._influences = yield from strongest_weights(self._context.scene, self.data, model)
        # New bones would rotate its shape keys, so the bones take over that motion too.
        else:
            self._keep_keys([])
            bones, weights = np.zeros((count, 4), np.int32), np.zeros((count, 4))
            self._influences = Influences(bones, weights, np.zeros(count, bool), {})

    def make_bones(self, rig_placements: Array) -> Steps[None]:
        """Fit new bones and weights to the mesh's motion, and add the bones to its skeleton."""
        skeleton, settings = self._skeleton, self.settings
        bones, weights, is_bound, _ = self._influences
        assert skeleton
        frames = np.empty((len(self._points), *self._rest.shape), np.float32)
        for index, inward in enumerate(compose(invert(rig_placements), self.placements)):
            frames[index] = transform_points(inward, self._points[index])
            # Its shape keys stay, so their effect is taken out.
            if self._values[index].any():
                transforms = self._transforms(index, np.eye(4, 3))
                unshaped = skin(self._binding(), transforms, self._rest)
                frames[index] -= self._posed(index, transforms) - unshaped
        own = skeleton.own_count
        weights = np.where(is_bound[:, None], weights, np.eye(1, 4))
        given = Skinning(bones, weights, skeleton.moves[:, :own]) if own else None
        rest, gain = transform_points(self.to_rig, self._rest), gain_of(rig_placements)
        fraction = 1.0 - KEY_ERROR_FRACTION if settings.reduce_keys else 1.0
        tolerance = allowed_error(settings, self._size) * fraction
        found, _ = yield from fit_bones(rest, frames, given, tolerance / gain, settings.max_bones)

        added = range(own, found.transforms.shape[1])
        painted = [(found.weights * (found.bones == bone)).sum(axis=1) for bone in added]
        heads = np.array([np.average(rest, axis=0, weights=each) for each in painted]).reshape(
            -1, 3
        )
        # Each new bone's parent is the one that had most weight on its vertices, so that it follows
        # when clips are blended.
        votes = [np.bincount(bones.ravel(), (weights * each[:, None]).ravel()) for each in painted]
        parents = np.array([each.argmax() if own else -1 for each in votes], np.int32)
        rows = np.where(found.bones < own, found.bones, found.bones - own + len(skeleton.names))
        length = 0.03 * self._size / gain or 1.0
        skeleton.add_bones(self.source.name, heads, length, parents, found.transforms[:, own:])
        weights, is_bound = quantised_weights(found.weights), np.ones_like(is_bound)
        self._influences = Influences(rows.astype(np.int32), weights, is_bound, {})
        self._is_repainted, self._bone_count = True, len(added)

    def paint(self, obj: Object) -> None:
        """Give the object's vertex groups the weights that engines will use."""
        skeleton, (bones, weights, _, dropped) = self._skeleton, self._influences
        assert skeleton
        groups = obj.vertex_groups
        # Exporters would skin with the groups of bones that deform nothing.
        for name in skeleton.names if self._is_repainted else skeleton.idle:
            if name in groups:
                groups.remove(groups[name])
        for name, vertices in dropped.items():
            groups[name].remove(vertices.tolist())
        for bone in np.unique(bones[weights > 0.0]) if self._is_repainted else ():
            vertices, slots = np.nonzero((bones == bone) & (weights > 0.0))
            arrays.paint(groups.new(name=skeleton.names[bone]), vertices, weights[vertices, slots])

    def shape(self, obj: Object, worlds: Array, limits_morphs: bool) -> Steps[dict[Struct, Array]]:
        """Give the object its shape keys, and return their values on each frame.

        worlds: the world transforms that are played, of its rig or else of the object itself.
        limits_morphs: keep to what any glTF viewer plays, if Max Error allows that.
        """
        context, settings, source = self._context, self.settings, self.source
        is_exact = settings.output in {"SHAPE_KEYS", "CACHE"} and self.is_baked()
        tolerance = EXACT * self._size if is_exact else allowed_error(settings, self._size)
        error = yield from self._error(worlds)
        further: list[_NewKey] = []
        if self._is_repainted:
            what = f"{self._bone_count} new bones"
            report_error(source, error, self._size, what, "Raise Max Bones", context)
        elif error > tolerance:
            baked = set(baked_keys(self._actor.shown))
            self._keep_keys([row for row, block in enumerate(self._keys) if block not in baked])
            offsets, gains = yield from self._offsets(worlds)
            if is_exact:
                check_frame_count(source, range(len(offsets)))
                further = _one_per_frame(offsets)
            else:
                further = yield from self._morphs(offsets, gains, tolerance)
        if limits_morphs:
            is_lossless = is_exact or error <= EXACT * self._size
            further = yield from self._limited(further, worlds, is_lossless)

        names = [block.name for block in self._keys]
        own = zip(names, self._deltas, self._values.T, strict=True)
        values = {}
        for name, delta, rows in (*own, *further):
            if obj.data.shape_keys is None:
                obj.shape_key_add(name="Basis", from_mix=False)
            block = obj.shape_key_add(name=name, from_mix=False)
            block.points.foreach_set("co", (self._rest + delta).ravel())
            block.slider_min, block.slider_max = min(rows.min(), 0.0), max(rows.max(), 1.0)
            block.value, values[block] = 0.0, rows
            yield 1.0
        return values

    def _limited(
        self, further: list[_NewKey], worlds: Array, is_lossless: bool
    ) -> Steps[list[_NewKey]]:
        """Replace the baked and the further keys, if they exceed a viewer's limits.

        is_lossless: whether they play the recording exactly. If possible, so do the new ones.
        """
        values = np.column_stack([self._values, *(rows for _, _, rows in further)])
        own = [row for row, block in enumerate(self._keys) if not block.name.startswith(_PREFIX)]
        if len(own) == values.shape[1] or is_within_limit(values):
            return further
        before = self._keys, self._deltas, self._values
        self._keep_keys(own)
        keys = yield from self._refitted(worlds, is_lossless, values.shape[1] > MAX_TARGETS)
        if keys is None:
            self._keys, self._deltas, self._values = before
        chosen = further if keys is None else keys
        after = np.column_stack([self._values, *(rows for _, _, rows in chosen)])
        self._context.warn(self.source, warning_about(values, after))
        return chosen

    def _refitted(
        self, worlds: Array, is_lossless: bool, has_too_many: bool
    ) -> Steps[list[_NewKey] | None]:
        """Keys that keep to a viewer's limits together with the mesh's own, if there are such.

        has_too_many: then it will do to keep to the limit on their number, which more viewers have.
        """
        offsets, gains = yield from self._offsets(worlds)
        free, count = MAX_ACTIVE - most_active(self._values), MAX_TARGETS - len(self._keys)
        if self.settings.output == "MORPHS":
            count = min(count, self.settings.max_morphs or count)
        allowed = allowed_error(self.settings, self._size)
        tolerances = (EXACT * self._size, allowed) if is_lossless else (allowed,)
        for tolerance in tolerances if free >= 2 and len(offsets) > 1 else ():
            order, most = 4 if free >= 4 else 2, min(count, len(offsets) - 1)
            morphs = yield from spline_morphs(offsets, gains, tolerance, order, most)
            if len(keys := _named(morphs) if morphs else _one_per_frame(offsets)) <= count:
                return keys
        if has_too_many and count > 0:
            morphs = yield from morphs_of(offsets, gains, allowed, count)
            if morphs.error <= allowed:
                return _named(morphs)
        return None

    def is_baked(self) -> bool:
        obj = self._actor.shown
        is_generated = obj != self.source or self._is_simulated
        return bool(is_generated or baked_keys(obj) or any(map(tags.is_cache, obj.modifiers)))

    def _keep_keys(self, rows: list[int]) -> None:
        self._keys = [self._keys[row] for row in rows]
        self._deltas = [self._deltas[row] for row in rows]
        self._values = self._values[:, rows]

    def _binding(self) -> Binding:
        if self._skeleton is None:
            shape = (len(self._rest), 1)
            return bind_table(np.zeros(shape, np.int32), np.ones(shape))
        bones, weights, is_bound, _ = self._influences
        loose = ~is_bound[:, None]
        return bind_table(np.where(loose, 0, bones + 1), np.where(loose, np.eye(1, 4), weights))

    def _transforms(self, index: int, world: Array) -> Array:
        """The transforms that `_binding` blends on a frame. Unweighted vertices use the first."""
        moves = self._skeleton.moves[index] if self._skeleton else np.empty((0, 4, 3))
        return compose(world, compose(np.concatenate([[np.eye(4, 3)], moves]), self.to_rig))

    def _posed(self, index: int, transforms: Array, binding: Binding | None = None) -> Array:
        shaped = self._rest.copy()
        for row in np.flatnonzero(self._values[index]):
            shaped += self._values[index, row] * self._deltas[row]
        return skin(binding or self._binding(), transforms, shaped)

    def _residual(self, index: int, transforms: Array, binding: Binding) -> Array:
        """The recorded vertices minus those that an engine would show, in world space."""
        wanted = transform_points(self.placements[index], self._points[index])
        return wanted - self._posed(index, transforms, binding)

    def _error(self, worlds: Array) -> Steps[float]:
        """The largest residual of any vertex on any frame."""
        binding, error = self._binding(), 0.0
        for index, world in enumerate(worlds):
            residual = self._residual(index, self._transforms(index, world), binding)
            error = max(error, float(np.einsum("vi,vi->v", residual, residual).max()) ** 0.5)
            yield 0.0
        # The rounding of single precision, which grows far from the origin, does not count.
        return max(error - 4e-7 * abs(self.placements[:, 3]).max(), 0.0)

    def _offsets(self, worlds: Array) -> Steps[tuple[list[Points32], Array]]:
        """The offsets before skinning that cancel each frame's residual, and each frame's gain."""
        binding, offsets, gains = self._binding(), [], np.empty(len(worlds))
        for index, world in enumerate(worlds):
            transforms = self._transforms(index, world)
            residual = self._residual(index, transforms, binding).astype(np.float32)
            offset = unskin(binding, transforms, residual)
            if offset is None:
                cause = f"linear skinning flattens it on frame {index + 1} of {len(worlds)}"
                self._context.warn(self.source, f"{cause}, so its bake is missing there")
            offsets.append(np.zeros_like(self._rest) if offset is None else offset)
            gains[index] = max(gain_of(transforms), 1e-12)
            yield 0.0
        return offsets, gains

    def _morphs(
        self, offsets: list[Points32], gains: Array, tolerance: float
    ) -> Steps[list[_NewKey]]:
        morphs = yield from morphs_of(offsets, gains, tolerance, self.settings.max_morphs)
        what = f"{len(morphs.shapes)} morphs"
        report_error(self.source, morphs.error, self._size, what, "Raise Max Morphs", self._context)
        if not self.is_baked():
            cause = "engines would deform it otherwise"
            self._context.warn(self.source, f"{cause}, so it was given {what}")
        return _named(morphs)


def _named(morphs: Morphs) -> list[_NewKey]:
    names = (f"{_PREFIX}morph {index:03}" for index in range(len(morphs.shapes)))
    return list(zip(names, morphs.shapes, morphs.weights.T, strict=True))


def _one_per_frame(offsets: list[Points32]) -> list[_NewKey]:
    """The name, offsets and values of a key for each frame. Equal frames in a row share one."""
    is_new = [True, *(not np.array_equal(*pair) for pair in pairwise(offsets))]
    runs = np.cumsum(is_new)
    return [
        (f"{_PREFIX}{index + 1:04}", offsets[index], (runs == runs[index]).astype(np.float32))
        for index in np.flatnonzero(is_new)
        if offsets[index].any()
    ]


def _delta_of(block: Struct) -> Points32:
    return arrays.read(block.points, "co", 3) - arrays.read(block.relative_key.points, "co", 3)


def _rest_mesh(actor: RecordedObject, context: BakeContext) -> Mesh:
    """A new mesh with the actor's shape on the first frame, without keys, armatures and caches.

    A garment stays sewn, by its shape key or by its bake.
    """
    with context.evaluator() as evaluator:
        if actor.is_caged:
            copy = stand_in_for(actor.shown, evaluator, actor.modifier_count)
        else:
            copy = evaluator.own(copy_of(actor.shown))
        is_sewn_by_bake = any(map(tags.is_seam_weld, copy.modifiers))
        if copy.data.shape_keys and not is_sewn_by_bake:
            copy.data = evaluator.own(copy_without_keys(actor.shown))
            if (block := sewn_key(actor.shown)) and is_sewn(actor.shown) and not actor.is_remade:
                copy.data.vertices.foreach_set("co", arrays.read(block.points, "co", 3).ravel())
        for modifier in copy.modifiers[:]:
            if modifier.type == "ARMATURE" or (tags.is_cache(modifier) and not is_sewn_by_bake):
                copy.modifiers.remove(modifier)
        copy.parent_type = "OBJECT" if copy.parent_type == "ARMATURE" else copy.parent_type
        evaluator.want_mesh(copy)
        evaluator.go_to(context.frames[0])
        return evaluator.mesh_copy(copy)
