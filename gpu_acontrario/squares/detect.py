"""The detector of black squares."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.detections import KEEPS, Keep, log_goal
from gpu_acontrario.core.image import as_image
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.squares.result import Squares
from gpu_acontrario.squares.sides import exclusive, largest_sides, maximal, mean_grey, meaningful

_SELECTIONS = {"exclusive": exclusive, "maximal": maximal, "meaningful": meaningful}


def detect_squares(
    image: ArrayLike,
    *,
    epsilon: float = 1.0,
    keep: Keep = "exclusive",
    mask: ArrayLike | None = None,
    value_range: tuple[float, float] | None = None,
    threshold: float | None = None,
    p: float | None = None,
    side: int | None = None,
    device: Device | None = None,
) -> Squares:
    """Find the upright, all-black squares that are too large to be accidents.

    Parameters
    ----------
    image, mask, value_range, device
        As in `detect_segments`. False is black, and no-data is not.
    epsilon : float
        Bound on the mean number of squares when pixels are black independently, with chance `p`.
    keep : {"exclusive", "maximal", "meaningful"}
        "meaningful" is every square with an NFA below `epsilon`, and "maximal" those that lie in
        no larger one. "exclusive" takes the largest, then the largest in what is left, and so on.
    threshold : float, optional
        Pixels below this grey level, from 0 to 255, are black. By default it is the mean level,
        so the darker value of any two-valued image is black.
    p : float, optional
        The chance of black in noise, above 0 and at most 1. By default the share of the usable
        pixels that are black, which keeps the bound.
    side : int, optional
        Test squares of this side only. By default every side is tested.

    Returns
    -------
    Squares
        Possibly empty; its arrays live where `image` does.

    Raises
    ------
    ValueError
        If "meaningful" would list over 2**22 squares.

    Notes
    -----
    A square of side s has ``NFA = n_tests * p**(s * s)``, where each side tested adds
    ``(height - s + 1) * (width - s + 1)`` tests. For N pixels, memory is O(N). So is time,
    apart from the ordering of the candidates, which adds a factor of log N.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((256, 256)) < 0.5
    >>> noise[40:50, 100:110] = False
    >>> detect_squares(noise).boxes
    array([[ 99.5,  39.5, 109.5,  49.5]])
    """
    checked = as_image(image, mask, value_range)
    epsilon = options.positive("epsilon", epsilon)
    options.choice("keep", keep, KEEPS)
    if threshold is not None:
        threshold = options.number("threshold", threshold, 0, 255)
    if p is not None:
        p = options.number("p", options.positive("p", p), 0, 1)
    height, width = checked.shape
    tested = np.arange(1, min(height, width) + 1)
    if side is not None:
        tested = tested[tested == options.integer("side", side, 1, 2**30)]
    longest = int(tested.max(initial=1))
    n_tests = max(int(((height - tested + 1) * (width - tested + 1)).sum()), 1)

    def job(backend: Backend) -> Squares:
        progress_log.info("detecting squares")
        # A filled pixel would be black for sure inside any square, and so break the bound.
        grey = checked.grey(backend, fill=False)
        usable, mean = mean_grey(backend, grey)
        level = mean if threshold is None else threshold
        sides, n_black = largest_sides(backend, grey, level, longest)
        chance = p or n_black / usable
        log_p = math.log(chance) if chance else -math.inf
        enough = tested[tested**2 * log_p < log_goal(epsilon, n_tests)]
        ends, found = _SELECTIONS[keep](backend, sides, int(enough.min(initial=longest + 1)))
        corners = np.column_stack(np.divmod(ends, width)[::-1]) + 0.5
        return Squares(
            log10_nfa=found.astype(float) ** 2 * (log_p / math.log(10)) + math.log10(n_tests),
            boxes=np.hstack([corners - found[:, None], corners]),
            side=found.astype(np.int32),
            image_shape=checked.shape,
            threshold=level,
            p=chance,
            epsilon=epsilon,
            log10_n_tests=math.log10(n_tests),
        )[np.argsort(-found, kind="stable")]

    return compute(job, device, like=checked.pixels)
