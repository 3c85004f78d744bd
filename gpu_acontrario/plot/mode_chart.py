"""A histogram and its modes, on a sheet."""

import itertools

import numpy as np

from gpu_acontrario.groups.histograms.bins import Axis
from gpu_acontrario.groups.histograms.result import Modes, boxes_of
from gpu_acontrario.plot.sheet import BLACK, Sheet, shades

_HEADROOM = 1.05
_MOST_BARS = 2048
_MOST_SHOWN = 2000  # rows; more only cover each other


def bar_heights(modes: Modes) -> np.ndarray:
    """Give the counts of one attribute for each mean width of a bin, so that areas are counts."""
    return modes.histogram.counts / np.diff(modes.histogram.axes[0].ruler)


def mode_boxes(modes: Modes, top: float) -> tuple[np.ndarray, np.ndarray]:
    """Give rows of x_min, y_min, x_max, y_max and the mode of each, the most meaningful last.

    One attribute gets bands from 0 to `top`. An arc that wraps gets two.
    """
    boxes, rows, intervals = [], [], boxes_of(modes)
    for row in np.argsort(modes.log10_nfa, kind="stable")[:_MOST_SHOWN][::-1]:
        sides = list(map(_spans, modes.histogram.axes, intervals[row]))
        heights = sides[1] if len(sides) == 2 else [(0, top)]
        for (left, right), (bottom, upper) in itertools.product(sides[0], heights):
            boxes.append((left, bottom, right, upper))
            rows.append(row)
    return np.reshape(boxes, (-1, 4)), np.array(rows, int)


def _spans(axis: Axis, interval: np.ndarray) -> list[tuple[float, float]]:
    first, last = interval
    low, high = axis.edges[first], axis.edges[last + 1]
    return [(low, high)] if first <= last else [(low, axis.edges[-1]), (axis.edges[0], high)]


def chart_modes(modes: Modes, title: str = "", side: int = 900) -> Sheet:
    """Lay out modes that are on the host: behind their histogram's outline, or as boxes."""
    x, *more = (axis.edges for axis in modes.histogram.axes)
    if more:
        sheet, top = Sheet((x[0], more[0][0], x[-1], more[0][-1]), title, side, aspect=1), 0.0
    else:
        heights = bar_heights(modes)
        top = float(np.ceil(_HEADROOM * heights.max(initial=1)))
        sheet = Sheet((x[0], 0, x[-1], top), title, side, aspect=0.5)
        # Bars thinner than a pixel are drawn as the highest of their group.
        starts = np.arange(0, len(heights), -(-len(heights) // _MOST_BARS))
        tops, edges = np.maximum.reduceat(heights, starts), np.append(x[starts], x[-1])
        corners = np.column_stack([edges.repeat(2)[1:-1], tops.repeat(2)])
        sheet.add_lines(np.hstack([corners[:-1], corners[1:]]), [BLACK] * (len(corners) - 1))
    boxes, rows = mode_boxes(modes, top)
    sheet.add_boxes(boxes, shades(modes.log10_nfa[rows], modes.epsilon))
    return sheet
