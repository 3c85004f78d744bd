"""The screened Poisson equation, solved exactly a band of whole rows at a time.

All that a band needs of the rest of the image is two rows of a spectrum: the sums over what lies
above it and below it (see `generative.poisson`). A first pass finds each band's own sums, and a
second solves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.generative import slabs
from gpu_acontrario.generative.poisson import Equation, gain_of
from gpu_acontrario.generative.slabs import SPAN


class Window(NamedTuple):
    """Some rows. Within the image, `top` and `bottom` are multiples of SPAN."""

    equation: Equation
    top: int
    bottom: int

    @property
    def end(self) -> int:
        """The row of the last seam."""
        return min(self.bottom, self.equation.shape[0] - 1)

    def share(self, backend: Backend, source: Array, probes: Sequence[int] = ()) -> "Share":
        """The first pass. `probes` are rows of the image that `probe` is to give."""
        rows = self.equation.slabs(backend, self.top, self.bottom)
        nothing = backend.xp.zeros((2, source.shape[1], len(self.equation.decay())))
        seams, sums = self.equation.on_seams(backend, rows, source, nothing)
        wanted = np.array(probes, np.int64) - self.top
        for seam in np.unique(wanted // SPAN).tolist():
            top = seam * SPAN
            one = rows._replace(end=min(SPAN, rows.end - top))
            slabs.fill(backend, one, seams[seam:], source[top : top + SPAN])
        return Share(sums, source[backend.asarray(wanted)])

    def probe(self, share: "Share", inflow: np.ndarray, probes: Sequence[int]) -> np.ndarray:
        """Give those few rows of the whole solution, on the host, without the second pass."""
        decay, y = self.equation.decay(), np.array(probes)[:, None, None]
        sums = np.exp((self.top - y) * decay) * inflow[0]
        sums += np.exp((y - self.end) * decay) * inflow[1]
        return share.probed + self.equation.image(cpu(), (gain_of(decay) * sums).astype(np.float32))

    def solve(self, backend: Backend, source: Array, inflow: Array) -> Array:
        """The second pass: turn the source into these rows of the whole solution."""
        rows = self.equation.slabs(backend, self.top, self.bottom)
        seams, _ = self.equation.on_seams(backend, rows, source, backend.asarray(inflow))
        return slabs.fill(backend, rows, seams, source)


class Share(NamedTuple):
    """What a window finds by itself."""

    sums: Array  # at its first seam and at its last
    probed: Array  # some rows of its solution, were there nothing outside it


def inflows(windows: Sequence[Window], shares: Sequence[Share]) -> np.ndarray:
    """Pass the sums down and up some windows that tile the image. Give what flows into each."""
    equation = windows[0].equation
    decay, last = equation.decay(), equation.shape[0] - 1
    flows = np.empty((len(windows), *shares[0].sums.shape))
    at_first = at_last = np.zeros(flows.shape[2:])
    for w, share, flow in zip(windows, shares, flows, strict=True):
        flow[0], at_last = at_last, share.sums[1] + np.exp((w.top - w.end) * decay) * at_last
    for w, share, flow in zip(windows[::-1], shares[::-1], flows[::-1], strict=True):
        flow[1], at_first = at_first, share.sums[0] + np.exp((w.top - w.end) * decay) * at_first
    near, far = equation.echoes(decay)
    above, below = near * at_first + far * at_last, near * at_last + far * at_first
    for w, flow in zip(windows, flows, strict=True):
        flow[0] += np.exp(-w.top * decay) * above
        flow[1] += np.exp((w.end - last) * decay) * below
    return flows
