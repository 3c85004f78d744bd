"""Level lines and what is meaningful among them, straight from the definitions."""

import math
from typing import NamedTuple

import contourpy
import numpy as np
from matplotlib.path import Path


def contourpy_lines(image, level):
    lines = contourpy.contour_generator(z=np.ma.masked_invalid(image), corner_mask=False)
    return lines.lines(level)


def gradient_norms(image):
    """By cell, rounded down to 1/64."""
    u = image.astype(float)
    gx = u[:-1, 1:] + u[1:, 1:] - u[:-1, :-1] - u[1:, :-1]
    gy = u[1:, :-1] + u[1:, 1:] - u[:-1, :-1] - u[:-1, 1:]
    saddle = math.sqrt(2) * abs(u[:-1, 1:] - u[:-1, :-1])
    return np.floor(32 * np.where((gx == 0) & (gy == 0), saddle, np.sqrt(gx**2 + gy**2))) / 64


class Cells(NamedTuple):
    """For each cell that a curve crosses."""

    contrast: np.ndarray
    share: np.ndarray  # of the sloping cells, with at least that contrast
    length: np.ndarray


def cells(curve, norms):
    x, y = ((curve[1:] + curve[:-1]) / 2).astype(int).T
    known = np.sort(norms[norms > 0])
    share = 1 - np.searchsorted(known, norms[y, x]) / len(known)
    return Cells(norms[y, x], share, np.hypot(*np.diff(curve, axis=0).T))


def turns(curve, closed, spacing):
    arc = np.r_[0, np.hypot(*np.diff(curve, axis=0).T).cumsum()]
    n = int(arc[-1] / spacing)
    places = np.arange(n) * arc[-1] / max(n, 1) if closed else np.arange(n + 1) * spacing
    if len(places) < 3:
        return np.empty(0)
    z = np.interp(places, arc, curve @ [1, 1j])
    chords = np.diff(np.r_[z, z[:2]] if closed else z)
    return np.ceil(abs(np.angle(chords[1:] / chords[:-1])) * 1024 / math.pi) * math.pi / 1024


def log10_nfa(n_tests, chance, n_samples):
    return math.log10(n_tests) + n_samples * math.log10(chance)


def maximal_runs(chances, weights, closed, n_tests, epsilon=1):
    """The log10 NFA of each maximal run, by comparing every run with every other."""
    n = len(chances)
    runs = {
        frozenset(np.arange(a, b) % n)
        for a in range(n)
        for b in range(a + 1, (a + n if closed else n) + 1)
    }
    scores = {r: log10_nfa(n_tests, chances[[*r]].max(), weights[[*r]].sum()) for r in runs}
    scores = {r: s for r, s in scores.items() if s < math.log10(min(epsilon, n_tests)) - 1e-9}
    return [
        s
        for r, s in scores.items()
        if not any(t < s if q < r else q > r and t <= s for q, t in scores.items())
    ]


def smallest_around(curves, closed, area):
    """For each curve, the row of the smallest closed one around it, or -1."""
    probes, parent = np.array([curve[0] for curve in curves]), np.full(len(curves), -1)
    for i in sorted(np.flatnonzero(closed), key=lambda i: -area[i]):
        inside = Path(curves[i]).contains_points(probes)
        inside[i] = False
        parent[inside] = i
    return parent
