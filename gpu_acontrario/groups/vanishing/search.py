"""Take the best tile, locate its point, withdraw the lines that it explains, and vote again."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpu_acontrario.groups.vanishing.fitting import MARGIN, Fit, errors, locate
from gpu_acontrario.groups.vanishing.lines import Lines
from gpu_acontrario.groups.vanishing.votes import Ballot, Calibration, Winner

_ECHO = 2 * MARGIN  # lines that miss a known point by less than this are its stragglers
_LEAST_FREE = 0.01


class Found(NamedTuple):
    """A vanishing point, and the score of its tile."""

    log_nfa: float
    fit: Fit


def search(
    ballot: Ballot, lines: Lines, goal: float, calibration: Calibration | None
) -> list[Found]:
    """Give the points whose log NFA is below `goal`, most meaningful first."""
    found: list[Found] = []
    everyone = len(lines.x)
    while len(lines.x):
        # The lines that are left are no longer uniform. Only calibration allows for that.
        trials = len(lines.x) if calibration else everyone
        tile, fit = _elect(ballot.winners(lines, trials, goal, calibration), lines)
        if tile is None:
            break
        left, taken = ~tile.met, tile.share
        if fit:
            voters = lines.take(tile.met)
            if all(np.median(errors(voters, known.fit.point)) > _ECHO for known in found):
                found.append(Found(tile.log_nfa, fit))
            left &= errors(lines, fit.point) > MARGIN
            cone = np.arcsin(np.minimum(MARGIN * lines.slack, 1)) * (2 / math.pi)
            taken = np.maximum(taken, cone)
        lines = lines.take(left)
        if calibration:
            free = np.maximum(calibration.free - taken, _LEAST_FREE)
            calibration = calibration._replace(free=free[left])
    return sorted(found, key=lambda point: point.log_nfa)


def _elect(winners: Iterable[Winner], lines: Lines) -> tuple[Winner | None, Fit | None]:
    """Give the first tile whose lines meet in a point. Failing that, the first, with no point.

    A coarse tile also wins by a mere trend, or by lying between two real points.
    """
    first = None
    for tile in winners:
        first, voters = first or tile, lines.take(tile.met)
        fit = locate(voters, lines)
        excess = len(voters.x) - tile.share.sum()
        if np.count_nonzero(errors(voters, fit.point) <= MARGIN) >= max(excess * 2 / 3, 2):
            return tile, fit
    return first, None
