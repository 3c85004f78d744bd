"""A table of scored rectangles from any levels."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.probability.binomial import log_tail
from gpu_acontrario.probability.elementary import LN10
from gpu_acontrario.segments.level import Level

_SLENDER = 6  # length over width


class Pieces(NamedTuple):
    """`Rectangles`, and the level on whose field each was scored."""

    log10_tail: Array
    endpoints: Array
    width: Array
    precision: Array
    n_pixels: Array
    n_aligned: Array
    level: Array


class Stage(NamedTuple):
    """One level of the pyramid, and how rectangles are judged there."""

    backend: Backend
    pixels: Level
    level: int
    p: float
    goal: float  # the log10 tail below which a rectangle is meaningful


def scored(stage: Stage, endpoints: Array, width: Array) -> Pieces:
    """Score rectangles on the stage's field."""
    xp, m = stage.backend.xp, len(width)
    counts = stage.pixels.count(endpoints, width)
    pieces = Pieces(xp.empty(m), endpoints, width, xp.empty(m), *counts, xp.empty(m, np.int32))
    stage.backend.launch(_score, m, stage.p, stage.level, pieces)
    return pieces


@kernel(grain=1024)
def _score(i: int, p: float, level: int, pieces: Pieces) -> None:
    n, k = float(pieces.n_pixels[i]), float(pieces.n_aligned[i])
    pieces.log10_tail[i], pieces.precision[i], pieces.level[i] = log_tail(n, k, p) / LN10, p, level


def take(pieces: Pieces, rows: Array) -> Pieces:
    return Pieces(*(column.take(rows, axis=0) for column in pieces))


def select(pieces: Pieces, wanted: Array) -> Pieces:
    return take(pieces, wanted.nonzero()[0])  # waits for the device


def stack(backend: Backend, *tables: Pieces) -> Pieces:
    return Pieces(*(backend.xp.concatenate(columns) for columns in zip(*tables, strict=True)))


def replaced(backend: Backend, old: Pieces, kept: Array, new: Pieces, added: Array) -> Pieces:
    """Give the rows of two tables that their masks select."""
    return select(stack(backend, old, new), backend.xp.concatenate([kept, added]))


def magnified(pieces: Pieces, factor: float) -> Pieces:
    """Place the rectangles on a level that is `factor` times as large."""
    endpoints = pieces.endpoints * factor + (factor - 1) / 2
    return pieces._replace(endpoints=endpoints, width=pieces.width * factor)


def lengths(backend: Backend, pieces: Pieces) -> Array:
    e = pieces.endpoints
    dx, dy = e[:, 2] - e[:, 0], e[:, 3] - e[:, 1]
    return backend.xp.sqrt(dx * dx + dy * dy)  # `hypot` may differ between devices


def are_lines(backend: Backend, pieces: Pieces) -> Array:
    """On a coarse level, blobs and shading give meaningful rectangles too, but stout ones."""
    return (pieces.level == 0) | (lengths(backend, pieces) > _SLENDER * pieces.width)
