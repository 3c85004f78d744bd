"""The screened Poisson equation, solved exactly a band of whole rows at a time.

After a transform along the rows, each column is ``u[y] = gain * sum(r**abs(y - j) * f[j])``. So all
that a band needs of the rest of the image is two rows: those sums over what lies above it and
below it. A first pass finds each band's share of them, and a second solves.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, kernel, lanes
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.generative import poisson
from gpu_acontrario.generative.poisson import STRIP, accumulate, filter_down, filter_up


class Window(NamedTuple):
    """Rows that are solved together. Windows may overlap, and their shares count each row once."""

    top: int
    bottom: int
    next_top: int
    last_bottom: int


def windows(spans: Sequence[tuple[int, int]]) -> list[Window]:
    """Link (top, bottom) pairs, which cover the image in order."""
    tops, bottoms = zip(*spans, strict=True)
    return list(map(Window, tops, bottoms, (*tops[1:], bottoms[-1]), (0, *bottoms)))


class Share(NamedTuple):
    """What a window adds to the sums, as it hands them to the next one and to the last one."""

    down: Array
    up: Array
    probed: Array  # some rows of the spectrum of its solution, were there nothing outside it


class Inflow(NamedTuple):
    """The sums over all rows above a window and below it, mirrored or repeated without end."""

    above: Array
    below: Array


class _Filter(NamedTuple):
    r: Array
    gain: Array
    reach: Array


@dataclass(frozen=True)
class Equation:
    """That of `poisson.solve`, with a positive screening. Sources are overwritten."""

    shape: tuple[int, int]
    boundary: str
    screening: float

    def share(
        self, backend: Backend, source: Array, window: Window, probes: Sequence[int] = ()
    ) -> Share:
        """The first pass. `probes` are rows of the image that `probe` is to give."""
        spectrum, kept = self._spectrum(backend, source), self._filter(backend)
        sums = backend.xp.zeros((2, spectrum.shape[1]))
        ends = window.next_top - window.top, window.last_bottom - window.top
        backend.launch(_sum_up, _strips(spectrum), kept, spectrum, *ends, sums[0], sums[1])
        if len(probes):
            nothing = backend.xp.zeros_like(sums)
            backend.launch(_solve, _strips(spectrum), kept, spectrum, nothing[0], nothing[1])
        rows = backend.asarray(np.array(probes, np.int64) - window.top)
        return Share(sums[0], sums[1], spectrum[rows])

    def inflows(self, windows: Sequence[Window], shares: Sequence[Share]) -> list[Inflow]:
        """Pass the sums down the windows and up them, on the host."""
        decay, height = self._decay(), self.shape[0]
        above, below = [np.zeros_like(decay)], [np.zeros_like(decay)]
        for w, share in zip(windows, shares, strict=True):
            above.append(share.down + np.exp((w.top - w.next_top) * decay) * above[-1])
        for w, share in zip(windows[::-1], shares[::-1], strict=True):
            below.append(share.up + np.exp((w.last_bottom - w.bottom) * decay) * below[-1])
        down, up = above.pop(), below.pop()
        if self.boundary == "mirror":
            across = np.exp(-height * decay)
            down, up, height = up + across * down, down + across * up, 2 * height
        repeats = -1 / np.expm1(-height * decay)
        for w, from_above, from_below in zip(windows, above, below[::-1], strict=True):
            from_above += np.exp(-w.top * decay) * repeats * down
            from_below += np.exp((w.bottom - self.shape[0]) * decay) * repeats * up
        return list(itertools.starmap(Inflow, zip(above, below[::-1], strict=True)))

    def probe(
        self, window: Window, share: Share, inflow: Inflow, probes: Sequence[int]
    ) -> np.ndarray:
        """Give those few rows of the whole solution, on the host, without the second pass."""
        decay, y = self._decay(), np.array(probes)[:, None]
        from_outside = np.exp((window.top - 1 - y) * decay) * inflow.above
        from_outside += np.exp((y - window.bottom) * decay) * inflow.below
        spectrum = share.probed + self._filter(cpu()).gain * from_outside
        return self._image(cpu(), spectrum.astype(np.float32))

    def solve(self, backend: Backend, source: Array, inflow: Inflow) -> Array:
        """The second pass: give a window's rows of the whole solution."""
        spectrum = self._spectrum(backend, source)
        states = (backend.asarray(sums).copy() for sums in inflow)
        backend.launch(_solve, _strips(spectrum), self._filter(backend), spectrum, *states)
        return self._image(backend, spectrum)

    def _spectrum(self, backend: Backend, source: Array) -> Array:
        if self.boundary == "mirror":
            return backend.transform("dct", source, axis=1)
        return backend.transform("rfft", source, axis=1).view(np.float32)

    def _image(self, backend: Backend, spectrum: Array) -> Array:
        if self.boundary == "mirror":
            return backend.transform("idct", spectrum, axis=1)
        return backend.transform("irfft", spectrum.view(np.complex64), n=self.shape[1], axis=1)

    def _decay(self) -> np.ndarray:
        width = self.shape[1]
        if self.boundary == "mirror":
            return poisson.decays(width, 2 * width, self.screening)
        return poisson.decays(width // 2 + 1, width, self.screening).repeat(2)

    def _filter(self, backend: Backend) -> _Filter:
        decay = self._decay()
        columns = np.exp(-decay), 0.5 / np.sinh(decay), poisson.reaches(decay, self.shape[0])
        return _Filter(*map(backend.asarray, columns))


def _strips(spectrum: Array) -> int:
    return -(-spectrum.shape[1] // STRIP)


@kernel(crew="team")
def _sum_up(
    strip: int, kept: _Filter, spectrum: Array, stop: int, start: int, down: Array, up: Array
) -> None:
    """Sum the rows before `stop` downwards, and those from `start` upwards."""
    left = strip * STRIP
    r, reach = kept.r[left:], kept.reach[left]
    for y in range(max(stop - reach, 0), stop):
        accumulate(r, spectrum[y, left:], down[left : left + STRIP])
    for y in range(min(start + reach, len(spectrum)) - 1, start - 1, -1):
        accumulate(r, spectrum[y, left:], up[left : left + STRIP])


@kernel(crew="team")
def _solve(strip: int, kept: _Filter, spectrum: Array, above: Array, below: Array) -> None:
    left = strip * STRIP
    r, state = kept.r[left:], above[left : left + STRIP]
    filter_down(r, spectrum, left, state)
    for x in lanes(len(state)):
        state[x] = kept.gain[left:][x] * (r[x] * state[x] + below[left:][x])
    filter_up(r, spectrum, left, state)
