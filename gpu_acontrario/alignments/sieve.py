"""Rule out most lines with running sums, a bundle of parallel lines at a time.

The least count of aligned samples that is meaningful is about concave in an interval's length, so
a few straight lines bound it from below. Against each of them the best interval is a maximum sum,
which takes one pass. A bundle reads adjacent pixels, so that pass vectorises and suits the cache.
"""

import itertools
from typing import NamedTuple

import numpy as np

from gpu_acontrario.alignments.lines import Frame, Line, is_steep, line_of, minor_at, nth_line
from gpu_acontrario.alignments.scores import Tails
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, helper, i16, i64, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import TURN, angle_of

_BUNDLE = 128  # lines
_STRIDE = 8  # samples that are counted together
_BAND = 32  # rows that are transposed together
_BOUNDS = 3  # for each precision
_ROOM = 16_000  # for a bar, and for the gains of a stride, in sums of 16 bits
_SLACK = 3  # steps of a stored angle, for rounding it, the direction and the tolerance
_OPPOSITE = TURN // 2 - 1  # the largest deviation
_GAIN, _COST, _BAR = range(3)


class _Sieve(NamedTuple):
    angles: Array  # by row and by column, flat, between margins; odd, or 0 where undefined
    frame: Frame
    steps: Array
    tolerance: Array
    bounds: Array  # [level, bound]: k of n can be meaningful only if k gain - n cost >= bar


def sift(backend: Backend, codes: Array, frame: Frame, steps: Array, tails: Tails) -> Array:
    """For each heading and rank, set bit 2 level + way if that test may find an interval."""
    xp, angles = backend.xp, backend.xp.zeros((2, len(codes) + 2 * _BUNDLE), np.uint16)
    backend.launch(_copy_angles, -(-frame.height // _BAND), codes, frame, angles)
    bounds = np.array([_bounds(least) for least in cpu().asarray(tails.least)], np.int16)
    sieve = _Sieve(angles, frame, steps, tails.tolerance, backend.asarray(bounds))
    bundles = -(-(frame.height + frame.width) // _BUNDLE)
    suspects = xp.zeros((len(steps), bundles * _BUNDLE), np.uint16)
    scratch = [
        ((2, _STRIDE * _BUNDLE), np.int16),
        ((2 * len(bounds), 2 * _BOUNDS * _BUNDLE), np.int16),
    ]
    backend.launch(_sift_bundle, len(steps) * bundles, sieve, suspects, scratch=scratch)
    return suspects


def _bounds(least: np.ndarray) -> list[tuple[int, int, int]]:
    """Lower each of a few chords until it lies under its stretch of the least counts."""
    possible = np.flatnonzero(least <= np.arange(len(least)))
    if not len(possible):
        return [(0, 0, 1)] * _BOUNDS
    bounds = []
    ends = np.geomspace(possible[0], possible[-1], _BOUNDS + 1).round().astype(int)
    for first, last in itertools.pairwise(ends.tolist()):
        n, k = np.arange(first, last + 1), least[first : last + 1].astype(np.int64)
        slope = np.clip((k[-1] - k[0]) / max(last - first, 1), 0, 1)
        gain = max(int(_ROOM / max((k - slope * n).min(), _STRIDE)), 1)
        cost = int(np.ceil(slope * gain))
        bounds.append((gain, cost, int((k * gain - n * cost).min().clip(0, _ROOM))))
    return bounds


@kernel(crew="team")
def _copy_angles(band: int, codes: Array, frame: Frame, angles: Array) -> None:
    top, width = band * _BAND, frame.width
    for x in lanes(width):
        for y in range(top, min(top + _BAND, frame.height)):
            pixel = y * width + i64(x)
            angle = angle_of(codes[u64(pixel)]) | (codes[u64(pixel)] != 0)
            angles[0, u64(_BUNDLE + pixel)] = angle
            angles[1, u64(_BUNDLE + i64(x) * frame.height + y)] = angle


@helper
def _span(frame: Frame, line: Line) -> tuple[int, int]:
    """The positions at which some line of the bundle that starts with `line` is in the field."""
    more = _BUNDLE - 1
    taller, wider = (0, more) if is_steep(line) else (more, 0)
    larger = Frame(frame.height + taller, frame.width + wider, frame.run)
    last_line = line_of(larger, line.dx, line.dy, line.offset + more)
    return last_line.first, last_line.last


@helper
def _at(row: int, lane: int) -> int:
    """Rows lie end to end, so that the compiler can tell that they do not overlap."""
    return u64(row * _BUNDLE) + lane


@helper
def _read(sieve: _Sieve, line: Line, start: int, last: int, turns: Array) -> None:
    """Give the deviations of the next samples from each way, or a quarter turn if undefined.

    A line that is outside the field reads its other border, which can only add to the suspects.
    """
    angles, direction = sieve.angles[0 if is_steep(line) else 1], i16(line.direction >> 16)
    for sample in range(_STRIDE):
        position = start + 2 * sample
        first = _BUNDLE + position * (line.breadth + 1) + minor_at(line, position)
        row = angles[first if position <= last else 0 :]
        for lane in lanes(_BUNDLE):
            signed = i16(row[lane] - direction)
            turn = i16(signed ^ (signed >> 15)) if row[lane] else i16(TURN // 4)
            turns[0, _at(sample, lane)], turns[1, _at(sample, lane)] = turn, _OPPOSITE - turn


@helper
def _add(turns: Array, reach: int, bounds: Array, sums: Array) -> None:
    """Kadane's recursion, as if a stride's aligned samples all lay at its better end.

    A sum can overflow only after its peak has reached the bar.
    """
    gains = bounds[0, _GAIN], bounds[1, _GAIN], bounds[2, _GAIN]
    costs = bounds[0, _COST], bounds[1, _COST], bounds[2, _COST]
    for lane in lanes(_BUNDLE):
        count = i16(0)
        for sample in range(_STRIDE):
            count = i16(count + (turns[_at(sample, lane)] <= reach))
        for bound in range(_BOUNDS):
            at, peak = _at(bound, lane), _at(_BOUNDS + bound, lane)
            alone = i16(count * (gains[bound] - costs[bound]))
            sums[peak] = max(sums[peak], i16(sums[at] + alone))
            sums[at] = max(i16(sums[at] + count * gains[bound] - _STRIDE * costs[bound]), alone)


@kernel(crew="team")
def _sift_bundle(item: int, sieve: _Sieve, suspects: Array, turns: Array, sums: Array) -> None:
    heading, bundle = divmod(item, suspects.shape[1] // _BUNDLE)
    line = nth_line(sieve.frame, sieve.steps[heading, 0], sieve.steps[heading, 1], bundle * _BUNDLE)
    (first, last), levels = _span(sieve.frame, line), len(sieve.bounds)
    out = suspects[heading, bundle * _BUNDLE :]
    for phase in range(2 if first <= last else 0):
        for test in range(2 * levels):
            for row in range(2 * _BOUNDS):  # the sums, then their peaks
                for lane in lanes(_BUNDLE):
                    sums[test, _at(row, lane)] = 0
        for start in range(first + phase, last + 1, 2 * _STRIDE):
            _read(sieve, line, start, last, turns)
            for test in range(2 * levels):
                reach = i16((sieve.tolerance[test >> 1] >> 16) + _SLACK)
                _add(turns[test & 1], reach, sieve.bounds[test >> 1], sums[test])
        for test in range(2 * levels):
            for bound in range(_BOUNDS):
                bar, bit = sieve.bounds[test >> 1, bound, _BAR], i16(1 << test)
                for lane in lanes(_BUNDLE):
                    out[lane] |= bit if sums[test, _at(_BOUNDS + bound, lane)] >= bar else i16(0)
