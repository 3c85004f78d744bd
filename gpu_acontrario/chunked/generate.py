"""`generate`, a band of rows at a time.

A band is sampled twice: once for what the others need of it, and once to be kept.
The tones need such a first pass anyway. It spares halos, and leaves nothing large on the workers.
"""

import dataclasses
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
from gpu_acontrario.chunked.poisson import Share, Window, inflows
from gpu_acontrario.chunked.runner import Loop, Runner, on_device
from gpu_acontrario.chunked.source import as_source
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.generative import amplitudes, sampling, tones
from gpu_acontrario.generative.divergence import divergence
from gpu_acontrario.generative.draws import Draw
from gpu_acontrario.generative.rendering import equation_of
from gpu_acontrario.generative.strokes import lifted
from gpu_acontrario.generative.territories import sizes
from gpu_acontrario.io.extras import dask_extra


def _rows(draw: Draw, which: np.ndarray, top: int, bottom: int) -> Draw:
    """Give some rows of the field as an image of their own, with the segments near them."""
    s, (height, width), law = draw.segments[which], draw.segments.image_shape, draw.law
    top, bottom = max(top, 0), min(bottom, height)
    s = dataclasses.replace(
        s, endpoints=lifted(s.endpoints, top), image_shape=(bottom - top, width)
    )
    law = law._replace(chance=law.chance[which], n=law.n[which], k=law.k[which])
    pixels, urns = (a if a is None else a[which] for a in (draw.pixels, draw.urns))
    return Draw(s, None, law, draw.key, top * width, pixels, urns)


def _count(backend: Backend, rows: Draw) -> Array:
    return sizes(backend, move(rows, backend).territories(backend), 0, len(rows.segments))


def _urns_after(backend: Backend, rows: Draw) -> Array:
    rows = move(rows, backend)
    return rows.angles(backend, rows.territories(backend))[1]


@dataclass(frozen=True, eq=False)
class _Band:
    window: Window
    field: list[Draw]  # from the row above the window, if there is one, to the row below it
    amplitude: str

    def source(self, backend: Backend) -> Array:
        (equation, top, bottom), parts = self.window, [move(rows, backend) for rows in self.field]
        if len(parts) == 1:
            source = parts[0].source(backend, self.amplitude, equation.boundary)
        else:
            fields = zip(*(rows.field(backend, self.amplitude) for rows in parts), strict=True)
            angle, strength = map(backend.xp.concatenate, fields)
            source = divergence(backend, angle, strength, equation.boundary)
        above = int(top > 0 or len(parts) > 1)
        return source[above : above + bottom - top]

    @property
    def probes(self) -> range:
        """The rows on which the tone rule is fitted."""
        equation, top, bottom = self.window
        step = tones.sample_steps(equation.shape)[0]
        return range(top + -top % step, bottom, step)


def _survey(backend: Backend, band: _Band) -> Share:
    return band.window.share(backend, band.source(backend), band.probes)


def _generate(backend: Backend, band: _Band, inflow: np.ndarray, knee: np.ndarray | None) -> Array:
    image = band.window.solve(backend, band.source(backend), inflow)[:, 0]
    if knee is None:
        return tones.from_levels(backend, image)
    return tones.compress(backend, image, backend.asarray(knee))


def generate(
    image: Any,
    draw: Draw,
    amplitude: str,
    boundary: str,
    device: Device | None,
    detector: dict[str, Any],
) -> Any:
    """Go on with `gpu_acontrario.generate`, for an image whose segments were found in blocks."""
    source = as_source(image, detector.get("mask"))
    grid = bands_of(source.shape, source.block[0], detector.get("memory"))
    return _render(draw, amplitude, boundary, source.runner, grid, device)


def lazy_image(draw: Draw, amplitude: str, boundary: str, device: Device | None) -> Any:
    """See `OrientationLaw.lazy_image`."""
    dask_extra("dask.array", "A lazy image")
    from gpu_acontrario.chunked.graph import Graph

    shape = draw.segments.image_shape
    return _render(draw, amplitude, boundary, Graph(), bands_of(shape, shape[0], None), device)


def in_bands(
    draw: Draw, amplitude: str, boundary: str, device: Device, memory: float
) -> np.ndarray:
    """Give on the host what `rendering.render` does, using about `memory` bytes of the device."""
    shape = draw.segments.image_shape
    return _render(draw, amplitude, boundary, Loop(), bands_of(shape, shape[0], memory), device)


def _render(
    draw: Draw, amplitude: str, boundary: str, runner: Runner, grid: Grid, device: Device | None
) -> Any:
    progress_log.info("sampling the field")
    windows = [Window(equation_of(draw, boundary), *box[:2]) for box in grid.boxes]
    *fields, last_row = _fields(move(draw, cpu()), grid, amplitude, runner, device)
    bands = [_Band(w, [rows], amplitude) for w, rows in zip(windows, fields, strict=True)]
    if boundary == "periodic":
        bands[0].field.insert(0, last_row)
    shares = runner.gather([runner.defer(on_device(_survey, device), band=b) for b in bands])
    flows, knee = inflows(windows, shares), None
    if amplitude != "contrast":
        step = tones.sample_steps(grid.shape)[1]
        sample = [
            band.window.probe(share, inflow, band.probes)[:, 0, ::step].copy()
            for band, share, inflow in zip(bands, shares, flows, strict=True)
            if band.probes
        ]
        knee = tones.find_knee(cpu(), np.concatenate(sample), amplitudes.steepest(amplitude))
    progress_log.info("reconstructing")
    jobs = [
        functools.partial(on_device(_generate, device), band, inflow, knee)
        for band, inflow in zip(bands, flows, strict=True)
    ]
    return assemble(runner, "generate", grid, jobs, 1)


def _fields(
    draw: Draw, grid: Grid, amplitude: str, runner: Runner, device: Device | None
) -> Iterator[Draw]:
    """Give each band's rows with one more on either side, and then the image's last row."""
    members = near(grid, draw.segments.endpoints, draw.segments.width / 2 + 3)
    bands = [(which, *box[:2]) for which, box in zip(members, grid.boxes, strict=True)]
    if amplitude == "contrast" or not draw.law.independent:
        tasks = [runner.defer(on_device(_count, device), rows=_rows(draw, *b)) for b in bands]
        pixels = np.zeros(len(draw.segments), np.int32)
        for which, owned in zip(members, runner.gather(tasks), strict=True):
            pixels[which] += owned
        draw = draw._replace(pixels=pixels)
    if not draw.law.independent:
        draw = draw._replace(urns=sampling.fill_urns(cpu(), draw.law, draw.pixels, draw.key))
    for which, top, bottom in bands:
        yield _rows(draw, which, top - 1, bottom + 1)
        if draw.urns is not None and bottom > 1:  # each draw depends on the last: a band at a time
            rows = _rows(draw, which, top - 1, bottom - 1)
            task = runner.defer(on_device(_urns_after, device), rows=rows)
            draw.urns[which] = runner.gather([task])[0]
    yield _rows(draw, members[-1], grid.shape[0] - 1, grid.shape[0])
