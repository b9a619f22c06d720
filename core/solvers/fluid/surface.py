"""Meshing particles by surface nets, which give a closed mesh of quads with vertex velocities.

The particles' volume is spread onto a grid. Each cube of eight cell centres that the level set
crosses gets one vertex, and each edge that it crosses gets one quad.

The mesh is then offset along its normals, by part of a cell, until it encloses the particles' own
volume. That makes up for drops and sheets that are too thin for the grid. It never crosses a wall.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Block, Flags, Floats, IndexTable, Indices, Points
from ...jit import inline, kernel, signed
from ...numerics.lanes import Lanes, load_row, numbers_of, row_of, store_row, vector_of, zero_row
from ...numerics.vectors import (
    TINY,
    ZERO,
    add,
    add_scaled,
    add_to,
    cross,
    dot,
    load,
    scale,
    store,
    sub,
    unit,
)
from . import constants as const
from . import grid as grids
from .ccd import collide_with_walls
from .constants import SURFACE_LEVEL
from .grid import FIRST_CELL, SparseGrid, adjacent_cell, cell_count, for_cells, local_of, visit_cell
from .planes import Planes, planes_near
from .trilinear import CENTRES, locate, node_of
from .walls import Walls, load32, runs_of


class ParticleField(NamedTuple):
    """The particles as fields at the centres of a grid's cells."""

    grid: SparseGrid
    momenta: Lanes  # (cells, 4): the velocity times the volume fraction, and then that fraction.
    centroids: Lanes  # The offset of the nearby particles' centroid, in cells, times the fraction.


def _empty_field(grid: SparseGrid) -> ParticleField:
    return ParticleField(grid, *np.zeros((2, cell_count(grid), 4), np.float32))


def field_of(
    points: Points, velocities: Points, origin: Floats, dx: float, pitch: float
) -> ParticleField:
    """Spread particles, each of volume pitch³, onto a new grid with cells of size dx."""
    grid = grids.grid_around(points, origin, dx)
    order, starts = grids.sort_by_cell(grid, points)
    field, colours = _empty_field(grid), grids.colour_blocks(grid, starts)
    volume = (pitch / dx) ** 3
    grids.scatter(_splat, colours, 1000.0, starts, order, points, velocities, volume, field)
    if dx < 1.5 * pitch:  # On so fine a grid each particle would show, unless it is blurred.
        for axis in range(3):
            for_cells(_blur, grid, 64.0, field, axis, blurred := _empty_field(grid))
            field = blurred
    return field


def surface_of(
    field: ParticleField, walls: Walls, volume: float
) -> tuple[Points, Points, IndexTable]:
    """Returns the (n, 3) vertices, their velocities, and the (m, 4) quads, which face outward.

    volume: the volume, in m³, that the mesh should enclose.
    """
    cube_vertices, dx = np.full(cell_count(field.grid), -1, np.int32), field.grid.dx
    count, quad_count = _number_vertices(field, cube_vertices)
    vertices, quads = np.empty((3, count, 3)), np.empty((quad_count, 4), np.int32)
    points, velocities, anchors = vertices
    if not count:
        return points, velocities, quads
    for_cells(_place_vertices, field.grid, 100.0, field, cube_vertices, vertices)
    _make_quads(field, cube_vertices, quads)
    for _ in range(2):
        _smooth(quads, points, np.zeros((count, 4)))
    _measure(quads, points, areas := np.zeros_like(points))
    runs, offset, is_free = runs_of(count, 8), 0.0, np.ones(count, bool)
    planes = planes_near(walls, runs, anchors, const.SURFACE_WALL_REACH * dx)
    _snap_to_walls(planes, anchors, areas, dx, points, is_free)
    # Two Newton steps find the offset. Vertices that a wall holds take no part in them.
    max_offset, unused = const.SURFACE_MAX_OFFSET * dx, np.zeros_like(points)
    for is_last in (False, False, True):
        before = points.copy()
        collide_with_walls(walls, runs, anchors, points, unused, const.SURFACE_WALL_GAP * dx)
        if not is_last:
            enclosed = _measure(quads, points, areas := np.zeros_like(points))
            sizes = np.sqrt(np.einsum("ni,ni->n", areas, areas)) + TINY
            is_free &= (before == points).all(axis=1)
            wanted = offset + (volume - enclosed) / max((sizes * is_free).sum(), 0.2 * sizes.sum())
            step = np.clip(wanted, -max_offset, max_offset) - offset
            points += areas * (step * is_free / sizes)[:, None]
            offset += step
    return points, velocities, quads


def sample_field(field: ParticleField, points: Points) -> Lanes:
    """(n, 4): the velocity and the volume fraction at each point."""
    _sample(field, points, grids.new_stencil(), out := np.empty((len(points), 4), np.float32))
    return out


@kernel
def _sample(field: ParticleField, points: Points, stencil: Indices, out: Lanes) -> None:
    grid = field.grid
    for index in range(len(points)):
        point, total = load(points[index]), zero_row()
        cell = grids.cell_of(grid, point)
        if cell >= FIRST_CELL:
            local = scale(sub(point, visit_cell(grid, cell, stencil)), 1.0 / grid.dx)
            first, offset = locate(local, CENTRES)
            for corner in range(8):
                slot, weight, _ = node_of(first, offset, corner)
                total += load_row(field.momenta, stencil[slot]) * weight
        fraction = numbers_of(total)[3]
        store_row(out, index, total / max(fraction, 1e-9))
        out[index, 3] = fraction


@kernel
def _splat(
    blocks: Indices,
    stencil: Indices,
    starts: Indices,
    order: Indices,
    points: Points,
    velocities: Points,
    volume: float,
    field: ParticleField,
) -> None:
    """Add the particles to the field with trilinear weights. volume: of one, in cells."""
    grid, momenta, centroids = field
    for block in blocks:
        for cell in grids.cells_in(block):
            if starts[cell] == starts[cell + 1]:
                continue
            corner = visit_cell(grid, cell, stencil)
            for index in order[starts[cell] : starts[cell + 1]]:
                local = scale(sub(load(points[index]), corner), 1.0 / grid.dx)
                first, offset = locate(local, CENTRES)
                momentum = row_of((*load(velocities[index]), 1.0)) * volume
                for each in range(8):
                    slot, weight, to_node = node_of(first, offset, each)
                    node, moment = stencil[slot], row_of(to_node) * (weight * volume)
                    store_row(momenta, node, load_row(momenta, node) + momentum * weight)
                    store_row(centroids, node, load_row(centroids, node) - moment)


@kernel
def _blur(start: int, stop: int, field: ParticleField, axis: int, out: ParticleField) -> None:
    """Apply the filter (1, 2, 1) / 4 along one axis."""
    for cell in range(start, stop):
        momentum, centroid = zero_row(), zero_row()
        for step in range(-1, 2):
            other, weight = adjacent_cell(field.grid, cell, axis, step), 0.25 if step else 0.5
            shift = row_of((step * (axis == 0), step * (axis == 1), step * (axis == 2)))
            momentum += load_row(field.momenta, other) * weight
            moment = load_row(field.centroids, other) + shift * field.momenta[other, 3]
            centroid += moment * weight
        store_row(out.momenta, cell, momentum)
        store_row(out.centroids, cell, centroid)


@inline
def _cube_corner(grid: SparseGrid, cell: int, corner: int) -> int:
    """The cell at one corner, from 0 to 7, of the cube whose lowest corner is a cell's centre."""
    x, y, z = local_of(cell)
    i, j, k = corner >> 2, corner >> 1 & 1, corner & 1
    return grids.cell_at(grid, cell >> 6, x + i, y + j, z + k)


@kernel
def _number_vertices(field: ParticleField, cube_vertices: Indices) -> tuple[int, int]:
    """Number the cubes that the surface crosses. Returns the counts of vertices and of quads."""
    count = quad_count = 0
    for cell in range(FIRST_CELL, len(cube_vertices)):
        inside = 0  # It has a bit for each corner.
        for corner in range(8):
            fraction = field.momenta[_cube_corner(field.grid, cell, corner), 3]
            inside |= int(fraction > SURFACE_LEVEL) << corner
        if 0 < inside < 255:
            cube_vertices[cell], count = count, count + 1
            for corner in (1, 2, 4):
                quad_count += (inside ^ inside >> corner) & 1
    return count, quad_count


@kernel
def _place_vertices(
    start: int, stop: int, field: ParticleField, cube_vertices: Indices, out: Block
) -> None:
    """Put each vertex at the mean of the crossings on its cube's edges.

    out: (3, n, 3), the vertices' positions, velocities and anchors. An anchor is the centroid of
    the particles near a vertex, and so lies on the liquid's side of any wall.
    """
    grid, momenta, centroids = field
    for cell in range(start, stop):
        vertex = cube_vertices[cell]
        if vertex < 0:
            continue
        total, crossings, momentum, centroid = ZERO, 0, zero_row(), zero_row()
        for corner in range(8):
            node = _cube_corner(grid, cell, corner)
            local = (float(corner >> 2), float(corner >> 1 & 1), float(corner & 1))
            fraction = momenta[node, 3]
            momentum += load_row(momenta, node)
            centroid += load_row(centroids, node) + row_of(local) * fraction
            for bit in (4, 2, 1):
                if corner & bit:  # Each edge is taken once, from its lower end.
                    continue
                end = momenta[_cube_corner(grid, cell, corner | bit), 3]
                if (fraction > SURFACE_LEVEL) != (end > SURFACE_LEVEL):
                    edge = (float(bit >> 2), float(bit >> 1 & 1), float(bit & 1))
                    along = (SURFACE_LEVEL - fraction) / (end - fraction)
                    total, crossings = add(total, add_scaled(local, edge, along)), crossings + 1
        (x, y, z), fraction = local_of(cell), numbers_of(momentum)[3]
        centre = grids.to_world(grid, cell >> 6, x + 0.5, y + 0.5, z + 0.5)
        store(out[0, vertex], add_scaled(centre, total, grid.dx / crossings))
        store(out[1, vertex], vector_of(momentum / fraction))
        store(out[2, vertex], add_scaled(centre, vector_of(centroid / fraction), grid.dx))


@kernel
def _make_quads(field: ParticleField, cube_vertices: Indices, quads: IndexTable) -> None:
    """For each edge that the surface crosses, join the vertices of the four cubes round it."""
    grid, count, back = field.grid, 0, signed(-1)
    for cell in range(FIRST_CELL, len(cube_vertices)):
        for axis in range(3 if cube_vertices[cell] >= 0 else 0):
            is_inside = field.momenta[cell, 3] > SURFACE_LEVEL
            end, u, v = adjacent_cell(grid, cell, axis, signed(1)), (axis + 1) % 3, (axis + 2) % 3
            if is_inside == (field.momenta[end, 3] > SURFACE_LEVEL):
                continue
            a, b = adjacent_cell(grid, cell, u, back), adjacent_cell(grid, cell, v, back)
            opposite = adjacent_cell(grid, a, v, back)
            quad, count = quads[count], count + 1
            quad[0], quad[1] = cube_vertices[cell], cube_vertices[a if is_inside else b]
            quad[2], quad[3] = cube_vertices[opposite], cube_vertices[b if is_inside else a]


@kernel
def _smooth(quads: IndexTable, points: Points, sums: Points) -> None:
    """One pass of Laplacian smoothing. sums: (n, 4) zeros, as scratch."""
    for quad in quads:
        for corner in range(4):
            add_to(sums[quad[corner]], load(points[quad[(corner + 1) & 3]]), 1.0)
            sums[quad[corner], 3] += 1.0
    for index in range(len(points)):
        mean = scale(load(sums[index]), 1.0 / sums[index, 3])
        add_to(points[index], sub(mean, load(points[index])), const.SURFACE_SMOOTHING)


@kernel
def _snap_to_walls(
    planes: Planes, anchors: Points, areas: Points, dx: float, points: Points, is_free: Flags
) -> None:
    """Lay the vertices that face a wall onto it, or the liquid would round off in every corner."""
    for index in range(len(points)):
        outward = unit(load(areas[index]), ZERO)
        for plane in planes[index]:
            if plane.distance < 0.0:
                break
            normal = load32(plane.normal)
            gap = plane.distance + dot(sub(load(points[index]), load(anchors[index])), normal)
            is_facing = dot(outward, normal) < -const.SURFACE_SNAP_COSINE
            if is_facing and gap < const.SURFACE_SNAP_DISTANCE * dx:
                add_to(points[index], normal, const.SURFACE_WALL_GAP * dx - gap)
                is_free[index] = False


@kernel
def _measure(quads: IndexTable, points: Points, areas: Points) -> float:
    """Return the enclosed volume, and add to `areas` each vertex's area times its normal."""
    volume, origin = 0.0, load(points[0])
    for quad in quads:
        a, b = load(points[quad[0]]), load(points[quad[1]])
        c, d = load(points[quad[2]]), load(points[quad[3]])
        area = scale(cross(sub(c, a), sub(d, b)), 0.5)
        volume += dot(area, sub(scale(add(add(a, b), add(c, d)), 0.25), origin)) / 3.0
        for corner in quad:
            add_to(areas[corner], area, 0.25)
    return volume
