"""Alignments of points, against brute force and on the scenes that tell the methods apart."""

import dataclasses
import logging
import math

import naive_point_alignments as naive
import numpy as np
import pytest

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import cpu, move
from gpu_acontrario.points.alignments import detect, pairs, shapes, views

UNIT = 0, 0, 1, 1
METHODS = "boxes", "strips"


def find(points, domain=UNIT, **options):
    return ac.detect_point_alignments(points, domain=domain, **options)


def row_in_noise(seed, length=20, others=200, jitter=0.0):
    """The row comes first. It is 0.7 long, in any direction."""
    rng = np.random.default_rng(seed)
    angle, middle = rng.uniform(0, np.pi), rng.uniform(0.4, 0.6, 2)
    row = middle + np.outer(np.linspace(-0.35, 0.35, length), (np.cos(angle), np.sin(angle)))
    return np.vstack([rng.normal(row, jitter), rng.random((others, 2))])


def lattice(side):
    return np.indices((side, side)).reshape(2, -1).T


def member_sets(found):
    return [set(members.tolist()) for members in found.members]


def assert_same(found, expected):
    for field in dataclasses.fields(found):
        ours, theirs = getattr(found, field.name), getattr(expected, field.name)
        if field.name == "members":
            ours, theirs = list(ours), list(theirs)
        np.testing.assert_equal(ours, theirs, err_msg=field.name)


def test_the_published_value():
    rng = np.random.default_rng(0)
    row = np.linspace((0, 0), (1, 0), 18)
    side = rng.uniform((0.1, 0.02), (0.9, 0.04), (12, 2))
    points = np.vstack([row, side, rng.uniform((-1, 1), (2, 2), (70, 2))])
    sizes = {"widths": np.linspace(1 / 80, 1 / 79, 8), "windows": np.linspace(0.09, 0.1, 8)}

    found = find(points, (-2, -2, 2, 2), boxes=range(9, 17), **sizes)

    assert found.endpoints.tolist() == [[0, 0, 1, 0]]
    assert (found.boxes[0], found.occupied[0], found.window_counts[0]) == (16, 16, 40)
    assert found.window[0] == pytest.approx(8 * found.width[0])
    assert found.log10_nfa[0] == pytest.approx(-2.7128183653, abs=1e-9)
    p1 = 10 ** ((found.log10_nfa[0] - math.log10(4950 * 512)) / 16)
    assert p1 == pytest.approx(0.269281584854, abs=1e-11)


@pytest.mark.parametrize(("height", "epsilon"), [(1, 3000), (0.15, 20_000)])
def test_boxes_match_brute_force(height, epsilon):
    crossing = np.linspace((0.02, 0.97), (0.9, 0.05), 6) ** 1.001
    points = np.vstack([row_in_noise(1, 7, 1, 0.004), crossing]) * (1, height)
    domain = 0, 0, 1, height
    _, expected = naive.by_boxes(points, domain, epsilon)

    found = find(points, domain, epsilon=epsilon, extend=False)

    assert len(found) == len(expected) > 1
    assert member_sets(found) == [row["members"] for row in expected]
    columns = 10**found.log10_nfa, found.endpoints, found.width, found.boxes, found.window_counts
    for ours, name in zip(columns, ("nfa", "ends", "width", "boxes", "around"), strict=True):
        np.testing.assert_allclose(ours, [row[name] for row in expected], rtol=1e-9)


@pytest.mark.parametrize("scene", ["uniform", "clumped", "lattice"])
def test_bounds_lose_no_pair_and_no_shape(scene, monkeypatch):
    rng = np.random.default_rng(2)
    points = {
        "uniform": rng.uniform(-0.7, 0.7, (400, 2)),
        "clumped": np.sign(x := rng.uniform(-1, 1, (300, 2))) * 3 * x**4,
        "lattice": lattice(15).copy() / 10 - 0.7,
    }[scene]
    sizes = naive.WIDTHS, naive.WINDOWS, np.array(naive.BOXES[::-1])
    tested = shapes.make_shapes(cpu(), *sizes, 2.0, len(points), 1e5)

    def scan():
        seen = views.make_views(cpu(), points)
        table = pairs.score_pairs(
            cpu(), seen, tested, tuple(np.r_[points.min(0), points.max(0)].tolist())
        )
        starts = map(pairs.list_start, range(len(points)))
        lists = zip(starts, table.sizes, strict=True)
        return [sorted(table.records[start : start + size].tolist()) for start, size in lists]

    def open_sieve(*args, make=pairs.make_sieve):
        sieve = make(*args)
        return sieve._replace(limits=sieve.limits + np.inf, densest=np.inf)

    def one_cell(backend, xy):
        """A view in which every point is near every axis."""
        below = np.array([[[0, 0], [0, len(xy)]]], np.uint16)
        return views.Views(xy, np.eye(1, 2), np.arange(len(xy), dtype=np.uint16)[None], below)

    sieved = scan()
    monkeypatch.setattr(pairs, "make_sieve", open_sieve)
    monkeypatch.setattr(views, "make_views", one_cell)
    assert sum(map(len, sieved)) > 20
    assert sieved == scan()


def test_strips_match_brute_force():
    points, domain, widths = row_in_noise(3, 12, 40, 0.01) * (2, 1), (0, 0, 2, 1), (0.09, 0.04)
    expected = naive.by_strips(points, domain, widths, 500)

    found = find(points, domain, method="strips", widths=widths, epsilon=500)

    assert len(found) > 1
    assert member_sets(found) == [members for _, members in expected]
    np.testing.assert_allclose(10**found.log10_nfa, [nfa for nfa, _ in expected], rtol=1e-9)
    for (a, b), width, members in zip(
        found.endpoints.view(complex), found.width, found.members, strict=True
    ):
        turned = (points[members] @ (1, 1j) - a) / (b - a)
        assert abs(turned.imag * abs(b - a)).max() <= width / 2
        assert (np.diff(turned.real) > 0).all()
        np.testing.assert_allclose(turned.real[[0, -1]], (0, 1), atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("n", "size", "rounded"),
    [(100, (1, 1), False), (100, (100, 1), False), (100, (10, 10), True), (300, (30, 30), True)],
)
def test_noise_gives_fewer_than_epsilon(method, n, size, rounded):
    noise = np.random.default_rng(4).random((12, n, 2)) * size
    sets = np.floor(noise).astype(int) if rounded else noise
    assert np.mean([len(find(points, (0, 0, *size), method=method)) for points in sets]) <= 1


def test_rounded_noise_taken_as_exact_shows_its_grid():
    points = np.random.default_rng(4).integers(0, 30, (400, 2))
    assert len(find(points, (0, 0, 30, 30), resolution=0)) > 3
    distinct = np.unique(points, axis=0)
    assert len(find(distinct, (0, 0, 30, 30), resolution=1)) == 0


def test_a_row_survives_rounding():
    points = np.rint(row_in_noise(0, 40, 150) * 50)
    assert len(np.unique(points, axis=0)) < 185
    [found] = find(points, (0, 0, 50, 50))
    assert (found.members[0] < 40).sum() > 25
    assert found.endpoints.tolist() == [points[found.members[0][[0, -1]]].ravel().tolist()]


def test_a_blob_is_no_alignment_except_for_strips():
    rng = np.random.default_rng(0)
    scenes = [np.vstack([rng.random((200, 2)), rng.normal(0.5, 0.05, (300, 2))]) for _ in range(10)]
    scores = np.concatenate([find(points).log10_nfa for points in scenes])
    assert len(scores) <= 2  # where epsilon allows ten
    assert (scores > -2).all()
    assert min(len(find(points, method="strips", epsilon=0.01)) for points in scenes) >= 4


@pytest.mark.parametrize(("jitter", "least"), [(0, 19.8), (0.002, 18.5)])
def test_twenty_in_a_row_among_two_hundred_are_one_alignment(jitter, least):
    results = [find(row_in_noise(seed, jitter=jitter)) for seed in range(30)]
    assert set(map(len, results)) == {1}
    assert np.mean([(found.members[0] < 20).sum() for found in results]) >= least


def test_strips_find_that_row_too():
    assert member_sets(find(row_in_noise(0), method="strips"))[0] >= set(range(20))


@pytest.mark.parametrize("others", [0, 10, 35])
def test_a_row_of_fifteen_among_few(others):
    [members] = member_sets(find(row_in_noise(others, 15, others, 0.0005)))
    assert members >= set(range(15))


@pytest.mark.parametrize(
    "place",
    [
        lambda grid: grid,
        lambda grid: grid.tolist(),
        lambda grid: (grid / 7).astype(np.float32),
        lambda grid: grid * 0.1 + (512_345.6, 5_432_109.8),
        lambda grid: grid @ np.array([[0.8, 0.6], [-0.6, 0.8]]) * 1e-200,
    ],
)
@pytest.mark.parametrize("copies", [1, 3])
def test_a_lattice_keeps_every_row_and_column(place, copies):
    grid = np.tile(lattice(10), (copies, 1))
    points = place(grid)
    found = find(points, (*np.min(points, axis=0), *np.max(points, axis=0)))
    lines = [np.flatnonzero(grid[:, axis] == i).tolist() for axis in (0, 1) for i in range(10)]
    assert sorted(map(sorted, member_sets(found))) == sorted(lines)


def test_a_long_line_is_whole_unless_asked():
    points = np.linspace((0.1, 0.9), (0.8, 0.2), 150)
    found = find(points)
    assert found.endpoints.tolist() == [[0.1, 0.9, 0.8, 0.2]]
    assert found.members[0].tolist() == list(range(150))
    assert len(find(points, extend=False)) > 2


def test_a_thick_line_is_one_alignment_and_two_thin_ones_are_two():
    assert len(find(row_in_noise(0, 150, 0, 0.005))) == 1
    line = np.linspace((0.1, 0.5), (0.9, 0.5), 30)
    assert find(np.vstack([line, line + np.array([0, 0.02])])).counts.tolist() == [30, 30]


@pytest.mark.parametrize("method", METHODS)
def test_order_and_repeats_change_only_the_members(method):
    points = row_in_noise(5, others=60)
    rows = np.random.default_rng(0).permutation([*range(80), 3, 3, 7, *[50] * 30])
    plain, mixed = find(points, method=method), find(points[rows], method=method)
    np.testing.assert_array_equal(mixed.log10_nfa, plain.log10_nfa)
    np.testing.assert_array_equal(mixed.endpoints, plain.endpoints)
    assert member_sets(mixed) == [set(np.flatnonzero(np.isin(rows, m))) for m in plain.members]


def test_members_follow_their_rows():
    found = find(lattice(10), (0, 0, 9, 9))
    chosen = found[[7, 2]]
    assert member_sets(chosen) == [member_sets(found)[7], member_sets(found)[2]]
    assert chosen.counts.tolist() == [10, 10]
    assert repr(chosen) == "<PointAlignments: 2 among 100 points, by boxes, epsilon 1>"
    for ends, members in zip(chosen.endpoints, chosen.members, strict=True):
        np.testing.assert_allclose(lattice(10)[members], np.linspace(ends[:2], ends[2:], 10))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("points", [[], [(0, 1)], [(0, 0), (1, 1)], [(0.5, 0.5)] * 50])
def test_too_few_places_give_nothing(method, points):
    found = find(points, method=method, epsilon=1e9)
    assert (found.endpoints.shape, list(found.members)) == ((0, 4), [])
    assert found.n_points == len(points)


@pytest.mark.parametrize("method", METHODS)
def test_any_epsilon_ends(method):
    points = np.vstack([row_in_noise(0, 8, 8), [(0, 0), (1, 1), (1e-300, 0)]])
    assert np.isfinite(find(points, method=method, epsilon=1e300).log10_nfa).sum() > 1
    assert len(find(points, method=method, epsilon=1e-300)) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": [(0.5, np.nan)]}, r"points\[0\].*NaN"),
        ({"points": [(0, 0), (0.5, 2)]}, r"points\[1\].*outside"),
        ({"points": np.zeros((2, 5))}, r"shape \(n, 2\)"),
        ({"points": np.zeros((5001, 2))}, "5,001 points are too many.*5,000 at most"),
        ({"points": np.zeros((20_001, 2)), "method": "strips"}, "20,000 at most"),
        ({"domain": (0, 1, 0, 1)}, "no area"),
        ({"method": "hough"}, "method must be"),
        ({"epsilon": 0}, "epsilon must be"),
        ({"resolution": -1}, "resolution must be"),
        ({"widths": []}, "widths must hold"),
        ({"widths": [0.1, np.nan]}, "widths must be"),
        ({"windows": [0.15]}, "windows must include one of at least 0.2"),
        ({"window_ratio": 0.5}, "window_ratio must be"),
        ({"boxes": [63]}, "boxes must be an integer from 2 to 62"),
        ({"method": "strips", "angle_step": 1e-9}, "angle_step must be"),
    ],
)
def test_refusals_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        find(**{"points": [(0.5, 0.5)]} | options)


def test_progress_rises_and_batches_change_nothing(caplog, monkeypatch):
    points = row_in_noise(0, others=80)
    expected = find(points)
    monkeypatch.setattr(pairs, "_WORK_PER_LAUNCH", 100 * 990)
    with caplog.at_level(logging.INFO, "gpu_acontrario.progress"):
        assert_same(find(points), expected)
    fractions = [r.fraction for r in caplog.records if r.message == "scoring pairs"]
    assert fractions == [0, 0.2, 0.4, 0.6, 0.8]
    assert detect.MOST_POINTS["boxes"] * 2 < 2**16  # counts are kept in 16 bits


def test_threads_change_nothing():
    results = []
    for threads in 1, 3:
        ac.set_threads(threads)
        results.append(find(lattice(14), (0, 0, 13, 13)))
    ac.set_threads(None)
    assert_same(*results)


@pytest.mark.parametrize("options", [{}, {"method": "strips", "widths": [0.05]}])
def test_cuda_gives_the_same_bits(cuda, options):
    points = np.vstack([row_in_noise(0, 14, 4, 0.001), row_in_noise(2, 12, 0)])
    expected = find(points, device="cpu", epsilon=10, **options)

    found = find(cuda.asarray(points), device="cuda", epsilon=10, **options)

    assert len(found) >= 2
    assert isinstance(found[1:].members[0], cuda.xp.ndarray)
    assert_same(move(found, cpu()), expected)
