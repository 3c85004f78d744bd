"""Region growing inside each tile. Regions that reach another tile are kept as fragments."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_add, helper, kernel, u64
from gpu_acontrario.segments.candidates import Candidates
from gpu_acontrario.segments.canvas import (
    FOREIGN,
    FREE,
    TAKEN,
    Canvas,
    Layout,
    is_free,
    mark_index,
    position,
)
from gpu_acontrario.segments.regions import Region, Rules, cut_and_propose, grow
from gpu_acontrario.segments.seeds import sort_seeds

NONE = -1
FRAGMENT = np.dtype([(name, np.int32) for name in ("start", "size", "angle")], align=True)
N_FRAGMENTS, N_PIXELS = 0, 1  # the cells of `Fragments.counts`


class Tiling(NamedTuple):
    height: int  # of a tile; those on the last row and column may be smaller
    width: int
    rows: int
    columns: int


class Fragments(NamedTuple):
    """Pieces of regions, numbered in whatever order the threads found them."""

    records: Array
    pixels: Array  # uint32 positions in the field; a record's `start` and `size` select its own
    counts: Array  # (2,) int32
    # The fragment at each pixel of each tile's first and last column or row, or NONE.
    in_columns: Array  # (tile columns, 2, field height)
    in_rows: Array  # (tile rows, 2, field width)


@helper
def _copy_tile(codes: Array, canvas: Canvas, height: int, width: int) -> bool:
    """Copy a tile to its canvas, with its defined pixels free. Tell whether there are any."""
    anything, stride = 0, canvas.layout.stride
    for y in range(height):
        source = codes[canvas.top + y, canvas.left :]
        copy, marks = canvas.codes[y * stride :], canvas.marks[(y + 1) * stride + 1 :]
        for x in range(u64(width)):
            code = source[x]
            copy[x], marks[x] = code, FREE if code else TAKEN
            anything |= code
    return anything != 0


@helper
def _mark_surroundings(codes: Array, canvas: Canvas, height: int, width: int) -> None:
    for y in range(-1, height + 1):
        for x in range(-1, width + 1, width + 1 if 0 <= y < height else 1):
            row, column = canvas.top + y, canvas.left + x
            inside = 0 <= row < codes.shape[0] and 0 <= column < codes.shape[1]
            defined = inside and codes[u64(row), u64(column)] != 0
            pixel = y * canvas.layout.stride + x
            canvas.marks[mark_index(canvas, pixel)] = FOREIGN if defined else TAKEN


@helper
def _list_defined(canvas: Canvas, height: int, width: int, pixels: Array) -> int:
    """List pixels by increasing x, then y, which is the published order within a bin."""
    count = 0
    for x in range(width):
        for y in range(height):
            pixel = y * canvas.layout.stride + x
            pixels[u64(count)] = pixel
            count += canvas.marks[mark_index(canvas, pixel)]
    return count


@helper
def _keep_fragment(
    fragments: Fragments, canvas: Canvas, tiling: Tiling, region: Region, queue: Array
) -> None:
    index = atomic_add(fragments.counts, N_FRAGMENTS, 1)
    start = atomic_add(fragments.counts, N_PIXELS, region.size)
    record = fragments.records[index]
    record.start, record.size, record.angle = start, region.size, region.angle
    in_columns = fragments.in_columns[canvas.left // tiling.width]
    in_rows = fragments.in_rows[canvas.top // tiling.height]
    for i in range(region.size):
        x, y = position(canvas, queue[i])
        column, row = canvas.left + x, canvas.top + y
        fragments.pixels[u64(start + i)] = row * in_rows.shape[1] + column
        if x == 0 or x == tiling.width - 1:
            in_columns[1 if x else 0, row] = index
        if y == 0 or y == tiling.height - 1:
            in_rows[1 if y else 0, column] = index


@kernel()
def grow_tiles(
    tile: int,
    codes: Array,
    peak: Array,
    tiling: Tiling,
    layout: Layout,
    rules: Rules,
    fragments: Fragments,
    candidates: Candidates,
    copy: Array,
    marks: Array,
    queue: Array,
    seeds: Array,
    bin_counts: Array,
) -> None:
    """Run steps 3 to 7 of LSD on a copy of one tile, which stays in cache."""
    top, left = tile // tiling.columns * tiling.height, tile % tiling.columns * tiling.width
    height = min(tiling.height, codes.shape[0] - top)
    width = min(tiling.width, codes.shape[1] - left)
    canvas = Canvas(copy, marks, layout, FREE, False, left, top)
    if not _copy_tile(codes, canvas, height, width):
        return
    _mark_surroundings(codes, canvas, height, width)
    count = _list_defined(canvas, height, width, queue)
    sort_seeds(copy, queue[:count], peak[0], bin_counts, seeds)
    for i in range(count):
        if not is_free(canvas, seeds[i]):
            continue
        region = grow(canvas, seeds[i], rules.tolerance, rules, queue)
        if region.open and region.size > 1:  # lone pixels would be most fragments, to no effect
            _keep_fragment(fragments, canvas, tiling, region, queue)
        elif region.size >= rules.min_size:
            cut_and_propose(canvas, region, rules, queue, candidates)
