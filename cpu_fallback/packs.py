"""The primitives on packs, in LLVM's terms. Those that say so take plain numbers too."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cpu_fallback.vectors import (
    INT32,
    PACK,
    Pack,
    call,
    coerce,
    common_type,
    compare,
    constant,
    element_type,
    function,
    has_vector_functions,
    members,
    pack_of,
)

_INT64 = ir.IntType(64)
# For each mask, the places of its true values.
_PLACES = [
    [i for wanted in (1, 0) for i in range(PACK) if mask >> i & 1 == wanted]
    for mask in range(1 << PACK)
]


def _cell(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    if (kind.ndim, kind.layout) != (1, "C"):
        raise TypeError(f"packs need contiguous arrays of one dimension, got {kind}")
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _cells(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, int]:
    """From an array and an index, a pointer to a pack, and its alignment."""
    cell = _cell(context, builder, signature.args[0], *args[:2])
    dtype = signature.args[0].dtype
    return builder.bitcast(
        cell, context.get_value_type(Pack(dtype)).as_pointer()
    ), dtype.bitwidth // 8


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(PACK)), _INT64)


def _places(builder: Any, mask: Any) -> Any:
    rows = ir.Constant.literal_array([constant(places, ir.IntType(8)) for places in _PLACES])
    table = cgutils.global_constant(builder, builder.module.get_unique_name("places"), rows)
    row = builder.load(builder.gep(table, [INT32(0), _bits(builder, mask)]))
    return builder.zext(row, ir.VectorType(INT32, PACK))


@intrinsic
def places_of(typing_context: Any, mask: Any) -> Any:
    return Pack(types.int32)(mask), lambda context, builder, signature, args: _places(
        builder, *args
    )


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if has_vector_functions(builder):
            to_read, to_keep, data = INT32(0), INT32(3), INT32(1)
            cell = builder.bitcast(_cell(context, builder, array, *args), cgutils.voidptr_t)
            call(builder, "llvm.prefetch.p0", ir.VoidType(), cell, to_read, to_keep, data)

    return types.none(array, types.intp), emit


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, alignment = _cells(context, builder, signature, args)
        return builder.load(pointer, align=alignment)

    return Pack(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing_context: Any, array: Any, start: Any, pack: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], *_cells(context, builder, signature, args))

    return types.none(array, types.intp, Pack(array.dtype)), emit


@intrinsic
def gather(typing_context: Any, array: Any, indices: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = (builder.zext(index, _INT64) for index in members(builder, args[1]))
        cells = (_cell(context, builder, array, args[0], place) for place in places)
        return pack_of(builder, [builder.load(cell) for cell in cells])

    if isinstance(indices, Pack):
        return Pack(array.dtype)(array, indices), emit
    return array.dtype(array, types.intp), lambda context, builder, signature, args: builder.load(
        _cell(context, builder, array, *args)
    )


@intrinsic
def append_where(typing_context: Any, array: Any, size: Any, pack: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, size, pack, mask = args
        if not has_vector_functions(builder):
            for value, wanted in zip(members(builder, pack), members(builder, mask), strict=True):
                builder.store(value, _cell(context, builder, array, args[0], size))
                size = builder.add(size, builder.zext(wanted, _INT64))
            return size
        chosen = [
            builder.extract_element(pack, i) for i in members(builder, _places(builder, mask))
        ]
        builder.store(pack_of(builder, chosen), *_cells(context, builder, signature, args))
        return builder.add(size, builder.ctpop(_bits(builder, mask)))

    return types.intp(array, types.intp, Pack(array.dtype), mask), emit


@intrinsic
def ramp(typing_context: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = coerce(context, builder, args[0], types.int32, signature.return_type)
        return builder.add(first, constant(range(PACK)))

    return Pack(types.int32)(types.int32), emit


@intrinsic
def repeat(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return coerce(context, builder, args[0], value, signature.return_type)

    return Pack(value)(value), emit


@intrinsic
def member(typing_context: Any, pack: Any, i: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return pack.dtype(pack, types.int32), emit


@intrinsic
def bits_of(typing_context: Any, mask: Any) -> Any:
    return types.uint64(mask), lambda context, builder, signature, args: _bits(builder, *args)


@intrinsic
def count_of(typing_context: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(_bits(builder, *args))

    return types.int64(mask), emit


def _conversion(kind: Any, dtype: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not isinstance(kind, Pack):
            return context.cast(builder, args[0], kind, dtype)
        old, target = kind.dtype, context.get_value_type(Pack(dtype))
        signed, wider = getattr(old, "signed", False), getattr(old, "bitwidth", 1) < dtype.bitwidth
        if isinstance(old, types.Float) != isinstance(dtype, types.Float):
            name = "fptosi" if isinstance(old, types.Float) else "sitofp" if signed else "uitofp"
        elif isinstance(old, types.Float):
            name = "fpext" if wider else "fptrunc"
        else:
            name = ("sext" if signed else "zext") if wider else "trunc"
        return getattr(builder, name)(args[0], target)

    return Pack(dtype) if isinstance(kind, Pack) else dtype, emit


@intrinsic
def cast(typing_context: Any, value: Any, dtype: Any) -> Any:
    result, emit = _conversion(value, dtype.instance_type)
    return result(value, dtype), emit


@intrinsic
def integer(typing_context: Any, value: Any) -> Any:
    result, emit = _conversion(value, types.int32 if isinstance(value, Pack) else types.int64)
    return result(value), emit


def _elementwise(operation: Callable[..., Any], *operands: Any) -> Any:
    kind = common_type(*operands)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, operands, strict=True)
        return operation(
            builder, element_type(kind), *(coerce(context, builder, *p, kind) for p in pairs)
        )

    return kind(*operands), emit


@intrinsic
def where(typing_context: Any, mask: Any, a: Any, b: Any) -> Any:
    kind = common_type(a, b)
    kind = Pack(element_type(kind)) if isinstance(mask, Pack) else kind

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args[1:], (a, b), strict=True)
        return builder.select(args[0], *(coerce(context, builder, *pair, kind) for pair in pairs))

    return kind(mask, a, b), emit


@intrinsic
def fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    return _elementwise(lambda builder, dtype, *args: function("fma")(builder, *args), a, b, c)


def _choice(relation: str) -> Callable[..., Any]:
    def choose(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        flags = (
            ("nnan", "nsz")
            if isinstance(dtype, types.Float) and has_vector_functions(builder)
            else ()
        )
        return builder.select(
            compare(builder, dtype, relation, a, b, flags=flags), a, b, flags=flags
        )

    return choose


def _sum(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
    return (builder.fadd if isinstance(dtype, types.Float) else builder.add)(a, b)


def _of_two(operation: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing_context, a, b: _elementwise(operation, a, b))


def _of_all(operation: Callable[..., Any]) -> Any:
    """Fold a pack in half three times."""

    @intrinsic
    def fold(typing_context: Any, pack: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            (values,) = args
            for half in 4, 2, 1:
                others = builder.shuffle_vector(
                    values, values, constant([i ^ half for i in range(PACK)])
                )
                values = operation(builder, pack.dtype, values, others)
            return builder.extract_element(values, INT32(0))

        return pack.dtype(pack), emit

    return fold


INTRINSICS = {
    "load": load,
    "store": store,
    "gather": gather,
    "append_where": append_where,
    "places_of": places_of,
    "prefetch": prefetch,
    "ramp": ramp,
    "repeat": repeat,
    "member": member,
    "bits_of": bits_of,
    "count_of": count_of,
    "cast": cast,
    "integer": integer,
    "where": where,
    "fma": fma,
    "smaller": _of_two(_choice("<")),
    "larger": _of_two(_choice(">")),
    "sum_of": _of_all(_sum),
    "least_of": _of_all(_choice("<")),
    "most_of": _of_all(_choice(">")),
}
