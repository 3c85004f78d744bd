"""The sketch of an image, measured a block at a time."""

import dataclasses
import math

import numpy as np

from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.chunked.canvas import task_pixels
from gpu_acontrario.chunked.grid import Grid
from gpu_acontrario.chunked.runner import on_device
from gpu_acontrario.chunked.source import Patch, Source
from gpu_acontrario.chunked.tables import ranges
from gpu_acontrario.core.box import Box
from gpu_acontrario.generative.sketch import (
    PIECE,
    Sketch,
    cell_means,
    filled,
    first_pieces,
    piece_contrasts,
)


def pieces_of(first: np.ndarray, which: np.ndarray) -> np.ndarray:
    """List the pieces of some segments."""
    return ranges(first[which], first[which + 1] - first[which])


def sketch_in_blocks(
    source: Source,
    endpoints: np.ndarray,
    width: np.ndarray,
    cell: int,
    device: Device | None,
    memory: float | None,
) -> Sketch:
    """Give what `sketch_of` does. Each piece is read in the block that holds its middle."""
    if memory:
        side = math.isqrt(task_pixels(memory))
        source = dataclasses.replace(source, block=(side, side))
    source = source.surveyed(viewing=True)
    tall, wide = (-(-side // cell) * cell for side in source.block)
    grid, first = Grid(source.shape, (tall, wide)), first_pieces(cpu(), endpoints)
    counts = np.diff(first)
    segment = np.repeat(np.arange(len(width)), counts)
    along = (np.arange(len(segment)) - first[segment] + 0.5) / counts[segment]
    x, y = (a[segment] + along * (b - a)[segment] for a, b in (endpoints.T[::2], endpoints.T[1::2]))
    members, tasks = grid.members(grid.block_at(x, y)), []
    for box, pieces in zip(grid.boxes, members, strict=True):
        which = np.unique(segment[pieces])
        outer = box.grown(int(2 * PIECE + width[which].max(initial=0) / 2), source.shape)
        task = source.runner.defer(
            on_device(_measure, device),
            source.patch(outer),
            steps=(endpoints[which] - (outer.left, outer.top) * 2, width[which], counts[which]),
            wanted=np.searchsorted(pieces_of(first, which), pieces),
            inner=box.within(outer),
            cell=cell,
        )
        tasks.append(task)
    contrasts, means = zip(*source.runner.gather(tasks), strict=True)
    contrast = np.empty((source.n_channels, len(segment)), np.float32)
    contrast[:, np.concatenate(members)] = np.concatenate(contrasts, axis=1)
    tones = np.block(
        [list(means[i : i + grid.columns]) for i in range(0, len(means), grid.columns)]
    )
    tones = np.stack([filled(cpu(), channel) for channel in tones])
    return Sketch(source.shape, endpoints, width, contrast, cell, tones)


def _measure(
    backend: Backend, patch: Patch, steps: tuple[Array, ...], wanted: Array, inner: Box, cell: int
) -> tuple[Array, Array]:
    xp, (endpoints, width, counts) = backend.xp, steps
    first, contrasts, means = np.append(0, counts.cumsum()), [], []
    for levels in patch.channels(backend):
        contrast = xp.empty(first[-1], np.float32)
        piece_contrasts(backend, levels, *move((endpoints, width, first), backend), contrast)
        contrasts.append(contrast[backend.asarray(wanted)])
        means.append(cell_means(backend, xp.ascontiguousarray(levels[inner.slices])[:, None], cell))
    return xp.stack(contrasts), xp.concatenate(means)
