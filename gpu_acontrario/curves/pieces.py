"""What edges and good continuations share: the search of all level lines for meaningful pieces."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, Kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core import options
from gpu_acontrario.curves import samples
from gpu_acontrario.curves.merge import merge
from gpu_acontrario.curves.relief import Relief
from gpu_acontrario.curves.survey import CACHED, SPACING, Lines, survey
from gpu_acontrario.curves.trace import trace


class Quality(NamedTuple):
    """What makes a piece meaningful."""

    kernel: Kernel  # from `samples`
    table: np.ndarray  # log10 of the chance that a sample of noise has at least each grade
    spacing: float  # pixels between samples


class Selection(NamedTuple):
    """Checked options that say which pieces are kept."""

    epsilon: float
    min_length: float
    reach: int | None


def check_selection(epsilon: float, min_length: float, merge_distance: int | None) -> Selection:
    if merge_distance is not None:
        merge_distance = options.integer("merge_distance", merge_distance, 0, 32)
    min_length = options.number("min_length", min_length, 0)
    return Selection(options.positive("epsilon", epsilon), min_length, merge_distance)


def find_pieces(
    backend: Backend, relief: Relief, quality: Quality, selection: Selection
) -> tuple[dict[str, Any], Array]:
    """Give the fields of `Curves` but the image's shape, and the worst grade of each piece."""
    epsilon, min_length, reach = selection
    xp, table, n_tests, parts = backend.xp, backend.asarray(quality.table), 0.0, []
    for lines in survey(backend, relief):
        # The count can only grow, and a stricter goal only removes maximal runs.
        sizes = xp.ceil(lines.n_samples * (SPACING / quality.spacing)).astype(np.int64)
        n_tests += int((sizes * (sizes + 1) // 2).sum())
        log10_n_tests = math.log10(max(n_tests, 1))
        goal = min(math.log10(epsilon) - log10_n_tests, -1e-9)  # a sure event is never meaningful
        parts.append(_maximal_pieces(backend, relief, lines, sizes, quality, table, goal))
    pieces = Lines.join(xp, parts)
    scores = pieces.n_samples * table[pieces.worst]
    order = xp.lexsort(xp.stack([pieces.forward, pieces.pixel, pieces.level, scores]))
    order = order[scores[order] < goal]
    pieces, scores = pieces.take(order), scores[order]
    if reach is not None:
        rates = table[pieces.worst]
        pieces, scores = merge(backend, relief, pieces, rates, goal, quality.spacing, reach)
    fields, shapes = trace(backend, relief, pieces)
    rows = xp.flatnonzero(shapes.length >= min_length)
    fields = {name: column[rows] for name, column in fields.items()}
    fields |= {"log10_nfa": scores[rows] + log10_n_tests, "log10_n_tests": log10_n_tests}
    return fields | {"level_step": relief.level_step, "epsilon": epsilon}, pieces.worst[rows]


def _maximal_pieces(
    backend: Backend,
    relief: Relief,
    lines: Lines,
    sizes: Array,
    quality: Quality,
    table: Array,
    goal: float,
) -> Lines:
    # Meaningful runs are disjoint, and each needs a least number of samples.
    xp, room = backend.xp, sizes * (float(quality.table[-1]) / goal)
    rows = xp.flatnonzero(room >= 1)
    bands = (lines.pixel[rows] // CACHED).astype(np.int16)
    rows = rows[xp.argsort(bands, kind="stable")]  # neighbours together, for the cache
    lines = lines.take(rows)
    pieces = Lines.empty(xp, int(xp.minimum(xp.ceil(room[rows]), lines.n_cells).sum()))
    search = samples.Search(table, goal, quality.spacing, pieces, xp.zeros(1, np.int64))
    if len(rows):
        scratch = samples.scratch(int(lines.n_cells.max()))
        backend.launch(quality.kernel, len(rows), relief, lines, search, scratch=scratch)
    return pieces.take(xp.arange(int(search.count[0])))  # a copy, which frees the room
