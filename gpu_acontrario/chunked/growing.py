"""Grow the regions of one block. Components that reach its border are set aside, uncut."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.chunked.candidates import Proposed, from_records
from gpu_acontrario.chunked.fields import Window
from gpu_acontrario.chunked.query import Query
from gpu_acontrario.chunked.scoring import Scored, held_by, score_held
from gpu_acontrario.chunked.tables import first_alike, ranges, starts_of, take
from gpu_acontrario.core.box import Box
from gpu_acontrario.segments.candidates import Candidates
from gpu_acontrario.segments.canvas import layout
from gpu_acontrario.segments.components import Components, root_of
from gpu_acontrario.segments.part import Part
from gpu_acontrario.segments.tiles import NONE, Fragments


class Loose(NamedTuple):
    """Fragments of components that may go on in another block."""

    start: Array  # among the pixels of its block
    size: Array
    angle: Array
    x: Array  # of its seed
    y: Array
    parent: Array  # a fragment that stands for its component


class Pixels(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    codes: np.ndarray


class Edges(NamedTuple):
    """The loose fragment at each pixel along a block's border, or NONE."""

    top: np.ndarray
    bottom: np.ndarray
    left: np.ndarray
    right: np.ndarray


class Report(NamedTuple):
    """What a block tells the caller."""

    scored: Scored
    leaving: Proposed  # rectangles that reach beyond its halo
    loose: Loose
    edges: Edges


@dataclass(frozen=True, eq=False)
class Grown:
    """A block's report, and the pixels of its loose fragments, which stay with the worker."""

    report: Report
    box: Box  # in which `places` count, row by row
    places: np.ndarray
    codes: np.ndarray

    def pixels(self, start: np.ndarray, size: np.ndarray) -> Pixels:
        """Give the pixels of some loose fragments."""
        chosen = ranges(start, size)
        return Pixels(*_positions(self.places[chosen], self.box), self.codes[chosen])

    def summary(self) -> Report:
        return self.report


def grow_block(backend: Backend, patch: Any, window: Window, block: Box, query: Query) -> Grown:
    """Propose and score all that a block can settle alone."""
    part, growth = window.measure(backend, patch.grey(backend)), query.growth(backend)
    tiling, (height, width) = growth.tiling(part, block), part.codes.shape
    frame = Box(part.box.top, part.box.top + height, part.box.left, part.box.left + width)

    def propose(candidates: Candidates) -> tuple[Loose, Edges, Array]:
        fragments = growth.grow(part, tiling, candidates)
        count, pixels = fragments.counts.tolist()  # waits for the device
        parent = backend.xp.arange(count, dtype=np.int32)
        growth.link(tiling, fragments, parent)
        components = growth.components(fragments, parent)
        aside = _set_aside(backend, fragments, components, frame, _edges(fragments, block, part))
        where = layout(backend, width, frame.top, frame.left)
        growth.merge(part.codes, where, fragments, components, pixels, candidates)
        return aside

    records, count, (loose, edges, places) = growth.collect(part.codes.size, propose)
    proposed = from_records(backend, records, count)
    held = held_by(part.box, proposed, part.field_shape)
    scored = score_held(backend, part, take(proposed, held), query)
    report = Report(scored, take(proposed, ~held), loose, edges)
    return Grown(report, frame, places, part.codes.ravel()[places])


def _edges(fragments: Fragments, block: Box, part: Part) -> Edges:
    """The fragments along a block's border, but for where that is the field's."""
    rows, columns = fragments.in_rows, fragments.in_columns
    edges = move(Edges(rows[0, 0], rows[-1, 1], columns[0, 0], columns[-1, 1]), cpu())
    limits = zip(edges, block, Box.whole(part.field_shape), strict=True)
    return Edges(*(np.full_like(edge, NONE) if own == end else edge for edge, own, end in limits))


def _set_aside(
    backend: Backend, fragments: Fragments, components: Components, frame: Box, edges: Edges
) -> tuple[Loose, Edges, Array]:
    """Empty the components on the edges. Give their fragments, the edges anew, and their pixels."""
    count = len(components.size)
    table = _Described(*(backend.xp.empty(count, np.int32) for _ in _Described._fields))
    backend.launch(_describe, count, fragments.records, components.parent, table)
    table, met = move(table, cpu()), np.concatenate(edges)
    is_open = np.zeros(count, bool)
    is_open[table.root[met[met != NONE]]] = True
    components.size[backend.asarray(np.flatnonzero(is_open))] = 0

    # Threads number fragments as they come. A task that is run again must give the same order.
    rows = np.flatnonzero(is_open[table.root])
    rows = rows[np.argsort(table.rank[rows])]
    numbers = np.full(count + 1, NONE, np.int32)  # the last is for NONE
    numbers[rows] = np.arange(len(rows))
    start, size, angle, rank, root = take(table, rows)
    loose = Loose(starts_of(size), size, angle, *_positions(rank, frame), first_alike(root))
    places = fragments.pixels[backend.asarray(ranges(start, size))]
    return loose, Edges(*(numbers[edge] for edge in edges)), places


def _positions(places: np.ndarray, frame: Box) -> tuple[np.ndarray, np.ndarray]:
    y, x = np.divmod(places.astype(np.int32), frame.shape[1])
    return x + frame.left, y + frame.top


class _Described(NamedTuple):
    start: Array
    size: Array
    angle: Array
    rank: Array
    root: Array


@kernel(grain=8192)
def _describe(i: int, records: Array, parent: Array, out: _Described) -> None:
    record = records[i]
    out.start[i], out.size[i], out.angle[i] = record.start, record.size, record.angle
    out.rank[i], out.root[i] = record.rank, root_of(parent, i)
