"""Each stage gives the same bits on CUDA as on the CPU, and leaves CuPy's arrays on the GPU."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scenes import scene

import gpu_acontrario as ac
from gpu_acontrario.backend import cuda as cuda_backend
from gpu_acontrario.backend import devices
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Kernel
from gpu_acontrario.segments import proposal
from gpu_acontrario.segments.merge import Workspace
from gpu_acontrario.segments.ownership import NOBODY, share_out

REAL_TEAM_SIZE = cuda_backend.TEAM_SIZE


def assert_same_bits(got, expected):
    got = cpu().asarray(got)
    np.testing.assert_array_equal(got, expected, strict=True)
    assert (np.signbit(got) == np.signbit(expected)).all()


def assert_same_result(got, expected):
    assert type(got) is type(expected)
    for name, value in vars(expected).items():
        if isinstance(value, np.ndarray):
            assert_same_bits(getattr(got, name), value)
        else:
            assert getattr(got, name) == value


def on_both(function, *args, **options):
    """Check that the devices agree, and give the result."""
    got, expected = (function(*args, device=device, **options) for device in ("cuda", "cpu"))
    (assert_same_bits if isinstance(expected, np.ndarray) else assert_same_result)(got, expected)
    return expected


def test_tails(cuda):
    rng = np.random.default_rng(0)
    n = np.floor(10 ** rng.uniform(0, 6, 600))
    k = np.floor(rng.uniform(-0.05, 1.05, 600) * n)
    p = np.r_[0, 1, 1e-300, 10 ** rng.uniform(-6, 0, 597)]

    assert np.isfinite(on_both(ac.log10_binomial_tail, n, k, p)).sum() > 400
    assert (on_both(ac.inverse_binomial_tail, n, np.minimum(k, n), p) > 0).sum() > 400


def test_tails_among_the_smallest_floats(cuda):
    assert (on_both(ac.log10_binomial_tail, np.arange(1000, 1100), 3, 0.5) < 0).any()
    assert on_both(ac.inverse_binomial_tail, 1, 1, 10 ** np.linspace(-323, -300, 200)).all()


def test_tails_broadcast_over_both_kinds_of_array(cuda):
    n, k = np.array([[10], [20]]), np.arange(5)

    tails = ac.log10_binomial_tail(cuda.asarray(n), k, 0.25)

    assert isinstance(tails, cuda.xp.ndarray)
    assert_same_bits(tails, ac.log10_binomial_tail(n, k, 0.25, device="cpu"))
    assert on_both(ac.log10_binomial_tail, [], [], 0.5).shape == (0,)
    with pytest.raises(ValueError, match=r"p must be in \[0, 1\], got 2"):
        ac.log10_binomial_tail(cuda.asarray(n), k, 2)


@pytest.mark.parametrize("scale", [1, 0.8, 0.3, 1.7])
def test_field(cuda, scale):
    assert on_both(ac.orientation_field, scene(70, 90), scale=scale).codes.any()


def with_holes(image):
    image = image.astype(np.float32)
    image[10:20, 30:50], image[40, 5] = np.nan, np.inf
    return image


FORMS = {
    "rgb": lambda a: np.dstack([a, a[::-1], a[:, ::-1]]),
    "rgba": lambda a: np.dstack([a, a[::-1], a[:, ::-1], a]),
    "float": lambda a: a / 255,
    "12 bits": lambda a: a.astype(np.uint16) * 16,
    "big-endian": lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
    "bool": lambda a: a > 110,
    "sparse": lambda a: (a == a.max()) * 7.0,
    "no-data": with_holes,
    "masked": lambda a: np.ma.masked_greater(a, 150),
    "fortran": np.asfortranarray,
    "strided": lambda a: a[::-1, ::2],
}


@pytest.mark.parametrize("form", FORMS)
def test_field_of_any_array(cuda, form):
    assert on_both(ac.orientation_field, FORMS[form](scene(70, 90)), scale=0.8).codes.any()


@pytest.mark.parametrize("view", [np.s_[::-1, ::2], np.s_[5:60, 7:80, :3], np.s_[:, :, 1]])
def test_field_of_a_masked_view_on_the_gpu(cuda, view):
    image = FORMS["rgba"](scene(70, 90))
    mask = np.random.default_rng(0).random(image[view].shape[:2]) > 0.01

    field = ac.orientation_field(cuda.asarray(image)[view], mask=mask)

    expected = ac.orientation_field(image[view], mask=mask, device="cpu")
    assert_same_result(field, expected)
    assert_same_bits(field.magnitude, expected.magnitude)
    np.testing.assert_array_equal(field.angle.get(), expected.angle, strict=True)


def test_field_from_angles(cuda):
    rng = np.random.default_rng(0)
    angle, magnitude = rng.uniform(-10, 10, (40, 50)), rng.uniform(0, 9, (40, 50))
    angle[3], magnitude[5], magnitude[7] = np.nan, 0, np.inf

    assert on_both(ac.OrientationField.from_angles, angle, magnitude).codes.any()
    assert on_both(ac.OrientationField.from_angles, angle).codes.any()


@pytest.mark.parametrize(
    "options",
    [{}, {"tile": None}, {"tile": 8}, {"scale": 1, "tolerance": 0.6, "min_length": 12, "bins": 7}],
    ids=str,
)
def test_segments(cuda, options):
    assert len(on_both(ac.detect_segments, scene(), **options)) > 20


def test_segments_in_teams_of_the_real_size(cuda, monkeypatch):
    monkeypatch.setattr(cuda_backend, "TEAM_SIZE", REAL_TEAM_SIZE)
    assert len(on_both(ac.detect_segments, FORMS["rgb"](scene(60, 330)))) > 10


def test_segments_when_workers_share_blocks_and_reuse_scratch(cuda, monkeypatch):
    monkeypatch.setattr(cuda_backend, "_RESIDENT_BLOCKS", 2)
    monkeypatch.setattr(cuda_backend, "_SCRATCH_BYTES", 50_000)
    assert len(on_both(ac.detect_segments, scene(330, 500), tile=16)) > 20


def test_segments_of_large_components_in_several_batches(cuda, monkeypatch):
    monkeypatch.setattr(proposal, "BATCH", 7)
    workspaces = []
    monkeypatch.setattr(
        proposal,
        "Workspace",
        lambda **arrays: workspaces.append(Workspace(**arrays)) or workspaces[-1],
    )
    y, x = np.mgrid[:300, :500]
    arcs = 127 + 127 * np.sin(np.hypot(x - 250, y + 400) / 12)

    assert len(on_both(ac.detect_segments, arcs.astype(np.uint8))) > 10
    assert int(workspaces[0].reserved[0]) > 0  # some were too large for a thread's scratch


@pytest.mark.parametrize("shape", [(1, 1), (1, 200), (200, 1), (2, 2), (90, 90)])
def test_no_segments(cuda, shape):
    assert len(on_both(ac.detect_segments, np.full(shape, 9, np.uint8))) == 0


def test_scores(cuda):
    rng = np.random.default_rng(0)
    field = ac.orientation_field(scene(), scale=0.8, device="cpu")
    ends, width = rng.uniform(-30, 200, (200, 4)), rng.uniform(0.1, 9, 200)

    scores = on_both(ac.score_rectangles, field, ends, width, precision=rng.uniform(0.01, 0.5, 200))

    assert scores.n_aligned.any()
    assert len(on_both(ac.score_rectangles, field, np.empty((0, 4)), 1)) == 0


def test_owner_maps(cuda):
    rng = np.random.default_rng(0)
    columns = rng.uniform(-10, 130, (60, 4)), rng.uniform(1, 9, 60), rng.integers(9, size=60) * -1.0

    got, expected = (
        share_out(backend, *map(backend.asarray, columns), 0.8, (75, 101)).owners
        for backend in (cuda, cpu())
    )

    assert_same_bits(got, expected)
    assert NOBODY in expected
    assert len(np.unique(expected)) > 40


@pytest.mark.parametrize("choice", ["auto", "cpu", "cuda"])
def test_results_live_where_the_input_does(cuda, choice):
    expected = ac.detect_segments(scene(), device="cpu")

    segments = ac.detect_segments(cuda.asarray(scene()), device=choice)

    assert isinstance(ac.detect_segments(scene(), device=choice).endpoints, np.ndarray)
    for array in segments.endpoints, segments.log10_nfa, segments.length, segments.angle:
        assert isinstance(array, cuda.xp.ndarray)
    assert_same_result(segments, expected)
    assert_same_result(segments[segments.width > 3], expected[expected.width > 3])
    assert_same_result(segments[[2, -1]], expected[[2, -1]])
    assert_same_result(segments[::-2], expected[::-2])


class Foreign:
    """Another library's array, which shows only these attributes of a CuPy array."""

    def __init__(self, array, *names):
        self.array = array
        vars(self).update({name: getattr(array, name) for name in names})


@pytest.mark.parametrize("dlpack", [(), ("__dlpack__", "__dlpack_device__")])
def test_arrays_of_other_gpu_libraries(cuda, dlpack):
    image = Foreign(cuda.asarray(scene()), "__cuda_array_interface__", *dlpack)

    segments, tails = ac.detect_segments(image), ac.log10_binomial_tail(image, 3, 0.5, device="cpu")

    assert isinstance(segments.endpoints, cuda.xp.ndarray)
    assert_same_result(segments, ac.detect_segments(scene(), device="cpu"))
    assert_same_bits(tails, ac.log10_binomial_tail(scene(), 3, 0.5, device="cpu"))


@pytest.mark.parametrize("form", ["rgb", "float"])
def test_no_pixels_cross_to_or_from_the_host(stand_in, form):
    pixels = FORMS[form](scene(500, 700))
    image = importlib.import_module("cupy").asarray(pixels)
    stand_in.clear()

    field = ac.orientation_field(image, scale=0.8)
    segments = ac.detect_segments(field)
    ac.score_rectangles(field.angle, segments.endpoints, segments.width)

    # Filter tables grow with the sides, and guessing a range of values takes a bounded sample.
    assert 0 < max(transfer.size for transfer in stand_in) <= 20_000


def test_a_host_image_crosses_once(stand_in):
    image = scene(500, 700)

    ac.detect_segments(image)

    assert [transfer for transfer in stand_in if transfer.size > 20_000] == [("device", image.size)]


def test_every_kernel_has_run_on_cuda(launched_kernels):
    """If this fails, add a test with the `device` or `cuda` fixture that reaches the kernel."""
    root = Path(ac.__file__).parent
    files = [path for path in root.rglob("*.py") if "@kernel" in path.read_text("utf-8")]
    names = (".".join(path.relative_to(root.parent).with_suffix("").parts) for path in files)
    values = (value for name in names for value in vars(importlib.import_module(name)).values())
    kernels = {value for value in values if isinstance(value, Kernel)}
    kernels.discard(devices._add_up)  # the self-test, which runs before any test

    missing = sorted(f"{k.body.__module__}.{k.name}" for k in kernels - launched_kernels)

    assert len(kernels) > 15
    assert not missing, "\n".join(missing)
