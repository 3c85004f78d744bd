"""Read values, or their counts, from a table; write modes as CSV or JSON."""

import os
import warnings
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.groups.histograms.bins import are_counts
from gpu_acontrario.groups.histograms.result import Modes
from gpu_acontrario.io import tables
from gpu_acontrario.io.table import names
from gpu_acontrario.io.table.layout import Layout
from gpu_acontrario.io.table.read import read_table

_VALUES = ((["values", "value"],),)
_COUNTS = ((["count", "counts", "frequency", "freq"],),)
_NUMBER = "%.15g"  # keeps counts whole


class Tally(NamedTuple):
    """Sorted distinct values, and how often each was seen."""

    values: np.ndarray
    counts: np.ndarray
    counted: bool  # whether the source was a histogram already
    origin: str  # for messages


def tally_of_image(image: np.ndarray) -> Tally:
    """Count the pixels of a grey image. An 8-bit one has a bin for each level, used or not."""
    if image.dtype != np.uint8:
        return _tally_of(image, "pixel values")
    counts = np.bincount(np.ma.compressed(image), minlength=256)
    return Tally(np.arange(256.0), counts, True, "grey levels")


def _tally_of(values: np.ndarray, origin: str) -> Tally:
    """Count the finite values that are not masked."""
    distinct, counts = np.unique(np.ma.compressed(values), return_counts=True)
    finite = np.isfinite(distinct)
    return Tally(distinct[finite].astype(np.float64), counts[finite], False, origin)


def read_tally(
    path: str | os.PathLike[str], *, column: str | None, counts: str | None, **dialect: Any
) -> Tally:
    """Read a column of values, one of counts, or both. `dialect` is as for `read_points`."""
    roles: dict[str, int] = {}

    def choose(layout: Layout) -> list[int]:
        roles.update(_roles(layout, column, counts))
        return list(roles.values())

    asked = [([name],) for name in (column, counts) if name and not name.isdecimal()]
    try:
        table = read_table(path, [*asked, *_VALUES, *_COUNTS], columns=choose, **dialect)
    except ValueError as error:
        advice = "`column` for values, or `counts` for counts, to a name or number"
        raise ValueError(str(error).replace("`columns` to names or numbers", advice)) from None
    origin = ", ".join(f"{role} in column {n}" for role, n in zip(roles, table.names, strict=True))
    if "counts" not in roles:
        return _tally_of(table.values, origin)
    weights = table.values[:, -1]
    for row in np.flatnonzero(~are_counts(weights))[:1]:
        raise ValueError(
            f"Cannot read {os.fspath(path)!r}: line {table.lines[row]}: column {table.names[-1]} "
            f"holds {weights[row]:.15g}, but counts are whole and not negative. "
            "For a column of values, set `column`."
        )
    values = table.values[:, 0] if "values" in roles else np.arange(len(weights), dtype=float)
    distinct, which = np.unique(values, return_inverse=True)
    return Tally(distinct, np.bincount(which, weights), True, origin)


def _roles(layout: Layout, column: str | None, counts: str | None) -> dict[str, int]:
    """Give the positions of the "values" and of the "counts", whichever are to be read."""
    labels = layout.names
    named = (names.find(labels, _COUNTS) or [[]])[0]
    if column is not None:
        chosen = names.asked(labels, [column] if counts is None else [column, counts])
        if counts is None and (ignored := set(named) - set(chosen)):
            note = (
                f"Each row counts once. To weigh rows by {labels[ignored.pop()]!r}, set --counts."
            )
            warnings.warn(note, stacklevel=2)
        return dict(zip(("values", "counts"), chosen, strict=False))
    if counts is None and not named:
        return {"values": names.usual(labels, layout.numeric, _VALUES)[0]}
    (weights,) = (
        names.usual(labels, [], _COUNTS) if counts is None else names.asked(labels, [counts])
    )
    others = [i for i in layout.numeric if i != weights]
    if counts is None and all(names.is_index(labels[i], i) for i in others):
        raise ValueError(
            f"{labels[weights]!r} may count bins, one for each row, or hold the values to be "
            "binned. Give its name as `counts` or as `column`."
        )
    if len(others) > 1:
        others = names.usual(labels, others, _VALUES)
    return {"values": others[0], "counts": weights} if others else {"counts": weights}


def encode_modes(modes: Modes, suffix: str) -> bytes:
    """Give the content of a ".csv" or ".json" file, for modes of one attribute on the host."""
    histogram = modes.histogram
    (axis,) = histogram.axes
    columns = dict(zip(("low", "high"), modes.bounds.T, strict=True))
    columns |= dict(zip(("first_bin", "last_bin"), modes.intervals.T, strict=True))
    columns |= {"count": modes.counts, "expected": modes.expected, "log10_nfa": modes.log10_nfa}
    if suffix == ".csv":
        return tables.as_csv(columns, _NUMBER).encode()
    context = {"law": axis.law, "circular": axis.circular, "epsilon": modes.epsilon}
    context |= {"edges": axis.edges.tolist(), "histogram": histogram.counts.tolist()}
    return tables.as_json(context, "modes", columns, _NUMBER).encode()
