"""Explicit vectors of float64 for numba.

LLVM will not keep a tile of sums in registers by itself, and it has no vector exp or log. These are
its generic vector types, which it splits into whatever registers the machine has. Arithmetic
operators work on vectors, and a number beside a vector stands for that number in every lane.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mixtura._kernels.compile import piece


def _register_lanes() -> int:
    """On the machine that numba compiles for, which NUMBA_CPU_FEATURES may set."""
    config: Any = numba.config
    asked = config.CPU_FEATURES
    features = binding.get_host_cpu_features().flatten() if asked is None else asked
    return 8 if "+avx512f" in features else 4


LANES = 16  # rows at a time: enough independent chains to hide the latency of a multiply-add
SHORT = _register_lanes()  # one register, for loops that need many accumulators
CACHE_LINE = 64  # bytes. A vector that straddles two takes twice as long to load.

Vector = Any  # in annotations; numba's own type is VectorType
_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_intrinsic: Callable[[Any], Any] = intrinsic  # whose callers do not pass its first argument


class VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"mixtura_vector{lanes}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(_DOUBLE, vector.lanes))


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, order)


def _broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), None)
    return _shuffle(builder, builder.insert_element(empty, scalar, _INT32(0)), [0] * lanes)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Any) -> Any:
    """Where ``array[index]`` lies. With bounds checking on, the last of `lanes` is checked too."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    if context.enable_boundscheck:
        last = builder.add(index[-1], builder.sub(lanes, _INT64(1)))
        cgutils.get_item_pointer(
            context, builder, array_type, array, [*index[:-1], last], boundscheck=True
        )
    return cgutils.get_item_pointer(
        context, builder, array_type, array, index, boundscheck=context.enable_boundscheck
    )


def _is_dense(array: Any) -> bool:
    return array.layout == "C" and array.dtype == types.float64


def _of_width(lanes: int) -> tuple[Any, Any]:
    vector = VectorType(lanes)

    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature, values, _INT64(lanes))
            return builder.load(
                builder.bitcast(address, ir.VectorType(_DOUBLE, lanes).as_pointer()), align=8
            )

        return (vector(array, index), emit) if _is_dense(array) else None

    @intrinsic
    def splat(_: Any, number: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            return _broadcast(builder, values[0], lanes)

        return vector(types.float64), emit

    return load, splat


load, splat = _of_width(LANES)  # load(array, (j, i)) is array[j, i : i + LANES]
load_short, splat_short = _of_width(SHORT)


@_intrinsic
def entry(_: Any, array: Any, index: Any) -> Any:
    """array[index], without the tests for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _INT64(1)))

    return array.dtype(array, index), emit


@_intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for a cell's line of cache, by its flat `offset`, which may be past the end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        cells = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(cells, [values[1]]), cgutils.voidptr_t)
        reading, to_second_cache, data = _INT32(0), _INT32(2), _INT32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, reading, to_second_cache, data)

    return types.void(array, types.intp), emit


def _allocator(*, clears: bool) -> Any:
    @intrinsic
    def allocate(_: Any, shape: Any) -> Any:
        kind = types.Array(types.float64, len(shape), "C")

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            parts = zip(cgutils.unpack_tuple(builder, values[0]), shape, strict=True)
            sizes = [context.cast(builder, size, own, types.intp) for size, own in parts]
            n_bytes, *strides = [*accumulate(sizes[::-1], builder.mul, initial=_INT64(8))][::-1]
            memory = context.nrt.meminfo_alloc_aligned(builder, n_bytes, _INT32(CACHE_LINE))
            array = context.make_array(kind)(context, builder)
            data = context.nrt.meminfo_data(builder, memory)
            if clears:
                cgutils.memset(builder, data, n_bytes, 0)
            cells = builder.bitcast(data, _DOUBLE.as_pointer())
            layout = {"shape": sizes, "strides": strides, "itemsize": _INT64(8)}
            context.populate_array(array, data=cells, meminfo=memory, **layout)
            return array._getvalue()

        return kind(shape), emit

    return allocate


# Like NumPy's, for a tuple, but aligned to a cache line and far quicker to compile.
empty, zeros = _allocator(clears=False), _allocator(clears=True)


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, _INT64(vector.lanes))
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=8)

    return (types.void(array, index, vector), emit) if _is_dense(array) else None


def _partial(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """The address, and a mask of the first ``values[2]`` lanes."""
    address = _address(context, builder, signature, values, values[2])
    lanes = ir.Constant(ir.VectorType(_INT64, LANES), list(range(LANES)))
    mask = builder.icmp_signed("<", lanes, _broadcast(builder, values[2], LANES))
    return builder.bitcast(address, ir.VectorType(_DOUBLE, LANES).as_pointer()), mask


@_intrinsic
def _load_masked(_: Any, array: Any, index: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, mask = _partial(context, builder, signature, values)
        nothing = ir.Constant(ir.VectorType(_DOUBLE, LANES), None)
        name = f"llvm.masked.load.v{LANES}f64.p0"
        return _call(builder, name, nothing.type, address, _INT32(8), mask, nothing)

    return (VectorType(LANES)(array, index, types.intp), emit) if _is_dense(array) else None


@_intrinsic
def _store_masked(_: Any, array: Any, index: Any, count: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, mask = _partial(context, builder, signature, values)
        name = f"llvm.masked.store.v{LANES}f64.p0"
        _call(builder, name, ir.VoidType(), values[3], address, _INT32(8), mask)

    return (types.void(array, index, types.intp, vector), emit) if _is_dense(array) else None


@_intrinsic
def lane_numbers(_: Any) -> Any:
    numbers = ir.Constant(ir.VectorType(_DOUBLE, LANES), [float(lane) for lane in range(LANES)])
    return VectorType(LANES)(), lambda *_: numbers


@piece
def load_some(array: Any, index: tuple[int, ...], count: int) -> Vector:
    """Like `load` where only `count` values may be left. The other lanes are 0."""
    return load(array, index) if count >= LANES else _load_masked(array, index, count)


@piece
def store_some(array: Any, index: tuple[int, ...], count: int, vector: Vector) -> None:
    """Like `store`, but writes at most `count` values."""
    if count >= LANES:
        store(array, index, vector)
    else:
        _store_masked(array, index, count, vector)


def _vector_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, VectorType)), None)


def _on_vectors(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's lowering of ``emit(builder, *vectors)``, which spreads numbers over the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = signature.return_type
        vectors = [
            value
            if kind == vector
            else _broadcast(
                builder, context.cast(builder, value, kind, types.float64), vector.lanes
            )
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    return generate


def _lanewise(emit: Callable[..., Any]) -> Any:
    """Make ``emit(builder, *vectors)`` callable in kernels, on vectors and numbers."""

    def typed(*arguments: Any) -> Any:
        return _vector_among(*arguments)(*arguments), _on_vectors(emit)

    by_arity = {
        1: lambda _, a: typed(a),
        2: lambda _, a, b: typed(a, b),
        3: lambda _, a, b, c: typed(a, b, c),
        4: lambda _, a, b, c, d: typed(a, b, c, d),
    }
    return intrinsic(by_arity[emit.__code__.co_argcount - 1])


def _overload(instruction: str, *operators: Any) -> None:
    """Numba's own `overload` would compile a function for each pair of types."""
    generate = _on_vectors(lambda builder, a, b: getattr(builder, instruction)(a, b))
    for each in operators:
        type_callable(each)(lambda _: lambda a, b: _vector_among(a, b))
        for other in (types.Number, types.Boolean):
            lower_builtin(each, VectorType, other)(generate)
            lower_builtin(each, other, VectorType)(generate)
        lower_builtin(each, VectorType, VectorType)(generate)


_overload("fadd", operator.add, operator.iadd)
_overload("fsub", operator.sub, operator.isub)
_overload("fmul", operator.mul, operator.imul)
_overload("fdiv", operator.truediv)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{a.type.count}f64", a.type, a, b, c)


def _if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return _if_less(builder, b, a, b, a)


fma = _lanewise(_fma)  # a * b + c
sqrt = _lanewise(lambda builder, a: _call(builder, f"llvm.sqrt.v{a.type.count}f64", a.type, a))
if_less = _lanewise(_if_less)
if_missing = _lanewise(
    lambda builder, a, then, otherwise: builder.select(
        builder.fcmp_unordered("uno", a, a), then, otherwise
    )
)
# Where b is NaN, these two give a.
maximum = _lanewise(lambda builder, a, b: _if_less(builder, a, b, b, a))
minimum = _lanewise(_minimum)


def _across_lanes(combine: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def fold(_: Any, vector: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            lanes = values[0]
            while (half := lanes.type.count // 2) > 0:
                halves = (_shuffle(builder, lanes, list(range(at, at + half))) for at in (0, half))
                lanes = combine(builder, *halves)
            return builder.extract_element(lanes, _INT32(0))

        return types.float64(vector), emit

    return fold


total, least_of = _across_lanes(ir.IRBuilder.fadd), _across_lanes(_minimum)


_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has 21 spare bits
_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023


def _constants(like: Any) -> tuple[Callable[[float], Any], Callable[[int], Any]]:
    lanes = like.type.count
    return (
        lambda value: ir.Constant(like.type, [float(value)] * lanes),
        lambda value: ir.Constant(ir.VectorType(_INT64, lanes), [value] * lanes),
    )


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Even and odd powers apart: two short chains keep the processor busier than one long one."""
    real, _ = _constants(x)
    square = builder.fmul(x, x)
    even, odd = (
        reduce(lambda value, term: _fma(builder, value, square, term), map(real, reversed(half)))
        for half in (coefficients[::2], coefficients[1::2])
    )
    return _fma(builder, odd, x, even)


@_lanewise
def exp(builder: Any, x: Any) -> Any:
    """For x below 709. Under -500 it is 0, which keeps slow subnormals out of later products."""
    real, whole = _constants(x)
    # Adding 1.5 * 2^52 rounds x / ln 2 to an integer q, and leaves q in the low bits.
    rounder = real(1.5 * 2**_FRACTION_BITS + _EXPONENT_BIAS)
    shifted = _fma(builder, x, real(1 / math.log(2)), rounder)
    q = builder.fsub(shifted, rounder)
    rest = _fma(builder, q, real(-_LN2_LOW), _fma(builder, q, real(-_LN2_HIGH), x))
    power = builder.shl(builder.bitcast(shifted, whole(0).type), whole(_FRACTION_BITS))
    series = _polynomial(builder, rest, [1 / math.factorial(i) for i in range(13)])
    return _if_less(
        builder, x, real(-500), real(0), builder.fmul(series, builder.bitcast(power, x.type))
    )


@_lanewise
def log(builder: Any, x: Any) -> Any:
    """For positive normal x. NaN stays NaN."""
    real, whole = _constants(x)
    # Split x into 2^q * m with m between 1/√2 and √2, where log m = 2 atanh((m - 1) / (m + 1)).
    scaled = builder.bitcast(builder.fmul(x, real(math.sqrt(2))), whole(0).type)
    biased = builder.lshr(scaled, whole(_FRACTION_BITS))
    as_float = builder.or_(biased, builder.bitcast(real(2**_FRACTION_BITS), biased.type))
    q = builder.fsub(builder.bitcast(as_float, x.type), real(2**_FRACTION_BITS + _EXPONENT_BIAS))
    power = builder.bitcast(builder.shl(biased, whole(_FRACTION_BITS)), x.type)
    s = builder.fdiv(builder.fsub(x, power), builder.fadd(x, power))
    series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * i + 1) for i in range(10)])
    return _fma(builder, q, real(math.log(2)), builder.fmul(s, series))
