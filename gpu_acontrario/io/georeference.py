"""Where a GeoTIFF lies on the map."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.io.read import check_page_option, is_tiff, open_stored
from gpu_acontrario.io.tiff import MATRIX, TIE_POINTS, Page

_SCALE = 33550
_KEYS, _KEY_NUMBERS, _KEY_TEXTS = 34735, 34736, 34737
_TAG_TYPES = dict.fromkeys([_SCALE, TIE_POINTS, MATRIX, _KEY_NUMBERS], "d")
_TAG_TYPES |= {_KEYS: "H", _KEY_TEXTS: "s"}
_PROJECTED, _PIXEL_IS_POINT, _USER_DEFINED = 1, 2, 32767
_WORST_FIT = 0.5  # pixels between a tie point and the affine map fitted to them all
_GEOZARR = {  # its conventions, by the prefix of their attributes
    "spatial": "689b58e2-cf7b-45e0-9fff-9cfc0883d6b4",
    "proj": "f17cb550-5864-4468-aeb7-f3180cfb622f",
}


@dataclass(frozen=True, eq=False)
class Georeference:
    """The place of an upright image on a map. Get one from `read_georeference`.

    Attributes
    ----------
    shape : (h, w)
        Of the image.
    crs : str or None
        Such as "EPSG:32618"; or the file's own description, if it has no code.
    """

    shape: tuple[int, int]
    crs: str | None
    _tags: Mapping[int, Any]
    _first_centre: float  # the raster coordinate of the first pixel's centre

    def to_map(self, points: ArrayLike) -> np.ndarray:
        """Convert (x, y) in pixels, along the last axis, to (easting, northing) or (lon, lat).

        Raises `ValueError` if the file has only control points that no affine map fits.
        """
        matrix = _matrix(self._tags)
        return (np.asarray(points, float) + self._first_centre) @ matrix[:, :2].T + matrix[:, 2]

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Refuse an image of another size, which this would put in the wrong place."""
        if tuple(shape[:2]) != self.shape:
            raise ValueError(f"georeference is for shape {self.shape}, got {tuple(shape[:2])}.")


def read_georeference(
    path: str | os.PathLike[str], *, page: int | None = None
) -> Georeference | None:
    """Read where a GeoTIFF lies on the map, for `write_image` and `write_segments`.

    Parameters
    ----------
    path, page
        As in `read_image`. Only the header is read.

    Returns
    -------
    Georeference or None
        None if the file is not a TIFF with tie points or a transformation matrix.
    """
    check_page_option(page)
    Path(path).stat()
    if not is_tiff(Path(path)):
        return None
    with open_stored(os.fspath(path), page) as stored:
        assert isinstance(stored, Page)
        if not stored.is_map:
            return None
        found = stored.directory.tags
        tags = {code: found[code].value for code in _TAG_TYPES if code in found}
        if _KEY_TEXTS in tags:  # as stored: the keys hold byte offsets into it
            tags[_KEY_TEXTS] = found[_KEY_TEXTS].astuple()[3]
        keys = stored.directory.geotiff_tags or {}
        centre = 0.0 if keys.get("GTRasterTypeGeoKey") == _PIXEL_IS_POINT else 0.5
        if stored.orientation in range(2, 9):
            tags = _upright(tags, _to_stored(stored.orientation, stored.shape, centre))
    height, width = stored.shape
    shape = (width, height) if stored.orientation in range(5, 9) else (height, width)
    return Georeference(shape, _crs(keys), tags, centre)


def tiff_tags(georeference: Georeference | None, shape: tuple[int, ...]) -> list[Any]:
    """Give tifffile's `extratags` that put an image of this shape on the map."""
    if georeference is None:
        return []
    georeference.check_shape(shape)
    tags = georeference._tags.items()
    return [(code, _TAG_TYPES[code], np.size(value), value, True) for code, value in tags]


def zarr_attributes(georeference: Georeference | None, shape: tuple[int, ...]) -> dict[str, Any]:
    """Give the GeoZarr attributes that put an image of this shape on the map."""
    if georeference is None:
        return {}
    georeference.check_shape(shape)
    try:
        corner = georeference.to_map([-0.5, -0.5])
    except ValueError as error:
        warnings.warn(f"The Zarr output has no place on the map. {error}", stacklevel=1)
        return {}
    transform = np.column_stack([_matrix(georeference._tags)[:, :2], corner])
    found = {"spatial:dimensions": ["y", "x"], "spatial:transform": transform.ravel().tolist()}
    if (georeference.crs or "").startswith("EPSG:"):
        found["proj:code"] = georeference.crs
    else:
        message = "The coordinate system has no EPSG code, so Zarr lacks it. TIFF keeps it."
        warnings.warn(message, stacklevel=1)
    used = sorted({name.partition(":")[0] for name in found})
    return {"zarr_conventions": [{"uuid": _GEOZARR[name]} for name in used], **found}


def _crs(keys: Mapping[str, Any]) -> str | None:
    projected = "ProjectedCSTypeGeoKey" in keys or keys.get("GTModelTypeGeoKey") == _PROJECTED
    code = int(keys.get("ProjectedCSTypeGeoKey" if projected else "GeographicTypeGeoKey", 0))
    if 0 < code < _USER_DEFINED:
        return f"EPSG:{code}"
    citations = "PCSCitationGeoKey", "GTCitationGeoKey", "GeogCitationGeoKey"
    return next((str(keys[name]) for name in citations if keys.get(name)), None)


def _has_only_ties(tags: Mapping[int, Any]) -> bool:
    return MATRIX not in tags and _SCALE not in tags


def _matrix(tags: Mapping[int, Any]) -> np.ndarray:
    """The (2, 3) affine map from raster coordinates to the map's."""
    if MATRIX in tags:
        return np.reshape(tags[MATRIX], (4, 4))[:2, [0, 1, 3]]
    ties = np.reshape(tags[TIE_POINTS], (-1, 6))
    raster, ground = ties[:, :2], ties[:, 3:5]
    if not _has_only_ties(tags):
        linear = np.diag(np.multiply(tags[_SCALE][:2], [1, -1]))
        return np.column_stack([linear, ground[0] - linear @ raster[0]])
    spread, spread_on_ground = raster - raster.mean(axis=0), ground - ground.mean(axis=0)
    linear = np.linalg.lstsq(spread, spread_on_ground)[0]
    flat = np.linalg.matrix_rank(linear) < 2
    if flat or abs(spread_on_ground @ np.linalg.inv(linear) - spread).max() > _WORST_FIT:
        raise ValueError(
            f"No affine map fits the image's {len(ties)} control point(s). "
            "Rectify it first, for example with gdalwarp."
        )
    return np.column_stack([linear.T, ground.mean(axis=0) - raster.mean(axis=0) @ linear])


def _to_stored(orientation: int, shape: tuple[int, int], centre: float) -> np.ndarray:
    """The (3, 3) map from upright raster coordinates to stored ones: `raster.turned`, undone."""
    swapped = orientation >= 5
    height, width = shape[::-1] if swapped else shape
    matrix = np.eye(3)
    if orientation in (2, 3, 6, 7):
        matrix[0] = -1, 0, width - 1 + 2 * centre
    if orientation in (3, 4, 7, 8):
        matrix[1] = 0, -1, height - 1 + 2 * centre
    return matrix[[1, 0, 2]] if swapped else matrix


def _upright(tags: dict[int, Any], to_stored: np.ndarray) -> dict[int, Any]:
    if _has_only_ties(tags):
        ties = np.reshape(tags[TIE_POINTS], (-1, 6)).copy()
        ties[:, :2] = (ties[:, :2] - to_stored[:2, 2]) @ to_stored[:2, :2]
        return tags | {TIE_POINTS: ties.ravel().tolist()}
    matrix = np.diag([0.0, 0, 0, 1])
    matrix[:2, [0, 1, 3]] = _matrix(tags) @ to_stored
    kept = {code: value for code, value in tags.items() if code not in (_SCALE, TIE_POINTS)}
    return kept | {MATRIX: matrix.ravel().tolist()}
