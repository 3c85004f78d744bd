"""The cluster detector."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.image import as_array, read_only
from gpu_acontrario.points import cells
from gpu_acontrario.points.family import Family, as_domain, grid_family, own_family, window_family
from gpu_acontrario.points.laws import PointLaw
from gpu_acontrario.points.result import Clusters, Regions
from gpu_acontrario.points.scores import log10_tails

GRID = 10, 10


def detect_clusters(
    points: ArrayLike,
    *,
    domain: ArrayLike,
    grid: int | tuple[int, int] = GRID,
    scales: int | Sequence[int | tuple[int, int]] | None = None,
    regions: ArrayLike | None = None,
    background: PointLaw | ArrayLike | None = None,
    epsilon: float = 1.0,
    device: Device | None = None,
) -> Clusters:
    """Find the regions that hold too many points to be an accident.

    Parameters
    ----------
    points : array of shape (n, 2)
        Positions as (x, y), all in `domain`. They may repeat.
    domain : (x_min, y_min, x_max, y_max)
        Where points could have been, in their units.
    grid : int or (columns, rows)
        Test these equal cells, numbered along x from the corner (x_min, y_min).
    scales : sequence of grids, optional
        Test overlapping windows instead: for each grid, its cell at every step of half a cell.
        ``scales=[4, 8]`` gives 7 x 7 windows of a quarter of each side, then 15 x 15 of an eighth.
    regions : array of shape (r, 4), or boolean array of shape (r, h, w), optional
        Test these instead: boxes, which are clipped to the domain, or masks stretched over it
        with row 0 at y_min. They may overlap and leave gaps. Choose them without seeing the points.
    background : PointLaw or array of shape (h, w), optional
        The law of points that have no clusters; uniform by default. An array is a density in any
        unit, stretched like a mask. A law of kind P or Q needs its own regions and its own n.
    epsilon : float
        Bound on the mean number of clusters when the points are drawn from the background.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. The result does not depend on it.

    Returns
    -------
    Clusters
        Possibly empty; its arrays live where `points` does.

    Notes
    -----
    Among r regions, one that holds k points and has the mass p under a background of independent
    points has ``NFA = r * P[Binomial(n, p) >= k]``. It is a cluster if that is below `epsilon`.

    References
    ----------
    Desolneux, "When the a contrario approach becomes generative", section 2.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> points = np.vstack([rng.random((200, 2)), rng.normal((0.35, 0.75), 0.01, (20, 2))])
    >>> clusters = detect_clusters(points, domain=(0, 0, 1, 1), epsilon=0.01)
    >>> clusters.boxes
    array([[0.3, 0.7, 0.4, 0.8]])
    """
    array = as_points(points)
    family = _family(domain, grid, scales, regions)
    epsilon = options.positive("epsilon", epsilon)
    model = _as_background(background, family, len(array))
    return compute(lambda b: _detect(b, array, family, model, epsilon), device, like=array)


def as_points(points: Any) -> Array:
    array = _with_nan_where_masked(points, "points")
    if array.shape == (0,):
        return array.reshape(0, 2)
    if array.ndim != 2 or array.shape[1] != 2:
        raise ValueError(
            f"points must have shape (n, 2), got {array.shape}. "
            "Join separate coordinates with np.column_stack([x, y])."
        )
    return array


def _with_nan_where_masked(value: Any, name: str) -> Array:
    return as_array(value.astype(float).filled(np.nan) if np.ma.is_masked(value) else value, name)


def _family(domain: Any, grid: Any, scales: Any, regions: Any) -> Family:
    box = as_domain(domain)
    if (not np.array_equal(grid, GRID)) + (scales is not None) + (regions is not None) > 1:
        raise ValueError("give only one of grid, scales and regions.")
    if scales is not None:
        return window_family(box, scales)
    return grid_family(box, grid) if regions is None else own_family(box, regions)


class _Background(NamedTuple):
    lattice: Family
    weights: Array  # of its cells, in any unit
    dependent: PointLaw | None = None


def _as_background(background: Any, family: Family, n: int) -> _Background | None:
    if background is None:
        return None
    if isinstance(background, PointLaw):
        theirs = background.clusters.regions
        if theirs.family.domain != family.domain:
            raise ValueError(f"background is a law on another domain, {theirs.family.domain}.")
        if background.independent:
            return _Background(theirs.family, background.cell_masses)
        if theirs.n_points != n or not theirs.family.same_as(family):
            raise ValueError(
                f"a background of kind {background.kind} needs the regions that it was fitted on "
                f"and its {theirs.n_points} points. One of kind {background.kind}0 takes any."
            )
        return _Background(family, background.cell_masses, background)
    density = _with_nan_where_masked(background, "background").astype(np.float64, order="C")
    if density.ndim != 2 or not density.size:
        raise ValueError(f"background must be a point law or an (h, w) map, got {density.shape}.")
    if not (((density >= 0) & (density < math.inf)).all() and density.any()):
        raise ValueError("background must be finite, not negative, and somewhere above zero.")
    lattice = grid_family(family.domain, density.shape[::-1], "background")
    return _Background(lattice, density / density.max())


def _measure(
    backend: Backend, points: Array, family: Family, background: _Background | None
) -> tuple[Array, Array]:
    """Give each region's count, and its mass under the background."""
    points = read_only(backend.xp.ascontiguousarray(backend.asarray(points), np.float64))
    if background:
        weights, _ = cells.normalised(backend, backend.asarray(background.weights))
    counts, masses = [], []
    for batch in family.batches():
        counts.append(cells.totals(backend, batch, cells.count_points(backend, batch, points)))
        if background:
            shares = cells.recut(backend, background.lattice, weights, batch)
        else:
            shares = batch.cell_areas(backend)
        masses.append(cells.region_masses(backend, batch, shares))
    return backend.xp.concatenate(counts), backend.xp.concatenate(masses)


def _detect(
    backend: Backend, points: Array, family: Family, background: _Background | None, epsilon: float
) -> Clusters:
    xp, n = backend.xp, len(points)
    counts, masses = _measure(backend, points, family, background)
    law = background.dependent if background else None
    if law:
        log10_nfa = move(law, backend).log10_tails(backend, xp.arange(len(counts)), counts)
    else:
        log10_nfa = log10_tails(backend, n, counts, masses, epsilon / family.n_regions)
    log10_nfa += math.log10(family.n_regions)

    index = xp.flatnonzero(log10_nfa < math.log10(epsilon))  # waits for the device
    index = index[xp.argsort(log10_nfa[index], kind="stable")]
    regions = Regions(family, counts, masses, index, n, not background, log10_nfa if law else None)
    columns = family.boxes(backend, index), counts[index], n * masses[index], index
    return Clusters(log10_nfa[index], *columns, regions, epsilon)
