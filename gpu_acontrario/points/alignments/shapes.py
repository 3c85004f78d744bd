"""The rectangles, windows and boxes tried around a pair of points, and the test of one of them.

A point is at (u, v) from a pair: u runs from 0 to 1 between its ends, and v across, in the same
unit. A shape's load is -log(1 - p1), about the mean number of points in a box under the local
density. The tail rises with it, so loads can be compared before any tail is computed.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, Record, helper, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.points.alignments.area import area_inside
from gpu_acontrario.points.family import Box
from gpu_acontrario.points.scores import masses_for
from gpu_acontrario.probability.binomial import log_tail
from gpu_acontrario.probability.elementary import exp, log, log1p

MOST_BOXES = 62  # with a half box at each end, they are the bits of a word
NUDGE = 1e-6  # Lattices put points on edges. Rounding must not choose their side.
_COUNTS = range(MOST_BOXES + 1)
_LOG_WAYS = np.log([[max(float(math.comb(c, b)), 1) for b in _COUNTS] for c in _COUNTS])


class Shapes(NamedTuple):
    """Sizes by falling order, in units of the pair's length. Loops over tuples are unrolled."""

    half_widths: tuple[float, ...]
    half_windows: tuple[float, ...]
    inverse_windows: tuple[float, ...]  # 1 / half_windows
    half_lengths: tuple[float, ...]  # of each row of boxes
    boxes: tuple[float, ...]
    n_windows: Array  # for each width, how many windows are wide enough
    limits: Array  # [row of boxes, occupied]: the load below which that is meaningful
    log_n_tests: float


def make_shapes(
    backend: Backend,
    widths: np.ndarray,
    windows: np.ndarray,
    boxes: np.ndarray,
    window_ratio: float,
    n_points: int,
    epsilon: float,
) -> Shapes:
    """Take sizes by falling order, for at least two points."""
    log_n_tests = math.log(math.comb(n_points, 2) * len(widths) * len(windows) * len(boxes))
    limits = np.zeros((len(boxes), MOST_BOXES + 1))
    for row, c in zip(limits, boxes.tolist(), strict=True):
        chances = masses_for(cpu(), c, np.arange(c + 1), math.log(epsilon) - log_n_tests)
        row[: c + 1] = -np.log1p(-chances.clip(max=1 - 1e-16))
    n_windows = (windows * (1 + NUDGE) >= window_ratio * widths[:, None]).sum(axis=1)
    sizes = widths / 2, windows / 2, 2 / windows, boxes / (boxes + 1) / 2, boxes * 1.0
    tuples = (tuple(size.tolist()) for size in sizes)
    tables = backend.asarray(n_windows), backend.asarray(limits)
    return Shapes._make([*tuples, *tables, log_n_tests])


class Axis(NamedTuple):
    """A pair of points: the first, and the step to the second."""

    x: float
    y: float
    dx: float
    dy: float
    inverse: float  # of the squared length


@helper
def axis_of(xy: Array, first: int, second: int) -> Axis:
    x, y = xy[first, 0], xy[first, 1]
    dx, dy = xy[second, 0] - x, xy[second, 1] - y
    return Axis(x, y, dx, dy, 1 / (dx * dx + dy * dy))


@helper
def locate(axis: Axis, xy: Array, point: int) -> tuple[float, float]:
    """Give (u, v). A point on the edge of a box goes to the next, and one on a side is inside."""
    x, y = xy[u64(point), 0] - axis.x, xy[u64(point), 1] - axis.y
    u = (x * axis.dx + y * axis.dy) * axis.inverse + NUDGE
    return u, (y * axis.dx - x * axis.dy) * (axis.inverse * (1 - NUDGE))


@helper
def in_rectangle(u: float, v: float, half_width: float) -> bool:
    """The rectangle holds both ends of its pair."""
    return (u >= 0) & (u <= 1 + 2 * NUDGE) & (abs(v) <= half_width)


@helper
def depth(distance: float, bounds: tuple[float, ...]) -> int:
    """Count the bounds that `distance` is within."""
    count = 0
    for i in range(len(bounds)):
        count += distance <= bounds[i]
    return u64(count)


@helper
def box_bit(u: float, boxes: float) -> int:
    """Bit 0 is the half box at the first end."""
    return u64(1) << u64(int(u * (boxes + 1) + 0.5))


@helper
def count_occupied(bits: int, boxes: float) -> int:
    """Count the bits of whole boxes."""
    return count_bits(bits & ((u64(2) << u64(int(boxes))) - u64(2)))


@helper
def count_bits(bits: int) -> int:
    """Compilers know this sum as one instruction."""
    bits -= (bits >> u64(1)) & u64(0x5555555555555555)
    bits = (bits & u64(0x3333333333333333)) + ((bits >> u64(2)) & u64(0x3333333333333333))
    bits = (bits + (bits >> u64(4))) & u64(0x0F0F0F0F0F0F0F0F)
    return (bits * u64(0x0101010101010101)) >> u64(56)


@helper
def load_of(
    shapes: Shapes, domain: Box, axis: Axis, width: int, window: int, row: int, around: int
) -> float:
    """Give the load of a shape whose window holds `around` points, the n* of the paper.

    The window is narrowed to the area that its fuller side has inside the domain. Otherwise the
    void outside would pass for a low density, and a thin domain would be one alignment.
    """
    inner, outer = shapes.half_widths[width], shapes.half_windows[window]
    length = 2 * shapes.half_lengths[row]
    x, y = axis.x + (1 - length) / 2 * axis.dx, axis.y + (1 - length) / 2 * axis.dy
    area = 0.0
    for side in (-1.0, 1.0):
        nx, ny = -side * axis.dy, side * axis.dx
        along = length * axis.dx, length * axis.dy
        across = (outer - inner) * nx, (outer - inner) * ny
        area = max(area, area_inside(domain, x + inner * nx, y + inner * ny, *along, *across))
    reach = inner + area * axis.inverse / length
    return -float(around) * log1p(-inner / (reach * shapes.boxes[row]))


@helper
def log_nfa(shapes: Shapes, row: int, occupied: int, load: float) -> float:
    return shapes.log_n_tests + log_tail(shapes.boxes[row], float(occupied), 1 - exp(-load))


@helper
def least_log_nfa(shapes: Shapes, row: int, occupied: int, load: float) -> float:
    """Bound `log_nfa` from below, at this load or any above, by the first term of the tail."""
    chance, empty = load / (1 + load * (6 + load) / 12), shapes.boxes[row] - occupied
    if chance == 0:
        return -math.inf
    ways = _LOG_WAYS[u64(int(shapes.boxes[row])), occupied]
    return shapes.log_n_tests + ways + occupied * log(chance) - empty * load - NUDGE


@helper
def exact_log_nfa(shapes: Shapes, domain: Box, axis: Axis, pair: Record) -> float:
    """A record keeps its score in single precision, and all that it takes to compute it again."""
    load = load_of(shapes, domain, axis, pair.width, pair.window, pair.row, pair.around)
    return log_nfa(shapes, pair.row, pair.occupied, load)
