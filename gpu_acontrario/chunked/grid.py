"""An image or a field cut into blocks."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.chunked.tables import starts_of
from gpu_acontrario.core.box import Box

type Bounds = tuple[np.ndarray, np.ndarray]  # the least and the greatest (x, y) of some items


class Grid(NamedTuple):
    """Blocks of one shape, but for the last row and column, numbered row by row."""

    shape: tuple[int, int]  # of the whole
    block: tuple[int, int]

    @property
    def rows(self) -> int:
        return -(-self.shape[0] // self.block[0])

    @property
    def columns(self) -> int:
        return -(-self.shape[1] // self.block[1])

    @property
    def boxes(self) -> list[Box]:
        (height, width), (tall, wide) = self
        return [
            Box(top, min(top + tall, height), left, min(left + wide, width))
            for top in range(0, height, tall)
            for left in range(0, width, wide)
        ]

    def block_at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Number the block of each point. One that lies outside gets the nearest."""
        row, column = self.cell_at(x, y)
        return row * self.columns + column

    def members(self, blocks: np.ndarray) -> list[np.ndarray]:
        """Given a block for each item, list the items of each block, in order."""
        order = np.argsort(blocks, kind="stable")
        return np.split(order, np.searchsorted(blocks[order], range(1, self.rows * self.columns)))

    def visitors(self, low: np.ndarray, high: np.ndarray) -> list[np.ndarray]:
        """List, in order, the items that meet each block. Each spans from one (x, y) to another."""
        (top, left), (bottom, right) = self.cell_at(*low.T), self.cell_at(*high.T)
        wide = right - left + 1
        counts = wide * (bottom - top + 1)
        item = np.repeat(np.arange(len(counts)), counts)
        down, along = np.divmod(np.arange(len(item)) - starts_of(counts)[item], wide[item])
        blocks = (top[item] + down) * self.columns + left[item] + along
        return [item[chosen] for chosen in self.members(blocks)]

    def visits(self, low: np.ndarray, high: np.ndarray) -> list[tuple[Box, np.ndarray]]:
        """Give each block that has `visitors`, with these."""
        pairs = zip(self.boxes, self.visitors(low, high), strict=True)
        return [(box, items) for box, items in pairs if len(items)]

    def cell_at(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`block_at`, as a row and a column."""
        row = np.clip(y, 0, self.shape[0] - 1).astype(np.int64) // self.block[0]
        return row, np.clip(x, 0, self.shape[1] - 1).astype(np.int64) // self.block[1]
