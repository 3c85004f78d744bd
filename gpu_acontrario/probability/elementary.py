"""Elementary functions from basic arithmetic alone, so that every device gets the same bits."""

import math

from gpu_acontrario.backend.kernels import f32, fma, helper, i32

LN2 = math.log(2)
LN10 = math.log(10)
_SQRT_HALF = math.sqrt(0.5)

# Polynomials in x * x, highest power first: minimax fits of atan(x) / x on [-1, 1],
# and of sin(2 pi x) / x on [-1/4, 1/4].
_ATAN = (
    0.00681178188,
    -0.0336041859,
    0.0796236321,
    -0.132333399,
    0.19807815,
    -0.33317368,
    0.999996112,
)
_SIN = 39.5367036, -76.549782, 81.6010041, -41.341655, 6.28318516


@helper
def atanh_excess(z: float) -> float:
    """atanh(z) - z, for |z| < 0.18."""
    square, even, odd = z * z, 0.0, 0.0
    for i in range(5):  # two short chains of Horner's rule run side by side
        even = even * (square * square) + 1.0 / (19 - 4 * i)
        odd = odd * (square * square) + 1.0 / (21 - 4 * i)
    return (even + odd * square) * (square * z)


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
        total = 1 + total * (rest * (1.0 / (14 - i)))
    return math.ldexp(total, i32(-halvings))


@helper
def atan2(y: float, x: float) -> float:
    """The angle of the float32 vector (x, y), which must not be zero, to 1e-6. Also of packs."""
    t = (abs(y) - abs(x)) / (abs(y) + abs(x))  # the tangent of the angle from the diagonal
    total = fma(f32(_ATAN[0]), t * t, f32(_ATAN[1]))
    for i in range(2, len(_ATAN)):
        total = fma(total, t * t, f32(_ATAN[i]))
    from_y_axis = fma(-t, total, f32(math.pi / 4))
    return math.copysign(f32(math.pi / 2) - math.copysign(from_y_axis, x), y)


@helper
def wrapped(angle: float) -> float:
    """Bring a float32 angle into [-pi, pi], give or take a rounding."""
    # Adding and removing 1.5 * 2**23 rounds a float32 to an integer, and vectorises.
    turns = fma(angle, f32(0.5 / math.pi), f32(12582912)) - f32(12582912)
    return fma(turns, f32(-2 * math.pi), angle)


@helper
def cos_sin(angle: float) -> tuple[float, float]:
    """The cosine and sine of a float32 angle, to 1e-6 within a few turns."""
    return cos_sin_of_turns(wrapped(angle) * f32(0.5 / math.pi))


@helper
def cos_sin_of_turns(turns: float) -> tuple[float, float]:
    """`cos_sin` of a float32 angle of at most half a turn either way."""
    a = f32(0.25) - abs(turns)
    b = math.copysign(f32(1), turns) * (f32(0.25) - abs(a))  # both are within a quarter turn
    cos = sin = f32(_SIN[0])
    for i in range(1, len(_SIN)):
        cos, sin = fma(cos, a * a, f32(_SIN[i])), fma(sin, b * b, f32(_SIN[i]))
    return cos * a, sin * b
