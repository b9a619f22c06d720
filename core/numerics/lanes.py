"""Rows of four single-precision numbers, each held in one vector register.

numba vectorises only loops over neighbouring elements. A mesh is read in no order, so here the
x, y and z of one vertex are the vector.
"""

from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from ..arrays import Array, Layout

Lanes = Annotated[NDArray[np.float32], Layout(np.float32, 2)]  # (n, 4)

_VECTOR = ir.VectorType(ir.FloatType(), 4)
# Adding this and taking it away again leaves no subnormal numbers, which are slow.
_FLUSH = ir.Constant(_VECTOR, [2.0**-60] * 4)


class _RowType(types.Type):
    pass


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row_type: _RowType) -> None:
        super().__init__(manager, row_type, _VECTOR)


_ROW = _RowType(f"{__name__}.row")


def lanes_of(*columns: Array) -> Lanes:
    """Up to four columns, in arrays of one or more, side by side."""
    filled = np.column_stack(columns)
    lanes = np.zeros((len(filled), 4), np.float32)
    lanes[:, : filled.shape[1]] = filled
    return lanes


@intrinsic  # type: ignore[untyped-decorator]
def zero_row(typing: Any) -> Any:
    return _ROW(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic  # type: ignore[untyped-decorator]
def load_row(typing: Any, lanes: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _ROW(lanes, index), build


@intrinsic  # type: ignore[untyped-decorator]
def store_row(typing: Any, lanes: Any, index: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        flushed = builder.fsub(builder.fadd(values[2], _FLUSH), _FLUSH)
        builder.store(flushed, _address(context, builder, signature, values), align=4)

    return types.none(lanes, index, row), build


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled_row(typing: Any, a: Any, b: Any, s: Any) -> Any:
    """a + b s."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factors = ir.Constant(_VECTOR, None)
        for lane in range(4):
            factors = builder.insert_element(factors, values[2], ir.IntType(32)(lane))
        return builder.fadd(values[0], builder.fmul(values[1], factors))

    return _ROW(a, b, types.float32), build


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = context.make_array(signature.args[0])(context, builder, values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    first = builder.gep(lanes.data, [builder.shl(index, index.type(2))])
    return builder.bitcast(first, _VECTOR.as_pointer())
