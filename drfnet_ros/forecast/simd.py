"""Eight floats at a time, for Numba kernels.

A distribution's rows are a few dozen cells long, and loops that short spend their time in the
scalar remainder when the compiler vectorises them. LLVM maps these vectors onto whatever the
processor has, from SSE to NEON. Nothing here checks bounds: callers pad their arrays.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_INT, WIDTH)
_FAST = ("contract", "afn", "arcp", "nnan", "ninf")


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="drfnet_float32x8")


_VECTOR = _Vector()


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _widened(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _VECTOR:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, of: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), of.as_pointer())


def _llvm(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, [value], fastmath=_FAST)


def _lanewise(build: Callable[..., Any]) -> Any:
    """An operation on two vectors, either of which may be a number."""

    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(signature.args, values, strict=True)
            return build(builder, *(_widened(context, builder, *pair) for pair in pairs))

        return _VECTOR(a, b), generate

    return apply


def _overload(operation: Any, instruction: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FAST))
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None)


_overload(operator.add, "fadd")
_overload(operator.sub, "fsub")
_overload(operator.mul, "fmul")
_overload(operator.truediv, "fdiv")
smaller = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
larger = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
over_root = _lanewise(lambda builder, a, b: builder.fdiv(a, _llvm(builder, "sqrt", b), flags=_FAST))
splat = _lanewise(lambda builder, a, b: a)
negated_unless_below_zero = _lanewise(
    lambda builder, a, b: builder.select(
        builder.fcmp_ordered("<", b, _FLOATS(None)), a, builder.fsub(_FLOATS(None), a)
    )
)


@intrinsic
def counting(typing: Any, start: Any) -> Any:
    """start, start + 1, and so on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _FLOATS([float(lane) for lane in range(WIDTH)])
        return builder.fadd(_widened(context, builder, start, values[0]), lanes)

    return _VECTOR(start), generate


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """From a contiguous float32 array, by flat index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            _address(context, builder, array, values[0], values[1], _FLOATS), align=4
        )

    return _VECTOR(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(
            values[2], _address(context, builder, array, values[0], values[1], _FLOATS), align=4
        )
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = [builder.extract_element(values[0], _INT(lane)) for lane in range(WIDTH)]
        while len(lanes) > 1:
            lanes = [*lanes[2:], builder.fadd(*lanes[:2])]
        return lanes[0]

    return types.float32(vector), generate


@intrinsic
def floor(typing: Any, vector: Any) -> Any:
    return _VECTOR(vector), lambda context, builder, _, values: _llvm(builder, "floor", values[0])


@intrinsic
def store_indices(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Into an int32 array, for `pairs`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = builder.fptosi(values[2], _INTS)
        builder.store(
            whole, _address(context, builder, array, values[0], values[1], _INTS), align=4
        )
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), generate


@intrinsic
def pairs(typing: Any, array: Any, offset: Any, indices: Any, start: Any) -> Any:
    """array[offset + i] and array[offset + i + 1], for the eight i from indices[start] on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = ir.VectorType(ir.DoubleType(), WIDTH)(ir.Undefined)
        for lane in range(WIDTH):
            at = builder.add(values[3], values[3].type(lane))
            index = builder.load(_address(context, builder, indices, values[2], at, _INT))
            index = builder.add(builder.zext(index, values[1].type), values[1])
            pair = _address(context, builder, array, values[0], index, ir.DoubleType())
            both = builder.insert_element(both, builder.load(pair, align=4), _INT(lane))
        both = builder.bitcast(both, ir.VectorType(ir.FloatType(), 2 * WIDTH))
        halves = [_INTS(list(range(first, 2 * WIDTH, 2))) for first in (0, 1)]
        vectors = [builder.shuffle_vector(both, both, half) for half in halves]
        return context.make_tuple(builder, signature.return_type, vectors)

    return types.UniTuple(_VECTOR, 2)(array, types.intp, indices, types.intp), generate
