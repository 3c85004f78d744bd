"""`declutter` in parts: the sketch is measured by blocks, and drawn by bands of rows."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.chunked.canvas import assemble, bands_of, near
from gpu_acontrario.chunked.grid import Grid
from gpu_acontrario.chunked.poisson import Equation, Inflow, Share, Window, windows
from gpu_acontrario.chunked.runner import on_device
from gpu_acontrario.chunked.source import Patch, Source, as_source
from gpu_acontrario.core.box import Box
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.generative import strokes
from gpu_acontrario.generative.declutter import screening, with_tones
from gpu_acontrario.generative.sketch import (
    PIECE,
    Sketch,
    cell_means,
    filled,
    first_pieces,
    piece_contrasts,
)
from gpu_acontrario.segments.result import Segments


def declutter(
    image: Any,
    found: Segments,
    cell: int,
    device: Device | None,
    detector: dict[str, Any],
    memory: float | None,
) -> Any:
    """Go on with `gpu_acontrario.declutter`, in tasks of about `memory` bytes if it is given."""
    progress_log.info("measuring contrasts")
    source = as_source(image, detector.get("mask"), detector.get("value_range"))
    grid, found = bands_of(source.shape, source.block[0], memory), move(found, cpu())
    if memory:
        side = math.isqrt(math.prod(grid.block))
        source = dataclasses.replace(source, block=(side, side))
    sketch = _sketch(source.surveyed(viewing=True), found.endpoints, found.width, cell, device)
    progress_log.info("reconstructing")
    runner, bands = source.runner, list(_bands(sketch, grid))
    shares = runner.gather([runner.defer(on_device(_survey, device), band=b) for b in bands])
    equation, frames = bands[0].equation, [band.window for band in bands]
    by_channel = [equation.inflows(frames, own) for own in zip(*shares, strict=True)]
    jobs = [
        functools.partial(on_device(_declutter, device), band, inflows)
        for band, *inflows in zip(bands, *by_channel, strict=True)
    ]
    return assemble(runner, "declutter", grid, jobs, len(by_channel))


def _pieces(first: np.ndarray, which: np.ndarray) -> np.ndarray:
    """List the pieces of some segments."""
    counts = first[which + 1] - first[which]
    return np.arange(counts.sum()) + np.repeat(first[which + 1] - counts.cumsum(), counts)


def _sketch(
    source: Source, endpoints: np.ndarray, width: np.ndarray, cell: int, device: Device | None
) -> Sketch:
    """Give what `sketch_of` does. Each piece is read in the block that holds its middle."""
    tall, wide = (-(-side // cell) * cell for side in source.block)
    grid, first = Grid(source.shape, (tall, wide)), first_pieces(cpu(), endpoints)
    counts = np.diff(first)
    segment = np.repeat(np.arange(len(width)), counts)
    along = (np.arange(len(segment)) - first[segment] + 0.5) / counts[segment]
    x, y = (a[segment] + along * (b - a)[segment] for a, b in (endpoints.T[::2], endpoints.T[1::2]))
    members, tasks = grid.members(grid.block_at(x, y)), []
    for box, pieces in zip(grid.boxes, members, strict=True):
        which = np.unique(segment[pieces])
        outer = box.grown(int(2 * PIECE + width[which].max(initial=0) / 2), source.shape)
        task = source.runner.defer(
            on_device(_measure, device),
            source.patch(outer),
            steps=(endpoints[which] - (outer.left, outer.top) * 2, width[which], counts[which]),
            wanted=np.searchsorted(_pieces(first, which), pieces),
            inner=box.within(outer),
            cell=cell,
        )
        tasks.append(task)
    contrasts, means = zip(*source.runner.gather(tasks), strict=True)
    contrast = np.empty((source.n_channels, len(segment)), np.float32)
    contrast[:, np.concatenate(members)] = np.concatenate(contrasts, axis=1)
    tones = np.block(
        [list(means[i : i + grid.columns]) for i in range(0, len(means), grid.columns)]
    )
    tones = np.stack([filled(cpu(), channel) for channel in tones])
    return Sketch(source.shape, endpoints, width, contrast, cell, tones)


def _measure(
    backend: Backend, patch: Patch, steps: tuple[Array, ...], wanted: Array, inner: Box, cell: int
) -> tuple[Array, Array]:
    xp, (endpoints, width, counts) = backend.xp, steps
    first, contrasts, means = np.append(0, counts.cumsum()), [], []
    for levels in patch.channels(backend):
        contrast = xp.empty(first[-1], np.float32)
        piece_contrasts(backend, levels, *move((endpoints, width, first), backend), contrast)
        contrasts.append(contrast[backend.asarray(wanted)])
        means.append(cell_means(backend, xp.ascontiguousarray(levels[inner.slices]), cell))
    return xp.stack(contrasts), xp.stack(means)


@dataclass(frozen=True, eq=False)
class _Band:
    kept: slice  # of the window's rows
    window: Window  # whole cells, and one more on either side for the spline of the tones
    sketch: Sketch  # the segments near the window, and its tones

    @property
    def equation(self) -> Equation:
        return Equation(self.sketch.shape, "mirror", screening(self.sketch.cell))

    def sources(self, backend: Backend) -> Iterator[Array]:
        (top, bottom, *_), shape = self.window, self.sketch.shape
        inner = Box(top, bottom, 0, shape[1])
        outer = inner.grown(1, shape)  # nothing flows through the border of what is drawn
        laid = strokes.strokes_of(backend, move(self.sketch, backend), outer[:2])
        for channel in range(len(self.sketch.tones)):
            yield strokes.source_of(backend, laid, channel, outer.shape)[inner.within(outer).slices]


def _bands(sketch: Sketch, grid: Grid) -> Iterator[_Band]:
    cell, height, endpoints, width = sketch.cell, grid.shape[0], sketch.endpoints, sketch.width
    spans = [
        (max(box.top // cell - 1, 0) * cell, min((-(-box.bottom // cell) + 1) * cell, height))
        for box in grid.boxes
    ]
    first = first_pieces(cpu(), endpoints)
    members = near(grid, endpoints, 2 * cell + strokes.reach(width.max(initial=0)))
    for box, window, which in zip(grid.boxes, windows(spans), members, strict=True):
        y = endpoints[which, 1::2]
        away = np.maximum(window.top - y.max(axis=1), y.min(axis=1) - window.bottom)
        widest = width[which][away < strokes.reach(width[which])].max(initial=0)
        which = which[away < strokes.reach(widest)]
        contrast = sketch.contrast[:, _pieces(first, which)]
        tones = sketch.tones[:, window.top // cell : -(-window.bottom // cell)]
        part = Sketch(sketch.shape, endpoints[which], width[which], contrast, cell, tones)
        yield _Band(slice(box.top - window.top, box.bottom - window.top), window, part)


def _survey(backend: Backend, band: _Band) -> tuple[Share, ...]:
    return tuple(band.equation.share(backend, s, band.window) for s in band.sources(backend))


def _declutter(backend: Backend, band: _Band, inflows: list[Inflow]) -> Array:
    sketch, solve = band.sketch, functools.partial(band.equation.solve, backend)
    shape = band.window.bottom - band.window.top, sketch.shape[1]
    steps = map(solve, band.sources(backend), inflows)
    return with_tones(backend, steps, backend.asarray(sketch.tones), shape, sketch.cell)[band.kept]
