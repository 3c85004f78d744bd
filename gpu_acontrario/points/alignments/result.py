"""Detected alignments of points."""

from dataclasses import dataclass

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.core.ragged import Ragged
from gpu_acontrario.core.result import Result
from gpu_acontrario.points.family import Box


@dataclass(frozen=True, eq=False, repr=False)
class PointAlignments(Result):
    """Rows of points, most meaningful first. Slice or mask it to select some.

    Attributes
    ----------
    log10_nfa : (m,) float64
        Decimal logarithm of the Number of False Alarms.
    endpoints : (m, 4) float64
        x1, y1, x2, y2: two of the points, or a strip's axis between its outermost members.
    width : (m,) float64
        Of the rectangle or strip, in the units of the points.
    members : sequence of int64 arrays
        The rows of the input that make each alignment, from (x1, y1) to (x2, y2).
    domain, n_points, method, epsilon, log10_n_tests
        The detector's input and settings, and the number of tests that each NFA accounts for.
    window : (m,) float64
        The width over which the local density was estimated. None for strips, as are the next.
    window_counts : (m,) int64
        The points in the boxes, plus twice those in the fuller side of the window.
    boxes, occupied : (m,) int64
        How many boxes the rectangle was cut into, and how many of them hold a point.
    """

    endpoints: Array
    width: Array
    members: Ragged
    domain: Box
    n_points: int
    method: str
    epsilon: float
    log10_n_tests: float
    window: Array = None
    window_counts: Array = None
    boxes: Array = None
    occupied: Array = None

    @property
    def counts(self) -> Array:
        """(m,) numbers of members."""
        return self.members.stops - self.members.starts

    def __repr__(self) -> str:
        return (
            f"<PointAlignments: {len(self)} among {self.n_points} points, by {self.method}, "
            f"epsilon {self.epsilon:g}>"
        )
