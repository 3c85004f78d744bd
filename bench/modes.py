"""Modes of a photograph's grey levels beside OpenCV's LSD, and what large histograms cost."""

import functools

import numpy as np
from common import geometric_mean, milliseconds, opencv_lsd, photographs, show

import gpu_acontrario as ac


def grey_modes(image: np.ndarray, **options: str) -> ac.Modes:
    return ac.detect_modes(np.bincount(image.ravel(), minlength=256), device="cpu", **options)


JOBS = {
    "counting, and modes": grey_modes,
    "counting, and maximal intervals": functools.partial(grey_modes, keep="maximal"),
    "quantize": functools.partial(ac.quantize, device="cpu"),
}


def against_lsd() -> None:
    times = np.array(
        [
            [milliseconds(functools.partial(job, image), 3) for job in (opencv_lsd, *JOBS.values())]
            for image in photographs("york").values()
        ]
    )
    rows = []
    for name, ours in zip(JOBS, times.T[1:], strict=True):
        ratios = times[:, 0] / ours
        rows.append(
            [
                name,
                f"{geometric_mean(ours):.2f}",
                f"{geometric_mean(ratios):.0f}x",
                f"{ratios.min():.0f}x",
            ]
        )
    title = f"On york, where OpenCV's LSD takes {geometric_mean(times[:, 0]):.0f} ms"
    show(title, ["", "Milliseconds", "Faster by", "At worst"], rows)


def drawn(shape: tuple[int, ...], total: int, height: float) -> np.ndarray:
    """A histogram with a few smooth peaks of this height above a floor of 1."""
    waves = np.sin(9 * np.indices(shape) / shape[0]).prod(axis=0)
    weights = 1 + height * waves.ravel() ** 4
    return np.random.default_rng(0).multinomial(total, weights / weights.sum()).reshape(shape)


def at_the_limits() -> None:
    rows = []
    for shape in (4096,), (65_536,), (64, 64):
        cases = (drawn(shape, 4 * 10**9, height) for height in (0, 5))
        jobs = (functools.partial(ac.detect_modes, counts, device="cpu") for counts in cases)
        rows.append([" x ".join(map(str, shape)), *(f"{milliseconds(job, 1):.0f}" for job in jobs)])
    show("Milliseconds for the modes of 4 billion objects", ["Bins", "Noise", "Peaks"], rows)


if __name__ == "__main__":
    against_lsd()
    at_the_limits()
