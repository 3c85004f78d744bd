import math

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import kernel
from gpu_acontrario.probability import counts
from gpu_acontrario.probability.binomial import draw_between
from gpu_acontrario.probability.elementary import atan2, cos_sin
from gpu_acontrario.probability.random import random_bits

TAILS = [
    (1000, 100, 1 / 8, -0.00267500785718601),
    (1000, 500, 1 / 8, -181.04238527439),
    (1e4, 2000, 1 / 8, -98.5293967488986),
    (1e6, 125000, 1 / 8, -0.300637260146997),
    (1e6, 130000, 1 / 8, -50.6484664013074),
    (1e6, 500000, 1 / 8, -179514.002434284),
    (500, 300, 1 / 8192, -1029.32383454677),
    (1e5, 2000, 0.01, -171.71533366033),
    (1e6, 200, 1e-4, -18.0316776104484),
    (1e6, 1000, 1e-4, -611.164174241715),
    (1e6, 10, 1e-9, -36.5601773839122),
]
INVERSES = [
    (20, 20, 1e-15, 0.177827941003892),
    (100, 60, 1e-15, 0.225725465045505),
    (1000, 700, 1e-20, 0.556656902516359),
    (1e4, 2000, 1e-25, 0.160531507176957),
    (1e6, 130000, 1e-25, 0.126522022576742),
    (100, 1, 1e-20, 1e-22),
    (100, 12, 1e-15, 0.0032187633538685),
    (1e6, 10, 1e-20, 4.54750667652497e-8),
    (1e6, 1000, 1e-25, 7.05466399096902e-4),
]
quickly = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def test_reference_tails(device):
    *arguments, expected = np.transpose(TAILS)
    found = ac.log10_binomial_tail(*arguments, device=device)
    np.testing.assert_allclose(found, expected, rtol=1e-11)


def test_reference_inverses(device):
    *arguments, expected = np.transpose(INVERSES)
    found = ac.inverse_binomial_tail(*arguments, device=device)
    np.testing.assert_allclose(found, expected, rtol=1e-11)


@quickly
@given(st.integers(1, 10**6), st.floats(1e-9, 1 - 1e-9), st.floats(-8, 60))
def test_tail_matches_mpmath(n, p, deviations):
    k = int(np.clip(n * p + deviations * max(math.sqrt(n * p * (1 - p)), 1), 1, n))
    expected = naive.log10_tail(n, k, p)
    assert ac.log10_binomial_tail(n, k, p) == pytest.approx(expected, rel=1e-9, abs=0)


@quickly
@given(st.integers(1, 10**6), st.floats(0, 1), st.floats(-200, -0.01))
def test_inverse_undoes_the_tail(n, share, log10_eta):
    k = max(round(share * n), 1)
    p = ac.inverse_binomial_tail(n, k, 10**log10_eta)
    around = ac.log10_binomial_tail(n, k, np.minimum(p * np.array([1 - 1e-11, 1 + 1e-11]), 1))
    assert around[0] <= log10_eta <= around[1]


def test_ends_of_the_ranges():
    tails = ac.log10_binomial_tail([5, 5, 5, 5, 0], [0, 6, 5, 1, 0], [0.3, 0.3, 1, 0, 0.5])
    assert tails.tolist() == [0, -math.inf, 0, -math.inf, 0]
    assert ac.inverse_binomial_tail(5, [0, 2, 2], [0.5, 0, 1]).tolist() == [0, 0, 1]


def test_arguments_broadcast():
    assert ac.log10_binomial_tail([[10], [20]], [1, 2, 3], 0.5).shape == (2, 3)
    assert ac.log10_binomial_tail([], 1, 0.5).shape == (0,)
    assert isinstance(ac.log10_binomial_tail(3, 1, 0.5), float)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [((-1, 0, 0.5), "n"), ((2.5, 1, 0.5), "n"), ((4, 0.5, 0.5), "k"), ((4, 1, math.nan), "p")],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        ac.log10_binomial_tail(*arguments)


@kernel()
def _trigonometry(i, angle, out):
    cos, sin = cos_sin(angle[i])
    out[0, i], out[1, i], out[2, i] = cos, sin, atan2(sin, cos)


def test_own_trigonometry():
    angle = np.linspace(-10, 10, 100_001, dtype=np.float32)
    out = np.empty((3, len(angle)))
    cpu().launch(_trigonometry, len(angle), angle, out)
    np.testing.assert_allclose(out[:2], [np.cos(angle), np.sin(angle)], atol=1e-6)
    assert naive.gap(out[2], np.arctan2(out[1], out[0])).max() < 1e-6


@kernel()
def _bits(i, key, out):
    out[i] = random_bits(key, i)


def test_random_bits_are_splitmix64():
    out = np.empty(3, np.uint64)
    cpu().launch(_bits, 3, np.uint64(0), out)
    assert out.tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


@pytest.mark.parametrize(("low", "high"), [(0, 100), (60, 100), (0, 9), (10, 14), (100, 100)])
def test_restricted_draws_invert_the_distribution(low, high):
    u = np.random.default_rng(0).random(300)
    weights = stats.binom.pmf(np.arange(low, high + 1), 100, 1 / 8)
    expected = low + np.searchsorted(weights.cumsum() / weights.sum(), u)
    assert [draw_between(100, 1 / 8, low, high, v) for v in u] == expected.tolist()


def test_convolution_keeps_far_tails():
    a, b = (counts.log_binomial(cpu(), n, 0.01) for n in (300, 700))
    expected = stats.binom.logpmf(np.arange(1001), 1000, 0.01)
    np.testing.assert_allclose(counts.log_convolve(cpu(), a, b), expected, rtol=1e-11)
