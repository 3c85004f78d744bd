"""Zarr folders as images: which array is the picture, and what its axes mean."""

import base64
import math
import struct
from pathlib import Path
from typing import Any

import numpy as np

from gpu_acontrario.io.extras import dask_extra
from gpu_acontrario.io.raster import Raster, Window, check_page, find_no_data

_CHANNEL_AXES = "c", "band", "bands", "channel", "channels", "rgb"
_NAMES_IN_ZARR_2 = "_ARRAY_DIMENSIONS"  # the attribute of xarray and GDAL


class Page:
    """One image of a Zarr array, which is a `raster.Stored`."""

    orientation = 1

    def __init__(self, path: Path, page: int) -> None:
        self._array, ome_axes = _find_array(path)
        shape, dtype = self._array.shape, self._array.dtype
        if len(shape) < 2 or 0 in shape or dtype.kind not in "buif":
            raise ValueError(f"it is no image: it holds {dtype} in shape {shape}")
        self._channels = _channel_axis(shape, ome_axes or _axis_names(self._array))
        self._marker = None if ome_axes else _no_data_marker(self._array)
        *self._stack, y, x = (axis for axis in range(len(shape)) if axis != self._channels)
        self._axes, self.shape = (y, x), (shape[y], shape[x])
        self.grain = self._array.chunks[y], self._array.chunks[x]
        stacked = [shape[axis] for axis in self._stack]
        self.n_pages = math.prod(stacked)
        check_page(page, self.n_pages)
        self._page = np.unravel_index(page, stacked)

    def read(self, window: Window | None = None) -> Raster:
        index: dict[int, Any] = dict(zip(self._stack, map(int, self._page), strict=True))
        index |= dict(zip(self._axes, window or (), strict=False))
        samples = self._array[tuple(index.get(a, slice(None)) for a in range(self._array.ndim))]
        if self._channels is None:
            samples = samples[..., None]
        elif self._channels < self._axes[0]:  # bands: a fourth is more often infrared than alpha
            samples = np.moveaxis(samples[:3], 0, 2)
        if samples.dtype.kind == "b":
            samples = samples * np.uint8(255)
        no_data = find_no_data(samples[..., : 3 if samples.shape[2] > 2 else 1], self._marker)
        return Raster(samples, n_pages=self.n_pages, no_data=no_data)


def _find_array(path: Path) -> tuple[Any, list[str]]:
    """Give the array, or the finest or only one of a group, and any OME names of its axes."""
    zarr = dask_extra("zarr", "Zarr")
    try:
        node = zarr.open(path, mode="r")
    except FileNotFoundError:
        raise ValueError("the folder holds no Zarr array") from None
    if not isinstance(node, zarr.Group):
        return node, []
    ome = node.attrs.get("ome", node.attrs)
    if "bioformats2raw.layout" in ome and "0" in node:  # a series of OME images
        return _find_array(path / "0")
    pyramids = ome.get("multiscales")
    if isinstance(pyramids, list) and "datasets" in pyramids[0]:
        axes = pyramids[0].get("axes", "tczyx")
        names = [axis["name"] if isinstance(axis, dict) else axis for axis in axes]
        return node[pyramids[0]["datasets"][0]["path"]], [name.lower() for name in names]
    images = sorted(name for name, array in node.arrays() if array.ndim >= 2)
    if len(images) == 1:
        return node[images[0]], []
    members = images or sorted(node.group_keys())
    held = f"{len(members)} {'images' if images else 'groups'}" if members else "no image"
    choice = f"; name one, as in {str(path / members[0])!r}" if members else ""
    raise ValueError(f"it is a Zarr group of {held}{choice}")


def _axis_names(array: Any) -> list[str]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get(_NAMES_IN_ZARR_2)
    return [str(name).lower() for name in names or ()]


def _no_data_marker(array: Any) -> object:
    """Find the no-data value where xarray, rioxarray or GDAL put it."""
    marker = array.attrs.get("nodata", array.attrs.get("_FillValue"))
    if isinstance(marker, str) and len(marker) == 12 and marker.endswith("="):  # a float, in Zarr 3
        return struct.unpack("<d", base64.b64decode(marker))[0]
    if marker is None and _NAMES_IN_ZARR_2 in array.attrs:
        return array.fill_value
    return marker


def _channel_axis(shape: tuple[int, ...], names: list[str]) -> int | None:
    if len(shape) > 2 and shape[-1] <= 4:
        return len(shape) - 1
    for axis, size in enumerate(shape[:-2]):
        if size in (3, 4) and (names[axis] in _CHANNEL_AXES if names else axis == len(shape) - 3):
            return axis
    return None
