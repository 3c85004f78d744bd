"""Arrays as users hold them."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image
from scenes import camera, square, white_noise

import gpu_acontrario as ac
from gpu_acontrario.backend import cache


def agreement(image, clean=None, **options):
    clean = camera() if clean is None else clean
    return ac.compare_segments(ac.detect_segments(image, **options), ac.detect_segments(clean)).f


def with_outliers(image, value):
    image = image.copy()
    image[400:403, 440:443] = value
    return image


def with_palette(image):
    picture = Image.fromarray(255 - image)
    picture.putpalette(np.arange(255, -1, -1).repeat(3).tolist())
    return picture


class Tensor:
    """What the library uses of a torch tensor that requires a gradient."""

    def __init__(self, array):
        self._array = array

    def __array__(self, *_, **__):
        raise RuntimeError("call detach() first")

    def detach(self):
        return self._array


FORMS = {
    "float 0..1": lambda a: a / 255,
    "float32 0..255": lambda a: a.astype(np.float32),
    "float16": lambda a: a.astype(np.float16),
    "uint16": lambda a: a.astype(np.uint16) * 257,
    "int64": lambda a: a.astype(np.int64),
    "big-endian": lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
    "12-bit, saturated": lambda a: with_outliers(a.astype(np.uint16) * 16, 65535),
    "one channel": lambda a: a[:, :, None],
    "RGB": lambda a: np.dstack([a] * 3),
    "RGBA": lambda a: np.dstack([a] * 3 + [np.full_like(a, 255)]),
    "float RGB": lambda a: np.dstack([a / 255] * 3),
    "PIL": Image.fromarray,
    "PIL palette": with_palette,
    "tensor": lambda a: Tensor(a / 255),
    "lists": lambda a: a.tolist(),
}
RANGES = {
    "heights": lambda a: 1000 + a / 25.5,
    "tiny": lambda a: (a * 4e-9).astype(np.float32),
    "huge": lambda a: a * 1e300,
    "signed": lambda a: (a.astype(np.int16) - 128).astype(np.int8),
    "-1..1": lambda a: a / 127.5 - 1,
    "10-bit": lambda a: a.astype(np.uint16) * 4,
    "a no-data marker": lambda a: with_outliers(1000 + a / 25.5, -3e38),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_picture_in_another_form(form):
    assert agreement(FORMS[form](camera())) >= 0.99


@pytest.mark.parametrize("form", RANGES)
def test_values_of_any_range(form):
    assert agreement(RANGES[form](camera())) >= 0.93


def test_drawings():
    assert agreement(square() > 0, square()) == 1
    sparse = np.pad(square(), 600)
    assert agreement(sparse * 1e-3 + 7, sparse) == 1


@pytest.mark.parametrize(
    ("gain", "offset", "fill"), [(0.04, 1000, 0), (0.04, 0, -9999), (16, 0, 65535)]
)
def test_a_wide_border_of_fill_values_does_not_hide_the_picture(gain, offset, fill):
    image = np.pad(camera() * float(gain) + offset, ((0, 0), (0, 200)), constant_values=fill)
    found = ac.detect_segments(image)
    assert ac.compare_segments(found, ac.detect_segments(camera())).recall > 0.93


@pytest.mark.parametrize("fills", [(-9999,), (65535,), (-9999, -32768), (-9999, 1e20)])
@pytest.mark.parametrize("picture", [camera()[:128, 150:278] / 255, square() / 255])
def test_fills_do_not_hide_a_drawing_nor_each_other(picture, fills):
    image = np.hstack([picture, *(np.full((128, 40), fill) for fill in fills)])
    assert ac.compare_segments(ac.detect_segments(image), ac.detect_segments(picture)).recall > 0.8


@pytest.mark.parametrize("form", ["float 0..1", "float32 0..255", "uint16"])
def test_black_and_white_shapes_are_not_taken_for_fills(form):
    image = np.linspace(50, 80, 300).round().astype(np.uint8) + np.zeros((200, 1), np.uint8)
    image[20:80, 20:120], image[110:180, 150:280] = 0, 255
    assert agreement(FORMS[form](image), image) >= 0.99


@pytest.mark.parametrize("divisor", [3, 5, 6, 7, 9])
def test_a_picture_of_few_levels(divisor):
    assert agreement(camera().astype(np.uint16) // divisor + 1000) > 0.8


@pytest.mark.parametrize("noise", [0, 1e-7, 1e-3])
def test_sparse_content_stands_out_from_noise_and_hot_pixels(noise):
    clean = np.pad(square(), 400)
    image = clean / 255 + np.random.default_rng(0).normal(0, noise, clean.shape)
    image[5, 5], image[9, 800] = 300, -9999
    found = ac.detect_segments(image)
    assert len(found) == 4
    assert (
        ac.compare_segments(found, ac.detect_segments(clean), measure="wholeness", distance=0.2).f
        == 1
    )


def test_rounding_errors_are_not_stretched_into_edges():
    image = np.where(square(), np.nextafter(np.float32(0.7), 1), np.float32(0.7))
    assert len(ac.detect_segments(image.astype(np.float32))) == 0


@pytest.mark.parametrize("wrap", [np.asarray, Image.fromarray, lambda a: a / 255])
@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_in_the_alpha_channel(ink, wrap):
    image = wrap(np.dstack([np.full_like(square(), ink)] * 3 + [square()]))
    expected = ac.detect_segments(square() if ink else ~square())
    np.testing.assert_allclose(ac.detect_segments(image).endpoints, expected.endpoints)


def test_dead_pixels_do_not_break_the_segments(device):
    clean = camera()[60:260, 150:350]
    dead = np.random.default_rng(0).random(clean.shape) < 0.02
    assert agreement(np.where(dead, np.nan, clean), clean, device=device) > 0.9


def test_dead_rows_do_not_break_the_segments():
    image = camera().astype(np.float32)
    image[::7] = np.nan
    assert agreement(image) > 0.85


def test_value_range_overrides_the_rule():
    dim = camera() // 4
    assert agreement(1000 + dim / 10, dim, value_range=(1000, 1025.5)) > 0.99
    assert len(ac.detect_segments(dim, value_range=(0, 63))) > len(ac.detect_segments(dim))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_layouts_give_identical_output(dtype, tmp_path, monkeypatch):
    image = camera().astype(dtype)
    expected = ac.detect_segments(image).endpoints
    np.save(tmp_path / "image.npy", image)
    loaded, load = [], cache.load
    monkeypatch.setattr(cache, "load", lambda name, key: loaded.append(name) or load(name, key))

    for layout in [
        np.asfortranarray(image),
        image[::-1, ::-1].copy()[::-1, ::-1],
        np.pad(image, 7)[7:-7, 7:-7],
        np.load(tmp_path / "image.npy", mmap_mode="r"),
        np.frombuffer(b"\0" + image.tobytes(), dtype, offset=1).reshape(image.shape),
    ]:
        np.testing.assert_array_equal(ac.detect_segments(layout).endpoints, expected)
        np.testing.assert_array_equal(layout, camera())

    assert set(loaded) <= {"_to_grey"}  # the detector itself was not built again


HOLE = np.pad(np.ones((150, 200), bool), ((120, 242), (180, 132)))
NO_DATA = {
    "NaN": lambda a: (np.where(HOLE, np.nan, a), None),
    "infinity": lambda a: (np.where(HOLE, -np.inf, a / 255), None),
    "masked": lambda a: (np.ma.array(np.where(HOLE, 0, a), mask=HOLE), None),
    "masked RGB": lambda a: (np.ma.array(np.dstack([a] * 3), mask=np.dstack([HOLE] * 3)), None),
    "mask": lambda a: (np.where(HOLE, 255, a), ~HOLE),
    "mask with NaN": lambda a: (np.where(HOLE, 255, a), np.where(HOLE, np.nan, 1)),
    "mask of bytes": lambda a: (np.where(HOLE, -9999.0, a), np.uint8(255) * ~HOLE),
}


@pytest.mark.parametrize("form", NO_DATA)
def test_no_data_has_no_segment_in_it_or_along_it(form):
    image, mask = NO_DATA[form](camera())

    segments, clean = ac.detect_segments(image, mask=mask), ac.detect_segments(camera())

    assert not (segments.label_map()[HOLE] >= 0).any()
    assert ac.compare_segments(segments, clean).precision > 0.97
    assert ac.compare_segments(segments, clean).recall > 0.5
    assert np.isfinite(ac.generate(image, mask=mask, rng=0)).all()


@pytest.mark.parametrize(
    "image",
    [white_noise(shape, 0) for shape in [(1, 1), (1, 500), (500, 1), (2, 2)]]
    + [np.full((50, 50), value) for value in (0, 7.5, np.nan, True)],
)
def test_images_with_nothing_in_them(image):
    segments = ac.detect_segments(image)
    assert segments.endpoints.shape == (0, 4)
    assert (segments.label_map() == -1).all()
    assert np.isfinite(ac.generate(image, rng=0)).all()


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((0, 5)), r"\(0, 5\)"),
        (np.zeros((3, 40, 50)), r"\(3, 40, 50\)"),
        (np.zeros((2, 40, 50, 3)), r"\(2, 40, 50, 3\)"),
        (np.zeros(9), r"\(9,\)"),
        (np.zeros((4, 4), complex), "complex"),
        (None, "None"),
        ("photo.jpg", "read_image"),
        (np.broadcast_to(np.uint8(0), (50_000, 50_000)), r"limit of 2\*\*30.*chunks"),
        (np.broadcast_to(np.float16(0), (500_000, 500_000)), r"limit of 2\*\*30.*chunks"),
    ],
)
def test_what_is_no_image_is_refused_with_its_cause(image, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ac.detect_segments(image)


OPTIONS = {
    "epsilon": ([1e-300, 1e300], [0, -1]),
    "min_length": ([0, 1e9], [-1]),
    "scale": ([0.01, 4], [0, 4.1]),
    "sigma_scale": ([0.1, 10], [0, 11]),
    "quantization": ([0, 255], [-1]),
    "tolerance": ([0.01, math.pi / 2], [0, 22.5]),
    "density": ([0, 1], [-0.1, 1.1]),
    "bins": ([1, 65536], [0, 1.5]),
    "tile": ([8, 2**30], [7, 0]),
    "value_range": ([(0, 1e-30), (-1e30, 1e30)], [(1, 1), (0, math.inf), 3]),
    "mask": ([], [np.ones((3, 3))]),
}


@pytest.mark.parametrize("name", OPTIONS)
def test_options_work_to_their_ends_and_no_further(name):
    image, (good, bad) = camera()[100:200, 200:300], OPTIONS[name]
    for value in good:
        assert np.isfinite(ac.detect_segments(image, **{name: value}).log10_nfa).all()
        assert np.isfinite(ac.generate(image, law="P0", **{name: value})).all()
    for value in [*bad, math.nan]:
        with pytest.raises(ValueError, match=name):
            ac.detect_segments(image, **{name: value})


@st.composite
def images(draw):
    """Blocks of any values, so that there are edges, in any layout."""
    dtype = draw(st.sampled_from(["u1", ">u2", "f4", "f8", "?"]))
    channels = draw(st.sampled_from([(), (1,), (3,), (4,)]))
    image = draw(
        arrays.arrays(
            dtype, draw(arrays.array_shapes(min_dims=2, max_dims=2, max_side=6)) + channels
        )
    )
    for axis in 0, 1:
        image = image.repeat(draw(st.integers(1, 24)), axis)
    return draw(st.sampled_from([np.asarray, np.asfortranarray, np.flipud]))(image)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    images(),
    st.sampled_from([0.3, 0.8, 1, 1.7]),
    st.sampled_from([8, 13, 62, None]),
    st.sampled_from(["Q0", "Q"]),
)
def test_any_image_gives_finite_output(image, scale, tile, kind):
    segments = ac.detect_segments(image, scale=scale, tile=tile)
    new = ac.orientation_law(segments, kind).image(rng=0)

    assert np.isfinite(segments.endpoints).all()
    assert ((-np.inf < segments.log10_nfa) & (segments.log10_nfa < 0)).all()
    assert segments.label_map().shape == new.shape == image.shape[:2]
    for picture in new, ac.declutter(image, cell=5), ac.decode(ac.encode(image, scale=scale)):
        assert ((picture >= 0) & (picture <= 1)).all()


def test_kernels_stay_within_their_arrays():
    tests = [
        f"{__file__}::{test.__name__}"
        for test in (
            test_any_image_gives_finite_output,
            test_options_work_to_their_ends_and_no_further,
        )
    ]
    tests.append(
        f"{Path(__file__).with_name('test_codec.py')}::test_fuzzed_numbers_in_a_sound_container"
    )
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "ACONTRARIO_DEVICE": "cpu"}
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", *tests]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout
