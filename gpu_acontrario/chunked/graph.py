"""The runner that builds Dask graphs, for whichever scheduler the caller has chosen."""

import functools
import itertools
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da

from gpu_acontrario.chunked.mosaic import Mosaic
from gpu_acontrario.chunked.runner import Task
from gpu_acontrario.core.box import Box
from gpu_acontrario.io.extras import allowing_large_graphs


class Graph:
    """See `Runner`. Its tasks are Dask's `Delayed`.

    Only the arrays' own graphs are optimised: for ours it would take quadratic time, to no gain.
    """

    def __init__(self) -> None:
        self._mosaics: dict[str, Mosaic] = {}

    def defer(self, function: Callable[..., Any], /, *inputs: Task, **constants: Any) -> Task:
        job = function.args[0] if isinstance(function, functools.partial) else function
        key = f"{getattr(job, '__name__', 'task').strip('_')}-{uuid.uuid4().hex}"
        call, tasks = self.step(function, *inputs, **constants)
        return dask.delayed(call, name=key, pure=False)(*tasks, dask_key_name=key)

    def step(self, function: Callable[..., Any], /, *inputs: Task, **constants: Any) -> Task:
        steps = [i if isinstance(i, _Step) else _Step(_itself, [i]) for i in inputs]
        bound = functools.partial(function, **constants)  # hidden, or Dask would search and hash
        call = functools.partial(_call, bound, [(step.call, len(step.tasks)) for step in steps])
        return _Step(call, [task for step in steps for task in step.tasks])

    def read(self, array: Any, box: Box) -> Task:
        if not isinstance(array, da.Array):  # Dask would copy it whole, even from a memory map
            return self.step(_itself, value=array[box.slices])
        # Slicing the array would optimise its whole graph again for each box.
        if array.name not in self._mosaics:
            joined = array.rechunk(dict.fromkeys(range(2, array.ndim), -1))
            self._mosaics[array.name] = Mosaic(list(joined.to_delayed().flat), *array.chunks[:2])
        return self._mosaics[array.name].read(self, box)

    def keep(self, tasks: Sequence[Task]) -> list[Task]:
        with allowing_large_graphs():
            return list(dask.persist(*tasks, optimize_graph=False))

    def gather(self, tasks: Sequence[Task]) -> list[Any]:
        with allowing_large_graphs():
            return list(dask.compute(*tasks, optimize_graph=False))


class _Step(NamedTuple):
    call: Callable[..., Any]  # takes the values of the tasks
    tasks: list[Task]


def _call(function: Callable[..., Any], steps: list[tuple[Any, int]], /, *values: Any) -> Any:
    """Call a function on the results of steps, each of which takes so many of the values."""
    rest = iter(values)
    return function(*(step(*itertools.islice(rest, count)) for step, count in steps))


def _itself(value: Any) -> Any:
    return value
