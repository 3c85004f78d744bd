"""An orientation field that is measured a box at a time, whenever it is needed.

Measuring costs less than storing: the field is several times as large as the image.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.chunked.grid import Grid
from gpu_acontrario.chunked.halves import Greys
from gpu_acontrario.chunked.runner import Task, on_device
from gpu_acontrario.core.box import Box
from gpu_acontrario.core.field import FieldOptions, measure_codes
from gpu_acontrario.core.scaling import resampler, scaled_shape, support
from gpu_acontrario.segments.part import Part

HALO = 32  # pixels of the field around a block, which hold most rectangles that leave it


class Window(NamedTuple):
    """A box of an image's field."""

    image_shape: tuple[int, int]
    settings: FieldOptions
    box: Box

    @property
    def field_shape(self) -> tuple[int, int]:
        return scaled_shape(self.image_shape, self.settings.scale)

    @property
    def source(self) -> Box:
        """The box of the image from which it is measured."""
        scale, sigma, _ = self.settings
        return support(self.image_shape, scale, sigma, self._scaled)

    @property
    def _scaled(self) -> Box:
        return self.box.extended(self.field_shape)

    def measure(self, backend: Backend, patch: Any) -> tuple[Part, Array]:
        """Give the codes and their peak, from the patch of `source`."""
        scale, sigma, threshold = self.settings
        filters = resampler(backend, self.image_shape, scale, sigma, self.source, self._scaled)
        codes, peak = measure_codes(backend, patch.grey(backend), filters, threshold)
        return Part(codes, self.box, self.field_shape), peak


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
        return self.on_device(job, self.greys.patch(window.source), window=window, **constants)

    def on_device(self, job: Callable[..., Any], /, *inputs: Task, **constants: Any) -> Task:
        return self.runner.defer(on_device(job, self.device), *inputs, **constants)

    def with_halo(self, box: Box) -> Box:
        return box.grown(HALO, self.grid.shape)

    def peak(self) -> int:
        """The largest weight, by which all tiles sort their seeds."""
        return max(self.runner.gather([self.task(_peak, box) for box in self.grid.boxes]))


def _peak(backend: Backend, patch: Any, window: Window) -> int:
    return int(window.measure(backend, patch)[1][0])
