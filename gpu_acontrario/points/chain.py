"""The law that weighs uniform points by exp(sum of the lambdas of the events that hold).

Groups interact only through the number of points that they use, so sums over all their states are
a chain of convolutions. Those run on the device; the small tables between them are on the host.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array, helper, i64, kernel
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.points.groups import (
    NEGLIGIBLE,
    Group,
    Partition,
    States,
    first_state,
    next_state,
    pattern_of,
    states_of,
    tabulate,
    weight_of,
)
from gpu_acontrario.probability.counts import log_convolve
from gpu_acontrario.probability.elementary import exp
from gpu_acontrario.probability.random import fine_uniform

log_total = np.logaddexp.reduce

# Takes a group and the log weights of its patterns without its lambdas, and may change those.
type Adjust = Callable[[Group, np.ndarray], None]


def convolution_work(cut: Partition) -> int:
    """Count the terms that `Chain.weigh` sums."""
    lengths = np.array([group.length for group in cut.groups])
    used = np.minimum(np.cumsum(lengths) - lengths, cut.n) + 1
    return int(3 * (used * lengths).sum())


class Weighed(NamedTuple):
    """A chain with its lambdas."""

    log_z: float
    log_chances: np.ndarray  # of the events
    joints: list[np.ndarray]  # each group's log probabilities, by total and pattern
    onward: list[Array]  # the log weight of groups g and later, by the points used before them
    used: Array  # the log law of the number of points in all the groups


class Chain:
    """All that does not depend on the lambdas."""

    def __init__(self, backend: Backend, cut: Partition) -> None:
        self.backend, self.cut, self.states = backend, cut, states_of(cut)
        there = States(*map(backend.asarray, self.states))
        both = [tabulate(backend, there, *numbered) for numbered in enumerate(cut.groups)]
        self.tables, self.means = [pair[0] for pair in both], [pair[1] for pair in both]
        self.reach = np.minimum(np.cumsum([0, *(g.length - 1 for g in cut.groups)]), cut.n).tolist()
        self.ending = backend.asarray(_ending(cut, self.reach[-1]))

    def weigh(self, lambdas: np.ndarray) -> Weighed:
        """Find the law of each group."""
        owns, onward = self._backwards(lambdas)
        before, log_chances, joints = self.backend.xp.zeros(1), np.empty(len(lambdas)), []
        for g, group in enumerate(self.cut.groups):
            joint = self.tilted(g, lambdas) + self._others(g, before, onward)
            joint -= joint.max()  # small logarithms sum more precisely
            joints.append(joint - log_total(joint, axis=None))
            by_pattern = log_total(joints[-1])
            log_chances[group.events] = [log_total(by_pattern[on]) for on in group.patterns.T]
            before = log_convolve(self.backend, before, owns[g], range(self.reach[g + 1] + 1))
        log_z = float(onward[0][0])
        return Weighed(log_z, log_chances, joints, onward, before + self.ending - log_z)

    def sweep(self, lambdas: np.ndarray, adjust: Adjust) -> None:
        """Let `adjust` change the lambdas of each group in turn, given those of the others."""
        (_, onward), before = self._backwards(lambdas), self.backend.xp.zeros(1)
        for g, group in enumerate(self.cut.groups):
            adjust(group, log_total(self.tables[g] + self._others(g, before, onward)))
            own = self._own(g, lambdas)
            before = log_convolve(self.backend, before, own, range(self.reach[g + 1] + 1))

    def tilted(self, g: int, lambdas: np.ndarray) -> np.ndarray:
        group = self.cut.groups[g]
        return self.tables[g] + (group.patterns * lambdas[group.events]).sum(axis=1)

    def atom_masses(self, weighed: Weighed) -> np.ndarray:
        """Give each atom's mean share of the points."""
        masses = np.zeros(len(self.cut.areas))
        for group, joint, means in zip(self.cut.groups, weighed.joints, self.means, strict=True):
            masses[group.atoms] = (np.exp(joint)[:, :, None] * means).sum(axis=(0, 1)) / self.cut.n
        masses[0] = max(1 - masses.sum(), 0)
        return masses

    def _backwards(self, lambdas: np.ndarray) -> tuple[list[Array], list[Array]]:
        """Give each group's log weight by its total, and `Weighed.onward`."""
        owns, onward = [self._own(g, lambdas) for g in range(len(self.tables))], [self.ending]
        for g in reversed(range(len(owns))):
            onward.insert(0, self._correlate(owns[g], onward[0], self.reach[g] + 1))
        return owns, onward

    def _others(self, g: int, before: Array, onward: list[Array]) -> np.ndarray:
        """A column of the log weight of all the other groups, by the total of this one."""
        length = self.cut.groups[g].length
        return cpu().asarray(self._correlate(before, onward[g + 1], length))[:, None]

    def _own(self, g: int, lambdas: np.ndarray) -> Array:
        return self.backend.asarray(log_total(self.tilted(g, lambdas), axis=1))

    def _correlate(self, a: Array, b: Array, count: int) -> Array:
        """The log of the sum over j of a[j] b[i + j], for each i below `count`."""
        return log_convolve(self.backend, a[::-1].copy(), b, range(len(a) - 1, len(a) - 1 + count))


def _ending(cut: Partition, reach: int) -> np.ndarray:
    """The rest of the multinomial law, log(n! / (n - t)! / n^t * rest^(n - t)), for each t."""
    used, rest, taken = np.arange(reach + 1), cut.areas[0], cut.areas[1:].sum()
    falling = np.cumsum([0, *np.log1p(-used[:-1] / max(cut.n, 1))])
    if rest == 0:
        return np.where(used == cut.n, falling, -math.inf)
    return falling + (cut.n - used) * (math.log1p(-taken) if taken < 0.5 else math.log(rest))


class Sampler(NamedTuple):
    """A weighed chain as the kernel reads it: the groups' arrays end to end, and their starts."""

    plain: Array
    tilted: Array
    table_starts: Array
    onward: Array
    onward_starts: Array


def sampler_of(chain: Chain, lambdas: np.ndarray, weighed: Weighed) -> Sampler:
    def joined(arrays: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate([[], *arrays], axis=None), np.cumsum([0, *(a.size for a in arrays)])

    tilted = [chain.tilted(g, lambdas) for g in range(len(chain.tables))]
    onward = [cpu().asarray(weights) for weights in weighed.onward]
    return Sampler(joined(chain.tables)[0], *joined(tilted), *joined(onward))


@helper
def _draw_entry(sampler: Sampler, g: int, n_events: int, used: int, u: float) -> int:
    """Draw a group's total and pattern, as a position in its table."""
    table = sampler.tilted[sampler.table_starts[g] : sampler.table_starts[g + 1]]
    after = sampler.onward[sampler.onward_starts[g + 1] + used : sampler.onward_starts[g + 2]]
    log_z, drawn = sampler.onward[sampler.onward_starts[g] + used], 0
    for entry in range(min(len(table), len(after) << n_events)):
        log_chance = table[entry] + after[entry >> n_events] - log_z
        if log_chance > NEGLIGIBLE:
            drawn, u = entry, u - exp(min(log_chance, 0.0))
            if u < 0:
                break
    return drawn


@helper
def _draw_state(states: States, g: int, entry: int, log_z: float, u: float, both: Array) -> None:
    """Draw the counts of a group's atoms into ``both[0]``, given its total and pattern."""
    drawn, state = both[0], both[1]
    total, pattern = divmod(entry, 1 << states.n_events[g])
    first_state(states, g, total, state)
    more = True
    while more:
        log_chance = weight_of(states, g, state) - log_z
        if log_chance > NEGLIGIBLE and pattern_of(states, g, state) == pattern:
            u -= exp(min(log_chance, 0.0))
            for a in range(states.n_atoms[g]):
                drawn[a] = state[a]
        more = u >= 0 and next_state(states, g, state)


@kernel()
def _draw(item: int, key: int, states: States, sampler: Sampler, atoms: Array, both: Array) -> None:
    used, n, n_groups = 0, len(atoms), len(states.n_atoms)
    for g in range(n_groups):
        entry = _draw_entry(sampler, g, states.n_events[g], used, fine_uniform(key, -2 - 2 * g))
        log_z = sampler.plain[sampler.table_starts[g] + entry]
        _draw_state(states, g, entry, log_z, fine_uniform(key, -3 - 2 * g), both)
        for a in range(states.n_atoms[g]):
            for _ in range(both[0, a]):
                atoms[used] = states.atoms[g, a]
                used += 1
    # Fisher and Yates's shuffle, from the end. The zeros that stand there are in no order.
    for i in range(used - 1, -1, -1):
        j = i + i64(fine_uniform(key, -2 - 2 * n_groups - i) * (n - i))
        atoms[i], atoms[j] = atoms[j], atoms[i]


def draw_atoms(backend: Backend, states: States, sampler: Sampler, n: int, key: np.uint64) -> Array:
    """Draw the atom of each point, with the negative positions of `key`."""
    atoms, scratch = backend.xp.zeros(n, np.int32), [((2, states.atoms.shape[1]), np.int64)]
    there = States(*map(backend.asarray, states)), Sampler(*map(backend.asarray, sampler))
    backend.launch(_draw, 1, key, *there, atoms, scratch=scratch)
    return atoms
