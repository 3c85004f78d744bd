"""What the commands that read points share."""

import sys

import numpy as np
import pytest
from command_line import command_fixture, contents, save_points, table  # noqa: F401

import gpu_acontrario as ac

DOMAIN = 500_000, 4_000_000, 500_200, 4_000_100
rng = np.random.default_rng(1)
ROW, CROWD = np.linspace((0.1, 0.2), (0.9, 0.7), 20), rng.normal((0.15, 0.85), 0.01, (15, 2))
POINTS = np.vstack([ROW, CROWD, rng.random((45, 2))]) * (200, 100) + DOMAIN[:2]
COMMANDS = {  # the function, the header, and the arrays under it
    "clusters": (
        ac.detect_clusters,
        "x_min,y_min,x_max,y_max,count,expected,log10_nfa",
        ["boxes", "counts", "expected", "log10_nfa"],
    ),
    "point-alignments": (
        ac.detect_point_alignments,
        "x1,y1,x2,y2,width,count,log10_nfa",
        ["endpoints", "width", "counts", "log10_nfa"],
    ),
}


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("clusters", {}),
        ("clusters --grid 5", {"grid": 5}),
        ("clusters --grid 8x4 --epsilon 50", {"grid": (8, 4), "epsilon": 50}),
        ("clusters --scales 4,8x2", {"scales": [4, (8, 2)]}),
        ("clusters --scales 4 --scales 8x2", {"scales": [4, (8, 2)]}),
        ("point-alignments", {}),
        ("point-alignments --no-extend --epsilon 1e4", {"extend": False, "epsilon": 1e4}),
        ("point-alignments --resolution 1 --window-ratio 8", {"resolution": 1, "window_ratio": 8}),
        ("point-alignments --boxes 2,3,4,5 --boxes 6,7,9,18", {"boxes": [2, 3, 4, 5, 6, 7, 9, 18]}),
        (
            "point-alignments --method strips --widths 0.01,0.02 --angle-step 0.5",
            {"method": "strips", "widths": [0.01, 0.02], "angle_step": 0.5},
        ),
    ],
)
def test_stdout_is_the_librarys_table(acontrario, line, options):
    save_points("p.csv", POINTS)
    command, *flags = line.split()
    detect, header, arrays = COMMANDS[command]

    status, out, messages = acontrario(command, "p.csv", "--domain", *DOMAIN, *flags)

    found = detect(POINTS, domain=DOMAIN, **options)
    assert (status, messages, out.splitlines()[0]) == (0, [], header)
    expected = np.column_stack([getattr(found, name) for name in arrays])
    np.testing.assert_allclose(table(out.splitlines()), expected, rtol=1e-14)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_format_is_written_without_matplotlib(acontrario, monkeypatch, command):
    save_points("p.csv", POINTS)
    for name in {"matplotlib", *(name for name in sys.modules if name.startswith("matplotlib"))}:
        monkeypatch.setitem(sys.modules, name, None)

    run = acontrario(command, "p.csv", "--domain", *DOMAIN, "-oa.json", "-oa.png", "-oa.svg")

    assert (run.status, run.out) == (0, "")
    assert "among 80 points (x is column 'x', y is 'y')" in run.messages[0]
    assert sorted(contents()) == ["a.json", "a.png", "a.svg", "p.csv"]
