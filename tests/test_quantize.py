"""Grey-level quantisation."""

import cv2
import numpy as np
import pytest
from scenes import camera

import gpu_acontrario as ac

STRIPES = np.repeat([40.0, 110, 200], 40) * np.ones((90, 1))


def noisy(image, deviation):
    return image + np.random.default_rng(0).normal(0, deviation, image.shape)


def n_tones(image):
    return len(np.unique(image))


@pytest.mark.parametrize("method", ["auto", "valleys"])
@pytest.mark.parametrize(
    ("gain", "dtype"), [(1, np.uint8), (257, np.uint16), (1 / 255, np.float32)]
)
def test_noisy_flat_tones_come_back_clean(method, gain, dtype):
    image = (noisy(STRIPES, 6).round() * gain).astype(dtype)
    new = ac.quantize(image, method=method, epsilon=0.01)
    assert new.dtype == np.float32
    assert n_tones(new) == 3
    assert abs(255 * new - STRIPES).max() < 0.5


def test_an_unusual_range_is_stretched_and_its_clipped_tails_make_no_tone():
    assert n_tones(ac.quantize(noisy(STRIPES, 6) * 1e-3 - 5e4)) == 3
    given = ac.quantize(noisy(STRIPES, 6) - 1000, value_range=(-1000, -745))
    assert abs(255 * given - STRIPES).max() < 0.5


@pytest.mark.parametrize("method", ["modes", "maximal", "valleys"])
def test_each_piece_becomes_its_mean(method):
    image = camera()
    counts = np.bincount(image.ravel(), minlength=256)
    pieces = (
        ac.segment_histogram(counts)
        if method == "valleys"
        else ac.detect_modes(counts, keep=method).intervals
    )
    labels = np.digitize(image, np.unique(np.add(pieces, (0, 1))))
    new = ac.quantize(image, method=method)
    for label in np.unique(labels):
        assert np.allclose(255 * new[labels == label], image[labels == label].mean())


def test_photographs_keep_their_look_with_few_tones_whatever_their_size_or_comb():
    image = camera()
    combed = image // 4 * 4
    squeezed = (image * 0.8).astype(np.uint8)  # every fourth level is doubled
    large = cv2.resize(image, None, fx=6, fy=6, interpolation=cv2.INTER_NEAREST)
    for picture in image, combed, squeezed, large:
        new = ac.quantize(picture)
        assert 4 <= n_tones(new) <= 10
        assert np.std(255 * new - picture) <= 16
    assert n_tones(ac.quantize(combed, method="valleys")) > 30


def test_a_faint_picture_without_valleys_is_not_flattened():
    ramp = noisy(np.linspace(100, 125, 200) * np.ones((50, 1)), 3)
    assert np.corrcoef(ac.quantize(ramp).ravel(), ramp.ravel())[0, 1] > 0.85


@pytest.mark.parametrize("method", ["auto", "valleys", "modes", "maximal"])
def test_tiny_constant_and_missing_images(method):
    assert ac.quantize(np.uint8([[51]]), method=method).tolist() == [[np.float32(0.2)]]
    assert (ac.quantize(np.full((9, 9, 3), 255, np.uint8), method=method) == 1).all()
    assert np.isnan(ac.quantize(np.full((3, 3), np.nan), method=method)).all()
    assert np.array_equal(ac.quantize(np.eye(9, dtype=bool), method=method), np.eye(9))


def test_an_image_of_few_levels_is_kept():
    labels = np.arange(12, dtype=np.uint8).reshape(3, 4)
    assert np.allclose(255 * ac.quantize(labels), labels)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_devices_agree_and_ignore_what_is_masked(device, dtype):
    image = noisy(STRIPES[:16, ::4], 3).astype(dtype)
    mask = None if dtype == np.uint8 else STRIPES[:16, ::4] < 200
    new = ac.quantize(image, mask=mask, method="modes", device=device)
    assert np.array_equal(
        new, ac.quantize(image, mask=mask, method="modes", device="cpu"), equal_nan=True
    )
    if mask is not None:
        assert np.array_equal(np.isnan(new), ~mask)
        assert np.array_equal(
            new[:, :20],
            ac.quantize(image[:, :20], method="modes", value_range=(0, 255), device="cpu"),
        )


def test_refusals():
    with pytest.raises(ValueError, match="method must be"):
        ac.quantize(STRIPES, method="otsu")
    with pytest.raises(ValueError, match="no pixels"):
        ac.quantize(np.zeros((0, 3)))
