"""The pixels on which regions grow: a tile's private copy, part of a field, or scattered pages."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, i64, u32, u64
from gpu_acontrario.backend.packs import Mask, Pack, cast, gather, integer, load, ramp, where
from gpu_acontrario.backend.protocol import Backend

# Marks. On a private canvas they are chosen so that shifting and adding them gives a bit mask.
TAKEN = 0
FREE = 1
FOREIGN = 256  # a defined pixel of another tile

PAGE_BITS = 3
PAGE = 1 << PAGE_BITS  # the side of a page

_NEIGHBOURS = tuple((dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy)


class Layout(NamedTuple):
    """A pixel is the number ``(y - top) * stride + x - left``."""

    stride: int
    steps: Array  # to each neighbour, in the published order
    multiplier: int  # with `shift`, divides any number below 2**31 by the stride
    shift: int
    top: int
    left: int


def layout(backend: Backend, stride: int, top: int = 0, left: int = 0) -> Layout:
    steps = backend.constant(_steps, stride)
    shift = 31 + (stride - 1).bit_length()
    return Layout(stride, steps, (1 << shift) // stride + 1, shift, top, left)


def _steps(stride: int) -> np.ndarray:
    return np.array([dy * stride + dx for dx, dy in _NEIGHBOURS], np.int32)


class Pages(NamedTuple):
    """Small squares from anywhere in a field, stacked in a layout that is one page wide.

    They hold a long curve in memory that follows its length, and not the area of its box.
    """

    around: Array  # (pages, 3, 3) int32: each page, amid those that it touches or a blank one
    shifts: Array  # (2, pages) int32: from a position in the stack to the (x, y) in the field


class Canvas(NamedTuple):
    """A pixel is free while its mark equals `colour`."""

    codes: Array  # flat
    marks: Array  # flat uint16, with a margin so that every pixel has eight neighbours
    layout: Layout
    pages: Pages | None  # None compiles all that concerns pages away
    colour: int
    shared: bool  # other threads have other colours on it
    left: int  # to add to a position on the canvas, for that in the field
    top: int


def marks_size(height: int, stride: int) -> int:
    return (height + 2) * stride + 2


@helper
def mark_index(canvas: Canvas, pixel: int) -> int:
    return u64(i64(pixel) + canvas.layout.stride + 1)


@helper
def is_free(canvas: Canvas, pixel: int) -> bool:
    return canvas.marks[mark_index(canvas, pixel)] == canvas.colour


@helper
def set_marks(canvas: Canvas, pixels: Array, mark: int) -> None:
    for i in range(len(pixels)):
        canvas.marks[mark_index(canvas, pixels[i])] = mark


@helper
def _shifted(layout: Layout, pages: Pages | None, pixel: int, x: int, y: int) -> tuple[int, int]:
    if pages is None:
        return x + layout.left, y + layout.top
    page = pixel >> 2 * PAGE_BITS
    return x + gather(pages.shifts[0], page), y + gather(pages.shifts[1], page)


@helper
def position(canvas: Canvas, pixel: int) -> tuple[int, int]:
    """The (x, y) of a pixel on the canvas, or those of a pack."""
    layout = canvas.layout
    y = integer(cast(pixel, u64) * u64(u32(layout.multiplier)) >> u64(layout.shift))
    return _shifted(layout, canvas.pages, pixel, integer(pixel) - y * layout.stride, y)


@helper
def pack_at(pixels: Array, start: int) -> tuple[Pack, Mask]:
    """Give some pixels of a list, and which are real. Its first stands in for those past its end.

    Every list of pixels is part of an array that has room for a pack beyond it.
    """
    real = ramp(start) < len(pixels)
    return where(real, load(pixels, start), pixels[0]), real


@helper
def _moved(pages: Pages | None, pixel: int, step: int, which: int) -> int:
    if pages is None:
        return i64(pixel) + step
    dx, dy = _NEIGHBOURS[which]
    x, y = i64(pixel) % PAGE + dx, (i64(pixel) >> PAGE_BITS) % PAGE + dy
    cell = u64(i64(pixel) >> 2 * PAGE_BITS), u64((y >> PAGE_BITS) + 1), u64((x >> PAGE_BITS) + 1)
    return (pages.around[cell] * PAGE + y % PAGE) * PAGE + x % PAGE


@helper
def neighbour(canvas: Canvas, pixel: int, bit: int) -> int:
    """The pixel for a bit of `free_neighbours`."""
    return u32(_moved(canvas.pages, pixel, canvas.layout.steps[bit], i64(bit)))


@helper
def free_neighbours(canvas: Canvas, pixel: int) -> tuple[int, bool]:
    """One bit for each free neighbour, and whether any neighbour is foreign."""
    bits = 0
    for bit in range(8):
        dx, dy = _NEIGHBOURS[7 - bit]
        near = _moved(canvas.pages, pixel, dy * canvas.layout.stride + dx, 7 - bit)
        mark = canvas.marks[mark_index(canvas, near)]
        bits = 2 * bits + (i64(mark == canvas.colour) if canvas.shared else i64(mark))
    return u64(bits & 255), bits >= FOREIGN
