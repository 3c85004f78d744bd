"""`generate`, a band of rows at a time.

A band is sampled and transformed twice: once for what the others need of it, and once to be kept.
The tones need such a first pass anyway. It spares halos, and leaves nothing large on the workers.
"""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_acontrario.backend.devices import cpu, home, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.chunked.canvas import assemble, bands_of, near
from gpu_acontrario.chunked.grid import Grid
from gpu_acontrario.chunked.poisson import Equation, Inflow, Share, Window, windows
from gpu_acontrario.chunked.runner import Loop, Runner, on_device
from gpu_acontrario.chunked.source import as_source
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.generative import amplitudes, poisson, sampling, tones
from gpu_acontrario.generative.laws import OrientationLaw, fit_law
from gpu_acontrario.generative.strokes import lifted
from gpu_acontrario.generative.territories import sizes
from gpu_acontrario.io.extras import dask_extra
from gpu_acontrario.probability.random import skipped
from gpu_acontrario.segments.result import Segments

type Drawing = tuple[str, str, np.uint64]  # the amplitude, the boundary and the random key


@dataclass(frozen=True, eq=False)
class _Rows:
    """Some rows of the field, as an image of their own."""

    law: OrientationLaw
    first_pixel: int  # in the whole image, on which the random numbers are keyed
    pixels: Array | None = None  # that each segment owns in the whole image, if that matters
    urns: Array | None = None  # under P and Q, as the rows above leave them


def _rows(law: OrientationLaw, which: np.ndarray, top: int, bottom: int) -> _Rows:
    s, width = law.segments[which], law.segments.image_shape[1]
    s = dataclasses.replace(
        s, endpoints=lifted(s.endpoints, top), image_shape=(bottom - top, width)
    )
    return _Rows(OrientationLaw(law.kind, s, law.chance[which]), top * width)


def _count(backend: Backend, rows: _Rows) -> Array:
    law = move(rows.law, backend)
    return sizes(backend, law._territories(backend), 0, len(law.chance))


def _field(
    backend: Backend, rows: _Rows, amplitude: str, key: np.uint64
) -> tuple[Array, Array, Array]:
    """Give the angles, their amplitudes, and the urns that they leave."""
    rows = move(rows, backend)
    law, territories = rows.law, rows.law._territories(backend)
    urns = None if rows.urns is None else rows.urns.copy()
    angle = law._angles(backend, territories, skipped(key, rows.first_pixel), urns)
    strength = amplitudes.draw(
        backend, law.segments, None, territories, amplitude, key, rows.pixels, rows.first_pixel
    )
    return angle, strength, urns


def _urns_after(backend: Backend, rows: _Rows, key: np.uint64) -> Array:
    return _field(backend, rows, "constant", key)[2]


@dataclass(frozen=True, eq=False)
class _Band:
    window: Window
    field: list[_Rows]  # from the row above the window, if there is one, to the row below it
    equation: Equation
    amplitude: str
    key: np.uint64

    def source(self, backend: Backend) -> Array:
        parts = [_field(backend, rows, self.amplitude, self.key)[:2] for rows in self.field]
        angle, strength = (
            pieces[0] if len(parts) == 1 else backend.xp.concatenate(pieces)
            for pieces in zip(*parts, strict=True)
        )
        source = poisson.divergence(backend, angle, strength, self.equation.boundary)
        above = int(self.window.top > 0 or len(parts) > 1)
        return source[above : above + self.window.bottom - self.window.top]

    @property
    def probes(self) -> range:
        """The rows on which the tone rule is fitted."""
        (top, bottom, *_), step = self.window, tones.sample_steps(self.equation.shape)[0]
        return range(top + -top % step, bottom, step)


def _survey(backend: Backend, band: _Band) -> Share:
    return band.equation.share(backend, band.source(backend), band.window, band.probes)


def _generate(backend: Backend, band: _Band, inflow: Inflow, knee: np.ndarray | None) -> Array:
    image = band.equation.solve(backend, band.source(backend), inflow)
    if knee is None:
        return tones.from_levels(backend, image)
    return tones.compress(backend, image, backend.asarray(knee))


def generate(
    image: Any,
    found: Segments,
    kind: str,
    drawing: Drawing,
    device: Device | None,
    detector: dict[str, Any],
) -> Any:
    """Go on with `gpu_acontrario.generate`, for an image whose segments were found in blocks."""
    source, law = (
        as_source(image, detector.get("mask")),
        fit_law(cpu(), move(found, cpu()), None, kind),
    )
    grid = bands_of(source.shape, source.block[0], detector.get("memory"))
    return move(_render(law, *drawing, source.runner, grid, device), home(found.endpoints))


def lazy_image(law: OrientationLaw, drawing: Drawing, device: Device | None) -> Any:
    """See `OrientationLaw.lazy_image`."""
    dask_extra("dask.array", "A lazy image")
    from gpu_acontrario.chunked.graph import Graph

    shape = law.segments.image_shape
    return _render(law, *drawing, Graph(), bands_of(shape, shape[0], None), device)


def in_bands(law: OrientationLaw, drawing: Drawing, device: Device, memory: float) -> np.ndarray:
    """Give on the host what `laws.render` does, using about `memory` bytes of the device."""
    shape = law.segments.image_shape
    return _render(law, *drawing, Loop(), bands_of(shape, shape[0], memory), device)


def _render(
    law: OrientationLaw,
    amplitude: str,
    boundary: str,
    key: np.uint64,
    runner: Runner,
    grid: Grid,
    device: Device | None,
) -> Any:
    progress_log.info("sampling the field")
    law, shape = move(law, cpu()), law.segments.image_shape
    equation = Equation(shape, boundary, tones.DRIFT_LENGTH**-2.0)
    frames = windows([box[:2] for box in grid.boxes])
    *fields, last_row = _fields(law, grid, amplitude, key, runner, device)
    bands = [_Band(w, [f], equation, amplitude, key) for w, f in zip(frames, fields, strict=True)]
    if boundary == "periodic":
        bands[0].field.insert(0, last_row)
    shares = runner.gather([runner.defer(on_device(_survey, device), band=b) for b in bands])
    inflows, knee = equation.inflows(frames, shares), None
    if amplitude != "contrast":
        step = tones.sample_steps(shape)[1]
        sample = [
            equation.probe(band.window, share, inflow, band.probes)[:, ::step].copy()
            for band, share, inflow in zip(bands, shares, inflows, strict=True)
            if band.probes
        ]
        knee = tones.find_knee(cpu(), np.concatenate(sample), amplitudes.steepest(amplitude))
    progress_log.info("reconstructing")
    jobs = [
        functools.partial(on_device(_generate, device), band, inflow, knee)
        for band, inflow in zip(bands, inflows, strict=True)
    ]
    return assemble(runner, "generate", grid, jobs, 1)


def _fields(
    law: OrientationLaw,
    grid: Grid,
    amplitude: str,
    key: np.uint64,
    runner: Runner,
    device: Device | None,
) -> Iterator[_Rows]:
    """Give each band's rows with one more on either side, and then the image's last row."""
    height, pixels, urns = grid.shape[0], None, None
    members = near(grid, law.segments.endpoints, law.segments.width / 2 + 3)
    bands = [(which, *box[:2]) for which, box in zip(members, grid.boxes, strict=True)]
    if amplitude == "contrast" or not law.independent:
        tasks = [runner.defer(on_device(_count, device), rows=_rows(law, *b)) for b in bands]
        pixels = np.zeros(len(law.chance), np.int32)
        for which, owned in zip(members, runner.gather(tasks), strict=True):
            pixels[which] += owned
    if not law.independent:
        urns = sampling.fill_urns(cpu(), law._constraints(), pixels, key)

    def part(which: np.ndarray, top: int, bottom: int) -> _Rows:
        rows = _rows(law, which, max(top, 0), min(bottom, height))
        return _Rows(
            rows.law, rows.first_pixel, *(a if a is None else a[which] for a in (pixels, urns))
        )

    for which, top, bottom in bands:
        yield part(which, top - 1, bottom + 1)
        if urns is not None and bottom > 1:  # each draw depends on the last: one band at a time
            rows = part(which, top - 1, bottom - 1)
            task = runner.defer(on_device(_urns_after, device), rows=rows, key=key)
            urns[which] = runner.gather([task])[0]
    yield part(members[-1], height - 1, height)
