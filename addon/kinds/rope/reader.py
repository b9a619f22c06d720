"""Reading a rope: its strands, and on each frame its ends, length and pins."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ....core.arrays import Array, Points
from ....core.collision.tubes import TubeCollider
from ....core.errors import BakeError
from ....core.geometry.polyline import Strand
from ....core.geometry.transforms import invert, transform_points
from ....core.model.rope import Rope, RopeTrack
from ....core.model.tracks import VertexTrack
from ....core.settings.collider import ColliderSettings
from ....core.settings.rope import MAX_SEGMENTS, RopeSettings
from ....core.steps import Steps
from ....core.world.kinds import KINDS, SOLIDS_ORDER
from ...blender.evaluator import Evaluator
from ...blender.types import Object
from ...problems import Fix, FixableError
from ...read.base import BodyReader, Moment
from ...read.cage import Cage
from ...read.context import BakeContext
from ...read.dependence import Dependence, Node, is_still, node_of
from ...read.earlier import free_bodies, tracked_bodies
from ...read.ignored import warn_of_other_simulations
from ...read.joints import body_copied_by
from ...read.mover import solid_under
from ...read.start_state import carried_back, start_of
from ..targets import world_position
from .curve_cage import CurveCage
from .load_reader import LoadReader
from .settings import ENDS, holder_of, loads_of, output_of, rides_on_body, target_of, wanted_length
from .strands import strands_of

_CONTROLS = ("length", "slack", "pin_start", "pin_end")
_BYTES_PER_SEGMENT = 3000  # An estimate of the solver's peak memory.
_COLLIDER_SIDES = 8  # Of the tube that jiggle bones, skin and smoke feel.


class RopeReader(BodyReader):
    kind = "ROPE"
    feels_fields = True

    @classmethod
    def of(cls, objects: Sequence[Object], context: BakeContext) -> list["RopeReader"]:
        loads = [loads_of(obj) for obj in objects]
        hung = {load for each in loads for load in each.values()}
        hung.update([child for load in hung for child in load.children_recursive])
        met = {}
        for obj in objects:
            if obj.physbake.colliders not in met:
                # Leave out the loads, which would collide where they are animated, not where they
                # hang.
                found = context.colliders_for(obj)
                met[obj.physbake.colliders] = [each for each in found if each not in hung]
        readers = [
            cls(obj, context, each, met[obj.physbake.colliders])
            for obj, each in zip(objects, loads, strict=True)
        ]
        _check_carried(readers)
        if hung:
            _check_loads(readers)
        return readers

    def __init__(
        self,
        obj: Object,
        context: BakeContext,
        loads: dict[int, Object],
        colliders: list[Object],
    ) -> None:
        super().__init__(obj, context)
        settings = context.read(RopeSettings, obj.physbake.rope, "Rope")
        at_rest = settings.start_at_rest or context.is_still_life
        self.settings = replace(settings, output=output_of(obj), start_at_rest=at_rest)
        self.targets = [target_of(obj.physbake.rope, end) for end in ENDS]
        for end, (target, bone) in zip(ENDS, self.targets, strict=True):
            untie = Fix("Untie", f"physbake.rope.{end}_target", None)
            if target == obj:
                remedy = "Pick another object, or none"
                raise FixableError(obj.name, "it is its own target", remedy, untie)
            if target and not target.users_collection:
                context.warn(obj, f'it is still tied to "{target.name}", which was deleted', untie)
            if target and bone and bone not in target.data.bones:
                cause = f'it is tied to the bone "{bone}", which "{target.name}" does not have'
                fix = Fix("Use None", f"physbake.rope.{end}_bone", "")
                raise FixableError(obj.name, cause, "Pick another bone, or none", fix)
        self.loads = {end: LoadReader(load, obj, context) for end, load in loads.items()}
        self._holders = [
            None if index in loads else solid_under(each[0], context) or holder_of(obj, *each)
            for index, each in enumerate(self.targets)
        ]
        # A rope that holds a body cannot wait for another, so it holds what a target copies, too.
        for index, (target, bone) in enumerate(self.targets if any(self._holders) else ()):
            if target and not (bone or self._holders[index] or index in loads):
                self._holders[index] = body_copied_by(target)
        # Its end may lie inside what holds it. For a rigid body, the solver finds out if it does.
        self.joined = frozenset(self.holders()) - context.solids
        self.cage = Cage(obj, context) if obj.type == "MESH" else CurveCage(obj, context)
        self._colliders, self._has_had_length = colliders, False
        if obj.type == "MESH":
            self.segment_count = len(obj.data.edges)
            warn_of_other_simulations(obj, context)
        else:
            self.segment_count = settings.segments * len(obj.data.splines)
        if self.segment_count > MAX_SEGMENTS:
            cause = f"it has {self.segment_count:,} segments"
            raise BakeError(obj.name, cause, f"Use at most {MAX_SEGMENTS:,}")
        # These have an entry for each frame. A value that cannot change repeats the same array.
        self.placements: list[Array] = []
        self.positions: list[Points] = []
        self.pins: list[Array] = []

    def solver_bytes(self) -> int:
        return _BYTES_PER_SEGMENT * self.segment_count

    def own_colliders(self) -> list[Object]:
        return self._colliders

    def colliders(self) -> list[Object]:
        return list(dict.fromkeys([*self._colliders, *free_bodies(self)]))

    def meets(self) -> frozenset[str]:
        return super().meets().union(each.name for each in tracked_bodies(self))

    def track_collider(self) -> TubeCollider:
        settings, stops = self.settings, [strand.stop for strand in self.strands()]
        rows, contact = np.arange(stops[-1]), ColliderSettings(friction=settings.friction)
        tips = np.isin(rows + 1, stops)
        return TubeCollider(self.name, contact, settings.radius, _COLLIDER_SIDES, rows, tips)

    def order(self) -> int:
        """One that holds a rigid body runs with that, whatever its other end rides on."""
        return super().order() if self.context.solids.isdisjoint(self._holders) else SOLIDS_ORDER

    def feels(self, kind: str) -> bool:
        is_solid = KINDS[kind].world_order < KINDS[self.kind].world_order
        return super().feels(kind) and (self.settings.holds_bodies or not is_solid)

    def anchors(self) -> list[Node]:
        ends = enumerate(zip(self.targets, self._holders, strict=True))
        free = (each for end, (each, holder) in ends if not (holder or end in self.loads))
        return [node_of(*each) for each in free if each[0]]

    def carriers(self) -> list[Node]:
        held = (each for each, holder in zip(self.targets, self._holders, strict=True) if holder)
        return [self.obj, *(node_of(*each) for each in held)]

    def holders(self) -> list[Object]:
        return list(filter(None, self._holders))

    def watch(self, evaluator: Evaluator) -> None:
        self.cage.watch(evaluator)
        self._is_keyed = any(map(self.settings.is_keyed, _CONTROLS))
        # An end on a rigid body is attached whatever its Pin setting says, unless that setting is
        # keyed.
        on_bodies = np.array([rides_on_body(target) for target, _ in self.targets])
        self._is_on_body = on_bodies & [not self.settings.is_keyed(f"pin_{end}") for end in ENDS]
        # If both ends have targets, a curve's shape is needed only on the first frame.
        is_tied = all(target for target, _ in self.targets) and isinstance(self.cage, CurveCage)
        # An object without animation is certain to stay still only if no load or rigid body can
        # move it.
        is_first = not (self.depth or self.before or self.context.solids)
        self._has_fixed_transform = is_first and is_still(self.obj, with_shape=False)
        self._has_fixed_shape = is_tied or (
            self._has_fixed_transform and is_still(self.cage.stand_in, with_shape=True)
        )
        self._are_targets_still = is_first
        for target, bone in self.targets:
            if target:
                (evaluator.want_pose if bone else evaluator.want_transform)(target)
                self._are_targets_still &= is_still(target, with_shape=bool(bone))
        for load in self.loads.values():
            load.watch(evaluator, may_be_fixed=False)
        if self.settings.output == "BONES" and (carried := self.obj.physbake.rope.carried):
            evaluator.want_mesh(carried)

    def describe(self, evaluator: Evaluator) -> Steps[Rope]:
        frame = self.context.frames[0]
        if isinstance(self.cage, Cage):
            yield from self.cage.describe(evaluator, set())
        self._positions = self.cage.positions(evaluator, frame)
        self._placement = self.cage.placement(evaluator, frame)
        self.drawn_strands = strands_of(self.obj, self.cage.mesh(evaluator), self._positions)
        if len(self.drawn_strands) > 1 and any(target for target, _ in self.targets):
            cause = f"it has a target, but {len(self.drawn_strands)} separate strands"
            raise BakeError(self.obj.name, cause, "Separate them, or clear its targets")
        self._tips = np.array([each.vertices[[0, -1]] for each in self.drawn_strands])
        ends = self._ends(evaluator, frame)
        pairs = zip(self.drawn_strands, ends, strict=True)
        self._drawn = np.array([each.length_between(pair) for each, pair in pairs])
        self._sample = {"ends": ends, **self._controls(frame)}
        start, end = (self.loads[i].radius(evaluator) if i in self.loads else 0.0 for i in (0, 1))
        strands = tuple(each.strand for each in self.drawn_strands)
        if self._has_fixed_transform and isinstance(self.cage, Cage):
            self.cage.fixed_placement = self._placement
        elif self._has_fixed_transform and self._has_fixed_shape:
            evaluator.unlink(self.cage.stand_in)
        yield 0.0
        first, last = (each.name_full if each else "" for each in self._holders)
        strands, settings = self._started(strands)
        return Rope(self.name, strands, settings, self.meets(), (start, end), (first, last))

    def _started(self, strands: tuple[Strand, ...]) -> tuple[tuple[Strand, ...], RopeSettings]:
        """The strands as any start state has them, and the settings that keep them so."""
        self._first_placement, count = self._placement, sum(len(each.points) for each in strands)
        if (start := start_of(self.obj, self.kind, (count, 3), self.context)) is None:
            return strands, self.settings
        points = transform_points(self._placement, start)
        pairs = zip(strands, self.strands(), strict=True)
        laid = tuple(Strand(points[own], each.lengths, True) for each, own in pairs)
        return laid, replace(self.settings, start_at_rest=False)

    def start_states(self, body: Rope, moment: Moment) -> dict[Object, Array]:
        """Its nodes, in the object's own space."""
        is_pinned, points = moment.first[self.name, "pinned"] > 0.0, moment.track.points
        if is_pinned.any():
            now, first = (each[body.lead][:, is_pinned] for each in (moment.sample, moment.first))
            points = carried_back(points, now, first)
        return {self.obj: transform_points(invert(self._first_placement), points)}

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        if not self._has_fixed_transform:
            self._placement = self.cage.placement(evaluator, frame)
        if not self._has_fixed_shape:
            count, self._positions = len(self._positions), self.cage.positions(evaluator, frame)
            if len(self._positions) != count:
                cause = f"its number of points changes on frame {self.context.scene_frame(frame)}"
                raise BakeError(self.obj.name, cause, "Take the keys off its resolution")
        if not (self._has_fixed_shape and self._are_targets_still):
            self._sample = self._sample | {"ends": self._ends(evaluator, frame)}
        if self._is_keyed:
            self._sample = self._sample | self._controls(frame)
        for load in self.loads.values():
            load.sample(evaluator, frame)
        self.placements.append(self._placement)
        self.positions.append(self._positions)
        self.pins.append(self._sample["pinned"])
        return self._sample

    @property
    def moves_own_vertices(self) -> bool:
        return self.settings.output == "CHAIN" and isinstance(self.cage, Cage)

    def strands(self) -> list[slice]:
        """Each strand's slice of the nodes in a track."""
        stops = np.cumsum([len(each.strand.points) for each in self.drawn_strands]).tolist()
        return [slice(*pair) for pair in zip([0, *stops], stops, strict=False)]

    def on_vertices(self, frame: int, track: RopeTrack) -> VertexTrack:
        """Convert a track to offsets from the animated vertices of the rope's own mesh."""
        animated, (vertices, nodes) = self.positions[frame], self._vertices_and_nodes
        offsets = np.zeros(animated.shape, np.float32)
        offsets[vertices] = track.points.take(nodes, axis=0) - animated.take(vertices, axis=0)
        return VertexTrack(offsets)

    @cached_property
    def _vertices_and_nodes(self) -> tuple[Array, Array]:
        pairs = zip(self.strands(), self.drawn_strands, strict=True)
        nodes = np.concatenate([strand.start + each.nodes for strand, each in pairs])
        return np.concatenate([each.vertices for each in self.drawn_strands], dtype=int), nodes

    def _ends(self, evaluator: Evaluator, frame: int) -> Array:
        """(strands, 2, 3): each end's target, or else its animated vertex, in world metres."""
        ends = self._positions.take(self._tips, axis=0)
        for index, (target, bone) in enumerate(self.targets):
            if target:
                x, y, z = place = world_position(evaluator[target], bone)[:]
                if not math.isfinite(x + y + z):
                    self.context.finite(np.array(place), target, frame)
                metres = self.context.metres
                ends[0, index] = (x * metres, y * metres, z * metres)
        return ends

    def _controls(self, frame: int) -> dict[str, Array]:
        """Sample the channels that can be keyed: the strands' lengths and the two pins."""
        rope = self.context.keys.now(self.settings)
        length = rope.length
        # A Length that is keyed down to 0 means fully wound in, and not as drawn.
        if self._has_had_length:
            length = max(length, self.settings.radius)
        elif length > 0.0 and frame > self.context.frames[0]:
            shown = self.context.scene_frame(frame)
            cause = f"its Length jumps on frame {shown}, from 0, which means as it is drawn"
            self.context.warn(self.obj, f"{cause}. Key its true length")
        self._has_had_length = self._is_keyed and bool(length > 0.0)
        lengths = wanted_length(rope, length, self._drawn)
        if not lengths.all():
            cause = f"it has no length on frame {self.context.scene_frame(frame)}"
            raise BakeError(self.obj.name, cause, "Set its Length, or move its ends apart")
        pins = np.array([rope.pin_start, rope.pin_end]) | self._is_on_body
        return {"lengths": lengths, "pinned": pins.astype(float)}


def _check_carried(readers: Sequence[RopeReader]) -> None:
    """Refuse a mesh that the bones of two ropes would both carry."""
    carriers: dict[Object, Object] = {}
    for obj in (reader.obj for reader in readers if reader.settings.output == "BONES"):
        if (mesh := obj.physbake.rope.carried) and carriers.setdefault(mesh, obj) != obj:
            cause = f'both "{carriers[mesh].name}" and "{obj.name}" carry it'
            raise BakeError(mesh.name, cause, "Give each a copy of its own")


def _check_loads(readers: Sequence[RopeReader]) -> None:
    """Refuse a load that hangs from two ends, or that moves its own rope."""
    graph = Dependence(reader.obj for reader in readers)
    carriers: dict[Object, Object] = {}
    for reader in readers:
        loads = [load.obj for load in reader.loads.values()]
        for load in loads:
            if load in carriers:
                cause = f'it is the load of both "{carriers[load].name}" and "{reader.obj.name}"'
                raise BakeError(load.name, cause, "To hang it from several, make it a Rigid Body")
            carriers[load] = reader.obj
        moved = graph.moved_by(loads, skinning=False)
        if reader.obj in moved if reader.obj.type == "MESH" else _is_under(reader.obj, loads):
            remedy = "Take off that parent, constraint or hook. The target alone holds the end"
            raise BakeError(reader.obj.name, "it follows its own load", remedy)


def _is_under(obj: Object, parents: Sequence[Object]) -> bool:
    return obj.parent is not None and (obj.parent in parents or _is_under(obj.parent, parents))
