"""The Relax layer: the skin is an elastic membrane, held to its animated position by springs.

It lowers this energy of the offsets u, by a fixed number of local-global iterations:

    E = 1/2 sum over nodes of m |u|²  +  d²/2 sum over triangles of A k (s - 1)²

m is a node's area, d the layer's Distance, and A a triangle's area at rest. The last term counts
for both principal stretches s of the triangle, with k = Pull where s > 1 and k = Push elsewhere.
The local step finds each triangle's nearest unstrained shape. The global step solves

    (M + d² L) du = -grad E

where M is the diagonal matrix of the m, and L the cotangent Laplacian. Springs along the edges
would do a like job, but would give a different result on every tessellation.
"""

import numpy as np

from ...arrays import Array, Floats, Points, Triangles
from ...geometry.surface_paths import SurfaceProjection
from ...jit import inline, kernel
from ...model.skin import Layer
from ...numerics.lanes import (
    Lanes,
    LaneTable,
    Row,
    load_row,
    points_of,
    row_of,
    row_sqrt,
    store_row,
    transposed_rows,
    where_above,
    zero_row,
)
from ...numerics.vectors import TINY, add_scaled, dot, load, scale, sub
from ...settings.skin import RelaxSettings
from .constants import MIN_ASPECT_RATIO, MIN_STRETCH, RELAX_CYCLES
from .deformer import SkinMotion
from .mesh import SkinMesh
from .offset_layer import OffsetLayer

ITERATIONS = 3  # Local-global iterations in each frame. Each costs one multigrid solve.


class RelaxLayer(OffsetLayer):
    cost = 5.0

    def __init__(self, layer: Layer, mesh: SkinMesh) -> None:
        super().__init__(layer, mesh)
        assert isinstance(layer.settings, RelaxSettings)
        settings = layer.settings
        membrane = mesh.membrane
        self._diffusion = membrane.diffusion(settings.distance)
        self._triangles = _padded_to_batches(mesh.triangles)
        side_weights = _padded_to_batches(membrane.side_weights)
        self._side_weights = side_weights * settings.distance**2 / membrane.mean_area
        everywhere = np.ones(mesh.count)
        pushes, pulls = (
            layer.paints.get(e, everywhere)[self._triangles].mean(axis=1)
            for e in ("push_group", "pull_group")
        )
        self._gains = np.array([settings.push * pushes, settings.pull * pulls])
        self._first_shapes = self._shapes_of(mesh.first_rest)
        self._slide = SurfaceProjection(mesh.count, mesh.triangles) if settings.slide else None
        self._points, self._offsets = np.empty((2, mesh.count, 4), np.float32)

    def offsets(self, motion: SkinMotion) -> Points:
        mesh, points = self.mesh, motion.points
        shapes = self._first_shapes if mesh.rest is mesh.first_rest else self._shapes_of(mesh.rest)
        forces = self._diffusion.loads
        _reset(points, self._points, self._offsets, forces)
        for _ in range(ITERATIONS):
            _add_forces(self._triangles, shapes, self._points, forces)
            steps = self._diffusion.solve(RELAX_CYCLES)
            _advance(steps, mesh.membrane.masses, self._points, self._offsets, forces)
        offsets = points_of(self._offsets)
        if self._slide:
            self._slide(points, mesh.normals(points), offsets)
        return offsets

    def _shapes_of(self, rest: Points) -> LaneTable:
        """The rest shapes in SIMD batches of four triangles, as (batches, 8, 4).

        Each triangle is laid flat, with corners at (0, 0), (base, 0) and (apex, height). The
        rows are base, apex, height, the cotangent weights of the three sides, Push and Pull.
        """
        a, b, c = (rest[corner] for corner in self._triangles.T)
        base = np.linalg.norm(b - a, axis=1)
        apex = ((b - a) * (c - a)).sum(axis=1) / (base + TINY)
        height = np.linalg.norm(np.cross(b - a, c - a), axis=1) / (base + TINY)
        length = np.maximum(base, np.hypot(apex, height))
        is_valid = np.minimum(height, base) > MIN_ASPECT_RATIO * length
        flat = np.where(is_valid, [base, apex, height], 1.0)
        columns = np.vstack([flat, self._side_weights.T * is_valid, self._gains]).astype(np.float32)
        return np.ascontiguousarray(columns.reshape(8, -1, 4).swapaxes(0, 1))


def _padded_to_batches(rows: Array) -> Array:
    return np.pad(rows, ((0, -len(rows) % 4), (0, 0)))


@inline
def _correction(square: Row, push: Row, pull: Row) -> Row:
    """The fraction by which a principal direction should grow, given its squared stretch."""
    stretch = row_sqrt(where_above(square, MIN_STRETCH**2, square, MIN_STRETCH**2))
    return where_above(stretch, 1.0, pull, push) * (1.0 / stretch - 1.0)


@inline
def _corners(points: Lanes, batch: Triangles, corner: int) -> tuple[Row, Row, Row]:
    """The x, y and z of one corner of four triangles, with a triangle in each lane."""
    a, b = load_row(points, batch[0, corner]), load_row(points, batch[1, corner])
    c, d = load_row(points, batch[2, corner]), load_row(points, batch[3, corner])
    return transposed_rows(a, b, c, d)[:3]


@inline
def _add_to_corners(forces: Lanes, batch: Triangles, corner: int, force: tuple[Row, ...]) -> None:
    each = transposed_rows(force[0], force[1], force[2], zero_row())
    for lane in range(4):
        store_row(forces, batch[lane, corner], load_row(forces, batch[lane, corner]) + each[lane])


@kernel
def _add_forces(triangles: Triangles, shapes: LaneTable, points: Lanes, forces: Lanes) -> None:
    """The local step, for four triangles at a time. It adds the elastic part of -grad E.

    u and v are the columns of the deformation gradient F. The eigenvalues of F^T F, mean ± radius,
    are the squared principal stretches. du and dv are the wanted changes of the two columns.
    """
    for index in range(len(shapes)):
        batch, shape = triangles[4 * index :], shapes[index]
        base, apex, height = load_row(shape, 0), load_row(shape, 1), load_row(shape, 2)
        a, b, c = _corners(points, batch, 0), _corners(points, batch, 1), _corners(points, batch, 2)
        u = scale(sub(b, a), 1.0 / base)
        v = scale(sub(sub(c, a), scale(u, apex)), 1.0 / height)

        uu, uv, vv = dot(u, u), dot(u, v), dot(v, v)
        mean, half = 0.5 * (uu + vv), 0.5 * (uu - vv)
        radius = row_sqrt(half * half + uv * uv)
        push, pull = load_row(shape, 6), load_row(shape, 7)
        major = _correction(mean + radius, push, pull)
        minor = _correction(mean - radius, push, pull)
        isotropic, deviatoric = 0.5 * (major + minor), 0.5 * (major - minor) / (radius + 1e-12)
        du = add_scaled(scale(u, isotropic + deviatoric * half), v, deviatoric * uv)
        dv = add_scaled(scale(v, isotropic - deviatoric * half), u, deviatoric * uv)

        ab, ac = scale(du, base), add_scaled(scale(du, apex), dv, height)
        bc = scale(sub(ac, ab), load_row(shape, 3))
        ca, ab = scale(ac, 0.0 - load_row(shape, 4)), scale(ab, load_row(shape, 5))
        _add_to_corners(forces, batch, 0, sub(ca, ab))
        _add_to_corners(forces, batch, 1, sub(ab, bc))
        _add_to_corners(forces, batch, 2, sub(bc, ca))


@kernel
def _reset(world: Points, points: Lanes, offsets: Lanes, forces: Lanes) -> None:
    """Points are measured from node 0, so that single precision serves far from the origin."""
    for node in range(len(world)):
        store_row(points, node, row_of(sub(load(world[node]), load(world[0]))))
        store_row(offsets, node, zero_row())
        store_row(forces, node, zero_row())


@kernel
def _advance(steps: Lanes, masses: Floats, points: Lanes, offsets: Lanes, forces: Lanes) -> None:
    """Take the global step, and start the next iteration's forces with the springs' part."""
    for node in range(len(steps)):
        offset = load_row(offsets, node) + load_row(steps, node)
        store_row(points, node, load_row(points, node) + load_row(steps, node))
        store_row(offsets, node, offset)
        store_row(forces, node, offset * -masses[node])
