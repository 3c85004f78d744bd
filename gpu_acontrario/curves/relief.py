"""An image as a surface, and the walk along one of its level lines.

Pixels are numbered row by row inside a margin of no-data. A cell is the square between four pixel
centres, and has the number of its upper left one. A line ends where it meets a cell with no data,
so neither the frame nor the outline of a hole is ever part of one.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, helper, i64, smaller, u64
from gpu_acontrario.backend.packs import prefetch
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core import options
from gpu_acontrario.core.image import Image
from gpu_acontrario.core.smoothing import smooth
from gpu_acontrario.curves.contrast import measure_contrast

_AHEAD = 6  # pixels
# Where a line leaves a cell, going straight, left or right: forward, and then right, as a linear
# function of its crossing. Compilers make a branch of any other way to choose among floats.
_TURNS = np.array([[1, 0, 1, 0], [0, 1, 0, 0], [1, -1, 0, 1]], np.float32)


class Relief(NamedTuple):
    grey: Array  # float32, by pixel; NaN for no-data
    contrast: Array  # int16, by cell; 0 for no-data
    stride: int  # pixels in a row
    levels: Array  # float32, evenly spaced
    level_step: int


class Walker(NamedTuple):
    """A line about to enter a cell, between a bright pixel and a dark one on its right."""

    pixel: int  # the bright one
    forward: int  # what to add to a pixel's number to move that way
    right: int


def make_relief(backend: Backend, image: Image, level_step: int, sigma: float = 0.0) -> Relief:
    level_step = options.integer("level_step", level_step, 1, 255)
    xp, (height, width) = backend.xp, image.shape
    grey = xp.full((height + 2, width + 2), np.nan, np.float32)
    grey[1:-1, 1:-1] = image.grey(backend)
    if sigma:
        smooth(backend, grey, sigma)
    contrast = measure_contrast(backend, grey)
    # Half-integers keep the lines of an 8-bit image off the pixel centres.
    levels = xp.arange(level_step // 2, 255, level_step, dtype=np.float32) + np.float32(0.5)
    return Relief(grey.ravel(), contrast.ravel(), width + 2, levels, level_step)


@helper
def walker_at(relief: Relief, pixel: int, forward: int) -> Walker:
    step = i64(forward)
    right = step * relief.stride if abs(step) == 1 else (-1 if step > 0 else 1)
    return Walker(i64(pixel), step, right)


@helper
def cell_ahead(at: Walker) -> int:
    return u64(at.pixel + min(at.forward, 0) + min(at.right, 0))


@helper
def ahead(at: Walker) -> int:
    """A pixel that a walk may soon be near. Each step waits for the last, and so for every miss."""
    return at.pixel + _AHEAD * at.forward


@helper
def fetch_ahead(image: Array, at: Walker) -> None:
    prefetch(image, ahead(at))


@helper
def crossing(relief: Relief, level: float, at: Walker) -> float:
    """How far the line passes from the bright pixel, from 0 to 1."""
    bright = relief.grey[u64(at.pixel)]
    return (bright - level) / (bright - relief.grey[u64(at.pixel + at.right)])


@helper
def position(relief: Relief, level: float, at: Walker) -> tuple[float, float]:
    """The (x, y) of a walker in the image."""
    y = at.pixel // relief.stride
    x, offset = at.pixel - y * relief.stride, crossing(relief, level, at) * 1.0
    offset = offset if at.right > 0 else -offset
    return (x - 1 + offset, y - 1.0) if abs(at.right) == 1 else (x - 1.0, y - 1 + offset)


@helper
def advance(relief: Relief, level: float, at: Walker) -> Walker:
    """Cross the cell ahead, which must have data."""
    grey, (pixel, forward, right) = relief.grey, at
    far_left, far_right = grey[u64(pixel + forward)], grey[u64(pixel + forward + right)]
    fetch_ahead(grey, at)
    # Turns are unpredictable, so they are masks of all ones or all zeros, and not branches.
    to_left, to_right = -i64(far_left <= level), -i64(far_right > level)
    # Where both turns are open the saddle decides. As two tests, this would be two branches.
    if smaller(level - far_left, far_right - level) >= 0:
        bright = (grey[u64(pixel)] - level) * (far_right - level)
        to_right = -i64(bright > (grey[u64(pixel + right)] - level) * (far_left - level))
        to_left = ~to_right
    straight = ~(to_left | to_right)
    return Walker(
        pixel + (forward & ~to_left) + (right & to_right),
        (forward & straight) | (right & to_right) | (-right & to_left),
        (right & straight) | (-forward & to_right) | (forward & to_left),
    )


@helper
def chord(relief: Relief, level: float, at: Walker, to: Walker) -> tuple[float, float]:
    """The float32 vector from a walker to the next, as (forward, right) of the first."""
    start, end = crossing(relief, level, at), crossing(relief, level, to)
    turn = _TURNS[u64(to.right == at.forward) + u64(2) * u64(to.forward == at.right)]
    return turn[0] + turn[1] * end, turn[2] * end + turn[3] - start


@helper
def distance(relief: Relief, level: float, at: Walker, to: Walker) -> float:
    forward, right = chord(relief, level, at, to)
    return math.sqrt(forward * forward + right * right)
