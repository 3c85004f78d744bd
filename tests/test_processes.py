"""The library among threads, forks, signals and broken GPUs."""

import contextlib
import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from subprocesses import detect, picture, run

import gpu_acontrario as ac
from gpu_acontrario.backend import cuda, cuda_compiler, devices

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.fixture(scope="module")
def expected():
    """The CPU's result. Computing it also fills the cache for subprocesses."""
    return detect(picture(), device="cpu")


def test_importing_loads_no_compiler_and_no_gpu_library(tmp_path):
    code = "import sys; print(*{'numba', 'llvmlite', 'cupy', 'cuda', 'scipy'} & set(sys.modules))"
    assert run(code, ACONTRARIO_CACHE=tmp_path) == []
    assert list(tmp_path.iterdir()) == []


def test_the_cpu_path_loads_no_gpu_library(expected):
    code = "import sys; detect(picture()); print(*{'cupy', 'numba.cuda'} & set(sys.modules))"
    assert run(code) == []


# GPUs that are absent or fail


@pytest.fixture
def new_search(monkeypatch):
    """Look for a GPU again, as a new process would."""
    monkeypatch.setattr(devices, "_warned", [])
    monkeypatch.delenv("ACONTRARIO_DEVICE", raising=False)
    devices.gpu.cache_clear()
    yield
    devices.gpu.cache_clear()


def test_without_cupy_auto_is_silent_and_cuda_says_why(new_search, monkeypatch, expected):
    monkeypatch.setitem(sys.modules, "cupy", None)

    assert detect(picture()) == expected
    with pytest.raises(RuntimeError, match=r"No usable GPU: CuPy is not installed.*cuda13"):
        detect(picture(), device="cuda")


def test_a_cupy_that_does_not_import_is_named(new_search, monkeypatch, tmp_path, expected):
    (tmp_path / "cupy.py").write_text("raise ImportError('\\n=====\\nlibcudart is missing\\n')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)

    assert detect(picture()) == expected
    assert devices.gpu().description == "CuPy does not import (ImportError: libcudart is missing)"


def test_the_real_cupy_without_a_gpu_is_silent(cuda_toolchain, expected):
    code = """
        from gpu_acontrario.backend.devices import gpu
        print(detect(picture(), device="auto") == detect(picture()), gpu().description)
    """
    assert run(code, CUDA_VISIBLE_DEVICES="")[:5] == ["True", "CuPy", "finds", "no", "GPU"]


def break_compiler(patch):
    cuda._function.cache_clear()
    patch.setattr(cuda_compiler, "cubin", mock.Mock(side_effect=ImportError("no libnvvm")))
    return "no libnvvm"


def break_fft(patch):
    failure = mock.Mock(side_effect=ImportError("no libcufft"))
    patch.setitem(vars(sys.modules["cupyx.scipy.fft"]), "dct", failure)
    return "no libcufft"


def break_arithmetic(patch):
    patch.setattr(cuda.CudaBackend, "launch", mock.Mock())
    return "wrong answer"


@pytest.mark.parametrize("breakage", [break_compiler, break_fft, break_arithmetic])
def test_a_gpu_that_fails_gives_the_cpus_result_and_one_warning(
    stand_in, new_search, monkeypatch, expected, breakage
):
    reason = breakage(monkeypatch)
    on_gpu = sys.modules["cupy"].asarray(picture())

    with pytest.warns(RuntimeWarning, match=f"Using the CPU.*{reason}") as caught:
        results = [detect(picture()), detect(picture()), detect(on_gpu)]

    assert results == [expected] * 3
    assert [Path(warning.filename).name for warning in caught] == ["<string>"]  # the caller's
    with pytest.raises(RuntimeError, match=f"No usable GPU.*{reason}"):
        detect(picture(), device="cuda")


def test_a_full_gpu_gives_the_cpus_result_and_is_tried_again(stand_in, new_search, expected):
    assert devices.gpu().backend
    with mock.patch.object(cuda.CudaBackend, "records", side_effect=MemoryError("Out of memory")):
        with pytest.warns(RuntimeWarning, match="Out of memory") as caught:
            results = [detect(picture()), detect(picture())]
        with pytest.raises(MemoryError):
            detect(picture(), device="cuda")
    stand_in.clear()

    assert [*results, detect(picture())] == [expected] * 3
    assert len(caught) == 1
    assert ("device", picture().size) in stand_in


def test_bad_input_is_not_blamed_on_the_gpu(cuda):
    with pytest.raises(ValueError, match="p must be"):
        ac.log10_binomial_tail(10, 3, 2, device="auto")
    assert devices._warned == []


def test_an_unknown_device_is_named(monkeypatch):
    with pytest.raises(ValueError, match="device must be 'auto', 'cpu' or 'cuda', got 'gpu'"):
        detect(picture(), device="gpu")
    monkeypatch.setenv("ACONTRARIO_DEVICE", "tpu")
    with pytest.raises(ValueError, match=r"ACONTRARIO_DEVICE must be .* got 'tpu'"):
        detect(picture())


# Threads, forks and signals


@contextlib.contextmanager
def threads(count):
    ac.set_threads(count)
    try:
        yield
    finally:
        ac.set_threads(None)


@pytest.mark.parametrize("count", [2, 3, 16])
def test_results_do_not_depend_on_the_thread_count(count):
    with threads(1):
        alone = detect(picture(700), device="cpu", tile=20)
    with threads(count):
        assert devices.cpu().threads == count
        assert detect(picture(700), device="cpu", tile=20) == alone


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_a_bad_thread_count_is_refused(count):
    with pytest.raises(ValueError, match="thread count must be a positive integer"):
        ac.set_threads(count)


def test_the_environment_sets_the_thread_count(monkeypatch):
    monkeypatch.setenv("ACONTRARIO_THREADS", "5")
    assert devices.cpu().threads == 5
    monkeypatch.setenv("ACONTRARIO_THREADS", "many")
    with pytest.raises(ValueError, match="ACONTRARIO_THREADS must be a positive integer"):
        devices.cpu()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_process_on_one_core_starts_no_threads(expected):
    code = """
        import os, threading
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        detect(picture())
        print(threading.active_count())
    """
    assert run(code, ACONTRARIO_THREADS=None) == ["1"]


def test_four_threads_may_call_at_once(device):
    images = [picture(side) for side in (90, 130, 160, 200)] * 3
    together = threading.Barrier(4)

    def call(image):
        together.wait()
        return detect(image, device=device)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(call, images))

    assert results == [detect(image, device="cpu") for image in images]


@needs_fork
def test_forked_workers_compute_after_their_parent_did(expected):
    code = """
        import multiprocessing, threading, warnings
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)

        def work(_):
            return detect(picture()), threading.active_count()

        before = work(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(work, range(4)) == [before] * 4, detect(picture()) == before[0])
    """
    assert run(code) == ["True", "True"]


@needs_fork
def test_a_fork_while_another_thread_compiles_leaves_the_compiler_free(expected):
    code = """
        import os, threading, time, warnings
        from numba.core.compiler_lock import global_compiler_lock
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        import cpu_fallback
        started = threading.Event()

        def compile_slowly():
            with global_compiler_lock:
                started.set()
                time.sleep(0.3)

        threading.Thread(target=compile_slowly).start()
        started.wait()
        if os.fork() == 0:
            os._exit(0 if global_compiler_lock._lock.acquire(blocking=False) else 1)
        print(os.wait()[1])
    """
    assert run(code) == ["0"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_ctrl_c_stops_a_call_and_spoils_no_later_one(expected):
    code = """
        import signal
        # No timer thread: an interrupt while one starts or is collected can be lost.
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        image = picture(600)
        before = detect(image)
        for delay in range(1, 31):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay / 1000)
                while True:
                    ac.detect_segments(image)
            except KeyboardInterrupt:
                print(detect(image) == before)
    """
    assert run(code) == ["True"] * 30


def test_ctrl_c_after_any_call_in_the_pool_spoils_no_later_launch(expected):
    code = """
        import faulthandler, itertools, sys
        from cpu_fallback import threads
        before = detect(picture())
        faulthandler.dump_traceback_later(60, exit=True)  # only a hang takes this long

        def interrupt(frame, event, _):
            returned = event == "c_return" and frame.f_globals is vars(threads)
            if returned and next(calls) == last:
                raise KeyboardInterrupt

        for last in range(15):
            calls = itertools.count()
            try:
                sys.setprofile(interrupt)
                detect(picture())
            except KeyboardInterrupt:
                print(detect(picture()) == before)
    """
    assert run(code) == ["True"] * 15


@pytest.mark.skipif(sys.platform != "linux", reason="reads the resident size from /proc")
def test_memory_and_threads_stay_flat(expected):
    code = """
        import os, pathlib
        from gpu_acontrario.backend.devices import cpu
        small, large = picture(130), picture(900)

        def work(calls):
            first = detect(large)
            for _ in range(calls):
                ac.detect_segments(small)
            for side in range(calls + 100, calls + 120):
                cpu().transform("dctn", np.ones((side // 4, side), np.float32))
                ac.detect_segments(large[: side // 4, :side])
            assert detect(large) == first
            pages = int(pathlib.Path("/proc/self/statm").read_text().split()[1])
            print(pages * os.sysconf("SC_PAGESIZE"), len(os.listdir("/proc/self/task")))

        work(1000)
        work(1020)
    """
    memory, thread_count, later_memory, later_thread_count = map(int, run(code))
    assert later_memory - memory < 16e6  # one leaked field in each call would be 44 MB
    assert later_thread_count == thread_count


def test_global_random_state_is_untouched(device):
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    ac.generate(picture(90), device=device)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
