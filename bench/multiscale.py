"""`multiscale=True` against one scale: York's labels, noise, soft edges, time and memory.

Name some of the parts at the end of this file to run only those.
"""

import functools
import itertools
import multiprocessing
import sys

import cv2
import numpy as np
from accuracy import table
from common import PEERS, data, milliseconds, photographs, show
from memory import peak
from scipy.spatial import KDTree
from scipy.special import erf

import gpu_acontrario as ac

MODES = {"One scale": False, "Multiscale": True}
ZOOM = 6


def ours(image: np.ndarray, multiscale: bool) -> np.ndarray:
    return ac.detect_segments(image, multiscale=multiscale).endpoints


def enlarged(image: np.ndarray, multiscale: bool) -> np.ndarray:
    large = cv2.resize(image, None, fx=ZOOM, fy=ZOOM, interpolation=cv2.INTER_CUBIC)
    return (ours(large, multiscale) + 0.5) / ZOOM - 0.5


def reported_twice(ends: np.ndarray) -> int:
    """Count the segments that others run along for half their length: 2 pixels, 14 degrees."""
    start, step = ends[:, :2], ends[:, 2:] - ends[:, :2]
    length = np.hypot(*step.T)
    counts = length.astype(int) + 1
    owner = np.repeat(np.arange(len(ends)), counts)
    along = (np.arange(len(owner)) - (counts.cumsum() - counts)[owner] + 0.5) / counts[owner]
    points = [start[owner] + along[:, None] * step[owner], 8 * (step / length[:, None])[owner]]
    pairs = KDTree(np.hstack(points)).query_pairs(2, output_type="ndarray")
    doubled = np.unique(pairs[owner[pairs[:, 0]] != owner[pairs[:, 1]]])
    return int((2 * np.bincount(owner[doubled], minlength=len(ends)) >= counts).sum())


def scores(found: dict[str, np.ndarray]) -> list[str]:
    """The constants were chosen on the first, third and so on of the images."""
    f = np.array(
        [
            [
                ac.compare_segments(ends, table(data("york") / f"{name}.csv"), measure=measure).f
                for measure in ("coverage", "wholeness")
            ]
            for name, ends in found.items()
        ]
    )
    return ["{:.3f} / {:.3f}".format(*part.mean(axis=0)) for part in (f, f[::2], f[1::2])]


def labels() -> None:
    york, rows = photographs("york"), []
    detectors = {name: functools.partial(ours, multiscale=m) for name, m in MODES.items()}
    for name, detect in (detectors | PEERS).items():
        found = {n: detect(image) for n, image in york.items()}
        twice = sum(map(reported_twice, found.values())) if name in MODES else ""
        rows.append([name, *scores(found), str(twice)])
    for name, multiscale in MODES.items():
        found = {n: enlarged(image, multiscale) for n, image in york.items()}
        rows.append([f"{name}, enlarged {ZOOM} times", *scores(found), ""])
    header = ["", "All", "Tuned on", "Held out", "Segments reported twice"]
    show("F of coverage / wholeness against York's labels", header, rows)


def noise() -> None:
    rng, rows = np.random.default_rng(0), []
    for (side, count), sigma in itertools.product([(512, 100), (3000, 5)], [5, 30, 60]):
        images = (rng.normal(128, sigma, (side, side)).clip(0, 255) for _ in range(count))
        found = [len(ours(image.astype(np.uint8), True)) for image in images]
        rows.append([f"{side} x {side}", str(sigma), f"{np.mean(found):.2f}"])
    show("Mean detections in white noise", ["", "Sigma", "Multiscale"], rows)


def soft_edge(degrees: float, contrast: int, sigma: int, rng: np.random.Generator) -> np.ndarray:
    """An edge of 6,000 pixels, blurred with a sigma of 4."""
    sin, cos = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    height, width = int(6000 * sin) + 200, int(6000 * cos)
    y, x = np.ogrid[:height, :width]
    across = ((x - width / 2) * sin - (y - height / 2 - rng.random()) * cos).astype(np.float32)
    image = 128 + contrast / 2 * erf(across / (4 * 2**0.5))
    image += sigma * rng.standard_normal(image.shape, np.float32)
    return image.clip(0, 255).round().astype(np.uint8)


def soft_edges() -> None:
    rng, rows = np.random.default_rng(1), []
    for contrast in 20, 50, 140:
        whole = dict.fromkeys(MODES, 0)
        cases = list(itertools.product([0, 0.4, 3, 11, 27, 45], [2, 5, 10, 20]))
        for degrees, sigma in cases:
            image = soft_edge(degrees, contrast, sigma, rng)
            for name, multiscale in MODES.items():
                found = ac.detect_segments(image, multiscale=multiscale)
                whole[name] += len(found) == 1 and found.length[0] > 5900
        rows.append([str(contrast), *(f"{count} of {len(cases)}" for count in whole.values())])
    show("Soft, noisy edges found as one segment and nothing else", ["Contrast", *MODES], rows)


def cost(images: list[np.ndarray]) -> str:
    one, many = (milliseconds(lambda m=m: [ours(i, m) for i in images], 3) for m in MODES.values())
    return f"{many / one:.2f}"


def time() -> None:
    ac.set_threads(2)
    sets = {"york": list(photographs("york").values())}
    sets |= {name: [image] for name, image in photographs("large").items()}
    show("Time over that of one scale", list(sets), [[cost(images) for images in sets.values()]])


def bytes_used(name: str, image: np.ndarray) -> int:
    return peak(functools.partial(getattr(ac, name), multiscale=True, device="cpu"), image)


def memory() -> None:
    large = photographs("large")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [
            [name, *(f"{pool.apply(bytes_used, (name, i)) / i.size:.1f}" for i in large.values())]
            for name in ("detect_segments", "generate")
        ]
    show("Peak bytes per pixel", ["", *large], rows)


PARTS = {part.__name__: part for part in (labels, noise, soft_edges, time, memory)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
