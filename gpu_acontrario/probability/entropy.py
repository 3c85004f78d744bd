"""Fit the law of largest entropy whose means are held above, or below, some targets.

That law is the background times exp(sum of lambda_i f_i) / Z. The lambdas minimise the convex
function ln Z - sum of lambda_i target_i, whose gradient is the means less the targets.
"""

import contextlib
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

Moments: TypeAlias = Callable[[np.ndarray], tuple[float, np.ndarray]]  # lambdas to ln Z and means

_RESTARTS = 8


class Fit(NamedTuple):
    lambdas: np.ndarray
    error: float  # the largest relative distance of a mean from where it should be


class _Done(Exception):
    """Near enough, or out of evaluations."""


def fit_lambdas(
    moments: Moments,
    targets: np.ndarray,
    signs: np.ndarray,
    start: np.ndarray,
    tolerance: float,
    evaluations: int,
) -> Fit:
    """Hold means above their targets, between 0 and 1, where `signs` is 1 and below where it is -1.

    Correcting one lambda at a time is simpler, but crawls when constraints compete.
    """
    from scipy.optimize import Bounds, minimize  # slow to import

    scale = signs / np.sqrt(targets * (1 - targets))  # gives unit curvature at the solution
    best, left = Fit(start, np.inf), evaluations

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best, left
        lambdas = x * scale
        log_z, means = moments(lambdas)
        slack = signs * (means / targets - 1)
        error = float(np.where(x > 0, abs(slack), -slack).max(initial=0))
        best, left = min(best, Fit(lambdas, error), key=lambda fit: fit.error), left - 1
        if error <= tolerance or left <= 0:
            raise _Done
        return log_z - (lambdas * targets).sum(), (means - targets) * scale

    def near(origin: np.ndarray) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        """Rounding hides the function's last descent but not its gradient, so integrate that."""
        _, first = objective(origin)

        def integral(x: np.ndarray) -> tuple[float, np.ndarray]:
            _, gradient = objective(x)
            return ((first + gradient) * (x - origin)).sum() / 2, gradient

        return integral

    limits = dict.fromkeys(("maxiter", "maxfun"), evaluations)
    settings = {"ftol": 0, "gtol": 0, "maxcor": 30, "maxls": 30, **limits}
    x = start / scale
    with contextlib.suppress(_Done):
        objective(x)
        for restart in range(_RESTARTS):
            function = near(x) if restart else objective
            x = minimize(function, x, jac=True, bounds=Bounds(0, np.inf), options=settings).x
    return best
