"""Reading a collider's own mesh, fully evaluated and in world space, on each frame."""

import numpy as np

from ...core.arrays import Array
from ...core.collision.instancing import InstanceChannels, Instances, SharedMesh
from ...core.errors import BakeError
from ...core.geometry.transforms import transform_points
from ...core.model.scene import Collider
from ...core.settings.collider import ColliderSettings
from ...core.steps import Steps
from ..blender import arrays
from ..blender.evaluator import Evaluator
from ..blender.settings import group_of, has_kind
from ..blender.types import Mesh, Object
from ..descriptor import Trait, descriptors_of
from .base import Reader
from .cage import stand_in_for
from .colliding import collider_of
from .context import BakeContext
from .instanced import topology_of
from .stack import cage_length, is_remade, keeps_vertices

_REMESHING = {"BOOLEAN", "REMESH", "DECIMATE", "VOLUME_TO_MESH"}
_ROUNDING = 1e-5  # Of the largest coordinate.


def settings_of(collider: Object | None, context: BakeContext) -> ColliderSettings:
    """collider: a result of `collider_of`. Without the Collider kind it has the defaults."""
    if collider and has_kind(collider, "COLLIDER"):
        return context.read(ColliderSettings, collider.physbake.collider, "Collider")
    return ColliderSettings()


class ColliderReader(Reader[Collider]):
    """From the frame on which its topology first changes, it has the channels of one instance."""

    def __init__(
        self, obj: Object, context: BakeContext, is_simulated: bool = False, is_bound: bool = True
    ) -> None:
        """is_simulated: an earlier stage deforms its cage, so its later modifiers are left out.

        is_bound: something is bound to its vertices, so it must keep them.
        """
        super().__init__(obj, context)
        self.reads_cage = is_simulated and (is_remade(obj) or cage_length(obj) < len(obj.modifiers))
        self._source = obj
        self._settings = settings_of(collider := collider_of(obj), context)
        if is_simulated and not collider:  # A cloth keeps its gap from later bodies too.
            own = group_of(obj, descriptors_of(obj, Trait.DEFORMABLE_MESH)[0].name)
            self._settings = ColliderSettings(
                thickness=getattr(own, "thickness", 0.0) * context.metres
            )
        self._is_bound, self._is_marked = is_bound, has_kind(obj, "COLLIDER")
        self._remeshes = not is_bound and _remeshes(obj)
        self._keeps_topology = is_bound or all(map(keeps_vertices, obj.modifiers))
        self._local: Array = np.empty(0)
        self._placement = self._world = np.empty(0)
        # The last frame's mesh, with its numbers of corners and faces, if its topology may change.
        self._mesh, self._counts = SharedMesh(self._local, np.empty((0, 3), "i4"), b""), (0, 0)
        self._shown: Instances | None = None
        self._channels: InstanceChannels | None = None

    def watch(self, evaluator: Evaluator) -> None:
        if self.reads_cage:
            self._source = stand_in_for(self.obj, evaluator, cage_length(self.obj))
            evaluator.want_transform(self.obj)
        evaluator.want_mesh(self._source)

    def describe(self, evaluator: Evaluator) -> Steps[Collider]:
        triangles = arrays.triangles_of(evaluator[self._source].data)
        if not len(triangles) and (self._is_bound or (self._is_marked and self._keeps_topology)):
            remedy = "Give it some, or stop using it as a collider, a muscle or a pusher"
            raise BakeError(self.obj.name, "it has no faces", remedy)
        self._channels = None if len(triangles) else InstanceChannels()
        surface = self.sample(evaluator, self.context.frames[0])["surface"]
        triangles = triangles[:0] if self._channels else triangles
        yield 0.0
        return Collider(self.name, surface, triangles, self._settings)

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        mesh, placement = evaluator[self._source].data, self._placement_on(evaluator, frame)
        local = arrays.positions_of(mesh)
        if self._is_bound and len(self._local) not in (0, len(local)):
            cause = f"its number of vertices changes on frame {self.context.scene_frame(frame)}"
            remedy = "Something is bound to them. Apply the modifier that changes it"
            raise BakeError(self.obj.name, cause, remedy)
        if self._remeshes and _is_rounding(local, self._local):
            local = self._local
        is_same_shape = np.array_equal(local, self._local)
        # While the collider is still, the same array is returned again.
        if has_moved := not (is_same_shape and np.array_equal(placement, self._placement)):
            self._local, self._placement = self.context.finite(local, self.obj, frame), placement
            self._world = transform_points(placement, local)
        has_area = self._is_bound or not has_moved or _has_area(placement)
        if not (has_area or self._channels):
            self._channels = InstanceChannels(self._shown)
        if self._channels or not self._keeps_topology:
            self._follow_topology(mesh, is_same_shape, has_moved)
        if self._channels and self._shown:
            return self._channels.channels(self._shown, frame - self.context.frames[0])
        return {"surface": self._world}

    def _placement_on(self, evaluator: Evaluator, frame: int) -> Array:
        """Unless something is bound to it, a collider may be scaled to nothing."""
        if self._is_bound:
            return self.context.placement(evaluator, self.obj, frame)
        placement = arrays.transform_of(evaluator[self.obj].matrix_world) * self.context.metres
        return self.context.finite(placement, self.obj, frame)

    def _follow_topology(self, mesh: Mesh, is_same_shape: bool, has_moved: bool) -> None:
        last, counts = self._shown, (len(mesh.loops), len(mesh.polygons))
        if not (last and is_same_shape and counts == self._counts):
            self._counts, self._mesh = counts, self._read_mesh(mesh)
        elif not has_moved:
            return
        count = int(len(self._mesh.triangles) > 0 and _has_area(self._placement))
        rows = np.zeros(count, int)
        self._shown = Instances([self._mesh] * count, rows, self._placement[None][:count], rows)
        if last and not self._channels and last.meshes[0].topology != self._mesh.topology:
            self._channels = InstanceChannels(last)

    def _read_mesh(self, mesh: Mesh) -> SharedMesh:
        # Vertices that are made anew on each frame are not the same ones, even if their number is.
        topology = topology_of(mesh) + (self._local.tobytes() if self._remeshes else b"")
        is_known = topology == self._mesh.topology
        triangles = self._mesh.triangles if is_known else arrays.triangles_of(mesh)
        return SharedMesh(self._local.astype(float), triangles, topology)


def _has_area(placement: Array) -> bool:
    """Whether at least two of a transform's axes have a length."""
    return np.count_nonzero(placement[:3].any(axis=1)) > 1


def _remeshes(obj: Object) -> bool:
    """Whether a modifier makes the mesh anew from a shape, after any that animate it."""
    stack = obj.modifiers[max(cage_length(obj) - 1, 0) :]
    return any(each.show_viewport and each.type in _REMESHING for each in stack)


def _is_rounding(points: Array, before: Array) -> bool:
    """Whether two results of a modifier differ by no more than single precision explains."""
    is_alike = points.shape == before.shape and points.size > 0
    return is_alike and bool(abs(points - before).max() <= _ROUNDING * abs(before).max())
