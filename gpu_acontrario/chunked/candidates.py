"""Candidate rectangles as plain arrays, which can travel between tasks."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.chunked.grid import Bounds
from gpu_acontrario.segments.candidates import CANDIDATE, load_rectangle, store_rectangle
from gpu_acontrario.segments.rectangle import Rectangle


class Proposed(NamedTuple):
    """Rectangles on the field that have not been scored."""

    start: Array  # (m, 2): x, y
    direction: Array  # (m, 2)
    length: Array
    width: Array
    seed: Array  # (m, 2) int32

    @classmethod
    def blank(cls, backend: Backend, m: int) -> "Proposed":
        empty = backend.xp.empty
        return cls(empty((m, 2)), empty((m, 2)), empty(m), empty(m), empty((m, 2), np.int32))

    @property
    def centre(self) -> np.ndarray:
        return self.start + self.direction * self.length[:, None] / 2

    def bounds(self, shape: tuple[int, int]) -> Bounds:
        """The least and the greatest (x, y) that each can hold of a field."""
        end = self.start + self.direction * self.length[:, None]
        low, high = bounds(self.start, end, self.width / 2)
        last = shape[1] - 1, shape[0] - 1
        return low.clip(0, last), high.clip(0, last)


def bounds(start: np.ndarray, end: np.ndarray, reach: np.ndarray) -> Bounds:
    """The corners of boxes that hold all within `reach` of segments, with a pixel to spare."""
    margin = reach[:, None] + 1
    return np.minimum(start, end) - margin, np.maximum(start, end) + margin


def from_records(backend: Backend, records: Array, count: int) -> Proposed:
    """Bring candidates to the host."""
    proposed = Proposed.blank(backend, count)
    backend.launch(_unload, count, records, proposed)
    return move(proposed, cpu())


def to_records(backend: Backend, proposed: Proposed) -> Array:
    records = backend.records(len(proposed.width), CANDIDATE)
    backend.launch(_load, len(proposed.width), move(proposed, backend), records)
    return records


@kernel(grain=8192)
def _unload(i: int, records: Array, out: Proposed) -> None:
    record = records[i]
    r = load_rectangle(record)
    out.start[i, 0], out.start[i, 1], out.direction[i, 0], out.direction[i, 1] = r[:4]
    out.length[i], out.width[i] = r.length, r.width
    out.seed[i, 0], out.seed[i, 1] = record.seed_x, record.seed_y


@kernel(grain=8192)
def _load(i: int, proposed: Proposed, records: Array) -> None:
    record, (start, direction, length, width, seed) = records[i], proposed
    axis = start[i, 0], start[i, 1], direction[i, 0], direction[i, 1]
    store_rectangle(record, Rectangle(*axis, length[i], width[i]))
    record.seed_x, record.seed_y = seed[i, 0], seed[i, 1]
