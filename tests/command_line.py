"""Run the command in this process, and draw small inputs for it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import gpu_acontrario as ac
from gpu_acontrario.cli import main


class Run(NamedTuple):
    status: int
    out: str
    messages: list[str]  # the lines of stderr, without the notice of a first run


@pytest.fixture(name="acontrario")
def command_fixture(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        finally:
            ac.set_threads(None)
        out, err = capsys.readouterr()
        return Run(status, out, [s for s in err.splitlines() if not s.startswith("Compiling")])

    return run


def box(left=30):
    """A bright rectangle, 80 wide and 50 high, whose left side is at x = left - 0.5."""
    image = np.full((100, 160), 40, np.uint8)
    image[25:75, left : left + 80] = 200
    return image


def save_box(name, left=30):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    ac.write_image(path, box(left))
    return path


def save_points(path, points):
    np.savetxt(path, points, delimiter=",", header="x,y", comments="")


def table(source):
    """Read CSV output, from a path or from lines."""
    return np.loadtxt(source, delimiter=",", skiprows=1, ndmin=2)


def contents(folder=".", without=()):
    """Everything below a folder, with each file's bytes."""
    tops = [top for top in Path(folder).glob("*") if top not in without]
    paths = (path for top in tops for path in (top, *top.rglob("*")))
    return {p.relative_to(folder).as_posix(): p.is_file() and p.read_bytes() for p in paths}
