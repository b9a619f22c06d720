"""Reading a mesh as cloth: its rest shape, painted weights, seams and animated vertices."""

from collections.abc import Mapping

import numpy as np

from ....core.arrays import Array, IndexTable, Points, Triangles
from ....core.errors import BakeError
from ....core.geometry.transforms import transform_points
from ....core.model.cloth import Cloth
from ....core.model.cloth_proxy import DENSE_VERTICES
from ....core.settings.cloth import STITCH_WEIGHT, ClothSettings
from ....core.settings.declare import chosen_groups
from ....core.settings.timing import NEVER
from ....core.steps import Steps
from ...blender import arrays, tags
from ...blender.evaluator import Evaluator
from ...blender.transaction import Transaction
from ...blender.types import Mesh, Object
from ...descriptor import Trait, has_trait
from ...read import stack
from ...read.base import BodyReader
from ...read.context import BakeContext
from ...read.deformable import DeformableReader
from ...read.fitting import rest_pose_channels
from ...read.mesh import DeformableMeshReader
from ...read.mover import solid_under
from ...read.unposed import rest_copy, unposed_copy
from ...write.bake import ModifierBake
from ...write.shape_keys import is_sewn
from .pattern import has_open_seams, seams_of, warps_of, wearer_among
from .snags import could_snag
from .wearing import Wearing, wearing_of
from .welding import add_weld, needs_weld

_BYTES_PER_VERTEX = 8000  # An estimate of the solver's peak memory.
_BYTES_PER_SHOWN_VERTEX = 2200  # The same, while a proxy mesh is made.


class ClothReader(DeformableMeshReader, DeformableReader):
    kind = "CLOTH"

    def __init__(self, obj: Object, context: BakeContext) -> None:
        super().__init__(obj, context)
        self._settings = context.read(ClothSettings, obj.physbake.cloth, "Cloth")
        self._release = context.release_of(obj.physbake.cloth)
        if context.to_sew:
            self._release = 0 if obj in context.to_sew else NEVER
        self._wearing: Wearing | None = None
        self._sewn_round: Object | None = None  # The collider between its open panels.
        self._check_stitches()

    def _check_stitches(self) -> None:
        obj, target = self.obj, self.obj.physbake.cloth.stitch_target
        if bool(target) != bool(self._settings.stitch_group):
            self.context.warn(obj, "it is not stitched, because that needs Stitches and Stitch To")
        if not (target and self._settings.stitch_group):
            return
        if target == obj:
            raise BakeError(obj.name, "it is stitched to itself", "Sew it with loose edges instead")
        if target.type != "MESH" and not has_trait(target, Trait.ATTACHABLE):
            cause = f'it is stitched to "{target.name}", which has no surface'
            raise BakeError(obj.name, cause, "Pick a mesh, a rope or a ragdoll, or use Pins")
        if not self.lists(target):
            cause = f'it is stitched to "{target.name}", but does not meet that'
            raise BakeError(
                obj.name, cause, "Add that to the scene, and to its Colliders collection"
            )

    @property
    def _stitched_to(self) -> list[Object]:
        """The target of its stitches, and the simulated bodies that may stand in for it."""
        if not (self._settings.stitch_group and (target := self.obj.physbake.cloth.stitch_target)):
            return []
        if has_trait(target, Trait.ATTACHABLE):
            return [target]
        return [target, *filter(None, [stack.rig_of(target), solid_under(target, self.context)])]

    def own_colliders(self) -> list[Object]:
        return list(dict.fromkeys([*super().own_colliders(), *self.bound_colliders()]))

    def bound_colliders(self) -> list[Object]:
        """A plain mesh that it is stitched to."""
        targets = [obj for obj in self._stitched_to[:1] if obj.type == "MESH"]
        return [obj for obj in targets if not has_trait(obj, Trait.ATTACHABLE)]

    def choose_wearer(self, owners: Mapping[Object, BodyReader], is_tied: bool) -> None:
        """Only if something holds it or could catch it. See snags.py."""
        if (rig := stack.rig_of(self.obj)) not in owners or self._release or self.context.loops:
            return
        is_tied |= bool(self._stitched_to) and rig not in self._stitched_to
        met = [*self.own_colliders(), *filter(self.lists, owners)]
        if is_tied or could_snag(self.obj, rig, met, self.candidates.of_kind(self.kind)):
            self._wearing = wearing_of(self.cage, owners)

    def holders(self) -> list[Object]:
        return [self._wearing.body.obj] if self._wearing else []

    def is_worn(self) -> bool:
        return not self.beside.isdisjoint(self.holders())

    @property
    def _worn(self) -> Wearing | None:
        return self._wearing if self.is_worn() else None

    def solver_bytes(self) -> int:
        count, settings = self.cage.vertex_count, self._settings
        if count > DENSE_VERTICES and settings.proxy != "NEVER":
            return count * _BYTES_PER_SHOWN_VERTEX + settings.proxy_vertices * _BYTES_PER_VERTEX
        return count * _BYTES_PER_VERTEX

    def watch(self, evaluator: Evaluator) -> None:
        super().watch(evaluator)
        is_skinned = stack.deforming_rig(self.obj) is not None
        self._unposed = unposed_copy(self.obj, evaluator) if is_skinned else None
        key = self._settings.rest_key
        self._flat = rest_copy(self.obj, key, evaluator) if key or is_sewn(self.obj) else None
        if self._worn:
            self._worn.watch(evaluator)

    def finish_bake(self, transaction: Transaction) -> None:
        is_own = self.context.output_of(self.obj).output != "BONES" and not self.context.is_clip
        is_own &= not (stack.why_keys_cannot_show(self.obj) or self.obj.override_library)
        if self._sewn_round and is_own and needs_weld(self.obj):
            transaction.on_failure(ModifierBake(weld := add_weld(self.obj, tags.SEAMS)).remove)
            transaction.name(weld, tags.SEAMS)

    def groups(self) -> dict[str, str]:
        return chosen_groups(self._settings)

    def describe(self, evaluator: Evaluator) -> Steps[Cloth]:
        names = self.groups()
        groups = yield from self.cage.describe(evaluator, set(names.values()))
        paints = {setting: self.painted(name, groups, 0.0) for setting, name in names.items()}
        if 0.0 < np.max(paints.get("stitch_group", 0.0)) < STITCH_WEIGHT:
            cause = f"no vertex has a weight of {STITCH_WEIGHT} or more in its Stitches"
            self.context.warn(self.obj, f"it is not stitched, because {cause}")
        self.context.check_release(self.obj, self._release)
        triangles, mesh = self.cage.triangles(), self.cage.mesh(evaluator)
        if has_open_seams(self.obj) and not self._release:
            with self.context.evaluator() as own:
                self._sewn_round = wearer_among(self.own_colliders(), self.obj, own, self.context)
        rig = stack.rig_of(self.obj) or (self._sewn_round and stack.rig_of(self._sewn_round))
        rest, seams = self._rest(evaluator, triangles), seams_of(mesh)
        if "pin_group" in paints and (paints["pin_group"][seams] >= 1.0).all(axis=1).any():
            if self.obj in self.context.to_sew:  # They are meant for when it is worn.
                del paints["pin_group"]
            elif self._sewn_round:
                self.context.warn(self.obj, "its Pins hold a seam open. Press Sew before you bake")
        start = self.start_offsets(evaluator)
        start = None if self.obj in self.context.to_sew else start
        is_dressed = start is not None and bool(rig or self._sewn_round)
        return Cloth(
            self.name,
            rest,
            triangles,
            self._settings,
            self.meets(),
            paints,
            seams,
            self._release,
            _diagonals(mesh),
            {} if self._worn or is_dressed else rest_pose_channels(self, evaluator, rig, self.cage),
            frozenset(obj.name_full for obj in self._stitched_to),
            self._worn.describe() if self._worn else None,
            warps_of(self.obj, mesh, rest),
            self.obj in self.context.to_sew or bool(self._sewn_round and not is_dressed),
            is_sewn(self.obj) or is_dressed,
            stack.can_tear(self.obj),
            start,
        )

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        skinning = self._worn.sample(evaluator, frame) if self._worn else {}
        paints = self.changed_paints(evaluator, frame)
        return {"cage": self.cage.positions(evaluator, frame), **skinning, **paints}

    def _rest(self, evaluator: Evaluator, triangles: Triangles) -> Points:
        """The unstrained shape, in world space and metres.

        This is its Rest Shape, or a garment's flat panels, or else its shape in the rig's rest
        pose. The rig may scale it as a whole, by the median ratio of the posed to the unposed edge
        lengths.
        """
        frame = self.context.frames[0]
        posed, placement = (
            self.cage.positions(evaluator, frame),
            self.cage.placement(evaluator, frame),
        )
        unposed, flat = (
            transform_points(placement, self.cage.evaluated(evaluator, each, frame))
            if each
            else posed
            for each in (self._unposed, self._flat or self._unposed)
        )
        now, cut = (
            np.linalg.norm(each[triangles] - each[np.roll(triangles, 1, axis=1)], axis=2)
            for each in (posed, unposed)
        )
        return flat * np.median(now[cut > 0.0] / cut[cut > 0.0]) if cut.any() else flat


def _diagonals(mesh: Mesh) -> IndexTable:
    """For each quad, the pair of vertices between which Blender splits it into triangles."""
    starts = arrays.read(mesh.polygons, "loop_start", dtype=np.int32)
    is_quad = arrays.read(mesh.polygons, "loop_total", dtype=np.int32) == 4
    corners = arrays.read(mesh.loops, "vertex_index", dtype=np.int32)
    return corners[starts[is_quad, None] + (0, 2)]
