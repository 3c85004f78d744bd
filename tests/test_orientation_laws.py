import dataclasses
import math

import naive
import numpy as np
import pytest
from scenes import camera, square
from scipy import stats

import gpu_acontrario as ac

KINDS = ["P", "P0", "Q", "Q0"]
P = 1 / 8


@pytest.fixture(scope="module")
def segments():
    return ac.detect_segments(camera()[60:260, 150:350])


def made_up(shape, rectangles, counts, log10_n_tests):
    """Segments with these rectangles and aligned counts, on an unscaled field."""
    rectangles = np.array(rectangles, float)
    segments = dataclasses.replace(
        ac.detect_segments(square(), scale=1)[: len(counts)],
        endpoints=rectangles[:, :4],
        width=rectangles[:, 4],
        n_owned_aligned=np.array(counts, np.int32),
        image_shape=shape,
        log10_n_tests=log10_n_tests,
    )
    owners = naive.owners(shape, segments)
    return dataclasses.replace(segments, n_owned=np.bincount(owners[owners >= 0]).astype(np.int32))


def example():
    """60 aligned pixels of 100, with the tests of a 512 x 512 image."""
    return made_up((3, 100), [[0.5, 1.5, 99.5, 1.5, 1]], [60], math.log10(11 * 512**5))


def aligned_counts(law, owners, seeds):
    s = law.segments
    directions, owned = s.angle[owners[owners >= 0]], owners >= 0
    return np.array(
        [
            np.bincount(owners[owned], naive.gap(angle[owned], directions) <= P * np.pi, len(s))
            for angle in (law.sample(rng=seed, grid="working") for seed in seeds)
        ]
    )


@pytest.mark.parametrize(
    ("kind", "information"),
    [("P", 7.91408642417e-14), ("Q", 31.9164809005), ("P0", 4.19528219753), ("Q0", 61.5621563784)],
)
def test_reference_entropies(kind, information):
    law = ac.orientation_law(example(), kind)
    assert law.information() == pytest.approx(information, rel=1e-9, abs=0)
    assert law.entropy() == pytest.approx(300 * math.log(2 * math.pi) - information)


def test_reference_chances():
    chances = [ac.orientation_law(example(), kind).chance[0] for kind in ("P0", "Q0")]
    assert chances == pytest.approx([0.230187550804, 0.594682656446], rel=1e-9)
    in_noise = example().log10_n_tests + ac.log10_binomial_tail(100, 60, P)
    assert in_noise == pytest.approx(-13.736620575, rel=1e-9)


def test_reference_mean_of_a_reached_count():
    law = ac.orientation_law(example(), "Q")
    ends = np.repeat(example().endpoints, 41, axis=0)
    tails = 10 ** (law.log10_nfa(ends, 1, np.arange(60, 101)) - example().log10_n_tests)
    assert tails[0] == pytest.approx(0.5, rel=1e-9)
    assert 59 + tails.sum() / tails[0] == pytest.approx(60.1024172725, rel=1e-9)


def test_entropies_are_ordered(segments):
    h = {kind: ac.orientation_law(segments, kind).entropy() for kind in KINDS}
    uniform = ac.orientation_law(segments[:0]).entropy()
    assert uniform == pytest.approx(160 * 160 * math.log(2 * math.pi))
    assert uniform >= h["P"] > h["P0"]
    assert uniform > h["Q"] > h["Q0"]


@pytest.mark.parametrize("epsilon", [1, 1e-5])
@pytest.mark.parametrize("kind", KINDS)
def test_no_detection_is_meaningful_under_its_law(kind, epsilon):
    segments = ac.detect_segments(camera(), epsilon=epsilon)
    log10_nfa = ac.orientation_law(segments, kind).log10_nfa()
    floor = math.log10(epsilon) if "P" in kind else segments.log10_n_tests - math.log10(2)
    assert log10_nfa.min() == pytest.approx(floor, abs=1e-9)


@pytest.mark.parametrize("kind", ["Q", "Q0"])
def test_each_detection_reaches_its_count_half_the_time(segments, kind):
    owners = naive.owners((160, 160), segments, 0.8)
    counts = aligned_counts(ac.orientation_law(segments, kind), owners, range(400))
    reached = (counts >= segments.n_owned_aligned)[
        :, segments.n_owned_aligned > segments.n_owned / 4
    ]
    assert reached.shape[1] > 50
    assert abs(reached.mean(axis=0) - 0.5).max() < 0.1
    assert abs(reached.mean() - 0.5) < 0.01
    assert reached.mean(axis=1).std() < 0.08  # each has its own coin


@pytest.mark.parametrize("kind", KINDS)
def test_counts_follow_the_law(kind):
    segments = made_up((4, 12), [[0.5, 2, 11.5, 2, 2]], [9], 1.0)  # eta is 1/10
    law, j = ac.orientation_law(segments, kind), np.arange(25)
    chance, noise = law.chance[0], stats.binom(24, P)
    weights = np.where(j >= 9, chance / noise.sf(8), (1 - chance) / noise.cdf(8))
    expected = stats.binom.pmf(j, 24, chance) if "0" in kind else noise.pmf(j) * weights

    counts = aligned_counts(law, naive.owners((4, 12), segments), range(3000))[:, 0]

    assert abs((counts[:, None] <= j).mean(axis=0) - expected.cumsum()).max() < 0.03


@pytest.mark.parametrize("kind", ["Q", "Q0"])
def test_angles_are_even_within_each_class_and_along_the_rectangle(kind):
    law = ac.orientation_law(example(), kind)
    samples = np.array([law.sample(rng=seed) for seed in range(500)], float)
    inner, outer = samples[:, 1], samples[:, [0, 2]].ravel()
    aligned = abs(inner) <= P * np.pi
    for angles, start, size in [
        (outer, -np.pi, 2 * np.pi),
        (inner[aligned], -P * np.pi, 2 * P * np.pi),
        (inner[~aligned] % (2 * np.pi), P * np.pi, 2 * np.pi * (1 - P)),
    ]:
        assert stats.kstest(angles, stats.uniform(start, size).cdf).pvalue > 1e-3
    assert stats.chisquare(aligned.sum(axis=0)).pvalue > 1e-3
    assert abs(np.corrcoef(outer[1:], outer[:-1])[0, 1]) < 0.015


@pytest.mark.parametrize("kind", KINDS)
def test_nfa_of_other_rectangles_matches_the_samples(kind):
    """The tails are right, so false alarms are as rare as they claim."""
    crossing = [[2, 8, 28, 10, 3], [6, 15, 25, 3, 2.5]]
    law = ac.orientation_law(made_up((20, 32), crossing, [40, 20], 0.7), kind)
    ends = np.array(
        [[2, 8, 28, 10], [1, 6, 30, 13], [25, 3, 6, 15], [3, 14, 29, 5], [0, 18, 30, 18]]
    )
    counts = np.array(
        [ac.score_rectangles(law.sample(rng=seed), ends, 4).n_aligned for seed in range(2000)]
    )

    levels = np.quantile(counts, [0.1, 0.3, 0.5, 0.7, 0.9, 0.99], axis=0).round()
    for goals in levels:
        tails = 10 ** (law.log10_nfa(ends, 4, goals) - 0.7)
        errors = (counts >= goals).mean(axis=0) - tails
        assert (abs(errors) <= 4 * np.sqrt(tails * (1 - tails) / 2000) + 1e-9).all()

    # Five tests, of which the law's N_tests is the number.
    alarms = [(law.log10_nfa(ends, 4, observed) < 0).sum() for observed in counts[:150]]
    assert 0.4 < np.mean(alarms) <= 1 + 3 * np.std(alarms) / math.sqrt(150)


@pytest.mark.parametrize("kind", ["P0", "Q0", "Q"])
def test_a_far_tail_across_a_segment_matches_the_formula(kind):
    law = ac.orientation_law(example(), kind)
    ends, turn = [10, 1.1, 40, 1.9], math.atan2(0.8, 30)
    inside = naive.inside((3, 100), ends, 1.5)
    shared, free = inside[1].sum(), inside[[0, 2]].sum()
    a = 1 - turn / (2 * P * np.pi)
    b = (1 - a) * P / (1 - P)

    def binomial(n, p):
        return stats.binom.pmf(np.arange(n + 1), n, p)

    if kind == "Q":
        total = binomial(100, P)
        total[:60], total[60:] = (part / part.sum() / 2 for part in (total[:60], total[60:]))
        marked = [
            stats.hypergeom.pmf(j, 100, np.arange(101), shared) @ total for j in range(shared + 1)
        ]
    else:
        marked = binomial(shared, law.chance[0])
    own = sum(
        w * np.convolve(binomial(j, a), binomial(shared - j, b)) for j, w in enumerate(marked)
    )
    k = shared + free - 3
    expected = math.log10(np.convolve(own, binomial(free, P))[k:].sum()) + example().log10_n_tests

    assert law.log10_nfa([ends], 1.5, k)[0] == pytest.approx(expected, abs=2e-3)


def test_impossible_and_certain_counts():
    law, ends = ac.orientation_law(example(), "Q"), [[0, 1.5, 9, 1.5]] * 2 + [[0, -9, 9, -9]]
    tests = example().log10_n_tests
    assert law.log10_nfa(ends, 1, [0, 10, 1]).tolist() == [tests, -math.inf, -math.inf]
    with pytest.raises(ValueError, match="n_aligned"):
        law.log10_nfa(ends, 1, 0.5)


def test_an_nfa_that_would_take_too_long_is_refused():
    huge = [0, 200, 400, 200]
    law = ac.orientation_law(made_up((400, 400), [[*huge, 400]], [90_000], 14), "Q")
    with pytest.raises(ValueError, match="too many for an exact NFA"):
        law.log10_nfa([huge], 300, 50_000)


def test_amplitudes(segments):
    law = ac.orientation_law(segments[segments.length > 12])
    inside = naive.owners((200, 200), law.segments) >= 0
    np.testing.assert_array_equal(law.amplitude("segments"), np.where(inside, 100, 1))
    assert (law.amplitude("constant") == 1).all()
    random = law.amplitude("random", rng=0).ravel()
    assert stats.kstest(random, "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(random, law.sample(rng=0).ravel() % math.tau)[0, 1]) < 0.02


@pytest.mark.parametrize("kind", KINDS)
def test_laws_are_the_same_on_cuda(kind, cuda, monkeypatch):
    segments = ac.detect_segments(camera()[100:170, 200:280], device="cpu")[::-1]
    query = segments.endpoints[-2:] + 0.7, 2.0, 20

    def results(device):
        monkeypatch.setenv("ACONTRARIO_DEVICE", device)
        law = ac.orientation_law(segments, kind)
        samples = law.sample(rng=3), law.sample(rng=3, grid="working")
        return law.chance, *samples, law.information(), law.log10_nfa(), law.log10_nfa(*query)

    for found, expected in zip(results("cuda"), results("cpu"), strict=True):
        np.testing.assert_array_equal(found, expected)
