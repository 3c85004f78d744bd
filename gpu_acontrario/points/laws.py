"""Laws on sets of points that keep or erase clusters."""

import abc
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, cpu, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.image import as_array
from gpu_acontrario.core.law import KINDS, Law
from gpu_acontrario.points import cells, dependent, sampling, scores
from gpu_acontrario.points.chain import Chain, Sampler, draw_atoms, sampler_of
from gpu_acontrario.points.constraints import constraints_of
from gpu_acontrario.points.family import MAX_CELLS
from gpu_acontrario.points.groups import States
from gpu_acontrario.points.independent import fit_masses
from gpu_acontrario.points.result import Clusters
from gpu_acontrario.probability.elementary import LN10
from gpu_acontrario.probability.random import Seed, draw_key


@dataclass(frozen=True, eq=False, repr=False)
class PointLaw(Law):
    """A law on sets of as many points as were observed. Make one with `point_law`.

    Its methods take `device` as `detect_clusters` does. Their arrays live where the clusters do.

    Attributes
    ----------
    kind : {"Q0", "P0", "Q", "P"}
    clusters : Clusters
    masses : (r,) float64
        The chance that any one point falls in each of ``clusters.regions``.
    cell_masses : (h, w) float64
        The same for the cells between `edges`, in each of which points are uniform.
    lambdas : (r,) float64
        Under P and Q only. The density of a sample is proportional to the exponential of the sum
        of the lambdas of the regions that reach their observed counts. Under Q a guard's is
        negative, and applies from the least count that is meaningful.
    """

    clusters: Clusters
    masses: Array
    cell_masses: Array
    _information: float
    _converged: bool
    _urn: sampling.Urn

    @property
    def exact(self) -> bool:
        """False if the fit stopped short of its constraints. Samples and figures still agree."""
        return self._converged

    @property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """The (w + 1,) edges in x and the (h + 1,) edges in y of `cell_masses`, on the host."""
        family = self.clusters.regions.family
        return family.x.copy(), family.y.copy()

    def sample(self, *, rng: Seed = None, device: Device | None = None) -> Array:
        """Draw (n, 2) float64 points in the domain, in random order.

        Parameters
        ----------
        rng : int, Generator or None
            One seed gives one sample on any device.
        """
        key, family = draw_key(rng), self.clusters.regions.family

        def job(backend: Backend) -> Array:
            parts = self._draw_parts(backend, key)
            return sampling.place(backend, family, move(self._urn, backend), parts, key)

        return compute(job, device, like=self.masses)

    def log10_nfa(
        self,
        counts: ArrayLike | None = None,
        *,
        index: ArrayLike | None = None,
        device: Device | None = None,
    ) -> Array:
        """Give the NFA of each region, with this law as the background.

        Parameters
        ----------
        counts : int or array, optional
            The count to reach in each region. The default is what was observed.
        index : int or array, optional
            Rows of ``clusters.regions``; all by default. It broadcasts with `counts`, so one
            row and a range of counts give that region's whole tail.

        Returns
        -------
        float64 array
            Of shape (r,) by default.
        """
        regions = self.clusters.regions
        rows = np.arange(len(regions)) if index is None else _whole("index", index, len(regions))
        goals = cpu().asarray(regions.counts)[rows] if counts is None else _whole("counts", counts)
        try:
            rows, goals = np.broadcast_arrays(rows, goals)
        except ValueError:
            raise ValueError(f"counts must have shape {rows.shape}, got {goals.shape}.") from None

        def job(backend: Backend) -> Array:
            queries = (backend.asarray(array.flatten()) for array in (rows, goals))
            tails = move(self, backend).log10_tails(backend, *queries)
            return (tails + self.clusters.log10_n_tests).reshape(rows.shape)

        return compute(job, device, like=self.masses)[()]

    def information(self, *, device: Device | None = None) -> float:
        """Give the entropy that the clusters take from uniform points, in nats."""
        return self._information

    @abc.abstractmethod
    def log10_tails(self, backend: Backend, rows: Array, counts: Array) -> Array:
        """Give the log10 chance that these regions reach these counts. All is on `backend`."""

    @abc.abstractmethod
    def _draw_parts(self, backend: Backend, key: np.uint64) -> Array:
        """Draw the part of the urn in which each point falls."""

    def _uniform_entropy(self) -> float:
        x_min, y_min, x_max, y_max = self.clusters.domain
        return self.clusters.n_points * (math.log(x_max - x_min) + math.log(y_max - y_min))

    def __repr__(self) -> str:
        sizes = f"{len(self.clusters)} clusters, {self.clusters.n_points} points"
        return f"<PointLaw {self.kind} of {sizes}{'' if self.exact else ', approximate'}>"


@dataclass(frozen=True, eq=False, repr=False)
class IndependentLaw(PointLaw):
    """P0 or Q0."""

    def log10_tails(self, backend: Backend, rows: Array, counts: Array) -> Array:
        return scores.log10_tails(backend, self.clusters.n_points, counts, self.masses[rows])

    def _draw_parts(self, backend: Backend, key: np.uint64) -> Array:
        return backend.xp.zeros(self.clusters.n_points, np.int32)


@dataclass(frozen=True, eq=False, repr=False)
class DependentLaw(PointLaw):
    """P or Q."""

    lambdas: Array
    _model: dependent.Model
    _states: States
    _sampler: Sampler

    def log10_tails(self, backend: Backend, rows: Array, counts: Array) -> Array:
        queries = map(cpu().asarray, (rows, counts, self.clusters.regions.masses[rows]))
        return backend.asarray(dependent.log_tails(backend, self._model, *queries) / LN10)

    def _draw_parts(self, backend: Backend, key: np.uint64) -> Array:
        return draw_atoms(backend, self._states, self._sampler, self._model.n, key)


def point_law(
    clusters: Clusters, kind: str = "Q0", *, guard: bool = True, device: Device | None = None
) -> PointLaw:
    """Give the most random law on sets of points that reproduces, or erases, some clusters.

    Parameters
    ----------
    clusters : Clusters
        From `detect_clusters` with the uniform background, or any selection of them. The law
        asks nothing of the clusters that a selection leaves out.
    kind : {"Q0", "P0", "Q", "P"}
        Q0 and Q reproduce: each cluster has its observed count, or more, half the time. P0 and P
        erase: that is just likely enough for no cluster to be meaningful. Points are independent
        under Q0 and P0. A sample of Q has each cluster whole or not at all, and one of P nearly
        always looks uniform.
    guard : bool
        Also keep the regions that were not detected from becoming meaningful: under P and P0 for
        the observed points, and under Q and Q0 in more than half the samples.
        ``point_law(clusters[0], "P", guard=False)`` erases one region and minds no other.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute.

    Returns
    -------
    PointLaw
        Sampling it does not repeat the fit.

    Raises
    ------
    ValueError
        At once, if the problem is too large. P and Q take time quadratic in the points of the
        clusters, and allow only two or three clusters to overlap.

    References
    ----------
    Desolneux, "When the a contrario approach becomes generative", Proposition 2, Theorems 1 and 2.

    Examples
    --------
    >>> import gpu_acontrario as ac
    >>> rng = np.random.default_rng(0)
    >>> points = np.vstack([rng.random((200, 2)), rng.normal((0.35, 0.75), 0.01, (20, 2))])
    >>> clusters = ac.detect_clusters(points, domain=(0, 0, 1, 1))
    >>> point_law(clusters, "Q0").sample(rng=0).shape
    (220, 2)
    >>> len(ac.detect_clusters(points, domain=(0, 0, 1, 1), background=point_law(clusters, "P0")))
    0
    """
    if not isinstance(clusters, Clusters):
        raise TypeError(f"clusters must come from detect_clusters, got {type(clusters).__name__}.")
    options.choice("kind", kind, KINDS)
    if not clusters.regions.uniform:
        raise ValueError(
            "point laws are built on the uniform law, but these clusters were found against "
            "another background. Detect them again without background=."
        )
    if (size := clusters.regions.family.n_cells) > MAX_CELLS:
        raise ValueError(
            f"the regions' edges cut the domain into {size} cells, too many for a law "
            "(the limit is 2**26). Use fewer regions, or let them share edges."
        )
    fit = _fit_independent if kind.endswith("0") else _fit_dependent
    return compute(lambda b: fit(b, clusters, kind, bool(guard)), device, like=clusters.counts)


def _fit_independent(backend: Backend, clusters: Clusters, kind: str, guard: bool) -> PointLaw:
    asked = constraints_of(backend, clusters, kind, guard)
    shares, information, exact = fit_masses(backend, asked)
    urn = sampling.urn_of(backend, shares, backend.xp.zeros(shares.shape, np.int32))
    masses = cells.region_masses(backend, asked.family, shares)
    return IndependentLaw(kind, clusters, masses, shares, information, exact, urn)


def _fit_dependent(backend: Backend, clusters: Clusters, kind: str, guard: bool) -> PointLaw:
    model, exact = dependent.fit_model(backend, constraints_of(backend, clusters, kind, guard))
    family, cut = model.family, model.cut()
    chain = Chain(backend, cut)
    weighed = chain.weigh(model.lambdas)
    information = float((model.lambdas * np.exp(weighed.log_chances)).sum() - weighed.log_z)

    areas, labels = family.cell_areas(backend), backend.asarray(cut.labels)
    densities = chain.atom_masses(weighed) / np.where(cut.areas > 0, cut.areas, 1)
    shares = areas * backend.asarray(densities)[labels]
    masses, lambdas = cells.region_masses(backend, family, shares), np.zeros(family.n_regions)
    lambdas[model.rows] = model.lambdas
    common = (
        kind,
        clusters,
        masses,
        shares,
        information,
        exact,
        sampling.urn_of(backend, areas, labels),
    )
    sampler = sampler_of(chain, model.lambdas, weighed)
    return DependentLaw(*common, backend.asarray(lambdas), model, chain.states, sampler)


def _whole(name: str, value: ArrayLike, stop: int = 2**53) -> np.ndarray:
    array = cpu().asarray(as_array(value, name))
    in_range = array.dtype != bool and ((array >= 0) & (array < stop)).all()
    if not (in_range and (array % 1 == 0).all()):
        raise ValueError(f"{name} must be whole numbers from 0 to {stop - 1}.")
    return array.astype(np.int64)
