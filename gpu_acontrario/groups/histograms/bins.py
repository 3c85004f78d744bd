"""A checked histogram, and what the background says of its bins. It is small, so on the host."""

import functools
import itertools
import math
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.core import options
from gpu_acontrario.core.image import as_array

type Background = Literal["uniform", "decreasing"]

MAX_BINS = 2**16
MAX_TOTAL = 10**12  # rounding stays far below one object
_SAME_WIDTH = 1e-4  # of a bin; edges in float32 are no better


class Axis(NamedTuple):
    """One attribute of the objects."""

    edges: np.ndarray
    law: Background
    circular: bool

    @property
    def size(self) -> int:
        return len(self.edges) - 1

    @property
    def n_intervals(self) -> int:
        n = self.size
        return n * (n - 1) + 1 if self.circular else n * (n + 1) // 2

    @property
    def ruler(self) -> np.ndarray:
        """The edges from 0, in mean widths. Equal bins get whole numbers, so that ties are ties."""
        whole, offsets = np.arange(self.size + 1.0), self.edges - self.edges[0]
        measured = offsets / (offsets[-1] or 1) * self.size
        return whole if abs(measured - whole).max() <= _SAME_WIDTH else measured

    def unrolled(self, running: np.ndarray) -> np.ndarray:
        """Take running totals twice round a circle, so that an arc is a difference of two."""
        return np.concatenate([running, running[1:] + running[-1]]) if self.circular else running

    def stops(self, intervals: np.ndarray) -> np.ndarray:
        """Give the unrolled edge that closes each (first, last)."""
        first, last = intervals.T
        return last + 1 + self.size * (last < first)

    def shares(self, intervals: np.ndarray) -> np.ndarray:
        """Give the largest mass that the background can put in each (first, last)."""
        ruler, stops = self.unrolled(self.ruler), self.stops(intervals)
        whole = ruler[stops] if self.law == "decreasing" else ruler[self.size]
        return np.minimum((ruler[stops] - ruler[intervals[:, 0]]) / whole, 1)

    def fitted(self, counts: np.ndarray) -> np.ndarray:
        """Give the weight of each bin under the background law that fits these counts best."""
        widths = np.diff(self.ruler)
        if self.law == "uniform" or not counts.any():
            return widths
        return widths * monotone_fit(counts / widths, rising=False, weights=widths)


class Histogram(NamedTuple):
    """Counts, with an axis for each attribute."""

    counts: np.ndarray  # int64
    axes: tuple[Axis, ...]

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def n_tests(self) -> int:
        return max(math.prod(axis.n_intervals for axis in self.axes), 1)

    def fits(self) -> list[np.ndarray]:
        """Give `Axis.fitted` for each axis."""
        margins = (np.moveaxis(self.counts, i, 0) for i in range(len(self.axes)))
        sums = (margin.sum(axis=tuple(range(1, margin.ndim))) for margin in margins)
        return [axis.fitted(counts) for axis, counts in zip(self.axes, sums, strict=True)]

    def running(self, values: np.ndarray) -> np.ndarray:
        """Give the sums of `values` below each corner of the unrolled bins."""
        for i, axis in enumerate(self.axes):
            values = np.concatenate([values] * (1 + axis.circular), axis=i).cumsum(axis=i)
        return np.pad(values, (1, 0))

    def sums(self, values: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """Add up `values` in each of the (k, axes, 2) boxes."""
        running, total = self.running(values), np.zeros(len(boxes), values.dtype)
        ends = [(boxes[:, i, 0], axis.stops(boxes[:, i])) for i, axis in enumerate(self.axes)]
        for sides in itertools.product((1, 0), repeat=len(ends)):
            corner = tuple(pair[side] for pair, side in zip(ends, sides, strict=True))
            total += (-1) ** sides.count(0) * running[corner]
        return total

    def window(self, box: np.ndarray) -> tuple[np.ndarray, ...]:
        """Give the index of the bins in one (axes, 2) box."""
        runs = (
            np.arange(side[0], int(axis.stops(side))) % axis.size
            for side, axis in zip(box, self.axes, strict=True)
        )
        return np.ix_(*runs)

    def owners(self, boxes: np.ndarray) -> np.ndarray:
        """Give for each bin the first of these boxes that holds it, or -1."""
        owners = np.full(self.counts.shape, -1)
        for row in reversed(range(len(boxes))):
            owners[self.window(boxes[row])] = row
        return owners


def outer(factors: list[np.ndarray]) -> np.ndarray:
    """Multiply an array for each axis into one with the histogram's shape."""
    return functools.reduce(np.multiply.outer, factors)


def monotone_fit(values: np.ndarray, *, rising: bool, weights: Any = None) -> np.ndarray:
    """Give Grenander's estimate: the monotone sequence nearest to `values`."""
    from scipy.optimize import isotonic_regression  # slow to import

    return isotonic_regression(values, weights=weights, increasing=rising).x


def as_counts(histogram: Any) -> np.ndarray:
    """Check counts, of any shape, and give a copy as int64 on the host."""
    if isinstance(histogram, tuple) and len(set(map(np.shape, histogram))) > 1:
        raise ValueError("histogram must be the counts alone: counts, edges = np.histogram(...).")
    if np.ma.is_masked(histogram):
        raise ValueError("histogram has masked bins. Fill them, or slice them off.")
    counts = cpu().asarray(as_array(histogram, "histogram"))
    if not (whole := are_counts(counts)).all():
        where = np.argwhere(~np.atleast_1d(whole))[0]
        raise ValueError(
            f"histogram must hold counts, whole and not negative, but bin "
            f"{', '.join(map(str, where))} holds {counts[~whole][0]}. Count the values with "
            "np.histogram, without density or weights."
        )
    if (total := counts.sum(dtype=float)) > MAX_TOTAL:
        raise ValueError(f"histogram counts {total:.3g} objects, over the limit of 10**12.")
    return counts.astype(np.int64)


def are_counts(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values >= 0) & (np.floor(values) == values)


def as_histogram(histogram: Any, law: Any, circular: Any, edges: Any) -> Histogram:
    """Check the arguments of `detect_modes` that describe the histogram."""
    counts = as_counts(histogram)
    if counts.ndim == 2 and counts.shape[1] == 1 and (edges is None or np.ndim(edges[0]) == 0):
        counts = counts[:, 0]  # as cv2.calcHist and a one-column table give
    if counts.ndim not in (1, 2):
        raise ValueError(f"histogram must have one axis or two, got the shape {counts.shape}.")
    if counts.ndim == 1:
        return Histogram(counts, (_axis(len(counts), law, circular, edges),))
    if edges is not None and not (isinstance(edges, tuple | list) and len(edges) == 2):
        raise ValueError("edges must be a pair of arrays for a histogram with two axes.")
    settings = _pair("law", law), _pair("circular", circular), _pair("edges", edges)
    return Histogram(counts, tuple(map(_axis, counts.shape, *settings)))


def _pair(name: str, value: Any) -> Any:
    if not isinstance(value, tuple | list):
        return value, value
    if len(value) != 2:
        raise ValueError(f"{name} must be one value, or one for each of two axes, got {value!r}.")
    return value


def _axis(size: int, law: Any, circular: Any, edges: Any) -> Axis:
    options.choice("law", law, get_args(Background.__value__))
    if not isinstance(circular, bool | np.bool_):
        raise ValueError(f"circular must be True or False, got {circular!r}.")
    if circular and law == "decreasing":
        raise ValueError("law must be 'uniform' on a circle, where no law decreases.")
    if edges is None:
        return Axis(np.arange(size + 1) - 0.5, law, bool(circular))
    edges = cpu().asarray(as_array(edges, "edges")).astype(np.float64)
    if edges.shape != (size + 1,):
        raise ValueError(f"edges must have shape ({size + 1},) for {size} bins, got {edges.shape}.")
    if not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise ValueError("edges must be finite and increasing.")
    return Axis(edges, law, bool(circular))
