"""Detected alignments."""

from dataclasses import dataclass

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.core.detections import Straight


@dataclass(frozen=True, eq=False, repr=False)
class Alignments(Straight):
    """Alignments, most meaningful first. Slice or mask it to select some.

    Attributes
    ----------
    log10_nfa : (m,) float64
        Decimal logarithm of the Number of False Alarms.
    endpoints : (m, 4) float64
        x1, y1, x2, y2, with pixel centres at integers. Walking from the first point to the
        second on the screen, the darker side is on the right.
    precision : (m,) float64
        The chance p that a sample of noise is aligned: the angle tolerance over pi, unless
        calibration has raised it.
    n_samples, n_aligned : (m,) int32
        The samples from end to end, and those that are aligned. After exclusion, samples that a
        more meaningful alignment has claimed do not count as aligned.
    image_shape : tuple of int
    epsilon, log10_n_tests : float
        The detector's bound, and the number of tests that each NFA accounts for.
    """

    endpoints: Array
    precision: Array
    n_samples: Array
    n_aligned: Array
    image_shape: tuple[int, int]
    epsilon: float
    log10_n_tests: float

    _measures = "precision", "n_samples", "n_aligned"
