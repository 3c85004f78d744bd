"""An orientation field that is measured a box at a time, whenever it is needed.

Measuring costs less than storing: the field is several times as large as the image.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.chunked.grid import Bounds, Grid
from gpu_acontrario.chunked.halves import Greys
from gpu_acontrario.chunked.runner import Task, on_device
from gpu_acontrario.core.box import Box
from gpu_acontrario.core.field import FieldOptions, measure_codes
from gpu_acontrario.core.scaling import resampler, scaled_shape, support
from gpu_acontrario.segments.part import Part

HALO = 32  # pixels of the field around a block, which hold most rectangles that leave it
_CELL = 16, 64  # to count in rectangles, only the cells that they meet are measured


class Window(NamedTuple):
    """A box of an image's field."""

    image_shape: tuple[int, int]
    settings: FieldOptions
    box: Box

    @property
    def field_shape(self) -> tuple[int, int]:
        return scaled_shape(self.image_shape, self.settings.scale)

    @property
    def image_box(self) -> Box:
        """The pixels of the image under the box. Those of all blocks cover the image once."""
        edges = Box(*(math.ceil(edge / self.settings.scale) for edge in self.box))
        return edges & Box.whole(self.image_shape)

    @property
    def source(self) -> Box:
        """The box to be read: what the filters need, `image_box`, and a rim for no-data."""
        scale, sigma, _ = self.settings
        needed = support(self.image_shape, scale, sigma, self.box.extended(self.field_shape))
        _, bottom, _, right = self.image_box.extended(self.image_shape)
        needed = needed._replace(bottom=max(needed.bottom, bottom), right=max(needed.right, right))
        return needed.grown(1, self.image_shape)

    def measure(self, backend: Backend, grey: Array, spans: Bounds | None = None) -> Part:
        """Give the codes, from the levels of `source`. Those outside `spans` may be anything."""
        wanted = "all" if spans is None else backend.asarray(_cover(self.box, *spans))
        return Part(self._measure(backend, grey, wanted)[0], self.box, self.field_shape)

    def peak(self, backend: Backend, grey: Array) -> int:
        return int(self._measure(backend, grey, "peak")[1][0])

    def _measure(self, backend: Backend, grey: Array, wanted: Any) -> tuple[Array, Array]:
        (scale, sigma, threshold), scaled = self.settings, self.box.extended(self.field_shape)
        filters = resampler(backend, self.image_shape, scale, sigma, self.source, scaled)
        return measure_codes(backend, grey, filters, threshold, wanted)


def _cover(box: Box, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Cover what some spans meet of a box with runs of cells, counted from its corner."""
    cells, corner = Grid(box.shape, _CELL), (box.left, box.top)
    (top, left), (bottom, right) = (cells.cell_at(*(a - corner).T) for a in (low, high))
    changes = np.zeros((cells.rows + 1, cells.columns + 1), np.int64)
    for rows, columns, sign in (
        (top, left, 1),
        (top, right + 1, -1),
        (bottom + 1, left, -1),
        (bottom + 1, right + 1, 1),
    ):
        np.add.at(changes, (rows, columns), sign)
    met = changes.cumsum(axis=0).cumsum(axis=1) > 0
    row, column = np.nonzero(np.diff(met, axis=1, prepend=False))  # each run's start, then its stop
    runs = np.column_stack([row[::2], row[::2] + 1, column[::2], column[1::2]])
    return runs * np.repeat(_CELL, 2)


class Field:
    """Plans tasks on the blocks of a field, each of which is a whole number of tiles."""

    def __init__(
        self, greys: Greys, settings: FieldOptions, tile: int, device: Device | None
    ) -> None:
        self.greys, self.runner, self.settings, self.device = greys, greys.runner, settings, device
        shape = scaled_shape(greys.grid.shape, settings.scale)
        sides = (side * min(settings.scale, 1) for side in greys.grid.block)
        tall, wide = (tile * math.ceil(side / tile) for side in sides)
        self.grid = Grid(shape, (tall, wide))

    def task(self, job: Callable[..., Any], box: Box, /, **constants: Any) -> Task:
        """Plan ``job(backend, patch, window, **constants)``, for the `Window` on a box."""
        window = Window(self.greys.grid.shape, self.settings, box)
        patch = self.greys.patch(window.source, rim=0)
        return self.on_device(job, patch, window=window, **constants)

    def on_device(self, job: Callable[..., Any], /, *inputs: Task, **constants: Any) -> Task:
        return self.runner.defer(on_device(job, self.device), *inputs, **constants)

    def with_halo(self, box: Box) -> Box:
        return box.grown(HALO, self.grid.shape)

    def peak(self) -> int:
        """The largest weight, by which all tiles sort their seeds."""
        return max(self.runner.gather([self.task(_peak, box) for box in self.grid.boxes]))


def _peak(backend: Backend, patch: Any, window: Window) -> int:
    return window.peak(backend, patch.grey(backend))
