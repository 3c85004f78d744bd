"""Detected clusters, and the regions among which they were found."""

import math
from dataclasses import dataclass

from gpu_acontrario.backend.devices import compute, home
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.result import Result
from gpu_acontrario.points.family import Box, Family
from gpu_acontrario.points.scores import log10_tails


@dataclass(frozen=True, eq=False, repr=False)
class Regions:
    """Every region that was tested, meaningful or not. `boxes` and `log10_nfa` are made on access.

    Attributes
    ----------
    counts : (r,) int64
    masses : (r,) float64
        The mean share of the points that the background puts in each.
    detected : (m,) int64
        The rows of all the meaningful regions, however the clusters have been sliced.
    n_points : int
    uniform : bool
        Whether the background was the uniform law.
    """

    family: Family
    counts: Array
    masses: Array
    detected: Array
    n_points: int
    uniform: bool
    _log10_nfa: Array | None  # None if the counts are binomial

    def __len__(self) -> int:
        return self.family.n_regions

    @property
    def boxes(self) -> Array:
        """(r, 4) x_min, y_min, x_max, y_max. That of a mask is its bounding box."""
        backend = home(self.counts)
        return self.family.boxes(backend, backend.xp.arange(len(self)))

    @property
    def expected(self) -> Array:
        """(r,) mean counts under the background."""
        return self.n_points * self.masses

    @property
    def log10_nfa(self) -> Array:
        """(r,) decimal logarithms of the Number of False Alarms."""
        if self._log10_nfa is not None:
            return self._log10_nfa

        def job(backend: Backend) -> Array:
            counts, masses = backend.asarray(self.counts), backend.asarray(self.masses)
            return log10_tails(backend, self.n_points, counts, masses) + math.log10(len(self))

        return compute(job, None, like=self.counts)

    def __repr__(self) -> str:
        return f"<Regions: {len(self)}, of which {len(self.detected)} meaningful>"


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Result):
    """Regions that hold too many points, most meaningful first. Slice or mask it to select some.

    Attributes
    ----------
    log10_nfa : (m,) float64
        Decimal logarithm of the Number of False Alarms.
    boxes : (m, 4) float64
        x_min, y_min, x_max, y_max. A box holds its lower edges, and an upper edge only where
        that is the domain's.
    counts : (m,) int64
    expected : (m,) float64
        The mean count under the background.
    index : (m,) int64
        The row in `regions`.
    regions : Regions
        All the regions that were tested, with their `boxes`, `counts` and `log10_nfa`.
    epsilon : float
    """

    boxes: Array
    counts: Array
    expected: Array
    index: Array
    regions: Regions
    epsilon: float

    @property
    def domain(self) -> Box:
        """x_min, y_min, x_max, y_max."""
        return self.regions.family.domain

    @property
    def n_points(self) -> int:
        """The number of points in the domain."""
        return self.regions.n_points

    @property
    def log10_n_tests(self) -> float:
        """The decimal logarithm of the number of regions."""
        return math.log10(len(self.regions))

    def __repr__(self) -> str:
        return (
            f"<Clusters: {len(self)} of {len(self.regions)} regions, {self.n_points} points, "
            f"epsilon {self.epsilon:g}>"
        )
