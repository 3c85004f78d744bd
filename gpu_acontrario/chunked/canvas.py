"""A new image that is made a band of whole rows at a time."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpu_acontrario.chunked.grid import Grid
from gpu_acontrario.chunked.runner import Loop, Runner
from gpu_acontrario.generative.poisson import BYTES_A_PIXEL
from gpu_acontrario.generative.slabs import SPAN

BAND_PIXELS = 2**24


def task_pixels(memory: float | None) -> int:
    """How many pixels one task should take."""
    return min(BAND_PIXELS, int(memory / BYTES_A_PIXEL)) if memory else BAND_PIXELS


def bands_of(shape: tuple[int, int], rows: int, memory: float | None) -> Grid:
    """Cut an image into bands of at most about `rows`, and of tasks that fit in `memory` bytes."""
    rows = max(min(rows, task_pixels(memory) // shape[1]), SPAN)
    # Powers of two suit the tiles of files, and the solver's slabs.
    return Grid(shape, (1 << rows.bit_length() - 1, shape[1]))


def near(bands: Grid, endpoints: np.ndarray, reach: Any) -> list[np.ndarray]:
    """List for each band, in order, the segments that come within `reach` rows of it."""
    ends, margin = endpoints.reshape(-1, 2, 2), np.reshape(reach, (-1, 1))
    return bands.visitors(
        np.minimum(*ends.swapaxes(0, 1)) - margin, np.maximum(*ends.swapaxes(0, 1)) + margin
    )


def assemble(
    runner: Runner, name: str, bands: Grid, jobs: Sequence[Callable[[], np.ndarray]], channels: int
) -> Any:
    """Give the float32 image whose bands these jobs make: with Dask, lazily."""
    depth = (channels,) * (channels > 1)
    if isinstance(runner, Loop):
        image = np.empty(bands.shape + depth, np.float32)
        for box, job in zip(bands.boxes, jobs, strict=True):
            image[box.slices] = job()
        return image

    import dask.array as da

    name = f"{name}-{uuid.uuid4().hex}"
    chunks = tuple(box.shape[0] for box in bands.boxes), *((n,) for n in (bands.shape[1], *depth))
    graph = {(name, i, *[0] * (len(chunks) - 1)): (job,) for i, job in enumerate(jobs)}
    return da.Array(graph, name, chunks, dtype=np.float32)
