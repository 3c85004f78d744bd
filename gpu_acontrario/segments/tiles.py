"""Region growing inside each tile. Regions that reach another tile are kept as fragments."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import (
    Array,
    atomic_add,
    helper,
    i32,
    kernel,
    lowest_bit,
    u16,
    u32,
    u64,
)
from gpu_acontrario.backend.packs import (
    PACK,
    bits_of,
    cast,
    count_of,
    load_near,
    member,
    places_of,
    ramp,
    repeat,
    store,
    store_some,
    where,
    within,
)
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
    pack_at,
    position,
)
from gpu_acontrario.segments.part import Part
from gpu_acontrario.segments.regions import Region, Rules, cut_and_propose, grow
from gpu_acontrario.segments.seeds import RIM, keep_promising, sort_seeds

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
def _copy_tile(part: Part, canvas: Canvas, height: int, width: int, defined: Array) -> int:
    """Copy a tile and its rim to the canvas. List and count its defined pixels, which are free."""
    box, stride, count = part.box, canvas.layout.stride, 0
    marks = canvas.marks[mark_index(canvas, 0) :]
    rows, columns = box.bottom - box.top, box.right - box.left
    for x in range(0, stride, PACK):  # down the columns, where many rows are fetched at once
        column = canvas.left - box.left - RIM + x
        known = within(ramp(column), columns)
        inner = cast(where(within(ramp(x - RIM), width), i32(FREE), FOREIGN), u16)
        for y in range(-RIM, height + RIM):
            row, pixel = canvas.top - box.top + y, (y + RIM) * stride + x
            code, mark = repeat(u32(0)), inner if 0 <= y < height else repeat(u16(FOREIGN))
            if 0 <= row < rows:
                code = where(known, load_near(part.codes[u64(row)], column), 0)
            mark = where(code != 0, mark, TAKEN)
            store(canvas.codes, pixel, code)
            store(marks, pixel, mark)
            store(defined, count, cast(places_of(mark == FREE) + pixel, u32))
            count += count_of(mark == FREE)
    return count


@helper
def _is_corner(canvas: Canvas, tiling: Tiling, pixel: int) -> bool:
    x, y = position(canvas, pixel)
    return (x == 0 or x == tiling.width - 1) and (y == 0 or y == tiling.height - 1)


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
    for i in range(0, region.size, PACK):
        xs, ys = position(canvas, pack_at(queue[: region.size], i)[0])
        store_some(fragments.pixels[start:], i, region.size, cast(corner + ys * stride + xs, u32))
        bits = bits_of(~(within(xs - 1, tiling.width - 2) & within(ys - 1, tiling.height - 2)))
        while bits:
            x, y = member(xs, lowest_bit(bits)), member(ys, lowest_bit(bits))
            bits &= bits - u64(1)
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
    probes: Array,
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
    count = _copy_tile(part, canvas, height, width, queue)
    count = keep_promising(copy, queue[:count], probes, rules.tolerance)
    if not count:
        return
    sort_seeds(copy, queue[:count], peak[0], bin_counts, seeds)
    for i in range(count):
        if not is_free(canvas, seeds[i]):
            continue
        region = grow(canvas, seeds[i], rules.tolerance, rules, queue)
        # Lone pixels would be most fragments. Only one in a corner can be a link in a line.
        if region.open and (region.size > 1 or _is_corner(canvas, tiling, seeds[i])):
            _keep_fragment(fragments, part, canvas, tiling, region, queue)
        elif region.size >= rules.min_size:
            cut_and_propose(canvas, region, rules, queue, candidates)
