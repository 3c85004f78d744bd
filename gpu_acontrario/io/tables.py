"""Columns of numbers as CSV or JSON text."""

import json
from collections.abc import Mapping, Sequence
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


def as_json(
    context: Mapping[str, Any],
    key: str,
    columns: Columns,
    number: str = NUMBER,
    curves: Sequence[np.ndarray] | None = None,
) -> str:
    """Give an object that holds `context` and, under `key`, an object for each row.

    NaN becomes null. With `curves`, each row also gets its "points".
    """
    members = "".join(f'  "{name}": {json.dumps(value)},\n' for name, value in context.items())
    row = "\n    {" + ", ".join(f'"{name}": {number}' for name in columns)
    row += "}" if curves is None else ', "points": [%%s]}'
    rows = fill(row, np.column_stack(list(columns.values())), ",").replace(": nan", ": null")
    if curves is not None:
        rows %= tuple(fill(f"[{number}, {number}]", curve, ", ") for curve in curves)
    return f'{{\n{members}  "{key}": [{rows}\n  ]\n}}\n'
