"""Detection on a mosaic of photographs in a Zarr store, by two workers capped at 3 GB each.

Usage: gigapixel.py [MEGAPIXELS]. The same mosaic is then detected in memory, on two threads.
Needs Linux.
"""

import contextlib
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import dask.array as da
import numpy as np
import zarr
from common import photographs, show
from distributed import Client, LocalCluster, wait
from memory import resident

import gpu_acontrario as ac
from gpu_acontrario.core.result import columns

CHUNK = 4096


def write_mosaic(path: Path, side: int) -> zarr.Array:
    """Lay the photographs out in rows, mirrored in turn, at places unrelated to the chunks."""
    store = zarr.create_array(path, shape=(side, side), chunks=(CHUNK, CHUNK), dtype=np.uint8)
    pictures = list(photographs("large").values())
    height = min(len(picture) for picture in pictures)
    for row, top in enumerate(range(0, side, height)):
        tops = (row * 401 % (len(picture) - height + 1) for picture in pictures)
        strip = np.hstack([p[y : y + height] for p, y in zip(pictures, tops, strict=True)])
        strip = np.roll(strip[::-1] if row % 2 else strip, row * 7001, axis=1)
        store[top : top + height] = strip[: side - top].take(range(side), axis=1, mode="wrap")
    return store


@contextlib.contextmanager
def two_workers(folder: str) -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="3 GB",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=folder,
        env={"ACONTRARIO_THREADS": "1"},
    )
    with cluster, Client(cluster) as client:
        yield client


def peak_memory() -> float:
    """Of this process, in GB, on Linux. `getrusage` would count its parent's peak too."""
    return resident("VmHWM") / 1e9


def timed(image: np.ndarray | da.Array) -> tuple[ac.Segments, float]:
    start = time.perf_counter()
    return ac.detect_segments(image, device="cpu"), time.perf_counter() - start


def main(megapixels: float) -> None:
    ac.set_threads(2)
    with tempfile.TemporaryDirectory() as folder:
        store = write_mosaic(Path(folder, "mosaic.zarr"), math.isqrt(int(megapixels * 1e6)))
        with two_workers(folder) as client:
            image = da.from_zarr(store)
            timed(image[:3000, :3000].rechunk(1000))  # loads the code
            runs = {"two workers, reading the store": timed(image)}
            peaks = [max(client.run(peak_memory).values())]
            image = image.persist()
            wait(image)
            runs["two workers that hold the image"] = timed(image)
            peaks += [max(client.run(peak_memory).values())]
        pixels = store[:]
    timed(pixels[:1000, :1000].copy())
    whole, in_memory = runs["in memory, without reading"] = timed(pixels)
    peaks += [peak_memory()]

    rows = []
    for (name, (found, seconds)), peak in zip(runs.items(), peaks, strict=True):
        same = all(map(np.array_equal, columns(found).values(), columns(whole).values()))
        figures = f"{seconds:.1f}", f"{seconds / in_memory:.2f}", f"{peak:.2f}"
        rows.append([name, str(len(found)), "yes" if same else "NO", *figures])
    header = ["", "segments", "the same", "seconds", "ratio", "peak GB of a process"]
    show(f"A mosaic of {pixels.size / 1e6:.0f} megapixels", header, rows)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1000)
