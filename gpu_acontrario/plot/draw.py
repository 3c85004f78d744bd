"""Draw results into RGB arrays."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.core import look, options
from gpu_acontrario.core.detections import Detections, joined, on_host

_FRACTION_BITS = 4  # OpenCV takes fixed-point coordinates
_THICKEST = 1000


def draw_detections(
    found: Detections,
    image: ArrayLike | None = None,
    *,
    color: tuple[int, int, int] = look.INK,
    thickness: int | None = None,
) -> np.ndarray:
    """Draw the result of any image detector over its image.

    Parameters
    ----------
    found : Segments, Alignments, Squares or curves
        On the host or on a GPU.
    image : array, optional
        The image they were found in, of any type that `detect_segments` takes. It is shown in
        faded grey, with no-data in white. Without it the background is white.
    color : (red, green, blue)
        From 0 to 255.
    thickness : int, optional
        In pixels. By default it grows with the image, so that lines stay visible on a screen.

    Returns
    -------
    ndarray of uint8, of shape (h, w, 3)
        A new RGB picture, on the host.

    Examples
    --------
    >>> from gpu_acontrario import detect_segments
    >>> square = np.zeros((128, 128), np.uint8)
    >>> square[32:96, 32:96] = 255
    >>> draw_detections(detect_segments(square), square).shape
    (128, 128, 3)
    """
    found = on_host(found)
    if np.shape(color) != (3,):
        raise ValueError(f"color must be (red, green, blue), got {color!r}.")
    ink = [options.integer("each part of color", part, 0, 255) for part in color]
    thickness = checked_thickness(thickness, found.image_shape)
    return draw_lines(found.curves, look.backdrop(image, found.image_shape), ink, thickness)


def draw_segments(
    segments: Detections,
    image: ArrayLike | None = None,
    *,
    color: tuple[int, int, int] = look.INK,
    thickness: int | None = None,
) -> np.ndarray:
    """Draw segments over their image, as `draw_detections` does."""
    return draw_detections(on_host(segments, "segments"), image, color=color, thickness=thickness)


def checked_thickness(thickness: int | None, shape: tuple[int, int]) -> int:
    """Check the option, or choose a thickness that suits an image of this shape."""
    if thickness is None:
        return min(round(look.line_width(shape)), _THICKEST)
    return options.integer("thickness", thickness, 1, _THICKEST)


def draw_lines(
    curves: Sequence[np.ndarray],
    grey: np.ndarray,
    ink: Sequence[int] = look.INK,
    thickness: int = 1,
    zoom: ArrayLike = 1.0,
) -> np.ndarray:
    """Draw polylines on an RGB copy of `grey`, which is `zoom` times the size of their image.

    A picture that is RGB already is drawn on in place.
    """
    canvas = grey if grey.ndim == 3 else cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    points, sizes = joined(curves)
    points = np.rint((np.multiply(points + 0.5, zoom) - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
    lines = [points[a:b] for a, b in itertools.pairwise([0, *sizes.cumsum().tolist()])]
    # Each point of a thick line costs a round joint, so drop those that would not show.
    slack = thickness / 4 * 2**_FRACTION_BITS
    lines = [cv2.approxPolyDP(line, slack, False) if len(line) > 5 else line for line in lines]
    return cv2.polylines(canvas, lines, False, ink, thickness, cv2.LINE_AA, _FRACTION_BITS)
