"""Merge components whose pixels have been collected from several blocks."""

import numpy as np

from gpu_acontrario.backend.devices import move
from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.chunked.candidates import Proposed, from_records
from gpu_acontrario.chunked.growing import Loose, Pixels
from gpu_acontrario.chunked.query import Query
from gpu_acontrario.chunked.tables import first_alike, starts_of
from gpu_acontrario.segments.canvas import PAGE, PAGE_BITS, Pages, layout
from gpu_acontrario.segments.tiles import FRAGMENT, Fragments

_ROW = 1 << 32  # a page's key is its row times this, plus its column
_AROUND = np.array([-_ROW, 0, _ROW])[:, None] + [-1, 0, 1]


def merge_loose(backend: Backend, *shares: Pixels, loose: Loose, query: Query) -> Proposed:
    """Do for some fragments what the whole field's merge would. `shares` are their pixels."""
    xp, growth, count = backend.xp, query.growth(backend), len(loose.size)
    pages, codes, pixels = move(_lay_out(shares), backend)
    rank = np.lexsort((loose.x, loose.y)).argsort()
    records = backend.records(count, FRAGMENT)
    columns = np.array([starts_of(loose.size), loose.size, loose.angle, rank], np.int32)
    backend.launch(_load, count, *map(backend.asarray, columns), records)
    unused = xp.empty((0, 2, 0), np.int32)
    fragments = Fragments(records, pixels, xp.empty(2, np.int32), unused, unused)
    components = growth.components(fragments, backend.asarray(first_alike(loose.parent)))
    where, size = layout(backend, PAGE), len(pixels)
    records, count, _ = growth.collect(
        size, lambda out: growth.merge(codes, where, fragments, components, size, out, pages)
    )
    return from_records(backend, records, count)


def _lay_out(shares: tuple[Pixels, ...]) -> tuple[Pages, np.ndarray, np.ndarray]:
    """Give the pages that hold some pixels, their codes, and where each pixel is on them."""
    keys = np.unique(np.concatenate([_runs(_keys(share))[0] for share in shares]))
    blank = len(keys)
    codes, pixels = np.zeros(((blank + 1) * PAGE, PAGE), np.uint32), []
    for share in shares:
        runs, lengths = _runs(_keys(share))
        page = np.repeat(np.searchsorted(keys, runs).astype(np.int32), lengths)
        pixels.append((page * PAGE + (share.y & PAGE - 1)) * PAGE + (share.x & PAGE - 1))
        codes.ravel()[pixels[-1]] = share.codes
    wanted = keys[:, None, None] + _AROUND
    around = np.searchsorted(keys, wanted)
    around[keys.take(around, mode="clip") != wanted] = blank
    shifts = PAGE * np.array([keys % _ROW, keys // _ROW - np.arange(blank)], np.int32)
    return Pages(around.astype(np.int32), shifts), codes, np.concatenate(pixels).view(np.uint32)


def _keys(pixels: Pixels) -> np.ndarray:
    return (pixels.y >> PAGE_BITS) * np.int64(_ROW) + (pixels.x >> PAGE_BITS)


def _runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value and the length of each run. A region's pixels come a few to a page."""
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    return values[starts], np.diff(starts, append=len(values))


@kernel(grain=8192)
def _load(i: int, start: Array, size: Array, angle: Array, rank: Array, records: Array) -> None:
    record = records[i]
    record.start, record.size, record.angle, record.rank = start[i], size[i], angle[i], rank[i]
