"""Columns of numbers as CSV or JSON text."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

type Columns = Mapping[str, np.ndarray]

NUMBER = "%.9g"  # 1/10,000 of a pixel at x = 99,999


def fill(row: str, table: np.ndarray, separator: str = "") -> str:
    """Repeat the %-template `row` for each row of `table`, in one call, which is much faster."""
    return separator.join([row] * len(table)) % tuple(table.ravel().tolist())


def as_csv(columns: Columns, number: str = NUMBER) -> str:
    """Give a header and a line for each row."""
    row = ",".join([number] * len(columns)) + "\n"
    return ",".join(columns) + "\n" + fill(row, np.column_stack(list(columns.values())))


def as_json(context: Mapping[str, Any], key: str, columns: Columns, number: str = NUMBER) -> str:
    """Give an object that holds `context` and, under `key`, an object for each row."""
    head, foot = json_frame(context, key)
    return head + json_rows(columns, number, "}", ",") + foot


def json_frame(context: Mapping[str, Any], key: str) -> tuple[str, str]:
    """Give the text before the rows, and after them."""
    members = "".join(f'  "{name}": {json.dumps(value)},\n' for name, value in context.items())
    return f'{{\n{members}  "{key}": [', "\n  ]\n}\n"


def json_rows(columns: Columns, number: str, end: str, separator: str) -> str:
    """Give an object for each row, on a new line and closed by `end`. NaN becomes null."""
    row = "\n    {" + ", ".join(f'"{name}": {number}' for name in columns) + end
    return fill(row, np.column_stack(list(columns.values())), separator).replace(": nan", ": null")
