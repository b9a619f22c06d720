"""Simulating in a worker process, so that a window stays alive and can cancel at any moment."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..arrays import Array, Points
from ..model.force_field import ForceField
from ..model.scene import Scene
from ..model.source import Source
from ..model.tracks import Frame
from ..remote import host
from ..remote.worker import Callback
from .kinds import KINDS
from .simulation import PAUSE, Frames, MakeSolvers, simulate


def simulate_remotely(scene: Scene, source: Source, solvers: MakeSolvers | None = None) -> Frames:
    """Yield the frames of `simulate`, and PAUSE while waiting for them.

    Kinds whose frames are always quick are not worth the messages, and are simulated here.
    """
    slow = [body for stage in scene.stages for body in stage.bodies if KINDS[body.kind].is_slow]
    if not slow:
        yield from simulate(scene, source, solvers)
        return
    callbacks: list[Callable[..., Any]] = [source.read]

    def calling_back(field: ForceField) -> ForceField:
        if field.texture is None:
            return field
        callbacks.append(field.texture)
        return replace(field, texture=partial(_sample_texture, Callback(len(callbacks) - 1)))

    stages = (replace(each, fields=tuple(map(calling_back, each.fields))) for each in scene.stages)
    arguments = (replace(scene, stages=tuple(stages)), _HostSource(Callback(0)), solvers)
    culprit = slow[0].object_names()[0]
    with closing(host.run(culprit, _frames, *arguments, callbacks=callbacks)) as frames:
        for frame in frames:
            yield PAUSE if frame is None else frame


def _frames(
    scene: Scene, source: Source, solvers: MakeSolvers | None
) -> Generator[Frame | None, None, None]:
    """Callers know PAUSE by its identity, which a copy would lack."""
    return (None if frame is PAUSE else frame for frame in simulate(scene, source, solvers))


class _HostSource(NamedTuple):
    read: Callback


def _sample_texture(sample: Callback, places: Points) -> Array:
    return sample(places.copy())  # The caller may fill its array again.
