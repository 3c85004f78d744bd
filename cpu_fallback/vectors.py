"""Teach Numba a type for LLVM's vectors of eight numbers, and Python's operators on it."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

PACK = 8
INT32 = ir.IntType(32)


class Pack(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Pack({dtype})")


@register_model(Pack)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: Pack) -> None:
        element = manager.lookup(pack.dtype).get_value_type()
        super().__init__(manager, pack, ir.VectorType(element, PACK))


def common_type(*operands: Any) -> Any:
    """The type of the first pack, or else of the first number. Nothing is ever widened."""
    packs = {operand for operand in operands if isinstance(operand, Pack)}
    if len(packs) > 1:
        raise TypeError(f"cast these to one type: {packs}")
    return packs.pop() if packs else types.unliteral(operands[0])


def element_type(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, Pack) else kind


def constant(values: Sequence[float], element: Any = INT32) -> Any:
    return ir.Constant(ir.VectorType(element, PACK), list(values))


def pack_of(builder: Any, values: Sequence[Any]) -> Any:
    pack = ir.Constant(ir.VectorType(values[0].type, PACK), ir.Undefined)
    for i, value in enumerate(values):
        pack = builder.insert_element(pack, value, INT32(i))
    return pack


def members(builder: Any, pack: Any) -> list[Any]:
    return [builder.extract_element(pack, INT32(i)) for i in range(PACK)]


def coerce(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """Convert a number, and repeat it if a pack is wanted."""
    if isinstance(kind, Pack):
        return value
    value = context.cast(builder, value, kind, element_type(wanted))
    if not isinstance(wanted, Pack):
        return value
    first = builder.insert_element(context.get_value_type(wanted)(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(first, first, constant([0] * PACK))


def has_vector_functions(builder: Any) -> bool:
    """NVIDIA's compiler takes arithmetic on vectors, but none of LLVM's functions of them."""
    return not builder.module.triple.startswith("nvptx")


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def type_name(kind: Any) -> str:
    """A type as the names of LLVM's functions spell it."""
    if isinstance(kind, ir.VectorType):
        return f"v{PACK}{kind.element.intrinsic_name}"
    return kind.intrinsic_name


def function(name: str) -> Callable[..., Any]:
    """Give the emitter of one of LLVM's functions of floats."""

    def emit(builder: Any, *args: Any) -> Any:
        kind = args[0].type
        if isinstance(kind, ir.VectorType) and not has_vector_functions(builder):
            columns = zip(*(members(builder, arg) for arg in args), strict=True)
            return pack_of(builder, [emit(builder, *column) for column in columns])
        return call(builder, f"llvm.{name}.{type_name(kind)}", kind, *args)

    return emit


def compare(builder: Any, dtype: Any, relation: str, a: Any, b: Any, **options: Any) -> Any:
    if isinstance(dtype, types.Float):
        emit = builder.fcmp_unordered if relation == "!=" else builder.fcmp_ordered  # for NaN
        return emit(relation, a, b, **options)
    signed = getattr(dtype, "signed", False)
    return (builder.icmp_signed if signed else builder.icmp_unsigned)(relation, a, b)


def _define(operation: Any, emit: Callable[..., Any], arity: int, result: Any = None) -> None:
    """Let `operation` take packs, and numbers beside them."""

    @infer_global(operation)
    class Typing(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            if any(isinstance(arg, Pack) for arg in args):
                return (result or common_type(*args))(*args)
            return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, pairs = common_type(*signature.args), zip(args, signature.args, strict=True)
        return emit(builder, kind.dtype, *(coerce(context, builder, *p, kind) for p in pairs))

    mixed = [(Pack, Pack), (Pack, types.Number), (types.Number, Pack)]
    for operands in mixed if arity == 2 else [(Pack,)]:
        lower_builtin(operation, *operands)(lower)


def _instruction(floats: str, signed: str, unsigned: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, *args: Any) -> Any:
        integers = signed if getattr(dtype, "signed", False) else unsigned
        return getattr(builder, floats if isinstance(dtype, types.Float) else integers)(*args)

    return emit


def _with_sign(builder: Any, dtype: Any, size: Any, sign: Any) -> Any:
    bits = ir.VectorType(ir.IntType(dtype.bitwidth), PACK)
    top = constant([1 << dtype.bitwidth - 1] * PACK, bits.element)
    low = builder.and_(builder.bitcast(size, bits), builder.not_(top))
    return builder.bitcast(
        builder.or_(low, builder.and_(builder.bitcast(sign, bits), top)), size.type
    )


def _negative(builder: Any, dtype: Any, a: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fsub(constant([-0.0] * PACK, a.type.element), a)
    return builder.neg(a)


def _absolute(builder: Any, dtype: Any, a: Any) -> Any:
    if isinstance(dtype, types.Float):
        return _with_sign(builder, dtype, a, a.type(None))
    return builder.select(compare(builder, dtype, "<", a, a.type(None)), builder.neg(a), a)


for _name, _instructions in {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "", ""),
    "and": ("", "and_", "and_"),
    "or": ("", "or_", "or_"),
    "xor": ("", "xor", "xor"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}.items():
    for _form in f"__{_name}__", f"__i{_name}__":
        _define(getattr(operator, _form), _instruction(*_instructions), 2)

for _name, _sign in dict(lt="<", le="<=", eq="==", ne="!=", ge=">=", gt=">").items():  # noqa: C408
    _define(
        getattr(operator, _name),
        lambda builder, dtype, a, b, sign=_sign: compare(builder, dtype, sign, a, b),
        2,
        Pack(types.boolean),
    )

_define(operator.invert, lambda builder, dtype, a: builder.not_(a), 1)
_define(operator.neg, _negative, 1)
_define(abs, _absolute, 1)
_define(math.copysign, _with_sign, 2)
_define(math.sqrt, lambda builder, dtype, a: function("sqrt")(builder, a), 1)
