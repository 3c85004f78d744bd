"""Check an array against a file format, and convert it to the samples that the file stores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

# Round-off past 0 or 1 that is clipped rather than refused.
_RANGE_SLACK = 1e-5
_BAND_SAMPLES = 2**16  # rounded at a time, so that the copy stays in cache


@dataclass(frozen=True)
class Format:
    """What a kind of file can hold."""

    name: str
    depths: tuple[int, ...]
    channels: tuple[int, ...] = (1, 3, 4)
    max_side: int = 2**31 - 1


TIFF = Format("TIFF", (8, 16, 32))  # it holds any type of sample, and Zarr follows its rules


def checked_array(image: Any, form: Format) -> np.ndarray:
    """Return `image` on the host with shape (h, w, c), keeping any mask."""
    array = host_array(image)
    check_array(array, form)
    return array[..., None] if array.ndim == 2 else array


def host_array(image: Any) -> np.ndarray:
    if hasattr(image, "__cuda_array_interface__"):
        if not hasattr(image, "get"):
            raise ValueError(
                f"image must be a host or CuPy array, got a {type(image).__name__} on a GPU. "
                "Wrap it with cupy.asarray(image)."
            )
        image = image.get()
    array = image if np.ma.isMaskedArray(image) else np.asarray(image)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def check_array(array: Any, form: Format) -> None:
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


def at_depth(array: np.ndarray, form: Format, depth: int | None) -> np.ndarray:
    """Return the samples to store."""
    mask = np.ma.getmask(array)
    array = np.ma.getdata(array)
    if array.dtype.kind == "b":
        array = np.where(array, np.uint8(255), np.uint8(0))
    is_float = array.dtype.kind == "f"
    white = 1 if is_float else {"uint8": 255, "uint16": 65535}.get(array.dtype.name)
    if depth == 32 or (depth is None and is_float and form is TIFF):
        return _as_float32(array, mask, white)
    if np.any(mask):
        raise ValueError(
            "image has masked pixels, which only a float TIFF holds. "
            "Write TIFF with depth=32, or fill them with image.filled(value)."
        )
    if depth is None:
        if form is TIFF:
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
    out = np.empty(array.shape, dtype)
    step = max(1, _BAND_SAMPLES // array[0].size)
    for start in range(0, len(array), step):
        scaled = np.multiply(array[start : start + step], top / white, dtype=np.float32)
        out[start : start + step] = np.rint(np.clip(scaled, 0, top, out=scaled), out=scaled)
    return out
