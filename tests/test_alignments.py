"""Alignments: the published values, a brute-force search, noise, and planted edges."""

import math

import naive_straight as naive
import numpy as np
import pytest
from data_folder import data_path
from scenes import camera, edge, square, to_bytes, white_noise
from scipy.special import erf
from scipy.stats import binom
from test_parity import assert_same_result, on_both

import gpu_acontrario as ac
from gpu_acontrario.alignments import scan, scores
from gpu_acontrario.alignments.lines import frame_of, headings
from gpu_acontrario.core import detections

KEEPS = "exclusive", "maximal", "meaningful"


def on_one_line(n, k, **options):
    """Detect in a 512 x 512 image where k of n samples are aligned, the two ends among them."""
    image, usable = np.zeros((512, 512), np.uint8), np.zeros((512, 512), bool)
    usable[100:102] = True
    for sample in np.linspace(0, n - 1, k).round().astype(int):
        image[100, 50 + 2 * sample : 52 + 2 * sample] = 200
    found = ac.detect_alignments(
        image, mask=usable, keep="meaningful", directions=4, sigma=0, **options
    )
    return found[(found.n_samples == n) & (found.endpoints[:, 0] == 50.5)]


def test_an_nfa_of_exactly_one_is_not_meaningful():
    assert len(on_one_line(9, 9)) == 0
    assert on_one_line(9, 9, epsilon=1.001).log10_nfa == pytest.approx([0], abs=1e-12)


@pytest.mark.parametrize(("n", "k", "value"), [(50, 20, -0.36978795283), (200, 40, 0.628798039275)])
def test_published_values(n, k, value):
    found = on_one_line(n, k, epsilon=10)
    assert found.log10_nfa == pytest.approx([value], abs=1e-10)
    assert found.n_aligned.tolist() == [k]


@pytest.mark.parametrize(("n", "least"), [(20, 13), (50, 20), (100, 28), (200, 42)])
def test_published_least_counts(n, least):
    assert [len(on_one_line(n, k)) for k in (least - 1, least)] == [0, 1]


def clutter(shape, seed):
    rng, (y, x) = np.random.default_rng(seed), np.indices(shape)
    image = rng.normal(128, 5, shape)
    for angle in rng.integers(0, 12, 5) * np.pi / 6:
        row, column = rng.random(2) * shape
        image += 16 * np.tanh((x - column) * np.cos(angle) + (y - row) * np.sin(angle))
    return to_bytes(image)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((300, 270), {}),
        ((131, 200), {"precision": (0.5, 0.3, 0.01, 0.001), "epsilon": 1e4}),
        ((3, 400), {"epsilon": 1e5}),
        ((400, 9), {"epsilon": 1e5}),
        ((12, 130), {"epsilon": 1e9}),
    ],
)
def test_the_sieve_loses_no_alignment(shape, options, monkeypatch):
    image = camera()[140:, 110:][: shape[0], : shape[1]]
    sifted = ac.detect_alignments(image, keep="maximal", device="cpu", **options)

    monkeypatch.setattr(scan, "sift", lambda *args, sift=scan.sift: sift(*args) | 0xFFFF)

    assert len(sifted)
    assert_same_result(sifted, ac.detect_alignments(image, keep="maximal", device="cpu", **options))


@pytest.mark.parametrize("keep", KEEPS)
@pytest.mark.parametrize(("shape", "directions"), [((41, 50), 12), ((60, 35), 8)])
def test_alignments_match_a_brute_force_search(shape, directions, keep):
    image, precisions, epsilon = clutter(shape, 1), (1 / 8, 1 / 16), 3000
    options = {"precision": precisions, "epsilon": epsilon, "directions": directions}
    found = ac.detect_alignments(image, keep=keep, refine=False, calibrate=False, **options)

    field, goal = naive.level_lines(image), math.log10(epsilon / (2 * image.size**2))
    steps = headings(frame_of(shape, directions)[0], directions).tolist()
    expected = naive.alignments(field, steps, precisions, goal, maximal=keep != "meaningful")
    if keep == "exclusive":
        expected = naive.exclusion(field, expected, goal, radius=1)

    pixels = np.floor(found.endpoints + 1e-9)
    rows = np.column_stack([pixels, found.precision, found.n_samples, found.n_aligned])
    assert len(expected) > 3
    assert sorted(map(tuple, rows.tolist())) == sorted(interval.row() for interval in expected)
    tails = sorted(interval.log10_tail for interval in expected)
    assert found.log10_nfa - math.log10(2 * image.size**2) == pytest.approx(tails)


@pytest.mark.parametrize("shape", [(2, 2), (9, 9), (4, 40), (30, 21)])
def test_every_line_that_a_fit_may_choose_is_paid_for(shape):
    frame, n_tests = frame_of(shape, 12)
    run, field = frame.run, (shape[0] - 1, shape[1] - 1)
    steps = [(run, a) for a in range(-run, run + 1)] + [(a, run) for a in range(1 - run, run)]
    lengths = [len(line) for step in steps for line in naive.digital_lines(field, *step)]
    assert sum(n * (n + 1) for size in lengths for n in (size // 2, (size + 1) // 2)) <= n_tests


def test_each_nfa_follows_from_its_counts(monkeypatch):
    found = ac.detect_alignments(camera())
    tails = binom.logsf(found.n_aligned - 1, found.n_samples, found.precision) / math.log(10)
    assert found.log10_nfa == pytest.approx(tails + math.log10(3 * 512**4))
    assert set(found.precision) == {1 / 8, 1 / 16, 1 / 32}
    assert found.log10_nfa.max() < 0

    monkeypatch.setattr(scores, "_LONGEST_KEPT", 32)
    assert_same_result(ac.detect_alignments(camera()), found)


NOISES = {
    "gaussian": lambda rng, shape: to_bytes(rng.normal(128, 30, shape)),
    "weak": lambda rng, shape: to_bytes(rng.normal(128, 3, shape)),
    "clipped": lambda rng, shape: to_bytes(rng.normal(128, 300, shape)),
    "binary": lambda rng, shape: rng.random(shape) < 0.5,
    "photons": lambda rng, shape: to_bytes(40 * rng.poisson(1, shape)),
    "half masked": lambda rng, shape: np.ma.array(rng.random(shape) < 0.5, mask=np.tri(*shape)),
}


@pytest.mark.parametrize("keep", ["exclusive", "meaningful"])
@pytest.mark.parametrize("noise", NOISES)
def test_noise_gives_at_most_epsilon(noise, keep):
    images = (NOISES[noise](np.random.default_rng(seed), (256, 300)) for seed in range(3))
    assert np.mean([len(ac.detect_alignments(image, keep=keep)) for image in images]) <= 1


def test_binary_noise_fools_the_published_method():
    image = NOISES["binary"](np.random.default_rng(0), (400, 400))
    assert len(ac.detect_alignments(image, calibrate=False)) > 10


def offsets(found, through, degrees):
    """The end points as complex numbers: along the true line, and across it."""
    return (found.curves - through) @ [1, 1j] * np.exp(-1j * np.radians(degrees))


@pytest.mark.parametrize("degrees", [0, 1.9, 28, 45, 46.5, 90, 133.4, 201, 224, 302.2])
def test_a_faint_broken_edge_is_one_alignment(degrees):
    y, x = np.indices((400, 400))
    z = (x - 200.3 + 1j * (y - 199.6)) * np.exp(-1j * np.radians(degrees))
    dashes = (abs(z.real) < 160) & ((z.real + 160) % 56 < 40)
    step = -10 * erf(z.imag / 0.7) * np.exp(-((z.imag / 25) ** 2))
    image = to_bytes(np.random.default_rng(0).normal(128 + dashes * step, 3))

    found = ac.detect_alignments(image)

    assert len(found) == 1
    start, end = offsets(found, (200.3, 199.6), degrees)[0]
    assert max(abs(start.imag), abs(end.imag)) < 1
    assert start.real < -150 < 150 < end.real


@pytest.mark.parametrize("blur", [0.5, 3])
@pytest.mark.parametrize("degrees", [5.6, 43.5, 92, 226.7])
def test_a_long_edge_is_one_alignment_along_its_middle(degrees, blur):
    found = ac.detect_alignments(edge((300, 300), (150.2, 149), degrees, blur, noise=1))

    assert len(found) == 1
    assert abs(offsets(found, (150.2, 149), degrees).imag).max() < 1
    assert found.length[0] > 290
    assert np.cos(found.angle[0] - np.radians(degrees)) > 0.9999


@pytest.mark.parametrize("degrees", [11.5, 32.2, 57.5, 78.2])
def test_a_jagged_edge_is_one_alignment(degrees):
    assert len(ac.detect_alignments(edge((300, 300), (150.2, 149), degrees) > 130)) == 1


def test_alignments_follow_a_facade():
    image = ac.read_image(data_path("photos/building.jpg"))
    found = ac.detect_alignments(image)
    facade = found[(found.length > 150) & (found.curves[:, :, 1].mean(axis=1) < 350)]
    slopes = np.degrees(facade.angle) % 180
    upright, floors = abs(slopes - 89) < 5, (slopes > 138) & (slopes < 175)
    assert min(upright.sum(), floors.sum()) >= 15
    assert (upright | floors).all()


FORMS = {
    "16 bits": lambda a: a.astype(np.uint16) * 257,
    "float": lambda a: a / 255,
    "bool": lambda a: a > 0,
    "rgb": lambda a: np.dstack([a] * 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_type_of_image_gives_the_same(form):
    assert_same_result(ac.detect_alignments(FORMS[form](square())), ac.detect_alignments(square()))


def test_no_data_is_bridged_and_has_no_edges():
    image, usable = edge((100, 200), (0, 50.5), 0), np.ones((100, 200), bool)
    usable[10:90, 80:110] = False

    found = ac.detect_alignments(image * usable, mask=usable)

    assert len(found) == 1
    assert found.length[0] > 195
    assert found.n_samples[0] - found.n_aligned[0] in (15, 16)
    for holed in np.ma.array(image, mask=~usable), np.where(usable, image, np.nan):
        assert_same_result(ac.detect_alignments(holed, value_range=(0, 255)), found)


@pytest.mark.parametrize("keep", KEEPS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 2), (3, 200), (40, 40)])
def test_tiny_and_flat_images_have_no_alignments(shape, keep):
    for image in np.zeros(shape, np.uint8), white_noise(shape, 0), np.full(shape, np.nan):
        assert ac.detect_alignments(image, keep=keep).endpoints.shape == (0, 4)


def test_a_strip_two_pixels_high_can_have_one():
    strip = np.repeat(np.uint8([[255], [0]]), 101, axis=1)
    assert ac.detect_alignments(strip).endpoints.tolist() == [[0.5, 0.5, 98.5, 0.5]]


@pytest.mark.parametrize(
    "option",
    [
        {"epsilon": 0},
        {"keep": "all"},
        {"precision": 22.5},
        {"precision": []},
        {"directions": 7},
        {"min_gradient": -1},
        {"radius": 1.5},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=f"^{next(iter(option))} must"):
        ac.detect_alignments(square(), **option)


def test_too_many_meaningful_alignments_are_refused(monkeypatch):
    monkeypatch.setattr(detections, "_MOST_LISTED", 100)
    with pytest.raises(ValueError, match="Keep the maximal ones"):
        ac.detect_alignments(camera()[:200, :200], keep="meaningful")


def test_a_list_longer_than_the_first_guess_is_complete():
    image = white_noise((12, 12), 0)
    options = {"keep": "meaningful", "directions": 4, "precision": 0.4, "calibrate": False}

    found = ac.detect_alignments(image, epsilon=1e9, **options)

    expected = naive.alignments(naive.level_lines(image), [(1, 0), (0, 1)], [0.4], 1, False)
    assert len(found) == len(expected) > image.size


def test_the_number_of_threads_changes_nothing():
    expected = ac.detect_alignments(camera()[:256], device="cpu")
    try:
        ac.set_threads(1)
        assert_same_result(ac.detect_alignments(camera()[:256], device="cpu"), expected)
    finally:
        ac.set_threads(None)


@pytest.mark.parametrize("keep", KEEPS)
def test_devices_agree(cuda, keep):
    image, options = clutter((50, 60), 1), {"keep": keep, "directions": 16, "epsilon": 1000}

    found = on_both(ac.detect_alignments, image, **options)

    there = ac.detect_alignments(cuda.asarray(image), **options)
    assert len(found) > 3
    assert isinstance(there[:2].length, cuda.xp.ndarray)
    assert_same_result(there, found)


def test_a_jagged_binary_edge_is_one_alignment():
    (y, x), errors = np.indices((300, 300)), []
    for angle in np.radians(range(2, 180, 3)):
        image = (x - 150.2) * math.sin(angle) > (y - 149.7) * math.cos(angle)
        (ends,) = ac.detect_alignments(image, min_length=100).curves
        errors.append(abs((ends - (150.2, 149.7)) @ [math.sin(angle), -math.cos(angle)]).max())
    assert np.quantile(errors, 0.9) < 1
    assert max(errors) < 2.5
