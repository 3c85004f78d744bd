"""Rebuild an image from its straight edges and its broad tones."""

import functools
import math
from typing import Any

from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, device_of, home, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.image import as_image
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.core.seam import chunked
from gpu_acontrario.curves.result import Curves
from gpu_acontrario.generative import poisson
from gpu_acontrario.generative.curves_option import check_curves, curves_for, refuse_curves
from gpu_acontrario.generative.outlines import sketch_with_curves
from gpu_acontrario.generative.shading import with_tones
from gpu_acontrario.generative.sketch import Sketch, sketch_of
from gpu_acontrario.generative.strokes import source_of, strokes_of
from gpu_acontrario.segments.detect import plan_detection
from gpu_acontrario.segments.memory import fitting
from gpu_acontrario.segments.result import Segments

_DRIFT_CELLS = 8  # longer drifts are the tones' business, and would cost the solver its precision


def declutter(
    image: ArrayLike,
    *,
    curves: bool | Curves | None = False,
    cell: int = 16,
    device: Device | None = None,
    **detector: Any,
) -> Array:
    """Keep the straight structure and the broad tones of an image; drop foliage, grass and noise.

    The result is rebuilt from the segments, their contrasts and a coarse image of tones alone.
    Nothing in it is random.

    Parameters
    ----------
    image : array of shape (h, w) or (h, w, channels)
        As for `detect_segments`. No-data is filled with the tones around it.
    curves : bool, or Boundaries, Edges or Continuations
        Keep these curves too where they are smooth, so that round objects stay round. True
        detects the boundaries, which takes far longer than all the rest.
    cell : int
        Side of the squares whose mean tone is kept, from 2 to 1024 pixels.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. Results agree to within 1e-4.
    **detector
        Options of `detect_segments`. A larger `min_length` or a smaller `epsilon` keeps less.

    Returns
    -------
    float32 array of shape (h, w), or (h, w, 3) for a colour image
        In [0, 1], in the tones of `image`, and where it lives. For a Dask array it is a lazy
        one, within 1e-4 of the same image; the call itself detects and measures.

    Examples
    --------
    >>> square = np.pad(np.full((64, 64), 100), 32) + 50
    >>> noisy = (square + np.random.default_rng(0).normal(0, 8, square.shape)).astype(np.uint8)
    >>> print(np.std(255 * declutter(noisy)[40:88, 40:88]) < 1)
    True
    """
    cell = options.integer("cell", cell, 2, 1024)
    detection = plan_detection(image, **detector)

    def in_blocks(found: Segments, device: Device | None, memory: float | None) -> Array:
        return chunked("declutter").declutter(image, found, cell, device, detector, memory)

    if detection.in_blocks:
        refuse_curves(curves)
        new = in_blocks(detection.in_blocks(device), device, detector.get("memory"))
        return move(new, home(detection.like))
    picture = as_image(image, detector.get("mask"), detector.get("value_range"))
    kept = curves_for(image, curves, device=device, **detector)
    check_curves(kept, picture.shape)

    def whole(backend: Backend, found: Segments) -> Array:
        if kept is None:
            sketch = sketch_of(backend, picture, found.endpoints, found.width, cell)
        else:
            sketch = sketch_with_curves(backend, picture, found, move(kept, backend), cell)
        return render_sketch(backend, sketch)

    def job(backend: Backend) -> Array:
        found, needed = detection.run(backend), math.prod(picture.shape) * poisson.BYTES_A_PIXEL
        if kept is not None:
            return whole(backend, found)
        parts = functools.partial(in_blocks, found, device_of(backend))
        return fitting(backend, needed, lambda: whole(backend, found), parts)

    return compute(job, device, like=detection.like)


def render_sketch(backend: Backend, sketch: Sketch) -> Array:
    """Solve for the steps, then give them their tones."""
    progress_log.info("reconstructing")
    source = source_of(backend, strokes_of(backend, sketch), sketch.shape)
    steps = equation_of(sketch).solve(backend, source)
    return with_tones(backend, steps, sketch.tones, sketch.cell)


def equation_of(sketch: Sketch) -> poisson.Equation:
    return poisson.Equation(sketch.shape, "mirror", (_DRIFT_CELLS * max(sketch.cell, 16)) ** -2.0)
