"""How the values of an image map to the grey levels 0..255 that the detectors assume."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend

_FULL_SCALES = 1, 255, 4095, 65535
_SAMPLE_SIZE = 10_000
_LARGEST = 1e303  # sums of the sample must not overflow
_PHOTOGRAPHIC = 16  # distinct values; with fewer, the lowest and the highest are the content
_NOISE_SPAN = 6  # mean differences of neighbours; white noise spans about 4, a picture 10 or more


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
    """Choose levels from the range of the content, which outliers and fill values do not move."""
    pairs = _sample(backend, pixels, usable)
    low, high = _bulk(pairs[0])
    within = pairs[:, ((pairs >= low) & (pairs <= high)).all(axis=0)]
    if high - low <= _NOISE_SPAN * abs(np.diff(within, axis=0)).sum() / max(within.shape[1], 1):
        low, high = _with_sparse_content(backend, pixels, usable, low, high)
    extent = np.ptp(pairs) if pairs.size else 0.0
    for full in _FULL_SCALES:
        wide = high - low >= full / 2 or (high - low >= full / 4 and extent >= full / 2)
        if wide and low >= -0.05 * full and high <= 1.05 * full:
            return Levels(0.0, 255 / full)
    rounding = float(np.finfo(pixels.dtype).eps) * abs(low) if pixels.dtype.kind == "f" else 0.0
    return Levels(low, 255 / max(high - low, 255 * rounding, 1e-300) if high > low else 1.0)


def viewing_levels(guessed: Levels, dtype: np.dtype) -> Levels:
    """Undo the stretching of a picture that is merely dim or faint in a usual range of its type."""
    white = guessed.black + 255 / guessed.gain
    for full in [65535] if dtype == np.uint16 else [1, 255]:
        if guessed.black >= -0.05 * full and full / 8 <= white <= 1.05 * full:
            return Levels(0.0, 255 / full)
    return guessed


def _sample(backend: Backend, pixels: Array, usable: Array | None) -> np.ndarray:
    """Values and their neighbours', in two rows, with no period that a pattern could share."""
    height, width = pixels.shape[:2]
    count = min(_SAMPLE_SIZE, height * width)
    starts = np.arange(count + 1) * (height * width) // count
    jitter = np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * np.diff(starts)
    y, x = np.divmod(starts[:-1] + jitter.astype(np.intp), width)
    y, x = backend.asarray(y), backend.asarray(np.array([x, np.minimum(x + 1, width - 1)]))
    pairs = pixels[y, x] if usable is None else pixels[y, x][:, usable[y, x].all(axis=0)]
    pairs = cpu().asarray(pairs).astype(np.float64).reshape(2, -1)
    return pairs[:, (abs(pairs) < _LARGEST).all(axis=0)]


def _bulk(values: np.ndarray) -> tuple[float, float]:
    """The 1st and 99th percentiles, less the two extreme values: fills and saturation are those."""
    values = np.sort(values)
    if np.count_nonzero(np.diff(values)) >= _PHOTOGRAPHIC:
        values = values[(values > values[0]) & (values < values[-1])]
    trim = len(values) // 100
    return (float(values[trim]), float(values[-1 - trim])) if len(values) else (0.0, 0.0)


def _with_sparse_content(
    backend: Backend, pixels: Array, usable: Array | None, low: float, high: float
) -> tuple[float, float]:
    """Widen the range of a flat or noisy background to the bulk of what stands out from it."""
    margin = high - low
    far = (pixels < np.float64(low - margin)) | (pixels > np.float64(high + margin))
    values = pixels[far if usable is None else far & usable[:, :, None]]
    values = cpu().asarray(values[:: len(values) // _SAMPLE_SIZE + 1]).astype(np.float64)
    values = values[abs(values) < _LARGEST]
    if not len(values):
        return low, high
    lowest, highest = np.quantile(values, [0.1, 0.9], method="nearest").tolist()
    return min(low, lowest), max(high, highest)
