import collections
import math
from pathlib import Path

import naive
import numpy as np
import pytest
from command_line import command_fixture, table  # noqa: F401
from data_folder import data_path
from scenes import camera, edge, square, to_bytes, white_noise
from scipy.special import erf

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.core.field import TOLERANCE, FieldOptions
from gpu_acontrario.core.result import columns
from gpu_acontrario.segments.level import ImageLevel, Search
from gpu_acontrario.segments.multiscale.join import join
from gpu_acontrario.segments.multiscale.pieces import Pieces, Stage, scored, take
from gpu_acontrario.segments.multiscale.pyramid import detect_on_pyramid, level_shapes
from gpu_acontrario.segments.proposal import GrowthOptions


def detect(image, **options):
    return ac.detect_segments(image, multiscale=True, **options)


def soft_edge(shape, degrees, contrast, noise, seed=0):
    """Blurred with a sigma of 4, through the middle."""
    sharp = edge(shape, (shape[1] / 2, shape[0] / 2), degrees, blur=4)
    grain = np.random.default_rng(seed).normal(0, noise, shape)
    return to_bytes(128 + (sharp - 130.0) * contrast / 140 + grain)


def mixed_scene():
    """A broken bar, and a soft edge that is sharp in the middle."""
    image = soft_edge((90, 500), 0, 28, 0)
    image[30:45, 100:400], image[45:, 100:400] = 200, 60
    image[8:28, 20:280] = 220
    image[8:28, 100:102] = 140
    return image


def stage_of(image):
    settings = FieldOptions(0.8, 0.6, 2 / math.sin(TOLERANCE))
    level = ImageLevel(cpu(), image, settings, GrowthOptions(TOLERANCE, 0.7, 1024, 62))
    return Stage(cpu(), level, 0, 1 / 8, -14.0)


def distances(points, ends):
    """From complex points to a segment."""
    a, b = complex(*ends[:2]), complex(*ends[2:])
    return abs(points - (a + np.clip(((points - a) / (b - a)).real, 0, 1) * (b - a)))


@pytest.mark.parametrize(
    ("shape", "depth"),
    [((1, 1), 1), ((255, 255), 1), ((32, 256), 2), ((480, 640), 3), ((4000, 6000), 6)],
)
def test_the_tests_of_all_levels_count(shape, depth):
    assert len(level_shapes(shape)) == depth
    fields = [math.prod(math.ceil((size >> i) * 0.8) for size in shape) for i in range(depth)]
    found = detect(np.zeros(shape, np.uint8))
    assert len(found) == 0
    assert 10**found.log10_n_tests == pytest.approx(sum(11 * pixels**2.5 for pixels in fields))


def test_counts_and_nfa_are_those_of_each_segments_own_level():
    image = np.vstack([camera()[100:260, :301], soft_edge((81, 301), 3, 24, 3)])
    found, level = detect(image), image.astype(float)

    assert set(found.level) == {0, 1}
    assert (np.diff(found.log10_nfa) >= 0).all()
    assert (found.log10_nfa < 0).all()
    for depth in range(2):
        angle = ac.orientation_field(level, scale=0.8, value_range=(0, 255)).angle
        for i in np.flatnonzero(found.level == depth):
            ends, p = (found.endpoints[i] + 0.5) / 2**depth - 0.5, found.precision[i]
            inside = naive.inside(angle.shape, ends, found.width[i] / 2**depth, 0.8)
            n = inside.sum()
            k = (naive.gap(angle[inside], naive.direction(ends)) <= p * math.pi).sum()
            assert (found.n_pixels[i], found.n_aligned[i]) == (n, k)
            tail = naive.log10_tail(int(n), int(k), p)
            assert found.log10_nfa[i] == pytest.approx(found.log10_n_tests + tail)
        level = level[:240, :300].reshape(120, 2, 150, 2).mean(axis=(1, 3)) if not depth else None
    owners = naive.owners((193, 241), found, 0.8)
    assert found.n_owned.tolist() == [(owners == i).sum() for i in range(len(found))]


def test_noise_has_no_segments():
    assert sum(len(detect(white_noise((400, 600), seed))) for seed in range(10)) <= 1


@pytest.mark.parametrize(
    ("degrees", "contrast", "noise"),
    [(0, 20, 10), (0, 140, 5), (0.4, 50, 2), (1, 50, 20), (1.5, 140, 20), (-2, 80, 10)],
)
def test_a_long_soft_edge_is_one_segment(degrees, contrast, noise):
    found = detect(soft_edge((300, 6000), degrees, contrast, noise))

    assert len(found) == 1
    assert found.length[0] > 5950
    x, y = found.endpoints[0].reshape(2, 2).T
    np.testing.assert_allclose(y - 150, (x - 3000) * math.tan(math.radians(degrees)), atol=1)


def test_a_crumb_on_a_soft_edge_does_not_cut_it():
    image = soft_edge((200, 2000), 0, 20, 3)
    image[96:100, 1000:1016], image[100:104, 1000:1016] = 148, 108
    assert len(ac.detect_segments(image)) > 0
    found = detect(image)
    assert len(found[found.length > 1950]) == 1


@pytest.mark.parametrize("degrees", [0, 17, 45])
def test_a_sharp_edge_is_placed_on_the_finest_level(degrees):
    found = detect(edge((700, 700), (350.3, 350.3), degrees, noise=2))

    assert found.level.tolist() == [0]
    ends = found.endpoints.view(complex) - (350.3 + 350.3j)
    assert abs((ends * np.exp(-1j * math.radians(degrees))).imag).max() < 0.1


@pytest.mark.parametrize("steps", [(60, 60), (20, 20), (120, 20), (80, -80)])
@pytest.mark.parametrize(("degrees", "blur"), [(0, 0.5), (8, 1), (45, 0.7)])
def test_two_parallels_stay_two(degrees, blur, steps):
    y, x = np.indices((600, 600)) - 300.2
    across = y * math.cos(math.radians(degrees)) - x * math.sin(math.radians(degrees))
    first, second = (erf((across + side) / (blur * 2**0.5)) / 2 for side in (3.5, -3.5))
    grain = np.random.default_rng(0).normal(0, 1, across.shape)

    found = detect(to_bytes(128 + steps[0] * first + steps[1] * second + grain))

    assert len(found) == 2
    assert found.length.min() > 580
    ends = (found.endpoints.view(complex) - (300.2 + 300.2j)) * np.exp(-1j * math.radians(degrees))
    np.testing.assert_allclose(np.sort(ends.imag.mean(axis=1)), [-3.5, 3.5], atol=0.5)


@pytest.mark.parametrize(("gap", "count"), [(3, 1), (12, 1), (150, 2)])
def test_a_thin_line_is_joined_across_a_short_gap(gap, count):
    image = np.full((31, 600), 200, np.uint8)  # too low to be halved
    image[15:17, 20:250] = image[15:17, 250 + gap : 590] = 40
    assert len(ac.detect_segments(image)) == 4
    assert len(detect(image)) == 2 * count


def test_dashes_too_weak_alone_add_up_to_a_line():
    image = np.full((31, 20_000), 200, np.uint8)
    image[15:17, np.arange(20_000) % 12 > 3] = 100
    assert len(ac.detect_segments(image)) == 0
    found = detect(image)
    assert len(found) == 2
    assert found.length.min() > 19_950


def test_a_shallow_corner_is_not_straightened():
    y, x = np.indices((400, 1200))
    found = detect(to_bytes(130 + 70 * erf(y - 200 - 0.03 * abs(x - 600))))
    points = np.linspace(*found.endpoints.view(complex).T, 20)
    assert abs(points.imag - 200 - 0.03 * abs(points.real - 600)).max() < 1.5
    assert found.length.sum() > 1150


@pytest.mark.parametrize("radius", [100, 180, 280])
def test_the_sides_of_a_disc_do_not_overshoot(radius):
    y, x = np.indices((600, 600))
    disc = to_bytes(128 + 100 * np.clip(2 * (np.hypot(x - 300.3, y - 299.6) - radius), -1, 1))
    one, many = (
        abs(abs(found.endpoints.view(complex) - (300.3 + 299.6j)) - radius).max()
        for found in (ac.detect_segments(disc), detect(disc))
    )
    assert many < one + 0.7


@pytest.mark.parametrize("thickness", [1, 2, 3])
def test_thin_dashes_keep_both_their_sides(thickness):
    image = np.full((300, 900), 255, np.uint8)
    for row in range(8):
        image[20 + 33 * row :][:thickness, np.arange(900) % (50 + row) < 30] = 0
    assert ac.compare_segments(detect(image), ac.detect_segments(image)).recall > 0.99


def test_a_soft_edge_survives_on_both_sides_of_a_sharp_part():
    found = detect(mixed_scene())
    middle = found[(abs(found.endpoints[:, 1::2] - 45) < 2).all(axis=1)]
    order = np.argsort(middle.endpoints[:, 0])
    assert middle.level[order].tolist() == [1, 0, 1]
    assert 470 < middle.length.sum() < 500


@pytest.mark.parametrize(("period", "slope"), [(4.7, 0.05), (7, 0.3), (9.4, 0.3)])
def test_fine_stripes_give_no_moire(period, slope):
    y, x = np.indices((600, 1100))
    found = detect(to_bytes(128 + 120 * np.sin(2 * math.pi * (x + slope * y) / period)))
    assert len(found) > 200
    assert not found.level.any()


def test_no_edge_is_reported_twice():
    found = detect(camera())
    for i, ends in enumerate(found.endpoints):
        points = np.linspace(complex(*ends[:2]), complex(*ends[2:]), 20)
        others = np.flatnonzero(np.cos(found.angle - found.angle[i]) > 0.97)
        near = [distances(points, found.endpoints[j]) < 2 for j in others if j != i]
        assert np.any(near, axis=0).mean() < 0.5


def test_joining_does_not_depend_on_the_order():
    stage = stage_of(camera())
    found = stage.pixels.detect(Search(5, 0.0, -14.0, -4.0))
    pieces = Pieces(*found, np.zeros(len(found.width), np.int32))
    shuffled = take(pieces, np.random.default_rng(0).permutation(len(found.width)))

    one, other = (sorted(join(stage, p).endpoints.tolist()) for p in (pieces, shuffled))

    assert len(one) < len(found.width) - 50
    assert one == other


def test_pieces_stay_apart_where_the_joined_rectangle_is_less_meaningful():
    image = np.full((40, 200), 200, np.uint8)
    image[20:, :100] = 50
    stage = stage_of(image)
    pieces = scored(stage, np.array([[2, 19.5, 98, 19.5], [101, 19.5, 190, 19.5]]), np.full(2, 2.5))
    turned = scored(stage, pieces.endpoints[:, [2, 3, 0, 1]].copy(), pieces.width)
    pieces = min(pieces, turned, key=lambda p: p.log10_tail[0])
    assert len(join(stage, pieces).width) == 2
    image[20:] = 50
    assert len(join(stage_of(image), pieces).width) == 1


def test_each_level_is_asked_only_a_few_times():
    calls = collections.Counter()

    class Counting:
        def __init__(self, level):
            self.level, self.shape, self.scale = level, level.shape, level.scale

        def halved(self):
            return Counting(self.level.halved())

        def __getattr__(self, name):
            calls[self.shape] += 1
            return getattr(self.level, name)

    found = detect_on_pyramid(cpu(), Counting(stage_of(camera()).pixels), TOLERANCE, 1.0, 0.0)
    np.testing.assert_array_equal(found.endpoints, detect(camera()).endpoints)
    assert list(calls) == level_shapes(camera().shape)
    assert max(calls.values()) <= 6


@pytest.mark.parametrize("scene", [mixed_scene, lambda: camera()[100:164, 100:360]])
def test_devices_and_threads_agree(cuda, scene):
    ac.set_threads(1)
    try:
        expected = detect(scene(), device="cpu")
    finally:
        ac.set_threads(None)
    for device in "cpu", "cuda":
        for name, column in columns(detect(scene(), device=device)).items():
            np.testing.assert_array_equal(column, getattr(expected, name), err_msg=name)


def test_a_blank_image_on_each_device(device):
    assert detect(np.zeros((32, 256), np.uint8), device=device).endpoints.shape == (0, 4)


@pytest.mark.parametrize("contrast", [24, 140])
def test_no_data_is_neither_crossed_nor_outlined(contrast):
    image, mask = soft_edge((200, 2000), 1, contrast, 3), np.ones((200, 2000), bool)
    mask[:, 900:1100] = mask[150:, :400] = False

    found = detect(np.where(mask, image, 0).astype(np.uint8), mask=mask)

    spans = np.sort(np.sort(found.endpoints[:, ::2], axis=1), axis=0)
    np.testing.assert_allclose(spans, [[0, 900], [1100, 2000]], atol=30)
    holed = detect(np.where(mask, image, np.nan), value_range=(0, 255))
    np.testing.assert_array_equal(holed.endpoints, found.endpoints)


def test_min_length_applies_to_whole_segments():
    found = detect(camera())
    long = detect(camera(), min_length=40)
    np.testing.assert_array_equal(long.endpoints, found[found.length >= 40].endpoints)


@pytest.mark.parametrize(
    "options",
    [
        {"scale": 0.01},
        {"scale": 0.4},
        {"scale": 2},
        {"epsilon": 1e30},
        {"epsilon": 1e-30},
        {"tolerance": 0.01},
        {"tolerance": math.pi / 2},
        {"density": 0},
        {"tile": None},
    ],
)
def test_any_options_give_sound_segments(options):
    found = detect(camera(), **options)
    assert all(np.isfinite(column).all() for column in columns(found).values())
    assert (found.log10_nfa < math.log10(found.epsilon)).all()
    assert (found.n_owned_aligned <= found.n_owned).all()


def test_refusals():
    with pytest.raises(ValueError, match="multiscale needs an image"):
        detect(ac.orientation_field(square()))
    with pytest.raises(ValueError, match="multiscale must be True or False"):
        ac.detect_segments(square(), multiscale="no")


def test_an_edge_that_only_coarse_levels_see_is_generated_and_rebuilt():
    image = soft_edge((200, 600), 0, 20, 3)
    assert len(ac.detect_segments(image)) == 0

    def step(picture):
        return 255 * (picture[88:92].mean() - picture[109:113].mean())

    assert step(ac.generate(image, multiscale=True, rng=0)) > 60
    for picture in (
        ac.generate(image, multiscale=True, amplitude="contrast", rng=0),
        ac.declutter(image, multiscale=True, cell=128),
        ac.decode(ac.encode(image, multiscale=True, quality=9)),
    ):
        assert step(picture) == pytest.approx(20, abs=7)


def test_a_wide_edge_does_not_outshine_a_sharp_one():
    image = np.vstack([soft_edge((200, 600), 0, 20, 3), np.full((100, 600), 40, np.uint8)])
    assert sorted(detect(image).level) == [0, 2]
    rows = ac.generate(image, multiscale=True, rng=0).mean(axis=1)
    assert rows[88] - rows[112] < 1.5 * (rows[195] - rows[205])


def test_yorks_labels():
    paths = sorted(data_path("york").glob("*.jpg"))[1::6]
    scores = np.zeros((2, 2))
    for path in paths:
        labels = np.loadtxt(path.with_suffix(".csv"), delimiter=",", skiprows=1)
        for row, multiscale in enumerate([False, True]):
            found = ac.detect_segments(ac.read_image(path), multiscale=multiscale)
            for column, measure in enumerate(["coverage", "wholeness"]):
                scores[row, column] += ac.compare_segments(found, labels, measure=measure).f
    assert ((scores[1] - scores[0]) / len(paths) > [0.01, 0.04]).all()


def test_the_commands_take_the_flag(acontrario):
    image = soft_edge((200, 600), 0, 20, 3)
    ac.write_image("a.png", image)

    rows = table(acontrario("segments", "a.png", "--multiscale").out.splitlines())

    np.testing.assert_allclose(rows[:, :4], detect(image).endpoints, atol=0.01)
    for command, suffix in ("generate", "png"), ("declutter", "png"), ("encode", "acs"):
        seed = ["--seed", 0] * (command == "generate")
        one, many = (Path(f"{command}{i}.{suffix}") for i in range(2))
        assert acontrario(command, "a.png", "-o", one, *seed).status == 0
        assert acontrario(command, "a.png", "-o", many, *seed, "--multiscale").status == 0
        assert one.read_bytes() != many.read_bytes()
