"""From a photograph to the most random image that keeps its segments."""

from typing import Any

from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, cpu, home, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.law import KINDS
from gpu_acontrario.core.seam import chunked
from gpu_acontrario.curves.result import Curves
from gpu_acontrario.generative.curves_option import check_curves, curves_for, refuse_curves
from gpu_acontrario.generative.laws import draw_of, fit_law
from gpu_acontrario.generative.rendering import check_rendering, render
from gpu_acontrario.probability.random import Seed, draw_key
from gpu_acontrario.segments.detect import plan_detection


def generate(
    image: ArrayLike,
    *,
    curves: bool | Curves | None = False,
    law: str = "Q0",
    amplitude: str = "segments",
    boundary: str = "mirror",
    rng: Seed = None,
    device: Device | None = None,
    **detector: Any,
) -> Array:
    """Make a new image that has the line segments of `image` and is otherwise random.

    This detects the segments, draws an orientation field from their law, and reconstructs an
    image from it. For several images, keep the `orientation_law` and call its `image` method.

    Parameters
    ----------
    image : array of shape (h, w) or (h, w, channels)
        As for `detect_segments`.
    curves : bool, or Boundaries, Edges or Continuations
        Keep these curves too, so that round objects stay round. True detects the boundaries,
        which takes far longer than all the rest. This is our extension of the paper.
    law : {"Q0", "P0", "Q", "P"}
        Q0 reproduces the segments and P0 leaves a faint trace of them. See `orientation_law`.
    amplitude : {"segments", "contrast", "constant", "random"}
        The gradient's length: 100 times larger in the segments than elsewhere, such that
        each segment keeps its contrast, the same everywhere, or uniform at each pixel.
    boundary : {"mirror", "periodic"}
        As for `reconstruct`.
    rng : int, Generator or None
        One seed gives one image, to within 1e-4 between devices.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. All stages run there.
    **detector
        Options of `detect_segments`, such as `epsilon` or `mask`.

    Returns
    -------
    float32 array of shape (h, w)
        In [0, 1], where `image` lives. For a Dask array it is a lazy one, within 1e-4 of the same
        image; the call itself detects, and makes one pass over the field.

    Notes
    -----
    The tones are not those of `image`. Drifts longer than about 128 pixels are removed from the
    reconstruction u, which then becomes ``1/2 + u / (2 sqrt(u**2 + c**2))``. The knee c follows
    the size of u where there is structure, so that local contrast is the same at any image size.
    With ``amplitude="contrast"``, u is in grey levels and becomes ``1/2 + u / 255``, clipped.

    References
    ----------
    Desolneux, "When the a contrario approach becomes generative", section 3.

    Examples
    --------
    >>> import numpy as np
    >>> square = np.pad(np.full((64, 64), 255, np.uint8), 32)
    >>> new = generate(square, rng=0)
    >>> print(new[64, 34] > 0.5 > new[64, 29])
    True
    """
    options.choice("law", law, KINDS)
    check_rendering(amplitude, boundary)
    detection, key = plan_detection(image, **detector), draw_key(rng)
    if detection.in_blocks:
        refuse_curves(curves)
        draw = draw_of(fit_law(cpu(), move(detection.in_blocks(device), cpu()), None, law), key)
        new = chunked("generate").generate(image, draw, amplitude, boundary, device, detector)
        return move(new, home(detection.like))
    kept = curves_for(image, curves, device=device, **detector)

    def job(backend: Backend) -> Array:
        segments = detection.run(backend)
        check_curves(kept, segments.image_shape)
        fitted = fit_law(backend, segments, move(kept, backend), law)
        return render(backend, draw_of(fitted, key), amplitude, boundary)

    return compute(job, device, like=detection.like)
