"""Detections as GeoJSON lines, in a GeoTIFF's map coordinates."""

import json
import re
import warnings

import numpy as np

from gpu_acontrario.core.detections import Detections, joined
from gpu_acontrario.io.georeference import Georeference
from gpu_acontrario.io.tables import NUMBER, Columns, fill

_POINT = "[%.15g, %.15g]"


def as_geojson(found: Detections, properties: Columns, georeference: Georeference | None) -> str:
    """Give a FeatureCollection with a LineString for each detection."""
    if georeference is None:
        raise ValueError(
            "GeoJSON needs a georeference: pass georeference=read_georeference(path) of a GeoTIFF, "
            "or write .json, which is in pixels."
        )
    georeference.check_shape(found.image_shape)
    points, sizes = joined(found.curves)
    points, table = georeference.to_map(points), np.column_stack(list(properties.values()))
    row = '\n    {"type": "Feature", "properties": {'
    row += ", ".join(f'"{name}": {NUMBER}' for name in properties)
    row += '}, "geometry": {"type": "LineString", "coordinates": [LINE]}}'
    if (sizes == 2).all():
        table = np.column_stack([table, points.reshape(-1, 4)])
        features = fill(row.replace("LINE", f"{_POINT}, {_POINT}"), table, ",")
    else:
        lines = (fill(_POINT, line, ", ") for line in np.split(points, sizes.cumsum()[:-1]))
        features = fill(row.replace("LINE", "%%s"), table, ",") % tuple(lines)
    crs = json.dumps({"type": "name", "properties": {"name": _name(georeference.crs)}})
    features = features.replace(": nan", ": null")
    return (
        f'{{\n  "type": "FeatureCollection",\n  "crs": {crs},\n  "features": [{features}\n  ]\n}}\n'
    )


def _name(crs: str | None) -> str:
    if crs == "EPSG:4326":  # whose own axes have latitude first
        return "urn:ogc:def:crs:OGC:1.3:CRS84"
    if code := re.fullmatch(r"EPSG:(\d+)", crs or ""):
        return f"urn:ogc:def:crs:EPSG::{code[1]}"
    warnings.warn(
        "The image's coordinate system has no EPSG code, so programs will not recognise it in "
        "GeoJSON. Assign the image's own system to the layer.",
        stacklevel=5,
    )
    return crs or "unknown"
