"""Write an array as an image file."""

import contextlib
import io
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.core.seam import chunked, dask_array, is_chunked
from gpu_acontrario.io import stores
from gpu_acontrario.io.atomic import write_whole
from gpu_acontrario.io.georeference import Georeference, tiff_tags
from gpu_acontrario.io.raster import MAX_PIXELS


@dataclass(frozen=True)
class _Format:
    name: str
    depths: tuple[int, ...]
    channels: tuple[int, ...] = (1, 3, 4)
    max_side: int = 2**31 - 1


_JPEG = _Format("JPEG", (8,), (1, 3), 65500)
_TIFF = _Format("TIFF", (8, 16, 32))
_ZARR = _Format("Zarr", (8, 16, 32))
_IN_BLOCKS = _TIFF, _ZARR  # these also hold any type of sample
_FORMATS = {
    ".png": _Format("PNG", (8, 16), max_side=1_000_000),  # libpng's limit
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".webp": _Format("WebP", (8,), max_side=16383),
    ".bmp": _Format("BMP", (8,)),
    ".pgm": _Format("PGM", (8, 16), (1,)),
    ".ppm": _Format("PPM", (8, 16), (1, 3)),
    ".zarr": _ZARR,
}

# Round-off past 0 or 1 that is clipped rather than refused.
_RANGE_SLACK = 1e-5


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
        From `read_georeference`. A TIFF keeps it; other formats have no place for it.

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
        _write_blocks(in_blocks, image, depth, georeference)
    for path, content in contents.items():
        write_whole(path, content)


def _write_blocks(
    paths: list[Path], image: Any, depth: int | None, georeference: Georeference | None
) -> None:
    if is_chunked(image):
        image = dask_array(image)
        _check_array(image, _TIFF)
        unit = stores.unit_for(image.chunksize)
    else:
        image = _checked_array(image, _TIFF)
        unit = stores.unit_for(image.shape)
    dtype = _at_depth(np.zeros(1, image.dtype.newbyteorder("=")), _TIFF, depth).dtype
    height, width, channels = (*image.shape, 1)[:3]
    layout = stores.Layout((height, width, channels), dtype, unit)
    with contextlib.ExitStack() as stack:
        opened = [
            stack.enter_context(stores.new_zarr(path, layout))
            if _format(path.suffix, depth) is _ZARR
            else stack.enter_context(
                stores.new_tiff(path, layout, tiff_tags(georeference, image.shape))
            )
            for path in paths
        ]
        if not is_chunked(image):
            _put(image, opened, depth)
            return
        sides = (-(-side // n) * n for side, n in zip(image.chunksize, unit, strict=False))
        image = image.rechunk((*sides, -1)[: image.ndim])
        done = image.map_blocks(
            _put, opened, depth, chunks=(1,) * image.ndim, meta=np.empty((0,) * image.ndim, bool)
        )
        _computed(done)


def _put(block: Any, opened: list[Any], depth: int | None, block_info: Any = None) -> np.ndarray:
    (top, _), (left, _), *_ = block_info[0]["array-location"] if block_info else [(0, 0)] * 2
    samples = _at_depth(_checked_array(block, _TIFF), _TIFF, depth)
    for store in opened:
        store.put(top, left, samples)
    return np.ones((1,) * block.ndim, bool)


def _gathered(image: Any, form: _Format, depth: int | None) -> Any:
    """Compute a Dask array for a format that is encoded whole."""
    _check_array(image, form)
    if math.prod(image.shape[:2]) > MAX_PIXELS:
        raise ValueError(
            f"{form.name} is encoded in memory, up to 2^30 pixels, got shape {image.shape}. "
            "Write TIFF or Zarr."
        )
    if image.dtype.kind == "f" and form is not _TIFF:  # the workers shrink it first
        meta = np.empty((0,) * image.ndim, f"uint{depth or 8}")
        image = image.map_blocks(_quantised, form, depth, meta=meta)
    return _computed(image)


def _computed(array: Any) -> Any:
    return chunked("graph").Graph().gather([array])[0]


def _quantised(block: Any, form: _Format, depth: int | None) -> np.ndarray:
    return _at_depth(_on_host(block), form, depth)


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
        image = _gathered(dask_array(image), form, depth)
    samples = _at_depth(_checked_array(image, form), form, depth)
    if form is _TIFF:
        return _encode_tiff(samples, tiff_tags(georeference, samples.shape))
    return _encode_with_opencv(samples, suffix)


def _format(suffix: str, depth: int | None) -> _Format:
    form = _FORMATS.get(suffix.lower())
    if form is None:
        raise ValueError(f"the extension must be one of {', '.join(_FORMATS)}, got {suffix!r}.")
    if depth is not None and depth not in form.depths:
        remedy = {16: " Write PNG or TIFF.", 32: " Write TIFF."}.get(depth, "")
        choices = " or ".join(map(str, form.depths))
        raise ValueError(f"depth must be {choices} for {form.name}, got {depth!r}.{remedy}")
    return form


def _checked_array(image: Any, form: _Format) -> np.ndarray:
    """Return `image` on the host with shape (h, w, c), keeping any mask."""
    array = _on_host(image)
    _check_array(array, form)
    return array[..., None] if array.ndim == 2 else array


def _on_host(image: Any) -> np.ndarray:
    if hasattr(image, "__cuda_array_interface__"):
        if not hasattr(image, "get"):
            raise ValueError(
                f"image must be a host or CuPy array, got a {type(image).__name__} on a GPU. "
                "Wrap it with cupy.asarray(image)."
            )
        image = image.get()
    array = image if np.ma.isMaskedArray(image) else np.asarray(image)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _check_array(array: Any, form: _Format) -> None:
    shape = array.shape
    channels = shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or array.size == 0:
        raise ValueError(
            f"image must have shape (h, w) or (h, w, 1, 3 or 4) and not be empty, got {shape}."
        )
    if array.dtype.kind not in "buif":
        raise ValueError(f"image must hold real numbers, got dtype {array.dtype}.")
    if channels not in form.channels:
        lost = "alpha" if channels == 4 else "colour"
        raise ValueError(f"{form.name} cannot hold {lost}, got shape {shape}. Write PNG or TIFF.")
    if max(array.shape[:2]) > form.max_side:
        raise ValueError(
            f"{form.name} holds at most {form.max_side} pixels a side, got shape {shape}. "
            "Write TIFF."
        )


def _at_depth(array: np.ndarray, form: _Format, depth: int | None) -> np.ndarray:
    """Return the samples to store."""
    mask = np.ma.getmask(array)
    array = np.ma.getdata(array)
    if array.dtype.kind == "b":
        array = np.where(array, np.uint8(255), np.uint8(0))
    is_float = array.dtype.kind == "f"
    white = 1 if is_float else {"uint8": 255, "uint16": 65535}.get(array.dtype.name)
    if depth == 32 or (depth is None and is_float and form is _TIFF):
        return _as_float32(array, mask, white)
    if np.any(mask):
        raise ValueError(
            "image has masked pixels, which only a float TIFF holds. "
            "Write TIFF with depth=32, or fill them with image.filled(value)."
        )
    if depth is None:
        if form is _TIFF:
            return array
        is_wide = array.max() > 255 if white is None else white > 255
        depth = 16 if is_wide else 8
        if depth not in form.depths:
            raise ValueError(
                f"{form.name} holds 8 bits a sample, got {array.dtype} data. "
                "Write PNG or TIFF, or reduce uint16 data with depth=8."
            )
    return _as_unsigned(array, depth, white)


def _as_float32(array: np.ndarray, mask: Any, white: int | None) -> np.ndarray:
    values = np.where(mask, 0, array) if np.any(mask) else array
    with np.errstate(over="ignore"):
        out = values.astype(np.float32)
    if (out != values if white is None else np.isinf(out) & np.isfinite(values)).any():
        raise ValueError(f"float32 cannot hold these {array.dtype} values. Rescale the image.")
    out /= white or 1
    np.copyto(out, np.nan, where=mask)
    return out


def _as_unsigned(array: np.ndarray, depth: int, white: int | None) -> np.ndarray:
    dtype, top = np.dtype(f"uint{depth}"), 2**depth - 1
    if array.dtype == dtype:
        return array
    low, high, limit = float(array.min()), float(array.max()), white or top
    if not np.isfinite([low, high]).all():
        raise ValueError(
            "image has NaN or infinite values, which only a float TIFF holds. "
            "Write TIFF with depth=32, or replace them with np.nan_to_num."
        )
    if low < -_RANGE_SLACK or high > limit + _RANGE_SLACK:
        raise ValueError(
            f"{array.dtype} values must lie in [0, {limit}] at depth {depth}, got {low:g} to "
            f"{high:g}. Rescale or clip the image, or write TIFF, which keeps any range."
        )
    if white is None:
        return array.astype(dtype)
    scaled = np.multiply(array, top / white, dtype=np.float32)
    return np.rint(np.clip(scaled, 0, top, out=scaled), out=scaled).astype(dtype)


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
        samples = samples.take([2, 1, 0, 3][: samples.shape[2]], axis=2)
    elif suffix == ".ppm":
        samples = samples.repeat(3, axis=2)
    done, data = cv2.imencode(suffix, np.ascontiguousarray(samples))
    if not done:
        raise ValueError(f"an image of shape {samples.shape} cannot be {suffix}. Write TIFF.")
    return data.tobytes()
