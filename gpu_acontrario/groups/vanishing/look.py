"""How vanishing points look over their image, the same in pictures, SVG files and figures."""

import colorsys
import math

import numpy as np

from gpu_acontrario.groups.vanishing.result import VanishingPoints

_GOLDEN = (math.sqrt(5) - 1) / 2  # turns of hue, which keep any number of colours apart
_MARK = 0.015  # the radius of a point's ring, over the image's longer side
_RING = np.exp(2j * np.pi * np.linspace(0, 1, 25)).view(float).reshape(-1, 2)


def ink(row: int) -> tuple[int, ...]:
    """Give the RGB colour of a point: red, blue, green, magenta, teal, orange, and so on."""
    red, green, blue = colorsys.hsv_to_rgb(row * _GOLDEN % 1, 1, 1)
    value = 225 - 85 * green * (1 - red / 2)  # green is light, and would fade into the backdrop
    return round(value * red), round(value * green), round(value * blue)


def strokes(found: VanishingPoints, row: int) -> list[np.ndarray]:
    """Give polylines: a point's members, and a ring around it if it is in the image."""
    (x, y, w), (height, width) = found.points[row], found.image_shape
    curves = list(found.member_endpoints[row].reshape(-1, 2, 2))
    if w and -0.5 <= x <= width - 0.5 and -0.5 <= y <= height - 0.5:
        curves.append(_RING * (_MARK * max(height, width)) + (x, y))
    return curves
