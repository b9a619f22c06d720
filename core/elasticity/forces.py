"""The gradient of the elastic energy (material.py), for eight elements at a time.

Each function does one part of the mesh (partition.py). Those on elements fill the part's slots, and
those on nodes read the slots of all parts, so the two kinds must run in separate stages.
"""

from typing import Any

from ..arrays import Array, Record
from ..jit import always_inline, inline, unsigned
from ..numerics.batches import (
    Rows,
    gather_wide,
    gather_wide_fourth,
    scatter_wide,
    scatter_wide_first,
    wide,
)
from ..numerics.lanes import (
    Lanes,
    Row,
    halves_of,
    load_row,
    load_wide_row,
    mask_above,
    numbers_of,
    row_dot,
    row_min,
    row_sqrt,
    store_row,
    transposed_rows,
    where_above,
    zero_row,
)
from ..numerics.vectors import (
    add,
    add_scaled,
    apply,
    cofactors,
    combine,
    cross,
    determinant,
    dot,
    multiply,
    scale,
    sub,
    transpose,
)
from .constants import (
    COLLAPSE_STIFFNESS,
    MAX_ROTATION_STEPS,
    MIN_VOLUME_RATIO,
    ROTATION_TOLERANCE,
)
from .material import MaterialArrays

Matrices = Any  # A matrix for each element of a batch: three columns of `Rows`.
Quaternions = tuple[Rows, Row]  # The vector parts, and the scalar parts.


@inline
def sum_volumes(material: MaterialArrays, part: int, points: Lanes) -> None:
    """Put a quarter of each element's volume into the first lane of its slots."""
    _load_slots(material, part, points)
    for batch in material.batches[_batches_of(material, part)]:
        volume = determinant(_edges_of(material.slot_points, batch))
        quarter = where_above(wide(batch.volume), 0.0, volume * (1.0 / 24.0), 0.0)
        for corner in range(4):
            scatter_wide_first(material.slot_sums, batch.nodes[corner], quarter)


@inline
def find_pressures(material: MaterialArrays, part: int, viscosity: float, points: Lanes) -> None:
    """After `sum_volumes`: put dU/dJ, over V, into the fourth lane of each point."""
    for node in range(material.partition.nodes[part], material.partition.nodes[part + 1]):
        ratio = _volume_ratio(material, node)
        excess = (ratio - 1.0) + viscosity * (ratio - material.volume_ratios[node])
        points[node, 3] = material.lame_moduli[node] * excess


@inline
def sum_gradients(material: MaterialArrays, part: int, viscosity: float, points: Lanes) -> None:
    """After `find_pressures`: put the gradient of U into the slots, and update R."""
    _load_slots(material, part, points)
    blend, slots = viscosity / (1.0 + viscosity), material.slot_points
    stride = len(material.rest_stretches) > 1
    for index in range(material.partition.batches[part], material.partition.batches[part + 1]):
        batch = material.batches[unsigned(index)]
        rest_inverse = _load_matrices(batch.rest_inverse)
        deformation = multiply(_edges_of(slots, batch), rest_inverse)
        active = _load_symmetric(material.rest_stretches[unsigned(index * stride)])
        rest = combine(active, 1.0 - blend, _load_symmetric(batch.stretch), blend)
        rotation = _update_rotations(batch.rotation, multiply(deformation, rest))
        strain = combine(deformation, 1.0, multiply(rotation, rest), -1.0)

        volume, faces = wide(batch.volume), cofactors(deformation)
        stiffness = 2.0 * volume * wide(batch.shear_modulus)
        collapse = row_min(dot(deformation[0], faces[0]) - MIN_VOLUME_RATIO, 0.0 * volume)
        pressure = gather_wide_fourth(slots, batch.nodes[0]) + gather_wide_fourth(
            slots, batch.nodes[1]
        )
        pressure += gather_wide_fourth(slots, batch.nodes[2]) + gather_wide_fourth(
            slots, batch.nodes[3]
        )
        pressure = 0.25 * volume * pressure + COLLAPSE_STIFFNESS * stiffness * collapse
        stress = combine(strain, stiffness * (1.0 + viscosity), faces, pressure)
        u, v, w = multiply(stress, transpose(rest_inverse))
        scatter_wide(material.slot_sums, batch.nodes[0], scale(add(add(u, v), w), -1.0))
        scatter_wide(material.slot_sums, batch.nodes[1], u)
        scatter_wide(material.slot_sums, batch.nodes[2], v)
        scatter_wide(material.slot_sums, batch.nodes[3], w)


@always_inline
def sum_at(material: MaterialArrays, node: int) -> Row:
    """The sum of a node's slots."""
    (starts, slots), total = material.partition.node_slots, zero_row()
    for entry in range(starts[unsigned(node)], starts[unsigned(node + 1)]):
        total += load_row(material.slot_sums, slots[unsigned(entry)])
    return total


@inline
def store_stretches(material: MaterialArrays, part: int) -> None:
    """After `sum_volumes` at the end of a step: take S0."""
    for batch in material.batches[_batches_of(material, part)]:
        edges = _edges_of(material.slot_points, batch)
        deformation = multiply(edges, _load_matrices(batch.rest_inverse))
        x, y, z = multiply(transpose(_matrices_of(_load_quaternions(batch.rotation))), deformation)
        entries = (x[0], y[1], z[2], 0.5 * (x[1] + y[0]), 0.5 * (y[2] + z[1]), 0.5 * (z[0] + x[2]))
        for entry in range(6):
            store_row(batch.stretch, entry, entries[entry])


@inline
def store_volume_ratios(material: MaterialArrays, part: int) -> None:
    """After `sum_volumes` at the end of a step: take J0."""
    for node in range(material.partition.nodes[part], material.partition.nodes[part + 1]):
        material.volume_ratios[node] = _volume_ratio(material, node)


@inline
def sum_rotations(material: MaterialArrays, part: int) -> None:
    """Put each element's R, weighted by its volume, into its slots."""
    sums = material.slot_sums
    for slot in range(material.partition.slots[part], material.partition.slots[part + 1]):
        store_row(sums, slot, zero_row())
    for batch in material.batches[_batches_of(material, part)]:
        vector, scalar = _load_quaternions(batch.rotation)
        weight = wide(batch.volume) * 1e12  # It keeps the squares of tiny volumes in range.
        x, y, z = scale(vector, weight)
        rows = transposed_rows(x, y, z, scalar * weight)
        for lane in range(4):
            low, high = halves_of(rows[lane])
            for corner in range(4):
                a, b = batch.nodes[corner, lane], batch.nodes[corner, lane + 4]
                store_row(sums, a, _add_aligned(load_row(sums, a), low))
                store_row(sums, b, _add_aligned(load_row(sums, b), high))


@inline
def average_rotations(material: MaterialArrays, part: int) -> None:
    """After `sum_rotations`: update the nodes' rotations."""
    starts, slots = material.partition.node_slots
    for node in range(material.partition.nodes[part], material.partition.nodes[part + 1]):
        total = zero_row()
        for entry in range(starts[node], starts[node + 1]):
            total = _add_aligned(total, load_row(material.slot_sums, slots[entry]))
        store_row(material.rotations, node, total / row_sqrt(row_dot(total, total)))


@inline
def _add_aligned(total: Row, quaternion: Row) -> Row:
    """A quaternion and its negative are one rotation, so the one nearer to the total is added."""
    return total + where_above(0.0, row_dot(total, quaternion), -quaternion, quaternion)


@always_inline
def _volume_ratio(material: MaterialArrays, node: int) -> float:
    return numbers_of(sum_at(material, node))[0] / material.volumes[node]


@always_inline
def _batches_of(material: MaterialArrays, part: int) -> slice:
    return slice(material.partition.batches[part], material.partition.batches[part + 1])


@always_inline
def _load_slots(material: MaterialArrays, part: int, points: Lanes) -> None:
    """Copy the points into the part's slots, and clear its sums."""
    partition = material.partition
    for slot in range(partition.slots[part], partition.slots[part + 1]):
        store_row(
            material.slot_points, slot, load_row(points, partition.slot_nodes[unsigned(slot)])
        )
        store_row(material.slot_sums, slot, zero_row())


@always_inline
def _edges_of(points: Lanes, batch: Record) -> Matrices:
    a, b = gather_wide(points, batch.nodes[0]), gather_wide(points, batch.nodes[1])
    c, d = gather_wide(points, batch.nodes[2]), gather_wide(points, batch.nodes[3])
    return sub(b, a), sub(c, a), sub(d, a)


@always_inline
def _three_rows(field: Array, first: int) -> Rows:
    return (
        load_wide_row(field, first),
        load_wide_row(field, first + 1),
        load_wide_row(field, first + 2),
    )


@always_inline
def _load_matrices(field: Array) -> Matrices:
    return _three_rows(field, 0), _three_rows(field, 3), _three_rows(field, 6)


@always_inline
def _load_symmetric(field: Array) -> Matrices:
    (xx, yy, zz), (xy, yz, zx) = _three_rows(field, 0), _three_rows(field, 3)
    return (xx, xy, zx), (xy, yy, yz), (zx, yz, zz)


@always_inline
def _load_quaternions(field: Array) -> Quaternions:
    return _three_rows(field, 0), load_wide_row(field, 3)


@always_inline
def _matrices_of(quaternions: Quaternions) -> Matrices:
    (x, y, z), w = quaternions
    a, b, c = x + x, y + y, z + z
    return (
        (1.0 - (y * b + z * c), x * b + w * c, x * c - w * b),
        (x * b - w * c, 1.0 - (x * a + z * c), y * c + w * a),
        (x * c + w * b, y * c - w * a, 1.0 - (x * a + y * b)),
    )


@always_inline
def _update_rotations(field: Array, m: Matrices) -> Matrices:
    """Turn the stored quaternions into the R that maximise trace(R^T m), and return those.

    This is the Newton iteration of numerics/polar.py. R is never a reflection, so an inverted
    element is pulled back through itself.
    """
    vector, scalar = _load_quaternions(field)
    rotation = _matrices_of((vector, scalar))
    for _ in range(MAX_ROTATION_STEPS):
        x, y, z = multiply(transpose(rotation), m)
        gradient = (y[2] - z[1], z[0] - x[2], x[1] - y[0])
        xy, yz, zx = -0.5 * (x[1] + y[0]), -0.5 * (y[2] + z[1]), -0.5 * (z[0] + x[2])
        hessian = ((y[1] + z[2], xy, zx), (xy, z[2] + x[0], yz), (zx, yz, x[0] + y[1]))
        adjugate = cofactors(hessian)
        det = dot(hessian[0], adjugate[0])
        step = apply(adjugate, gradient)
        # It is positive where the Hessian is definite, and the step is under a radian.
        trust = row_min(
            row_min(hessian[0][0], adjugate[2][2]), row_min(det, det * det - dot(step, step))
        )
        step = scale(step, 0.5 / det)
        if mask_above(trust, 0.0) != 0xFF:  # Far from the answer, follow the gradient.
            u, v, w = scale(gradient, 0.5 / row_sqrt(dot(x, x) + dot(y, y) + dot(z, z) + 1e-30))
            u, v = where_above(trust, 0.0, step[0], u), where_above(trust, 0.0, step[1], v)
            step = (u, v, where_above(trust, 0.0, step[2], w))
        vector, scalar = (
            add_scaled(add(vector, cross(vector, step)), step, scalar),
            scalar - dot(vector, step),
        )
        shrink = 1.0 / row_sqrt(dot(vector, vector) + scalar * scalar)
        vector, scalar = scale(vector, shrink), scalar * shrink
        rotation = _matrices_of((vector, scalar))
        if not mask_above(dot(step, step), (0.5 * ROTATION_TOLERANCE) ** 2):
            break
    for axis in range(3):
        store_row(field, axis, vector[axis])
    store_row(field, 3, scalar)
    return rotation
