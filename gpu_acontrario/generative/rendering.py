"""From a draw of an orientation law to an image."""

import functools
import math

from gpu_acontrario.backend.devices import device_of
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core import options
from gpu_acontrario.core.progress import progress_log
from gpu_acontrario.core.seam import chunked
from gpu_acontrario.generative import amplitudes, poisson, tones
from gpu_acontrario.generative.draws import Draw
from gpu_acontrario.segments.memory import fitting


def check_rendering(amplitude: str, boundary: str) -> None:
    options.choice("amplitude", amplitude, amplitudes.KINDS)
    options.choice("boundary", boundary, poisson.BOUNDARIES)


def equation_of(draw: Draw, boundary: str) -> poisson.Equation:
    return poisson.Equation(draw.segments.image_shape, boundary, tones.DRIFT_LENGTH**-2.0)


def render(backend: Backend, draw: Draw, amplitude: str, boundary: str) -> Array:
    """`OrientationLaw.image` for a draw that is on this backend. A GPU may take it in bands."""
    whole = functools.partial(_render_whole, backend, draw, amplitude, boundary)
    if draw.held:
        return whole()

    def in_bands(memory: float) -> Array:
        return chunked("generate").in_bands(draw, amplitude, boundary, device_of(backend), memory)

    needed = math.prod(draw.segments.image_shape) * poisson.BYTES_A_PIXEL
    return fitting(backend, needed, whole, in_bands)


def _render_whole(backend: Backend, draw: Draw, amplitude: str, boundary: str) -> Array:
    progress_log.info("sampling the field")
    source = draw.source(backend, amplitude, boundary)
    progress_log.info("reconstructing")
    image = equation_of(draw, boundary).solve(backend, source)[:, 0]
    if amplitude == "contrast":
        return tones.from_levels(backend, image)
    return tones.to_unit_range(backend, image, amplitudes.steepest(amplitude))
