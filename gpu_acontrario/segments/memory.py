"""What detection allocates, and what to do when a GPU has less."""

import math
from collections.abc import Callable

from gpu_acontrario.backend.devices import device_of, free_memory
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.image import MAX_PIXELS

LEAST_MEMORY = 2**20
_GREY_BYTES = 14  # for a pixel of the image: its mask, and its level before and after each filling
_FIELD_BYTES = 24  # for a pixel of the field: its code, its mark, and room to list it
_SURELY_FREE = 2**27  # asking a GPU for less than this is not worth the call


def bytes_per_pixel(pixels: Array, scale: float) -> float:
    """Bound what is allocated for each pixel of an image, with a copy of the pixel itself."""
    own = pixels.dtype.itemsize * math.prod(pixels.shape[2:])
    return own + _GREY_BYTES + _FIELD_BYTES * scale**2


def bytes_needed(pixels: Array, scale: float) -> float:
    return math.prod(pixels.shape[:2]) * bytes_per_pixel(pixels, scale)


def fits(pixels: Array, scale: float, memory: float) -> bool:
    """Whether an image can be taken whole in this many bytes."""
    size = math.prod(pixels.shape[:2]) * max(scale, 1) ** 2
    return size <= MAX_PIXELS and bytes_needed(pixels, scale) <= memory


def fitting[T](
    backend: Backend, needed: float, whole: Callable[[], T], in_blocks: Callable[[float], T]
) -> T:
    """Run `whole`, or if a GPU lacks the room, `in_blocks` with fewer and fewer bytes."""
    if device_of(backend) == "cpu":
        return whole()
    memory = needed if needed < _SURELY_FREE else min(needed, free_memory(backend))
    while True:
        try:
            return whole() if memory == needed else in_blocks(memory)
        except MemoryError:
            memory /= 4
            if memory < LEAST_MEMORY:
                raise
