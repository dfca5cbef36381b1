"""Short vectors as values in Numba code.

Numba vectorises loops but cannot keep a row of numbers in registers across one. These compile to
LLVM's own vectors, which it lowers to whatever the processor has: AVX-512, AVX2 or NEON.
Arithmetic stays in the vector's own type, and a scalar on the right is broadcast.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # whose own annotations count the typing context as an argument
kernel: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(cache=True, nogil=True, error_model="numpy")
"""Compile a function. None starts threads of its own, so no result depends on their number."""


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Vector) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    at = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [at]), context.get_value_type(kind).as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, given: Any, kind: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    whole, zeros = context.get_value_type(kind), ir.VectorType(ir.IntType(32), kind.count)(None)
    first = builder.insert_element(whole(None), context.cast(builder, value, given, kind.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, zeros)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, at: Any, count: Any) -> Any:
    """`count` items of a C-ordered array from flat index `at`, unchecked."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = Vector(array.dtype, count.literal_value)
    return kind(array, at, count), lambda c, b, s, a: b.load(_address(c, b, s, a, kind), align=1)


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    def build(c: Any, b: Any, s: Any, a: Any) -> None:
        b.store(a[2], _address(c, b, s, a, vector), align=1)

    return (types.void(array, at, vector), build) if array.dtype == vector.dtype else None


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    def build(c: Any, b: Any, s: Any, a: Any) -> None:
        word = ir.IntType(32)
        address = _address(c, b, s, a, Vector(types.uint8, 1))
        call = cgutils.get_or_insert_function(
            b.module, ir.FunctionType(ir.VoidType(), [address.type, word, word, word]), "llvm.prefetch.p0"
        )
        b.call(call, [address, word(0), word(2), word(1)])

    return types.void(array, at), build


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Widen or narrow unsigned integers."""
    kind = Vector(dtype.dtype, vector.count)
    name = "zext" if kind.dtype.bitwidth > vector.dtype.bitwidth else "trunc"
    return kind(vector, dtype), lambda c, b, s, a: getattr(b, name)(a[0], c.get_value_type(kind))


@intrinsic
def where_below(typing: Any, vector: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    def build(c: Any, b: Any, s: Any, a: Any) -> Any:
        x, y, yes, no = (_as_vector(c, b, value, given, vector) for value, given in zip(a, s.args, strict=True))
        compare = b.fcmp_ordered if isinstance(vector.dtype, types.Float) else b.icmp_unsigned
        return b.select(compare("<", x, y), yes, no)

    return vector(vector, limit, then, otherwise), build


@intrinsic
def nonzero_bits(typing: Any, vector: Any) -> Any:
    """An integer whose bit i says whether item i is not zero."""

    def build(c: Any, b: Any, s: Any, a: Any) -> Any:
        bits = b.bitcast(b.icmp_unsigned("!=", a[0], a[0].type(None)), ir.IntType(vector.count))
        return b.zext(bits, ir.IntType(64))

    return types.int64(vector), build


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda c, b, s, a: b.cttz(a[0], ir.IntType(1)(1))


def _define(symbol: Callable[..., Any], for_integers: str, for_floats: str = "") -> None:
    @intrinsic
    def apply(typing: Any, x: Any, y: Any) -> Any:
        name = for_floats if isinstance(x.dtype, types.Float) else for_integers
        return x(x, y), lambda c, b, s, a: getattr(b, name)(a[0], _as_vector(c, b, a[1], y, x))

    @overload(symbol)
    def choose(x, y):  # type: ignore[no-untyped-def]  # Numba wants the same signature as the lambda's
        return (lambda x, y: apply(x, y)) if isinstance(x, Vector) else None


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "", "fdiv")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.rshift, "lshr")


@kernel
def exp(x: Any) -> Any:
    """Within 0.01% for floats up to 30; flat below -30. A short series for exp(x / 128), squared seven times."""
    x = where_below(x, -30, -30, x) * (1 / 128)
    y = ((((x * (1 / 120) + 1 / 24) * x + 1 / 6) * x + 1 / 2) * x + 1) * x + 1
    for _ in range(7):
        y = y * y
    return y


def zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no row of 64 bytes lies across two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)
