"""Laws and sketches that hold curves beside the segments."""

import dataclasses
import math

import cv2
import naive
import numpy as np
import pytest
from command_line import command_fixture  # noqa: F401
from data_folder import data_path
from scenes import camera, square, to_bytes
from scipy import stats
from scipy.special import erf

import gpu_acontrario as ac

KINDS = ["P", "P0", "Q", "Q0"]
P = 1 / 8
DETECTORS = [ac.detect_boundaries, ac.detect_edges, ac.detect_continuations]


def beyond(radius):
    """How far each pixel is outside a circle."""
    y, x = np.indices((2 * radius + 30,) * 2) - radius
    return np.hypot(x - 15.3, y - 14.6) - radius


def disc(radius, blur=0.6, noise=0.0):
    levels = 130 - 60 * erf(beyond(radius) / (blur * math.sqrt(2)))
    return to_bytes(levels + np.random.default_rng(0).normal(0, noise, levels.shape))


def law_of(image, kind="Q0", detect=ac.detect_boundaries):
    return ac.orientation_law(ac.detect_segments(image), kind, curves=detect(image))


def naive_chords(curve):
    along = np.r_[0, np.hypot(*np.diff(curve, axis=0).T).cumsum()]
    places = np.linspace(0, along[-1], max(int(along[-1] / 2 + 0.5), 3) + 1)
    corners = np.transpose([np.interp(places, along, column) for column in curve.T])
    return np.hstack([corners[:-1], corners[1:]])


def naive_territories(law):
    """The detection that owns each pixel of the working grid, and its direction there."""
    s = law.segments
    shape = law.sample(grid="working").shape
    owners = naive.owners(shape, s, s.scale)
    direction = np.r_[s.angle, 0][owners]
    for row in np.argsort(law.curves.log10_nfa, kind="stable"):
        for ends in naive_chords(law.curves.curves[row]):
            free = naive.inside(shape, ends, 1.5 / s.scale, s.scale) & (owners < 0)
            owners[free], direction[free] = len(s) + row, naive.direction(ends)
    return owners, direction


def line_of_twenty(kind):
    """One curve of 20 pixels, among 100,000 tests."""
    image = np.zeros((21, 8), np.uint8)
    image[:, 4:] = 200
    curves = dataclasses.replace(ac.detect_boundaries(image, level_step=200), log10_n_tests=5.0)
    return ac.orientation_law(ac.detect_segments(image, scale=1)[:0], kind, curves=curves)


@pytest.mark.parametrize(("kind", "q"), [("P0", 0.56234132519), ("Q0", 0.965936328925)])
def test_reference_values(kind, q):
    law = line_of_twenty(kind)
    assert law.chance == pytest.approx([q], rel=1e-9)
    assert law.information() == pytest.approx(20 * stats.entropy([q, 1 - q], [P, 1 - P]))
    assert law.log10_nfa() == pytest.approx([5 + 20 * math.log10(q)], abs=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_each_curve_reaches_its_count_as_often_as_the_law_says(kind):
    image, draws = camera()[120:190, 200:290], 600
    curves = dataclasses.replace(ac.detect_boundaries(image)[::-1], log10_n_tests=0.7)
    law = ac.orientation_law(ac.detect_segments(image), kind, curves=curves)
    (owners, direction), m = naive_territories(law), len(law.segments)
    n = np.bincount(owners[owners >= 0], minlength=len(law.chance))[m:]
    assert m > 3
    assert (n > 10).sum() > 8

    def aligned_counts(seed):
        aligned = naive.gap(law.sample(rng=seed, grid="working"), direction) <= P * np.pi
        return np.bincount(owners[aligned & (owners >= 0)], minlength=len(law.chance))[m:]

    reached = np.array([aligned_counts(seed) for seed in range(draws)]) == n
    expected = np.maximum(0.5 if "Q" in kind else 10**-0.7, P**n)
    np.testing.assert_allclose(10 ** (law.log10_nfa()[m:] - 0.7), expected, rtol=1e-9)
    errors, variance = reached.mean(axis=0) - expected, expected * (1 - expected) / draws
    assert (abs(errors) <= 4 * np.sqrt(variance) + 1e-9).all()
    assert abs(errors.sum()) < 3.5 * math.sqrt(variance.sum())
    assert reached.sum(axis=1).var() < 1.3 * draws * variance.sum()  # each has its own coin

    chances = (expected[n > 0] ** (1 / n[n > 0]), P) if "0" in kind else (expected, P**n)
    a, b = np.broadcast_arrays(*chances)
    cost = stats.entropy([a, 1 - a], [b, 1 - b]) * (n[n > 0] if "0" in kind else 1)
    alone = ac.orientation_law(law.segments, kind)
    assert alone.entropy() - law.entropy() == pytest.approx(cost.sum(), rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_nfa_of_rectangles_across_a_curve_matches_the_samples(kind):
    law = law_of(disc(9), kind)
    ends = np.array([[16, 16, 32, 15], [32, 15, 16, 16], [34, 14, 33, 34], [5, 5, 40, 40]])
    frame = {"image_shape": law.segments.image_shape, "scale": law.segments.scale}
    fields = (
        ac.OrientationField.from_angles(law.sample(rng=seed, grid="working"), **frame)
        for seed in range(800)
    )
    counts = np.array([ac.score_rectangles(field, ends, 5).n_aligned for field in fields])
    for goals in np.quantile(counts, [0.1, 0.4, 0.6, 0.9], axis=0).round():
        tails = 10 ** (law.log10_nfa(ends, 5, goals) - law.segments.log10_n_tests)
        errors = (counts >= goals).mean(axis=0) - tails
        assert (abs(errors) <= 4 * np.sqrt(abs(tails * (1 - tails)) / 800) + 1e-9).all()


@pytest.mark.parametrize(("radius", "blur", "noise"), [(15, 0.6, 4), (30, 2, 4), (150, 0.6, 0)])
def test_chords_of_a_circle_give_way(radius, blur, noise):
    image = disc(radius, blur, noise)
    assert len(ac.detect_segments(image)) >= 8
    assert len(law_of(image).segments) == 0


@pytest.mark.parametrize("degrees", [0, 10, 33])
@pytest.mark.parametrize("side", [20, 100])
def test_sides_of_a_square_stay(side, degrees):
    image = np.full((160, 160), 70, np.uint8)
    corners = cv2.boxPoints(((80, 80), (side, side), degrees))
    cv2.fillPoly(image, [(16 * corners).astype(np.int32)], 190, cv2.LINE_AA, 4)
    assert len(law_of(image).segments) == len(ac.detect_segments(image)) >= 4
    assert abs(ac.declutter(image, curves=True) - ac.declutter(image)).mean() < 1e-4


@pytest.mark.parametrize("detect", DETECTORS)
@pytest.mark.parametrize("make", [ac.declutter, lambda *a, **k: ac.generate(*a, **k, rng=0)])
def test_a_disc_stays_round(make, detect):
    image = disc(40, noise=2)

    def wrong_pixels(curves):
        new, distance = make(image, curves=curves), beyond(40)
        middle = (new[abs(distance + 4) < 1].mean() + new[abs(distance - 4) < 1].mean()) / 2
        return ((new > middle) != (distance < 0))[abs(distance) > 0.6].sum()

    assert wrong_pixels(detect(image)) < wrong_pixels(False) / 3


@pytest.mark.parametrize("blur", [0.6, 2])
def test_nested_boundaries_give_the_contrast_once(blur):
    image, distance = disc(30, blur, noise=2), beyond(30)
    nested = ac.detect_boundaries(image, keep="meaningful")
    assert len(nested) > 50
    new = 255 * ac.declutter(image, curves=nested)
    assert abs(new - disc(30, blur))[abs(distance) > 3 * blur + 1].max() < 12  # of 120

    new = 255 * ac.generate(image, curves=True, amplitude="contrast", rng=0)
    step = new[abs(distance + 7) < 1].mean() - new[abs(distance - 7) < 1].mean()
    assert step == pytest.approx(120, rel=0.25)


def test_both_sides_of_a_thin_ring_are_drawn_once():
    image = to_bytes(190 - 120 * np.clip(2.5 - abs(beyond(30)), 0, 1))
    new = 255 * ac.declutter(image, curves=ac.detect_boundaries(image, keep="meaningful"))
    assert new[abs(beyond(30)) < 0.7].mean() == pytest.approx(70, abs=15)


def test_grass_still_goes():
    grass = np.s_[380:500, 430:510]
    detail = np.diff(255 * ac.declutter(camera(), curves=True)[grass]).std()
    assert detail < np.diff(camera()[grass].astype(float)).std() / 10


def test_the_boundaries_of_coins_are_found_again():
    def links(image):
        curves = ac.detect_boundaries(image).curves
        return np.concatenate([np.hstack([curve[:-1], curve[1:]]) for curve in curves])

    image = ac.read_image(data_path("photos/coins.png"))
    new = to_bytes(255 * ac.generate(image, curves=True, rng=0))
    assert ac.compare_segments(links(new), links(image))[2] >= 0.8


def test_true_detects_boundaries_with_the_options_of_the_call():
    image = camera()[60:200, 150:300]
    options = {"epsilon": 1e-3, "mask": np.tri(*image.shape, 60), "min_length": 40}
    found = ac.detect_boundaries(image, **options)
    law = ac.orientation_law(ac.detect_segments(image, **options), curves=found)
    assert np.array_equal(ac.generate(image, curves=True, rng=1, **options), law.image(rng=1))
    new = ac.declutter(image, curves=True, **options)
    assert np.array_equal(new, ac.declutter(image, curves=found, **options))


@pytest.mark.parametrize("amplitude", ["segments", "contrast"])
def test_an_empty_selection_changes_nothing(amplitude):
    image = camera()[60:200, 150:300]
    none, options = ac.detect_boundaries(image)[:0], {"amplitude": amplitude, "rng": 0}
    assert np.array_equal(ac.generate(image, curves=none, **options), ac.generate(image, **options))
    assert np.array_equal(ac.declutter(image, curves=none), ac.declutter(image))


@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (30, 30), (30, 30, 3)])
def test_specks_and_tiny_images(shape):
    for image in np.zeros(shape, np.uint8), np.random.default_rng(0).integers(0, 4, shape) / 2:
        every = ac.detect_boundaries(image, epsilon=1e9, min_length=0, value_range=(0, 255))
        for curves in True, every:
            assert np.isfinite(ac.generate(image, curves=curves)).all()
            assert np.isfinite(ac.declutter(image, curves=curves)).all()


def test_wrong_curves_are_refused():
    segments, other = ac.detect_segments(square()), ac.detect_boundaries(disc(9))
    with pytest.raises(TypeError, match="curves must come from"):
        ac.orientation_law(segments, curves=True)
    for function in ac.generate, ac.declutter:
        with pytest.raises(TypeError, match="got Segments"):
            function(square(), curves=segments)
        with pytest.raises(ValueError, match="same image"):
            function(square(), curves=other)
    with pytest.raises(ValueError, match="continuations have none"):
        law_of(disc(30), detect=ac.detect_continuations).amplitude("contrast")


def test_commands_take_curves(acontrario):
    image = disc(20)
    ac.write_image("disc.png", image)
    assert acontrario("declutter", "disc.png", "-o", "a.tif", "--curves").status == 0
    np.testing.assert_array_equal(ac.read_image("a.tif"), ac.declutter(image, curves=True))
    done = acontrario("generate", "disc.png", "-o", "b.tif", "--curves", "--seed", 1)
    assert "1 curve" in done.messages[0]
    np.testing.assert_array_equal(ac.read_image("b.tif"), ac.generate(image, curves=True, rng=1))


def test_curves_are_the_same_on_cuda(cuda, monkeypatch):
    image = np.hstack([disc(9), disc(9)])
    image[10:38, 50:80] = 20
    segments, curves = ac.detect_segments(image, device="cpu"), ac.detect_edges(image, device="cpu")

    def results(device):
        monkeypatch.setenv("ACONTRARIO_DEVICE", device)
        yield ac.declutter(image, curves=curves)
        for kind in "Q0", "Q":
            law = ac.orientation_law(segments, kind, curves=curves[::-1])
            assert 0 < len(law.segments) < len(segments)
            yield from (law.chance, law.sample(rng=3), law.information(), law.log10_nfa())
            yield law.log10_nfa([[16, 16, 32, 15], [32, 15, 16, 16]], 3, 8)
        yield from map(law.amplitude, ("segments", "contrast"))

    (picture, *found), (expected_picture, *expected) = list(results("cuda")), list(results("cpu"))
    np.testing.assert_allclose(picture, expected_picture, atol=1e-4)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_curve_that_meets_or_skirts_the_border_leaves_no_spot():
    y, x = np.mgrid[:200, :300]
    inside = np.maximum(70 - np.hypot(x - 288, y - 100), 60 - np.hypot(x - 62, y - 100))
    image = (60 + 140 * inside.clip(0, 1)).astype(np.uint8)
    error = abs(255 * ac.declutter(image, curves=True) - image)
    assert error[abs(inside) > 3].max() < 25
