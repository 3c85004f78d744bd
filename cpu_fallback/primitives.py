"""The CPU's version of the few operations that a kernel body cannot spell in plain Python."""

import os
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cpu_fallback import packs
from cpu_fallback.vectors import INT32, call


def _cell(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, view, [index])


def _atomic(operation: str) -> Any:
    @intrinsic
    def update(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            cell = _cell(context, builder, array, *args[:2])
            return builder.atomic_rmw(operation, cell, args[2], "seq_cst")

        return array.dtype(array, types.intp, array.dtype), emit

    return update


@intrinsic
def poll(typing_context: Any, array: Any, index: Any) -> Any:
    """Read a shared counter. On ARM, adding 0 would take it from the other cores' caches."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.fence("seq_cst")  # which also paces a loop
        cell = _cell(context, builder, array, *args)
        return builder.load_atomic(cell, "acquire", array.dtype.bitwidth // 8)

    return array.dtype(array, types.intp), emit


@intrinsic
def give_way(typing_context: Any) -> Any:
    """Offer the core to any thread that waits for one."""
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    return types.int32(), lambda context, builder, signature, args: call(builder, name, INT32)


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
