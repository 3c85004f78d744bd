"""Boundaries, edges and good continuations."""

import functools
import math

import naive_curves as naive
import numpy as np
import pytest
from data_folder import data_path
from matplotlib.path import Path
from scenes import camera
from scipy import ndimage

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import kernel
from gpu_acontrario.core.detections import on_host
from gpu_acontrario.core.result import columns
from gpu_acontrario.curves import survey
from gpu_acontrario.probability.runs import SCORE, maximal_runs, run_scratch

DETECTORS = {
    "boundaries": ac.detect_boundaries,
    "local": functools.partial(ac.detect_boundaries, local=True),
    "edges": ac.detect_edges,
    "continuations": ac.detect_continuations,
}
each_detector = pytest.mark.parametrize("detect", DETECTORS.values(), ids=DETECTORS)


def as_bytes(image):
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def disc(radius=30, centre=(52.3, 47.6), side=100):
    y, x = np.mgrid[:side, :side]
    return np.clip(radius + 0.5 - np.hypot(x - centre[0], y - centre[1]), 0, 1)


def noisy(image, sigma, seed=0):
    return as_bytes(image + np.random.default_rng(seed).normal(0, sigma, np.shape(image)))


def blobs(seed, side):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 2.5)
    return noisy(128 + 100 * np.tanh(smooth / smooth.std()), 3, seed)


def assert_same(one, other):
    assert len(one) > 0
    assert one.log10_n_tests == other.log10_n_tests
    for name, column in columns(one).items():
        mine, theirs = column, getattr(other, name)
        if name == "curves":
            mine, theirs = np.concatenate(list(mine)), np.concatenate(list(theirs))
        np.testing.assert_array_equal(mine, theirs, name)


@kernel()
def _score_runs(_, grades, weights, loop, table, goal, out, stack, runs):
    first, stop = maximal_runs(grades, weights, loop, table, goal, stack, runs)
    for row in range(first, stop):
        out[row] = runs[row, SCORE]


def run_nfas(grades, weights, loop, chances, n_tests):
    out, tests = np.full(len(grades), np.nan), math.log10(n_tests)
    given = grades, weights, loop, np.log10(chances), -tests, out
    cpu().launch(_score_runs, 1, *given, scratch=run_scratch(len(grades)))
    return sorted(out[np.isfinite(out)] + tests)


@pytest.mark.parametrize(
    ("n_tests", "chance", "n", "expected"),
    [(1e5, 0.3, 20, -5.45757490561), (1e6, 10 / 180, 10, -6.55272505103)],
)
def test_known_values(n_tests, chance, n, expected):
    assert naive.log10_nfa(n_tests, chance, n) == pytest.approx(expected)
    found = run_nfas(np.zeros(n, int), np.ones(n), False, [chance], n_tests)
    assert found == pytest.approx([expected])


@pytest.mark.parametrize("loop", [False, True])
def test_maximal_runs_are_those_of_brute_force(loop):
    rng, chances = np.random.default_rng(0), np.array([1, 0.9, 0.6, 0.3, 0.1, 0.03])
    for n in [1, 2, 3, *rng.integers(4, 22, 60)]:
        grades, weights = rng.integers(rng.integers(3), 6, n), rng.random(n) + 0.1
        expected = naive.maximal_runs(chances[grades], weights, loop, 5)
        assert run_nfas(grades, weights, loop, chances, 5) == pytest.approx(sorted(expected))


def test_meaningful_boundaries_follow_the_definition():
    image = blobs(0, 48)
    image[:12, :20] = 255  # flat cells, which do not count
    lines, norms = ac.level_lines(image, level_step=4), naive.gradient_norms(image)
    crossed = [naive.cells(curve, norms) for curve in lines.curves]
    nfas = np.array(
        [naive.log10_nfa(len(lines), c.share.max(), c.length.sum() / 2) for c in crossed]
    )

    found = ac.detect_boundaries(image, level_step=4, keep="meaningful", min_length=0)

    assert len(found) > 20
    assert found.log10_nfa == pytest.approx(np.sort(nfas[nfas < 0]), abs=1e-4)
    assert found.contrast.tolist() == [naive.cells(c, norms).contrast.min() for c in found.curves]


def test_maximal_boundaries_are_the_best_of_each_monotone_section():
    image = np.pad(blobs(1, 60), 1)  # closes every line
    every = ac.detect_boundaries(image, level_step=4, keep="meaningful", epsilon=100)
    parent = naive.smallest_around(every.curves, every.closed, every.area)
    sign = [np.sign(c[:-1, 0] @ c[1:, 1] - c[1:, 0] @ c[:-1, 1]) for c in every.curves]

    def top(i):
        chained = parent[i] >= 0 and (parent == parent[i]).sum() == 1 and sign[i] == sign[parent[i]]
        return top(parent[i]) if chained else i

    best = np.sort(np.unique([top(i) for i in range(len(every))], return_index=True)[1])
    assert 5 < len(best) < len(every) / 2
    assert_same(ac.detect_boundaries(image, level_step=4, epsilon=100), every[best])


def test_maximal_edges_are_those_of_brute_force():
    image = blobs(2, 16)
    lines, norms = ac.level_lines(image, level_step=24), naive.gradient_norms(image)
    sizes = np.ceil(lines.length / 2)
    n_tests, expected = (sizes * (sizes + 1) / 2).sum(), []
    for curve, closed in zip(lines.curves, lines.closed, strict=True):
        cells = naive.cells(curve, norms)
        expected += naive.maximal_runs(cells.share, cells.length / 2, closed, n_tests, 100)

    found = ac.detect_edges(image, level_step=24, merge_distance=None, epsilon=100, min_length=0)

    assert len(found) > 5
    assert found.log10_nfa == pytest.approx(sorted(expected), abs=1e-4)
    crossed = [naive.cells(curve, norms) for curve in found.curves]
    again = [naive.log10_nfa(n_tests, c.share.max(), c.length.sum() / 2) for c in crossed]
    assert found.log10_nfa == pytest.approx(again, abs=1e-4)


def test_maximal_continuations_are_those_of_brute_force():
    image = blobs(3, 30)
    lines = ac.level_lines(image, level_step=32)
    sizes = np.ceil(lines.length / 3)
    n_tests, expected = (sizes * (sizes + 1) / 2).sum(), []
    for curve, closed in zip(lines.curves, lines.closed, strict=True):
        turns = naive.turns(curve, closed, 3)
        chances = np.where(turns <= 1, np.maximum(turns, 0.1) / math.pi, 1)
        expected += naive.maximal_runs(chances, np.ones(len(turns)), closed, n_tests, 10)

    found = ac.detect_continuations(
        image, level_step=32, spacing=3, max_turn=1, merge_distance=None, epsilon=10, min_length=0
    )

    assert len(found) > 5
    assert found.log10_nfa == pytest.approx(sorted(expected), abs=1e-4)
    n_turns = (found.log10_nfa - found.log10_n_tests) / np.log10(found.turn.clip(0.1) / math.pi)
    assert abs(found.length - 3 * (n_turns + 1) - 1.4)[~found.closed].max() < 1.5


NOISES = {
    "sparse": lambda rng, shape: as_bytes(rng.normal(128, 0.2, shape)),
    "faint": lambda rng, shape: as_bytes(rng.normal(128, 0.5, shape)),
    "camera": lambda rng, shape: as_bytes(rng.normal(128, 3, shape)),
    "strong": lambda rng, shape: as_bytes(rng.normal(128, 40, shape)),
    "photons": lambda rng, shape: as_bytes(rng.poisson(0.3, shape)),
    "speckle": lambda rng, shape: rng.exponential(size=shape),
    "binary": lambda rng, shape: rng.random(shape) < 0.1,
    "clipped": lambda rng, shape: as_bytes(rng.normal(-20, 15, shape)),
    "dust": lambda rng, shape: rng.random(shape) < 0.02,
    "framed": lambda rng, shape: np.hstack([rng.normal(size=shape), np.zeros(shape)]),
}


@each_detector
@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
def test_white_noise_gives_at_most_epsilon(detect, noise):
    counts = [len(detect(noise(np.random.default_rng(seed), (48, 48)))) for seed in range(6)]
    assert np.mean(counts) <= 1


def test_a_large_image_of_faint_noise_has_few_continuations():
    images = (noisy(np.full((700, 700), 128.5), 0.3, seed) for seed in range(6))
    assert np.mean([len(ac.detect_continuations(image)) for image in images]) <= 1


def test_random_walks_give_at_most_epsilon():
    rng, n, chances = np.random.default_rng(0), 200, np.linspace(1, 0.01, 100)
    walks = rng.integers(0, 100, (300, n))
    for epsilon in 1, 20:
        n_tests = n * (n + 1) / 2 / epsilon
        counts = [len(run_nfas(grades, np.ones(n), False, chances, n_tests)) for grades in walks]
        assert 0 < np.mean(counts) <= epsilon


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("kind", ["smooth", "noisy", "binary"])
def test_a_disc_gives_one_curve(name, kind):
    image = disc() > 0.5 if kind == "binary" else noisy(60 + 120 * disc(), 3 * (kind == "noisy"))
    found = DETECTORS[name](image)
    assert len(found) == 1
    assert abs(np.hypot(*(found.curves[0] - (52.3, 47.6)).T) - 30).max() < 1
    assert found.length[0] > 0.9 * math.tau * 30
    assert found.closed[0] or name == "edges"  # which may do better without its weakest cell


def test_a_hot_pixel_is_left_out_unless_asked_for():
    image = noisy(np.full((60, 60), 100), 2)
    image[30, 20] = 255
    for detect in ac.detect_boundaries, ac.detect_edges:
        assert len(detect(image)) == 0
        assert abs(detect(image, min_length=0).curves[0] - (20, 30)).max() < 1


def test_smoothing_is_a_gaussian_that_keeps_no_data_as_it_is():
    image = np.pad(blobs(5, 30), 6, constant_values=100).astype(np.float32)
    options = {"value_range": (0, 255), "level_step": 8, "keep": "meaningful"}
    found = ac.detect_boundaries(image, sigma=1, **options)
    expected = ac.detect_boundaries(ndimage.gaussian_filter(image, 1), **options)
    assert len(found) > 5
    assert np.sort(found.length) == pytest.approx(np.sort(expected.length), abs=1e-3)

    step = np.where(np.arange(60) < 30, 50.0, 200) * np.ones((60, 1))
    step[:10] = np.nan
    (curve,) = ac.detect_boundaries(step, sigma=1, value_range=(0, 255)).curves
    assert (curve[:, 1].min(), curve[:, 1].max()) == (10, 59)


def test_a_boundary_gives_its_area_and_centroid():
    found = ac.detect_boundaries(noisy(60 + 120 * disc(), 3))
    assert found.area[0] == pytest.approx(math.pi * 30**2, rel=0.03)
    assert found.centroid[0] == pytest.approx((52.3, 47.6), abs=0.1)


def test_a_faint_noisy_arc_is_a_continuation():
    found = ac.detect_continuations(noisy(100 + 20 * disc(90, (0, 110)), 3))
    assert found.length[0] > 100
    assert abs(np.hypot(*(found.curves[0] - (0, 110)).T) - 90).max() < 1


def test_continuations_stop_at_corners():
    found = ac.detect_continuations(np.pad(np.full((50, 50), 200, np.uint8), 20))
    assert found.length == pytest.approx([47] * 4, abs=4)


def test_an_edge_is_found_where_its_line_is_no_boundary():
    y, x = np.mgrid[:120, :100]
    fading = noisy(100 + np.where(x < 50, -1, 1) * np.clip(80 - y, 0, 30), 4)
    edges = ac.detect_edges(fading)
    assert len(edges) == 1
    assert abs(edges.curves[0][:, 0] - 49.5).max() < 1
    assert 50 < edges.length[0] < 85
    assert len(ac.detect_edges(fading, merge_distance=None)) > 20


@pytest.mark.parametrize("mean", [0, -20])
def test_clipped_noise_in_a_margin_gives_nothing(mean):
    image = np.pad(noisy(np.full((400, 400), mean), 15), 50)
    assert len(ac.detect_boundaries(image)) + len(ac.detect_edges(image)) <= 2


def test_banding_has_no_edges():
    assert len(ac.detect_edges(as_bytes(100 + np.indices((300, 300))[1] / 8))) == 0


@pytest.mark.parametrize("sigma", [0, 3])
def test_contours_far_apart_are_both_kept(sigma):
    scene = 20 + 80 * (np.arange(200) > 40) + 100 * disc(30, (130, 100), 200)
    assert sorted(ac.detect_boundaries(noisy(scene, sigma)).closed) == [False, True]


def test_pixels_that_touch_at_a_corner_do_not_break_a_contour():
    squares = np.pad(np.kron(np.eye(2), np.ones((40, 40))), 20)
    assert np.sort(ac.detect_boundaries(squares).area)[:2] == pytest.approx([1600] * 2, rel=0.06)
    assert ac.detect_edges(np.pad(np.eye(100), 20)).length.sum() > 250


def test_a_drawing_has_all_its_edges():
    board = (np.indices((120, 120)) // 20).sum(axis=0) % 2 == 0
    assert ac.detect_edges(board).length.sum() == pytest.approx(2 * 5 * 120, rel=0.05)


def test_merged_edges_are_meaningful_and_share_no_cell():
    image = blobs(6, 60)
    found, norms = ac.detect_edges(image, merge_distance=0), naive.gradient_norms(image)
    assert 5 < len(found) < len(ac.detect_edges(image, merge_distance=None)) / 10

    n_tests, seen = 10**found.log10_n_tests, set()
    for curve, log10_nfa in zip(found.curves, found.log10_nfa, strict=True):
        cells = naive.cells(curve, norms)
        assert (
            naive.log10_nfa(n_tests, cells.share.max(), cells.length.sum() / 2) < log10_nfa + 1e-4
        )
        # Lines that enter a cell by the same side run the same way.
        entries = np.c_[np.floor(curve[:-1]), np.ceil(curve[:-1])]
        assert seen.isdisjoint(map(tuple, entries))
        seen.update(map(tuple, entries))


def test_merging_keeps_both_sides_of_a_thin_stroke():
    stroke = np.zeros((80, 80), np.uint8)
    stroke[:, 40] = 200
    assert ac.detect_edges(stroke).length.tolist() == [79, 79]


def test_local_contrast_ignores_texture_beside_a_calm_sky():
    image = noisy(np.full((160, 300), 70), 15)
    image[:110] = noisy(np.full((110, 300), 220), 1)
    everything, local = ac.detect_boundaries(image), ac.detect_boundaries(image, local=True)
    assert len(everything) > 20 * len(local)
    assert abs(local.curves[0][:, 1] - 109.5).max() < 1


def test_local_contrast_finds_a_faint_shape_beside_texture():
    image = noisy(np.full((300, 300), 70), 15)
    image[:60] = noisy(220 - 12 * disc(12, (150, 30), 300)[:60], 1)

    def found(**options):
        centroids = ac.detect_boundaries(image, **options).centroid
        return (abs(centroids - (150, 30)) < 1).all(axis=1).sum()

    assert (found(), found(local=True)) == (0, 1)


@pytest.mark.parametrize("local", [False, True])
def test_nearly_every_coin_has_its_boundary(local):
    found = ac.detect_boundaries(ac.read_image(data_path("photos/coins.png")), local=local)
    coins = found[(found.area > 900) & (found.area < 3500) & (found.length**2 < 16 * found.area)]
    first = [
        next(i for i, c in enumerate(coins.curves) if Path(c).contains_point(p))
        for p in coins.centroid
    ]
    assert 22 <= len(set(first)) <= 24


@each_detector
def test_neither_the_frame_nor_no_data_is_a_contour(detect):
    flat, usable = np.full((100, 100), 200, np.uint8), disc() == 0
    assert len(detect(flat)) == len(detect(flat * usable, mask=usable)) == 0

    cut = 200 * disc(25)
    cut[:, 45:55] = np.nan
    halves = detect(cut)
    assert halves.closed.tolist() == [False, False]
    assert abs(np.concatenate(list(halves.curves))[:, 0] - 49.5).min() >= 5.5


@each_detector
@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 1), (2, 2), (30, 30)])
def test_tiny_flat_and_empty_images_give_nothing(detect, shape, device):
    board = np.indices(shape).sum(axis=0) % 2 == 0
    for image in np.zeros(shape), np.full(shape, np.nan), board:
        found = detect(image, level_step=100, device=device)
        assert len(found) == len(found.curves) == 0


@each_detector
def test_a_huge_epsilon_has_room_for_everything(detect):
    found = detect(noisy(np.full((20, 20), 128), 50), epsilon=1e30, min_length=0)
    assert len(found) > 0
    assert np.isfinite(found.curves.points).all()


@each_detector
def test_types_give_the_same_curves(detect):
    image = camera()[100:200, 200:300]
    deep = image.astype(">u2") * 257
    assert_same(detect(image), detect(deep, value_range=(0, 65535)))
    assert_same(detect(image), detect(image / 255, value_range=(0, 1)))


@each_detector
def test_a_masked_array_is_a_mask(detect):
    image, usable = camera()[100:200, 200:300], disc() == 0
    found = detect(image, mask=usable)
    assert_same(found, detect(np.ma.masked_array(image, ~usable)))
    assert np.hypot(*(np.concatenate(list(found.curves)) - (52.3, 47.6)).T).min() > 30


@each_detector
def test_results_are_sorted_and_sliceable(detect):
    found = detect(camera()[100:200, 200:300])
    assert (np.diff(found.log10_nfa) >= 0).all()
    assert found.log10_nfa[-1] < 0
    for rows in slice(2, None), [2, 0], np.arange(len(found)) >= 2, 2:
        assert (found[rows].curves[0] == found.curves[2]).all()
        assert len(found[rows].curves) == len(found[rows])


@each_detector
def test_threads_and_batches_change_nothing(detect, monkeypatch):
    image = camera()[50:250, 150:350]
    monkeypatch.setenv("ACONTRARIO_THREADS", "1")
    alone = detect(image)
    monkeypatch.setenv("ACONTRARIO_THREADS", "5")
    monkeypatch.setattr(survey, "_BATCH_MARKS", 20_000)
    monkeypatch.setattr(survey, "CACHED", 1 << 12)
    assert_same(alone, detect(image))


@pytest.mark.parametrize("name", DETECTORS)
def test_devices_agree(name, cuda):
    detect = functools.partial(DETECTORS[name], **({"sigma": 0.5} if name == "local" else {}))
    image = np.tile(blobs(4, 40), (1, 3)).astype(np.float32)
    image[:4], image[20:24, 30:35] = 0, np.nan
    image = np.pad(image, 2, constant_values=255)
    found = detect(cuda.asarray(image), level_step=32, device="cuda")

    assert found[1:].curves[0].shape == found.curves[1].get().shape
    assert_same(detect(image, level_step=32, device="cpu"), on_host(found))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("epsilon", 0), ("level_step", 0), ("level_step", 1.5), ("merge_distance", -1)),
        ("min_length", -1),
        *(("spacing", 1), ("min_turn", 0), ("max_turn", 2), ("max_turn", math.nan)),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        ac.detect_continuations(disc(), **{name: value})
