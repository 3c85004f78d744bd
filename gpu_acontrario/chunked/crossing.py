"""Components that cross the borders of blocks: link them, and hand each to one task."""

import math
from collections.abc import Iterator

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.chunked.candidates import Proposed
from gpu_acontrario.chunked.fields import Field
from gpu_acontrario.chunked.giants import straight_rectangle
from gpu_acontrario.chunked.grid import Grid
from gpu_acontrario.chunked.growing import Grown, Loose, Report
from gpu_acontrario.chunked.pages import merge_loose
from gpu_acontrario.chunked.query import Query
from gpu_acontrario.chunked.runner import Task
from gpu_acontrario.chunked.tables import stack, starts_of, take
from gpu_acontrario.core.box import Box
from gpu_acontrario.segments.tiles import FRAGMENT, NONE, Fragments, tiling_of

_GROUP = 2**19  # pixels of components for one task


class Crossing:
    """The loose fragments of all blocks, numbered block after block."""

    def __init__(self, field: Field, query: Query, grown: list[Task], reports: list[Report]):
        self._field, self._query, self._grown = field, query, grown
        self._loose = _link(field.grid, query, reports)

    def propose(self, largest: int) -> list[Proposed]:
        """Merge every component. No task takes much over `largest` pixels."""
        loose, runner = self._loose, self._field.runner
        sizes = np.bincount(loose.parent, loose.size).astype(np.int64)  # 0 except at roots
        giant = sizes > largest
        sizes[giant | (sizes < self._query.search.min_size)] = 0
        rows = np.flatnonzero(sizes[loose.parent])
        groups = starts_of(sizes)[loose.parent[rows]] // min(largest // 4, _GROUP)
        tasks = [self._merge(group) for group in _split(rows, groups)]

        straight, bent = [], []
        rows = np.flatnonzero(giant[loose.parent])
        for members in _split(rows, loose.parent[rows]):
            shares = self._shares(members)
            found = straight_rectangle(runner, take(loose, members), shares, self._query)
            straight += [] if found is None else [found]
            bent += [members] if found is None else []
        if bent:
            tasks += self._merge_by_cells(np.sort(np.concatenate(bent)), largest)
        return straight + runner.gather(tasks)

    def _merge(self, rows: np.ndarray) -> Task:
        loose = take(self._loose, rows)
        return self._field.on_device(
            merge_loose, *self._shares(rows), loose=loose, query=self._query
        )

    def _shares(self, rows: np.ndarray) -> list[Task]:
        """Plan to take the pixels of some fragments, in rising order, from each of their blocks."""
        loose, defer = self._loose, self._field.runner.defer
        blocks = self._field.grid.block_at(loose.x[rows], loose.y[rows])
        return [
            defer(Grown.pixels, self._grown[block], start=loose.start[own], size=loose.size[own])
            for block, own in zip(np.unique(blocks), _split(rows, blocks), strict=True)
        ]

    def _merge_by_cells(self, rows: np.ndarray, largest: int) -> Iterator[Task]:
        """Regrow what is too large for one task in cells that overlap.

        Regions depend little on what is far away, so two cells mostly agree on those they share.
        """
        margin = math.isqrt(largest) // 6
        cells = Grid(self._field.grid.shape, (4 * margin, 4 * margin))
        seeds = np.column_stack([self._loose.x[rows], self._loose.y[rows]])
        for cell, near in enumerate(cells.visitors(seeds - margin, seeds + margin)):
            if len(near):
                merged = self._merge(rows[near])
                yield self._field.runner.defer(_centred_in, merged, cells=cells, cell=cell)


def _centred_in(proposed: Proposed, cells: Grid, cell: int) -> Proposed:
    return take(proposed, cells.block_at(*proposed.centre.T) == cell)


def _split(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Group rows by rising label, keeping their order."""
    order = np.argsort(labels, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1) if len(rows) else []


def _link(grid: Grid, query: Query, reports: list[Report]) -> Loose:
    """Link as between tiles, each block being one. Each fragment's parent becomes its root."""
    counts = np.array([len(report.loose.size) for report in reports])
    firsts, loose = starts_of(counts), stack(report.loose for report in reports)
    in_columns = np.empty((grid.columns, 2, grid.shape[0]), np.int32)
    in_rows = np.empty((grid.rows, 2, grid.shape[1]), np.int32)
    for block, (box, report, first) in enumerate(zip(grid.boxes, reports, firsts, strict=True)):
        top, bottom, left, right = (np.where(e == NONE, NONE, e + first) for e in report.edges)
        row, column = divmod(block, grid.columns)
        in_rows[row, :, box.left : box.right] = top, bottom
        in_columns[column, :, box.top : box.bottom] = left, right
    records = np.zeros(len(loose.size), FRAGMENT)
    records["angle"] = loose.angle
    unused = np.empty(0, np.uint32), np.empty(2, np.int32)
    fragments = Fragments(records, *unused, in_columns, in_rows)
    parent = (loose.parent + np.repeat(firsts, counts)).astype(np.int32)
    query.growth(cpu()).link(tiling_of(Box.whole(grid.shape), grid.block), fragments, parent)
    while (parent[parent] != parent).any():
        parent = parent[parent]
    return loose._replace(parent=parent)
