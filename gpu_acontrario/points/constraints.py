"""What a point law is asked to do for each region."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.law import log_eta
from gpu_acontrario.points import cells
from gpu_acontrario.points.family import Family
from gpu_acontrario.points.result import Clusters
from gpu_acontrario.points.scores import least_counts

# An erased region has an NFA of epsilon. Aim a hair above, or rounding would detect it again.
MARGIN = 2e-10
AT_LEAST, FREE, AT_MOST = 1, 0, -1


class Constraints(NamedTuple):
    """For each region, on the host: the chance of reaching a count, and on which side it lies."""

    family: Family
    n: int
    areas: np.ndarray
    counts: np.ndarray
    signs: np.ndarray
    log_chance: float
    chosen: np.ndarray  # the rows of the clusters; the other constraints are guards
    disjoint: bool


def constraints_of(backend: Backend, clusters: Clusters, kind: str, guard: bool) -> Constraints:
    """Hold the chosen clusters up and, with `guard`, keep undetected regions as they are."""
    regions, n = clusters.regions, clusters.n_points
    chance, erasing = (log_eta(k, clusters.epsilon, clusters.log10_n_tests) for k in (kind, "P"))
    host = cpu().asarray
    counts, chosen = host(regions.counts).copy(), np.unique(host(clusters.index))
    areas = host(regions.masses)
    disjoint = areas.sum() < 1 + 1e-9 and _disjoint(backend, regions.family)
    signs = np.full(len(regions), FREE)
    if kind.startswith("P"):
        chance += MARGIN
        signs[guard & (counts > 0)] = AT_LEAST
    elif guard and not disjoint:  # a region that touches no cluster can only lose points
        counts = host(least_counts(backend, n, backend.asarray(regions.masses), erasing))
        signs[counts <= n] = AT_MOST
    signs[host(regions.detected)] = FREE
    counts[chosen] = host(regions.counts)[chosen]
    signs[chosen[counts[chosen] > 0]] = AT_LEAST
    return Constraints(regions.family, n, areas, counts, signs, chance, chosen, disjoint)


def _disjoint(backend: Backend, family: Family) -> bool:
    if family.table is None:
        return True
    cover, ones = cells.cover_of(backend, family), backend.xp.ones(family.n_regions)
    return bool(cells.spread(backend, cover, ones, family.shape).max() <= 1)
