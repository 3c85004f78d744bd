"""Write an array as an image file."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.core.seam import dask_array, is_chunked
from gpu_acontrario.io import stores
from gpu_acontrario.io.atomic import write_whole
from gpu_acontrario.io.blocks import gathered, write_blocks
from gpu_acontrario.io.georeference import Georeference, tiff_tags
from gpu_acontrario.io.samples import TIFF, Format, at_depth, checked_array

_JPEG = Format("JPEG", (8,), (1, 3), 65500)
_ZARR = Format("Zarr", (8, 16, 32))
_IN_BLOCKS = TIFF, _ZARR
_FORMATS = {
    ".png": Format("PNG", (8, 16), max_side=1_000_000),  # libpng's limit
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".tif": TIFF,
    ".tiff": TIFF,
    ".webp": Format("WebP", (8,), max_side=16383),
    ".bmp": Format("BMP", (8,)),
    ".pgm": Format("PGM", (8, 16), (1,)),
    ".ppm": Format("PPM", (8, 16), (1, 3)),
    ".zarr": _ZARR,
}


def write_image(
    path: str | os.PathLike[str],
    image: ArrayLike,
    *,
    depth: int | None = None,
    georeference: Georeference | None = None,
) -> None:
    """Write an image file, whole or not at all.

    Parameters
    ----------
    path : path-like
        Its extension, in any case, gives the format: .png, .jpg, .jpeg, .tif,
        .tiff, .webp, .bmp, .pgm, .ppm or .zarr. Only JPEG is lossy.
    image : array of shape (h, w), (h, w, 1), (h, w, 3) or (h, w, 4)
        Grey, RGB or RGBA, on the host or on a GPU. White is 255 in uint8,
        65535 in uint16 and 1 in floats and booleans; other integers are stored
        unscaled. Masked pixels become NaN, which needs a float TIFF.
        A Dask array goes to a tiled TIFF or to Zarr chunk by chunk, from the workers.
    depth : {8, 16, 32}, optional
        Bits a sample; 32 is floating point. By default integers keep their
        depth, and floats become 8-bit except in TIFF and Zarr, which take float32.
    georeference : Georeference, optional
        From `read_georeference`. TIFF and Zarr keep it; other formats have no place for it.

    Raises
    ------
    ValueError
        If the format cannot hold the image's values, depth, channels or size.
    OSError
        If the file cannot be written.
    """
    write_images([Path(path)], image, depth, georeference)


def write_images(
    paths: Sequence[Path], image: Any, depth: int | None, georeference: Georeference | None
) -> None:
    """Write one image to several files. A Dask array is computed once for all TIFFs and Zarrs."""
    for path in paths:
        check_image_path(path, depth)
    forms = {path: _format(path.suffix, depth) for path in paths}
    in_blocks = [
        p for p, form in forms.items() if form in (_IN_BLOCKS if is_chunked(image) else [_ZARR])
    ]
    contents = {
        path: encode_image(image, path.suffix, depth, georeference)
        for path in paths
        if path not in in_blocks
    }
    if in_blocks:
        write_blocks(in_blocks, image, depth, georeference)
    for path, content in contents.items():
        write_whole(path, content)


def check_image_path(path: str | os.PathLike[str], depth: int | None = None) -> None:
    """Refuse an extension or a depth that `write_image` would refuse.

    Parameters
    ----------
    path : path-like
        Only its extension is looked at.
    depth : {8, 16, 32}, optional
        As in `write_image`.

    Raises
    ------
    ValueError
        If the extension is unknown, or its format lacks that depth.
    """
    try:
        _format(Path(path).suffix, depth)
    except ValueError as error:
        raise ValueError(f"Cannot write {os.fspath(path)!r}: {error}") from None


def encode_image(
    image: ArrayLike,
    suffix: str,
    depth: int | None = None,
    georeference: Georeference | None = None,
) -> bytes:
    """Encode an image in memory.

    Parameters
    ----------
    image, depth, georeference
        As in `write_image`.
    suffix : str
        The format's extension, such as ".png"; the dot is optional.

    Returns
    -------
    bytes
        What `write_image` would put in the file.
    """
    suffix = "." + suffix.lower().removeprefix(".")
    form = _format(suffix, depth)
    if form is _ZARR:
        raise ValueError("Zarr is a folder, not bytes. Write it with write_image.")
    if is_chunked(image):
        image = gathered(dask_array(image), form, depth)
    samples = at_depth(checked_array(image, form), form, depth)
    if form is TIFF:
        return _encode_tiff(samples, tiff_tags(georeference, samples.shape))
    return _encode_with_opencv(samples, suffix)


def _format(suffix: str, depth: int | None) -> Format:
    form = _FORMATS.get(suffix.lower())
    if form is None:
        raise ValueError(f"the extension must be one of {', '.join(_FORMATS)}, got {suffix!r}.")
    if depth is not None and depth not in form.depths:
        remedy = {16: " Write PNG or TIFF.", 32: " Write TIFF."}.get(depth, "")
        choices = " or ".join(map(str, form.depths))
        raise ValueError(f"depth must be {choices} for {form.name}, got {depth!r}.{remedy}")
    return form


def _encode_tiff(samples: np.ndarray, tags: list[Any]) -> bytes:
    import tifffile

    channels = samples.shape[2]
    buffer = io.BytesIO()
    samples = samples[..., 0] if channels == 1 else samples
    tifffile.imwrite(buffer, samples, extratags=tags, **stores.tiff_options(channels))
    return buffer.getvalue()


def _encode_with_opencv(samples: np.ndarray, suffix: str) -> bytes:
    import cv2

    if samples.shape[2] > 1:
        swap = cv2.COLOR_RGB2BGR if samples.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        samples = cv2.cvtColor(np.ascontiguousarray(samples), swap)
    elif suffix == ".ppm":
        samples = samples.repeat(3, axis=2)
    done, data = cv2.imencode(suffix, np.ascontiguousarray(samples))
    if not done:
        raise ValueError(f"an image of shape {samples.shape} cannot be {suffix}. Write TIFF.")
    return data.tobytes()
