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
from gpu_acontrario.chunked.grid import Bounds
from gpu_acontrario.chunked.growing import Grown, grow_block
from gpu_acontrario.chunked.halves import Greys, halved
from gpu_acontrario.chunked.query import Query
from gpu_acontrario.chunked.scoring import in_order, score_anywhere
from gpu_acontrario.chunked.tables import stack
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
        n, k = np.zeros((2, len(width)), np.int32)
        self._add_up(_count, endpoints, width, (n, k))
        return n, k

    def describe(self, endpoints: Array, width: Array) -> tuple[Array, Array, Array]:
        (n, k), steps = np.zeros((2, len(width)), np.int32), np.zeros((len(width), SAMPLES))
        self._add_up(_describe, endpoints, width, (n, k, steps))
        known = SAMPLES - np.isnan(steps).sum(axis=1)
        return n, k, (np.nansum(steps, axis=1) / np.maximum(known, 1)).astype(np.float32)

    def count_owned(self, endpoints: Array, width: Array) -> tuple[Array, Array]:
        return self.describe(endpoints, width)[:2]

    def contrasts(self, endpoints: Array, width: Array) -> Array:
        return self.describe(endpoints, width)[2]

    def _add_up(
        self, job: Callable[..., Any], endpoints: Array, width: Array, totals: tuple[Array, ...]
    ) -> None:
        """Run a job on each block with the rectangles that meet it, and sum what it gives."""
        field, p = self._field, self._growth.tolerance / math.pi
        visits = field.grid.visits(*_bounds(endpoints, width, self.scale))
        tasks = [
            field.task(job, box, endpoints=endpoints[rows], width=width[rows], p=p)
            for box, rows in visits
        ]
        for (_, rows), shares in zip(visits, field.runner.gather(tasks), strict=True):
            for total, share in zip(totals, shares, strict=True):
                total[rows] += share


def _bounds(endpoints: np.ndarray, width: np.ndarray, scale: float) -> Bounds:
    """On the field, with the places beside each rectangle where its contrast is read."""
    ends = endpoints * scale - 0.5
    return bounds(ends[:, :2], ends[:, 2:], (0.6 * width + 1) * scale + 1)


def _count(
    backend: Backend, patch: Any, window: Window, endpoints: Array, width: Array, p: float
) -> tuple[Array, Array]:
    scale = window.settings.scale
    part = window.measure(backend, patch.grey(backend), _bounds(endpoints, width, scale))
    return count_all(backend, part, backend.asarray(endpoints), backend.asarray(width), scale, p)


def _describe(
    backend: Backend, patch: Any, window: Window, endpoints: Array, width: Array, p: float
) -> tuple[Array, Array, Array]:
    grey, scale = patch.grey(backend), window.settings.scale
    part = window.measure(backend, grey, _bounds(endpoints, width, scale))
    rectangles = backend.asarray(endpoints), backend.asarray(width)
    where = window.source, window.image_box, window.image_shape
    steps = backend.xp.empty((len(width), SAMPLES))
    backend.launch(read_steps, len(width), grey, *where, *rectangles, steps)
    return *count_owned(backend, part, *rectangles, scale, p), steps
