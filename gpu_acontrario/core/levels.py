"""How the values of an image map to the grey levels 0..255 that the detectors assume."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend

_FULL_SCALES = 1, 255, 4095, 65535
_SAMPLE_SIZE = 10_000
_LARGEST = 1e303  # sums of the sample must not overflow
_PHOTOGRAPHIC = 16  # distinct values; with fewer, the lowest and the highest are the content
_MOST_FILLS = 3
_FAR = 50  # spans of half the values; further out lie fills such as -9999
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


def guess_levels(
    backend: Backend, pixels: Array, usable: Array | None, *, viewing: bool = False
) -> Levels:
    """Choose levels from the range of the content, which outliers and fill values do not move.

    With `viewing`, a picture that is merely dim or faint in a usual range keeps its tones.
    """
    outliers = functools.partial(_outliers, pixels, usable)
    return choose_levels(_sample(backend, pixels, usable), pixels.dtype, outliers, viewing)


def choose_levels(
    pairs: np.ndarray,
    dtype: np.dtype,
    outliers: Callable[[float, float], np.ndarray],
    viewing: bool,
) -> Levels:
    """Decide from `finite_pairs` and, if need be, from a sample of the values outside a range."""
    low, high = _percentiles(_without_fills(np.sort(pairs[0])))
    within = pairs[:, ((pairs >= low) & (pairs <= high)).all(axis=0)]
    if high - low <= _NOISE_SPAN * abs(np.diff(within, axis=0)).sum() / max(within.shape[1], 1):
        low, high = _with_sparse_content(
            outliers(low - (high - low), high + (high - low)), low, high
        )
    full = _full_scale(pairs, low, high) or (viewing and _usual_scale(dtype, low, high))
    if full:
        return Levels(0.0, 255 / full)
    rounding = float(np.finfo(dtype).eps) * abs(low) if dtype.kind == "f" else 0.0
    return Levels(low, 255 / max(high - low, 255 * rounding, 1e-300) if high > low else 1.0)


def _fits(low: float, high: float, full: int) -> bool:
    return low >= -0.05 * full and high <= 1.05 * full


def _full_scale(sample: np.ndarray, low: float, high: float) -> int | None:
    """The usual range that the picture spans, its content being from `low` to `high`."""
    span, extent = high - low, np.ptp(sample) if sample.size else 0.0
    black, white = _percentiles(np.sort(sample[0]))
    for full in _FULL_SCALES:
        wide = span >= full / 2 or (span >= full / 4 and extent >= full / 2)
        # Black or white shapes on a faint ground. In 16 bits, white alone is more likely a fill.
        inked = span >= full / 12 and white - black >= full / 2 and _fits(black, white, full)
        if _fits(low, high, full) and (wide or (inked and (full < 256 or black < low - span / 2))):
            return full
    return None


def _usual_scale(dtype: np.dtype, low: float, high: float) -> int | None:
    """The usual range of the type, if it shows the picture or there is only one tone to show."""
    for full in [65535] if dtype == np.uint16 else [1, 255]:
        shows = high >= full / 8 and high - low >= full / 32
        if _fits(low, high, full) and (shows or low == high):
            return full
    return None


def sample_places(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and two neighbouring columns in each, with no period that a pattern could share."""
    height, width = shape
    count = min(_SAMPLE_SIZE, height * width)
    starts = np.arange(count + 1) * (height * width) // count
    jitter = np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * np.diff(starts)
    y, x = np.divmod(starts[:-1] + jitter.astype(np.intp), width)
    return y, np.array([x, np.minimum(x + 1, width - 1)])


def _sample(backend: Backend, pixels: Array, usable: Array | None) -> np.ndarray:
    y, x = map(backend.asarray, sample_places(pixels.shape[:2]))
    pairs = pixels[y, x] if usable is None else pixels[y, x][:, usable[y, x].all(axis=0)]
    return finite_pairs(cpu().asarray(pairs))


def finite_pairs(pairs: np.ndarray) -> np.ndarray:
    """Put the values at `sample_places` in one row and their neighbours' in another."""
    pairs = pairs.astype(np.float64).reshape(2, -1)
    return pairs[:, (abs(pairs) < _LARGEST).all(axis=0)]


def _without_fills(values: np.ndarray) -> np.ndarray:
    """Drop from sorted values those at the two ends that stand for no-data or saturation."""
    distinct = np.unique(values)
    if len(distinct) > _PHOTOGRAPHIC:
        distinct = distinct[1:-1]
    if len(distinct) > 2 and not _fits(distinct[0], distinct[-1], 255):
        # The closest half of the distinct values is content, however many pixels are filled.
        half = max(len(distinct) // 2, 2) - 1
        first = (distinct[half:] - distinct[:-half]).argmin()
        low, high = distinct[first], distinct[first + half]
        reach = _FAR * (high - low)
        near = (low - reach <= distinct) & (distinct <= high + reach)
        distinct = distinct[near] if np.count_nonzero(~near) <= _MOST_FILLS else distinct
    return values[(distinct[:1] <= values) & (values <= distinct[-1:])]


def _percentiles(values: np.ndarray) -> tuple[float, float]:
    """The 1st and the 99th, of sorted values."""
    trim = len(values) // 100
    return (float(values[trim]), float(values[-1 - trim])) if len(values) else (0.0, 0.0)


def outside(pixels: Array, usable: Array | None, low: float, high: float) -> Array:
    far = (pixels < np.float64(low)) | (pixels > np.float64(high))
    return far if usable is None else far & usable[:, :, None]


def stride(count: int) -> int:
    """The step that takes a sample from this many values."""
    return count // _SAMPLE_SIZE + 1


def _outliers(pixels: Array, usable: Array | None, low: float, high: float) -> np.ndarray:
    values = pixels[outside(pixels, usable, low, high)]
    return cpu().asarray(values[:: stride(len(values))]).astype(np.float64)


def _with_sparse_content(values: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """Widen the range of a flat or noisy background to the bulk of what stands out from it."""
    values = values[abs(values) < _LARGEST]
    if not len(values):
        return low, high
    lowest, highest = np.quantile(values, [0.1, 0.9], method="nearest").tolist()
    return min(low, lowest), max(high, highest)
