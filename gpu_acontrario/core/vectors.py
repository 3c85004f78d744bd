"""Level-line vectors as kernels store them: two int16 in one int32, zero where undefined."""

import math

from gpu_acontrario.backend.kernels import f32, helper, i16, i32

UNITS_PER_LEVEL = 128
LONGEST = 32767


@helper
def _nearest(x: float) -> int:
    return i32(x + math.copysign(f32(0.5), x))


@helper
def pack(x: float, y: float) -> int:
    """Store float32 components of at most `LONGEST`."""
    return i32((_nearest(x) & 0xFFFF) | (_nearest(y) << 16))


@helper
def unpack(vector: int) -> tuple[float, float]:
    return f32(i16(vector)), f32(i32(vector >> 16))


@helper
def squared_length(vector: int) -> int:
    x, y = i16(vector), i32(vector >> 16)
    return i32(x * x + y * y)


@helper
def length(vector: int) -> float:
    return math.sqrt(f32(squared_length(vector)))


@helper
def components(vector: int, dx: float, dy: float) -> tuple[float, float]:
    """The dot and cross products of the direction (dx, dy) with a vector."""
    x, y = unpack(vector)
    return x * dx + y * dy, y * dx - x * dy


@helper
def is_aligned(vector: int, dx: float, dy: float, cos: float, sin: float) -> bool:
    """Whether a vector is defined, and nearer to (dx, dy) than the angle with this cos and sin."""
    along, across = components(vector, dx, dy)
    return abs(across) * cos < along * sin
