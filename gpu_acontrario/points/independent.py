"""P0 and Q0. With independent points, a bound on a region's tail is a bound on its mass."""

import functools
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.points import cells
from gpu_acontrario.points.constraints import Constraints
from gpu_acontrario.points.scores import masses_for
from gpu_acontrario.probability.elementary import exp
from gpu_acontrario.probability.entropy import fit_lambdas

_TOLERANCE = 1e-12  # relative, on masses
_EVALUATIONS = 20_000


class Tilt(NamedTuple):
    """The uniform law times exp(sum of the lambdas of the regions that hold a point) / Z."""

    cell_masses: Array
    log_z: float
    masses: np.ndarray  # of those regions


@kernel(grain=4096)
def _weigh(i: int, areas: Array, top: float, exponents: Array) -> None:
    exponents[i] = areas[i] * exp(exponents[i] - top)


def _tilt(backend: Backend, areas: Array, cover: cells.Cover, lambdas: np.ndarray) -> Tilt:
    weights = cells.spread(backend, cover, backend.asarray(lambdas), areas.shape)
    top = float(weights.max())
    backend.launch(_weigh, areas.size, areas.ravel(), top, weights.ravel())
    masses, total = cells.normalised(backend, weights)
    return Tilt(masses, top + np.log(total), cpu().asarray(cells.gather(backend, cover, masses)))


def fit_masses(backend: Backend, asked: Constraints) -> tuple[Array, float, bool]:
    """Give the mass of each cell, the law's information, and whether the fit converged."""
    rows = np.flatnonzero(asked.signs)
    counts = backend.asarray(asked.counts[rows])
    bounds = cpu().asarray(masses_for(backend, asked.n, counts, asked.log_chance))
    areas, signs = asked.family.cell_areas(backend), asked.signs[rows]
    if asked.disjoint:
        lambdas, exact = _fill_with_water(asked.areas[rows], bounds), True
    else:
        bounds *= 1 + signs * _TOLERANCE  # so that the error is on the safe side
        lambdas, exact = _balance(
            backend, areas, cells.cover_of(backend, asked.family, rows), bounds, signs
        )
    held = lambdas != 0
    cover = cells.cover_of(backend, asked.family, rows[held])
    tilt = _tilt(backend, areas, cover, lambdas[held])
    information = asked.n * ((lambdas[held] * tilt.masses).sum() - tilt.log_z) if held.any() else 0
    return tilt.cell_masses, float(information), exact


def _fill_with_water(areas: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Give the lambdas for which each mass is max(floor, level * area), and all sum to 1."""
    level, raised = 1.0, np.zeros(len(areas), bool)
    while (sunk := ~raised & (floors > level * areas)).any():  # the level only falls
        raised |= sunk
        level = (1 - floors[raised].sum()) / (1 - areas[raised].sum())
    return np.log(np.where(raised, floors / (level * areas), 1))


def _balance(
    backend: Backend, areas: Array, cover: cells.Cover, bounds: np.ndarray, signs: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Fit the lambdas of overlapping regions, taking in only those that break their bounds."""
    lambdas, taken = np.zeros(len(bounds)), np.zeros(len(bounds), bool)
    exact = True

    def moments(some: cells.Cover, trial: np.ndarray) -> tuple[float, np.ndarray]:
        return _tilt(backend, areas, some, trial)[1:]

    while True:
        masses = _tilt(backend, areas, cover, lambdas).masses
        broken = ~taken & (signs * (masses - bounds) < 0)
        if not broken.any():
            return lambdas, exact
        taken |= broken
        some = cover._replace(spans=cover.spans[backend.asarray(taken)])
        fit = fit_lambdas(
            functools.partial(moments, some),
            bounds[taken],
            signs[taken],
            lambdas[taken],
            _TOLERANCE,
            _EVALUATIONS,
        )
        lambdas[taken], exact = fit.lambdas, fit.error <= _TOLERANCE
