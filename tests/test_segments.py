import math

import cv2
import naive
import numpy as np
import pytest
from data_folder import data_path
from scenes import camera, edge, square, to_bytes, white_noise

import gpu_acontrario as ac
from gpu_acontrario.segments.detect import TILE

SEAM = 2 * TILE / 0.8  # in the image


def test_the_square_without_scaling():
    segments = ac.detect_segments(square(), scale=1)

    sides = [
        [31.5, 32.5, 31.5, 94.5],
        [32.5, 95.5, 94.5, 95.5],
        [94.5, 31.5, 32.5, 31.5],
        [95.5, 94.5, 95.5, 32.5],
    ]
    np.testing.assert_allclose(sorted(segments.endpoints.tolist()), sides, atol=1e-9)
    np.testing.assert_allclose(segments.log10_nfa, -45.3172266471, rtol=1e-11)
    assert segments.width.tolist() == [1] * 4
    assert segments.contrast.tolist() == [255] * 4
    assert segments.n_pixels.tolist() == segments.n_aligned.tolist() == [63] * 4


def test_the_square_at_the_default_scale():
    segments = ac.detect_segments(square())
    left = segments[int(np.argmin(segments.endpoints[:, [0, 2]].sum(axis=1)))]
    np.testing.assert_allclose(left.endpoints, [[31.5276, 33.125, 31.5292, 94.375]], atol=1e-3)
    np.testing.assert_allclose(left.width, 2.5016, atol=1e-3)


@pytest.mark.parametrize(("scale", "expected"), [(0.8, 14.1053119688), (1, 14.58774249)])
def test_number_of_tests(scale, expected):
    assert ac.detect_segments(camera(), scale=scale).log10_n_tests == pytest.approx(expected, 1e-9)


def aligned(angles, ends, p):
    """The counts that a direction in float32 can give."""
    excess = naive.gap(angles, naive.direction(ends)) - p * math.pi
    return range((excess < -2e-6).sum(), (excess < 2e-6).sum() + 1)


def test_counts_and_nfa_match_the_definition():
    segments, field = ac.detect_segments(camera()), ac.orientation_field(camera(), scale=0.8)
    angle, owners = field.angle, naive.owners(field.shape, segments, 0.8)

    assert len(segments) > 200
    assert (np.diff(segments.log10_nfa) >= 0).all()
    assert (segments.precision < 1 / 8).any()
    for i, (ends, p) in enumerate(zip(segments.endpoints, segments.precision, strict=True)):
        inside = naive.inside(field.shape, ends, segments.width[i], 0.8)
        n, k = int(segments.n_pixels[i]), int(segments.n_aligned[i])
        assert n == inside.sum()
        assert k in aligned(angle[inside], ends, p)
        tail = naive.log10_tail(n, k, p)
        assert segments.log10_nfa[i] == pytest.approx(segments.log10_n_tests + tail, abs=1e-9)
        assert segments.n_owned[i] == (owners == i).sum()
        assert segments.n_owned_aligned[i] in aligned(angle[owners == i], ends, 1 / 8)


def test_any_rectangles_are_scored_by_the_definition():
    rng = np.random.default_rng(0)
    field = ac.OrientationField.from_angles(rng.uniform(-4, 4, (40, 50)))
    ends, widths = rng.uniform(-20, 70, (200, 4)), rng.uniform(0.1, 12, 200)

    scores = ac.score_rectangles(field, ends, widths, precision=1 / 4)

    for i in range(200):
        angles = field.angle[naive.inside(field.shape, ends[i], widths[i])]
        k = (naive.gap(angles, naive.direction(ends[i])) <= math.pi / 4).sum()
        assert (scores.n_pixels[i], scores.n_aligned[i]) == (len(angles), k)


def test_scoring_the_detections_gives_their_nfa():
    s, field = ac.detect_segments(camera()), ac.orientation_field(camera(), scale=0.8)
    scores = ac.score_rectangles(field, s.endpoints, s.width, precision=s.precision)
    np.testing.assert_allclose(scores.log10_nfa, s.log10_nfa, atol=1e-9)


@pytest.mark.parametrize(("blur", "noise"), [(0.5, 0), (0.5, 3), (3, 0), (3, 1)])
@pytest.mark.parametrize("degrees", [0, 0.3, 2, 17, 45, 63.4, 89.7, 90, 135, 180, 226, 270, 301])
def test_a_long_edge_is_one_segment(degrees, blur, noise):
    # It passes through a corner of four tiles, so the level ones run along a seam.
    image = edge((620, 620), (2 * SEAM, 2 * SEAM), degrees, blur, noise)

    segments = ac.detect_segments(image)

    assert len(segments) == 1
    assert segments.length[0] > 610
    assert naive.gap(segments.angle[0], np.radians(degrees) + np.array([0, np.pi])).min() < 0.005


@pytest.mark.parametrize("scale", [1, 0.8, 0.5, 1.5])
@pytest.mark.parametrize("column", [60, 62, 63, 77, 78, 79, 124, 155])
def test_a_step_is_found_between_its_columns(column, scale):
    image = np.zeros((200, 200), np.uint8)
    image[:, column:] = 200
    xs = ac.detect_segments(image, scale=scale).endpoints[:, [0, 2]]
    np.testing.assert_allclose(xs, [[column - 0.5] * 2], atol=0.1)


def test_the_darker_side_is_on_the_right():
    image = np.zeros((60, 60), np.uint8)
    image[:30] = 200
    x1, _, x2, _ = ac.detect_segments(image).endpoints[0]
    assert x1 < x2  # walking east on the screen, the right is below


def test_an_edge_of_20000_pixels():
    segments = ac.detect_segments(edge((40, 20_000), (0, 19.5), 0))
    assert len(segments) == 1
    assert segments.length[0] > 19_990
    assert -1e5 < segments.log10_nfa[0] < -1e4


def test_white_noise_gives_no_more_than_epsilon():
    assert np.mean([len(ac.detect_segments(white_noise((512, 512), i))) for i in range(20)]) <= 1


def test_stripes_and_ramps_lose_nothing():
    y, x = np.indices((300, 300))
    assert len(ac.detect_segments(to_bytes(x // 3 % 2 * 255))) == 99
    assert np.isfinite(ac.detect_segments(to_bytes((x // 2 + y // 2) % 2 * 255)).width).all()
    ramp = ac.detect_segments(x * 10.0, value_range=(0, 255))
    assert len(ramp) == 1
    assert ramp.n_pixels[0] > 0.95 * 240 * 240


def test_a_slanted_ramp_is_cut_into_pieces_that_follow_its_level_lines():
    y, x = np.indices((1200, 1200))
    segments = ac.detect_segments((x + y) * 10.0, value_range=(0, 255))
    assert len(segments) > 10
    assert (naive.gap(segments.angle, 3 * np.pi / 4) < np.pi / 8).all()


def test_a_spiral_is_followed_all_the_way():
    z = np.tensordot([1j, 1], np.indices((800, 800)) - 400, 1)
    image = to_bytes(128 + 100 * np.tanh(3 * np.sin(abs(z) / 4 - np.angle(z))))
    assert (
        ac.compare_segments(ac.detect_segments(image), ac.detect_segments(image, tile=None)).f > 0.9
    )


@pytest.mark.parametrize("degrees", range(0, 360, 7))
def test_a_line_one_pixel_thick_is_whole_past_a_corner_of_four_tiles(degrees):
    step = np.exp(1j * np.radians(degrees))
    line = (60 + 61j + np.arange(-12, 13) * step / max(abs(step.real), abs(step.imag))).round()
    angle = np.full((124, 124), np.nan)
    angle[line.imag.astype(int), line.real.astype(int)] = np.angle(step)

    segments = ac.detect_segments(ac.OrientationField.from_angles(angle), density=0.3)

    assert len(segments) == 1
    assert segments.length[0] > 21


@pytest.mark.parametrize("tolerance", [0.05, 0.15, 0.25, np.pi / 8])
def test_tiles_keep_the_short_sides_of_small_squares(tolerance):
    board = np.kron(np.indices((30, 30)).sum(axis=0) % 2, np.full((7, 7), 255)).astype(np.uint8)
    tiled, plain = (ac.detect_segments(board, tolerance=tolerance, tile=t) for t in (62, None))
    assert len(tiled) >= 0.9 * len(plain) > 0


@pytest.mark.parametrize("degrees", range(10, 90, 10))
def test_a_wide_tolerance_finds_both_sides_of_a_thin_jagged_line(degrees):
    end = 10 + 10j + 150 * np.exp(1j * np.radians(degrees))
    image = cv2.line(np.zeros((200, 200), np.uint8), (10, 10), (int(end.real), int(end.imag)), 255)
    assert (ac.detect_segments(image, scale=1, tolerance=1.0).length > 140).sum() == 2


@pytest.mark.parametrize("blur", [1, 2, 4])
def test_the_sides_of_a_soft_polygon_are_found_whole(blur):
    corners = 400 + 400j + 300 * np.exp(1j * (0.1 + np.arange(16) * np.pi / 8))
    corners = np.column_stack([corners.real, corners.imag])
    image = cv2.fillPoly(np.zeros((800, 800)), [corners.round().astype(int)], 150)
    noise = np.random.default_rng(0).normal(50, 2, image.shape)
    sides = np.hstack([corners, np.roll(corners, 1, axis=0)])
    found = ac.detect_segments(to_bytes(cv2.GaussianBlur(image, (0, 0), blur) + noise))
    assert ac.compare_segments(found, sides, measure="wholeness").f > 0.85


def test_more_candidates_than_expected_are_all_kept(monkeypatch):
    from gpu_acontrario.segments import proposal

    expected = ac.detect_segments(camera())
    monkeypatch.setattr(proposal, "_expected_candidates", lambda *_: 3)
    np.testing.assert_array_equal(ac.detect_segments(camera()).endpoints, expected.endpoints)


def test_epsilon_and_min_length_only_select():
    everything = ac.detect_segments(camera())
    long = ac.detect_segments(camera(), min_length=30)
    np.testing.assert_array_equal(long.endpoints, everything[everything.length >= 30].endpoints)
    strict = ac.detect_segments(camera(), epsilon=1e-20)
    assert 0 < len(strict) < len(everything)
    assert strict.log10_nfa.max() < -20


def test_selections_keep_their_context():
    segments = ac.detect_segments(camera())
    for rows in slice(5), [0, 1, 2, 3, 4], np.arange(len(segments)) < 5, np.where(np.ones(5)):
        top = segments[rows]
        np.testing.assert_array_equal(top.endpoints, segments.endpoints[:5])
        assert (top.image_shape, top.log10_n_tests) == ((512, 512), segments.log10_n_tests)
    assert len(segments[-1]) == 1
    assert len(segments[[]]) == 0
    with pytest.raises(IndexError):
        segments[len(segments)]
    with pytest.raises(TypeError, match=r"\.endpoints"):
        np.asarray(segments)


def test_labels_are_the_rows_of_the_result():
    segments = ac.detect_segments(camera())[::-2]
    expected = np.full((512, 512), -1)
    for i, (ends, width) in enumerate(zip(segments.endpoints, segments.width, strict=True)):
        expected[naive.inside((512, 512), ends, max(width, 1), offset=0)] = i  # the last is best
    labels = segments.label_map()
    assert (labels != expected).sum() <= 2  # equal NFAs may tie
    assert np.unique(labels).tolist() == list(range(-1, len(segments)))


def test_the_published_order_gives_the_published_output():
    found = ac.detect_segments(ac.read_image(data_path("photos/chairs.pgm")), tile=None)
    published = np.loadtxt(data_path("photos/chairs.lsd.txt"))[:, :4]
    assert ac.compare_segments(found, published).f >= 0.98


def test_tiles_agree_with_lsd_on_york():
    scores = []
    for path in sorted(data_path("york").glob("*.jpg"))[::4]:
        found = ac.detect_segments(ac.read_image(path))
        lsd = np.loadtxt(data_path(f"lsd16/{path.stem}.csv"), delimiter=",", skiprows=1)[:, :4]
        scores.append(
            [ac.compare_segments(found, lsd, measure=m).f for m in ("coverage", "wholeness")]
        )
    assert (np.mean(scores, axis=0) >= [0.97, 0.94]).all()
