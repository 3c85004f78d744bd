"""Steps 4 and 7 of LSD: grow a region from a seed, and cut it until it fills its rectangle."""

import math
from typing import NamedTuple

from gpu_acontrario.backend.kernels import (
    Array,
    f64,
    helper,
    i32,
    i64,
    lowest_bit,
    u64,
)
from gpu_acontrario.backend.packs import (
    PACK,
    Pack,
    append_where,
    bits_of,
    cast,
    count_of,
    gather,
    member,
    repeat,
    sum_of,
    where,
)
from gpu_acontrario.core.codes import TURN, angle_of, difference
from gpu_acontrario.segments.candidates import Candidates, propose
from gpu_acontrario.segments.canvas import (
    TAKEN,
    Canvas,
    free_neighbours,
    mark_index,
    neighbour,
    pack_at,
    position,
    set_marks,
)
from gpu_acontrario.segments.fitting import fit, is_dense, offsets
from gpu_acontrario.segments.rectangle import Rectangle

# Shares of the required density. A blob has no true axis yet, and may fill only half its rectangle.
_HOPELESS_STRIP, _HOPELESS_BLOB = 0.93, 0.71


class Rules(NamedTuple):
    """The parameters of region growing."""

    tolerance: int  # in steps of a stored angle
    min_size: int
    density: float
    first_check: int  # the size from which a region is given up when hopelessly sparse
    largest: int  # the size from which it is given up in any case


class Region(NamedTuple):
    """A region whose members are the first `size` pixels of a queue, its seed first."""

    size: int
    angle: int  # the mean of the members'
    open: bool  # it may continue in another tile


@helper
def grow(canvas: Canvas, seed: int, tolerance: int, rules: Rules, queue: Array) -> Region:
    """Take the connected free pixels whose angle is near the region's running mean."""
    queue[0] = seed
    canvas.marks[mark_index(canvas, seed)] = TAKEN
    reference = angle_of(canvas.codes[seed])
    # The angles that may join, counted from the seed's. Times the size, they need no division.
    lowest, span = -tolerance, 2 * tolerance
    scanned, size, check, touches = 0, 1, rules.first_check, False
    while scanned < size:
        centre = queue[u64(scanned)]
        scanned += 1
        bits, foreign = free_neighbours(canvas, centre)
        touches |= foreign
        while bits:
            pixel = neighbour(canvas, centre, lowest_bit(bits))
            bits &= bits - u64(1)
            angle = difference(angle_of(canvas.codes[pixel]), reference)
            # Masks instead of a branch, which no predictor could guess.
            joins = i64(u64(angle * size - lowest) <= u64(span))
            canvas.marks[mark_index(canvas, pixel)] = canvas.colour & (joins - 1)
            queue[u64(size)] = pixel
            size += joins
            lowest += (angle - tolerance) & -joins
            span += 2 * tolerance & -joins
        if size >= check:
            # A long curve would be grown whole, and then cut, once for each of its pieces.
            check *= 2
            if size >= rules.largest or _is_hopeless(canvas, queue[:size], rules.density):
                break
    return Region(size, reference + tolerance + int(lowest / size), touches)


@helper
def _is_hopeless(canvas: Canvas, pixels: Array, density: float) -> bool:
    r = fit(canvas, pixels)
    share = _HOPELESS_STRIP if r.length > 2 * r.width else _HOPELESS_BLOB
    return not is_dense(len(pixels), r, share * density)


@helper
def _squared_distances(canvas: Canvas, pixels: Pack, seed: int) -> Pack:
    x0, y0 = position(canvas, seed)
    x, y = offsets(canvas, pixels, x0, y0)
    return x * x + y * y


@helper
def _local_tolerance(canvas: Canvas, pixels: Array, radius: float) -> int:
    """Twice the standard deviation of the angles near the seed."""
    seed = pixels[0]
    reference, count = angle_of(canvas.codes[seed]), 0
    totals = squares = repeat(0.0)
    for start in range(0, len(pixels), PACK):
        pack, real = pack_at(pixels, start)
        near = real & (_squared_distances(canvas, pack, seed) < radius * radius)
        if bits_of(near):
            angle = difference(angle_of(gather(canvas.codes, pack)), reference)
            turn = cast(where(near, angle, 0), f64)
            count, totals, squares = count + count_of(near), totals + turn, squares + turn * turn
    mean = sum_of(totals) / count
    return min(int(2 * math.sqrt(max(sum_of(squares) / count - mean * mean, 0.0)) + 0.5), TURN // 2)


@helper
def _keep_within(canvas: Canvas, pixels: Array, squared_radius: float) -> int:
    """Free the pixels too far from the seed, move the rest to the front, and count them."""
    seed, size = pixels[0], 0
    for start in range(0, len(pixels), PACK):
        pack, real = pack_at(pixels, start)
        near = _squared_distances(canvas, pack, seed) <= squared_radius
        if bits_of(~near):
            marks = where(near, i32(TAKEN), canvas.colour)
            for i in range(PACK):
                canvas.marks[mark_index(canvas, member(pack, i))] = member(marks, i)
        size = append_where(pixels, size, pack, real & near)
    return size


@helper
def _squared_reach(canvas: Canvas, seed: int, r: Rectangle) -> float:
    """The squared distance from the seed to the farther end of the axis."""
    x, y = position(canvas, seed)
    x1, y1 = r.x - x, r.y - y
    x2, y2 = x1 + r.length * r.dx, y1 + r.length * r.dy
    return max(x1 * x1 + y1 * y1, x2 * x2 + y2 * y2)


@helper
def cut_and_propose(
    canvas: Canvas, region: Region, rules: Rules, queue: Array, candidates: Candidates
) -> None:
    """Cut a region until it fills its rectangle, and propose that, if anything is left."""
    seed, size, cuts, squared_radius = queue[0], region.size, 0, 0.0
    while size >= 2:
        r = fit(canvas, queue[:size])
        if is_dense(size, r, rules.density):
            propose(candidates, canvas, seed, r, region.angle)
            return
        if cuts == 0:
            tolerance = _local_tolerance(canvas, queue[:size], r.width)
            set_marks(canvas, queue[:size], canvas.colour)
            region = grow(canvas, seed, tolerance, rules, queue)
            size = region.size
        else:
            if cuts == 1:
                squared_radius = _squared_reach(canvas, seed, r)
            squared_radius *= 0.75 * 0.75
            size = _keep_within(canvas, queue[:size], squared_radius)
        cuts += 1
