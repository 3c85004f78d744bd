"""Find every level line, a few levels at a time, keeping only where it starts and a summary."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import (
    Array,
    helper,
    i32,
    i64,
    kernel,
    lanes,
    lowest_bit,
    smaller,
    u64,
)
from gpu_acontrario.backend.packs import prefetch
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.curves.contrast import STRONGEST
from gpu_acontrario.curves.relief import (
    Relief,
    Walker,
    advance,
    ahead,
    cell_ahead,
    distance,
    fetch_ahead,
    walker_at,
)

SPACING = 2  # pixels between gradients that are independent in noise
_BAND = 1 << 14  # pixels for one item
CACHED = 1 << 20  # pixels that stay in cache while all the lines that start there are walked
_BATCH_MARKS = 1 << 22  # a batch of levels has room for a line at each of its marks
_BATCH_BITS = 1 << 30  # and a bit for each pixel of each level


class Lines(NamedTuple):
    """Level lines or pieces of them, which can be walked again from their start."""

    level: Array  # index into `Relief.levels`
    pixel: Array  # with `forward`, the first walker
    forward: Array
    n_cells: Array
    n_samples: Array  # independent ones; for a whole line, its length over `SPACING`
    worst: Array  # the grade of the worst sample; for a whole line, the least contrast
    closed: Array

    @classmethod
    def empty(cls, xp: Any, count: int) -> "Lines":
        types = np.uint8, np.int64, np.int32, np.int64, np.float64, np.int16, np.bool_
        return cls(*(xp.empty(count, dtype) for dtype in types))

    @classmethod
    def join(cls, xp: Any, parts: Sequence["Lines"]) -> "Lines":
        return cls(*map(xp.concatenate, zip(cls.empty(xp, 0), *parts, strict=True)))

    def at_least(self, length: float) -> Array:
        """Tell which whole lines are at least so many pixels long."""
        return self.n_samples * SPACING >= length

    def take(self, rows: Any) -> "Lines":
        return Lines(*(column[rows] for column in self))


class _Starts(NamedTuple):
    """Where lines start: at the marks in a range of words, and with the first range at gates."""

    gates: Array
    marks: Array  # a row of bits for each level
    first_level: int
    first_word: int
    stop_word: int


@helper
def start_of(relief: Relief, lines: Lines, i: int) -> tuple[float, Walker]:
    """The level of a line, and its first walker."""
    return relief.levels[lines.level[i]], walker_at(relief, lines.pixel[i], lines.forward[i])


def batches(sizes: Array, budget: int) -> Iterator[slice]:
    """Cut items into stretches whose sizes, the first aside, add up to less than `budget`."""
    ends = np.cumsum(cpu().asarray(sizes)) // budget
    cuts = np.flatnonzero(np.diff(ends, prepend=-1, append=-1)).tolist()
    return map(slice, cuts, cuts[1:])


def survey(backend: Backend, relief: Relief) -> Iterator[Lines]:
    """Give all the lines in batches, by rising level.

    An open line starts at a gate, a side of a cell that has no data behind it. A closed one goes
    down the image somewhere: all such places are marked, and a walk erases the marks that it meets.
    """
    xp, pixels = backend.xp, len(relief.grey)
    gates, bands = _gates(xp, relief), -(-pixels // _BAND)
    changes = xp.zeros((bands, len(relief.levels) + 1), np.int32)
    ranks = xp.empty(pixels, np.uint8)  # how many levels each pixel is brighter than
    backend.launch(_rank, bands, relief, ranks)
    backend.launch(_count_marks, bands, relief, ranks, changes)
    rooms = np.cumsum(cpu().asarray(changes.sum(axis=0)))[:-1] + len(gates)
    least = pixels * _BATCH_MARKS // _BATCH_BITS
    plan = list(batches(np.maximum(rooms, min(least, _BATCH_MARKS // 2)), _BATCH_MARKS))
    most = max(batch.stop - batch.start for batch in plan)
    blank = xp.zeros((most, -(-pixels // 64)), np.uint64)  # every batch erases all its marks
    for batch in plan:
        count, offsets = batch.stop - batch.start, np.cumsum([0, *rooms[batch]])
        marks = blank[:count]
        backend.launch(_mark, bands, relief, ranks, batch.start, marks)
        lines, ends = Lines.empty(xp, offsets[-1]), backend.asarray(offsets[:-1].copy())
        for word in range(0, marks.shape[1], CACHED // 64):
            starts = _Starts(gates, marks, batch.start, word, word + CACHED // 64)
            backend.launch(_walk_level, count, relief, starts, ends, lines)
        filled = map(slice, offsets.tolist(), ends.tolist())
        yield Lines.join(xp, [lines.take(rows) for rows in filled])


def _gates(xp: Any, relief: Relief) -> Array:
    """The pixel and direction of each walker that would enter from no-data."""
    known, down, gates = relief.contrast > 0, relief.stride, []
    for across, along in (1, down), (down, 1):
        cells = xp.flatnonzero(known[across:] != known[:-across]) + across
        onwards = known[cells]
        pixel = cells + along * (onwards == (across == down))
        gates.append(xp.stack([pixel, xp.where(onwards, across, -across)], axis=1))
    return xp.concatenate(gates).astype(np.int64)


@helper
def _levels_going_down(relief: Relief, ranks: Array, pixel: int) -> tuple[int, int]:
    """The range of levels that enter a cell with `pixel` at its upper right."""
    west = u64(pixel - 1)
    if relief.contrast[west] == 0:
        return 0, 0
    low, high = i64(ranks[west]), i64(ranks[u64(pixel)])
    return low, max(low, high)


@helper
def _pixels_of(relief: Relief, band: int) -> Any:
    return range(max(band * _BAND, 1), min((band + 1) * _BAND, len(relief.grey)))


@kernel(crew="team")
def _rank(band: int, relief: Relief, ranks: Array) -> None:
    grey, out = relief.grey[band * _BAND : (band + 1) * _BAND], ranks[band * _BAND :]
    lowest, count = relief.levels[0] * 1.0, len(relief.levels)
    for i in lanes(len(grey)):
        steps = (grey[i] - lowest) / relief.level_step
        out[i] = i32(math.ceil(smaller(steps if steps > 0 else 0.0, 1.0 * count)))


@kernel()
def _count_marks(band: int, relief: Relief, ranks: Array, changes: Array) -> None:
    for pixel in _pixels_of(relief, band):
        low, high = _levels_going_down(relief, ranks, pixel)
        changes[band, low] += 1
        changes[band, high] -= 1


@kernel()
def _mark(band: int, relief: Relief, ranks: Array, first: int, marks: Array) -> None:
    for pixel in _pixels_of(relief, band):
        if min(i64(ranks[u64(pixel)]), first + len(marks)) <= max(
            i64(ranks[u64(pixel - 1)]), first
        ):
            continue  # as most pixels do when there are many batches
        low, high = _levels_going_down(relief, ranks, pixel)
        for row in range(max(low - first, 0), min(high - first, len(marks))):
            marks[u64(row), u64(pixel >> 6)] |= u64(1) << u64(pixel & 63)


@helper
def _walk(relief: Relief, index: int, start: Walker, marks: Array, out: Lines, i: int) -> None:
    level, at = relief.levels[index], start
    n_cells, length, worst, closed = 0, 0.0, STRONGEST, False
    while not closed:
        contrast = i64(relief.contrast[cell_ahead(at)])
        if contrast == 0:
            break
        marks[u64(at.pixel >> 6)] &= ~(u64(at.right == -1) << u64(at.pixel & 63))
        fetch_ahead(relief.contrast, at)
        prefetch(marks, ahead(at) >> 6)
        to = advance(relief, level, at)
        n_cells, worst = n_cells + 1, min(worst, contrast)
        length += distance(relief, level, at, to)
        at = to
        closed = ((at.pixel ^ start.pixel) | (at.forward ^ start.forward)) == 0
    out.level[i], out.pixel[i], out.forward[i] = index, start.pixel, start.forward
    out.n_cells[i], out.n_samples[i] = n_cells, length / SPACING
    out.worst[i], out.closed[i] = worst, closed


@kernel()
def _walk_level(row: int, relief: Relief, starts: _Starts, ends: Array, out: Lines) -> None:
    index, gates, marks, i = starts.first_level + row, starts.gates, starts.marks[row], ends[row]
    for gate in range(0 if starts.first_word else len(gates)):
        at = walker_at(relief, gates[gate, 0], gates[gate, 1])
        if relief.grey[at.pixel + at.right] <= relief.levels[index] < relief.grey[at.pixel]:
            _walk(relief, index, at, marks, out, i)
            i += 1
    for word in range(starts.first_word, min(starts.stop_word, len(marks))):
        while marks[word]:
            pixel = 64 * word + i64(lowest_bit(marks[word]))
            _walk(relief, index, Walker(pixel, relief.stride, -1), marks, out, i)
            i += 1
    ends[row] = i
