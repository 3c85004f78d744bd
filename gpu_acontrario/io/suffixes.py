"""File name extensions, for code that must not wait for NumPy to load."""

import os
from pathlib import Path

COLOR_IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".ppm")
TIFFS = (".tif", ".tiff")
ZARR = ".zarr"
WRITTEN_IMAGES = (*COLOR_IMAGES, ".pgm", ZARR)
READ_IMAGES = (*WRITTEN_IMAGES, ".gif", ".pbm", ".pnm", ".jfif", ".apng")
RESULTS = (".csv", ".json", ".svg")
GEOJSON = ".geojson"
TABLES = (".csv", ".tsv", ".txt", ".dat")


def is_zarr(path: Path) -> bool:
    """Tell a folder that is one image from a folder of images."""
    markers = "zarr.json", ".zarray", ".zgroup"
    return os.path.isdir(path) and (  # noqa: PTH112 (never raises)
        path.suffix.lower() == ZARR or any(os.path.lexists(path / name) for name in markers)
    )
