"""An SVG page in an image's coordinates."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_acontrario.core import look
from gpu_acontrario.core.detections import joined
from gpu_acontrario.io.curve_text import Wording, curve_text
from gpu_acontrario.io.tables import fill

# Together they keep the picture under 10 MB, the longest attribute that libxml2 reads.
_PICTURE_SIDE, _PICTURE_QUALITY = 4096, 80


def polylines(curves: Sequence[np.ndarray]) -> str:
    """Give an element for each (n, 2) array: a line if they all have two points."""
    straight = isinstance(curves, np.ndarray) and curves.shape[1] == 2
    if straight or all(len(curve) == 2 for curve in curves):
        ends = joined(curves)[0].reshape(-1, 4)
        return fill('<line x1="%.3f" y1="%.3f" x2="%.3f" y2="%.3f"/>\n', ends)
    wording = Wording('<polyline points="', " ", '"/>\n')
    return curve_text(curves, [wording] * len(curves), "%.3f").decode()


def as_svg(shapes: str, shape: tuple[int, int], image: Any = None) -> str:
    """Wrap SVG elements, whose pixel centres are at integers, with `image` behind them."""
    size = f'width="{shape[1]}" height="{shape[0]}"'
    picture = ""
    if image is not None:
        picture = (
            f'<image x="-0.5" y="-0.5" {size} preserveAspectRatio="none" '
            f'xlink:href="data:image/jpeg;base64,{_jpeg(image, shape)}"/>\n'
        )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'{size} viewBox="-0.5 -0.5 {shape[1]} {shape[0]}">\n{picture}'
        f'<g fill="none" stroke="#{bytes(look.INK).hex()}" '
        f'stroke-width="{look.line_width(shape):.3g}">\n{shapes}</g>\n</svg>\n'
    )


def _jpeg(image: Any, shape: tuple[int, int]) -> str:
    import cv2

    size = look.fit(shape, _PICTURE_SIDE)[::-1]
    grey = cv2.resize(look.backdrop(image, shape), size, interpolation=cv2.INTER_AREA)
    _, data = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, _PICTURE_QUALITY])
    return base64.b64encode(data.tobytes()).decode()
