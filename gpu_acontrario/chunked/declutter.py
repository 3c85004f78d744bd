"""`declutter` in parts: the sketch is measured by blocks, and drawn by bands of rows."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.chunked.canvas import assemble, bands_of, near
from gpu_acontrario.chunked.grid import Grid
from gpu_acontrario.chunked.poisson import Share, Window, inflows
from gpu_acontrario.chunked.runner import on_device
from gpu_acontrario.chunked.sketch import pieces_of, sketch_in_blocks
from gpu_acontrario.chunked.source import as_source
from gpu_acontrario.core.box import Box
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.generative import strokes
from gpu_acontrario.generative.declutter import equation_of
from gpu_acontrario.generative.shading import with_tones
from gpu_acontrario.generative.sketch import Sketch, first_pieces
from gpu_acontrario.generative.slabs import SPAN
from gpu_acontrario.segments.result import Segments

_ROWS = 256  # segments are sorted into bands of this many, from which a window takes its own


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
    bands = [_band(sketch, *box[:2]) for box in grid.boxes]
    # Bands overlap, so the first pass takes the rows between any two of their ends.
    ends = sorted({end for band in bands for end in band.window[1:]})
    windows = [Window(equation_of(sketch), *span) for span in itertools.pairwise(ends)]
    surveys = [
        source.runner.defer(on_device(_survey, device), window=window, sketch=part)
        for window, part in zip(windows, _parts(sketch, windows), strict=True)
    ]
    flows, jobs = inflows(windows, source.runner.gather(surveys)), []
    for band, part in zip(bands, _parts(sketch, [band.window for band in bands]), strict=True):
        above, below = ends.index(band.window.top), ends.index(band.window.bottom) - 1
        inflow = np.stack([flows[above, 0], flows[below, 1]])
        jobs.append(functools.partial(on_device(_declutter, device), band, part, inflow))
    return assemble(source.runner, "declutter", grid, jobs, len(sketch.tones))


class _Band(NamedTuple):
    window: Window  # whole slabs
    shaded: slice  # of its rows: whole cells, and one more on either side for the tones' spline
    kept: slice  # of those
    tones: Array


def _band(sketch: Sketch, top: int, bottom: int) -> _Band:
    cell, height = sketch.cell, sketch.shape[0]
    cells = slice(max(top // cell - 1, 0), -(-bottom // cell) + 1)
    start, stop = cells.start * cell, min(cells.stop * cell, height)
    window = Window(equation_of(sketch), start - start % SPAN, min(stop + -stop % SPAN, height))
    shaded = slice(start - window.top, stop - window.top)
    return _Band(window, shaded, slice(top - start, bottom - start), sketch.tones[:, cells].copy())


def _parts(sketch: Sketch, windows: list[Window]) -> Iterator[Sketch]:
    """Give the sketch of the segments that matter to each window, without tones."""
    endpoints, width = sketch.endpoints, sketch.width
    first, grid = first_pieces(cpu(), endpoints), Grid(sketch.shape, (_ROWS, sketch.shape[1]))
    members = near(grid, endpoints, strokes.reach(width.max(initial=0)))
    for _, top, bottom in windows:
        which = np.unique(np.concatenate(members[top // _ROWS : -(-bottom // _ROWS)]))
        y = endpoints[which, 1::2]
        away = np.maximum(top - y.max(axis=1), y.min(axis=1) - bottom)
        widest = width[which][away < strokes.reach(width[which])].max(initial=0)
        which = which[away < strokes.reach(widest)]
        contrast = sketch.contrast[:, pieces_of(first, which)]
        yield Sketch(sketch.shape, endpoints[which], width[which], contrast, sketch.cell, None)


def _source(backend: Backend, window: Window, sketch: Sketch) -> Array:
    inner = Box(window.top, window.bottom, 0, sketch.shape[1])
    outer = inner.grown(1, sketch.shape)  # nothing flows through the border of what is drawn
    laid = strokes.strokes_of(backend, move(sketch, backend), outer[:2])
    return strokes.source_of(backend, laid, outer.shape)[inner.within(outer).slices[0]]


def _survey(backend: Backend, window: Window, sketch: Sketch) -> Share:
    return window.share(backend, _source(backend, window, sketch))


def _declutter(backend: Backend, band: _Band, sketch: Sketch, inflow: np.ndarray) -> Array:
    steps = band.window.solve(backend, _source(backend, band.window, sketch), inflow)
    tones = backend.asarray(band.tones)
    return with_tones(backend, steps[band.shaded], tones, sketch.cell)[band.kept]
