"""How detections look over their image, the same in pictures, SVG files and figures."""

from typing import Any

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.core.image import Image, as_image

INK = 220, 0, 20  # red, which stands out on any grey of the backdrop
_DARKEST, _LIGHTEST, _PAPER = 135, 245, 255


def line_width(shape: tuple[int, int]) -> float:
    """Give a width in pixels that stays visible when the whole image fits a screen."""
    return max(1.0, max(shape) / 1200)


def backdrop(image: Any, shape: tuple[int, int]) -> np.ndarray:
    """Give the grey levels that detectors see, faded, as uint8. What is missing is white."""
    if image is None:
        return np.full(shape, _PAPER, np.uint8)
    checked = image if isinstance(image, Image) else as_image(image)
    if checked.shape != shape:
        raise ValueError(f"image must have the detection's shape, {shape}, got {checked.shape}.")
    grey = checked.grey(cpu())
    faded = np.clip(grey, 0, 255, dtype=np.float32)
    faded *= (_LIGHTEST - _DARKEST) / 255
    faded += _DARKEST
    faded[~np.isfinite(grey)] = _PAPER
    return faded.astype(np.uint8)


def fit(shape: tuple[int, int], side: int) -> tuple[int, int]:
    """Shrink a shape, if need be, until its longer side is `side`."""
    zoom = min(1, side / max(shape))
    return max(1, round(shape[0] * zoom)), max(1, round(shape[1] * zoom))
