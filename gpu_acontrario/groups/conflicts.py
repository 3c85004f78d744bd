"""Exclusion across detectors: each piece of contour counts for one kind of structure."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import compute, cpu, move
from gpu_acontrario.backend.kernels import Array, f32, helper, u64
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.detections import Straight
from gpu_acontrario.curves.chords import cut
from gpu_acontrario.curves.result import Curves
from gpu_acontrario.groups.arcs import are_arcs
from gpu_acontrario.probability.elementary import atan2
from gpu_acontrario.probability.exclusion import exclude
from gpu_acontrario.segments.rectangle import Rectangle, on_field

_STEP = 2.0  # pixels of a curve that share a direction
_REACH = 2  # pixels around a detection that it claims
_TURNS = _SIDES, _CURVES, _CHORDS = range(3)


def resolve_conflicts(
    *results: Straight | Curves, epsilon: float | None = None, device: Device | None = None
) -> tuple[Straight | Curves, ...]:
    """Drop the detections whose contour another detector explains better.

    The chords of a round shape yield to its boundary, and the boundary of a polygon to its sides.

    Parameters
    ----------
    *results : Segments, Alignments, Boundaries, Edges or Continuations
        Two or more, from one image. Rows of one result do not compete with each other.
    epsilon : float, optional
        Bound on the mean number of false detections of all kinds together. By default the
        largest of the results' own.
    device : {"auto", "cpu", "cuda"}, optional
        Where to measure the curves. Exclusion itself is serial, and runs on the host.

    Returns
    -------
    tuple
        For each result, a selection of its rows, which are unchanged.

    Notes
    -----
    Each NFA is multiplied by the number of results. Detections then claim their pixels in turn:
    the lines along which no curve bends, the curves, and the other lines; within each kind the
    most meaningful first. One that has lost a share of its length loses that share of its log
    probability, and stays if it is still meaningful. This is our extension of exclusion.

    Examples
    --------
    >>> import gpu_acontrario as ac
    >>> y, x = np.mgrid[:200, :300]
    >>> image = np.clip(60 - np.hypot(x - 80, y - 100), 0, 1)
    >>> image[60:140, 180:260] = 1
    >>> sides, discs = resolve_conflicts(ac.detect_segments(image), ac.detect_boundaries(image))
    >>> print(len(sides), discs.centroid.round())
    4 [[ 80. 100.]]
    """
    shape = _common_shape(results)
    epsilon = max(result.epsilon for result in results) if epsilon is None else epsilon
    goal = math.log10(options.positive("epsilon", epsilon) / len(results))

    rivals, turn = compute(lambda backend: _line_up(backend, results), device, like=None)
    taken = np.zeros((len(results), *shape), np.uint8)
    for now in _TURNS:
        scores = np.where(turn == now, rivals.log10_nfa, math.inf)
        exclude(rivals, scores, goal, taken, _rescore, _claim)
    return tuple(result[rivals.kept[rivals.detector == i]] for i, result in enumerate(results))


def _common_shape(results: tuple[Straight | Curves, ...]) -> tuple[int, int]:
    for result in results:
        if not isinstance(result, Straight | Curves):
            raise TypeError(
                "each argument must be segments, alignments, boundaries, edges or continuations, "
                f"got {type(result).__name__}."
            )
    if len(results) < 2:
        raise TypeError(f"a conflict takes two results or more, got {len(results)}.")
    if len(shapes := {result.image_shape for result in results}) > 1:
        raise ValueError(f"the results must come from one image, got shapes {sorted(shapes)}.")
    return shapes.pop()


class _Rivals(NamedTuple):
    """The rows of all results, on the host. Row i is ``pieces[first[i]:first[i + 1]]``."""

    pieces: Array  # x1, y1, x2, y2
    first: Array
    breadth: Array  # pixels on either side where its edge may run
    detector: Array
    log10_nfa: Array
    log10_n_tests: Array
    kept: Array


def _line_up(backend: Backend, results: Sequence[Straight | Curves]) -> tuple[_Rivals, Array]:
    """Cut all detections into straight pieces, and give each its turn."""
    xp, found = backend.xp, [move(result, backend) for result in results]
    chords = {i: cut(backend, r, _STEP) for i, r in enumerate(found) if isinstance(r, Curves)}
    parts = []
    for i, r in enumerate(found):
        if isinstance(r, Straight):
            arcs = (are_arcs(backend, r, curves) for curves in chords.values())
            turn = xp.where(
                functools.reduce(xp.logical_or, arcs, xp.zeros(len(r))), _CHORDS, _SIDES
            )
            pieces, sizes = r.endpoints, xp.ones(len(r), np.int64)
        else:
            turn = xp.full(len(r), _CURVES)
            pieces, sizes = chords[i].endpoints, xp.diff(chords[i].first)
        width = getattr(r, "width", xp.zeros(len(r)))
        parts.append(map(cpu().asarray, (pieces, sizes, width, r.log10_nfa, turn)))
    pieces, sizes, width, log10_nfa, turn = map(np.concatenate, zip(*parts, strict=True))
    detector = np.repeat(np.arange(len(found)), [len(r) for r in found])
    rivals = _Rivals(
        pieces,
        first=np.r_[0, sizes.cumsum()],
        breadth=np.ceil(width / 2).astype(np.int64),
        detector=detector,
        log10_nfa=log10_nfa,
        log10_n_tests=np.array([r.log10_n_tests for r in found], float)[detector],
        kept=np.zeros(len(turn), bool),
    )
    return rivals, turn


@helper
def _octant(r: Rectangle) -> int:
    """Pixels are claimed by direction, so that crossing lines and a stroke's two sides all stay."""
    return int(atan2(f32(r.dy), f32(r.dx)) * (4 / math.pi) + 8.5) % 8


@helper
def _pixel(r: Rectangle, along: float, across: int, taken: Array) -> tuple[int, int]:
    """The row and column of a place given in the frame of a piece, within the image."""
    x, y = r.x + along * r.dx - across * r.dy, r.y + along * r.dy + across * r.dx
    _, height, width = taken.shape
    return int(min(max(y + 1, 0.0), height - 1.0)), int(min(max(x + 1, 0.0), width - 1.0))


@helper
def _is_lost(rivals: _Rivals, i: int, r: Rectangle, along: float, taken: Array) -> bool:
    octant = _octant(r)
    for across in range(-rivals.breadth[i], rivals.breadth[i] + 1):
        y, x = _pixel(r, along, across, taken)
        for other in range(len(taken)):
            if other != rivals.detector[i] and taken[other, y, x] >> octant & 1:
                return True
    return False


@helper
def _rescore(rivals: _Rivals, i: int, taken: Array) -> tuple[float, int, int]:
    if rivals.kept[i]:
        return math.inf, 0, 0
    total = lost = 0.0
    for piece in range(rivals.first[i], rivals.first[i + 1]):
        r = on_field(rivals.pieces[piece], 0.0, 1.0)
        steps, total = int(r.length) + 1, total + r.length
        for step in range(steps):
            if _is_lost(rivals, i, r, (step + 0.5) * r.length / steps, taken):
                lost += r.length / steps
    log10_chance = rivals.log10_nfa[i] - rivals.log10_n_tests[i]
    return rivals.log10_nfa[i] - lost / total * log10_chance, 0, 0


@helper
def _claim(rivals: _Rivals, i: int, start: int, stop: int, taken: Array) -> None:
    mine, reach = taken[rivals.detector[i]], max(rivals.breadth[i], _REACH)
    rivals.kept[i], (height, width) = True, mine.shape
    for piece in range(rivals.first[i], rivals.first[i + 1]):
        r = on_field(rivals.pieces[piece], 0.0, 1.0)
        octant, steps = _octant(r), int(r.length / reach) + 1
        octants = 1 << (octant + 7) % 8 | 1 << octant | 1 << (octant + 1) % 8
        for step in range(steps + 1):
            y, x = _pixel(r, step * r.length / steps, 0, taken)
            for row in range(max(y - reach, 0), min(y + reach + 1, height)):
                for column in range(max(x - reach, 0), min(x + reach + 1, width)):
                    mine[u64(row), u64(column)] |= octants
