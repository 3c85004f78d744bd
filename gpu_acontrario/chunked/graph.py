"""The runner that builds Dask graphs, for whichever scheduler the caller has chosen."""

import functools
import itertools
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.chunked.runner import Task
from gpu_acontrario.core.box import Box

# Segments travel in the graph. Scattered instead, they would be lost with a worker that dies.
_LARGE_GRAPHS = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


class Graph:
    """See `Runner`. Its tasks are Dask's `Delayed`."""

    def __init__(self) -> None:
        self._chunks: dict[str, np.ndarray] = {}

    def defer(self, function: Callable[..., Any], /, *inputs: Task, **constants: Any) -> Task:
        job = function.args[0] if isinstance(function, functools.partial) else function
        key = f"{getattr(job, '__name__', 'task').strip('_')}-{uuid.uuid4().hex}"
        bound = functools.partial(function, **constants)  # hidden, or Dask would search and hash
        return dask.delayed(bound, name=key, pure=False)(*inputs, dask_key_name=key)

    def read(self, array: da.Array, box: Box) -> Task:
        # Slicing the array would optimise its whole graph again for each box.
        if array.name not in self._chunks:
            joined = array.rechunk(dict.fromkeys(range(2, array.ndim), -1))
            self._chunks[array.name] = joined.to_delayed().reshape(array.numblocks[:2])
        rows = _overlaps(array.chunks[0], box.top, box.bottom)
        columns = _overlaps(array.chunks[1], box.left, box.right)
        pieces, places = [], []
        for (row, top, bottom), (column, left, right) in itertools.product(rows, columns):
            piece, chunk = self._chunks[array.name][row, column], Box(top, bottom, left, right)
            shared = chunk & box
            # Cut where the chunk is, so that a halo's worth travels and the chunk can be dropped.
            if shared != chunk:
                piece = self.defer(_cut, piece, box=shared.within(chunk))
            pieces.append(piece)
            places.append(shared.within(box))
        shape = box.shape + array.shape[2:]
        return self.defer(_assemble, *pieces, places=places, shape=shape, dtype=array.dtype)

    def keep(self, tasks: Sequence[Task]) -> list[Task]:
        with dask.config.set(_LARGE_GRAPHS):
            return list(dask.persist(*tasks))

    def gather(self, tasks: Sequence[Task]) -> list[Any]:
        with dask.config.set(_LARGE_GRAPHS):
            return list(dask.compute(*tasks))


def as_dask(array: Any, chunks: tuple[int, int]) -> da.Array:
    """Cut an image or a mask that is in memory, to go with one that is not."""
    return da.from_array(array, (*chunks, -1)[: array.ndim], name=False, asarray=False)


def _overlaps(sizes: tuple[int, ...], start: int, stop: int) -> list[tuple[int, int, int]]:
    """The number, start and stop of each chunk that meets a range."""
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [(i, a, b) for i, (a, b) in enumerate(edges) if max(a, start) < min(b, stop)]


def _cut(chunk: Any, box: Box) -> Any:
    return chunk[box.slices].copy()


def _assemble(*pieces: Any, places: list[Box], shape: tuple[int, ...], dtype: np.dtype) -> Any:
    whole = (np.ma if any(map(np.ma.is_masked, pieces)) else np).empty(shape, dtype)
    for piece, place in zip(pieces, places, strict=True):
        whole[place.slices] = cpu().asarray(piece)
    return whole
