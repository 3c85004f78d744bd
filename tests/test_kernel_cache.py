"""The cache of compiled kernels, when it is shared, damaged, stale or cannot be written."""

import shutil

import pytest
from subprocesses import finish, run, start

import cpu_fallback

PARTS = """
from typing import NamedTuple
from gpu_acontrario.backend.kernels import helper

GAIN = 2

class Line(NamedTuple):
    slope: int
    offset: int

@helper
def scaled(x):
    return GAIN * x
"""
TINY = """
import logging, sys
import numpy as np
from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import kernel
from parts import Line, scaled

logging.basicConfig(stream=sys.stdout, level="INFO", format="%(message)s")

@kernel()
def fill(i, line, out):
    out[i] = scaled(line.slope * i + line.offset)

def main():
    out = np.empty(100, np.int64)
    cpu().launch(fill, 100, Line(slope=3, offset=1), out)
    print(out[2])
"""
CALL = "import tiny; tiny.main()"
COMPILED, LOADED = ["compiling", "fill", "14"], ["14"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with one tiny kernel, whose helper is in another file, and an empty cache."""
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "parts.py").write_text(PARTS)
    (folder / "tiny.py").write_text(TINY)
    monkeypatch.setenv("ACONTRARIO_CACHE", str(tmp_path / "cache"))
    return folder


def cached(project):
    return list((project.parent / "cache").iterdir())


def test_two_first_runs_at_once_leave_one_whole_file(project):
    code = "import tiny; print(flush=True); input(); tiny.main()"
    both = [start(code, project), start(code, project)]
    for process in both:
        process.stdout.readline()
    for process in both:
        print(file=process.stdin, flush=True)

    assert [finish(process)[-1] for process in both] == ["14", "14"]
    assert len(cached(project)) == 1
    assert run(CALL, project) == LOADED


def test_a_damaged_file_is_compiled_again(project):
    assert run(CALL, project) == COMPILED
    (path,) = cached(project)
    whole = path.read_bytes()
    for damaged in b"", whole[: len(whole) // 2], whole[:999] + bytes(99) + whole[1098:]:
        path.write_bytes(damaged)
        assert run(CALL, project) == COMPILED
    assert run(CALL, project) == LOADED


def test_editing_what_a_kernel_uses_compiles_it_again(project):
    assert run(CALL, project) == COMPILED
    for old, new, result in [
        ("GAIN * x", "GAIN + x", "9"),
        ("GAIN = 2", "GAIN = 3", "21"),
        ("slope: int\n    offset: int", "offset: int\n    slope: int", "14"),
    ]:
        (project / "parts.py").write_text(PARTS.replace(old, new))
        assert run(CALL, project) == ["compiling", "fill", result]


def test_editing_a_constant_of_the_pool_compiles_again(project):
    threads = shutil.copytree(cpu_fallback.__path__[0], project / "cpu_fallback") / "threads.py"
    assert run(CALL, project) == COMPILED
    threads.write_text(threads.read_text() + "PATIENCE = 7\n")
    assert run(CALL, project) == COMPILED


def test_an_edit_after_import_leaves_no_stale_code(project):
    edited = PARTS.replace("GAIN * x", "GAIN + x")
    code = f"import pathlib, tiny; pathlib.Path('parts.py').write_text({edited!r}); tiny.main()"

    assert run(code, project) == COMPILED
    assert run(CALL, project) == ["compiling", "fill", "9"]


@pytest.mark.parametrize("variable", ["ACONTRARIO_CACHE", "HOME"])
def test_nowhere_to_write_only_costs_compiling(project, variable):
    blocked = project / "tiny.py" / "folder"  # not even root can make a folder in a file
    variables = {"ACONTRARIO_CACHE": None, "XDG_CACHE_HOME": None, variable: blocked}
    project.chmod(0o555)
    try:
        assert run(CALL, project, **variables) == COMPILED
    finally:
        project.chmod(0o755)
    assert sorted(path.name for path in project.parent.rglob("*")) == [
        "parts.py",
        "project",
        "tiny.py",
    ]


def test_only_the_cache_is_written_to(project):
    assert run(CALL, project) == COMPILED
    assert sorted(path.name for path in project.iterdir()) == ["parts.py", "tiny.py"]
