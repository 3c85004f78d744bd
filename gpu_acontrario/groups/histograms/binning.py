"""Count raw values in bins that their rounding cannot turn into modes."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.groups.histograms.bins import MAX_BINS

_FEWEST, _MOST = 8, 256  # bins, by default
_SPARSEST = 8  # bins for each row; a sparser table lists values, not bins
_OFF = 0.05  # steps by which a printed value may miss its place


class Binned(NamedTuple):
    counts: np.ndarray
    edges: np.ndarray
    left_out: int  # objects outside the span


def usual_bins(n_values: float) -> int:
    return min(max(math.ceil(2 * math.sqrt(n_values)), _FEWEST), _MOST)


def own_bins(distinct: np.ndarray) -> int | None:
    """Give enough bins to keep those of a table of counts, if its values are evenly spaced."""
    step = _step_of(distinct)
    return MAX_BINS if step and np.ptp(distinct) < step * _SPARSEST * len(distinct) else None


def _step_of(distinct: np.ndarray) -> float | None:
    """Give the step to which sorted values were rounded, if they were."""
    gaps, offsets = np.diff(distinct), distinct - distinct[:1]
    if not len(gaps) or offsets[-1] > 1e12 * gaps.min():
        return None
    step = offsets[-1] / np.rint(gaps / gaps.min()).sum()
    return float(step) if abs(offsets / step - np.rint(offsets / step)).max() <= _OFF else None


def bin_values(
    distinct: np.ndarray,
    weights: np.ndarray,
    bins: int,
    span: tuple[float, float] | None,
    circular: bool,
) -> Binned:
    """Count sorted values, each `weights` times, in at most `bins` bins. A circle's span is a turn.

    Values on a lattice get edges half way between its points, and as many points in each bin but
    the last. Else some bins would hold one point more than their neighbours.
    """
    low, high = span or distinct[[0, -1]].tolist()
    step = _step_of(distinct) or (1.0 if low == high else None)
    if step and (span is None or high - low >= step):
        period = high - low
        first = distinct[0] + step * math.ceil((low - distinct[0]) / step - _OFF)
        points = math.floor((high - first) / step + _OFF) + 1
        points = round(period / step) if circular and span else points
        places = np.append(np.arange(0, points, -(-points // bins)), points)
        edges = first + step * (places - 0.5)
        if circular and span:
            edges[-1] = edges[0] + period
    else:
        edges = np.linspace(low, high, bins + 1)
    if circular:
        turned = np.minimum(edges[0] + (distinct - edges[0]) % np.ptp(edges), edges[-1])
        distinct = np.where((distinct < edges[0]) | (distinct > edges[-1]), turned, distinct)
    counts = np.histogram(distinct, edges, weights=weights)[0]
    return Binned(counts, edges, int(weights.sum() - counts.sum()))
