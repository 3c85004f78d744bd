"""The binomial tail and its inverse for arrays of any shape."""

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import adopt, compute, cpu, on_gpu
from gpu_acontrario.backend.kernels import Array, Kernel
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.probability.binomial import inverse_tails, log10_tails

MAX_TRIALS = 2**53  # beyond it float64 cannot count


def log10_binomial_tail(
    n: ArrayLike, k: ArrayLike, p: ArrayLike, *, device: Device | None = None
) -> Array:
    """Give log10 P[Binomial(n, p) >= k], accurate far below the smallest float.

    Parameters
    ----------
    n, k : integers or arrays of them
        Trials and successes. The result is 0 for k <= 0 and -inf for k > n.
    p : float or array
        Probability of a success, from 0 to 1. All three arguments broadcast.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute.

    Returns
    -------
    float64 or array of them

    Examples
    --------
    >>> print(round(log10_binomial_tail(1000, 500, 1 / 8), 6))
    -181.042385
    """
    return _evaluate(log10_tails, n, k, p, "p", device)


def inverse_binomial_tail(
    n: ArrayLike, k: ArrayLike, eta: ArrayLike, *, device: Device | None = None
) -> Array:
    """Give the p for which P[Binomial(n, p) >= k] = eta.

    Parameters
    ----------
    n, k : integers or arrays of them
        Trials and successes, with k <= n. The result is 0 for k <= 0.
    eta : float or array
        The tail to reach, from 0 to 1. All three arguments broadcast.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute.

    Returns
    -------
    float64 or array of them

    Examples
    --------
    >>> print(round(inverse_binomial_tail(100, 60, 0.5), 6))
    0.594683
    """
    return _evaluate(inverse_tails, n, k, eta, "eta", device)


def _evaluate(
    function: Kernel, n: Array, k: Array, probability: Array, name: str, device: Device | None
) -> Array:
    given = [adopt(a) for a in (n, k, probability)]

    for label, array in zip(("n", "k", name), given, strict=True):
        if array.dtype.kind not in "buif":
            raise TypeError(f"{label} must be real numbers, got {array.dtype}.")

    def job(backend: Backend) -> Array:
        xp = backend.xp
        arrays = xp.broadcast_arrays(*(backend.asarray(a).astype(np.float64) for a in given))
        n, k, probability = (a.flatten() for a in arrays)
        _require((n >= 0) & (n <= MAX_TRIALS) & (n == xp.floor(n)), n, "n must be a count")
        _require(xp.isfinite(k) & (k == xp.floor(k)), k, "k must be a whole number")
        _require((probability >= 0) & (probability <= 1), probability, f"{name} must be in [0, 1]")
        if function is inverse_tails:
            _require(k <= n, k, "k must be at most n")
        out = xp.empty(n.size, np.float64)
        backend.launch(function, n.size, n, k, probability, out)
        return out.reshape(arrays[0].shape)

    return compute(job, device, like=next(filter(on_gpu, given), None))[()]


def _require(valid: Array, values: Array, rule: str) -> None:
    if not valid.all():
        raise ValueError(f"{rule}, got {cpu().asarray(values[~valid])[0]}.")
