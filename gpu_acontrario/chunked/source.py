"""An image that is read a block at a time, with the grey levels that it would have as a whole."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpu_acontrario.backend.devices import cpu, home
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.chunked.grid import Grid
from gpu_acontrario.chunked.runner import Loop, Runner, Task
from gpu_acontrario.core import levels
from gpu_acontrario.core.box import Box
from gpu_acontrario.core.image import (
    Image,
    channels_last,
    check_mask,
    read_only,
    view_image,
    view_of,
)
from gpu_acontrario.core.levels import Levels
from gpu_acontrario.core.seam import dask_array, is_chunked

MAX_SIDE = 2**20  # beyond it, rounding would decide which pixels a rectangle holds
# Sides of a block. Small chunks are joined, as long as that leaves several blocks to a side.
_SMALLEST, _AMPLE, _LARGEST, _SEVERAL = 128, 2048, 4096, 8


@dataclass(frozen=True, eq=False)
class Patch:
    """A box of the image, as a task receives it."""

    box: Box
    image: Image  # with a rim, from which lone pixels of no-data are filled
    inner: Box  # where `box` lies in `image`

    @property
    def _levelled(self) -> Image:
        """Without levels, each patch would guess its own."""
        if self.image.levels is None and self.image.pixels.dtype != np.uint8:
            raise TypeError(
                f"image is declared as uint8, but its chunks hold {self.image.pixels.dtype}. "
                "Give the true dtype where the Dask array is made, as in map_blocks."
            )
        return self.image

    def grey(self, backend: Backend) -> Array:
        """Give the box's part of the whole image's `Image.grey`."""
        return self._cropped(backend, self._levelled.grey(backend))

    def channels(self, backend: Backend) -> Iterator[Array]:
        """The same for `Image.channels`. The source must have its levels for viewing."""
        return (self._cropped(backend, channel) for channel in self._levelled.channels(backend))

    def _cropped(self, backend: Backend, levels: Array) -> Array:
        return read_only(backend.xp.ascontiguousarray(levels[self.inner.slices]))


@dataclass(frozen=True, eq=False)
class Source:
    """A checked image and mask, of which nothing is held in memory that was not before."""

    pixels: Any
    mask: Any
    runner: Runner
    block: tuple[int, int]  # about how many rows and columns a task should take
    levels: Levels | None
    ink: bool = False  # the picture is in the alpha channel

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[:2]

    @property
    def n_channels(self) -> int:
        """1 or 3."""
        return 1 if self.ink else channels_last(_hollow(self.pixels)).shape[2]

    @property
    def grid(self) -> Grid:
        return Grid(self.shape, self.block)

    def patch(self, box: Box, *, rim: int = 1) -> Task:
        """Plan to read a `Patch`. Grow the box first for a halo.

        Without the rim a copy is saved, but no-data on the box's own edge may stay unfilled.
        """
        outer = box.grown(rim, self.shape)
        arrays = (self.runner.read(a, outer) for a in (self.pixels, self.mask) if a is not None)
        return self.runner.step(
            _patch, *arrays, box=box, outer=outer, levels=self.levels, ink=self.ink
        )

    def surveyed(self, *, viewing: bool = False) -> Self:
        """Read what depends on the whole image. Bytes without alpha need no reading.

        `viewing` chooses the levels of `Image.channels` instead of those of `Image.grey`.
        """
        source = dataclasses.replace(self, ink=_is_in_alpha(self))
        if self.levels is not None or self.pixels.dtype == np.uint8:
            return source
        pairs, dtype = _sample(source)
        if dtype == np.uint8:  # a Dask array's own dtype is only what it was declared as
            return source
        chosen = levels.choose_levels(pairs, dtype, lambda *span: _outliers(source, *span), viewing)
        return dataclasses.replace(source, levels=chosen)


def as_source(image: Any, mask: Any = None, value_range: Any = None) -> Source:
    """Check an image, its mask and its range, without reading any pixels.

    If either is a Dask array, tasks go to Dask. Call `surveyed` before taking patches.
    """
    pixels = _lazy_view(image, "image")
    shape = channels_last(_hollow(pixels)).shape[:2]
    if not (min(shape) > 0 and max(shape) <= MAX_SIDE):
        raise ValueError(f"image must have from 1 to 2**20 rows and columns, got {shape}.")
    if mask is not None:
        mask = _lazy_view(mask, "mask")
        check_mask(mask, shape)
    given = None if value_range is None else levels.given_levels(value_range)
    if not is_chunked(pixels, mask):
        return Source(pixels, mask, Loop(), (_LARGEST, _LARGEST), given)

    from gpu_acontrario.chunked.graph import Graph

    chunk = (pixels if is_chunked(pixels) else mask).chunksize
    block = _side(chunk[0], shape[0]), _side(chunk[1], shape[1])
    return Source(pixels, mask, Graph(), block, given)


def _side(chunk: int, size: int) -> int:
    """A whole number of chunks, or an equal part of one."""
    if chunk > _LARGEST:
        return math.ceil(chunk / math.ceil(chunk / _LARGEST))
    return chunk * max(min(size // _SEVERAL, _AMPLE) // chunk, math.ceil(_SMALLEST / chunk))


def _lazy_view(value: Any, name: str) -> Any:
    array = dask_array(value)
    if array is None:
        view = view_of(value, name)
        return value if np.ma.is_masked(value) else view
    if math.isnan(array.size):
        raise ValueError(f"{name} has chunks of unknown size. Call its compute_chunk_sizes().")
    view_of(_hollow(array), name)
    return array


def _hollow(array: Any) -> np.ndarray:
    """An array of the same shape and type that takes no memory."""
    return np.broadcast_to(np.empty((), array.dtype), array.shape)


def _patch(
    pixels: Array, mask: Array = None, *, box: Box, outer: Box, levels: Levels | None, ink: bool
) -> Patch:
    return Patch(box, Image(*view_image(pixels, mask, ink), levels), box.within(outer))


def _is_in_alpha(source: Source) -> bool:
    """Whether alpha varies and the colour does not."""
    if source.pixels.shape[2:] not in ((2,), (4,)):
        return False
    runner, boxes = source.runner, source.grid.boxes
    for some in boxes[:1], boxes:  # one block settles it for a photograph
        tasks = [runner.defer(_extremes, runner.read(source.pixels, box)) for box in some]
        values = np.concatenate(runner.gather(tasks))
        varies = (values != values[0]).any(axis=0)
        if varies[:-1].any():
            return False
    return bool(varies[-1])


def _extremes(pixels: Array) -> np.ndarray:
    pixels = view_of(pixels, "image")
    return np.array([cpu().asarray(pixels.min((0, 1))), cpu().asarray(pixels.max((0, 1)))])


def _sample(source: Source) -> tuple[np.ndarray, np.dtype]:
    """Read the same pairs of pixels as `guess_levels`. Also give their type."""
    runner, grid = source.runner, source.grid
    y, x = levels.sample_places(source.shape)
    members = grid.members(grid.block_at(x[0], y))
    tasks = [
        runner.defer(_pick, source.patch(box), y=y[rows], x=x[:, rows])
        for box, rows in zip(grid.boxes, members, strict=True)
        if len(rows)
    ]
    pairs, usable = (np.concatenate(part, 1) for part in zip(*runner.gather(tasks), strict=True))
    order = np.argsort(np.concatenate(members))
    return levels.finite_pairs(pairs[:, order[usable.all(axis=0)[order]]]), pairs.dtype


def _pick(patch: Patch, y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pixels, usable = patch.image.pixels, patch.image.usable
    rows, columns = y - patch.box.top + patch.inner.top, x - patch.box.left + patch.inner.left
    at = home(pixels).asarray(rows), home(pixels).asarray(columns)
    known = np.ones(x.shape, bool) if usable is None else cpu().asarray(usable[at])
    return cpu().asarray(pixels[at]), known


def _outliers(source: Source, low: float, high: float) -> np.ndarray:
    """Take the same values outside a range as `guess_levels`: every so many, row after row."""
    runner, grid = source.runner, source.grid
    patches = [source.patch(box) for box in grid.boxes]
    counts = np.zeros((source.shape[0], grid.columns), np.int64)
    cells = [(box.slices[0], i % grid.columns) for i, box in enumerate(grid.boxes)]
    tasks = [runner.defer(_count_outliers, patch, span=(low, high)) for patch in patches]
    for cell, in_rows in zip(cells, runner.gather(tasks), strict=True):
        counts[cell] = in_rows
    before, step = counts.cumsum().reshape(counts.shape) - counts, levels.stride(int(counts.sum()))
    tasks = [
        runner.defer(_pick_outliers, patch, span=(low, high), before=before[cell], step=step)
        for patch, cell in zip(patches, cells, strict=True)
        if counts[cell].any()
    ]
    return np.concatenate([np.empty(0), *runner.gather(tasks)])


def _outside(patch: Patch, span: tuple[float, float]) -> np.ndarray:
    far = levels.outside(patch.image.pixels, patch.image.usable, *span)
    return cpu().asarray(far[patch.inner.slices])


def _count_outliers(patch: Patch, span: tuple[float, float]) -> np.ndarray:
    return _outside(patch, span).sum(axis=(1, 2))


def _pick_outliers(
    patch: Patch, span: tuple[float, float], before: np.ndarray, step: int
) -> np.ndarray:
    pixels = cpu().asarray(patch.image.pixels[patch.inner.slices])
    rows = zip(pixels, _outside(patch, span), -before % step, strict=True)
    return np.concatenate([row[far][first::step] for row, far, first in rows], dtype=np.float64)
