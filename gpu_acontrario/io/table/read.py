"""Read chosen columns of a table, and account for every row."""

import csv
import io
import json
import os
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpu_acontrario.io.table import names, numbers
from gpu_acontrario.io.table.layout import Layout, find_layout, is_remark, split

_TOTAL = re.compile(r"((.*\s)?(sub)?totals?|sum|mean|average|summe|gesamt|somme)\W*", re.I)
_REMEDY = "Correct or delete that row."


class Table(NamedTuple):
    """Finite numbers, and where they came from."""

    values: np.ndarray  # (n, columns) float64
    names: list[str]  # for messages: "'lon'", or "0" without a header
    lines: Sequence[int]  # of each row, from 1


def read_table(
    path: str | os.PathLike[str],
    namings: Sequence[names.Naming],
    *,
    columns: Sequence[names.Column] | Callable[[Layout], list[int]] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> Table:
    """Read `columns`, or else those that `namings` describes. `read_points` lists the options.

    `columns` may be a function that gives their positions, once the layout is known.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}.")
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"delimiter must be one character, not a quote, got {delimiter!r}.")
    listed = () if callable(columns) else columns or ()
    sought = [[[c] for c in listed if isinstance(c, str) and not c.isdecimal()]]
    try:
        lines = _lines(Path(path).read_bytes())
        layout = find_layout(lines, [*filter(None, sought), *namings], delimiter, header)
        if columns is None:
            chosen = names.usual(layout.names, layout.numeric, namings)
        elif callable(columns):
            chosen = columns(layout)
        else:
            chosen = names.asked(layout.names, columns)
        table = _read(lines, layout, chosen, decimal)
    except ValueError as error:
        raise ValueError(f"Cannot read {os.fspath(path)!r}: {error}") from None
    if layout.units:
        note = f"Line {layout.units} of {os.fspath(path)!r} has no numbers, and is read as units."
        warnings.warn(note, stacklevel=3)
    if columns is None and names.are_unknown([layout.names[i] for i in chosen], namings):
        taken = f"{' and '.join(table.names)} as {names.describe(namings)}"
        warnings.warn(f"Reading the columns {taken} in {os.fspath(path)!r}.", stacklevel=3)
    return table


def _lines(data: bytes) -> list[str]:
    try:
        text = data.decode(json.detect_encoding(data))  # UTF-8, 16 or 32, with or without a mark
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")  # Numbers are the same in every Windows code page.
    if text.startswith(("PK\x03\x04", "\xd0\xcf\x11\xe0", "\x1f\u2039")):
        raise ValueError("it is a workbook or an archive, not text. Save the table as CSV.")
    if "\0" in text[:4096]:
        raise ValueError("it is not text. Save the table as CSV.")
    return io.StringIO(text, newline=None).readlines()


def _read(lines: list[str], layout: Layout, chosen: list[int], decimal: str | None) -> Table:
    cells, places = _cells(lines, layout)
    width = len(layout.names)
    picked = [cell for i in chosen for cell in cells[i::width]]
    # Where semicolons or decimal commas are the custom, 1.234 is as likely to be 1234.
    trust_points = layout.delimiter != ";" and not layout.has_commas
    decimal = decimal or numbers.decimal_mark(picked, places, trust_points=trust_points)
    values = numbers.to_floats(picked, decimal).reshape(len(chosen), -1).T.copy()
    labels = [repr(layout.names[i]) if layout.names[i] else str(i) for i in chosen]

    ends = (places[0], cells[:width]), (places[-1], cells[-width:])
    for line, row in ends:
        for cell in filter(_TOTAL.fullmatch, row):
            if cells.count(cell) == 1:
                raise _totals(line, f"it is labelled {cell.strip()[:40]!r}")
    if (faults := np.argwhere(~np.isfinite(values))).size:
        row, column = faults[0]
        cell = cells[row * width + chosen[column]].strip()
        fault = f"holds {cell[:40]!r}, not a finite number" if cell else "is empty"
        if numbers.NUMBER.fullmatch(cell) and re.search("[.,]", cell):
            fault += f" with {decimal!r} as its `decimal` mark"
        others = len(np.unique(faults[:, 0])) - 1
        remedy = f"Correct or delete that row, and {others:,} more like it." if others else _REMEDY
        raise ValueError(f"line {places[row]}: column {labels[column]} {fault}. {remedy}")
    if _ends_with_sums(values):
        raise _totals(places[-1], "it holds the sums of the rows above")
    return Table(values, labels, places)


def _cells(lines: list[str], layout: Layout) -> tuple[list[str], list[int]]:
    """Give all the cells, row after row, and the line on which each row starts."""
    width, cells, places = len(layout.names), [], []
    reader, done = split(lines[layout.skip :], layout.delimiter), 0
    try:
        for row in reader:
            line, spans, done = layout.skip + done + 1, reader.line_num - done, reader.line_num
            # Blank and commented rows sort before "$". Most rows need no closer look.
            if len(row) != width or spans > 1 or row[0] < "$" or row[0] == "```":
                if spans > 1:
                    _check_quotes(row, line, layout)
                if is_remark(row, width) or row[0].startswith("```"):
                    continue
                if len(row) < width or any(map(str.strip, row[width:])):
                    raise ValueError(
                        f"line {line}: expected {width} cells separated by {layout.delimiter!r}, "
                        f"found {len(row)}. Correct or delete that row, or set `delimiter`."
                    )
                del row[width:]
            cells += row
            places.append(line)
    except csv.Error:
        line = layout.skip + done + 1
        raise ValueError(f"line {line}: a cell is too long, or a quote is not closed.") from None
    if not places:
        raise ValueError("found no rows of numbers.")
    return cells, places


def _check_quotes(row: list[str], line: int, layout: Layout) -> None:
    """A quoted cell may hold line breaks, but a stray quote would swallow the rows below it."""
    for inner in (text for cell in row for text in cell.split("\n")[1:]):
        parts = inner.split(layout.delimiter.strip(" ") or None)
        found = sum(bool(numbers.NUMBER.fullmatch(part.strip())) for part in parts)
        if found >= min(len(layout.numeric), 2):
            raise ValueError(f"line {line}: a quote is not closed. {_REMEDY}")


def _ends_with_sums(values: np.ndarray) -> bool:
    """Find a row of totals in any language. It must stand out, as (1, 1) in a square does not."""
    rest, last = values[:-1], values[-1]
    if len(rest) < 4 or not (abs(last) > 2 * abs(rest).max(axis=0)).any():
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        return bool((abs(rest.sum(axis=0) - last) <= 1e-3 * abs(rest).sum(axis=0)).all())


def _totals(line: int, sign: str) -> ValueError:
    return ValueError(
        f"line {line} looks like a row of totals: {sign}. "
        "Delete it, or move it to the middle if it is data."
    )
