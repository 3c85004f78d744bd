"""Keep the cycle collector away from what imports make: many objects, and little garbage.

Searching them at the start and again at exit would take a third of a short run.
"""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def ignored() -> Iterator[None]:
    """Collect nothing until `resume`, and spare the exit its search. For a whole process only."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def resume() -> None:
    """Collect again, among the objects made from now on."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
