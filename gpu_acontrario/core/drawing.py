"""Drawings and masks: flat areas parted by thin slopes, which models of photographs do not suit."""

from gpu_acontrario.backend.devices import home
from gpu_acontrario.backend.kernels import Array


def drawn_share(grey: Array) -> float:
    """Give the share of a drawing's 2 x 2 cells that slope, and 1 for any other image.

    A drawing's slopes are so thin that a flat cell touches them for every two of their own.
    """
    corner, others = grey[:-1, :-1], (grey[:-1, 1:], grey[1:, :-1], grey[1:, 1:])
    flat, known = corner == corner, corner == corner  # NaN is no-data
    for other in others:
        flat &= other == corner
        known &= other == other
    near = sloping = known & ~flat
    for _ in range(2):
        near, before = near.copy(order="K"), near
        near[1:] |= before[:-1]
        near[:-1] |= before[1:]
        near = near.T
    counts = [cells.sum() for cells in (sloping, known, near & flat)]
    slopes, total, touching = home(grey).xp.stack(counts).tolist()  # waits for the device
    return slopes / total if 0 < slopes <= 2 * touching else 1.0
