"""The detector of vanishing points."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, cpu
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.detections import Straight, log_goal
from gpu_acontrario.core.image import as_array
from gpu_acontrario.core.ragged import Ragged
from gpu_acontrario.groups.vanishing.fitting import Fit, errors, polish
from gpu_acontrario.groups.vanishing.lines import Lines, distinct, longest
from gpu_acontrario.groups.vanishing.result import VanishingPoints
from gpu_acontrario.groups.vanishing.search import search
from gpu_acontrario.groups.vanishing.tiling import tiling
from gpu_acontrario.groups.vanishing.votes import Ballot, Calibration

MOST_LINES = 100_000
_NEGLIGIBLE = 1e-9  # of the image's radius: a shorter segment is a dot; its inverse is infinity


def detect_vanishing_points(
    segments: Straight | ArrayLike,
    *,
    image_shape: tuple[int, int] | None = None,
    epsilon: float = 1.0,
    distance: float = 1.0,
    tolerance: float = 0.025,
    max_lines: int = 1000,
    sectors: Sequence[int] = (16, 32, 64, 128, 256, 512),
    merge: bool = True,
    calibrate: bool = True,
    device: Device | None = None,
) -> VanishingPoints:
    """Find the points, near or at infinity, at which too many segments aim to be an accident.

    Parameters
    ----------
    segments : Segments, Alignments, or array of shape (m, 4)
        An array holds x1, y1, x2, y2 in pixels, and may also have the shape (m, 2, 2) or
        (m, 1, 4). Segments of no length are ignored.
    image_shape : (height, width), optional
        Needed with an array.
    epsilon : float
        Bound on the mean number of points when the segments are random.
    distance : float
        How far an end point may be from its true line, in pixels.
    tolerance : float
        How far even the longest segment may turn from its point, in radians.
    max_lines : int
        Only this many segments vote, the longest; at most 100,000. All can be members.
    sectors : sequence of int
        The plane is tiled once for each of these, from 8 to 2048. More sectors mean finer tiles.
    merge : bool
        Give the pieces of one line a single vote.
    calibrate : bool
        Allow for where the segments lie and how short they are. Without this, any crowd of
        segments gives points.
    device : {"auto", "cpu", "cuda"}, optional
        Where to count and score the tiles.

    Returns
    -------
    VanishingPoints
        Possibly empty; its arrays live where `segments` does.

    Notes
    -----
    This is the method of Almansa, Desolneux and Vamech, "Vanishing point detection without any a
    priori information" (2003). A tile that a random line meets with chance p, and that k of n
    lines meet, has ``NFA = n_tests * P[Binomial(n, p) >= k]``.

    Examples
    --------
    >>> ends = [[x, 480, 320 + (x - 320) / 2, 290] for x in range(0, 640, 80)]
    >>> found = detect_vanishing_points(ends, image_shape=(480, 640))
    >>> found.points.round(3)
    array([[320., 100.,   1.]])
    >>> found.members[0]
    array([0, 1, 2, 3, 4, 5, 6, 7])
    """
    given, shape = _checked(segments, image_shape)
    epsilon = options.positive("epsilon", epsilon)
    distance = options.number("distance", distance, 1e-6, 1e6)
    tolerance = options.number("tolerance", tolerance, 0, math.pi / 8)
    max_lines = options.integer("max_lines", max_lines, 1, MOST_LINES)
    levels = {options.integer("sectors", count, 8, 2048) for count in np.ravel(sectors).tolist()}
    if not levels:
        raise ValueError("sectors must hold at least one number.")

    ends = cpu().asarray(given).astype(np.float64)
    centre, radius = _disc(ends, shape)
    scaled, reach = (ends - np.tile(centre, 2)) / radius, distance / radius
    rows = np.flatnonzero(np.maximum(*abs(scaled[:, :2] - scaled[:, 2:]).T) > _NEGLIGIBLE)
    lines = Lines.through(scaled[rows], reach, tolerance)
    chosen = lines.take(longest(lines, max_lines, reach))

    def job(backend: Backend) -> VanishingPoints:
        voters = chosen.take(distinct(backend, chosen, 2 * reach)) if merge else chosen
        crowding = math.pi * math.hypot(*shape) / (2 * sum(shape))
        calibration = Calibration(np.ones(len(voters.x)), reach, crowding) if calibrate else None
        ballot = Ballot(backend, tiling(tuple(sorted(levels))))
        found = search(ballot, voters, log_goal(epsilon, 1), calibration)
        points = _polished(chosen, [fit for _, fit in found])
        owner = _owners(lines, points, 1.0)
        sizes = np.bincount(owner + 1, minlength=len(points) + 1)
        members, stops = rows[np.argsort(owner, kind="stable")[sizes[0] :]], sizes[1:].cumsum()
        return VanishingPoints(
            log10_nfa=np.array([point.log_nfa for point in found]) / math.log(10),
            points=_in_pixels(points, centre, radius),
            members=Ragged(members, stops - sizes[1:], stops),
            member_endpoints=Ragged(ends[members], stops - sizes[1:], stops),
            image_shape=shape,
            epsilon=epsilon,
        )

    return compute(job, device, like=given)


def _checked(segments: Any, image_shape: Any) -> tuple[Array, tuple[int, int]]:
    """Give (m, 4) end points, where they live, and the image's height and width."""
    if isinstance(segments, Straight):
        image_shape = segments.image_shape if image_shape is None else image_shape
        segments = segments.endpoints
    ends = as_array(segments, "segments")
    if ends.shape != (0,) and ends.shape[1:] not in [(4,), (2, 2), (1, 4)]:
        raise ValueError(
            f"segments must have shape (m, 4), got {ends.shape}. "
            "For an image, pass detect_segments(image)."
        )
    if np.shape(image_shape) not in [(2,), (3,)]:  # a colour image's shape will do
        raise ValueError(f"image_shape must be (height, width), got {image_shape!r}.")
    height, width = (options.integer("image_shape", side, 1, 2**31) for side in image_shape[:2])
    return ends.reshape(len(ends), 4), (height, width)


def _disc(ends: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, float]:
    """Give the disc around the image, widened to hold the middles that stray a little outside."""
    if not (usable := (abs(ends) < 1e15).all(axis=1)).all():
        row = usable.argmin()
        raise ValueError(f"segments must be finite, got {ends[row].tolist()} in row {row}.")
    centre, radius = (np.array(shape[::-1]) - 1) / 2, math.hypot(*shape) / 2
    away = np.hypot(*((ends[:, :2] + ends[:, 2:]) / 2 - centre).T)
    if away.max(initial=0) > 2 * radius:
        row = away.argmax()
        raise ValueError(
            f"segments must lie in the image, of height {shape[0]} and width {shape[1]}, "
            f"got {ends[row].tolist()} in row {row}."
        )
    return centre, away.max(initial=radius)


def _owners(lines: Lines, points: np.ndarray, limit: float) -> np.ndarray:
    """Give the point that each segment misses by least, or -1 if that error is over `limit`."""
    nobody = np.full(len(lines.x), limit)
    return np.argmin([nobody, *(errors(lines, point) for point in points)], axis=0) - 1


def _polished(lines: Lines, fits: list[Fit]) -> np.ndarray:
    """Fit again once all points are known: the first took the lines that pass near two."""
    owner = _owners(lines, np.array([fit.point for fit in fits]), math.inf)
    points = [polish(lines.take(owner == i), fit) for i, fit in enumerate(fits)]
    return np.reshape(points, (-1, 3))


def _in_pixels(points: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    pixels = np.zeros_like(points)
    for row, (x, y, w) in zip(pixels, points, strict=True):
        if abs(w) > _NEGLIGIBLE:
            row[:] = centre[0] + radius * x / w, centre[1] + radius * y / w, 1
        else:  # of the two opposite directions, the one that mainly goes right or down
            row[:2] = np.multiply((x, y), math.copysign(1, max(x, y, key=abs))) + 0.0
    return pixels
