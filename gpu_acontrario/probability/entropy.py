"""Fit the law of largest entropy whose means are held above, or below, some targets.

That law is the background times exp(sum of lambda_i f_i) / Z. The lambdas minimise the convex
function ln Z - sum of lambda_i target_i, whose gradient is the means less the targets.
"""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

type Moments = Callable[[np.ndarray], tuple[float, np.ndarray]]  # lambdas to ln Z and means

_RESTARTS = 8
_NEWTON_STEPS = 300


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

    variances = targets * (1 - targets)
    unit = variances.max()
    scale = signs * np.sqrt(unit / variances)  # gives unit curvature at the solution
    best, left = Fit(start, np.inf), evaluations

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best, left
        lambdas = x * scale
        log_z, means = moments(lambdas)
        slack = signs * (means / targets - 1)
        error = float(np.where(x > 0, abs(slack), -slack).max(initial=0))
        best, left = min(best, Fit(lambdas, error), key=_error), left - 1
        if error <= tolerance or left <= 0:
            raise _Done
        return (log_z - (lambdas * targets).sum()) / unit, (means - targets) * scale / unit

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


def fit_sets(
    holds: Any, areas: np.ndarray, targets: np.ndarray, signs: np.ndarray, tolerance: float
) -> Fit:
    """The same for the masses of sets, which are the rows of the sparse `holds` over some atoms.

    Nested sets with near targets leave long, flat valleys. Here the Hessian is cheap, so a
    primal-dual interior point method crosses them in a few steps.
    """
    from scipy import sparse  # slow to import
    from scipy.sparse.linalg import splu

    signed = sparse.diags_array(signs.astype(float)) @ holds
    sizes, slacks = np.full(len(targets), 0.1), targets.copy()  # of lambdas and bounds: positive
    best = Fit(signs * sizes, np.inf)
    for _ in range(_NEWTON_STEPS):
        exponents = signed.T @ sizes
        masses = areas * np.exp(exponents - exponents.max())
        masses /= masses.sum()
        means = signed @ masses
        gradient = means - signs * targets
        error = abs(np.minimum(sizes, gradient / targets)).max()
        best = min(best, Fit(signs * sizes, error), key=_error)
        if error <= tolerance:
            break
        pull = 0.1 * (sizes * slacks / targets).mean() * targets / sizes
        damping = sparse.diags_array(slacks / sizes + 1e-14 * targets)
        products = signed @ sparse.diags_array(masses) @ signed.T + damping
        # The border subtracts the outer product of the means, which is not sparse.
        system = sparse.block_array(
            [[products, means[:, None]], [means[None], [[1]]]], format="csc"
        )
        factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        step = factors.solve(np.append(pull - gradient, 0))[:-1]
        slack_step = pull - slacks - slacks / sizes * step
        # Stay inside, and let no mass grow more than the linear model said.
        fall = -min((step / sizes).min(), (slack_step / slacks).min(), -0.99)
        rise = max((signed.T @ step).max() - (means * step).sum(), 1e-300)
        length = min(0.99 / fall, np.log1p(rise) / rise)
        sizes, slacks = sizes + length * step, slacks + length * slack_step
    return best


def fill_with_water(areas: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """The lambdas of disjoint sets: each mass is max(floor, level * area), and all sum to 1."""
    level, raised = 1.0, np.zeros(len(areas), bool)
    while (sunk := ~raised & (floors > level * areas)).any():  # the level only falls
        raised |= sunk
        level = (1 - floors[raised].sum()) / (1 - areas[raised].sum())
    return np.log(np.where(raised, floors / (level * areas), 1))


def _error(fit: Fit) -> float:
    return fit.error
