"""Reading hair curves, and the surface to which their roots are attached.

What is simulated is the groom: the curves after their modifiers, without the last ones if those
change the number of points. The bake's own modifier is inserted at that place in the stack.
"""

from itertools import dropwhile
from typing import TYPE_CHECKING

import numpy as np

from ....core.arrays import Array, Indices, Points, Transforms, Triangles
from ....core.collision.tubes import TubeCollider
from ....core.errors import BakeError
from ....core.geometry.transforms import compose, invert, transform_points, transform_vectors
from ....core.model.hair import Hair
from ....core.model.source import Channel
from ....core.settings.collider import ColliderSettings
from ....core.settings.hair import HairSettings
from ....core.steps import Steps
from ...blender import arrays, tags
from ...blender.evaluator import Evaluator, copy_of
from ...blender.placing import ancestors_of
from ...blender.settings import is_simulated
from ...blender.types import ID, Object
from ...read.base import Moment
from ...read.collider import ColliderReader
from ...read.context import BakeContext
from ...read.deformable import DeformableReader
from ...read.fitting import fitting_of
from ...read.stack import acts_only_in_render, is_animated, is_remade, rig_of
from ...read.start_state import carried_back, start_of
from ...read.unposed import at_rest, rest_surfaces
from .attributes import read_paints

if TYPE_CHECKING:  # It is imported on demand, so that its kernels compile only when needed.
    from ....core.geometry.barycentric import BarycentricBinding

_BYTES_PER_POINT = 200  # An estimate of the solver's peak memory.
_COLLIDER_SIDES = 3  # Of the tube round a strand that jiggle bones, skin and smoke feel.
# Without a surface, the roots follow this triangle in the object's space.
_DEFAULT_SCALP = np.eye(3)


class HairReader(DeformableReader):
    kind = "HAIR"

    def __init__(self, obj: Object, context: BakeContext) -> None:
        super().__init__(obj, context)
        self.settings = context.read(HairSettings, obj.physbake.hair, "Hair")
        surface = obj.data.surface
        self._surface = surface if surface and surface.type == "MESH" else None
        self._scalp = ColliderReader(self._surface, context) if self._surface else None
        self._scalp_name = (self._surface or obj).name_full
        self.point_count, self.modifier_count = len(obj.data.points), len(obj.modifiers)
        self._root_binding: BarycentricBinding | None = None

    @staticmethod
    def idle_reason(obj: Object) -> tuple[str, str] | None:
        return None if obj.data.points else ("it has no curves", "Add some in Sculpt Mode")

    def solver_bytes(self) -> int:
        return self.point_count * _BYTES_PER_POINT

    def carriers(self) -> list[Object]:
        return [self.obj, *filter(None, [self._surface])]

    def own_colliders(self) -> list[Object]:
        return [*super().own_colliders(), *self.bound_colliders()]

    def bound_colliders(self) -> list[Object]:
        return [self._surface] if self._surface else []

    def obstacles_of_added_strands(self) -> list[Object]:
        """The colliders that nodes must keep strands out of, if a later modifier may add any.

        One whose own bake is shown by a generated object is left out. It follows `describe`.
        """
        later = self.obj.modifiers[self.modifier_count :]
        theirs = (
            m for m in later if not tags.has_role(getattr(m, "node_group", None), tags.PLAYER)
        )
        is_adding = any(each.show_viewport or each.show_render for each in theirs)
        if not (is_adding and self.settings.collides_interpolated):
            return []
        meshes = (obj for obj in self.colliders() if obj.type == "MESH")
        return [obj for obj in meshes if not (is_simulated(obj) and _has_result(obj))]

    def track_collider(self) -> TubeCollider:
        """As many of its strands as it has guides, chosen evenly."""
        settings, counts = self.settings, np.diff(self.starts)
        strands = np.linspace(0, len(counts) - 1, min(settings.guide_count, len(counts)))
        is_chosen = np.isin(np.arange(len(counts)), strands.round())
        rows = np.flatnonzero(np.repeat(is_chosen, counts))
        tips, contact = np.isin(rows + 1, self.starts), ColliderSettings(friction=settings.friction)
        return TubeCollider(self.name, contact, settings.thickness, _COLLIDER_SIDES, rows, tips)

    def watch(self, evaluator: Evaluator) -> None:
        self._stand_in = evaluator.own(copy_of(self.obj))
        # A render-only modifier may add strands, so the bake must come before the first of those.
        later = list(dropwhile(lambda m: not acts_only_in_render(m), self._stand_in.modifiers))
        for modifier in later:
            self._stand_in.modifiers.remove(modifier)
        evaluator.want_transform(self._stand_in)
        self.want_groom(evaluator)

    def describe(self, evaluator: Evaluator) -> Steps[Hair]:
        first, modifiers = self.context.frames[0], self._stand_in.modifiers
        while self._count(evaluator) != self.point_count and modifiers:
            modifiers.remove(modifiers[-1])
            evaluator.go_to(first)
        self.modifier_count = len(modifiers)
        for each in filter(is_animated, self.obj.modifiers[: self.modifier_count]):
            cause = f'the animation of its modifier "{each.name}" has no effect'
            self.context.warn(self.obj, f"{cause}, because the first frame's groom is simulated")
        offsets = evaluator[self._stand_in].data.curve_offset_data
        self.starts = starts = arrays.read(offsets, "value", dtype=np.int32)
        self.placement = self.context.placement(evaluator, self.obj, first, self._stand_in)
        points = transform_points(self.placement, self.groom(evaluator, first))

        triangles: Triangles = np.array([[0, 1, 2]], np.int32)
        scalp = transform_points(self.placement, _DEFAULT_SCALP)
        if self._scalp:
            collider = yield from self._scalp.describe(evaluator)
            scalp, triangles = collider.rest, collider.triangles
            later = self.obj.modifiers[self.modifier_count :]
            trees = (
                each.node_group for each in later if each.type == "NODES" and each.show_viewport
            )
            if any(map(_deforms_on_surface, trees)):
                self._bind(evaluator, points, starts, triangles)
                roots = self._root_transforms(evaluator, first)
                carriers = np.repeat(roots, np.diff(starts), axis=0)
                points = transform_vectors(carriers, points) + carriers[:, 3]
        curves = evaluator[self._stand_in].data
        paints = read_paints(self.obj, curves, self.settings, self.context)
        evaluator.unlink(self._stand_in)
        fitting, unposed_scalp = self._rest_pose(evaluator, len(scalp))
        self._first_axes = self.context.placement(evaluator, self.obj, self.context.frames[0])[:3]
        start = start_of(self.obj, self.kind, points.shape, self.context)
        return Hair(
            self.name,
            points,
            starts,
            self._scalp_name,
            scalp,
            triangles,
            self.settings,
            self.meets(),
            paints=paints,
            fitting=fitting if start is None else {},
            unposed_scalp=unposed_scalp,
            start=None if start is None else start @ self._first_axes,
        )

    def start_states(self, body: Hair, moment: Moment) -> dict[Object, Array]:
        """Each point's offset from the groom, along the object's own axes."""
        points = carried_back(
            moment.track.points, moment.sample[body.lead], moment.first[body.lead]
        )
        return {self.obj: (points - body.points) @ np.linalg.inv(self._first_axes)}

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        if self._scalp:
            return {}
        placement = self.context.placement(evaluator, self.obj, frame, self._stand_in)
        return {"surface": transform_points(placement, _DEFAULT_SCALP)}

    def want_groom(self, evaluator: Evaluator) -> None:
        """Have the groom evaluated. The simulation itself reads only the scalp."""
        evaluator.want_whole(self._stand_in)

    def groom(self, evaluator: Evaluator, frame: int) -> Array:
        """The (points, 3) positions in the object's space, as the bake's modifier receives them."""
        if self._count(evaluator) != self.point_count:
            cause = f"its number of points changes on frame {self.context.scene_frame(frame)}"
            raise BakeError(self.obj.name, cause, "Apply the modifier that changes it")
        points = arrays.positions_of(evaluator[self._stand_in].data)
        return self.context.finite(points, self.obj, frame)

    def to_groom(self, evaluator: Evaluator, frame: int) -> Transforms:
        """The transforms from world space to that of `groom`: one per strand, or one for all."""
        if self._root_binding is None:
            return invert(self.context.placement(evaluator, self.obj, frame, self._stand_in))[None]
        return invert(compose(self._root_transforms(evaluator, frame), self.placement))

    def _rest_pose(
        self, evaluator: Evaluator, scalp_count: int
    ) -> tuple[dict[Channel, Points], Points | None]:
        """`Hair.fitting` and `Hair.unposed_scalp`, for the nearest rig that carries the roots."""
        carrier, channel = self._surface or self.obj, (self._scalp_name, "surface")
        line = (carrier, *ancestors_of(carrier), self.obj)
        if not (rig := next(filter(None, map(rig_of, line)), None)):
            return {}, None
        fitting = fitting_of(self, evaluator, rig)
        if fitting and channel in fitting.channels:
            return fitting.channels, transform_points(
                invert(fitting.move), fitting.channels[channel]
            )
        if len(scalp := self._unposed_scalp(rig)) != scalp_count:
            return {}, None
        if not fitting:
            return {}, scalp
        return fitting.channels | {channel: transform_points(fitting.move, scalp)}, scalp

    def _unposed_scalp(self, rig: Object) -> Points:
        context, first = self.context, self.context.frames[0]
        if self._surface:
            return rest_surfaces([self._surface], rig, context)[self._scalp_name]
        with at_rest(rig), context.evaluator() as evaluator:
            evaluator.want_transform(self.obj)
            evaluator.go_to(first)
            return transform_points(context.placement(evaluator, self.obj, first), _DEFAULT_SCALP)

    def _count(self, evaluator: Evaluator) -> int:
        return len(evaluator[self._stand_in].data.points)

    def _bind(
        self, evaluator: Evaluator, points: Points, starts: Indices, triangles: Triangles
    ) -> None:
        """Bind the roots to the surface's rest pose.

        This is needed when a later modifier deforms the curves on their surface, so that the groom
        itself is still in the rest pose.
        """
        from ....core.geometry.barycentric import BarycentricBinding

        assert self._surface
        mesh, first = evaluator[self._surface].data, self.context.frames[0]
        rest = mesh.attributes.get("rest_position") or mesh.attributes["position"]
        placement = self.context.placement(evaluator, self._surface, first)
        rest_scalp = transform_points(placement, arrays.read(rest.data, "vector", 3))
        self._root_binding = BarycentricBinding(rest_scalp, triangles, points[starts[:-1]])

    def _root_transforms(self, evaluator: Evaluator, frame: int) -> Transforms:
        """For each strand, the transform that takes its root's triangle from rest to this frame."""
        assert self._scalp and self._root_binding
        scalp = self._scalp.sample(evaluator, frame)["surface"]
        return self._root_binding.carriers(scalp[self._root_binding.corners])


def _has_result(obj: Object) -> bool:
    return is_remade(obj) or obj.physbake.output == "BONES"


def _deforms_on_surface(tree: ID | None) -> bool:
    """Whether a node tree, or a group in it, has a Deform Curves on Surface node."""
    return any(
        node.bl_idname == "GeometryNodeDeformCurvesOnSurface"
        or _deforms_on_surface(getattr(node, "node_tree", None))
        for node in (tree.nodes if tree else ())
    )
