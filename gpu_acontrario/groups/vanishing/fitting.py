"""Locate a point from the segments that aim at it. This is little work, and runs on the host."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.groups.vanishing.lines import Lines

MARGIN = 2.0  # an error that a true member may still have, from a lens or from noise
_TUKEY = 6.9  # the usual cut-off of Tukey's weights, over the median of Gaussian errors
_FEW = 5  # the errors of so few segments say nothing of their spread
_ROUNDS = 20
_SETTLED = 1e-4  # radians


class Fit(NamedTuple):
    """A point, and the error beyond which a segment has no say in it."""

    point: np.ndarray  # homogeneous, of norm 1
    cut: float


def errors(lines: Lines, point: np.ndarray) -> np.ndarray:
    """Give the sine of the angle by which each segment misses a point, over its slack."""
    return _misses(lines, point) * _gains(lines, point)


def locate(voters: Lines, lines: Lines) -> Fit:
    """Start where the `voters` of a tile meet, and let all `lines` near that point refine it."""
    fit = _refine(voters, _meeting_point(voters, 1 / voters.slack))
    for _ in range(2):
        near = errors(lines, fit.point) <= MARGIN
        if near.sum() > 2:
            fit = _refine(lines.take(near), fit.point)
    return fit


def polish(members: Lines, fit: Fit) -> np.ndarray:
    """Refine a point with more segments. They may repeat a line, and so do not set the cut."""
    return _refine(members, fit.point, fit.cut).point if len(members.x) > 2 else fit.point


def _refine(lines: Lines, point: np.ndarray, fixed_cut: float | None = None) -> Fit:
    """Minimise Tukey's loss of the errors by reweighted least squares."""
    count, cut = len(lines.x), math.inf
    for _ in range(_ROUNDS):
        gains = _gains(lines, point)
        found = _misses(lines, point) * gains
        spread = max(_TUKEY * np.partition(found, count // 2)[count // 2], _FEW / count)
        # Halving a cut that is too wide leads to the main point, even if most lines are strays.
        cut = fixed_cut or min(spread, max(cut / 2, MARGIN))
        trust = np.maximum(1 - (found / cut) ** 2, 0)
        if np.count_nonzero(trust) < 2:
            break
        before, point = point, _meeting_point(lines, trust * gains)
        if cut <= MARGIN and abs((before * point).sum()) > math.cos(_SETTLED):
            break
    return Fit(point, min(cut, MARGIN))


def _misses(lines: Lines, point: np.ndarray) -> np.ndarray:
    x, y, w = point
    return abs(lines.nx * x + lines.ny * y - lines.offset * w)


def _gains(lines: Lines, point: np.ndarray) -> np.ndarray:
    """What turns misses into errors. A point beside a segment is as if at its end."""
    x, y, w = point
    dx, dy = x - w * lines.x, y - w * lines.y
    return 1 / (np.maximum(np.sqrt(dx * dx + dy * dy), abs(w) * lines.half) * lines.slack)


def _meeting_point(lines: Lines, weights: np.ndarray) -> np.ndarray:
    """Give the unit vector that minimises the sum of the squared, weighted misses."""
    rows = np.array([lines.nx, lines.ny, -lines.offset]) * weights
    return np.linalg.eigh(np.einsum("in,jn->ij", rows, rows))[1][:, 0]
