"""Counter-based random numbers: a draw depends on its key and its position, and nothing else."""

from collections.abc import Sequence

import numpy as np

from gpu_acontrario.backend.kernels import f32, helper, i32, i64, u64

type Seed = (
    int
    | Sequence[int]
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | None
)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


def generator(rng: Seed) -> np.random.Generator:
    """Read an `rng` argument as SPEC 7 says."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be None, an integer >= 0 or a NumPy Generator, got {rng!r}."
        ) from None


def draw_key(rng: Seed) -> np.uint64:
    """Draw the key of one field of random numbers."""
    return generator(rng).integers(2**64, dtype=np.uint64)


def skipped(key: np.uint64, count: int) -> np.uint64:
    """Give the key whose position 0 is position `count` of this one."""
    return np.uint64((int(key) + count * int(_GOLDEN)) % 2**64)


@helper
def random_bits(key: int, position: int) -> int:
    """Output number `position` of SplitMix64 (Steele, Lea and Flood, 2014) seeded with `key`."""
    bits = key + u64(position + 1) * _GOLDEN
    bits = (bits ^ (bits >> u64(30))) * _MIX_1
    bits = (bits ^ (bits >> u64(27))) * _MIX_2
    return bits ^ (bits >> u64(31))


@helper
def fine_uniform(key: int, position: int) -> float:
    """A float64 in [0, 1), for chances too small for `uniform`."""
    return i64(random_bits(key, position) >> u64(11)) * 2.0**-53


@helper
def uniform(key: int, position: int) -> float:
    """A float32 strictly between 0 and 1."""
    return f32(i32(random_bits(key, position) >> u64(40)) | i32(1)) * f32(2.0**-24)
