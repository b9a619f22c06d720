"""`make bench`. Name some benchmarks to run only those. The status is 1 if a target is missed."""

import sys

import bpy

from .. import register
from ..addon.blender.files import quiet
from ..addon.demo.scenes import fox
from . import (
    batch,
    cloth,
    convex,
    directing,
    flesh,
    fluid,
    game,
    garments,
    hair,
    implicit_cloth,
    instances,
    jiggle,
    layers,
    pairs,
    preview,
    proxy,
    ragdoll,
    rigid,
    rope,
    skin,
    soft,
    solid_race,
    startup,
    tetrahedra,
)

BENCHMARKS = {
    "jiggle": jiggle.rows,
    "skin": skin.rows,
    "layers": layers.rows,
    "flesh": flesh.rows,
    "untangle": flesh.untangle_rows,
    "ragdoll": ragdoll.rows,
    "rope": rope.rows,
    "rigid": rigid.rows,
    "boxes": rigid.scaling_rows,
    "instances": instances.rows,
    "soft": soft.rows,
    "pile": soft.pile_rows,
    "solids": solid_race.rows,
    "cloth": cloth.rows,
    "implicit": implicit_cloth.rows,
    "tangles": cloth.hard_rows,
    "inflate": cloth.inflate_rows,
    "sewing": garments.sewing_rows,
    "outfit": garments.rows,
    "motions": garments.other_motion_rows,
    "proxy": proxy.rows,
    "hair": hair.rows,
    "directing": directing.rows,
    "fluid": fluid.rows,
    "particles": fluid.particle_rows,
    "pairs": pairs.rows,
    "tetrahedra": tetrahedra.rows,
    "convex": convex.rows,
    "large": convex.large_rows,
    "game": game.rows,
    "cache": game.cache_rows,
    "preview": preview.rows,
    "worker": preview.worker_rows,
    "batch": batch.rows,
    "startup": startup.rows,
    "wine": startup.windows_rows,
    "kernels": startup.kernel_rows,
}


def main(names: list[str]) -> int:
    register()
    with quiet():
        fox()
        bpy.ops.physbake.bake()  # Bakes are timed with the kernels compiled.
    print(f"Blender {bpy.app.version_string}\n\n| What | Figure | Target |\n| --- | --- | --- |")
    missed = False
    for name in names or BENCHMARKS:
        with quiet():
            rows = list(BENCHMARKS[name]())
        for row in rows:
            print(f"| {row.what} | {row.figure} | {row.target}{'' if row.met else ' MISSED'} |")
            missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
