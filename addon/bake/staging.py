"""Putting bodies into stages. Bodies of one stage push each other, and later ones only follow.

Blender computes what rides on a simulation, so a body that another one carries must run in a later
stage than that. So must one whose collider is moved by a simulation, unless it can meet that
simulation's shapes instead. All else runs as early as it can:

1. Solids and oceans come first, with whatever meets them and need not wait.
2. Jiggle bones and skin follow their animation, and see the results of the first stage.
3. The remaining bodies come next, together except where one must wait for another.
4. Smoke comes last, since it pushes nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from ...core.world.kinds import CARRIED_ORDER, LAST_ORDER, SOLIDS_ORDER
from ..blender.types import Object
from ..descriptor import DESCRIPTORS, Trait
from ..read.base import BodyReader
from ..read.dependence import Dependence, Node, depths
from ..read.joints import End

Bodies = set[BodyReader]


class Staging:
    """`stages` has the bodies of each stage, in order. It also tells each body its place."""

    def __init__(
        self, bodies: Sequence[BodyReader], joints: Iterable[tuple[End, End]], loops: bool
    ) -> None:
        attachable = [body for body in bodies if _has(body, Trait.ATTACHABLE)]
        self._owners = {obj: body for body in attachable for obj in body.members()}
        self._joined: dict[BodyReader, Bodies] = defaultdict(set)
        for a, b in ((self._owners.get(end.body) for end in ends) for ends in joints):
            if a and b:
                self._joined[a].add(b)
                self._joined[b].add(a)
        read = {node for body in bodies for node in (*body.carriers(), *body.own_colliders())}
        graph = Dependence(node.id_data for node in read)
        self.shape_leaders = graph.shape_leaders
        self._movers: dict[Node, Bodies] = defaultdict(set)
        for body in bodies:
            hung = DESCRIPTORS[body.kind].dependants(body.obj)
            for node in graph.moved_by([*body.leaders(), *hung], skinning=True):
                self._movers[node].add(body)

        orders = {body: body.order() for body in bodies}
        free = [body for body in bodies if orders[body] == CARRIED_ORDER]
        self._first = {body for body in bodies if orders[body] == SOLIDS_ORDER and not body.depth}
        early = self._joining(free)
        late = [body for body in free if body not in early]
        orders |= dict.fromkeys(early, SOLIDS_ORDER)
        for body, depth in zip(late, self._depths(late), strict=True):
            body.depth = depth
            if loops and not body.can_loop:  # It would keep its whole stage from looping.
                orders[body] = LAST_ORDER

        def key(body: BodyReader) -> tuple[int, int]:
            return orders[body], body.depth

        self.stages = [list(group) for _, group in groupby(sorted(bodies, key=key), key=key)]
        before: frozenset[Object] = frozenset()
        for stage in self.stages:
            members = set(stage)
            beside = frozenset(obj for obj, body in self._owners.items() if body in members)
            for body in stage:
                body.beside, body.before = beside, before
            before |= beside

    def rides_on(self, collider: Object, stage: Sequence[BodyReader]) -> bool:
        """Whether a collider is a part of a body of a stage. It would not follow that body."""
        return any(body in self._movers[collider] and body.carries(collider) for body in stage)

    def _joining(self, free: Sequence[BodyReader]) -> Bodies:
        """The free bodies that belong in the first stage, because they meet something in it."""
        waiting, early = [body for body in free if self._can_be_first(body)], set(self._first)
        newest = self._first
        while newest:
            holding = {holder for body in newest for holder in self._holders(body)}
            kinds = {body.kind for body in newest}
            objects = {obj for body in newest for obj in body.members()}
            newest = {
                body
                for body in waiting
                if body not in early
                and (
                    body in holding
                    or self._holders(body) & newest
                    or not objects.isdisjoint(body.partners(kinds))
                )
            }
            early |= newest
        return early - self._first

    def _can_be_first(self, body: BodyReader) -> bool:
        """One that solids pull on or rest on gives up the simulated motion of its colliders."""
        holders = self._holders(body)
        if any(each.depth or self._carriers(each) for each in holders) or self._carriers(body):
            return False
        solids = {each.kind: each for each in self._first if _has(each, Trait.SHAPES)}
        partners = (self._owners.get(obj) for obj in body.partners(solids) if body.bears_solids)
        bears = any(each in self._first and _meet(body, each) for each in partners if each)
        return bool(holders) or bears or not self._obstructors(body)

    def _depths(self, bodies: Sequence[BodyReader]) -> list[int]:
        number = {body: index for index, body in enumerate(bodies)}
        leads: list[set[int]] = [set() for _ in bodies]
        for body, index in number.items():
            holders = self._holders(body) & number.keys()
            for leader in (
                self._carriers(body) | self._obstructors(body) | holders
            ) & number.keys():
                leads[number[leader]].add(index)
            leads[index] |= {number[holder] for holder in holders}  # A cycle stays together.
        return depths(leads)

    def _holders(self, body: BodyReader) -> Bodies:
        """The bodies that it is attached to, and pulls on."""
        holders = {self._owners[obj] for obj in body.holders() if obj in self._owners}
        return holders | (self._joined[body] - self._movers_of(body.carriers()))

    def _carriers(self, body: BodyReader) -> Bodies:
        """The bodies that move its animation."""
        return self._movers_of(body.carriers()) - self._holders(body) - {body}

    def _obstructors(self, body: BodyReader) -> Bodies:
        """The bodies that move its colliders, and whose shapes it cannot meet in their place."""
        return {
            mover
            for collider in body.own_colliders()
            for mover in self._movers[collider] - {body}
            if not (mover.shows(collider) and _meet(body, mover) and not self._carriers(mover))
        }

    def _movers_of(self, nodes: Iterable[Node]) -> Bodies:
        return set().union(*(self._movers[node] for node in nodes))


def _has(body: BodyReader, trait: Trait) -> bool:
    return DESCRIPTORS[body.kind].has(trait)


def _meet(host: BodyReader, other: BodyReader) -> bool:
    """Whether a body would collide with the shapes of another, if they were in one stage."""
    is_listed = not _has(host, Trait.ATTACHABLE) or other.lists(host.obj)
    return host.feels(other.kind) and is_listed and any(map(host.lists, other.objects))
