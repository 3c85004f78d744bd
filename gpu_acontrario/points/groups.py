"""Events "this region holds at least that many points", in groups that share no area.

A group's state is the count of each of its atoms, and a pattern has a bit for each of its events.
All states are enumerated.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, helper, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.points.atoms import atoms_of
from gpu_acontrario.points.family import Family
from gpu_acontrario.probability.elementary import exp, log

NEGLIGIBLE = -40.0  # in a sum of probabilities, the log of a term over the largest
REMEDY = "for the exact P or Q. Select fewer clusters, or use P0 or Q0."
_MOST_OVERLAPS = 20


class Group(NamedTuple):
    events: np.ndarray
    atoms: np.ndarray
    holds: np.ndarray  # (events, atoms) bool
    caps: np.ndarray  # the largest count of each atom that matters
    length: int  # one more than the largest total that does

    @property
    def work(self) -> int:
        """The states to try, and the far dearer entries to keep. It can overflow an int64."""
        states = math.prod(cap + 1 for cap in self.caps[:-1].tolist())
        return self.length * (states + 100 * (len(self.atoms) << len(self.events)))

    @property
    def patterns(self) -> np.ndarray:
        """(2**events, events) bool."""
        return _patterns(len(self.events))


@functools.lru_cache(maxsize=4)
def _patterns(events: int) -> np.ndarray:
    return (np.arange(1 << events)[:, None] >> np.arange(events)) % 2 == 1


class Partition(NamedTuple):
    """The domain cut by some events' regions, on the host. Atom 0 lies in none of them."""

    n: int
    counts: np.ndarray  # of the events
    labels: np.ndarray  # the atom of each cell
    areas: np.ndarray
    groups: list[Group]


def partition(family: Family, n: int, rows: np.ndarray, counts: np.ndarray) -> Partition:
    """Group the events that region ``rows[e]`` holds at least ``counts[e]`` of n points."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    labels, areas, holds = atoms_of(family, rows)
    n_groups, numbers = connected_components(holds @ holds.T, directed=False)
    if (size := np.bincount(numbers).max(initial=0)) > _MOST_OVERLAPS:
        raise ValueError(f"{size} regions that overlap are too many {REMEDY}")
    groups = []
    for events in (np.flatnonzero(numbers == g) for g in range(n_groups)):
        members = [holds.indices[holds.indptr[e] : holds.indptr[e + 1]] for e in events]
        atoms = np.unique(np.concatenate(members))
        inside = np.array([np.isin(atoms, own) for own in members])
        caps = _caps(n, n * areas[atoms], (inside * counts[events, None]).max(axis=0))
        order = caps.argsort(kind="stable")  # the last atom's count follows from the total
        length = min(int(caps.sum()), n) + 1
        groups.append(Group(events, atoms[order], inside[:, order], caps[order], length))
    return Partition(n, counts, labels, areas, sorted(groups, key=lambda group: group.length))


def _caps(n: int, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Once an atom alone meets its events, more points there are no likelier than in noise."""
    starts = np.maximum(counts, np.ceil(means))
    more = np.arange(1, 50 + 10 * math.sqrt(starts.max()))
    decay = np.cumsum(np.log(means[:, None] / (starts[:, None] + more)), axis=1)
    return np.minimum(starts + 1 + (decay > NEGLIGIBLE).sum(axis=1), n).astype(np.int64)


class States(NamedTuple):
    """The groups of a partition as kernels read them, padded to one size."""

    n_atoms: Array  # (groups,)
    n_events: Array
    atoms: Array  # (groups, atoms)
    caps: Array
    counts: Array  # (groups, events)
    holds: Array  # (groups, events, atoms)
    starts: Array  # (groups, atoms): where each begins in `weights`
    weights: Array  # log(mean**count / count!), for the counts up to its cap


def states_of(cut: Partition) -> States:
    from scipy.special import gammaln  # slow to import

    sizes = np.array([group.holds.shape for group in cut.groups], np.int64).reshape(-1, 2)
    holds = np.zeros((len(sizes), *sizes.max(axis=0, initial=1)), bool)
    atoms, caps, starts = np.zeros((3, len(sizes), holds.shape[2]), np.int64)
    counts, weights, used = np.zeros(holds.shape[:2], np.int64), [np.zeros(0)], 0
    for g, group in enumerate(cut.groups):
        e, a = group.holds.shape
        holds[g, :e, :a], counts[g, :e] = group.holds, cut.counts[group.events]
        for i, (atom, cap) in enumerate(zip(group.atoms, group.caps, strict=True)):
            atoms[g, i], caps[g, i], starts[g, i], used = atom, cap, used, used + cap + 1
            j = np.arange(cap + 1)
            weights.append(j * math.log(cut.n * cut.areas[atom]) - gammaln(j + 1))
    n_events, n_atoms = sizes.T.copy()
    return States(n_atoms, n_events, atoms, caps, counts, holds, starts, np.concatenate(weights))


@helper
def first_state(states: States, g: int, total: int, state: Array) -> None:
    for a in range(states.n_atoms[g]):
        state[a] = 0
    state[states.n_atoms[g] - 1] = total


@helper
def next_state(states: States, g: int, state: Array) -> bool:
    """Count like an odometer, with points that the last atom lends. False after the last state."""
    last = states.n_atoms[g] - 1
    for a in range(last):
        if state[a] < states.caps[g, a] and state[last] > 0:
            state[a] += 1
            state[last] -= 1
            return True
        state[last] += state[a]
        state[a] = 0
    return False


@helper
def weight_of(states: States, g: int, state: Array) -> float:
    weight, last = 0.0, states.n_atoms[g] - 1
    if state[last] > states.caps[g, last]:
        return -math.inf
    for a in range(last + 1):
        weight += states.weights[states.starts[g, a] + state[a]]
    return weight


@helper
def pattern_of(states: States, g: int, state: Array) -> int:
    pattern = 0
    for e in range(states.n_events[g]):
        count = 0
        for a in range(states.n_atoms[g]):
            count += states.holds[g, e, a] * state[a]
        pattern += (count >= states.counts[g, e]) << e
    return pattern


@kernel(grain=4)
def _tabulate(total: int, states: States, g: int, table: Array, sums: Array, state: Array) -> None:
    """Sum weights in units of the largest so far, which `table` holds until the end."""
    tops, rows, n_atoms = table[total], sums[total], states.n_atoms[g]
    first_state(states, g, total, state)
    more = True
    while more:
        weight = weight_of(states, g, state)
        p = pattern_of(states, g, state) if weight > -math.inf else 0
        if weight > tops[p]:
            shrink, tops[p] = exp(tops[p] - weight), weight
            for a in range(n_atoms + 1):
                rows[p, a] *= shrink
        if weight > tops[p] + NEGLIGIBLE:
            term = exp(weight - tops[p])
            rows[p, n_atoms] += term
            for a in range(n_atoms):
                rows[p, a] += term * state[a]
        more = next_state(states, g, state)
    for p in range(len(tops)):
        if rows[p, n_atoms] > 0:
            tops[p] += log(rows[p, n_atoms])
            for a in range(n_atoms):
                rows[p, a] /= rows[p, n_atoms]


def tabulate(backend: Backend, states: States, g: int, group: Group) -> tuple[Array, Array]:
    """By total and pattern, give the log weight of a group's states and its atoms' mean counts."""
    shape, n_atoms = (group.length, 1 << len(group.events)), len(group.atoms)
    table, sums = backend.xp.full(shape, -math.inf), backend.xp.zeros((*shape, n_atoms + 1))
    backend.launch(_tabulate, len(table), states, g, table, sums, scratch=[(n_atoms, np.int64)])
    return cpu().asarray(table), cpu().asarray(sums)[:, :, :-1]
