"""Recognise the step to which values were rounded."""

from typing import NamedTuple

import numpy as np

OFF = 0.05  # steps by which a printed value may miss its place
MOST_POINTS = 1e12  # beyond that, places drown in the rounding of floats
_FAR_OFF, _MANY = 0.3, 12  # converted and rounded again, as 0.3, 0.7, 1.0; many must then agree
_STRAYS = 0.1  # of the objects
_FEWEST = 4  # common values; fewer are more likely peaks


class Lattice(NamedTuple):
    """The points origin + i * step."""

    origin: float
    step: float

    def place(self, value: float) -> float:
        return (value - self.origin) / self.step


def lattice_of(values: np.ndarray, counts: np.ndarray, *, listed: bool) -> Lattice | None:
    """Find the lattice of sorted distinct values. `listed` says that they may be bins' centres."""
    gaps = np.diff(values)
    if not len(gaps):
        return None
    exact = _fit(values, gaps.min(), OFF)
    if listed and exact and round(exact.place(values[-1])) == len(gaps):
        return exact
    if len(values) == 2:  # any two are evenly spaced
        return exact if gaps[0] == 1 else None
    return _of_common(values, counts) or exact


def _of_common(values: np.ndarray, counts: np.ndarray) -> Lattice | None:
    """Pass over rare values, so that one age of 0.5 does not make a peak of every whole year."""
    if counts[counts <= 1].sum() >= _STRAYS * counts.sum():
        return None
    common = values[counts >= np.quantile(counts, _STRAYS, weights=counts, method="inverted_cdf")]
    if len(common) < _FEWEST:
        return None
    gaps = np.diff(common)
    single = np.rint(gaps / np.quantile(gaps, 0.5, method="lower")) == 1
    if 2 * single.sum() <= len(gaps):
        return None
    return _fit(common, gaps[single].mean(), _FAR_OFF if len(common) >= _MANY else OFF)


def _fit(values: np.ndarray, rough_step: float, tolerance: float) -> Lattice | None:
    """Give the lattice through the first value and the last, if the others are near it too."""
    offsets = values - values[0]
    if offsets[-1] > MOST_POINTS * rough_step:
        return None
    places = np.rint(np.diff(values) / rough_step).cumsum()
    step = offsets[-1] / places[-1]
    fits = abs(offsets[1:] / step - places).max() <= tolerance
    return Lattice(float(values[0]), float(step)) if fits else None
