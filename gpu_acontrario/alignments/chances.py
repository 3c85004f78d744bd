"""The chance that a sample of noise is aligned, where angles are not uniform.

White noise with few grey levels or heavy tails has too many angles on and near the diagonals: a
binary image has an eighth of them on each, however fine the precision. Such an excess has the
eight symmetries of the pixel grid, which that of a scene seldom has.
"""

import math

import numpy as np

from gpu_acontrario.backend.devices import cpu
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.core.codes import TURN, count_of_aligned, tolerance_of

_SAMPLE_SIZE = 2**18
_SIGMAS = 4  # an excess below this many standard errors is put down to sampling
_FROM_DIAGONAL = np.arange(0, TURN // 16 + 1, TURN // 512)  # the axes are for scenes to fill
_DIAGONALS = np.arange(TURN // 8, TURN, TURN // 4)[:, None]
_DIRECTIONS = np.vstack([_DIAGONALS + _FROM_DIAGONAL, _DIAGONALS - _FROM_DIAGONAL])


def calibrated(codes: Array, usable: float, precisions: tuple[float, ...]) -> tuple[float, ...]:
    """Raise each precision to the share of aligned pixels that all eight symmetries reach.

    `usable` is the share of the field that is not no-data.
    """
    sample = cpu().asarray(codes[:: len(codes) // _SAMPLE_SIZE | 1])
    below = np.bincount(sample[sample != 0] >> 16, minlength=TURN).cumsum()
    size, chances = max(len(sample) * usable, 1), []
    for p in precisions:
        half = count_of_aligned(tolerance_of(p)) // 2
        laps, steps = np.divmod([_DIRECTIONS - half - 1, _DIRECTIONS + half], TURN)
        before, through = laps * below[-1] + below[steps]
        share = float((through - before).min(axis=0).max() / size)
        chances.append(min(share, 1.0) if share > p + _SIGMAS * math.sqrt(p / size) else p)
    return tuple(chances)
