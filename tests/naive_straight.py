"""Squares and alignments by brute force. Nothing here comes from the library."""

import functools
import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.stats import binom


def squares(black, p, epsilon, keep, side=None):
    """Give (left, top, side, log10 NFA) of each square that is kept."""
    height, width = black.shape
    sides = [side] if side else range(min(height, width), 0, -1)
    tests = [(x, y, s) for s in sides for y in range(height - s + 1) for x in range(width - s + 1)]
    found = {
        (x, y, s): {*itertools.product(range(x, x + s), range(y, y + s))}
        for x, y, s in tests
        if black[y : y + s, x : x + s].all() and len(tests) * p ** (s * s) < epsilon
    }
    kept = []
    for square, pixels in found.items():  # largest first, then in reading order
        if keep == "maximal" and any(pixels < other for other in found.values()):
            continue
        if keep == "exclusive" and any(pixels & found[other] for other in kept):
            continue
        kept.append(square)
    return [(x, y, s, math.log10(len(tests)) + s * s * math.log10(p)) for x, y, s in kept]


class Interval(NamedTuple):
    line: list  # its pixels (x, y), from border to border
    heading: complex
    p: float
    first: int  # in `line`
    last: int
    k: int = 0

    @property
    def n(self):
        return (self.last - self.first) // 2 + 1

    @property
    def log10_tail(self):
        return _log10_tail(self.n, self.k, self.p)

    def row(self):
        """The pixels where it starts and ends, p, n and k."""
        a, b = self.line[self.first], self.line[self.last]
        forwards = ((complex(*b) - complex(*a)) / self.heading).real > 0
        return (*(a + b if forwards else b + a), self.p, self.n, self.k)


@functools.cache
def _log10_tail(n, k, p):
    return math.log10(binom.sf(k - 1, n, p))


def level_lines(image, min_gradient=2):
    """The level line of each 2 x 2 block as a complex number, or 0 where it is undefined."""
    u = image.astype(float)
    gx = (u[:-1, 1:] + u[1:, 1:] - u[:-1, :-1] - u[1:, :-1]) / 2
    gy = (u[1:, :-1] + u[1:, 1:] - u[:-1, :-1] - u[:-1, 1:]) / 2
    return 1j * (gx + 1j * gy) * (np.hypot(gx, gy) > min_gradient)


def digital_lines(shape, dx, dy):
    """Share the pixels out among lines of one slope."""
    steep, lines = abs(dy) > abs(dx), {}
    for x, y in itertools.product(range(shape[1]), range(shape[0])):
        major, minor, slope = (y, x, Fraction(dx, dy)) if steep else (x, y, Fraction(dy, dx))
        lines.setdefault(minor - math.floor(major * slope + Fraction(1, 2)), []).append((x, y))
    return [sorted(line, key=lambda pixel: pixel[steep]) for _, line in sorted(lines.items())]


def meaningful_in(span, field, log10_goal, phases=(0, 1)):
    """Give the meaningful intervals of a span that start and end with whole runs."""
    for phase in phases:
        places = range(span.first + phase, span.last + 1, 2)
        vectors = np.array([field[span.line[i][::-1]] for i in places]) / span.heading
        aligned = (vectors != 0) & (abs(np.angle(vectors)) < span.p * np.pi)
        changes = np.diff(np.r_[0, aligned, 0])
        for i, j in itertools.product(np.flatnonzero(changes > 0), np.flatnonzero(changes < 0)):
            if i < j:
                found = span._replace(first=places[i], last=places[j - 1], k=aligned[i:j].sum())
                if found.log10_tail < log10_goal:
                    yield found


def maximal_among(intervals):
    def inside(a, b):
        return a is not b and b.first <= a.first and a.last <= b.last

    return [
        a
        for a in intervals
        if not any(inside(b, a) and b.log10_tail < a.log10_tail for b in intervals)
        and not any(inside(a, b) and b.log10_tail <= a.log10_tail for b in intervals)
    ]


def alignments(field, steps, precisions, log10_goal, maximal):
    """Scan the lines of each step (dx, dy), both ways."""
    found = []
    for dx, dy in steps:
        lines = digital_lines(field.shape, dx, dy)
        for line, sign, p in itertools.product(lines, (1, -1), precisions):
            whole = Interval(line, sign * complex(dx, dy), p, 0, len(line) - 1)
            on_line = list(meaningful_in(whole, field, log10_goal))
            found += maximal_among(on_line) if maximal else on_line
    return found


def exclusion(field, candidates, log10_goal, radius):
    """Accept the best part of any candidate, erase the pixels around it, and start again."""
    field, accepted = field.copy(), []
    while parts := [part for c in candidates for part in meaningful_in(c, field, log10_goal, [0])]:
        best = min(parts, key=lambda part: part.log10_tail)
        accepted.append(best)
        steep = abs(best.heading.imag) > abs(best.heading.real)
        for x, y in best.line[best.first : best.last + 1]:
            across, minor = (field[y], x) if steep else (field[:, x], y)
            across[max(minor - radius, 0) : minor + radius + 1] = 0
    return accepted
