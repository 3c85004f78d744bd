"""Read a box out of an array that is held as chunks."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.chunked.runner import Runner, Task
from gpu_acontrario.core.box import Box


class Mosaic(NamedTuple):
    """Chunks that cut only the rows and the columns."""

    chunks: list[Task]  # row by row
    heights: tuple[int, ...]
    widths: tuple[int, ...]

    def read(self, runner: Runner, box: Box) -> Task:
        """Plan to put a box together, on the host."""
        rows = _overlaps(self.heights, box.top, box.bottom)
        columns = _overlaps(self.widths, box.left, box.right)
        pieces, places = [], []
        for (row, top, bottom), (column, left, right) in itertools.product(rows, columns):
            piece = self.chunks[row * len(self.widths) + column]
            chunk = Box(top, bottom, left, right)
            shared = chunk & box
            # Cut where the chunk is, so that a halo's worth travels and the chunk can be dropped.
            if 2 * math.prod(shared.shape) < math.prod(chunk.shape):
                pieces.append(runner.defer(_cut, piece, box=shared.within(chunk)))
            else:
                pieces.append(runner.step(_view, piece, box=shared.within(chunk)))
            places.append(shared.within(box))
        return runner.step(_assemble, *pieces, places=places, shape=box.shape)


def _overlaps(sizes: tuple[int, ...], start: int, stop: int) -> list[tuple[int, int, int]]:
    """The number, start and stop of each chunk that meets a range."""
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [(i, a, b) for i, (a, b) in enumerate(edges) if max(a, start) < min(b, stop)]


def _view(chunk: Any, box: Box) -> Any:
    return chunk[box.slices]


def _cut(chunk: Any, box: Box) -> Any:
    return chunk[box.slices].copy()


def _assemble(*pieces: Any, places: list[Box], shape: tuple[int, int]) -> np.ndarray:
    kind = np.ma if any(map(np.ma.is_masked, pieces)) else np
    whole = kind.empty(shape + pieces[0].shape[2:], pieces[0].dtype)
    for piece, place in zip(pieces, places, strict=True):
        whole[place.slices] = cpu().asarray(piece)
    return whole
