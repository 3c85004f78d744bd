"""The line segment detector."""

import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, move
from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.field import (
    TOLERANCE,
    OrientationField,
    check_tolerance,
    field_options,
    measure_field,
)
from gpu_acontrario.core.image import MAX_PIXELS, as_image
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.segments import validation
from gpu_acontrario.segments.candidates import load_rectangle
from gpu_acontrario.segments.contrast import measure_contrasts
from gpu_acontrario.segments.ownership import count_owned
from gpu_acontrario.segments.proposal import GrowthOptions, propose_rectangles
from gpu_acontrario.segments.rectangle import write_endpoints
from gpu_acontrario.segments.result import Segments

TILE = 62
_CONTRAST_SAMPLES = 5


def detect_segments(
    image: ArrayLike | OrientationField,
    *,
    epsilon: float = 1.0,
    mask: ArrayLike | None = None,
    min_length: float = 0.0,
    value_range: tuple[float, float] | None = None,
    scale: float = 0.8,
    sigma_scale: float = 0.6,
    quantization: float = 2.0,
    tolerance: float = TOLERANCE,
    density: float = 0.7,
    bins: int = 1024,
    tile: int | None = TILE,
    device: Device | None = None,
) -> Segments:
    """Find the straight edges that cannot be accidents.

    Parameters
    ----------
    image : array of shape (h, w) or (h, w, channels), or OrientationField
        Grey or RGB, of any real type. NaN, infinity and masked values are no-data. A field
        brings its own `mask`, `value_range`, `scale`, `sigma_scale` and `quantization`.
    epsilon : float
        Bound on the mean number of segments when the level-line angles are independent and
        uniform. In white noise they nearly are, unless `scale` is above 1 or `sigma_scale` is
        raised.
    mask : array of shape (h, w), optional
        True or non-zero where the image may be used. The rest is no-data.
    min_length : float
        Leave out shorter segments, in pixels.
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
        Side of the tiles that are grown in parallel, in working pixels, at least 8. None visits
        the pixels in the published order, on one thread.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. The default is ``ACONTRARIO_DEVICE``, or else "auto", which uses a GPU
        if one works. The result does not depend on it.

    Returns
    -------
    Segments
        Possibly empty; its arrays live where `image` does.

    Notes
    -----
    A rectangle of n pixels, k of them aligned, on a working field of M x N pixels has
    ``NFA = 11 (MN)**2.5 * P[Binomial(n, p) >= k]``, where p is the tolerance over pi.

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
        value_range=value_range,
        scale=scale,
        sigma_scale=sigma_scale,
        quantization=quantization,
        tolerance=tolerance,
        density=density,
        bins=bins,
        tile=tile,
    )
    return compute(detection.run, device, like=detection.like)


class Detection(NamedTuple):
    """A checked call of `detect_segments`, which later stages can run on their own backend."""

    run: Callable[[Backend], Segments]
    like: Array  # results live where this does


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
    detect = functools.partial(
        _detect,
        growth=growth,
        epsilon=options.positive("epsilon", o.epsilon),
        min_length=options.number("min_length", o.min_length, 0),
    )
    if isinstance(image, OrientationField):
        for name in "mask", "value_range", "scale", "sigma_scale", "quantization":
            if not np.array_equal(vars(o)[name], defaults[name]):
                raise ValueError(f"{name} applies to images: pass it to orientation_field.")
        field = image
        return Detection(lambda backend: detect(backend, move(field, backend), None), field.codes)
    checked = as_image(image, o.mask, o.value_range)
    settings = field_options(checked, o.scale, o.sigma_scale, o.quantization, o.tolerance)

    def run(backend: Backend) -> Segments:
        grey = checked.grey(backend)
        return detect(backend, measure_field(backend, grey, settings), grey)

    return Detection(run, checked.pixels)


class _Columns(NamedTuple):
    endpoints: Array
    width: Array
    precision: Array
    n_pixels: Array
    n_aligned: Array


@kernel(grain=4096)
def _export(i: int, records: Array, order: Array, scale: float, p: float, out: _Columns) -> None:
    record = records[order[i]]
    write_endpoints(load_rectangle(record), scale, out.endpoints[i])
    out.width[i], out.precision[i] = record.width / scale, p / (1 << record.halvings)
    out.n_pixels[i], out.n_aligned[i] = record.n_pixels, record.n_aligned


def _detect(
    backend: Backend,
    field: OrientationField,
    grey: Array | None,
    growth: GrowthOptions,
    epsilon: float,
    min_length: float,
) -> Segments:
    progress_log.info("detecting segments")
    xp, p = backend.xp, growth.tolerance / math.pi
    log10_n_tests = validation.log10_n_tests(field.shape)
    records, count = propose_rectangles(backend, field, growth, int(log10_n_tests / -math.log10(p)))

    goal, keys = math.log10(epsilon) - log10_n_tests, xp.empty((2, count), np.float64)
    tables = validation.precisions(backend, p)
    backend.launch(
        validation.validate,
        count,
        *(field.codes, records, tables, goal, min_length * field.scale, keys),
        scratch=[(validation.TALLY_SHAPE, np.int32)],
    )
    order = xp.flatnonzero(keys[1] < goal)  # waits for the device
    order = order[xp.lexsort(keys[:, order])]

    m = len(order)
    columns = _Columns(
        xp.empty((m, 4)), xp.empty(m), xp.empty(m), xp.empty(m, np.int32), xp.empty(m, np.int32)
    )
    backend.launch(_export, m, records, order, field.scale, p, columns)
    owned = count_owned(backend, columns.endpoints, columns.width, field.scale, field.codes, p)
    contrast = xp.full(m, np.nan, np.float32)
    if grey is not None:
        whole = grey, columns.endpoints, columns.width, xp.arange(m + 1)
        backend.launch(measure_contrasts, m, *whole, _CONTRAST_SAMPLES, contrast)
    return Segments(
        log10_nfa=keys[1][order] + log10_n_tests,
        **columns._asdict(),
        n_owned=owned[0],
        n_owned_aligned=owned[1],
        contrast=contrast,
        image_shape=field.image_shape,
        scale=field.scale,
        tolerance=growth.tolerance,
        epsilon=epsilon,
        log10_n_tests=log10_n_tests,
    )
