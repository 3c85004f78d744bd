"""Check a call against the real CuPy, which imports without a driver."""

import functools
import inspect
import re

_UFUNC_KEYWORDS = {"out", "casting", "dtype"}


def check_call(real, args, kwargs):
    """Raise TypeError if `real` would not take these arguments."""
    if type(real).__name__ == "ufunc":
        if unknown := set(kwargs) - _UFUNC_KEYWORDS:
            raise TypeError(f"cupy's {real.name} does not take {sorted(unknown)}")
    elif signature := _signature(real):
        signature.bind(*args, **kwargs)


@functools.cache
def _signature(function):
    try:
        return inspect.signature(function)
    except ValueError:
        # Cython puts it on the first line of the docstring, with C types before the names.
        found = re.match(r"[\w.]+\((.*)\)", function.__doc__ or "")
    if not found:
        return None
    parameters = re.sub(r"\w+ (?=\w)", "", found[1])
    return inspect.signature(eval(f"lambda {parameters}: None"))
