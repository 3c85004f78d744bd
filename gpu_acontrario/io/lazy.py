"""Open an image file as a Dask array."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpu_acontrario.io.extras import dask_extra
from gpu_acontrario.io.raster import Stored, Window, choose_paper, render, turned
from gpu_acontrario.io.read import (
    check_page_option,
    is_tiff,
    open_stored,
    read_image,
    warn_of_pages,
)
from gpu_acontrario.io.suffixes import is_zarr

CHUNK_SIDE = 2048
CORNER = slice(0, 1), slice(0, 1)  # one pixel tells what kind all are
_MOST_CHUNKS = 2**20  # Dask itself is slow long before


def open_image(
    path: str | os.PathLike[str], *, color: bool = False, page: int | None = None
) -> Any:
    """Give the pixels of `read_image` as a Dask array, for an image of any size.

    A TIFF or a Zarr array is read chunk by chunk when the result is computed, so workers must
    see it under the same absolute path. Other formats are decoded at once.

    Parameters
    ----------
    path, color, page
        As in `read_image`.

    Returns
    -------
    Dask array of shape (h, w), or (h, w, 3) if `color`
        Its chunks are masked arrays if the file can hold no-data.

    Raises
    ------
    ImportError
        Without the extra ``dask``.
    OSError, ValueError
        As `read_image` does. Damage inside a tile shows only when that tile is read.
    """
    name = os.fspath(path)
    da = dask_extra("dask.array", f"Reading {name!r} in chunks")
    check_page_option(page)
    if not can_open(Path(name)):
        image = read_image(name, color=color, page=page)
        return da.from_array(image, (CHUNK_SIDE, CHUNK_SIDE, -1)[: image.ndim], asarray=False)

    with open_stored(name, page) as stored:
        chunk = _chunk_shape(stored)
        corner = stored.read(CORNER)
        has_alpha = corner.samples.shape[2] in (2, 4)
        paper = choose_paper(map(stored.read, _windows(stored.shape, chunk))) if has_alpha else 0
    warn_of_pages(name, page, stored.n_pages)
    absolute = Path(name).absolute()
    reader = _Reader(str(absolute), _version(absolute), page, color, paper)
    meta = render(corner, color=color)[:0, :0]
    meta = meta if corner.no_data is None else np.ma.MaskedArray(meta)
    shape = (*stored.shape, 3)[: meta.ndim]
    chunks = da.core.normalize_chunks((*chunk, 3)[: meta.ndim], shape)
    image = da.map_blocks(reader.read, chunks=chunks, dtype=meta.dtype, meta=meta)
    return turned(image, stored.orientation)


def can_open(path: Path) -> bool:
    """Tell whether this file can be read in parts."""
    return is_zarr(path) or is_tiff(path)


def _chunk_shape(stored: Stored) -> tuple[int, int]:
    """Whole pieces of the file, in a square if they allow it."""
    if min(stored.shape) < 1:
        raise ValueError("its header gives an empty size")
    height, width = stored.grain
    width *= max(CHUNK_SIDE // width, 1)
    height *= max(CHUNK_SIDE**2 // min(width, stored.shape[1]) // height, 1)
    if math.prod(stored.shape) > _MOST_CHUNKS * CHUNK_SIDE**2:
        size = f"{stored.shape[1]} x {stored.shape[0]}"
        raise ValueError(f"its header gives {size} pixels, over the limit of 2^42 pixels")
    return height, width


def _windows(shape: tuple[int, int], chunk: tuple[int, int]) -> Iterator[Any]:
    spans = (
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, chunk, strict=True)
    )
    return itertools.product(*spans)


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class _Reader:
    """All that a task needs to read a chunk. Dask names the array after these fields."""

    name: str
    version: tuple[int, int]  # so that a cluster does not serve the chunks of a replaced file
    page: int | None
    color: bool
    paper: int

    def read(self, block_info: Any = None) -> np.ndarray:
        rows, columns, *_ = block_info[None]["array-location"]
        window: Window = slice(*rows), slice(*columns)
        with open_stored(self.name, self.page) as stored:
            raster = dataclasses.replace(stored.read(window), orientation=1, paper=self.paper)
            image = render(raster, color=self.color)
        return image if raster.no_data is None else np.ma.asarray(image)
