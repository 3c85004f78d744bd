"""Product boxes of two attributes, from a table with a score for every box.

The table's axes are the start and the length less one of the first side, then of the second.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, Kernel, helper, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.groups.histograms.bins import Axis, Histogram
from gpu_acontrario.groups.histograms.intervals import check_listable
from gpu_acontrario.groups.histograms.search import score

MAX_CELLS = 2**12  # the table has the square of it


class _Boxes(NamedTuple):
    before: Array  # the objects below each corner
    total: float
    first_shares: Array  # by start and length less one; 0 past the end of a line
    second_shares: Array


def find_boxes(
    backend: Backend, histogram: Histogram, keep: str, goal: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give (k, 2, 2) first and last bins, in any order, and their log tails, at most `goal`."""
    xp, axes = backend.xp, histogram.axes
    before = backend.asarray(histogram.running(histogram.counts))
    rows, columns = histogram.counts.shape
    kept, table = (xp.ones((rows, rows, columns, columns), kind) for kind in (bool, float))

    def launch(work: Kernel, shares: Iterable[np.ndarray], *tables: Array) -> None:
        boxes = _Boxes(before, float(histogram.total), *map(backend.asarray, shares))
        backend.launch(work, rows * rows * columns, boxes, goal, *tables)

    if keep == "modes":
        launch(_strike_gaps, map(_shares, axes, histogram.fits()), kept)
        _least_inside(xp, kept, axes)
    launch(_score_boxes, map(_shares, axes), kept, table)
    if keep != "meaningful":
        kept &= table <= _least_inside(xp, table.copy(), axes)
        kept &= table < _least_around(xp, table, axes)
    for side, axis in zip(_sides(kept), axes, strict=True):
        if axis.circular:
            side[1:, -1] = False  # the whole circle is one arc, wherever it starts
    check_listable(int(kept.sum()))
    boxes = cpu().asarray(xp.argwhere(kept)).reshape(-1, 2, 2)
    boxes[:, :, 1] = boxes.sum(axis=2) % histogram.counts.shape
    scores = cpu().asarray(table[kept])
    rows = _apart(histogram, boxes, scores) if keep == "modes" else slice(None)
    return boxes[rows], scores[rows]


def _shares(axis: Axis, weights: np.ndarray | None = None) -> np.ndarray:
    """The chance of each side under the background, or under the law with these weights."""
    first, extra = np.indices((axis.size, axis.size)).reshape(2, -1)
    exists = axis.circular | (first + extra < axis.size)
    sides = np.column_stack([first, (first + extra) % axis.size])[exists]
    shares = np.zeros(len(first))
    if weights is None:
        shares[exists] = axis.shares(sides)
    else:
        shares[exists] = Histogram(weights, (axis,)).sums(weights, sides[:, None]) / weights.sum()
    shares = shares.reshape(axis.size, -1).clip(max=1)
    if axis.circular:
        shares[:, -1] = 1
    return shares


@helper
def _event(boxes: _Boxes, top: int, height: int, left: int, width: int) -> tuple[float, float]:
    """The count and the chance in a box. Both are 0 if it runs off a line."""
    share = boxes.first_shares[top, height] * boxes.second_shares[left, width]
    if share == 0:
        return 0.0, 0.0
    upper, lower, right = boxes.before[top], boxes.before[top + height + 1], left + width + 1
    return float(lower[right] - lower[left] - upper[right] + upper[left]), share


@helper
def _fixed(item: int, table: Array) -> tuple[int, int, int]:
    """An item is all the boxes that differ only in their width."""
    side, left = divmod(item, table.shape[2])
    return side // table.shape[1], side % table.shape[1], left


@kernel(grain=64)
def _strike_gaps(item: int, boxes: _Boxes, goal: float, kept: Array) -> None:
    top, height, left = _fixed(item, kept)
    for width in range(kept.shape[3]):
        count, share = _event(boxes, top, height, left, width)
        if score(boxes.total, boxes.total - count, 1 - share, goal) <= goal:
            kept[top, height, left, width] = False
            return  # the wider ones contain it


@kernel(grain=64)
def _score_boxes(item: int, boxes: _Boxes, goal: float, kept: Array, table: Array) -> None:
    top, height, left = _fixed(item, kept)
    for width in range(kept.shape[3]):
        count, share = _event(boxes, top, height, left, width)
        found = math.inf
        if kept[top, height, left, width]:
            found = score(boxes.total, count, share, goal)
        table[top, height, left, width], kept[top, height, left, width] = found, found <= goal


def _sides(table: Array) -> tuple[Array, Array]:
    """Views that have the start and the length of each side first."""
    return table, table.transpose(2, 3, 0, 1)


def _least_inside(xp: Array, table: Array, axes: tuple[Axis, ...]) -> Array:
    """Lower each entry, in place, to the least of the boxes that it contains."""
    for side, axis in zip(_sides(table), axes, strict=True):
        for length in range(1, axis.size):
            shorter = side[:, length - 1]
            inside = xp.minimum(shorter, xp.roll(shorter, -1, axis=0))
            side[:, length] = xp.minimum(side[:, length], inside)
        if axis.circular:
            side[:, -1] = side[:, -1].min(axis=0)
    return table


def _least_around(xp: Array, table: Array, axes: tuple[Axis, ...]) -> Array:
    """Give for each box the least of those that strictly contain it."""
    around = xp.full(table.shape, math.inf)
    for own, side, axis in zip(_sides(table), _sides(around), axes, strict=True):
        for length in range(axis.size - 1, 0, -1):
            longer = xp.minimum(own[:, length], side[:, length])
            outside = xp.minimum(longer, xp.roll(longer, 1, axis=0))
            side[:, length - 1] = xp.minimum(side[:, length - 1], outside)
    return around


def _apart(histogram: Histogram, boxes: np.ndarray, scores: np.ndarray) -> list[int]:
    """Drop the boxes that overlap a better one. A round peak has both a wide and a tall mode."""
    taken, rows = np.zeros(histogram.counts.shape, bool), []
    for row in np.argsort(scores, kind="stable"):
        if not taken[window := histogram.window(boxes[row])].any():
            taken[window] = True
            rows.append(row)
    return rows
