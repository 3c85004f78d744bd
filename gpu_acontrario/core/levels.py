"""How the values of an image map to the grey levels 0..255 that the detectors assume."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend

_FULL_SCALES = 1, 255, 4095, 65535
_SAMPLE_SIZE = 20_000
_PHOTOGRAPHIC = 32  # distinct values; fewer make a drawing, whose steps are its content


class Levels(NamedTuple):
    """grey level = (value - black) * gain."""

    black: float
    gain: float


def given_levels(value_range: Any) -> Levels:
    try:
        black, white = map(float, value_range)
    except (TypeError, ValueError):
        black = white = math.nan
    if not 0 < white - black < math.inf:
        raise ValueError(f"value_range must be (black, white), black < white, got {value_range!r}.")
    return Levels(black, 255 / (white - black))


def guess_levels(backend: Backend, pixels: Array, usable: Array | None) -> Levels:
    """Choose levels from the 1st and 99th percentiles, which outliers cannot move."""
    values = _sample(backend, pixels, usable)
    trim = len(values) // 100
    low, high = (values[trim], values[-1 - trim]) if len(values) else (0.0, 0.0)
    if low == high:  # a sparse drawing, or nothing
        low, high = _extremes(backend, pixels, usable)
    low, span = float(low), float(high - low)
    for full in _FULL_SCALES:
        if span >= full / 2 and low >= -0.05 * full and high <= 1.05 * full:
            return Levels(0.0, 255 / full)
    # Stretching a quantisation step beyond one grey level would make edges of the banding.
    steps = np.diff(values)
    steps = steps[steps > 0]
    step = float(steps.min()) if len(steps) >= _PHOTOGRAPHIC else 0.0
    return Levels(low, 1 / (max(span / 255, step) or 1.0))


def _sample(backend: Backend, pixels: Array, usable: Array | None) -> np.ndarray:
    """The sorted values of some pixels, spread without a period that a pattern could share."""
    height, width = pixels.shape[:2]
    count = min(_SAMPLE_SIZE, height * width)
    starts = np.arange(count + 1) * (height * width) // count
    jitter = np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * np.diff(starts)
    y, x = map(backend.asarray, np.divmod(starts[:-1] + jitter.astype(np.intp), width))
    values = cpu().asarray(pixels[y, x] if usable is None else pixels[y, x][usable[y, x]])
    return np.sort(values[np.isfinite(values)].astype(np.float64))


def _extremes(backend: Backend, pixels: Array, usable: Array | None) -> tuple[float, float]:
    known = backend.xp.isfinite(pixels)
    values = pixels[known if usable is None else known & usable[:, :, None]]
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
