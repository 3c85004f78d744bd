"""Named tuples of parallel arrays, on the host."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def take[T](table: T, rows: np.ndarray) -> T:
    columns: Any = table
    return columns._make(column[rows] for column in columns)


def stack[T](tables: Iterable[T]) -> T:
    """Join one table or more."""
    listed: list[Any] = list(tables)
    return listed[0]._make(map(np.concatenate, zip(*listed, strict=True)))


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Join the ranges that have these starts and sizes."""
    numbers = np.repeat(starts - starts_of(sizes), sizes)
    numbers += np.arange(len(numbers))
    return numbers


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Where ranges start that follow one another."""
    return sizes.cumsum(dtype=np.int64) - sizes


def first_alike(labels: np.ndarray) -> np.ndarray:
    """For each label, the first position that has it."""
    _, first, which = np.unique(labels, return_index=True, return_inverse=True)
    return first[which].astype(np.int32)
