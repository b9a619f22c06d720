"""Real sewing patterns, and an outfit on a moving body, against Blender's Cloth."""

from collections.abc import Iterator

import bpy
import numpy as np

from .. import register
from ..addon.blender.types import Object
from ..addon.demo import props
from ..tests.crossings import crossings, edge_strains, worst_stretch
from ..tests.scenes.outfit import animate, mean_body, sewn_outfit
from ..tests.scenes.patterns import PATTERNS, panels
from .measure import Row, in_fresh_process, peak_growth, seconds
from .tuned_cloth import bake_tuned

_FRAMES, _LEAD_IN = 26, 8


def sewing_rows() -> Iterator[Row]:
    for pattern in PATTERNS:
        body, garment = mean_body(), props.add_cloth(panels(pattern))
        bpy.context.scene.frame_end = 1
        ours, (count,) = seconds(bpy.ops.physbake.sew), crossings([garment], [body])
        what = f"Sewing {pattern}, {len(garment.data.vertices):,} vertices: time, crossing pairs"
        yield Row(what, f"{ours:.1f} s, {count}", "0", not count)
        body, bpy.context.scene.frame_end = mean_body(), 24
        theirs = bake_tuned([panels(pattern)], body, is_worn=True)
        yield Row("... 24 frames of tuned Cloth", f"{theirs:.1f} s", "longer", theirs > ours)


def rows() -> Iterator[Row]:
    rig, body, garments = sewn_outfit()
    for motion in ("walk", "run"):
        animate(rig, motion, _FRAMES, _LEAD_IN)
        ours = seconds(bpy.ops.physbake.bake)
        yield _quality(f"Outfit, {motion}, {_FRAMES} frames", ours, garments, body)
        bpy.ops.physbake.clear()
        copies = [_as_sewn(each) for each in garments]
        theirs = bake_tuned(copies, body, is_worn=True)
        stretch, crossed = (
            max(map(worst_stretch, copies)),
            np.count_nonzero(crossings(copies, [body])),
        )
        yield Row("... tuned Cloth", f"{theirs:.1f} s, {crossed}, {stretch:.0%}")
        yield Row("... ratio", f"{theirs / ours:.1f}", ">= 3", theirs >= 3.0 * ours)
        bpy.data.batch_remove(copies)
        body.modifiers.remove(body.modifiers["Collision"])
        animate(rig, motion, 1)
        posed = seconds(bpy.ops.physbake.bake)
        yield Row(
            "... a start in mid-stride",
            f"{posed:.1f} s",
            f"< {theirs / 4.0:.1f} s",
            posed < theirs / 4.0,
        )
    growth = in_fresh_process(_memory)
    yield Row(
        "Outfit: memory of sewing, and of a posed run",
        f"{growth / 1e6:.0f} MB",
        "< 500 MB",
        growth < 5e8,
    )


def other_motion_rows() -> Iterator[Row]:
    rig, body, garments = sewn_outfit()
    for motion in ("sit", "dance"):
        animate(rig, motion, 48, _LEAD_IN)
        yield _quality(
            f"Outfit, {motion}, 48 frames", seconds(bpy.ops.physbake.bake), garments, body
        )


def _quality(what: str, time: float, garments: list[Object], body: Object) -> Row:
    crossed, strains = (
        np.count_nonzero(crossings(garments, [body])),
        np.hstack([edge_strains(e) for e in garments]),
    )
    worst, most = strains.max(), np.quantile(strains, 0.99, axis=1).max()
    what += ": time, frames with a crossing, worst stretch, 99th percentile"
    is_good = not crossed and worst <= 0.15 and most <= 0.05
    return Row(what, f"{time:.1f} s, {crossed}, {worst:.0%}, {most:.1%}", "0, 15%, 5%", is_good)


def _as_sewn(garment: Object) -> Object:
    """A plain copy of it on the first frame, with its seams welded."""
    bpy.context.scene.frame_set(1)
    shown = garment.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return props.linked(garment.name, bpy.data.meshes.new_from_object(shown))


def _memory() -> int:
    def wear() -> None:
        animate(sewn_outfit()[0], "run", 8)
        bpy.ops.physbake.bake()

    register()
    return peak_growth(wear)
