"""Turn lines into points, with their lengths and areas."""

import math
from typing import Any, NamedTuple

from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.curves.relief import Relief, advance, position
from gpu_acontrario.curves.result import Polylines
from gpu_acontrario.curves.survey import Lines, start_of


class Shapes(NamedTuple):
    points: Array
    length: Array
    area: Array  # negative if the inside is the bright side; NaN if the line is open
    centroid: Array


def trace(backend: Backend, relief: Relief, lines: Lines) -> tuple[dict[str, Any], Shapes]:
    """Give the columns that all curves have, and their shapes."""
    xp, count, sizes = backend.xp, len(lines.level), lines.n_cells + 1
    stops = xp.cumsum(sizes)
    points = xp.empty((int(sizes.sum()), 2))  # waits for the device
    shapes = Shapes(points, xp.empty(count), xp.empty(count), xp.empty((count, 2)))
    curves = Polylines(points, stops - sizes, stops)
    backend.launch(_trace, count, relief, lines, curves.starts, shapes)
    level = relief.levels[lines.level]
    columns = {"curves": curves, "level": level, "length": shapes.length, "closed": lines.closed}
    return columns, shapes


@kernel(grain=16)
def _trace(i: int, relief: Relief, lines: Lines, starts: Array, out: Shapes) -> None:
    level, at = start_of(relief, lines, i)
    x0, y0 = position(relief, level, at)
    points = out.points[starts[i] :]
    points[0, 0], points[0, 1] = x0, y0
    # Triangles fan out from the first point, which keeps a small area exact far from the origin.
    u, v, length, twice_area, moment_x, moment_y = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for j in range(1, lines.n_cells[i] + 1):
        at = advance(relief, level, at)
        points[j, 0], points[j, 1] = position(relief, level, at)
        x, y = points[j, 0] - x0, points[j, 1] - y0
        length += math.sqrt((x - u) * (x - u) + (y - v) * (y - v))
        cross = u * y - x * v
        twice_area += cross
        moment_x, moment_y = moment_x + cross * (u + x), moment_y + cross * (v + y)
        u, v = x, y
    if not lines.closed[i]:
        twice_area = math.nan
    scale = 0.0 if twice_area == 0 else 1 / (3 * twice_area)
    out.length[i], out.area[i] = length, twice_area / 2
    out.centroid[i, 0], out.centroid[i, 1] = x0 + moment_x * scale, y0 + moment_y * scale
