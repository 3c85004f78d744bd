"""Alignments of points against a vectorised NumPy oracle, and the time of awkward inputs."""

import math

import numpy as np
from common import milliseconds, show
from scipy.special import bdtrc

import gpu_acontrario as ac

DOMAIN = 0, 0, 1, 1
WINDOWS = 2 ** (-np.arange(8) / 2)
WIDTHS = WINDOWS / 10
BOXES = 4, 6, 8, 11, 16, 23, 32, 45
SAMPLED_PAIRS = 2048
BATCH = 128  # pairs, whose temporaries stay in the cache


def numpy_tails(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The least tail of each pair over all shapes, vectorised over pairs, points and sizes.

    It keeps only the points in the widest window, and computes one tail for each rectangle, that
    of its best window. It neither clips windows to the domain nor masks, which flatters it.
    """
    z, pairs = points @ np.array([1, 1j]), len(first)
    turned = (z - z[first, None]) * (1 / (z[second] - z[first]))[:, None]
    near = (abs(turned.real - 0.5) < 0.5) & (abs(turned.imag) <= WINDOWS[0] / 2)
    pair, u, v = near.nonzero()[0], turned.real[near], turned.imag[near]
    # The first of the rising widths, and of the rising windows, that holds each point.
    rings = [np.searchsorted(sizes[::-1], 2 * abs(v)) for sizes in (WIDTHS, WINDOWS)]
    keys = [(2 * pair + (v > 0)) * 9 + ring for ring in rings]
    thin, share = np.flatnonzero(rings[0] < 8), WIDTHS[::-1, None] / WINDOWS[::-1]
    best = np.ones(pairs)
    for c in BOXES:
        box = (u * (c + 1) + 0.5).astype(int)
        along = (box >= 1) & (box <= c)
        inner, outer = (
            np.bincount(key[along], minlength=18 * pairs).reshape(-1, 2, 9).cumsum(2)[..., :8]
            for key in keys
        )
        sides = outer[:, :, None] - inner[..., None]
        around = 2 * np.maximum(sides[:, 0], sides[:, 1]) + inner.sum(axis=1)[..., None]
        loads = np.where(share <= 0.5, -around * np.log1p(-share / c), np.inf).min(axis=2)
        bits, own = np.zeros((pairs, 8), np.int64), thin[along[thin]]
        np.bitwise_or.at(bits, (pair[own], rings[0][own]), 1 << box[own])
        occupied = np.bitwise_count(np.bitwise_or.accumulate(bits, axis=1)).astype(int)
        best = np.minimum(best, bdtrc(occupied - 1, c, -np.expm1(-loads)).min(axis=1))
    return best


def numpy_milliseconds(points: np.ndarray) -> float:
    """Extrapolate from random pairs."""
    pairs = np.transpose(np.triu_indices(len(points), 1))
    sample = np.random.default_rng(0).choice(pairs, SAMPLED_PAIRS).reshape(-1, BATCH, 2)
    sampled = milliseconds(lambda: [numpy_tails(points, *batch.T) for batch in sample], 3)
    return sampled * math.comb(len(points), 2) / SAMPLED_PAIRS


def check_the_oracle(rng: np.random.Generator) -> None:
    points = np.vstack([np.linspace((0.3, 0.4), (0.7, 0.6), 18), rng.random((82, 2))])
    found = ac.detect_point_alignments(points, domain=(-1, -1, 2, 2))
    tail = numpy_tails(points, found.members[0][:1], found.members[0][-1:])
    np.testing.assert_allclose(np.log10(tail) + found.log10_n_tests, found.log10_nfa[0])


def row(name: str, points: np.ndarray) -> list[str]:
    boxes = milliseconds(lambda: ac.detect_point_alignments(points, domain=DOMAIN), 3)
    oracle = numpy_milliseconds(points)
    return [name, f"{boxes:,.0f}", f"{oracle:,.0f}", f"{oracle / boxes:.0f}x"]


def main() -> None:
    rng = np.random.default_rng(0)
    check_the_oracle(rng)
    line = np.linspace((0.1, 0.2), (0.9, 0.7), 40)
    inputs = {
        "1,000 uniform": rng.random((1000, 2)),
        "960 uniform, 40 in a row": np.vstack([rng.random((960, 2)), line]),
        "1,000 Gaussian": rng.normal(0.5, 0.1, (1000, 2)).clip(0, 1),
        "32 x 32 lattice": np.indices((32, 32)).reshape(2, -1).T / 31,
    }
    header = ["points", "boxes, ms", "NumPy, ms", "ratio"]
    show("Alignments of points", header, [row(*item) for item in inputs.items()])


if __name__ == "__main__":
    main()
