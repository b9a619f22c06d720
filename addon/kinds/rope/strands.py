"""Converting a curve, or a mesh's edges, into the strands that the solver takes."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Floats, Indices, Points
from ....core.errors import BakeError
from ....core.geometry.polyline import Strand, arcs_of, chains_in, lengths_of, resampled, with_ends
from ...blender import arrays
from ...blender.types import Mesh, Object

# The two vertices of an edge that is shorter than this fraction of the mean become one node.
_MIN_EDGE_RATIO = 1e-3


class DrawnStrand(NamedTuple):
    """One strand, with its relation to the vertices that the artist drew."""

    vertices: Indices
    nodes: Indices  # For each vertex, the node that moves it. It is empty for a curve.
    strand: Strand
    line: Points  # The positions of the vertices, before any resampling.

    def length_between(self, ends: Points) -> float:
        """The length of the line once it is bent so that its ends lie at the (2, 3) `ends`."""
        arcs = arcs_of(lengths_of(self.line))
        return float(lengths_of(with_ends(self.line, arcs, ends)).sum())


def strands_of(obj: Object, mesh: Mesh, points: Points) -> list[DrawnStrand]:
    """Find the strands in the object's evaluated `mesh`, whose world positions are `points`."""
    edges = arrays.read(mesh.edges, "vertices", 2, dtype=np.int32)
    chains = chains_in(obj.name, edges, opens_loops=obj.type == "CURVE")
    if not chains:
        raise BakeError(obj.name, "it has no edges", "Draw a line, or remove its Rope")
    if obj.type == "CURVE":
        segments = obj.physbake.rope.segments
        return [strand_of_curve(chain, points[chain], segments) for chain in chains]
    return [_strand_of_edges(chain, points[chain]) for chain in chains]


def strand_of_curve(vertices: Indices, line: Points, segments: int) -> DrawnStrand:
    """Resample a curve's line into segments of equal length."""
    lengths = np.full(segments, (lengths_of(line).sum() or 1.0) / segments)
    return DrawnStrand(vertices, vertices[:0], Strand(resampled(line, segments), lengths), line)


def _strand_of_edges(vertices: Indices, line: Points) -> DrawnStrand:
    """Use each of a mesh's edges as a segment, except for very short ones."""
    lengths: Floats = lengths_of(line)
    is_kept = np.append(True, lengths >= _MIN_EDGE_RATIO * lengths.mean())
    lengths = lengths[is_kept[1:]] if lengths.any() else lengths + 1.0
    return DrawnStrand(vertices, np.cumsum(is_kept) - 1, Strand(line[is_kept], lengths), line)
