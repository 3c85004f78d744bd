"""Point sets for tests, and naive counting."""

import numpy as np
from data_folder import data_path

UNIT = 0, 0, 1, 1
_DOMAINS = {"bei": (0, 0, 1000, 500), "quakes": (165.67, -38.59, 188.13, -10.72), "cells": UNIT}


def on_grid(counts, columns=10, rows=10):
    """Points at the centres of the first cells of a grid on the unit square."""
    cell = np.repeat(np.arange(len(counts)), counts)
    return (np.column_stack([cell % columns, cell // columns]) + 0.5) / (columns, rows)


def running_example():
    """The paper's: of 100 points on a 10 x 10 grid, two cells have 12 and 7, and none other 5."""
    return on_grid([12, 7, 4] + [1] * 77)


def with_clusters(n):
    rng = np.random.default_rng(n)
    blobs = [rng.normal(centre, 0.03, (n // 10, 2)) for centre in ((0.3, 0.7), (0.8, 0.2))]
    return np.vstack([rng.random((n - 2 * (n // 10), 2)), *blobs]).clip(0, 1)


def real_set(name):
    return np.loadtxt(data_path(f"points/{name}.csv"), delimiter=",", skiprows=1), _DOMAINS[name]


def inside(boxes, points, domain=UNIT):
    """(boxes, points) bool. Boxes are open above, except at the edge of the domain."""
    low, high = np.asarray(boxes)[:, None, :2], np.asarray(boxes)[:, None, 2:]
    below = (points < high) | ((points == high) & (high == domain[2:]))
    return ((low <= points) & below).all(axis=2)


def count_in(boxes, points, domain=UNIT):
    return inside(boxes, points, domain).sum(axis=1)
