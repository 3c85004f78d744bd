"""`generate` and `declutter` from a Zarr store to a tiled TIFF, by two workers capped at 3 GB each.

Usage: gigapixel_rendering.py [MEGAPIXELS [generate] [declutter]]. Up to 500 megapixels each image
is also made in memory, on two threads, and the two are compared.
"""

import functools
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import show
from gigapixel import peak_memory, two_workers, write_mosaic

import gpu_acontrario as ac

JOBS = {"generate": functools.partial(ac.generate, rng=0), "declutter": ac.declutter}
MOST_IN_MEMORY = 500  # megapixels


def seconds(job: Callable[..., Any], image: Any, output: Path) -> float:
    start = time.perf_counter()
    ac.write_image(output, job(image, device="cpu"))
    return time.perf_counter() - start


def compare(a: Path, b: Path) -> list[str]:
    """The PSNR, and the largest difference."""
    error = abs(ac.open_image(a) - ac.open_image(b))
    mean_square = (error**2).mean(dtype=np.float64).compute()
    return [f"{-10 * np.log10(mean_square):.0f}", f"{error.max().compute():.1e}"]


def main(megapixels: float, names: list[str]) -> None:
    ac.set_threads(2)
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mosaic, whole = folder / "mosaic.zarr", folder / "whole.tif"
        write_mosaic(mosaic, math.isqrt(int(megapixels * 1e6)))
        with two_workers(name) as client:
            for job in names:
                image, output = ac.open_image(mosaic), folder / f"{job}.tif"
                seconds(JOBS[job], image[:2000, :2000].rechunk(500), output)  # loads the code
                elapsed = seconds(JOBS[job], image, output)
                peaks = max(client.run(peak_memory).values()), peak_memory()
                rows.append([job, f"{elapsed:.1f}", *(f"{peak:.2f}" for peak in peaks)])
        for row in rows if megapixels <= MOST_IN_MEMORY else ():
            pixels, job = ac.read_image(mosaic), JOBS[row[0]]
            seconds(job, pixels[:1000, :1000].copy(), whole)
            row += [f"{seconds(job, pixels, whole):.1f}", *compare(folder / f"{row[0]}.tif", whole)]
    header = ["", "seconds", "peak GB of a worker", "of the caller"]
    header += ["seconds in memory", "PSNR", "largest difference"]
    show(f"{megapixels:.0f} megapixels, detection and writing included", header, rows)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1000, sys.argv[2:] or list(JOBS))
