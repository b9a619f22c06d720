"""Two kinds that meet in one shot, against each of them alone."""

from collections.abc import Callable, Iterator
from functools import partial

import bpy
import numpy as np

from ..addon.blender import arrays
from ..addon.demo import props
from ..tests.scenes.characters import MANNEQUINY
from .measure import Row, race, seconds

FRAMES = 48
MAX_RATIO = 1.5

Part = Callable[[], object]


def crates() -> None:
    """Eighteen of 3 kg, which fall from 1.3 m and more."""
    crate = props.add_rigid_body(props.block("Crate", (0.25,) * 3, (0.0, 0.0, 0.0)), density=200.0)
    places = np.mgrid[-1:2, -1:2, 0:2].reshape(3, -1).T * 0.35
    props.copies(crate, places + places[:, 2:] * (0.3, 0.2, 0.0) + (0.0, 0.0, 1.3))


def ragdoll() -> None:
    bpy.ops.import_scene.gltf(filepath=str(MANNEQUINY))
    rig = next(obj for obj in bpy.context.selected_objects if obj.pose)
    rig.parent.location.z += 2.0
    props.add_ragdoll(rig)


def net() -> None:
    bpy.ops.mesh.primitive_grid_add(size=2.4, x_subdivisions=40, y_subdivisions=40)
    cloth = props.just_added("Net")
    cloth.location.z = 1.0
    props.paint(cloth, "Rim", 1.0 * (abs(arrays.positions_of(cloth.data)).max(axis=1) > 1.19))
    props.add_cloth(cloth, "DENIM", pin_group="Rim")


def ropes() -> None:
    """Twelve, side by side. They start straight, so that they swing with or without a load."""
    for x in np.linspace(-0.8, 0.8, 12):
        line = props.curve_through("Rope", [(x, -1.3, 0.9), (x, 1.3, 0.9)])
        props.add_rope(line, "ROPE", slack=0.02, start_at_rest=False)


def cushion() -> None:
    props.add_soft_body(props.block("Cushion", (1.6, 1.6, 0.4), (0.0, 0.0, 0.25)), "FOAM")


def _tank(kind: str, spacing: float) -> None:
    """The material stands 0.7 m high in one half, and collapses."""
    props.add_kind(props.block("Tank", (2.0, 2.0, 6.0), (0.0, 0.0, 3.0)), "COLLIDER")
    props.add_fluid(props.block("Fill", (1.0, 2.0, 0.7), (-0.5, 0.0, 0.35)), kind, spacing=spacing)


def water() -> None:
    _tank("LIQUID", 0.05)


def sand() -> None:
    _tank("GRAINS", 0.08)


PAIRS: tuple[tuple[Part, Part], ...] = (
    *((crates, other) for other in (ragdoll, ropes, net, cushion, water, sand)),
    (ragdoll, net),
    (ragdoll, water),
    (net, ropes),
)


def rows() -> Iterator[Row]:
    for first, second in PAIRS:
        _bake(first, second, frames=2)  # This compiles their kernels.
        both, one, other = race(
            1, partial(_bake, first, second), partial(_bake, first), partial(_bake, second)
        )
        ratio = both / (one + other)
        figure = f"{both:.1f} s; {one:.1f} s and {other:.1f} s: {ratio:.1f} times"
        what = f"Pair: {first.__name__} and {second.__name__}, together and alone"
        yield Row(what, figure, f"<= {MAX_RATIO} times", ratio <= MAX_RATIO)


def _bake(*parts: Part, frames: int = FRAMES) -> float:
    bpy.ops.wm.read_homefile(use_empty=True)
    props.add_kind(props.stage((6.0, 0.0, 2.0), (0.0, 0.0, 1.0), frames), "COLLIDER")
    for part in parts:
        part()
    return seconds(bpy.ops.physbake.bake)
