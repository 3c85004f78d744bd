"""The regions into which some level lines cut the image, and the tree that they form.

Union-find runs over pixels and the two sides of each line. Along the link between two neighbouring
pixels, lines lie in the order of their levels. So the lines are laid by rising level, and each
joins its dark side to whatever lay last on the links that it crosses.
"""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import (
    Array,
    atomic_add,
    atomic_min,
    helper,
    i32,
    i64,
    kernel,
    u64,
)
from gpu_acontrario.backend.packs import prefetch
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.curves.relief import Relief, advance, ahead
from gpu_acontrario.curves.survey import Lines, batches, start_of

_BREADTH = 8  # pixels between two lines of one contour, on average


class Regions(NamedTuple):
    """The region of each pixel, and on each side of each line. Their numbers are below `limit`."""

    pixels: Array
    dark: Array
    bright: Array
    limit: int


def cut(backend: Backend, relief: Relief, lines: Lines, *, closed_only: bool = False) -> Regions:
    """Cut along lines sorted by level. With `closed_only`, open lines and no-data part nothing."""
    xp, pixels = backend.xp, len(relief.grey)
    limit, rows = pixels + 2 * len(lines.level), pixels // relief.stride - 1
    if limit >= 1 << 31:
        raise ValueError("the image has too many level lines. Process it in chunks.")
    parent = xp.arange(limit, dtype=np.int32)
    last = xp.zeros((pixels, 2), np.int32)  # by link, to the east and to the south; 0 is nothing
    for same in batches(xp.diff(lines.level, prepend=lines.level[:1]), 1):
        count = same.stop - same.start
        backend.launch(_lay, count, same.start, relief, lines, closed_only, last, parent)
    backend.launch(_join_pixels, rows, relief, closed_only, last, parent)
    backend.launch(_flatten, limit, parent)
    return Regions(parent[:pixels], parent[pixels::2], parent[pixels + 1 :: 2], limit)


def parents(backend: Backend, relief: Relief, lines: Lines, bright_inside: Array) -> Array:
    """Give the smallest closed line around each line, or -1."""
    xp, regions = backend.xp, cut(backend, relief, lines, closed_only=True)
    owner, closed = xp.full(regions.limit, -1, np.int32), xp.flatnonzero(lines.closed)
    owner[xp.where(bright_inside, regions.bright, regions.dark)[closed]] = closed.astype(np.int32)
    return owner[xp.where(bright_inside, regions.dark, regions.bright)]


def monotone_sections(backend: Backend, relief: Relief, lines: Lines) -> Array:
    """Label the chains of lines that neither branch nor reverse their contrast.

    Two lines follow each other if one region has no others, is above one and below the other, and
    is thin. Across a broad region they are two contours, as a horizon and the moon above it.
    """
    xp, regions, count = backend.xp, cut(backend, relief, lines), len(lines.level)
    names, sides = xp.unique(xp.concatenate([regions.dark, regions.bright]), return_inverse=True)
    dark, bright, own = sides[:count], sides[count:], xp.arange(count)
    simple = xp.bincount(dark, minlength=len(names)) == 1
    simple &= xp.bincount(bright, minlength=len(names)) == 1
    floor = xp.zeros(len(names), own.dtype)
    floor[bright] = own
    sizes = xp.zeros(regions.limit, np.int32)
    rows = regions.pixels.reshape(-1, relief.stride)
    backend.launch(_count_pixels, len(rows), rows, sizes)
    between = sizes[regions.dark].astype(np.int64)
    thin = 2 * between <= _BREADTH * (lines.n_cells + lines.n_cells[floor[dark]])
    section = xp.where(simple[dark] & thin, floor[dark], own)
    for _ in range(8):  # a chain has at most 2**8 levels
        section = section[section]
    return section


@helper
def _root(parent: Array, node: int) -> int:
    node = i64(node)
    while parent[u64(node)] != node:
        above = parent[u64(parent[u64(node)])]
        parent[u64(node)] = above  # a race here only loses a short cut
        node = i64(above)
    return node


@helper
def _join(parent: Array, one: int, other: int) -> None:
    a, b = _root(parent, one), _root(parent, other)
    while a != b:
        low, high = min(a, b), max(a, b)
        was = atomic_min(parent, high, i32(low))
        if was == high:
            return
        a, b = _root(parent, was), _root(parent, low)  # another thread came first


@kernel(grain=16)
def _lay(
    item: int, first: int, relief: Relief, lines: Lines, closed_only: bool, last: Array, sets: Array
) -> None:
    i = first + item
    level, at = start_of(relief, lines, i)
    dark_side, joined = len(relief.grey) + 2 * i, -1
    if closed_only and not lines.closed[i]:
        _join(sets, dark_side, dark_side + 1)
    for crossed in range(lines.n_cells[i] + (0 if lines.closed[i] else 1)):
        if crossed:
            at = advance(relief, level, at)
        prefetch(last[0], 2 * ahead(at))  # the rows lie end to end
        link = u64(at.pixel + min(at.right, 0)), u64(abs(at.right) != 1)
        below = i64(last[link]) if last[link] else at.pixel + at.right
        last[link] = dark_side + 1
        if below != joined:
            _join(sets, dark_side, below)
            joined = below


@kernel(grain=16)
def _join_pixels(y: int, relief: Relief, through_gaps: bool, last: Array, sets: Array) -> None:
    """Join the brighter end of each link of a row to what lay last on it."""
    grey, contrast, stride = relief.grey, relief.contrast, relief.stride
    for axis in range(2):
        along, across = (stride, 1) if axis else (1, stride)
        for pixel in range(max(y * stride, stride), (y + 1) * stride):
            here, there = u64(pixel), u64(pixel + along)
            if last[here, axis]:
                _join(sets, last[here, axis], pixel + along * i64(grey[there] > grey[here]))
            elif through_gaps or contrast[here] or contrast[u64(pixel - across)]:
                _join(sets, pixel, pixel + along)


@kernel(grain=16)
def _count_pixels(y: int, regions: Array, sizes: Array) -> None:
    row, first = regions[y], 0
    for x in range(1, len(row) + 1):
        if x == len(row) or row[u64(x)] != row[u64(x - 1)]:
            atomic_add(sizes, row[u64(first)], i32(x - first))
            first = x


@kernel(grain=4096)
def _flatten(node: int, parent: Array) -> None:
    root = parent[node]
    while parent[u64(root)] != root:
        root = parent[u64(root)]
    parent[node] = root
