"""Gaussian resampling, one row at a time. Tables are made on the host and applied by kernels."""

import functools
import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, barrier, f32, fma, helper, i64, lanes, u64
from gpu_acontrario.backend.packs import PACK, count_packs, load, repeat, store
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.box import Box

type Span = tuple[int, int]  # the start and stop of some columns

_GROUP = 7  # taps that one pass down the rows applies; a constant, so that their loop unrolls
_RUN = 9  # the same, along a row
# No-data on its way along a row, where NaN would spread through weights of zero. Times any weight
# that is not negligible, it makes the square of a gradient overflow.
_NO_DATA, _NEGLIGIBLE = 1e37, 1e-9


class Resampler(NamedTuple):
    """Filters for both axes. With no taps, rows pass unchanged.

    Along a row, a pack of outputs is a weighted sum of packs of inputs, each one column further on.
    """

    row_centres: Array  # (output rows,)
    row_weights: Array  # (output rows, taps)
    pack_starts: Array  # (output packs,): the first input column, which may be off the image
    pack_kinds: Array  # (output packs,): which weights. At scale 0.8 there is one, but at the ends.
    pack_weights: Array  # (kinds, taps * PACK)
    width: int  # of the output


def scaled_shape(shape: tuple[int, int], scale: float) -> tuple[int, int]:
    return math.ceil(shape[0] * scale), math.ceil(shape[1] * scale)


def resampler(
    backend: Backend, shape: tuple[int, int], scale: float, sigma: float, source: Box, target: Box
) -> Resampler:
    """Make the filters from a box of an image of this shape to a box of the scaled image.

    `source` must hold the `support` of `target`. `sigma` is in pixels of the coarser grid.
    """
    return backend.constant(_tables, shape, scale, sigma, source, target)


def support(shape: tuple[int, int], scale: float, sigma: float, target: Box) -> Box:
    """The pixels that a box of the scaled image reads, if only with a weight of zero."""
    edges = []
    for size, start, stop in zip(shape, target[::2], target[1::2], strict=True):
        centres, weights = _taps(size, scale, sigma, range(start, stop))
        reach = weights.shape[1] // 2
        edges += [int(centres[0]) - reach, int(centres[-1]) + reach + 1]
    return Box(*edges) & Box.whole(shape)


def _tables(
    shape: tuple[int, int], scale: float, sigma: float, source: Box, target: Box
) -> Resampler:
    rows, row_weights = _taps(shape[0], scale, sigma, range(target.top, target.bottom))
    centres, weights = _taps(shape[1], scale, sigma, range(target.left, target.right))
    packs = _by_packs(centres - source.left, weights)
    return Resampler(rows - source.top, row_weights, *packs, len(centres))


def _by_packs(centres: np.ndarray, weights: np.ndarray) -> tuple[Array, Array, Array]:
    """Give the starts, kinds and weights of packs."""
    outputs = np.arange(count_packs(len(centres)) * PACK).reshape(-1, PACK)
    real = np.minimum(outputs, len(centres) - 1)
    firsts = centres[real] - weights.shape[1] // 2 - real % PACK
    starts = firsts.min(axis=1)
    taps = (firsts - starts[:, None])[:, :, None] + np.arange(weights.shape[1])
    spread = np.zeros((len(starts), (taps.max(initial=0) // _RUN + 1) * _RUN, PACK), np.float32)
    kept = np.where(weights < _NEGLIGIBLE, 0, weights)[real]
    np.put_along_axis(spread, taps.swapaxes(1, 2), kept.swapaxes(1, 2), axis=1)
    spread = spread.reshape(len(starts), -1)
    _, examples, kinds = np.unique(spread.view(f"V{spread[0].nbytes}").ravel(), True, True)
    return starts, kinds, spread[examples]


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
            known = image.itemsize == 1 or abs(total) < f32(_NO_DATA)
            out[x] = total if known else f32(_NO_DATA)


@helper
def _blend_columns(filters: Resampler, one: int, other: int, padded: Array, out: Array) -> None:
    """Write two packs, as each alone would mostly wait for its own sum."""
    margin, weights = margin_of(filters), filters.pack_weights
    a, b = weights[u64(filters.pack_kinds[u64(one)])], weights[u64(filters.pack_kinds[u64(other)])]
    x, y = margin + filters.pack_starts[u64(one)], margin + filters.pack_starts[u64(other)]
    first = second = repeat(f32(0))
    for run in range(len(a) // (_RUN * PACK)):
        for i in range(_RUN):
            tap = run * _RUN + i
            first = fma(load(a, tap * PACK), load(padded, x + tap), first)
            second = fma(load(b, tap * PACK), load(padded, y + tap), second)
    store(out, one * PACK, first)
    store(out, other * PACK, second)


@helper
def margin_of(filters: Resampler) -> int:
    """How many columns a pack may read on either side of the image."""
    return filters.pack_weights.shape[1] // PACK + 2 * PACK


@helper
def resample_row(
    image: Array, y: int, packs: Span, filters: Resampler, padded: Array, out: Array
) -> None:
    """Write some packs of row `y` of the scaled image. `padded` is the team's scratch."""
    (first, last), centre, width = packs, filters.row_centres[y], image.shape[1]
    margin, starts = margin_of(filters), filters.pack_starts
    left, right = max(starts[first], 0), min(starts[last - 1] + margin, width)
    if filters.row_weights.shape[1] == 0:
        for i in lanes(min(right - left, (last - first) * PACK)):
            out[u64(first * PACK) + i] = image[u64(centre), u64(left) + i]
        return
    _blend_rows(image, centre, filters.row_weights[y], (left, right), padded[margin:])
    barrier()
    for i in lanes((last - first + 1) // 2):
        pack = first + 2 * i64(i)
        _blend_columns(filters, pack, min(pack + 1, last - 1), padded, out)


@helper
def clear_margins(padded: Array, width: int) -> None:
    """Prepare the scratch of `resample_row` for an image this wide."""
    margin = (len(padded) - width) // 2
    for x in lanes(margin):
        padded[x] = padded[u64(margin + width) + x] = 0
