"""Score rectangles on a field in blocks. One that no block holds is counted in each, and summed."""

from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.chunked.candidates import Proposed, to_records
from gpu_acontrario.chunked.fields import Field, Window
from gpu_acontrario.chunked.query import Query
from gpu_acontrario.chunked.tables import stack, take
from gpu_acontrario.core.box import Box
from gpu_acontrario.segments import validation
from gpu_acontrario.segments.level import Rectangles, score, select
from gpu_acontrario.segments.part import Part


class Scored(NamedTuple):
    """Rectangles that are kept, and the numbers of their seeds in the field."""

    rectangles: Rectangles
    seeds: np.ndarray


def in_order(batches: list[Scored]) -> Rectangles:
    """Join batches as `Level.detect` gives its results."""
    found = stack(batch.rectangles for batch in batches)
    seeds = np.concatenate([batch.seeds for batch in batches])
    return take(found, np.lexsort((seeds, found.log10_tail)))


def held_by(box: Box, proposed: Proposed, shape: tuple[int, int]) -> np.ndarray:
    """Tell which rectangles lie in a box of a field."""
    low, high = proposed.bounds(shape)
    return ((low >= (box.left, box.top)) & (high <= (box.right - 1, box.bottom - 1))).all(axis=1)


def countable(length: Any, width: Any) -> Any:
    """Whether the pixels of a rectangle fit an int32."""
    return (length + 2) * (width + 2) < 2**31


def score_held(backend: Backend, part: Part, proposed: Proposed, query: Query) -> Scored:
    """Score rectangles that lie in a part."""
    records, count = to_records(backend, proposed), len(proposed.width)
    keys = score(backend, part, records, count, query.search, query.scale, query.p)
    return _select(backend, records, keys, query)


def score_anywhere(field: Field, proposed: Proposed, query: Query) -> list[Scored]:
    """Score rectangles wherever they lie, in one pass over the blocks."""
    long_enough = proposed.length >= query.search.min_length * query.scale
    proposed = take(proposed, long_enough & countable(proposed.length, proposed.width))
    grid, runner, boxes = field.grid, field.runner, field.grid.boxes
    held, astride = [], []
    for box, rows in zip(boxes, grid.members(grid.block_at(*proposed.centre.T)), strict=True):
        near = take(proposed, rows)
        inside = held_by(field.with_halo(box), near, grid.shape)
        held.append(take(near, inside))
        astride.append(take(near, ~inside))
    wide = stack(astride)
    tasks, tallied = [], []
    for box, own, rows in zip(boxes, held, grid.visitors(*wide.bounds(grid.shape)), strict=True):
        if len(own.width) or len(rows):
            constants = {"block": box, "held": own, "astride": take(wide, rows), "query": query}
            tasks.append(field.task(_score_block, field.with_halo(box), **constants))
            tallied.append(rows)
    batches, sums = [], np.zeros((len(wide.width), *validation.TALLY_SHAPE), np.int32)
    for rows, (scored, tallies) in zip(tallied, runner.gather(tasks), strict=True):
        batches.append(scored)
        sums[rows] += tallies
    if len(sums):
        task = field.on_device(
            _score_tallied, proposed=wide, tallies=sums, shape=grid.shape, query=query
        )
        batches += runner.gather([task])
    return batches


def _score_block(
    backend: Backend,
    patch: Any,
    window: Window,
    block: Box,
    held: Proposed,
    astride: Proposed,
    query: Query,
) -> tuple[Scored, Array]:
    spans = stack([held, astride]).bounds(window.field_shape)
    part, count = window.measure(backend, patch.grey(backend), spans), len(astride.width)
    tallies = backend.xp.empty((count, *validation.TALLY_SHAPE), np.int32)
    tables, records = validation.precisions(backend, query.p), to_records(backend, astride)
    own = Part(part.codes[block.within(part.box).slices], block, part.field_shape)
    backend.launch(validation.tally_part, count, own, records, tables, tallies)
    return score_held(backend, part, held, query), tallies


def _score_tallied(
    backend: Backend, proposed: Proposed, tallies: np.ndarray, shape: tuple[int, int], query: Query
) -> Scored:
    records, keys = to_records(backend, proposed), backend.xp.empty((2, len(tallies)))
    tables, goal = validation.precisions(backend, query.p), query.search.goal
    backend.launch(
        validation.validate_tallied,
        len(tallies),
        *(backend.asarray(tallies), shape[1], records, tables, goal, keys),
    )
    return _select(backend, records, keys, query)


def _select(backend: Backend, records: Array, keys: Array, query: Query) -> Scored:
    found, order = select(backend, records, keys, query.search, query.scale, query.p)
    return move(Scored(found, keys[0][order]), cpu())
