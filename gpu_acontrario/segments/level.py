"""All that the detector asks of pixels: a few batch operations on one level of a pyramid.

The rest of the detector works on arrays of rectangles. Whoever implements `Level` for pixels that
are held another way gets the same detector, at one scale or at many.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from gpu_acontrario.backend.kernels import Array, f32, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import tolerance_of
from gpu_acontrario.core.field import FieldOptions, OrientationField, measure_field
from gpu_acontrario.core.image import read_only
from gpu_acontrario.segments import validation
from gpu_acontrario.segments.candidates import load_rectangle
from gpu_acontrario.segments.contrast import SAMPLES, measure_contrasts
from gpu_acontrario.segments.ownership import count_owned
from gpu_acontrario.segments.part import Part, whole
from gpu_acontrario.segments.proposal import GrowthOptions, propose_rectangles
from gpu_acontrario.segments.rectangle import count_in, on_field, write_endpoints


class Search(NamedTuple):
    """Which rectangles to look for. The bounds are on the log10 of the binomial tail."""

    min_size: int  # of a region, in pixels of the field
    min_length: float
    goal: float  # variants of a rectangle are tried until one is below this
    keep: float  # rectangles below this are given; at least `goal`


class Rectangles(NamedTuple):
    """Scored rectangles, as parallel arrays with the types that `Segments` has."""

    log10_tail: Array
    endpoints: Array
    width: Array
    precision: Array
    n_pixels: Array
    n_aligned: Array


class Level(Protocol):
    """A grey image and its orientation field.

    Positions and lengths are in this level's own image pixels. Arrays are contiguous, may have no
    rows, and live on the detector's backend. Each method is called a few times at most.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """Of the image."""

    @property
    def scale(self) -> float:
        """The size of the field relative to the image."""

    def halved(self) -> "Level":
        """Give the level whose image is `halve` of this one's, with the same options."""

    def detect(self, search: Search) -> Rectangles:
        """Grow and score rectangles. They come by increasing tail, and then by seed."""

    def count(self, endpoints: Array, width: Array) -> tuple[Array, Array]:
        """Count the field's pixels in each rectangle, and those within the tolerance, as int32."""

    def count_owned(self, endpoints: Array, width: Array) -> tuple[Array, Array]:
        """`count`, where a pixel belongs only to the first rectangle that holds it."""

    def contrasts(self, endpoints: Array, width: Array) -> Array:
        """Give `Segments.contrast` for these rectangles."""

    def describe(self, endpoints: Array, width: Array) -> tuple[Array, Array, Array]:
        """`count_owned` and `contrasts`, in one reading of the pixels."""


class FieldLevel:
    """A level in a device's memory, of which only the field is known."""

    def __init__(self, backend: Backend, field: OrientationField, growth: GrowthOptions) -> None:
        self._backend, self._field, self._growth = backend, field, growth
        self.shape, self.scale = field.image_shape, field.scale
        self._p = growth.tolerance / math.pi

    def halved(self) -> Level:
        raise ValueError("multiscale needs an image: a field has only one scale.")

    def detect(self, search: Search) -> Rectangles:
        backend, field = self._backend, self._field
        records, count = propose_rectangles(backend, field, self._growth, search.min_size)
        keys = score(backend, whole(field.codes), records, count, search, self.scale, self._p)
        return select(backend, records, keys, search, self.scale, self._p)[0]

    def count(self, endpoints: Array, width: Array) -> tuple[Array, Array]:
        part = whole(self._field.codes)
        return count_all(self._backend, part, endpoints, width, self.scale, self._p)

    def count_owned(self, endpoints: Array, width: Array) -> tuple[Array, Array]:
        part = whole(self._field.codes)
        return count_owned(self._backend, part, endpoints, width, self.scale, self._p)

    def describe(self, endpoints: Array, width: Array) -> tuple[Array, Array, Array]:
        return *self.count_owned(endpoints, width), self.contrasts(endpoints, width)

    def contrasts(self, endpoints: Array, width: Array) -> Array:
        return self._backend.xp.full(len(width), np.nan, np.float32)


class ImageLevel(FieldLevel):
    """A level in a device's memory. `grey` is what `Image.grey` gives."""

    def __init__(
        self, backend: Backend, grey: Array, settings: FieldOptions, growth: GrowthOptions
    ) -> None:
        super().__init__(backend, measure_field(backend, grey, settings), growth)
        self._grey, self._settings = grey, settings

    def halved(self) -> Level:
        half = halve(self._backend, self._grey)
        return ImageLevel(self._backend, half, self._settings, self._growth)

    def contrasts(self, endpoints: Array, width: Array) -> Array:
        xp, m = self._backend.xp, len(width)
        uncut, contrast = (self._grey, endpoints, width, xp.arange(m + 1)), xp.empty(m, np.float32)
        self._backend.launch(measure_contrasts, m, *uncut, SAMPLES, contrast)
        return contrast


def score(
    backend: Backend, part: Part, records: Array, count: int, search: Search, scale: float, p: float
) -> Array:
    """Validate candidates that lie in a part. Give the keys for `select`."""
    keys, tables = backend.xp.empty((2, count), np.float64), validation.precisions(backend, p)
    backend.launch(
        validation.validate,
        count,
        *(part, records, tables, search.goal, search.min_length * scale, keys),
        scratch=[(validation.TALLY_SHAPE, np.int32)],
    )
    return keys


def select(
    backend: Backend, records: Array, keys: Array, search: Search, scale: float, p: float
) -> tuple[Rectangles, Array]:
    """Give the validated candidates that are to be kept, in order, and which these are."""
    xp = backend.xp
    order = xp.flatnonzero(keys[1] < search.keep)  # waits for the device
    order = order[xp.lexsort(keys[:, order])]
    m = len(order)
    counts = xp.empty(m, np.int32), xp.empty(m, np.int32)
    found = Rectangles(keys[1][order], xp.empty((m, 4)), xp.empty(m), xp.empty(m), *counts)
    backend.launch(_export, m, records, order, scale, p, found)
    return found, order


def count_all(
    backend: Backend, part: Part, endpoints: Array, width: Array, scale: float, p: float
) -> tuple[Array, Array]:
    """`Level.count`, in one part of the field."""
    counts = backend.xp.empty(len(width), np.int32), backend.xp.empty(len(width), np.int32)
    backend.launch(_count, len(width), part, scale, endpoints, width, p, *counts)
    return counts


def halve(backend: Backend, grey: Array) -> Array:
    """Give the float32 means of 2 x 2 blocks, without an odd last row or column.

    Blocks share no pixel, so white noise stays white. One that holds no-data is no-data.
    """
    half = backend.xp.empty((grey.shape[0] // 2, grey.shape[1] // 2), np.float32)
    backend.launch(_halve, len(half), grey, half)
    return read_only(half)


@kernel(crew="team", grain=128)
def _halve(y: int, grey: Array, half: Array) -> None:
    above, below, out = grey[2 * y], grey[2 * y + 1], half[y]
    for x in lanes(len(out)):
        west = u64(2) * x
        east = west + u64(1)
        total = (f32(above[west]) + f32(above[east])) + (f32(below[west]) + f32(below[east]))
        out[x] = f32(0.25) * total


@kernel(grain=4096)
def _export(i: int, records: Array, order: Array, scale: float, p: float, out: Rectangles) -> None:
    record = records[order[i]]
    write_endpoints(load_rectangle(record), scale, out.endpoints[i])
    out.width[i], out.precision[i] = record.width / scale, p / (1 << record.halvings)
    out.n_pixels[i], out.n_aligned[i] = record.n_pixels, record.n_aligned


@kernel(grain=16)
def _count(
    i: int, part: Part, scale: float, endpoints: Array, width: Array, p: float, n: Array, k: Array
) -> None:
    n[i], k[i] = count_in(part, on_field(endpoints[i], width[i], scale), tolerance_of(p))
