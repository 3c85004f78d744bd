"""Curves beside contourpy, alignments beside OpenCV's LSD, and what a large photograph costs."""

import functools
import multiprocessing
from collections.abc import Callable

import contourpy
import numpy as np
from common import geometric_mean, milliseconds, opencv_lsd, photographs, show
from memory import peak

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import gpu

CURVES = {
    "boundaries": ac.detect_boundaries,
    "boundaries, local": functools.partial(ac.detect_boundaries, local=True),
    "edges": ac.detect_edges,
    "continuations": ac.detect_continuations,
}
DETECTORS = CURVES | {"alignments": ac.detect_alignments, "squares": ac.detect_squares}
SETUPS = {"2 threads": ("cpu", 2), "1 thread": ("cpu", 1)}


def trace_with_contourpy(image: np.ndarray) -> None:
    generator = contourpy.contour_generator(z=image)
    for level in range(255):
        generator.lines(level + 0.5)


def duration(detect: Callable, image: np.ndarray, device: str, threads: int, rounds: int) -> float:
    ac.set_threads(threads)
    return milliseconds(lambda: detect(image, device=device), rounds)


def against(title: str, peer: Callable, names: list[str], york: list[np.ndarray]) -> None:
    setups = SETUPS | ({"GPU": ("cuda", 2)} if gpu().backend else {})
    theirs, ours = [], {name: [] for name in names}
    for image in york:  # side by side, so that a busy spell hits all
        theirs.append(milliseconds(functools.partial(peer, image), 1))
        for name in names:
            ours[name].append([duration(DETECTORS[name], image, *s, 1) for s in setups.values()])
    usual, rows = geometric_mean(theirs), []
    for name, times in ours.items():
        means = map(geometric_mean, zip(*times, strict=True))
        rows.append([name, *(f"{mean:.0f} ({mean / usual:.2f})" for mean in means)])
    show(f"Milliseconds on york, and over the {usual:.0f} of {title}", ["", *setups], rows)


def cost(name: str, image: np.ndarray) -> list[str]:
    """Growth is against the mean of ten strips, which together have the same content."""
    detect, strips = DETECTORS[name], np.array_split(image, 10)
    ac.set_threads(2)
    memory = peak(functools.partial(detect, device="cpu"), image)
    whole = duration(detect, image, "cpu", 2, 1)
    tenth = np.mean([duration(detect, strip, "cpu", 2, 1) for strip in strips])
    return [name, f"{whole / 1000:.1f}", f"{memory / 1e6:.0f}", f"{whole / tenth:.1f}x"]


def main() -> None:
    york = list(photographs("york").values())
    against("contourpy tracing the same 255 levels", trace_with_contourpy, list(CURVES), york)
    against("OpenCV's LSD", opencv_lsd, ["alignments"], york)
    image = photographs("large")["skyscraper"]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [pool.apply(cost, (name, image)) for name in DETECTORS]
    header = ["", "Seconds", "Peak MB", "Time for 10x the pixels"]
    show(f"skyscraper, {image.size / 1e6:.0f} MP, on 2 threads", header, rows)


if __name__ == "__main__":
    main()
