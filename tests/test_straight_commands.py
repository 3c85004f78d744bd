"""Alignments and squares in files, pictures and commands."""

import dataclasses
import inspect
import json
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from command_line import box, command_fixture, table  # noqa: F401
from test_docs import examples

import gpu_acontrario as ac

IMAGE = np.minimum(255 - box(), 254 - np.random.default_rng(0).integers(60, size=(100, 160)))
IMAGE = IMAGE.astype(np.uint8)
HEADERS = {
    "alignments": "x1,y1,x2,y2,precision,n_samples,n_aligned,log10_nfa",
    "squares": "x_min,y_min,x_max,y_max,side,log10_nfa",
}
both = pytest.mark.parametrize("name", HEADERS)


@pytest.fixture
def picture(acontrario):
    ac.write_image("a.png", IMAGE)
    return "a.png"


def detector(name):
    return getattr(ac, f"detect_{name}")


@both
def test_a_command_writes_every_format(acontrario, picture, name):
    found = detector(name)(IMAGE)

    run = acontrario(name, picture, *(f"-oo.{suffix}" for suffix in ("csv", "json", "svg", "png")))

    assert run == (0, "", [f"Wrote o.csv, o.json, o.svg, o.png: {len(found)} {name}."])
    assert Path("o.csv").read_text().splitlines()[0] == HEADERS[name]
    assert table("o.csv")[:, -1] == pytest.approx(found.log10_nfa)
    assert len(json.loads(Path("o.json").read_text())[name]) == len(found)
    assert len(ElementTree.parse("o.svg").getroot()[-1]) == len(found)
    assert (ac.read_image("o.png", color=True) == ac.draw_detections(found, IMAGE)).all()
    ac.write_detections("same.csv", found[:2])
    assert acontrario(name, picture, "--top", 2).out == Path("same.csv").read_text()


@both
def test_a_command_has_the_options_and_defaults_of_its_function(name):
    group = import_module(f"gpu_acontrario.cli.commands.{name}").Detector
    defaults = {n: p.default for n, p in inspect.signature(detector(name)).parameters.items()}
    for common in "image", "mask", "value_range", "device":
        del defaults[common]
    assert dataclasses.asdict(group()) == defaults


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("alignments --keep maximal --directions 8", {"keep": "maximal", "directions": 8}),
        ("alignments --precision 0.2 --precision 0.1", {"precision": (0.2, 0.1)}),
        ("alignments --precision 0.2,0.1", {"precision": (0.2, 0.1)}),
        ("squares --side 20 --p 0.4 --threshold 90", {"side": 20, "p": 0.4, "threshold": 90}),
    ],
)
def test_options_reach_the_detector(acontrario, picture, words, options):
    name, *flags = words.split()
    rows = table(acontrario(name, picture, *flags).out.splitlines())
    assert rows[:, -1] == pytest.approx(detector(name)(IMAGE, **options).log10_nfa)


@pytest.mark.parametrize(
    "words",
    ["alignments --directions 7", "alignments --precision 9", "squares --p 0", "squares --keep a"],
)
def test_a_bad_option_is_a_usage_error(acontrario, picture, words):
    name, flag, value = words.split()
    status, out, [message] = acontrario(name, picture, flag, value)
    assert (status, out) == (2, "")
    assert flag in message


@both
@pytest.mark.parametrize("count", [0, 2])
def test_results_are_plotted_and_shown_in_notebooks(name, count):
    plt.switch_backend("agg")
    found = detector(name)(IMAGE)[:count]

    lines = ac.plot_detections(found, image=IMAGE)

    assert len(lines.get_segments()) == count
    plt.close("all")
    assert f"{name.title()}: {count} in a 160 x 100 image" in found._repr_html_()
    assert "<img" in found._repr_html_()


def test_examples_of_the_manual_run(acontrario):
    ac.write_image("facade.jpg", IMAGE)
    exec("\n".join(examples("docs/alignments.md")), {})
