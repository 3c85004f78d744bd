"""The level lines of an image, with their inclusion tree."""

import numpy as np  # noqa: F401 (for the example)
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core.image import as_image
from gpu_acontrario.curves.regions import parents
from gpu_acontrario.curves.relief import make_relief
from gpu_acontrario.curves.result import LevelLines
from gpu_acontrario.curves.survey import Lines, survey
from gpu_acontrario.curves.trace import trace


def level_lines(
    image: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    value_range: tuple[float, float] | None = None,
    level_step: int = 1,
    device: Device | None = None,
) -> LevelLines:
    """Trace the level lines of the bilinear interpolate, and tell which lies inside which.

    Parameters
    ----------
    image, mask, value_range, device
        As in `detect_segments`. A line ends where it meets the frame or no-data.
    level_step : int
        Grey levels between lines, from 1 to 255. The levels are ``level_step // 2 + 0.5`` and
        so on below 255, whatever the type of the image.

    Returns
    -------
    LevelLines
        Its arrays live where `image` does. Unlike a detector it holds every line, at 16 bytes
        a point, so raise `level_step` for a large photograph.

    Examples
    --------
    >>> tower = np.zeros((9, 9), np.uint8)
    >>> tower[2:7, 2:7], tower[4, 4] = 1, 2
    >>> lines = level_lines(tower)
    >>> print(lines.level, lines.area, lines.parent)
    [0.5 1.5] [24.5  0.5] [-1  0]
    """
    checked = as_image(image, mask, value_range)

    def job(backend: Backend) -> LevelLines:
        relief = make_relief(backend, checked, level_step)
        lines = Lines.join(backend.xp, list(survey(backend, relief)))
        columns, shapes = trace(backend, relief, lines)
        parent = parents(backend, relief, lines, shapes.area < 0)
        return LevelLines(**columns, area=abs(shapes.area), centroid=shapes.centroid, parent=parent)

    return compute(job, device, like=checked.pixels)
