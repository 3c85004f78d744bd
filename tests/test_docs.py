"""The examples of the manual and of the docstrings."""

import doctest
import inspect
import re
from pathlib import Path

import cv2
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scenes import camera, square

import gpu_acontrario as ac

ROOT = Path(__file__).parents[1]
PAGES = [
    str(page.relative_to(ROOT))
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "```python" in page.read_text(encoding="utf-8") and page.stem not in ("command", "files")
]


def examples(page, heading=""):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text[text.index(heading) :], re.DOTALL)


@pytest.mark.parametrize("page", PAGES)
def test_examples_of_the_manual_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    for name in "photo.jpg", "facade.jpg":
        ac.write_image(name, camera())
    assert examples(page)
    exec("\n".join(examples(page)), {})
    plt.close("all")


@pytest.mark.parametrize("name", [n for n in ac.__all__ if ">>>" in (getattr(ac, n).__doc__ or "")])
def test_examples_of_the_docstrings_hold(name):
    scope = dict(vars(inspect.getmodule(getattr(ac, name))))
    example = doctest.DocTestParser().get_doctest(getattr(ac, name).__doc__, scope, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_links_lead_somewhere():
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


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
