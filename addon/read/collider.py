"""Reading a collider: its fully evaluated mesh in world space, on each frame."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Array
from ...core.errors import BakeError
from ...core.geometry.normals import outward_sign
from ...core.geometry.transforms import transform_points, transform_vectors
from ...core.model.scene import Collider
from ...core.settings.collider import ColliderSettings
from ...core.steps import Steps
from ...core.world.kinds import CARRIED_ORDER, KINDS
from ..blender import arrays
from ..blender.evaluator import Evaluator
from ..blender.placing import ancestors_of
from ..blender.settings import group_of, has_kind
from ..blender.types import Object, Scene
from ..descriptor import DESCRIPTORS, Trait, descriptors_of, has_trait
from ..write.bakes import carriers_of, dependants_of
from .base import BodyReader, Reader
from .cage import stand_in_for
from .context import BakeContext
from .stack import cage_length, deforming_rig, meshes_on, rig_of

# A pile's meshes are shrunk by this factor, or a solver would weld the corners where they touch.
_PILE_SCALE = 0.995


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


def earlier_bodies(body: BodyReader) -> list[Object]:
    """The meshes of the bodies of earlier stages, which it can only meet as colliders.

    A rig counts as the meshes that it deforms, unless the body is on that rig itself.
    """
    found, own_rigs = [], (body.obj, rig_of(body.obj))
    for obj in (each for each in _partners_with(body, Trait.SHAPES) if each in body.before):
        if obj.type == "MESH":
            found.append(obj)
        elif obj.pose and obj not in own_rigs:
            skins = (mesh for mesh in meshes_on(obj, body.context.scene) if deforming_rig(mesh))
            found += [m for m in skins if m.data.polygons and not has_trait(m, Trait.SHAPES)]
    return found


def free_bodies(body: BodyReader) -> list[Object]:
    """Its `earlier_bodies`, without those that it rides on. It may have been modelled into them."""
    line = {body.obj, *ancestors_of(body.obj)}
    return [obj for obj in earlier_bodies(body) if obj not in line]


def felt_bodies(body: BodyReader) -> list[Object]:
    """The `free_bodies` of jiggle bones or of a skin, without those that its character wears."""
    return [obj for obj in free_bodies(body) if not _is_worn(obj, body)]


def tracked_bodies(body: BodyReader) -> list[BodyReader]:
    """The earlier bodies that it meets as their `track_collider`, apart from any that it wears."""
    return [
        other
        for other in body.earlier
        if KINDS[body.kind].order >= CARRIED_ORDER
        and body.feels(other.kind)
        and other.obj not in body.joined
        and not DESCRIPTORS[other.kind].has(Trait.SHAPES)
        and any(map(body.lists, other.objects))
        and not (has_trait(body.obj, Trait.SECONDARY) and _is_worn(other.obj, body))
    ]


def _is_worn(obj: Object, body: BodyReader) -> bool:
    """Whether a soft thing hangs from a body's character, or the character hangs from that."""
    if not has_trait(obj, Trait.ATTACHABLE) or has_trait(obj, Trait.SOLID):
        return False
    is_load = not {body.obj, *ancestors_of(body.obj)}.isdisjoint(dependants_of(obj))
    return is_load or not {body.obj, rig_of(body.obj)}.isdisjoint(carriers_of(obj))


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
        elif is_simulated:  # A cloth keeps its gap from later bodies too.
            own = group_of(obj, descriptors_of(obj, Trait.DEFORMABLE_MESH)[0].name)
            self._settings = ColliderSettings(
                thickness=getattr(own, "thickness", 0.0) * context.metres
            )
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


class PileReader(Reader[Collider]):
    """Many rigid bodies of an earlier stage, as one collider with the name of the first."""

    def __init__(self, objects: Sequence[Object], context: BakeContext) -> None:
        super().__init__(objects[0], context)
        self._objects = objects

    def watch(self, evaluator: Evaluator) -> None:
        for obj in self._objects:
            (evaluator.want_mesh if obj.modifiers else evaluator.want_transform)(obj)

    def describe(self, evaluator: Evaluator) -> Steps[Collider]:
        points, triangles, count, frame = [], [], 0, self.context.frames[0]
        for obj, placement in zip(self._objects, self._placements(evaluator, frame), strict=True):
            mesh = (evaluator[obj] if obj.modifiers else obj).data
            own, faces = arrays.positions_of(mesh), arrays.triangles_of(mesh)
            points.append(own + (_PILE_SCALE - 1.0) * (own - own.mean(axis=0)))
            outward = outward_sign(transform_points(placement, own), faces)
            triangles.append(faces[:, :: int(outward)] + np.int32(count))
            count += len(own)
        self._local = np.concatenate(points)
        self._owners = np.repeat(np.arange(len(points)), [len(each) for each in points])
        yield 0.0
        surface = self.sample(evaluator, frame)["surface"]
        return Collider(self.name, surface, np.concatenate(triangles), ColliderSettings())

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        placements = self._placements(evaluator, frame)[self._owners]
        return {"surface": transform_vectors(placements, self._local) + placements[:, 3]}

    def _placements(self, evaluator: Evaluator, frame: int) -> Array:
        matrices = np.array([evaluator[obj].matrix_world for obj in self._objects], float)
        placements = matrices[:, :3].swapaxes(1, 2) * self.context.metres
        return self.context.finite(placements, self.obj, frame)
