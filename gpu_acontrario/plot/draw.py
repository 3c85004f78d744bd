"""Draw results into RGB arrays."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.core import look, options
from gpu_acontrario.segments.result import Segments

_FRACTION_BITS = 4  # OpenCV takes fixed-point coordinates


def draw_segments(
    segments: Segments,
    image: ArrayLike | None = None,
    *,
    color: tuple[int, int, int] = look.INK,
    thickness: int | None = None,
) -> np.ndarray:
    """Draw segments over their image.

    Parameters
    ----------
    segments : Segments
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
    >>> draw_segments(detect_segments(square), square).shape
    (128, 128, 3)
    """
    lines = segment_lines(segments)
    if np.shape(color) != (3,):
        raise ValueError(f"color must be (red, green, blue), got {color!r}.")
    ink = [options.integer("each part of color", part, 0, 255) for part in color]
    if thickness is None:
        thickness = min(round(look.line_width(segments.image_shape)), 1000)
    thickness = options.integer("thickness", thickness, 1, 1000)
    return draw_lines(lines, look.backdrop(image, segments.image_shape), ink, thickness)


def segment_lines(segments: Segments) -> np.ndarray:
    """Give end points on the host, of shape (m, 2, 2)."""
    if not isinstance(segments, Segments):
        raise TypeError(f"segments must be a Segments result, got {type(segments).__name__}.")
    return cpu().asarray(segments.endpoints).reshape(-1, 2, 2)


def draw_lines(
    lines: np.ndarray, grey: np.ndarray, ink: Sequence[int] = look.INK, thickness: int = 1
) -> np.ndarray:
    """Draw polylines of shape (m, points, 2) on an RGB copy of `grey`."""
    canvas = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    points = list(np.rint(lines * 2**_FRACTION_BITS).astype(np.int32))
    return cv2.polylines(canvas, points, False, ink, thickness, cv2.LINE_AA, _FRACTION_BITS)
