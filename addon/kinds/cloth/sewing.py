"""Sew: closing garments round their colliders, and keeping that shape as their start.

The first frame of a simulation shows the sewn garment, so a pipeline is run that far, with the rigs
at rest. The result goes into a shape key, and the Basis keeps the flat panels.
"""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from typing import cast

import numpy as np

from ....core.arrays import Array
from ....core.errors import BakeError
from ....core.geometry.transforms import invert, transform_points, transform_vectors
from ....core.model.tracks import Track, Tracks, VertexTrack
from ....core.steps import Progress, Steps
from ...blender import arrays, tags
from ...blender.evaluator import Evaluator
from ...blender.settings import has_kind
from ...blender.types import Object, Scene
from ...blender.work import SteppedJob, compiling, timed
from ...read import stack
from ...read.context import BakeContext
from ...read.unposed import at_rest
from ...write import bakes
from ...write.last_bakes import clear
from ...write.shape_keys import sewn_key
from .pattern import has_open_seams, seams_of, wearer_among
from .skinning import skin_like
from .welding import add_weld, needs_weld

FirstTracks = Callable[[BakeContext, Sequence[Object]], Steps[Tracks]]


class SewJob(SteppedJob):
    def __init__(
        self, scene: Scene, selected: Sequence[Object], in_window: bool, simulate: FirstTracks
    ) -> None:
        self._in_window, self._simulate = in_window, simulate
        super().__init__(self._run(scene, selected))

    def _run(self, scene: Scene, selected: Sequence[Object]) -> Generator[Progress, None, None]:
        started, garments = time.perf_counter(), _garments_among(selected, scene)
        context = BakeContext(scene, self.warnings, is_still_life=True, preroll=0.0)
        context.in_window, context.to_sew = self._in_window, set(garments)
        yield from compiling()
        try:
            with ExitStack() as rigs:
                for rig in {stack.rig_of(obj) for obj in scene.objects if not tags.is_ours(obj)}:
                    rigs.enter_context(at_rest(rig))
                tracks: dict[str, Track] = {}
                yield from timed("Sewing", self._sew(context, tracks))
                self.warnings += clear(garments, scene)[1]
                for obj in garments:
                    _wear(obj, cast(VertexTrack, tracks[obj.name_full]).offsets, context)
        finally:
            bakes.refresh(scene)
        count, seconds = len(garments), time.perf_counter() - started
        self.summary = f"Sewed {count} garment{'s' * (count != 1)} in {seconds:.2f} s"

    def _sew(self, context: BakeContext, tracks: dict[str, Track]) -> Steps[None]:
        """Fill `tracks`, and change nothing. Closed cloth under them takes part, held still."""
        garments = context.to_sew
        others = (obj for obj in context.present - garments if _is_cloth(obj) and not obj.library)
        outermost = max(obj.physbake.cloth.layer for obj in garments)
        inner = (obj for obj in others if obj.physbake.cloth.layer <= outermost)
        cloths = [*garments, *(obj for obj in inner if not has_open_seams(obj))]
        with ExitStack() as cleanup:
            for block in filter(None, map(sewn_key, garments)):
                cleanup.callback(setattr, block, "mute", block.mute)
                block.mute = True
            tracks |= yield from self._simulate(context, cloths)


def _is_cloth(obj: Object) -> bool:
    return tags.has_settings(obj) and has_kind(obj, "CLOTH")


def _garments_among(selected: Sequence[Object], scene: Scene) -> list[Object]:
    if not (cloths := [obj for obj in selected if _is_cloth(obj)]):
        raise BakeError(scene.name, "no cloth is selected", "Select the panels, and press Cloth")
    bakes.check_can_change(scene.objects, baked=cloths)
    if not (
        garments := [each for each in cloths if each.type == "MESH" and seams_of(each.data).size]
    ):
        remedy = "Join the borders of its panels with edges that have no faces"
        raise BakeError(cloths[0].name, "it has no seams", remedy)
    for obj in garments:
        if not obj.physbake.cloth.sewing_time:
            raise BakeError(
                obj.name, "its Sewing Time is 0, so its seams are ignored", "Raise that"
            )
        if cause := "it is linked" if obj.library else stack.why_keys_cannot_show(obj):
            remedy = "Give it its own mesh, with faces of a few centimetres, and apply any Mirror"
            raise BakeError(obj.name, f"a shape key cannot hold it sewn, because {cause}", remedy)
        if bent := [each for each in stack.shaping_modifiers(obj) if each.type != "ARMATURE"]:
            cause = (
                f'its modifier "{bent[0].name}" deforms the panels, and would do so again once sewn'
            )
            raise BakeError(obj.name, cause, "Apply that, or switch it off until they are sewn")
    return garments


def _wear(obj: Object, offsets: Array, context: BakeContext) -> None:
    """Store a garment's sewn shape, weld it, and let it follow its wearer's rig, which is at rest.

    offsets: of its vertices, in the world and in metres.
    """
    with Evaluator(context.scene) as evaluator:
        wearer = wearer_among(context.colliders_for(obj), obj, evaluator, context)
        placement, flat = (
            context.placement(evaluator, obj, context.frames[0]),
            arrays.positions_of(obj.data),
        )
    sewn = flat + transform_vectors(invert(placement), offsets)
    heights = [transform_points(placement, each)[:, 2] for each in (flat, sewn)]
    if wearer and heights[1].max() < heights[0].mean():
        context.warn(obj, "it slipped off the body. Cut it tighter, or paint Elastic Bands")
    if obj.data.shape_keys is None:
        obj.shape_key_add(name="Basis", from_mix=False)
    block = sewn_key(obj) or obj.shape_key_add(name=tags.SEWN, from_mix=False)
    block.points.foreach_set("co", sewn.astype(np.float32).ravel())
    block.value, block.mute = 1.0, False
    obj.data.update()
    is_rigged = stack.deforming_rig(obj) or any(e.type == "ARMATURE" for e in obj.modifiers)
    if wearer and (rig := stack.deforming_rig(wearer)) and not (is_rigged or obj.parent_bone):
        skin_like(obj, transform_points(placement, sewn), wearer, rig, context)
    if needs_weld(obj):
        add_weld(obj, "Seams")
