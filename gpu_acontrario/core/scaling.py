"""Gaussian resampling, one row at a time. Tables are made on the host and applied by kernels."""

import functools
import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, barrier, f32, fma, helper, i64, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.box import Box

type Span = tuple[int, int]  # the start and stop of some columns

_GROUP = 7  # taps that one pass applies; a constant, so that the loop over them unrolls


class Resampler(NamedTuple):
    """Filters for both axes. With no taps, rows pass unchanged."""

    row_centres: Array  # (output rows,)
    row_weights: Array  # (output rows, taps)
    column_picks: Array  # (output columns,): positions in the flattened (layers, input columns)
    column_weights: Array  # (layers, taps, input columns)


def scaled_shape(shape: tuple[int, int], scale: float) -> tuple[int, int]:
    return math.ceil(shape[0] * scale), math.ceil(shape[1] * scale)


def resampler(
    backend: Backend, shape: tuple[int, int], scale: float, sigma: float, source: Box, target: Box
) -> Resampler:
    """Make the filters from a box of an image of this shape to a box of the scaled image.

    `source` must hold the `support` of `target`. `sigma` is in pixels of the coarser grid.
    """
    return Resampler(*map(backend.asarray, _tables(shape, scale, sigma, source, target)))


def support(shape: tuple[int, int], scale: float, sigma: float, target: Box) -> Box:
    """The pixels that a box of the scaled image reads, if only with a weight of zero."""
    edges = []
    for size, start, stop in zip(shape, target[::2], target[1::2], strict=True):
        centres, weights = _taps(size, scale, sigma, range(start, stop))
        reach = weights.shape[1] // 2
        edges += [int(centres[0]) - reach, int(centres[-1]) + reach + 1]
    return Box(*edges) & Box.whole(shape)


@functools.lru_cache(maxsize=8)
def _tables(
    shape: tuple[int, int], scale: float, sigma: float, source: Box, target: Box
) -> Resampler:
    rows, row_weights = _taps(shape[0], scale, sigma, range(target.top, target.bottom))
    centres, weights = _taps(shape[1], scale, sigma, range(target.left, target.right))
    centres, width = centres - source.left, source.shape[1]
    # Filtering at every input column and picking afterwards vectorises at any scale.
    # When enlarging, outputs that share a centre go to separate layers.
    layers = np.arange(len(centres)) - np.searchsorted(centres, centres)
    spread = np.zeros((layers.max() + 1, weights.shape[1], width), np.float32)
    spread[layers, :, centres] = weights
    picks = (layers * width + centres).astype(np.uint32)
    return Resampler(rows - source.top, row_weights, picks, spread)


@functools.lru_cache(maxsize=64)  # the blocks of a row or column share theirs
def _taps(size: int, scale: float, sigma: float, outputs: range) -> tuple[np.ndarray, np.ndarray]:
    """Each output's centre, and its weights from taps // 2 before it, the mirror folded in."""
    positions = np.arange(outputs.start, outputs.stop)[:, None] / scale
    nearest = np.floor(positions + 0.5).astype(np.int64)
    centres = np.minimum(nearest, size - 1)
    if scale == 1:
        return centres[:, 0].copy(), np.zeros((len(outputs), 0), np.float32)
    sigma /= min(scale, 1)
    reach = math.ceil(sigma * math.sqrt(6 * math.log(10)))  # to a thousandth of the peak
    sources = nearest + np.arange(-reach, reach + 1)
    gaussian = np.exp(-0.5 * ((sources - positions) / sigma) ** 2)
    sources %= 2 * size
    sources = np.minimum(sources, 2 * size - 1 - sources)
    weights = np.zeros((len(centres), -(-(2 * reach + 1) // _GROUP) * _GROUP), np.float32)
    taps = sources - centres + weights.shape[1] // 2
    rows = np.arange(len(centres))[:, None]
    np.add.at(weights, (rows, taps), gaussian / gaussian.sum(axis=1, keepdims=True))
    return centres[:, 0].copy(), weights


@helper
def _blend_rows(image: Array, centre: int, weights: Array, span: Span, out: Array) -> None:
    height, (start, stop) = image.shape[0], span
    for group in range(0, len(weights), _GROUP):
        top = centre - len(weights) // 2 + group
        w = weights[group:]
        taps = w[0], w[1], w[2], w[3], w[4], w[5], w[6]  # in registers, where `out` cannot alias
        for i in lanes(stop - start):
            x = u64(start) + i
            total = out[x] if group else f32(0)
            for tap in range(_GROUP):
                y = u64(min(max(top + tap, 0), height - 1))  # taps off the image weigh nothing
                total = fma(taps[tap], f32(image[y, x]), total)
            out[x] = total


@helper
def _blend_columns(padded: Array, weights: Array, span: Span, out: Array) -> None:
    start, stop = span
    for group in range(0, len(weights), _GROUP):
        source, w = padded[group:], weights[group:]
        for i in lanes(stop - start):
            x = u64(start) + i
            total = out[x] if group else f32(0)
            for tap in range(_GROUP):
                total = fma(w[tap, x], source[x + u64(tap)], total)
            out[x] = total


@helper
def resample_row(
    image: Array, y: int, span: Span, filters: Resampler, padded: Array, blurred: Array, out: Array
) -> None:
    """Write some of row `y` of the scaled image. `padded` and `blurred` are the team's scratch."""
    (layers, taps, width), (start, stop) = filters.column_weights.shape, span
    picks, centre = filters.column_picks, filters.row_centres[y]
    left, right = i64(picks[start]) % width, i64(picks[stop - 1]) % width + 1
    if taps == 0:
        for i in lanes(stop - start):
            out[u64(start) + i] = image[u64(centre), u64(left) + i]
        return
    for x in lanes(taps):
        padded[i64(x) + (0 if x < taps // 2 else width)] = 0
    read = max(left - taps // 2, 0), min(right + taps // 2, width)
    _blend_rows(image, centre, filters.row_weights[y], read, padded[taps // 2 :])
    barrier()
    for layer in range(layers):
        _blend_columns(
            padded, filters.column_weights[layer], (left, right), blurred[layer * width :]
        )
    barrier()
    for i in lanes(stop - start):
        out[u64(start) + i] = blurred[picks[u64(start) + i]]
