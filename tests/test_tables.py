"""Tables give the clean file's points, or one line that says why not."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpu_acontrario as ac
from gpu_acontrario.io.table.read import read_table

POINTS = [[1234.5, -2.25], [3.0, 40.5], [0.125, 6.0]]
CLEAN = "x,y\n1234.5,-2.25\n3,40.5\n0.125,6\n"
BODY = CLEAN.removeprefix("x,y\n")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FIVE = "1,2\n3,4\n5,1\n2,2\n4,3\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "my é.CSV"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ac.read_points(path, **options).tolist()

    return read


def rows(header, template):
    return header + "".join(template.format(i=i, x=x, y=y) for i, (x, y) in enumerate(POINTS))


SAME = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r").strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "space after comma": CLEAN.replace(",", ", "),
    "aligned": rows("        x        y\n", "{x:9} {y:8}  \n"),
    "tabs and spaces": rows("x\ty\n", "{x}\t\t {y}\n"),
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "decimal commas, no header": EUROPEAN.removeprefix("x;y\n"),
    "decimal commas and spaces, no header": EUROPEAN.removeprefix("x;y\n").replace(";", " "),
    "decimal commas under a title": "Plot 3, trees, May\n" + EUROPEAN.removeprefix("x;y\n"),
    "quoted decimal commas": 'x,y\n"1234,5","-2,25"\n3,"40,5"\n"0,125",6\n',
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1 234"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "exponents": rows("x,y\n", "{x:E},{y:+e}\n"),
    "quotes": rows('"x","y"\n', '"{x}","{y}"\n'),
    "other case and order": rows("Y , X \n", "{y},{x}\n"),
    "lat lon": rows("Lat,Lon,depth\n", "{y},{x},7\n"),
    "gbif": rows("decimalLatitude\tdecimalLongitude\n", "{y}\t{x}\n"),
    "units in names": rows("Northing (m);Easting (m)\n", "{y};{x}\n"),
    "gis": rows("FID,POINT_Y,POINT_X\n", "{i},{y},{x}\n"),
    "sky": rows("id,Dec,RA,name\n", "{i},{y},{x},M{i}\n"),
    "no header": BODY,
    "no header, with text": rows("", "12 Oak St 3,{x},{y}\n"),
    "text columns": rows("kind,x,note,y\n", '"oak, red",{x},"a ""b""\nc; d",{y}\n'),
    "a name like a total": rows("x,y,street\n", "{x},{y},{i} Rue de la Somme\n"),
    "a list in a column": rows("tags,x,y\n", "1;2;3;4,{x},{y}\n"),
    "gaps in other columns": rows("x\tz\ty\tw\n", "{x}\t\t{y}\tNA\n"),
    "numbers as other names": rows("x,y,2020,2021\n", "{x},{y},1,2\n"),
    "identifiers with a hash": rows("#,x,y\n", "#{i},{x},{y}\n"),
    "pandas": rows(",x,y\n", "{i},{x},{y}\n"),
    "pandas without names": rows(",0,1\n", "{i},{x},{y}\n"),
    "R write.csv": rows('"","V1","V2"\n', '"{i}",{x},{y}\n'),
    "R write.csv, twice": rows('"","X","x","y"\n', '"{i}",{i},{x},{y}\n'),
    "R write.table": rows('"y" "x"\n', '"{i}" {y} {x}\n'),
    "R write.table without quotes": rows("x\ty\n", "{i}\t{x}\t{y}\n"),
    "numpy savetxt": rows("# y x\n", "{y:.18e} {x:.18e}\n"),
    "comments and blanks": "# 1,2\n\n" + CLEAN.replace("\n3", "\n  \n,\n# 5,6\n#end of 1\n3"),
    "titles": "sep=,\nTrees,\nRows,3\n\n" + CLEAN,
    "title and no header": "Trees of the plot\n\n" + BODY,
    "group names": "position,position\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": "x,y\n" + BODY.replace("\n", ",\n"),
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("name", SAME)
def test_a_variant_gives_the_clean_points(read, name):
    assert read(SAME[name]) == POINTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings(read, encoding):
    text = EUROPEAN.replace("x;y", "Länge;Höhe").replace("1234", "1\xa0234")
    assert read(text.encode(encoding), columns=("länge", "Höhe")) == POINTS


@pytest.mark.parametrize("encoding", ["cp1251", "cp932"])
def test_text_in_other_code_pages_does_not_matter(read, encoding):
    assert read(rows("вид,x,y\n", "дуб,{x},{y}\n").encode(encoding)) == POINTS


def test_unknown_names_are_taken_in_order_and_said(read):
    with pytest.warns(UserWarning, match="'eruption' and 'wait' as x and y"):
        assert read(rows("id,eruption,wait,note\n", "{i},{x},{y},a\n")) == POINTS


def test_a_row_of_units_is_named(read):
    with pytest.warns(UserWarning, match="Line 2 .* read as units"):
        assert read(rows("y,x\nm,m\n", "{y},{x}\n")) == POINTS


@pytest.mark.parametrize(
    ("text", "cause", "options", "points"),
    [
        ("a,b,c\n1,2,3\n", "`columns`.*0 'a', 1 'b', 2 'c'", {"columns": ("C", 0)}, [[3, 1]]),
        ("1,2,3\n", "`columns`", {"columns": (1, 2)}, [[2, 3]]),
        ("x,x,y\n1,2,3\n", "several.*`columns`", {"columns": (1, "y")}, [[2, 3]]),
        ("y,height\n1,2\n", "`columns`", {"columns": ("y", "height")}, [[1, 2]]),
        ("x;y\n1,234;5\n", "line 2.*'1,234'.*`decimal`", {"decimal": ","}, [[1.234, 5]]),
        ("x\ty\n1,234\t5\n", "line 2.*`decimal`", {"decimal": "."}, [[1234, 5]]),
        ("x;y\n5;1.234\n", "line 2.*'1.234'.*`decimal`", {"decimal": ","}, [[5, 1234]]),
        ("x\ty\tz\n1.234\t5\t0,5\n", "`decimal`", {"decimal": ","}, [[1234, 5]]),
        ('x,y\n"1,234",5.5\n', "`decimal`", {"decimal": "."}, [[1234, 5.5]]),
        ("0,1\n2.5,3\n", "line 1.*`header`", {"header": True}, [[2.5, 3]]),
        ("0,1\n2.5,3\n", "line 1.*`header`", {"header": False}, [[0, 1], [2.5, 3]]),
        ("x:y\n1:2\n", "no rows of numbers", {"delimiter": ":"}, [[1, 2]]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, cause, options, points):
    with pytest.raises(ValueError, match=cause):
        read(text)
    assert read(text, **options) == points


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y\nNaN,2\n3,4\n", "line 2: column 'x' holds 'NaN'"),
        ("x,y\nNA,NA\n3,4\n", "line 2: column 'x' holds 'NA'"),
        ("n/a,n/a\n3,4\n", "line 1: column 0 holds 'n/a'"),
        ("x,y\n1,2\n\n3,\n,4\n", "line 4: column 'y' is empty.* 1 more"),
        ("x,y\n1,2\n#N/A,#N/A\n", "line 3: column 'x' holds '#N/A'"),
        ("x,y\n1,2\n3,1e999\n", "line 3: column 'y'"),
        ("x,y\n1,2\n3,1_0\n", "line 3: column 'y'"),
        ("1.5m,2.5m\n3,4\n5,6\n", "line 1: column 0"),
        ("x;y\n1.5;2.5\n3,5;4.5\n", "line 3: column 'x' holds '3,5'"),
        ('x,y,note\n1,2,"a\nb"\n3,?,c\n', "line 4: column 'y'"),
        (CLEAN + CLEAN, "line 5: column 'x' holds 'x'"),
        (BODY + CLEAN, "line 4: column 0 holds 'x'"),
        ("x,y\n1,5,2\n2,3,4\n", "line 2: expected 2 cells .* found 3"),
        ("x y\n1 5 2\n4 3 4\n9 1 1\n", "line 2: expected 2 cells .* found 3"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (CLEAN + "7\n", "line 5: expected 2 cells .* found 1"),
        (CLEAN + "7,5,8\n", "line 5: expected 2 cells .* found 3"),
        ("3\n" + BODY, "line 1: expected 2 cells"),
        ("x,y\n7,5,8\n3,2,4\n", "line 2: expected 2 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2: expected 2 cells"),
        ("y,x,z\n1,2\n3,4\n", "line 2: expected 3 cells"),
        ('x,y,note\n1,2,a\n3,4,"\n5,6,"\n', "line 3: a quote is not closed"),
        pytest.param('x,y,n\n1,2,a\n3,4,"\n' + "5,6,b\n" * 30_000, "line 3: .*quote", id="long"),
        ("kind,x,y\noak,1,2\nelm,3,4\nGrand Total,4,6\n", "line 4 looks like a row of totals"),
        ("kind,x,y\nMean,2,3\noak,1,2\nelm,3,4\n", "line 2 looks like a row of totals"),
        (FIVE + "15,12\n", "line 6 looks like a row of totals"),
        ("", "no rows of numbers"),
        ("x,y\n", "no rows of numbers"),
        ("x\n1\n2\n", "cannot tell which columns"),
        (b"PK\x03\x04\x14\x00\xff", "Save the table as CSV"),
        (gzip.compress(CLEAN.encode(), mtime=0), "archive"),
    ],
)
def test_a_fault_is_named_in_one_line(read, content, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        read(content)
    assert "my é.CSV" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_fault_far_below_the_top_is_named(read):
    with pytest.raises(ValueError, match="line 5002: column 'y' is empty"):
        read("x,y\n" + FIVE * 1000 + "1,\n" + FIVE)


def test_points_that_only_resemble_totals_are_read(read):
    assert len(read("x,y\n0,0\n0,0\n1,0\n0,1\n1,1\n")) == 5
    assert len(read("brand,x,y\nTotal,1,2\nOther,3,4\nTotal,5,6\n")) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"columns": "xy"},
        {"columns": ("x", "z")},
        {"columns": ("x", 0)},
        {"columns": (0, 2)},
        {"columns": (0, -1)},
        {"decimal": ";"},
        {"delimiter": ""},
    ],
)
def test_a_bad_option_is_named(read, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read(CLEAN, **options)


def test_any_number_of_columns_comes_with_its_lines(tmp_path):
    (tmp_path / "bins.txt").write_text("Heights\nbin;Count\n0-1;3\n\n1-2;4,5\n")
    table = read_table(tmp_path / "bins.txt", [[["count"]]])
    assert (table.values.tolist(), table.lines) == ([[3], [4.5]], [3, 5])


@given(
    st.lists(st.tuples(*[st.floats(-1e12, 1e12)] * 2), min_size=1, max_size=4),
    st.sampled_from([",.", "\t.", " .", ";,", "\t,", " ,"]),
    st.booleans(),
)
def test_numbers_come_back_exactly(read, points, marks, header):
    lines = ["x y"] * header + [f"{x:.17e} {y:.17e}" for x, y in points]
    text = "\n".join(lines).translate(str.maketrans(" .", marks))
    assert np.array_equal(read(text), points)
