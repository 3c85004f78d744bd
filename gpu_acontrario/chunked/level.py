"""The detector's operations on pixels, each as one pass or a few over the blocks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.chunked.candidates import bounds
from gpu_acontrario.chunked.crossing import Crossing
from gpu_acontrario.chunked.fields import Field, Window
from gpu_acontrario.chunked.growing import Grown, grow_block
from gpu_acontrario.chunked.halves import Greys, halved
from gpu_acontrario.chunked.query import Query
from gpu_acontrario.chunked.scoring import in_order, score_anywhere
from gpu_acontrario.chunked.tables import stack
from gpu_acontrario.core.box import Box
from gpu_acontrario.core.field import FieldOptions
from gpu_acontrario.segments.contrast import SAMPLES, read_steps
from gpu_acontrario.segments.level import Level, Rectangles, Search, count_all
from gpu_acontrario.segments.ownership import count_owned
from gpu_acontrario.segments.proposal import GrowthOptions


class BlockLevel:
    """A `Level` whose arrays of rectangles are on the host.

    `largest` is the number of pixels up to which a component is merged by one task.
    """

    def __init__(
        self,
        greys: Greys,
        settings: FieldOptions,
        growth: GrowthOptions,
        device: Device | None,
        largest: int,
    ) -> None:
        self._field = Field(greys, settings, growth.tile or max(greys.grid.shape), device)
        self._growth, self._largest = growth, largest
        self.shape, self.scale = greys.grid.shape, settings.scale

    def halved(self) -> Level:
        field = self._field
        half = halved(field.greys, field.device)
        return BlockLevel(half, field.settings, self._growth, field.device, self._largest)

    def detect(self, search: Search) -> Rectangles:
        field, runner = self._field, self._field.runner
        query = Query(search, self._growth, self.scale, field.peak())
        grown = runner.keep(
            [
                field.task(grow_block, field.with_halo(box), block=box, query=query)
                for box in field.grid.boxes
            ]
        )
        reports = runner.gather([runner.defer(Grown.summary, block) for block in grown])
        proposed = Crossing(field, query, grown, reports).propose(self._largest)
        del grown  # frees the workers' memory
        proposed += [report.leaving for report in reports]
        scored = score_anywhere(field, stack(proposed), query)
        return in_order(scored + [report.scored for report in reports])

    def count(self, endpoints: Array, width: Array) -> tuple[Array, Array]:
        return self._sum_counts(count_all, endpoints, width)

    def count_owned(self, endpoints: Array, width: Array) -> tuple[Array, Array]:
        return self._sum_counts(count_owned, endpoints, width)

    def _sum_counts(
        self, count: Callable[..., Any], endpoints: Array, width: Array
    ) -> tuple[Array, Array]:
        field, ends, p = self._field, endpoints * self.scale - 0.5, self._growth.tolerance / math.pi
        visits = field.grid.visits(*bounds(ends[:, :2], ends[:, 2:], width * self.scale / 2))
        tasks = [
            field.task(_count, box, count=count, endpoints=endpoints[rows], width=width[rows], p=p)
            for box, rows in visits
        ]
        totals = np.zeros((2, len(width)), np.int32)
        for (_, rows), counts in zip(visits, field.runner.gather(tasks), strict=True):
            totals[:, rows] += counts
        return totals[0], totals[1]

    def contrasts(self, endpoints: Array, width: Array) -> Array:
        field, greys = self._field, self._field.greys
        visits = greys.grid.visits(*bounds(endpoints[:, :2], endpoints[:, 2:], width))
        tasks = [
            field.on_device(
                _read_steps,
                greys.patch(box.extended(self.shape)),
                box=box,
                shape=self.shape,
                endpoints=endpoints[rows],
                width=width[rows],
            )
            for box, rows in visits
        ]
        steps = np.zeros((len(width), SAMPLES))
        for (_, rows), share in zip(visits, field.runner.gather(tasks), strict=True):
            steps[rows] += share
        known = SAMPLES - np.isnan(steps).sum(axis=1)
        return (np.nansum(steps, axis=1) / np.maximum(known, 1)).astype(np.float32)


def _count(
    backend: Backend,
    patch: Any,
    window: Window,
    count: Callable[..., tuple[Array, Array]],
    endpoints: np.ndarray,
    width: np.ndarray,
    p: float,
) -> tuple[Array, Array]:
    part, rectangles = window.measure(backend, patch)[0], map(backend.asarray, (endpoints, width))
    return count(backend, part, *rectangles, window.settings.scale, p)


def _read_steps(
    backend: Backend,
    patch: Any,
    box: Box,
    shape: tuple[int, int],
    endpoints: np.ndarray,
    width: np.ndarray,
) -> Array:
    steps, rectangles = backend.xp.empty((len(width), SAMPLES)), (endpoints, width)
    where = patch.grey(backend), box, shape
    backend.launch(read_steps, len(width), *where, *map(backend.asarray, rectangles), steps)
    return steps
