"""The rectangles that region growing proposes for scoring."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, Record, atomic_add, helper
from gpu_acontrario.core.codes import TURN, difference
from gpu_acontrario.segments.canvas import Canvas, position
from gpu_acontrario.segments.rectangle import Rectangle, direction_of, turned

CANDIDATE = np.dtype(
    [(name, np.float64) for name in Rectangle._fields]
    + [(name, np.int32) for name in ("seed_x", "seed_y", "n_pixels", "n_aligned", "halvings")],
    align=True,
)


class Candidates(NamedTuple):
    """A list that threads append to. `count` keeps counting when the records are full."""

    records: Array
    count: Array  # (1,) int64


@helper
def store_rectangle(record: Record, r: Rectangle) -> None:
    record.x, record.y, record.dx, record.dy, record.length, record.width = r


@helper
def load_rectangle(record: Record) -> Rectangle:
    return Rectangle(record.x, record.y, record.dx, record.dy, record.length, record.width)


@helper
def propose(candidates: Candidates, canvas: Canvas, seed: int, r: Rectangle, angle: int) -> None:
    """Append a rectangle of the canvas, turned round if it opposes its region's angle.

    No two rectangles share a seed, so seeds break ties in the order of the results.
    """
    index = atomic_add(candidates.count, 0, 1)
    if index < len(candidates.records):
        if abs(difference(direction_of(r) >> 16, angle)) > TURN // 4:
            r = turned(r)
        record = candidates.records[index]
        store_rectangle(record, r)
        record.x, record.y = r.x + canvas.left, r.y + canvas.top
        column, row = position(canvas, seed)
        record.seed_x, record.seed_y = column + canvas.left, row + canvas.top
