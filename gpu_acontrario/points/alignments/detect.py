"""The detector of point alignments."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, cpu
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.points import cells
from gpu_acontrario.points.alignments.masking import Accepted, accept
from gpu_acontrario.points.alignments.pairs import score_pairs
from gpu_acontrario.points.alignments.places import Places, find_places
from gpu_acontrario.points.alignments.result import PointAlignments
from gpu_acontrario.points.alignments.shapes import MOST_BOXES, Shapes, make_shapes
from gpu_acontrario.points.alignments.strips import detect_strips
from gpu_acontrario.points.alignments.views import make_views
from gpu_acontrario.points.detect import as_points
from gpu_acontrario.points.family import as_domain, grid_family
from gpu_acontrario.probability.elementary import LN10

MOST_POINTS = {"boxes": 5000, "strips": 20_000}
WINDOWS = tuple(2 ** (-i / 2) for i in range(8))
WIDTHS = {"boxes": [window / 10 for window in WINDOWS], "strips": [w / 64 for w in WINDOWS[:5]]}
BOXES = 4, 6, 8, 11, 16, 23, 32, 45
_MOST_SIZES = 32
_FINEST_STRIPS = 2**-10


def detect_point_alignments(
    points: ArrayLike,
    *,
    domain: ArrayLike,
    method: Literal["boxes", "strips"] = "boxes",
    epsilon: float = 1.0,
    widths: Sequence[float] | None = None,
    windows: Sequence[float] = WINDOWS,
    window_ratio: float = 2.0,
    boxes: Sequence[int] = BOXES,
    extend: bool = True,
    angle_step: float = 1.0,
    resolution: float | None = None,
    device: Device | None = None,
) -> PointAlignments:
    """Find the rows of points that are too straight and too full to be an accident.

    Parameters
    ----------
    points : array of shape (n, 2)
        Positions as (x, y), all in `domain`: at most 5,000, or 20,000 for strips.
    domain : (x_min, y_min, x_max, y_max)
        Where points could have been, in their units.
    method : {"boxes", "strips"}
        "boxes" tests the rectangle between each two points against the density around it, and
        lets alignments cross. "strips" tests strips across the domain against the mean density,
        and gives each point to one; it takes a dense cluster for many alignments.
    epsilon : float
        Bound on the mean number of alignments among independent, uniform points.
    widths : sequence of float, optional
        For boxes, shares of a pair's length: by default 8, from 1/10 to 1/113. For strips,
        shares of the domain's diagonal: by default 5, from 1/64 to 1/256.
    windows : sequence of float
        Boxes only. Widths over which to estimate the density, as shares of a pair's length.
    window_ratio : float
        Boxes only. A window is used if it is at least this many times as wide as the rectangle.
    boxes : sequence of int
        Boxes only. Numbers of boxes to cut a rectangle into, from 2 to 62.
    extend : bool
        Boxes only. Report a whole line rather than its most meaningful part. False is the
        published method.
    angle_step : float
        Strips only. Between directions, in radians per share of the diagonal in `widths`.
    resolution : float, optional
        The step to which the points were rounded. They are spread over their cells, so that the
        rows of that grid are not detected. With 0 they are exact, and repeated points count once.
        By default they are exact unless they repeat as often as rounding would make them.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. The result does not depend on it.

    Returns
    -------
    PointAlignments
        Possibly empty; its arrays live where `points` does.

    Notes
    -----
    A rectangle of width w is cut into c boxes, of which b hold a point. Its window, of width W,
    is taken to hold n* points: those of the boxes, and twice those of its fuller side. Then
    ``p = 1 - (1 - w / (c W)) ** n*`` and ``NFA = n_tests * P[Binomial(c, p) >= b]``.
    A strip that holds k points and covers a share p of the domain has
    ``NFA = n_tests * P[Binomial(n, p) >= k]``.

    References
    ----------
    Lezama, Randall, Morel and Grompone von Gioi, "An Unsupervised Point Alignment Detection
    Algorithm", 2015. Desolneux, Moisan and Morel, "A grouping principle and four applications",
    2003.

    Examples
    --------
    >>> row = np.linspace((0.1, 0.2), (0.9, 0.7), 20)
    >>> points = np.vstack([np.random.default_rng(0).random((200, 2)), row])
    >>> detect_point_alignments(points, domain=(0, 0, 1, 1)).endpoints
    array([[0.1, 0.2, 0.9, 0.7]])
    """
    array, box = as_points(points), as_domain(domain)
    options.choice("method", method, MOST_POINTS)
    if len(array) > MOST_POINTS[method]:
        raise ValueError(
            f"{len(array):,} points are too many: the method {method!r} takes "
            f"{MOST_POINTS[method]:,} at most. Split the domain into parts."
        )
    epsilon = options.positive("epsilon", epsilon)
    if resolution is not None:
        resolution = options.number("resolution", resolution, 0)
    finest = _FINEST_STRIPS if method == "strips" else 1e-5
    sizes = _sizes("widths", WIDTHS[method] if widths is None else widths, finest, 1)
    if method == "strips":
        angle_step = options.number("angle_step", angle_step, _FINEST_STRIPS / sizes[-1], 1024)
    else:
        window_ratio = options.number("window_ratio", window_ratio, 1)
        grid = sizes, _sizes("windows", windows, finest, 100), _sizes("boxes", boxes, 2, MOST_BOXES)
        if grid[1][0] < window_ratio * sizes[0]:
            raise ValueError(f"windows must include one of at least {window_ratio * sizes[0]:g}.")

    host = np.array(cpu().asarray(array), np.float64, order="C")
    cells.count_points(cpu(), grid_family(box, 1), host)  # refuses NaN, and points outside
    places = find_places(host, box, resolution)
    context = {"domain": box, "n_points": len(host), "method": method, "epsilon": epsilon}

    def job(backend: Backend) -> PointAlignments:
        if method == "strips":
            return _by_strips(backend, places, sizes, angle_step, context)
        shapes = make_shapes(backend, *grid, window_ratio, max(len(places.xy), 2), epsilon)
        return _by_boxes(backend, host, places, shapes, extend, context)

    return compute(job, device, like=array)


def _sizes(name: str, values: Any, low: float, high: float) -> np.ndarray:
    """Check numbers, which must be whole if `low` is, and give each once by falling order."""
    listed = np.ravel(np.asarray(values, object)).tolist()
    if not 1 <= len(listed) <= _MOST_SIZES:
        raise ValueError(f"{name} must hold from 1 to {_MOST_SIZES} numbers, got {len(listed)}.")
    check: Any = options.integer if isinstance(low, int) else options.number
    return np.unique([check(name, value, low, high) for value in listed])[::-1]


def _by_strips(
    backend: Backend, places: Places, widths: np.ndarray, angle_step: float, context: dict[str, Any]
) -> PointAlignments:
    found = detect_strips(backend, places, widths, angle_step, context["epsilon"])
    return PointAlignments(
        found.log10_nfa,
        np.tile(places.origin, 2) + places.unit * found.endpoints,
        places.unit * found.width,
        places.points_at(found.members),
        log10_n_tests=found.log10_n_tests,
        **context,
    )


def _by_boxes(
    backend: Backend,
    points: np.ndarray,
    places: Places,
    shapes: Shapes,
    extend: bool,
    context: dict[str, Any],
) -> PointAlignments:
    rows = []
    if len(places.xy) > 2:
        pairs = score_pairs(backend, make_views(backend, places.xy), shapes, places.domain)
        rows = sorted(accept(backend, pairs, extend), key=lambda row: row[0].log_nfa)
    found: Any = Accepted(*np.reshape([row[0] for row in rows], (-1, len(Accepted._fields))).T)
    positions = np.empty_like(places.xy)
    positions[places.of_point] = points
    ends = np.column_stack([found.second, found.first]).astype(np.int64)
    return PointAlignments(
        found.log_nfa / LN10,
        positions[ends].reshape(-1, 4),
        places.unit * found.width,
        places.points_at([members for _, members in rows]),
        log10_n_tests=shapes.log_n_tests / LN10,
        window=places.unit * found.window,
        window_counts=found.around.astype(np.int64),
        boxes=found.boxes.astype(np.int64),
        occupied=found.occupied.astype(np.int64),
        **context,
    )
