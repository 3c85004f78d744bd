"""Write vanishing points as CSV, JSON or SVG."""

import json
import os
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from gpu_acontrario.groups.vanishing.look import ink, strokes
from gpu_acontrario.groups.vanishing.result import VanishingPoints, points_on_host
from gpu_acontrario.io import suffixes, svg, tables
from gpu_acontrario.io.atomic import write_whole


def write_vanishing_points(
    path: str | os.PathLike[str], found: VanishingPoints, *, image: ArrayLike | None = None
) -> None:
    """Write vanishing points to a file, whole or not at all.

    Parameters
    ----------
    path : path-like
        Its extension, in any case, gives the format: .csv, .json or .svg. The tables hold x, y,
        w, n_members and log10_nfa. JSON adds each point's members and their end points.
    found : VanishingPoints
        On the host or on a GPU.
    image : array, optional
        The image they were found in. An SVG shows it, faded, behind them; tables ignore it.

    Raises
    ------
    ValueError
        If the extension is unknown, or `image` has another shape than the detector's image.
    OSError
        If the file cannot be written.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes.RESULTS:
        raise ValueError(
            f"Cannot write {os.fspath(path)!r}: the extension must be .csv, .json or .svg. "
            "For a picture, call write_image(path, draw_vanishing_points(found, image))."
        )
    write_whole(path, encode_vanishing_points(found, suffix, image))


def encode_vanishing_points(found: VanishingPoints, suffix: str, image: Any = None) -> bytes:
    """Give the content of a ".csv", ".json" or ".svg" file."""
    found = points_on_host(found)
    if suffix == ".svg":
        groups = (
            f'<g stroke="#{bytes(ink(row)).hex()}">\n{svg.polylines(strokes(found, row))}</g>\n'
            for row in range(len(found))
        )
        return svg.as_svg("".join(groups), found.image_shape, image).encode()
    columns = dict(zip("xyw", found.points.T, strict=True))
    columns |= {"n_members": found.n_members, "log10_nfa": found.log10_nfa}
    if suffix == ".csv":
        return tables.as_csv(columns).encode()
    height, width = found.image_shape
    lists = {"members": found.members, "member_endpoints": found.member_endpoints}
    content = {
        "image": {"width": width, "height": height},
        "epsilon": found.epsilon,
        "vanishing_points": [
            {name: column[row].tolist() for name, column in (columns | lists).items()}
            for row in range(len(found))
        ],
    }
    return f"{json.dumps(content)}\n".encode()
