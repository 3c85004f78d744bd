"""Local contrast: the law of the gradient in each region between an image's long boundaries."""

from collections.abc import Callable

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, i64, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.curves.contrast import FLAT, STRONGEST
from gpu_acontrario.curves.regions import cut
from gpu_acontrario.curves.relief import Relief
from gpu_acontrario.curves.survey import Lines, start_of
from gpu_acontrario.probability.elementary import LN10, log

type Law = Callable[[Lines], Array]  # log10 H at each line's least contrast

_DIVIDER_LENGTH = 64  # pixels; a shorter boundary encloses too few to estimate a law from
_CODES = STRONGEST + 1


def local_law(backend: Backend, relief: Relief, boundaries: Lines, credit: np.ndarray) -> Law:
    """Judge a line by its own region, and a divider by the calmer of the two that it parts."""
    xp, dividers = backend.xp, boundaries.take(boundaries.at_least(_DIVIDER_LENGTH))
    regions = cut(backend, relief, dividers)
    counted = relief.contrast > FLAT
    cells = regions.pixels[counted].astype(np.int64) * _CODES + relief.contrast[counted]
    cells.sort()
    divider_laws, order = xp.empty(len(dividers.level)), xp.argsort(_names(dividers))
    sides = regions.dark.copy(), regions.bright.copy()
    backend.launch(_judge_dividers, len(order), cells, *sides, dividers.worst, divider_laws)
    names, divider_laws = _names(dividers)[order], divider_laws[order]

    credits = backend.asarray(credit)

    def law(lines: Lines) -> Array:
        laws = xp.empty(len(lines.level))
        backend.launch(_judge_lines, len(laws), cells, relief, lines, regions.pixels, laws)
        rows = xp.flatnonzero(lines.at_least(_DIVIDER_LENGTH))
        rows = rows[xp.isin(_names(lines.take(rows)), names)]
        laws[rows] = divider_laws[xp.searchsorted(names, _names(lines.take(rows)))]
        return laws + credits[lines.worst]

    return law


def _names(lines: Lines) -> Array:
    """A number by which a line is known again in another survey."""
    return (lines.pixel * 256 + lines.level) * 5 + lines.forward.clip(-2, 2)


@helper
def _rank(cells: Array, key: int) -> int:
    """How many of the sorted cells are below a key."""
    low, high = 0, len(cells)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if cells[u64(middle)] < key else (low, middle)
    return low


@helper
def _log10_tail(cells: Array, region: int, contrast: int) -> float:
    """log10 H in a region. The line's own cell is added, as it may straddle the region's border."""
    base = i64(region) * _CODES
    stop = _rank(cells, base + _CODES) + 1
    return log((stop - _rank(cells, base + contrast)) / (stop - _rank(cells, base))) / LN10


@kernel(grain=256)
def _judge_dividers(
    i: int, cells: Array, dark: Array, bright: Array, worst: Array, out: Array
) -> None:
    out[i] = min(_log10_tail(cells, dark[i], worst[i]), _log10_tail(cells, bright[i], worst[i]))


@kernel(grain=256)
def _judge_lines(
    i: int, cells: Array, relief: Relief, lines: Lines, region: Array, out: Array
) -> None:
    _, at = start_of(relief, lines, i)
    bright, dark = region[at.pixel], region[at.pixel + at.right]
    out[i] = _log10_tail(cells, bright, lines.worst[i])
    if dark != bright:  # a divider passes between the two pixels too: take the harsher law
        out[i] = max(out[i], _log10_tail(cells, dark, lines.worst[i]))
