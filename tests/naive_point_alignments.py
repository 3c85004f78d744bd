"""Alignments of points by brute force. Nothing here comes from the library."""

import itertools
import math

import numpy as np
from scipy.stats import binom

WINDOWS = 2 ** (-np.arange(8) / 2)
WIDTHS = WINDOWS / 10
BOXES = 4, 6, 8, 11, 16, 23, 32, 45
NUDGE = 1e-6  # decides for points that are on an edge


def clipped_area(corners, domain):
    """Cut a convex polygon of complex corners by each side in turn, then use the shoelace."""
    x_min, y_min, x_max, y_max = domain
    for turn, bound in (1, x_max), (-1, -x_min), (-1j, y_max), (1j, -y_min):
        kept = []
        for a, b in zip(corners, corners[1:] + corners[:1], strict=True):
            over_a, over_b = (a * turn).real - bound, (b * turn).real - bound
            if over_a <= 0:
                kept.append(a)
            if over_a * over_b < 0:
                kept.append(a + (b - a) * over_a / (over_a - over_b))
        corners = kept
    edges = zip(corners, corners[1:] + corners[:1], strict=True)
    return abs(sum((a.conjugate() * b).imag for a, b in edges)) / 2


def _frame(z, i, j):
    turned = (z - z[i]) / (z[j] - z[i])
    return turned.real + NUDGE, turned.imag * (1 - NUDGE)


def _shapes(z, i, j, domain, widths, windows, boxes, ratio):
    """Give width, window, boxes, the box of each point in one, n* and p1, for every shape."""
    u, v = _frame(z, i, j)
    for c in boxes:
        box, margin = np.floor(u * (c + 1) - 0.5), 0.5 / (c + 1)
        along = (box >= 0) & (box < c)
        for w, window in itertools.product(widths, windows):
            inside = np.flatnonzero(along & (abs(v) <= w / 2))
            if window < ratio * w * (1 - NUDGE) or not len(inside):
                continue
            counts, areas = [], []
            for side in 1, -1:
                counts.append((along & (side * v > w / 2) & (side * v <= window / 2)).sum())
                outline = (margin, w), (1 - margin, w), (1 - margin, window), (margin, window)
                corners = [z[i] + (z[j] - z[i]) * complex(s, side * t / 2) for s, t in outline]
                areas.append(clipped_area(corners, domain) / abs(z[j] - z[i]) ** 2)
            around, area = 2 * max(counts) + len(inside), w * (1 - 2 * margin)
            p1 = 1 - (1 - area / c / (area + 2 * max(areas))) ** around
            yield w, window, c, {k: box[k] for k in inside}, around, p1


def by_boxes(points, domain, epsilon=1, widths=WIDTHS, windows=WINDOWS, boxes=BOXES, ratio=2):
    """Give the meaningful pairs with their best shapes, and those of them that masking keeps."""
    z = points @ np.array([1, 1j])
    n_tests = math.comb(len(z), 2) * len(widths) * len(windows) * len(boxes)
    candidates = []
    for j, i in itertools.combinations(np.lexsort(points.T[::-1]), 2):
        shapes = list(_shapes(z, i, j, domain, widths, windows, boxes, ratio))
        if not shapes:
            continue
        occupied, counts, chances = np.transpose(
            [(len({*s[3].values()}), s[2], s[5]) for s in shapes]
        )
        nfa = n_tests * binom.sf(occupied - 1, counts, chances)
        if nfa.min() < epsilon:
            w, _, c, held, around, p1 = shapes[nfa.argmin()]
            u, v = _frame(z, i, j)
            members = np.flatnonzero((u >= 0) & (u <= 1 + 2 * NUDGE) & (abs(v) <= w / 2))
            candidates.append(
                {"nfa": nfa.min(), "ends": [*points[j], *points[i]], "width": w * abs(z[j] - z[i])}
                | {"boxes": c, "held": held, "around": around, "p1": p1, "members": set(members)}
            )

    def survives(row, other):
        left = {box for k, box in row["held"].items() if k not in other["members"]}
        return left and n_tests * binom.sf(len(left) - 1, row["boxes"], row["p1"]) < epsilon

    accepted = []
    for row in sorted(candidates, key=lambda row: row["nfa"]):
        if all(survives(row, other) for other in accepted):
            accepted.append(row)
    return candidates, accepted


def by_strips(points, domain, widths, epsilon=1):
    """Give (NFA, members) of the strips that exclusion keeps."""
    low, high = complex(*domain[:2]), complex(*domain[2:])
    centre, diagonal, size = (low + high) / 2, abs(high - low), high - low
    z, holds, shares = points @ np.array([1, 1j]), [], []
    for w in widths:
        directions = math.ceil(math.pi / w)
        for turn, step in itertools.product(range(directions), range(math.ceil(2 / w) - 1)):
            normal, start = np.exp(1j * np.pi * turn / directions) * diagonal, step * w / 2 - 0.5
            offset = ((z - centre) / normal).real
            holds.append((offset >= start) & (offset < start + w))
            corners = [centre + normal * (start + c) for c in (1j, w + 1j, w - 1j, -1j)]
            shares.append(clipped_area(corners, domain) / size.real / size.imag)
    holds, accepted = np.array(holds), []
    while True:
        counts = holds.sum(axis=1)
        nfa = np.where(counts > 2, len(holds) * binom.sf(counts - 1, len(z), shares), np.inf)
        if nfa.min() >= epsilon:
            return accepted
        accepted.append((nfa.min(), set(np.flatnonzero(holds[nfa.argmin()]))))
        holds &= ~holds[nfa.argmin()]
