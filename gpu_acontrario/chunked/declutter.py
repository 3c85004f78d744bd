"""`declutter` in parts: the sketch is measured by blocks, and drawn by bands of rows."""

import functools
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
from gpu_acontrario.chunked.sketch import pieces_of, sketch_in_blocks
from gpu_acontrario.chunked.source import as_source
from gpu_acontrario.core.box import Box
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.generative import strokes
from gpu_acontrario.generative.declutter import screening, with_tones
from gpu_acontrario.generative.sketch import (
    Sketch,
    first_pieces,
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
    sketch = sketch_in_blocks(source, found.endpoints, found.width, cell, device, memory)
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
        contrast = sketch.contrast[:, pieces_of(first, which)]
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
