"""Elementary functions from basic arithmetic alone, so that every device gets the same bits."""

import math

from gpu_acontrario.backend.kernels import f32, helper, i32

LN2 = math.log(2)
LN10 = math.log(10)
_SQRT_HALF = math.sqrt(0.5)


@helper
def atanh_excess(z: float) -> float:
    """atanh(z) - z, for |z| < 0.18."""
    total = 0.0
    for i in range(11):
        total = (total + 1.0 / (23 - 2 * i)) * (z * z)
    return total * z


@helper
def log(x: float) -> float:
    """The natural logarithm of x > 0."""
    mantissa, exponent = math.frexp(x)
    if mantissa < _SQRT_HALF:
        mantissa, exponent = 2 * mantissa, exponent - 1
    z = (mantissa - 1) / (mantissa + 1)
    return exponent * LN2 + 2 * (z + atanh_excess(z))


@helper
def log1p(x: float) -> float:
    """log(1 + x), accurate for small x."""
    if abs(x) > 0.25:
        return log(1 + x)
    z = x / (2 + x)
    return 2 * (z + atanh_excess(z))


@helper
def exp(x: float) -> float:
    """e to the power x <= 0."""
    if x < -746:
        return 0.0
    halvings = int(0.5 - x / LN2)
    rest, total = x + halvings * LN2, 1.0
    for i in range(14):
        total = 1 + total * rest / (14 - i)
    return math.ldexp(total, i32(-halvings))


@helper
def atan2(y: float, x: float) -> float:
    """The angle of the vector (x, y), which must not be zero, to 3e-7."""
    low, high = min(abs(x), abs(y)), max(abs(x), abs(y))
    # The tangent of the angle's distance to 0 or to pi/4, whichever is nearer.
    steep = low > f32(0.41421356) * high
    t = (low - high if steep else low) / (low + high if steep else high)
    t2, total = t * t, f32(0)
    for i in range(8):
        total = f32(1.0 / (15 - 2 * i)) - t2 * total
    angle = t * total + (f32(math.pi / 4) if steep else f32(0))
    angle = f32(math.pi / 2) - angle if abs(y) > abs(x) else angle
    angle = f32(math.pi) - angle if x < 0 else angle
    return -angle if y < 0 else angle


@helper
def cos_sin(angle: float) -> tuple[float, float]:
    """The cosine and sine of a float32 angle of a few turns at most, to 1e-6."""
    # Adding and removing 1.5 * 2**23 rounds a float32 to an integer, and vectorises.
    turns = (angle * f32(0.5 / math.pi) + f32(12582912)) - f32(12582912)
    half = (angle - turns * f32(2 * math.pi)) * f32(0.5)
    square, cos, sin = half * half, f32(1), f32(1)
    for i in range(6):
        order = 12 - 2 * i
        cos = f32(1) - cos * (square * f32(1.0 / (order * (order - 1))))
        sin = f32(1) - sin * (square * f32(1.0 / (order * (order + 1))))
    sin *= half
    return (cos - sin) * (cos + sin), f32(2) * sin * cos
