"""Grey-level quantisation that chooses its own tones."""

import dataclasses
import itertools
import math
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, cpu
from gpu_acontrario.backend.kernels import Array, f32, helper, kernel, lanes, larger, smaller, u64
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.image import as_image
from gpu_acontrario.core.levels import guess_levels
from gpu_acontrario.groups.histograms.bins import as_histogram
from gpu_acontrario.groups.histograms.detect import modes_of
from gpu_acontrario.groups.histograms.segmentation import valleys

type Method = Literal["auto", "valleys", "modes", "maximal"]

_LEVELS = np.arange(256)
_TOO_BRIGHT, _MISSING = 257, 258  # slots; 0 is too dark, and level i has the slot i + 1
_CHUNK, _MOST_CHUNKS = 4096, 4096  # pixels that one item counts, and items
_FEW = 16  # levels: such an image is quantised already
_MOST_PIXELS = 2**18  # of evidence; more pixels mostly repeat their neighbours
_LEAST_BLUR = 1.5  # levels; evens out the empty and doubled ones that a tone curve leaves
_WIDEST = 16.0  # the standard deviation of a piece, in levels


def quantize(
    image: ArrayLike,
    *,
    method: Method = "auto",
    epsilon: float = 1.0,
    mask: ArrayLike | None = None,
    value_range: Any = None,
    device: Device | None = None,
) -> Array:
    """Reduce an image to a few grey tones, whose number and places its histogram decides.

    The 256 grey levels are cut into pieces, and each piece is replaced by its mean.

    Parameters
    ----------
    image : array of shape (h, w) or (h, w, channels)
        As for `detect_segments`. Colour becomes grey.
    method : {"auto", "valleys", "modes", "maximal"}
        "valleys" cuts where `segment_histogram` does, and "modes" and "maximal" at both ends of
        what `detect_modes` keeps. "auto" cuts at the valleys of a smoothed histogram, and then
        splits the pieces that are too wide for one tone, so the picture stays recognisable.
    epsilon : float
        As for those functions. A smaller one gives fewer tones.
    mask : array of shape (h, w), optional
        Zero where pixels must be ignored.
    value_range : (black, white), optional
        Estimated unless the image is 8-bit.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. The result does not depend on it.

    Returns
    -------
    float32 array of shape (h, w)
        From 0 for black to 1 for white, in the tones of `image`, and where it lives. No-data and
        masked pixels are NaN.

    Examples
    --------
    >>> square = np.pad(np.full((64, 64), 100), 32) + 50
    >>> noisy = (square + np.random.default_rng(0).normal(0, 8, square.shape)).round()
    >>> np.unique(255 * quantize(noisy)).round()
    array([ 50., 150.], dtype=float32)
    """
    picture = as_image(image, mask, value_range)
    options.choice("method", method, get_args(Method.__value__))
    epsilon = options.positive("epsilon", epsilon)

    def job(backend: Backend) -> Array:
        seen = picture
        if picture.levels is None and picture.pixels.dtype != np.uint8:
            usable = None if picture.usable is None else backend.asarray(picture.usable)
            levels = guess_levels(backend, backend.asarray(picture.pixels), usable, viewing=True)
            seen = dataclasses.replace(picture, levels=levels)
        grey = seen.grey(backend, fill=False)
        tones = _tones(backend, _count(backend, grey.ravel()), method, epsilon)
        painted = backend.xp.empty(grey.shape, np.float32)
        backend.launch(_paint, len(grey), grey, backend.asarray(tones), painted)
        return painted

    return compute(job, device, like=picture.pixels)


def _tones(backend: Backend, slots: np.ndarray, method: str, epsilon: float) -> np.ndarray:
    """Give each slot its tone. What is clipped counts in the means, but makes no peak."""
    counts, clipped = slots[1:_TOO_BRIGHT], slots[1:_TOO_BRIGHT].copy()
    clipped[[0, -1]] += slots[[0, _TOO_BRIGHT]]
    if method == "auto":
        cuts = _automatic_cuts(backend, counts, clipped, epsilon)
    elif method == "valleys":
        cuts = valleys(backend, counts, epsilon)
    else:
        modes = modes_of(backend, as_histogram(counts, "uniform", False, None), method, epsilon)
        cuts = np.unique(np.add(modes.intervals, (0, 1))).tolist()
    pieces = np.searchsorted(cuts, _LEVELS, side="right")
    means = np.bincount(pieces, clipped * _LEVELS) / np.bincount(pieces, clipped).clip(min=1)
    return np.append(np.pad(means[pieces] / 255, 1, "edge"), np.nan).astype(np.float32)


def _automatic_cuts(
    backend: Backend, counts: np.ndarray, clipped: np.ndarray, epsilon: float
) -> list[int]:
    from scipy.ndimage import gaussian_filter1d  # slow to import

    if len(used := np.flatnonzero(clipped)) <= _FEW:
        return used[1:].tolist()
    # A stretched histogram is a comb, whose teeth are no peaks.
    blur = max(_LEAST_BLUR, 0.7 * float(np.median(np.diff(used))))
    smooth = gaussian_filter1d(counts * min(1.0, _MOST_PIXELS / clipped.sum()), blur)
    cuts = [0, *valleys(backend, np.rint(smooth), epsilon), len(counts)]
    widest = min(_WIDEST, _moments(clipped, 0, len(counts))[1] / 2)  # a faint image has tones too
    pieces = itertools.pairwise(cuts)
    return [start for piece in pieces for start in _narrowed(clipped, *piece, widest)][1:]


def _narrowed(counts: np.ndarray, start: int, stop: int, widest: float) -> list[int]:
    """Split a piece at its mean until it is narrow enough, and give where the parts start."""
    mean, deviation = _moments(counts, start, stop)
    if deviation <= widest:
        return [start]
    cut = math.floor(mean) + 1
    return _narrowed(counts, start, cut, widest) + _narrowed(counts, cut, stop, widest)


def _moments(counts: np.ndarray, start: int, stop: int) -> tuple[float, float]:
    levels, shares = _LEVELS[start:stop], counts[start:stop] / max(counts[start:stop].sum(), 1)
    mean = (levels * shares).sum()
    return mean, math.sqrt(((levels - mean) ** 2 * shares).sum())


def _count(backend: Backend, grey: Array) -> np.ndarray:
    chunk = max(_CHUNK, -(-grey.size // _MOST_CHUNKS))
    counts = backend.xp.zeros((-(-grey.size // chunk), _MISSING + 1), np.int32)
    backend.launch(_count_chunk, len(counts), grey, chunk, counts)
    return cpu().asarray(counts.sum(axis=0, dtype=np.int64))


@helper
def _slot(grey: Array, i: int) -> int:
    if grey.itemsize == 1:
        return u64(grey[i]) + u64(1)
    level = f32(grey[i])
    if not abs(level) < f32(math.inf):
        return u64(_MISSING)
    return u64(smaller(larger(level + f32(1.5), f32(0)), f32(_TOO_BRIGHT)))


@kernel(grain=32)
def _count_chunk(item: int, grey: Array, chunk: int, counts: Array) -> None:
    own, pixels = counts[item], grey[item * chunk : (item + 1) * chunk]
    for i in range(len(pixels)):
        own[_slot(pixels, u64(i))] += 1


@kernel(crew="team", grain=128)
def _paint(y: int, grey: Array, tones: Array, painted: Array) -> None:
    row, out = grey[y], painted[y]
    for x in lanes(len(row)):
        out[x] = tones[_slot(row, x)]
