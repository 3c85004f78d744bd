"""The points of curves as text. A photograph has millions, and Python's % takes seconds."""

import io
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, fma, helper, i64, kernel, u64
from gpu_acontrario.core.detections import joined
from gpu_acontrario.core.ragged import Ragged
from gpu_acontrario.io.tables import fill

_POWERS = 10.0 ** np.arange(23)  # all exact
_ZERO, _DOT = b"0."
_UNUSUAL = -1  # the size of a text that is left to Python


class Wording(NamedTuple):
    """The ASCII text of one curve around its points."""

    opening: str
    link: str  # from one point to the next
    closing: str


class _Job(NamedTuple):
    points: Array
    spans: Array  # of each curve's points
    words: Array  # the comma, then all the wordings
    bounds: Array  # of each of their parts
    precision: int
    significant: bool  # as in "%g"; else as in "%f"


def curve_text(
    curves: Sequence[np.ndarray],
    wordings: Sequence[Wording],
    number: str,
    comma: str = ",",
    around: tuple[str, str] = ("", ""),
) -> bytes:
    """Give each curve in its wording, with `comma` between x and y, and text `around` them all.

    `number` is like "%.9g" or "%.3f", with 1 to 15 digits, and gives what Python's % does.
    """
    job, (head, foot) = _job(curves, wordings, number, comma), around
    sizes = np.empty(len(curves), np.int64)
    cpu().launch(_spell_curve, len(sizes), job, sizes, np.empty(0, np.uint8))
    unusual = np.flatnonzero(sizes == _UNUSUAL)
    others = [
        wordings[i].opening
        + fill(number + comma + number, curves[i], wordings[i].link)
        + wordings[i].closing
        for i in unusual.tolist()
    ]
    sizes[unusual] = [*map(len, others)]
    starts = _offsets([len(head), *sizes.tolist(), len(foot)])
    text = io.BytesIO(bytes(int(starts[-1])))  # which lends its bytes, and gives them, with no copy
    out = np.frombuffer(text.getbuffer(), np.uint8)
    for start, part in zip(starts[[0, *unusual + 1, -2]], [head, *others, foot], strict=True):
        out[start : start + len(part)] = _ascii(part)
    starts[unusual + 1] = _UNUSUAL
    cpu().launch(_spell_curve, len(sizes), job, starts[1:], out)
    del out
    return text.getvalue()


def _job(
    curves: Sequence[np.ndarray], wordings: Sequence[Wording], number: str, comma: str
) -> _Job:
    if not isinstance(curves, Ragged):
        points, counts = joined(curves)
        curves = Ragged(points, counts.cumsum() - counts, counts.cumsum())
    parts = [comma, *itertools.chain.from_iterable(wordings)]
    return _Job(
        np.require(curves.values, np.float64, ["C", "W"]),
        np.column_stack([curves.starts, curves.stops]).astype(np.int64),
        *(_ascii("".join(parts)), _offsets(map(len, parts)), int(number[2:-1]), number[-1] == "g"),
    )


def _ascii(text: str) -> np.ndarray:
    return np.frombuffer(bytearray(text, "ascii"), np.uint8)


def _offsets(sizes: Iterable[int]) -> np.ndarray:
    return np.cumsum([0, *sizes])


@helper
def _rounded(value: float, decimals: int) -> int:
    """The integer nearest to the exact value * 10**decimals, and the even one of two."""
    scaled = value * _POWERS[u64(decimals)]
    whole = i64(scaled)
    over = (scaled - whole - 0.5) + fma(value, _POWERS[u64(decimals)], -scaled)
    return u64(whole + ((over > 0) | ((over == 0) & (whole & 1 == 1))))


@helper
def _digits(job: _Job, value: float) -> tuple[int, int]:
    """Give a number's digits and how many are decimals. One with a sign or an exponent has -1."""
    if not (1e-4 <= value < _POWERS[15 - job.precision] if value else math.copysign(1, value) > 0):
        return u64(0), _UNUSUAL
    if not job.significant:
        return _rounded(value, job.precision), job.precision
    decimals = 0 if value == i64(value) else job.precision + 3
    while decimals > 0 and value * _POWERS[u64(decimals)] >= _POWERS[job.precision]:
        decimals -= 1
    digits = _rounded(value, decimals)
    while decimals > 0 and digits % u64(10) == 0:
        digits, decimals = digits // u64(10), decimals - 1
    return digits, _UNUSUAL if decimals == 0 and digits >= _POWERS[job.precision] else decimals


@helper
def _spell_number(digits: int, decimals: int, at: int, out: Array) -> int:
    count = decimals + 1
    while digits >= _POWERS[u64(count)]:
        count += 1
    stop = place = at + count + (decimals > 0)
    for written in range(count if len(out) else 0):
        if 0 < written == decimals:
            place -= 1
            out[u64(place)] = _DOT
        place -= 1
        out[u64(place)], digits = _ZERO + i64(digits % u64(10)), digits // u64(10)
    return stop


@helper
def _spell_word(job: _Job, part: int, at: int, out: Array) -> int:
    first, size = job.bounds[u64(part)], job.bounds[u64(part + 1)] - job.bounds[u64(part)]
    for i in range(size if len(out) else 0):
        out[u64(at + i)] = job.words[u64(first + i)]
    return at + size


@kernel(grain=64)
def _spell_curve(i: int, job: _Job, places: Array, out: Array) -> None:
    """Write a curve at its place. If `out` is empty, put its size there instead."""
    at, opening = places[i] if len(out) else 0, 1 + 3 * i
    if at == _UNUSUAL:
        return
    at = _spell_word(job, opening, at, out)
    for j in range(job.spans[i, 0], job.spans[i, 1]):
        for axis in range(2):
            digits, decimals = _digits(job, job.points[u64(j), axis])
            if decimals == _UNUSUAL:
                places[i] = _UNUSUAL
                return
            if axis or j > job.spans[i, 0]:
                at = _spell_word(job, 0 if axis else opening + 1, at, out)
            at = _spell_number(digits, decimals, at, out)
    places[i] = _spell_word(job, opening + 2, at, out)
