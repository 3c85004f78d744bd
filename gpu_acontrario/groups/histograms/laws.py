"""Laws on histograms that keep or erase modes: the point laws P0 and Q0, carried over to bins."""

import math
from dataclasses import dataclass

import numpy as np

from gpu_acontrario.backend.devices import compute, cpu, home
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.law import Law, log_eta
from gpu_acontrario.groups.histograms.bins import Histogram, outer
from gpu_acontrario.groups.histograms.result import Modes, boxes_of, on_host
from gpu_acontrario.points.constraints import MARGIN
from gpu_acontrario.points.scores import masses_for
from gpu_acontrario.probability.entropy import fill_with_water, fit_sets
from gpu_acontrario.probability.random import Seed, draw_key
from gpu_acontrario.probability.tails import log10_binomial_tail

_TOLERANCE = 1e-11  # relative, on masses
_AT_ONCE = 32  # broken bounds taken in by one round
_MOST_TAKEN = 400


@dataclass(frozen=True, eq=False, repr=False)
class ModeLaw(Law):
    """A law on histograms of as many objects as were observed. Make one with `mode_law`.

    Its arrays live where the modes do. Its entropy is that of the objects' values, which are
    independent, and uniform within a bin.

    Attributes
    ----------
    kind : {"Q0", "P0"}
    modes : Modes
    masses : float64 array of the histogram's shape
        The chance that any one object falls in each bin.
    """

    modes: Modes
    masses: Array
    _converged: bool

    @property
    def exact(self) -> bool:
        """False if the fit stopped short of its constraints. Samples and figures still agree."""
        return self._converged

    def sample(self, *, rng: Seed = None, device: Device | None = None) -> Array:
        """Draw an int64 histogram with the observed shape and total. One seed gives one sample."""
        masses, total = cpu().asarray(self.masses), self.modes.histogram.total
        counts, possible = np.zeros(masses.shape, np.int64), masses > 0
        if total:
            counts[possible] = np.random.default_rng(draw_key(rng)).multinomial(
                total, masses[possible]
            )
        return compute(lambda backend: counts, device, like=self.masses)

    def log10_nfa(self, *, device: Device | None = None) -> Array:
        """Give the (k,) NFA of the modes, with this law as the background."""
        modes, histogram = self.modes, self.modes.histogram
        masses = histogram.sums(cpu().asarray(self.masses), boxes_of(modes)).clip(0, 1)
        tails = log10_binomial_tail(histogram.total, modes.counts, masses, device=device)
        return tails + modes.log10_n_tests

    def information(self, *, device: Device | None = None) -> float:
        """Give the divergence from uniform values, in nats. A decreasing background adds to it."""
        histogram, masses = self.modes.histogram, cpu().asarray(self.masses)
        uniform = outer([np.diff(axis.ruler) / axis.size for axis in histogram.axes])
        held = masses > 0
        return histogram.total * float((masses[held] * np.log(masses[held] / uniform[held])).sum())

    def _uniform_entropy(self) -> float:
        histogram = self.modes.histogram
        return histogram.total * sum(math.log(np.ptp(axis.edges) or 1) for axis in histogram.axes)

    def __repr__(self) -> str:
        sizes = f"{len(self.modes)} modes, {self.modes.histogram.total} objects"
        return f"<ModeLaw {self.kind} of {sizes}{'' if self.exact else ', approximate'}>"


def mode_law(modes: Modes, kind: str = "Q0", *, device: Device | None = None) -> ModeLaw:
    """Give the law nearest to the background that reproduces, or erases, some modes.

    This extends the published laws of clusters to histograms. A decreasing background is taken
    to be the decreasing law that fits the histogram best.

    Parameters
    ----------
    modes : Modes
        From `detect_modes`, or any selection of them. The law asks nothing of other intervals.
    kind : {"Q0", "P0"}
        Under Q0 each mode has its observed count, or more, half the time. Under P0 that is just
        likely enough for it not to be meaningful.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute.

    Returns
    -------
    ModeLaw

    Raises
    ------
    ValueError
        If rows overlap, and over 400 of them bind at once.

    Examples
    --------
    >>> import gpu_acontrario as ac
    >>> modes = ac.detect_modes([2, 3, 30, 42, 28, 4, 2, 3, 1, 25, 33, 2, 1, 2, 3, 1])
    >>> print(mode_law(modes, "Q0").sample(rng=0).sum(), mode_law(modes, "P0").log10_nfa().round(6))
    182 [0. 0.]
    """
    found = on_host(modes)
    options.choice("kind", kind, ("Q0", "P0"))
    chance = log_eta(kind, found.epsilon, found.log10_n_tests) + MARGIN
    histogram, boxes = found.histogram, boxes_of(found)

    def job(backend: Backend) -> np.ndarray:
        return masses_for(backend, histogram.total, backend.asarray(found.counts), chance)

    floors = compute(job, device, like=None) * (1 + _TOLERANCE)  # so that errors are safe
    base = outer([weights / weights.sum() for weights in histogram.fits()])
    if _disjoint(found):
        lambdas = fill_with_water(histogram.sums(base, boxes), floors)
        masses, exact = base * np.exp(np.append(lambdas, 0))[histogram.owners(boxes)], True
    else:
        masses, exact = _balance(histogram, base, boxes, floors)
    return ModeLaw(kind, modes, home(modes.counts).asarray(masses / masses.sum()), exact)


def _disjoint(modes: Modes) -> bool:
    histogram, boxes = modes.histogram, boxes_of(modes)
    sizes = histogram.sums(np.ones_like(histogram.counts), boxes)
    # The first test spares painting millions of rows.
    return (
        sizes.sum() <= histogram.counts.size and sizes.sum() == (histogram.owners(boxes) >= 0).sum()
    )


def _balance(
    histogram: Histogram, base: np.ndarray, boxes: np.ndarray, floors: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Fit overlapping rows. Few of their bounds bind, so take in only the most broken."""
    from scipy.sparse import csr_array  # slow to import

    masses, taken, exact = base, np.empty(0, int), True
    dropped = np.zeros(len(boxes), bool)
    while True:
        held = histogram.sums(masses, boxes)
        lack = (floors - held) / np.sqrt(floors * (1 - held).clip(1e-300))  # in deviations
        lack[(held >= floors * (1 - _TOLERANCE / 2))] = lack[taken] = 0
        if not lack.any():
            return masses, exact
        # A row is let go only once, so this ends.
        slack = (held[taken] > floors[taken] * (1 + 1e-6)) & ~dropped[taken]
        dropped[taken[slack]] = True
        taken = np.append(taken[~slack], _most_broken(boxes, lack))
        if len(taken) > _MOST_TAKEN:
            raise ValueError(
                f"over {_MOST_TAKEN} overlapping rows bind at once, too many for a law. "
                "Select fewer, or detect with keep='modes'."
            )
        holds = np.zeros((len(taken), *base.shape), bool)
        for inside, box in zip(holds, boxes[taken], strict=True):
            inside[histogram.window(box)] = True
        holds = holds.reshape(len(taken), -1)
        _, first, atoms = np.unique(np.packbits(holds, 0), True, True, axis=1)
        sets, areas = csr_array(holds[:, first], dtype=float), np.bincount(atoms, base.ravel())
        fit = fit_sets(sets, areas, floors[taken], np.ones(len(taken)), _TOLERANCE / 4)
        exponents = (sets.T @ fit.lambdas)[atoms].reshape(base.shape)
        masses = base * np.exp(exponents - exponents.max())
        masses, exact = masses / masses.sum(), bool(fit.error <= _TOLERANCE)


def _most_broken(boxes: np.ndarray, lack: np.ndarray) -> np.ndarray:
    """The worst row, and others from the worst of each start, since neighbours mend together."""
    broken = np.flatnonzero(lack)
    broken = broken[np.argsort(-lack[broken], kind="stable")]
    _, first = np.unique(boxes[broken, 0, 0], return_index=True)
    return broken[np.sort(first)[:: -(-len(first) // _AT_ONCE)]]
