"""Data, peers, timing and tables for the benchmarks."""

import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

import gpu_acontrario as ac

ROUNDS = 5


def data(folder: str) -> Path:
    if "ACONTRARIO_DATA" not in os.environ:
        sys.exit("Set ACONTRARIO_DATA to a folder with york/, large/, photos/ and lsd16/.")
    return Path(os.environ["ACONTRARIO_DATA"], folder)


def photographs(folder: str) -> dict[str, np.ndarray]:
    return {path.stem: ac.read_image(path) for path in sorted(data(folder).glob("*.jpg"))}


def opencv_lsd(image: np.ndarray) -> np.ndarray:
    return _rows(cv2.createLineSegmentDetector().detect(image)[0])


def edlines(image: np.ndarray) -> np.ndarray:
    detector = cv2.ximgproc.createEdgeDrawing()
    detector.detectEdges(image)
    return _rows(detector.detectLines())


def _rows(lines: np.ndarray | None) -> np.ndarray:
    return np.reshape([] if lines is None else lines, (-1, 4))


# EDLines is only in opencv-contrib.
PEERS = {"OpenCV LSD": opencv_lsd} | ({"EDLines": edlines} if hasattr(cv2, "ximgproc") else {})


def milliseconds(job: Callable[[], object], rounds: int = ROUNDS) -> float:
    """The median time of a job, after one run to warm up."""
    times = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times[1:]))


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def show(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    """Print a Markdown table."""
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    print(title)
    Console(width=200).print(table)
