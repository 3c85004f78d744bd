"""The CPU's version of the few operations that a kernel body cannot spell in plain Python."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cpu_fallback import packs


def _atomic(operation: str) -> Any:
    @intrinsic
    def update(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            view = context.make_array(array)(context, builder, args[0])
            cell = cgutils.get_item_pointer(context, builder, array, view, [args[1]])
            return builder.atomic_rmw(operation, cell, args[2], "seq_cst")

        return array.dtype(array, types.intp, array.dtype), emit

    return update


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.uint64(types.uint64), emit


def lanes(count: int) -> range:
    return range(np.uint64(max(count, 0)))


def barrier() -> None:
    """Nothing to wait for: on the CPU a team is one thread."""


atomic_add, atomic_max = _atomic("add"), _atomic("max")

INTRINSICS = {
    "atomic_add": atomic_add,
    "atomic_min": _atomic("min"),
    "atomic_max": atomic_max,
    "atomic_swap": _atomic("xchg"),
    "lowest_bit": lowest_bit,
    **packs.INTRINSICS,
}
FUNCTIONS = {"lanes": lanes, "barrier": barrier}
