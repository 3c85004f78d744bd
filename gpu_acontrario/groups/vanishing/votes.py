"""Count the lines that meet each tile, and find the most meaningful tile."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, f32, helper, i32, kernel, larger, smaller, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.groups.vanishing.lines import Lines
from gpu_acontrario.groups.vanishing.tiling import Tiling
from gpu_acontrario.probability.binomial import log_tail
from gpu_acontrario.probability.elementary import LN2, atan2, cos_sin

_TURNS = 2  # the sectors of a ring are numbered over two turns, so that no span wraps around
_UNIT = 2**20  # chances are summed as integers, which vectorises and has one result
_FIRST_BATCH = 64
_CLOSE = (
    2.0  # a segment that is this much likelier than a random line to meet a tile is right by it
)
_ROUNDING = f32(2e-5)


class Calibration(NamedTuple):
    """What makes lines likelier to meet a tile than the published model has it."""

    free: Array  # for each segment, the share of all directions that no earlier point has taken
    blur: float  # how far an end point may have been moved, as by rounding
    crowding: float  # the disc's perimeter over the image's, as all lines may cross the image


class Winner(NamedTuple):
    """A meaningful tile. Its arrays are on the host."""

    log_nfa: float
    met: np.ndarray  # whether each line meets it
    share: np.ndarray  # of the directions from each segment's middle, those that would


class Ballot:
    """A tiling on a device."""

    def __init__(self, backend: Backend, tiling: Tiling) -> None:
        self._backend, self._tiling = backend, Tiling(*map(backend.asarray, tiling))
        self._widest = int(tiling.size.max())

    def count(self, lines: Lines) -> Array:
        """Give the number of lines that meet each tile. `lines` are on the device."""
        backend, tiling = self._backend, self._tiling
        counts = backend.xp.zeros(len(tiling.row), np.int32)
        scratch = [(_TURNS * self._widest + 1, np.int32)]
        backend.launch(_count_row, len(tiling.size), tiling, lines, counts, scratch=scratch)
        return counts

    def winners(
        self, lines: Lines, trials: int, goal: float, calibration: Calibration | None
    ) -> Iterator[Winner]:
        """Give the best tile with a log NFA below `goal`, then the best finer one, and so on.

        `trials` is the n of the binomial tail: the number of lines, or more if uncalibrated.
        """
        backend, tiling, xp = self._backend, self._tiling, self._backend.xp
        n, lines = len(lines.x), lines.for_kernels(backend)
        counts = self.count(lines)
        scores = xp.empty(len(counts), np.float64)
        bar = goal + math.log(2 * trials) / 2
        backend.launch(_score_tile, len(counts), tiling, counts, trials, bar, scores)
        tiles = xp.flatnonzero(scores < goal)
        while len(tiles):
            tiles = tiles[xp.argsort(scores[tiles], kind="stable")]
            if calibration:
                self._calibrate(lines, calibration, counts, tiles, scores)
            best = int(tiles[scores[tiles].argmin()])
            if (log_nfa := float(scores[best])) >= goal:
                return
            met, share = xp.empty(n, bool), xp.empty(n, np.float32)
            backend.launch(_poll_line, n, tiling, best, lines, met, share)
            yield Winner(log_nfa, cpu().asarray(met), cpu().asarray(share))
            levels = tiling.level[tiling.row[tiles]]
            tiles = tiles[(levels > tiling.level[tiling.row[best]]) & (scores[tiles] < goal)]

    def _calibrate(
        self, lines: Lines, calibration: Calibration, counts: Array, tiles: Array, scores: Array
    ) -> None:
        """Raise the scores of the sorted `tiles` from the first on, until no other could win."""
        backend, done, batch = self._backend, 0, tiles[:_FIRST_BATCH]
        sent = calibration._replace(free=backend.asarray(calibration.free.astype(np.float32)))
        while len(batch):
            arguments = self._tiling, lines, sent, counts, batch, scores
            backend.launch(_calibrate_tile, len(batch), *arguments)
            done += len(batch)
            batch = tiles[done : 8 * done]
            batch = batch[scores[batch] < scores[tiles[:done]].min()]  # waits for the device


@helper
def _span_in_strip(tiling: Tiling, row: int, lines: Lines, i: int) -> tuple[int, int]:
    """The squares [start, stop) that a line meets."""
    size, nx = f32(tiling.size[row]), lines.nx[i]
    scale = f32(1) / (math.copysign(larger(abs(nx), f32(1e-20)), nx) * f32(tiling.step[row]))
    a = (lines.offset[i] - lines.ny[i] * f32(tiling.near[row])) * scale + size * f32(0.5)
    b = (lines.offset[i] - lines.ny[i] * f32(tiling.far[row])) * scale + size * f32(0.5)
    start = smaller(larger(smaller(a, b), f32(0)), size)
    return i32(start), i32(smaller(larger(larger(a, b) + f32(1), f32(0)), size))


@helper
def _spans_in_ring(tiling: Tiling, row: int, lines: Lines, i: int) -> tuple[int, int, int, int]:
    """The sectors that a line meets on its way in and on its way out: [start, stop) twice."""
    scale = f32(1 / tiling.step[row])
    foot = lines.bearing[i] * scale + f32(tiling.size[row] + 0.5)
    near = _acos(lines.offset[i] * f32(tiling.near[row])) * scale
    far = _acos(lines.offset[i] * f32(tiling.far[row])) * scale
    out = i32(foot + near)
    # A line that grazes the disc leaves by the sector where it came in, and counts once.
    return i32(foot - far), min(i32(foot - near + f32(1)), out), out, i32(foot + far + f32(1))


@helper
def _acos(cosine: float) -> float:
    return atan2(math.sqrt(larger((f32(1) - cosine) * (f32(1) + cosine), f32(0))), cosine)


@kernel()
def _count_row(row: int, tiling: Tiling, lines: Lines, counts: Array, changes: Array) -> None:
    """Mark where each span starts and stops, and add the marks up."""
    size = tiling.size[row]
    for place in range(_TURNS * size + 1):
        changes[place] = 0
    if tiling.ring[row]:
        for i in range(len(lines.x)):
            start, stop, again, end = _spans_in_ring(tiling, row, lines, u64(i))
            _mark(changes, start, stop)
            _mark(changes, again, end)
    else:
        for i in range(len(lines.x)):
            start, stop = _span_in_strip(tiling, row, lines, u64(i))
            _mark(changes, start, stop)
    count = 0
    for turn in range(_TURNS):
        for place in range(size):
            count += changes[u64(turn * size + place)]
            counts[u64(tiling.first[row] + place)] += count


@helper
def _mark(changes: Array, start: int, stop: int) -> None:
    changes[u64(start)] += 1
    changes[u64(stop)] -= 1


@kernel(grain=2048)
def _score_tile(tile: int, tiling: Tiling, counts: Array, n: int, bar: float, out: Array) -> None:
    """Give the log NFA for random lines, or infinity if surely above ``bar - log(2 n) / 2``."""
    row, k = u64(tiling.row[tile]), float(counts[tile])
    p, log_tests = tiling.chance[row], tiling.log_tests[row]
    # Any two lines meet. Most tiles hold about the mean count, and a tail
    # is at least exp(-chi2) / sqrt(2 n).
    excess = max(k - n * p, 0.0)
    hopeless = k < 3 or excess * excess < (log_tests - bar) * n * p * (1 - p)
    out[tile] = math.inf if hopeless else log_tests + log_tail(float(n), k, p)


type _Point = tuple[float, float, float]  # homogeneous
type _Corners = tuple[_Point, _Point, _Point, _Point]


@helper
def _corners(tiling: Tiling, tile: int) -> _Corners:
    """Give the corners of a tile, the first opposite the last."""
    row = tiling.row[tile]
    place, step = tile - tiling.first[row], tiling.step[row]
    near, far = f32(tiling.near[row]), f32(tiling.far[row])
    if tiling.ring[row]:
        x0, y0 = cos_sin(f32((place - 0.5) * step))
        x1, y1 = cos_sin(f32((place + 0.5) * step))
        return (x0, y0, near), (x1, y1, near), (x0, y0, far), (x1, y1, far)
    left, one = (place - 0.5 * tiling.size[row]) * step, f32(1)
    x0, x1 = f32(left), f32(left + step)
    return (x0, near, one), (x1, near, one), (x0, far, one), (x1, far, one)


@helper
def _meets(corners: _Corners, lines: Lines, i: int) -> bool:
    """Tell whether a line passes between the corners. Rounding loses none that was counted."""
    low, high = f32(2), f32(-2)
    for x, y, w in corners:
        side = lines.nx[i] * x + lines.ny[i] * y - lines.offset[i] * w
        low, high = smaller(low, side), larger(high, side)
    return (low <= _ROUNDING) & (high >= -_ROUNDING)


@helper
def _towards(point: _Point, x: float, y: float) -> tuple[float, float]:
    px, py, w = point
    return px - w * x, py - w * y


@helper
def _slope(corner: _Point, x: float, y: float, ux: float, uy: float) -> tuple[float, float]:
    """Seen from (x, y): the tangent of a corner's angle from u, and how far ahead it is."""
    dx, dy = _towards(corner, x, y)
    ahead = ux * dx + uy * dy
    return (ux * dy - uy * dx) / larger(ahead, f32(1e-15)), ahead


@helper
def _share(corners: _Corners, x: float, y: float) -> float:
    """Bound the share of the lines through (x, y) that meet a tile. Exact, except right by it."""
    first, second, third, last = corners
    ax, ay = _towards(first, x, y)
    bx, by = _towards(last, x, y)
    a, ahead_a = _slope(first, x, y, ax + bx, ay + by)
    b, ahead_b = _slope(second, x, y, ax + bx, ay + by)
    c, ahead_c = _slope(third, x, y, ax + bx, ay + by)
    d, ahead_d = _slope(last, x, y, ax + bx, ay + by)
    low, high = smaller(smaller(a, b), smaller(c, d)), larger(larger(a, b), larger(c, d))
    share = atan2(high - low, f32(1) + high * low) * f32(1 / math.pi)
    return (
        share if smaller(smaller(ahead_a, ahead_b), smaller(ahead_c, ahead_d)) > 1e-15 else f32(1)
    )


@kernel(grain=16)
def _calibrate_tile(
    i: int,
    tiling: Tiling,
    lines: Lines,
    calibration: Calibration,
    counts: Array,
    tiles: Array,
    scores: Array,
) -> None:
    """Give a tile the worse of two scores: for random lines, and for segments that turn in place.

    A segment that turns about its middle has a chance of its own, and the binomial tail at the
    mean chance bounds the true one (Hoeffding, 1956). Segments right by the tile meet it easily
    and drown the rest, so a second test leaves them out.
    """
    tile, n = tiles[i], len(lines.x)
    row, corners = tiling.row[tile], _corners(tiling, tile)
    blur, close = f32(calibration.blur / (2 * math.pi)), f32(_CLOSE * tiling.chance[row])
    total = far_total = far = far_met = 0
    for line in range(n):
        j = u64(line)
        share = _share(corners, lines.x[j], lines.y[j])
        chance = larger(share, blur / lines.half[j]) / calibration.free[j]
        units, is_far = i32(smaller(chance, f32(1)) * f32(_UNIT) + f32(0.5)), i32(share < close)
        total, far_total, far = total + units, far_total + is_far * units, far + is_far
        far_met += is_far * i32(_meets(corners, lines, j))
    k = float(counts[tile])
    turning = LN2 + min(
        log_tail(float(n), k, total / (n * _UNIT)),
        log_tail(float(far), float(far_met), far_total / (max(far, 1) * _UNIT)),
    )
    random = log_tail(float(n), k, tiling.chance[row] * calibration.crowding)
    scores[tile] = tiling.log_tests[row] + max(turning, random)


@kernel(grain=4096)
def _poll_line(i: int, tiling: Tiling, tile: int, lines: Lines, met: Array, share: Array) -> None:
    corners = _corners(tiling, tile)
    met[i], share[i] = _meets(corners, lines, i), _share(corners, lines.x[i], lines.y[i])
