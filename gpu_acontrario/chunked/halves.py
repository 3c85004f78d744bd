"""The coarser images of a pyramid, by blocks."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.chunked.grid import Grid
from gpu_acontrario.chunked.mosaic import Mosaic
from gpu_acontrario.chunked.runner import Runner, Task, on_device
from gpu_acontrario.core.box import Box
from gpu_acontrario.core.image import read_only
from gpu_acontrario.segments.level import halve


class Greys(Protocol):
    """A grey image to be read by boxes, as a `Source` is."""

    @property
    def runner(self) -> Runner: ...

    @property
    def grid(self) -> Grid:
        """The image's shape, and the boxes that are good to read."""

    def patch(self, box: Box, *, rim: int = 1) -> Task:
        """Plan a value whose ``grey(backend)`` gives the levels in a box."""


def halved(finer: Greys, device: Device | None) -> Greys:
    """The first half is made anew for each reading, as it is as large as an image of bytes.

    The others are kept: they come to a third of that, and each would need the whole image read.
    """
    half = _Halved(finer)
    return _Kept(half, finer.grid.block, device) if isinstance(finer, _Halved | _Kept) else half


class _Halved:
    def __init__(self, finer: Greys) -> None:
        (height, width), (tall, wide) = finer.grid
        self._finer, self.runner = finer, finer.runner
        self.grid = Grid((height // 2, width // 2), (tall // 2, wide // 2))

    def patch(self, box: Box, *, rim: int = 1) -> Task:
        doubled = Box(*(2 * edge for edge in box))
        # Always with a rim: an odd last row is dropped, but no-data beside it is filled from it.
        return self.runner.step(_Half, self._finer.patch(doubled))


class _Kept:
    def __init__(self, greys: Greys, block: tuple[int, int], device: Device | None) -> None:
        self.runner, self.grid = greys.runner, Grid(greys.grid.shape, block)
        boxes, columns = greys.grid.boxes, greys.grid.columns
        tasks = [self.runner.defer(on_device(_grey, device), greys.patch(box)) for box in boxes]
        heights = tuple(box.shape[0] for box in boxes[::columns])
        widths = tuple(box.shape[1] for box in boxes[:columns])
        self._mosaic = Mosaic(self.runner.keep(tasks), heights, widths)

    def patch(self, box: Box, *, rim: int = 1) -> Task:
        return self.runner.step(_Ready, self._mosaic.read(self.runner, box))


@dataclass(frozen=True, eq=False)
class _Half:
    finer: Any

    def grey(self, backend: Backend) -> Array:
        return halve(backend, self.finer.grey(backend))


@dataclass(frozen=True, eq=False)
class _Ready:
    levels: np.ndarray

    def grey(self, backend: Backend) -> Array:
        return read_only(backend.asarray(self.levels))


def _grey(backend: Backend, patch: Any) -> Array:
    return patch.grey(backend)
