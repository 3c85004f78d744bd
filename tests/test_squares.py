"""Black squares: the published values, a brute-force search, noise and planted squares."""

import naive_straight as naive
import numpy as np
import pytest
from test_parity import assert_same_result, on_both

import gpu_acontrario as ac

KEEPS = "exclusive", "maximal", "meaningful"


def speckle(shape=(256, 256), seed=0, p=0.5):
    """False is black."""
    return np.random.default_rng(seed).random(shape) >= p


def blotches(shape, seed):
    rng, image = np.random.default_rng(seed), speckle(shape, seed, 0.3)
    for y, x, height, width in rng.integers(0, [*shape, 9, 9], (7, 4)):
        image[y : y + height, x : x + width] = False
    return image


@pytest.mark.parametrize(
    ("side", "nfa"), [(3, 126.0078125), (4, 0.976699829102), (5, 0.00189256668091)]
)
def test_published_values(side, nfa):
    image = np.ones((256, 256), bool)
    image[10 : 10 + side, 20 : 20 + side] = False

    found = ac.detect_squares(image, p=0.5, side=side, epsilon=200)

    assert 10**found.log10_nfa == pytest.approx([nfa], rel=1e-10)
    assert len(ac.detect_squares(image, p=0.5, side=side)) == (nfa < 1)


@pytest.mark.parametrize("keep", KEEPS)
@pytest.mark.parametrize(("shape", "side"), [((20, 27), None), ((31, 9), None), ((18, 70), 4)])
def test_squares_match_a_brute_force_search(shape, side, keep):
    for seed in range(3):
        image = blotches(shape, seed)
        found = ac.detect_squares(image, keep=keep, side=side, epsilon=30)

        expected = naive.squares(~image, np.mean(~image), 30, keep, side)
        rows = np.column_stack([found.boxes[:, :2] + 0.5, found.side, found.log10_nfa])
        assert expected
        np.testing.assert_allclose(rows, expected, atol=1e-9)
        assert (found.boxes[:, 2:] - found.boxes[:, :2] == found.side[:, None]).all()


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_noise_gives_at_most_epsilon(p):
    images = (speckle((100, 130), seed, p) for seed in range(60))
    assert np.mean([len(ac.detect_squares(image, keep="meaningful")) for image in images]) <= 1


def test_scattered_no_data_does_not_raise_the_false_alarms():
    options = {"side": 4, "epsilon": 0.3, "keep": "meaningful"}
    pairs = ((speckle((128, 128), i), speckle((128, 128), 999 - i, 0.08)) for i in range(200))
    counts = [len(ac.detect_squares(image, mask=usable, **options)) for image, usable in pairs]
    assert np.mean(counts) <= 0.3


FORMS = {
    "bool": lambda a: a,
    "zeros and ones": lambda a: a.astype(np.uint8),
    "16 bits": lambda a: a * np.uint16(3000) + np.uint16(100),
    "float": lambda a: a * 2.0 - 1,
    "rgb": lambda a: np.dstack([a * np.uint8(255)] * 3),
    "fortran": np.asfortranarray,
}


@pytest.mark.parametrize("form", FORMS)
def test_planted_squares_are_found_exactly(form):
    image = speckle()
    image[40:50, 100:110] = image[244:, :12] = False

    found = ac.detect_squares(FORMS[form](image))

    assert found.boxes.tolist() == [[-0.5, 243.5, 11.5, 255.5], [99.5, 39.5, 109.5, 49.5]]
    assert found[1].curves[0, :, 0].tolist() == [99.5, 109.5, 109.5, 99.5, 99.5]
    assert (found[1].p, found[1].image_shape) == (np.mean(~image), image.shape)


def test_no_data_is_not_black():
    image, usable = speckle(), np.ones((256, 256), bool)
    image[40:60, 100:120] = usable[:, :108] = False

    found = ac.detect_squares(image, mask=usable)

    assert (found.boxes[0, 0], found.side[0], found.p) == (107.5, 12, np.mean(~image[usable]))
    for holed in np.ma.array(image, mask=~usable), np.where(usable, image, np.nan):
        assert ac.detect_squares(holed).boxes.tolist() == found.boxes.tolist()


def test_threshold_says_what_is_black():
    image = np.full((60, 60), 200, np.uint8)
    image[5:15, 5:15], image[30:50, 30:50] = 20, 100
    assert ac.detect_squares(image).side.tolist() == [20, 10]
    assert ac.detect_squares(image, threshold=100).side.tolist() == [10]


@pytest.mark.parametrize("keep", KEEPS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (30, 30)])
def test_flat_images_have_no_squares(shape, keep):
    for level in 0, 100.3, np.nan:
        assert ac.detect_squares(np.full(shape, level), keep=keep).boxes.shape == (0, 4)


@pytest.mark.parametrize(
    "option",
    [{"epsilon": 0}, {"keep": "all"}, {"threshold": 300}, {"p": 0}, {"p": 2}, {"side": 0}],
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=f"^{next(iter(option))} must"):
        ac.detect_squares(speckle((20, 30)), **option)


def test_too_many_meaningful_squares_are_refused():
    with pytest.raises(ValueError, match="Keep the maximal ones"):
        ac.detect_squares(np.pad(np.zeros((300, 300)), 50, constant_values=1), keep="meaningful")


@pytest.mark.parametrize("keep", KEEPS)
def test_devices_agree(cuda, keep):
    image = blotches((30, 45), 0) * np.uint8(255)

    found = on_both(ac.detect_squares, image, keep=keep)

    there = ac.detect_squares(cuda.asarray(image), keep=keep)
    assert len(found)
    assert isinstance(there[:2].curves, cuda.xp.ndarray)
    assert_same_result(there, found)


def test_a_side_larger_than_the_image_finds_nothing():
    assert len(ac.detect_squares(np.zeros((20, 20), bool), side=21, p=0.1, threshold=9)) == 0
