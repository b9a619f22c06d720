"""Choosing what Update bakes: only the bodies that a change can reach, and all that those need.

It works on a graph in which each node lists the nodes that can change its result. To the inputs'
own graph it adds a node for each body, and these edges:

- A body needs those that it can feel, if their extents overlap in the last bake.
- All bodies that are tied need each other.

A change reaches every node that needs it, directly or not. The extents of the bodies that it
reaches are out of date, so the bake measures them again. If one comes near a body that was left
out, the bake starts again with that body too.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.geometry.aabbs import EVERYWHERE, any_overlap
from ...core.world.kinds import CARRIED_ORDER, KINDS
from ..blender.types import Object, Scene
from ..descriptor import DESCRIPTORS, Trait
from ..read.base import BodyReader
from ..read.checksums.aspects import OUTPUT
from ..read.context import BakeContext
from ..read.dependence import reachable
from ..read.joints import joints_in
from ..read.source import StageReaders
from ..write import ledger
from ..write.bakes import dependants_of
from ..write.ledger import BodyRecord, LedgerEntry
from . import staleness
from .inputs import JOINTS, Inputs
from .plan import plan_stages

Records = dict[str, BodyRecord]
_BODY, _OLD_BODY, _TIED = "\0body ", "\0old body ", "\0tied"


class OutOfGroupError(Exception):
    """The bodies that are being baked can reach further than was thought. Bake again."""


def records_of(stages: Sequence[StageReaders], extents: Mapping[str, Array]) -> Records:
    """The ledger's record of each body."""
    bodies = [(index, body) for index, stage in enumerate(stages) for body in stage.bodies]
    ends = [*joints_in(bodies[0][1].context).values()]
    ends += (tie.ends for _, body in bodies for tie in body.ties())
    tied = {end.body for pair in ends for end in pair}
    tied.update(obj for _, body in bodies if body.holders() for obj in (body.obj, *body.holders()))
    records = {}
    for index, body in bodies:
        aabb, names = extents.get(body.name, EVERYWHERE), [obj.name_full for obj in body.objects]
        extent = aabb.ravel().tolist() if np.isfinite(aabb).all() else []
        is_tied = not tied.isdisjoint(body.objects)
        records[body.name] = BodyRecord(body.kind, names, index, is_tied, extent)
    return records


class Update:
    """`objects` are those to bake. It is empty if all is up to date."""

    def __init__(self, scene: Scene, objects: Sequence[Object]) -> None:
        self._scene, self._inputs = scene, Inputs(scene, objects)
        self._due = self._group = staleness.due_in(scene, self._inputs)
        self._base = self._entry_to_build_on()
        self._left_out: Records = {}
        if self._base:
            self._stages = plan_stages(BakeContext(scene, []), [*self._inputs.simulated.values()])
            self._bodies = {body.name: body for stage in self._stages for body in stage.bodies}
            self._records = records_of(self._stages, {})
            self._changed = self._inputs.changed_since(self._base.sums)
            self._changed |= self._inputs.simulated.keys() - self._base.baked
            self._extents = {name: _aabb_of(each) for name, each in self._base.bodies.items()}
            self._has_grown = False
            self._choose(self._base)

    @property
    def objects(self) -> list[Object]:
        return [self._inputs.simulated[name] for name in sorted(self._group)]

    @property
    def absent(self) -> set[Object]:
        """The simulated objects that the bake must not see."""
        return {obj for name in self._left_out for obj in self._bodies[name].objects}

    def check_order(self, stages: Sequence[StageReaders]) -> None:
        """Raise an OutOfGroupError if the bodies would run in another order in a whole bake."""
        own = {body.name: index for index, stage in enumerate(stages) for body in stage.bodies}
        if self._left_out and not self._has_order(own):
            self._take_all()
            raise OutOfGroupError

    def check_extents(self, extents: Mapping[str, Array]) -> None:
        """Raise an OutOfGroupError if a changed body has come near one that it had not reached."""
        if not self._left_out:
            return
        unreached = (self._bodies.keys() & self._extents.keys()) - self._reached
        for name in self._reached & extents.keys():
            near = (n for n in unreached if any_overlap(extents[name], self._extents[n]))
            # One that is baked only because another needs it must pass the change on.
            if any(
                self._feels(n, name) or (n in self._left_out and self._feels(name, n)) for n in near
            ):
                assert self._base
                self._extents |= {each: extents[each] for each in self._reached & extents.keys()}
                # Each body could cause a new start in turn, so the second start takes them all.
                if self._has_grown:
                    self._take_all()
                else:
                    self._choose(self._base)
                self._has_grown = True
                raise OutOfGroupError

    def entry(self, baked: LedgerEntry | None) -> LedgerEntry | None:
        """The entry of what was baked, with the objects that are now known to be up to date."""
        if not (base := self._base):
            return baked
        simulated = self._inputs.simulated
        kept = simulated.keys() & base.showing
        records = {n: r for n, r in base.bodies.items() if n in self._left_out}
        records |= baked.bodies if baked else {}
        # They are numbered as in a whole bake, so that the next Update can compare their order.
        records = {n: r._replace(stage=self._records.get(n, r).stage) for n, r in records.items()}
        showing = kept.union(baked.showing if baked else ())
        return base._replace(
            baked=sorted(showing | (simulated.keys() & base.baked)),
            showing=sorted(showing),
            seconds=baked.seconds if baked else base.seconds,
            sums=self._inputs.sums | (baked.sums if baked else {}),
            bodies=records,
            history=baked.history if baked else base.history,
        )

    def _entry_to_build_on(self) -> LedgerEntry | None:
        """Of the entries with extents, the one that shows most of the objects that are due."""
        found = [
            entry
            for entry in ledger.entries_of(self._scene)
            if entry.blender == list(bpy.app.version[:2])
            and not self._due.isdisjoint(entry.showing)
            and any(record.extent for record in entry.bodies.values())
            and all(record.kind in KINDS for record in entry.bodies.values())
        ]
        return max(found, key=lambda each: len(self._due.intersection(each.showing)), default=None)

    def _choose(self, base: LedgerEntry) -> None:
        simulated, needs = self._inputs.simulated, self._graph(base)
        users = defaultdict(set)
        for node, needed in needs.items():
            for each in needed:
                users[each].add(node)
        gone = (name for name in base.bodies if not self._is_same_body(name, base))
        reached = reachable([*self._changed, *(_OLD_BODY + n for n in gone)], users.__getitem__)
        self._reached = {name for name in self._bodies if _BODY + name in reached}
        lacking = (name for name in self._due if not self._shows_its_bake(name, base))
        wanted = reachable((reached & self._due).union(lacking), needs.__getitem__)
        self._group = wanted & simulated.keys()
        self._left_out = {n: r for n, r in self._records.items() if _BODY + n not in wanted}
        for name in self._left_out:
            self._extents.setdefault(name, EVERYWHERE)
        old = {name: base.bodies[name].stage for name in self._left_out.keys() & base.bodies.keys()}
        is_idle = self._group and len(self._left_out) == len(self._records)
        if is_idle or not self._has_order(old):
            self._take_all()

    def _take_all(self) -> None:
        self._group, self._left_out, self._base = self._due, {}, None

    def _graph(self, base: LedgerEntry) -> dict[str, set[str]]:
        needs = defaultdict(set, {name: set(each) for name, each in self._inputs.needs.items()})

        def link(first: str, second: str) -> None:
            needs[first].add(second)
            needs[second].add(first)

        needs[_TIED].add(JOINTS)
        for prefix, records in ((_OLD_BODY, base.bodies), (_BODY, self._records)):
            for name, record in records.items():
                if record.is_tied:
                    link(prefix + name, _TIED)
        for name, body in self._bodies.items():
            node = _BODY + name
            for obj in body.objects:
                link(node, obj.name_full)
            for obj in dependants_of(body.obj):
                needs[obj.name_full].add(node)
            if name in base.bodies:
                link(node, _OLD_BODY + name)
            # A collider has no extent on record, so it counts whether it is near or not.
            if not DESCRIPTORS[body.kind].has(Trait.SECONDARY):
                needs[node].update(obj.name_full for obj in body.colliders())
            if name in self._extents:  # Otherwise it is new, and is checked as it is baked.
                needs[node].update(self._felt_by(name, base))
        return needs

    def _felt_by(self, name: str, base: LedgerEntry) -> Iterator[str]:
        """The nodes of the bodies near one, as they were and as they are, that it can feel."""
        own = self._extents[name]
        for prefix, records in ((_OLD_BODY, base.bodies), (_BODY, self._records)):
            for other, record in records.items():
                if other not in self._extents or other == name:
                    continue
                extent = _aabb_of(record) if prefix == _OLD_BODY else self._extents[other]
                if any_overlap(own, extent) and self._feels(name, other, record):
                    yield prefix + other

    def _feels(self, name: str, other_name: str, record: BodyRecord | None = None) -> bool:
        """Whether a body could feel another if that came near, now or as it was in `record`."""
        body, other = self._bodies[name], self._bodies.get(other_name)
        record = record or self._records[other_name]
        if not body.feels(record.kind):
            return False
        if other is None or record.objects != self._records[other_name].objects:
            return True
        lists = any(map(body.lists, other.objects))
        if KINDS[body.kind].order > CARRIED_ORDER:
            return lists
        # The collection of a changed body may have listed it before.
        is_listed = not self._changed.isdisjoint(record.objects)
        is_listed = is_listed or any(map(other.lists, body.objects))
        return lists and is_listed if _are_attachable(body, other) else lists or is_listed

    def _is_same_body(self, name: str, base: LedgerEntry) -> bool:
        return name in self._records and self._records[name][:2] == base.bodies[name][:2]

    def _shows_its_bake(self, name: str, base: LedgerEntry) -> bool:
        """Whether an object still has its bake from an entry, whole and with the same Output."""
        outputs = (sums.get(name, {}).get(OUTPUT) for sums in (base.sums, self._inputs.sums))
        is_whole = name in base.showing and not staleness.is_damaged(self._inputs.simulated[name])
        return is_whole and len(set(outputs)) == 1

    def _has_order(self, stages: Mapping[str, int]) -> bool:
        """Whether some bodies' stages put them in the same order as a whole bake would."""
        if not stages.keys() <= self._records.keys():
            return False
        orders = (list(stages.values()), [self._records[name].stage for name in stages])
        ranks, whole_ranks = (np.unique(each, return_inverse=True)[1] for each in orders)
        return np.array_equal(ranks, whole_ranks)


def _aabb_of(record: BodyRecord) -> Array:
    return np.reshape(record.extent, (1, 2, 3)) if record.extent else EVERYWHERE


def _are_attachable(*bodies: BodyReader) -> bool:
    return all(DESCRIPTORS[body.kind].has(Trait.ATTACHABLE) for body in bodies)
