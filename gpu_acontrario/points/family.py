"""The regions to test. Each is a set of cells of one lattice, whose edges need not be regular."""

import math
import numbers
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core import options
from gpu_acontrario.core.image import as_array

type Box = tuple[float, float, float, float]

MAX_CELLS = 2**26
NO_MASK = -1
_BATCH = 512  # boxes, whose edges cut the domain into a million cells at most
_NO_MASKS = np.zeros((0, 1, 1), bool)


class Family(NamedTuple):
    """A lattice and its regions. This description stays on the host."""

    x: np.ndarray  # edges of the cells, from one side of the domain to the other
    y: np.ndarray
    table: np.ndarray | None = None  # the spans; None if the regions are the cells of a grid
    masks: np.ndarray = _NO_MASKS

    @property
    def domain(self) -> Box:
        return float(self.x[0]), float(self.y[0]), float(self.x[-1]), float(self.y[-1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y) - 1, len(self.x) - 1

    @property
    def n_cells(self) -> int:
        return math.prod(self.shape)

    @property
    def n_regions(self) -> int:
        return self.n_cells if self.table is None else len(self.table)

    def spans(self, backend: Backend, rows: Array) -> Array:
        """Give these regions as first column and row of cells, one past the last, and mask."""
        if self.table is not None:
            return backend.asarray(self.table)[rows]
        xp, row, column = backend.xp, rows // self.shape[1], rows % self.shape[1]
        return xp.stack([column, row, column + 1, row + 1, xp.full_like(row, NO_MASK)], axis=1)

    def boxes(self, backend: Backend, rows: Array) -> Array:
        spans, edges = self.spans(backend, rows), (backend.asarray(self.x), backend.asarray(self.y))
        return backend.xp.stack([edges[side % 2][spans[:, side]] for side in range(4)], axis=1)

    def cell_areas(self, backend: Backend) -> Array:
        """Give each cell's share of the domain."""
        if self.table is None:
            return backend.xp.full(self.shape, 1 / self.n_cells)
        x, y = (backend.asarray(np.diff(edges) / np.ptp(edges)) for edges in (self.x, self.y))
        return y[:, None] * x

    def batches(self) -> Iterator["Family"]:
        """Split boxes with unrelated edges, whose lattice grows as the square of their number."""
        if self.n_cells <= min(4 * _BATCH * self.n_regions, MAX_CELLS) or len(self.masks):
            yield self
            return
        boxes = self.boxes(cpu(), np.arange(self.n_regions))
        for start in range(0, len(boxes), _BATCH):
            yield _of_boxes(self.domain, boxes[start : start + _BATCH])

    def same_as(self, other: "Family") -> bool:
        pairs: Iterator[Any] = zip(self, other, strict=True)
        return all(np.array_equal(*pair) for pair in pairs)


def as_domain(domain: Any) -> Box:
    """Check a rectangle."""
    corners = cpu().asarray(as_array(domain, "domain")).astype(np.float64)
    if corners.shape != (4,) or not np.isfinite(corners).all():
        raise ValueError(f"domain must be finite (x_min, y_min, x_max, y_max), got {domain!r}.")
    x_min, y_min, x_max, y_max = box = tuple(corners.tolist())
    if not (0 < x_max - x_min < math.inf and 0 < y_max - y_min < math.inf):
        raise ValueError(
            f"domain has no area: its order is (x_min, y_min, x_max, y_max), got {box}."
        )
    return x_min, y_min, x_max, y_max


def grid_family(domain: Box, grid: Any, name: str = "grid") -> Family:
    """Cut the domain into equal cells."""
    columns, rows = _columns_and_rows(name, grid)
    return Family(_edges(*domain[::2], columns), _edges(*domain[1::2], rows))


def window_family(domain: Box, scales: Any) -> Family:
    """For each scale, slide a cell of that grid by halves of itself."""
    listed = [scales] if isinstance(scales, numbers.Number | str) else scales
    sizes = dict.fromkeys(_columns_and_rows("scales", scale) for scale in listed)
    if not 0 < 4 * sum(map(math.prod, sizes)) <= MAX_CELLS:
        raise ValueError(f"scales must give from 1 to 2**26 windows, got {scales!r}.")
    boxes = []
    for columns, rows in sizes:
        halves = grid_family(domain, (2 * columns, 2 * rows))
        x, y = np.meshgrid(halves.x, halves.y)
        boxes.append(np.dstack([x[:-2, :-2], y[:-2, :-2], x[2:, 2:], y[2:, 2:]]).reshape(-1, 4))
    return _of_boxes(domain, np.concatenate(boxes))


def own_family(domain: Box, regions: Any) -> Family:
    """Check the caller's boxes or masks."""
    array = cpu().asarray(as_array(regions, "regions"))
    if array.size and array.ndim == 3 and array.dtype == bool:
        return _of_masks(domain, np.array(array, order="C"))
    if not array.size or array.shape[1:] != (4,):
        raise ValueError(
            "regions must be boxes of shape (r, 4) or boolean masks of shape (r, h, w), "
            f"with r >= 1, got {array.dtype} of shape {array.shape}."
        )
    boxes = np.clip(array.astype(np.float64), domain[:2] * 2, domain[2:] * 2)
    _require_area((boxes[:, :2] < boxes[:, 2:]).all(axis=1), "as (x_min, y_min, x_max, y_max)")
    return _of_boxes(domain, boxes)


def _columns_and_rows(name: str, grid: Any) -> tuple[int, int]:
    pair = tuple(grid) if np.iterable(grid) else (grid, grid)
    if len(pair) != 2:
        raise ValueError(f"{name} takes an integer or (columns, rows), got {grid!r}.")
    columns, rows = (options.integer(name, side, 1, 2**20) for side in pair)
    if columns * rows > MAX_CELLS:
        raise ValueError(f"{name} has {columns} x {rows} cells, over the limit of 2**26.")
    return columns, rows


def _edges(low: float, high: float, count: int) -> np.ndarray:
    """Cut exactly between the ends as they print, then round once: 3/10 must equal a typed 0.3."""
    first, last = Fraction(repr(low)), Fraction(repr(high))
    unit = first.denominator * last.denominator
    a, b = int(first * unit), int(last * unit)
    edges = np.array([(a * (count - i) + b * i) / (unit * count) for i in range(count + 1)])
    if not np.diff(edges).all():
        raise ValueError(f"float64 cannot tell {count} cells apart from {low!r} to {high!r}.")
    return edges


def _of_boxes(domain: Box, boxes: np.ndarray) -> Family:
    edges = [np.union1d(boxes[:, axis::2], domain[axis::2]) for axis in range(2)]
    sides = [np.searchsorted(edges[side % 2], boxes[:, side]) for side in range(4)]
    return Family(edges[0], edges[1], np.column_stack([*sides, np.full(len(boxes), NO_MASK)]))


def _of_masks(domain: Box, masks: np.ndarray) -> Family:
    used: Array = masks.any(axis=1), masks.any(axis=2)  # columns, rows
    _require_area(used[0].any(axis=1), "as a mask")
    starts = [lines.argmax(axis=1) for lines in used]
    stops = [lines.shape[1] - lines[:, ::-1].argmax(axis=1) for lines in used]
    table = np.column_stack([*starts, *stops, np.arange(len(masks))])
    return grid_family(domain, masks.shape[:0:-1], "regions")._replace(table=table, masks=masks)


def _require_area(valid: Array, form: str) -> None:
    if not valid.all():
        raise ValueError(f"regions[{valid.argmin()}], read {form}, has no area in the domain.")
