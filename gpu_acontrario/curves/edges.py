"""Meaningful edges: well contrasted pieces of level lines."""

import numpy as np  # noqa: F401 (for the example)
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core.image import as_image
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.curves.contrast import flatness_credit, gradient_norm, log10_contrast_tail
from gpu_acontrario.curves.pieces import Quality, check_selection, find_pieces
from gpu_acontrario.curves.relief import make_relief
from gpu_acontrario.curves.result import Edges
from gpu_acontrario.curves.samples import contrasted_pieces
from gpu_acontrario.curves.survey import SPACING


def detect_edges(
    image: ArrayLike,
    *,
    epsilon: float = 1.0,
    mask: ArrayLike | None = None,
    value_range: tuple[float, float] | None = None,
    min_length: float = 20.0,
    merge_distance: int | None = 2,
    level_step: int = 1,
    device: Device | None = None,
) -> Edges:
    """Find the pieces of level lines that are too well contrasted to be accidents.

    Parameters
    ----------
    image, mask, value_range, device
        As in `detect_segments`. A line ends where it meets the frame or no-data.
    epsilon : float
        Bound on the mean number of edges when contrasts 2 pixels apart are independent.
    min_length : float
        Leave out shorter pieces, in pixels. Below the default every hot pixel may be an edge.
    merge_distance : int or None
        A piece loses the parts that run the same way within so many pixels of a better one,
        from 0 to 32. None keeps the maximal pieces of every level.
    level_step : int
        Grey levels between the lines that are tested, from 1 to 255.

    Returns
    -------
    Edges
        Possibly empty; its arrays live where `image` does.

    Notes
    -----
    A piece of length L whose least gradient norm is mu has ``NFA = N * H(mu) ** (L / 2)``, where
    H(mu) is the share of the slopes with a norm of at least mu. A line of l samples, one for
    2 pixels, adds l (l + 1) / 2 pieces to N.

    References
    ----------
    Desolneux, Moisan and Morel, "Edge detection by Helmholtz principle", 2001.

    Examples
    --------
    >>> step = np.zeros((100, 100), np.uint8)
    >>> step[:, 60:] = 200
    >>> edges = detect_edges(step)
    >>> print(edges, edges.length)
    <Edges: 1 in a 100 x 100 image, epsilon 1> [99.]
    """
    checked = as_image(image, mask, value_range)
    selection = check_selection(epsilon, min_length, merge_distance)

    def job(backend: Backend) -> Edges:
        progress_log.info("detecting edges")
        relief = make_relief(backend, checked, level_step)
        credit = flatness_credit(relief.grey.reshape(-1, relief.stride))
        tail = log10_contrast_tail(backend, relief.contrast, credit)
        quality = Quality(contrasted_pieces, tail, float(SPACING))
        fields, worst = find_pieces(backend, relief, quality, selection)
        return Edges(**fields, contrast=gradient_norm(worst), image_shape=checked.shape)

    return compute(job, device, like=checked.pixels)
