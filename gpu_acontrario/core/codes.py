"""A level line as kernels store it: one uint32, its angle above its weight, 0 where undefined.

Angles are integers that wrap, so comparing two takes a subtraction. Most helpers take packs too.
"""

import math

from gpu_acontrario.backend.kernels import f32, helper, i16, i32, smaller, u32
from gpu_acontrario.backend.packs import cast, integer, where

TURN = 1 << 16  # steps of a stored angle
FINE_TURN = 1 << 32  # steps of a direction or tolerance that stored angles are compared with
HEAVIEST = (1 << 16) - 1
WEIGHT_PER_LEVEL = 128
RADIANS_PER_STEP = 2 * math.pi / TURN


@helper
def encode(radians: float, weight: float) -> int:
    """Store a float32 angle in [-pi, pi] and a weight of at least 1/2."""
    steps = cast(radians * f32(1 / RADIANS_PER_STEP) + f32(TURN / 2 + 0.5), i32) + TURN // 2
    return cast(steps << 16 | cast(smaller(weight + f32(0.5), HEAVIEST), i32), u32)


@helper
def angle_of(code: int) -> int:
    return integer(code >> 16)


@helper
def radians_of(angle: int) -> float:
    """A stored angle as a float32 in (-pi, pi], which `encode` gives back exactly."""
    return f32(-i32(i16(-angle))) * f32(RADIANS_PER_STEP)


@helper
def weight_of(code: int) -> int:
    return integer(code) & HEAVIEST


@helper
def difference(angle: int, reference: int) -> int:
    """The signed number of steps from `reference` to `angle`, the shorter way round."""
    return integer(cast(angle - reference, i16))


@helper
def deviation(code: int, direction: int) -> int:
    """How far a level line is from a direction, in fine steps; half a turn if it is undefined."""
    signed = cast((angle_of(code) << 16) - direction, i32)
    return where(code != 0, integer(signed ^ (signed >> 31)), FINE_TURN // 2 - 1)


@helper
def tolerance_of(p: float) -> int:
    """The deviation below which a level line is aligned at precision `p`.

    Whatever the direction, a share of at most `p` of the stored angles passes.
    """
    return int(p * TURN) << 15


@helper
def first_aligned(direction: int, tolerance: int) -> int:
    """The first of the consecutive stored angles that are aligned with a direction."""
    return -((tolerance - direction) >> 16)


@helper
def count_of_aligned(tolerance: int) -> int:
    """How many stored angles are aligned with any direction."""
    return tolerance >> 15
