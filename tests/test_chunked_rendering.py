"""`generate` and `declutter` in bands give the images that they give in memory."""

import functools
import itertools
import os
import signal
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from loopback import two_workers
from peaks import peak_bytes
from scenes import camera, edge
from scipy import sparse
from scipy.sparse.linalg import spsolve

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.chunked import canvas
from gpu_acontrario.chunked.poisson import Window, inflows
from gpu_acontrario.generative.poisson import Equation
from gpu_acontrario.io.write import write_images
from gpu_acontrario.segments import memory

PHOTO = camera()[40:363, 100:401]
COLOR = np.dstack([PHOTO, PHOTO[::-1], 255 - PHOTO // 2])
UNEVEN = (1, 150, 37, 135), (200, 3, 98)
CLOSE = 1e-4  # at every pixel, which is 80 dB or more
seeded = functools.partial(ac.generate, rng=0)


@pytest.fixture(autouse=True)
def _thin_bands(monkeypatch):
    monkeypatch.setattr(canvas, "BAND_PIXELS", 10_000)


def chunked(image, chunks=UNEVEN):
    return da.from_array(image, (*chunks, -1)[: image.ndim], asarray=False)


def assert_close(lazy, whole):
    assert isinstance(lazy, da.Array)
    computed = lazy.compute()
    assert (
        (lazy.shape, lazy.dtype) == (computed.shape, computed.dtype) == (whole.shape, whole.dtype)
    )
    assert abs(computed - whole).max() < CLOSE


def minus_second_difference(size, boundary):
    steps = np.eye(size) - np.roll(np.eye(size), 1, axis=1)
    steps = steps if boundary == "periodic" else steps[:-1]
    return sparse.csr_array(steps.T @ steps)


@pytest.mark.parametrize("boundary", ["mirror", "periodic"])
@pytest.mark.parametrize("screening", [0.3, 1e-4])
@pytest.mark.parametrize("ends", [(0, 40), (0, 16, 48, 49), (0, 32, 64), (0, 16, 33)])
def test_bands_solve_the_whole_equation(boundary, screening, ends):
    shape = ends[-1], 131
    source = np.random.default_rng(0).normal(size=(shape[0], 1, shape[1])).astype(np.float32)
    matrix = sparse.kronsum(*(minus_second_difference(n, boundary) for n in shape[::-1]))
    matrix += screening * sparse.eye_array(source.size)
    expected = spsolve(matrix.tocsc(), source.ravel().astype(float)).reshape(source.shape)
    equation = Equation(shape, boundary, screening)
    windows = [Window(equation, *span) for span in itertools.pairwise(ends)]
    probes = [[w.top, (w.top + w.bottom) // 2, w.bottom - 1] for w in windows]
    shares = [
        w.share(cpu(), source[w.top : w.bottom].copy(), y)
        for w, y in zip(windows, probes, strict=True)
    ]
    for w, y, share, inflow in zip(windows, probes, shares, inflows(windows, shares), strict=True):
        solved = w.solve(cpu(), source[w.top : w.bottom].copy(), inflow)
        assert abs(solved - expected[w.top : w.bottom]).max() < 1e-5 * abs(expected).max()
        assert abs(w.probe(share, inflow, y) - expected[y]).max() < 1e-5 * abs(expected).max()


@pytest.mark.parametrize("boundary", ["mirror", "periodic"])
@pytest.mark.parametrize(
    ("law", "amplitude"),
    [
        ("Q0", "segments"),
        ("P0", "random"),
        ("Q", "contrast"),
        ("P", "constant"),
        ("Q0", "contrast"),
    ],
)
def test_one_law_and_seed_give_one_image(law, amplitude, boundary):
    fitted = ac.orientation_law(ac.detect_segments(PHOTO), law)
    options = {"amplitude": amplitude, "boundary": boundary, "rng": 3}
    assert_close(fitted.lazy_image(**options), fitted.image(**options))


@pytest.mark.parametrize("chunks", [UNEVEN, (64, 64), (-1, -1)])
def test_generate_does_not_depend_on_the_chunks(chunks, monkeypatch):
    monkeypatch.setattr(canvas, "BAND_PIXELS", 2**20)
    assert_close(ac.generate(chunked(PHOTO, chunks), rng=1), ac.generate(PHOTO, rng=1))


@pytest.mark.parametrize("cell", [2, 16, 23, 300])
@pytest.mark.parametrize("image", [PHOTO, COLOR], ids=["grey", "colour"])
def test_declutter_does_not_depend_on_the_chunks(image, cell):
    assert_close(ac.declutter(chunked(image), cell=cell), ac.declutter(image, cell=cell))


def test_range_and_no_data_are_those_of_the_whole_image():
    heights = 1000 + PHOTO * np.linspace(0.2, 1, len(PHOTO))[:, None]
    heights[100:300, :150] = np.nan
    mask = np.ones(PHOTO.shape, bool)
    mask[:60, 200:] = False
    whole = ac.declutter(heights, mask=mask)
    assert_close(ac.declutter(chunked(heights), mask=mask), whole)
    assert_close(ac.declutter(chunked(np.ma.MaskedArray(heights, ~mask))), whole)
    assert_close(
        ac.generate(heights, mask=chunked(mask), rng=0), ac.generate(heights, mask=mask, rng=0)
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (17, 2), (129, 700)])
def test_thin_and_empty_images(shape):
    image = np.full(shape, 9, np.uint8)
    assert_close(ac.declutter(chunked(image, (7, 99))), ac.declutter(image))
    for options in {"rng": 0}, {"rng": 0, "law": "Q", "boundary": "periodic"}:
        assert_close(ac.generate(chunked(image, (7, 99)), **options), ac.generate(image, **options))


def test_a_wide_soft_edge_across_all_bands():
    image = edge((700, 300), (150, 350), 70, blur=12)
    options = {"scale": 0.2}
    assert ac.detect_segments(image, **options).width.max() > 30
    assert_close(
        ac.declutter(chunked(image, (128, 128)), **options), ac.declutter(image, **options)
    )


def test_multiscale_images_do_not_depend_on_the_chunks():
    image = np.hstack([PHOTO, edge(PHOTO.shape, (150, 160), 70, blur=20, noise=2)])
    assert ac.detect_segments(image, multiscale=True).level.any()
    for function in seeded, ac.declutter:
        got = function(chunked(image, (150, 200)), multiscale=True)
        assert_close(got, function(image, multiscale=True))


@pytest.mark.parametrize("image", [COLOR, np.dstack([0 * COLOR, PHOTO])], ids=["colour", "ink"])
def test_encode_gives_the_bytes_in_memory(image):
    expected = ac.encode(image, quality=3)
    assert ac.encode(chunked(image), quality=3) == expected
    assert ac.encode(image, quality=3, memory=2**20) == expected


def test_encode_keeps_to_its_memory():
    image = np.pad(PHOTO / np.float32(255), ((0, 3000), (0, 1000)))
    ac.encode(image[:400, :400], memory=2**21, device="cpu")  # loads the code
    peak = peak_bytes(lambda: ac.encode(image, memory=2**21, quality=1, device="cpu"))
    assert peak < image.nbytes * 0.8  # LZMA has tables of its own


def test_on_each_device(device, monkeypatch):
    monkeypatch.setattr(canvas, "BAND_PIXELS", 1)
    image = edge((40, 24), (12, 20), 70)
    options = {"law": "Q", "amplitude": "contrast", "boundary": "periodic", "rng": 0}
    whole = ac.generate(image, **options, device="cpu"), ac.declutter(image, device="cpu")
    with dask.config.set(scheduler="sync"):
        assert_close(ac.generate(chunked(image, (-1, -1)), **options, device=device), whole[0])
        assert_close(ac.declutter(chunked(image, (-1, -1)), device=device), whole[1])


@pytest.mark.parametrize("function", [seeded, ac.declutter])
def test_a_limit_on_memory_needs_no_dask(function, monkeypatch):
    monkeypatch.setattr(canvas, "BAND_PIXELS", 2**20)
    monkeypatch.setitem(sys.modules, "dask.array", None)
    assert abs(function(COLOR, memory=2**20) - function(COLOR)).max() < CLOSE


@pytest.mark.parametrize("function", [seeded, ac.declutter])
def test_a_gpu_that_runs_out_of_memory_takes_bands(function, cuda, monkeypatch):
    def transform(backend, name, array, **options):
        if len(array) > 4:  # seams
            raise MemoryError
        return usual(backend, name, array, **options)

    usual, image = type(cuda).transform, edge((70, 24), (12, 20), 70)
    monkeypatch.setattr(type(cuda), "transform", transform)
    monkeypatch.setattr(memory, "LEAST_MEMORY", 1)
    new = function(cuda.asarray(image), device="cuda")
    assert abs(new.get() - function(image, device="cpu")).max() < CLOSE


@pytest.mark.parametrize("function", [ac.generate, ac.declutter])
def test_curves_and_bad_options_are_refused_before_any_pixel_is_read(function):
    unreadable = chunked(PHOTO).map_blocks(lambda block: 1 / 0, meta=PHOTO[:0, :0])
    with pytest.raises(ValueError, match="curves cannot be kept in chunks"):
        function(unreadable, curves=True)
    with pytest.raises(ValueError, match="epsilon"):
        function(unreadable, epsilon=-1)


def test_memory_follows_the_band_and_not_the_image(monkeypatch):
    monkeypatch.setattr(canvas, "BAND_PIXELS", 2**18)
    image = np.pad(PHOTO, ((0, 8000), (0, 723)))
    law = ac.orientation_law(ac.detect_segments(image))
    with dask.config.set(scheduler="sync"):
        law.lazy_image(rng=0).max().compute()  # loads the code
        peak = peak_bytes(lambda: law.lazy_image(rng=0).max().compute())
    assert peak < image.size  # a twelfth of what it takes whole


def test_a_worker_killed_in_mid_run_changes_nothing(tmp_path):
    def kill_once(block, flag, block_id=None):
        if block_id[0] == 4 and not Path(flag).exists():
            Path(flag).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    def fatal(array, name):
        return array.map_blocks(kill_once, str(tmp_path / name), meta=array._meta)

    outputs = [tmp_path / "a.tif", tmp_path / "a.zarr"]
    # Not through the configuration: a client in it cannot be pickled for a restarted worker.
    with two_workers(tmp_path) as client, client.as_current():
        new = seeded(fatal(chunked(PHOTO, (64, -1)), "killed reading"))
        write_images(outputs, fatal(new, "killed writing"), None, None)
    assert len(list(tmp_path.glob("killed *"))) == 2
    for path in outputs:
        assert np.array_equal(ac.read_image(path), seeded(chunked(PHOTO, (64, -1))).compute())
