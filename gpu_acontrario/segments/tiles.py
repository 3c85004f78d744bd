"""Region growing inside each tile. Regions that reach another tile are kept as fragments."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_add, helper, kernel, u64
from gpu_acontrario.core.box import Box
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
from gpu_acontrario.segments.part import Part, code_at
from gpu_acontrario.segments.regions import Region, Rules, cut_and_propose, grow
from gpu_acontrario.segments.seeds import sort_seeds

NONE = -1
# A fragment's rank rises with its seed's row, and then column.
FRAGMENT = np.dtype([(name, np.int32) for name in ("start", "size", "angle", "rank")])
N_FRAGMENTS, N_PIXELS = 0, 1  # the cells of `Fragments.counts`


class Tiling(NamedTuple):
    height: int  # of a tile; those on the last row and column may be smaller
    width: int
    rows: int
    columns: int
    box: Box  # what the tiles cover of the field


def tiling_of(box: Box, tile: tuple[int, int]) -> Tiling:
    return Tiling(*tile, -(-box.shape[0] // tile[0]), -(-box.shape[1] // tile[1]), box)


class Fragments(NamedTuple):
    """Pieces of regions, numbered in whatever order the threads found them."""

    records: Array
    pixels: Array  # uint32 positions in the codes; a record's `start` and `size` select its own
    counts: Array  # (2,) int32
    # The fragment at each pixel of each tile's first and last column or row, or NONE.
    in_columns: Array  # (tile columns, 2, height of the tiling's box)
    in_rows: Array  # (tile rows, 2, its width)


@helper
def _copy_tile(part: Part, canvas: Canvas, height: int, width: int) -> bool:
    """Copy a tile to its canvas, with its defined pixels free. Tell whether there are any."""
    anything, stride = 0, canvas.layout.stride
    for y in range(height):
        source = part.codes[canvas.top - part.box.top + y, canvas.left - part.box.left :]
        copy, marks = canvas.codes[y * stride :], canvas.marks[(y + 1) * stride + 1 :]
        for x in range(u64(width)):
            code = source[x]
            copy[x], marks[x] = code, FREE if code else TAKEN
            anything |= code
    return anything != 0


@helper
def _mark_surroundings(part: Part, canvas: Canvas, height: int, width: int) -> None:
    box = part.box
    for y in range(-1, height + 1):
        for x in range(-1, width + 1, width + 1 if 0 <= y < height else 1):
            row, column = canvas.top + y, canvas.left + x
            inside = box.top <= row < box.bottom and box.left <= column < box.right
            defined = inside and code_at(part, column, row) != 0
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
    fragments: Fragments, part: Part, canvas: Canvas, tiling: Tiling, region: Region, queue: Array
) -> None:
    index = atomic_add(fragments.counts, N_FRAGMENTS, 1)
    start = atomic_add(fragments.counts, N_PIXELS, region.size)
    record = fragments.records[index]
    record.start, record.size, record.angle = start, region.size, region.angle
    top, left = canvas.top - tiling.box.top, canvas.left - tiling.box.left
    in_columns = fragments.in_columns[left // tiling.width]
    in_rows = fragments.in_rows[top // tiling.height]
    stride = part.codes.shape[1]
    corner = (canvas.top - part.box.top) * stride + canvas.left - part.box.left
    for i in range(region.size):
        x, y = position(canvas, queue[i])
        fragments.pixels[u64(start + i)] = corner + y * stride + x
        if x == 0 or x == tiling.width - 1:
            in_columns[1 if x else 0, top + y] = index
        if y == 0 or y == tiling.height - 1:
            in_rows[1 if y else 0, left + x] = index
    record.rank = fragments.pixels[start]


@kernel()
def grow_tiles(
    tile: int,
    part: Part,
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
    top = tiling.box.top + tile // tiling.columns * tiling.height
    left = tiling.box.left + tile % tiling.columns * tiling.width
    height = min(tiling.height, tiling.box.bottom - top)
    width = min(tiling.width, tiling.box.right - left)
    canvas = Canvas(copy, marks, layout, None, FREE, False, left, top)
    if not _copy_tile(part, canvas, height, width):
        return
    _mark_surroundings(part, canvas, height, width)
    count = _list_defined(canvas, height, width, queue)
    sort_seeds(copy, queue[:count], peak[0], bin_counts, seeds)
    for i in range(count):
        if not is_free(canvas, seeds[i]):
            continue
        region = grow(canvas, seeds[i], rules.tolerance, rules, queue)
        if region.open and region.size > 1:  # lone pixels would be most fragments, to no effect
            _keep_fragment(fragments, part, canvas, tiling, region, queue)
        elif region.size >= rules.min_size:
            cut_and_propose(canvas, region, rules, queue, candidates)
