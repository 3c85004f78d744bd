"""Count what a call asks of the GPU, since it cannot be timed without one."""

import contextlib
import sys
from collections import Counter
from typing import NamedTuple

_open = []


class Cost(NamedTuple):
    """Each of these takes several microseconds on a GPU, however small the arrays are."""

    kernels: int = 0  # launches of our own
    operations: int = 0  # CuPy's, each of which is at least one launch
    waits: int = 0  # the host stands still until the device is idle
    transfers: int = 0  # arrays copied either way


class Event(NamedTuple):
    kind: str  # a field of Cost
    name: str
    place: str  # the line of the library that asked for it


@contextlib.contextmanager
def recording():
    """Give a list that collects the events."""
    _open.append([])
    try:
        yield _open[-1]
    finally:
        _open.pop()


def total(events):
    return Cost(**Counter(event.kind for event in events))


def note(kind, name):
    if _open:
        _open[-1].append(Event(kind, name, _place()))


def _place():
    frame = sys._getframe()
    while frame := frame.f_back:
        package, _, module = frame.f_globals.get("__name__", "").partition(".")
        if package == "gpu_acontrario" and module != "backend.cuda":
            return f"{module}:{frame.f_lineno}"
    return ""
