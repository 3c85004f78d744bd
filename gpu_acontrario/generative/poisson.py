"""The image whose differences are nearest to a vector field: a Poisson equation.

The source is first moved onto the seams (see `slabs`). After a transform along those few rows,
each column is ``u[y] = gain * sum(r**abs(y - j) * f[j])``, over the source and its mirror images or
repetitions: a recursion down and one up. The slabs between the seams are then filled in.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, f32, f64, helper, kernel, u64
from gpu_acontrario.backend.packs import PACK, Pack, cast, load_near, repeat, store_some
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.generative import slabs
from gpu_acontrario.generative.slabs import SPAN, Slabs

BOUNDARIES = "mirror", "periodic"
BYTES_A_PIXEL = 56  # about the most for making an image


class Equation(NamedTuple):
    """``screening * u - laplacian(u) = source``. Arrays are float32 (rows, channels, width)."""

    shape: tuple[int, int]
    boundary: str
    screening: float

    def solve(self, backend: Backend, source: Array) -> Array:
        """Turn a source of sum zero into u, which has mean zero."""
        rows = self.slabs(backend, 0, len(source))
        seams, _ = self.on_seams(backend, rows, source)
        image = slabs.fill(backend, rows, seams, source)
        if self.screening * math.prod(self.shape) < 1:  # too weak to hold the mean against rounding
            image -= image.mean(axis=2).mean(axis=0, dtype=np.float64).astype(np.float32)[:, None]
        return image

    def slabs(self, backend: Backend, top: int, bottom: int) -> Slabs:
        """Cut up some rows. `top` is a multiple of SPAN, as is `bottom` within the image."""
        end = min(bottom, self.shape[0] - 1) - top
        return slabs.slabs_of(backend, self.screening, self.boundary == "periodic", end)

    def on_seams(
        self, backend: Backend, rows: Slabs, source: Array, inflow: Array | None = None
    ) -> tuple[Array, Array]:
        """Give u on the seams, and the source's sums at the first seam and at the last.

        Unless the source is whole, `inflow` has those two sums for all that lies outside it.
        """
        spectrum = self.spectrum(backend, slabs.onto_seams(backend, rows, source))
        _, channels, width = spectrum.shape
        last_span = rows.end - max(rows.n_seams - 2, 0) * SPAN
        recursion = _Recursion(*backend.constant(_recursion, self, last_span, inflow is None))
        sums = backend.xp.empty((2, channels, width))
        inflow = backend.xp.zeros(sums.shape) if inflow is None else inflow
        if self.boundary == "periodic" and not self.screening:
            # The rows' means have no echo to sum. This much flows round from the last to the first.
            y = (SPAN * backend.xp.arange(rows.n_seams)).clip(0, rows.end) / self.shape[0]
            inflow[0, :, 0] = (y[:, None] * spectrum[:, :, 0]).sum(axis=0)
        backend.launch(
            _solve_columns, -(-width // PACK) * channels, recursion, inflow, spectrum, sums
        )
        return self.image(backend, spectrum), sums

    def spectrum(self, backend: Backend, rows: Array) -> Array:
        """Transform along rows, which are overwritten, to real numbers."""
        if self.boundary == "mirror":
            return backend.transform("dct", rows)
        return backend.transform("rfft", rows).view(np.float32)

    def image(self, backend: Backend, spectrum: Array) -> Array:
        """The inverse of `spectrum`."""
        if self.boundary == "mirror":
            return backend.transform("idct", spectrum)
        return backend.transform("irfft", spectrum.view(np.complex64), n=self.shape[1])

    def decay(self) -> np.ndarray:
        """Give -log(r) for each column of a spectrum."""
        width = self.shape[1]
        if self.boundary == "mirror":
            frequency = np.arange(width) / (2 * width)
        else:
            frequency = np.arange(width // 2 + 1).repeat(2) / width
        return slabs.decay_of(slabs.eigenvalues(frequency) + self.screening)

    def echoes(self, decay: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give what flows in at a border, for a unit sum at that border and at the other one."""
        height = self.shape[0]
        if self.boundary == "periodic":
            return np.zeros_like(decay), np.exp(-decay) / -np.expm1(-height * decay)
        near = np.exp(-decay) / -np.expm1(-2 * height * decay)
        return near, near * np.exp(-height * decay)


def gain_of(decay: np.ndarray) -> np.ndarray:
    """Give the solution at a unit source, far from any border."""
    return 0.5 / np.sinh(decay)


class _Recursion(NamedTuple):
    """For each column. From one seam to the next a sum is multiplied by `carry`."""

    carry: Array
    weight: Array  # gain * (1 - carry**2)
    last_carry: Array  # the last two seams may be nearer
    last_weight: Array
    gain: Array
    near_echo: Array
    far_echo: Array


def _recursion(equation: Equation, last_span: int, whole: bool) -> np.ndarray:
    decay = equation.decay()
    singular = decay == 0  # the mean is free there: two plain running sums find the rest
    finite = np.where(singular, math.inf, decay)
    gain, columns = gain_of(finite), []
    for span in SPAN, last_span:
        weight = np.where(singular, span, -gain * np.expm1(-2 * span * decay))
        columns += [np.exp(-span * decay), weight]
    return np.array([*columns, gain, *(whole * echo for echo in equation.echoes(finite))])


@helper
def _at(spectrum: Array, y: int, channel: int, x: int) -> Pack:
    return cast(load_near(spectrum[u64(y), channel], x), f64)


@kernel(grain=32)
def _solve_columns(
    item: int, recursion: _Recursion, inflow: Array, spectrum: Array, sums: Array
) -> None:
    """Solve a pack of columns, in float64: low frequencies remember thousands of rows."""
    n_seams, channels, width = spectrum.shape
    channel, x, last = u64(item % channels), item // channels * PACK, n_seams - 1
    carry, last_carry = load_near(recursion.carry, x), load_near(recursion.last_carry, x)
    at_first = at_last = repeat(0.0)
    for y in range(n_seams):
        down, up = last_carry if y == last else carry, last_carry if y == 1 else carry
        at_last = _at(spectrum, y, channel, x) + down * at_last
        at_first = _at(spectrum, last - y, channel, x) + up * at_first
    store_some(sums[0, channel], x, width, at_first)
    store_some(sums[1, channel], x, width, at_last)

    near, far = load_near(recursion.near_echo, x), load_near(recursion.far_echo, x)
    state = load_near(inflow[0, channel], x) + near * at_first + far * at_last
    for y in range(n_seams):
        state = state * (last_carry if y == last else carry) if y else state
        state = state + _at(spectrum, y, channel, x)
        store_some(spectrum[u64(y), channel], x, width, cast(state, f32))

    below = load_near(inflow[1, channel], x) + near * at_last + far * at_first
    state = load_near(recursion.gain, x) * (state + below)
    weight, last_weight = load_near(recursion.weight, x), load_near(recursion.last_weight, x)
    for y in range(last, -1, -1):
        if y < last:
            a, b = (last_weight, last_carry) if y == last - 1 else (weight, carry)
            state = a * _at(spectrum, y, channel, x) + b * state
        store_some(spectrum[u64(y), channel], x, width, cast(state, f32))
