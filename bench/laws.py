"""Dependent against independent sampling, and the binomial tail against SciPy's."""

import numpy as np
from common import geometric_mean, milliseconds, photographs, show
from scipy import stats

import gpu_acontrario as ac


def sampling_ratios(folder: str) -> list[str]:
    found = [ac.detect_segments(image) for image in list(photographs(folder).values())[:20]]
    times = {
        kind: geometric_mean(milliseconds(ac.orientation_law(s, kind).sample) for s in found)
        for kind in ("Q0", "P0", "Q", "P")
    }
    return [folder, *(f"{time / times['Q0']:.2f}" for time in times.values())]


def tail_ratio(largest: int, deviations: float, count: int) -> str:
    """SciPy's time over ours, with k up to so many standard deviations from the mean."""
    rng = np.random.default_rng(0)
    n, p = rng.integers(largest // 10, largest, count), rng.uniform(0.01, 0.5, count)
    spread = np.sqrt(n * p * (1 - p)) * rng.uniform(-deviations, deviations, count)
    k = np.clip(n * p + spread, 1, n).round()
    ours = milliseconds(lambda: ac.log10_binomial_tail(n, k, p), 15)
    return f"{milliseconds(lambda: stats.binom.logsf(k - 1, n, p), 15) / ours:.2f}x"


def main() -> None:
    ac.set_threads(2)
    rows = [sampling_ratios(folder) for folder in ("york", "large")]
    show("Time to sample a field, over that of Q0", ["", "Q0", "P0", "Q", "P"], rows)
    cases = {"near the mean": (2, 50_000), "far from it": (30, 50_000), "one value": (2, 1)}
    rows = [
        [name, *(tail_ratio(n, *case) for n in (10**2, 10**4, 10**6))]
        for name, case in cases.items()
    ]
    show(
        "Speed of log10_binomial_tail against scipy.stats.binom.logsf",
        ["", "n < 1e2", "n < 1e4", "n < 1e6"],
        rows,
    )


if __name__ == "__main__":
    main()
