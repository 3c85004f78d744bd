"""The cluster detector against the paper's example, naive counting, and hard input."""

import math
import pickle

import numpy as np
import pytest
from point_sets import UNIT, count_in, on_grid, real_set, running_example, with_clusters
from scipy.stats import binom

import gpu_acontrario as ac


def naive_log10_nfa(counts, n, masses):
    return binom.logsf(counts - 1, n, masses) / math.log(10) + math.log10(len(counts))


def areas_of(boxes):
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def random_boxes(rng, count):
    return np.sort(rng.random((count, 2, 2)), axis=1).reshape(count, 4)


def test_the_running_example(device):
    clusters = ac.detect_clusters(running_example(), domain=UNIT, device=device)

    assert clusters.log10_nfa == pytest.approx([-7.33216779903, -2.14823021069], rel=1e-9)
    assert clusters.log10_nfa[1] * math.log(10) == pytest.approx(-4.94648285945, rel=1e-9)
    assert clusters.boxes.tolist() == [[0, 0, 0.1, 0.1], [0.1, 0, 0.2, 0.1]]
    assert (clusters.counts.tolist(), clusters.index.tolist()) == ([12, 7], [0, 1])
    assert clusters.expected.tolist() == [1, 1]
    assert repr(clusters) == "<Clusters: 2 of 100 regions, 100 points, epsilon 1>"


def test_the_nfa_of_other_counts():
    known = {11: -6.20373669533, 19: -16.2137592212, 8: -3.08511736546}
    known |= {4: 0.264204573457, 5: -0.464412028153}

    clusters = ac.detect_clusters(on_grid([*known] + [1] * 53), domain=UNIT)

    assert clusters.regions.log10_nfa[:5] == pytest.approx([*known.values()], rel=1e-9)
    assert clusters.counts.tolist() == [19, 11, 8, 5]


@pytest.mark.parametrize(
    ("n", "k", "p", "expected"),
    [
        (10**5, 2000, 0.01, -171.71533366033),
        (10**6, 200, 1e-4, -18.0316776104484),
        (10**6, 1000, 1e-4, -611.164174241715),
        (10**6, 10, 1e-9, -36.5601773839122),
    ],
)
def test_far_tails(n, k, p, expected):
    points = np.repeat([[0, 0], [1, 1]], [k, n - k], axis=0)

    clusters = ac.detect_clusters(points, domain=UNIT, regions=[[0, 0, p, 1]])

    assert clusters.log10_nfa == pytest.approx([expected], rel=1e-9)


@pytest.mark.parametrize(
    "family",
    [
        {"grid": (7, 3)},
        {"grid": 1},
        {"scales": [1, 3, (8, 5)]},
        {"regions": random_boxes(np.random.default_rng(0), 30)},
    ],
    ids=["grid", "one cell", "scales", "boxes"],
)
@pytest.mark.parametrize("epsilon", [1e-3, 1, 40])
def test_detections_match_the_definition(device, family, epsilon):
    points = with_clusters(300)

    clusters = ac.detect_clusters(points, domain=UNIT, epsilon=epsilon, device=device, **family)

    boxes = clusters.regions.boxes
    counts = count_in(boxes, points)
    log10_nfa = naive_log10_nfa(counts, 300, areas_of(boxes))
    assert clusters.regions.counts.tolist() == counts.tolist()
    assert clusters.regions.log10_nfa == pytest.approx(log10_nfa, abs=1e-10)
    assert set(clusters.index) == set(np.flatnonzero(log10_nfa < math.log10(epsilon)))
    assert (np.diff(clusters.log10_nfa) >= 0).all()
    assert (clusters.boxes == boxes[clusters.index]).all()
    assert clusters.expected == pytest.approx(300 * areas_of(clusters.boxes))


@pytest.mark.parametrize("n", [3, 50, 2000, 400_000])
@pytest.mark.parametrize("epsilon", [1e-6, 1, 300])
def test_no_detection_is_lost_to_the_shortcut_for_ordinary_counts(n, epsilon):
    clusters = ac.detect_clusters(with_clusters(n), domain=UNIT, grid=30, epsilon=epsilon)

    meaningful = clusters.regions.log10_nfa < math.log10(epsilon)
    assert sorted(clusters.index) == np.flatnonzero(meaningful).tolist()


def test_windows_slide_by_half_their_size():
    boxes = ac.detect_clusters([], domain=(0, 0, 8, 4), scales=[(2, 1), 4]).regions.boxes

    assert boxes[:4].tolist() == [[0, 0, 4, 4], [2, 0, 6, 4], [4, 0, 8, 4], [0, 0, 2, 1]]
    assert len(boxes) == 3 + 7 * 7


def test_many_unrelated_boxes_are_counted_in_batches():
    rng = np.random.default_rng(1)
    corners = rng.random((6000, 2))
    boxes, points = np.hstack([corners, corners + 0.1]), with_clusters(500)

    regions = ac.detect_clusters(points, domain=UNIT, regions=boxes).regions

    assert (regions.boxes == boxes.clip(max=1)).all()
    assert (regions.counts == count_in(regions.boxes, points)).all()
    assert regions.masses == pytest.approx(areas_of(regions.boxes), rel=1e-12)


def test_masks_are_stretched_over_the_domain(device):
    y, x = np.mgrid[:20, :40]
    masks = np.array([np.hypot(x - 12, y - 14) < 4, x > 2 * y, (x + y) % 2 == 0])
    points = with_clusters(300)

    clusters = ac.detect_clusters(points, domain=UNIT, regions=masks, device=device)

    counts = masks[:, (points[:, 1] * 20).astype(int), (points[:, 0] * 40).astype(int)].sum(axis=1)
    expected = naive_log10_nfa(counts, 300, masks.mean(axis=(1, 2)))
    assert clusters.regions.log10_nfa == pytest.approx(expected, abs=1e-10)
    assert clusters.boxes[0].tolist() == [9 / 40, 11 / 20, 16 / 40, 18 / 20]


@pytest.mark.parametrize(
    ("low", "step", "cells"), [(0, 1, 10), (1, 1, 6), (-7, 1, 29), (54_321_007, 3, 100)]
)
def test_decimal_points_on_borders_fall_in_the_upper_cell(device, low, step, cells):
    edges = (low + step * np.arange(cells + 1)) / 10  # as they would be typed
    domain = edges[0], edges[0], edges[-1], edges[-1]

    def counts(values, grid):
        points = np.column_stack([values, values])
        return ac.detect_clusters(points, domain=domain, grid=grid, device=device).regions.counts

    for grid in (cells, 1), (1, cells):
        assert counts(edges, grid).tolist() == [1] * (cells - 1) + [2]
        assert counts(np.nextafter(edges[1:], -np.inf), grid).tolist() == [1] * cells


def test_a_large_offset_changes_nothing():
    points, offset = np.round(with_clusters(500) * 10, 2), np.array([500_000, 5_400_000])

    near = ac.detect_clusters(points, domain=(0, 0, 10, 10), grid=25)
    far = ac.detect_clusters((points + offset).round(2), domain=(*offset, *offset + 10), grid=25)

    assert len(near) > 0
    assert far.log10_nfa.tolist() == near.log10_nfa.tolist()
    assert far.regions.counts.tolist() == near.regions.counts.tolist()


def test_threads_share_many_points():
    points = with_clusters(200_001)

    counts = ac.detect_clusters(points, domain=UNIT, grid=(8, 4)).regions.counts

    expected, _, _ = np.histogram2d(*points.T[::-1], (4, 8), [(0, 1), (0, 1)])
    assert counts.tolist() == expected.ravel().tolist()


@pytest.mark.parametrize("family", [{}, {"scales": [2, 5, 10]}], ids=["grid", "scales"])
def test_false_alarms_in_uniform_points_stay_below_epsilon(family):
    sets = np.random.default_rng(0).random((300, 400, 2))

    alarms = [len(ac.detect_clusters(points, domain=UNIT, **family)) for points in sets]

    assert 0.1 < np.mean(alarms) <= 1


def test_a_density_map_is_integrated_over_each_region(device):
    density = np.random.default_rng(0).random((3, 7)) * 1e300
    points = with_clusters(300)

    clusters = ac.detect_clusters(
        points, domain=UNIT, grid=(4, 5), background=density, device=device
    )

    fine = np.kron(density / density.sum(), np.full((5, 4), 1 / 20))
    masses = fine.reshape(5, 3, 4, 7).sum(axis=(1, 3)).ravel()
    expected = naive_log10_nfa(clusters.regions.counts, 300, masses)
    assert clusters.regions.expected == pytest.approx(300 * masses, rel=1e-12)
    assert clusters.regions.log10_nfa == pytest.approx(expected, abs=1e-10)
    assert clusters.log10_nfa == pytest.approx(np.sort(expected[expected < 0]), abs=1e-10)


def test_a_faint_or_empty_background_keeps_its_precision():
    points = [[0.1, 0.5], [0.5, 0.5], [0.9, 0.5]]

    clusters = ac.detect_clusters(points, domain=UNIT, grid=(3, 1), background=[[1, 1e-40, 0]])

    assert clusters.log10_nfa == pytest.approx([-math.inf, math.log10(9e-40)])


def test_slices_keep_the_context():
    clusters = ac.detect_clusters(running_example() * 2, domain=(0, 0, 2, 2), epsilon=0.5)

    for part in clusters[1], clusters[1:], pickle.loads(pickle.dumps(clusters[[False, True]])):
        assert (part.counts.tolist(), part.boxes.tolist()) == ([7], [[0.2, 0, 0.4, 0.2]])
        assert (part.domain, part.epsilon) == ((0, 0, 2, 2), 0.5)
        assert (part.log10_n_tests, part.n_points) == (2, 100)
        assert part.regions.counts.sum() == 100
        assert part.regions.log10_nfa[part.index] == part.log10_nfa


def test_no_points_and_repeated_points(device):
    nothing = ac.detect_clusters(np.empty((0, 2)), domain=UNIT, device=device)
    pile = ac.detect_clusters([[1, 1]] * 5, domain=UNIT, device=device)

    assert nothing.boxes.shape == (0, 4)
    assert nothing.regions.log10_nfa.tolist() == [2] * 100
    assert (pile.index.tolist(), pile.log10_nfa.tolist()) == ([99], [pytest.approx(-8)])


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda a: a[::-1],
        lambda a: a.astype(">f4"),
        lambda a: a.astype(np.uint8),
        np.ndarray.tolist,
        np.ma.array,
    ],
)
def test_any_layout_and_type(convert):
    clusters = ac.detect_clusters(convert(running_example() * 20), domain=np.array([0, 0, 20, 20]))

    assert clusters.counts.tolist() == [12, 7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"points": [[0, 0], [0.5, 1.01], [2, 2]]}, r"points\[1\] is \(0.5, 1.01\), outside"),
        ({"points": [[0, 0], [np.nan, 0]]}, r"points\[1\].*NaN"),
        ({"points": np.ma.masked_equal([[0, 1]], 1)}, r"points\[0\].*NaN"),
        ({"points": np.zeros((2, 5))}, r"shape \(n, 2\), got \(2, 5\)"),
        ({"domain": (0, 0, 0, 1)}, "domain has no area"),
        ({"domain": (0, 1, 0, 1)}, "domain has no area"),
        ({"domain": (0, 0, np.nan, 1)}, "domain must be finite"),
        ({"domain": (0, 1)}, "domain must be"),
        ({"domain": (1e16, 0, 1e16 + 4, 1)}, "cannot tell 10 cells apart"),
        ({"grid": 0}, "grid must be an integer"),
        ({"grid": 2.5}, "grid must be an integer"),
        ({"grid": (1, 2, 3)}, "grid takes"),
        ({"grid": 10**5}, "over the limit"),
        ({"scales": []}, "scales must give"),
        ({"scales": [4, 0]}, "scales must be an integer"),
        ({"scales": [4], "grid": 5}, "only one of"),
        ({"regions": [0, 0, 1, 1]}, r"shape \(r, 4\)"),
        ({"regions": [UNIT, (2, 2, 3, 3)]}, r"regions\[1\].*no area"),
        ({"regions": [(0, 0, np.nan, 1)]}, r"regions\[0\].*no area"),
        ({"regions": np.zeros((1, 4, 4), bool)}, r"regions\[0\].*no area"),
        ({"background": [[1, -1]]}, "background must be finite"),
        ({"background": [[1, np.nan]]}, "background must be finite"),
        ({"background": [[0]]}, "somewhere above zero"),
        ({"background": [1, 2]}, r"\(h, w\) map"),
        ({"epsilon": 0}, "epsilon"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        ac.detect_clusters(**{"points": [[0.5, 0.5]], "domain": UNIT} | change)


@pytest.mark.parametrize("family", [{}, {"scales": [4, 8, 16]}], ids=["grid", "scales"])
@pytest.mark.parametrize(("name", "clustered"), [("bei", True), ("quakes", True), ("cells", False)])
def test_real_sets(name, clustered, family):
    points, domain = real_set(name)

    clusters = ac.detect_clusters(points, domain=domain, **family)

    assert (clusters.log10_nfa < -20).any() if clustered else len(clusters) == 0
    assert (clusters.regions.counts == count_in(clusters.regions.boxes, points, domain)).all()


@pytest.mark.parametrize("options", [{}, {"scales": [3, 4], "background": [[1, 2], [3, 5]]}])
def test_device_arrays_give_the_same_bits_and_stay_there(cuda, options):
    points = with_clusters(300)

    got = ac.detect_clusters(cuda.asarray(points), domain=UNIT, **options)

    expected = ac.detect_clusters(points, domain=UNIT, device="cpu", **options)
    assert len(expected) > 1
    for name in "log10_nfa", "boxes", "counts", "expected":
        assert getattr(got[1:], name).get().tolist() == getattr(expected[1:], name).tolist()
        assert getattr(got.regions, name).get().tolist() == getattr(expected.regions, name).tolist()
