"""The multiscale detector: detect on every level, then go from the coarsest to the finest."""

import math
from collections.abc import Iterator

import numpy as np

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.core.scaling import scaled_shape
from gpu_acontrario.segments.level import Level, Search
from gpu_acontrario.segments.multiscale.join import join
from gpu_acontrario.segments.multiscale.pieces import (
    Pieces,
    Stage,
    are_lines,
    lengths,
    magnified,
    replaced,
    scored,
    select,
    stack,
    take,
)
from gpu_acontrario.segments.multiscale.refine import refine
from gpu_acontrario.segments.multiscale.thinning import thin_out
from gpu_acontrario.segments.result import Segments
from gpu_acontrario.segments.validation import log10_n_tests

_LEAST_SIDES = 16, 128  # of a halved image: the shorter and the longer
# On the finest level, pieces up to this log10 NFA and this log10 tail may add up to a segment.
_WEAKEST_NFA, _WEAKEST_TAIL = 10.0, -4.0
_SHORTEST = 3.2  # pixels of the field; a shorter piece has no direction to speak of
_SOFT_WIDTH = 3.0  # pixels of the field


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
    goal, stages, found = math.log10(epsilon) - tests, list[Stage](), []
    # The finest level needs the most memory, so it is searched before the others exist.
    for depth in range(len(shapes)):
        pixels = stages[-1].pixels.halved() if depth else level
        stages.append(Stage(backend, pixels, depth, tolerance / math.pi, goal))
        weakest = -tests if depth else min(_WEAKEST_NFA - tests, _WEAKEST_TAIL)
        found.append(_find_pieces(stages[-1], weakest))

    pieces = _each_edge_once(stages, _descend(stages, found))
    rows = xp.flatnonzero(lengths(backend, pieces) >= min_length)
    pieces = take(pieces, rows[xp.argsort(pieces.log10_tail[rows], kind="stable")])
    return Segments(
        pieces.log10_tail + tests,
        *pieces[1:-1],
        *_count_owned(stages[0], pieces),
        contrast=_contrasts(stages, pieces),
        level=pieces.level,
        image_shape=level.shape,
        scale=level.scale,
        tolerance=tolerance,
        epsilon=epsilon,
        log10_n_tests=tests,
    )


def _find_pieces(stage: Stage, weakest: float) -> Pieces:
    min_size, min_length = math.ceil(weakest / math.log10(stage.p)), _SHORTEST / stage.pixels.scale
    found = stage.pixels.detect(Search(min_size, min_length, stage.goal, max(stage.goal, weakest)))
    return Pieces(*found, stage.backend.xp.full(len(found.width), stage.level, np.int32))


def _descend(stages: list[Stage], found: list[Pieces]) -> Pieces:
    """Give the meaningful segments of all levels, each as far down as it goes, on the image."""
    split, pieces = [], join(stages[-1], found[-1])
    for stage in reversed(stages[:-1]):
        guides = magnified(_meaningful(stage, pieces), 2)
        guides, pieces = refine(stage, guides, join(stage, found[stage.level]))
        split.append(magnified(guides, 2**stage.level))
    return stack(stages[0].backend, _meaningful(stages[0], pieces), *split)


def _meaningful(stage: Stage, pieces: Pieces) -> Pieces:
    return select(pieces, pieces.log10_tail < stage.goal)


def _each_edge_once(stages: list[Stage], pieces: Pieces) -> Pieces:
    backend = stages[0].backend
    whole, rest = thin_out(backend, pieces, stages[0].pixels.shape)
    coarse, parts = whole.level > 0, [select(whole, whole.level == 0)]
    unscored = replaced(backend, whole, coarse, rest, are_lines(backend, rest))
    for stage, _, endpoints, width in _by_level(stages, unscored):
        parts.append(magnified(_rescored(stage, endpoints, width), 2**stage.level))
    return stack(backend, *parts)


def _rescored(stage: Stage, endpoints: Array, width: Array) -> Pieces:
    """Give the meaningful rectangles, and on a coarse level widen those that can afford it.

    Of a faint, soft edge only the crest passes the threshold, with a part of its contrast.
    """
    xp, m = stage.backend.xp, len(width)
    wider = xp.maximum(width, _SOFT_WIDTH / stage.pixels.scale if stage.level else 0.0)
    both = scored(stage, xp.concatenate([endpoints] * 2), xp.concatenate([wider, width]))
    wanted = both.log10_tail < stage.goal
    wanted[m:] &= ~wanted[:m]
    return select(both, wanted)


def _by_level(stages: list[Stage], pieces: Pieces) -> Iterator[tuple[Stage, Array, Array, Array]]:
    """For each level that has any pieces, give their rows, and their rectangles on that level."""
    for stage in stages:
        rows = stage.backend.xp.flatnonzero(pieces.level == stage.level)  # waits for the device
        if len(rows):
            there = magnified(take(pieces, rows), 0.5**stage.level)
            yield stage, rows, there.endpoints, there.width


def _count_owned(finest: Stage, pieces: Pieces) -> tuple[Array, Array]:
    """Laws live on the finest field, where a soft edge may have no aligned pixel of its own."""
    xp = finest.backend.xp
    n, k = finest.pixels.count_owned(pieces.endpoints, pieces.width)
    lent = n.astype(np.int64) * pieces.n_aligned // xp.maximum(pieces.n_pixels, 1)
    return n, xp.where(pieces.level > 0, xp.maximum(lent.astype(np.int32), k), k)


def _contrasts(stages: list[Stage], pieces: Pieces) -> Array:
    """Read each on the segment's own level, where there is less noise."""
    contrast = stages[0].backend.xp.empty(len(pieces.width), np.float32)
    for stage, rows, endpoints, width in _by_level(stages, pieces):
        contrast[rows] = stage.pixels.contrasts(endpoints, width)
    return contrast
