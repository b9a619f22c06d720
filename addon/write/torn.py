"""The mesh that shows a torn cloth. Its cage has separate faces, and most of those never part."""

from collections.abc import Iterable

import bpy
import numpy as np

from ...core.arrays import Array, Points32
from ...core.geometry.weld import diagonal
from ..blender import arrays, tags
from ..blender.evaluator import Evaluator
from ..blender.transaction import Transaction
from ..blender.types import Mesh, Object, Scene

_NAME = "Tears"
_ROW = 1024  # Vertices are merged on a grid with rows of this length.
_REACH = 1e-5  # Of the mesh's diagonal. The two sides of a closed tear differ only by rounding.
_LOOSE_REACH = 0.2  # Of the shortest edge.


def joined(
    mesh: Mesh, first: Points32, offsets: list[Points32], scene: Scene
) -> tuple[Mesh, Array]:
    """A new mesh, in which the vertices that always coincide are one. It changes the given one.

    Also returns a vertex of the given mesh for each new one.
    """
    random, paths = np.random.default_rng(0), first.astype(float)
    for each in offsets:
        paths += each * random.uniform(0.5, 1.0)
    _, leaders, groups = np.unique(paths, True, True, axis=0)
    rows, columns = np.divmod(groups.ravel(), _ROW)
    places = np.column_stack([rows, columns, 0 * rows]).astype(np.float32)
    mesh.attributes["position"].data.foreach_set("vector", places.ravel())
    with Evaluator(scene) as evaluator:
        holder = evaluator.own(bpy.data.objects.new(_NAME, mesh))
        holder.modifiers.new(_NAME, "WELD").merge_threshold = 0.1
        evaluator.want_mesh(holder)
        evaluator.update()
        made = evaluator.mesh_copy(holder)
    rows, columns, _ = arrays.positions_of(made).round().astype(int).T
    return made, leaders[rows * _ROW + columns]


def hide_closed_tears(result: Object, is_exact: bool = True) -> None:
    """Give it a first modifier that welds the tears which are yet to open.

    is_exact: whether the bake is. Morphs leave the two sides of a tear a little apart.
    """
    weld = result.modifiers.new(_NAME, "WELD")
    points = arrays.positions_of(result.data)
    if is_exact:
        weld.merge_threshold = _REACH * diagonal(points)
    else:
        edges = points[arrays.read(result.data.edges, "vertices", 2, dtype=np.int32)]
        lengths = np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1)
        weld.merge_threshold = _LOOSE_REACH * lengths.min()
    result.modifiers.move(len(result.modifiers) - 1, 0)


def open_closed_tears(objects: Iterable[Object], trial: Transaction) -> None:
    """Until `trial` is undone, give torn meshes the same vertices on every frame."""
    for obj in (each for each in objects if tags.has_role(each, tags.RESULT)):
        if (weld := obj.modifiers.get(_NAME)) and weld.type == "WELD":
            for switch in ("show_viewport", "show_render"):
                trial.on_failure(setattr, weld, switch, getattr(weld, switch))
                setattr(weld, switch, False)
