"""Detected modes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import cpu, home, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.image import as_array
from gpu_acontrario.core.result import Result
from gpu_acontrario.groups.histograms.bins import Axis, Histogram


@dataclass(frozen=True, eq=False, repr=False)
class Modes(Result):
    """Runs of bins that hold too many objects, most meaningful first. Slice it to select some.

    Attributes
    ----------
    log10_nfa : (k,) float64
        Decimal logarithm of the Number of False Alarms.
    intervals : (k, 2) int64, or (k, 2, 2) for two attributes
        The first bin and the last, from 0. An arc that wraps round a circle has first > last.
        With two attributes, ``intervals[:, 0]`` and ``intervals[:, 1]`` are the boxes' sides.
    counts : (k,) int64
    expected : (k,) float64
        The mean count under the background; the largest that a decreasing law can give.
    histogram : Histogram
        On the host: its `counts`, their `total`, and `axes`, each with its `edges`, `law` and
        `circular`.
    epsilon : float
    """

    intervals: Array
    counts: Array
    expected: Array
    histogram: Histogram
    epsilon: float

    @property
    def bounds(self) -> Array:
        """The lower edge of each first bin and the upper of each last, shaped like `intervals`."""
        boxes, axes = boxes_of(self), self.histogram.axes
        sides = [axis.edges[boxes[:, i] + (0, 1)] for i, axis in enumerate(axes)]
        return home(self.intervals).asarray(np.stack(sides, 1).reshape(self.intervals.shape))

    @property
    def log10_n_tests(self) -> float:
        """The decimal logarithm of the number of intervals, or boxes, tested."""
        return math.log10(self.histogram.n_tests)

    def label(self, values: ArrayLike) -> Array:
        """Give the row of this result that holds each value, or -1.

        Parameters
        ----------
        values : array of any shape, or of shape (..., 2) for two attributes
            They fall into bins as in `np.histogram`. On a circle they may be any turns off.
            NaN and masked values get -1.

        Returns
        -------
        int64 array
            Where `values` lives. If rows overlap, the first wins.
        """
        if np.ma.is_masked(values):
            values = np.ma.filled(np.ma.asarray(values, float), np.nan)
        array, axes = as_array(values, "values"), self.histogram.axes
        if len(axes) == 2 and array.shape[-1:] != (2,):
            raise ValueError(
                f"values must have shape (n, 2) for two attributes, got {array.shape}. "
                "Join them with np.column_stack([first, second])."
            )
        backend, columns = home(array), array.reshape(-1, len(axes)).T
        owners = np.pad(self.histogram.owners(boxes_of(self)), 1, constant_values=-1)
        places = tuple(_place(backend, *pair) for pair in zip(columns, axes, strict=True))
        shape = array.shape[:-1] if len(axes) == 2 else array.shape
        return backend.asarray(owners)[places].reshape(shape)[()]

    def __repr__(self) -> str:
        bins = " x ".join(map(str, self.histogram.counts.shape))
        sizes = f"{len(self)} in {bins} bins, {self.histogram.total} objects"
        return f"<Modes: {sizes}, epsilon {self.epsilon:g}>"


def _place(backend: Backend, values: Array, axis: Axis) -> Array:
    """Number the bins from 1, with 0 below them and one more above."""
    xp, values, (low, high) = backend.xp, values.astype(np.float64), axis.edges[[0, -1]].tolist()
    if axis.circular and axis.size:
        with np.errstate(invalid="ignore"):
            turned = xp.minimum(low + (values - low) % (high - low), high)
        values = xp.where((values < low) | (values > high), turned, values)
    edges = np.append(axis.edges[:-1], np.nextafter(high, math.inf))  # the last bin is closed
    return xp.searchsorted(backend.asarray(edges), values, side="right")


def boxes_of(modes: Modes) -> np.ndarray:
    """Give the intervals on the host, as (k, axes, 2)."""
    return cpu().asarray(modes.intervals).reshape(len(modes), len(modes.histogram.axes), 2)


def on_host(modes: Any) -> Modes:
    """Check an argument that must be modes, and bring it to the host."""
    if not isinstance(modes, Modes):
        raise TypeError(f"modes must come from detect_modes, got {type(modes).__name__}.")
    return move(modes, cpu())
