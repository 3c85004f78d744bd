"""The TIFF reader: pages, photometric interpretations and GeoTIFF no-data."""

import contextlib
import itertools
import math
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from gpu_acontrario.io.containers import TRUNCATED
from gpu_acontrario.io.raster import (
    MAX_PIXELS,
    Raster,
    Window,
    as_number,
    check_page,
    check_size,
    find_no_data,
    stretch_to_uint8,
)

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

SIGNATURE = rb"II[*+]\0|MM\0[*+]"
TIE_POINTS, MATRIX = 33922, 34264  # tags, either of which puts a page on a map
_ORIENTATION_TAG, _GDAL_NODATA_TAG = 274, 42113
_LERC = 34887  # a compression
_OVERVIEW, _MASK = 1, 4  # bits of NewSubfileType
_PREMULTIPLIED_ALPHA, _STRAIGHT_ALPHA = 1, 2  # values of ExtraSamples
_COLOR_CHANNELS = {"MINISBLACK": 1, "MINISWHITE": 1, "PALETTE": 1, "RGB": 3, "SEPARATED": 4}


def read_tiff(file: BinaryIO, page: int, color: bool) -> Raster:
    """Decode one page of a TIFF or BigTIFF."""
    with open_page(file, page) as opened:
        check_size(*opened.shape[::-1])
        return opened.read()


@contextlib.contextmanager
def open_page(file: BinaryIO, page: int) -> Iterator["Page"]:
    """Read the header of one page. Overviews and masks are not pages."""
    import tifffile

    with tifffile.TiffFile(file, name="image.tif") as tiff:
        yield Page(tiff, page)


class Page:
    """A checked page of an open file, which is a `raster.Stored`."""

    def __init__(self, tiff: "TiffFile", page: int) -> None:
        directories = [tiff.pages[i].aspage() for i in range(len(tiff.pages))]
        if not directories or any(map(_points_past_the_end, directories)):
            raise ValueError(TRUNCATED)
        kinds = [directory.subfiletype & (_OVERVIEW | _MASK) for directory in directories]
        starts = [i for i, kind in enumerate(kinds) if not kind] or [0]
        check_page(page, len(starts))
        start, stop = [*starts, len(kinds)][page : page + 2]
        self.directory = directory = directories[start]
        self.shape = directory.imagelength, directory.imagewidth
        self.n_pages = len(starts)
        self.orientation = directory.tags.valueof(_ORIENTATION_TAG, 1)
        self.is_map = TIE_POINTS in directory.tags or MATRIX in directory.tags
        self._masks = [
            directories[i]
            for i in range(start + 1, stop)
            if kinds[i] == _MASK and directories[i].shaped[2:4] == self.shape
        ]

    @property
    def grain(self) -> tuple[int, int]:
        return (1, 1) if _is_raw(self.directory) else _piece_shape(self.directory)

    def read(self, window: Window | None = None) -> Raster:
        directory = self.directory
        model = _color_model(directory)
        samples = _decode(directory, window)

        n_colors = _COLOR_CHANNELS[model]
        if samples.shape[2] < n_colors:
            raise ValueError(f"it is marked {model} but has {samples.shape[2]} channel(s)")
        no_data = find_no_data(samples[..., :n_colors], directory.tags.valueof(_GDAL_NODATA_TAG))
        masks = [_decode(mask, window)[..., 0] for mask in self._masks]

        # Some writers store RGBA without declaring the fourth channel.
        extras = directory.extrasamples or (_STRAIGHT_ALPHA,) * (model == "RGB")
        kinds = dict(zip(range(n_colors, samples.shape[2]), extras, strict=False))
        alphas = [i for i, kind in kinds.items() if kind in (_PREMULTIPLIED_ALPHA, _STRAIGHT_ALPHA)]
        if self.is_map:  # Its alpha outlines the survey, which on paper would be a strong edge.
            masks += [samples[..., i] for i in alphas]
        for mask in masks:
            no_data = mask == 0 if no_data is None else (mask == 0) | no_data

        has_alpha = n_colors in alphas and not self.is_map
        samples, white = _grey_or_rgb(directory, model, samples[..., : n_colors + has_alpha])
        premultiplied = kinds.get(n_colors) == _PREMULTIPLIED_ALPHA
        return Raster(samples, self.orientation, self.n_pages, premultiplied, no_data, white)


def _points_past_the_end(directory: "TiffPage") -> bool:
    """Tell whether a tag's value or the next page is cut off: tifffile just drops them."""
    from tifffile import TIFF

    file, layout = directory.parent.filehandle, directory.parent.tiff
    file.seek(directory.offset)
    (n_tags,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    entries = file.read(n_tags * layout.tagsize)
    for _, kind, count, value in struct.iter_unpack(layout.tagheaderformat, entries):
        size = count * struct.calcsize(TIFF.DATA_FORMATS.get(kind, ""))
        if size > len(value) and struct.unpack(layout.offsetformat, value)[0] + size > file.size:
            return True
    following = file.read(layout.offsetsize).ljust(layout.offsetsize, b"\0")
    return struct.unpack(layout.offsetformat, following)[0] >= file.size


def _color_model(directory: "TiffPage") -> str:
    model = getattr(directory.photometric, "name", str(directory.photometric))
    is_jpeg = "JPEG" in getattr(directory.compression, "name", "")
    if model == "YCBCR" and is_jpeg and directory.planarconfig == 1:
        return "RGB"  # The JPEG decoder converts it.
    if model not in _COLOR_CHANNELS:
        raise ValueError(f"its colour space, {model}, is not supported; convert it to RGB or grey")
    return model


def _decode(directory: "TiffPage", window: Window | None) -> np.ndarray:
    """Return the stored samples, of shape (h, w, c)."""
    piece = 0 if window and _is_raw(directory) else math.prod(directory.chunks)
    if max(0 if window else directory.size, piece) > 4 * MAX_PIXELS:
        raise ValueError("its header gives channels or tiles over the size limit of 2^32 samples")
    if directory.imagedepth > 1:
        raise ValueError("it is a volume; save its slices as pages")
    if directory.dtype is None or directory.dtype.kind not in "buif":
        raise ValueError(f"its sample type, {directory.dtype or 'unknown'}, is not supported")
    # tifffile would fill missing strips and short JPEG tiles in silence.
    ends = [a + n for a, n in zip(directory.dataoffsets, directory.databytecounts, strict=False)]
    if len(ends) < math.prod(directory.chunked) or max(ends) > directory.parent.filehandle.size:
        raise ValueError(TRUNCATED)
    if _has_lerc_holes(directory) or 0 in directory.databytecounts:
        whole = slice(0, directory.imagelength), slice(0, directory.imagewidth)
        planes = _decode_pieces(directory, window or whole)
    elif window is None:
        planes = directory.asarray().reshape(directory.shaped)[:, 0]
    else:
        planes = (_read_raw if _is_raw(directory) else _decode_pieces)(directory, window)
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)


def _fill(directory: "TiffPage") -> float | np.generic:
    """The value of the tiles that a sparse file leaves out."""
    marker = as_number(directory.tags.valueof(_GDAL_NODATA_TAG))
    # tifffile drops GDAL's usual marker for floats, the least float32.
    is_float = np.dtype(directory.dtype).kind == "f"
    return marker if is_float and marker is not None else directory.fillvalue


def _has_lerc_holes(directory: "TiffPage") -> bool:
    """LERC keeps NaN in a mask of its own, which tifffile ignores."""
    return directory.compression == _LERC and np.dtype(directory.dtype).kind == "f"


def _with_lerc_holes(piece: np.ndarray, data: bytes) -> np.ndarray:
    import imagecodecs

    valid = imagecodecs.lerc_decode(data, masks=True)[1]
    return piece if valid is None else np.where(valid[..., None], piece, np.nan)


def _is_raw(directory: "TiffPage") -> bool:
    return directory.is_final and not directory.is_tiled


def _piece_shape(directory: "TiffPage") -> tuple[int, int]:
    """The size of a tile, or of a strip."""
    if directory.is_tiled:
        return directory.tilelength, directory.tilewidth
    return directory.rowsperstrip, directory.imagewidth


def _read_raw(directory: "TiffPage", window: Window) -> np.ndarray:
    """Copy a window of samples that lie in the file as they would in memory."""
    dtype = np.dtype(directory.dtype).newbyteorder(directory.parent.byteorder)
    file, offset = directory.parent.filehandle, directory.dataoffsets[0]
    if offset + directory.nbytes > file.size:
        raise ValueError(TRUNCATED)
    mapped = file.memmap_array(dtype, directory.shaped, offset)
    return np.array(mapped[:, 0, *window], directory.dtype)


def _decode_pieces(directory: "TiffPage", window: Window) -> np.ndarray:
    """Decode only the tiles or strips that meet a window."""
    n_planes, _, *shape, depth = directory.shaped
    (rows, columns), sides = window, _piece_shape(directory)
    counts = [-(-size // side) for size, side in zip(shape, sides, strict=True)]
    met = [range(s.start // n, -(-s.stop // n)) for s, n in zip(window, sides, strict=True)]
    size = rows.stop - rows.start, columns.stop - columns.start
    out = np.full((n_planes, *size, depth), _fill(directory), directory.dtype)
    file = directory.parent.filehandle
    for plane, row, column in itertools.product(range(n_planes), *met):
        index = (plane * counts[0] + row) * counts[1] + column
        if not (directory.dataoffsets[index] and directory.databytecounts[index]):
            continue  # a sparse file
        file.seek(directory.dataoffsets[index])
        data = file.read(directory.databytecounts[index])
        piece = directory.decode(
            data, index, jpegtables=directory.jpegtables, jpegheader=directory.jpegheader
        )[0]
        assert piece is not None
        if _has_lerc_holes(directory):
            piece = _with_lerc_holes(piece, data)
        y, x = row * sides[0] - rows.start, column * sides[1] - columns.start
        target = out[plane, max(y, 0) : y + sides[0], max(x, 0) : x + sides[1]]
        target[:] = piece[0, max(-y, 0) : size[0] - y, max(-x, 0) : size[1] - x]
    return out


def _grey_or_rgb(
    directory: "TiffPage", model: str, samples: np.ndarray
) -> tuple[np.ndarray, int | None]:
    """Convert to grey or RGB, keeping any alpha last; also return the value of white."""
    bits = directory.bitspersample
    if not isinstance(bits, int):
        return samples, None  # tifffile widens mixed depths, such as 5-6-5, to the full range.
    if model == "PALETTE":
        if directory.colormap is None:
            raise ValueError("its palette is missing")
        palette = directory.colormap.T
        # The standard asks for 16-bit entries, but some writers store 8-bit ones.
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        colors = palette.take(samples[..., 0], axis=0)
        if samples.shape[2] == 2:
            alpha = samples[..., 1] * np.float32(255 / (2**bits - 1))
            colors = np.dstack([colors, np.rint(alpha).astype(np.uint8)])
        return colors, None

    kind = samples.dtype.kind
    if bits < 8:
        samples, bits = stretch_to_uint8(samples, 2**bits - 1), 8
    white = 1 if kind == "f" else 2 ** (bits - (kind == "i")) - 1
    if model == "MINISWHITE":
        samples[..., 0] = ~samples[..., 0] if kind == "i" else white - samples[..., 0]
    elif model == "SEPARATED":
        rgb = (white - samples[..., :3]) * (1 - samples[..., 3:4] / np.float32(white))
        rgb = rgb if kind == "f" else np.rint(rgb)
        samples = np.dstack([rgb.astype(samples.dtype), samples[..., 4:]])
    return samples, white
