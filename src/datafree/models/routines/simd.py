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
        super().__init__(name="Lanes")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    """The rule by which numba stores `Lanes`, which is as one LLVM vector."""

    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def _vector(builder: Any, value: Any) -> Any:
    """Emit code that spreads a float over all lanes. A vector is returned as it is."""
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit a vector pointer to a row of a workspace, which are a call's first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    first = builder.gep(data, [builder.mul(arguments[1], ir.IntType(64)(LANES))])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _get(_: Any, workspace: Any, row: Any) -> Any:
    """Define the numba intrinsic that reads one row of a workspace as a vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, signature, arguments), align=8)

    return Lanes()(workspace, types.int64), generate


def _put(_: Any, workspace: Any, row: Any, value: Any) -> Any:
    """Define the numba intrinsic that writes a vector, or a float, to one row of a workspace."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _row(context, builder, signature, arguments)
        builder.store(_vector(builder, arguments[2]), address, align=8)

    return types.void(workspace, types.int64, value), generate


def _elementwise(operation: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code generator of an intrinsic that applies `operation` in each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return operation(builder, *(_vector(builder, argument) for argument in arguments))

    return Lanes()(*(kind if kind == Lanes() else types.float64 for kind in kinds)), generate


def _select(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Emit code that takes `then` in each lane where a > b, and `otherwise` in the rest."""
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    """Overload an arithmetic operator for `Lanes` with one LLVM instruction."""

    def apply(builder: Any, a: Any, b: Any) -> Any:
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
    """The largest of the lanes in one row of the workspace, none of which is negative."""
    result = 0.0
    for lane in range(LANES):
        result = max(result, w[row, lane])
    return result
