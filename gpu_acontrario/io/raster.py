"""What every format's reader hands back, and how it becomes the picture a viewer shows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gpu_acontrario.core.options import MAX_PIXELS

type Window = tuple[slice, slice]  # rows and columns, within the image

# Pixels converted at a time, so that floating-point copies stay in cache.
_BAND_PIXELS = 2**16
_TURN_COLUMNS = 128


@dataclass(frozen=True, eq=False)
class Raster:
    """One decoded page, in stored order, with zero as black."""

    samples: np.ndarray  # (h, w, c): grey or RGB, then alpha if c is 2 or 4
    orientation: int = 1  # the TIFF and EXIF code
    n_pages: int = 1
    premultiplied: bool = False
    no_data: np.ndarray | None = None  # (h, w) bool
    white: int | None = None  # where it is below the dtype's maximum
    paper: int | None = None  # behind transparent parts, if chosen from more than these samples


class Stored(Protocol):
    """An open page of a format that can be read in parts."""

    shape: tuple[int, int]  # in stored order
    n_pages: int
    orientation: int

    @property
    def grain(self) -> tuple[int, int]:
        """The size of the pieces that can only be decoded whole."""

    def read(self, window: Window | None = None) -> Raster:
        """Decode a window, or else everything."""


def check_size(width: int, height: int) -> None:
    """Refuse a size read from a header, before anything is allocated for it."""
    if width < 1 or height < 1:
        raise ValueError(f"its header gives an empty size, {width} x {height}")
    if width * height > MAX_PIXELS:
        raise ValueError(
            f"its header gives {width} x {height} pixels, over the size limit of 2^30 pixels. "
            "`open_image`, and the commands with --scheduler, take a TIFF or Zarr in chunks"
        )


def check_page(page: int, n_pages: int) -> None:
    """Refuse a page that the file does not have."""
    if page >= n_pages:
        raise ValueError(f"page must be below {n_pages}, its number of pages, got {page}")


def as_number(marker: object) -> float | None:
    """Read a file's no-data value, if it is one."""
    try:
        return float(str(marker).replace(",", "."))
    except ValueError:
        return None


def find_no_data(colors: np.ndarray, marker: object) -> np.ndarray | None:
    """Find pixels with a non-finite channel, or with every channel at the number `marker`."""
    is_float = colors.dtype.kind == "f"
    found = ~np.isfinite(colors).all(axis=2) if is_float else None
    if (value := as_number(marker)) is None:
        return found
    # The marker is decimal text: it matches only once rounded to the samples' precision.
    with np.errstate(over="ignore"):
        tagged = (colors == (colors.dtype.type(value) if is_float else value)).all(axis=2)
    return tagged if found is None else tagged | found


def stretch_to_uint8(samples: np.ndarray, white: int) -> np.ndarray:
    """Scale samples of fewer than 8 bits so that `white` becomes 255."""
    levels = np.rint(np.arange(white + 1) * (255 / white)).astype(np.uint8)
    return levels[samples.view(np.uint8)]


def render(raster: Raster, *, color: bool) -> np.ndarray:
    """Return the upright, opaque, C-contiguous picture, masked if it has no-data."""
    image = _flatten(raster, color)
    no_data = raster.no_data
    if color and image.shape[2] == 1:
        image = image.repeat(3, axis=2)
    image = _upright(image if color else image[..., 0], raster.orientation)
    if no_data is None or not no_data.any():
        return image
    if color:
        no_data = no_data[..., None].repeat(3, axis=2)
    return np.ma.MaskedArray(image, _upright(no_data, raster.orientation))


def turned(array: Any, orientation: int) -> Any:
    """View a NumPy or Dask array upright."""
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        array = array[:, ::-1]
    if orientation in (3, 4, 7, 8):
        array = array[::-1]
    return array


def _upright(array: np.ndarray, orientation: int) -> np.ndarray:
    array = turned(array, orientation)
    if orientation in (5, 6, 7, 8):
        # Copied whole, a transposed image misses the cache at every pixel.
        copy = np.empty(array.shape, array.dtype)
        for start in range(0, array.shape[1], _TURN_COLUMNS):
            copy[:, start : start + _TURN_COLUMNS] = array[:, start : start + _TURN_COLUMNS]
        array = copy
    return np.require(array, array.dtype.newbyteorder("="), ["C", "W"])


def _flatten(raster: Raster, color: bool) -> np.ndarray:
    """Composite alpha and, unless `color`, reduce to grey: shape (h, w, 1 or 3)."""
    samples = raster.samples
    height, width, channels = samples.shape
    is_float = samples.dtype.kind == "f"
    white = _white(raster)
    if channels in (2, 4) and samples[..., -1].min() >= white:
        channels -= 1
        samples = samples[..., :channels]
    if channels == 1 or (channels == 3 and color):
        return samples

    has_alpha = channels in (2, 4)
    out = np.empty((height, width, 3 if color and channels == 4 else 1), samples.dtype)
    # No-data values may be infinite or at the end of the range; they are masked later.
    with np.errstate(invalid="ignore", over="ignore"):
        paper = choose_paper([raster]) if raster.paper is None else raster.paper
        for rows, band in _bands(samples):
            if has_alpha:
                ink, alpha = _ink_and_alpha(band, white, raster.premultiplied)
                band = ink + (1 - alpha) * paper
            if not color:
                band = _luma(band)
            out[rows] = np.moveaxis(band if is_float else np.rint(band), 0, 2)
    return out


def _white(raster: Raster) -> int:
    dtype = raster.samples.dtype
    return raster.white or (1 if dtype.kind == "f" else np.iinfo(dtype).max)


def choose_paper(parts: Iterable[Raster]) -> int:
    """Choose the background: white, or black if the picture would be blank on white."""
    darkest = most_opaque = 0.0
    for part in parts:
        white = _white(part)
        if part.samples.shape[2] not in (2, 4):
            return white
        for _, band in _bands(part.samples):
            with np.errstate(invalid="ignore", over="ignore"):
                ink, alpha = _ink_and_alpha(band, white, part.premultiplied)
                darkest = max(darkest, float((alpha - _luma(ink) / white).max()))
            most_opaque = max(most_opaque, float(alpha.max()))
            if darkest >= 1 / 8:  # whatever follows
                return white
    return 0 if darkest < most_opaque / 8 else white


def _bands(samples: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield row bands as floating-point planes, of shape (c, rows, w)."""
    step = max(1, _BAND_PIXELS // samples.shape[1])
    dtype = np.result_type(samples.dtype, np.float32)
    for start in range(0, len(samples), step):
        rows = slice(start, start + step)
        yield rows, np.moveaxis(samples[rows], 2, 0).astype(dtype, order="C")


def _ink_and_alpha(
    planes: np.ndarray, white: int, premultiplied: bool
) -> tuple[np.ndarray, np.ndarray]:
    alpha = np.clip(planes[-1:] / white, 0, 1)
    ink = np.minimum(planes[:-1], planes[-1:]) if premultiplied else planes[:-1] * alpha
    return ink, alpha


def _luma(planes: np.ndarray) -> np.ndarray:
    if len(planes) == 1:
        return planes
    red, green, blue = planes[:, None]
    # BT.601, arranged so that three equal channels give exactly their value.
    return green + 0.299 * (red - green) + 0.114 * (blue - green)
