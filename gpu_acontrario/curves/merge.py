"""Merge the pieces that several levels return for one contour, by exclusion.

An element is a cell with a direction, so that the two sides of a thin stroke both stay. The pieces
are walked again whenever they are scored, so that none is held as points.
"""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.backend.kernels import Array, helper, i64, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.curves.relief import Relief, Walker, advance, cell_ahead, distance, fetch_ahead
from gpu_acontrario.curves.survey import Lines, start_of
from gpu_acontrario.probability.exclusion import exclude


class _Candidates(NamedTuple):
    relief: Relief
    pieces: Lines
    rates: Array  # the log10 probability of one sample of each
    spacing: float
    reach: int


def merge(
    backend: Backend,
    relief: Relief,
    pieces: Lines,
    rates: Array,
    goal: float,
    spacing: float,
    reach: int,
) -> tuple[Lines, Array]:
    """Give what is left of the pieces, best first, and its scores."""
    host = cpu()
    candidates = _Candidates(
        Relief(*(move(member, host) for member in relief)),
        Lines(*map(host.asarray, pieces)),
        *(host.asarray(rates), spacing, reach),
    )
    scores, taken = candidates.pieces.n_samples * candidates.rates, np.zeros(len(relief.grey), "u1")
    kept = exclude(candidates, scores, goal, taken, _longest_free, _claim)
    rows, starts, stops, scores = map(backend.asarray, kept)
    pieces, sizes = pieces.take(rows), stops - starts
    pieces = pieces._replace(n_cells=sizes, closed=pieces.closed & (sizes == pieces.n_cells))
    backend.launch(_skip, len(rows), relief, pieces, starts)
    return pieces, scores


@helper
def _direction_bit(at: Walker) -> int:
    return 1 << (2 * i64(at.forward > 0) + i64(at.right > 0))


@helper
def _longest_free(candidates: _Candidates, i: int, taken: Array) -> tuple[float, int, int]:
    """The longest stretch that is left. It keeps the piece's worst grade, which is safe."""
    relief, pieces = candidates.relief, candidates.pieces
    level, at = start_of(relief, pieces, i)
    total, since, first, longest, start, stop = 0.0, 0.0, 0, 0.0, 0, 0
    for cell in range(pieces.n_cells[i]):
        fetch_ahead(taken, at)
        to = advance(relief, level, at)
        total += distance(relief, level, at, to)
        if taken[cell_ahead(at)] & _direction_bit(at):
            since, first = total, cell + 1
        elif total - since >= longest:
            longest, start, stop = total - since, first, cell + 1
        at = to
    n_samples = pieces.n_samples[i] - (total - longest) / candidates.spacing
    return (n_samples * candidates.rates[i] if stop else 0.0), start, stop


@helper
def _claim(candidates: _Candidates, i: int, start: int, stop: int, taken: Array) -> None:
    relief, reach, stride = candidates.relief, candidates.reach, candidates.relief.stride
    level, at = start_of(relief, candidates.pieces, i)
    for cell in range(stop):
        if cell >= start:
            y, x = divmod(i64(cell_ahead(at)), stride)
            for row in range(max(y - reach, 0), min(y + reach + 1, len(taken) // stride)):
                for column in range(max(x - reach, 0), min(x + reach + 1, stride)):
                    taken[u64(row * stride + column)] |= _direction_bit(at)
        at = advance(relief, level, at)


@kernel(grain=64)
def _skip(i: int, relief: Relief, pieces: Lines, n_cells: Array) -> None:
    """Move the start of a piece along its line."""
    level, at = start_of(relief, pieces, i)
    for _ in range(n_cells[i]):
        at = advance(relief, level, at)
    pieces.pixel[i], pieces.forward[i] = at.pixel, at.forward
