"""How full of particles each cell of a FLIP liquid is, with allowance for the walls."""

import numpy as np

from ...arrays import Floats, Floats32, Indices
from ...geometry.bvh import Aabb
from ...jit import always_inline, kernel, unsigned
from ...numerics.vectors import add_scaled, load, scale, sub
from .constants import MAX_PLANES
from .grid import cell_count, cells_in, centres_of, scatter, to_world, visit_cell
from .particles import SortedParticles
from .planes import Planes, planes_near, runs_by_slab
from .trilinear import CENTRES, locate, node_of
from .walls import START, Walls, is_occluded, new_facet_list, query_facets, run_aabb, side_of


def volume_fractions(
    particles: SortedParticles, volumes: Floats, colours: list[Indices], walls: Walls, pitch: float
) -> Floats32:
    """(cells,): the particles' volume round each centre, over the volume that walls leave there.

    volumes: of the particles, as ratios of pitch³. It is empty if they all have that.
    """
    grid, fractions = particles.grid, np.zeros(cell_count(particles.grid), np.float32)

    def count(blocks: Indices, stencil: Indices) -> None:
        _count_visible(blocks, stencil, particles, volumes, walls, new_facet_list(walls), fractions)

    scatter(count, colours, 1000.0)
    fractions *= (pitch / grid.dx) ** 3
    cells = np.flatnonzero(fractions > 0.05).astype(np.int32)
    planes = planes_near(walls, runs_by_slab(cells), centres_of(grid, cells), grid.dx)
    _divide_by_open_volume(planes, grid.dx, cells, fractions)
    return fractions


@kernel
def _count_visible(
    blocks: Indices,
    stencil: Indices,
    particles: SortedParticles,
    volumes: Floats,
    walls: Walls,
    found: Indices,
    counts: Floats32,
) -> None:
    """Add each particle's trilinear weights to the centres that no wall hides from it."""
    grid, starts, points, _, _ = particles
    for block in blocks:
        low, high = to_world(grid, block, -0.5, -0.5, -0.5), to_world(grid, block, 4.5, 4.5, 4.5)
        is_clear = query_facets(walls, (low, high), found) == 0
        for cell in cells_in(block):
            if starts[cell] == starts[cell + 1]:
                continue
            corner, diagonal = visit_cell(grid, cell, stencil), (grid.dx, grid.dx, grid.dx)
            reach = (add_scaled(corner, diagonal, -0.5), add_scaled(corner, diagonal, 1.5))
            count = 0 if is_clear else query_facets(walls, reach, found)
            # A centre is tested once for all the cell's particles, unless a wall runs between them.
            aabb = run_aabb(points, starts[cell], starts[cell + 1], 0.0)
            is_split = count > 0 and _is_crossed(walls, found, count, aabb)
            tested = hidden = 0  # Each has a bit for each slot of the stencil.
            for index in range(unsigned(starts[cell]), unsigned(starts[cell + 1])):
                point, volume = load(points[index]), volumes[index] if len(volumes) else 1.0
                first, offset = locate(scale(sub(point, corner), 1.0 / grid.dx), CENTRES)
                tested, hidden = (0, 0) if is_split else (tested, hidden)
                for each in range(8):
                    slot, weight, to_node = node_of(first, offset, each)
                    if count and not tested >> slot & 1:
                        node = add_scaled(point, to_node, grid.dx)
                        hidden |= int(is_occluded(walls, found, count, point, node)) << slot
                        tested |= 1 << slot
                    counts[unsigned(stencil[slot])] += volume * weight * (1 - (hidden >> slot & 1))


@always_inline
def _is_crossed(walls: Walls, found: Indices, count: int, aabb: Aabb) -> bool:
    """Whether the plane of one of the facets found[:count] passes through an AABB."""
    is_crossed = False
    for slot in range(count):
        is_crossed |= side_of(walls.facets[found[slot]], START, aabb) == 0
    return is_crossed


@kernel
def _divide_by_open_volume(planes: Planes, dx: float, cells: Indices, fractions: Floats32) -> None:
    """Divide each fraction by what it would be if liquid at rest filled its side of each wall."""
    for index in range(len(cells)):
        for slot in range(MAX_PLANES):
            distance, weight = planes[index, slot].distance / dx, 0.0
            if distance < 0.0:
                break
            for layer in (0.25, 0.75, 1.25, 1.75):  # The particles' distances from it, in cells.
                weight += max(1.0 - abs(distance - layer), 0.0)
            fractions[cells[index]] /= 0.5 * weight
