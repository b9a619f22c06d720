"""Reading all the scene's rigid bodies, which the core simulates as a single body."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ....core.arrays import Array
from ....core.convex.rigid_pieces import pieces_of
from ....core.errors import BakeError
from ....core.geometry.transforms import compose, invert, unscaled
from ....core.model.rigid import Form, GluePaint, Joint, Rigid, Rigids
from ....core.settings.rigid import MAX_BODIES, RigidSettings
from ....core.settings.timing import NEVER
from ....core.steps import Steps
from ...blender import instances
from ...blender.evaluator import Evaluator
from ...blender.settings import has_kind
from ...blender.types import Object, Struct
from ...blender.view_layer import objects_in
from ...read.base import BodyReader, Moment
from ...read.candidates import Candidates
from ...read.colliding import has_surface, parts_in, whole_of
from ...read.context import BakeContext
from ...read.dependence import Node
from ...read.mover import LEAST_SCALE, Mover, has_animated_scale, last_keyed_move, solid_under
from ...read.unseen import warn_of_unseen
from ...write.generated import source_of
from .as_collider import SolidsReader
from .division import Division
from .forms import rounded, stretches_of
from .glue_paint import glue_paint_of
from .joints import JointsReader
from .models import Models, no_faces
from .riders import riders_of
from .start import RigidStarts
from .unfollowed import unfollowed_in_parts, unfollowed_in_whole

_BYTES_PER_BODY = 30_000  # An estimate of the solver's peak memory.
_FRAMES_OF_A_THROW = 4  # Keys that end within so many frames only give a body its first speed.
_BODIES_PER_YIELD = 500  # Reading pauses after this many, to keep a window responsive.


class Whole(NamedTuple):
    """An object that is read in one piece."""

    mover: Mover
    owner: Object  # The object with the settings: itself, or the divided one that it is a child of.
    parts: list[Object]  # The children that it takes in.
    settings: RigidSettings
    release: int
    is_scaled: bool  # Whether its scale is animated.

    @property
    def moment(self) -> int:
        """The frame to read its shape on, from 0: its release, or the first if it has none."""
        return 0 if self.release == NEVER else self.release


class Rider(NamedTuple):
    """A helper object that is keyed to move with a body, as riders.py explains."""

    mover: Mover
    body: int  # Its place in `keyed`.


class RigidsReader(BodyReader):
    """Bodies that are not being baked are kinematic: they follow their animation.

    The model's members are, in order: the objects that are one body each, of which `keyed` are
    baked; those that joints hold on to; and the parts of the divided objects.
    """

    kind = "RIGID"
    feels_fields = True

    @classmethod
    def of(cls, objects: Sequence[Object], context: BakeContext) -> list[Self]:
        return [cls(objects, context)] if objects else []

    def __init__(self, objects: Sequence[Object], context: BakeContext) -> None:
        super().__init__(objects[0], context)
        self.name, self._objects, baked = "\0rigid bodies", list(objects), set(objects)
        present = objects_in(context.scene)
        others = [obj for obj in present if obj not in baked and has_kind(obj, "RIGID")]
        solids = [*objects, *sorted(others, key=lambda each: each.name_full)]
        _check_count(len(solids), context)
        context.solids, self._parts = set(solids), parts_in(present)
        self._wholes = [whole for obj in solids for whole in self._wholes_of(obj, obj in baked)]
        self.keyed = [whole for whole in self._wholes if whole.owner in baked]
        places = {whole.mover.obj: place for place, whole in enumerate(self.keyed)}
        ridden = riders_of(places, present).items()
        self.riders = [Rider(Mover(obj, context), places[body]) for obj, body in ridden]
        self._divided = [self._whole(obj, obj, True) for obj in objects if _is_divided(obj)]
        for obj in objects:
            _check(obj, context)
        # A divided object that is not being baked is met as it is shown.
        self._shown = [obj.physbake.result or obj for obj in others if _is_divided(obj)]
        self._shown = list(filter(has_surface, self._shown))
        moving = baked.union(whole.mover.obj for whole in self.keyed)
        self._joints = JointsReader(context, [each.mover.obj for each in self._wholes], moving)
        self._holders = [Mover(obj, context) for obj in self._joints.holders]
        self._filters = {obj.physbake.colliders: obj for obj in objects}
        self._listed: dict[Struct | None, frozenset[str] | None] = {None: None}  # By collection.
        self._models, self._divisions = Models(context), list[Division]()
        self.scaled = [index for index, whole in enumerate(self._wholes) if whole.is_scaled]

    def _wholes_of(self, obj: Object, is_baked: bool) -> list[Whole]:
        """The object itself, or each of its children if it is divided."""
        own = self._parts.get(obj, []) if _is_divided(obj) else [obj]
        return [self._whole(each, obj, is_baked) for each in own]

    def _whole(self, obj: Object, owner: Object, is_baked: bool) -> Whole:
        context, group, is_scaled = self.context, owner.physbake.rigid, has_animated_scale(obj)
        settings = context.read(RigidSettings, group, "Rigid Body")
        release = context.release_of(group) if is_baked else NEVER
        parts = [] if _is_divided(owner) else self._parts.get(obj, [])
        return Whole(Mover(obj, context, is_scaled), owner, parts, settings, release, is_scaled)

    @property
    def objects(self) -> list[Object]:
        return self._objects

    def members(self) -> set[Object]:
        return self.context.solids

    def divisions(self) -> Iterator[tuple[Division, slice]]:
        """Those that have bodies, each with its rows in the track."""
        stop = len(self._wholes)
        for division in (each for each in self._divisions if each.forms):
            yield division, slice(stop, stop := stop + len(division.forms))

    def body_count(self) -> int:
        """It is final once they have been described."""
        return len(self._wholes) + sum(len(each.forms) for each in self._divisions)

    def holds(self, is_before: bool) -> bool:
        return not (is_before and any(whole.release for whole in self.keyed))

    def solver_bytes(self) -> int:
        return _BYTES_PER_BODY * self.body_count()

    def own_colliders(self) -> list[Object]:
        listed = (
            each for obj in self._filters.values() for each in self.context.colliders_for(obj)
        )
        return [*listed, *self._shown]

    def pile_reader(self, objects: Sequence[Object]) -> SolidsReader:
        return SolidsReader(objects, self)

    def is_plain_mesh(self, obj: Object) -> bool:
        is_more = obj in self._parts or _is_divided(obj) or instances.may_instance(obj)
        return obj.type == "MESH" and not is_more

    @cached_property
    def candidates(self) -> Candidates:
        return self.context.candidates_in([None])

    def carriers(self) -> list[Object]:
        """It runs first, whatever its bodies ride on."""
        return []

    def lists(self, obj: Object) -> bool:
        return any(each is None or obj in each.all_objects[:] for each in self._filters)

    def shows(self, collider: Object) -> bool:
        return (whole_of(collider) or collider) in self.context.solids

    def carries(self, collider: Object) -> bool:
        return collider not in self._shown and solid_under(collider, self.context) is not None

    def leaders(self) -> list[Node]:
        return list(self.context.solids)

    def watch(self, evaluator: Evaluator) -> None:
        for mover in (*(each.mover for each in (*self._wholes, *self._divided)), *self._holders):
            mover.watch(evaluator)
        for rider in self.riders:
            rider.mover.watch(evaluator)
        for whole in (*self._wholes, *self._divided):
            self._models.watch(evaluator, whole.mover.obj, whole.parts)
        movers = (*(whole.mover for whole in self._wholes), *self._holders)
        self._animated = [mover for mover in movers if not mover.is_fixed]
        self._joints.watch(evaluator)

    def describe(self, evaluator: Evaluator) -> Steps[Rigids]:
        first, wholes = self.context.frames[0], self._wholes
        movers = [*(whole.mover for whole in wholes), *self._holders]
        firsts = np.reshape([mover.placement(evaluator, first) for mover in movers], (-1, 4, 3))
        joints = self._joints.describe(evaluator, (firsts := unscaled(firsts))[:, 3])
        forms = yield from self._read_forms(evaluator)
        self._divide(evaluator)
        evaluator.go_to(first)
        self._warn_of_unfollowed()
        self._glue_paints = dict(self._read_glue_paints(evaluator))

        members = [
            self._rigid(whole, form, frame, whole.is_scaled)
            for whole, form, frame in zip(wholes, forms, firsts, strict=False)
        ]
        # A holder has no shape, and is only there for a joint to hold on to.
        for mover, frame in zip(self._holders, firsts[len(wholes) :], strict=True):
            members.append(Rigid("", None, frame, RigidSettings(), is_animated=not mover.is_fixed))
        for whole, division, local in zip(
            self._divided, self._divisions, self._locals, strict=True
        ):
            frames = compose(unscaled(whole.mover.placement(evaluator, first)), local)
            if whole.mover.obj in self._joints.holders and len(frames):
                holder = len(wholes) + self._joints.holders.index(whole.mover.obj)
                joints = tuple(_on_nearest(e, holder, frames, len(members)) for e in joints)
            parts = zip(division.forms, frames, strict=True)
            members += (self._rigid(whole, form, frame) for form, frame in parts)
        owners = {obj.name_full: obj for obj in self._objects}
        self._starts = RigidStarts(members, owners, self.context)
        self.model = self._starts.applied_to(Rigids(self.name, tuple(members), pieces_of, joints))
        return self.model

    def start_states(self, body: Rigids, moment: Moment) -> dict[Object, Array]:
        return self._starts.states_for(moment.track.frames)

    def _rigid(self, whole: Whole, form: Form, frame: Array, is_scaled: bool = False) -> Rigid:
        collection, is_animated = whole.owner.physbake.colliders, not whole.mover.is_fixed
        if collection not in self._listed:
            self._listed[collection] = self._names_in(collection)
        body = (whole.owner.name_full, form, frame, whole.settings, self._listed[collection])
        paint = self._glue_paints.get(whole.mover.obj)
        return Rigid(*body, whole.release, is_animated, is_scaled, paint)

    def _read_glue_paints(self, evaluator: Evaluator) -> Iterator[tuple[Object, GluePaint]]:
        for whole in (*self._wholes, *self._divided):
            if whole.settings.glue and (group := whole.settings.glue_group):
                obj, first = whole.mover.obj, self.context.frames[0]
                placement = whole.mover.placement(evaluator, first)
                yield obj, glue_paint_of(obj, self._models.own_mesh(obj), group, placement)

    def _names_in(self, collection: Struct) -> frozenset[str]:
        """A listed part stands for its whole, and a divided object for the result that shows it."""
        listed = set(collection.all_objects)
        results = (each for each in self._shown if source_of(each) in listed)
        wholes = filter(None, map(whole_of, listed))
        return frozenset(obj.name_full for obj in (*listed, *results, *wholes))

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        for mover in (*self._animated, *(rider.mover for rider in self.riders)):
            mover.sample(evaluator, frame)
        frames = [unscaled(np.reshape([e.animated[-1] for e in self._animated], (-1, 4, 3)))]
        for whole, local in zip(self._divided, self._locals, strict=True):
            if not whole.mover.is_fixed:
                frames.append(compose(unscaled(whole.mover.placement(evaluator, frame)), local))
        controls = self._joints.controls()
        sample = {"frames": self._starts.animated(np.concatenate(frames)), "controls": controls}
        return sample | ({"stretches": self.growths(-1)} if self.scaled else {})

    def growths(self, index: int) -> Array:
        """(scaled, 3, 3): the linear maps of their forms on a frame that has been sampled."""
        placements = [self._wholes[each].mover.animated[index] for each in self.scaled]
        now = stretches_of(np.reshape(placements, (-1, 4, 3)))
        return np.linalg.solve(self.stretches[self.scaled], now)

    def _read_forms(self, evaluator: Evaluator) -> Steps[list[Form]]:
        """Read each whole as it is on its release frame, with its scale and shear applied.

        That scale and shear are kept in `stretches`, (wholes, 3, 3), for the writer to put back.
        """
        frames, forms, models = self.context.frames, {}, self._models
        moments = self._moments(evaluator)
        self.stretches = np.empty((len(moments), 3, 3))
        for moment in np.unique(moments).tolist():
            models.go_to(evaluator, frame := frames[moment])
            due = np.flatnonzero(moments == moment)
            placements = [self._wholes[each].mover.placement(evaluator, frame) for each in due]
            self.stretches[due] = stretches_of(np.array(placements))
            for index, stretch in zip(due.tolist(), rounded(self.stretches[due]), strict=True):
                whole = self._wholes[index]
                form = models.form_of(whole.mover.obj, whole.parts)
                form = models.forms.stretched(form, stretch, whole.is_scaled)
                forms[index] = replace(form) if whole.is_scaled else form
                if index % _BODIES_PER_YIELD == 0:
                    yield 0.0
        return [forms[index] for index in range(len(forms))]

    def _moments(self, evaluator: Evaluator) -> Array:
        """The frame to read each whole on, from 0: its release, or its largest if it is no size."""
        frames, movers = self.context.frames, [self._wholes[each].mover for each in self.scaled]
        moments = np.array([each.moment for each in self._wholes], int)
        scales = np.empty((len(movers), len(frames), 3))
        for index, frame in enumerate(frames if movers else ()):
            evaluator.go_to(frame)
            axes = [mover.placement(evaluator, frame)[:3] for mover in movers]
            scales[:, index] = np.linalg.norm(axes, axis=2)
        for index, own in zip(self.scaled, scales, strict=True):
            if own[moments[index]].min() <= 2.0 * LEAST_SCALE * own.max():
                moments[index] = own.prod(axis=1).argmax()
        return moments

    def _divide(self, evaluator: Evaluator) -> None:
        """Each as it is on its release frame. Until then its parts follow its own transform."""
        context, self._locals = self.context, list[Array]()
        for whole in self._divided:
            obj, frame = whole.mover.obj, context.frames[whole.moment]
            if not self._divisions or frame != self._models.frame:
                self._models.go_to(evaluator, frame)
            placement = whole.mover.placement(evaluator, frame)
            division = Division(obj, placement, self._models, evaluator, context.metres)
            if not (division.forms or obj in self._parts):
                raise no_faces(obj)
            self._divisions.append(division)
            self._locals.append(compose(invert(unscaled(placement)), division.frames))
            _check_count(self.body_count(), context)

    def _warn_of_unfollowed(self) -> None:
        context, has_others = self.context, bool(self.beside - self.context.solids)
        riders = {rider.mover.obj for rider in self.riders}
        for whole in self.keyed:
            obj = whole.mover.obj
            for text in unfollowed_in_whole(obj, whole.parts, riders):
                context.warn(obj, text)
            for each in (obj, *whole.parts):
                warn_of_unseen(each, context)
            if whole.is_scaled and has_others:
                text = "only rigid bodies and colliders follow its keyed scale"
                context.warn(
                    obj, f"{text}. Other kinds meet it at the size that it is released with"
                )
        for whole, division in zip(self._divided, self._divisions, strict=True):
            obj, release = whole.mover.obj, context.scene_frame(context.frames[whole.moment])
            warn_of_unseen(obj, context)
            for text in (
                unfollowed_in_parts(obj, release, whole.is_scaled) if division.forms else ()
            ):
                context.warn(obj, text)
        first = min((each.release for each in (*self.keyed, *self._divided)), default=0)
        for obj in self.explosions():
            if context.samples * (frame := obj.physbake.explosion.frame) in context.frames[:first]:
                cause = f"it throws no rigid body, because none is released by frame {frame}"
                context.warn(obj, f"{cause}. Give them an earlier Release Frame")


def _on_nearest(joint: Joint, holder: int, frames: Array, first: int) -> Joint:
    """The joint with a divided object's nearest part in place of the object.

    holder, first: the numbers of the object and of its first part. frames: of its parts.
    """
    nearest = first + int(np.linalg.norm(frames[:, 3] - joint.frames[0, 3], axis=1).argmin())
    a, b = (nearest if each == holder else each for each in joint.bodies)
    return replace(joint, bodies=(a, b))


def _is_divided(obj: Object) -> bool:
    return obj.physbake.rigid.bodies == "EACH_PART"


def _check_count(count: int, context: BakeContext) -> None:
    if count > MAX_BODIES:
        cause = f"it has {count:,} rigid bodies"
        raise BakeError(context.scene.name, cause, f"Use at most {MAX_BODIES:,}")


def _check(obj: Object, context: BakeContext) -> None:
    world, theirs = context.scene.rigidbody_world, obj.rigid_body
    if theirs and world and world.enabled and theirs.type == "ACTIVE" and not theirs.kinematic:
        cause = "it is one of Blender's own rigid bodies too, which would overrule the bake"
        raise BakeError(obj.name, cause, "Press Convert Rigid Bodies, or remove one of them")
    context.check_release(obj, context.release_of(obj.physbake.rigid))
    is_timed = obj.physbake.rigid.is_property_set("release_frame")
    if (
        not is_timed
        and last_keyed_move(obj) > context.scene_frame(context.frames[0]) + _FRAMES_OF_A_THROW
    ):
        text = "it is released on the first frame, so its later keys are not followed"
        context.warn(obj, f"{text}. Set its Release Frame, or make it a Collider")
