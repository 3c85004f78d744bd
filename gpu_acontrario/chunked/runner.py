"""Who runs the tasks: Dask's scheduler, or a plain loop that needs no Dask."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from gpu_acontrario.backend.devices import chosen_device, compute
from gpu_acontrario.backend.protocol import Device
from gpu_acontrario.core.box import Box

type Task = Any  # a value that is yet to be computed, or is held by a worker

_HOST = np.empty(0)


class Runner(Protocol):
    """A task may be run again, elsewhere: it must give the same value and change no input."""

    def defer(self, function: Callable[..., Any], /, *inputs: Task, **constants: Any) -> Task:
        """Plan ``function(*values of the inputs, **constants)``."""

    def step(self, function: Callable[..., Any], /, *inputs: Task, **constants: Any) -> Task:
        """Plan a call that is made inside each task that takes it, and is no task of its own."""

    def read(self, array: Any, box: Box) -> Task:
        """Plan a step that fetches some rows and columns of an array."""

    def keep(self, tasks: Sequence[Task]) -> list[Task]:
        """Compute tasks once for several later uses, and leave their values where they are."""

    def gather(self, tasks: Sequence[Task]) -> list[Any]:
        """Compute tasks, and bring their values here."""


class Loop:
    """Runs one task after another, so that only one block is on the device at a time."""

    def defer(self, function: Callable[..., Any], /, *inputs: Task, **constants: Any) -> Task:
        return lambda: function(*self.gather(inputs), **constants)

    step = defer

    def read(self, array: Any, box: Box) -> Task:
        return lambda: array[box.slices]

    def keep(self, tasks: Sequence[Task]) -> list[Task]:
        return [lambda value=value: value for value in self.gather(tasks)]

    def gather(self, tasks: Sequence[Task]) -> list[Any]:
        return [task() for task in tasks]


def on_device(job: Callable[..., Any], device: Device | None) -> Callable[..., Any]:
    """Make a task of ``job(backend, ...)``. Whoever runs it chooses among its own devices.

    The arrays that it returns, alone or in tuples and dataclasses, are brought to the host.
    """
    chosen_device(device)  # a mistake shows here, and not on a worker
    return functools.partial(_compute, job, device)


def _compute(job: Callable[..., Any], device: Device | None, /, *args: Any, **more: Any) -> Any:
    return compute(lambda backend: job(backend, *args, **more), device, like=_HOST)
