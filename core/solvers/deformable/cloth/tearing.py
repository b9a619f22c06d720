"""Tears, which open along the edges of a cloth.

An edge's load is the strain across it, over the strain that it bears. The most loaded edge starts a
crack. The tips of a crack are weaker than whole cloth, and run on along the most loaded edges ahead
of them. Only then does a second crack start, so a sheet that is stretched evenly parts in two, and
not into shreds. A node whose triangles have come apart is split into a node for each side.

An edge holds if it is the last one of a small scrap, or a fast blow would make confetti.

Only those edges can tear at which the mesh has separate vertices for each side to show it.
"""

from dataclasses import replace

import numpy as np

from ....arrays import Array, Flags, Floats, IndexTable, Indices, Points, Table
from ....geometry.normals import unit_rows
from ....jit import inline, kernel
from ....numerics.graphs import components, lists_of
from ....numerics.vectors import TINY, Vec, cross, load, norm, sub
from . import constants
from .bending import half_edges
from .mesh import ClothMesh


class Cracks:
    """The edges that can tear, and those that have. Its nodes are those of the whole cloth."""

    def __init__(self, mesh: ClothMesh) -> None:
        tails, heads, _, first, second = half_edges(mesh.triangles)
        self._whole, self._corner_of = mesh, _corners_of_vertices(mesh)
        nexts = (np.arange(len(tails)).reshape(-1, 3)[:, [1, 2, 0]]).ravel()
        is_opposed = tails[first] == heads[second]
        # (edges, 2, 2): at each end of an edge, the corner of each of its triangles.
        theirs = np.where(is_opposed, [nexts[second], second], [second, nexts[second]])
        joints = np.stack([[first, nexts[first]], theirs], axis=-1).swapaxes(0, 1)
        shown = np.full(len(tails) + 1, -1)  # The vertex at each corner.
        shown[_corners_of_triangles(mesh)] = mesh.cloth_triangles
        is_split = (shown[joints[..., 0]] != shown[joints[..., 1]]).any(axis=1)
        is_split &= mesh.has_plane[first // 3] & mesh.has_plane[second // 3]
        # Fans that meet only in their node, as in a bow tie, stay together.
        fans = components(len(tails), *joints.reshape(-1, 2).T)
        leaders = np.unique(fans, return_index=True)[1]
        anchors = np.zeros(len(mesh.vertices), int)
        anchors[tails[leaders]] = leaders
        ties = np.column_stack([leaders, anchors[tails[leaders]]])
        self._fixed, self._joints = (
            np.vstack([joints[~is_split].reshape(-1, 2), ties]),
            joints[is_split],
        )

        self.ends = np.column_stack([tails[first], heads[first]])[is_split]
        # Each edge's two ends and two opposite corners, as corners of the triangles.
        far = [nexts[nexts[each]] for each in (first, second)]
        self._stencils = np.column_stack([first, nexts[first], *far])[is_split]
        self._edges_at = lists_of(
            len(mesh.vertices), self.ends.ravel(), np.repeat(np.arange(len(self.ends)), 2)
        )
        # Across each side of each triangle: its neighbour or -1, and which edge can tear there.
        self._across, self._edge_of = np.full((2, len(tails)), -1)
        self._across[first], self._across[second] = second // 3, first // 3
        self._edge_of[first[is_split]] = self._edge_of[second[is_split]] = range(len(self.ends))
        self._sides = np.column_stack([first, second])[is_split] // 3
        self._min_scrap = min(constants.MIN_SCRAP, len(mesh.triangles) // 16)
        is_inner = np.zeros(len(tails), bool)
        is_inner[first] = is_inner[second] = True
        # How many borders and torn edges meet in each node. With one, it is the tip of a crack.
        self._openings = 2 * np.bincount(tails[~is_inner], minlength=len(mesh.vertices))
        self._directions = np.zeros((len(mesh.vertices), 3))  # In which each tip last ran.
        self.is_torn = np.zeros(len(self.ends), bool)
        self._rest_sizes = _sizes(mesh.rest, mesh.triangles.ravel()[self._stencils])
        # No real fabric is even, and its tears are ragged.
        noise = np.random.default_rng(0).uniform(-1.0, 1.0, len(self.ends))
        self._strengths = 1.0 + constants.TEAR_UNEVENNESS * noise

    def loads(self, mesh: ClothMesh, positions: Points, scales: Floats, limits: Floats) -> Floats:
        """scales, limits: at each node, its Rest Scale and the strain at which it tears."""
        sizes = _sizes(positions, mesh.triangles.ravel()[self._stencils])
        strains = sizes / (self._rest_sizes * scales[self.ends].mean(axis=1, keepdims=True)) - 1.0
        across = np.maximum(strains[:, 0], strains[:, 1:].max(axis=1) / constants.TEAR_SIDE_RATIO)
        return across * ~self.is_torn / (limits[self.ends].mean(axis=1) * self._strengths)

    def spread(self, loads: Floats, reach: int, is_held: Flags) -> bool:
        """Let each crack run over so many edges at most. Returns whether any edge has torn.

        is_held: the triangles that have a pin. They may be left behind as a scrap of any size.
        """
        self._is_held = is_held
        if loads.max(initial=0.0) < constants.TIP_STRENGTH:
            return False
        before = np.count_nonzero(self.is_torn)
        for tip in np.flatnonzero(self._openings == 1):
            self._run(tip, loads, reach)
        worst = self._weakest(np.flatnonzero(loads >= 1.0), loads)
        is_running = np.count_nonzero(self.is_torn) > before
        if worst >= 0 and loads[worst] >= (constants.SECOND_CRACK if is_running else 1.0):
            self._tear(worst)
            for tip in self.ends[worst]:
                self._run(tip, loads, reach)
        return bool(np.count_nonzero(self.is_torn) > before)

    def _run(self, tip: int, loads: Floats, reach: int) -> None:
        (starts, items), rest = self._edges_at, self._whole.rest
        for _ in range(reach):
            edges = items[starts[tip] : starts[tip + 1]]
            others = self.ends[edges].sum(axis=1) - tip
            cosines = unit_rows(rest[others] - rest[tip]) @ self._directions[tip]
            yields = (loads[edges] >= constants.TIP_STRENGTH) & (
                cosines > constants.MIN_CRACK_COSINE
            )
            if self._openings[tip] != 1 or (edge := self._weakest(edges[yields], loads)) < 0:
                return
            self._tear(edge)
            tip = self.ends[edge].sum() - tip

    def _weakest(self, edges: Array, loads: Floats) -> int:
        """The most loaded of some edges that can still tear, or -1."""
        for edge in edges[np.argsort(-loads[edges], kind="stable")].tolist():
            if not (self.is_torn[edge] or any(self._is_scrap(e, edge) for e in self._sides[edge])):
                return edge
        return -1

    def _is_scrap(self, triangle: int, edge: int) -> bool:
        """Whether a triangle would be left in too small a piece if an edge tore."""
        piece = [triangle]
        for each in piece:
            if len(piece) >= self._min_scrap or self._is_held[each]:
                return False
            for side in range(3 * each, 3 * each + 3):
                neighbour, own = self._across[side], self._edge_of[side]
                holds = own != edge and not (own >= 0 and self.is_torn[own])
                if holds and neighbour >= 0 and neighbour not in piece:
                    piece.append(neighbour)
        return not set(self._sides[edge]) <= set(piece)

    def _tear(self, edge: Array | int) -> None:
        ends = self.ends[edge]
        self.is_torn[edge] = True
        self._openings[ends] += 1
        self._directions[ends] = unit_rows(self._whole.rest[ends] - self._whole.rest[ends[::-1]])

    def split(self, mesh: ClothMesh) -> tuple[ClothMesh, Indices]:
        """The mesh with its new nodes after the old ones, and the node that each new one was."""
        nodes, count = mesh.triangles.ravel(), len(mesh.vertices)
        links = np.vstack([self._fixed, self._joints[~self.is_torn].reshape(-1, 2)])
        _, leaders, fans = np.unique(components(len(nodes), *links.T), True, True)
        numbers, is_new = nodes[leaders], np.ones(len(leaders), bool)
        is_new[np.unique(numbers, return_index=True)[1]] = False
        parents = numbers[is_new]
        numbers[is_new] = count + np.arange(len(parents))
        node_of = np.where(self._corner_of < 0, mesh.node_of, numbers[fans[self._corner_of]])
        vertices = np.append(mesh.vertices, mesh.vertices[parents])
        triangles = numbers[fans].reshape(-1, 3)
        return replace(mesh, node_of=node_of, vertices=vertices, triangles=triangles), parents


def lip_insets(mesh: ClothMesh, points: Points, is_lip: Flags) -> Points:
    """Moves that draw some nodes a little into their own triangles, so that lips do not touch."""
    corners, count = mesh.triangles.ravel(), len(points)
    centres = np.repeat(points[mesh.triangles].mean(axis=1), 3, axis=0) - points[corners]
    sums = np.column_stack([np.bincount(corners, each, count) for each in centres.T])
    return (
        sums * (constants.LIP_INSET * is_lip / np.bincount(corners, None, count).clip(1))[:, None]
    )


def _corners_of_triangles(mesh: ClothMesh) -> Array:
    """For each corner of the cloth's own triangles, the mesh's corner that it became, or -1."""
    own = mesh.node_of[mesh.cloth_triangles]
    keys = np.sort(np.vstack([mesh.triangles, own]), axis=1)
    _, firsts, groups = np.unique(keys, True, True, axis=0)
    found = firsts[groups.ravel()[len(mesh.triangles) :], None]
    is_kept = found < len(mesh.triangles)
    places = (mesh.triangles[found * is_kept] == own[:, :, None]).argmax(axis=2)
    return np.where(is_kept, 3 * found + places, -1)


def _corners_of_vertices(mesh: ClothMesh) -> Array:
    corners = np.full(len(mesh.node_of), -1)
    np.maximum.at(corners, mesh.cloth_triangles, _corners_of_triangles(mesh))
    return corners


def _sizes(points: Points, stencils: IndexTable) -> Table:
    sizes = np.empty((len(stencils), 5))
    _measure(points, stencils, sizes)
    return sizes


@inline
def _height(start: Vec, end: Vec, corner: Vec) -> float:
    return norm(cross(sub(end, start), sub(corner, start))) / (norm(sub(end, start)) + TINY)


@kernel
def _measure(points: Points, stencils: IndexTable, sizes: Table) -> None:
    """For each edge: the width of its two triangles across it, and their four other sides."""
    for row in range(len(stencils)):
        a, b = load(points[stencils[row, 0]]), load(points[stencils[row, 1]])
        c, d = load(points[stencils[row, 2]]), load(points[stencils[row, 3]])
        sizes[row, 0] = _height(a, b, c) + _height(a, b, d)
        sizes[row, 1], sizes[row, 2] = norm(sub(c, a)), norm(sub(c, b))
        sizes[row, 3], sizes[row, 4] = norm(sub(d, a)), norm(sub(d, b))
