"""Carry the segments of coarse levels down to a finer one."""

import numpy as np

from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.segments.level import Level
from gpu_acontrario.segments.multiscale.grid import (
    Grid,
    grid_of,
    positions_of,
    rows_of,
    search_area,
    segment_at,
)
from gpu_acontrario.segments.multiscale.pieces import Pieces, locate, rectangle_of, stack, take


def refine(backend: Backend, level: Level, coarse: Pieces, fine: Pieces) -> Pieces:
    """Keep the fine segments, and the coarse ones that none of them runs along."""
    alone = backend.xp.ones(len(coarse.width), np.uint8)
    grid = grid_of(backend, fine.endpoints, level.shape)
    backend.launch(_find_alone, len(alone), coarse, fine, grid, alone)
    return stack(backend, fine, take(coarse, backend.xp.flatnonzero(alone)))


@kernel(grain=256)
def _find_alone(i: int, coarse: Pieces, fine: Pieces, grid: Grid, alone: Array) -> None:
    r = rectangle_of(coarse, i)
    area = search_area(r)
    top, bottom = rows_of(grid, area)
    for row in range(top, bottom):
        start, stop = positions_of(grid, area, row)
        for position in range(start, stop):
            s = rectangle_of(fine, segment_at(grid, position))
            along, across = locate(r, s.x + s.dx * s.length / 2, s.y + s.dy * s.length / 2)
            beside = abs(along - r.length / 2) < max(r.length, s.length) / 2
            if beside and abs(across) < r.width / 2 + 1 and r.dx * s.dx + r.dy * s.dy > 0.95:
                alone[i] = 0
