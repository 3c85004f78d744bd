"""A sketch: all that is kept of an image when its clutter goes."""

import math
from dataclasses import dataclass

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, barrier, f32, i64, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.image import Image, read_only
from gpu_acontrario.segments.contrast import in_range, measure_contrasts

PIECE = 32  # pixels of a segment that share a contrast, which changes along a long edge


@dataclass(frozen=True, eq=False)
class Sketch:
    """Steps along segments, over coarse tones. Values are grey levels from 0 to 255."""

    shape: tuple[int, int]
    endpoints: Array  # (m, 4) float64
    width: Array  # (m,) float64
    contrast: Array  # (channels, pieces) float32: the left side less the right, see `first_pieces`
    cell: int
    tones: Array  # (channels, rows, columns) float32: means over cells of `cell` pixels a side
    chained: Array | None = None  # (m,): for a curve's chord the next, and otherwise itself


def first_pieces(backend: Backend, endpoints: Array) -> Array:
    """Cut segments into equal pieces, numbered in a row. Give each one's first, and the total."""
    extent = abs(endpoints[:, 2:] - endpoints[:, :2]).max(axis=1)
    first = backend.xp.zeros(len(endpoints) + 1, np.int64)
    first[1:] = (extent / PIECE + 0.5).astype(np.int64).clip(1).cumsum()
    return first


def sketch_of(backend: Backend, image: Image, endpoints: Array, width: Array, cell: int) -> Sketch:
    """Measure the contrasts across some segments, and the tones."""
    xp, first = backend.xp, first_pieces(backend, endpoints)
    contrast = xp.empty((image.pixels.shape[2], int(first[-1])), np.float32)  # waits for the device
    tones = []
    for channel, levels in enumerate(image.channels(backend)):
        piece_contrasts(backend, levels, endpoints, width, first, contrast[channel])
        tones.append(filled(backend, cell_means(backend, levels[:, None], cell)[0]))
    return Sketch(image.shape, endpoints, width, contrast, cell, xp.stack(tones))


def piece_contrasts(
    backend: Backend, levels: Array, endpoints: Array, width: Array, first: Array, out: Array
) -> None:
    """Measure one channel's contrast across each of the pieces that `first` numbers."""
    backend.launch(measure_contrasts, len(width), levels, endpoints, width, first, PIECE // 2, out)


def cell_means(backend: Backend, levels: Array, cell: int, *, clip: bool = True) -> Array:
    """Give the float32 mean of each cell's known pixels, or NaN, as a sketch holds its tones.

    `levels` has shape (h, channels, w).
    """
    height, channels, width = levels.shape
    rows = -(-height // cell)
    means = backend.xp.empty((channels, rows, -(-width // cell)), np.float32)
    backend.launch(
        *(_cell_means, rows * channels, read_only(levels), cell, int(clip), means),
        scratch=[(width, np.float32), (width, np.float32)],
    )
    return means


@kernel(crew="team")
def _cell_means(
    item: int, levels: Array, cell: int, clip: int, means: Array, sums: Array, known: Array
) -> None:
    height, channels, width = levels.shape
    channel, row = item % channels, item // channels
    for x in lanes(width):
        sums[x] = known[x] = 0
    for y in range(row * cell, min((row + 1) * cell, height)):
        pixels = levels[y, channel]
        for x in lanes(width):
            level = in_range(pixels[x]) if clip else f32(pixels[x])
            sums[x] += f32(0) if math.isnan(level) else level
            known[x] += f32(0) if math.isnan(level) else f32(1)
    barrier()
    for column in lanes(means.shape[2]):
        total = count = f32(0)
        for x in range(u64(i64(column) * cell), u64(min((i64(column) + 1) * cell, width))):
            total, count = total + sums[x], count + known[x]
        means[channel, row, column] = total / count if count else f32(math.nan)


def filled(backend: Backend, tones: Array) -> Array:
    """Give each cell of no-data the tone of the nearest that has one."""
    missing = backend.xp.isnan(tones)
    if not missing.any():  # waits for the device
        return tones
    from scipy.ndimage import distance_transform_edt  # slow to import

    nearest = distance_transform_edt(cpu().asarray(missing), None, False, True)
    return backend.xp.nan_to_num(tones[tuple(map(backend.asarray, nearest))], nan=127.5)
