"""Vanishing points in files, pictures and their command."""

import dataclasses
import inspect
import json
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from command_line import command_fixture, save_box, table  # noqa: F401
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import gpu_acontrario as ac
from gpu_acontrario.cli.commands.vanishing import Detector, Source

HEADER = "x,y,w,n_members,log10_nfa"


@pytest.fixture(scope="module")
def image():
    """A road that meets at (200, 120), under upright bars."""
    image = np.full((300, 400), 60, np.uint8)
    for x in range(-300, 700, 140):
        cv2.fillPoly(image, [np.array([[x, 299], [x + 70, 299], [200, 120]])], 200, cv2.LINE_AA)
    image[:170] = 60
    image[10:90, np.arange(400) % 80 >= 40] = 200
    return image


@pytest.fixture(scope="module")
def found(image):
    return ac.detect_vanishing_points(ac.detect_segments(image))


def test_the_command_writes_every_format(acontrario, image, found):
    ac.write_image("a.png", image)

    run = acontrario("vanishing-points", "a.png", "-oo.csv", "-oo.json", "-oo.svg", "-oo.png")

    assert run == (0, "", [f"Wrote o.csv, o.json, o.svg, o.png: {len(found)} vanishing points."])
    assert found.points[0] == pytest.approx([200, 120, 1], abs=1)
    assert Path("o.csv").read_text().splitlines()[0] == HEADER
    assert table("o.csv") == pytest.approx(np.c_[found.points, found.n_members, found.log10_nfa])
    second = json.loads(Path("o.json").read_text())["vanishing_points"][1]
    assert second["members"] == found.members[1].tolist()
    assert second["member_endpoints"] == found.member_endpoints[1].tolist()
    groups = ElementTree.parse("o.svg").getroot()[-1]
    assert len({group.get("stroke") for group in groups}) == len(found)
    assert [len(groups[0]) - 1, len(groups[1])] == found.n_members[:2].tolist()  # and one ring
    assert (ac.read_image("o.png", color=True) == ac.draw_vanishing_points(found, image)).all()
    ac.write_vanishing_points("same.csv", found[:1])
    assert acontrario("vanishing-points", "a.png", "--top", 1).out == Path("same.csv").read_text()


def test_an_image_without_points_gives_empty_outputs(acontrario):
    save_box("box.png")

    run = acontrario("vanishing-points", "box.png", "-oo.csv", "-oo.json", "-oo.svg", "-oo.png")

    assert run.status == 0
    assert Path("o.csv").read_text() == HEADER + "\n"
    assert json.loads(Path("o.json").read_text())["vanishing_points"] == []


@pytest.mark.parametrize("flag", ["--epsilon", "--sectors", "--max-lines", "--scale"])
def test_a_bad_option_is_named(acontrario, flag):
    run = acontrario("vanishing-points", save_box("box.png"), flag, 0)

    assert run.status == 2
    assert f"{flag} must be" in run.messages[-1]


@pytest.mark.parametrize("flags", ["--sectors 16,40", "--sectors 16 --sectors 40"])
def test_a_list_takes_commas_or_repeats(acontrario, image, flags):
    ac.write_image("a.png", image)

    rows = table(acontrario("vanishing-points", "a.png", *flags.split()).out.splitlines())

    expected = ac.detect_vanishing_points(ac.detect_segments(image), sectors=[16, 40])
    assert rows[:, -1] == pytest.approx(expected.log10_nfa)


def test_options_have_the_defaults_of_the_library():
    for group, function in (Detector, ac.detect_vanishing_points), (Source, ac.detect_segments):
        parameters = inspect.signature(function).parameters
        for field in dataclasses.fields(group):
            assert field.default in (None, parameters[field.name].default)


def test_a_figure_and_a_picture_give_each_point_the_same_colour(found):
    ax = Figure().subplots()

    collections = ac.plot_vanishing_points(found, ax=ax, linewidth=3)

    picture = ac.draw_vanishing_points(found, thickness=3)
    for collection, ends in zip(collections, found.member_endpoints, strict=True):
        x, y = ends[0].reshape(2, 2).mean(axis=0).round().astype(int)
        assert to_hex(collection.get_color()[0]) == f"#{picture[y, x].tobytes().hex()}"
    assert collections[0].get_label() == "(200, 120)"
    assert ax.get_ylim() == (299.5, -0.5)


def test_a_notebook_shows_a_picture_and_counts_the_members(found):
    page = found._repr_html_()

    assert "<img" in page
    assert f"{found.n_members[0]} members" in page


def test_other_results_and_extensions_are_refused(tmp_path, image, found):
    with pytest.raises(TypeError, match="VanishingPoints result, got Segments"):
        ac.draw_vanishing_points(ac.detect_segments(image))
    with pytest.raises(ValueError, match="draw_vanishing_points"):
        ac.write_vanishing_points(tmp_path / "points.png", found)
