"""Vectors of 16 float32 lanes for numba kernels.

LLVM lowers a vector to one 512-bit register where the CPU has them, and to several narrower ones elsewhere.
Vectors take `+ - * /`, `abs` and comparisons, with one another or with scalars. Memory is addressed by a
flat index into a C-contiguous float32 array, and is not bounds-checked.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, overload, register_model
from numpy.typing import NDArray

LANES = 16
AVX512 = "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
"""Whether the compiler has 32 registers of a vector each. With AVX2, its registers hold 8 vectors in all."""
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS, _BITS = (ir.VectorType(lane, LANES) for lane in (_FLOAT, _INT, ir.IntType(1)))
_FUSE = ("contract",)
# Numba's annotation keeps the typing context among the arguments, though callers never pass it.
intrinsic: Callable[[Any], Any] = extending.intrinsic


class _Lanes(types.Type):
    """Numba's name for a vector of floats or of truth values."""


vector, mask = _Lanes("float32x16"), _Lanes("boolx16")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _FLOATS if kind == vector else _BITS)


@extending.register_jitable
def aligned_zeros(size: int) -> NDArray[np.float32]:
    """Zeros that start on a cache line: a load across two lines costs double."""
    spare = np.zeros(size + LANES, np.float32)
    skip = -np.int64(spare.ctypes.data) % (4 * LANES) // 4
    return spare[skip : skip + size]


def aligned(*shape: int) -> NDArray[np.float32]:
    """`aligned_zeros` in any shape, for Python callers. Kernels call `dense.scratch`."""
    return aligned_zeros(math.prod(shape)).reshape(shape)


def read_only(array: NDArray[Any]) -> NDArray[np.float32]:
    """A contiguous float32 view that cannot be written. Numba would compile each kind of array anew."""
    view = np.ascontiguousarray(array, np.float32).view()
    view.flags.writeable = False
    return view


def _broadcast(builder: Any, value: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(value.type, LANES), None)
    return builder.shuffle_vector(builder.insert_element(lanes, value, _INT(0)), lanes, _INTS(None))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _lower(result: Any, emit: Callable[..., Any], *kinds: Any) -> Any:
    """Type and emit an operation on lanes, spreading its scalar arguments over all of them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = [
            v if isinstance(k, _Lanes) else _broadcast(builder, context.cast(builder, v, k, types.float32))
            for v, k in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *lanes)

    return result(*kinds), generate


def _binary(function: Any, result: Any, emit: Callable[..., Any], *operators: Any) -> None:
    operation = intrinsic(lambda _, a, b: _lower(result, emit, a, b))
    for name in (function, *operators):
        overload(name)(lambda a, b: (lambda a, b: operation(a, b)) if {type(a), type(b)} & {_Lanes} else None)


_binary(operator.add, vector, lambda b, x, y: b.fadd(x, y, flags=_FUSE), operator.iadd)
_binary(operator.sub, vector, lambda b, x, y: b.fsub(x, y, flags=_FUSE), operator.isub)
_binary(operator.mul, vector, lambda b, x, y: b.fmul(x, y, flags=_FUSE), operator.imul)
_binary(operator.truediv, vector, lambda b, x, y: b.fdiv(x, y), operator.itruediv)
_binary(operator.gt, mask, lambda b, x, y: b.fcmp_ordered(">", x, y))
_binary(operator.ge, mask, lambda b, x, y: b.fcmp_ordered(">=", x, y))
_binary(operator.lt, mask, lambda b, x, y: b.fcmp_ordered("<", x, y))
_binary(operator.eq, mask, lambda b, x, y: b.fcmp_ordered("==", x, y))
_binary(operator.ne, mask, lambda b, x, y: b.fcmp_unordered("!=", x, y))
_binary(operator.and_, mask, lambda b, x, y: b.and_(x, y), operator.iand)
_binary(operator.or_, mask, lambda b, x, y: b.or_(x, y), operator.ior)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _lower(vector, lambda b, x: x, value)


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """The larger in each lane; `second` where either is NaN."""
    return _lower(vector, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y), first, second)


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    """The smaller in each lane; `second` where either is NaN."""
    return _lower(vector, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y), first, second)


@intrinsic
def where(_: Any, chosen: Any, first: Any, second: Any) -> Any:
    return _lower(vector, lambda b, m, x, y: b.select(m, x, y), chosen, first, second)


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    return _lower(vector, lambda b, x: _call(b, "llvm.sqrt.v16f32", _FLOATS, x), value)


@intrinsic
def _magnitude(_: Any, value: Any) -> Any:
    return _lower(vector, lambda b, x: _call(b, "llvm.fabs.v16f32", _FLOATS, x), value)


overload(abs)(lambda a: (lambda a: _magnitude(a)) if a == vector else None)


@intrinsic
def tagged(_: Any, value: Any, tag: Any) -> Any:
    """Magnitudes whose last three bits hold `tag`, so that a maximum tells where it came from."""

    def emit(b: Any, x: Any, number: Any) -> Any:
        kept = b.and_(b.bitcast(x, _INTS), _INTS([0x7FFFFFF8] * LANES))
        return b.bitcast(b.or_(kept, b.fptosi(number, _INTS)), _FLOATS)

    return _lower(vector, emit, value, tag)


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    """`maximum` for tagged values, compared as integers: LLVM would spend two instructions on `maximum`."""

    def emit(b: Any, x: Any, y: Any) -> Any:
        return b.bitcast(
            _call(b, "llvm.smax.v16i32", _INTS, b.bitcast(x, _INTS), b.bitcast(y, _INTS)), _FLOATS
        )

    return _lower(vector, emit, first, second)


@intrinsic
def tag_of(_: Any, value: Any) -> Any:
    return _lower(
        vector, lambda b, x: b.sitofp(b.and_(b.bitcast(x, _INTS), _INTS([7] * LANES)), _FLOATS), value
    )


@intrinsic
def lane_of(_: Any, value: Any, lane: Any) -> Any:
    """The number in one lane."""
    return types.float32(vector, types.intp), lambda _, b, __, values: b.extract_element(*values)


def _shuffle(order: Iterable[int]) -> Any:
    """An operation that picks lanes from two vectors, whose lanes are numbered on from one to the other."""
    picked = _INTS(list(order))
    return intrinsic(
        lambda _, a, b: _lower(vector, lambda builder, *lanes: builder.shuffle_vector(*lanes, picked), a, b)
    )


_ZIPS = [[first + i // 2 + i % 2 * LANES for i in range(LANES)] for first in (0, LANES // 2)]
evens, odds = _shuffle(range(0, 2 * LANES, 2)), _shuffle(range(1, 2 * LANES, 2))
zip_front, zip_back = map(_shuffle, _ZIPS)
"""The reverse of `evens` and `odds`."""


def _folded(value: Any, join: Callable[..., Any]) -> Any:
    def emit(builder: Any, lanes: Any) -> Any:
        for half in (8, 4, 2, 1):
            swapped = builder.shuffle_vector(lanes, lanes, _INTS([i ^ half for i in range(LANES)]))
            lanes = join(builder, lanes, swapped)
        return builder.extract_element(lanes, _INT(0))

    return _lower(types.float32, emit, value)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return _folded(value, lambda b, x, y: b.fadd(x, y))


@intrinsic
def highest(_: Any, value: Any) -> Any:
    """The largest of the lanes."""
    return _folded(value, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


@intrinsic
def bits(_: Any, chosen: Any) -> Any:
    """An integer whose nth bit is the nth lane."""
    return _lower(types.int64, lambda b, m: b.zext(b.bitcast(m, ir.IntType(LANES)), ir.IntType(64)), chosen)


@intrinsic
def lowest_bit(_: Any, number: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, b, __, values: b.cttz(*values, ir.IntType(1)(0))


@intrinsic
def any_lane(_: Any, chosen: Any) -> Any:
    return _lower(
        types.boolean, lambda b, m: _call(b, "llvm.vector.reduce.or.v16i1", m.type.element, m), chosen
    )


def _access(result: Any, emit: Callable[..., Any], array: Any, *kinds: Any) -> Any:
    """Type and emit an access at a flat index. `emit` gets the address and the remaining arguments."""
    if not (isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = context.make_array(array)(context, builder, values[0]).data
        emitted = emit(builder, builder.gep(start, [values[1]]), *values[2:])
        return context.get_dummy_value() if result == types.none else emitted

    return result(array, types.intp, *kinds), generate


def _element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@intrinsic
def take(_: Any, array: Any, index: Any) -> Any:
    """The element at a flat index of any C-contiguous array, without numba's test for a negative index."""
    return array.dtype(array, types.intp), lambda c, b, s, v: b.load(_element(c, b, s, v))


@intrinsic
def put(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write one element, as `take` reads it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _element(context, builder, signature, values))
        return context.get_dummy_value()

    return types.none(array, types.intp, array.dtype), generate


def _whole(builder: Any, address: Any) -> Any:
    return builder.bitcast(address, _FLOATS.as_pointer())


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTS(list(range(LANES))), _broadcast(builder, count))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    return _access(vector, lambda b, at: b.load(_whole(b, at), align=4), array)


@intrinsic
def spread(_: Any, array: Any, index: Any) -> Any:
    """The element at a flat index, in every lane."""
    return _access(vector, lambda b, at: _broadcast(b, b.load(at)), array)


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    return _access(types.none, lambda b, at, x: b.store(x, _whole(b, at), align=4), array, vector)


@intrinsic
def load_first(_: Any, array: Any, index: Any, count: Any) -> Any:
    """The first `count` lanes from memory, and zeros after them."""

    def emit(b: Any, at: Any, n: Any) -> Any:
        name = "llvm.masked.load.v16f32.p0"
        return _call(b, name, _FLOATS, _whole(b, at), _INT(4), _first(b, n), _FLOATS(None))

    return _access(vector, emit, array, types.int32)


@intrinsic
def store_first(_: Any, array: Any, index: Any, value: Any, count: Any) -> Any:
    """Write the first `count` lanes only."""

    def emit(b: Any, at: Any, x: Any, n: Any) -> None:
        # A masked store is many times slower than a plain one on AMD's CPUs without AVX-512.
        with b.if_else(b.icmp_signed(">=", n, _INT(LANES))) as (whole, part):
            with whole:
                b.store(x, _whole(b, at), align=4)
            with part, b.if_then(b.icmp_signed(">", n, _INT(0))):
                _call(
                    b, "llvm.masked.store.v16f32.p0", ir.VoidType(), x, _whole(b, at), _INT(4), _first(b, n)
                )

    return _access(types.none, emit, array, vector, types.int32)


@intrinsic
def transpose(_: Any, array: Any, index: Any) -> Any:
    """Transpose the LANES × LANES square at a flat index, in place."""

    def emit(b: Any, at: Any) -> None:
        places = [_whole(b, b.gep(at, [_INT(row * LANES)])) for row in range(LANES)]
        rows, half = [b.load(place, align=4) for place in places], LANES // 2
        zips = [*map(_INTS, _ZIPS)]
        for _ in range(half.bit_length()):
            rows = [b.shuffle_vector(rows[i], rows[i + half], order) for i in range(half) for order in zips]
        for row, place in zip(rows, places, strict=True):
            b.store(row, place, align=4)

    return _access(types.none, emit, array)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line at a flat index."""
    read, keep, data = _INT(0), _INT(3), _INT(1)
    return _access(
        types.none, lambda b, at: _call(b, "llvm.prefetch.p0", ir.VoidType(), at, read, keep, data), array
    )
