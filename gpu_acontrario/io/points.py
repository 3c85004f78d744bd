"""Read points from a table."""

import os
from collections.abc import Sequence

import numpy as np

from gpu_acontrario.io.table.read import read_table

XY = (
    (["x"], ["y"]),
    (["longitude", "lon", "long", "lng"], ["latitude", "lat"]),
    (["easting", "eastings", "east"], ["northing", "northings", "north"]),
    (["ra"], ["dec"]),
)


def read_points(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str | int] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> np.ndarray:
    """Read points from a text table, such as a CSV file.

    Titles, comments, blank rows and other columns are passed over. The options are needed only
    where the file is ambiguous, and the error then names the one to set.

    Parameters
    ----------
    path : path-like
        In UTF-8, UTF-16 or a Windows encoding.
    columns : (x, y), optional
        Names, or positions from 0. By default those named like x and y, longitude and latitude,
        easting and northing, or ra and dec; or else the only two that hold numbers, an index
        aside, with a warning if they have other names.
    delimiter : str, optional
        One character; a space stands for any run of spaces and tabs. By default a tab, a
        semicolon, a bar, a comma or spaces.
    decimal : {".", ","}, optional
        The decimal mark. The other one may separate thousands.
    header : bool, optional
        Whether the table has a row of names. It is needed if those names are numbers.

    Returns
    -------
    float64 array of shape (n, 2)
        Finite (x, y), in the file's order.

    Raises
    ------
    ValueError
        If the file is ambiguous, or a row is ragged, lacks a coordinate or holds totals. The
        message names the line.
    OSError
        If the file cannot be opened.
    """
    if columns is not None and (isinstance(columns, str) or len(columns) != 2):
        raise ValueError(f"columns must be two names or positions, (x, y), got {columns!r}.")
    table = read_table(
        path, XY, columns=columns, delimiter=delimiter, decimal=decimal, header=header
    )
    return table.values
