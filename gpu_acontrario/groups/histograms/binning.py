"""Count raw values in bins that their rounding cannot turn into modes."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.groups.histograms.bins import MAX_BINS
from gpu_acontrario.groups.histograms.lattice import MOST_POINTS, OFF, Lattice, lattice_of

_FEWEST, _MOST = 8, 256  # bins, by default
_SPARSEST = 8  # bins for each row; a sparser table lists values, not bins

type Span = tuple[float, float]


class Tally(NamedTuple):
    """Sorted distinct values, and how often each was seen."""

    values: np.ndarray
    counts: np.ndarray
    counted: bool  # whether the source was a histogram already
    origin: str  # for messages


class Binned(NamedTuple):
    counts: np.ndarray
    edges: np.ndarray
    left_out: int  # objects outside the span


def bin_values(tally: Tally, bins: int | None, span: Span | None, circular: bool) -> Binned:
    """Count values in at most `bins` bins. A circle's span is a turn."""
    values = tally.values
    if not len(values):
        raise ValueError("There are no values to count.")
    with np.errstate(over="ignore", invalid="ignore"):
        edges = _edges(tally, bins, span, circular)
        if not (np.diff(edges) > 0).all():
            raise ValueError(
                f"Values from {values[0]:.17g} to {values[-1]:.17g} are too large for their "
                "bins to be told apart. Subtract an offset, or use a larger unit."
            )
    if circular:
        turned = np.minimum(edges[0] + (values - edges[0]) % np.ptp(edges), edges[-1])
        values = np.where((values < edges[0]) | (values > edges[-1]), turned, values)
    counts = np.histogram(values, edges, weights=tally.counts)[0]
    return Binned(counts, edges, int(tally.counts.sum() - counts.sum()))


def _edges(tally: Tally, bins: int | None, span: Span | None, circular: bool) -> np.ndarray:
    """Give rounded values edges half way between their steps.

    Each bin but the last gets as many steps. Else the fuller ones would become modes.
    """
    low, high = span or tally.values[[0, -1]].tolist()
    if low == high:
        return np.array([low - 0.5, low + 0.5])
    lattice = lattice_of(tally.values, tally.counts, listed=tally.counted)
    bins = bins or _usual_bins(tally, lattice)
    if not (lattice and 1 - OFF <= (high - low) / lattice.step <= MOST_POINTS):
        return np.linspace(low, high, bins + 1)
    reach = OFF if span else 0.5  # a stray value at an end belongs to the nearest point
    first, last = math.ceil(lattice.place(low) - reach), math.floor(lattice.place(high) + reach)
    points = round((high - low) / lattice.step) if circular and span else last - first + 1
    places = np.append(np.arange(0, points, -(-points // bins)), points)
    edges = lattice.origin + lattice.step * (first + places - 0.5)
    if circular and span:
        edges[-1] = edges[0] + (high - low)
    return edges


def _usual_bins(tally: Tally, lattice: Lattice | None) -> int:
    """A table of counts keeps its own bins, if its values are evenly spaced."""
    rows = len(tally.values)
    if tally.counted and lattice and np.ptp(tally.values) < lattice.step * _SPARSEST * rows:
        return MAX_BINS
    return min(max(math.ceil(2 * math.sqrt(tally.counts.sum())), _FEWEST), _MOST)
