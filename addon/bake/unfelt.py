"""Warning of bodies that come near each other, where the order of stages hides one from another."""

from collections.abc import Iterator, Mapping, Sequence

from ...core.arrays import Array
from ...core.geometry.aabbs import EVERYWHERE, any_overlap
from ...core.world.kinds import CARRIED_ORDER, KINDS
from ..read.base import BodyReader
from ..read.source import StageReaders
from ..write.bakes import carriers_of


def warn_of_unfelt(stages: Sequence[StageReaders], extents: Mapping[str, Array]) -> None:
    """extents: by each body's name, its AABB over the bake. One without any counts as near."""
    soft = [[body for body in stage.bodies if _order(body) == CARRIED_ORDER] for stage in stages]
    for index, stage in enumerate(stages):
        later = [body for bodies in soft[index + 1 :] for body in bodies]
        for body in (each for each in stage.bodies if _order(each) >= CARRIED_ORDER):
            own = extents.get(body.name, EVERYWHERE)
            unfelt = _unfelt(body, later)
            near = [each for each in unfelt if any_overlap(own, extents.get(each.name, EVERYWHERE))]
            if near:
                _warn(body, near)


def _unfelt(body: BodyReader, later: Sequence[BodyReader]) -> Iterator[BodyReader]:
    """Those that it would feel in its own stage, apart from what it carries or wears."""
    for other in later:
        if body.feels(other.kind) and any(map(body.lists, other.objects)):
            rigs = (each for each in carriers_of(body.obj) if each.pose)
            is_worn = not {body.obj, *rigs}.isdisjoint(carriers_of(other.obj))
            if not is_worn and other.obj not in carriers_of(body.obj):
                yield other


def _warn(body: BodyReader, others: Sequence[BodyReader]) -> None:
    what = f'"{others[0].obj.name}"' + f" and {len(others) - 1} more" * (len(others) > 1)
    cause = "a simulation carries one of them, or something that one of them meets"
    remedy = "If that does not show, leave them out of its Colliders collection"
    body.context.warn(body.obj, f"it does not feel {what}, because {cause}. {remedy}")


def _order(body: BodyReader) -> int:
    return KINDS[body.kind].order
