"""From the caller's points to the distinct places that are tested, and back."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.core.ragged import Ragged
from gpu_acontrario.points.family import Box

_TELLING_REPEATS = 3  # If rounding would cause fewer, it is too fine to cause alignments.


class Places(NamedTuple):
    """Distinct positions on the host, in a frame of their own where most lie within 1 of 0."""

    xy: np.ndarray
    domain: Box
    origin: np.ndarray  # of the frame, in the caller's units
    unit: float
    of_point: np.ndarray  # the place of each of the caller's points

    def points_at(self, groups: list[np.ndarray]) -> Ragged:
        """Give the numbers of the caller's points at each list of places, in its order."""
        places = np.concatenate([np.empty(0, np.int64), *groups])
        copies = np.bincount(self.of_point)
        stops = np.concatenate([[0], copies[places].cumsum()])
        shifts = copies.cumsum()[places] - stops[1:]
        by_place = np.argsort(self.of_point, kind="stable")
        points = by_place[np.arange(stops[-1]) + shifts.repeat(copies[places])]
        bounds = stops[np.cumsum([0, *map(len, groups)])]
        return Ragged(points, bounds[:-1], bounds[1:])


def find_places(points: np.ndarray, domain: Box, resolution: float | None) -> Places:
    """Merge repeated points, or spread them over their cells if they were rounded."""
    xy, of_point, copies = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    corners = np.reshape(domain, (2, 2))
    if len(xy) < 2:
        return Places(np.zeros_like(xy), domain, corners[0], 1.0, of_point)
    step = _rounding_step(xy, copies) if resolution is None else np.full(2, resolution)
    if step.any():
        # Uniform points that were rounded become uniform again. Sorting them first, and the fixed
        # seed, make the result a function of the set of points.
        order = np.argsort(of_point, kind="stable")
        xy = points[order] + step * np.random.default_rng(0).uniform(-0.5, 0.5, points.shape)
        of_point = np.argsort(order)
        cells = points.min(axis=0) - step / 2, points.max(axis=0) + step / 2
        corners = np.array([np.minimum(corners[0], cells[0]), np.maximum(corners[1], cells[1])])
    # A few strays must not squeeze the rest into one cell of the views.
    origin = np.quantile(xy, [0.03, 0.97], axis=0, method="nearest").mean(axis=0)
    radii = np.hypot(*(xy - origin).T)
    unit = float(np.clip(1.5 * np.quantile(radii, 0.94), 1e-6 * radii.max(), radii.max()))
    left, bottom, right, top = ((corners - origin) / unit).ravel().tolist()
    return Places((xy - origin) / unit, (left, bottom, right, top), origin, unit, of_point)


def _rounding_step(xy: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Give the steps of the grid that the points lie on, if they repeat as rounded points would.

    A real lattice lies on a grid too, but its nodes are taken once each. It gets zeros.
    """
    gaps = [np.diff(np.unique(values)) for values in xy.T]
    if not all(map(len, gaps)):
        return np.zeros(2)
    step, extent = np.array([gap.min() for gap in gaps]), np.ptp(xy, axis=0)
    n = copies.sum() // np.gcd.reduce(copies)  # a table that was pasted twice is not rounded
    chance = np.prod(step / (extent + step))  # of each cell
    if n * n * chance / 2 < _TELLING_REPEATS:
        return np.zeros(2)
    empty = math.exp(n * math.log1p(-chance)) / chance
    expected = n - (1 / chance - empty)
    least = max(expected - 3 * math.sqrt(min(expected, empty)), 2)
    return step * (n - len(xy) >= least)
