"""The detector of meaningful alignments."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.alignments.chances import calibrated
from gpu_acontrario.alignments.fitting import refit
from gpu_acontrario.alignments.lines import Intervals, endpoints, frame_of
from gpu_acontrario.alignments.result import Alignments
from gpu_acontrario.alignments.scan import scan
from gpu_acontrario.alignments.scores import least_aligned, tails_of
from gpu_acontrario.alignments.thinning import thin
from gpu_acontrario.backend.devices import compute, cpu
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.detections import KEEPS, ROUNDING, Keep, log_goal
from gpu_acontrario.core.drawing import drawn_share
from gpu_acontrario.core.field import FieldOptions, measure_field
from gpu_acontrario.core.image import as_image, read_only
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.core.smoothing import smooth


def detect_alignments(
    image: ArrayLike,
    *,
    epsilon: float = 1.0,
    keep: Keep = "exclusive",
    mask: ArrayLike | None = None,
    value_range: tuple[float, float] | None = None,
    min_length: float = 0.0,
    sigma: float | None = None,
    precision: float | Sequence[float] | None = None,
    directions: int = 96,
    min_gradient: float = 2.0,
    radius: int = 1,
    refine: bool = True,
    calibrate: bool = True,
    device: Device | None = None,
) -> Alignments:
    """Find the straight lines along which too many level lines agree, even if faint or broken.

    Parameters
    ----------
    image, mask, value_range, device
        As in `detect_segments`. An alignment can bridge no-data, as it can any gap.
    epsilon : float
        Bound on the mean number of alignments in white noise.
    keep : {"exclusive", "maximal", "meaningful"}
        "meaningful" is every interval between whole runs of aligned samples with an NFA below
        `epsilon`. "maximal" is those that no interval inside or around them on their line beats.
        "exclusive" thins these, so that a sample counts for one alignment only.
    min_length : float
        Leave out shorter alignments, in pixels.
    sigma : float, optional
        Smooth first with this Gaussian, from 0 to 100 pixels. By default 0.7 for a drawing or a
        mask, whose jagged edges have only eight angles, and 0 for any other image.
    precision : float or sequence of up to 8 floats, optional
        The angle tolerances to try, over pi, from 0.001 to 0.5. By default 1/8, 1/16 and 1/32
        for "exclusive", and else 1/16.
    directions : int
        How many oriented directions are scanned: an even number from 2 to 4096.
    min_gradient : float
        Angles are undefined where the gradient is at most this, in grey levels per pixel.
    radius : int
        For "exclusive": an alignment claims this many pixels on either side, from 0 to 1000.
    refine : bool
        For "exclusive": also claim the whole breadth of a blurred edge, and fit each alignment
        to its edge, at any slope. False is the published method, which cuts a long edge into
        steps unless it lies in a scanned direction.
    calibrate : bool
        Raise p above the precision where the image's angles crowd on all four diagonals, as they
        do in binary, sparse or clipped noise. Photographs are seldom affected. False is the
        published method, which finds many alignments in such noise.

    Returns
    -------
    Alignments
        Possibly empty; its arrays live where `image` does.

    Raises
    ------
    ValueError
        If "meaningful" would list over 2**22 alignments.

    Notes
    -----
    A line is sampled at every second column, or row if it is steep. With k of n samples aligned,
    in an image of N pixels, ``NFA = N**2 * P[Binomial(n, p) >= k]``, times the number of
    precisions. A tiny or very narrow image has more intervals than N**2, and is charged for them.
    Memory is O(N). Time is O(directions * N) to read the lines, and at worst quadratic in the
    aligned samples of each, so O(directions * N**1.5) for a square image.

    References
    ----------
    Desolneux, Moisan and Morel, "Meaningful alignments", IJCV, 2000.

    Examples
    --------
    >>> square = np.zeros((128, 128), np.uint8)
    >>> square[32:96, 32:96] = 255
    >>> detect_alignments(square)
    <Alignments: 4 in a 128 x 128 image, epsilon 1>
    """
    checked = as_image(image, mask, value_range)
    epsilon = options.positive("epsilon", epsilon)
    options.choice("keep", keep, KEEPS)
    min_length = options.number("min_length", min_length, 0)
    sigma = None if sigma is None else options.number("sigma", sigma, 0, 100)
    precisions = _precisions(precision, keep)
    directions = options.integer("directions", directions, 2, 4096)
    if directions % 2:
        raise ValueError(f"directions must be even, as each has its opposite, got {directions}.")
    unscaled = FieldOptions(1.0, 0.6, options.number("min_gradient", min_gradient, 0, 255))
    radius = options.integer("radius", radius, 0, 1000)
    frame, n_tests = frame_of(checked.shape, directions)
    n_tests *= len(precisions)
    goal = log_goal(epsilon, n_tests)

    def job(backend: Backend) -> Alignments:
        progress_log.info("detecting alignments")
        grey = _smoothed(backend, checked.grey(backend), sigma)
        codes = measure_field(backend, grey, unscaled).codes.reshape(-1)
        usable = int(backend.xp.isfinite(grey).sum()) / grey.size
        chances = calibrated(codes, usable, precisions) if calibrate else precisions
        tails = tails_of(backend, frame, precisions, chances, goal)
        found = scan(backend, codes, frame, tails, directions, maximal=keep != "meaningful")
        if keep == "exclusive":
            on_host = cpu().asarray(codes), frame, tails_of(cpu(), frame, precisions, chances, goal)
            found = thin(*on_host, found, goal, radius, bool(refine))
            if refine:
                fitted = refit(backend, codes, frame, tails, found)
                found = thin(*on_host, fitted, goal, radius, True)
        result = _result(found, chances, checked.shape, epsilon, math.log10(n_tests))
        return result[result.length >= min_length]

    return compute(job, device, like=checked.pixels)


def _smoothed(backend: Backend, grey: Array, sigma: float | None) -> Array:
    if sigma is None:
        sigma = 0.7 if drawn_share(grey) < 1 else 0
    if sigma:
        grey = grey.astype(np.float32)
        smooth(backend, grey, sigma)
    return read_only(grey)


def _precisions(precision: float | Sequence[float] | None, keep: Keep) -> tuple[float, ...]:
    if precision is None:
        return (1 / 8, 1 / 16, 1 / 32) if keep == "exclusive" else (1 / 16,)
    values = {options.number("precision", p, 0.001, 0.5) for p in np.ravel(precision).tolist()}
    if not 1 <= len(values) <= 8:
        raise ValueError(f"precision must have from 1 to 8 values, got {len(values)}.")
    return tuple(sorted(values, reverse=True))


def _result(
    found: Intervals,
    chances: tuple[float, ...],
    shape: tuple[int, int],
    epsilon: float,
    log10_n_tests: float,
) -> Alignments:
    n_samples, precision = (found.last - found.first) // 2 + 1, np.array(chances)[found.level]
    return Alignments(
        log10_nfa=found.score / math.log(10) + log10_n_tests,
        endpoints=endpoints(found),
        precision=precision,
        n_samples=n_samples,
        # The score tells the count, so the many candidates need not carry it.
        n_aligned=least_aligned(cpu(), n_samples, precision, found.score * (1 - ROUNDING)),
        image_shape=shape,
        epsilon=epsilon,
        log10_n_tests=log10_n_tests,
    )[np.argsort(found.score, kind="stable")]
