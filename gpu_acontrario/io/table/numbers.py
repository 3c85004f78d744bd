"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import math
import re
from collections.abc import Sequence

import numpy as np

_GAPS = " '\u2019\xa0\u2009\u202f"  # these only ever separate thousands
_MINUS = "\u2212"
_SWAP = str.maketrans(".,", ",.")

NUMBER = re.compile(rf"[-+{_MINUS}]?[.,]?\d(?:[.,]?\d|[{_GAPS}]\d{{3}})*\.?(?:[eE][-+]?\d+)?")
MISSING = re.compile(r"[-+]?(?:nan|inf|infinity)|n/?a|<na>|null|none|[-?.]|#n/a|#\S+[!?]", re.I)

# These search many cells at once, joined by a carriage return, which no cell holds.
_PROOF_OF_THOUSANDS = re.compile(r"([.,])\d{3}[.,]")
_GROUPED = re.compile(rf"(?<![\d.,])[1-9]\d{{0,2}}(?:[,{_GAPS}]\d{{3}})+(?![\d,])")
_EITHER_WAY = rf"\s*[-+{_MINUS}]?[1-9]\d{{0,2}}[.,]\d{{3}}\s*"


def decimal_mark(cells: list[str], lines: Sequence[int], *, trust_points: bool) -> str:
    """Tell the decimal mark of some columns, laid end to end, or refuse to guess it.

    1,234 is read only if another cell shows what its comma means. So is 1.234, unless
    `trust_points` is set and there is no comma at all.
    """
    text = "\r".join(cells)
    if trust_points and "," not in text:
        return "."
    if proof := _PROOF_OF_THOUSANDS.search(text):
        return proof[1].translate(_SWAP)
    rare, usual = sorted(",.", key=text.count)
    either_way = re.compile(_EITHER_WAY).fullmatch
    if rare in text:
        doubtful = rare
    elif all(either_way(cell) for cell in cells if usual in cell):
        doubtful = usual
    else:
        return usual
    for i, cell in enumerate(cells):
        if doubtful in cell and either_way(cell):
            raise ValueError(
                f"line {lines[i % len(lines)]}: the {doubtful!r} in {cell.strip()!r} may mark "
                "decimals or thousands. Set `decimal` to the decimal mark, '.' or ','."
            )
    return usual


def to_floats(cells: list[str], decimal: str) -> np.ndarray:
    """Convert cells, with NaN for those that are not numbers."""
    text = original = "\r".join(cells)
    if decimal == ",":
        text = text.translate(_SWAP)
    if any(mark in text for mark in "," + _GAPS[1:]) or re.search(r" \d{3}", text):
        text = _GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), text)
    text = text.replace(_MINUS, "-").replace("_", "?")  # Python would read 1_2 as 12
    plain = cells if text == original else text.split("\r")
    try:
        return np.fromiter(map(float, plain), float, len(plain))
    except ValueError:
        return np.array([_float_or_nan(cell) for cell in plain])


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
