"""Time alignments beside OpenCV's LSD, and alignments and squares on a 16-megapixel photograph."""

import multiprocessing
from functools import partial

import cv2
import numpy as np
from common import data, geometric_mean, milliseconds, opencv_lsd, photographs, show
from memory import OURS, on_host

import gpu_acontrario as ac

GROWTH = {"alignments": 10**1.5, "squares": 11.6}  # N**1.5 and N log N, from 1.6 to 16 MP


def detect(name: str, image: np.ndarray, **options: object) -> object:
    return getattr(ac, f"detect_{name}")(image, device="cpu", **options)


def beside_opencv(image: np.ndarray) -> dict[str, float]:
    times = {"OpenCV LSD": milliseconds(partial(opencv_lsd, image), 3)}
    for keep, threads in ("exclusive", 1), ("maximal", 2), ("exclusive", 2):
        ac.set_threads(threads)
        job = partial(detect, "alignments", image, keep=keep)
        times[f"{keep}, {threads} thread(s)"] = milliseconds(job, 1)
    return times


def at_size(name: str, large: np.ndarray) -> list[str]:
    ac.set_threads(2)
    small = cv2.resize(large, None, fx=10**-0.5, fy=10**-0.5, interpolation=cv2.INTER_AREA)
    OURS[name] = getattr(ac, f"detect_{name}")  # in this process only
    peak = on_host(name, large)
    short, long = (milliseconds(partial(detect, name, image), 3) for image in (small, large))
    figures = f"{short:.0f}", f"{long:.0f}", f"{long / short:.1f}x", f"{GROWTH[name]:.0f}x"
    return [name, *figures, f"{peak / 1e6:.0f}"]


def main() -> None:
    times = [beside_opencv(image) for image in photographs("york").values()]
    mean = {key: geometric_mean(t[key] for t in times) for key in times[0]}
    rows = [[key, f"{t:.1f}", f"{t / mean['OpenCV LSD']:.1f}x"] for key, t in mean.items()]
    show("detect_alignments on york, CPU", ["", "ms", "time over OpenCV LSD's"], rows)

    large = ac.read_image(data("large") / "skyscraper.jpg")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [pool.apply(at_size, (name, large)) for name in GROWTH]
    header = ["", "1.6 MP, ms", "16 MP, ms", "growth", "by complexity", "peak MB beyond the input"]
    show("skyscraper, CPU, 2 threads", header, rows)


if __name__ == "__main__":
    main()
