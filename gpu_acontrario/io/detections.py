"""Write what an image detector found as CSV, JSON, GeoJSON or SVG."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.core.detections import Detections, on_host
from gpu_acontrario.io import suffixes, svg, tables
from gpu_acontrario.io.atomic import write_whole
from gpu_acontrario.io.curve_text import Wording, curve_text
from gpu_acontrario.io.geojson import as_geojson
from gpu_acontrario.io.georeference import Georeference

_PLACES = {"endpoints": ("x1", "y1", "x2", "y2"), "boxes": ("x_min", "y_min", "x_max", "y_max")}


def write_detections(
    path: str | os.PathLike[str],
    found: Detections,
    *,
    image: ArrayLike | None = None,
    georeference: Georeference | None = None,
) -> None:
    """Write the result of any image detector to a file, whole or not at all.

    Parameters
    ----------
    path : path-like
        Its extension, in any case, gives the format: .csv, .json, .geojson or .svg. The tables
        hold each detection's place, its measures and its log10_nfa, to nine significant digits.
    found : Segments, Alignments, Squares or curves
        On the host or on a GPU.
    image : array, optional
        The image they were found in. An SVG shows it, faded, behind them; tables ignore it.
    georeference : Georeference, optional
        From `read_georeference`. GeoJSON needs it, and is in its map coordinates.

    Raises
    ------
    ValueError
        If the extension is unknown, or `image` has another shape than the detector's image.
    OSError
        If the file cannot be written.
    """
    suffix = result_suffix(path, "draw_detections", maps=True)
    write_whole(path, encode_detections(found, suffix, image, georeference))


def write_segments(
    path: str | os.PathLike[str],
    segments: Detections,
    *,
    image: ArrayLike | None = None,
    georeference: Georeference | None = None,
) -> None:
    """Write segments to a file, as `write_detections` does."""
    write_detections(path, on_host(segments, "segments"), image=image, georeference=georeference)


def encode_detections(
    found: Detections, suffix: str, image: Any = None, georeference: Georeference | None = None
) -> bytes:
    """Give the content of a ".csv", ".json", ".geojson" or ".svg" file."""
    found = on_host(found)
    if suffix == ".svg":
        return svg.as_svg(svg.polylines(found.curves), found.image_shape, image).encode()
    if suffix == suffixes.GEOJSON:
        return as_geojson(found, _measures(found), georeference).encode()
    place = _place(found)
    columns = place | _measures(found)
    if suffix == ".csv":
        return tables.as_csv(columns).encode() if place else _csv_by_point(found, columns)
    context = json_context(found, *found._settings, "epsilon", "log10_n_tests")
    key = type(found).__name__.lower()
    if place:
        return tables.as_json(context, key, columns).encode()
    return _json_with_points(found, columns, tables.json_frame(context, key))


def result_suffix(path: str | os.PathLike[str], drawer: str, *, maps: bool = False) -> str:
    """Give the extension of a result's file. A picture is refused, and referred to `drawer`."""
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes.RESULTS and not (maps and suffix == suffixes.GEOJSON):
        raise ValueError(
            f"Cannot write {os.fspath(path)!r}: the extension must be .csv, .json or .svg"
            f"{', or .geojson for a map' if maps else ''}. "
            f"For a picture, call write_image(path, {drawer}(found, image))."
        )
    return suffix


def json_context(found: Any, *settings: str) -> dict[str, Any]:
    """Give the size of a result's image, and some of its fields."""
    height, width = found.image_shape
    return {"image": {"width": width, "height": height}} | {n: getattr(found, n) for n in settings}


def _place(found: Detections) -> dict[str, np.ndarray]:
    """The four numbers that place a line or a box. A curve has none."""
    for array, names in _PLACES.items():
        if hasattr(found, array):
            return dict(zip(names, getattr(found, array).T, strict=True))
    return {}


def _measures(found: Detections) -> dict[str, np.ndarray]:
    columns = {}
    for name in (*found._measures, "log10_nfa"):
        array = getattr(found, name)
        if array.ndim == 1:
            columns[name] = array
        else:
            columns[f"{name}_x"], columns[f"{name}_y"] = array.T
    return columns


def _csv_by_point(found: Detections, columns: tables.Columns) -> bytes:
    """A row for each point, with its curve's number and measures, which are formatted once."""
    header, *measures = tables.as_csv(columns).splitlines()
    wordings = [Wording(f"{i},", f",{m}\n{i},", f",{m}\n") for i, m in enumerate(measures)]
    return curve_text(found.curves, wordings, tables.NUMBER, ",", (f"curve,x,y,{header}\n", ""))


def _json_with_points(found: Detections, columns: tables.Columns, frame: tuple[str, str]) -> bytes:
    _, *rows = tables.json_rows(columns, tables.NUMBER, ', "points": [[', "").split("\n")
    wordings = [Wording(f"{',' if i else ''}\n{row}", "], [", "]]}") for i, row in enumerate(rows)]
    return curve_text(found.curves, wordings, tables.NUMBER, ", ", frame)
