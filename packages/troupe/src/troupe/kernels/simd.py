"""Short vectors as values in Numba code.

Numba vectorises loops but cannot keep a row of numbers in registers across one. These compile to
LLVM's own vectors, which it lowers to whatever the processor has: AVX-512, AVX2 or NEON.
Arithmetic stays in the vector's own type, and a scalar on the right is broadcast.

An intrinsic is called with the types of its arguments. It returns its signature and a function that builds its code.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from troupe.kernels.compiling import inner

CACHE_LINE = 64
intrinsic: Any = extending.intrinsic  # whose own annotations count the typing context as an argument


class Vector(types.Type):
    """The Numba type of `count` numbers of one `dtype`."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Vector) -> Any:
    """Build a pointer to the vector that begins at flat index args[1] of the array args[0]."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    at = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [at]), context.get_value_type(kind).as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, given: Any, kind: Vector) -> Any:
    """Build the broadcast of a scalar. A vector stays as it is."""
    if isinstance(given, Vector):
        return value
    whole, zeros = context.get_value_type(kind), ir.VectorType(ir.IntType(32), kind.count)(None)
    first = builder.insert_element(whole(None), context.cast(builder, value, given, kind.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, zeros)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, at: Any, count: Any) -> Any:
    """Read `count` items of a C-ordered array from flat index `at`, unchecked."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = Vector(array.dtype, count.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, kind), align=1)

    return kind(array, at, count), build


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """Write a vector into a C-ordered array from flat index `at`, unchecked."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return (types.void(array, at, vector), build) if array.dtype == vector.dtype else None


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Ask for the cache line at a flat index, without waiting for it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word = ir.IntType(32)
        address = _address(context, builder, signature, args, Vector(types.uint8, 1))
        call = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.VoidType(), [address.type, word, word, word]), "llvm.prefetch.p0"
        )
        builder.call(call, [address, word(0), word(2), word(1)])

    return types.void(array, at), build


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Widen or narrow unsigned integers, or convert between signed integers and floats."""
    kind = Vector(dtype.dtype, vector.count)
    if isinstance(kind.dtype, types.Float):
        name = "sitofp"
    elif isinstance(vector.dtype, types.Float):
        name = "fptosi"
    else:
        name = "zext" if kind.dtype.bitwidth > vector.dtype.bitwidth else "trunc"

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, name)(args[0], context.get_value_type(kind))

    return kind(vector, dtype), build


@intrinsic
def where_below(typing: Any, vector: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """Choose item by item, as np.where(vector < limit, then, otherwise) does."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, y, yes, no = (
            _as_vector(context, builder, value, given, vector)
            for value, given in zip(args, signature.args, strict=True)
        )
        compare = builder.fcmp_ordered if isinstance(vector.dtype, types.Float) else builder.icmp_unsigned
        return builder.select(compare("<", x, y), yes, no)

    return vector(vector, limit, then, otherwise), build


@intrinsic
def floor(typing: Any, vector: Any) -> Any:
    """Round float32s down."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.floor.v{vector.count}f32"), args
        )

    return vector(vector), build


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Sum float32s by adding the vector's halves again and again, in the same order on every processor."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        items, count = args[0], vector.count
        while count := count // 2:
            halves = [ir.VectorType(word, count)(list(range(first, first + count))) for first in (0, count)]
            items = builder.fadd(*(builder.shuffle_vector(items, items, half) for half in halves))
        return builder.extract_element(items, word(0))

    return types.float32(vector), build


@intrinsic
def nonzero_bits(typing: Any, vector: Any) -> Any:
    """Return an integer whose bit i says whether item i is not zero."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_unsigned("!=", args[0], args[0].type(None)), ir.IntType(vector.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector), build


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """Return the place of the lowest set bit of an integer that is not zero."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(1))


def _define(symbol: Callable[..., Any], for_integers: str, for_floats: str = "") -> None:
    """Make a Python operator work on vectors, by the named LLVM instructions."""

    @intrinsic
    def apply(typing: Any, x: Any, y: Any) -> Any:
        name = for_floats if isinstance(x.dtype, types.Float) else for_integers

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, name)(args[0], _as_vector(context, builder, args[1], y, x))

        return x(x, y), build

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


@inner
def exp(x: Any) -> Any:
    """Return exp(x), within 0.01% up to 30 and flat below -30: a short series for exp(x / 128), squared 7 times."""
    x = where_below(x, -30, -30, x) * (1 / 128)
    y = ((((x * (1 / 120) + 1 / 24) * x + 1 / 6) * x + 1 / 2) * x + 1) * x + 1
    for _ in range(7):
        y = y * y
    return y


def zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros that start on a cache line, so that no row of 64 bytes lies across two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)
