import cv2
import numpy as np
import pytest
from data_folder import data_path
from scenes import camera, edge, square, to_bytes
from scipy import ndimage

import gpu_acontrario as ac


def shapes():
    """A quadrilateral, a disc and a thin line: all outline and no clutter."""
    image = np.full((300, 400), 170, np.uint8)
    cv2.fillPoly(image, [np.array([[50, 30], [190, 50], [170, 200], [30, 150]])], 40, cv2.LINE_AA)
    cv2.circle(image, (300, 130), 60, 230, -1, cv2.LINE_AA)
    cv2.line(image, (40, 240), (300, 270), 30, 3, cv2.LINE_AA)
    return image


def test_there_are_no_halos_and_no_streaks():
    image = shapes()
    flat = ndimage.maximum_filter(image, 11) == ndimage.minimum_filter(image, 11)
    error = abs(255 * ac.declutter(image) - image)[flat]
    assert error.mean() < 1
    assert error.max() < 8  # of steps of 60 to 140


@pytest.mark.parametrize("degrees", [0, 30, 90, 200])
def test_an_edge_runs_through_the_border_and_noise_goes(degrees):
    clean = edge((150, 190), (90, 70), degrees, blur=0.7)
    flat = abs(clean.astype(int) - 130) == 70
    new = 255 * ac.declutter(edge((150, 190), (90, 70), degrees, blur=0.7, noise=5))
    assert abs(new - clean)[ndimage.minimum_filter(flat, 5)].max() < 8


def test_contrast_may_change_along_an_edge():
    image = np.full((100, 600), 40.0)
    image[50:] = np.linspace(90, 250, 600)
    error = abs(255 * ac.declutter(to_bytes(image)) - image)
    assert error[np.r_[:47, 53:100], 20:-20].max() < 4


def test_each_colour_gets_its_own_step():
    image = np.where(square()[:, :, None], [250, 180, 20], [10, 30, 200]).astype(np.uint8)
    new = 255 * ac.declutter(image)
    assert new.shape == image.shape
    np.testing.assert_allclose(new[64, [27, 36, 64]], image[64, [27, 36, 64]], atol=3)


@pytest.mark.parametrize(
    "form", [lambda a: a / 255, lambda a: a.astype(np.uint16) * 257, lambda a: a.astype(np.float32)]
)
def test_a_faint_picture_keeps_its_tones_in_any_type(form):
    faint = square() // 4 + 50
    np.testing.assert_allclose(ac.declutter(form(faint))[64, [10, 64]] * 255, [50, 113], atol=1)


@pytest.mark.parametrize(
    "form", [lambda a: 29000 + 2 * a.astype(np.uint16), lambda a: 36 + a / 127]
)
def test_measurements_in_a_narrow_range_are_stretched(form):
    np.testing.assert_allclose(ac.declutter(form(square()))[64, [10, 64]], [0, 1], atol=0.02)


@pytest.mark.parametrize(
    ("value", "tone"),
    [
        (1.0, 1),
        (0.4, 0.4),
        (51.0, 0.2),
        (np.uint16(13107), 0.2),
        (np.uint8([51, 51, 51, 255]), 0.2),
    ],
)
def test_a_constant_image_keeps_its_tone(value, tone):
    np.testing.assert_allclose(ac.declutter(np.tile(value, (20, 20, 1))), tone, atol=1e-3)


def test_a_thin_line_runs_through_the_border():
    image = np.full((100, 100), 200, np.uint8)
    image[:, 48:53] = 50
    assert (255 * ac.declutter(image))[[0, -1], 50].max() < 65


def test_a_wide_slope_is_not_measured_beyond_the_next_edge():
    image = np.tile(np.arange(0, 240, 8, dtype=np.uint8), (200, 5))
    assert (ac.detect_segments(image).contrast > 100).all()


def test_no_data_is_filled_with_the_tones_around_it():
    image = np.full((200, 200), 0.8)
    image[:20], image[60:170, 50:190] = 0.1, np.nan
    np.testing.assert_allclose(ac.declutter(image)[30:], 0.8, atol=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2, 3), (17, 33, 4)])
def test_tiny_images(shape):
    image = np.full(shape, 51, np.uint8)
    if len(shape) == 3:
        image[0, 0, 0] = 52
    np.testing.assert_allclose(ac.declutter(image), 0.2, atol=0.005)
    np.testing.assert_allclose(ac.decode(ac.encode(image)), 0.2, atol=0.02)


def test_the_same_on_cuda(cuda):
    image = np.dstack([camera()[100:170, 200:290], camera()[101:171, 200:290], np.eye(70, 90)])
    image[:20, :40] = np.nan
    on_device = ac.declutter(cuda.asarray(image), device="cuda")
    np.testing.assert_allclose(on_device.get(), ac.declutter(image, device="cpu"), atol=1e-4)
    data = ac.encode(image, device="cpu")
    assert ac.encode(image, device="cuda") == data
    np.testing.assert_allclose(
        ac.decode(data, device="cuda"), ac.decode(data, device="cpu"), atol=1e-4
    )


def test_york_keeps_its_segments_and_its_tones():
    scores = []
    for path in sorted(data_path("york").glob("*.jpg"))[::4]:
        image = ac.read_image(path)
        new, segments, data = (
            to_bytes(255 * ac.declutter(image)),
            ac.detect_segments(image),
            ac.encode(image),
        )
        f, coded_f = (
            ac.compare_segments(ac.detect_segments(a), segments).f
            for a in (new, to_bytes(255 * ac.decode(data)))
        )
        scores.append([f, cv2.PSNR(new, image), coded_f, -len(data)])
    assert (np.mean(scores, axis=0) >= [0.93, 23, 0.9, -3500]).all()


def test_grass_goes():
    image = ac.read_image(data_path("photos/grass.png"))
    far = ndimage.distance_transform_edt(ac.detect_segments(image).label_map() < 0) > 5
    before, after = (
        np.hypot(*np.gradient(a))[far].mean() for a in (image / 255, ac.declutter(image))
    )
    assert after < before / 5


@pytest.mark.parametrize("contrast", [25, 60, 150])
def test_generate_can_keep_each_contrast(contrast, device):
    image = np.full((90, 120), 50, np.uint8)
    image[:, 60:] += contrast
    new = 255 * ac.generate(image, amplitude="contrast", rng=0, device=device)
    assert new[:, 64].mean() - new[:, 55].mean() == pytest.approx(contrast, rel=0.2)


def test_a_field_has_no_contrast_to_keep():
    law = ac.orientation_law(ac.detect_segments(ac.orientation_field(square())))
    with pytest.raises(ValueError, match="not a field"):
        law.image(amplitude="contrast")


def test_cell_is_checked():
    with pytest.raises(ValueError, match="cell"):
        ac.declutter(square(), cell=0)
