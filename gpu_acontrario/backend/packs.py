"""Packs: eight numbers that a kernel handles as one value, where a compiler would not dare to.

A CPU keeps a pack in a vector register, and a GPU's thread in eight of its own. Arithmetic, `abs`,
`math.sqrt`, `math.copysign`, `fma`, `smaller` and `larger` work member by member, and comparisons
give a mask. A number beside a pack takes the pack's type. Arrays are flat and contiguous, and
no index is checked.
"""

from typing import Any

from gpu_acontrario.backend.kernels import Array, helper, larger, primitive, smaller, u32, u64

type Pack = Any
type Mask = Any  # a pack of booleans, for `&`, `|` and `~`

PACK = 8


@primitive
def load(array: Array, start: int) -> Pack:
    """Give ``array[start : start + PACK]``."""


@primitive
def store(array: Array, start: int, pack: Pack) -> None:
    """Set ``array[start : start + PACK]``."""


@primitive
def gather(array: Array, indices: Pack) -> Pack:
    """Give ``array[indices]``, for a pack or a number."""


@primitive
def append_where(array: Array, size: int, pack: Pack, mask: Mask) -> Any:
    """Write the chosen members from `size` on, and give the new size. It needs room for all."""


@primitive
def places_of(mask: Mask) -> Pack:
    """List the places of the true members, in int32, and after them those of the rest."""


@primitive
def prefetch(array: Array, index: int) -> None:
    """Hint that a cell will be read soon. It need not exist."""


@primitive
def ramp(start: int) -> Pack:
    """Count up from `start`, in int32."""


@primitive
def repeat(value: Any) -> Pack:
    """Fill a pack with one number."""


@primitive
def member(pack: Pack, i: int) -> Any:
    """Give ``pack[i]``."""


@primitive
def where(mask: Mask, a: Any, b: Any) -> Any:
    """Choose without a branch, between packs or numbers."""


@primitive
def cast(value: Any, dtype: Any) -> Any:
    """Convert a pack or a number."""


@primitive
def integer(value: Any) -> Any:
    """Convert to the type that integer arithmetic uses: int32 for a pack, int64 for a number."""


@primitive
def bits_of(mask: Mask) -> Any:
    """Give a uint64 with one bit for each true member."""


@primitive
def count_of(mask: Mask) -> Any:
    """Count the true members."""


@primitive
def sum_of(pack: Pack) -> Any:
    """Add the members, in the same order on every device."""


@primitive
def least_of(pack: Pack) -> Any:
    """Give the smallest member. None may be NaN."""


@primitive
def most_of(pack: Pack) -> Any:
    """Give the largest member. None may be NaN."""


@helper
def count_packs(size: int) -> int:
    """How many packs hold this many numbers."""
    return (size + PACK - 1) >> 3


@helper
def within(numbers: Pack, stop: int) -> Mask:
    """Tell which int32 numbers are in ``range(stop)``."""
    return cast(numbers, u32) < max(stop, 0)


@helper
def load_near(array: Array, start: int) -> Pack:
    """`load`, where a cell beyond an end of the array gives the value at that end."""
    if 0 <= start <= len(array) - PACK:
        return load(array, start)
    return gather(array, larger(smaller(ramp(start), len(array) - 1), 0))


@helper
def store_some(array: Array, start: int, stop: int, pack: Pack) -> None:
    """`store`, up to `stop` at most."""
    if start + PACK <= stop:
        store(array, start, pack)
    else:
        for i in range(PACK):  # a constant count keeps the pack in a GPU's registers
            if start + i < stop:
                array[u64(start + i)] = member(pack, i)
