"""No index of a pack is checked, so detection runs here with forbidden pages around each array."""

import ctypes
import mmap
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from subprocesses import picture

import gpu_acontrario as ac
from cpu_fallback.backend import CpuBackend

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")

FENCE = 16 * mmap.PAGESIZE


def fenced(array, side):
    """Copy an array to where a read just past that side of it ends the process."""
    room = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * FENCE), np.uint8)
    for fence in memory[:FENCE], memory[-FENCE:]:
        address = ctypes.c_void_p(fence.ctypes.data)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(FENCE), 0) == 0
    start = FENCE + (room - array.nbytes if side == "end" else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...], copy.flags.writeable = array, array.flags.writeable
    return copy


def fenced_launch(side, launch=CpuBackend.launch):
    def run(backend, kernel, count, *args, scratch=()):
        written = []

        def moved(value):
            if isinstance(value, tuple):
                return getattr(value, "_make", tuple)(map(moved, value))
            if not (isinstance(value, np.ndarray) and value.flags.c_contiguous):
                return value
            copy = fenced(value, side)
            if value.flags.writeable:
                written.append((value, copy))
            return copy

        litter = (np.full(shape, 0x4141).astype(dtype) for shape, dtype in scratch)
        launch(CpuBackend(1), kernel, count, *moved((*args, *litter)))
        for array, copy in written:
            array[...] = copy

    return run


def detect(image, **options):
    with dask.config.set(scheduler="synchronous"):
        found = ac.detect_segments(image, epsilon=1e6, device="cpu", **options)
    return [array.tobytes() for array in vars(found).values() if isinstance(array, np.ndarray)]


@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("seed", range(24))
def test_detection_stays_within_its_arrays(monkeypatch, seed, side):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, rng.choice([12, 120, 120], 2))
    image = picture()[:height, :width].copy()
    options = {
        "scale": rng.choice([0.8, 1, rng.uniform(0.01, 1), rng.uniform(1, 4)]),
        "sigma_scale": rng.choice([0.1, 0.6, 0.6, 10]),
        "tolerance": rng.choice([0.1, np.pi / 8, np.pi / 2]),
        "quantization": 0,
        "tile": int(rng.integers(8, 70)),
    }
    expected = detect(image, **options)

    monkeypatch.setattr(CpuBackend, "launch", fenced_launch(side))

    assert detect(image if seed % 3 else da.from_array(image, chunks=45), **options) == expected
