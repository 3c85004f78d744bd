"""Time `reconstruct` beside one float32 DCT and its inverse, on as many threads."""

import functools

import numpy as np
from common import milliseconds, show
from scipy import fft

import gpu_acontrario as ac

SHAPES = {
    "smooth": [(128, 128), (480, 640), (1024, 1024), (3000, 4000), (4096, 4096)],
    "prime width": [(480, 641), (3000, 4001)],
    "prime height": [(479, 640), (2999, 4000)],
    "both prime": [(127, 131), (479, 641), (2999, 4001)],
    "thin": [(50_000, 60), (60, 50_000)],
}
BOUNDARIES = "mirror", "periodic"


def ratios(shape: tuple[int, int], threads: int) -> list[str]:
    rng = np.random.default_rng(0)
    angle, amplitude = 6 * rng.random(shape, np.float32), rng.random(shape, np.float32)
    time = functools.partial(milliseconds, rounds=3 if angle.size > 2e6 else 21)
    ac.set_threads(threads)
    peer = time(lambda: fft.idctn(fft.dctn(angle, workers=threads), workers=threads))
    jobs = (
        functools.partial(ac.reconstruct, angle, amplitude, boundary=boundary, device="cpu")
        for boundary in BOUNDARIES
    )
    return [f"{peer:.3g}", *(f"{peer / time(job):.1f}x" for job in jobs)]


def main() -> None:
    for threads in 2, 1:
        rows = [
            [kind, "{} x {}".format(*shape), *ratios(shape, threads)]
            for kind, shapes in SHAPES.items()
            for shape in shapes
        ]
        header = ["Size", "Rows x columns", "dctn and idctn, ms", *BOUNDARIES]
        show(f"Times as fast as the transforms, on {threads} thread(s)", header, rows)


if __name__ == "__main__":
    main()
