"""Product boxes of two attributes, from a table with a score for every box.

The table's axes are the height less one, the top, the width less one and the left. A box contains
those that are one bin shorter or narrower, so a sweep by rising size finds the least score inside
each box, and one by falling size the least around it.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, helper, kernel, smaller, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.groups.histograms.bins import Axis, Histogram
from gpu_acontrario.groups.histograms.intervals import check_listable
from gpu_acontrario.groups.histograms.search import score

MAX_CELLS = 2**12  # the table has the square of it
_GAP = -math.inf  # the least score inside a box that contains a gap


class _Boxes(NamedTuple):
    before: Array  # the objects below each corner
    total: float
    goal: float
    shares: tuple[Array, Array]  # of each side, by length less one and start
    fitted: tuple[Array, Array]  # the same under the law that defines gaps
    seek_gaps: bool
    circular: tuple[bool, bool]
    scores: Array
    kept: Array


def find_boxes(
    backend: Backend, histogram: Histogram, keep: str, goal: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give (k, 2, 2) first and last bins, in any order, and their log tails, at most `goal`."""
    xp, shape = backend.xp, histogram.counts.shape
    sides = [1, 0] if shape[0] < shape[1] else [0, 1]  # the longer one gives more items
    axes, (rows, columns) = [histogram.axes[i] for i in sides], [shape[i] for i in sides]

    def there(arrays: Iterable[np.ndarray]) -> tuple[Array, Array]:
        first, second = (backend.asarray(np.ascontiguousarray(array)) for array in arrays)
        return (second, first) if sides[0] else (first, second)

    shares = there(map(_shares, histogram.axes))
    boxes = _Boxes(
        backend.asarray(histogram.running(histogram.counts).transpose(sides).copy()),
        *(float(histogram.total), goal, shares),
        there(map(_shares, histogram.axes, histogram.fits())) if keep == "modes" else shares,
        keep == "modes",
        (axes[0].circular, axes[1].circular),
        xp.empty((rows, rows, columns, columns)),
        xp.zeros((rows, rows, columns, columns), bool),
    )
    _sweep(backend, boxes, keep != "meaningful")
    if axes[0].circular:  # the whole circle is one arc, wherever it starts
        boxes.kept[-1, 1:] = False
    if axes[1].circular:
        boxes.kept[:, :, -1, 1:] = False
    check_listable(int(xp.count_nonzero(boxes.kept)))
    places = xp.flatnonzero(boxes.kept)
    scores = cpu().asarray(boxes.scores.reshape(-1)[places])
    found = np.transpose(np.unravel_index(cpu().asarray(places), boxes.kept.shape))
    found = found.reshape(-1, 2, 2)[:, sides, ::-1]
    order = np.lexsort(found.reshape(-1, 4).T[::-1]) if keep == "modes" else slice(None)
    found, scores = found[order], scores[order]
    found[:, :, 1] = found.sum(axis=2) % shape
    chosen = _apart(histogram, found, scores) if keep == "modes" else slice(None)
    return found[chosen], scores[chosen]


def _sweep(backend: Backend, boxes: _Boxes, maximal: bool) -> None:
    """Score the boxes, and mark those to keep. Only two heights' least scores are held."""
    xp, rows, shape = backend.xp, len(boxes.scores), boxes.scores.shape[1:]
    tops = [rows if boxes.circular[0] else rows - height for height in range(rows)]
    last, least = xp.full(shape, math.inf), xp.empty(shape)
    for height in range(rows):
        if boxes.circular[0] and height == rows - 1:
            last[:] = last.min(axis=0)  # the whole circle contains every arc
        backend.launch(_score_boxes, tops[height], height, boxes, maximal, last, least)
        last, least = least, last
    last, least = xp.full((2, *shape), math.inf)
    for height in reversed(range(rows) if maximal else ()):
        backend.launch(_drop_surrounded, tops[height], height, boxes, last, least)
        last, least = least, last


def _shares(axis: Axis, weights: np.ndarray | None = None) -> np.ndarray:
    """The chance of each side under the background, or under the law with these weights."""
    extra, first = np.indices((axis.size, axis.size)).reshape(2, -1)
    exists = axis.circular | (first + extra < axis.size)
    sides = np.column_stack([first, (first + extra) % axis.size])[exists]
    shares = np.zeros(len(first))
    if weights is None:
        shares[exists] = axis.shares(sides)
    else:
        shares[exists] = Histogram(weights, (axis,)).sums(weights, sides[:, None]) / weights.sum()
    shares = shares.reshape(axis.size, -1).clip(max=1)
    if axis.circular:
        shares[-1] = 1
    return shares


@helper
def _score_box(
    boxes: _Boxes, height: int, top: int, width: int, left: int, inside: float
) -> tuple[float, float]:
    """Give a box's score, and the least in it, from the least of the smaller ones in it."""
    upper, lower, right = boxes.before[top], boxes.before[top + height + 1], left + width + 1
    count = float(lower[u64(right)] - lower[u64(left)] - upper[u64(right)] + upper[u64(left)])
    if boxes.seek_gaps:
        share = boxes.fitted[0][height, top] * boxes.fitted[1][u64(width), u64(left)]
        if share and score(boxes.total, boxes.total - count, 1 - share, boxes.goal) <= boxes.goal:
            return math.inf, _GAP
    share = boxes.shares[0][height, top] * boxes.shares[1][u64(width), u64(left)]
    found = score(boxes.total, count, share, boxes.goal) if share else math.inf
    return found, smaller(found, inside)


@kernel()
def _score_boxes(
    top: int, height: int, boxes: _Boxes, maximal: bool, shorter: Array, least: Array
) -> None:
    """Keep the meaningful boxes of one top and height, if `maximal` only those that none beats."""
    columns, own = least.shape[1], least[top]
    upper, lower = shorter[top], shorter[(top + 1) % len(shorter)]
    scores, kept = boxes.scores[height, top], boxes.kept[height, top]
    for width in range(columns):
        narrower, every = own[max(width - 1, 0)], math.inf
        if boxes.circular[1] and 0 < width == columns - 1:
            for left in range(columns):
                every = smaller(every, narrower[left])
        for left in range(columns if boxes.circular[1] else columns - width):
            at, found = (u64(width), u64(left)), math.inf
            inside = smaller(every, smaller(upper[at], lower[at]))
            if width:
                after = u64(left + 1 if left + 1 < columns else 0)
                inside = smaller(inside, smaller(narrower[u64(left)], narrower[after]))
            if inside > _GAP:
                found, inside = _score_box(boxes, height, top, width, left, inside)
            scores[at], own[at] = found, inside
            if found <= boxes.goal and (found == inside or not maximal):
                kept[at] = True


@kernel()
def _drop_surrounded(top: int, height: int, boxes: _Boxes, taller: Array, least: Array) -> None:
    """`taller` and `least` are infinite for the boxes that would run off a line."""
    columns, own = least.shape[1], least[top]
    lower, upper = taller[top], taller[(top + len(taller) - 1) % len(taller)]
    scores, kept = boxes.scores[height, top], boxes.kept[height, top]
    for width in range(columns - 1, -1, -1):
        wider = own[min(width + 1, columns - 1)]
        for left in range(columns if boxes.circular[1] else columns - width):
            at = u64(width), u64(left)
            around = smaller(upper[at], lower[at])
            if width + 1 < columns:
                earlier = u64(left - 1 if left else columns - 1)
                around = smaller(around, smaller(wider[u64(left)], wider[earlier]))
            own[at] = smaller(around, scores[at])
            if kept[at] and around <= scores[at]:
                kept[at] = False


def _apart(histogram: Histogram, boxes: np.ndarray, scores: np.ndarray) -> list[int]:
    """Drop the boxes that overlap a better one. A round peak has both a wide and a tall mode."""
    taken, rows = np.zeros(histogram.counts.shape, bool), []
    for row in np.argsort(scores, kind="stable"):
        if not taken[window := histogram.window(boxes[row])].any():
            taken[window] = True
            rows.append(row)
    return rows
