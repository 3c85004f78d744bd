"""Tilings of the plane whose tiles a random line meets equally often (Almansa et al., 2003).

The image lies in the unit disc. With s sectors and t = pi / s, squares of side 2 sin t cover the
disc, and rings cut into s sectors cover the rest. A square is centred on the origin and a sector
on each axis, so that the commonest points of all fall on no border.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array


class Tiling(NamedTuple):
    """The tiles of several levels, in rows. A row is a strip of squares, or a ring."""

    ring: Array  # bool
    near: Array  # the least y of a strip; 1 / the inner radius of a ring
    far: Array  # the greatest y; 1 / the outer radius, which is 0 for the last ring
    step: Array  # the width of a tile, or its angle
    size: Array  # tiles in the row
    first: Array  # the number of its first tile
    chance: Array  # bounds the probability that a line through the disc meets a given tile
    log_tests: Array
    level: Array  # its number of sectors
    row: Array  # of each tile; all other arrays have one element for each row


@functools.lru_cache(maxsize=4)
def tiling(sectors: tuple[int, ...]) -> Tiling:
    """Give one level for each number of sectors, on the host. The levels share epsilon equally."""
    levels = [_level(count, len(sectors)) for count in sectors]
    rows = {name: np.concatenate([level[name] for level in levels]) for name in levels[0]}
    size = rows["size"]
    row = np.arange(len(size), dtype=np.int32).repeat(size)
    return Tiling(**rows, first=size.cumsum() - size, row=row)


def _level(sectors: int, n_levels: int) -> dict[str, np.ndarray]:
    t = math.pi / sectors
    side = 2 * math.sin(t)
    chance = 2 * side / math.pi  # the perimeter of a square over that of the disc

    reach = math.ceil(1 / side - 0.5)
    y = side * np.arange(-reach, reach + 1)
    half_chord = np.sqrt(1 - np.maximum(abs(y) - side / 2, 0) ** 2)
    squares = 2 * np.ceil(half_chord / side - 0.5).astype(np.int64) + 1

    # A tile outside has the chance (2 t + G(inner) - G(outer)) / pi, and G is 0 at infinity.
    inner = np.arange(math.pi / 2 - 1, 0, 2 * t - math.pi * chance)
    outer = np.append(inner[1:], 0)
    cuts = np.concatenate([[1], _inverse_radius(outer)])

    ring = np.repeat([False, True], [len(y), len(inner)])
    size = np.append(squares, np.full(len(inner), sectors))
    return {
        "ring": ring,
        "near": np.append(y - side / 2, cuts[:-1]),
        "far": np.append(y + side / 2, cuts[1:]),
        "step": np.where(ring, 2 * t, side),
        "size": size,
        "chance": np.append(np.full(len(ring) - 1, chance), (2 * t + inner[-1]) / math.pi),
        "log_tests": np.full(len(ring), math.log(n_levels * size.sum())),
        "level": np.full(len(ring), sectors),
    }


def _inverse_radius(g: np.ndarray) -> np.ndarray:
    """Solve G = u - tan(u / 2), where 1 / radius = sin u. Newton's method climbs to the root."""
    u = np.zeros_like(g)
    for _ in range(30):
        tangent = np.tan(u / 2)
        u += 2 * (g - u + tangent) / (1 - tangent**2)
    return np.sin(u)
