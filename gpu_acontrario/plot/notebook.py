"""A result in a notebook: its summary, a picture and its first rows, whatever its size."""

import base64
import functools
import html
from typing import Any

import cv2
import numpy as np

from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.core import look
from gpu_acontrario.core.detections import Detections
from gpu_acontrario.core.ragged import Ragged
from gpu_acontrario.core.result import Result, columns
from gpu_acontrario.curves.result import Polylines
from gpu_acontrario.groups.histograms.result import Modes
from gpu_acontrario.groups.vanishing.result import VanishingPoints
from gpu_acontrario.plot.chart import chart_clusters, chart_point_alignments
from gpu_acontrario.plot.draw import draw_lines
from gpu_acontrario.plot.mode_chart import chart_modes
from gpu_acontrario.plot.vanishing import draw_members
from gpu_acontrario.points.alignments.result import PointAlignments
from gpu_acontrario.points.result import Clusters

SIDE = 640
_ROWS = 5


@functools.singledispatch
def thumbnail(result: Result) -> np.ndarray | None:
    """Draw a host result in RGB, at most `SIDE` pixels a side. Each type registers its own."""
    return None


@thumbnail.register
def _(found: Detections) -> np.ndarray:
    shape = look.fit(found.image_shape, SIDE)
    zoom = np.divide(shape, found.image_shape)[::-1]
    return draw_lines(found.curves, look.backdrop(None, shape), zoom=zoom)


@thumbnail.register
def _(clusters: Clusters) -> np.ndarray:
    return chart_clusters(clusters, title="Darker is more meaningful", side=SIDE).as_rgb()


@thumbnail.register
def _(found: VanishingPoints) -> np.ndarray:
    return draw_members(found, look.backdrop(None, look.fit(found.image_shape, SIDE)), 1)


@thumbnail.register
def _(modes: Modes) -> np.ndarray | None:
    if not modes.histogram.counts.size:
        return None
    return chart_modes(modes, title="Darker is more meaningful", side=SIDE).as_rgb()


@thumbnail.register
def _(found: PointAlignments) -> np.ndarray:
    return chart_point_alignments(found, side=SIDE).as_rgb()


def as_html(result: Result) -> str:
    """Show any result. One whose type has no `thumbnail` gets the summary and the rows."""
    result = move(result, cpu())
    summary = f"<p><b>{html.escape(repr(result).strip('<>'))}</b></p>"
    return f"<div>{summary}{_picture(thumbnail(result))}{_first_rows(result)}</div>"


def _picture(rgb: np.ndarray | None) -> str:
    if rgb is None:
        return ""
    _, png = cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    source = f"data:image/png;base64,{base64.b64encode(png.tobytes()).decode()}"
    return f'<img src="{source}" alt="The detections" style="border: 1px solid #ccc">'


def _first_rows(result: Result) -> str:
    arrays, shown = columns(result), min(len(result), _ROWS)
    rows = ["".join(f"<th>{name}</th>" for name in ["", *arrays])]
    for i in range(shown):
        rows.append(f"<th>{i}</th>" + "".join(_cell(array, i) for array in arrays.values()))
    if shown < len(result):
        rows.append(f'<td colspan="{len(arrays) + 1}">and {len(result) - shown:,} more</td>')
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _cell(column: Any, row: int) -> str:
    if isinstance(column, Ragged):
        noun = "points" if isinstance(column, Polylines) else "members"
        return f"<td>{len(column[row]):,} {noun}</td>"
    return "<td>" + ", ".join(f"{value:.6g}" for value in np.ravel(column[row])) + "</td>"
