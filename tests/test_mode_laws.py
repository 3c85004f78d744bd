"""Laws that reproduce or erase modes."""

import math

import numpy as np
import pytest
from naive_modes import grenander
from scipy.optimize import minimize
from scipy.special import betaincinv, rel_entr
from scipy.stats import binom

import gpu_acontrario as ac

TWO_PEAKS = np.array([2, 3, 30, 42, 28, 4, 2, 3, 1, 25, 33, 2, 1, 2, 3, 1])
AREAS = np.array([60, 40, 25, 15, 10, 6, 4, 3, 2, 2, 55, 70, 3, 1, 1, 1])


def members(modes):
    """The bins of each row, as a matrix."""
    size = len(modes.histogram.counts)
    first, last = modes.intervals.T[:, :, None]
    return (np.arange(size) - first) % size <= (last - first) % size


def nearest_law(base, holds, floors):
    """Solve the convex programme with a general solver."""
    rules = [
        {"type": "eq", "fun": lambda x: x.sum() - 1},
        {"type": "ineq", "fun": lambda x: holds @ x - floors},
    ]
    bounds, settings = [(1e-9, 1)] * len(base), {"ftol": 1e-12, "maxiter": 100}
    return minimize(
        lambda x: rel_entr(x, base).sum(), base, bounds=bounds, constraints=rules, options=settings
    ).x


@pytest.mark.parametrize("kind", ["Q0", "P0"])
@pytest.mark.parametrize(
    ("counts", "options"),
    [
        (TWO_PEAKS, {}),
        (TWO_PEAKS, {"keep": "meaningful"}),
        (np.roll(TWO_PEAKS, -3), {"circular": True}),
        (np.roll(TWO_PEAKS, -3), {"circular": True, "keep": "meaningful"}),
        (AREAS, {"law": "decreasing"}),
        (AREAS, {"law": "decreasing", "keep": "meaningful"}),
    ],
)
def test_masses_match_a_general_solver(counts, options, kind):
    modes, n = ac.detect_modes(counts, **options), counts.sum()
    law, n_tests = ac.mode_law(modes, kind), 10**modes.log10_n_tests
    eta = 0.5 if kind == "Q0" else 1 / n_tests
    base = grenander(counts) / n if "law" in options else np.full(16, 1 / 16)
    floors = betaincinv(modes.counts, n - modes.counts + 1, eta)
    assert law.exact
    assert law.masses == pytest.approx(nearest_law(base, members(modes), floors), abs=1e-5)
    tails = binom.sf(modes.counts - 1, n, members(modes) @ law.masses)
    assert law.log10_nfa() == pytest.approx(np.log10(n_tests * tails), abs=1e-9)
    assert 0 <= law.log10_nfa().min() - math.log10(eta * n_tests) < 1e-6
    assert law.information() == pytest.approx(n * rel_entr(law.masses, 1 / 16).sum())
    assert law.entropy() == pytest.approx(-n * (law.masses * np.log(law.masses)).sum())


def test_samples_reach_each_count_half_the_time():
    modes, rng = ac.detect_modes(TWO_PEAKS), np.random.default_rng(0)
    law = ac.mode_law(modes)
    samples = np.array([law.sample(rng=rng) for _ in range(2000)])
    assert (samples.sum(axis=1) == TWO_PEAKS.sum()).all()
    assert (samples @ members(modes).T >= modes.counts).mean(axis=0) == pytest.approx(0.5, abs=0.04)


def test_a_selection_leaves_the_other_modes_flat():
    law = ac.mode_law(ac.detect_modes(TWO_PEAKS)[1])
    assert np.flatnonzero(law.masses > law.masses.min()).tolist() == [9, 10]


def test_entropy_is_in_the_units_of_the_edges():
    edges = np.geomspace(1, 50, 17)
    law = ac.mode_law(ac.detect_modes(TWO_PEAKS, edges=edges))
    assert law.entropy() == pytest.approx(-182 * rel_entr(law.masses, np.diff(edges)).sum())


@pytest.mark.parametrize(
    ("shape", "keep", "total"),
    [
        ((256,), "meaningful", 20_000),
        ((256,), "modes", 10**12),
        ((9, 8), "modes", 900),
        ((9, 8), "meaningful", 900),
    ],
)
def test_p0_erases_every_row(shape, keep, total):
    weights = 1 + 4 * np.sin(np.indices(shape) * 7 / shape[0]).prod(axis=0) ** 8
    counts = np.random.default_rng(1).multinomial(total, weights.ravel() / weights.sum())
    law = ac.mode_law(ac.detect_modes(counts.reshape(shape), keep=keep), "P0")
    assert law.exact
    assert 0 <= law.log10_nfa().min() < 1e-3
    assert law.sample().shape == shape


def test_devices_agree(cuda):
    here = ac.mode_law(ac.detect_modes(TWO_PEAKS, device="cpu"), device="cpu")
    modes = ac.detect_modes(cuda.asarray(TWO_PEAKS), device="cpu")
    there = ac.mode_law(modes, device="cuda")
    assert np.array_equal(there.masses.get(), here.masses)
    assert np.array_equal(there.sample(rng=3).get(), here.sample(rng=3, device="cpu"))
    assert np.array_equal(there.log10_nfa(device="cpu").get(), here.log10_nfa(device="cpu"))


def test_refusals():
    with pytest.raises(TypeError, match="from detect_modes"):
        ac.mode_law(TWO_PEAKS)
    with pytest.raises(ValueError, match="'Q0', 'P0'"):
        ac.mode_law(ac.detect_modes(TWO_PEAKS), "Q")
