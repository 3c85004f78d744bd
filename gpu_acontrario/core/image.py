"""The one entry for arrays: whatever the user holds becomes grey levels on a device."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_acontrario.backend.devices import adopt, home
from gpu_acontrario.backend.kernels import Array, f32, helper, i64, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.levels import Levels, given_levels, guess_levels
from gpu_acontrario.core.options import MAX_PIXELS
from gpu_acontrario.core.seam import dask_array

_BLOCK_ROWS, _BLOCK_COLUMNS = 64, 256  # stays in cache whatever the strides


def as_array(value: Any, name: str) -> Array:
    """View real numbers as a NumPy or CuPy array of a type that kernels read."""
    return _native(view_of(_loaded(value, name), name))


def _loaded(value: Any, name: str) -> Any:
    """Compute a Dask array, unless it is too large. NumPy would do so too, but drop its mask."""
    array = dask_array(value)
    if array is None:
        return value
    if math.prod(array.shape[:2]) > MAX_PIXELS or array.size > 4 * MAX_PIXELS:
        raise ValueError(
            f"{name} has shape {array.shape}, over the limit of 2**30 pixels. This function "
            "takes a Dask array into memory whole: pass a slice of it."
        )
    return array.compute()


def view_of(value: Any, name: str) -> Array:
    """View real numbers as a NumPy or CuPy array, of whatever type."""
    if isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be an array, got a path. Read it with read_image(path).")
    if hasattr(value, "detach"):  # a tensor
        value = value.detach()
    if hasattr(value, "getbands") and value.mode not in ("1", "L", "I", "F"):  # a PIL image
        value = value if value.mode.startswith("I;") else value.convert("RGBA")
    array = adopt(value)
    if array.dtype.kind not in "buif":
        got = "None" if value is None else f"{type(value).__name__} of {array.dtype}"
        raise TypeError(f"{name} must be an array of real numbers, got {got}.")
    return array


def _native(array: Array) -> Array:
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        return array.astype(np.float32 if array.itemsize < 4 else np.float64)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def check_size(name: str, height: int, width: int) -> None:
    if height == 0 or width == 0:
        raise ValueError(f"{name} has no pixels: its shape is {(height, width)}.")
    if height * width > MAX_PIXELS:
        raise ValueError(
            f"{name} has {height} x {width} pixels, over the limit of 2**30. "
            "Process it in chunks, as a Dask array."
        )


@dataclass(frozen=True, eq=False)
class Image:
    """A checked image, still where and how the user stored it."""

    pixels: Array  # (h, w, 1) or (h, w, 3)
    usable: Array | None  # (h, w) bool
    levels: Levels | None  # None: to be guessed

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[:2]

    def grey(self, backend: Backend, *, fill: bool = True) -> Array:
        """Give C-contiguous grey levels, as uint8, or as float32 with NaN for no-data.

        `fill` gives lone pixels of no-data the mean of their neighbours.
        """
        xp, pixels = backend.xp, backend.asarray(self.pixels)
        usable = None if self.usable is None else backend.asarray(self.usable)
        bytes_as_they_are = pixels.dtype == np.uint8 and self.levels is None
        if bytes_as_they_are and pixels.shape[2] == 1 and pixels.flags.c_contiguous:
            grey = pixels[:, :, 0]
        else:
            levels = Levels(0.0, 1.0) if bytes_as_they_are else self.levels
            levels = levels or guess_levels(backend, pixels, usable)
            grey = xp.empty(self.shape, np.uint8 if bytes_as_they_are else np.float32)
            blocks = -(-self.shape[0] // _BLOCK_ROWS)
            backend.launch(_to_grey, blocks, read_only(pixels), levels, grey)
        if usable is not None:
            grey = xp.ascontiguousarray(xp.where(usable, grey, np.float32(np.nan)))
        gaps = usable is not None or pixels.dtype.kind == "f"
        if fill and gaps and not xp.isfinite(grey).all():  # waits for the device
            holed, grey = grey, xp.empty_like(grey)
            backend.launch(_fill_dead_pixels, len(grey), holed, grey)
        return read_only(grey)

    def channels(self, backend: Backend) -> Iterator[Array]:
        """Give each channel as `grey` does, but with the tones that a viewer would show."""
        pixels, levels = backend.asarray(self.pixels), self.levels
        usable = None if self.usable is None else backend.asarray(self.usable)
        if levels is None and pixels.dtype != np.uint8:
            levels = guess_levels(backend, pixels, usable, viewing=True)
        for channel in range(pixels.shape[2]):
            plane = pixels[:, :, channel : channel + 1]
            plane = plane if levels else backend.xp.ascontiguousarray(plane)  # bytes need no kernel
            yield Image(plane, usable, levels).grey(backend)


def as_image(image: Any, mask: Any = None, value_range: Any = None) -> Image:
    """Check an image, its mask and its range, without touching the pixels."""
    image, mask = _loaded(image, "image"), _loaded(mask, "mask")
    pixels, usable = view_image(image, mask)
    return Image(pixels, usable, None if value_range is None else given_levels(value_range))


def view_image(image: Any, mask: Any, ink: bool | None = None) -> tuple[Array, Array | None]:
    """Give `Image.pixels` and `Image.usable`. `ink` says if the picture is in the alpha channel."""
    pixels = view_of(image, "image")
    usable = None
    if np.ma.is_masked(image):
        usable = ~channels_last(image.mask).any(axis=2)
    check_size("image", *channels_last(pixels).shape[:2])
    ink = _is_in_alpha(pixels) if ink is None else ink
    pixels = _ink(pixels) if ink else channels_last(pixels)
    if mask is not None:
        mask = home(pixels).asarray(
            as_array(mask.filled(0) if np.ma.is_masked(mask) else mask, "mask")
        )
        check_mask(mask, pixels.shape[:2])
        allowed = abs(mask) > 0 if mask.dtype.kind == "f" else mask != 0  # not NaN
        usable = allowed if usable is None else allowed & usable
    return _native(pixels), usable


def check_mask(mask: Array, shape: tuple[int, int]) -> None:
    if mask.shape != shape:
        raise ValueError(f"mask must have shape {shape}, got {mask.shape}.")


def channels_last(array: Array) -> Array:
    if array.ndim == 2:
        return array[:, :, None]
    if array.ndim == 3 and 1 <= array.shape[2] <= 4:
        return array[:, :, : 3 if array.shape[2] >= 3 else 1]  # without alpha
    raise ValueError(
        f"image must have shape (h, w) or (h, w, 1 to 4 channels), got {array.shape}. "
        "Move channels last with np.moveaxis(image, 0, -1), and pass a stack one image at a time."
    )


def _is_in_alpha(pixels: Array) -> bool:
    """Whether alpha varies and the colour does not, as with ink on a clear sheet."""
    if pixels.ndim != 3 or pixels.shape[2] not in (2, 4):
        return False
    colour, alpha = pixels[:, :, :-1], pixels[:, :, -1]
    plain = all((colour[::step, ::step] == colour[0, 0]).all() for step in (64, 1))
    return plain and bool((alpha != alpha[0, 0]).any())


def _ink(pixels: Array) -> Array:
    """Show black ink on white, and any other on black."""
    alpha = pixels[:, :, -1:]
    if pixels[0, 0, :-1].any():
        return alpha
    return 1 - alpha if alpha.dtype.kind == "f" else ~alpha


def read_only(array: Array) -> Array:
    """Numba would compile once for writable arrays and again for read-only ones."""
    if isinstance(array, np.ndarray):
        array = array.view()
        array.flags.writeable = False
    return array


@helper
def _level(value: float, levels: Levels) -> float:
    return f32((value - levels.black) * levels.gain)


@helper
def _luma(red: float, green: float, blue: float) -> float:
    """ITU-R BT.601, written so that a grey pixel keeps its exact value."""
    return green + f32(0.299) * (red - green) + f32(0.114) * (blue - green)


@kernel(crew="team")
def _to_grey(block: int, pixels: Array, levels: Levels, grey: Array) -> None:
    height, width = grey.shape
    rounding = f32(0.5 if grey.itemsize == 1 else 0)
    for left in range(0, width, _BLOCK_COLUMNS):
        for y in range(block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, height)):
            row, out = pixels[y], grey[y]
            for i in lanes(min(_BLOCK_COLUMNS, width - left)):
                x = u64(left + i)
                level = _level(row[x, 0], levels)
                if pixels.shape[2] == 3:
                    level = _luma(level, _level(row[x, 1], levels), _level(row[x, 2], levels))
                out[x] = level + rounding


@helper
def _from_neighbours(grey: Array, y: int, x: int) -> float:
    """Average the neighbours above and below, and left and right, where both are known."""
    height, width = grey.shape
    total, known = f32(0), 0
    for dy in range(2):
        dx = 1 - dy
        if dy <= y < height - dy and dx <= x < width - dx:
            pair = grey[u64(y - dy), u64(x - dx)] + grey[u64(y + dy), u64(x + dx)]
            if abs(pair) < f32(math.inf):
                total, known = total + pair, known + 2
    return total / f32(known) if known else f32(math.nan)


@kernel(crew="team", grain=16)
def _fill_dead_pixels(y: int, holed: Array, grey: Array) -> None:
    """Fill no-data that is one pixel thin. Blurring would widen it to seven or eight."""
    for x in lanes(grey.shape[1]):
        level = holed[y, x]
        grey[y, x] = level if abs(level) < f32(math.inf) else _from_neighbours(holed, y, i64(x))
