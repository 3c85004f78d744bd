"""Files that several processes fill block by block: tiled TIFF, and Zarr.

Writing a block twice does no harm, so a scheduler may repeat the tasks of a worker that died.
"""

import contextlib
import errno
import math
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.io import atomic
from gpu_acontrario.io.extras import dask_extra

TILE = 512
_ZARR_TILES = 4  # side by side in one of Zarr's chunks, each of which is a file
_CLASSIC_TIFF_BYTES = 2**32 - 2**25


class Layout(NamedTuple):
    """What a store holds. Blocks begin at multiples of `unit`."""

    shape: tuple[int, int, int]
    dtype: np.dtype
    unit: tuple[int, int]


def unit_for(block: tuple[int, ...]) -> tuple[int, int]:
    """Choose the tiles for an array with such blocks: powers of two, so that ours fit as is."""
    height, width = (max(2 ** int(math.log2(side)), 16) for side in block[:2])
    return min(height, TILE), min(width, _ZARR_TILES * TILE)


def tiff_options(channels: int) -> dict[str, Any]:
    """Tell tifffile what the channels are."""
    return {
        "photometric": "minisblack" if channels == 1 else "rgb",
        "planarconfig": None if channels == 1 else "contig",
        "extrasamples": ["unassalpha"] if channels == 4 else None,
        "metadata": None,
    }


@dataclass(frozen=True)
class TiffStore:
    """Uncompressed tiles, which lie in the file one after the other."""

    path: Path
    offset: int
    tile: tuple[int, int]
    across: int

    def put(self, top: int, left: int, samples: np.ndarray) -> None:
        height, width = self.tile
        with self.path.open("r+b") as file:
            for y in range(0, samples.shape[0], height):
                for x in range(0, samples.shape[1], width):
                    tile = np.zeros((height, width, samples.shape[2]), samples.dtype)
                    part = samples[y : y + height, x : x + width]
                    tile[: part.shape[0], : part.shape[1]] = part
                    index = (top + y) // height * self.across + (left + x) // width
                    file.seek(self.offset + index * tile.nbytes)
                    file.write(tile.data)


@contextlib.contextmanager
def new_tiff(path: Path, layout: Layout, tags: list[Any]) -> Iterator[TiffStore]:
    """Give a store that becomes `path` if all goes well."""
    import tifffile

    (height, width, channels), tile = layout.shape, (layout.unit[0], min(layout.unit[1], TILE))
    across, first = -(-width // tile[1]), np.zeros((*tile, channels), layout.dtype)
    count = across * -(-height // tile[0])
    with atomic.new_file(path) as temporary:
        # Leave the tiles out, and then point them into a hole: tifffile would write their zeros.
        tifffile.imwrite(
            temporary,
            iter([first, *[None] * (count - 1)]),
            shape=layout.shape[: 2 if channels == 1 else 3],
            dtype=layout.dtype,
            tile=tile,
            bigtiff=count * (first.nbytes + 8) > _CLASSIC_TIFF_BYTES,
            extratags=tags,
            **tiff_options(channels),
        )
        with tifffile.TiffFile(temporary, mode="r+") as tiff:
            page, offset = tiff.pages.first, tiff.pages.first.dataoffsets[0]
            page.tags["TileOffsets"].overwrite([offset + i * first.nbytes for i in range(count)])
            page.tags["TileByteCounts"].overwrite([first.nbytes] * count)
        os.truncate(temporary, offset + count * first.nbytes)
        yield TiffStore(temporary, offset, tile, across)


@dataclass(frozen=True)
class ZarrStore:
    path: Path

    def put(self, top: int, left: int, samples: np.ndarray) -> None:
        import zarr

        # A worker that does not share this folder must fail, and not make one of its own.
        marker = self.path / "zarr.json"
        marker.stat()
        array = zarr.open_array(self.path, mode="r+")
        height, width, channels = samples.shape
        array[top : top + height, left : left + width] = samples.squeeze(2 if channels == 1 else ())
        if not marker.exists():  # The run was given up meanwhile.
            shutil.rmtree(self.path, ignore_errors=True)


@contextlib.contextmanager
def new_zarr(path: Path, layout: Layout, attributes: dict[str, Any]) -> Iterator[ZarrStore]:
    """Give a store that becomes `path` if all goes well."""
    check_zarr_writable(path)
    ndim = 2 if layout.shape[2] == 1 else 3
    with atomic.new_folder(path) as temporary:
        dask_extra("zarr", "Zarr").create_array(
            temporary,
            shape=layout.shape[:ndim],
            dtype=layout.dtype,
            chunks=(*layout.unit, layout.shape[2])[:ndim],
            dimension_names=("y", "x", "c")[:ndim],
            attributes=attributes,
        )
        yield ZarrStore(temporary)


def check_zarr_writable(path: Path) -> None:
    """Refuse to replace anything but an empty folder, or one that holds one array and no more."""
    dask_extra("zarr", "Zarr")
    name = os.fspath(path)
    if path.exists():
        entries = [entry.name for top in path.iterdir() for entry in (top, *top.rglob("*"))]
        markers = {"zarr.json", ".zarray", ".zattrs", ".DS_Store"}
        foreign = [n for n in entries if n not in markers and n.strip("c.0123456789")]
        if entries and (foreign or not _is_array(path)):
            raise OSError(errno.EEXIST, "Will not replace what is not just a Zarr array", name)
        if not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), name)
    atomic.check_folder_writable(path.resolve().parent, name)


def _is_array(path: Path) -> bool:
    import zarr

    try:
        zarr.open_array(path, mode="r")
    except (OSError, ValueError):
        return False
    return True
