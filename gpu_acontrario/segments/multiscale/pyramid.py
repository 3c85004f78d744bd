"""The multiscale detector: detect on every level, then go from the coarsest to the finest."""

import math

import numpy as np

from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.core.scaling import scaled_shape
from gpu_acontrario.segments.level import Level, Search
from gpu_acontrario.segments.multiscale.pieces import Pieces, magnified, take
from gpu_acontrario.segments.multiscale.refine import refine
from gpu_acontrario.segments.result import Segments
from gpu_acontrario.segments.validation import log10_n_tests

_LEAST_SIDES = 16, 128  # of a halved image: the shorter and the longer


def level_shapes(shape: tuple[int, int]) -> list[tuple[int, int]]:
    """Give the shapes of an image's pyramid, its own first."""
    half = shape[0] // 2, shape[1] // 2
    deeper = min(half) >= _LEAST_SIDES[0] and max(half) >= _LEAST_SIDES[1]
    return [shape, *(level_shapes(half) if deeper else [])]


def detect_on_pyramid(
    backend: Backend, level: Level, tolerance: float, epsilon: float, min_length: float
) -> Segments:
    """Detect on `level` and on its halves."""
    progress_log.info("detecting segments")
    xp, shapes = backend.xp, level_shapes(level.shape)
    tests = math.log10(sum(10 ** log10_n_tests(scaled_shape(s, level.scale)) for s in shapes))
    goal, min_size = math.log10(epsilon) - tests, int(tests / -math.log10(tolerance / math.pi))
    levels, found = [], []
    for depth in range(len(shapes)):
        levels.append(levels[-1].halved() if depth else level)
        rectangles = levels[-1].detect(Search(min_size, 0.0, goal, goal))
        found.append(Pieces(*rectangles, xp.full(len(rectangles.width), depth, np.int32)))
    pieces = found.pop()
    for depth in reversed(range(len(found))):
        pieces = refine(backend, levels[depth], magnified(pieces, 2), found[depth])

    steps = pieces.endpoints[:, 2:] - pieces.endpoints[:, :2]
    rows = xp.flatnonzero((steps * steps).sum(axis=1) >= min_length**2)
    pieces = take(pieces, rows[xp.argsort(pieces.log10_tail[rows], kind="stable")])
    n_owned, n_aligned = level.count_owned(pieces.endpoints, pieces.width)
    at_home = (n_owned * (pieces.n_aligned / pieces.n_pixels)).astype(np.int32)
    contrast = xp.empty(len(rows), np.float32)
    for depth, own in enumerate(levels):
        rows = xp.flatnonzero(pieces.level == depth)
        there = magnified(take(pieces, rows), 0.5**depth)
        contrast[rows] = own.contrasts(there.endpoints, there.width)
    return Segments(
        pieces.log10_tail + tests,
        *pieces[1:-1],
        n_owned=n_owned,
        n_owned_aligned=xp.where(pieces.level > 0, xp.maximum(at_home, n_aligned), n_aligned),
        contrast=contrast,
        level=pieces.level,
        image_shape=level.shape,
        scale=level.scale,
        tolerance=tolerance,
        epsilon=epsilon,
        log10_n_tests=tests,
    )
