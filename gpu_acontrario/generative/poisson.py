"""The image whose differences are nearest to a vector field: a Poisson equation."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, barrier, f32, helper, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.probability.elementary import cos_sin

BOUNDARIES = "mirror", "periodic"
BYTES_A_PIXEL = 56  # about the most for making an image, with the temporaries of a GPU's transform
STRIP = 128  # columns for one item of the recursion
_FORGOTTEN = 1e-10


def solve(backend: Backend, source: Array, boundary: str, screening: float = 0.0) -> Array:
    """Give the zero-mean u with ``screening * u - laplacian(u) = source``, which is overwritten."""
    if boundary == "periodic":
        return _solve_periodic(backend, source, screening)
    # A transform along rows leaves one tridiagonal system in each column.
    spectrum = backend.transform("dct", source, axis=1)
    height, width = spectrum.shape
    recursion = Recursion(*map(backend.asarray, _recursion(height, width, screening)))
    backend.launch(
        _solve_columns,
        -(-width // STRIP),
        *(recursion, spectrum),
        scratch=[(STRIP, np.float64), (STRIP, np.float64)],
    )
    spectrum[:, 0] -= spectrum[:, 0].mean(dtype=np.float64)
    return backend.transform("idct", spectrum, axis=1)


def _eigenvalues(count: int, period: int) -> np.ndarray:
    """Of minus the second difference, at the lowest `count` frequencies of this period."""
    return (2 * np.sin(np.pi * np.arange(count) / period)) ** 2


def _solve_periodic(backend: Backend, source: Array, screening: float) -> Array:
    height, width = source.shape
    rows = backend.asarray((_eigenvalues(height, height) + screening).astype(np.float32))
    columns = backend.asarray(_eigenvalues(width // 2 + 1, width).astype(np.float32))
    divisor = rows[:, None] + columns
    divisor[0, 0] = math.inf
    spectrum = backend.transform("rfft2", source)
    spectrum *= 1 / divisor
    return backend.transform("irfft2", spectrum, s=(height, width))


class Recursion(NamedTuple):
    """For each column, the filter ``r / ((1 - r z) (1 - r / z))`` on its mirrored extension."""

    r: Array
    reach: Array  # rows after which the filter has forgotten its past
    round_trip: Array  # r ** height
    first_gain: Array  # sums the mirror's repetitions
    last_gain: Array


def decays(count: int, period: int, screening: float) -> np.ndarray:
    """Give -log(r) for the lowest `count` frequencies of this period."""
    return 2 * np.arcsinh(np.sqrt(_eigenvalues(count, period) + screening) / 2)


def reaches(decay: np.ndarray, height: int) -> np.ndarray:
    rows = np.ceil(-math.log(_FORGOTTEN) / np.maximum(decay, 1e-30))
    return np.minimum(rows, height).astype(np.int64)


def _recursion(height: int, width: int, screening: float) -> Recursion:
    decay = decays(width, 2 * width, screening)
    singular = decay == 0  # the mean is free there: two plain running sums find the rest
    finite = np.where(singular, math.inf, decay)
    reach = reaches(decay, height)
    first_gain = np.where(singular, 0, -1 / np.expm1(-2 * height * finite))
    round_trip = np.where(reach < height, 0, np.exp(-height * decay))
    return Recursion(np.exp(-decay), reach, round_trip, first_gain, 1 / np.expm1(finite))


@helper
def accumulate(r: Array, row: Array, state: Array) -> None:
    for x in lanes(len(state)):
        state[x] = row[x] + r[x] * state[x]


@helper
def filter_down(r: Array, spectrum: Array, left: int, state: Array) -> None:
    for y in range(len(spectrum)):
        row = spectrum[y, left:]
        accumulate(r, row, state)
        for x in lanes(len(state)):
            row[x] = state[x]


@helper
def filter_up(r: Array, spectrum: Array, left: int, state: Array) -> None:
    """`state` begins as the solution just below the last row."""
    for y in range(len(spectrum) - 1, -1, -1):
        row = spectrum[y, left:]
        for x in lanes(len(state)):
            state[x] = r[x] * (row[x] + state[x])
            row[x] = state[x]


@kernel(crew="team")
def _solve_columns(
    strip: int, recursion: Recursion, spectrum: Array, state: Array, from_below: Array
) -> None:
    """Filter down and up. The state is float64: low frequencies remember thousands of rows."""
    left = strip * STRIP
    count = min(STRIP, spectrum.shape[1] - left)
    r, reach = recursion.r[left:], recursion.reach[left]
    state, from_below = state[:count], from_below[:count]
    for x in lanes(count):
        state[x] = from_below[x] = 0
    for y in range(reach):  # what the mirror image above the first row contributes
        accumulate(r, spectrum[reach - 1 - y, left:], state)
        accumulate(r, spectrum[y, left:], from_below)
    for x in lanes(count):
        state[x] += recursion.round_trip[left:][x] * from_below[x]
        state[x] *= recursion.first_gain[left:][x]
    filter_down(r, spectrum, left, state)
    for x in lanes(count):
        state[x] *= recursion.last_gain[left:][x]
    filter_up(r, spectrum, left, state)


def divergence(backend: Backend, angle: Array, amplitude: Array, boundary: str) -> Array:
    """Give the source for `solve` that fits an image to a field on its 2 x 2 blocks.

    The difference between two neighbouring pixels aims at the mean of the two blocks that hold
    both, or at the only one on a mirrored border.
    """
    height, width = angle.shape
    source = backend.xp.empty((height, width), np.float32)
    backend.launch(
        _divergence,
        -(-height // backend.band_rows),
        *(backend.band_rows, angle, amplitude, int(boundary == "periodic"), source),
        scratch=[((2, 2, width + 1), np.float32)],
    )
    return source


@helper
def _block(index: int, size: int, periodic: int) -> tuple[int, float]:
    """The block that stands for `index`, and the weight of its gradient: none crosses a mirror."""
    if periodic:
        return index % size, f32(1)
    return max(min(index, size - 2), 0), f32(0 <= index < size - 1)


@helper
def _gradient(angle: float, amplitude: float) -> tuple[float, float]:
    known = (abs(angle) < f32(math.inf)) & (amplitude < f32(math.inf))
    cos, sin = cos_sin(angle)
    return amplitude * sin if known else f32(0), -amplitude * cos if known else f32(0)


@helper
def _gradient_row(angle: Array, amplitude: Array, y: int, periodic: int, out: Array) -> None:
    """Write gx and gy of the blocks from x = -1 on, in row `y` of the extended field."""
    height, width = angle.shape
    row, y_weight = _block(y, height, periodic)
    gx, gy = out[0], out[1]
    for x in lanes(width - 1):
        vx, vy = _gradient(angle[row, x], amplitude[row, x])
        gx[x + u64(1)], gy[x + u64(1)] = vx, y_weight * vy
    for side in lanes(2):
        end = width if side else 0
        column, x_weight = _block(end - 1, width, periodic)
        vx, vy = _gradient(angle[row, column], amplitude[row, column])
        gx[end], gy[end] = x_weight * vx, y_weight * vy


@kernel(crew="team")
def _divergence(
    band: int,
    band_rows: int,
    angle: Array,
    amplitude: Array,
    periodic: int,
    source: Array,
    rows: Array,
) -> None:
    height, width = source.shape
    top = band * band_rows
    for y in range(top - 1, min(top + band_rows, height)):
        above, below = rows[1 - y % 2], rows[y % 2]
        _gradient_row(angle, amplitude, y, periodic, below)
        barrier()
        if y >= top:
            for x in lanes(width):
                east = x + u64(1)
                across = (above[0, x] + below[0, x]) - (above[0, east] + below[0, east])
                down = (above[1, x] + above[1, east]) - (below[1, x] + below[1, east])
                source[y, x] = f32(0.5) * (across + down)
        barrier()
