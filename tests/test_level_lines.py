"""Level lines and their tree."""

import naive_curves as naive
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import gpu_acontrario as ac
from gpu_acontrario.curves import survey


def hills(seed, holes=False):
    """Smooth enough to have no saddle cells, which contourpy settles by another rule."""
    image = gaussian_filter(np.random.default_rng(seed).normal(size=(30, 40)), 3)
    image = (255 * (image - image.min()) / np.ptp(image)).astype(np.float32)
    if holes:
        image[8:12, 10:16] = image[20:, 30:33] = np.nan
    return image


def noise(seed, shape=(14, 17)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def chords(curves):
    """Whichever way the curves run, and wherever they start."""
    pairs = np.concatenate([np.stack([c[1:], c[:-1]], axis=1) for c in curves])
    return np.c_[pairs.mean(axis=1), abs(pairs[:, 1] - pairs[:, 0])]


@pytest.mark.parametrize("holes", [False, True])
def test_lines_are_those_of_contourpy(holes):
    image = hills(0, holes)
    lines = ac.level_lines(image, value_range=(0, 255), level_step=8)

    assert np.unique(lines.level).tolist() == np.arange(4.5, 255, 8).tolist()
    for level in np.unique(lines.level):
        ours, theirs = lines.curves[lines.level == level], naive.contourpy_lines(image, level)
        assert sorted(map(len, ours)) == sorted(map(len, theirs))
        assert abs(chords(ours)[:, None] - chords(theirs)).max(axis=2).min(axis=0).max() < 1e-4


def test_noise_has_the_points_of_contourpy():
    lines = ac.level_lines(noise(0))
    for level in 0.5, 60.5, 127.5, 250.5:
        ours = np.concatenate(list(lines.curves[lines.level == level]))
        theirs = np.concatenate(naive.contourpy_lines(noise(0), level))
        gaps = abs(ours[:, None] - theirs).max(axis=2)
        assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 1e-5


def test_the_saddle_value_settles_an_ambiguous_cell():
    image = np.zeros((4, 4), np.uint8)
    image[1, 1], image[2, 2] = 90, 10  # the saddle is at 9, and the cell's mean at 25
    lines = ac.level_lines(image)
    assert [(lines.level == level).sum() for level in (8.5, 9.5, 10.5)] == [1, 2, 1]


def test_the_dark_side_is_on_the_right():
    step = np.array([[0, 1], [0, 1]], np.uint8)
    assert ac.level_lines(step).curves[0].tolist() == [[0.5, 0], [0.5, 1]]


def test_area_and_centroid_are_the_polygons():
    image = np.zeros((12, 15), np.uint8)
    image[2:7, 3:12] = 1
    for lines in ac.level_lines(image), ac.level_lines(1 - image):
        assert (lines.area[0], *lines.centroid[0]) == pytest.approx((45 - 4 / 8, 7, 4))
        assert lines.length[0] == pytest.approx(24 + 4 * 0.5**0.5)
        assert (lines.curves[0][0] == lines.curves[0][-1]).all()


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_is_that_of_point_in_polygon(seed, device):
    image = noise(seed).astype(np.float32)
    if seed % 2:  # an island in a moat, inside closed lines
        image[[0, -1]] = image[:, [0, -1]] = 0
        image[[1, -2], 1:-1] = image[1:-1, [1, -2]] = 255
        image[[3, 10], 4:12] = image[3:11, [4, 11]] = np.nan
    lines = ac.level_lines(image, value_range=(0, 255), level_step=20, device=device)

    assert (lines.parent == naive.smallest_around(lines.curves, lines.closed, lines.area)).all()
    assert (lines.parent >= 0).sum() > 50
    assert (np.isnan(lines.area) == ~lines.closed).all()


def test_a_negative_has_the_same_lines():
    lines, negative = ac.level_lines(noise(1)), ac.level_lines(255 - noise(1))
    kept = np.sort(lines.length), np.sort(negative.length)
    # A saddle exactly at a level counts as dark in both.
    assert kept[0].sum() == pytest.approx(kept[1].sum(), rel=1e-3)
    assert len(lines) == pytest.approx(len(negative), abs=5)


def test_depth_does_not_multiply_the_levels():
    lines = ac.level_lines(noise(2))
    for image in noise(2).astype(np.uint16) * 257, noise(2) / 255:
        assert np.unique(ac.level_lines(image).level).tolist() == np.unique(lines.level).tolist()


def test_a_pixel_exactly_at_a_level_has_a_loop_of_no_area():
    image = np.ones((3, 3))
    image[1, 1] = 0.5
    lines = ac.level_lines(image, value_range=(0, 255))
    assert (lines.area.tolist(), lines.centroid.tolist()) == ([0], [[1, 1]])


def test_batches_of_levels_change_nothing(monkeypatch):
    whole = ac.level_lines(noise(3))
    monkeypatch.setattr(survey, "_BATCH_MARKS", 500)
    parted = ac.level_lines(noise(3))
    assert (whole.curves.points == parted.curves.points).all()
    assert (whole.parent == parted.parent).all()
