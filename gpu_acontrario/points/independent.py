"""P0 and Q0. With independent points, a bound on a region's tail is a bound on its mass."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.points import cells
from gpu_acontrario.points.atoms import atoms_of
from gpu_acontrario.points.constraints import Constraints
from gpu_acontrario.points.family import Family
from gpu_acontrario.points.scores import masses_for
from gpu_acontrario.probability.elementary import exp
from gpu_acontrario.probability.entropy import fill_with_water, fit_sets

_TOLERANCE = 1e-12  # relative, on masses
_MOST_REGIONS = 10_000
_MOST_PRODUCTS = 1e8  # in one Hessian; with either, a fit takes up to a minute


class _Tilt(NamedTuple):
    """The uniform law times exp(sum of the lambdas of the regions that hold a point) / Z."""

    cell_masses: Array
    log_z: float
    masses: np.ndarray  # of those regions


@kernel(grain=4096)
def _weigh(i: int, areas: Array, top: float, exponents: Array) -> None:
    exponents[i] = areas[i] * exp(exponents[i] - top)


def _tilt(backend: Backend, family: Family, rows: np.ndarray, lambdas: np.ndarray) -> _Tilt:
    held = cells.cover_of(backend, family, rows[lambdas != 0])
    weights = cells.spread(backend, held, backend.asarray(lambdas[lambdas != 0]), family.shape)
    top = float(weights.max())
    backend.launch(_weigh, weights.size, family.cell_areas(backend).ravel(), top, weights.ravel())
    shares, total = cells.normalised(backend, weights)
    masses = cells.gather(backend, cells.cover_of(backend, family, rows), shares)
    return _Tilt(shares, top + math.log(total), cpu().asarray(masses))


def fit_masses(backend: Backend, asked: Constraints) -> tuple[Array, float, bool]:
    """Give the mass of each cell, the law's information, and whether the fit converged."""
    rows = np.flatnonzero(asked.signs)
    counts = backend.asarray(asked.counts[rows])
    bounds = cpu().asarray(masses_for(backend, asked.n, counts, asked.log_chance))
    if asked.disjoint:
        lambdas, exact = fill_with_water(asked.areas[rows], bounds), True
    else:
        lambdas, exact = _balance(backend, asked, rows, bounds)
    tilt = _tilt(backend, asked.family, rows, lambdas)
    divergence = float((lambdas * tilt.masses).sum() - tilt.log_z) if lambdas.any() else 0.0
    return tilt.cell_masses, asked.n * divergence, exact


def _balance(
    backend: Backend, asked: Constraints, rows: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Fit the lambdas of overlapping regions, taking in only those that break their bounds."""
    family, signs = asked.family, asked.signs[rows]
    bounds = bounds * (1 + signs * _TOLERANCE)  # so that the error is on the safe side
    lambdas, taken, exact = np.zeros(len(rows)), np.zeros(len(rows), bool), True
    while True:
        broken = ~taken & (signs * (_tilt(backend, family, rows, lambdas).masses - bounds) < 0)
        if not broken.any():
            return lambdas, exact
        taken |= broken
        atoms = atoms_of(family, rows[taken]) if taken.sum() <= _MOST_REGIONS else None
        if not atoms or (atoms.holds.sum(axis=0) ** 2).sum() > _MOST_PRODUCTS:
            raise ValueError(
                f"{taken.sum()} overlapping regions to constrain are too many for P0 or Q0. "
                "Select fewer clusters, or detect on one grid, which has no limit."
            )
        fit = fit_sets(atoms.holds, atoms.areas, bounds[taken], signs[taken], _TOLERANCE)
        lambdas[taken], exact = fit.lambdas, bool(fit.error <= _TOLERANCE)
