"""P and Q: fit a lambda to each region that needs one, and find any region's tail."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.points import cells
from gpu_acontrario.points.chain import Chain, Weighed, convolution_work, log_total
from gpu_acontrario.points.constraints import MARGIN, Constraints
from gpu_acontrario.points.family import Family
from gpu_acontrario.points.groups import NEGLIGIBLE, REMEDY, Group, Partition, partition
from gpu_acontrario.probability.binomial import log_tail
from gpu_acontrario.probability.counts import log_add
from gpu_acontrario.probability.entropy import fit_lambdas

_TOLERANCE = MARGIN / 4  # relative, on chances
_MOST_EVENTS = 1000
_MOST_TERMS = 5e8  # of one pass along the chain
_FIT_TERMS = 5e10  # of all passes: about a minute
_MOST_PASSES = 3000
_MOST_STATES = 1e9  # some ten seconds
_TERMS_PER_STATE = 20


class Model(NamedTuple):
    """Region ``rows[e]`` holding ``counts[e]`` points or more weighs exp(``lambdas[e]``)."""

    family: Family
    n: int
    rows: np.ndarray
    counts: np.ndarray
    lambdas: np.ndarray

    def with_events(self, rows: np.ndarray, counts: np.ndarray) -> "Model":
        """The same law, with more events to keep track of."""
        more = zip(self[2:], (rows, counts, np.zeros(len(rows))), strict=True)
        return Model(self.family, self.n, *(np.concatenate(pair) for pair in more))

    def cut(self) -> Partition:
        return partition(self.family, self.n, self.rows, self.counts)


def fit_model(backend: Backend, asked: Constraints) -> tuple[Model, bool]:
    """Fit the clusters, then also the guards that this breaks. Tell whether that converged."""
    model = Model(asked.family, asked.n, np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    waiting, exact = asked.signs != 0, True
    new = asked.chosen[waiting[asked.chosen]]
    while len(new):
        waiting[new] = False
        model, guards = model.with_events(new, asked.counts[new]), np.flatnonzero(waiting)
        cut = _affordable(model)
        queries = _plan(backend, model, guards, asked.counts[guards])  # may refuse: do it first
        lambdas, exact = _solve(
            Chain(backend, cut), model.lambdas, asked.signs[model.rows], asked.log_chance
        )
        model = model._replace(lambdas=lambdas)
        tails = _answer(backend, model, queries, asked.areas[guards])
        new = guards[asked.signs[guards] * (tails - asked.log_chance) < -_TOLERANCE]
    held = model.lambdas != 0
    return Model(model.family, model.n, *(array[held] for array in model[2:])), exact


def _affordable(model: Model) -> Partition:
    if len(model.rows) > _MOST_EVENTS:
        raise ValueError(f"{len(model.rows)} regions to constrain are too many {REMEDY}")
    cut = model.cut()
    if (
        sum(group.work for group in cut.groups) > _MOST_STATES
        or convolution_work(cut) > _MOST_TERMS
    ):
        size = max(len(group.events) for group in cut.groups)
        overlap = f"{size} regions that overlap" if size > 1 else "the clusters"
        raise ValueError(f"{overlap} hold too many points {REMEDY}")
    return cut


def _solve(chain: Chain, start: Array, signs: Array, log_chance: float) -> tuple[Array, bool]:
    lambdas, goal = start.copy(), log_chance - math.log1p(-math.exp(log_chance))

    def adjust(group: Group, log_weights: np.ndarray) -> None:
        """Give each event in turn the lambda that is right if the others stay."""
        patterns = group.patterns
        for _ in range(1 if len(group.events) == 1 else 20):
            for event, on in zip(group.events, patterns.T, strict=True):
                lambdas[event] = 0
                weights = log_weights + (patterns * lambdas[group.events]).sum(axis=1)
                step = goal - (log_total(weights[on]) - log_total(weights[~on]))
                lambdas[event] = step if signs[event] * step > 0 else 0

    def moments(trial: np.ndarray) -> tuple[float, np.ndarray]:
        weighed = chain.weigh(trial)
        return weighed.log_z, np.exp(weighed.log_chances)

    # Sweeps go far at first, and all the way unless the clusters compete for points.
    moved, before = math.inf, math.inf
    while _TOLERANCE / 10 < moved <= before / 2:
        old = lambdas.copy()
        chain.sweep(lambdas, adjust)
        moved, before = abs(lambdas - old).max(), moved
    targets = np.full(len(lambdas), math.exp(log_chance))
    passes = int(min(_FIT_TERMS / convolution_work(chain.cut), _MOST_PASSES))
    fit = fit_lambdas(moments, targets, signs, lambdas, _TOLERANCE, passes)
    return fit.lambdas, fit.error < MARGIN


class _Queries(NamedTuple):
    counts: np.ndarray
    apart: np.ndarray  # those whose regions touch none of the model's
    batches: list[tuple[np.ndarray, np.ndarray]]  # of the others: positions, and rows


def _plan(backend: Backend, model: Model, rows: np.ndarray, counts: np.ndarray) -> _Queries:
    """A region that touches the model's is answered as one more event. Refuse too much of that."""
    family, ones = model.family, backend.xp.ones(len(model.rows))
    taken = cells.spread(backend, cells.cover_of(backend, family, model.rows), ones, family.shape)
    touching = cpu().asarray(cells.totals(backend, family, taken))[rows] > 0
    uncertain = (counts > 0) & (counts <= model.n)
    batches, work = [], 0
    for batch in _batches(model, rows, np.flatnonzero(touching & uncertain)):
        cut = model.with_events(rows[batch], counts[batch]).cut()
        work += sum(group.work for group in cut.groups)
        work += convolution_work(cut) // _TERMS_PER_STATE + family.n_cells
        if work > _MOST_STATES:
            raise ValueError(
                f"{touching.sum()} regions touch the clusters, too many or too full for their "
                "exact NFA under P or Q. Pass guard=False to point_law and index= to log10_nfa, "
                "or use P0 or Q0."
            )
        batches.append((batch, rows[batch]))
    return _Queries(counts, np.flatnonzero(~touching & uncertain), batches)


def _batches(model: Model, rows: np.ndarray, positions: np.ndarray) -> Iterator[np.ndarray]:
    """The model's own regions make no new atoms, so one query of each can go together."""
    own = np.isin(rows[positions], model.rows)
    yield from positions[~own, None]
    left = positions[own]
    while len(left):
        _, first = np.unique(rows[left], return_index=True)
        yield left[first]
        left = np.delete(left, first)


def log_tails(backend: Backend, model: Model, rows: Array, counts: Array, areas: Array) -> Array:
    """Give the log chance that these regions, of these areas, reach these counts."""
    return _answer(backend, model, _plan(backend, model, rows, counts), areas)


def _answer(backend: Backend, model: Model, queries: _Queries, areas: np.ndarray) -> np.ndarray:
    counts, apart, batches = queries
    tails = np.where(counts > 0, -math.inf, 0)
    for batch, rows in batches:
        more = model.with_events(rows, counts[batch])
        weighed = Chain(backend, more.cut()).weigh(more.lambdas)
        tails[batch] = weighed.log_chances[len(model.rows) :]
    if len(apart):
        cut = model.cut()
        weighed = Chain(backend, cut).weigh(model.lambdas)
        shares = np.minimum(areas[apart] / cut.areas[0], 1)
        tails[apart] = _tails_apart(backend, model.n, weighed, counts[apart], shares)
    return np.minimum(tails, 0)


def _tails_apart(backend: Backend, n: int, weighed: Weighed, counts: Array, shares: Array) -> Array:
    pairs, which = np.unique(counts + 1j * shares, return_inverse=True)  # few, on a grid
    there = (backend.asarray(part.copy()) for part in (pairs.real, pairs.imag))
    out, mode = backend.xp.empty(len(pairs)), int(weighed.used.argmax())
    backend.launch(_mixed_tail, len(out), *there, float(n), weighed.used, mode, out)
    return cpu().asarray(out)[which]


@kernel()
def _mixed_tail(
    i: int, counts: Array, shares: Array, n: float, used: Array, mode: int, out: Array
) -> None:
    """The points that the groups leave are uniform on the rest of the domain."""
    k, p = counts[i], shares[i]
    floor = used[mode] + log_tail(n - mode, k, p) + NEGLIGIBLE
    total, tail = -math.inf, 0.0
    for t in range(len(used)):
        if used[t] + tail > floor:  # tails only fall, so the last one bounds this
            tail = log_tail(n - t, k, p)
            total = log_add(total, used[t] + tail)
    out[i] = total
