"""Find a table's delimiter, its header and its first row of data, from the top of the file."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gpu_acontrario.io.table import names
from gpu_acontrario.io.table.numbers import MISSING, NUMBER

if TYPE_CHECKING:
    from _csv import Reader

DELIMITERS = "\t", ";", "|", ",", " "  # in order of preference: 1,5;2,5 is two numbers
_HEAD = 500  # rows
_STARTS_AS_NUMBER = re.compile(r"\W{0,2}\d")


class Layout(NamedTuple):
    """How to read a table."""

    delimiter: str
    names: list[str]  # one for each column, empty where the header gives none
    numeric: list[int]  # the columns that mostly hold numbers
    skip: int  # the lines above the data
    units: int | None  # the line of a row of words between the header and the data
    has_commas: bool  # whether any number has a comma
    merit: tuple[int, ...]  # against the layouts that other delimiters give


class _Row(NamedTuple):
    above: int  # the lines before it
    end: int  # its last line
    cells: list[str]


def split(lines: Iterable[str], delimiter: str) -> "Reader":
    """Parse lines as CSV. A space stands for any run of spaces and tabs."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def is_remark(cells: Sequence[str], width: int) -> bool:
    """Tell blank lines and comments from rows that start with #N/A or an identifier like #12."""
    first = cells[0].strip() if cells else ""
    if not first.startswith("#"):
        return not any(map(str.strip, cells))
    attached = first[1:2] not in ("", " ", "#")
    return not (attached and len(cells) == width and any(map(_is_value, cells)))


def find_layout(
    lines: Sequence[str],
    namings: Sequence[names.Naming],
    delimiter: str | None,
    header: bool | None,
) -> Layout:
    """Try each delimiter. `csv.Sniffer` would take decimal commas for one, and trips on titles."""
    tried = (_layout(lines, d, namings, header) for d in delimiter or DELIMITERS)
    best = max(filter(None, tried), key=lambda layout: layout.merit, default=None)
    if best is None:
        raise ValueError("found no rows of numbers.")
    if header is None and not any(best.names):
        first = next(split(lines[best.skip : best.skip + 1], best.delimiter))
        if first[1:] and first == [str(i) for i in range(len(first))]:
            raise ValueError(
                f"line {best.skip + 1} may be data, or column numbers as pandas writes them. "
                "Set `header` to say if it is a header."
            )
    return best


def _layout(
    lines: Sequence[str], delimiter: str, namings: Sequence[names.Naming], header: bool | None
) -> Layout | None:
    rows = list(itertools.islice(_rows(lines, delimiter), _HEAD))
    data = [r for r in rows if not is_remark(r.cells, len(r.cells)) and _numbers(r.cells)]
    if not data:
        return None
    # The lower half is clear of titles such as "Rows,40".
    width = statistics.mode(len(row.cells) for row in data[len(data) // 2 :])
    columns = list(zip(*(r.cells for r in data if len(r.cells) == width), strict=True))
    numeric = [i for i, cells in enumerate(columns) if 2 * _numbers(cells) >= len(cells)]

    first_full = next(
        (r for r in data if len(r.cells) == width and _numbers(r.cells) >= len(numeric)), data[0]
    )
    above = [] if header is False else rows[: rows.index(first_full)]
    head = _header(above, width, numeric, namings) or (first_full if header else None)
    below = [r for r in rows if (not head or r.end > head.end) and not is_remark(r.cells, width)]
    units = None
    if not head:
        below = list(itertools.dropwhile(lambda row: _is_words(row.cells, numeric), below))
    elif below and _is_words(below[0].cells, numeric):
        units = below.pop(0).end
    if not below:
        return None

    labels = _labels(head.cells, below, width, lines) if head else [""] * width
    has_commas = any("," in cell for i in numeric for cell in columns[i])
    merit = (
        min(len(numeric), len(namings[-1])),
        bool(names.find(labels, namings)),
        all(_is_value(cell) for cells in columns for cell in cells if cell),
        bool(head) and len(labels) == width,
        min(len(numeric), 2),  # where one column is sought, 1,5 is one number only under one name
    )
    return Layout(delimiter, labels, numeric, below[0].above, units, has_commas, merit)


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[_Row]:
    reader, above = split(lines, delimiter), 0
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield _Row(above, reader.line_num, cells)
            above = reader.line_num
    except csv.Error:
        return  # Reading the data meets it again, and names the line.


def _header(
    above: list[_Row], width: int, numeric: list[int], namings: Sequence[names.Naming]
) -> _Row | None:
    """Take the last row that has the names sought, or else the last row of words that fits."""
    plain = [row for row in above if not is_remark(row.cells, width)]
    for row in reversed(above):
        if row in plain and names.find(row.cells, namings):
            return row
        if row.cells[0].startswith("#"):  # as NumPy writes a header, or # for an index
            bare = [row.cells[0].lstrip("# "), *row.cells[1:]]
            for cells in bare, bare[not bare[0] :]:
                if len(cells) == width and names.find(cells, namings):
                    return row._replace(cells=cells)
    for row in reversed(plain):
        under_a_name = width == 1 and any(other.end == row.above for other in plain)
        if under_a_name and _numbers(row.cells[0].split()):
            continue  # "about 12" is a damaged value
        if row.cells == ["", *map(str, range(width - 1))]:  # pandas, for unnamed columns
            return row
        fits = len(row.cells) in (width, width - 1) and sum(map(bool, row.cells)) >= min(width, 2)
        if fits and _is_words(row.cells, numeric):
            return row
    return None


def _labels(header: list[str], below: list[_Row], width: int, lines: Sequence[str]) -> list[str]:
    """Line a header up with the rows. If that fails, reading the rows reports them as ragged."""
    while len(header) > width and not header[-1]:
        header = header[:-1]
    if len(header) >= width:
        return header
    if not any(any(row.cells[len(header) :]) for row in below):
        return header + [""] * (width - len(header))
    # R leaves its row names, which are quoted, words or 1, 2, 3..., out of the header.
    firsts = [row.cells[0] for row in below]
    line = lines[below[0].above]
    counting = all(map(str.isdecimal, firsts)) and line[len(firsts[0]) :][:1] != ","  # or 1,5
    counting = counting and [int(n) - int(firsts[0]) for n in firsts] == list(range(len(firsts)))
    row_names = counting or not _numbers(firsts) or line.startswith('"')
    return ["", *header] if row_names and len(header) == width - 1 else header


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or MISSING.fullmatch(cell))


def _numbers(cells: Iterable[str]) -> int:
    """Count the numbers, and the words that stand for missing ones."""
    return sum(map(_is_value, cells))


def _is_words(cells: list[str], numeric: list[int]) -> bool:
    """Tell whether a row has nothing like a number, however damaged, where the numbers are."""
    there = [cells[i] for i in numeric if i < len(cells)]
    damaged = any(_STARTS_AS_NUMBER.match(cell) or _is_value(cell) for cell in there)
    return not damaged and (any(there) or not there or sum(map(bool, cells)) == 1)
