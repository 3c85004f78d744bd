"""Fixtures that run a test on each device. `pytest -m cuda` selects the CUDA side."""

import functools
import os
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

import pytest

from gpu_acontrario.backend import devices
from gpu_acontrario.backend.cuda import CudaBackend

_launched = set()


def pytest_configure():
    if _importable("hypothesis"):  # a GPU host may have only what the parity tests need
        from hypothesis import settings

        settings.load_profile("ci")  # the same examples on every run, and no limits on time


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: "launched_kernels" in item.fixturenames)  # these come last
    for item in items:
        if {"cuda", "cuda_toolchain"} & set(item.fixturenames):
            item.add_marker("cuda")
        if config.pluginmanager.hasplugin("xdist"):
            # One process must see every CUDA launch. A file's tests share fixtures and kernels.
            group = "cuda" if item.get_closest_marker("cuda") else item.path.stem
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    """The name of each device in turn, to pass as `device=`."""
    if request.param == "cuda":
        request.getfixturevalue("cuda")
    return request.param


@pytest.fixture
def cuda(request, monkeypatch, cuda_toolchain):
    """The CUDA backend, on the real GPU if there is one, and else on the stand-in."""
    found = _real_gpu()
    if not (found.backend or found.broken):
        request.getfixturevalue("stand_in")
        found = devices.gpu()
    assert found.backend, found.description
    launch = CudaBackend.launch

    def noting_launch(backend, kernel, count, *args, **options):
        launch(backend, kernel, count, *args, **options)
        if count:
            _launched.add(kernel)

    monkeypatch.setattr(CudaBackend, "launch", noting_launch)
    monkeypatch.setattr(devices, "_warned", [])  # so that every fall back to the CPU is an error
    return found.backend


@pytest.fixture
def launched_kernels(pytestconfig, cuda):
    """The kernels that all the other tests have built and run on the CUDA side."""
    option = pytestconfig.option
    chosen = option.keyword or option.deselect or getattr(option, "lf", False)
    spread = hasattr(pytestconfig, "workerinput") and not option.loadgroup
    if chosen or spread or not all(Path(argument).is_dir() for argument in pytestconfig.args):
        pytest.skip("needs a run of all the CUDA tests in one process")
    return _launched


@pytest.fixture
def stand_in(monkeypatch, cuda_toolchain):
    """The stand-in even beside a real GPU. Gives the list of transfers, which a test may clear."""
    _real_gpu()  # look before CuPy is hidden
    import cuda_stand_in

    monkeypatch.setattr(devices, "_warned", [])
    with cuda_stand_in.installed():
        assert devices.gpu().backend, devices.gpu().description
        cuda_stand_in.arrays.transfers.clear()
        yield cuda_stand_in.arrays.transfers


@pytest.fixture
def cuda_toolchain():
    """Skip where the CUDA wheels are absent, or fail if ACONTRARIO_REQUIRE_CUDA=1."""
    missing = [name for name in ("cupy", "greenlet") if not _importable(name)]
    try:
        version("numba-cuda")
    except PackageNotFoundError:
        missing.append("numba-cuda")
    if missing:
        stop = pytest.fail if os.environ.get("ACONTRARIO_REQUIRE_CUDA") == "1" else pytest.skip
        stop(f"needs {', '.join(missing)}: install the test extra and cuda12 or cuda13")


@functools.cache
def _importable(name):
    return find_spec(name) is not None


@functools.cache
def _real_gpu():
    return devices.gpu.__wrapped__()
