"""The pixels on which regions grow: a tile's private copy, or part of the whole field."""

from typing import NamedTuple

from gpu_acontrario.backend.kernels import Array, helper, i64, u32, u64

TAKEN = 0
FOREIGN = 0x8000  # a defined pixel of another tile; colours stay below it


class Canvas(NamedTuple):
    """A pixel is the number ``y * stride + x``. It is free while its mark equals `colour`."""

    vectors: Array  # flat
    marks: Array  # flat uint16, with a margin so that every pixel has eight neighbours
    colour: int
    stride: int
    reciprocal: float  # of the stride
    left: int  # where pixel 0 lies in the field
    top: int


def marks_size(height: int, stride: int) -> int:
    return (height + 2) * stride + 2


@helper
def mark_index(canvas: Canvas, pixel: int) -> int:
    return u64(pixel + canvas.stride + 1)


@helper
def is_free(canvas: Canvas, pixel: int) -> bool:
    return canvas.marks[mark_index(canvas, pixel)] == canvas.colour


@helper
def set_marks(canvas: Canvas, pixels: Array, mark: int) -> None:
    for i in range(len(pixels)):
        canvas.marks[mark_index(canvas, pixels[i])] = mark


@helper
def position(canvas: Canvas, pixel: int) -> tuple[int, int]:
    """The (x, y) of a pixel on the canvas, without an integer division."""
    y = int((i64(pixel) + 0.5) * canvas.reciprocal)
    return i64(pixel) - y * canvas.stride, y


@helper
def neighbour(canvas: Canvas, pixel: int, bit: int) -> int:
    """The pixel for a bit of `free_neighbours`."""
    return u32(i64(pixel) + (i64(bit) >> 2) - 1 + ((i64(bit) & 3) - 1) * canvas.stride)


@helper
def free_neighbours(canvas: Canvas, pixel: int) -> tuple[int, bool]:
    """One bit for each free neighbour, by increasing x then y; and whether one is foreign."""
    bits = seen = 0
    for column in range(3):
        for row in range(3):
            if column != 1 or row != 1:
                mark = canvas.marks[u64(i64(pixel) + row * canvas.stride + column)]
                bits |= (mark == canvas.colour) << (4 * column + row)
                seen |= mark
    return u64(bits), seen >= FOREIGN
