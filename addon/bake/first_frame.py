"""The first frame of a simulation by itself, for tools that keep it as the artist's own shape."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

from ...core.model.tracks import Tracks
from ...core.steps import Steps
from ..blender.transaction import Transaction
from ..blender.types import Object
from ..read.context import BakeContext
from ..write import bakes
from .pipeline import Pipeline


def first_tracks(context: BakeContext, objects: Sequence[Object]) -> Steps[Tracks]:
    """The scene is left as it was. The context must be a still life."""
    tracks: Tracks = {}
    with Transaction() as undone, ExitStack() as cleanup:
        pipeline = Pipeline(context, objects)
        bakes.set_aside(bakes.bakes_on(pipeline.objects), undone)
        source, scene = yield from pipeline.open(undone, cleanup)
        for frame in cleanup.enter_context(closing(pipeline.simulator(scene, source))):
            pipeline.report(frame)
            tracks = frame.tracks or tracks
            yield 0.0
    return tracks
