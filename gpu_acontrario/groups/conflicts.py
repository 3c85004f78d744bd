"""Exclusion across detectors: each piece of contour counts for one kind of structure."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import compute, cpu, move
from gpu_acontrario.backend.kernels import Array, f32, helper, u64
from gpu_acontrario.backend.protocol import Device
from gpu_acontrario.core import options
from gpu_acontrario.core.detections import Straight
from gpu_acontrario.curves.result import Curves
from gpu_acontrario.groups.sides import find_sides
from gpu_acontrario.groups.trails import Trails, heading, nearest_pixel, trails_of
from gpu_acontrario.probability.elementary import atan2
from gpu_acontrario.probability.exclusion import exclude

_REACH = 2  # pixels around a trail that it claims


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
    first the straight ones along which no curve bends, then the others, the most meaningful first.
    One that has lost a share of its length loses that share of its log probability, and stays if
    it is still meaningful. This is our extension of the exclusion principle.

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
    found = [move(result, cpu()) for result in results]
    epsilon = max(result.epsilon for result in found) if epsilon is None else epsilon
    goal = math.log10(options.positive("epsilon", epsilon) / len(found))

    trails, sizes = trails_of(found), [len(result) for result in found]
    straight = np.repeat([isinstance(result, Straight) for result in found], sizes)
    sides = compute(lambda b: find_sides(b, trails, straight, shape), device, like=None)
    log10_nfa = np.concatenate([result.log10_nfa for result in found])
    rivals = _Rivals(
        trails,
        detector=np.repeat(np.arange(len(found)), sizes),
        log10_nfa=log10_nfa,
        log10_n_tests=np.repeat([float(result.log10_n_tests) for result in found], sizes),
        kept=np.zeros(len(log10_nfa), bool),
    )
    taken = np.zeros((len(found), *shape), np.uint8)
    for in_turn in sides, ~sides:
        exclude(rivals, np.where(in_turn, log10_nfa, math.inf), goal, taken, _rescore, _claim)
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
    trails: Trails
    detector: Array
    log10_nfa: Array
    log10_n_tests: Array
    kept: Array


@helper
def _octant(dx: float, dy: float) -> int:
    """Pixels are claimed by direction, so that crossing lines and a stroke's two sides all stay."""
    return int(atan2(f32(dy), f32(dx)) * (4 / math.pi) + 8.5) % 8 if dx or dy else 0


@helper
def _step(trails: Trails, point: int) -> tuple[float, float, float, int]:
    """Cut the way to the next point into steps of a pixel at most: dx, dy, length and count."""
    here, there = trails.points[point], trails.points[point + 1]
    dx, dy = there[0] - here[0], there[1] - here[1]
    length = math.sqrt(dx * dx + dy * dy)
    count = int(length) + 1
    return dx / count, dy / count, length / count, count


@helper
def _is_lost(rivals: _Rivals, i: int, x: float, y: float, octant: int, taken: Array) -> bool:
    row, column = nearest_pixel(x, y, taken.shape[1], taken.shape[2])
    for other in range(len(taken)):
        if other != rivals.detector[i] and taken[other, row, column] >> octant & 1:
            return True
    return False


@helper
def _rescore(rivals: _Rivals, i: int, taken: Array) -> tuple[float, int, int]:
    if rivals.kept[i]:
        return math.inf, 0, 0
    trails, total, lost = rivals.trails, 1e-30, 0.0
    for point in range(trails.first[i], trails.first[i + 1] - 1):
        (u, v, _), (dx, dy, length, count) = heading(trails, i, point), _step(trails, point)
        octant = _octant(u, v)
        for step in range(count):
            x, y = trails.points[point, 0] + step * dx, trails.points[point, 1] + step * dy
            total += length
            for offset in range(-trails.breadth[i], trails.breadth[i] + 1):
                if _is_lost(rivals, i, x - offset * v, y + offset * u, octant, taken):
                    lost += length
                    break
    return (
        rivals.log10_nfa[i] + lost / total * (rivals.log10_n_tests[i] - rivals.log10_nfa[i]),
        0,
        0,
    )


@helper
def _claim(rivals: _Rivals, i: int, start: int, stop: int, taken: Array) -> None:
    trails, mine = rivals.trails, taken[rivals.detector[i]]
    (height, width), reach = mine.shape, max(trails.breadth[i], _REACH)
    rivals.kept[i] = True
    for point in range(trails.first[i], trails.first[i + 1] - 1):
        (u, v, _), (dx, dy, _, count) = heading(trails, i, point), _step(trails, point)
        octant = _octant(u, v)
        octants = 1 << (octant + 7) % 8 | 1 << octant | 1 << (octant + 1) % 8
        for step in range(count + 1):
            x, y = trails.points[point, 0] + step * dx, trails.points[point, 1] + step * dy
            top, left = nearest_pixel(x - reach, y - reach, height, width)
            bottom, right = nearest_pixel(x + reach, y + reach, height, width)
            for row in range(top, bottom + 1):
                for column in range(left, right + 1):
                    mine[u64(row), u64(column)] |= octants
