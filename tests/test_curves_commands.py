"""The commands boundaries, edges and continuations, and the outputs of their results."""

import csv
import inspect
import json
import pickle
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command_line import box, command_fixture, save_box  # noqa: F401
from matplotlib.figure import Figure
from scenes import camera

import gpu_acontrario as ac
from gpu_acontrario.cli.commands import curves

NAMES = "boundaries", "edges", "continuations"
each_name = pytest.mark.parametrize("name", NAMES)


def detect(name, image, **options):
    return getattr(ac, f"detect_{name}")(image, **options)


@pytest.fixture
def photo(acontrario):
    image = camera()[60:200, 180:320]
    ac.write_image("a.png", image)
    return image


@each_name
def test_every_format_holds_the_librarys_curves(acontrario, photo, name):
    found = detect(name, photo)
    run = acontrario(name, "a.png", *(f"-oo.{end}" for end in ("csv", "json", "svg", "png")))
    assert run == (0, "", [f"Wrote o.csv, o.json, o.svg, o.png: {len(found)} {name}."])

    rows = np.genfromtxt("o.csv", delimiter=",", names=True)
    assert np.c_[rows["x"], rows["y"]] == pytest.approx(np.concatenate(list(found.curves)))
    assert np.bincount(rows["curve"].astype(int)).tolist() == list(map(len, found.curves))
    assert rows["log10_nfa"] == pytest.approx(found.log10_nfa[rows["curve"].astype(int)])

    listed = json.loads(Path("o.json").read_text())[name]
    assert [row["length"] for row in listed] == pytest.approx(found.length)
    assert listed[-1]["points"] == pytest.approx(found.curves[-1])

    assert len(ElementTree.parse("o.svg").findall(".//{*}polyline")) == len(found)
    assert (ac.read_image("o.png", color=True) == ac.draw_detections(found, photo)).all()


def test_only_a_closed_boundary_has_an_area(acontrario):
    run = acontrario("boundaries", save_box("closed.png"), "-o", "-", "-o", "o.json")
    row = next(csv.DictReader(run.out.splitlines()))
    measures = [float(row[name]) for name in ("closed", "area", "centroid_x", "centroid_y")]
    assert measures == pytest.approx([1, 80 * 50, 69.5, 49.5], rel=0.04)
    assert run.messages[-1].endswith(": 1 boundary.")

    (row,) = json.loads(acontrario("boundaries", save_box("cut.png", 0), "-f", "json").out)[
        "boundaries"
    ]
    assert (row["closed"], row["area"], row["centroid_x"]) == (0, None, None)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("boundaries", vars(curves.BoundaryOptions())),
        ("edges", curves.EdgeOptions().settings),
        ("continuations", curves.ContinuationOptions().settings),
    ],
)
def test_a_command_has_every_option_of_its_detector_with_its_default(name, settings):
    parameters = inspect.signature(getattr(ac, f"detect_{name}")).parameters
    shared = "image", "mask", "value_range", "device"
    assert settings == {n: p.default for n, p in parameters.items() if n not in shared}


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("boundaries --local --sigma 0.5", {"local": True, "sigma": 0.5}),
        ("boundaries --keep meaningful --level-step 16", {"keep": "meaningful", "level_step": 16}),
        ("edges --no-merge --min-length 90", {"merge_distance": None, "min_length": 90}),
        ("edges --merge-distance 0 --epsilon 1e-9", {"merge_distance": 0, "epsilon": 1e-9}),
        ("continuations --spacing 2 --max-turn 1", {"spacing": 2, "max_turn": 1}),
    ],
)
def test_options_reach_the_detector(acontrario, photo, line, options):
    name, *flags = line.split()
    listed = json.loads(acontrario(name, "a.png", *flags, "-f", "json").out)[name]
    expected = detect(name, photo, **options)
    assert len(expected) != len(detect(name, photo))
    assert [row["log10_nfa"] for row in listed] == pytest.approx(expected.log10_nfa)


@pytest.mark.parametrize(
    "line", ["boundaries --sigma -1", "edges --merge-distance 99", "continuations --max-turn 30"]
)
def test_a_bad_option_is_named_as_its_flag(acontrario, line):
    name, flag, value = line.split()
    status, out, (message,) = acontrario(name, save_box("a.png"), flag, value)
    assert (status, out) == (2, "")
    assert f"{flag} must be" in message


@each_name
def test_a_mask_can_leave_nothing_to_find(acontrario, name):
    ac.write_image("mask.png", 255 * (box() < 100).astype(np.uint8))
    outputs = (f"-oo.{end}" for end in ("csv", "json", "svg", "png"))
    run = acontrario(name, save_box("a.png"), "--mask", "mask.png", *outputs)
    assert run.messages[-1].endswith(f": 0 {name}.")
    assert Path("o.csv").read_text().count("\n") == 1
    assert json.loads(Path("o.json").read_text())[name] == []


@each_name
def test_a_selection_is_plotted_shown_and_pickled(name):
    found = detect(name, camera()[60:200, 180:320])[::-2]
    paths = ac.plot_detections(found, ax=Figure().subplots()).get_segments()
    assert all((a == b).all() for a, b in zip(paths, found.curves, strict=True))

    table = found._repr_html_().partition("<table>")[2]
    assert f"<td>{len(found.curves[0])} points</td>" in table
    assert len(table) < 2000
    assert (pickle.loads(pickle.dumps(found)).curves[1] == found.curves[1]).all()
