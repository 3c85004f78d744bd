"""Meaningful boundaries: whole level lines that are well contrasted everywhere."""

import math
from typing import Literal, NamedTuple

import numpy as np  # noqa: F401 (for the example)
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.image import as_image
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.curves.contrast import flatness_credit, gradient_norm, log10_contrast_tail
from gpu_acontrario.curves.local import Law, local_law
from gpu_acontrario.curves.regions import monotone_sections
from gpu_acontrario.curves.relief import Relief, make_relief
from gpu_acontrario.curves.result import Boundaries
from gpu_acontrario.curves.survey import Lines, survey
from gpu_acontrario.curves.trace import trace


def detect_boundaries(
    image: ArrayLike,
    *,
    epsilon: float = 1.0,
    mask: ArrayLike | None = None,
    value_range: tuple[float, float] | None = None,
    min_length: float = 20.0,
    local: bool = False,
    sigma: float = 0.0,
    keep: Literal["maximal", "meaningful"] = "maximal",
    level_step: int = 1,
    device: Device | None = None,
) -> Boundaries:
    """Find the level lines that are too well contrasted, all along, to be accidents.

    Parameters
    ----------
    image, mask, value_range, device
        As in `detect_segments`. A line ends where it meets the frame or no-data.
    epsilon : float
        Bound on the mean number of boundaries when contrasts 2 pixels apart are independent.
    min_length : float
        Leave out shorter lines, in pixels. The contrasts around a speck are not independent, so
        below the default every hot pixel may be a boundary.
    local : bool
        Cut the image along its long boundaries, and judge every line against the contrasts of
        its own region. This finds less in texture, and more in calm regions.
    sigma : float
        Smooth first with this Gaussian, from 0 to 100 pixels. The published local method uses
        0.5. Any smoothing makes contrasts dependent, and so loosens the bound `epsilon`.
    keep : {"maximal", "meaningful"}
        "maximal" keeps the best of lines that run side by side, and neither branch nor reverse
        their contrast. "meaningful" keeps all.
    level_step : int
        Grey levels between the lines that are tested, from 1 to 255.

    Returns
    -------
    Boundaries
        Possibly empty; its arrays live where `image` does.

    Notes
    -----
    Among N level lines, one of length L whose least gradient norm is mu has
    ``NFA = N * H(mu) ** (L / 2)``, where H(mu) is the share of the slopes with a norm of at
    least mu. `local` doubles N. The time is linear in the pixels and in the lines' total length.

    References
    ----------
    Desolneux, Moisan and Morel, "Edge detection by Helmholtz principle", 2001.

    Examples
    --------
    >>> y, x = np.mgrid[:100, :100]
    >>> disc = detect_boundaries(np.hypot(x - 40, y - 60) < 20)
    >>> print(disc, disc.centroid.round(2))
    <Boundaries: 1 in a 100 x 100 image, epsilon 1> [[40. 60.]]
    """
    checked = as_image(image, mask, value_range)
    epsilon = options.positive("epsilon", epsilon)
    min_length = options.number("min_length", min_length, 0)
    sigma = options.number("sigma", sigma, 0, 100)
    options.choice("keep", keep, ("maximal", "meaningful"))
    log10_rounds = math.log10(2 if local else 1)
    allowance = math.log10(epsilon) - log10_rounds

    def job(backend: Backend) -> Boundaries:
        progress_log.info("detecting boundaries")
        relief = make_relief(backend, checked, level_step, sigma)
        credit = flatness_credit(relief.grey.reshape(-1, relief.stride))
        tail = backend.asarray(log10_contrast_tail(backend, relief.contrast, credit))
        found = _meaningful(backend, relief, lambda lines: tail[lines.worst], allowance, min_length)
        if local:
            law = local_law(backend, relief, _maximal(backend, relief, found).lines, credit)
            found = _meaningful(backend, relief, law, allowance, min_length)
        found = _maximal(backend, relief, found) if keep == "maximal" else found
        lines, scores, log10_n_lines = found.take(backend.xp.argsort(found.scores, kind="stable"))
        columns, shapes = trace(backend, relief, lines)
        return Boundaries(
            log10_nfa=scores + (log10_n_lines + log10_rounds),
            **columns,
            contrast=gradient_norm(lines.worst),
            area=abs(shapes.area),
            centroid=shapes.centroid,
            image_shape=checked.shape,
            level_step=relief.level_step,
            epsilon=epsilon,
            log10_n_tests=log10_n_lines + log10_rounds,
        )

    return compute(job, device, like=checked.pixels)


class _Found(NamedTuple):
    lines: Lines
    scores: Array  # log10 of their probabilities in noise
    log10_n_lines: float

    def take(self, rows: Array) -> "_Found":
        return _Found(self.lines.take(rows), self.scores[rows], self.log10_n_lines)


def _meaningful(
    backend: Backend, relief: Relief, law: Law, allowance: float, min_length: float
) -> _Found:
    xp, n_lines, kept = backend.xp, 0, []
    for lines in survey(backend, relief):
        # The count can only grow, so what fails now would fail at the end.
        n_lines += len(lines.level)
        goal = allowance - math.log10(max(n_lines, 1))
        lines = lines.take(xp.flatnonzero(lines.at_least(min_length)))
        kept.append(lines.take(xp.flatnonzero(lines.n_samples * law(lines) < goal)))
    lines = Lines.join(xp, kept)
    found = _Found(lines, lines.n_samples * law(lines), math.log10(max(n_lines, 1)))
    return found.take(found.scores < goal)


def _maximal(backend: Backend, relief: Relief, found: _Found) -> _Found:
    """Keep the best line of each monotone section, and the order of the levels."""
    if not len(found.scores):
        return found
    xp, order = backend.xp, backend.xp.argsort(found.scores, kind="stable")
    _, best = xp.unique(monotone_sections(backend, relief, found.lines)[order], return_index=True)
    return found.take(xp.sort(order[best]))
