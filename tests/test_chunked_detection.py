"""Detection in blocks, by Dask or by a plain loop, against detection in memory."""

import contextlib
import os
import signal
from types import SimpleNamespace

import dask
import dask.array as da
import numpy as np
import pytest
from data_folder import data_path
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import two_workers
from peaks import peak_bytes
from scenes import camera, edge, to_bytes
from subprocesses import run

import gpu_acontrario as ac
from gpu_acontrario.backend.cuda import CudaBackend
from gpu_acontrario.backend.devices import cpu, on_gpu
from gpu_acontrario.chunked.crossing import Crossing
from gpu_acontrario.segments import memory

LEAST = 2**20


def assert_same(got, expected):
    assert type(got) is ac.Segments
    for name, value in vars(expected).items():
        np.testing.assert_array_equal(cpu().asarray(getattr(got, name)), value, name, strict=True)


def check(image, chunks, **options):
    """Check that a chunking gives the result in memory, and give that."""
    expected = ac.detect_segments(image, **options)
    assert_same(ac.detect_segments(da.from_array(image, chunks), **options), expected)
    return expected


def holed():
    """Floats with lone pixels of no-data, which are filled, and a hole, which is not."""
    image = camera()[:511, :509] / np.float32(300)
    image[np.random.default_rng(0).random(image.shape) < 0.01] = np.nan
    image[120:140, 100:300] = np.inf
    return image


# The same segments


@pytest.mark.parametrize(
    "chunks",
    [128, (200, 171), (-1, 130), ((1, 300, 0, 11, 200), (255, 2, 255)), (40, 512), -1],
    ids=str,
)
def test_any_chunking_gives_the_segments_in_memory(chunks):
    assert len(check(camera(), chunks)) > 200


def test_a_photograph():
    assert len(check(ac.read_image(data_path("large/berlin_cathedral.jpg")), (1777, 911))) > 1000


@pytest.mark.parametrize(
    "options",
    [
        {"scale": 1},
        {"scale": 1.7, "tile": 20, "min_length": 9},
        {"scale": 0.3, "sigma_scale": 0.1, "tile": 8, "epsilon": 1e4},
        {"density": 0, "tolerance": 0.6, "quantization": 0.5, "bins": 3},
        {"value_range": (20, 180), "tile": 300},
    ],
    ids=str,
)
def test_options(options):
    assert len(check(camera(), (150, 131), **options)) > 20


def test_every_level_of_a_pyramid_with_odd_sides_and_no_data():
    soft = edge((903, 909), (450, 450), 70, blur=45, noise=2)
    image = soft + np.pad(holed() * 60, ((0, 392), (0, 400)))
    image[-2, ::5] = image[::7, -2] = np.nan
    assert check(image, 260, multiscale=True).level.max() >= 2


def _faint_marks():
    """Noise and little else: the grey range comes from the values that stand out."""
    image = np.random.default_rng(0).normal(size=(1300, 1300)).astype(np.float32)
    image[100:109] += np.linspace(30, 90, 1300, dtype=np.float32)
    return image


def _ink():
    """Black, with the picture in alpha. The first block alone would look like a black image."""
    image = np.zeros((512, 512, 4), np.uint8)
    image[200:, :, 3] = camera()[200:]
    return image


FORMS = {
    "no-data": holed,
    "colour": lambda: np.dstack([camera(), camera().T, camera()[::-1], camera()]),
    "masked": lambda: np.ma.masked_less(camera(), 12),
    "dark in places": lambda: (camera() * np.geomspace(1, 100, 512)).astype(">u2"),
    "bool": lambda: camera() > 100,
    "faint marks": _faint_marks,
    "ink": _ink,
}


@pytest.mark.parametrize("form", FORMS)
def test_grey_levels_are_the_whole_images(form):
    image = FORMS[form]()
    expected = check(image, (170, 190, 1)[: image.ndim])

    assert len(expected) >= 2
    assert_same(ac.detect_segments(image, memory=4 * LEAST), expected)


@pytest.mark.parametrize("chunked", ["image", "mask", "both"])
def test_masks(chunked):
    mask = np.random.default_rng(0).random((512, 512)) > 0.01
    mask[:, 250:270] = False
    image = camera() if chunked == "mask" else da.from_array(camera(), 200)

    got = ac.detect_segments(image, mask=mask if chunked == "image" else da.from_array(mask, 177))

    assert_same(got, ac.detect_segments(camera(), mask=mask))


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.tuples(st.integers(1, 400), st.integers(1, 400)),
    st.sampled_from([0.05, 0.5, 0.8, 1, 1.3]),
    st.integers(8, 70),
)
def test_any_shape_in_a_plain_loop(shape, scale, tile):
    image, options = camera()[-shape[0] :, -shape[1] :], {"scale": scale, "tile": tile}
    assert_same(
        ac.detect_segments(image, memory=LEAST, **options), ac.detect_segments(image, **options)
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 2), (300, 300)])
def test_no_segments(shape):
    assert len(check(np.full(shape, 9, np.uint8), 128)) == 0


@pytest.mark.parametrize(("degrees", "through"), [(8, (2000, 310)), (0, (0, 309.5))])
def test_a_long_edge_crosses_many_chunks_whole(degrees, through):
    """The level one runs along a border between blocks."""
    found = check(edge((620, 4000), through, degrees, blur=2, noise=3), 150)
    assert found.length[0] > 3950


def test_a_ramp_too_large_for_one_task_is_one_segment():
    y, x = np.mgrid[:500, :1500]
    ramp = np.clip(y - 0.1 * x, 50, 250).astype(np.float32)
    expected = ac.detect_segments(ramp, value_range=(0, 30))

    got = ac.detect_segments(ramp, value_range=(0, 30), memory=2 * LEAST)

    assert len(got) == len(expected) == 1
    assert got.n_pixels[0] == expected.n_pixels[0] > 150_000
    np.testing.assert_allclose(got.endpoints, expected.endpoints, atol=1e-6)


def test_a_spiral_too_large_for_one_task_is_cut_nearly_as_in_memory():
    y, x = np.mgrid[-800:800, -800:800]
    spiral = to_bytes(127 + 127 * np.sin(np.hypot(x, y) / 4 + np.arctan2(y, x)))

    got, expected = ac.detect_segments(spiral, memory=32 * LEAST), ac.detect_segments(spiral)

    assert ac.compare_segments(got, expected).f > 0.995
    assert ac.compare_segments(got, expected, measure="wholeness").f > 0.98


def test_the_limit_on_pixels_is_for_a_block_and_not_the_image(monkeypatch):
    expected = ac.detect_segments(camera())
    for module in "core.image", "segments.memory":
        monkeypatch.setattr(f"gpu_acontrario.{module}.MAX_PIXELS", 400**2)
    with pytest.raises(ValueError, match="Process it in chunks"):
        ac.detect_segments(camera())

    assert_same(ac.detect_segments(da.from_array(camera(), 200)), expected)
    assert_same(ac.detect_segments(camera(), memory=2 * LEAST), expected)


# Memory


def test_memory_is_bounded():
    image = np.tile(camera(), (5, 5))
    peaks = []
    for limit in None, 8 * LEAST:
        ac.detect_segments(image[:600], memory=limit, device="cpu")  # loads the code
        peaks.append(peak_bytes(lambda m=limit: ac.detect_segments(image, memory=m, device="cpu")))

    assert peaks[0] < memory.bytes_needed(image, 0.8)
    assert peaks[1] < 16 * LEAST < peaks[0] / 3  # the segments and the crossing regions are extra


def test_an_array_that_goes_with_a_dask_array_is_not_copied():
    image = np.broadcast_to(0.5, (1536, 1536))  # as a memory map, it takes no memory
    mask = da.ones(image.shape, dtype=bool, chunks=256)
    with dask.config.set(scheduler="sync"):
        ac.detect_segments(image[:300, :300], mask=mask[:300, :300], device="cpu")  # loads the code
        peak = peak_bytes(lambda: ac.detect_segments(image, mask=mask, device="cpu"))
    assert peak < image.nbytes / 2


def test_numpy_images_import_no_dask():
    code = """
        import sys
        assert detect(picture(400), memory=2**20) == detect(picture(400))
        print(*{"dask", "distributed"} & set(sys.modules))
    """
    assert run(code) == []


def _scene():
    """Small, for the stand-in. It has an edge that no block holds, and curves that cross blocks."""
    return np.vstack([edge((70, 330), (100, 25), 5, noise=2), camera()[100:180, 100:430]])


def test_blocks_of_an_image_on_the_gpu(cuda):
    got = ac.detect_segments(cuda.asarray(_scene()), memory=LEAST, tile=30, device="cuda")

    assert on_gpu(got.endpoints)
    assert_same(got, ac.detect_segments(_scene(), tile=30, device="cpu"))


def test_tasks_use_their_gpu(stand_in):
    with dask.config.set(scheduler="synchronous"):
        got = ac.detect_segments(da.from_array(_scene(), 128))

    assert any(transfer.to == "device" and transfer.size > 128**2 for transfer in stand_in)
    assert isinstance(got.endpoints, np.ndarray)
    assert_same(got, ac.detect_segments(_scene(), device="cpu"))


def _assert_in_blocks_on_the_gpu(transfers, image):
    transfers.clear()
    got = ac.detect_segments(image)  # a fall back to the CPU would warn, which fails the test

    assert_same(got, ac.detect_segments(image, device="cpu"))
    return [transfer.size for transfer in transfers if transfer.to == "device"]


def test_a_gpu_with_little_free_memory_takes_blocks(stand_in, monkeypatch):
    import cupy

    image, pool = np.tile(_scene(), (2, 1)), SimpleNamespace(free_bytes=lambda: 0)
    monkeypatch.setattr(memory, "_SURELY_FREE", 0)
    monkeypatch.setitem(vars(cupy.cuda.runtime), "memGetInfo", lambda: (6 * LEAST, 2**30))
    monkeypatch.setitem(vars(cupy), "get_default_memory_pool", lambda: pool)

    assert 10_000 < max(_assert_in_blocks_on_the_gpu(stand_in, image)) < image.size / 2


def test_a_gpu_that_runs_out_of_memory_takes_blocks(stand_in, monkeypatch):
    allocate, refused = CudaBackend.records, []

    def records(backend, count, dtype):
        if count * dtype.itemsize > 300_000:
            refused.append(count)
            raise MemoryError
        return allocate(backend, count, dtype)

    monkeypatch.setattr(CudaBackend, "records", records)
    _assert_in_blocks_on_the_gpu(stand_in, np.tile(_scene(), (3, 1)))
    assert len(refused) == 1


# A real cluster


def _dying_once(chunk, marker):
    """Kill the first worker that reads this after the marker has been made."""
    with contextlib.suppress(FileNotFoundError):
        marker.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return chunk


def test_killed_workers_change_nothing(tmp_path, monkeypatch):
    image, marker, propose = np.tile(camera(), (2, 2)), tmp_path / "die", Crossing.propose
    chunked = da.from_array(image, (300, 270)).map_blocks(_dying_once, marker, meta=image[:0, :0])
    expected, killed = ac.detect_segments(image), []

    def propose_after_a_death(crossing, largest):
        """Lose regions that have been reported, so that they are grown again. Then lose a task."""
        holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
        killed.append(client.run(os.getpid, workers=[holder])[holder])
        os.kill(killed[0], signal.SIGKILL)
        proposed = propose(crossing, largest)
        marker.touch()
        return proposed

    with two_workers(tmp_path) as client, client.as_current():
        assert_same(ac.detect_segments(chunked), expected)
        monkeypatch.setattr(Crossing, "propose", propose_after_a_death)
        assert_same(ac.detect_segments(chunked), expected)

    assert len(killed) == 1
    assert not marker.exists()


# Bad input, and the other detectors


def _unreadable(shape, dtype=np.uint8):
    def fail(chunk):
        raise AssertionError("it was computed")

    return da.empty(shape, dtype=dtype).map_blocks(fail, meta=np.empty((0,) * len(shape), dtype))


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (_unreadable((3, 40, 50)), {}, r"\(3, 40, 50\)"),
        (_unreadable((40, 50), complex), {}, "complex"),
        (_unreadable((0, 50)), {}, r"\(0, 50\)"),
        (_unreadable((9, 2**20 + 1)), {}, r"2\*\*20 rows and columns"),
        (_unreadable((40, 50))[da.ones(40) > 0], {}, "compute_chunk_sizes"),
        (_unreadable((40, 50)), {"mask": np.ones((50, 40))}, r"mask must have shape \(40, 50\)"),
        (_unreadable((40, 50)), {"tile": None}, "tile must be"),
        (_unreadable((40, 50)), {"scale": 0}, "scale must be"),
        (_unreadable((40, 50)), {"device": "gpu"}, "device must be"),
        (np.zeros((40, 50)), {"memory": 500}, "memory must be"),
    ],
)
def test_bad_input_is_refused_before_any_reading(image, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ac.detect_segments(image, **options)


def test_chunks_of_another_type_than_was_declared():
    chunked = da.from_array(camera() // 3, 200)
    as_floats = chunked.map_blocks(lambda chunk: chunk, dtype=float)
    assert_same(ac.detect_segments(as_floats), ac.detect_segments(camera() // 3))
    with pytest.raises(TypeError, match="declared as uint8, but its chunks hold float64"):
        ac.detect_segments(chunked.map_blocks(lambda chunk: chunk / 255, dtype=np.uint8))


def test_other_functions_load_a_dask_array_with_its_mask():
    image = np.ma.masked_less(camera(), 30)
    got, expected = map(ac.orientation_field, (da.from_array(image, 200), image))
    np.testing.assert_array_equal(got.angle, expected.angle)


@pytest.mark.parametrize("function", ["orientation_field", "detect_edges", "encode"])
def test_other_functions_refuse_to_load_a_huge_dask_array(function):
    with pytest.raises(ValueError, match=r"2\*\*30 pixels.*slice"):
        getattr(ac, function)(_unreadable((40_000, 40_000)))
