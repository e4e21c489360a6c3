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
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def _vector(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    first = builder.gep(data, [builder.mul(arguments[1], ir.IntType(64)(LANES))])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _get(_: Any, workspace: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, signature, arguments), align=8)

    return Lanes()(workspace, types.int64), generate


def _put(_: Any, workspace: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _row(context, builder, signature, arguments)
        builder.store(_vector(builder, arguments[2]), place, align=8)

    return types.void(workspace, types.int64, value), generate


def _elementwise(operation: Callable[..., Any], *kinds: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return operation(builder, *(_vector(builder, argument) for argument in arguments))

    return Lanes()(*(kind if kind == Lanes() else types.float64 for kind in kinds)), generate


def _select(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _define(symbol: Callable[..., Any], instruction: str) -> None:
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

get: Any = intrinsic(_get)
put: Any = intrinsic(_put)
# `then` in each lane where a > b, and `otherwise` in the rest, those with NaN among them.
where_above: Any = intrinsic(
    lambda _, a, b, then, otherwise: _elementwise(_select, a, b, then, otherwise)
)
larger: Any = intrinsic(
    lambda _, a, b: _elementwise(lambda on, a, b: _select(on, a, b, a, b), a, b)
)
size_of: Any = intrinsic(
    lambda _, a: _elementwise(lambda on, a: _select(on, a, on.fneg(a), a, on.fneg(a)), a)
)


@inlined
def largest(w: Floats, row: int) -> float:
    """Of a row's lanes, none of which is negative."""
    result = 0.0
    for lane in range(LANES):
        result = max(result, w[row, lane])
    return result
