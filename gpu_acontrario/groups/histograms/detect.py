"""The mode detector."""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.detections import log_goal
from gpu_acontrario.groups.histograms.bins import MAX_BINS, Background, Histogram, as_histogram
from gpu_acontrario.groups.histograms.boxes import MAX_CELLS, find_boxes
from gpu_acontrario.groups.histograms.intervals import find_intervals
from gpu_acontrario.groups.histograms.result import Modes
from gpu_acontrario.probability.elementary import LN10

type Keep = Literal["modes", "maximal", "meaningful"]


def detect_modes(
    histogram: ArrayLike,
    *,
    law: Background | Sequence[Background] = "uniform",
    circular: bool | Sequence[bool] = False,
    keep: Keep = "modes",
    edges: Any = None,
    epsilon: float = 1.0,
    device: Device | None = None,
) -> Modes:
    """Find the runs of bins that hold too many objects to be an accident.

    Parameters
    ----------
    histogram : array of shape (n,), or (n, m) for two attributes
        Counts, as `np.histogram` and `np.histogram2d` give them: at most 65,536 bins, or 4,096
        for two attributes, and 10**12 objects. `law`, `circular` and `edges` may then be pairs.
    law : {"uniform", "decreasing"}
        The background. Grey levels and directions are uniform in noise. Areas and lengths follow
        some decreasing law, and it does not matter which.
    circular : bool
        Whether the last bin touches the first, as for directions or hours of the day.
    keep : {"modes", "maximal", "meaningful"}
        "maximal" keeps the intervals that none inside or around them beats, which can merge or
        hide peaks. "modes" does so among those that contain no gap, an interval with meaningfully
        few objects. "meaningful" keeps all, up to 2**22.
    edges : array of shape (n + 1,), optional
        The edges of the bins, for `Modes.label` and `Modes.bounds`. The background is a law on
        the values, so a wider bin expects more. By default bin i is centred on i.
    epsilon : float
        Bound on the mean number of detections when the objects are drawn from the background.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. The result does not depend on it.

    Returns
    -------
    Modes
        Possibly empty; its arrays live where `histogram` does.

    Notes
    -----
    Bins a to b, counted from 1, that hold k of M objects have
    ``NFA = n (n + 1) / 2 * P[Binomial(M, p) >= k]``, where p is (b - a + 1) / n under the uniform
    law and (b - a + 1) / b under the decreasing one. A circle has n (n - 1) + 1 arcs. A box
    multiplies the numbers of tests and the p of its sides.

    References
    ----------
    Desolneux, "A probabilistic grouping principle to go from pixels to visual structures", 2011.

    Examples
    --------
    >>> modes = detect_modes([2, 3, 30, 42, 28, 4, 2, 3, 1, 25, 33, 2, 1, 2, 3, 1])
    >>> modes.intervals.tolist(), modes.label([3, 7, 10]).tolist()
    ([[2, 4], [9, 10]], [0, -1, 1])
    """
    checked = as_histogram(histogram, law, circular, edges)
    options.choice("keep", keep, get_args(Keep.__value__))
    epsilon = options.positive("epsilon", epsilon)
    if checked.counts.size > (limit := MAX_BINS if len(checked.axes) == 1 else MAX_CELLS):
        raise ValueError(
            f"histogram has {' x '.join(map(str, checked.counts.shape))} bins, over the limit of "
            f"{limit:,}. Count the values in fewer bins, with np.histogram or np.histogram2d."
        )
    return compute(lambda b: modes_of(b, checked, keep, epsilon), device, like=histogram)


def modes_of(backend: Backend, histogram: Histogram, keep: str, epsilon: float) -> Modes:
    """Detect on `backend`. The result is on the host."""
    axes, n_tests = histogram.axes, histogram.n_tests
    # However large epsilon is, a count that is reached half the time is no mode.
    goal = log_goal(min(epsilon, n_tests / 2), n_tests)
    boxes, scores = np.empty((0, len(axes), 2), np.int64), np.empty(0)
    if histogram.total:
        find = find_intervals if len(axes) == 1 else find_boxes
        boxes, scores = find(backend, histogram, keep, goal)
    order = np.lexsort([*boxes.reshape(-1, 2 * len(axes)).T[::-1], scores])
    boxes, log10_nfa = boxes[order], scores[order] / LN10 + math.log10(n_tests)
    shares = np.prod([axis.shares(boxes[:, i]) for i, axis in enumerate(axes)], axis=0)
    counts, intervals = (
        histogram.sums(histogram.counts, boxes),
        boxes[:, 0] if len(axes) == 1 else boxes,
    )
    return Modes(log10_nfa, intervals, counts, histogram.total * shares, histogram, epsilon)
