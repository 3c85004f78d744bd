"""The plain test: strips across the whole domain against the uniform law, and exclusion."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, helper, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.progress import report_fraction
from gpu_acontrario.points.alignments.area import area_inside
from gpu_acontrario.points.alignments.places import Places
from gpu_acontrario.points.family import Box
from gpu_acontrario.points.scores import log10_tails
from gpu_acontrario.probability.binomial import log_tail
from gpu_acontrario.probability.elementary import LN10
from gpu_acontrario.probability.exclusion import exclude

_FREE = -1


class Strips(NamedTuple):
    """Strips, and the points in a frame where the domain is centred and its diagonal is 1.

    A strip is two neighbouring bands, of the `bands` that cut the diagonal along its normal.
    """

    x: np.ndarray
    y: np.ndarray
    cos: np.ndarray  # of the normal
    sin: np.ndarray
    bands: np.ndarray
    first: np.ndarray  # the first of its two
    mass: np.ndarray  # its share of the domain


class Found(NamedTuple):
    """Accepted strips, best first, in the frame of the places."""

    log10_nfa: np.ndarray
    endpoints: np.ndarray
    width: np.ndarray
    members: list[np.ndarray]
    log10_n_tests: float


def detect_strips(
    backend: Backend, places: Places, widths: np.ndarray, angle_step: float, epsilon: float
) -> Found:
    """Take widths as shares of the diagonal, and a step of angle in units of each."""
    corners = np.reshape(places.domain, (2, 2))
    centre, diagonal = corners.mean(axis=0), math.dist(*corners)
    left, bottom, right, top = ((corners - centre) / diagonal).ravel().tolist()
    x, y = np.ascontiguousarray((places.xy - centre).T / diagonal)
    # Each width has ceil(2 / width) bands, so one strip fewer, in each of its directions.
    sizes = [(math.ceil(math.pi / (angle_step * w)), 2 / w) for w in widths.tolist()]
    n_tests = sum(directions * (math.ceil(bands) - 1) for directions, bands in sizes)
    goal = math.log10(epsilon) - math.log10(n_tests)

    report_fraction("scoring strips", 0)
    parts = [_score(backend, x, y, (left, bottom, right, top), *size, goal) for size in sizes]
    scores, *columns = map(np.concatenate, zip(*parts, strict=True))
    strips, owner = Strips(x, y, *columns), np.full(len(x), _FREE)
    report_fraction("excluding", 0.5)
    chosen = exclude(strips, scores, goal, owner, _rescore, _claim)

    members, endpoints = [], np.empty((len(chosen.score), 2, 2))
    for ends, i in zip(endpoints, chosen.candidate, strict=True):
        normal, own = np.array([strips.cos[i], strips.sin[i]]), np.flatnonzero(owner == i)
        along = x[own] * normal[1] - y[own] * normal[0]
        members.append(own[np.argsort(along, kind="stable")])
        middle = normal * ((strips.first[i] + 1) / strips.bands[i] - 0.5)
        ends[:] = middle + np.outer([along.min(), along.max()], (normal[1], -normal[0]))
    return Found(
        chosen.score + math.log10(n_tests),
        (centre + diagonal * endpoints).reshape(-1, 4),
        2 * diagonal / strips.bands[chosen.candidate],
        members,
        math.log10(n_tests),
    )


def _score(
    backend: Backend,
    x: np.ndarray,
    y: np.ndarray,
    domain: Box,
    directions: int,
    bands: float,
    goal: float,
) -> tuple[np.ndarray, ...]:
    """Give the meaningful strips of one width: log10 of their tails, then as in `Strips`."""
    xp, angles = backend.xp, np.arange(directions) * (np.pi / directions)
    cos, sin, shape = np.cos(angles), np.sin(angles), (directions, math.ceil(bands))
    counts, masses = xp.zeros(shape, np.int64), xp.zeros(shape)
    inputs = map(backend.asarray, (x, y, cos, sin))
    backend.launch(_measure, directions, *inputs, bands, domain, counts, masses)
    counts = (counts[:, :-1] + counts[:, 1:]).ravel()
    masses = (masses[:, :-1] + masses[:, 1:]).clip(0, 1).ravel()
    scores = log10_tails(backend, len(x), counts, masses, 10 ** min(goal, 0))
    # A point on a corner of the domain can be in a strip of no area.
    index = xp.flatnonzero((scores < goal) & (counts > 2) & (masses > 0))
    scores, masses, index = map(cpu().asarray, (scores[index], masses[index], index))
    direction, first = np.divmod(index, shape[1] - 1)
    return scores, cos[direction], sin[direction], np.full(len(index), bands), first, masses


@helper
def _band(x: float, y: float, cos: float, sin: float, bands: float) -> float:
    """The whole part of this is the number of a point's band."""
    return min(max(x * cos + y * sin + 0.5, 0.0), 1 - 1e-12) * bands


@kernel(grain=4)
def _measure(
    direction: int,
    x: Array,
    y: Array,
    cosines: Array,
    sines: Array,
    bands: float,
    domain: Box,
    counts: Array,
    masses: Array,
) -> None:
    """Give the count of each band, and its share of the domain."""
    cos, sin = cosines[direction], sines[direction]
    for point in range(len(x)):
        counts[direction, u64(int(_band(x[point], y[point], cos, sin, bands)))] += 1
    whole = (domain[2] - domain[0]) * (domain[3] - domain[1])
    for band in range(masses.shape[1]):
        offset = band / bands - 0.5
        corner = offset * cos - sin, offset * sin + cos
        area = area_inside(domain, *corner, 2 * sin, -2 * cos, cos / bands, sin / bands)
        masses[direction, band] = area / whole


@helper
def _holds(strips: Strips, i: int, point: int, owner: Array) -> bool:
    band = _band(strips.x[point], strips.y[point], strips.cos[i], strips.sin[i], strips.bands[i])
    return (band >= strips.first[i]) & (band < strips.first[i] + 2) & (owner[point] == _FREE)


@helper
def _rescore(strips: Strips, i: int, owner: Array) -> tuple[float, int, int]:
    count = 0
    for point in range(len(owner)):
        count += _holds(strips, i, point, owner)
    if count < 3:
        return math.inf, 0, 0
    return log_tail(float(len(owner)), float(count), strips.mass[i]) / LN10, 0, count


@helper
def _claim(strips: Strips, i: int, start: int, stop: int, owner: Array) -> None:
    for point in range(len(owner)):
        if _holds(strips, i, point, owner):
            owner[point] = i
