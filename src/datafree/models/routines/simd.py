"""Sixteen numbers that numba treats as one, in the machine's vector registers.

A solver's loops run over states, whose number it learns at run time, and no compiler vectorises
those. Written on `Lanes`, it solves for sixteen parameter vectors at little more than one's cost.
A workspace is an array (rows, LANES), and any operand may be a plain float.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from datafree.kernels.jit import inlined
from datafree.support.arrays import Floats

LANES = 16

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    """The numba type of a SIMD vector of sixteen floats, one for each parameter vector."""

    def __init__(self) -> None:
        """Name the numba type of a SIMD vector of floats, one for each parameter vector."""
        super().__init__(name="Lanes")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    """The rule by which numba stores `Lanes`, which is as one LLVM vector."""

    def __init__(self, manager: Any, kind: Lanes) -> None:
        """Tell numba to store a value of the SIMD type `Lanes` as one LLVM vector of floats."""
        super().__init__(manager, kind, _VECTOR)


def _vector(builder: Any, value: Any) -> Any:
    """Emit LLVM code that repeats a float throughout a SIMD vector; a vector stays as it is."""
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit LLVM code for a pointer to one row of the ODE solver's work array, as a SIMD vector.

    The array and the row's index are the first two `arguments`.
    """
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    first = builder.gep(data, [builder.mul(arguments[1], ir.IntType(64)(LANES))])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _get(_: Any, workspace: Any, row: Any) -> Any:
    """Define the numba intrinsic that reads a row of the ODE solver's array as one SIMD vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit the LLVM instruction that loads one row of an array as a SIMD vector."""
        return builder.load(_row(context, builder, signature, arguments), align=8)

    return Lanes()(workspace, types.int64), generate


def _put(_: Any, workspace: Any, row: Any, value: Any) -> Any:
    """Define the numba intrinsic that fills a row of the ODE solver's array from a SIMD vector.

    A single float is repeated along the row.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        """Emit the LLVM instruction that stores a SIMD vector, or a repeated float, in a row."""
        address = _row(context, builder, signature, arguments)
        builder.store(_vector(builder, arguments[2]), address, align=8)

    return types.void(workspace, types.int64, value), generate


def _elementwise(operation: Callable[..., Any], *kinds: Any) -> Any:
    """Define a numba intrinsic that applies `operation` to SIMD vectors, entry by entry.

    Returns its signature and its code generator. Any operand may be a plain float.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit the LLVM code of the operation, after widening any float to a SIMD vector."""
        return operation(builder, *(_vector(builder, argument) for argument in arguments))

    return Lanes()(*(kind if kind == Lanes() else types.float64 for kind in kinds)), generate


def _select(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Emit LLVM code for `np.where(a > b, then, otherwise)` on SIMD vectors."""
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    """Make an arithmetic operator, such as +, work on SIMD vectors in compiled code."""

    def apply(builder: Any, a: Any, b: Any) -> Any:
        """Emit one LLVM arithmetic instruction on two SIMD vectors, allowing fused multiply-add."""
        return getattr(builder, instruction)(a, b, flags=["contract"])

    compiled: Any = intrinsic(lambda _, a, b: _elementwise(apply, a, b))
    overload(symbol, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: compiled(a, b)) if Lanes() in (a, b) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

# get(w, row) reads a row of a workspace as lanes, and put(w, row, value) writes one.
get: Any = intrinsic(_get)
put: Any = intrinsic(_put)
# `then` in each lane where a > b, and `otherwise` in the rest, those with NaN among them.
where_above: Any = intrinsic(
    lambda _, a, b, then, otherwise: _elementwise(_select, a, b, then, otherwise)
)
maximum: Any = intrinsic(
    lambda _, a, b: _elementwise(lambda on, a, b: _select(on, a, b, a, b), a, b)
)
absolute: Any = intrinsic(
    lambda _, a: _elementwise(lambda on, a: _select(on, a, on.fneg(a), a, on.fneg(a)), a)
)


@inlined
def lane_max(w: Floats, row: int) -> float:
    """The largest entry in one row of the ODE solver's work array, or 0 if none is positive.

    The row has an entry (lane) for each of the parameter vectors that are solved together.
    """
    result = 0.0
    for lane in range(LANES):
        result = max(result, w[row, lane])
    return result
