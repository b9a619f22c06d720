"""The bending forces of a shell: one plate for each triangle, over the hinges at its three edges.

    U = (1 / 2) a^T K a,    K_ij = D A (t_i . t_j)^2 / (w_i w_j)

    a  the angles of the triangle's three hinges, from rest
    D  the bending rigidity, and A the triangle's area
    t  the unit vector along a hinge
    w  the width over which a hinge's angle is spread: the mean height of its two triangles

So the three hinges together give the triangle's curvature. With a separate spring in each hinge, a
grid of quads would be three times as stiff along one diagonal as along the other. Viscosity adds
the angle's rate, times `damping_time`, to each angle.
"""

from typing import Annotated

from ....arrays import Array, Floats32, Indices, Layout
from ....jit import inline, unsigned
from ....numerics.batches import (
    at_least,
    batch_type,
    gather_wide,
    length_of,
    load_wide_rows,
    scatter_wide,
    store_rows,
    wide,
)
from ....numerics.lanes import Lanes, Row, joined_rows, load_wide_row, row_of, row_sqrt, store_row
from ....numerics.vectors import add, add_scaled, cross, dot, scale, sub

HINGE = batch_type(
    8,
    nodes=4,  # The two ends of the edge, and then the opposite corner of each triangle.
    rest=2,  # The cosine and the sine of the angle at rest.
    min_heights=2,  # A triangle that is squashed narrower than this gains no more leverage.
    damping_time=1,  # The viscosity over the stiffness, in seconds.
    angle=1,  # From rest, in radians.
    neighbours=4,  # The other hinges of its two plates, counted from the first of its own batch.
    stiffness=5,  # Its row of those plates' K: for each neighbour, and for itself.
    first_gradient=3,  # The gradient of the angle at each opposite corner.
    second_gradient=3,
    along=2,  # Where each opposite corner projects on the edge, as a fraction of it.
)
Hinges = Annotated[Array, Layout(HINGE, 1)]


@inline
def update_hinges(
    hinges: Hinges, own: range, positions: Lanes, inverse_dt: float, angles: Floats32
) -> None:
    """Measure each hinge's angle and its gradient. dt is the time since the last call.

    own: the indices of some batches. angles: it takes their angles, with the viscous part.
    """
    for index in own:
        hinge = hinges[unsigned(index)]
        start = gather_wide(positions, hinge.nodes[0])
        edge = sub(gather_wide(positions, hinge.nodes[1]), start)
        left = sub(gather_wide(positions, hinge.nodes[2]), start)
        right = sub(gather_wide(positions, hinge.nodes[3]), start)
        inverse_length = 1.0 / length_of(edge)
        edge = scale(edge, inverse_length)
        first, second = cross(edge, left), cross(right, edge)
        first_height, second_height = length_of(first), length_of(second)
        first, second = scale(first, 1.0 / first_height), scale(second, 1.0 / second_height)

        now = (dot(first, second), dot(cross(second, first), edge))
        rest = (wide(hinge.rest[0]), wide(hinge.rest[1]))
        cosine, sine = now[0] * rest[0] + now[1] * rest[1], now[1] * rest[0] - now[0] * rest[1]
        half = row_sqrt(at_least(cosine * 0.5 + 0.5, 1e-4))  # The cosine of half the angle.
        angle = sine * 3.0 / (half * (half + 2.0))  # Within 0.3% of atan2 up to a right angle.
        viscous = (angle - wide(hinge.angle)) * wide(hinge.damping_time) * inverse_dt
        store_row(angles, index, angle + viscous)
        store_row(hinge.angle, 0, angle)

        first_height = at_least(first_height, wide(hinge.min_heights[0]))
        second_height = at_least(second_height, wide(hinge.min_heights[1]))
        store_rows(hinge.first_gradient, scale(first, 1.0 / first_height))
        store_rows(hinge.second_gradient, scale(second, 1.0 / second_height))
        store_row(hinge.along, 0, dot(left, edge) * inverse_length)
        store_row(hinge.along, 1, dot(right, edge) * inverse_length)


@inline
def _angles_of(angles: Floats32, first: int, at: Array) -> Row:
    a, b = angles[unsigned(first + at[0])], angles[unsigned(first + at[1])]
    return row_of((a, b, angles[unsigned(first + at[2])], angles[unsigned(first + at[3])]))


@inline
def add_bending_forces(
    hinges: Hinges, own: Indices, angles: Floats32, gain: float, forces: Lanes
) -> None:
    """After `update_hinges`. gain: the number of substeps that these forces stand for."""
    for index in own:
        hinge = hinges[unsigned(index)]
        moment = wide(hinge.stiffness[4]) * load_wide_row(angles, index)
        for k in range(4):
            at, first = hinge.neighbours[k], 8 * index
            others = joined_rows(_angles_of(angles, first, at), _angles_of(angles, first, at[4:]))
            moment += wide(hinge.stiffness[k]) * others
        moment = moment * -gain
        left = scale(load_wide_rows(hinge.first_gradient), moment)
        right = scale(load_wide_rows(hinge.second_gradient), moment)
        on_end = add_scaled(scale(left, wide(hinge.along[0])), right, wide(hinge.along[1]))
        scatter_wide(forces, hinge.nodes[0], sub(on_end, add(left, right)))
        scatter_wide(forces, hinge.nodes[1], scale(on_end, -1.0))
        scatter_wide(forces, hinge.nodes[2], left)
        scatter_wide(forces, hinge.nodes[3], right)
