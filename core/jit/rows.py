"""The LLVM instructions behind numerics/lanes.py, and numba's type for a row."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INDEX = ir.IntType(32)


class _RowType(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"{__name__}.row{width}")
        self.width = width

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.FloatType(), self.width)


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row_type: _RowType) -> None:
        super().__init__(manager, row_type, row_type.vector)


_ROW, _WIDE_ROW = _RowType(4), _RowType(8)


def _row_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _RowType)), None)


def _picked(builder: Any, a: Any, b: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, len(lanes)), list(lanes)))


def _shuffled(builder: Any, a: Any, b: Any, *lanes: int) -> Any:
    """lanes: 0 to 3 of a, and 4 to 7 of b. Each half of a wide row is shuffled by itself."""
    width = a.type.count
    picks = [half + lane % 4 + width * (lane // 4) for half in range(0, width, 4) for lane in lanes]
    return _picked(builder, a, b, picks)


def _packed(context: Any, builder: Any, values: Any, kinds: Any, row_type: Any = _ROW) -> Any:
    row = ir.Constant(row_type.vector, None)
    for lane, (value, kind) in enumerate(zip(values, kinds, strict=True)):
        single = context.cast(builder, value, kind, types.float32)
        row = builder.insert_element(row, single, _INDEX(lane))
    return row


def _on_rows(emit: Callable[..., Any], context: Any, builder: Any, call: Any, values: Any) -> Any:
    """Emit an operation, after spreading each scalar argument over all the lanes."""
    row = _row_among(*call.args)
    rows = [
        value
        if kind == row
        else _packed(context, builder, [value] * row.width, [kind] * row.width, row)
        for value, kind in zip(values, call.args, strict=True)
    ]
    return emit(builder, *rows)


def _define_operator(function: Any, instruction: str) -> None:
    type_callable(function)(lambda context: lambda a, b: _row_among(a, b))
    # Fused multiply-adds are allowed. Each row gets the same code wherever a loop is split.
    build = partial(_on_rows, partial(getattr(ir.IRBuilder, instruction), flags=("contract",)))
    for kinds in ((_RowType, _RowType), (_RowType, types.Number), (types.Number, _RowType)):
        lower_builtin(function, *kinds)(build)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.isub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
type_callable(operator.neg)(lambda context: lambda row: _row_among(row))
lower_builtin(operator.neg, _RowType)(partial(_on_rows, ir.IRBuilder.fneg))

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _address(row_type: Any, context: Any, builder: Any, call: Any, values: Any) -> Any:
    lanes = context.make_array(call.args[0])(context, builder, values[0])
    index = context.cast(builder, values[1], call.args[1], types.intp)
    first = builder.gep(lanes.data, [builder.mul(index, index.type(row_type.width))])
    return builder.bitcast(first, row_type.vector.as_pointer())


@_intrinsic
def load_row(typing: Any, lanes: Any, index: Any) -> Any:
    return _ROW(lanes, index), lambda *site: site[1].load(_address(_ROW, *site), align=4)


@_intrinsic
def load_wide_row(typing: Any, lanes: Any, index: Any) -> Any:
    return _WIDE_ROW(lanes, index), lambda *site: site[1].load(_address(_WIDE_ROW, *site), align=4)


@_intrinsic
def store_row(typing: Any, lanes: Any, index: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, call: Any, values: Any) -> None:
        builder.store(values[2], _address(row, context, builder, call, values), align=4)

    return types.none(lanes, index, row), build


@_intrinsic
def joined_rows(typing: Any, a: Any, b: Any) -> Any:
    return _WIDE_ROW(a, b), lambda _, builder, call, values: _picked(
        builder, values[0], values[1], range(8)
    )


@_intrinsic
def halves_of(typing: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, call: Any, values: Any) -> Any:
        halves = [_picked(builder, values[0], values[0], range(at, at + 4)) for at in (0, 4)]
        return context.make_tuple(builder, call.return_type, halves)

    return types.UniTuple(_ROW, 2)(row), build


@_intrinsic
def spread_lanes(typing: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, call: Any, values: Any) -> Any:
        rows = [_shuffled(builder, values[0], values[0], *[lane] * 4) for lane in range(3)]
        return context.make_tuple(builder, call.return_type, rows)

    return types.UniTuple(row, 3)(row), build


@_intrinsic
def spread_pairs(typing: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, call: Any, values: Any) -> Any:
        rows = [_picked(builder, values[0], values[0], [at] * 4 + [at + 1] * 4) for at in (0, 2)]
        return context.make_tuple(builder, call.return_type, rows)

    return types.UniTuple(_WIDE_ROW, 2)(row), build


@_intrinsic
def mask_above(typing: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(a.type.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, b), partial(_on_rows, emit)


@_intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    return mask(mask), lambda _, builder, call, values: builder.cttz(values[0], cgutils.true_bit)


@_intrinsic
def zero_row(typing: Any) -> Any:
    return _ROW(), lambda *_: ir.Constant(_ROW.vector, None)


@_intrinsic
def row_of(typing: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return _packed(context, builder, cgutils.unpack_tuple(builder, values[0]), vector)

    return _ROW(vector), build


def _unpacked(count: int, context: Any, builder: Any, call: Any, values: Any) -> Any:
    lanes = [builder.extract_element(values[0], _INDEX(lane)) for lane in range(count)]
    doubles = [builder.fpext(lane, ir.DoubleType()) for lane in lanes]
    return context.make_tuple(builder, call.return_type, doubles)


@_intrinsic
def vector_of(typing: Any, row: Any) -> Any:
    return types.UniTuple(types.float64, 3)(row), partial(_unpacked, 3)


@_intrinsic
def numbers_of(typing: Any, row: Any) -> Any:
    return types.UniTuple(types.float64, 4)(row), partial(_unpacked, 4)


@_intrinsic
def row_sqrt(typing: Any, row: Any) -> Any:
    def emit(builder: Any, row: Any) -> Any:
        kind, name = ir.FunctionType(row.type, [row.type]), f"llvm.sqrt.v{row.type.count}f32"
        root = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(root, [row])

    return row(row), partial(_on_rows, emit)


@_intrinsic
def where_above(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _row_among(a, b)(a, b, then, otherwise), partial(_on_rows, emit)


@_intrinsic
def row_dot(typing: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        sums = builder.fmul(a, b)
        sums = builder.fadd(sums, _shuffled(builder, sums, sums, 1, 0, 3, 2))
        return builder.fadd(sums, _shuffled(builder, sums, sums, 2, 3, 0, 1))

    return a(a, b), partial(_on_rows, emit)


@_intrinsic
def row_cross(typing: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        def rolled(row: Any) -> Any:
            return _shuffled(builder, row, row, 1, 2, 0, 3)

        return rolled(builder.fsub(builder.fmul(a, rolled(b)), builder.fmul(rolled(a), b)))

    return a(a, b), partial(_on_rows, emit)


@_intrinsic
def transposed_rows(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def build(context: Any, builder: Any, call: Any, values: Any) -> Any:
        rows = []
        for lanes in ((0, 4, 1, 5), (2, 6, 3, 7)):
            pairs = [_shuffled(builder, *values[at : at + 2], *lanes) for at in (0, 2)]
            rows += [_shuffled(builder, *pairs, 0, 1, 4, 5), _shuffled(builder, *pairs, 2, 3, 6, 7)]
        return context.make_tuple(builder, call.return_type, rows)

    return types.UniTuple(a, 4)(a, b, c, d), build
