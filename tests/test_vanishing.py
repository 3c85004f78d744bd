"""Vanishing points: the tiles, the bound in noise, and where the points are."""

import itertools
import math

import cv2
import naive_vanishing as naive
import numpy as np
import pytest
from data_folder import data_path
from naive_vanishing import FOCAL, SHAPE
from scipy.stats import binom

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import compute, cpu, move
from gpu_acontrario.groups.vanishing import fitting
from gpu_acontrario.groups.vanishing.lines import Lines
from gpu_acontrario.groups.vanishing.tiling import tiling
from gpu_acontrario.groups.vanishing.votes import Ballot

PUBLISHED = {"merge": False, "calibrate": False}


def detect(ends, **options):
    return ac.detect_vanishing_points(ends, **{"image_shape": SHAPE, "device": "cpu", **options})


def rng(seed=0):
    return np.random.default_rng(seed)


def counted(ends, sectors, device="cpu"):
    def job(backend):
        lines = Lines.through(ends, 0.01, 0.01).for_kernels(backend)
        return Ballot(backend, tiling(sectors)).count(lines)

    return compute(job, device, like=ends)


def degrees_apart(a, b):
    return np.degrees(np.arccos(np.minimum(abs(a @ b.T), 1)))


def test_tiles_have_the_published_values():
    tiles = tiling((16,))

    assert tiles.chance[:-1] == pytest.approx(0.248396712786, abs=1e-12)
    assert tiles.chance[-1] == pytest.approx(0.18329340103, abs=1e-11)
    assert 1 / tiles.near[tiles.ring] == pytest.approx([1, 2.76132651], abs=1e-8)


@pytest.mark.parametrize("sectors", [8, 16, 64, 512])
def test_random_lines_meet_each_tile_with_its_chance(sectors):
    n, tiles = 150_000, tiling((sectors,))
    chance, ring = tiles.chance[tiles.row], tiles.ring[tiles.row]
    x = (np.arange(len(ring)) - (tiles.first + (tiles.size - 1) / 2)[tiles.row]) * tiles.step[0]
    y = np.maximum(abs(tiles.near), abs(tiles.far))[tiles.row]
    # A square that juts out of the disc is met less often, and the formula for the first ring
    # counts a grazing line twice.
    exact = np.where(ring, tiles.near[tiles.row] < 1, np.hypot(abs(x) + tiles.step[0] / 2, y) < 1)
    exact |= ring & (sectors > 16)

    counts = counted(naive.unit_chords(n, rng()), (sectors,))

    z = (counts - n * chance) / np.sqrt(n * chance * (1 - chance))
    assert z.max() < 5
    assert z[exact].min() > -5


def test_counts_match_brute_force(device):
    ends = naive.unit_chords(60, rng(1))
    upright = np.array([[0.3, -0.5, 0.3, 0.5], [-0.5, 0.1, 0.5, 0.1], [0, -0.5, 0, 0.5]])
    ends = np.vstack([ends, upright, [[0.9999, -0.01, 0.9999, 0.01]]])
    sectors = (8, 16, 32, 128) if device == "cpu" else (8, 32)

    counts = counted(ends, sectors, device)

    assert counts.tolist() == np.concatenate([naive.counts(ends, s) for s in sectors]).tolist()


def test_the_published_nfa_is_that_of_the_best_tile():
    ends = np.vstack([naive.pencil([500, 100, 1], 25, rng()), naive.sticks(40, rng(1))])
    scaled, nfas = (ends - np.tile(naive.CENTRE, 2)) / naive.RADIUS, []
    for s in (32, 64):
        counts = naive.counts(scaled, s)
        tail = binom.sf(counts.max() - 1, len(ends), 4 * math.sin(math.pi / s) / math.pi)
        nfas.append(2 * len(counts) * tail)

    found = detect(ends, sectors=(32, 64), **PUBLISHED)

    assert found.log10_nfa[0] == pytest.approx(math.log10(min(nfas)))
    assert detect(ends, sectors=(32, 64), merge=False).log10_nfa[0] > found.log10_nfa[0]


NOISES = {
    "lines in the disc": naive.chords,
    "lines in the image": naive.clipped_chords,
    "segments in the image": naive.sticks,
    "segments in a corner": lambda n, rng: naive.sticks(n, rng, box=(60, 100)),
    "rounded segments": lambda n, rng: naive.sticks(n, rng, (5, 20)).round(),
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("n", [20, 300, 3000])
def test_noise_gives_at_most_epsilon_points(noise, n):
    assert np.mean([len(detect(NOISES[noise](n, rng(seed)))) for seed in range(20)]) <= 1


@pytest.mark.parametrize("epsilon", [0.1, 1, 10])
def test_the_published_method_keeps_its_bound(epsilon):
    scenes = (naive.chords(1000, rng(seed)) for seed in range(30))

    assert np.mean([len(detect(e, epsilon=epsilon, **PUBLISHED)) for e in scenes]) <= epsilon


def test_the_shortest_rounded_segments_favour_no_direction():
    assert len(detect(naive.sticks(50_000, rng(), (2, 6)).round())) == 0


@pytest.mark.parametrize("noise", NOISES)
def test_a_real_point_starts_no_run_of_false_ones(noise):
    real = naive.pencil([100, 300, 1], 300, rng())
    scenes = [np.vstack([real, NOISES[noise](600, rng(seed))]) for seed in range(1, 11)]

    assert 1 <= np.mean([len(detect(ends)) for ends in scenes]) <= 2


def test_a_crowd_needs_calibration():
    crowd = naive.sticks(500, rng(), box=(60, 100))

    assert len(detect(crowd, calibrate=False)) > len(detect(crowd)) == 0


@pytest.mark.parametrize(
    ("n_lines", "n_pieces", "noise"), [(1, 100, 0), (2, 30, 0.5), (20, 20, 0.3)]
)
def test_pieces_of_a_line_vote_once(n_lines, n_pieces, noise):
    scenes = [naive.dashes(n_lines, n_pieces, noise, rng(seed)) for seed in range(10)]

    assert sum(len(detect(ends)) for ends in scenes) <= 2
    assert sum(len(detect(ends, merge=False)) for ends in scenes) >= 5


@pytest.mark.parametrize(("n", "strays", "noise"), [(20, 10, 0.3), (60, 60, 0.5), (300, 300, 1)])
@pytest.mark.parametrize("seed", range(8))
def test_manhattan_scenes_give_their_three_points_within_a_degree(n, strays, noise, seed):
    ends, axes = naive.manhattan(n, strays, noise, rng(seed))

    found = detect(ends, epsilon=0.1)

    assert len(found) == 3
    assert degrees_apart(axes, found.directions(FOCAL)).min(axis=1).max() < 1


def test_fifty_thousand_segments_give_only_their_points():
    ends, axes = naive.manhattan(5000, 35_000, 0.5, rng())

    found = detect(ends)

    assert len(found) == 3
    assert degrees_apart(axes, found.directions(FOCAL)).min(axis=1).max() < 1
    assert found.n_members.min() > 4500
    assert len(detect(naive.sticks(50_000, rng()))) == 0


def test_segments_noisier_than_stated_do_not_split_a_point():
    scenes = [naive.manhattan(300, 0, 3, rng(seed))[0] for seed in range(5)]

    assert [len(detect(ends)) for ends in scenes] == [3] * 5


@pytest.mark.parametrize(
    "point",
    [
        (319.5, 239.5, 1),
        (0, 0, 1),
        (719.5, 239.5, 1),
        (-3e3, 50, 1),
        (2e6, -1e6, 1),
        (1, 0, 0),
        (0, 1, 0),
        (0.8, -0.6, 0),
    ],
)
@pytest.mark.parametrize("n", [6, 2000])
def test_an_exact_pencil_gives_its_exact_point(point, n):
    found = detect(naive.pencil(point, n, rng()))

    assert found.points == pytest.approx(np.array([point]), rel=1e-6, abs=1e-6)
    assert found.members[0].tolist() == list(range(n))


def test_parallels_closer_than_a_pixel_are_not_one_line():
    x = np.linspace(0, 639, 900)

    assert detect(np.column_stack([x, 0 * x, x, 100 + x / 2])).points.tolist() == [[0, 1, 0]]


def test_a_weak_point_shows_once_the_strong_one_is_explained():
    strong, weak = naive.pencil([0, 1, 0], 900, rng()), naive.pencil([900, 200, 1], 8, rng(1))

    found = detect(np.vstack([strong, weak]), merge=False)

    assert found.points.round(3).tolist() == [[0, 1, 0], [900, 200, 1]]


def test_members_are_rows_of_the_input_and_survive_slicing():
    pencils = [naive.pencil(p, n, rng(n)) for p, n in [((0, 1, 0), 20), ((2000, 240, 1), 40)]]
    ends = np.vstack([[[5, 5, 5, 5]], *pencils, [[100, 100, 200, 200]]])

    found = detect(ends)

    assert [rows.tolist() for rows in found.members] == [[*range(21, 61)], [*range(1, 21)]]
    assert found.log10_nfa[0] < found.log10_nfa[1] < 0
    for second in found[1], found[::-1][:1], found[[1]], found[found.n_members == 20]:
        assert second.members[0].tolist() == [*range(1, 21)]
        assert (second.member_endpoints[0] == pencils[0]).all()
        assert (len(second.members), second.image_shape) == (1, SHAPE)


def test_order_direction_and_threads_do_not_matter():
    ends = naive.manhattan(400, 400, 0.5, rng())[0]
    order = rng().permutation(len(ends))
    found = detect(ends)

    ac.set_threads(1)
    try:
        other = detect(ends[order][:, [2, 3, 0, 1]])
    finally:
        ac.set_threads(None)

    assert other.points.tolist() == found.points.tolist()
    assert other.log10_nfa.tolist() == found.log10_nfa.tolist()
    assert [sorted(order[rows]) for rows in other.members] == list(map(list, found.members))


def test_cuda_gives_the_same_bits_and_keeps_them(cuda):
    ends, options = naive.manhattan(25, 10, 0.3, rng())[0], {"sectors": (16, 64)}
    expected = detect(ends, **options)

    found = detect(cuda.asarray(ends), device="cuda", **options)

    assert len(found) == 3
    assert found.directions(FOCAL).get() == pytest.approx(expected.directions(FOCAL))
    assert found[1:].members[0].get().tolist() == expected.members[1].tolist()
    assert move(found, cpu()).points.tolist() == expected.points.tolist()
    assert found.log10_nfa.get().tolist() == expected.log10_nfa.tolist()
    assert (ac.draw_vanishing_points(found) == ac.draw_vanishing_points(expected)).all()


def test_the_fit_ignores_strays(device):
    ends = np.vstack([naive.pencil([100, 50, 1], 20, rng()), naive.sticks(4, rng(1))]) / 800

    def job(backend):
        lines = Lines(*map(backend.asarray, Lines.through(ends, 1e-3, 0.02)))
        state, errors = backend.xp.zeros(4), backend.xp.empty(24)
        backend.launch(fitting.refine, 1, lines, state, scratch=[(24, np.float64)] * 2)
        backend.launch(fitting.measure, 1, lines, state, errors)
        return errors

    errors = compute(job, device, like=ends)

    assert errors[:20].max() < 1e-6 < 1 < errors[20:].min()


def test_detections_and_arrays_of_any_kind_are_taken():
    image = np.full(SHAPE, 60, np.uint8)
    for x in range(-200, 800, 100):
        cv2.fillPoly(image, [np.array([[x, 479], [x + 50, 479], [300, -400]])], 200, cv2.LINE_AA)
    segments = ac.detect_segments(image)
    ends = segments.endpoints
    arrays = ends.tolist(), ends.astype("f4"), ends.round().astype(int), ends.reshape(-1, 2, 2)

    results = [ac.detect_vanishing_points(s) for s in (segments, ac.detect_alignments(image))]
    results += [detect(array, image_shape=(*SHAPE, 3)) for array in (*arrays, ends[:, None])]

    for found in results:
        assert found.points == pytest.approx(np.array([[300, -400, 1]]), abs=4)


@pytest.mark.parametrize(
    "ends",
    [
        [],
        np.empty((0, 4)),
        [[1, 1, 1, 1]] * 9,
        [[0, 0, 90, 9], [0, 50, 90, 20]],
        [[3, 4, 90, 70]] * 500,
    ],
)
def test_too_few_lines_give_an_empty_result(ends):
    found = detect(ends, epsilon=1e9)

    assert (found.points.shape, found.directions(500).shape) == ((0, 3), (0, 3))
    assert list(found.members) == []
    assert repr(found) == "<VanishingPoints: 0 of a 640 x 480 image, epsilon 1e+09>"


def test_directions_follow_the_camera():
    found = detect(naive.pencil([400, 100, 1], 9, rng()))

    assert found.directions(400, (100, 100))[0] == pytest.approx([0.6, 0, 0.8])
    with pytest.raises(ValueError, match="principal_point"):
        found.directions(400, 3)


@pytest.mark.parametrize(
    ("ends", "options", "message"),
    [
        ([[0, 0, 9, 9]], {"image_shape": None}, r"image_shape must be \(height, width\)"),
        ([[0, 0, 9, 9]], {"image_shape": (0, 5)}, "image_shape must be an integer"),
        (np.zeros((48, 64)), {}, r"shape \(m, 4\).*detect_segments"),
        ([[0, 0, 9, 9], [0, np.nan, 9, 9]], {}, "finite.*row 1"),
        ([[0, 0, 9, 9], [5e3, 0, 5e3, 9]], {}, "lie in the image.*row 1"),
        ([], {"epsilon": 0}, "epsilon"),
        ([], {"distance": 0}, "distance"),
        ([], {"tolerance": 2}, "tolerance"),
        ([], {"max_lines": 10**6}, "max_lines"),
        ([], {"sectors": [4]}, "sectors"),
        ([], {"sectors": []}, "sectors"),
    ],
)
def test_bad_input_is_named(ends, options, message):
    with pytest.raises(ValueError, match=message):
        detect(ends, **options)


def test_york_has_orthogonal_points():
    paths, orthogonal = sorted(data_path("york").glob("*.jpg")), []
    for path in paths:
        found = ac.detect_vanishing_points(ac.detect_segments(ac.read_image(path)))
        pairs = itertools.combinations(found[:3].directions(FOCAL), 2)
        orthogonal.append(any(degrees_apart(a, b) > 85 for a, b in pairs))

    assert np.mean(orthogonal) >= 0.9
