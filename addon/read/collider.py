"""Reading a collider: its fully evaluated mesh in world space, on each frame."""

import numpy as np

from ...core.arrays import Array
from ...core.errors import BakeError
from ...core.geometry.transforms import transform_points
from ...core.model.scene import Collider
from ...core.settings.collider import ColliderSettings
from ...core.steps import Steps
from ..blender import arrays
from ..blender.evaluator import Evaluator
from ..blender.settings import has_kind
from ..blender.types import Object, Scene
from ..descriptor import DESCRIPTORS, Trait
from .base import BodyReader, Reader
from .cage import stand_in_for
from .context import BakeContext
from .stack import cage_length


def collision_candidates(obj: Object, scene: Scene) -> list[Object]:
    """The objects that this one may collide with: its Colliders collection, or the whole scene."""
    collection = obj.physbake.colliders
    return list(collection.all_objects if collection else scene.objects)


def colliders_for(obj: Object, scene: Scene) -> list[Object]:
    """The colliders among those, sorted by name so that results do not depend on their order."""
    found = [each for each in collision_candidates(obj, scene) if has_kind(each, "COLLIDER")]
    return sorted(found, key=lambda each: each.name_full)


def earlier_solids(body: BodyReader) -> list[Object]:
    """The solids that a body meets as colliders, because they are not in its stage."""
    return _partners_with(body, Trait.SOLID) if body.beside.isdisjoint(body.context.solids) else []


def earlier_meshes(body: BodyReader) -> list[Object]:
    """The deformable meshes of earlier stages, which it can likewise only meet as colliders."""
    return [obj for obj in _partners_with(body, Trait.DEFORMABLE_MESH) if obj in body.before]


def _partners_with(body: BodyReader, trait: Trait) -> list[Object]:
    return body.partners(name for name, kind in DESCRIPTORS.items() if kind.has(trait))


class ColliderReader(Reader[Collider]):
    def __init__(self, obj: Object, context: BakeContext, is_simulated: bool = False) -> None:
        """is_simulated: an earlier stage deforms its cage, so its later modifiers are left out."""
        super().__init__(obj, context)
        self.reads_cage, self._source = is_simulated and cage_length(obj) < len(obj.modifiers), obj
        # A mesh that some setting names can collide without having the Collider kind.
        self._settings = ColliderSettings()
        if has_kind(obj, "COLLIDER"):
            self._settings = context.read(ColliderSettings, obj.physbake.collider, "Collider")
        self._local: Array = np.empty(0)
        self._placement = self._world = np.empty(0)

    def watch(self, evaluator: Evaluator) -> None:
        if self.reads_cage:
            self._source = stand_in_for(self.obj, evaluator, cage_length(self.obj))
            evaluator.want_transform(self.obj)
        evaluator.want_mesh(self._source)

    def describe(self, evaluator: Evaluator) -> Steps[Collider]:
        triangles = arrays.triangles_of(evaluator[self._source].data)
        if not len(triangles):
            remedy = "Give it some, or stop using it as a collider, a muscle or a pusher"
            raise BakeError(self.obj.name, "it has no faces", remedy)
        surface = self.sample(evaluator, self.context.frames[0])["surface"]
        yield 0.0
        return Collider(self.name, surface, triangles, self._settings)

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        local = arrays.positions_of(evaluator[self._source].data)
        placement = self.context.placement(evaluator, self.obj, frame)
        if len(self._local) and len(local) != len(self._local):
            cause = f"its number of vertices changes on frame {frame}, so it has no velocity there"
            remedy = "Apply the modifier that changes it, or collide with a simpler mesh"
            raise BakeError(self.obj.name, cause, remedy)
        # While the collider is still, the same array is returned again.
        if not (np.array_equal(placement, self._placement) and np.array_equal(local, self._local)):
            self._local, self._placement = self.context.finite(local, self.obj, frame), placement
            self._world = transform_points(placement, local)
        return {"surface": self._world}
