"""The examples of the manual and of the docstrings."""

import doctest
import inspect
import re
import runpy
import shlex
from pathlib import Path

import cv2
import matplotlib.pyplot as plt
import numpy as np
import pytest
import tifffile
from command_line import command_fixture, save_points  # noqa: F401
from point_sets import with_clusters
from scenes import GEO_TAGS, camera, square

import gpu_acontrario as ac

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}


def examples(page, heading="", language="python"):
    text = PAGES[page]
    return re.findall(rf"```{language}\n(.*?)```", text[text.index(heading) :], re.DOTALL)


def commands(page):
    """The uses of the command, but for those that start a cluster or name one."""
    lines = "".join(examples(page, language="sh")).splitlines()
    return [s for s in lines if s.startswith("acontrario ") and "--scheduler" not in s]


def save_inputs(image):
    """Make the files that the examples name."""
    Path("photos").mkdir()
    for name in "photo.jpg", "facade.jpg", "photos/a.jpg", "coins.png", "scan.png", "slide.zarr":
        ac.write_image(name, image)
    tifffile.imwrite("scan.tif", [image] * 3, photometric="minisblack")
    tifffile.imwrite("ortho.tif", image, extratags=GEO_TAGS)
    points = with_clusters(60)
    for name in "points.csv", "trees.csv":
        save_points(name, points * (100, 50))
    np.savetxt("geyser.csv", points * 90, delimiter=",", header="length,waiting", comments="")
    np.savetxt("wind.csv", points[:, 0] * 360, header="degrees", comments="")
    Path("sizes.csv").write_text("size,seen\n1,50\n2,20\n3,90\n4,5\n")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_examples_of_the_manual_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    save_inputs(camera())
    exec("\n".join(examples(page)), {})
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands_of_the_manual_run(page, acontrario):
    save_inputs(camera()[100:228, 200:360])
    for line in commands(page):
        _, *arguments = shlex.split(line, comments=True)
        run = acontrario(*arguments)
        assert run.status == 0, (line, run.messages)


def test_the_api_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["page"]()
    assert page == PAGES["docs/api.md"], "run: python docs/make_api.py"


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", [n for n in ac.__all__ if ">>>" in (getattr(ac, n).__doc__ or "")])
def test_examples_of_the_docstrings_hold(name):
    scope = vars(inspect.getmodule(getattr(ac, name))) | {"np": np}
    example = doctest.DocTestParser().get_doctest(getattr(ac, name).__doc__, scope, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def replacement(heading, image):
    scope = {"ac": ac, "image": image}
    exec(examples("docs/segments.md", heading)[0], scope)
    return scope


def test_the_lines_that_replace_opencv():
    detector = cv2.createLineSegmentDetector(cv2.LSD_REFINE_ADV)
    ours = replacement("## Coming from OpenCV", camera())
    lines = detector.detect(camera())[0]
    assert ours["lines"].dtype == lines.dtype
    assert ac.compare_segments(ours["lines"], lines).f > 0.85
    assert len(ours["width"]) == len(ours["prec"]) == (ours["nfa"] > 0).sum() == len(ours["lines"])

    # The same coordinates and the same polarity.
    theirs = detector.detect(square())[0].reshape(-1, 1, 4)
    gaps = abs(replacement("## Coming from OpenCV", square())["lines"] - theirs).max(axis=2)
    assert gaps.min(axis=0).max() < 1.5


def test_the_lines_that_replace_pytlsd():
    rows = replacement("## Coming from pytlsd", square().astype(float))["rows"]
    left_side = [32.154, 33.75, 32.154, 95.0, 0.125]  # from pytlsd 0.0.2, which walks it upwards
    assert (rows.shape, rows.dtype) == ((4, 5), np.float32)
    assert abs(rows + 0.625 * (np.arange(5) < 4) - left_side).max(axis=1).min() < 0.005
