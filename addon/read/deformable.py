"""The base class for readers of deformable bodies, which share a contact step."""

from ...core.settings.common import MAX_SOLIDS_AS_COLLIDERS
from ..blender.types import Object
from ..descriptor import Trait, has_trait
from .base import BodyReader
from .collider import earlier_meshes, earlier_solids


def is_deformable_mesh(obj: Object) -> bool:
    """Whether the object is a deformable mesh."""
    return has_trait(obj, Trait.DEFORMABLE_MESH)


class DeformableReader(BodyReader):
    feels_fields = bears_solids = True

    def shows(self, collider: Object) -> bool:
        return collider == self.obj

    def own_colliders(self) -> list[Object]:
        """A collider that is deformable itself is left out, since it is met as a simulated body."""
        found = self.candidates.of_kind("COLLIDER")
        return [obj for obj in found if not is_deformable_mesh(obj)]

    def colliders(self) -> list[Object]:
        """Its own, and the bodies of earlier stages, unless those are too many."""
        solids = [obj for obj in earlier_solids(self) if obj in self.context.solids]
        if len(solids) > MAX_SOLIDS_AS_COLLIDERS:
            solids = []
        return list(dict.fromkeys([*self.own_colliders(), *solids, *earlier_meshes(self)]))
