"""Rectangles of several levels in one table."""

from typing import NamedTuple

from gpu_acontrario.backend.kernels import Array, helper
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.segments.rectangle import Rectangle, on_field


class Pieces(NamedTuple):
    """`Rectangles`, and the level on whose field each was scored."""

    log10_tail: Array
    endpoints: Array
    width: Array
    precision: Array
    n_pixels: Array
    n_aligned: Array
    level: Array


def take(pieces: Pieces, rows: Array) -> Pieces:
    return Pieces(*(column.take(rows, axis=0) for column in pieces))


def stack(backend: Backend, *tables: Pieces) -> Pieces:
    return Pieces(*(backend.xp.concatenate(columns) for columns in zip(*tables, strict=True)))


def magnified(pieces: Pieces, factor: float) -> Pieces:
    """Place the rectangles on an image that is `factor` times as large."""
    endpoints = pieces.endpoints * factor + (factor - 1) / 2
    return pieces._replace(endpoints=endpoints, width=pieces.width * factor)


@helper
def rectangle_of(pieces: Pieces, i: int) -> Rectangle:
    """In the coordinates of the end points."""
    r = on_field(pieces.endpoints[i], pieces.width[i], 1.0)
    return Rectangle(pieces.endpoints[i, 0], pieces.endpoints[i, 1], r.dx, r.dy, r.length, r.width)


@helper
def locate(r: Rectangle, x: float, y: float) -> tuple[float, float]:
    """How far a point is along the axis from its start, and across it."""
    return (x - r.x) * r.dx + (y - r.y) * r.dy, (y - r.y) * r.dx - (x - r.x) * r.dy
