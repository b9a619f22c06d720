"""The Grab tool's simulation of the selected objects, which ends as their start state.

What a hand holds is part of a simulation's model. So each new grip stores the present state as the
start, and simulates anew from there.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from ...core.arrays import Array, Points
from ...core.errors import BakeError
from ...core.geometry.weld import diagonal
from ...core.model.scene import Body
from ...core.model.tracks import Frame
from ...core.steps import run_to_end
from ...core.world.grab import Hand, picked
from ...core.world.simulation import simulate
from ..bake.pipeline import Pipeline
from ..bake.start_state import check_can_store
from ..blender.transaction import Transaction
from ..blender.types import Object, Scene
from ..descriptor import Trait, has_trait
from ..kinds import DESCRIPTORS
from ..read.base import BodyReader, Moment
from ..read.context import BakeContext
from ..read.start_state import restore_start, saved_start, store_start
from ..write import bakes, previewed_pose
from ..write.base import Display
from . import scene_state


def grabbable(scene: Scene, selected: Sequence[Object]) -> list[Object]:
    objects = [e for e in bakes.with_sources(selected) if has_trait(e, Trait.GRABBED)]
    if not objects:
        cause = "no cloth, soft body, rope or ragdoll is selected"
        raise BakeError(scene.name, cause, "Select what you want to drag")
    check_can_store(objects)
    return objects


def _is_grabbed(body: Body) -> bool:
    return Trait.GRABBED in DESCRIPTORS[body.kind].traits


class Grab:
    """Places are in the world, in Blender units. It must end with `keep` or `cancel`."""

    def __init__(self, scene: Scene, objects: list[Object]) -> None:
        self._scene, self._objects = scene, objects
        self._originals = {obj: saved_start(obj) for obj in objects}
        self._cleanup = ExitStack()

    def begin(self, body: str = "", place: Array | None = None, size: float = 0.0) -> None:
        """Simulate from the start states, with the hand on a body if one is named. In metres."""
        self._cleanup.close()
        self._cleanup.callback(scene_state.remove_scratch_data)
        cleanup, context = self._cleanup, BakeContext(self._scene, [], preroll=0.0, loop=False)
        context.is_preview, self._metres = True, context.metres
        self._pipeline = pipeline = Pipeline(context, self._objects)
        self.frame_time, trial = context.frame_time, cleanup.enter_context(Transaction())
        bakes.set_aside(bakes.bakes_on(pipeline.objects), trial)
        source, self._model = run_to_end(pipeline.open(trial, cleanup))
        cleanup.callback(previewed_pose.restore_all)
        self._hand = hand = Hand(source)
        hand.target = np.zeros(3) if place is None else place
        frames = simulate(hand.endless(self._model, body, size), hand)
        self._frames = cleanup.enter_context(closing(frames))
        self._frame: Frame = next(self._frames)
        pipeline.add(self._frame)
        self._displays: dict[str, Display] = {}
        for number, reader, _ in self._bodies():
            if make := DESCRIPTORS[reader.kind].classes().display:
                writer, evaluator = pipeline.writers[reader.name], source.evaluators[number]
                display = source.displays.get(reader.name) or make(reader, writer, evaluator)
                cleanup.callback(display.hide)
                self._displays[reader.name] = display

    def _bodies(self) -> Iterator[tuple[int, BodyReader, Any]]:
        """Each one's stage, reader and model."""
        for number, stage in enumerate(self._pipeline.stages):
            for pair in zip(stage.bodies, self._model.stages[number].bodies, strict=True):
                yield number, *pair

    def hold(self, origin: Array, direction: Array) -> Array | None:
        """Take hold of what a ray meets, and return that place."""
        hits = []
        for number, _, body in self._bodies():
            points = self._handles_of(number, body)
            if len(points) and (hit := picked(points, origin * self._metres, direction)):
                hits.append((*hit, body.name, diagonal(points)))
        if not hits:
            return None
        _, place, name, size = min(hits, key=lambda hit: hit[0])
        self._store()
        self.begin(name, place, size)
        return place / self._metres

    def _handles_of(self, stage: int, body: Body) -> Points:
        if not _is_grabbed(body):
            return np.empty((0, 3))
        tracks = self._frame.tracks
        return body.handles(tracks[body.name], body.animation(self._hand.samples[stage], tracks))

    def drag(self, place: Array) -> None:
        self._hand.target = place * self._metres

    def let_go(self) -> None:
        self._hand.is_closed = False

    def step(self) -> None:
        previewed_pose.restore_all()
        for display in self._displays.values():
            display.hide()
        self._frame = next(self._frames)

    def show(self) -> None:
        for name, track in self._frame.tracks.items():
            for posing in self._pipeline.writers[name].posings(0, track):
                previewed_pose.show(posing)
            if name in self._displays:
                self._displays[name].show([track], 0)

    def keep(self) -> None:
        self._store()
        self._cleanup.close()

    def cancel(self) -> None:
        self._cleanup.close()
        for obj, saved in self._originals.items():
            restore_start(obj, saved)

    def _store(self) -> None:
        tracks = self._frame.tracks
        for number, reader, body in self._bodies():
            sample = self._hand.samples[number]
            moment = Moment(tracks[body.name], tracks, sample, sample)
            for obj, values in (
                reader.start_states(body, moment).items() if _is_grabbed(body) else ()
            ):
                store_start(obj, reader.kind, values)
