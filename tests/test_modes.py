"""Modes of histograms, against the published values and brute force."""

import math

import naive_modes as naive
import numpy as np
import pytest
from scipy.stats import binom

import gpu_acontrario as ac
from gpu_acontrario.groups.histograms.bins import monotone_fit

TWO_PEAKS = [2, 3, 30, 42, 28, 4, 2, 3, 1, 25, 33, 2, 1, 2, 3, 1]
AREAS = [60, 40, 25, 15, 10, 6, 4, 3, 2, 2, 55, 70, 3, 1, 1, 1]
KEEPS = "modes", "maximal", "meaningful"
SETTINGS = [("uniform", False), ("uniform", True), ("decreasing", False)]


def as_dict(modes):
    return {
        tuple(i.ravel().tolist()): n for i, n in zip(modes.intervals, modes.log10_nfa, strict=True)
    }


def lumpy(rng, shape, total):
    weights = rng.gamma(rng.choice([0.2, 1, 5]), size=shape) + 1e-9
    weights += np.roll(weights, 1, axis=-1) * rng.random()
    return rng.multinomial(total, (weights / weights.sum()).ravel()).reshape(shape)


def test_published_values(device):
    maximal = as_dict(ac.detect_modes(TWO_PEAKS, keep="maximal", device=device))
    assert maximal == pytest.approx({(2, 4): -24.6975226991})
    modes = ac.detect_modes(TWO_PEAKS, device=device)
    assert as_dict(modes) == pytest.approx({(2, 4): -24.6975226991, (9, 10): -9.01182827174})
    assert modes.counts.tolist() == [100, 58]
    assert modes.expected.tolist() == [182 * 3 / 16, 182 * 2 / 16]
    for keep in "modes", "maximal":
        found = ac.detect_modes(AREAS, law="decreasing", keep=keep, device=device)
        assert as_dict(found) == pytest.approx({(10, 11): -22.004246})


@pytest.mark.parametrize(
    ("law", "value"), [("uniform", -11.8822059111), ("decreasing", 3.75230477112)]
)
def test_published_nfa_of_one_interval(law, value):
    counts = np.zeros(256, int)
    counts[:100], counts[100:110] = 9, 10
    found = ac.detect_modes(counts, law=law, keep="meaningful", epsilon=1e4)
    assert as_dict(found)[100, 109] == pytest.approx(value, abs=1e-9)


def test_published_grenander_estimate():
    assert monotone_fit([9, 5, 7, 2, 4, 3, 0, 1], rising=False).tolist() == [
        9,
        6,
        6,
        3,
        3,
        3,
        0.5,
        0.5,
    ]


@pytest.mark.parametrize("keep", KEEPS)
@pytest.mark.parametrize(("law", "circular"), SETTINGS)
def test_intervals_match_brute_force(keep, law, circular):
    rng, detections = np.random.default_rng(1), 0
    for case in range(80):
        size = rng.integers(1, 26)
        counts, epsilon = lumpy(rng, size, rng.choice([3, 30, 200])), rng.choice([0.01, 0.5])
        widths = rng.uniform(0.5, 2, size) if case % 4 == 0 else None
        edges = None if widths is None else np.append(0, widths.cumsum()) + 7
        options = {"law": law, "circular": circular, "epsilon": epsilon}
        found = ac.detect_modes(counts, keep=keep, edges=edges, **options)
        assert as_dict(found) == pytest.approx(naive.modes(counts, keep, widths=widths, **options))
        assert (np.diff(found.log10_nfa) >= 0).all()
        detections += len(found)
    assert detections > 20


@pytest.mark.parametrize("law", ["uniform", "decreasing"])
@pytest.mark.parametrize("total", [300, 10**5, 10**12])
def test_skipping_blocks_loses_nothing_in_long_histograms(law, total):
    rng, size = np.random.default_rng(2), 400
    x = np.arange(size)
    weights = 1 + sum(np.exp(-(((x - c) / w) ** 2)) for c, w in [(90, 30), (200, 3), (330, 12)]) * 2
    counts = rng.multinomial(total, weights / weights.sum())
    first, last = np.triu_indices(size)
    before, table = np.append(0, counts.cumsum()), np.full((size, size), np.inf)
    shares = (last + 1 - first) / (size if law == "uniform" else last + 1)
    table[first, last] = ac.log10_binomial_tail(total, before[last + 1] - before[first], shares)
    table[table + math.log10(len(first)) >= 2] = np.inf
    for keep, rows in (
        ("meaningful", np.argwhere(table < np.inf)),
        ("maximal", naive.maximal_in_table(table)),
    ):
        found = ac.detect_modes(counts, law=law, keep=keep, epsilon=100)
        assert sorted(found.intervals.tolist()) == rows.tolist()


@pytest.mark.parametrize("keep", KEEPS)
def test_boxes_match_brute_force(keep):
    rng, detections = np.random.default_rng(3), 0
    for case in range(36):
        law, circular = zip(SETTINGS[case % 3], SETTINGS[case // 3 % 3], strict=True)
        counts = lumpy(rng, (rng.integers(1, 7), rng.integers(2, 7)), rng.choice([40, 150]))
        found = ac.detect_modes(counts, law=law, circular=circular, keep=keep, epsilon=0.5)
        assert as_dict(found) == pytest.approx(naive.modes(counts, keep, law, circular, 0.5))
        tails = binom.sf(found.counts - 1, counts.sum(), found.expected / counts.sum())
        assert np.log10(tails) + found.log10_n_tests == pytest.approx(found.log10_nfa)
        detections += len(found)
    assert detections > 20


@pytest.mark.parametrize("keep", KEEPS)
@pytest.mark.parametrize("shape", [(24,), (4, 5)])
def test_devices_agree_to_the_bit(cuda, keep, shape):
    counts = lumpy(np.random.default_rng(4), shape, 300)
    here = ac.detect_modes(counts, circular=True, keep=keep, device="cpu")
    there = ac.detect_modes(cuda.asarray(counts), circular=True, keep=keep, device="cuda")
    assert len(here)
    for name in "intervals", "counts", "expected", "log10_nfa", "bounds":
        assert np.array_equal(getattr(there, name).get(), getattr(here, name))
    values = np.random.default_rng(0).uniform(-9, 30, (20, 2))
    assert np.array_equal(there.label(cuda.asarray(values)).get(), here.label(values))


@pytest.mark.parametrize(
    ("weights", "options"),
    [
        (np.ones(64), {}),
        (np.ones(64), {"circular": True}),
        (np.ones(64), {"law": "decreasing"}),
        (np.arange(64) < 20, {"law": "decreasing"}),  # the worst case for bins up to 20
        (1 / np.arange(1, 65), {"law": "decreasing"}),
        (np.diff(np.geomspace(1, 99, 33)), {"edges": np.geomspace(1, 99, 33)}),
        (np.ones((8, 6)), {"law": ("uniform", "decreasing"), "circular": (True, False)}),
    ],
)
@pytest.mark.parametrize("total", [200, 10**10])
def test_noise_gives_at_most_epsilon_detections(weights, options, total):
    draws = np.random.default_rng(5).multinomial(total, (weights / weights.sum()).ravel(), 100)
    histograms = draws.reshape(-1, *weights.shape)
    assert np.mean([len(ac.detect_modes(h, **options)) for h in histograms]) <= 1
    # The bound is nearly tight for all the meaningful intervals, which come in crowds.
    crowds = [len(ac.detect_modes(h, keep="meaningful", **options)) for h in histograms]
    assert np.mean(crowds) <= 1 + 2 * np.std(crowds) / math.sqrt(len(crowds))


def test_a_decreasing_background_keeps_a_broad_bump_and_parts_two_peaks():
    values = np.random.default_rng(6).lognormal(3, 0.5, 10**6)
    broad = ac.detect_modes(np.bincount(values.astype(int)), law="decreasing")
    assert broad.label(20) == 0
    counts = np.zeros(256, int)
    counts[:3], counts[39:41], counts[49:51] = 10, 50, 25
    assert ac.detect_modes(counts, law="decreasing").intervals.tolist() == [[39, 40], [49, 50]]


def test_sixteen_bits_and_billions():
    x = np.arange(2**16)
    weights = 1 + 9 * (abs(x - 20_000) <= 3000) + 4 * (abs(x - 50_000) <= 10)
    counts = np.random.default_rng(7).multinomial(4 * 10**9, weights / weights.sum())
    assert ac.detect_modes(counts).intervals.tolist() == [[17_000, 23_000], [49_990, 50_010]]


def test_labels_follow_np_histogram_slices_and_turns():
    rng = np.random.default_rng(8)
    angles = np.concatenate(
        [rng.normal(0, 0.05, 300), rng.normal(1.5, 0.05, 150), rng.random(99) * 3]
    )
    counts, edges = np.histogram(angles % np.pi, 60, (0, np.pi))
    modes = ac.detect_modes(counts, circular=True, edges=edges)
    assert len(modes) == 2
    assert modes.intervals[0, 0] > modes.intervals[0, 1]
    assert modes.bounds[1, 0] < 1.5 < modes.bounds[1, 1]
    labels = modes.label(angles)
    assert np.bincount(labels + 1)[1:].tolist() == modes.counts.tolist()
    assert np.array_equal(modes[1:].label(angles), np.where(labels == 1, 0, -1))
    assert modes.label([np.pi, 0, np.nan, np.inf]).tolist() == [0, 0, -1, -1]
    assert modes.label(np.ma.masked_equal([[0, 1.5]], 0)).tolist() == [[-1, 1]]
    assert modes[:0].label([1.5]).tolist() == [-1]
    line = ac.detect_modes([0, 0, 0, 30], edges=np.arange(5))
    assert line.label([2.9, 3, 4, 4.1, -1]).tolist() == [-1, 0, 0, -1, -1]


def test_two_attributes_give_one_box_for_each_peak():
    rng = np.random.default_rng(9)
    peaks = [rng.normal(centre, 0.04, (3000, 2)) for centre in [(0.25, 0.7), (0.7, 0.3)]]
    values = np.vstack([*peaks, rng.random((2000, 2))])
    counts, *edges = np.histogram2d(*values.T, (24, 20), [(0, 1), (0, 1)])
    modes = ac.detect_modes(counts, edges=edges)
    assert modes.intervals.shape == modes.bounds.shape == (2, 2, 2)
    assert np.bincount(modes.label(values) + 1)[1:].tolist() == modes.counts.tolist()
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        modes.label(values[:, 0])


@pytest.mark.parametrize(
    "counts", [[], [0, 0, 0], [7], [5] * 9, np.zeros((3, 4)), np.zeros((0, 2))]
)
@pytest.mark.parametrize("circular", [False, True])
def test_nothing_to_find(counts, circular):
    modes = ac.detect_modes(counts, circular=circular, epsilon=1e9)
    assert len(modes) == len(modes.bounds) == 0
    assert (modes.label([[0, 1]]) == -1).all()
    assert ac.mode_law(modes).sample().sum() == np.sum(counts)
    assert "Modes: 0" in modes._repr_html_()


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.uint64])
def test_any_type_of_counts_and_opencv_columns(dtype):
    counts = np.array(TWO_PEAKS, dtype)[:, None]
    assert as_dict(ac.detect_modes(counts)) == as_dict(ac.detect_modes(TWO_PEAKS))


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([1, -2], {}, "bin 1 holds -2"),
        ([0.5, 2], {}, "bin 0 holds 0.5"),
        ([[1, 2], [np.nan, 1]], {}, "bin 1, 0 holds nan"),
        (np.ma.masked_equal([1, 2], 2), {}, "masked bins"),
        (np.histogram([1, 2]), {}, "counts alone"),
        ([2**62, 2**62, 2**62], {}, r"limit of 10\*\*12"),
        (np.ones(2**16 + 1), {}, "limit of 65,536"),
        (np.ones((65, 64)), {}, "limit of 4,096"),
        (np.ones((2, 2, 2)), {}, "one axis or two"),
        (5, {}, "one axis or two"),
        ([1, 2], {"edges": [0, 1]}, r"shape \(3,\)"),
        ([1, 2], {"edges": [0, 1, 1]}, "increasing"),
        (np.ones((2, 2)), {"edges": np.arange(3)}, "pair of arrays"),
        (np.ones((2, 2)), {"law": ["uniform"]}, "each of two axes"),
        ([1, 2], {"law": "decreasing", "circular": True}, "on a circle"),
        ([1, 2], {"circular": "no"}, "True or False"),
        ([1, 2], {"keep": "all"}, "keep must be"),
        ([1, 2], {"epsilon": 0}, "epsilon must be"),
        (np.arange(5000) * 100, {"keep": "meaningful"}, r"over 2\*\*22"),
    ],
)
def test_refusals(counts, options, message):
    with pytest.raises(ValueError, match=message):
        ac.detect_modes(counts, **options)


def test_segmentation_matches_its_definition():
    rng, pieces = np.random.default_rng(10), 0
    for _ in range(40):
        counts = lumpy(rng, 16, 600) + rng.integers(0, 400, 16) // rng.choice([1, 8])
        if np.diff(counts).all():
            found = ac.segment_histogram(counts, epsilon=0.01)
            assert found[:, 0].tolist() == [0, *naive.cuts(counts, 0.01)]
            assert found[:, 1].tolist() == [*found[1:, 0] - 1, 15]
            pieces += len(found)
    assert pieces > 50


def test_segmentation_on_each_device(device):
    assert ac.segment_histogram(TWO_PEAKS, device=device).tolist() == [[0, 7], [8, 15]]


def test_segmentation_finds_mixtures_and_leaves_noise_whole():
    rng = np.random.default_rng(11)
    values = np.concatenate(
        [rng.normal(c, w, n) for c, w, n in [(50, 9, 9000), (120, 20, 30_000), (220, 4, 300)]]
    )
    starts = ac.segment_histogram(np.histogram(values, 256, (0, 256))[0])[:, 0]
    assert (
        np.searchsorted(starts, [50, 120, 220]).tolist()
        == [1, 2, 3]
        == list(range(1, len(starts) + 1))
    )
    assert np.mean([len(ac.segment_histogram(rng.poisson(40, 100))) - 1 for _ in range(30)]) <= 1


def test_segmentation_of_awkward_histograms():
    assert ac.segment_histogram([]).shape == ac.segment_histogram([0, 0]).shape == (0, 2)
    assert ac.segment_histogram([4]).tolist() == [[0, 0]]
    assert ac.segment_histogram([3] * 5).tolist() == [[0, 4]]
    assert ac.segment_histogram([10**11, 0, 0, 0, 0, 10**11]).tolist() == [[0, 2], [3, 5]]
    for counts, message in (
        (np.ones((2, 2)), "one axis"),
        (np.ones(4097), "4,096"),
        ([-1], "counts"),
    ):
        with pytest.raises(ValueError, match=message):
            ac.segment_histogram(counts)
