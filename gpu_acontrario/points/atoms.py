"""Atoms: the sets of cells that lie in exactly the same regions. Laws are uniform on each."""

from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.points.family import NO_MASK, Family

_MOST_VISITS = 2e8  # of a region to a cell: some ten seconds


class Atoms(NamedTuple):
    """On the host. Atom 0 lies in no region, and may be empty."""

    labels: np.ndarray  # the atom of each cell
    areas: np.ndarray
    holds: Any  # sparse (regions, atoms), of ones


def atoms_of(family: Family, rows: np.ndarray) -> Atoms:
    """Cut the domain by these regions."""
    from scipy.sparse import csr_array  # slow to import

    spans, labels, count = family.spans(cpu(), rows), np.zeros(family.shape, np.int64), 1
    if (spans[:, 2:4] - spans[:, :2]).prod(axis=1).sum() > _MOST_VISITS:
        raise ValueError(
            f"{len(rows)} overlapping regions, whose edges cut the domain into {family.n_cells} "
            "cells, are too many for a law. Use fewer regions, or let them share edges."
        )
    views = []
    for left, top, right, bottom, mask in spans:
        window = np.s_[top:bottom, left:right]
        view, inside = labels[window], ... if mask == NO_MASK else family.masks[mask][window]
        old, which = np.unique(view[inside], return_inverse=True)
        view[inside], count = count + which.reshape(view[inside].shape), count + len(old)
        views.append((view, inside))
    kept = np.union1d(labels, [0])
    labels[:] = np.searchsorted(kept, labels)

    members = [np.unique(view[inside]) for view, inside in views]
    starts = np.cumsum([0, *map(len, members)])
    columns = np.concatenate([np.zeros(0, np.int64), *members])
    holds = csr_array((np.ones(len(columns)), columns, starts), (len(rows), len(kept)))
    return Atoms(labels, np.bincount(labels.ravel(), family.cell_areas(cpu()).ravel()), holds)
