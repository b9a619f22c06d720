"""A curve, or a mesh's edges, as the strands of a rope."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Array, Floats, Indices, Points
from ....core.errors import BakeError
from ....core.geometry.polyline import Strand, arcs_of, chains_in, lengths_of, resampled, with_ends
from ...blender import arrays
from ...blender.animation import animated_paths
from ...blender.types import Mesh, Object, Struct
from ...descriptor import Trait, has_trait

ENDS = ("start", "end")
_DOUBLED = 1e-3  # As a share of the mean edge. The vertices of a shorter one are one node.


class Drawing(NamedTuple):
    """One strand."""

    vertices: Indices
    nodes: Indices  # For each of those, the node that moves it. Empty for a curve.
    strand: Strand
    line: Points  # As finely as it is drawn.

    def length_between(self, ends: Points) -> float:
        """Once its ends have gone to their targets."""
        arcs = arcs_of(lengths_of(self.line))
        return float(lengths_of(with_ends(self.line, arcs, ends)).sum())


def drawings_of(obj: Object, mesh: Mesh, points: Points) -> list[Drawing]:
    """mesh: the object's evaluated edges. points: their vertices, in the world."""
    edges = arrays.read(mesh.edges, "vertices", 2, dtype=np.int32)
    chains = chains_in(obj.name, edges, opens_loops=obj.type == "CURVE")
    if not chains:
        raise BakeError(obj.name, "it has no edges", "Draw a line, or remove its Rope")
    if obj.type == "CURVE":
        return [of_curve(chain, points[chain], obj.physbake.rope.segments) for chain in chains]
    return [_of_edges(chain, points[chain]) for chain in chains]


def of_curve(vertices: Indices, line: Points, segments: int) -> Drawing:
    lengths = np.full(segments, (lengths_of(line).sum() or 1.0) / segments)
    return Drawing(vertices, vertices[:0], Strand(resampled(line, segments), lengths), line)


def _of_edges(vertices: Indices, line: Points) -> Drawing:
    lengths: Floats = lengths_of(line)
    is_kept = np.append(True, lengths >= _DOUBLED * lengths.mean())
    lengths = lengths[is_kept[1:]] if lengths.any() else lengths + 1.0
    return Drawing(vertices, np.cumsum(is_kept) - 1, Strand(line[is_kept], lengths), line)


def wanted_length(rope: Struct, length: float, drawn: Array) -> Array:
    """length: the setting, in the units of `drawn`."""
    return np.full_like(drawn, length) if length > 0.0 else drawn * (1.0 + rope.slack)


def output_of(obj: Object) -> str:
    rope = obj.physbake.rope
    return "TUBE" if obj.type == "CURVE" and not rope.is_property_set("output") else rope.output


def target_of(rope: Struct, end: str) -> tuple[Object | None, str]:
    """An object, and the name of a bone of it or nothing."""
    target = getattr(rope, f"{end}_target")
    return target, getattr(rope, f"{end}_bone") if target and target.type == "ARMATURE" else ""


def rides_on_body(obj: Object | None) -> bool:
    """Whether it is a rigid body, or the child of one."""
    return obj is not None and (has_trait(obj, Trait.SOLID) or rides_on_body(obj.parent))


def loads_of(obj: Object) -> dict[int, Object]:
    """By their end. A target that lets go of an end that has no mass is a hand, not a load."""
    rope, loads = obj.physbake.rope, {}
    for index, end in enumerate(ENDS):
        target, bone = target_of(rope, end)
        if f"physbake.rope.pin_{end}" in animated_paths(obj):
            hangs = getattr(rope, f"{end}_mass") > 0.0
        else:
            hangs = not getattr(rope, f"pin_{end}")
        if target and hangs and not bone and not rides_on_body(target):
            loads[index] = target
    return loads
