"""Modes and segmentation by their definitions: every interval, as a set of bins."""

import itertools
import math

import numpy as np
from scipy.special import rel_entr
from scipy.stats import binom


def grenander(counts, widths=None):
    """The decreasing fit, from the min-max formula."""
    widths, n = np.ones(len(counts)) if widths is None else widths, len(counts)
    means = [
        [sum(counts[a : b + 1]) / sum(widths[a : b + 1]) if a <= b else 0 for b in range(n)]
        for a in range(n)
    ]
    return widths * [min(max(means[a][i:]) for a in range(i + 1)) for i in range(n)]


def sides(counts, law, circular, widths):
    """Each interval of one axis: its ends, its bins, its chance, and its chance as a gap."""
    n = len(counts)
    widths = np.ones(n) if widths is None else widths
    fit = grenander(counts, widths) if law == "decreasing" else widths
    for first, last in itertools.product(range(n), repeat=2):
        bins = [i % n for i in range(first, last + 1 + n * (last < first))]
        if first <= last or (circular and len(bins) < n):
            whole = widths[: last + 1] if law == "decreasing" else widths
            yield (first, last), bins, widths[bins].sum() / whole.sum(), fit[bins].sum() / fit.sum()


def modes(histogram, keep, law="uniform", circular=False, epsilon=1.0, widths=None):
    """Map the ends of each detection, flattened, to its log10 NFA."""
    counts = np.asarray(histogram)
    if counts.ndim == 1:
        axes = [sides(counts, law, circular, widths)]
    else:
        axes = [sides(counts.sum(axis=1 - i), law[i], circular[i], None) for i in range(2)]
    names, cells, chances = [], [], []
    for box in itertools.product(*axes):
        ends, bins, p, q = zip(*box, strict=True)
        inside = np.zeros(counts.shape, bool)
        inside[np.ix_(*bins)] = True
        names.append(sum(ends, ()))
        cells.append(inside.ravel())
        chances.append((math.prod(p), math.prod(q)))
    cells, (p, q) = np.array(cells), np.minimum(chances, 1).T
    k, total, bar = cells @ counts.ravel(), counts.sum(), epsilon * (1 - 1e-9)
    nfa = len(names) * binom.sf(k - 1, total, p)
    gaps = len(names) * binom.cdf(k, total, q) < bar
    contains = (~cells).astype(np.float32) @ cells.T.astype(np.float32) == 0  # row holds column
    kept = nfa < bar
    if keep == "modes":
        kept &= ~contains[:, gaps].any(axis=1)
    if keep != "meaningful":
        rivals = contains & kept & kept[:, None] & ~np.eye(len(k), dtype=bool)
        inner_wins = nfa < nfa[:, None]
        kept &= ~(rivals & inner_wins).any(axis=1) & ~(rivals & ~inner_wins).any(axis=0)
    rows = sorted(np.flatnonzero(kept), key=nfa.__getitem__)
    if keep == "modes" and counts.ndim == 2:
        apart = []
        for row in rows:
            apart += [] if (cells[apart] & cells[row]).any() else [row]
        rows = apart
    return {names[row]: math.log10(nfa[row]) for row in rows}


def maximal_in_table(table):
    """The maximal intervals of a table of scores by first and last bin, infinite if left out."""
    inside = np.minimum.accumulate(np.minimum.accumulate(table[::-1], 0)[::-1], 1)
    around = np.minimum.accumulate(np.minimum.accumulate(table[:, ::-1], 1)[:, ::-1], 0)
    around = np.pad(around, 1, constant_values=np.inf)
    return np.argwhere(
        (table <= inside) & (table < np.minimum(around[:-2, 1:-1], around[1:-1, 2:]))
    )


def departure(counts, rising):
    """The largest divergence of an interval from the monotone fit."""
    counts = np.asarray(counts[::-1] if rising else counts, float)
    fit, total = grenander(counts), counts.sum()
    pairs = itertools.combinations(range(len(counts) + 1), 2)
    k, mean = np.array([(counts[a:b].sum(), fit[a:b].sum()) for a, b in pairs]).T
    k, mean = k[abs(k - mean) > 1e-6], mean[abs(k - mean) > 1e-6]
    return (rel_entr(k, mean) + rel_entr(total - k, total - mean)).max(initial=0)


def cuts(counts, epsilon=1.0):
    """Fine-to-coarse segmentation of a histogram without equal neighbours."""
    padded = [-1, *counts, -1]
    turning = [i for i, c in enumerate(counts) if (c - padded[i]) * (c - padded[i + 2]) > 0]
    extrema = [0, *turning, len(counts) - 1]
    while True:
        passing = []
        for i in range(len(extrema) - 3):
            stretch = counts[extrema[i] : extrema[i + 3] + 1]
            found = departure(stretch, rising=i % 2 == 0)
            if found < math.log(len(stretch) * (len(stretch) + 1) / (2 * epsilon)):
                passing.append((found, i))
        if not passing:
            return extrema[2:-1:2]
        _, i = min(passing)
        del extrema[i + 1 : i + 3]
