"""Peak memory beyond the input, each call in a process of its own. Needs Linux."""

import multiprocessing
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import PEERS, photographs, show

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import gpu

OURS = {"detect_segments": ac.detect_segments, "generate": ac.generate}


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def on_host(name: str, image: np.ndarray) -> int:
    job = PEERS.get(name) or (lambda pixels: OURS[name](pixels, device="cpu"))
    return peak(job, image)


def peak(job: Callable[[np.ndarray], object], image: np.ndarray) -> int:
    job(image[1000:1500, 1000:1500].copy())  # loads the code
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    job(image)
    return resident("VmHWM") - before


def on_gpu(name: str, image: np.ndarray) -> int:
    xp = gpu().backend.xp
    pixels, pool = xp.asarray(image), xp.get_default_memory_pool()
    before = pool.total_bytes()
    OURS[name](pixels, device="cuda")
    return pool.total_bytes() - before


def main() -> None:
    large = photographs("large")
    jobs = [(name, on_host, name) for name in OURS | PEERS]
    jobs += [(f"{name}, GPU", on_gpu, name) for name in OURS if gpu().backend]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [
            [title, *(f"{pool.apply(probe, (name, i)) / i.size:.1f}" for i in large.values())]
            for title, probe, name in jobs
        ]
    show("Peak bytes per pixel", ["", *large], rows)


if __name__ == "__main__":
    main()
