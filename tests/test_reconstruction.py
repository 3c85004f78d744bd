import naive
import numpy as np
import pytest
from data_folder import data_path
from scenes import camera, edge, square, to_bytes
from scipy import fft, ndimage

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.generative.divergence import divergence
from gpu_acontrario.generative.poisson import Equation


def polar(gx, gy):
    return np.arctan2(gx, -gy), np.hypot(gx, gy)


@pytest.mark.parametrize("boundary", ["mirror", "periodic"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (35, 12), (5, 131)])
def test_the_result_is_the_least_squares_image(shape, boundary, device):
    gx, gy = np.random.default_rng(0).normal(size=(2, *shape))
    image = ac.reconstruct(*polar(gx, gy), boundary=boundary, device=device)
    expected = naive.least_squares_image(gx, gy, boundary == "periodic")
    np.testing.assert_allclose(image, expected, atol=5e-5)


def solve_by_transform(source, boundary, screening):
    periodic = boundary == "periodic"
    rows, columns = (
        2 - 2 * np.cos((1 + periodic) * np.pi * np.arange(n) / n) for n in source.shape
    )
    divisor = rows[:, None] + columns + screening
    divisor[0, 0] = np.inf
    there, back = (fft.fft2, fft.ifft2) if periodic else (fft.dctn, fft.idctn)
    return back(there(source.astype(float)) / divisor).real


def assert_solves(source, boundary, screening, tolerance=1e-5):
    """`source` has shape (h, channels, w)."""
    equation = Equation(source.shape[::2], boundary, screening)
    image = equation.solve(cpu(), source.copy())
    for channel in range(source.shape[1]):
        expected = solve_by_transform(source[:, channel], boundary, screening)
        assert abs(image[:, channel] - expected).max() <= tolerance * np.ptp(expected)


@pytest.mark.parametrize("boundary", ["mirror", "periodic"])
@pytest.mark.parametrize("screening", [0, 128**-2])
@pytest.mark.parametrize("shape", [(3001, 257), (64, 4099)])
def test_low_frequencies_keep_their_precision(shape, screening, boundary):
    angle = np.random.default_rng(0).uniform(0, 4, shape).astype(np.float32)
    source = divergence(cpu(), angle, np.ones_like(angle), boundary)
    # A periodic image loses its slope, so its range is small beside the drift from rounding.
    assert_solves(source, boundary, screening, 2e-4 if boundary == "periodic" else 1e-5)


@pytest.mark.parametrize("boundary", ["mirror", "periodic"])
@pytest.mark.parametrize("screening", [0, 128**-2, 0.5])
def test_the_last_slab_may_have_any_height_and_rows_any_width(screening, boundary):
    rng = np.random.default_rng(0)
    for height in range(1, 36):
        width = rng.choice([1, 2, 3, 7, 39, 40, 41, 79, 80, 81, 255, 256, 257, 300])
        source = rng.normal(size=(height, 3, width))
        source -= source.mean(axis=(0, 2), keepdims=True)
        assert_solves(source.astype(np.float32), boundary, screening)


def test_a_step_across_a_periodic_border_keeps_its_precision():
    source = np.zeros((4000, 1, 8), np.float32)
    source[0], source[-1] = 1, -1
    assert_solves(source, "periodic", 0)


@pytest.mark.parametrize("shape", [(32, 48), (31, 45)])
def test_the_spectral_operator_is_exact_on_waves(shape, device):
    y, x = np.indices(shape)
    wx, wy = 2 * np.pi * 3 / shape[1], 2 * np.pi * 2 / shape[0]
    slope = np.cos(wx * x - wy * y + 1)
    field = polar(wx * slope, -wy * slope)
    image = ac.reconstruct(*field, boundary="periodic", operator="spectral", device=device)
    assert abs(image - np.sin(wx * x - wy * y + 1)).max() < 1e-13

    u, v = wx / 2 * (x + 0.5), wy / 2 * (y + 0.5)
    field = polar(-wx / 2 * np.sin(u) * np.cos(v), -wy / 2 * np.cos(u) * np.sin(v))
    image = ac.reconstruct(*field, operator="spectral", device=device)
    assert abs(image - np.cos(u) * np.cos(v)).max() < 1e-13


def test_the_spectral_operator_is_the_real_part_of_the_formula():
    gx, gy = np.random.default_rng(0).normal(size=(2, 8, 10))
    w1, w2 = np.meshgrid(*(2 * np.pi * fft.fftfreq(n) for n in (10, 8)))
    spectrum = -1j * (w1 * fft.fft2(gx) + w2 * fft.fft2(gy)) / np.maximum(w1**2 + w2**2, 1e-9)
    image = ac.reconstruct(*polar(gx, gy), boundary="periodic", operator="spectral")
    np.testing.assert_allclose(image, fft.ifft2(spectrum).real, atol=1e-13)


def test_an_image_comes_back_from_its_field_in_place():
    original = ndimage.gaussian_filter(camera().astype(float), 3)
    field = ac.orientation_field(original, quantization=0, value_range=(0, 255))
    error = ac.reconstruct(field.angle, field.magnitude) - (original - original.mean())
    assert error.std() < 0.3  # half a pixel's shift would make it 1.3


@pytest.mark.parametrize("operator", ["difference", "spectral"])
def test_unknown_values_ask_for_no_gradient(operator):
    angle, amplitude = np.random.default_rng(0).random((2, 9, 9))
    holes = np.eye(9, dtype=bool)
    expected = ac.reconstruct(angle, amplitude * ~holes, operator=operator)
    for field in (
        (np.where(holes, np.nan, angle), amplitude),
        (angle, np.ma.array(amplitude, mask=holes)),
    ):
        np.testing.assert_allclose(ac.reconstruct(*field, operator=operator), expected, atol=1e-6)


@pytest.mark.parametrize("boundary", ["mirror", "periodic"])
@pytest.mark.parametrize("amplitude", ["segments", "constant", "random"])
def test_generate_is_its_stages_on_any_device(amplitude, boundary, device):
    image, style = camera()[100:190, 200:310], {"amplitude": amplitude, "boundary": boundary}
    law = ac.orientation_law(ac.detect_segments(image, scale=0.9))

    new = ac.generate(image, rng=5, scale=0.9, device=device, **style)

    assert (new.shape, new.dtype) == (image.shape, np.float32)
    assert 0 <= new.min() < 0.35 < 0.65 < new.max() <= 1
    np.testing.assert_allclose(new, law.image(rng=5, **style), atol=1e-4)
    plain = ac.reconstruct(law.sample(rng=5), law.amplitude(amplitude, rng=5), boundary=boundary)
    assert np.corrcoef(new.ravel(), plain.ravel())[0, 1] > 0.97


@pytest.mark.parametrize("boundary", ["mirror", "periodic"])
@pytest.mark.parametrize(("kind", "amplitude"), [("Q0", "segments"), ("P0", "contrast")])
def test_an_image_is_made_of_the_sample_of_its_seed(kind, amplitude, boundary):
    segments = ac.detect_segments(camera(), multiscale=True)
    law = ac.orientation_law(segments[::-1], kind)
    field = law.sample(rng=5), law.amplitude(amplitude)
    u = solve_by_transform(divergence(cpu(), *field, boundary)[:, 0], boundary, 128**-2)
    knee = min(1.5 * np.sqrt((u[::3, ::3] ** 4).sum() / (u[::3, ::3] ** 2).sum()), 800)
    expected = u / 255 if amplitude == "contrast" else u / (2 * np.hypot(u, knee))

    new = law.image(rng=5, amplitude=amplitude, boundary=boundary)

    assert abs(new - (0.5 + expected).clip(0, 1)).max() < 2e-5


def test_seeds_decide_the_image():
    assert np.array_equal(ac.generate(square(), rng=1), ac.generate(square(), rng=1))
    assert not np.array_equal(ac.generate(square(), rng=1), ac.generate(square(), rng=2))
    rng = np.random.default_rng(1)
    assert not np.array_equal(ac.generate(square(), rng=rng), ac.generate(square(), rng=rng))


def round_trip(image, law="Q0"):
    new = to_bytes(255 * ac.generate(image, law=law, rng=0))
    return ac.compare_segments(ac.detect_segments(new), ac.detect_segments(image))


def test_q0_keeps_the_segments_and_p0_loses_them():
    kept = round_trip(camera())
    assert kept.f > 0.84
    assert round_trip(camera(), "P0").recall < 0.6 * kept.recall


def test_one_wide_edge_does_not_fade_the_rest():
    wide = edge((512, 300), (150, 0), 90, blur=8)
    assert round_trip(np.hstack([camera(), wide])).recall > 0.8


def test_a_large_photograph_keeps_its_segments():
    assert round_trip(ac.read_image(data_path("large/berlin_cathedral.jpg"))).f > 0.8


@pytest.mark.parametrize("option", ["law", "amplitude", "boundary", "rng", "device", "colour"])
def test_bad_options_are_named(option):
    with pytest.raises((TypeError, ValueError), match=option):
        ac.generate(square(), **{option: "wrong"})
