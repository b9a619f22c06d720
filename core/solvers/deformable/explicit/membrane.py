"""The membrane forces of a shell: two sets of threads, the shear between them, and pressure.

    U = (j / 2) (|u| - 1)^2 + (k / 2) (|v| - 1)^2 + (g / 2) s^2 + (min(j, k) / 40) s^4

    u, v  the warp and the weft, which at rest are unit vectors at right angles:
          u = a e + b f and v = c e + d f, where e and f are the sides from the first corner
    s     the shear strain: the cosine of the angle between u and v
    j, k  the stiffness of the warp and of the weft, and g that of the shear, each times the area

A thread that is compressed keeps the fraction `compression` of its stiffness, up to
`PACKED_STRAIN`. Viscosity resists the rates of the three strains.
"""

from typing import Annotated

from ....arrays import Array, Indices, Layout
from ....jit import inline, unsigned
from ....numerics.batches import (
    batch_type,
    gather_wide,
    length_of,
    load_wide_rows,
    scatter_wide,
    store_rows,
    wide,
)
from ....numerics.lanes import Lanes, Row, row_min, where_above
from ....numerics.vectors import add, add_scaled, cross, dot, scale, sub
from .constants import MIN_THREAD_LENGTH, PACKED_STRAIN

# `pressure` is a sixth of the true one, since each corner takes a third of the area |e x f| / 2.
# `threads` are a, b, c and d, and `strains` are those of the last substep.
MEMBRANE = batch_type(
    8, nodes=3, threads=4, stretch=2, compression=1, shear=1, damping_time=1, pressure=1, strains=3
)
Membranes = Annotated[Array, Layout(MEMBRANE, 1)]


@inline
def _resisted(strain: Row, compression: Row) -> Row:
    """A thread's tension over its stiffness."""
    packing = row_min(strain + PACKED_STRAIN, 0.0)
    return where_above(strain, 0.0, strain, packing + (strain - packing) * compression)


@inline
def add_membrane_forces(
    batches: Membranes, own: Indices, x: Lanes, inverse_dt: float, forces: Lanes
) -> None:
    """own: the indices of some batches. x: the positions of the nodes."""
    for index in own:
        batch = batches[unsigned(index)]
        first = gather_wide(x, batch.nodes[0])
        e = sub(gather_wide(x, batch.nodes[1]), first)
        f = sub(gather_wide(x, batch.nodes[2]), first)
        (a, b, c), d = load_wide_rows(batch.threads), wide(batch.threads[3])
        warp, weft = add_scaled(scale(e, a), f, b), add_scaled(scale(e, c), f, d)
        warp_length, weft_length = length_of(warp), length_of(weft)
        over_warp, over_weft = 1.0 / warp_length, 1.0 / weft_length
        warp, weft = scale(warp, over_warp), scale(weft, over_weft)
        strains = (warp_length - 1.0, weft_length - 1.0, dot(warp, weft))
        rates = scale(
            sub(strains, load_wide_rows(batch.strains)), wide(batch.damping_time) * inverse_dt
        )
        store_rows(batch.strains, strains)

        j, k, s = wide(batch.stretch[0]), wide(batch.stretch[1]), strains[2]
        shear = s * wide(batch.shear) + row_min(j, k) * (s * s * s * 0.1 + rates[2] * 0.25)
        along = j * (_resisted(strains[0], wide(batch.compression)) + rates[0])
        across = shear * row_min(over_warp, 1.0 / MIN_THREAD_LENGTH)
        on_warp = add_scaled(scale(warp, along - across * s), weft, across)
        along = k * (_resisted(strains[1], wide(batch.compression)) + rates[1])
        across = shear * row_min(over_weft, 1.0 / MIN_THREAD_LENGTH)
        on_weft = add_scaled(scale(weft, along - across * s), warp, across)

        on_e = add_scaled(scale(on_warp, a), on_weft, c)
        on_f = add_scaled(scale(on_warp, b), on_weft, d)
        pressure = scale(cross(e, f), wide(batch.pressure))
        scatter_wide(forces, batch.nodes[0], add(add(on_e, on_f), pressure))
        scatter_wide(forces, batch.nodes[1], sub(pressure, on_e))
        scatter_wide(forces, batch.nodes[2], sub(pressure, on_f))
