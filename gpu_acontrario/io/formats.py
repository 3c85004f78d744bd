"""Readers of the formats other than TIFF. Each imports its library on first use."""

import re
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from gpu_acontrario.io.containers import TRUNCATED, scan_jpeg, scan_png, scan_webp
from gpu_acontrario.io.raster import Raster, check_page, check_size, stretch_to_uint8

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

# libjpeg's warnings about quirks of cameras and editors that lose no pixel.
_HARMLESS_JPEG_WARNING = re.compile("extraneous bytes|Invalid SOS parameters")

# The layouts that simplejpeg knows: grey, CMYK, and colour from 4:4:4 to 4:1:1.
_USUAL_JPEG_SAMPLINGS = frozenset(
    map(
        bytes.fromhex,
        ["11", "22", "11111111", "22111122", "111111", "211111", "121111", "221111", "411111"],
    )
)


def read_jpeg(file: BinaryIO, page: int, color: bool) -> Raster:
    """Decode a JPEG. Grey is its stored luma, so chroma costs nothing."""
    contents, data = scan_jpeg(file)
    check_page(page, 1)
    is_usual = contents.bits == 8 and contents.sampling in _USUAL_JPEG_SAMPLINGS
    samples = _decode_usual_jpeg(data, color) if is_usual else _decode_rare_jpeg(data)
    return Raster(samples, contents.orientation)


def _decode_usual_jpeg(data: bytes, color: bool) -> np.ndarray:
    import simplejpeg

    space = "RGB" if color else "GRAY"
    try:
        return simplejpeg.decode_jpeg(data, space, strict=True)
    except ValueError as error:
        # Strict mode is what notices missing data, but it stops at every other warning too.
        if not _HARMLESS_JPEG_WARNING.search(str(error)):
            raise
        return simplejpeg.decode_jpeg(data, space, strict=False)


def _decode_rare_jpeg(data: bytes) -> np.ndarray:
    """Decode any precision and sampling, at the price of not noticing damaged scans."""
    import imagecodecs

    samples = np.atleast_3d(imagecodecs.jpeg8_decode(data))
    if samples.shape[2] == 4:  # CMYK, which JPEG stores inverted.
        return np.rint(samples[..., :3] * (samples[..., 3:] / np.float32(255))).astype(np.uint8)
    return samples


def read_png(file: BinaryIO, page: int, color: bool) -> Raster:
    """Decode a PNG, or a frame of an animated one."""
    import imagecodecs

    contents = scan_png(file)
    n_pages = max(1, contents.n_frames)
    check_page(page, n_pages)
    data = _whole(file)
    samples = imagecodecs.apng_decode(data, index=page) if page else imagecodecs.png_decode(data)
    return Raster(np.atleast_3d(samples), contents.orientation, n_pages)


def read_webp(file: BinaryIO, page: int, color: bool) -> Raster:
    """Decode a WebP, or a frame of an animated one."""
    import imagecodecs

    contents = scan_webp(file)
    n_pages = max(1, contents.n_frames)
    check_page(page, n_pages)
    return Raster(imagecodecs.webp_decode(_whole(file), index=page), contents.orientation, n_pages)


def read_netpbm(file: BinaryIO, page: int, color: bool) -> Raster:
    """Decode a PBM, PGM or PPM, ASCII or binary."""
    import netpbmfile

    with netpbmfile.NetpbmFile(file) as image:
        check_size(image.width, image.height)
        check_page(page, 1)
        try:
            samples = image.asarray().reshape(-1, image.height, image.width, image.depth)[0]
        except ValueError as error:  # Too few samples for the shape.
            raise ValueError(TRUNCATED) from error
        if image.magicnumber in ("P1", "P4"):
            samples = samples == 0
        if image.maxval < 255:
            samples = stretch_to_uint8(samples, image.maxval)
    return Raster(samples)


def read_bmp(file: BinaryIO, page: int, color: bool) -> Raster:
    """Decode a BMP."""
    # `Image.open` would apply Pillow's own size limit, which only a global can lift.
    from PIL.BmpImagePlugin import BmpImageFile

    with BmpImageFile(file) as image:
        return _read_with_pillow(image, page)


def read_gif(file: BinaryIO, page: int, color: bool) -> Raster:
    """Decode a GIF, or a frame of an animated one."""
    from PIL.GifImagePlugin import GifImageFile

    with GifImageFile(file) as image:
        return _read_with_pillow(image, page)


def _read_with_pillow(image: "ImageFile", page: int) -> Raster:
    check_size(*image.size)
    n_pages = getattr(image, "n_frames", 1)
    check_page(page, n_pages)
    image.seek(page)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    samples = np.asarray(image if image.mode == mode else image.convert(mode))
    return Raster(np.atleast_3d(samples), n_pages=n_pages)


def _whole(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read()
