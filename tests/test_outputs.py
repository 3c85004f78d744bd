"""Segments as files, pictures, figures and notebook displays."""

import base64
import csv
import dataclasses
import io
import json
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from command_line import box
from PIL import Image

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import move
from gpu_acontrario.core.detections import Detections
from gpu_acontrario.core.result import Result
from gpu_acontrario.io import suffixes, write
from gpu_acontrario.io.atomic import check_writable

COLUMNS = ["x1", "y1", "x2", "y2", "width", "precision", "log10_nfa"]


@pytest.fixture(scope="module")
def found():
    return ac.detect_segments(box())


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


def placed(found, endpoints, shape):
    """Segments with these ends, in an image of this shape."""
    rows = found[np.zeros(len(endpoints), int)]
    return dataclasses.replace(rows, endpoints=np.asarray(endpoints, float), image_shape=shape)


def rows_of(segments):
    s = segments
    return np.column_stack([s.endpoints, s.width, s.precision, s.log10_nfa])


def embedded_picture(text):
    return np.asarray(
        Image.open(io.BytesIO(base64.b64decode(re.findall('base64,(.*?)"', text)[0])))
    )


def redness(picture):
    return picture[..., 0].astype(float) - picture[..., 1]


@pytest.mark.parametrize("count", [0, 1, 4])
def test_csv_has_a_header_and_a_row_for_each_segment(tmp_path, found, count):
    ac.write_segments(tmp_path / "a.csv", found[:count])

    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())

    assert header == COLUMNS
    assert np.array(rows, float).reshape(-1, 7) == pytest.approx(rows_of(found[:count]), rel=1e-8)


@pytest.mark.parametrize("count", [0, 1, 4])
def test_json_has_the_rows_and_their_context(tmp_path, found, count):
    ac.write_segments(tmp_path / "a.JSON", found[:count])

    data = json.loads((tmp_path / "a.JSON").read_text())

    assert data["image"] == {"width": 160, "height": 100}
    assert (data["epsilon"], data["log10_n_tests"]) == (1, found.log10_n_tests)
    rows = np.reshape([[row[name] for name in COLUMNS] for row in data["segments"]], (-1, 7))
    assert rows == pytest.approx(rows_of(found[:count]), rel=1e-8)


def test_far_coordinates_and_faint_scores_keep_their_digits(tmp_path, found):
    far = placed(found, [[99_998.1234, 1e-7, 0, 5]], (10, 100_000))
    ac.write_segments(tmp_path / "a.csv", dataclasses.replace(far, log10_nfa=np.array([-1e-9])))

    row = np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1)

    assert (row[0], row[1], row[-1]) == (99_998.1234, 1e-7, -1e-9)


def test_svg_lays_the_lines_on_the_images_pixels(tmp_path, found):
    ac.write_segments(tmp_path / "a.svg", found, image=box())

    page = ElementTree.parse(tmp_path / "a.svg").getroot()
    ends = [[float(line.get(name)) for name in COLUMNS[:4]] for line in page.findall(".//{*}line")]
    frame = [page.find("{*}image").get(name) for name in ("x", "y", "width", "height")]

    assert np.array(ends) == pytest.approx(found.endpoints, abs=1e-3)
    assert page.get("viewBox").split() == frame == ["-0.5", "-0.5", "160", "100"]
    behind = embedded_picture((tmp_path / "a.svg").read_text())
    assert np.array_equal(behind > 187, box() > 100)


def test_svg_shrinks_a_very_large_backdrop(tmp_path, found):
    wide = placed(found, [[0, 0, 69_999, 1]], (2, 70_000))
    ac.write_segments(tmp_path / "a.svg", wide, image=np.zeros((2, 70_000), np.uint8))
    assert embedded_picture((tmp_path / "a.svg").read_text()).shape == (1, 4096)


def test_bad_arguments_are_named_and_write_nothing(tmp_path, found):
    with pytest.raises(ValueError, match=r"a\.png.*draw_detections"):
        ac.write_segments(tmp_path / "a.png", found)
    with pytest.raises(TypeError, match="segments must be"):
        ac.write_segments(tmp_path / "a.csv", found.endpoints)
    with pytest.raises(ValueError, match=r"image must have .* \(100, 160\)"):
        ac.write_segments(tmp_path / "a.svg", found, image=box().T)
    with pytest.raises(TypeError, match="segments must be"):
        ac.draw_segments(box(), found)
    with pytest.raises(ValueError, match="color"):
        ac.draw_segments(found, color="red")
    with pytest.raises(ValueError, match="thickness"):
        ac.draw_segments(found, thickness=0)
    assert list(tmp_path.iterdir()) == []


def test_an_output_can_be_checked_without_leaving_a_trace(tmp_path):
    check_writable(tmp_path / "new.csv")
    with pytest.raises(FileNotFoundError, match=r"new\.csv"):
        check_writable(tmp_path / "nowhere" / "new.csv")
    with pytest.raises(IsADirectoryError):
        check_writable(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_the_listed_image_extensions_are_the_writable_ones():
    assert set(suffixes.WRITTEN_IMAGES) == set(write._FORMATS)


def test_lines_are_drawn_where_the_segments_are(found):
    ink = redness(
        ac.draw_segments(placed(found, [[20.5, 10, 20.5, 40], [40, 30, 70, 30]], (50, 80)))
    )

    assert np.average(np.arange(30), weights=ink[25, :30]) == pytest.approx(20.5, abs=0.15)
    assert np.average(np.arange(50), weights=ink[:, 55]) == pytest.approx(30, abs=0.15)


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a,
        lambda a: np.dstack([a] * 3),
        lambda a: a.astype(np.uint16) * 4,
        lambda a: a * 1e-8 + 1000,
        lambda a: a > 100,
    ],
    ids=["uint8", "rgb", "10-bit", "float", "bool"],
)
def test_an_overlay_is_legible_on_any_type(found, convert):
    image = convert(box())
    image.flags.writeable = False

    picture = ac.draw_segments(found, image)

    assert (picture.shape, picture.dtype) == ((100, 160, 3), np.uint8)
    assert int(picture[50, 70, 1]) - int(picture[5, 5, 1]) > 50
    assert redness(picture)[50, 28:32].max() > 100


def test_no_data_and_no_image_are_white(found):
    image = np.ma.masked_array(box(), box() > 100)
    assert ac.draw_segments(found, image)[50, 70].tolist() == [255] * 3
    assert (ac.draw_segments(found[:0]) == 255).all()


def test_colour_and_thickness_can_be_chosen(found):
    line = placed(found, [[0, 20, 40, 20]], (40, 40))
    column = ac.draw_segments(line, color=(0, 0, 255), thickness=9)[:, 20]
    assert (column[17:24] == (0, 0, 255)).all()


def test_lines_stay_visible_when_24_megapixels_fit_a_screen(found):
    picture = ac.draw_segments(placed(found, [[0, 2002, 5999, 2002]], (4000, 6000)))
    assert redness(np.asarray(Image.fromarray(picture).reduce(4))).max() > 150


def test_an_empty_axis_is_framed_like_the_image(found, ax):
    lines = ac.plot_segments(found, ax=ax)

    assert list(ax.collections) == [lines]
    assert np.reshape(lines.get_segments(), (-1, 4)) == pytest.approx(found.endpoints)
    assert (ax.get_xlim(), ax.get_ylim()) == ((-0.5, 159.5), (99.5, -0.5))


def test_a_used_axis_keeps_its_view(found, ax):
    ax.imshow(box())
    ax.set_xlim(10, 50)
    ac.plot_segments(found, ax=ax)
    assert (ax.get_xlim(), ax.get_ylim()) == ((10, 50), (99.5, -0.5))


def test_matplotlibs_styles_apply(found, ax):
    cyan = ac.plot_segments(found, ax=ax, image=box(), color="cyan", lw=3)
    scored = ac.plot_segments(found, ax=ax, array=-found.log10_nfa, cmap="gray")
    ax.figure.savefig(io.BytesIO())

    assert len(ax.images) == 1
    assert (cyan.get_color().tolist(), cyan.get_linewidth()[0]) == ([[0, 1, 1, 1]], 3)
    assert scored.get_edgecolor()[[0, -1], 0].tolist() == [1, 0]


def test_plotting_without_matplotlib_names_the_remedy(found, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        ac.plot_segments(found)


@pytest.mark.parametrize("count", [0, 4])
def test_a_notebook_shows_a_summary_and_a_picture(found, count):
    page = found[:count]._repr_html_()

    assert f"Segments: {count} in a 160 x 100 image" in page
    assert np.array_equal(embedded_picture(page), ac.draw_segments(found[:count]))


def test_the_notebook_display_stays_small(found):
    starts = np.random.default_rng(0).random((100_000, 2)) * (6000, 4000)
    page = placed(found, np.hstack([starts, starts + 12]), (4000, 6000))._repr_html_()

    assert embedded_picture(page).shape == (427, 640, 3)
    assert "and 99,995 more" in page
    assert len(page) < 1_200_000


def test_a_new_result_type_is_displayed_as_text():
    class Odd(Result):
        def __repr__(self):
            return "<Odd: <script> & co>"

    page = Odd(np.array([-12.5]))._repr_html_()

    assert "Odd: &lt;script&gt; &amp; co" in page
    assert "<td>-12.5</td>" in page


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Paths(Detections):
    curves: tuple
    centre: np.ndarray
    image_shape = 50, 80
    epsilon = log10_n_tests = 1.0
    _measures = ("centre",)


@pytest.mark.parametrize("count", [0, 2])
def test_curves_of_any_length_are_written_and_drawn(tmp_path, ax, count):
    points = [[[5, 5], [30, 5], [30, 40]], [[50, 10], [70, 10]]][:count]
    centres = np.array([[1, 2], [np.nan, np.nan]])[:count]
    paths = Paths(np.array([-9.0, -3])[:count], tuple(np.array(p, float) for p in points), centres)
    for suffix in suffixes.RESULTS:
        ac.write_detections(tmp_path / f"a{suffix}", paths)

    rows = json.loads((tmp_path / "a.json").read_text())["paths"]
    assert [row["points"] for row in rows] == points
    assert [row["centre_y"] for row in rows] == [2, None][:count]
    header, *lines = (tmp_path / "a.csv").read_text().splitlines()
    assert header == "curve,x,y,centre_x,centre_y,log10_nfa"
    assert lines[2:4] == ["0,30,40,1,2,-9", "1,50,10,nan,nan,-3"][:count]
    assert len(ElementTree.parse(tmp_path / "a.svg").findall(".//{*}polyline")) == count
    picture = ac.draw_detections(paths)
    assert (redness(picture)[[5, 20, 10], [20, 30, 60]] > 100).tolist() == [count > 0] * 3
    assert np.array_equal(embedded_picture(paths._repr_html_()), picture)
    assert [line.tolist() for line in ac.plot_detections(paths, ax=ax).get_segments()] == points


def test_results_on_a_gpu_give_the_same_outputs(tmp_path, found, cuda, ax):
    there, image = move(found, cuda), cuda.asarray(box())

    for name in ("a.csv", "a.json", "a.svg"):
        ac.write_segments(tmp_path / name, found, image=box())
        expected = (tmp_path / name).read_bytes()
        ac.write_segments(tmp_path / name, there, image=image)
        assert (tmp_path / name).read_bytes() == expected
    assert np.array_equal(ac.draw_segments(there, image), ac.draw_segments(found, box()))
    assert there._repr_html_() == found._repr_html_()
    assert len(ac.plot_segments(there, ax=ax, array=there.width).get_segments()) == 4
