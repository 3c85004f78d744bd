"""Write vanishing points as CSV, JSON or SVG."""

import json
import os
from typing import Any

from numpy.typing import ArrayLike

from gpu_acontrario.groups.vanishing.look import ink, strokes
from gpu_acontrario.groups.vanishing.result import VanishingPoints, points_on_host
from gpu_acontrario.io import svg, tables
from gpu_acontrario.io.atomic import write_whole
from gpu_acontrario.io.detections import json_context, result_suffix


def write_vanishing_points(
    path: str | os.PathLike[str], found: VanishingPoints, *, image: ArrayLike | None = None
) -> None:
    """Write vanishing points to a .csv, .json or .svg file, as `write_detections` does.

    The tables hold x, y, w, n_members and log10_nfa. JSON adds each point's members and their
    end points. An SVG shows `image`, faded, behind them.
    """
    suffix = result_suffix(path, "draw_vanishing_points")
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
    columns |= {"members": found.members, "member_endpoints": found.member_endpoints}
    rows = [
        {name: column[i].tolist() for name, column in columns.items()} for i in range(len(found))
    ]
    return f"{json.dumps(json_context(found, 'epsilon') | {'vanishing_points': rows})}\n".encode()
