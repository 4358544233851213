"""A row of doubles that kernels treat as one number, so that they run on the processor's vector units.

LLVM maps the row onto whatever vectors the processor has. Every lane rounds exactly as a single double
would: nothing is fused or reordered. A plain number next to a row stands for that number in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Row(types.Type):
    def __init__(self, name: str, lane: Any) -> None:
        self.lane = lane
        super().__init__(name)


@register_model(_Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, ir.VectorType(row.lane, WIDTH))  # type: ignore[no-untyped-call]


_DOUBLES, _FLAGS = _Row("Lanes", ir.DoubleType()), _Row("LaneFlags", ir.IntType(1))


def _operation(result: Any, emit: Callable[..., Any], function: Any = None) -> Any:
    """Let kernels call `function` on rows. `emit` gets LLVM's builder and the operands."""

    def own(*operands: Any) -> Any:
        raise NotImplementedError("only kernels can use lanes")

    def typer(first: Any, second: Any = None, third: Any = None) -> Any:
        return result if function is None or isinstance(first, _Row) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value
            if isinstance(kind, _Row)
            else _repeat(builder, context.cast(builder, value, kind, types.f8))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *operands)

    type_callable(function or own)(lambda context: typer)
    if function:
        lower_builtin(function, _Row, types.Any)(lower)
    else:
        lower_builtin(own, types.VarArg(types.Any))(lower)
    return own


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(sign, left, right)


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.select(builder.fcmp_ordered(sign, left, right), left, right)


def _reduction(name: str) -> Callable[..., Any]:
    def emit(builder: Any, row: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [_VECTOR])
        reduce = cgutils.get_or_insert_function(
            builder.module, kind, f"llvm.vector.reduce.{name}.v{WIDTH}f64"
        )
        return builder.call(reduce, [row], fastmath=("nnan", "nsz"))

    return emit


def _total(builder: Any, row: Any) -> Any:
    """By halves, in an order that no processor changes."""
    while half := row.type.count // 2:
        picks = (ir.VectorType(ir.IntType(32), half)(list(range(at, at + half))) for at in (0, half))
        row = builder.fadd(*(builder.shuffle_vector(row, row, pick) for pick in picks))
    return builder.extract_element(row, ir.IntType(32)(0))


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))


_operation(_DOUBLES, ir.IRBuilder.fadd, operator.add)
_operation(_DOUBLES, ir.IRBuilder.fsub, operator.sub)
_operation(_DOUBLES, ir.IRBuilder.fmul, operator.mul)
_operation(_FLAGS, _comparison("<"), operator.lt)
_operation(_FLAGS, _comparison(">"), operator.gt)
_operation(_FLAGS, _comparison("=="), operator.eq)
_operation(_FLAGS, ir.IRBuilder.and_, operator.and_)
_operation(_FLAGS, ir.IRBuilder.or_, operator.or_)

full = _operation(_DOUBLES, lambda builder, row: row)
numbers = _operation(_DOUBLES, lambda builder, first: builder.fadd(first, _VECTOR(list(range(WIDTH)))))
where = _operation(_DOUBLES, ir.IRBuilder.select)
minimum = _operation(_DOUBLES, _extreme("<"))
maximum = _operation(_DOUBLES, _extreme(">"))
smallest = _operation(types.f8, _reduction("fmin"))
largest = _operation(types.f8, _reduction("fmax"))
total = _operation(types.f8, _total)
bits = _operation(types.int64, _bits)
"""An integer with a bit set for each lane in which a comparison holds, the first lane lowest."""


_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic


def _address(context: Any, builder: Any, kind: Any, values: Any, used: Any) -> Any:
    """Of an array and a start. With numba's bounds checks on, the first `used` lanes must lie in it."""
    array, start = values
    fields = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        used = start.type(used) if isinstance(used, int) else used
        with builder.if_then(builder.icmp_signed(">", used, start.type(0))):
            for place in (start, builder.add(start, builder.sub(used, start.type(1)))):
                cgutils.do_boundscheck(context, builder, place, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [start]), _VECTOR.as_pointer())


def _up_to_last(builder: Any, flags: Any) -> Any:
    return builder.sub(ir.IntType(64)(64), builder.ctlz(_bits(builder, flags), cgutils.false_bit))


@_intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """WIDTH values of a contiguous float64 array. One with several rows needs padding behind its last."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        used = WIDTH if array.ndim == 1 else 1
        return builder.load(_address(context, builder, array, values, used), align=8)

    return _DOUBLES(array, types.intp), lower


def _masked(name: str, builder: Any, result: Any, suffix: str, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.masked.{name}.v{WIDTH}{suffix}")
    return builder.call(function, operands)


@_intrinsic
def load_where(typing: Any, flags: Any, array: Any, start: Any, otherwise: Any) -> Any:
    """As `load`, but the array need only reach the flagged lanes. The others get a number."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[1:3], _up_to_last(builder, values[0]))
        rest = _repeat(builder, values[3])
        return _masked("load", builder, _VECTOR, "f64.p0", address, cgutils.int32_t(8), values[0], rest)

    return _DOUBLES(flags, array, types.intp, types.f8), lower


@_intrinsic
def store_where(typing: Any, flags: Any, array: Any, start: Any, row: Any) -> Any:
    """The reverse of `load_where`, also into an int64 array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row, suffix = values[3], "f64.p0"
        if array.dtype == types.int64:
            row, suffix = builder.fptosi(row, ir.VectorType(ir.IntType(64), WIDTH)), "i64.p0"
        address = _address(context, builder, array, values[1:3], _up_to_last(builder, values[0]))
        address = builder.bitcast(address, row.type.as_pointer())
        _masked("store", builder, ir.VoidType(), suffix, row, address, cgutils.int32_t(8), values[0])

    return types.void(flags, array, types.intp, row), lower


@_intrinsic
def pack(typing: Any, flags: Any, array: Any, start: Any, row: Any) -> Any:
    """Store the flagged lanes one after another, and return how many there are."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = builder.ctpop(_bits(builder, values[0]))
        address = _address(context, builder, array, values[1:3], count)
        _masked("compressstore", builder, ir.VoidType(), "f64", values[3], address, values[0])
        return count

    return types.int64(flags, array, types.intp, row), lower


@_intrinsic
def store(typing: Any, array: Any, start: Any, row: Any) -> Any:
    """The reverse of `load`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, values[:2], WIDTH), align=8)

    return types.void(array, types.intp, row), lower


@_intrinsic
def first_lane(typing: Any, flags: Any) -> Any:
    """The lowest bit that is set in the outcome of `bits`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), lower


@_intrinsic
def prefetch(typing: Any, array: Any, start: Any) -> Any:
    """Have the processor start fetching a value that `load` or an index will soon ask for."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, values, 0), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_every_cache, as_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        builder.call(fetch, [address, for_reading, into_every_cache, as_data])

    return types.void(array, types.intp), lower
