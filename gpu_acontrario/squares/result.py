"""Detected squares."""

from dataclasses import dataclass

from gpu_acontrario.backend.devices import home
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.core.detections import Detections


@dataclass(frozen=True, eq=False, repr=False)
class Squares(Detections):
    """Black squares, largest first. Slice or mask it to select some.

    Attributes
    ----------
    log10_nfa : (m,) float64
        Decimal logarithm of the Number of False Alarms.
    boxes : (m, 4) float64
        x_min, y_min, x_max, y_max of the outline. Pixel centres are at integers, so these are at
        halves.
    side : (m,) int32
        In pixels.
    image_shape : tuple of int
    threshold, p : float
        The grey level below which a pixel is black, and the chance of that in noise.
    epsilon, log10_n_tests : float
        The detector's bound, and the number of tests that each NFA accounts for.
    """

    boxes: Array
    side: Array
    image_shape: tuple[int, int]
    threshold: float
    p: float
    epsilon: float
    log10_n_tests: float

    _measures = ("side",)
    _settings = "threshold", "p"

    @property
    def curves(self) -> Array:
        """(m, 5, 2): the outlines as closed polylines."""
        corners = home(self.boxes).xp.asarray([[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]])
        return self.boxes[:, corners]
