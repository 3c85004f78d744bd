"""One draw of an orientation law: its angles, its amplitudes, and the solver's source."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.generative import amplitudes, sampling
from gpu_acontrario.generative.divergence import divergence
from gpu_acontrario.generative.sampling import Constraints
from gpu_acontrario.generative.streaming import streamed_source
from gpu_acontrario.generative.territories import HeldCurves, Territories, sizes, territories_of
from gpu_acontrario.probability.random import skipped
from gpu_acontrario.segments.result import Segments


class Draw(NamedTuple):
    """A law and a random key. The last three fields are for some rows of a larger image."""

    segments: Segments
    held: HeldCurves | None
    law: Constraints
    key: np.uint64
    first_pixel: int = 0  # in the whole image, on which the random numbers are keyed
    pixels: Array | None = None  # that each segment owns in the whole image, if that matters
    urns: Array | None = None  # under P and Q, as the rows above leave them

    def territories(self, backend: Backend, scale: float = 1.0) -> Territories:
        curves = self.held.curves if self.held else None
        return territories_of(backend, self.segments, curves, scale)

    def angles(self, backend: Backend, territories: Territories) -> tuple[Array, Array]:
        """Give the angles, and the urns that they leave."""
        if self.law.independent:
            urns = backend.xp.empty((0, 2), np.int64)
        elif self.urns is None:
            pixels = sizes(backend, territories, 0, len(self.law.chance))
            urns = sampling.fill_urns(backend, self.law, pixels, self.key)
        else:
            urns = self.urns.copy()
        key = skipped(self.key, self.first_pixel)
        return sampling.draw_angles(backend, self.law, territories, key, urns), urns

    def amplitudes(self, backend: Backend, territories: Territories, kind: str) -> Array:
        owners = territories.ownership.owners
        if kind == "random":
            return amplitudes.random(backend, owners.shape, skipped(~self.key, self.first_pixel))
        return amplitudes.spread(backend, owners, self._by_owner(backend, territories, kind))

    def field(self, backend: Backend, kind: str) -> tuple[Array, Array]:
        """Give the angles and their amplitudes."""
        territories = self.territories(backend)
        return self.angles(backend, territories)[0], self.amplitudes(backend, territories, kind)

    def source(self, backend: Backend, kind: str, boundary: str) -> Array:
        """Give the `divergence` of the `field`."""
        if self.held or kind == "random" or not self.law.independent:
            return divergence(backend, *self.field(backend, kind), boundary)
        by_owner, key = self._by_owner(backend, None, kind), skipped(self.key, self.first_pixel)
        return streamed_source(backend, self.segments, self.law, by_owner, key, boundary)

    def _by_owner(self, backend: Backend, territories: Territories | None, kind: str) -> Array:
        pixels, count = self.pixels, len(self.segments)
        if kind == "contrast" and pixels is None:
            pixels = sizes(backend, territories or self.territories(backend), 0, count)
        table = amplitudes.of_segments(backend, self.segments, kind, pixels)
        if self.held is None or territories is None:
            return table
        chords = amplitudes.of_chords(backend, self.held, territories.ownership, count, kind)
        return backend.xp.concatenate([table, chords])
