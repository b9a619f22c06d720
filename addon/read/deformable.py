"""The base class for readers of deformable bodies, which share a contact step and so a stage."""

from collections.abc import Sequence

from ...core.settings.common import MAX_COUPLED_SOLIDS
from ..blender.types import Object
from ..descriptor import Trait, has_trait
from . import stack
from .base import BodyReader
from .collider import colliders_for, collision_candidates
from .mover import ancestors_of


def is_deformable_mesh(obj: Object) -> bool:
    """Whether the object is a deformable mesh."""
    return has_trait(obj, Trait.DEFORMABLE_MESH)


def is_carried(obj: Object) -> bool:
    """Whether another simulation is likely to move the object."""
    carriers = filter(None, (obj, stack.rig_of(obj), *ancestors_of(obj)))
    return any(has_trait(each, Trait.CARRIES | Trait.DEFORMABLE_MESH) for each in carriers)


class DeformableReader(BodyReader):
    feels_fields = True

    @classmethod
    def couple(cls, bodies: Sequence[BodyReader]) -> None:
        """Let the deformable bodies push the solids that they meet, if the order allows it.

        To push solids they must run in the solids' stage. That is too early for them to be carried
        by anything that is simulated. So if one of them is, they all treat the solids as colliders.
        """
        readers = [each for each in bodies if isinstance(each, DeformableReader) and not each.depth]
        carriers = (obj for each in readers for obj in each.carriers())
        is_late = any(has_trait(obj, Trait.CARRIES) for obj in carriers)
        if not is_late and any(reader.solids() for reader in readers):
            for reader in readers:
                reader.is_coupled = True

    def carriers(self) -> list[Object]:
        """The objects whose motion this one is likely to follow."""
        return [each for each in (stack.rig_of(self.obj), *ancestors_of(self.obj)) if each]

    def colliders(self) -> list[Object]:
        """Its colliders, with the solids unless those are coupled or too many.

        A collider that is deformable itself is left out, since it is met as a simulated body.
        """
        found = [
            obj
            for obj in colliders_for(self.obj, self.context.scene)
            if not is_deformable_mesh(obj)
        ]
        solids = self.solids()
        is_excluded = self.is_coupled or len(solids) > MAX_COUPLED_SOLIDS
        return found if is_excluded else list(dict.fromkeys([*found, *solids]))

    def solids(self) -> list[Object]:
        return [
            obj
            for obj in collision_candidates(self.obj, self.context.scene)
            if obj in self.context.solids
        ]

    def meets(self) -> frozenset[str]:
        """The names of all the objects that this one may touch."""
        others = [
            o
            for o in collision_candidates(self.obj, self.context.scene)
            if has_trait(o, Trait.DEFORMABLE)
        ]
        return frozenset(o.name_full for o in (*others, *self.colliders(), *self.solids()))
