"""Locate a point from the segments that aim at it. This is serial, and runs on the host."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, helper, kernel, larger, u64
from gpu_acontrario.groups.vanishing.lines import Lines

MARGIN = 2.0  # an error that a true member may still have, from a lens or from noise
_TUKEY = 6.9  # the usual cut-off of Tukey's weights, over the median of Gaussian errors
_FEW = 5  # the errors of so few segments say nothing of their spread
_ROUNDS = 30
_SETTLED = math.cos(1e-5)

type Vector = tuple[float, float, float]


class Fit(NamedTuple):
    """A point, and the error beyond which a segment has no say in it."""

    point: np.ndarray  # homogeneous, of norm 1
    cut: float


def errors(lines: Lines, point: np.ndarray) -> np.ndarray:
    """Give the sine of the angle by which each segment misses a point, over its slack."""
    out = np.empty(len(lines.x))
    cpu().launch(measure, 1, lines, point, out)
    return out


def locate(voters: Lines, lines: Lines) -> Fit:
    """Start where the `voters` of a tile meet, and let all `lines` near that point refine it."""
    fit = _refined(voters, np.zeros(3))
    for _ in range(2):
        near = errors(lines, fit.point) <= MARGIN
        if np.count_nonzero(near) > 2:
            fit = _refined(lines.take(near), fit.point)
    return fit


def polish(members: Lines, fit: Fit) -> np.ndarray:
    """Refine a point with more segments. They may repeat a line, and so do not set the cut."""
    return _refined(members, fit.point, fit.cut).point


def _refined(lines: Lines, start: np.ndarray, cut: float = 0.0) -> Fit:
    state = np.append(start, cut)
    cpu().launch(refine, 1, lines, state, scratch=[(len(lines.x), np.float64)] * 2)
    return Fit(state[:3], state[3])


@kernel()
def measure(_: int, lines: Lines, point: Array, out: Array) -> None:
    for i in range(len(out)):
        out[u64(i)] = _error(lines, u64(i), (point[0], point[1], point[2]))[0]


@kernel()
def refine(_: int, lines: Lines, state: Array, found: Array, weights: Array) -> None:
    """Minimise Tukey's loss of the errors by reweighted least squares.

    `state` holds a point and a cut. Either is zero if it is not known yet.
    """
    count, point, cut = len(found), (state[0], state[1], state[2]), math.inf
    if _dot(point, point) == 0:
        for i in range(count):
            weights[u64(i)] = 1 / lines.slack[u64(i)]
        point = _meeting_point(lines, weights, (0.0, 0.0, 1.0))
    for _ in range(_ROUNDS):
        for i in range(count):
            found[u64(i)], weights[u64(i)] = _error(lines, u64(i), point)
        if state[3] > 0:
            cut = state[3]
        else:  # halving a cut that is too wide leads to the main point, even among many strays
            cut = min(max(_TUKEY * _median(found), _FEW / count), max(cut / 2, MARGIN))
        for i in range(count):
            ratio = found[u64(i)] / cut
            weights[u64(i)] *= larger(1 - ratio * ratio, 0.0)
        before, point = point, _meeting_point(lines, weights, point)
        if cut <= MARGIN and abs(_dot(before, point)) > _SETTLED:
            break
    state[0], state[1], state[2] = point
    state[3] = min(cut, MARGIN)


@helper
def _error(lines: Lines, i: int, point: Vector) -> tuple[float, float]:
    """Give a segment's error, and the gain that turns ``line . point`` into it."""
    x, y, w = point
    dx, dy = x - w * lines.x[i], y - w * lines.y[i]
    # A point beside a segment is as if at its end.
    gain = 1 / (larger(math.sqrt(dx * dx + dy * dy), abs(w) * lines.half[i]) * lines.slack[i])
    return abs(lines.nx[i] * dx + lines.ny[i] * dy) * gain, gain


@helper
def _median(values: Array) -> float:
    """The median, to about 1%, if it is from 1e-5 to 1e5."""
    low, high = 1e-5, 1e5
    for _ in range(11):
        middle, below = math.sqrt(low * high), 0
        for i in range(len(values)):
            below += values[u64(i)] <= middle
        low, high = (low, middle) if 2 * below > len(values) else (middle, high)
    return high


@helper
def _meeting_point(lines: Lines, weights: Array, otherwise: Vector) -> Vector:
    """The unit vector that minimises the sum of (weight * line . point)**2, if only one does.

    It is the main eigenvector of the adjugate of their moments, which may well be singular.
    """
    aa = ab = ac = bb = bc = cc = 0.0
    for line in range(len(weights)):
        i = u64(line)
        a, b, c = lines.nx[i] * weights[i], lines.ny[i] * weights[i], -lines.offset[i] * weights[i]
        aa, ab, ac = aa + a * a, ab + a * b, ac + a * c
        bb, bc, cc = bb + b * b, bc + b * c, cc + c * c
    first = bb * cc - bc * bc, ac * bc - ab * cc, ab * bc - ac * bb
    second = first[1], aa * cc - ac * ac, ab * ac - aa * bc
    third = first[2], second[2], aa * bb - ab * ab
    largest, total = max(first[0], second[1], third[2]), aa + bb + cc
    if largest <= 1e-14 * total * total:
        return otherwise
    point = first if largest == first[0] else second if largest == second[1] else third
    for _ in range(12):
        x, y, w = _dot(first, point), _dot(second, point), _dot(third, point)
        norm = math.sqrt(x * x + y * y + w * w)
        point = x / norm, y / norm, w / norm
    return point


@helper
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
