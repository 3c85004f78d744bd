"""Write an image in blocks: to Zarr, and from the workers if it is a Dask array."""

import contextlib
import math
from pathlib import Path
from typing import Any

import numpy as np

from gpu_acontrario.core.options import MAX_PIXELS
from gpu_acontrario.core.seam import dask_array, is_chunked
from gpu_acontrario.io import stores
from gpu_acontrario.io.extras import allowing_large_graphs
from gpu_acontrario.io.georeference import Georeference, tiff_tags, zarr_attributes
from gpu_acontrario.io.samples import TIFF, Format, at_depth, check_array, checked_array, host_array
from gpu_acontrario.io.suffixes import ZARR


def write_blocks(
    paths: list[Path], image: Any, depth: int | None, georeference: Georeference | None
) -> None:
    """Write one image to these tiled TIFFs and Zarr folders, computing it once."""
    if is_chunked(image):
        image = dask_array(image)
        check_array(image, TIFF)
        unit = stores.unit_for(image.chunksize)
    else:
        image = checked_array(image, TIFF)
        unit = stores.unit_for(image.shape)
    dtype = at_depth(np.zeros(1, image.dtype.newbyteorder("=")), TIFF, depth).dtype
    height, width, channels = (*image.shape, 1)[:3]
    layout = stores.Layout((height, width, channels), dtype, unit)
    with contextlib.ExitStack() as stack:
        opened = [stack.enter_context(_new_store(path, layout, georeference)) for path in paths]
        if not is_chunked(image):
            _put(image, opened, depth)
            return
        sides = (-(-side // n) * n for side, n in zip(image.chunksize, unit, strict=False))
        image = image.rechunk((*sides, -1)[: image.ndim])
        done = image.map_blocks(
            _put, opened, depth, chunks=(1,) * image.ndim, meta=np.empty((0,) * image.ndim, bool)
        )
        _computed(done)


def _new_store(path: Path, layout: stores.Layout, georeference: Georeference | None) -> Any:
    if path.suffix.lower() == ZARR:
        return stores.new_zarr(path, layout, zarr_attributes(georeference, layout.shape))
    return stores.new_tiff(path, layout, tiff_tags(georeference, layout.shape))


def _put(block: Any, opened: list[Any], depth: int | None, block_info: Any = None) -> np.ndarray:
    (top, _), (left, _), *_ = block_info[0]["array-location"] if block_info else [(0, 0)] * 2
    samples = at_depth(checked_array(block, TIFF), TIFF, depth)
    for store in opened:
        store.put(top, left, samples)
    return np.ones((1,) * block.ndim, bool)


def gathered(image: Any, form: Format, depth: int | None) -> Any:
    """Compute a Dask array for a format that is encoded whole."""
    check_array(image, form)
    if math.prod(image.shape[:2]) > MAX_PIXELS:
        raise ValueError(
            f"{form.name} is encoded in memory, up to 2^30 pixels, got shape {image.shape}. "
            "Write TIFF or Zarr."
        )
    if image.dtype.kind == "f" and form is not TIFF:  # the workers shrink it first
        meta = np.empty((0,) * image.ndim, f"uint{depth or 8}")
        image = image.map_blocks(_quantised, form, depth, meta=meta)
    return _computed(image)


def _quantised(block: Any, form: Format, depth: int | None) -> np.ndarray:
    return at_depth(host_array(block), form, depth)


def _computed(array: Any) -> Any:
    with allowing_large_graphs():
        return array.compute(optimize_graph=False)  # for ours that would take quadratic time
