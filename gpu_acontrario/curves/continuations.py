"""Good continuations: smooth pieces of level lines."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.image import as_image
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.curves.pieces import Quality, check_selection, find_pieces
from gpu_acontrario.curves.relief import make_relief
from gpu_acontrario.curves.result import Continuations
from gpu_acontrario.curves.samples import STRAIGHT, smooth_pieces


def detect_continuations(
    image: ArrayLike,
    *,
    epsilon: float = 1.0,
    mask: ArrayLike | None = None,
    value_range: tuple[float, float] | None = None,
    min_length: float = 20.0,
    spacing: float = 4.0,
    min_turn: float = 0.1,
    max_turn: float = math.pi / 6,
    merge_distance: int | None = 2,
    level_step: int = 1,
    device: Device | None = None,
) -> Continuations:
    """Find the pieces of level lines that are too smooth to be accidents, whatever their contrast.

    Parameters
    ----------
    image, mask, value_range, device
        As in `detect_segments`. A line ends where it meets the frame or no-data.
    epsilon : float
        Bound on the mean number of continuations when the turns are independent and uniform.
        Those of white noise are not, but with the default `spacing`, `min_turn` and `max_turn`
        it was measured to stay under the bound. Blurred noise does not.
    min_length : float
        Leave out shorter pieces, in pixels.
    spacing : float
        Arc length between the points at which turns are measured, from 2 to 1000 pixels.
    min_turn : float
        A smaller turn counts as this one, from 0.001 to pi/2 radians. It keeps the pixel grid,
        along which lines are exactly straight, from being meaningful.
    max_turn : float
        A piece never includes a larger turn, from 0.01 to pi/2 radians.
    merge_distance, level_step
        As in `detect_edges`.

    Returns
    -------
    Continuations
        Possibly empty; its arrays live where `image` does.

    Notes
    -----
    A piece with l turns of at most theta has ``NFA = N * (theta / pi) ** l``. A line of l samples
    adds l (l + 1) / 2 pieces to N.

    References
    ----------
    Cao, "Application of the Gestalt principles to the detection of good continuations and corners
    in image level lines", 2004.

    Examples
    --------
    >>> y, x = np.mgrid[:100, :100]
    >>> disc = np.clip(30.5 - np.hypot(x - 50, y - 50), 0, 1)
    >>> detect_continuations(disc).closed
    array([ True])
    """
    checked = as_image(image, mask, value_range)
    selection = check_selection(epsilon, min_length, merge_distance)
    turns = np.linspace(math.pi, 0, STRAIGHT + 1)  # by grade
    floored = np.maximum(turns, options.number("min_turn", min_turn, 0.001, math.pi / 2))
    allowed = turns <= options.number("max_turn", max_turn, 0.01, math.pi / 2)
    table = np.where(allowed, np.log10(floored / math.pi), 0.0)
    quality = Quality(smooth_pieces, table, options.number("spacing", spacing, 2, 1000))

    def job(backend: Backend) -> Continuations:
        progress_log.info("detecting good continuations")
        relief = make_relief(backend, checked, level_step)
        fields, worst = find_pieces(backend, relief, quality, selection)
        turn = backend.asarray(turns)[worst]
        return Continuations(**fields, turn=turn, image_shape=checked.shape)

    return compute(job, device, like=checked.pixels)
