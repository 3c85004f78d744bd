"""The line segment detector."""

import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.field import (
    TOLERANCE,
    OrientationField,
    check_field_options,
    check_field_size,
    check_tolerance,
)
from gpu_acontrario.core.image import MAX_PIXELS, as_image, view_of
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.core.scaling import scaled_shape
from gpu_acontrario.core.seam import chunked, is_chunked
from gpu_acontrario.segments.level import FieldLevel, ImageLevel, Level, Search
from gpu_acontrario.segments.memory import LEAST_MEMORY, bytes_needed, fits, fitting
from gpu_acontrario.segments.proposal import GrowthOptions
from gpu_acontrario.segments.result import Segments
from gpu_acontrario.segments.validation import log10_n_tests

TILE = 62


def detect_segments(
    image: ArrayLike | OrientationField,
    *,
    epsilon: float = 1.0,
    mask: ArrayLike | None = None,
    min_length: float = 0.0,
    multiscale: bool = False,
    value_range: tuple[float, float] | None = None,
    scale: float = 0.8,
    sigma_scale: float = 0.6,
    quantization: float = 2.0,
    tolerance: float = TOLERANCE,
    density: float = 0.7,
    bins: int = 1024,
    tile: int | None = TILE,
    memory: float | None = None,
    device: Device | None = None,
) -> Segments:
    """Find the straight edges that cannot be accidents.

    Parameters
    ----------
    image : array of shape (h, w) or (h, w, channels), or OrientationField
        Grey or RGB, of any real type. NaN, infinity and masked values are no-data. A field
        brings its own `mask`, `value_range`, `scale`, `sigma_scale` and `quantization`. A Dask
        array, of up to 2**20 rows and columns, is taken in blocks on Dask's current scheduler.
    epsilon : float
        Bound on the mean number of segments when the level-line angles are independent and
        uniform. In white noise they nearly are, unless `scale` is above 1 or `sigma_scale` is
        raised.
    mask : array of shape (h, w), optional
        True or non-zero where the image may be used. The rest is no-data.
    min_length : float
        Leave out shorter segments, in pixels.
    multiscale : bool
        Also look at the image halved, again and again, and join the pieces of each edge. This
        finds soft and faint edges, and long ones whole. It needs an image, not a field.
    value_range : (black, white), optional
        The values of grey levels 0 and 255. By default uint8 is taken as it is, and the range
        of other types is estimated from percentiles.
    scale : float
        Work at this size, from 0.01 to 4. Below 1 it smooths staircase edges away.
    sigma_scale : float
        Gaussian blur of that resampling, in pixels of the coarser grid, from 0.1 to 10.
    quantization : float
        Bound on the error of a gradient, in grey levels, from 0 to 255. Pixels whose angle it
        could move by more than `tolerance` are ignored.
    tolerance : float
        How far an aligned pixel's angle may be from the segment's, from 0.01 to pi/2 radians.
    density : float
        The share of its rectangle that a region must fill, from 0 to 1.
    bins : int
        Into how many levels gradients are sorted to order the seeds, from 1 to 65536.
    tile : int or None
        Side of the tiles that are grown in parallel, in working pixels, at least 8. None is the
        published algorithm, on one thread: every pixel may be a seed, by decreasing gradient.
    memory : float, optional
        About how many bytes the work on pixels may take at a time, at least 2**20. An image that
        needs more goes through in blocks, and may then have over 2**30 pixels. By default that
        happens when a GPU lacks the room, and the blocks of a Dask array follow its chunks.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. The default is ``ACONTRARIO_DEVICE``, or else "auto", which uses a GPU
        if one works. The result does not depend on it.

    Returns
    -------
    Segments
        Possibly empty; its arrays live where `image` does, and on the host for a Dask array.

    Notes
    -----
    A rectangle of n pixels, k of them aligned, on a working field of M x N pixels has
    ``NFA = 11 (MN)**2.5 * P[Binomial(n, p) >= k]``, where p is the tolerance over pi. With
    `multiscale`, the first factor is summed over the fields of all levels.

    References
    ----------
    Grompone von Gioi, Jakubowicz, Morel and Randall, "LSD: a Line Segment Detector", IPOL, 2012.

    Examples
    --------
    >>> square = np.zeros((128, 128), np.uint8)
    >>> square[32:96, 32:96] = 255
    >>> detect_segments(square)
    <Segments: 4 in a 128 x 128 image, epsilon 1>
    """
    detection = plan_detection(
        image,
        epsilon=epsilon,
        mask=mask,
        min_length=min_length,
        multiscale=multiscale,
        value_range=value_range,
        scale=scale,
        sigma_scale=sigma_scale,
        quantization=quantization,
        tolerance=tolerance,
        density=density,
        bins=bins,
        tile=tile,
        memory=memory,
    )
    if detection.in_blocks:  # each task chooses its own device
        return detection.in_blocks(device)
    return compute(detection.run, device, like=detection.like)


class Detection(NamedTuple):
    """A checked call of `detect_segments`, which later stages can run on their own backend."""

    run: Callable[[Backend], Segments]
    like: Array  # results live where this does
    in_blocks: Callable[[Device | None], Segments] | None = None  # if it cannot be taken whole


def plan_detection(image: ArrayLike | OrientationField, **given: Any) -> Detection:
    """Check an image and options of `detect_segments`. Those not given take its defaults."""
    defaults = detect_segments.__kwdefaults__ or {}
    if unknown := given.keys() - defaults.keys():
        raise TypeError(f"unknown option {min(unknown)!r}.")
    o = SimpleNamespace(**defaults | given)
    growth = GrowthOptions(
        check_tolerance(o.tolerance),
        options.number("density", o.density, 0, 1),
        options.integer("bins", o.bins, 1, 65536),
        None if o.tile is None else options.integer("tile", o.tile, 8, MAX_PIXELS),
    )
    if not isinstance(o.multiscale, bool | np.bool_):
        raise ValueError(f"multiscale must be True or False, got {o.multiscale!r}.")
    detect = functools.partial(
        _on_pyramid if o.multiscale else detect_on_level,
        tolerance=growth.tolerance,
        epsilon=options.positive("epsilon", o.epsilon),
        min_length=options.number("min_length", o.min_length, 0),
    )
    if isinstance(image, OrientationField):
        for name in "mask", "value_range", "scale", "sigma_scale", "quantization":
            if not np.array_equal(vars(o)[name], defaults[name]):
                raise ValueError(f"{name} applies to images: pass it to orientation_field.")
        if o.multiscale:
            raise ValueError("multiscale needs an image: a field has only one scale.")
        if o.memory is not None:
            raise ValueError("memory applies to images: a field is in memory already.")
        field = image
        return Detection(
            lambda backend: detect(backend, FieldLevel(backend, move(field, backend), growth)),
            field.codes,
        )
    return _plan_on_image(image, o, growth, detect)


def _plan_on_image(
    image: Any,
    o: SimpleNamespace,
    growth: GrowthOptions,
    detect: Callable[[Backend, Level], Segments],
) -> Detection:
    """Take the image whole where it fits, and else in blocks."""
    settings = check_field_options(o.scale, o.sigma_scale, o.quantization, o.tolerance)
    memory = None if o.memory is None else options.number("memory", o.memory, LEAST_MEMORY)

    def plan_blocks(room: float | None) -> Detection:
        given = image, o.mask, o.value_range, settings, growth, detect, room
        return chunked("detect").plan_blocks(*given)

    if is_chunked(image, o.mask):
        return plan_blocks(memory)
    if memory and not fits(view_of(image, "image"), settings.scale, memory):
        return plan_blocks(memory)
    checked = as_image(image, o.mask, o.value_range)
    check_field_size(checked, settings.scale)

    def run(backend: Backend) -> Segments:
        def whole() -> Segments:
            return detect(backend, ImageLevel(backend, checked.grey(backend), settings, growth))

        if growth.tile is None:
            return whole()
        needed = bytes_needed(checked.pixels, settings.scale)
        return fitting(backend, needed, whole, lambda room: plan_blocks(room).run(backend))

    return Detection(run, checked.pixels)


def _on_pyramid(backend: Backend, level: Level, **search: float) -> Segments:
    from gpu_acontrario.segments.multiscale.pyramid import detect_on_pyramid  # slow to import

    return detect_on_pyramid(backend, level, **search)


def detect_on_level(
    backend: Backend, level: Level, tolerance: float, epsilon: float, min_length: float
) -> Segments:
    """Detect at one scale. `detect_on_pyramid` takes the same arguments."""
    progress_log.info("detecting segments")
    tests = log10_n_tests(scaled_shape(level.shape, level.scale))
    goal, min_size = math.log10(epsilon) - tests, int(tests / -math.log10(tolerance / math.pi))
    found = level.detect(Search(min_size, min_length, goal, goal))
    return Segments(
        found.log10_tail + tests,
        *found[1:],
        *level.describe(found.endpoints, found.width),
        level=backend.xp.zeros(len(found.width), np.int32),
        image_shape=level.shape,
        scale=level.scale,
        tolerance=tolerance,
        epsilon=epsilon,
        log10_n_tests=tests,
    )
