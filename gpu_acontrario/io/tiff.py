"""The TIFF reader: pages, photometric interpretations and GeoTIFF no-data."""

import math
import struct
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from gpu_acontrario.io.containers import TRUNCATED
from gpu_acontrario.io.raster import MAX_PIXELS, Raster, check_page, check_size, stretch_to_uint8

if TYPE_CHECKING:
    from tifffile import TiffPage

_ORIENTATION_TAG, _GDAL_NODATA_TAG = 274, 42113
_OVERVIEW, _MASK = 1, 4  # bits of NewSubfileType
_PREMULTIPLIED_ALPHA, _STRAIGHT_ALPHA = 1, 2  # values of ExtraSamples
_COLOR_CHANNELS = {"MINISBLACK": 1, "MINISWHITE": 1, "PALETTE": 1, "RGB": 3, "SEPARATED": 4}


def read_tiff(file: BinaryIO, page: int, color: bool) -> Raster:
    """Decode one page of a TIFF or BigTIFF. Overviews and masks are not pages."""
    import tifffile

    with tifffile.TiffFile(file, name="image.tif") as tiff:
        directories = [tiff.pages[i].aspage() for i in range(len(tiff.pages))]
        if not directories or any(map(_points_past_the_end, directories)):
            raise ValueError(TRUNCATED)
        kinds = [directory.subfiletype & (_OVERVIEW | _MASK) for directory in directories]
        starts = [i for i, kind in enumerate(kinds) if not kind] or [0]
        check_page(page, len(starts))
        start, stop = [*starts, len(kinds)][page : page + 2]
        directory = directories[start]
        model = _color_model(directory)
        samples = _decode(directory)

        n_colors = _COLOR_CHANNELS[model]
        if samples.shape[2] < n_colors:
            raise ValueError(f"it is marked {model} but has {samples.shape[2]} channel(s)")
        no_data = _no_data(directory, samples[..., :n_colors])
        for i in range(start + 1, stop):
            if kinds[i] == _MASK and directories[i].shaped[2:4] == samples.shape[:2]:
                hidden = _decode(directories[i])[..., 0] == 0
                no_data = hidden if no_data is None else hidden | no_data

        # Some writers store RGBA without declaring the fourth channel.
        extras = directory.extrasamples or (_STRAIGHT_ALPHA,) * (model == "RGB")
        alpha_kind = extras[0] if extras else None
        has_alpha = alpha_kind in (_PREMULTIPLIED_ALPHA, _STRAIGHT_ALPHA)
        samples, white = _grey_or_rgb(directory, model, samples[..., : n_colors + has_alpha])
        orientation = directory.tags.valueof(_ORIENTATION_TAG, 1)
    premultiplied = alpha_kind == _PREMULTIPLIED_ALPHA
    return Raster(samples, orientation, len(starts), premultiplied, no_data, white)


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


def _decode(directory: "TiffPage") -> np.ndarray:
    """Return the stored samples, of shape (h, w, c)."""
    check_size(directory.imagewidth, directory.imagelength)
    if max(directory.size, math.prod(directory.chunks)) > 4 * MAX_PIXELS:
        raise ValueError("its header gives channels or tiles over the size limit of 2^32 samples")
    if directory.imagedepth > 1:
        raise ValueError("it is a volume; save its slices as pages")
    if directory.dtype is None or directory.dtype.kind not in "buif":
        raise ValueError(f"its sample type, {directory.dtype or 'unknown'}, is not supported")
    # tifffile would fill missing strips and short JPEG tiles in silence.
    ends = [a + n for a, n in zip(directory.dataoffsets, directory.databytecounts, strict=False)]
    if len(ends) < math.prod(directory.chunked) or max(ends) > directory.parent.filehandle.size:
        raise ValueError(TRUNCATED)
    planes = directory.asarray().reshape(directory.shaped)[:, 0]
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)


def _no_data(directory: "TiffPage", colors: np.ndarray) -> np.ndarray | None:
    """Find pixels with a non-finite channel, or with every channel at the no-data value."""
    is_float = colors.dtype.kind == "f"
    found = ~np.isfinite(colors).all(axis=2) if is_float else None
    try:
        value = float(str(directory.tags.valueof(_GDAL_NODATA_TAG)).replace(",", "."))
    except ValueError:
        return found
    # The tag is decimal text: it matches only once rounded to the samples' precision.
    with np.errstate(over="ignore"):
        tagged = (colors == (colors.dtype.type(value) if is_float else value)).all(axis=2)
    return tagged if found is None else tagged | found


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
