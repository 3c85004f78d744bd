"""Boundaries, edges and continuations beside contourpy, and what large photographs cost."""

import functools
import multiprocessing
from collections.abc import Callable

import contourpy
import numpy as np
from common import geometric_mean, milliseconds, photographs, show
from memory import peak

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import gpu

DETECTORS = {
    "boundaries": ac.detect_boundaries,
    "boundaries, local": functools.partial(ac.detect_boundaries, local=True),
    "edges": ac.detect_edges,
    "continuations": ac.detect_continuations,
}


def trace_with_contourpy(image: np.ndarray) -> None:
    generator = contourpy.contour_generator(z=image)
    for level in range(255):
        generator.lines(level + 0.5)


def duration(detect: Callable, image: np.ndarray, device: str, threads: int, rounds: int) -> float:
    ac.set_threads(threads)
    return milliseconds(lambda: detect(image, device=device), rounds)


def against_contourpy(york: list[np.ndarray]) -> None:
    setups = {"2 threads": ("cpu", 2), "1 thread": ("cpu", 1)}
    setups |= {"GPU": ("cuda", 2)} if gpu().backend else {}
    theirs, ours = [], {name: [] for name in DETECTORS}
    for image in york:  # side by side, so that a busy spell hits all
        theirs.append(milliseconds(functools.partial(trace_with_contourpy, image), 1))
        for name, detect in DETECTORS.items():
            ours[name].append([duration(detect, image, *setup, 3) for setup in setups.values()])
    peer, rows = geometric_mean(theirs), []
    for name, times in ours.items():
        means = map(geometric_mean, zip(*times, strict=True))
        rows.append([name, *(f"{mean:.0f} ({peer / mean:.1f}x)" for mean in means)])
    title = f"Milliseconds on york, against {peer:.0f} for contourpy to trace the same 255 levels"
    show(title, ["", *setups], rows)


def cost(name: str, image: np.ndarray) -> list[str]:
    """Growth is against the mean of ten strips, which together have the same content."""
    detect, strips = DETECTORS[name], np.array_split(image, 10)
    ac.set_threads(2)
    memory = peak(functools.partial(detect, device="cpu"), image)
    whole = duration(detect, image, "cpu", 2, 1)
    tenth = np.mean([duration(detect, strip, "cpu", 2, 1) for strip in strips])
    return [name, f"{whole / 1000:.1f}", f"{memory / 1e6:.0f}", f"{whole / tenth:.1f}x"]


def main() -> None:
    against_contourpy(list(photographs("york").values())[::6])
    image = photographs("large")["skyscraper"]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [pool.apply(cost, (name, image)) for name in DETECTORS]
    header = ["", "Seconds", "Peak MB", "Time for 10x the pixels"]
    show(f"skyscraper, {image.size / 1e6:.0f} MP, on 2 threads", header, rows)


if __name__ == "__main__":
    main()
