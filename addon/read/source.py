"""Blender as the core's source of animation.

A stage is a group of bodies that are simulated together. Before a stage is sampled, the results of
earlier stages are put into the scene for a moment, so that Blender's constraints, drivers and
modifiers react to them.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, Self, cast

from ...core.model.scene import Collider, Scene, Stage, TrackCollider
from ...core.model.source import Sample
from ...core.model.tracks import Tracks, VertexTrack
from ...core.steps import Steps
from ..blender.evaluator import Evaluator, needs_own_scene
from ..write.base import Writer
from ..write.displays import VertexDisplay
from ..write.posing import posed
from .base import BodyReader, Described, Reader
from .context import BakeContext
from .explosions import ExplosionReader
from .fields import FieldReader
from .gravity import read_gravity
from .joints import AttachmentReader
from .mesh import MeshReader


class StageReaders(NamedTuple):
    bodies: list[BodyReader]
    colliders: Sequence[Reader[Collider]]
    fields: list[FieldReader]
    explosions: Sequence[ExplosionReader] = ()
    attachments: Sequence[AttachmentReader] = ()
    followed: Sequence[MeshReader] = ()  # Its bodies whose vertices move something later.
    tracked: Sequence[BodyReader] = ()  # The earlier bodies whose tracks are its colliders.


class BlenderSource:
    """A context manager that samples the scene for the core.

    Each stage has its own evaluator, and costs one or two evaluations a frame, however many objects
    and substeps it has.
    """

    def __init__(
        self, context: BakeContext, stages: Sequence[StageReaders], writers: Mapping[str, Writer]
    ) -> None:
        self._context = context
        self._stages = stages
        self._writers = writers
        self._cleanup = ExitStack()
        self._tracked: list[list[TrackCollider]] = []  # For each stage.
        self.evaluators: list[Evaluator] = []
        self.displays: dict[str, VertexDisplay] = {}  # They show the followed meshes to Blender.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove_displays()
        self._cleanup.close()

    def remove_displays(self) -> None:
        """Call this after the last read, so that no writer sees their modifiers."""
        while self.displays:
            self.displays.popitem()[1].remove()

    def describe(self) -> Steps[Scene]:
        """Build the core's Scene from the first frame."""
        context = self._context
        in_place, gravity = needs_own_scene(context.scene), read_gravity(context)
        # All evaluators are made before any changes the frame, so that each knows the one to
        # restore.
        for _ in self._stages:
            self.evaluators.append(self._cleanup.enter_context(context.evaluator(in_place)))
        stages: list[Stage] = []
        for stage, evaluator in zip(self._stages, self.evaluators, strict=True):
            for reader in _all_of(stage):
                reader.watch(evaluator)
            # A later stage must see the poses that earlier ones put into the scene.
            if stages:
                evaluator.update()
            evaluator.go_to(context.frames[0])
            bodies = yield from _described(stage.bodies, evaluator)
            colliders = yield from _described(stage.colliders, evaluator)
            fields = yield from _described(stage.fields, evaluator)
            explosions = yield from _described(stage.explosions, evaluator)
            attachments = yield from _described(stage.attachments, evaluator)
            self._tracked.append([body.track_collider() for body in stage.tracked])
            colliders += tuple(self._tracked[-1])
            stages.append(Stage(bodies, colliders, fields, explosions, attachments))
        for evaluator in self.evaluators:
            context.keys.watch(evaluator)
        for body in (body for stage in self._stages for body in stage.followed):
            self.displays[body.name] = VertexDisplay(body)
        settings = context.settings
        return Scene(
            tuple(stages),
            len(context.frames),
            context.frame_time,
            settings.preroll,
            gravity.first,
            settings.quality,
            context.loops,
            settings.travel,
            changing_gravity=gravity.changing,
        )

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        """Sample a stage on a frame, counted from 0, given the earlier stages' results on it."""
        evaluator, number = self.evaluators[stage], self._context.frames[frame]
        evaluator.go_to(number)
        posings = (
            each
            for name, track in earlier.items()
            for each in self._writers[name].posings(frame, track)
        )
        with posed(posings), ExitStack() as shown:
            for name in self.displays.keys() & earlier.keys():
                self.displays[name].show([cast(VertexTrack, earlier[name])], 0)
                shown.callback(self.displays[name].hide)
            if earlier:
                evaluator.update()
            keyed = self._context.keys.read(evaluator, number)
            sample = {**keyed, **self._context.timing_on(frame)} | {
                (reader.name, channel): values
                for reader in _all_of(self._stages[stage])
                for channel, values in reader.sample(evaluator, number).items()
            }
        # A collider that an earlier stage deforms gets those offsets, unless it has them already.
        for reader in self._stages[stage].colliders:
            followed = reader.follow(earlier, frame).items()
            sample |= {(reader.name, channel): values for channel, values in followed}
            track, surface = earlier.get(reader.name), sample[reader.name, "surface"]
            is_shown = reader.name in self.displays and not getattr(reader, "reads_cage", False)
            if (
                isinstance(track, VertexTrack)
                and len(surface) == len(track.offsets)
                and not is_shown
            ):
                sample[reader.name, "surface"] = track.offsets + surface
        for collider in self._tracked[stage]:
            channels = collider.channels(earlier[collider.name])
            sample |= {(collider.name, name): values for name, values in channels.items()}
        return sample


def _all_of(stage: StageReaders) -> list[Reader[Any]]:
    return [*stage.bodies, *stage.colliders, *stage.fields, *stage.explosions, *stage.attachments]


def _described(
    readers: Sequence[Reader[Described]], evaluator: Evaluator
) -> Steps[tuple[Described, ...]]:
    results = []
    for reader in readers:
        results.append((yield from reader.describe(evaluator)))
    return tuple(results)
