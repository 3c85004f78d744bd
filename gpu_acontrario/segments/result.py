"""Detected line segments."""

from dataclasses import dataclass

from gpu_acontrario.backend.devices import home
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.core.detections import Straight
from gpu_acontrario.segments.ownership import share_out


@dataclass(frozen=True, eq=False, repr=False)
class Segments(Straight):
    """Line segments, most meaningful first. Slice or mask it to select some.

    Attributes
    ----------
    log10_nfa : (m,) float64
        Decimal logarithm of the Number of False Alarms.
    endpoints : (m, 4) float64
        x1, y1, x2, y2, with pixel centres at integers. Walking from the first point to the
        second on the screen, the darker side is on the right.
    width : (m,) float64
        Of the rectangle, in pixels.
    precision : (m,) float64
        The chance p that a pixel of noise is aligned: the angle tolerance over pi.
    n_pixels, n_aligned : (m,) int32
        The pixels of the working field in the rectangle, and those aligned at its precision.
    n_owned, n_owned_aligned : (m,) int32
        The same without the pixels of more meaningful detections, at the detector's `tolerance`.
        Orientation laws are built from these. They are of level 0, where a segment of another
        level is given the share of aligned pixels that it has on its own.
    contrast : (m,) float32
        The brighter side less the darker, in grey levels. NaN if found on a field, not an image.
    level : (m,) int32
        How many times the image was halved for the field of `n_pixels` and `n_aligned`. It is 0
        without `multiscale`.
    image_shape : tuple of int
    scale, tolerance, epsilon, log10_n_tests : float
        The detector's settings, and the number of tests that each NFA accounts for.
    """

    endpoints: Array
    width: Array
    precision: Array
    n_pixels: Array
    n_aligned: Array
    n_owned: Array
    n_owned_aligned: Array
    contrast: Array
    level: Array
    image_shape: tuple[int, int]
    scale: float
    tolerance: float
    epsilon: float
    log10_n_tests: float

    _measures = "width", "precision"
    _settings = "scale", "tolerance"

    def label_map(self) -> Array:
        """Give each pixel's row in this result, or -1, as an int32 array of the image's shape.

        A pixel belongs to the most meaningful rectangle that holds its centre. Rectangles are
        made at least one pixel wide, so that none slips between the centres.
        """
        backend = home(self.endpoints)
        # A field's values stand half a pixel beyond the image's.
        rectangles = self.endpoints + 0.5, backend.xp.maximum(self.width, 1), self.log10_nfa
        return share_out(backend, *rectangles, 1.0, self.image_shape).owners
