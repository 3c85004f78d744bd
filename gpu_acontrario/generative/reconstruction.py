"""An image from an orientation field."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.field import as_polar, polar_on
from gpu_acontrario.generative import poisson
from gpu_acontrario.generative.divergence import divergence


def reconstruct(
    angle: ArrayLike,
    amplitude: ArrayLike = 1.0,
    *,
    boundary: str = "mirror",
    operator: str = "difference",
    device: Device | None = None,
) -> Array:
    """Find the image whose gradient is nearest to a field, in the least-squares sense.

    Parameters
    ----------
    angle : array of shape (h, w)
        Level-line angles in radians. Where one is NaN or masked, the gradient sought is zero.
    amplitude : float or array of shape (h, w)
        The length R of the gradient sought, which is ``(R sin(angle), -R cos(angle))``.
    boundary : {"mirror", "periodic"}
        How the image continues past its borders. "periodic", the paper's choice, couples
        opposite borders and loses the mean slope.
    operator : {"difference", "spectral"}
        "difference" takes the value at (x, y) to stand at (x + 1/2, y + 1/2), as
        `orientation_field` does, so edges return to their place. "spectral" is the paper's
        derivative, which takes it to stand at (x, y); it is slower, and works in float64.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute.

    Returns
    -------
    array of shape (h, w)
        Of mean zero, in the units of `amplitude`, where `angle` lives. float32, or float64 from
        the spectral operator.

    References
    ----------
    Desolneux, "When the a contrario approach becomes generative", section 3.

    Examples
    --------
    >>> print(reconstruct(np.full((2, 4), np.pi / 2), 10).round(3))
    [[-15.  -5.   5.  15.]
     [-15.  -5.   5.  15.]]
    """
    options.choice("boundary", boundary, poisson.BOUNDARIES)
    options.choice("operator", operator, ("difference", "spectral"))
    angle, amplitude = as_polar(angle, amplitude, "amplitude")

    def job(backend: Backend) -> Array:
        if operator == "spectral":
            return _spectral(backend, *polar_on(backend, angle, amplitude, np.float64), boundary)
        angles, lengths = backend.asarray(angle), backend.asarray(amplitude)
        lengths = backend.xp.broadcast_to(lengths, lengths.shape or (1, angle.shape[1]))
        angles, lengths = (
            backend.xp.ascontiguousarray(a, dtype=np.float32) for a in (angles, lengths)
        )
        source = divergence(backend, angles, lengths, boundary)
        return poisson.Equation(angle.shape, boundary, 0.0).solve(backend, source)[:, 0]

    return compute(job, device, like=angle)


def _spectral(backend: Backend, angle: Array, amplitude: Array, boundary: str) -> Array:
    xp, (height, width) = backend.xp, angle.shape
    known = xp.isfinite(angle) & xp.isfinite(amplitude)
    angle, amplitude = xp.where(known, angle, 0), xp.where(known, amplitude, 0)
    gx, gy = amplitude * xp.sin(angle), -amplitude * xp.cos(angle)
    if boundary == "mirror":
        gx, gy = xp.hstack([gx, -gx[:, ::-1]]), xp.hstack([gy, gy[:, ::-1]])
        gx, gy = xp.vstack([gx, gx[::-1]]), xp.vstack([gy, -gy[::-1]])
    shape = gx.shape
    fy = backend.asarray(np.fft.fftfreq(shape[0]))[:, None]
    fx = backend.asarray(np.fft.rfftfreq(shape[1]))
    divisor = 2 * math.pi * (fx**2 + fy**2)
    divisor[0, 0] = math.inf
    # A real image has no derivative at the Nyquist frequency.
    fx, fy = (xp.where(abs(f) > 0.5 - 1e-12, 0, f) for f in (fx, fy))
    spectrum = fx * backend.transform("rfft2", gx) + fy * backend.transform("rfft2", gy)
    image = backend.transform("irfft2", -1j * spectrum / divisor, s=shape)
    return xp.ascontiguousarray(image[:height, :width])
