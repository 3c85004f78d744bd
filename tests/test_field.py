import math

import naive
import numpy as np
import pytest
from scenes import camera, white_noise

import gpu_acontrario as ac

THRESHOLD = 5.22625185951


@pytest.mark.parametrize("shape", [(70, 45), (3, 5)])
@pytest.mark.parametrize("scale", [1, 0.8, 0.5, 0.37, 1.6])
def test_field_matches_the_definition(shape, scale):
    image = white_noise(shape, 0)
    gx, gy = naive.gradient(naive.scaled(image, scale))
    magnitude = np.hypot(gx, gy)

    field = ac.orientation_field(image, scale=scale)

    defined, clear = magnitude > THRESHOLD, abs(magnitude - THRESHOLD) > 1e-3
    assert np.array_equal(np.isnan(field.angle)[clear], ~defined[clear])
    np.testing.assert_allclose(field.magnitude[clear], (magnitude * defined)[clear], atol=0.005)
    assert (naive.gap(field.angle, np.arctan2(gx, -gy))[defined & clear] < 7e-5).all()


def test_a_field_of_angles_survives_the_round_trip(device):
    angle = ac.orientation_field(camera()[100:140, 200:260]).angle
    again = ac.OrientationField.from_angles(angle, device=device).angle
    np.testing.assert_array_equal(again, angle)


def test_options_of_images_are_refused_with_a_field():
    with pytest.raises(ValueError, match="scale applies to images"):
        ac.detect_segments(ac.orientation_field(camera()), scale=0.5)
    with pytest.raises(ValueError, match="image_shape"):
        ac.OrientationField.from_angles(np.zeros((8, 8)), scale=0.5)


def test_own_angles_wrap_and_magnitudes_keep_their_unit():
    angle = np.array([[7.0, -4.0, np.nan, 1.0]])
    field = ac.OrientationField.from_angles(angle, [[2e-6, 1e-6, 1e-6, 0]])
    expected = [[7 - math.tau, math.tau - 4, np.nan, np.nan]]
    np.testing.assert_allclose(field.angle, expected, atol=1e-4)
    np.testing.assert_allclose(field.magnitude, [[2e-6, 1e-6, 0, 0]], rtol=1e-4)


def test_detecting_on_the_field_is_detecting_on_the_image():
    direct = ac.detect_segments(camera())
    field = ac.orientation_field(camera(), scale=0.8)
    np.testing.assert_array_equal(ac.detect_segments(field).endpoints, direct.endpoints)

    own = ac.OrientationField.from_angles(
        field.angle, field.magnitude.astype(float) * 1e-50, image_shape=(512, 512), scale=0.8
    )
    assert ac.compare_segments(ac.detect_segments(own), direct, distance=0.1).f > 0.99


@pytest.mark.parametrize(
    ("angle", "magnitude", "cause"),
    [
        (np.full((4, 4), 90), 1, "radians"),
        (np.zeros(4), 1, "shape"),
        (np.zeros((4, 4)), np.ones((3, 4)), "magnitude"),
        (np.zeros((4, 4)), -1, "negative"),
    ],
)
def test_bad_fields_are_refused(angle, magnitude, cause):
    with pytest.raises(ValueError, match=cause):
        ac.OrientationField.from_angles(angle, magnitude)
