"""The pixels on which regions grow: a tile's private copy, or part of the whole field."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, i64, u64
from gpu_acontrario.backend.protocol import Backend

# Marks. On a private canvas they are chosen so that shifting and adding them gives a bit mask.
TAKEN = 0
FREE = 1
FOREIGN = 256  # a defined pixel of another tile

_NEIGHBOURS = tuple((dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy)


class Layout(NamedTuple):
    """A pixel is the number ``y * stride + x``."""

    stride: int
    steps: Array  # to each neighbour, in the published order
    multiplier: int  # with `shift`, divides any number below 2**31 by the stride
    shift: int


def layout(backend: Backend, stride: int) -> Layout:
    steps = np.array([dy * stride + dx for dx, dy in _NEIGHBOURS], np.int32)
    shift = 31 + stride.bit_length()
    return Layout(stride, backend.asarray(steps), (1 << shift) // stride + 1, shift)


class Canvas(NamedTuple):
    """A pixel is free while its mark equals `colour`."""

    codes: Array  # flat
    marks: Array  # flat uint16, with a margin so that every pixel has eight neighbours
    layout: Layout
    colour: int
    shared: bool  # other threads have other colours on it
    left: int  # where pixel 0 lies in the field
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
def position(canvas: Canvas, pixel: int) -> tuple[int, int]:
    """The (x, y) of a pixel on the canvas."""
    y = i64(u64(pixel) * u64(canvas.layout.multiplier) >> u64(canvas.layout.shift))
    return i64(pixel) - y * canvas.layout.stride, y


@helper
def free_neighbours(canvas: Canvas, pixel: int) -> tuple[int, bool]:
    """One bit for each free neighbour, and whether any neighbour is foreign."""
    bits = 0
    for bit in range(8):
        dx, dy = _NEIGHBOURS[7 - bit]
        mark = canvas.marks[mark_index(canvas, i64(pixel) + dy * canvas.layout.stride + dx)]
        bits = 2 * bits + (i64(mark == canvas.colour) if canvas.shared else i64(mark))
    return u64(bits & 255), bits >= FOREIGN
