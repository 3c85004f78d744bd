"""The point-alignments command, and the drawings of alignments."""

import io
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command_line import command_fixture, save_points  # noqa: F401
from matplotlib.figure import Figure

import gpu_acontrario as ac
from gpu_acontrario.cli import console
from gpu_acontrario.core.progress import progress_log, report_fraction

DOMAIN = 500_000, 4_000_000, 500_200, 4_000_100
RUN = "point-alignments", "p.csv", "--domain", *DOMAIN
SHARES = np.vstack(
    [np.linspace((0.1, 0.2), (0.9, 0.7), 20), np.random.default_rng(1).random((60, 2))]
)
POINTS = SHARES * (200, 100) + DOMAIN[:2]


@pytest.fixture(autouse=True)
def _points_file(tmp_path):
    save_points(tmp_path / "p.csv", POINTS)


def test_json_and_drawings_hold_the_lines(acontrario):
    status, out, [message] = acontrario(*RUN, "-o", "a.json", "-o", "a.png", "-o", "a.svg")

    assert (status, out) == (0, "")
    assert "1 alignment among 80 points" in message
    content = json.loads(Path("a.json").read_text())
    assert (tuple(content["domain"].values()), content["method"]) == (DOMAIN, "boxes")
    [row] = content["alignments"]
    assert [member for member in row["members"] if member < 20] == list(range(20))

    page = ElementTree.parse("a.svg")
    frame, [line] = page.findall("{*}rect")[-1], page.findall("{*}line")
    x, y, width, height = (float(frame.get(key)) for key in ("x", "y", "width", "height"))
    ends = np.array([float(line.get(key)) for key in ("x1", "y1", "x2", "y2")]).reshape(2, 2)
    assert abs(ends - (x, y + height) - SHARES[[0, 19]] * (width, -height)).max() <= 1
    rgb = ac.read_image("a.png", color=True).astype(int)
    red = np.argwhere(rgb[..., 0] - rgb[..., 1] > 100)[:, ::-1]
    assert abs(np.sort(ends, axis=0) - [red.min(axis=0), red.max(axis=0)]).max() <= 4


def test_two_points_give_empty_files_and_a_word_on_the_domain(acontrario):
    Path("two.csv").write_text("x,y\n0,0\n1,2\n")
    status, _, messages = acontrario("point-alignments", "two.csv", "-o", "a.json", "-o", "a.png")
    assert status == 0
    assert "No --domain" in messages[0]
    assert json.loads(Path("a.json").read_text())["alignments"] == []


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--widths 0.1;0.2", 2, "--widths takes a list like 0.1,0.05"),
        ("--boxes 4.5", 2, "--boxes takes a list like 8,16,32"),
        ("--boxes 100", 2, "--boxes must be an integer from 2 to 62"),
        ("--window-ratio 0", 2, "--window-ratio must be"),
        ("--domain 0 0 1 1", 1, "leaves out 80 points"),
    ],
)
def test_bad_options_are_named(acontrario, flags, status, message):
    run = acontrario(*RUN, *flags.split())
    assert (run.status, run.out) == (status, "")
    assert message in run.messages[0]


def test_too_many_points_are_refused(acontrario):
    np.savetxt("many.csv", np.random.default_rng(0).random((5001, 2)), delimiter=",")
    status, _, [message] = acontrario("point-alignments", "many.csv", "-o", "a.csv")
    assert (status, Path("a.csv").exists()) == (1, False)
    assert "5,000 at most" in message


@pytest.mark.parametrize("files", [None, 2])
@pytest.mark.parametrize("then_writes", [False, True])
def test_a_terminal_sees_the_fraction_of_a_stage_that_has_one(monkeypatch, files, then_writes):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with console.progress(files, quiet=False):
        report_fraction("scoring pairs", 0.37)
        if then_writes:
            progress_log.info("writing")
    last_frame = terminal.getvalue().strip().rsplit("\x1b[2K", 2)[-2]
    assert ("scoring pairs" in last_frame) == ("%" in last_frame) == (not then_writes)
    assert ("37%" in last_frame) == (not then_writes)


def test_matplotlib_shows_the_lines_and_the_points():
    found, ax = ac.detect_point_alignments(POINTS, domain=DOMAIN), Figure().subplots()
    lines = ac.plot_point_alignments(found, ax=ax, points=POINTS, array=-found.log10_nfa)
    np.testing.assert_array_equal(np.reshape(lines.get_segments(), (-1, 4)), found.endpoints)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), POINTS)
    assert (ax.get_xlim(), ax.get_ylim()) == (DOMAIN[::2], DOMAIN[1::2])
    assert "<img" in found._repr_html_()
    with pytest.raises(TypeError, match="PointAlignments"):
        ac.plot_point_alignments(POINTS, ax=ax)
