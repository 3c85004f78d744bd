"""What the expressions of survey.toml can use: makers of inputs, and peers."""

from collections.abc import Callable
from pathlib import Path

import contourpy
import cv2
import numpy as np
import scipy
from common import opencv_lsd as opencv_lsd
from modes import drawn as drawn
from point_alignments import numpy_tails
from points import blobs as blobs

import gpu_acontrario as ac

UNIT = 0, 0, 1, 1

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # it warns of GeoTIFF tags


def rng() -> np.random.Generator:
    return np.random.default_rng(0)


def ramp(side: int) -> np.ndarray:
    """Every level line is long, straight and slanted."""
    y, x = np.ogrid[:side, :side]
    return ((x + 0.6 * y) * (255 / 1.6 / side)).astype(np.uint8)


def drawing(side: int) -> np.ndarray:
    """A few black strokes on white."""
    page = np.full((side, side), 255, np.uint8)
    for x, y, u, v in rng().integers(0, side, (8, 4)).tolist():
        cv2.line(page, (x, y), (u, v), 0, 3, cv2.LINE_AA)
        cv2.circle(page, (x, v), side // 16, 0, 3, cv2.LINE_AA)
    return page


def saved(name: str, content: np.ndarray | bytes) -> Path:
    path = Path(name)
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif path.suffix == ".csv":
        np.savetxt(path, content, "%.9g", ",", header="x,y", comments="")
    else:
        ac.write_image(path, content)
    return path


def unit_points(path: Path) -> np.ndarray:
    points = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1))
    return (points - points.min(axis=0)) / np.ptp(points, axis=0)


def trace_levels(image: np.ndarray, step: int) -> None:
    generator = contourpy.contour_generator(z=image)
    for level in range(step // 2, 255, step):
        generator.lines(level + 0.5)


def score_pairs(points: np.ndarray, count: int) -> None:
    first, step = rng().integers(1, len(points), (2, count))
    with np.errstate(all="ignore"):
        numpy_tails(points, first, (first + step) % len(points))


def score_intervals(counts: np.ndarray, count: int) -> None:
    """Score random intervals by their divergence, which is cheaper than a tail."""
    before = np.cumsum(counts) / counts.sum()
    first, last = np.linspace([0, 1], [len(before) // 2, len(before) - 1], count, dtype=int).T
    scipy.special.rel_entr(before[last] - before[first], (last - first) / len(before))


def plotted(plot: Callable[..., object], *arguments: object, **options: object) -> None:
    from matplotlib.figure import Figure  # slow to import

    figure = Figure()
    plot(*arguments, ax=figure.subplots(), **options)
    figure.savefig("plot.png")
