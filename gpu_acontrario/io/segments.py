"""Write segments as CSV, JSON or SVG."""

import os
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.io import suffixes, svg, tables
from gpu_acontrario.io.atomic import write_whole
from gpu_acontrario.segments.result import Segments

_ENDS = "x1", "y1", "x2", "y2"
_MEASURES = "width", "precision", "log10_nfa"
_SETTINGS = "scale", "tolerance", "epsilon", "log10_n_tests"


def write_segments(
    path: str | os.PathLike[str], segments: Segments, *, image: ArrayLike | None = None
) -> None:
    """Write segments to a file, whole or not at all.

    Parameters
    ----------
    path : path-like
        Its extension, in any case, gives the format: .csv, .json or .svg. The tables hold
        x1, y1, x2, y2, width, precision and log10_nfa, to nine significant digits.
    segments : Segments
        On the host or on a GPU.
    image : array, optional
        The image they were found in. An SVG shows it, faded, behind them; tables ignore it.

    Raises
    ------
    ValueError
        If the extension is unknown, or `image` has another shape than the segments' image.
    OSError
        If the file cannot be written.
    """
    if not isinstance(segments, Segments):
        raise TypeError(f"segments must be a Segments result, got {type(segments).__name__}.")
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes.RESULTS:
        raise ValueError(
            f"Cannot write {os.fspath(path)!r}: the extension must be .csv, .json or .svg. "
            "For a picture, call write_image(path, draw_segments(segments, image))."
        )
    write_whole(path, encode_segments(segments, suffix, image))


def encode_segments(segments: Segments, suffix: str, image: Any = None) -> bytes:
    """Give the content of a ".csv", ".json" or ".svg" file."""
    segments = move(segments, cpu())
    if suffix == ".svg":
        line = "<line " + " ".join(f'{name}="%.3f"' for name in _ENDS) + "/>\n"
        lines = tables.fill(line, segments.endpoints)
        return svg.as_svg(lines, segments.image_shape, image).encode()
    columns = dict(zip(_ENDS, segments.endpoints.T, strict=True))
    columns |= {name: getattr(segments, name) for name in _MEASURES}
    if suffix == ".csv":
        return tables.as_csv(columns).encode()
    height, width = segments.image_shape
    context = {"image": {"width": width, "height": height}}
    context |= {name: getattr(segments, name) for name in _SETTINGS}
    return tables.as_json(context, "segments", columns).encode()
