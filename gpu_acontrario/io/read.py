"""Read an image file into an array."""

import contextlib
import errno
import io
import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gpu_acontrario.io import formats, tiff, zarrs
from gpu_acontrario.io.raster import Raster, Stored, check_size, render
from gpu_acontrario.io.suffixes import is_zarr

_READERS: dict[bytes, Callable[[BinaryIO, int, bool], Raster]] = {
    rb"\xff\xd8\xff": formats.read_jpeg,
    rb"\x89PNG\r\n\x1a\n": formats.read_png,
    tiff.SIGNATURE: tiff.read_tiff,
    rb"RIFF....WEBP": formats.read_webp,
    rb"P[1-6][\s#]": formats.read_netpbm,
    rb"BM.{13}\0\0\0": formats.read_bmp,
    rb"GIF8[79]a": formats.read_gif,
}


def read_image(
    path: str | os.PathLike[str], *, color: bool = False, page: int | None = None
) -> np.ndarray:
    """Read a JPEG, PNG, TIFF, WebP, PBM/PGM/PPM, BMP or GIF file as a viewer shows it.

    Parameters
    ----------
    path : path-like
        The format is told from the content, not from the extension. A folder is read as Zarr.
    color : bool
        Return RGB instead of BT.601 grey.
    page : int, optional
        Zero-based page or frame. By default the first is read, with a warning
        if the file has more.

    Returns
    -------
    ndarray or masked array of shape (h, w), or (h, w, 3) if `color`
        Upright, C-contiguous and in the file's sample type; fewer than 8 bits
        are scaled to uint8. Transparent parts are white, or black if the
        picture would be blank on white. The array is masked only if some
        pixel is no-data: a GeoTIFF's no-data value or mask, NaN or infinity.

    Raises
    ------
    OSError
        If the file cannot be read, or its picture does not fit in memory.
    ValueError
        If it is not a whole image of at most 2^30 pixels, or lacks `page`.
    """
    check_page_option(page)
    name = os.fspath(path)
    if is_zarr(Path(name)):
        with open_stored(name, page) as stored:
            check_size(*stored.shape[::-1])
            raster = stored.read()
            image = render(raster, color=color)
    else:
        with Path(name).open("rb") as file, _decoding(name):
            source = file if file.seekable() else io.BytesIO(file.read())
            raster = _decode(source, int(page or 0), color)
            image = render(raster, color=color)
    warn_of_pages(name, page, raster.n_pages)
    return image


def check_page_option(page: int | None) -> None:
    if page is not None and (not isinstance(page, int | np.integer) or page < 0):
        raise ValueError(f"page must be an integer, 0 for the first page, got {page!r}.")


def warn_of_pages(name: str, page: int | None, n_pages: int) -> None:
    if page is None and n_pages > 1:
        warnings.warn(
            f"{name!r} has {n_pages} pages; reading the first. "
            f"Choose one with the page option (0 to {n_pages - 1}).",
            stacklevel=3,
        )


def is_tiff(path: Path) -> bool:
    """Tell a TIFF file by its content. A pipe is none: looking would consume it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(tiff.SIGNATURE, file.read(4)))


@contextlib.contextmanager
def open_stored(name: str, page: int | None) -> Iterator[Stored]:
    """Open a TIFF or a Zarr array. Errors, in the caller's block too, come to name the file."""
    if is_zarr(Path(name)):
        with _decoding(name):
            yield zarrs.Page(Path(name), int(page or 0))
    else:
        with (
            Path(name).open("rb") as file,
            _decoding(name),
            tiff.open_page(file, int(page or 0)) as opened,
        ):
            yield opened


@contextlib.contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        with _decoder_logs_off_stderr():
            yield
    except MemoryError:
        raise OSError(errno.ENOMEM, "Not enough memory to decode the image", name) from None
    except ImportError:
        raise
    except Exception as error:  # Decoders meet damage with exceptions of every type.
        cause = " ".join(str(error).split()).rstrip(".")
        if not isinstance(error, ValueError):
            cause = f"the file is damaged or of an unsupported kind ({cause})"
        raise ValueError(f"Cannot read {name!r}: {cause}.") from error


def _decode(file: BinaryIO, page: int, color: bool) -> Raster:
    start = file.read(32)
    file.seek(0)
    if not start:
        raise ValueError("the file is empty")
    for signature, reader in _READERS.items():
        if re.match(signature, start, re.DOTALL):
            return reader(file, page, color)
    raise ValueError("it is not a JPEG, PNG, TIFF, WebP, PBM/PGM/PPM, BMP or GIF image")


@contextlib.contextmanager
def _decoder_logs_off_stderr() -> Iterator[None]:
    """Keep the decoders' remarks, made on sound files too, for programs that set up logging.

    A logger with no handler prints to stderr. Each call adds its own, so threads do not interfere.
    """
    handler = logging.NullHandler()
    loggers = [logging.getLogger(name) for name in ("imagecodecs", "netpbmfile", "tifffile")]
    for logger in loggers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
