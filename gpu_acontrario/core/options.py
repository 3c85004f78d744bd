"""Checks of options, with errors that name them."""

import math
import numbers
from collections.abc import Collection
from typing import Any

MAX_PIXELS = 2**30  # a pixel's position, with margins, must fit 31 bits


def number(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """Give `value` as a finite float from `low` to `high`."""
    if not (isinstance(value, numbers.Real) and low <= float(value) <= high and value != math.inf):
        bounds = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
        raise ValueError(f"{name} must be a number {bounds}, got {value!r}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    """Give `value` as a finite float above zero."""
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{name} must be a positive number, got {value!r}.")
    return float(value)


def integer(name: str, value: Any, low: int, high: int) -> int:
    """Give `value` as an int from `low` to `high`."""
    if not (isinstance(value, numbers.Integral) and low <= int(value) <= high):
        raise ValueError(f"{name} must be an integer from {low} to {high}, got {value!r}.")
    return int(value)


def choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Check that `value` is one of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")
