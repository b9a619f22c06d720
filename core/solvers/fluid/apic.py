"""The affine particle-in-cell (APIC) transfers between particles and a MAC grid.

For each component of the velocity, with the trilinear weight w_fp of particle p at face f:

    u_f = sum_p w_fp (v_p + c_p . (x_f - x_p)) / sum_p w_fp
    v_p = sum_f w_fp u_f        c_p = sum_f grad(w_fp) u_f

u_f is the face's velocity, v_p the particle's, and c_p its gradient. Positions x are in cells. The
three gradients are a particle's nine attributes.
"""

from ...arrays import Floats32, Indices, Points
from ...jit import always_inline, kernel, unsigned
from ...numerics.lanes import Lanes
from ...numerics.vectors import Vec, add_scaled, dot, load, scale, store, sub
from .grid import cells_in, visit_cell
from .particles import SortedParticles
from .trilinear import locate, node_of


@always_inline
def _scatter_component(
    stencil: Indices, local: Vec, axis: int, value: float, slope: Vec, sums: Lanes, weights: Lanes
) -> None:
    first, offset = locate(local, axis)
    for corner in range(8):
        slot, weight, to_node = node_of(first, offset, corner)
        node = unsigned(stencil[slot])
        sums[node, axis] += weight * (value + dot(slope, to_node))
        weights[node, axis] += weight


@kernel
def particles_to_grid(
    blocks: Indices, stencil: Indices, particles: SortedParticles, sums: Lanes, weights: Lanes
) -> None:
    """Add up the numerator and the denominator of each face's velocity. `scatter` calls it."""
    grid, starts, points, velocities, gradients = particles
    for block in blocks:
        for cell in cells_in(block):
            if starts[cell] == starts[cell + 1]:
                continue
            corner = visit_cell(grid, cell, stencil)
            for index in range(unsigned(starts[cell]), unsigned(starts[cell + 1])):
                local = scale(sub(load(points[index]), corner), 1.0 / grid.dx)
                c, (u, v, w) = gradients[index], load(velocities[index])
                _scatter_component(stencil, local, 0, u, (c[0], c[1], c[2]), sums, weights)
                _scatter_component(stencil, local, 1, v, (c[3], c[4], c[5]), sums, weights)
                _scatter_component(stencil, local, 2, w, (c[6], c[7], c[8]), sums, weights)


@always_inline
def _interpolate(stencil: Indices, local: Vec, axis: int, faces: Lanes) -> tuple[float, Vec]:
    """One component of a staggered field at a point, and its gradient per cell."""
    first, (x, y, z) = locate(local, axis)
    at = unsigned(first)
    a, b = faces[unsigned(stencil[at]), axis], faces[unsigned(stencil[at + 1]), axis]
    c, d = faces[unsigned(stencil[at + 3]), axis], faces[unsigned(stencil[at + 4]), axis]
    e, f = faces[unsigned(stencil[at + 9]), axis], faces[unsigned(stencil[at + 10]), axis]
    g, h = faces[unsigned(stencil[at + 12]), axis], faces[unsigned(stencil[at + 13]), axis]
    ab, cd, ef, gh = a + z * (b - a), c + z * (d - c), e + z * (f - e), g + z * (h - g)
    low, high = ab + y * (cd - ab), ef + y * (gh - ef)
    along_y = (cd - ab) * (1.0 - x) + (gh - ef) * x
    low_z, high_z = (b - a) * (1.0 - y) + (d - c) * y, (f - e) * (1.0 - y) + (h - g) * y
    return low + x * (high - low), (high - low, along_y, low_z * (1.0 - x) + high_z * x)


@always_inline
def _gather_component(stencil: Indices, local: Vec, axis: int, faces: Lanes, c: Floats32) -> float:
    """Return one component of the velocity, and store its gradient in `c`."""
    value, gradient = _interpolate(stencil, local, axis, faces)
    c[3 * axis], c[3 * axis + 1], c[3 * axis + 2] = gradient
    return value


@kernel
def grid_to_particles(
    start: int,
    stop: int,
    stencil: Indices,
    particles: SortedParticles,
    faces: Lanes,
    shifts: Lanes,
    dt: float,
    new_points: Points,
) -> None:
    """Set the particles' velocities and gradients from the faces, and integrate their positions.

    shifts: a staggered field of further displacements, in cells, or an empty array.
    """
    grid, starts, points, velocities, gradients = particles
    for cell in range(start, stop):
        if starts[cell] == starts[cell + 1]:
            continue
        corner = visit_cell(grid, cell, stencil)
        for index in range(unsigned(starts[cell]), unsigned(starts[cell + 1])):
            point, c = load(points[index]), gradients[index]
            local = scale(sub(point, corner), 1.0 / grid.dx)
            u = _gather_component(stencil, local, 0, faces, c)
            v = _gather_component(stencil, local, 1, faces, c)
            w = _gather_component(stencil, local, 2, faces, c)
            if len(shifts):
                x = _interpolate(stencil, local, 0, shifts)[0]
                y = _interpolate(stencil, local, 1, shifts)[0]
                z = _interpolate(stencil, local, 2, shifts)[0]
                point = add_scaled(point, (x, y, z), grid.dx)
            store(velocities[index], (u, v, w))
            store(new_points[index], add_scaled(point, (u, v, w), dt))
