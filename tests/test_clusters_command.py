"""The clusters command, and the drawings of clusters."""

import base64
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command_line import command_fixture, contents, save_points, table  # noqa: F401
from matplotlib.figure import Figure
from PIL import Image

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import move

DOMAIN = 0, -1, 2, 0
RUN = "clusters", "p.csv", "--domain", *DOMAIN
rng = np.random.default_rng(0)
EVEN = (np.indices((10, 10)).reshape(2, -1).T + rng.random((100, 2))) * (0.2, -0.1)
POINTS = np.vstack([EVEN, rng.normal((0.3, -0.15), 0.01, (25, 2))])


@pytest.fixture(autouse=True)
def _points_file(tmp_path):
    save_points(tmp_path / "p.csv", POINTS)


@pytest.fixture
def found():
    return ac.detect_clusters(POINTS, domain=DOMAIN)


def is_red(rgb):
    return rgb[..., 0].astype(int) - rgb[..., 1] > 100


def test_json_and_drawings_hold_the_boxes(acontrario, found):
    status, out, [message] = acontrario(*RUN, "-o", "c.json", "-o", "c.png", "-o", "c.svg")

    assert (status, out) == (0, "")
    assert "1 cluster among 125 points" in message
    content = json.loads(Path("c.json").read_text())
    assert tuple(content["domain"].values()) == DOMAIN
    assert [row["count"] for row in content["clusters"]] == found.counts.tolist()

    # The cluster is the second cell from the left and from the top, in both drawings.
    page = ElementTree.parse("c.svg")
    _, box, frame = (
        np.array([float(r.get(key)) for key in ("x", "y", "width", "height")])
        for r in page.findall("{*}rect")
    )
    assert frame[2] == 2 * frame[3]
    assert abs(box - [*(frame[:2] + frame[2:] / 10), *frame[2:] / 10]).max() <= 1
    red = np.argwhere(is_red(ac.read_image("c.png", color=True)))[:, ::-1]
    assert [*red.min(axis=0), *np.ptp(red, axis=0)] == box.tolist()
    assert 115 < page.find("{*}path").get("d").count("M") <= 125


def test_no_clusters_is_not_an_error(acontrario):
    status, out, _ = acontrario(*RUN, "--grid", 1, "-o", "-", "-o", "c.png")
    assert (status, out.count("\n")) == (0, 1)
    assert not is_red(ac.read_image("c.png", color=True)).any()


def test_a_missing_domain_is_the_bounding_box_and_is_said(acontrario):
    status, out, [warning] = acontrario("clusters", "p.csv", "--quiet")

    box = re.search(r"bounding box, (.*?)\. ", warning)[1].split()
    assert status == 0
    assert list(map(float, box)) == [*POINTS.min(axis=0), *POINTS.max(axis=0)]
    assert acontrario("clusters", "p.csv", "--domain", *box) == (0, out, [])


@pytest.mark.parametrize("kind", ["Q0", "P0", "Q", "P"])
def test_samples_are_the_librarys(acontrario, found, kind):
    status, out, messages = acontrario(*RUN, "--sample", 2, "--law", kind, "--seed", 7)

    law, rng = ac.point_law(found, kind), np.random.default_rng(7)
    written = table(out.splitlines())
    assert (status, messages) == (0, ["The seed is 7."])
    assert written[:, 2].tolist() == [0] * 125 + [1] * 125
    expected = np.vstack([law.sample(rng=rng), law.sample(rng=rng)])
    np.testing.assert_allclose(written[:, :2], expected, rtol=1e-14)


def test_the_reported_seed_repeats_a_sample_that_reads_back(acontrario):
    _, _, [message] = acontrario(*RUN, "--sample", 1, "-o", "a.csv", "-o", "a.png")
    acontrario(*RUN, "--sample", 1, "-o", "b.csv", "--seed", re.search(r"is (\d+)", message)[1])

    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert acontrario("clusters", "a.csv", "--domain", *DOMAIN).status == 0
    assert is_red(ac.read_image("a.png", color=True)).any()


def test_an_approximate_law_says_so(acontrario, monkeypatch):
    monkeypatch.setattr(ac.PointLaw, "exact", False)
    _, out, [warning] = acontrario(*RUN, "--sample", 1, "-f", "json", "-q")
    assert "approximate" in warning
    assert json.loads(out)["exact"] is False


def test_table_options_reach_the_reader(acontrario):
    rows = [f"{y!r}\t7\t{x!r}".replace(".", ",") for x, y in POINTS.tolist()]
    Path("q.txt").write_text("\n".join(["10\t20\t30", *rows]))
    flags = ["--columns", "30", "0", "--delimiter", "tab", "--decimal", ",", "--header"]
    assert acontrario("clusters", "q.txt", "--domain", *DOMAIN, *flags) == acontrario(*RUN)


@pytest.mark.parametrize(
    ("text", "flags", "status", "cause"),
    [
        ("x,y\n1,1\n\n5,2\n", "--domain 0 0 3 3", 1, "leaves out 1 point, first 5 2 on line 4"),
        ("x,y\n1,1\nnan,2\n", "", 1, "line 3: column 'x' holds 'nan'"),
        ("x,y\n1,1\n2,1\n", "", 1, "same y, so their bounding box has no area"),
        ("a,b,c\n1,2,3\n", "", 1, "Set --columns"),
        ("x;y\n1,234;2\n", "", 1, "Set --decimal"),
        ("0,1\n2,3\n", "", 1, "Set --header or --no-header"),
        (None, "--domain 0 0 0 1", 2, "--domain has no area"),
        (None, "--domain 0 0 nan 1", 2, "--domain must be finite"),
        (None, "--grid 0", 2, "--grid must be"),
        (None, "--grid big", 2, "--grid takes"),
        (None, "--scales 4,,8", 2, "--scales takes"),
        (None, "--grid 10 --scales 4", 2, "not both"),
        (None, "--epsilon 0", 2, "--epsilon must be"),
        (None, "--delimiter ab", 2, "--delimiter must be"),
        (None, "--law P0", 2, "add --sample"),
        (None, "--sample 0", 2, "--sample"),
        (None, "-o ./p.csv", 2, "it is an input"),
        (None, "--sample 1 -o p.csv", 2, "it is an input"),
    ],
)
def test_a_fault_gets_one_line_and_changes_nothing(acontrario, text, flags, status, cause):
    if text:
        Path("p.csv").write_text(text)
    before = contents()

    result = acontrario("clusters", "p.csv", "-o", "out.csv", *flags.split())

    assert (result.status, result.out, len(result.messages)) == (status, "", 1)
    assert cause in result.messages[0]
    assert contents() == before


def test_a_batch_goes_on_past_a_bad_table(acontrario):
    Path("far.tsv").write_text("x\ty\n9\t9\n")
    status, _, messages = acontrario("clusters", ".", "--domain", *DOMAIN, "-o", "out")
    assert (status, list(contents("out"))) == (1, ["p.csv.csv"])
    assert "'far.tsv'" in messages[0]


def test_no_text_of_the_input_reaches_an_output(acontrario):
    Path("=b&.csv").write_text("<b>,=A1\n1,2\n3,5\n")
    formats = "-f", "svg", "-f", "json", "-f", "csv"
    acontrario("clusters", "=b&.csv", "--columns", "<b>", "=A1", "-o", "out/", *formats)
    assert [re.search(b"<b>|=A1|b&", data) for data in contents("out").values()] == [None] * 3


def test_an_empty_axis_is_framed_like_the_domain(found):
    ax = Figure().subplots()
    boxes = ac.plot_clusters(found, ax=ax, points=POINTS)

    assert (ax.get_xlim(), ax.get_ylim()) == ((0, 2), (-1, 0))
    assert boxes.get_paths()[0].get_extents().extents.tolist() == found.boxes[0].tolist()
    assert np.array_equal(ax.lines[0].get_xydata(), POINTS)


def test_a_used_axis_keeps_its_view_and_styles_apply(found):
    ax = Figure().subplots()
    ax.plot([0, 9], [0, 9])
    view = ax.axis()
    boxes = ac.plot_clusters(found, ax=ax, points=POINTS, array=[0], cmap="gray", clim=(0, 1))
    ax.figure.savefig(io.BytesIO())

    assert ax.axis() == view
    assert boxes.get_facecolor().tolist() == [[0, 0, 0, 1]]


@pytest.mark.parametrize("count", [0, 1])
def test_a_notebook_shows_the_boxes(found, count):
    page = found[:count]._repr_html_()

    png = base64.b64decode(re.search(r'base64,([^"]+)', page)[1])
    picture = np.asarray(Image.open(io.BytesIO(png)))
    assert max(picture.shape) <= 640
    assert is_red(picture).any() == count


def test_clusters_on_a_gpu_are_drawn_alike(found, cuda):
    there, ax = move(found, cuda), Figure().subplots()
    boxes = ac.plot_clusters(there, ax=ax, points=cuda.asarray(POINTS), array=there.counts)
    assert boxes.get_array().tolist() == found.counts.tolist()
    assert there._repr_html_() == found._repr_html_()
