"""The commands `modes` and `quantize`, and figures of modes."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from command_line import box, command_fixture, save_box, table  # noqa: F401
from matplotlib.figure import Figure

import gpu_acontrario as ac

COUNTS = [2, 3, 30, 42, 28, 4, 2, 3, 1, 25, 33, 2, 1, 2, 3, 1]
FOUND = np.array(
    [[1.5, 4.5, 2, 4, 100, 34.125, -24.6975226991], [8.5, 10.5, 9, 10, 58, 22.75, -9.01182827174]]
)
VALUES = np.random.default_rng(0).permutation(np.repeat(np.arange(16), COUNTS))


def save(header, rows, name="t.csv"):
    Path(name).write_text(header + "".join(f"{row}\n" for row in rows))
    return name


def found(run):
    assert run.status == 0, run.messages
    lines = run.out.splitlines()
    assert lines[0] == "low,high,first_bin,last_bin,count,expected,log10_nfa"
    return table(lines) if lines[1:] else np.empty((0, 7))


@pytest.mark.parametrize(
    ("header", "rows", "options"),
    [
        ("", VALUES, []),
        ("Survey of 2020\n\nsize\n", VALUES, []),
        ("n\n", VALUES, []),
        ("PM2.5\n", VALUES, ["--header"]),
        ("count\n\n", [f"{c}\n" for c in COUNTS], ["--counts", "count"]),
        ("size\n", [f"{v},0" for v in VALUES], []),
        ("id,name,size\n", [f"{i},a,{v}" for i, v in enumerate(VALUES)], []),
        ("age;size\n", [f"1,5;{v}" for v in VALUES], ["--column", "size"]),
        ("```csv\nsize\n", [*VALUES, "```"], []),
        ("count\n", VALUES, ["--column", "count"]),
        ("", COUNTS, ["--counts", 0]),
        ("bin,count\n", [f"class {i},{c}" for i, c in enumerate(COUNTS)], ["--counts", "count"]),
        ("size,count\n", [f"{i},{COUNTS[i]}" for i in np.argsort(COUNTS)], []),
        (",count\n", [f"{i},{COUNTS[i]}" for i in np.argsort(COUNTS)], ["--counts", "count"]),
        (
            "a,b,seen\n",
            [f"7,{i},{c}" for i, c in enumerate(COUNTS)],
            ["--column", "b", "--counts", "seen"],
        ),
    ],
)
def test_values_and_counts_give_the_published_modes(acontrario, header, rows, options):
    run = acontrario("modes", save(header, rows), *options)
    assert found(run) == pytest.approx(FOUND)
    assert run.messages == []


def test_files_of_every_format(acontrario):
    outputs = [part for suffix in ("csv", "json", "svg", "png") for part in ("-o", f"m.{suffix}")]
    run = acontrario("modes", save("size\n", VALUES), *outputs)
    assert "2 modes among 182 values in 16 bins (values in column 'size')" in run.messages[0]
    assert table("m.csv") == pytest.approx(FOUND)
    document = json.loads(Path("m.json").read_text())
    assert (document["histogram"], len(document["edges"])) == (COUNTS, 17)
    assert [mode["count"] for mode in document["modes"]] == [100, 58]
    assert len(ElementTree.parse("m.svg").findall("{*}rect")) == 4  # with the page and the frame
    row = ac.read_image("m.png", color=True)[45].astype(int)
    assert np.diff(row[:, 0] > row[:, 1]).sum() == 4


@pytest.mark.parametrize("step", [1, 0.1, 257])
@pytest.mark.parametrize("options", [[], ["--bins", 77], ["--circular"]])
def test_rounded_uniform_values_have_no_modes(acontrario, step, options):
    values = np.random.default_rng(1).integers(0, 360, 50_000) * step
    span = ["--range", 0, 360 * step] if "--circular" in options else []
    name = save("angle\n", values.round(1))
    assert len(found(acontrario("modes", name, "--epsilon", 0.01, *options, *span))) == 0


WHOLE = np.random.default_rng(4).integers(0, 30, 3000)


@pytest.mark.parametrize(
    "values",
    [
        [*WHOLE, 0.5],
        [*WHOLE, -0.42, 0.67, 12.37, 29.3],
        [*WHOLE % 5, 2.5],
        (WHOLE / 3).round(1),
        (WHOLE / 1.8).round(1),
        (WHOLE / 255).round(3),
    ],
)
@pytest.mark.parametrize("counted", [False, True])
def test_stray_values_and_changed_units_make_no_comb_of_modes(acontrario, values, counted):
    rows = map("{},{}".format, *np.unique(values, return_counts=True)) if counted else values
    name = save("age,count\n" if counted else "age\n", rows)
    run = acontrario("modes", name, "--epsilon", 0.01, "-o", "-", "-o", "m.json")
    assert len(found(run)) == 0
    assert sum(json.loads(Path("m.json").read_text())["histogram"]) == len(values)


@pytest.mark.parametrize("peaks", [[10, 90], [10, 21.3, 47, 58.1, 90]])
@pytest.mark.parametrize("options", [[], ["--range", 0, 100], ["--range", 0, 160, "--circular"]])
def test_a_few_repeated_values_are_peaks(acontrario, peaks, options):
    rows = found(acontrario("modes", save("", peaks * 200), *options))
    assert len(rows) == len(peaks)


@pytest.mark.parametrize("decimals", [0, 9])
def test_a_mode_across_north(acontrario, decimals):
    rng = np.random.default_rng(2)
    name = save(
        "wind\n", np.append(rng.normal(0, 8, 400), rng.uniform(0, 360, 400)).round(decimals)
    )
    ((low, high, *_),) = found(acontrario("modes", name, "--circular", "--range", 0, 360))
    assert 335 < low < 355
    assert 5 < high < 25


def test_a_range_widens_or_trims(acontrario):
    name = save("", VALUES)
    run = acontrario("modes", name, "--range", 0, 7)
    assert found(run)[:, :5] == pytest.approx(FOUND[:1, :5])
    assert run.messages == ["Warning: --range leaves out 68 values."]
    assert len(found(acontrario("modes", save("", [5] * 30)))) == 0
    ((low, high, *_),) = found(acontrario("modes", "t.csv", "--range", 0, 100))
    assert low <= 5 <= high


def test_grey_levels_of_images(acontrario):
    assert found(acontrario("modes", save_box("a.png")))[:, 2:5].tolist() == [
        [40, 40, 12000],
        [200, 200, 4000],
    ]
    ac.write_image("b.tif", np.append(1000 + VALUES / 4, [np.nan] * 2).reshape(8, -1))
    assert found(acontrario("modes", "b.tif"))[:, 2:] == pytest.approx(FOUND[:, 2:])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "no rows of numbers"),
        ("a,b\n1,2\n3,4\n", [], "Set --column for values, or --counts"),
        ("1,5\n2,5\n", [], "cannot tell which"),
        ("count\n1\n5\n", [], "as --counts or as --column"),
        ("size,count\n1,2\n2,-3\n", [], "line 3: column 'count' holds -3"),
        ("n\n1.5\n2\n", ["--counts", "n"], "line 2: column 'n' holds 1.5"),
        ("n\n5\n\n50\n5\n5\n", ["--counts", "n"], "line 3 has no count"),
        ('n\n""\n50\n5\n5\n', ["--counts", "n"], "line 2 has no count"),
        ("5\n6\n#####\n50\n5\n", ["--counts", 0], "line 3 has no count"),
        ("size\nabout 3\n4\n5\n6\n", [], "line 2: column 'size' holds 'about 3'"),
        ("time,Frequency (Hz)\n1,440\n2,880\n", [], "cannot tell which"),
        ("1e17\n1e17\n", [], "Subtract an offset"),
        ("-1e308\n3\n1e308\n", [], "use a larger unit"),
        ("size\n1\nNA\n2\n", [], "line 3"),
        ("size\n1\n2\n", ["--circular"], "--range 0 360"),
        ("size\n1\n2\n", ["--range", 3, 3], "the lower first"),
        ("size\n1\n2\n", ["--epsilon", 0], "--epsilon must be"),
        ("size\n1\n2\n", ["--circular", "--range", 0, 9, "--law", "decreasing"], "--law must be"),
    ],
)
def test_refusals_name_their_cause(acontrario, text, options, message):
    run = acontrario("modes", save(text, []), *options, "-o", "m.csv")
    assert run.status
    assert message in run.messages[-1]
    assert not Path("m.csv").exists()


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("l2\n4\n5\n", "Line 1 of 't.csv', 'l2', is read as a name."),
        ("size\nO.5\n4\n5\n", "Line 2 of 't.csv', 'O.5', is read as a name."),
        ("value,n\n1,5\n2,600\n", "Each row counts once. To weigh rows by 'n', set --counts."),
    ],
)
def test_what_may_be_data_is_not_passed_over_in_silence(acontrario, text, message):
    assert acontrario("modes", save(text, [])).messages == [f"Warning: {message}"]


def test_an_empty_histogram_has_no_modes(acontrario):
    assert (
        len(found(acontrario("modes", save("", [0] * 5), "--counts", 0, "-o", "-", "-o", "m.png")))
        == 0
    )


def test_quantize(acontrario):
    ac.write_image(
        "a.png",
        (box() + np.random.default_rng(3).normal(0, 5, (100, 160))).round().astype(np.uint8),
    )
    assert acontrario("quantize", "a.png", "-o", "q.png").messages == ["Wrote q.png: 2 tones."]
    assert np.array_equal(ac.read_image("q.png"), box())
    ac.write_image("mask.png", box() > 100)
    acontrario(
        "quantize",
        "a.png",
        "--mask",
        "mask.png",
        "--method",
        "valleys",
        "-o",
        "m.png",
        "-o",
        "m.tif",
    )
    assert np.array_equal(ac.read_image("m.png"), np.where(box() > 100, 200, 0))
    assert np.array_equal(np.ma.masked_invalid(ac.read_image("m.tif")).mask, box() < 100)
    assert acontrario("quantize", "a.png", "--mask", "mask.png", "-om.zarr", "--depth", 8)[0] == 0
    assert np.array_equal(ac.read_image("m.zarr") == 0, box() < 100)


def test_plots_on_matplotlib_axes():
    arcs = ac.detect_modes(np.roll(COUNTS, -3), circular=True, edges=np.arange(17))
    bands = ac.plot_modes(arcs, ax=Figure().subplots(), array=arcs.counts)
    assert [path.vertices[:2, 0].tolist() for path in bands.get_paths()] == [
        [6, 8],
        [15, 16],
        [0, 2],
    ]
    assert bands.get_array().tolist() == [58, 100, 100]
    boxes = ac.detect_modes(np.pad([[50, 50]], 2), edges=(np.arange(6), 10 * np.arange(7)))
    (path,) = ac.plot_modes(boxes, ax=Figure().subplots()).get_paths()
    assert path.get_extents().extents.tolist() == [2, 20, 3, 40]
    assert ac.plot_modes(arcs[:0], ax=Figure().subplots()).get_paths() == []
    assert "<img" in arcs._repr_html_()
    assert "<td>2, 2, 2, 3</td>" in boxes._repr_html_()
